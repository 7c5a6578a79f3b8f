//! Opening, exporting and deleting jobs. This is slow, so it runs on the caller's thread and does not
//! hold up the actor.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use prost::Message;
use svmcert_common::Progress;
use svmcert_proto::v1::job_status::State;
use svmcert_proto::v1::{JobSize, JobSpec, JobStatus, Results, SubmitRequest};
use svmcert_proto::{Content, Digest, InputCache, JobId, TaskList, Unit};
use svmcert_store::{JobResults, ResultLog, Store, StoreError, Undecided};
use tokio::runtime::Handle;
use tonic::Status;

use super::actor::{CoordinatorActor, CoordinatorHandle, JOBS, OpenedJob, job_slot};
use super::input_files::{InputFiles, LACKING};
use super::ledger::Ledger;
use super::validation::Validator;
use super::{CheckShare, ServeOptions, seed, tally};
use crate::scheduler::Backlog;

const MAX_JOBS: usize = 10_000;
const MAX_CLASSIFIERS: u64 = 10_000;
const MAX_NAME_BYTES: u64 = 4096;

pub(super) struct Catalog {
    pub inputs: InputFiles,
    pub handle: CoordinatorHandle,
    pub share: CheckShare,
    pub store: Store,
    pub ledger: Ledger,
    max_samples: u64,
    /// Held while results are being withdrawn.
    pub withdrawing: Mutex<()>,
    /// Held for the whole of a submission, deletion or withdrawal, so that they happen one at a time.
    pub input_cache: Mutex<InputCache>,
}

/// A job as it was read, and the hashes of all its inputs.
type JobInputs = (Arc<Validator>, Vec<Vec<u8>>);

/// Each job has logs of its own, so that no other job can change or delete its results.
pub(super) fn keys(spec: Digest, classifiers: usize) -> Vec<Digest> {
    let key = |index: u64| Digest::of(&[&spec.0[..], &index.to_be_bytes()].concat());
    (0..classifiers as u64).map(key).collect()
}

fn digests(hashes: &[Vec<u8>]) -> impl Iterator<Item = Digest> {
    hashes.iter().filter_map(|hash| Digest::try_from(&hash[..]).ok())
}

fn used_inputs(actor: &CoordinatorActor) -> HashSet<Digest> {
    actor.jobs.values().flat_map(|job| digests(&job.inputs)).collect()
}

fn check_limit(what: &str, found: u64, limit: u64) -> Result<(), Status> {
    let message = || format!("{found} {what} exceed the limit of {limit}");
    if found <= limit { Ok(()) } else { Err(Status::resource_exhausted(message())) }
}

impl Catalog {
    pub fn new(
        store: Store,
        inputs: InputFiles,
        handle: CoordinatorHandle,
        options: &ServeOptions,
    ) -> Self {
        let (share, max_samples) = (options.check_share, options.max_samples);
        let (ledger, (withdrawing, input_cache)) = (Ledger(store.clone()), Default::default());
        Self { inputs, handle, share, store, ledger, max_samples, withdrawing, input_cache }
    }

    /// Takes up the stored jobs. Counts of a running job are derived from its results again.
    pub fn restore(&self, actor: &mut CoordinatorActor) -> Result<(), StoreError> {
        for (name, _) in self.store.slots(JOBS)? {
            let record = self.store.load(&[JOBS, &name].concat())?.unwrap_or_default();
            let mut status =
                JobStatus::decode(&record[..]).unwrap_or_default().without_older_proofs();
            let Ok(spec) = Digest::try_from(&status.spec[..]) else { continue };
            let _job = JobId::from(spec).span().entered();
            self.withdraw(spec, &mut status)?;
            if status.state() == State::Running {
                let inputs = self.read(&mut self.input_cache.lock(), spec);
                match inputs.and_then(|inputs| self.open(spec, inputs, Vec::new(), Undecided::Keep))
                {
                    Ok(mut job) => {
                        job.continue_from(&status);
                        actor.start(job)?;
                        continue;
                    }
                    Err(error) => {
                        status.cause = error.message().to_owned();
                        status.lacks_input = status.cause == LACKING;
                    }
                }
                tracing::error!("a job failed: {}", status.cause);
                status.set_state(State::Failed);
            }
            actor.jobs.insert(spec.into(), status);
        }
        self.inputs.sweep(&used_inputs(actor))
    }

