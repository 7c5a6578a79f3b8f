//! Reports, read back from their files.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use rand::prelude::*;
use rand::rngs::SmallRng;
use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::*;
use svmcert_report::{Error, MedianRadii, Metadata, Question, Report, Summary};
use tempfile::TempDir;

/// One feature, classes `+1` and `-1`, and the score x. Every sample is at 1.
fn job(labels: &[&str], radii: Vec<f64>) -> Job {
    let ones = |count| SparseRows::from_dense(vec![[1.0]; count]).unwrap();
    let pairs = vec![Expansion { rows: vec![0], coefficients: vec![1.0], bias: 0.0 }];
    let classes = vec!["+1".into(), "-1".into()];
    let model = Model::new(Kernel::Linear, classes, ones(1), pairs, ZeroVote::Second).unwrap();
    let samples: Vec<u32> = (0..labels.len() as u32).collect();
    let names = labels.iter().map(|&label| label.to_owned()).collect();
    Job {
        property: Default::default(),
        data: Arc::new(Dataset::new(1, ones(labels.len()), names, samples.clone()).unwrap()),
        classifiers: vec![Classifier { name: "m".into(), model: Arc::new(model), samples }],
        region: Arc::default(),
        radii: Radii::new(radii).unwrap(),
        settings: Settings::default(),
    }
}

fn robust() -> Verdict {
    Verdict::Robust(Proof::new(LowerBound::new(1.0, ErrorBound::double(1, 1.0))).unwrap())
}

fn vulnerable(job: &Job, at: f64) -> Verdict {
    let evaluator = Evaluator::new(Arc::clone(&job.classifiers[0].model), 1);
    let bounds = Bounds { low: vec![at], high: vec![at] }.into();
    Verdict::Vulnerable(Counterexample::replay(&evaluator, &bounds, 0, &[at]).unwrap().1.unwrap())
}

fn unknown() -> Verdict {
    Verdict::Unknown(Reason::Budget, Settings::default())
}

fn findings(attempts: impl IntoIterator<Item = (f64, Verdict)>) -> Findings {
    let mut findings = Findings::default();
    findings.predicted = Some(0);
    for (eps, verdict) in attempts {
        let (rung, lower, upper) = (Rung::FirstOrder, 1.0 - eps, 2.0 - eps);
        findings.record(Attempt { eps, verdict, rung, lower, upper, steps: 7, certificate: None });
    }
    findings
}

/// Reports on the first classifier's first samples.
fn report(job: &Job, question: Question, all: &[Findings], folder: &Path) -> Summary {
    let metadata = Metadata { question, ..Metadata::default() };
    let mut report = Report::new(job, metadata, Some(folder)).unwrap();
    (0..).zip(all).for_each(|(sample, findings)| report.add(0, sample, findings).unwrap());
    report.finish().unwrap()
}

