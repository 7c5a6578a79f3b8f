//! Made-up runs, and the text of their pages.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use rand::prelude::*;
use rand::rngs::SmallRng;
use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::*;
use svmcert_report::{History, Metadata, Report, Summary};
use tempfile::TempDir;

pub fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

/// A model whose class i wins where feature i is the largest.
pub fn model(classes: &[String]) -> Model {
    let count = classes.len() as u32;
    let units = SparseRows::new(
        (1..=classes.len()).collect(),
        (0..count).collect(),
        vec![1.0; classes.len()],
    );
    let pair = |a, b| Expansion { rows: vec![a, b], coefficients: vec![1.0, -1.0], bias: 0.0 };
    let pairs = (0..count).flat_map(|a| (a + 1..count).map(move |b| pair(a, b))).collect();
    Model::new(Kernel::Linear, classes.to_vec(), units.unwrap(), pairs, ZeroVote::Second).unwrap()
}

/// A job on all of the points, which take the model's classes in turn as their labels.
pub fn job_on(model: Model, points: &[Vec<f64>], radii: &[f64]) -> Job {
    let (rows, classes) = (SparseRows::from_dense(points).unwrap(), model.classes().to_vec());
    let samples: Vec<u32> = (0..points.len() as u32).collect();
    let labels = samples.iter().map(|sample| sample % classes.len() as u32).collect();
    Job {
        property: Default::default(),
        data: Arc::new(Dataset::new(points[0].len(), rows, classes, labels).unwrap()),
        classifiers: vec![Classifier { name: "m".into(), model: Arc::new(model), samples }],
        region: Arc::default(),
        radii: Radii::new(radii.to_vec()).unwrap(),
        settings: Settings::default(),
    }
}

pub fn job(classes: &[String], samples: usize, radii: &[f64]) -> Job {
    job_on(model(classes), &vec![vec![0.0; classes.len()]; samples], radii)
}

/// The job as `--pairs` makes it.
pub fn in_pairs(job: Job) -> Job {
    let Classifier { name, model, samples } = &job.classifiers[0];
    let pair = |(a, b): (usize, usize)| Classifier {
        name: format!("{name} {} vs {}", model.classes()[a], model.classes()[b]),
        model: Arc::new(model.binary(a, b)),
        samples: samples.iter().copied().filter(|&s| [a, b].contains(&job.data.label(s))).collect(),
    };
    Job { classifiers: model.class_pairs().map(pair).collect(), ..job.clone() }
}

pub fn robust() -> Verdict {
    Verdict::Robust(Proof::new(LowerBound::new(1.0, ErrorBound::double(1, 1.0))).unwrap())
}

pub fn vulnerable(point: &[f64]) -> Verdict {
    Verdict::Vulnerable(Counterexample::unchecked(StoredPoint::Dense(point.to_vec())))
}

pub fn findings(predicted: usize, attempts: impl IntoIterator<Item = (f64, Verdict)>) -> Findings {
    let mut findings = Findings::default();
    findings.predicted = Some(predicted as u32);
    for (eps, verdict) in attempts {
        let (rung, lower, upper) = (Rung::Attack, f64::NEG_INFINITY, f64::INFINITY);
        findings.record(Attempt { eps, verdict, rung, lower, upper, steps: 0, certificate: None });
    }
    findings
}

/// Complete findings: robust up to some radius, then unknown, then vulnerable.
pub fn random_findings(job: &Job, seed: u64) -> impl FnMut(&Classifier, u32) -> Findings {
    let mut rng = SmallRng::seed_from_u64(seed);
    move |classifier, sample| {
        let label = &job.data.label_names()[job.data.label(sample)];
        let own = classifier.model.class_of(label).filter(|_| rng.random_bool(0.8));
        let mut ends = [0, 1].map(|_| rng.random_range(0..=job.radii.len()));
        ends.sort();
        let point: Vec<f64> = (0..job.data.features()).map(|_| rng.random()).collect();
        let open = &job.radii[ends[0]..ends[1]];
        let unknown = |&eps: &f64| (eps, Verdict::Unknown(Reason::Gap, job.settings));
        let attempts = (job.radii[..ends[0]].last().map(|&eps| (eps, robust())).into_iter())
            .chain(open.first().into_iter().chain(open.last()).map(unknown))
            .chain(job.radii.get(ends[1]).map(|&eps| (eps, vulnerable(&point))));
        let mut found = findings(own.unwrap_or(0), attempts);
        found.upper = rng.random();
        found
    }
}

/// A run's files.
pub struct Written {
    pub summary: Summary,
    pub page: String,
    pub folder: TempDir,
}

impl Written {
    pub fn new(job: &Job, find: impl FnMut(&Classifier, u32) -> Findings) -> Self {
        Self::with(job, Metadata::default(), &History::default(), find)
    }

    pub fn with(
        job: &Job,
        metadata: Metadata,
        history: &History,
        mut find: impl FnMut(&Classifier, u32) -> Findings,
    ) -> Self {
        let folder = TempDir::new().unwrap();
        let report = Report::new(job, metadata, Some(folder.path()));
        let mut report = report.unwrap().with_history(history);
        for (position, classifier) in job.classifiers.iter().enumerate() {
            for &sample in &classifier.samples {
                report.add(position, sample, &find(classifier, sample)).unwrap();
            }
        }
        let summary = report.finish().unwrap();
        Self {
            summary,
            page: fs::read_to_string(folder.path().join("report.html")).unwrap(),
            folder,
        }
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.path().join(name)).unwrap()
    }

    /// The rows of `results.csv`.
    pub fn results(&self) -> Vec<HashMap<String, String>> {
        let mut reader = csv::Reader::from_path(self.folder.path().join("results.csv")).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    }

    /// What lies between each `start` and the next `end`.
    pub fn between(&self, start: &str, end: &str) -> Vec<&str> {
        self.page.split(start).skip(1).map(|rest| rest.split_once(end).unwrap().0).collect()
    }

    /// The cells of the first table with a class, headings first.
    #[track_caller]
    pub fn table(&self, class: &str) -> Vec<Vec<String>> {
        let table = self.between(&format!("<table class=\"{class}\">"), "</table>")[0];
        let table = table.replace("thead>", "p>").replace("<th", "<td");
        let cells = |row: &str| row.split("<td").skip(1).map(|c| text(&format!("<{c}"))).collect();
        table.split("<tr").skip(1).map(cells).collect()
    }

    #[track_caller]
    pub fn says(&self, words: &str) {
        let all = text(self.between("<body>", "</body>")[0]);
        assert!(all.contains(words), "no {words:?} in: {all}");
    }
}

/// Markup as a reader sees it.
fn text(markup: &str) -> String {
    let bare: String =
        markup.split('<').map(|part| part.split_once('>').map_or(part, |rest| rest.1)).collect();
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#x27;", "'"),
        ("&#x2f;", "/"),
        ("&amp;", "&"),
    ];
    let spaced = bare.replace("&nbsp;", " ").split_whitespace().collect::<Vec<_>>().join(" ");
    entities.iter().fold(spaced, |text, (entity, character)| text.replace(entity, character))
}

pub fn percent(value: f64) -> String {
    format!("{value:.2}%")
}
