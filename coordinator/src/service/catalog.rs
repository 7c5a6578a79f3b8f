//! Opening, exporting and deleting jobs. This is slow work, so it blocks its own thread and not the
//! desk.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use prost::Message;
use svmcert_common::Progress;
use svmcert_proto::v1::job_status::State;
use svmcert_proto::v1::{JobSpec, JobStatus, Seed, SubmitRequest};
use svmcert_proto::{Content, Digest, JobId, Library, Malformed, Outline};
use tokio::runtime::Handle;
use tonic::Status;

use super::desk::{Counter, Desk, JOBS, Opened, job_slot};
use super::input_files::InputFiles;
use super::referee::Referee;
use super::tally;
use crate::scheduler::Unit;
use crate::store::{Sheet, Store, StoreError};
use crate::{Book, Undecided};

const MAX_JOBS: usize = 10_000;
const MAX_CLASSIFIERS: u64 = 10_000;
const MAX_NAME_BYTES: u64 = 4096;

pub(super) struct Catalog {
    pub inputs: InputFiles,
    pub counter: Counter,
    store: Store,
    max_samples: u64,
    /// Held for the whole of a submission or deletion, so that they happen one at a time.
    library: Mutex<Library>,
}

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        Self::data_loss(error.to_string())
    }
}

