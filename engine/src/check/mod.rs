//! `svmcert check`: confirms a run's result files from its certificates, without the solver.
//!
//! Each sample's findings are read back, and the checker confirms them. The report is then written
//! again from those findings, in a temporary folder, and must equal the run's own files.
//!
//! - `recorded`: what `summary.json` says of how the job was made, and making it again.
//! - `findings`: reading and confirming the samples, in parallel.
//! - `files`: comparing the two reports.

mod files;
mod findings;
mod recorded;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc;

use svmcert_report::{Metadata, Report};
use svmcert_store::StoreError;

use crate::{Engine, Error, Run, RunStatus, STOP_POLL, printable};
pub use recorded::RecordedRun;
pub(crate) use recorded::options_of;

/// Past this many, failures are only counted.
const MAX_NAMED_FAILURES: usize = 100_000;

/// Why a run could not be checked at all.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum CheckError {
    #[error("cannot read {}: {cause}", path.display())]
    Summary { path: PathBuf, cause: io::Error },
    #[error(
        "{} holds a run without certificates. Repeat it with --certificates, which adds what is \
         missing",
        .0.display()
    )]
    NoCertificates(PathBuf),
    #[error("{} holds a run from Python. Check it with svmcert.check(folder, estimator, X, y)", .0.display())]
    FromPython(PathBuf),
    #[error("the run has {expected} models, so --model is needed as often, and not {found} times")]
    ModelCount { expected: usize, found: usize },
    #[error(
        "the run read its {role} from {}, which is not a file here. Check it from the folder that \
         it ran in, or pass --{role}",
        path.display()
    )]
    Moved { role: &'static str, path: PathBuf },
    #[error("--certificates needs --out, the folder to write them in")]
    NoFolder,
    #[error("--certificates cannot record the options: {0}")]
    Options(serde_json::Error),
    #[error("stopped before the check had finished")]
    Stopped,
}

/// What a check found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CheckReport {
    /// The predictions that were confirmed.
    pub predictions: u64,
    /// The same for proofs. Each answers for every smaller radius of its sample.
    pub proofs: u64,
    /// The same for counterexamples. Each answers for every larger radius.
    pub counterexamples: u64,
    /// The same for ranges.
    pub ranges: u64,
    /// How many rows, totals and files are not confirmed.
    pub failure_count: u64,
    /// A printable line for each of the first 100,000.
    pub failures: Vec<String>,
    /// What was not looked at.
    pub notes: Vec<String>,
}

impl CheckReport {
    /// Whether everything is confirmed.
    pub fn is_confirmed(&self) -> bool {
        self.failure_count == 0
    }

    fn fail(&mut self, message: &str) {
        self.failure_count += 1;
        if self.failures.len() < MAX_NAMED_FAILURES {
            self.failures.push(printable(message));
        }
    }

    /// The result in one sentence.
    pub fn conclusion(&self) -> String {
        let counted = |count, what| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
        if !self.is_confirmed() {
            return format!("Not confirmed: {}.", counted(self.failure_count, "failure"));
        }
        let mut parts = vec![counted(self.predictions, "prediction")];
        if self.ranges > 0 {
            parts.push(counted(self.ranges, "range"));
        } else {
            parts.push(counted(self.proofs, "proof"));
            parts.push(counted(self.counterexamples, "counterexample"));
        }
        format!("Confirmed: {}, and every row and total.", parts.join(", "))
    }

    /// Each failure and note on a line, and then the conclusion.
    pub fn text(&self) -> String {
        let unnamed = self.failure_count - self.failures.len() as u64;
        let more = (unnamed > 0).then(|| format!("and {unnamed} more"));
        let lines = self.failures.iter().chain(&more).chain(&self.notes);
        lines.chain([&self.conclusion()]).flat_map(|line| [line, "\n"]).collect()
    }
}

impl Engine {
    /// Confirms a recorded run's files, given the job that the user's own inputs make. `watch` is
    /// called on this thread, a few times a second.
    pub fn check(
        &self,
        recorded: &RecordedRun,
        run: &Run,
        stop: &AtomicBool,
        watch: &mut dyn FnMut(&RunStatus),
    ) -> Result<CheckReport, Error> {
        let samples: usize = run.job.classifiers.iter().map(|entry| entry.samples.len()).sum();
        let (each, checked) = (run.job.radii.len() as u64, &AtomicU64::new(0));
        let (total, (running, ended)) = (samples as u64 * each, mpsc::channel::<()>());
        std::thread::scope(|scope| {
            let checking = scope.spawn(move || {
                let _running = running;
                self.pool.install(|| check(recorded, run, stop, checked))
            });
            while ended.recv_timeout(STOP_POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                let done = checked.load(Ordering::Relaxed) * each;
                watch(&RunStatus { done, total, ..RunStatus::default() });
            }
            checking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn check(
    recorded: &RecordedRun,
    run: &Run,
    stop: &AtomicBool,
    checked: &AtomicU64,
) -> Result<CheckReport, Error> {
    let mut outcome = CheckReport::default();
    let inputs = recorded.compare_inputs(&run.metadata.inputs, &mut outcome);
    let (version, options) = (recorded.version.clone(), Some(recorded.options.clone()));
    let metadata = Metadata { version, inputs, options, ..run.metadata.clone() };
    let copy = private_folder().map_err(StoreError::io(&std::env::temp_dir()))?;
    let report = Report::new(&run.job, metadata, Some(copy.path()))?.without_certificates();
    let samples = findings::Samples { folder: &recorded.folder, run, stop, checked };
    match samples.confirm(report, &mut outcome)? {
        Some(summary) => files::compare(recorded, run, (copy.path(), summary), &mut outcome)?,
        None => outcome.notes.push("The rest of the run was not checked.".to_owned()),
    }
    Ok(outcome)
}

/// The report holds points near the user's samples.
fn private_folder() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("svmcert-check-").tempdir()
}

/// Refuses a run whose certificates would be made and then lost.
pub(crate) fn require_folder(run: &Run, out: Option<&Path>) -> Result<(), CheckError> {
    if run.job.settings.certificates && out.is_none() { Err(CheckError::NoFolder) } else { Ok(()) }
}
