//! Has the checker confirm a random share of each worker's predictions and proofs.
//!
//! A result is picked only once it has arrived, so no worker can foresee which. It is checked within
//! its report's call, off the actor's thread and before it counts.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use parking_lot::Mutex;
use svmcert_check::Checker;
use svmcert_common::{Attempt, Findings, Job, Method};
use svmcert_proto::{Unit, WorkerId};

use crate::{Claim, claims};

/// The share of a worker's first results in a job.
const FIRST_SHARE: f64 = 0.02;
/// After those, its kth result has the chance this / k. So a long job costs few more checks than a
/// short one, and each doubling of it still gets 28.
const DECAY: f64 = 40.0;

/// How many of the workers' results are checked.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum CheckShare {
    /// 2% of each worker's first 2,000 in a job, and then fewer.
    #[default]
    Falling,
    /// This share, from 0 to 1.
    Fixed(f64),
}

impl CheckShare {
    pub(super) fn is_off(self) -> bool {
        self == Self::Fixed(0.0)
    }

    /// Whether the job's proofs come with certificates. The subgradient method's have none of their
    /// own, and proving them again could change its verdicts.
    pub(super) fn has_certificates(self, Job { settings, .. }: &Job) -> bool {
        settings.certificates || !(self.is_off() || settings.method == Method::Subgradient)
    }

    /// The chance of a worker's `count`th result.
    fn chance(self, count: u64) -> f64 {
        match self {
            Self::Falling => FIRST_SHARE.min(DECAY / count as f64),
            Self::Fixed(share) => share,
        }
    }
}

/// One job's checkers, prepared when first needed, and how many results each worker has sent.
#[derive(Debug)]
pub(super) struct SpotChecker {
    checkers: Vec<OnceLock<Checker>>,
    results: Mutex<HashMap<WorkerId, u64>>,
}

/// What a check found.
#[derive(Debug)]
pub(super) enum Outcome {
    Confirmed,
    /// The findings claim nothing.
    Empty,
    /// A claim is beyond the checker, which says nothing against the worker.
    Unsupported(String),
    Failed(String),
}

impl SpotChecker {
    pub fn new(job: &Job) -> Self {
        let checkers = job.classifiers.iter().map(|_| OnceLock::new()).collect();
        Self { checkers, results: Mutex::default() }
    }

    /// Whether to check the worker's next result, given 64 random bits.
    pub fn picks(&self, share: CheckShare, worker: WorkerId, random: u64) -> bool {
        let count = *self.results.lock().entry(worker).and_modify(|count| *count += 1).or_insert(1);
        ((random >> 11) as f64) < share.chance(count) * (1_u64 << 53) as f64
    }

    /// Checks the prediction, and with `has_certificates` the proofs that were not `known` before.
    /// Those are not this worker's. Counterexamples have been replayed already.
    pub fn check(
        &self,
        (job, unit): (&Job, Unit),
        (found, known): (&Findings, &Findings),
        has_certificates: bool,
    ) -> Outcome {
        let is_known = |claim: &Claim<'_>, proof: &Attempt| {
            let known = if claim.is_on_target { known.on_target.as_deref() } else { Some(known) };
            let mut attempts = known.into_iter().flat_map(Findings::attempts);
            attempts.any(|known| known.eps == proof.eps && known.verdict == proof.verdict)
        };
        let at = unit.classifier as usize;
        let prepare = || Checker::new(&job.classifiers[at].model, job.data.features());
        let mut outcome = Outcome::Empty;
        for claim in claims(found, &job.radii) {
            match claim.attempt {
                Some(attempt) if !attempt.is_proof() || is_known(&claim, attempt) => continue,
                Some(_) if !has_certificates => {
                    return Outcome::Unsupported(format!("{claim} has no certificate"));
                }
                _ => outcome = Outcome::Confirmed,
            }
            let confirm =
                || claim.confirm(self.checkers[at].get_or_init(prepare), job, unit.sample);
            // A panic would fail the call, which the worker would repeat for ever.
            let Ok(confirmed) = catch_unwind(AssertUnwindSafe(confirm)) else {
                return Outcome::Failed(format!("{claim} made the checker fail"));
            };
            if let Err(cause) = confirmed {
                let kind =
                    if cause.is_unsupported() { Outcome::Unsupported } else { Outcome::Failed };
                return kind(format!("{claim} is not confirmed: {cause}"));
            }
        }
        outcome
    }
}
