//! The one thread that owns the dispatcher. It takes the calls that are waiting, syncs the store once
//! for all of them, and only then counts their results and acknowledges them.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use prost::Message;
use svmcert_proto::v1::job_status::State;
use svmcert_proto::v1::worker_status::State::{Idle, Silent, Working};
use svmcert_proto::v1::{JobStatus, Pace};
use svmcert_proto::{JobId, unique_number};
use svmcert_store::{JobResults, Store, StoreError};
use tokio::sync::{oneshot, watch};
use tonic::Status;

use super::ledger::{Distrusted, Ledger};
use super::metrics::Metrics;
use super::roster::{Roster, SILENT_AFTER};
use super::tally;
use super::validation::Validator;
use crate::scheduler::{Backlog, Policy, Time};
use crate::{Dispatcher, PaceMeter};

/// The prefix of the slots that hold jobs' records.
pub(super) const JOBS: &[u8] = b"j";
const TICK: Duration = Duration::from_millis(100);
const LARGEST_GROUP: usize = 4096;
const HOPELESS: &str = "the job keeps losing its workers, so it was stopped. It probably needs more \
    memory than they have: see their logs, and give them more or fewer --threads";

type Call = Box<dyn FnOnce(&mut CoordinatorActor) -> Result<(), StoreError> + Send>;

/// A job that is ready to run.
pub(super) struct OpenedJob {
    pub id: JobId,
    pub status: JobStatus,
    pub validator: Arc<Validator>,
    pub results: JobResults,
    pub backlog: Backlog,
}

impl OpenedJob {
    /// Keeps what the job's results do not say of its `earlier` status.
    pub fn continue_from(&mut self, earlier: &JobStatus) {
        self.status.submitted = earlier.submitted;
        self.status.checkpoint_millis = earlier.checkpoint_millis;
        self.status.checks.clone_from(&earlier.checks);
    }
}

pub(super) struct RunningJob {
    pub validator: Arc<Validator>,
    /// Each report that is being checked holds a clone.
    pub reviews: Arc<()>,
    meter: PaceMeter,
}

pub(super) struct CoordinatorActor {
    pub dispatcher: Dispatcher,
    pub now: Time,
    pub jobs: BTreeMap<JobId, JobStatus>,
    pub running: BTreeMap<JobId, RunningJob>,
    pub roster: Roster,
    pub ledger: Ledger,
    pub distrusted: Distrusted,
    /// When a trusted worker was last connected.
    pub trusted_seen: Time,
    store: Store,
    calls: mpsc::Receiver<Call>,
    /// The replies that wait for the next sync.
    replies: Vec<Box<dyn FnOnce() + Send>>,
    pub handle: CoordinatorHandle,
}

/// How other threads send calls to the actor.
#[derive(Clone)]
pub(super) struct CoordinatorHandle {
    calls: mpsc::Sender<Call>,
    pub policy: Policy,
    pub metrics: Arc<Metrics>,
    /// Signalled when there may be work to lease.
    pub work: watch::Sender<()>,
    /// Signalled when a job stops running.
    pub endings: watch::Sender<()>,
}

pub(super) fn job_slot(id: JobId) -> Vec<u8> {
    [JOBS, &id.0.to_be_bytes()].concat()
}

impl CoordinatorHandle {
    /// Runs `call` on the actor. A store error in it stops the coordinator.
    pub async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut CoordinatorActor) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Status> {
        self.send(|actor, reply| call(actor).map(|value| drop(reply.send(value)))).await
    }

    /// The same, but returns only once what `call` wrote is durable.
    pub async fn commit<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut CoordinatorActor) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Status> {
        self.send(|actor, reply| {
            let value = call(actor)?;
            actor.replies.push(Box::new(|| drop(reply.send(value))));
            Ok(())
        })
        .await
    }

    async fn send<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut CoordinatorActor, oneshot::Sender<T>) -> Result<(), StoreError>
        + Send
        + 'static,
    ) -> Result<T, Status> {
        let (reply, answer) = oneshot::channel();
        // If the actor has stopped, the reply is dropped with the call.
        let _ = self.calls.send(Box::new(|actor| call(actor, reply)));
        answer.await.map_err(|_| Status::unavailable("the coordinator is stopping"))
    }
}

