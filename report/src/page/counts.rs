//! Verdicts at one radius, over one classifier or several.

use serde::Serialize;

use crate::tally::percent;
use crate::{ClassifierSummary, Row};

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(super) struct Counts {
    pub eps: f64,
    pub samples: u64,
    pub robust: u64,
    pub vulnerable: u64,
    pub unknown: u64,
    pub errors: u64,
    pub pending: u64,
    /// The provable robustness, in percent.
    pub proved: f64,
    /// Its upper bound.
    pub at_most: f64,
    /// The certified accuracy, in percent.
    pub certified: Option<f64>,
}

impl Counts {
    /// Adds up rows that have the same radius.
    pub fn pool(rows: impl IntoIterator<Item = Row>) -> Self {
        let (mut sum, mut certified) = (Self::default(), None);
        for row in rows {
            sum.eps = row.eps;
            sum.robust += row.robust;
            sum.vulnerable += row.vulnerable;
            sum.unknown += row.unknown;
            sum.errors += row.errors;
            sum.pending += row.pending;
            certified = row.certified.map(|count| count + certified.unwrap_or(0));
        }
        let samples = sum.robust + sum.vulnerable + sum.unknown + sum.errors + sum.pending;
        Self {
            samples,
            proved: percent(sum.robust, samples),
            at_most: percent(samples - sum.vulnerable, samples),
            certified: certified.map(|count| percent(count, samples)),
            ..sum
        }
    }

    /// The classifiers' counts at one position in their rows.
    pub fn at(classifiers: &[ClassifierSummary], position: usize) -> Self {
        Self::pool(classifiers.iter().map(|classifier| classifier.rows[position]))
    }

    /// Orders the least robust first, and those with no samples last.
    pub fn weakest_first(&self, other: &Self) -> std::cmp::Ordering {
        let empty_last = (self.samples == 0).cmp(&(other.samples == 0));
        empty_last.then(self.proved.total_cmp(&other.proved))
    }
}
