//! Times reports on made-up findings, with and without `report.html`, and prints a table:
//!
//! ```text
//! cargo run --release -p svmcert-report --example time_report
//! ```
//!
//! A quarter of the samples have a counterexample. Each is more fragile than the last, so each
//! enters the page's shortlists, which is their worst case.

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use svmcert_common::*;
use svmcert_report::file_names::PAGE;
use svmcert_report::{History, Metadata, PastRun, Report, Summary};
use tempfile::TempDir;

const REPEATS: usize = 5;

#[derive(Clone, Copy)]
struct Case {
    samples: u32,
    radii: u32,
    features: usize,
    classes: u32,
    in_pairs: bool,
    audits: usize,
}

const SMALL: Case =
    Case { samples: 1000, radii: 10, features: 784, classes: 10, in_pairs: false, audits: 0 };

const CASES: [(&str, Case); 6] = [
    ("1,000 samples, 10 radii", SMALL),
    ("The same, after 3,650 audits", Case { audits: 3650, ..SMALL }),
    ("100,000 samples, 10 radii", Case { samples: 100_000, ..SMALL }),
    (
        "1,000,000 samples, 1 radius, 30 features",
        Case { samples: 1_000_000, radii: 1, features: 30, ..SMALL },
    ),
    (
        "1,000 samples, 10 radii, 4,950 pairs of 100 classes",
        Case { classes: 100, features: 100, in_pairs: true, ..SMALL },
    ),
    ("1,000 samples, 10 radii, 50,000 features", Case { features: 50_000, ..SMALL }),
];

impl Case {
    fn job(self) -> Result<Job, Invalid> {
        let names: Vec<String> = (0..self.classes).map(|class| class.to_string()).collect();
        let scores = vec![Expansion::default(); names.len() * (names.len() - 1) / 2];
        let vectors = SparseRows::default();
        let model = Model::new(Kernel::Linear, names.clone(), vectors, scores, ZeroVote::Second)?;
        let classifier =
            |name, model, samples| Classifier { name, model: Arc::new(model), samples };
        let classifiers = if self.in_pairs {
            let pair = |(a, b): (usize, usize)| {
                let own =
                    (0..self.samples).filter(|s| [a, b].contains(&((s % self.classes) as usize)));
                classifier(format!("model {a} vs {b}"), model.binary(a, b), own.collect())
            };
            model.class_pairs().map(pair).collect()
        } else {
            vec![classifier("model".into(), model, (0..self.samples).collect())]
        };
        let points = SparseRows::from_dense(vec![[1.0]; self.samples as usize])?;
        let labels = (0..self.samples).map(|sample| sample % self.classes).collect();
        Ok(Job {
            property: Default::default(),
            classifiers,
            data: Arc::new(Dataset::new(self.features, points, names, labels)?),
            region: Arc::default(),
            radii: Radii::new((1..=self.radii).map(|step| f64::from(step) / 100.0).collect())?,
            settings: Settings::default(),
        })
    }
}

/// The findings of a refuted sample, and of an open one.
fn findings(job: &Job) -> Option<[Findings; 2]> {
    let inner = job.region.inner(&job.data, 0, job.radii[0]);
    let evaluator = Evaluator::new(Arc::clone(&job.classifiers[0].model), job.data.features());
    let found = Counterexample::replay(&evaluator, &inner, 0, &inner.bounds.low)?.1?;
    Some([Verdict::Vulnerable(found), Verdict::Unknown(Reason::Gap, job.settings)].map(|verdict| {
        let (mut findings, third) = (Findings::default(), 1.0 / 3.0);
        findings.predicted = Some(0);
        for eps in [job.radii[0], job.radii[job.radii.len() - 1]] {
            let (verdict, rung) = (verdict.clone(), Rung::Attack);
            findings.record(Attempt {
                eps,
                verdict,
                rung,
                lower: -third,
                upper: third,
                steps: 9,
                certificate: None,
            });
        }
        findings
    }))
}

/// Writes the files, with the page if there is a history. Returns the page's size.
fn write(job: &Job, history: Option<&History>) -> Result<(Summary, Duration, u64), Box<dyn Error>> {
    let (folder, mut all) = (TempDir::new()?, findings(job).ok_or("no counterexample")?);
    let start = Instant::now();
    let report = Report::new(job, Metadata::default(), Some(folder.path()))?;
    let mut report = match history {
        Some(history) => report.with_history(history),
        None => report.without(&[PAGE]),
    };
    for (position, classifier) in job.classifiers.iter().enumerate() {
        for &sample in &classifier.samples {
            let found = &mut all[usize::from(sample % 4 != 0)];
            found.upper = 1.0 + 1.0 / f64::from(sample + 1);
            report.add(position, sample, found)?;
        }
    }
    let summary = report.finish()?;
    Ok((summary, start.elapsed(), folder.path().join(PAGE).metadata().map_or(0, |page| page.len())))
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("| Run | Other files | With the page | Its size |\n|---|---|---|---|");
    for (name, case) in CASES {
        let job = case.job()?;
        let past =
            PastRun { when: "2026-01-01".into(), passed: true, summary: write(&job, None)?.0 };
        let history = History { runs: vec![past; case.audits] };
        let (mut without, mut with, mut bytes) = (Duration::MAX, Duration::MAX, 0);
        for _ in 0..REPEATS {
            without = without.min(write(&job, None)?.1);
            let (_, elapsed, size) = write(&job, Some(&history))?;
            (with, bytes) = (with.min(elapsed), size);
        }
        let [without, with] = [without, with].map(|time| time.as_millis());
        println!("| {name} | {without} ms | {with} ms | {} kB |", bytes.div_ceil(1000));
    }
    Ok(())
}
