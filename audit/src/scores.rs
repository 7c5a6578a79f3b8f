//! The figures that gates evaluate, as exact counts.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use svmcert_report::ClassifierSummary;

/// Some of a classifier's samples.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Share {
    pub count: u32,
    pub of: u32,
}

impl Share {
    /// Rounded once, so it equals a typed limit whenever the exact share does.
    pub fn percent(self) -> f64 {
        100.0 * f64::from(self.count) / f64::from(self.of)
    }

    /// The points by which it is under `before`. Subtracting rounded percentages could pass a limit
    /// that the drop only meets, so this subtracts integers and rounds once.
    pub fn drop_from(self, before: Self) -> f64 {
        let [count, of, old_count, old_of] =
            [self.count, self.of, before.count, before.of].map(i128::from);
        let (lost, of) = if of == old_of {
            (old_count - count, of)
        } else {
            (old_count * of - count * old_of, old_of * of)
        };
        (100 * lost) as f64 / of as f64
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Measure {
    Robustness,
    Accuracy,
}

impl Measure {
    pub const BOTH: [Self; 2] = [Self::Robustness, Self::Accuracy];

    pub fn name(self) -> &'static str {
        match self {
            Self::Robustness => "provable robustness",
            Self::Accuracy => "certified accuracy",
        }
    }
}

/// A share for each [`Measure`]. Accuracy needs labels, and both need samples.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Scores([Option<Share>; 2]);

impl Scores {
    pub fn get(self, measure: Measure) -> Option<Share> {
        self.0[measure as usize]
    }

    /// The figures of `of` samples, of which `certified` are counted only if there are labels.
    pub fn new(robust: u64, certified: Option<u64>, of: usize) -> Self {
        let share = |count: u64| (of > 0).then_some(Share { count: count as u32, of: of as u32 });
        Self([share(robust), certified.and_then(share)])
    }

    pub fn samples(self) -> usize {
        self.get(Measure::Robustness).map_or(0, |share| share.of as usize)
    }

    /// The higher share of each measure.
    fn best(self, other: Self) -> Self {
        Self(Measure::BOTH.map(|measure| match (self.get(measure), other.get(measure)) {
            (Some(own), Some(other)) if own.drop_from(other) > 0.0 => Some(other),
            (own, other) => own.or(other),
        }))
    }
}

/// One classifier at one radius, as the baseline keeps it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StoredScores {
    /// As text, which JSON cannot round.
    pub eps: String,
    pub scores: Scores,
    /// The best of the passing runs since a drop was last accepted.
    pub best: Scores,
    #[serde(default)]
    pub unknown: u64,
}

/// One classifier at one radius, now and in the baseline.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RadiusScores {
    pub eps: f64,
    pub unknown: u64,
    pub now: Scores,
    /// Today's figures on only the baseline's samples, if more have been added.
    pub on_old_samples: Scores,
    pub last: Scores,
    pub best: Scores,
}

impl RadiusScores {
    pub fn all(summary: &ClassifierSummary, marks: &[StoredScores]) -> Vec<Self> {
        let marks: HashMap<_, _> = marks.iter().map(|mark| (&mark.eps, mark)).collect();
        let row = |row: &svmcert_report::Row| {
            let mark = marks.get(&row.eps.to_string());
            let (last, best) = mark.map(|mark| (mark.scores, mark.best)).unwrap_or_default();
            let now = Scores::new(row.robust, row.certified, summary.samples as usize);
            let on_old_samples = Scores::default();
            Self { eps: row.eps, unknown: row.unknown, now, on_old_samples, last, best }
        };
        summary.rows.iter().map(row).collect()
    }

    /// What the next run is compared with, if this one passes.
    pub fn mark(&self, forget_best: bool) -> StoredScores {
        let best = if forget_best { self.now } else { self.now.best(self.best) };
        StoredScores { eps: self.eps.to_string(), scores: self.now, best, unknown: self.unknown }
    }
}

/// Two decimals, or as many more as it takes to show which side of `limit` the value is on.
pub(crate) fn unambiguous(value: f64, limit: f64) -> String {
    let mut texts = (2..17).map(|decimals| format!("{value:.decimals$}"));
    let is_true = |text: &String| {
        text.parse().is_ok_and(|shown: f64| shown.partial_cmp(&limit) == value.partial_cmp(&limit))
    };
    texts.find(is_true).unwrap_or_else(|| value.to_string())
}