fn read(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

fn file_names(folder: &TempDir) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn a_sweep_is_written_in_full() {
    let job = job(&["1", "-1", "=1+1", "1.0"], vec![0.5, 1.0, 2.0]);
    let all = [
        findings([(1.0, robust()), (2.0, vulnerable(&job, -0.75))]),
        findings([(0.5, unknown()), (1.0, vulnerable(&job, -0.25))]),
        findings([(0.5, robust()), (1.0, Verdict::Error("a \"b\", c".into()))]),
    ];
    let folder = TempDir::new().unwrap();
    let summary = report(&job, Question::Verify, &all, folder.path());
    assert_eq!(
        read(&folder, "results.csv"),
        r#"classifier,sample,eps,label,predicted,verdict,reason,method,lower,upper,steps,counterexample
m,0,0.5,1,+1,robust,,first-order,0.0,inf,0,
m,0,1.0,1,+1,robust,,first-order,0.0,1.0,7,
m,0,2.0,1,+1,vulnerable,,first-order,-1.0,0.0,7,0
m,1,0.5,-1,+1,unknown,budget,first-order,0.5,1.5,7,
m,1,1.0,-1,+1,vulnerable,,first-order,0.0,1.0,7,1
m,1,2.0,-1,+1,vulnerable,,first-order,-inf,1.0,0,1
m,2,0.5,'=1+1,+1,robust,,first-order,0.5,1.5,7,
m,2,1.0,'=1+1,+1,error,"a ""b"", c",,0.0,1.0,7,
m,2,2.0,'=1+1,+1,pending,,,-inf,1.0,0,
m,3,0.5,1.0,,pending,,,-inf,inf,0,
m,3,1.0,1.0,,pending,,,-inf,inf,0,
m,3,2.0,1.0,,pending,,,-inf,inf,0,
"#
    );
    assert_eq!(
        summary.table(),
        "m: 4 samples, 1 correct of the 3 predicted (33.33%)
  1 counted as misclassified, with a label that the model does not know (such as =1+1)
  eps  robust  vulnerable  unknown  errors  pending  provably robust  at most  certified accuracy  at most
  0.5       2           0        1       0        1           50.00%  100.00%              25.00%   50.00%
    1       1           1        0       1        1           25.00%   75.00%              25.00%   50.00%
    2       0           2        0       0        2            0.00%   50.00%               0.00%   25.00%

Features: 1. Region: within eps of each sample, not clipped.
Incomplete: some tasks failed or have not finished.
"
    );
    assert_eq!(serde_json::from_str::<Summary>(&read(&folder, "summary.json")).unwrap(), summary);

    let npy = fs::read(folder.path().join("counterexamples.npy")).unwrap();
    let (header, values) = npy.split_at(10 + usize::from(npy[8]));
    assert!(
        String::from_utf8_lossy(header).contains("'shape': (2, 1, )") && header.len() % 64 == 0
    );
    assert_eq!(values, [-0.75_f64, -0.25].map(f64::to_le_bytes).as_flattened());
}

#[test]
fn counts_and_rows_equal_those_from_asking_each_task() {
    let mut rng = SmallRng::seed_from_u64(1);
    let labels: Vec<&str> = (0..300).map(|_| *["1", "-1", "x"].choose(&mut rng).unwrap()).collect();
    let job = job(&labels, (1..7).map(f64::from).collect());
    let verdicts =
        [robust(), vulnerable(&job, -1.0), unknown(), unknown(), Verdict::Error("e".into())];
    // Attempts from an earlier run may lie between this run's radii, or beyond them.
    let mut attempt =
        || (f64::from(rng.random_range(0..16)) / 2.0, verdicts.choose(&mut rng).unwrap().clone());
    let all: Vec<Findings> =
        (0..300).map(|count| findings((0..count % 5).map(|_| attempt()))).collect();
    let folder = TempDir::new().unwrap();
    let summary = report(&job, Question::Verify, &all, folder.path());

    let verdict =
        |sample: usize, eps| all[sample].answer(eps).map_or("pending", |a| a.verdict.name());
    for row in &summary.classifiers[0].rows {
        let count = |name, label: Option<&str>| {
            let fits =
                |&s: &usize| verdict(s, row.eps) == name && label.is_none_or(|l| l == labels[s]);
            (0..300).filter(fits).count() as u64
        };
        let expected =
            ["robust", "vulnerable", "unknown", "error", "pending"].map(|name| count(name, None));
        assert_eq!([row.robust, row.vulnerable, row.unknown, row.errors, row.pending], expected);
        assert_eq!(row.certified, Some(count("robust", Some("1"))));
        let open = summary.classifiers[0].correct.unwrap() - count("vulnerable", Some("1"));
        assert_eq!(row.accuracy_upper_bound, Some(100.0 * open as f64 / 300.0));
    }
    let mut reader = csv::Reader::from_path(folder.path().join("results.csv")).unwrap();
    let rows: Vec<HashMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 1800);
    for (index, row) in rows.iter().enumerate() {
        assert_eq!(row["verdict"], verdict(index / 6, job.radii[index % 6]));
        assert_eq!(row["verdict"] == "vulnerable", !row["counterexample"].is_empty());
    }
}

#[test]
fn a_radius_search_lists_each_sample_and_the_corners_of_the_curve() {
    let job = job(&["1", "1", "1"], (0..=1_000_000).map(f64::from).collect());
    let all = [
        findings([(10.0, robust()), (11.0, vulnerable(&job, -1.0))]),
        findings([
            (20.0, robust()),
            (21.0, unknown()),
            (29.0, unknown()),
            (30.0, vulnerable(&job, -2.0)),
        ]),
        findings([(1e6, robust())]),
    ];
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("results.csv"), "of an earlier run").unwrap();
    let summary = report(&job, Question::Radius { tolerance: 1.0 }, &all, folder.path());
    assert_eq!(
        file_names(&folder),
        ["counterexamples.npy", "curve.csv", "radii.csv", "report.html", "summary.json"]
    );
    assert_eq!(
        read(&folder, "radii.csv").lines().skip(1).collect::<Vec<_>>(),
        ["m,0,1,+1,10.0,11.0,,0", "m,1,1,+1,20.0,30.0,budget,1", "m,2,1,+1,1000000.0,,,"]
    );
    let curve = read(&folder, "curve.csv");
    let counts = |line: &str| line.split(',').skip(1).take(4).collect::<Vec<_>>().join(" ");
    assert_eq!(
        curve.lines().skip(1).map(counts).collect::<Vec<_>>(),
        ["0.0 3 0 0", "11.0 2 1 0", "21.0 1 1 1", "30.0 1 2 0", "1000000.0 1 2 0"]
    );
    let classifier = &summary.classifiers[0];
    assert_eq!(
        classifier.median_radius,
        Some(MedianRadii { proved: Some(20.0), refuted: Some(30.0) })
    );
    assert_eq!(
        (summary.complete, summary.tolerance, classifier.rows.len()),
        (true, Some(1.0), 101)
    );
    assert_eq!(summary.table().lines().filter(|line| line.ends_with('%')).count(), 11);
}

