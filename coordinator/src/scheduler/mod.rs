//! The state machine for jobs, workers and leases. It does no I/O and reads no clock.
//!
//! The unit of work is one sample of one classifier with all of its radii, since they share a
//! search. An unfinished unit is always in exactly one place: its job's backlog, or one lease. A
//! result counts only if it takes its unit out of a live lease, so units run at least once and
//! count exactly once.

mod backlog;
mod batch_size;
mod health;
mod recall;

use std::collections::BTreeMap;
use std::time::Duration;

use svmcert_proto::{Capacity, Completion, JobId, LeaseId, SampleSet, Unit, WorkerId};

pub use backlog::{Backlog, MAX_LOSSES};
use batch_size::BatchSizer;
use health::JobHealth;

/// The time since the caller's clock started.
pub type Time = Duration;

/// How work is handed out.
#[derive(Debug, Clone, Copy)]
pub struct Policy {
    /// How long a lease lasts without a heartbeat.
    pub lease_time: Duration,
    /// How long a batch should take. With None, batches are as large as they may be.
    pub batch_time: Option<Duration>,
}

impl Policy {
    /// For one worker in the same process, which cannot be lost.
    pub const LOCAL: Self = Self { lease_time: Duration::MAX, batch_time: None };
}

/// A batch of one classifier's samples, leased to a worker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lease {
    /// The lease that its results must name.
    pub lease: LeaseId,
    /// The job.
    pub job: JobId,
    /// The classifier's position in the job.
    pub classifier: u32,
    /// Ascending rows of the data set.
    pub samples: Vec<u32>,
}

/// The answer to a heartbeat.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LeaseUpdates {
    /// Leases that no longer count.
    pub revoked: Vec<LeaseId>,
    /// Leases to checkpoint and release, so that their work can be shared.
    pub recalled: Vec<LeaseId>,
}

/// What [`Scheduler::tick`] found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Losses {
    /// The leases that ran out.
    pub leases: Vec<(JobId, LeaseId, WorkerId)>,
    /// Units lost [`MAX_LOSSES`] times in a row. The caller records them as errors.
    pub abandoned: Vec<(JobId, Unit)>,
    /// Jobs that keep killing their workers. The caller removes them.
    pub hopeless: Vec<JobId>,
}

#[derive(Debug)]
struct LeaseState {
    job: JobId,
    classifier: u32,
    worker: WorkerId,
    unfinished: SampleSet,
    size: usize,
    granted: Time,
    renewed: Time,
    recalled: bool,
}

#[derive(Debug, Default)]
struct WorkerState {
    threads: usize,
    seen: Time,
    /// Its last request for work got none.
    idle: bool,
    /// Its lease on a sample that may be crashing workers. It gets one at a time, so that only
    /// the sample at fault keeps being lost.
    suspect: Option<LeaseId>,
    sizer: BatchSizer,
}

#[derive(Debug)]
struct JobState {
    backlog: Backlog,
    leases: usize,
    /// The workers' time that it has had, for taking turns.
    served: Duration,
    health: JobHealth,
}

/// Jobs, workers and leases.
#[derive(Debug)]
pub struct Scheduler {
    policy: Policy,
    jobs: BTreeMap<JobId, JobState>,
    workers: BTreeMap<WorkerId, WorkerState>,
    leases: BTreeMap<LeaseId, LeaseState>,
    epoch: u64,
    grants: u64,
}

impl Scheduler {
    /// Starts with no jobs. Lease ids count up from `epoch`, which must be far from that of any
    /// earlier scheduler with the same workers.
    pub fn new(policy: Policy, epoch: u64) -> Self {
        let (jobs, workers, leases) = Default::default();
        Self { policy, jobs, workers, leases, epoch, grants: 0 }
    }

    /// Queues a job's open samples, in place of any that it had.
    pub fn add_job(&mut self, job: JobId, backlog: Backlog) {
        self.remove_job(job);
        let served = self.jobs.values().map(|job| job.served).min().unwrap_or_default();
        self.jobs
            .insert(job, JobState { backlog, leases: 0, served, health: JobHealth::default() });
    }

