//! The one entry point under the command line and any bindings.
//!
//! ```no_run
//! # use svmcert_engine::{Device, Engine, Error, Request, RunOptions};
//! # fn verify(request: Request) -> Result<(), Error> {
//! let engine = Engine::new(None, Device::Auto)?;
//! let options = RunOptions::default();
//! let run = engine.load(request, &options.stop)?;
//! let summary = engine.run(&run, &options, &mut |_status| ())?;
//! print!("{}", summary.table());
//! # Ok(()) }
//! ```
//!
//! - `request`, `select` and `grid`: from files and options to a job's classifiers, samples and radii.
//! - `subject`: whether a question is about a model's vote, its probabilities or its score.
//! - `folder` and `cache`: whose results a run's folder holds, and the store that audits share.
//! - `session`: a run's stored results and its report. `collect` puts findings in the report's order.
//! - `local` and `cluster`: solving what is left in this process, or through a coordinator.
//! - `check`: confirming a finished run from its certificates.
//! - [`sensitivity`]: the estimates for noise in the training set.
//! - `device`, `deadline` and `error`: where to compute, when to stop, and why a command failed.

mod cache;
mod check;
mod cluster;
mod collect;
mod deadline;
mod device;
mod error;
mod folder;
mod grid;
mod local;
mod request;
mod runtime_labels;
mod select;
pub mod sensitivity;
mod session;
mod subject;

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};
use svmcert_common::Property;
use svmcert_formats::{Decision, ReadOptions};
use svmcert_proto::Digests;
pub use svmcert_proto::v1::{Checks, JobStatus, Pace, WorkerStatus, job_status};
pub use svmcert_proto::{JobId, Unit, WorkerId};
pub use svmcert_report::{
    Answers, History, Metadata, PastRun, Question, Summary, TableOptions, number, printable, share,
};
use svmcert_solver::{Gpu, Solver};

pub use cache::Cache;
pub use check::{CheckError, CheckReport, RecordedRun};
pub use cluster::Cluster;
pub use collect::{Reviewer, RunStatus};
pub use deadline::{Deadline, parse_duration};
pub use device::{Device, UnknownDevice};
pub use error::Error;
pub use folder::FolderError;
pub use grid::{GridError, parse_fractions, parse_radii, search_grid};
pub use request::{Request, Run};
pub use runtime_labels::RuntimeLabels;
pub use select::{Selection, classifiers, classifiers_without};
use session::{Session, open_results};
pub use subject::{Candidate, Subject};

/// How often a wait looks at the stop flag.
const STOP_POLL: Duration = Duration::from_millis(50);

/// Where a run's results go, and how to stop it.
#[derive(Debug, Clone)]
pub struct RunOptions {
    /// The run's folder. With none, nothing is written.
    pub out: Option<PathBuf>,
    /// A store to use in place of the folder's own. Nothing then checks what the run overwrites.
    pub cache: Option<Cache>,
    /// A client's access file, to run on that cluster.
    pub cluster: Option<PathBuf>,
    /// How often a long task saves its state.
    pub checkpoint_every: Duration,
    /// Set it to make the run checkpoint and return a partial summary. A failing run sets it too.
    pub stop: Arc<AtomicBool>,
    /// What sets `stop` after some time. Unlike a signal, it also stops a cluster's job.
    pub deadline: Option<Deadline>,
    /// For a caller that wants each sample's findings.
    pub reviewer: Option<Arc<dyn Reviewer>>,
    /// Earlier audits, for the trend in `report.html`.
    pub history: History,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            out: None,
            cache: None,
            cluster: None,
            checkpoint_every: Duration::from_secs(60),
            stop: Arc::default(),
            deadline: None,
            reviewer: None,
            history: History::default(),
        }
    }
}

/// What a model predicts for some samples. A row that was skipped has None.
#[derive(Debug, Clone, PartialEq)]
pub enum Predictions {
    /// A classifier's classes, and the position in them of each sample's label.
    Labels(Vec<String>, Vec<Option<usize>>),
    /// A regressor's outputs, or a two-class model's scores.
    Outputs(Vec<Option<f64>>),
}

/// Puts each sample's value in its row.
fn by_row<T: Clone>(rows: usize, samples: &[u32], values: Vec<T>) -> Vec<Option<T>> {
    let mut all = vec![None; rows];
    samples.iter().zip(values).for_each(|(&sample, value)| all[sample as usize] = Some(value));
    all
}

/// The threads that do all loading and solving, and the GPU that helps them.
#[derive(Debug)]
pub struct Engine {
    pool: ThreadPool,
    gpu: Option<Arc<Gpu>>,
    device: Device,
}

