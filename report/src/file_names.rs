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
pub const ALL: [&str; 7] =
    [SUMMARY, COUNTEREXAMPLES, SPARSE_COUNTEREXAMPLES, PAGE, RESULTS, RADII, CURVE];

/// The file that holds the counterexamples of such data.
pub fn counterexamples(data: &Dataset) -> &'static str {
    if data.is_sparse() { SPARSE_COUNTEREXAMPLES } else { COUNTEREXAMPLES }
}

/// The files that answer a question about the data.
pub fn written(question: Question, data: &Dataset) -> Vec<&'static str> {
    let tables: &[_] = match question {
        Question::Verify => &[RESULTS],
        Question::Radius { .. } => &[RADII, CURVE],
    };
    [&[SUMMARY, PAGE, counterexamples(data)], tables].concat()
}

/// The files that a run writes or removes. An earlier run's would point into the wrong
/// counterexamples, and release 0.1.0 wrote those of sparse data in the dense file.
pub fn touched(data: &Dataset) -> impl Iterator<Item = &'static str> {
    ALL.into_iter().filter(|&name| name != SPARSE_COUNTEREXAMPLES || data.is_sparse())
}