    /// Forgets a job, and revokes its leases.
    pub fn remove_job(&mut self, job: JobId) {
        self.jobs.remove(&job);
        self.leases.retain(|_, lease| lease.job != job);
    }

    /// Whether any of the job's samples is queued or leased.
    pub fn is_running(&self, job: JobId) -> bool {
        self.jobs.get(&job).is_some_and(|job| job.leases > 0 || job.backlog.queued() > 0)
    }

    /// Whether any sample is waiting for a worker.
    pub fn has_queued_work(&self) -> bool {
        self.jobs.values().any(|job| job.backlog.queued() > 0)
    }

    /// The number of workers heard from lately.
    pub fn workers(&self) -> usize {
        self.workers.len()
    }

    /// The number of live leases.
    pub fn leases(&self) -> usize {
        self.leases.len()
    }

    /// The job and classifier of a live lease.
    pub fn classifier_of(&self, lease: LeaseId) -> Option<(JobId, u32)> {
        self.leases.get(&lease).map(|lease| (lease.job, lease.classifier))
    }

    /// The worker that holds a live lease.
    pub fn holder(&self, lease: LeaseId) -> Option<WorkerId> {
        self.leases.get(&lease).map(|lease| lease.worker)
    }

    /// How many threads a worker last said that it has.
    pub fn threads(&self, worker: WorkerId) -> usize {
        self.workers.get(&worker).map_or(1, |worker| worker.threads.max(1))
    }

    /// The job and the unit, if a live lease has yet to finish the sample.
    pub fn unfinished(&self, lease: LeaseId, sample: u32) -> Option<(JobId, Unit)> {
        let lease = self.leases.get(&lease).filter(|lease| lease.unfinished.contains(sample))?;
        Some((lease.job, Unit { classifier: lease.classifier, sample }))
    }

    /// The oldest renewal among a job's leases.
    pub fn oldest_renewal(&self, job: JobId) -> Option<Time> {
        self.leases.values().filter(|lease| lease.job == job).map(|lease| lease.renewed).min()
    }

    /// Leases a batch from the job that holds the fewest leases and has had the least time.
    pub fn lease(&mut self, id: WorkerId, capacity: Capacity, now: Time) -> Option<Lease> {
        let peers = self.workers.len();
        let worker = self.workers.entry(id).or_default();
        (worker.threads, worker.seen, worker.idle) = (capacity.threads, now, true);
        let takes_suspects = worker.suspect.is_none_or(|held| !self.leases.contains_key(&held));
        // A probe that has lasted a lease time is a long task, and need not hold up the others.
        let probe = |job: &JobState| self.leases.get(&job.health.probe?);
        let is_young =
            |probe: &&LeaseState| probe.renewed - probe.granted <= self.policy.lease_time;
        if self.jobs.values().filter_map(probe).filter(is_young).any(|probe| probe.worker == id) {
            return None;
        }
        let ready = self.jobs.iter_mut().filter(|(_, job)| {
            job.backlog.offers(takes_suspects) && probe(job).filter(is_young).is_none()
        });
        let (&job_id, job) = ready.min_by_key(|(_, job)| (job.leases, job.served))?;
        let is_probe = job.health.is_on_probation() && probe(job).is_none();
        if is_probe && self.leases.values().any(|lease| lease.worker == id) {
            return None;
        }

        let share = job.backlog.queued().div_ceil(2 * peers.max(1));
        let size = |classifier| match self.policy.batch_time {
            Some(_) => worker.sizer.batch_size((job_id, classifier), capacity, share),
            None => batch_size::largest_batch(worker.threads),
        };
        let (classifier, samples, is_suspect) = if is_probe {
            job.backlog.take_probe()
        } else {
            job.backlog.take(takes_suspects, size)
        }?;
        self.grants += 1;
        let lease = LeaseId(self.epoch.wrapping_add(self.grants));
        (job.leases, worker.idle) = (job.leases + 1, false);
        if is_suspect {
            worker.suspect = Some(lease);
        }
        if is_probe {
            job.health.probe = Some(lease);
        }
        let held = LeaseState {
            job: job_id,
            classifier,
            worker: id,
            unfinished: samples.iter().copied().collect(),
            size: samples.len(),
            granted: now,
            renewed: now,
            recalled: false,
        };
        self.leases.insert(lease, held);
        Some(Lease { lease, job: job_id, classifier, samples })
    }

