//! Batch sizes from a worker's measured speed.

use std::collections::VecDeque;
use std::time::Duration;

use svmcert_proto::{Capacity, JobId};

/// A job, and one of its classifiers.
type JobClassifier = (JobId, u32);

/// How much larger a batch may be than the last. A few easy samples say little about the rest.
const GROWTH: usize = 8;
/// How many classifiers' speeds are kept for each worker.
const REMEMBERED: usize = 16;

/// Large enough for the solver's matrix products, and small enough to bound its memory.
pub fn largest_batch(threads: usize) -> usize {
    (512 * threads).max(2048)
}

/// How many samples a worker finishes in the target time, for the classifiers it last worked on.
#[derive(Debug, Default)]
pub struct BatchSizer(VecDeque<(JobClassifier, usize)>);

impl BatchSizer {
    pub fn measure(
        &mut self,
        classifier: JobClassifier,
        finished: usize,
        took: Duration,
        target: Duration,
    ) {
        let factor = target.div_duration_f64(took).min(GROWTH as f64);
        self.0.retain(|(known, _)| *known != classifier);
        self.0.truncate(REMEMBERED - 1);
        self.0.push_front((classifier, (finished as f64 * factor) as usize));
    }

    /// The next batch's size. It shrinks to the worker's `share` of the queue as the job ends, so
    /// that all workers finish together.
    pub fn batch_size(&self, classifier: JobClassifier, capacity: Capacity, share: usize) -> usize {
        let Capacity { threads, free } = capacity;
        let known = self.0.iter().find(|(known, _)| *known == classifier);
        let size = known.map_or(GROWTH * threads, |known| known.1).min(largest_batch(threads));
        size.min(share.max(size / GROWTH)).max(free)
    }
}