/// Each job has sheets of its own, so that no other job can change or delete its results.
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
    pub fn new(store: Store, inputs: InputFiles, counter: Counter, max_samples: u64) -> Self {
        Self { inputs, counter, store, max_samples, library: Mutex::default() }
    }

    /// Takes up the stored jobs. Counts of a running job are derived from its results again.
    pub fn restore(&self, desk: &mut Desk) -> Result<(), StoreError> {
        for (name, _) in self.store.slots(JOBS)? {
            let record = self.store.load(&[JOBS, &name].concat())?.unwrap_or_default();
            let mut status =
                JobStatus::decode(&record[..]).unwrap_or_default().without_older_proofs();
            let Ok(spec) = Digest::try_from(&status.spec[..]) else { continue };
            if status.state() == State::Running {
                match self.open(&mut self.library.lock(), spec, None, Undecided::Keep) {
                    Ok(mut job) => {
                        job.status.submitted = status.submitted;
                        job.status.checkpoint_millis = status.checkpoint_millis;
                        desk.start(job)?;
                        continue;
                    }
                    Err(error) => tracing::error!(job = status.id, "{}", error.message()),
                }
                status.set_state(State::Failed);
            }
            desk.jobs.insert(spec.into(), status);
        }
        self.inputs.keep_only(desk.jobs.values().flat_map(|job| digests(&job.inputs)))
    }

    pub fn submit(&self, request: &SubmitRequest) -> Result<JobId, Status> {
        let mut library = self.library.lock();
        let spec = Digest::try_from(&request.spec[..])?;
        let seed = (!request.seed.is_empty()).then(|| Digest::try_from(&request.seed[..]));
        let (id, seed) = (JobId::from(spec), seed.transpose()?);
        let (known, jobs) = self.ask(move |desk| Ok((desk.status(id), desk.jobs.len())))?;
        let mut job = match known {
            Some(known) if known.spec != request.spec => {
                return Err(Status::already_exists("another job has the same id; delete it first"));
            }
            Some(known) if known.state() == State::Running => return Ok(id),
            Some(_) => self.open(&mut library, spec, None, Undecided::Retry)?,
            None if jobs >= MAX_JOBS => {
                return Err(Status::resource_exhausted(format!(
                    "it holds {MAX_JOBS} jobs, which is its limit, and keeps finished ones until \
                     they are deleted. See them with `svmcert jobs list`, and remove some with \
                     `svmcert jobs delete JOB`"
                )));
            }
            None => self.open(&mut library, spec, seed, Undecided::Retry)?,
        };
        job.status.checkpoint_millis = request.checkpoint_millis;
        self.ask(|desk| desk.start(job).and_then(|()| desk.settle()))?;
        self.discard(seed.into_iter().collect())?;
        Ok(id)
    }

    fn open(
        &self,
        library: &mut Library,
        digest: Digest,
        seed: Option<Digest>,
        undecided: Undecided,
    ) -> Result<Opened, Status> {
        let spec = JobSpec::read(&self.inputs.read(digest)?)?;
        let entries = || spec.classifiers.iter();
        check_limit("classifiers", entries().len(), MAX_CLASSIFIERS)?;
        let longest_name = entries().map(|entry| entry.name.len()).max().unwrap_or(0);
        check_limit("bytes in a name", longest_name, MAX_NAME_BYTES)?;
        let samples = entries().map(|entry| entry.samples.len()).sum();
        check_limit("samples (--max-samples)", samples, self.max_samples)?;
        let inputs = spec.inputs().cloned().chain([digest.0.to_vec()]).collect();
        let referee = Referee::new(library.job(spec, &mut |input| self.inputs.read(input))?);
        let job = &referee.job;
        let mut book = self.book(digest, job.into())?;
        if let Some(seed) = seed {
            plant(&mut book, &referee, &self.inputs.read(seed)?)?;
        }
        let mut status = JobStatus { inputs, ..tally::blank(digest, job) };
        let backlog = book.recover(undecided, |unit, findings| {
            tally::count(&mut status, unit.classifier, &findings, job.radii.len());
        })?;
        Ok(Opened { id: digest.into(), status, referee: Arc::new(referee), book, backlog })
    }

    fn book(&self, spec: Digest, outline: Outline) -> Result<Book, StoreError> {
        let keys = keys(spec, outline.samples.len());
        Book::stored(outline, &self.store, &keys)
    }

    pub fn export(
        &self,
        job: &JobStatus,
        with_state: bool,
        send: impl FnMut(Unit, Progress) -> Result<(), Status>,
    ) -> Result<(), Status> {
        let spec = Digest::try_from(&job.spec[..])?;
        let outline = JobSpec::read(&self.inputs.read(spec)?)?.outline()?;
        self.book(spec, outline)?.export(Undecided::Keep, with_state, send)
    }

    /// Deletes a job, if there is one and it is not running.
    pub fn delete(&self, id: JobId) -> Result<(), Status> {
        let _one_at_a_time = self.library.lock();
        let Some(job) = self.ask(move |desk| Ok(desk.status(id)))? else { return Ok(()) };
        if job.state() == State::Running {
            return Err(Status::failed_precondition(format!(
                "job {id} is running; cancel it first"
            )));
        }
        // The record goes last, so that a deletion cut short can be repeated.
        for key in keys(Digest::try_from(&job.spec[..])?, job.classifiers.len()) {
            Sheet::delete(&self.store, key)?;
        }
        self.store.remove(&job_slot(id)).and_then(|()| self.store.sync())?;
        self.ask(move |desk| Ok(desk.jobs.remove(&id)))?;
        tracing::info!(job = %id, "deleted a job");
        self.discard(digests(&job.inputs).collect())
    }

    /// Removes those of the inputs that no job uses.
    fn discard(&self, mut inputs: HashSet<Digest>) -> Result<(), Status> {
        let unused = self.ask(|desk| {
            for used in desk.jobs.values().flat_map(|job| digests(&job.inputs)) {
                inputs.remove(&used);
            }
            Ok(inputs)
        })?;
        unused.into_iter().for_each(|input| self.inputs.remove(input));
        Ok(())
    }

    fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Desk) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Status> {
        Handle::current().block_on(self.counter.ask(call))
    }
}

/// Stores what the client's earlier run found, after the same checks as a worker's results.
fn plant(book: &mut Book, referee: &Referee, seed: &[u8]) -> Result<(), Status> {
    for results in Seed::decode(seed).map_err(Malformed::from)?.results {
        for message in results.samples {
            let unit = Unit { classifier: results.classifier, sample: message.sample };
            if !referee.knows(unit) {
                return Err(Malformed::Field("a sample of the seed").into());
            }
            let mut progress = message.try_into()?;
            referee.screen(unit, &mut progress);
            let stage = book.stage(&progress);
            book.put(unit, progress, stage)?;
        }
    }
    Ok(book.flush()?)
}