    /// Notes a sample's progress. None means that it is stale or a duplicate, and must be dropped.
    pub fn record(
        &mut self,
        id: LeaseId,
        sample: u32,
        completion: Completion,
        now: Time,
    ) -> Option<(JobId, Unit)> {
        let lease = self.leases.get_mut(&id)?;
        let was_held = match completion {
            Completion::Finished => lease.unfinished.remove(sample),
            Completion::Saved | Completion::Started => lease.unfinished.contains(sample),
        };
        if !was_held {
            return None;
        }
        let (job, unit) = (lease.job, Unit { classifier: lease.classifier, sample });
        lease.renewed = now;
        let JobState { backlog, health, .. } = self.jobs.get_mut(&job)?;
        backlog.note(unit, completion);
        health.note(completion, now);
        if lease.unfinished.is_empty() {
            self.release(id, now);
        }
        Some((job, unit))
    }

    /// Ends a lease, and queues what it left unfinished.
    pub fn release(&mut self, id: LeaseId, now: Time) {
        let Some(lease) = self.leases.remove(&id) else { return };
        if let (Some(worker), Some(target)) =
            (self.workers.get_mut(&lease.worker), self.policy.batch_time)
        {
            let (finished, took) = (lease.size - lease.unfinished.len(), now - lease.granted);
            worker.sizer.measure((lease.job, lease.classifier), finished, took, target);
        }
        if let Some(job) = self.jobs.get_mut(&lease.job) {
            job.leases -= 1;
            // Past that, a lease runs on only if no other job is waiting, so the time is free.
            job.served += (now - lease.granted).min(self.policy.lease_time);
            job.backlog.give_back(lease.classifier, lease.unfinished.iter().collect());
        }
    }

    /// Renews the leases that a worker says it holds.
    pub fn heartbeat(&mut self, worker: WorkerId, held: &[LeaseId], now: Time) -> LeaseUpdates {
        self.workers.entry(worker).or_default().seen = now;
        let mut updates = LeaseUpdates::default();
        for id in held {
            match self.leases.get_mut(id).filter(|lease| lease.worker == worker) {
                Some(lease) => {
                    lease.renewed = now;
                    updates.recalled.extend(lease.recalled.then_some(*id));
                }
                None => updates.revoked.push(*id),
            }
        }
        updates
    }

    /// Forgets a worker that is shutting down, and queues its work without counting a loss.
    pub fn leave(&mut self, worker: WorkerId, now: Time) {
        self.workers.remove(&worker);
        let held = self.leases.iter().filter(|(_, lease)| lease.worker == worker);
        for id in held.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.release(id, now);
        }
    }

    /// Takes back the leases that ran out, and recalls those that keep others waiting.
    pub fn tick(&mut self, now: Time) -> Losses {
        let silent = |since: Time| now - since > self.policy.lease_time;
        self.workers.retain(|_, worker| !silent(worker.seen));
        let mut losses = Losses::default();
        for (id, lease) in self.leases.extract_if(.., |_, lease| silent(lease.renewed)) {
            losses.leases.push((lease.job, id, lease.worker));
            let Some(job) = self.jobs.get_mut(&lease.job) else { continue };
            job.leases -= 1;
            let abandoned = job.backlog.lose(lease.classifier, lease.unfinished.iter().collect());
            job.health.lose(lease.granted, abandoned.len(), now);
            losses.abandoned.extend(abandoned.into_iter().map(|unit| (lease.job, unit)));
        }
        let hopeless = self.jobs.iter().filter(|(_, job)| job.health.is_hopeless());
        losses.hopeless = hopeless.map(|(&id, _)| id).filter(|&id| self.is_running(id)).collect();
        self.recall_for_idle_workers(now);
        self.recall_for_waiting_jobs(now);
        losses
    }
}
