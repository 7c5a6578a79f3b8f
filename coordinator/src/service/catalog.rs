//! Opening, exporting and deleting jobs. This is slow, so it runs on the caller's thread and does not
//! hold up the actor.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use prost::Message;
use svmcert_proto::v1::job_status::State;
use svmcert_proto::v1::{JobSpec, JobStatus, Results, Seed, SubmitRequest};
use svmcert_proto::{Content, Digest, InputCache, JobId, Malformed, TaskList, Unit};
use svmcert_store::{JobResults, ResultLog, Store, StoreError, Undecided};
use tokio::runtime::Handle;
use tonic::Status;

use super::actor::{CoordinatorActor, CoordinatorHandle, JOBS, OpenedJob, job_slot};
use super::input_files::InputFiles;
use super::tally;
use super::validation::Validator;
use crate::scheduler::Backlog;

const MAX_JOBS: usize = 10_000;
const MAX_CLASSIFIERS: u64 = 10_000;
const MAX_NAME_BYTES: u64 = 4096;

pub(super) struct Catalog {
    pub inputs: InputFiles,
    pub handle: CoordinatorHandle,
    store: Store,
    max_samples: u64,
    /// Held for the whole of a submission or deletion, so that they happen one at a time.
    input_cache: Mutex<InputCache>,
}

/// Each job has logs of its own, so that no other job can change or delete its results.
fn keys(spec: Digest, classifiers: usize) -> Vec<Digest> {
    let key = |index: u64| Digest::of(&[&spec.0[..], &index.to_be_bytes()].concat());
    (0..classifiers as u64).map(key).collect()
}

fn digests(hashes: &[Vec<u8>]) -> impl Iterator<Item = Digest> {
    hashes.iter().filter_map(|hash| Digest::try_from(&hash[..]).ok())
}

fn check_limit(what: &str, found: usize, limit: u64) -> Result<(), Status> {
    let message = || format!("{found} {what} exceed the limit of {limit}");
    if found as u64 <= limit { Ok(()) } else { Err(Status::resource_exhausted(message())) }
}

impl Catalog {
    pub fn new(
        store: Store,
        inputs: InputFiles,
        handle: CoordinatorHandle,
        max_samples: u64,
    ) -> Self {
        Self { inputs, handle, store, max_samples, input_cache: Mutex::default() }
    }

    /// Takes up the stored jobs. Counts of a running job are derived from its results again.
    pub fn restore(&self, actor: &mut CoordinatorActor) -> Result<(), StoreError> {
        for (name, _) in self.store.slots(JOBS)? {
            let record = self.store.load(&[JOBS, &name].concat())?.unwrap_or_default();
            let mut status =
                JobStatus::decode(&record[..]).unwrap_or_default().without_older_proofs();
            let Ok(spec) = Digest::try_from(&status.spec[..]) else { continue };
            let _job = JobId::from(spec).span().entered();
            if status.state() == State::Running {
                match self.open(&mut self.input_cache.lock(), spec, None, Undecided::Keep) {
                    Ok(mut job) => {
                        job.status.submitted = status.submitted;
                        job.status.checkpoint_millis = status.checkpoint_millis;
                        actor.start(job)?;
                        continue;
                    }
                    Err(error) => tracing::error!("{}", error.message()),
                }
                status.set_state(State::Failed);
            }
            actor.jobs.insert(spec.into(), status);
        }
        self.inputs.keep_only(actor.jobs.values().flat_map(|job| digests(&job.inputs)))
    }

