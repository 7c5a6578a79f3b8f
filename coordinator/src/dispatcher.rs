//! Hands out leases, and records what workers report under them. The scheduler decides what counts,
//! and each job's results keep it. Local runs and the server both drive this.

use std::collections::{BTreeMap, BTreeSet};

use svmcert_common::{Findings, Progress};
use svmcert_proto::{Capacity, Completion, JobId, LeaseId, Unit, WorkerId, WorkerReport};
use svmcert_store::{JobResults, StoreError};

use crate::scheduler::{Backlog, Lease, Losses, MAX_LOSSES, Policy, Scheduler, Time};

/// A sample that has an answer at every radius. It counts once the store has been synced.
#[derive(Debug, Clone, PartialEq)]
pub struct Finished {
    /// The job.
    pub job: JobId,
    /// The classifier and the sample.
    pub unit: Unit,
    /// The answers.
    pub findings: Findings,
}

/// A lease, and where to continue each of its samples.
pub type LeasedBatch = (Lease, Vec<(u32, Progress)>);

/// The scheduler, and the results of each running job.
#[derive(Debug)]
pub struct Dispatcher {
    /// Who holds what.
    pub scheduler: Scheduler,
    results: BTreeMap<JobId, JobResults>,
    written: BTreeSet<JobId>,
    finished: Vec<Finished>,
}

impl Dispatcher {
    /// Starts with no jobs. See [`Scheduler::new`].
    pub fn new(policy: Policy, epoch: u64) -> Self {
        let (results, written, finished) = Default::default();
        Self { scheduler: Scheduler::new(policy, epoch), results, written, finished }
    }

    /// Starts handing out a job's backlog.
    pub fn add_job(&mut self, job: JobId, results: JobResults, backlog: Backlog) {
        self.scheduler.add_job(job, backlog);
        self.results.insert(job, results);
    }

    /// Stops a job, and revokes its leases. Call [`Self::flush`] first.
    pub fn remove_job(&mut self, job: JobId) -> Option<JobResults> {
        self.scheduler.remove_job(job);
        self.results.remove(&job)
    }

    /// Leases a batch, with the progress of each of its samples.
    pub fn lease(
        &mut self,
        worker: WorkerId,
        capacity: Capacity,
        now: Time,
    ) -> Result<Option<LeasedBatch>, StoreError> {
        let Some(grant) = self.scheduler.lease(worker, capacity, now) else { return Ok(None) };
        let (results, classifier) = (&self.results[&grant.job], grant.classifier);
        let mut samples = Vec::with_capacity(grant.samples.len());
        for &sample in &grant.samples {
            samples.push((sample, results.progress(Unit { classifier, sample })?));
        }
        Ok(Some((grant, samples)))
    }

    /// What is already known of a sample, if a live lease has yet to finish it.
    pub fn known(&self, lease: LeaseId, sample: u32) -> Result<Option<Findings>, StoreError> {
        let known = |(job, unit)| Ok(self.results[&job].progress(unit)?.findings);
        self.scheduler.unfinished(lease, sample).map(known).transpose()
    }

    /// Takes a worker's report. Returns whether it held progress that was neither stale nor repeated.
    pub fn report(&mut self, report: WorkerReport, now: Time) -> Result<bool, StoreError> {
        let (lease, sample, progress) = match report {
            WorkerReport::Sample(lease, sample, progress) => (lease, sample, progress),
            WorkerReport::Release(lease) => {
                self.scheduler.release(lease, now);
                return Ok(false);
            }
        };
        let Some((job, _)) = self.scheduler.classifier_of(lease) else { return Ok(false) };
        let completion = self.results[&job].completion(&progress);
        let Some((job, unit)) = self.scheduler.record(lease, sample, completion, now) else {
            return Ok(false);
        };
        self.put(job, unit, progress, completion).map(|()| true)
    }

    /// Takes back the leases that ran out, and fails the samples that keep being lost.
    pub fn tick(&mut self, now: Time) -> Result<Losses, StoreError> {
        let losses = self.scheduler.tick(now);
        for &(job, unit) in &losses.abandoned {
            let results = &self.results[&job];
            let mut progress = results.progress(unit)?;
            let cause =
                format!("{MAX_LOSSES} workers in a row were lost while they held this task");
            progress.findings.fail(&results.task_list().radii, &cause);
            self.put(job, unit, progress, Completion::Finished)?;
        }
        Ok(losses)
    }

    fn put(
        &mut self,
        job: JobId,
        unit: Unit,
        progress: Progress,
        completion: Completion,
    ) -> Result<(), StoreError> {
        let results = self.results.get_mut(&job).expect("every scheduled job has results");
        self.written.insert(job);
        let findings = results.put(unit, progress, completion)?;
        self.finished.extend(findings.map(|findings| Finished { job, unit, findings }));
        Ok(())
    }

    /// Ends a group commit. None if nothing was written. Otherwise the caller syncs the store, and
    /// only then counts these samples or acknowledges their reports.
    pub fn flush(&mut self) -> Result<Option<Vec<Finished>>, StoreError> {
        let written = std::mem::take(&mut self.written);
        for job in &written {
            self.results.get_mut(job).map_or(Ok(()), JobResults::flush)?;
        }
        Ok((!written.is_empty()).then(|| {
            let room = Vec::with_capacity(self.finished.capacity());
            std::mem::replace(&mut self.finished, room)
        }))
    }
}
