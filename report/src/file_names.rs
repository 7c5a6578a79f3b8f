//! The names of the files that a run writes. `docs/results.md` says what each holds.
#![allow(missing_docs, reason = "each constant is a file's name")]

use crate::Question;

pub const PAGE: &str = "report.html";
pub const SUMMARY: &str = "summary.json";
pub const COUNTEREXAMPLES: &str = "counterexamples.npy";
pub const RESULTS: &str = "results.csv";
pub const RADII: &str = "radii.csv";
pub const CURVE: &str = "curve.csv";
pub const ALL: [&str; 6] = [SUMMARY, COUNTEREXAMPLES, PAGE, RESULTS, RADII, CURVE];

/// The other question's files, which a run removes: they would point into the wrong counterexamples.
pub(crate) fn removed(question: Question) -> &'static [&'static str] {
    match question {
        Question::Verify => &[RADII, CURVE],
        Question::Radius { .. } => &[RESULTS],
    }
}

/// The files that answer a question.
pub fn written(question: Question) -> impl Iterator<Item = &'static str> {
    ALL.into_iter().filter(move |name| !removed(question).contains(name))
}
