//! One job's samples that are waiting for a worker.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use svmcert_proto::{Completion, Unit};

/// A sample lost this often in a row is leased alone, to see whether it is the cause.
const SUSPECT_LOSSES: u8 = 2;
/// A sample lost this often, with no checkpoint in between, is given up. So is a job.
pub const MAX_LOSSES: u8 = 5;

/// Samples by classifier. No queue in it is empty.
#[derive(Debug, Default)]
struct Queues(BTreeMap<u32, VecDeque<u32>>);

impl Queues {
    fn of(&mut self, classifier: u32) -> &mut VecDeque<u32> {
        self.0.entry(classifier).or_default()
    }

    fn take(&mut self, size: impl FnOnce(u32) -> usize) -> Option<(u32, Vec<u32>)> {
        let mut first = self.0.first_entry()?;
        let (classifier, queue) = (*first.key(), first.get_mut());
        let mut samples: Vec<u32> = queue.drain(..size(classifier).min(queue.len())).collect();
        if queue.is_empty() {
            first.remove();
        }
        samples.sort_unstable();
        Some((classifier, samples))
    }

    fn take_last(&mut self) -> Option<(u32, Vec<u32>)> {
        let mut last = self.0.last_entry()?;
        let taken = (*last.key(), Vec::from_iter(last.get_mut().pop_back()));
        if last.get().is_empty() {
            last.remove();
        }
        Some(taken)
    }
}

/// A job's queued samples, and which have checkpoints or keep being lost.
#[derive(Debug, Default)]
pub struct Backlog {
    plain: Queues,
    /// Samples with saved state are slow and large, so they go first, and one to a lease.
    resumed: Queues,
    suspects: Queues,
    queued: usize,
    saved: BTreeSet<Unit>,
    losses: BTreeMap<Unit, u8>,
}

impl Backlog {
    /// Queues a sample, which may have saved solver state.
    pub fn push(&mut self, unit: Unit, has_state: bool) {
        if has_state {
            self.saved.insert(unit);
        }
        self.queue_for(unit).push_back(unit.sample);
    }

    /// The number of waiting samples.
    pub fn queued(&self) -> usize {
        self.queued
    }

    fn queue_for(&mut self, unit: Unit) -> &mut VecDeque<u32> {
        self.queued += 1;
        if self.losses.get(&unit).is_some_and(|&losses| losses >= SUSPECT_LOSSES) {
            self.suspects.of(unit.classifier)
        } else if self.saved.contains(&unit) {
            self.resumed.of(unit.classifier)
        } else {
            self.plain.of(unit.classifier)
        }
    }

    pub(super) fn offers(&self, suspects: bool) -> bool {
        !self.plain.0.is_empty() || !self.resumed.0.is_empty() || (suspects && self.queued > 0)
    }

    /// A classifier and some of its samples, and whether they may be crashing workers.
    pub(super) fn take(
        &mut self,
        suspects: bool,
        size: impl FnOnce(u32) -> usize,
    ) -> Option<(u32, Vec<u32>, bool)> {
        let suspect = suspects && !self.suspects.0.is_empty();
        let (classifier, samples) = if suspect {
            self.suspects.take(|_| 1)
        } else {
            self.resumed.take(|_| 1).or_else(|| self.plain.take(size))
        }?;
        self.queued -= samples.len();
        Some((classifier, samples, suspect))
    }

    /// The same, for the one sample that is least likely to have been lost lately.
    pub(super) fn take_probe(&mut self) -> Option<(u32, Vec<u32>, bool)> {
        let mut queues = [&mut self.plain, &mut self.resumed, &mut self.suspects].into_iter();
        let (classifier, samples) = queues.find_map(Queues::take_last)?;
        self.queued -= samples.len();
        Some((classifier, samples, false))
    }

    pub(super) fn note(&mut self, unit: Unit, completion: Completion) {
        match completion {
            Completion::Started => return,
            Completion::Saved => self.saved.insert(unit),
            Completion::Finished => self.saved.remove(&unit),
        };
        self.losses.remove(&unit);
    }

    pub(super) fn give_back(&mut self, classifier: u32, samples: BTreeSet<u32>) {
        for sample in samples.into_iter().rev() {
            self.queue_for(Unit { classifier, sample }).push_front(sample);
        }
    }

    /// Queues the samples of a lost lease, and returns those that are given up.
    pub(super) fn lose(&mut self, classifier: u32, mut samples: BTreeSet<u32>) -> Vec<Unit> {
        let unit = |sample| Unit { classifier, sample };
        let given_up = samples.extract_if(.., |&sample| {
            let losses = self.losses.entry(unit(sample)).or_default();
            *losses += 1;
            *losses >= MAX_LOSSES
        });
        let abandoned = given_up.map(unit).collect();
        self.give_back(classifier, samples);
        abandoned
    }
}
