//! What a rung works with. Work is counted, so that a budget does not depend on the machine.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use svmcert_common::Rung;

use crate::algebra::Algebra;

/// What a task has spent.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct WorkBudget {
    /// A unit is about a nanosecond of one AVX2 core.
    pub work: u64,
    /// The dual steps taken.
    pub steps: u64,
    /// The dearest technique used.
    pub rung: Rung,
}

impl Default for WorkBudget {
    fn default() -> Self {
        Self { work: 0, steps: 0, rung: Rung::Screen }
    }
}

#[derive(Debug)]
pub struct Workspace<'a> {
    pub algebra: &'a Algebra,
    pub spent: WorkBudget,
    pub deadline: Option<Instant>,
}

impl<'a> Workspace<'a> {
    /// With nothing spent and no deadline.
    pub fn new(algebra: &'a Algebra) -> Self {
        Self { algebra, spent: WorkBudget::default(), deadline: None }
    }

    /// Whether the deadline has passed. Long loops stop early when it has.
    pub fn timed_out(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub fn charge(&mut self, work: usize) {
        self.spent.work += work as u64;
    }

    /// Charges the multiply-adds of a blocked matrix operation, which count the same on a GPU.
    pub fn charge_blocked(&mut self, multiply_adds: usize) {
        self.charge(multiply_adds / 16 + 500);
    }

    /// Counts dual steps of a technique.
    pub fn count(&mut self, rung: Rung, steps: u64) {
        self.spent.steps += steps;
        self.spent.rung = self.spent.rung.max(rung);
    }
}