impl CoordinatorActor {
    pub fn new(store: Store, policy: Policy) -> Result<Self, StoreError> {
        let (sender, calls) = mpsc::channel();
        let (metrics, work, endings) = Default::default();
        let handle = CoordinatorHandle { calls: sender, policy, metrics, work, endings };
        let (now, jobs, running, replies) = Default::default();
        let dispatcher = Dispatcher::new(policy, unique_number());
        let roster = Roster::new(policy.lease_time);
        let ledger = Ledger(store.clone());
        let (distrusted, trusted_seen) = (ledger.distrusted()?, now);
        Ok(Self {
            dispatcher,
            now,
            jobs,
            running,
            roster,
            ledger,
            distrusted,
            trusted_seen,
            store,
            calls,
            replies,
            handle,
        })
    }

    pub fn run(mut self, stop: impl Fn() -> bool) -> Result<(), StoreError> {
        let (mut clock, mut next_tick) = (Instant::now(), Time::ZERO);
        while !stop() {
            let first = self.calls.recv_timeout(TICK).ok();
            let group: Vec<Call> =
                first.into_iter().chain(self.calls.try_iter().take(LARGEST_GROUP)).collect();
            // While this thread stalls it hears no heartbeats, so a stall must not expire leases.
            let elapsed = std::mem::replace(&mut clock, Instant::now()).elapsed();
            self.now += elapsed.min(self.handle.policy.lease_time / 4);
            let had_work = self.dispatcher.scheduler.has_queued_work();
            group.into_iter().try_for_each(|call| call(&mut self))?;
            let ticks = self.now >= next_tick;
            if ticks {
                next_tick = self.now + TICK;
                self.expire()?;
            }
            if self.dispatcher.scheduler.has_queued_work() && (ticks || !had_work) {
                self.handle.work.send_replace(());
            }
            self.commit_results()?;
            self.measure();
            self.replies.drain(..).for_each(|send| send());
        }
        Ok(())
    }

    fn expire(&mut self) -> Result<(), StoreError> {
        self.store.check_present()?;
        self.roster.forget_old(self.now);
        if self.has_trusted_worker(None) {
            self.trusted_seen = self.now;
        }
        let distrusted =
            self.roster.connected(self.now).filter(|id| self.distrusted.contains_key(id));
        self.handle.metrics.distrusted.set(distrusted.count() as i64);
        if self.roster.count(&[Working, Idle, Silent], self.now) == 0 {
            // Waiting for a worker says nothing about the rate that one will have.
            self.running.values_mut().for_each(|job| job.meter.restart(self.now));
        }
        let losses = self.dispatcher.tick(self.now)?;
        for (job, lease, worker) in losses.leases {
            tracing::warn!(parent: &lease.span(job), %worker, "a lease ran out; its tasks go to other workers");
            self.handle.metrics.lost_leases.inc();
        }
        for (job, unit) in losses.abandoned {
            tracing::error!(parent: &job.span(), unit.classifier, unit.sample, "gave up a task that keeps losing workers");
        }
        losses.hopeless.into_iter().try_for_each(|job| self.fail(job, HOPELESS, false))
    }

    /// Makes what was reported durable, counts it, and ends the jobs that it finishes.
    pub fn commit_results(&mut self) -> Result<(), StoreError> {
        if let Some(finished) = self.dispatcher.flush()? {
            self.store.sync()?;
            for done in finished {
                let job = self.running.get_mut(&done.job).expect("only running jobs have results");
                let radii = &job.validator.job.radii;
                let status = self.jobs.get_mut(&done.job).expect("every running job has a status");
                tally::count(status, done.unit.classifier, &done.findings, radii);
                job.meter.record(radii.len() as u64, self.now);
                self.handle.metrics.finished.inc_by(radii.len() as u64);
            }
        }
        let idle = self.running.iter().filter(|&(&id, job)| {
            !self.dispatcher.scheduler.is_running(id) && Arc::strong_count(&job.reviews) == 1
        });
        idle.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().try_for_each(|id| {
            let has_failures = self.jobs[&id].failed_tasks > 0;
            self.end(id, if has_failures { State::Failed } else { State::Finished })
        })
    }