    pub fn submit(&self, request: &SubmitRequest) -> Result<JobId, Status> {
        let mut input_cache = self.input_cache.lock();
        let spec = Digest::try_from(&request.spec[..])?;
        let seed = (!request.seed.is_empty()).then(|| Digest::try_from(&request.seed[..]));
        let (id, seed) = (JobId::from(spec), seed.transpose()?);
        let _job = id.span().entered();
        let (known, jobs) = self.ask(move |actor| Ok((actor.status(id), actor.jobs.len())))?;
        let mut job = match known {
            Some(known) if known.spec != request.spec => {
                return Err(Status::already_exists("another job has the same id; delete it first"));
            }
            Some(known) if known.state() == State::Running => return Ok(id),
            Some(_) => self.open(&mut input_cache, spec, None, Undecided::Retry)?,
            None if jobs >= MAX_JOBS => {
                return Err(Status::resource_exhausted(format!(
                    "it holds {MAX_JOBS} jobs, which is its limit, and keeps finished ones until \
                     they are deleted. See them with `svmcert jobs list`, and remove some with \
                     `svmcert jobs delete JOB`"
                )));
            }
            None => self.open(&mut input_cache, spec, seed, Undecided::Retry)?,
        };
        job.status.checkpoint_millis = request.checkpoint_millis;
        self.ask(|actor| actor.start(job).and_then(|()| actor.commit_results()))?;
        self.discard(seed.into_iter().collect())?;
        Ok(id)
    }

    fn open(
        &self,
        input_cache: &mut InputCache,
        digest: Digest,
        seed: Option<Digest>,
        undecided: Undecided,
    ) -> Result<OpenedJob, Status> {
        let spec = JobSpec::read(&self.inputs.read(digest)?)?;
        let entries = || spec.classifiers.iter();
        check_limit("classifiers", entries().len(), MAX_CLASSIFIERS)?;
        let longest_name = entries().map(|entry| entry.name.len()).max().unwrap_or(0);
        check_limit("bytes in a name", longest_name, MAX_NAME_BYTES)?;
        let samples = entries().map(|entry| entry.samples.len()).sum();
        check_limit("samples (--max-samples)", samples, self.max_samples)?;
        let inputs = spec.inputs().cloned().chain([digest.0.to_vec()]).collect();
        let validator =
            Validator::new(input_cache.job(spec, &mut |input| self.inputs.read(input))?);
        let job = &validator.job;
        let mut results = self.results(digest, job.into())?;
        if let Some(seed) = seed {
            store_seed(&mut results, &validator, &self.inputs.read(seed)?)?;
        }
        let mut status = JobStatus { inputs, ..tally::blank(digest, job) };
        let mut backlog = Backlog::default();
        let count = |unit: Unit, findings| {
            tally::count(&mut status, unit.classifier, &findings, job.radii.len())
        };
        results.recover(undecided, count, |unit, has_state| backlog.push(unit, has_state))?;
        Ok(OpenedJob {
            id: digest.into(),
            status,
            validator: Arc::new(validator),
            results,
            backlog,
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
        self.store.remove(&job_slot(id)).and_then(|()| self.store.sync())?;
        self.ask(move |actor| Ok(actor.jobs.remove(&id)))?;
        tracing::info!(parent: &id.span(), "deleted a job");
        self.discard(digests(&job.inputs).collect())
    }

    /// Removes those of the inputs that no job uses.
    fn discard(&self, mut inputs: HashSet<Digest>) -> Result<(), Status> {
        let unused = self.ask(|actor| {
            for used in actor.jobs.values().flat_map(|job| digests(&job.inputs)) {
                inputs.remove(&used);
            }
            Ok(inputs)
        })?;
        unused.into_iter().for_each(|input| self.inputs.remove(input));
        Ok(())
    }

    fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut CoordinatorActor) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Status> {
        Handle::current().block_on(self.handle.ask(call))
    }
}

/// Stores what the client's earlier run found, after the same checks as a worker's results.
fn store_seed(results: &mut JobResults, validator: &Validator, seed: &[u8]) -> Result<(), Status> {
    for page in Seed::decode(seed).map_err(Malformed::from)?.results {
        for message in page.samples {
            let unit = Unit { classifier: page.classifier, sample: message.sample };
            if !validator.knows(unit) {
                return Err(Malformed::Field("a sample of the seed").into());
            }
            let mut progress = message.try_into()?;
            validator.validate(unit, &mut progress, tracing::Span::current);
            let completion = results.completion(&progress);
            results.put(unit, progress, completion)?;
        }
    }
    Ok(results.flush()?)
}
