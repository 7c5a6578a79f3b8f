//! Earlier audits of the same check, for the trend in `report.html`.

use crate::Summary;

/// The runs before this one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct History {
    /// Oldest first.
    pub runs: Vec<PastRun>,
}

impl History {
    /// The page shows only this many of the latest runs, so older ones need not be read.
    pub const SHOWN: usize = 90;
}

/// One earlier audit.
#[derive(Debug, Clone, PartialEq)]
pub struct PastRun {
    /// When it ran, as the page should show it. The chart's axis has the first ten characters.
    pub when: String,
    /// Whether it passed its gates.
    pub passed: bool,
    /// Its result, with each classifier under the name that it has today.
    pub summary: Summary,
}
