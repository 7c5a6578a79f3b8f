//! The names of the files that a run writes. `docs/results.md` says what each holds.
#![allow(missing_docs, reason = "each constant is a file's name")]

use svmcert_common::Dataset;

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

/// The files that answer a question about the data.
pub fn written(question: Question, data: &Dataset) -> Vec<&'static str> {
    let tables: &[_] = match question {
        Question::Verify => &[RESULTS],
        Question::Radius { .. } => &[RADII, CURVE],
        Question::Bounds => &[BOUNDS],
    };
    [&[SUMMARY, PAGE, points(question, data)], tables].concat()
}

/// The files that a run writes or removes. An earlier run's would point into the wrong
/// counterexamples, and release 0.1.0 wrote those of sparse data in the dense file.
pub fn touched(question: Question, data: &Dataset) -> impl Iterator<Item = &'static str> {
    let names = if question == Question::Bounds { written(question, data) } else { ALL.into() };
    names.into_iter().filter(|&name| name != SPARSE_COUNTEREXAMPLES || data.is_sparse())
}