    fn measure(&self) {
        let (metrics, scheduler) = (&self.handle.metrics, &self.dispatcher.scheduler);
        let left = |id| self.jobs.get(id).map_or(0, |job| job.tasks - job.finished_tasks);
        metrics.backlog.set(self.running.keys().map(left).sum::<u64>() as i64);
        metrics.jobs.set(self.running.len() as i64);
        metrics.workers.set(scheduler.workers() as i64);
        metrics.leases.set(scheduler.leases() as i64);
    }

    pub fn start(&mut self, job: OpenedJob) -> Result<(), StoreError> {
        let OpenedJob { id, status, validator, results, backlog } = job;
        tracing::info!(parent: &id.span(), status.tasks, status.finished_tasks, "started a job");
        self.jobs.insert(id, status);
        let (reviews, meter) = (Arc::default(), PaceMeter::new(self.now));
        self.running.insert(id, RunningJob { validator, reviews, meter });
        self.dispatcher.add_job(id, results, backlog);
        self.save(id)
    }

    /// Revokes a job's leases and closes its results. It stays listed as running, until it is
    /// started again or ended.
    pub fn suspend(&mut self, id: JobId) -> Result<(), StoreError> {
        self.commit_results()?;
        self.running.remove(&id);
        self.dispatcher.remove_job(id);
        Ok(())
    }

    /// Stops a job, if it is running. Call [`Self::commit_results`] first.
    pub fn end(&mut self, id: JobId, state: State) -> Result<(), StoreError> {
        let Some(status) = self.jobs.get_mut(&id).filter(|job| job.state() == State::Running)
        else {
            return Ok(());
        };
        if state == State::Failed {
            tracing::error!(parent: &id.span(), "a job failed: {}", status.cause.escape_debug());
        }
        tracing::info!(parent: &id.span(), ?state, status.finished_tasks, "ended a job");
        status.set_state(state);
        self.running.remove(&id);
        self.dispatcher.remove_job(id);
        self.handle.endings.send_replace(());
        self.save(id)
    }

    /// Ends a running job that cannot go on.
    pub fn fail(&mut self, id: JobId, cause: &str, lacks_input: bool) -> Result<(), StoreError> {
        self.commit_results()?;
        if let Some(status) = self.jobs.get_mut(&id).filter(|job| job.state() == State::Running) {
            (status.cause, status.lacks_input) = (cause.to_owned(), lacks_input);
        }
        self.end(id, State::Failed)
    }

    pub fn save(&self, id: JobId) -> Result<(), StoreError> {
        self.store.save(&job_slot(id), &self.jobs[&id].encode_to_vec())?;
        self.store.sync()
    }

    pub fn status(&self, id: JobId) -> Option<JobStatus> {
        let status = self.jobs.get(&id)?;
        let workers = self.roster.count(&[Working, Idle], self.now);
        let silent_workers = self.roster.count(&[Silent], self.now);
        let pace = self.running.get(&id).map(|job| {
            let pace = job.meter.pace(status.tasks - status.finished_tasks, self.now);
            let left = pace.seconds_left.filter(|_| workers > 0);
            Pace { seconds_left: left.map(|left| left.max(self.delay(id).as_secs_f64())), ..pace }
        });
        Some(JobStatus { workers, silent_workers, pace, ..status.clone() })
    }

    /// How long the job must wait for a silent worker's lease to run out.
    fn delay(&self, id: JobId) -> Duration {
        let silence = self.dispatcher.scheduler.oldest_renewal(id).map(|then| self.now - then);
        let silence = silence.filter(|&silence| silence > SILENT_AFTER);
        silence
            .map_or(Duration::ZERO, |so_far| self.handle.policy.lease_time.saturating_sub(so_far))
    }
}