#[test]
fn skipped_samples_and_classifiers_are_pending() {
    let mut job = job(&["1", "1", "1"], vec![1.0]);
    let first = job.classifiers[0].clone();
    job.classifiers
        .extend([vec![0, 2], vec![]].map(|samples| Classifier { samples, ..first.clone() }));
    let proved = findings([(1.0, robust())]);
    let mut report = Report::new(&job, Metadata::default(), None).unwrap();
    report.add(1, 2, &proved).unwrap();
    for (classifier, sample) in [(1, 2), (1, 0), (1, 1), (0, 0), (3, 0)] {
        assert!(matches!(report.add(classifier, sample, &proved), Err(Error::Order { .. })));
    }
    let summary = report.finish().unwrap();
    let rows = summary
        .classifiers
        .iter()
        .map(|c| (c.samples, c.rows[0].pending, c.rows[0].provable_robustness));
    assert_eq!(rows.collect::<Vec<_>>(), [(3, 3, 0.0), (2, 1, 50.0), (0, 0, 0.0)]);
    assert!(!summary.complete);
}

#[test]
fn an_abandoned_report_leaves_the_earlier_files() {
    let (job, folder) = (job(&["1"], vec![1.0]), TempDir::new().unwrap());
    report(&job, Question::Verify, &[findings([(1.0, robust())])], folder.path());
    let before = (file_names(&folder), read(&folder, "results.csv"));
    let mut second = Report::new(&job, Metadata::default(), Some(folder.path())).unwrap();
    let mut foreign = Findings::default();
    foreign.predicted = Some(2);
    assert!(matches!(second.add(0, 0, &foreign), Err(Error::Mismatch { .. })));
    drop(second);
    assert_eq!((file_names(&folder), read(&folder, "results.csv")), before);
}

#[test]
fn users_text_stays_text() {
    let mut job = job(&["\u{1b}[2J\u{202e}", "-2+3", "-1e3"], vec![1.0]);
    job.classifiers[0].name = "@a\nb".into();
    let folder = TempDir::new().unwrap();
    let table = report(&job, Question::Verify, &[], folder.path()).table();
    assert!(table.starts_with("@a\\nb: ") && table.contains("\\u{1b}[2J\\u{202e}"), "{table}");
    let results = read(&folder, "results.csv");
    assert!(
        ["\"'@a\nb\",", ",'-2+3,", ",-1e3,"].iter().all(|cell| results.contains(cell)),
        "{results}"
    );
}

#[test]
fn without_labels_there_is_no_accuracy() {
    let mut job = job(&["1"], vec![0.0, 1.0]);
    job.data = Arc::new(Dataset::unlabelled(1, job.data.points().clone()).unwrap());
    let (folder, question) = (TempDir::new().unwrap(), Question::Radius { tolerance: 1.0 });
    let summary = report(&job, question, &[findings([(1.0, robust())])], folder.path());
    let (classifier, row) = (&summary.classifiers[0], summary.classifiers[0].rows[1]);
    assert_eq!((classifier.correct, classifier.unknown_labels), (None, 0));
    assert_eq!((row.provable_robustness, row.certified_accuracy), (100.0, None));
    assert!(summary.table().contains("no labels") && !summary.table().contains("accuracy"));
    assert!(read(&folder, "curve.csv").ends_with("m,1.0,1,0,0,0,0,,100.0,100.0,,\n"));
}

#[test]
fn unknowns_from_rounding_come_with_advice_for_the_models_precision() {
    let rounding = findings([(1.0, Verdict::Unknown(Reason::Rounding, Settings::default()))]);
    for (runtime, advice) in
        [(Runtime::Double, "within rounding of zero"), (Runtime::Single, "--arithmetic exact")]
    {
        let (mut job, folder) = (job(&["1", "1"], vec![1.0]), TempDir::new().unwrap());
        let parts = Parts { runtime, ..job.classifiers[0].model.parts().clone() };
        job.classifiers[0].model = Arc::new(parts.try_into().unwrap());
        for (first, is_advised) in [(rounding.clone(), true), (findings([(1.0, unknown())]), false)]
        {
            let all = [first, findings([(1.0, robust())])];
            let table = report(&job, Question::Verify, &all, folder.path()).table();
            for text in [table, read(&folder, "report.html")] {
                assert_eq!(text.contains("Rounding leaves 1 of the samples"), is_advised);
                assert_eq!(text.contains(advice), is_advised);
                assert_eq!(text.contains("float32"), is_advised && runtime.is_single());
            }
        }
    }
}
