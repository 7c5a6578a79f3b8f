//! The most fragile samples, picked as they stream past.

use std::cmp::Ordering;

use serde::Serialize;
use svmcert_common::Verdict;

use crate::sample::{Predicted, SampleResult};

/// A sample with a counterexample or an unknown verdict.
#[derive(Debug, Clone, Copy, Serialize)]
pub(super) struct Fragile<'a> {
    /// Its classifier's position in the job.
    pub classifier: usize,
    pub sample: u32,
    pub label: &'a str,
    pub predicted: Predicted<'a>,
    pub is_wrong: bool,
    /// The largest of the job's radii where it is robust.
    pub proved: Option<f64>,
    /// The smallest where it is vulnerable.
    pub refuted: Option<f64>,
    /// The deciding score at the sample itself.
    pub score: f64,
    /// Its row among the counterexamples.
    pub row: Option<u64>,
}

impl<'a> Fragile<'a> {
    /// None if the sample has neither.
    pub fn of(sample: &SampleResult<'a, '_>, radii: &[f64], row: Option<u64>) -> Option<Self> {
        let (mut proved, mut refuted, mut is_unknown) = (None, None, false);
        for run in &sample.answers.runs {
            match run.verdict() {
                Some(Verdict::Robust(_)) => proved = Some(radii[run.radii.end - 1]),
                Some(Verdict::Vulnerable(_)) => refuted = refuted.or(Some(radii[run.radii.start])),
                Some(Verdict::Unknown(..)) => is_unknown = true,
                Some(Verdict::Error(_) | Verdict::Bounded(_)) | None => {}
            }
        }
        (refuted.is_some() || is_unknown).then_some(Self {
            classifier: sample.position,
            sample: sample.number,
            label: sample.label,
            predicted: sample.predicted?,
            is_wrong: sample.correct == Some(false) && !sample.label.is_empty(),
            proved,
            refuted,
            score: sample.answers.findings.upper,
            row,
        })
    }

    /// Refuted sooner, then proved less far, then nearer to the boundary.
    pub fn most_fragile_first(&self, other: &Fragile<'_>) -> Ordering {
        let key = |of: &Fragile<'_>| {
            [of.refuted.unwrap_or(f64::INFINITY), of.proved.unwrap_or(-1.0), of.score]
        };
        key(self).partial_cmp(&key(other)).unwrap_or(Ordering::Equal)
    }

    /// The same, after all those that the model gets right: flipping those is what does harm.
    pub fn correct_first(&self, other: &Fragile<'_>) -> Ordering {
        self.is_wrong.cmp(&other.is_wrong).then_with(|| self.most_fragile_first(other))
    }
}

type Order = fn(&Fragile<'_>, &Fragile<'_>) -> Ordering;

/// The first few distinct samples in some order, each with a value that is made only if needed.
#[derive(Debug)]
pub(super) struct Shortlist<'a, T> {
    pub entries: Vec<(Fragile<'a>, T)>,
    capacity: usize,
    order: Order,
}

impl<'a, T> Shortlist<'a, T> {
    pub fn new(capacity: usize, order: Order) -> Self {
        Self { entries: Vec::new(), capacity, order }
    }

    pub fn offer(&mut self, new: Fragile<'a>, value: impl FnOnce() -> T) {
        let is_ahead = |entry: &(Fragile<'a>, T)| (self.order)(&entry.0, &new).is_le();
        if self.entries.get(self.capacity - 1).is_some_and(is_ahead) {
            return;
        }
        let place = self.entries.partition_point(is_ahead);
        // Among pairs, a sample comes once for each rival class.
        if self.entries[..place].iter().all(|entry| entry.0.sample != new.sample) {
            self.entries.retain(|entry| entry.0.sample != new.sample);
            self.entries.insert(place, (new, value()));
            self.entries.truncate(self.capacity);
        }
    }
}
