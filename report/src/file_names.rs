//! The names of the files that a run writes. `docs/results.md` says what each holds.
#![allow(missing_docs, reason = "each constant is a file's name")]

use svmcert_common::{Dataset, Job};

use crate::{Metadata, Question, changes};

pub const PAGE: &str = "report.html";
pub const SUMMARY: &str = "summary.json";
pub const COUNTEREXAMPLES: &str = "counterexamples.npy";
pub const SPARSE_COUNTEREXAMPLES: &str = "counterexamples.npz";
pub const CHANGED_FIELDS: &str = "counterexamples.csv";
pub const RESULTS: &str = "results.csv";
pub const RADII: &str = "radii.csv";
pub const CURVE: &str = "curve.csv";
pub const BOUNDS: &str = "bounds.csv";
pub const POINTS: &str = "points.npy";
pub const SPARSE_POINTS: &str = "points.npz";
pub const CERTIFICATES: &str = "certificates.bin";
/// The files of `verify` and `radius`, which can share a folder.
pub const ALL: [&str; 7] =
    [SUMMARY, COUNTEREXAMPLES, SPARSE_COUNTEREXAMPLES, PAGE, RESULTS, RADII, CURVE];

/// The file that holds the counterexamples of such data.
pub fn counterexamples(data: &Dataset) -> &'static str {
    if data.is_sparse() { SPARSE_COUNTEREXAMPLES } else { COUNTEREXAMPLES }
}

/// The file that holds the points that answer a question: counterexamples, or the ends of ranges.
pub fn points(question: Question, data: &Dataset) -> &'static str {
    match question {
        Question::Bounds if data.is_sparse() => SPARSE_POINTS,
        Question::Bounds => POINTS,
        Question::Verify | Question::Radius { .. } => counterexamples(data),
    }
}

/// The files that answer a question about the job.
pub fn written(metadata: &Metadata, job: &Job) -> Vec<&'static str> {
    let question = metadata.question;
    let tables: &[_] = match question {
        Question::Verify => &[RESULTS],
        Question::Radius { .. } => &[RADII, CURVE],
        Question::Bounds => &[BOUNDS],
    };
    let certificates = job.settings.certificates.then_some(CERTIFICATES);
    let has_fields = question != Question::Bounds && changes::are_listed(job, metadata);
    let optional =
        Vec::from_iter(certificates.into_iter().chain(has_fields.then_some(CHANGED_FIELDS)));
    [&[SUMMARY, PAGE, points(question, &job.data)], tables, &optional].concat()
}

/// The files that a run writes or removes. An earlier run's would point into the wrong
/// counterexamples, and release 0.1.0 wrote those of sparse data in the dense file.
pub fn touched(metadata: &Metadata, job: &Job) -> impl Iterator<Item = &'static str> {
    let mut names = written(metadata, job);
    let shared = ALL.into_iter().filter(|_| metadata.question != Question::Bounds);
    names.extend(Vec::from_iter(shared.chain([CERTIFICATES]).filter(|name| !names.contains(name))));
    names.into_iter().filter(|&name| name != SPARSE_COUNTEREXAMPLES || job.data.is_sparse())
}
