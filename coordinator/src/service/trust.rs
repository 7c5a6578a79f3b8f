//! What the actor does about a result that fails its check.
//!
//! The worker is distrusted: it gets no more work, and all of its results are solved again. The
//! fault may be the checker's, though, and then it must neither stall a job nor use up the fleet:
//!
//! - The sample is checked again when another worker has solved it. If that fails too, the job's
//!   distrusted workers are trusted again, and from then on all of its results are checked.
//! - If only distrusted workers are left for a lease time, they work again, with every result checked.
//!
//! Where every result is checked, one that fails becomes an error, and nobody is distrusted. A worker's
//! earlier results are still solved again after its first failure.

use svmcert_proto::v1::JobStatus;
use svmcert_proto::v1::job_status::State;
use svmcert_proto::{JobId, Unit, WorkerId};
use svmcert_store::StoreError;

use super::actor::CoordinatorActor;

/// A result that failed its check.
#[derive(Debug, Clone)]
pub(super) struct Fault {
    pub worker: WorkerId,
    pub job: JobId,
    pub unit: Unit,
    pub cause: String,
}

/// Notes in a job's status that a worker's results no longer count.
pub(super) fn note_withdrawal(status: &mut JobStatus, WorkerId(worker): WorkerId) {
    let workers = &mut status.checks.get_or_insert_default().withdrawn_workers;
    workers.extend((!workers.contains(&worker)).then_some(worker));
    if status.state() == State::Finished {
        status.set_state(State::Running);
    }
}

impl CoordinatorActor {
    pub fn may_lease(&self, worker: WorkerId) -> bool {
        !self.distrusted.contains_key(&worker)
            || self.now - self.trusted_seen > self.handle.policy.lease_time
    }

    /// Whether a connected worker other than this one is trusted.
    pub fn has_trusted_worker(&self, other_than: Option<WorkerId>) -> bool {
        let mut connected = self.roster.connected(self.now);
        connected.any(|worker| Some(worker) != other_than && !self.distrusted.contains_key(&worker))
    }

    /// Whether every result of the worker in the job is checked.
    pub fn checks_all(&self, job: JobId, worker: WorkerId) -> bool {
        let checks = self.jobs.get(&job).and_then(|status| status.checks.as_ref());
        self.distrusted.contains_key(&worker) || checks.is_some_and(|checks| checks.checks_all)
    }

    /// Whether the worker's results in the job have been withdrawn before.
    pub fn was_withdrawn(&self, job: JobId, WorkerId(worker): WorkerId) -> bool {
        let checks = self.jobs.get(&job).and_then(|status| status.checks.as_ref());
        checks.is_some_and(|checks| checks.withdrawn_workers.contains(&worker))
    }

    /// The job's samples that some worker is distrusted for.
    pub fn disputed(&self, job: JobId) -> Vec<Unit> {
        self.distrusted.values().filter(|cause| cause.0 == job).map(|cause| cause.1).collect()
    }

    /// Acts on a fault, and returns the jobs that are suspended until results are withdrawn from them.
    pub fn blame(&mut self, fault: &Fault) -> Result<Vec<JobId>, StoreError> {
        let &Fault { worker, job, unit, .. } = fault;
        if self.distrusted.contains_key(&worker) {
            return Ok(Vec::new());
        }
        let is_repeated = self.disputed(job).contains(&unit) || self.checks_all(job, worker);
        let mut affected = Vec::new();
        for &id in self.jobs.keys().filter(|&&id| id == job || !is_repeated) {
            if self.ledger.has_worked(id, worker)? {
                self.ledger.begin_withdrawal(id, worker)?;
                affected.push(id);
            }
        }
        let _job = job.span().entered();
        if is_repeated {
            tracing::error!(%worker, "another worker has failed too, so every result is now checked");
            for (cleared, _) in self.distrusted.extract_if(.., |_, cause| cause.0 == job) {
                self.ledger.trust(cleared)?;
            }
        } else {
            tracing::error!(%worker, "the worker is distrusted, and its results are solved again");
            self.ledger.distrust(worker, job, unit)?;
            self.distrusted.insert(worker, (job, unit));
            self.trusted_seen = self.now;
        }
        if let Some(status) = self.jobs.get_mut(&job) {
            status.checks.get_or_insert_default().checks_all |= is_repeated;
        }
        for &id in &affected {
            self.suspend(id)?;
            self.jobs.entry(id).and_modify(|status| note_withdrawal(status, worker));
            self.save(id)?;
        }
        Ok(affected)
    }
}