impl Engine {
    /// Starts the threads, by default one for each core.
    pub fn new(threads: Option<NonZeroUsize>, device: Device) -> Result<Self, Error> {
        let gpu = device.open().map_err(Error::NoGpu)?;
        let builder = ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get));
        Ok(Self {
            pool: builder.thread_name(|index| format!("solver-{index}")).build()?,
            gpu,
            device,
        })
    }

    /// Reads a request's files. If `stop` is set it returns at once, and leaves the reading behind,
    /// which may be waiting on a pipe.
    pub fn load(&self, request: Request, stop: &AtomicBool) -> Result<Run, Error> {
        let (options, (sender, loaded)) = (check::options_of(&request)?, mpsc::channel());
        self.pool.spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(|| request.load()))));
        while !stop.load(Ordering::Relaxed) {
            if let Ok(outcome) = loaded.recv_timeout(STOP_POLL) {
                let mut run = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
                run.metadata.options = options;
                return Ok(run);
            }
        }
        Err(Error::Stopped)
    }

    /// What a model predicts for each sample.
    pub fn predict(
        &self,
        model: &Path,
        data: &Path,
        reading: &ReadOptions,
    ) -> Result<Predictions, Error> {
        self.pool.install(|| {
            let mut inputs = svmcert_formats::load(&[model], data, reading)?;
            let (named, data) = (inputs.models.remove(0), Arc::clone(&inputs.data));
            let model = if reading.decision == Some(Decision::Score) && !named.model.is_regressor()
            {
                Candidate::of(&named.name, &named).score()?
            } else if named.model.is_regressor() && reading.decision != Some(Decision::Probability)
            {
                named.model
            } else {
                Candidate::of(&named.name, &named).subject(Property::Label, reading.decision)?.model
            };
            let (rows, skipped) = (data.points().len(), &inputs.row_labels.skipped);
            let samples: Vec<u32> = select::rows_without(&data, skipped).collect();
            let classes = (!model.is_regressor()).then(|| model.classes().to_vec());
            let solver = Solver::on(self.gpu.as_ref(), model, data.features());
            let predictions = match classes {
                Some(classes) => Predictions::Labels(
                    classes,
                    by_row(rows, &samples, solver.predict(&data, &samples)),
                ),
                None => {
                    Predictions::Outputs(by_row(rows, &samples, solver.outputs(&data, &samples)))
                }
            };
            self.check_gpu().map(|()| predictions)
        })
    }

    /// Solves what the run's folder does not already hold, here or on the cluster, and writes the
    /// outputs. `watch` is called on this thread, a few times a second.
    pub fn run(
        &self,
        run: &Run,
        options: &RunOptions,
        watch: &mut dyn FnMut(&RunStatus),
    ) -> Result<Summary, Error> {
        let out = options.out.as_deref();
        let Some(access) = &options.cluster else {
            check::require_folder(run, out)?;
            let digests = out.map(|_| self.digests(run));
            let session = Session::open(run, out.zip(digests.as_ref()), options)?;
            let summary = local::solve(self, &run.job, session, options, watch)?.finish()?;
            return if summary.complete { Ok(summary) } else { self.check_gpu().map(|()| summary) };
        };
        let (cluster, digests) =
            (Cluster::open(access, Arc::clone(&options.stop))?, self.digests(run));
        let out = out.zip(Some(&digests));
        let (mut session, backlog) = Session::open(run, out, options)?;
        if backlog.queued() > 0
            && let Some((job, status)) = cluster.solve(run, &digests, &session, options, watch)?
        {
            if status.has_withdrawals() {
                drop(session);
                session = Session::open_emptied(run, out, options)?;
            }
            cluster.fetch(job, &status, &mut session)?;
        }
        session.finish()
    }

    /// Starts a run on a cluster, from what its folder holds, and does not wait for it.
    pub fn submit(
        &self,
        run: &Run,
        cluster: &Cluster,
        options: &RunOptions,
    ) -> Result<JobId, Error> {
        let digests = self.digests(run);
        let (_, results) = open_results(run, options.out.as_deref().zip(Some(&digests)), options)?;
        let (job, status) = cluster.submit(run, &digests, &results, options.checkpoint_every)?;
        cluster::warn_if_no_workers(&status);
        Ok(job)
    }

    /// Writes the outputs of a cluster's job, as far as it has got.
    pub fn fetch(
        &self,
        cluster: &Cluster,
        job: JobId,
        out: Option<&Path>,
    ) -> Result<Summary, Error> {
        let (run, status) = cluster.describe(job)?;
        let digests = out.map(|_| self.digests(&run));
        let options = RunOptions::default();
        let mut session = match status.has_withdrawals() {
            true => Session::open_emptied(&run, out.zip(digests.as_ref()), &options)?,
            false => Session::open(&run, out.zip(digests.as_ref()), &options)?.0,
        };
        cluster.fetch(job, &status, &mut session)?;
        session.finish()
    }

    /// Works for a cluster until `stop` is set or the GPU fails, and then hands back what it holds.
    pub fn work(&self, access: &Path, stop: &AtomicBool) -> Result<(), Error> {
        svmcert_worker::serve(access, &self.pool, self.gpu.as_ref(), self.device.name(), stop)?;
        self.check_gpu()
    }

    fn check_gpu(&self) -> Result<(), Error> {
        let fault = self.gpu.as_ref().and_then(|gpu| gpu.fault());
        fault.map_or(Ok(()), |cause| Err(Error::GpuFault(cause)))
    }

    fn digests(&self, run: &Run) -> Digests {
        self.pool.install(|| Digests::of(&run.job))
    }
}
