//! Counts a task's work, so that its budget does not depend on the machine.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use svmcert_common::Rung;
use svmcert_cuda::Gpu;

/// The work done so far. A unit is about a nanosecond of one AVX2 core.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Meter {
    work: u64,
    steps: u64,
    rung: Rung,
    #[serde(skip)]
    deadline: Option<Instant>,
    #[serde(skip)]
    time_left: Option<Duration>,
    /// Where heavy work may run. It counts the same there.
    #[serde(skip)]
    pub gpu: Option<Arc<Gpu>>,
}

impl Meter {
    pub fn new() -> Self {
        Self { work: 0, steps: 0, rung: Rung::Screen, deadline: None, time_left: None, gpu: None }
    }

    /// Runs the clock, which has `limit` in all. It is not saved.
    pub fn start_clock(&mut self, limit: Option<Duration>) {
        let left = self.time_left.or(limit);
        self.deadline = left.and_then(|left| Instant::now().checked_add(left));
    }

    pub fn stop_clock(&mut self) {
        self.time_left =
            self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
    }

    /// Whether the wall-clock limit has passed. Long loops stop early when it has.
    pub fn timed_out(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub fn charge(&mut self, work: usize) {
        self.work += work as u64;
    }

    /// Charges the multiply-adds of a blocked matrix operation.
    pub fn charge_blocked(&mut self, multiply_adds: usize) {
        self.charge(multiply_adds / 16 + 500);
    }

    /// The GPU, for `work` that is more than the `overhead` of sending it there.
    pub fn gpu_for(&self, work: usize, overhead: usize) -> Option<Arc<Gpu>> {
        self.gpu.as_ref().filter(|gpu| gpu.is_eager || work > overhead).cloned()
    }

    /// Counts dual steps of a technique.
    pub fn count(&mut self, rung: Rung, steps: u64) {
        self.steps += steps;
        self.rung = self.rung.max(rung);
    }

    pub fn work(&self) -> u64 {
        self.work
    }

    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The dearest technique used.
    pub fn rung(&self) -> Rung {
        self.rung
    }
}
