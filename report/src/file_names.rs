//! The names of the files that a run writes. `docs/results.md` says what each holds.
#![allow(missing_docs, reason = "each constant is a file's name")]

use svmcert_common::{Dataset, Job};

use crate::Question;

pub const PAGE: &str = "report.html";
pub const SUMMARY: &str = "summary.json";
pub const COUNTEREXAMPLES: &str = "counterexamples.npy";
pub const SPARSE_COUNTEREXAMPLES: &str = "counterexamples.npz";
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
pub fn written(question: Question, job: &Job) -> Vec<&'static str> {
    let tables: &[_] = match question {
        Question::Verify => &[RESULTS],
        Question::Radius { .. } => &[RADII, CURVE],
        Question::Bounds => &[BOUNDS],
    };
    let certificates = job.settings.certificates.then_some(CERTIFICATES);
    [&[SUMMARY, PAGE, points(question, &job.data)], tables, certificates.as_slice()].concat()
}

/// The files that a run writes or removes. An earlier run's would point into the wrong
/// counterexamples, and release 0.1.0 wrote those of sparse data in the dense file.
pub fn touched(question: Question, job: &Job) -> impl Iterator<Item = &'static str> {
    let mut names = if question == Question::Bounds { written(question, job) } else { ALL.into() };
    names.extend((!names.contains(&CERTIFICATES)).then_some(CERTIFICATES));
    names.into_iter().filter(|&name| name != SPARSE_COUNTEREXAMPLES || job.data.is_sparse())
}
