//! Counts of verdicts as a step function of the radius.
//!
//! Only the changes are stored, so a million radii cost no more than a few.

use std::collections::BTreeMap;

use svmcert_common::{Reason, Verdict};

use crate::sample::{AnswerRange, Answers};
use crate::{MedianRadii, Row};

/// What a task can count as. A task may count as two of these.
#[derive(Debug, Clone, Copy)]
enum Count {
    Robust,
    Vulnerable,
    Unknown,
    Error,
    Pending,
    Certified,
    /// Vulnerable, or known to be misclassified.
    Uncertifiable,
}

type Counters = [i64; Count::Uncertifiable as usize + 1];

/// One classifier's counts so far.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    /// How the counts differ from those at the radius before.
    changes: BTreeMap<usize, Counters>,
    pub samples: u64,
    pub correct: u64,
    pub unpredicted: u64,
    pub unknown_labels: u64,
    pub unknown_by_rounding: u64,
    /// Whether any task is pending or failed.
    pub incomplete: bool,
}

impl Tally {
    /// Counts a sample. `correct` is None while it is not known.
    pub fn add(&mut self, Answers { runs, on_target, .. }: &Answers<'_>, correct: Option<bool>) {
        self.samples += 1;
        self.correct += u64::from(correct == Some(true));
        self.unpredicted += u64::from(correct.is_none());
        let rounds = |run: &AnswerRange<'_>| {
            matches!(run.verdict(), Some(Verdict::Unknown(Reason::Rounding, _)))
        };
        self.unknown_by_rounding += u64::from(runs.iter().any(rounds));
        let mut all = runs.iter().chain(on_target.iter().flatten());
        self.incomplete |= all.any(|run| matches!(run.verdict(), Some(Verdict::Error(_)) | None));
        let verdict = |run: &AnswerRange<'_>| match run.verdict() {
            Some(Verdict::Robust(_)) => Some(Count::Robust),
            Some(Verdict::Vulnerable(_)) => Some(Count::Vulnerable),
            Some(Verdict::Unknown(..)) => Some(Count::Unknown),
            Some(Verdict::Error(_)) => Some(Count::Error),
            Some(Verdict::Bounded(_)) => None,
            None => Some(Count::Pending),
        };
        self.count(runs, verdict);
        self.count(on_target.as_ref().unwrap_or(runs), |run| {
            run.is_certified(correct)
                .map(|is| if is { Count::Certified } else { Count::Uncertifiable })
        });
    }

    /// Adds what one sample counts as in each of its runs.
    fn count(
        &mut self,
        runs: &[AnswerRange<'_>],
        kind: impl Fn(&AnswerRange<'_>) -> Option<Count>,
    ) {
        let mut before = None;
        for run in runs {
            let now = kind(run).map(|count| count as usize);
            if now != before {
                let changes = self.changes.entry(run.radii.start).or_default();
                now.into_iter().for_each(|count| changes[count] += 1);
                before.into_iter().for_each(|count| changes[count] -= 1);
            }
            before = now;
        }
    }

    /// The counts at every one of `radii`.
    pub fn curve<'a>(&self, radii: &'a [f64], has_labels: bool) -> RobustnessCurve<'a> {
        let mut steps = vec![(0, Counters::default())];
        let mut counts = Counters::default();
        for (&index, changes) in &self.changes {
            counts.iter_mut().zip(changes).for_each(|(count, change)| *count += change);
            steps.push((index, counts));
        }
        RobustnessCurve { radii, samples: self.samples, has_labels, steps }
    }
}

/// One classifier's final counts.
#[derive(Debug)]
pub(crate) struct RobustnessCurve<'a> {
    radii: &'a [f64],
    samples: u64,
    has_labels: bool,
    /// The counts from each radius on.
    steps: Vec<(usize, Counters)>,
}

impl RobustnessCurve<'_> {
    /// The counts at one radius.
    pub fn row(&self, index: usize) -> Row {
        let counts = self.steps[self.steps.partition_point(|step| step.0 <= index) - 1].1;
        let get = |count: Count| counts[count as usize].unsigned_abs();
        let percent = |count: u64| percent(count, self.samples);
        let labelled = |count: u64| self.has_labels.then_some(count);
        Row {
            eps: self.radii[index],
            robust: get(Count::Robust),
            vulnerable: get(Count::Vulnerable),
            unknown: get(Count::Unknown),
            errors: get(Count::Error),
            pending: get(Count::Pending),
            certified: labelled(get(Count::Certified)),
            provable_robustness: percent(get(Count::Robust)),
            certified_accuracy: labelled(get(Count::Certified)).map(percent),
            robustness_upper_bound: percent(self.samples - get(Count::Vulnerable)),
            accuracy_upper_bound: labelled(self.samples - get(Count::Uncertifiable)).map(percent),
        }
    }

    /// The rows at both ends, and wherever a count changes.
    pub fn corners(&self) -> impl Iterator<Item = Row> {
        let mut indices: Vec<usize> = self.steps.iter().map(|step| step.0).collect();
        indices.push(self.radii.len() - 1);
        indices.dedup();
        indices.into_iter().map(|index| self.row(index))
    }

    /// The first position at which at most 5% of the samples have no counterexample.
    pub fn spent(&self) -> Option<usize> {
        let mut starts = self.steps.iter().map(|step| step.0);
        starts.find(|&index| self.row(index).robustness_upper_bound <= 5.0)
    }

    pub fn medians(&self) -> MedianRadii {
        // Both medians are those of the same rank, so that they enclose the true one.
        let half = self.samples.div_ceil(2).max(1);
        let first = |is_past: &dyn Fn(&Row) -> bool| {
            self.steps.iter().map(|step| step.0).find(|&index| is_past(&self.row(index)))
        };
        let unproved = first(&|row| row.robust < half).unwrap_or(self.radii.len());
        let refuted = first(&|row| self.samples > 0 && self.samples - row.vulnerable < half);
        MedianRadii {
            proved: unproved.checked_sub(1).map(|index| self.radii[index]),
            refuted: refuted.map(|index| self.radii[index]),
        }
    }
}

/// A share of the samples in percent, which is 0 when there are none.
pub(crate) fn percent(count: u64, samples: u64) -> f64 {
    100.0 * count as f64 / samples.max(1) as f64
}

/// The share of the predicted samples that are correct, if any has been predicted.
pub(crate) fn accuracy(correct: u64, predicted: u64) -> Option<f64> {
    (predicted > 0).then(|| percent(correct, predicted))
}

/// At most `intervals + 1` evenly spread positions in a list of `length`, both ends included.
pub(crate) fn spread(length: usize, intervals: usize) -> impl Iterator<Item = usize> {
    let last = length.saturating_sub(1);
    let intervals = intervals.min(last).max(1);
    (0..=intervals).take(length).map(move |step| step * last / intervals)
}