    /// Refuses a job that is too large, or that there is no room for.
    pub fn admit(&self, size: &JobSize) -> Result<(), Status> {
        self.check_size(size)?;
        self.check_room(Digest::try_from(&size.spec[..])?.into())
    }

    fn check_size(&self, size: &JobSize) -> Result<(), Status> {
        check_limit("classifiers", size.classifiers, MAX_CLASSIFIERS)?;
        check_limit("bytes in a name", size.longest_name, MAX_NAME_BYTES)?;
        check_limit("samples (--max-samples)", size.samples, self.max_samples)
    }

    fn check_room(&self, id: JobId) -> Result<(), Status> {
        if self.ask(move |actor| Ok(actor.jobs.len() < MAX_JOBS || actor.jobs.contains_key(&id)))? {
            return Ok(());
        }
        Err(Status::resource_exhausted(format!(
            "it holds {MAX_JOBS} jobs, which is its limit, and keeps finished ones until they are \
             deleted. See them with `svmcert jobs list`, and remove some with `svmcert jobs delete \
             JOB`"
        )))
    }

    pub fn submit(&self, request: &SubmitRequest) -> Result<JobId, Status> {
        let mut input_cache = self.input_cache.lock();
        let spec = Digest::try_from(&request.spec[..])?;
        let seed = (!request.seed.is_empty()).then(|| Digest::try_from(&request.seed[..]));
        let (id, seed) = (JobId::from(spec), seed.transpose()?);
        let _job = id.span().entered();
        self.check_room(id)?;
        let known = self.ask(move |actor| Ok(actor.status(id)))?;
        if known.as_ref().is_some_and(|known| known.spec != request.spec) {
            return Err(Status::already_exists("another job has the same id; delete it first"));
        }
        let inputs = self.read(&mut input_cache, spec)?;
        let mut news = Vec::new();
        // The client's folder may hold results that have been withdrawn since.
        if let Some(seed) = seed.filter(|_| !known.as_ref().is_some_and(JobStatus::has_withdrawals))
        {
            let mut results = self.results(spec, (&inputs.0.job).into())?;
            news = seed::news(&self.inputs.read(seed)?, &mut results, &inputs.0)?;
        }
        let is_running = self.ask(move |actor| Ok(actor.running.contains_key(&id)))?;
        if !(is_running && news.is_empty()) {
            self.ask(move |actor| actor.suspend(id))?;
            let mut job = self.open(spec, inputs, news, Undecided::Retry).or_else(|error| {
                let cause = error.message().to_owned();
                self.ask(move |actor| actor.fail(id, &cause, false)).and(Err(error))
            })?;
            job.status.checkpoint_millis = request.checkpoint_millis;
            self.ask(move |actor| {
                job.status.checks = actor.jobs.get(&id).and_then(|known| known.checks.clone());
                actor.start(job).and_then(|()| actor.commit_results())
            })?;
        }
        self.discard(seed.into_iter().collect())?;
        Ok(id)
    }

    pub fn read(&self, input_cache: &mut InputCache, digest: Digest) -> Result<JobInputs, Status> {
        let spec = JobSpec::read(&self.inputs.read(digest)?)?;
        self.check_size(&spec.size(digest))?;
        let hashes = spec.inputs().cloned().chain([digest.0.to_vec()]).collect();
        let job = input_cache.job(spec, &mut |input| self.inputs.read(input))?;
        Ok((Arc::new(Validator::new(job)), hashes))
    }

