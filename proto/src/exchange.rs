//! The ids and reports that pass between a worker and the coordinator, in one process or several.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::num::ParseIntError;
use std::str::FromStr;

use svmcert_common::{Progress, Verdict};
use tracing::{Span, info_span};

use crate::v1::report_request::Entry;
use crate::{Malformed, v1};

/// Names a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u64);

/// Names one start of a worker process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId(pub u64);

/// Names one attempt at a batch of samples. It is never used twice, so late reports of older attempts are told apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LeaseId(pub u64);

impl JobId {
    /// The span for log lines about this job.
    pub fn span(self) -> Span {
        info_span!(parent: None, "job", id = %self)
    }
}

impl LeaseId {
    /// The span for log lines about this lease, inside its job's.
    pub fn span(self, job: JobId) -> Span {
        info_span!(parent: &job.span(), "lease", id = %format_args!("{:016x}", self.0))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for JobId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

/// A number that no other start of a process will pick.
pub fn unique_number() -> u64 {
    // The standard library keys each hasher from the operating system's randomness.
    RandomState::new().hash_one(())
}

impl fmt::Display for WorkerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// One sample of one classifier, with all of its radii.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit {
    /// The classifier's position in the job.
    pub classifier: u32,
    /// The row of the data set.
    pub sample: u32,
}

/// How far a worker has taken a sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Completion {
    /// Every radius has an answer.
    Finished,
    /// The solver saved its state within a task.
    Saved,
    /// Some radii are open, and there is no state.
    Started,
}

/// What a worker that asks for work can take.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Capacity {
    /// How many samples it can work on at once.
    pub threads: usize,
    /// How many of its threads have no sample. At least 1.
    pub free: usize,
}

/// What a worker tells the coordinator about a lease.
#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly all are samples, and a box costs time")]
pub enum WorkerReport {
    /// A sample's progress: its result if no radius is open, and otherwise a checkpoint.
    Sample(LeaseId, u32, Progress),
    /// The worker has stopped, and gives back whatever it did not finish.
    Release(LeaseId),
}

impl From<&WorkerReport> for Entry {
    fn from(report: &WorkerReport) -> Self {
        let lease = report.lease().0;
        let WorkerReport::Sample(_, sample, Progress { findings, saved }) = report else {
            return Self { lease, progress: None };
        };
        Self { lease, progress: Some(v1::Progress::new(*sample, findings, saved.clone())) }
    }
}

impl TryFrom<Entry> for WorkerReport {
    type Error = Malformed;

    fn try_from(Entry { lease, progress }: Entry) -> Result<Self, Malformed> {
        Ok(match progress {
            Some(progress) => Self::Sample(LeaseId(lease), progress.sample, progress.try_into()?),
            None => Self::Release(LeaseId(lease)),
        })
    }
}

impl WorkerReport {
    /// The lease that it is about.
    pub fn lease(&self) -> LeaseId {
        let (Self::Sample(lease, ..) | Self::Release(lease)) = self;
        *lease
    }

    /// About how many bytes it takes, in memory or on the wire.
    pub fn size(&self) -> usize {
        const OVERHEAD: usize = 128;
        let Self::Sample(_, _, Progress { findings, saved }) = self else { return OVERHEAD };
        let attempts = findings.all_attempts().map(|attempt| match &attempt.verdict {
            Verdict::Vulnerable(found) => OVERHEAD + found.stored().size(),
            _ => OVERHEAD + attempt.certificate().map_or(0, <[u8]>::len),
        });
        attempts.chain(saved.iter().map(|state| state.bytes.len())).sum::<usize>() + OVERHEAD
    }
}
