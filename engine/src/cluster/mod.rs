//! A client of a cluster: submitting jobs, following them and fetching their results.

mod upload;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use svmcert_proto::limits::version;
use svmcert_proto::v1::job_status::State;
use svmcert_proto::v1::jobs_client::JobsClient;
use svmcert_proto::v1::{self, JobSpec, JobStatus, WorkerStatus};
use svmcert_proto::{
    Connection, Content, Digest, Digests, InputCache, JobId, Link, LinkError, Malformed, Unit,
};

use crate::session::Session;
use crate::{Error, Run, RunOptions, RunStatus, printable};

/// How long to try a coordinator that has never answered. One that has is waited for.
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// How long an interrupted client waits for each reply.
const LAST_CALLS: Duration = Duration::from_secs(3);
/// How long a job can lack workers before its client says so.
const WORKERS_WITHIN: Duration = Duration::from_secs(3);
/// How often a job is submitted again because the coordinator lost one of its inputs.
const RESUBMISSIONS: usize = 3;

/// A connection to a coordinator, as a client.
pub struct Cluster {
    link: Link,
    stop: Arc<AtomicBool>,
}

impl Cluster {
    /// Reads a client's access file. Setting `stop` ends any wait for the coordinator.
    pub fn open(access: &Path, stop: Arc<AtomicBool>) -> Result<Self, Error> {
        Ok(Self { link: Link::open(access, CONNECT_WITHIN)?, stop })
    }

    fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn call<T>(
        &self,
        call: impl AsyncFn(JobsClient<Connection>) -> Result<tonic::Response<T>, tonic::Status>,
    ) -> Result<T, LinkError> {
        let reply = self.link.call(&|| self.is_stopping(), async |to| call(client(to)).await)?;
        Ok(reply.into_inner())
    }

    /// Every job, oldest first.
    pub fn list(&self) -> Result<Vec<JobStatus>, Error> {
        let listed = self.call(async |mut jobs| jobs.list(v1::Empty {}).await)?.jobs;
        Ok(listed.into_iter().map(JobStatus::without_older_proofs).collect())
    }

    /// The workers heard from lately.
    pub fn workers(&self) -> Result<Vec<WorkerStatus>, Error> {
        Ok(self.call(async |mut jobs| jobs.workers(v1::Empty {}).await)?.workers)
    }

    /// A job's live counts.
    pub fn status(&self, job: JobId) -> Result<JobStatus, Error> {
        Ok(self.get(job, false)?)
    }

    fn get(&self, job: JobId, wait: bool) -> Result<JobStatus, LinkError> {
        self.call(async |mut jobs| jobs.get(v1::GetRequest { id: job.to_string(), wait }).await)
            .map(JobStatus::without_older_proofs)
    }

    /// Stops a job, and keeps its results.
    pub fn cancel(&self, job: JobId) -> Result<JobStatus, Error> {
        self.call(async |mut jobs| jobs.cancel(v1::JobName { id: job.to_string() }).await)?;
        self.status(job)
    }

    /// Removes a job that is not running, and its results.
    pub fn delete(&self, job: JobId) -> Result<(), Error> {
        // Deleting is repeatable, so the coordinator would not notice a mistyped id.
        self.status(job)?;
        self.call(async |mut jobs| jobs.delete(v1::JobName { id: job.to_string() }).await)?;
        Ok(())
    }

    /// Downloads a job's inputs. An outdated job starts again, since its results are wanted.
    pub(crate) fn describe(&self, job: JobId) -> Result<(Run, JobStatus), LinkError> {
        let status = self.get(job, false)?;
        if status.state() == State::Outdated {
            let request = submit_request(status.spec.clone(), status.checkpoint_millis);
            self.call(async |mut jobs| jobs.submit(request.clone()).await)?;
            tracing::warn!("job {job} is from older proofs, and is being proved again");
        }
        let mut download = |digest| self.link.download(&|| self.is_stopping(), digest);
        let spec = JobSpec::read(&download(Digest::try_from(&status.spec[..])?)?)?;
        let metadata =
            serde_json::from_str(&spec.metadata).map_err(|_| Malformed::Field("the metadata"))?;
        let job = Arc::new(InputCache::default().job(spec, &mut download)?);
        Ok((Run { job, metadata }, status))
    }