    /// Opens a job that is not running, after storing the `news` of a seed.
    pub fn open(
        &self,
        spec: Digest,
        (validator, inputs): JobInputs,
        news: Vec<(Unit, Progress)>,
        undecided: Undecided,
    ) -> Result<OpenedJob, Status> {
        let job = &validator.job;
        let mut results = self.results(spec, job.into())?;
        news.into_iter()
            .try_for_each(|(unit, progress)| results.adopt(unit, progress).map(drop))?;
        results.flush()?;
        let mut status = JobStatus { inputs, ..tally::blank(spec, job) };
        let mut backlog = Backlog::default();
        let count = |unit: Unit, findings| {
            tally::count(&mut status, unit.classifier, &findings, &job.radii)
        };
        results.recover(undecided, count, |unit, has_state| backlog.push(unit, has_state))?;
        Ok(OpenedJob { id: spec.into(), status, validator, results, backlog })
    }

    /// After a download has found an input missing or damaged: if it still is, fails the running
    /// jobs that need it, so that their clients send it again.
    pub fn note_bad_input(&self, input: Digest) -> Result<(), Status> {
        let _one_at_a_time = self.input_cache.lock();
        if self.inputs.is_intact(input) {
            return Ok(());
        }
        self.ask(move |actor| {
            let needs = |id: &JobId| digests(&actor.jobs[id].inputs).any(|used| used == input);
            let jobs: Vec<_> = actor.running.keys().copied().filter(needs).collect();
            jobs.into_iter().try_for_each(|id| actor.fail(id, LACKING, true))
        })
    }

    fn results(&self, spec: Digest, task_list: TaskList) -> Result<JobResults, StoreError> {
        let keys = keys(spec, task_list.samples.len());
        JobResults::stored(task_list, &self.store, &keys)
    }

    pub fn export(
        &self,
        job: &JobStatus,
        with_state: bool,
        send: impl FnMut(Results) -> Result<(), Status>,
    ) -> Result<(), Status> {
        drop(self.withdrawing.lock());
        let spec = Digest::try_from(&job.spec[..])?;
        let task_list = JobSpec::read(&self.inputs.read(spec)?)?.task_list()?;
        self.results(spec, task_list)?.export(
            Undecided::Keep,
            if with_state { usize::MAX } else { 0 },
            send,
        )
    }

    /// Deletes a job, if there is one and it is not running.
    pub fn delete(&self, id: JobId) -> Result<(), Status> {
        let _one_at_a_time = self.input_cache.lock();
        let Some(job) = self.ask(move |actor| Ok(actor.status(id)))? else { return Ok(()) };
        if job.state() == State::Running {
            return Err(Status::failed_precondition(format!(
                "job {id} is running; cancel it first"
            )));
        }
        // The record goes last, so that a deletion cut short can be repeated.
        for key in keys(Digest::try_from(&job.spec[..])?, job.classifiers.len()) {
            ResultLog::delete(&self.store, key)?;
        }
        self.ledger.delete_job(id)?;
        self.store.remove(&job_slot(id)).and_then(|()| self.store.sync())?;
        self.ask(move |actor| Ok(actor.jobs.remove(&id)))?;
        tracing::info!(parent: &id.span(), "deleted a job");
        self.discard(digests(&job.inputs).collect())?;
        if let Err(error) = self.store.shrink() {
            tracing::warn!(%error, "cannot give the store's free space back");
        }
        Ok(())
    }

    /// Removes those of the inputs that no job uses, and what was uploaded long ago for none.
    fn discard(&self, inputs: HashSet<Digest>) -> Result<(), Status> {
        let used = self.ask(|actor| Ok(used_inputs(actor)))?;
        inputs.difference(&used).for_each(|&input| self.inputs.remove(input));
        Ok(self.inputs.sweep(&used)?)
    }

    pub fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut CoordinatorActor) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Status> {
        Handle::current().block_on(self.handle.ask(call))
    }
}
