//! Asking for leases back. A recalled worker checkpoints first, so no work is lost.

use std::collections::BTreeMap;

use super::{LeaseState, Scheduler, Time};

/// A batch that takes this many times its target was sized too large.
const OVERDUE: u32 = 2;

impl Scheduler {
    /// Shares out the end of a job: recalls overdue batches with samples that no thread has reached.
    pub(super) fn recall_for_idle_workers(&mut self, now: Time) {
        let Some(target) = self.policy.batch_time else { return };
        if !self.workers.values().any(|worker| worker.idle) || self.has_queued_work() {
            return;
        }
        let mut held = BTreeMap::new();
        for lease in self.leases.values_mut() {
            let Some(holder) = self.workers.get(&lease.worker) else { continue };
            // Older leases come first, and have the threads.
            let held = held.entry(lease.worker).or_insert(0);
            *held += lease.unfinished.len();
            let crowded = *held > holder.threads;
            lease.recalled |= crowded && now - lease.granted > OVERDUE * target;
        }
    }

    /// Keeps long tasks from starving a job: recalls one old lease of a job that holds more.
    pub(super) fn recall_for_waiting_jobs(&mut self, now: Time) {
        let waiting = self.jobs.values().filter(|job| job.backlog.queued() > 0);
        let Some(fewest) = waiting.map(|job| job.leases).min() else { return };
        if self.leases.values().any(|lease| lease.recalled) {
            return;
        }
        // One lease more than the waiting job's is as even as it gets, unless that job has none.
        let fair = if fewest == 0 { 0 } else { fewest + 1 };
        let is_over_share = |lease: &&mut LeaseState| {
            now - lease.granted > self.policy.lease_time
                && self.jobs.get(&lease.job).is_some_and(|job| job.leases > fair)
        };
        if let Some(lease) =
            self.leases.values_mut().filter(is_over_share).min_by_key(|l| l.granted)
        {
            lease.recalled = true;
        }
    }
}