    /// Submits a run and waits for it. Returns the job, if there is one, and its last known status.
    pub(crate) fn solve(
        &self,
        run: &Run,
        digests: &Digests,
        session: &Session<'_>,
        options: &RunOptions,
        watch: &mut dyn FnMut(&RunStatus),
    ) -> Result<Option<(JobId, JobStatus)>, Error> {
        let mut resubmissions = 0..RESUBMISSIONS;
        loop {
            let (job, mut last) =
                match self.submit(run, digests, &session.results, options.checkpoint_every) {
                    Err(Error::Cluster(LinkError::Stopped)) => return Ok(None),
                    submitted => submitted?,
                };
            tracing::info!("following job {job}");
            let mut watch = |status: &RunStatus| {
                status.cluster.iter().for_each(|now| last.clone_from(now));
                watch(status);
            };
            match self.follow(job, &mut watch) {
                Ok(ended) if ended.lacks_input && resubmissions.next().is_some() => {
                    tracing::warn!("the coordinator has lost an input, so it is sent again");
                }
                Err(LinkError::Stopped) => {
                    self.part_with(job, options.deadline.as_ref().is_some_and(|d| d.has_passed()));
                    return Ok(Some((job, last)));
                }
                ended => return Ok(Some((job, ended?))),
            }
        }
    }

    /// Waits until the job stops running, and returns how it ended.
    fn follow(
        &self,
        job: JobId,
        watch: &mut dyn FnMut(&RunStatus),
    ) -> Result<JobStatus, LinkError> {
        let (_job, mut reused) = (job.span().entered(), None);
        let mut warn_at = Some(Instant::now() + WORKERS_WITHIN);
        loop {
            let status = self.get(job, reused.is_some())?;
            match status.state() {
                State::Running => {}
                State::Finished | State::Failed => return Ok(status),
                state => {
                    tracing::warn!(?state, "the job has stopped");
                    return Ok(status);
                }
            }
            if status.workers > 0 {
                warn_at = Some(Instant::now() + WORKERS_WITHIN);
            } else if warn_at.take_if(|at| Instant::now() >= *at).is_some() {
                warn_if_no_workers(&status);
            }
            let (done, total) = (status.finished_tasks, status.tasks);
            let reused = done.min(*reused.get_or_insert(done));
            watch(&RunStatus { done, reused, total, cluster: Some(status) });
        }
    }

    /// For a client that is stopping: leaves the job running, or tries to cancel it.
    fn part_with(&self, job: JobId, cancel: bool) {
        let (started, name) = (Instant::now(), v1::JobName { id: job.to_string() });
        let call = async |connection| client(connection).cancel(name.clone()).await;
        if cancel && self.link.call(&|| started.elapsed() > LAST_CALLS, call).is_ok() {
            tracing::info!("cancelled job {job}, which keeps its results");
        } else {
            tracing::info!("job {job} goes on; `svmcert jobs cancel {job}` stops it");
        }
    }

    /// Adds what the cluster knows of a job to the session, with why it failed if `status` says so.
    pub(crate) fn fetch(
        &self,
        job: JobId,
        status: &JobStatus,
        session: &mut Session<'_>,
    ) -> Result<(), Error> {
        if status.state() == State::Failed {
            tracing::error!("job {job} failed: {}", printable(&status.cause));
            session.collector.failure = Some(status.cause.clone());
        }
        let request = v1::FetchRequest { id: job.to_string(), with_state: session.is_stored() };
        let heard = std::cell::Cell::new(Instant::now());
        let give_up = || self.is_stopping() && heard.get().elapsed() > LAST_CALLS;
        let fetched = self.link.call(&give_up, async |connection| {
            let mut pages = client(connection).fetch(request.clone()).await?.into_inner();
            while let Some(page) = pages.message().await? {
                if let Err(error) = take(page, session) {
                    return Ok(Err(error));
                }
                heard.set(Instant::now());
            }
            Ok(Ok(()))
        });
        match fetched {
            Err(LinkError::Stopped) => Ok(()),
            fetched => fetched?,
        }
    }
}

pub(crate) fn warn_if_no_workers(job: &JobStatus) {
    if job.workers == 0 && job.state() == State::Running {
        tracing::warn!("the cluster has no workers, so job {} waits for one", job.id);
    }
}

fn submit_request(spec: Vec<u8>, checkpoint_millis: u64) -> v1::SubmitRequest {
    let checkpoint_millis = checkpoint_millis.max(1);
    v1::SubmitRequest { version: version(), spec, seed: Vec::new(), checkpoint_millis }
}

fn client(connection: Connection) -> JobsClient<Connection> {
    JobsClient::new(connection).max_decoding_message_size(usize::MAX)
}

fn take(mut page: v1::Results, session: &mut Session<'_>) -> Result<(), Error> {
    page.samples.sort_by_key(|message| message.sample);
    for message in page.samples {
        let unit = Unit { classifier: page.classifier, sample: message.sample };
        session.import(unit, message.try_into().map_err(LinkError::Malformed)?)?;
    }
    session.commit()
}
