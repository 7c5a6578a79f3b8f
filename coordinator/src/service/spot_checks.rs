//! Has the checker confirm a random share of each worker's predictions and proofs.
//!
//! A result is picked only once it has arrived, so no worker can foresee which. It is checked within
//! its report's call, off the actor's thread and before it counts.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::time::Instant;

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
/// Once a job's checks have taken this many seconds, the chance is also kept low enough that they
/// take at most [`TIME_SHARE`] of the time of the worker's threads.
const FREE_SECONDS: f64 = 0.2;
const TIME_SHARE: f64 = 0.03;
/// But not under this / k, or a worker could escape the checks by answering at once.
const LEAST_DECAY: f64 = 3.0;

/// How many of the workers' results are checked.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum CheckShare {
    /// 2% of each worker's first 2,000 in a job, and then fewer. Fewer too where checks are dear.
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
}

/// How many times something was done, and in how many seconds.
#[derive(Debug, Clone, Copy, Default)]
struct Effort {
    count: f64,
    seconds: f64,
}

/// The default chance of a worker's latest result, given its solving and the job's checks so far.
fn falling_chance(solving: Effort, checking: Effort) -> f64 {
    let chance = FIRST_SHARE.min(DECAY / solving.count);
    if checking.seconds < FREE_SECONDS || checking.count == 0.0 {
        return chance;
    }
    let each = |effort: Effort| effort.seconds / effort.count;
    chance.min((TIME_SHARE * each(solving) / each(checking)).max(LEAST_DECAY / solving.count))
}

/// One job's checkers, prepared when first needed, and what sets the share.
#[derive(Debug)]
pub(super) struct SpotChecker {
    checkers: Vec<OnceLock<Checker>>,
    /// How many results each worker has sent, and when the first came.
    results: Mutex<HashMap<WorkerId, (f64, Instant)>>,
    checking: Mutex<Effort>,
    /// How many results the job has room for.
    samples: f64,
}

/// What a check found, from the best to the worst.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    /// The findings claim nothing.
    Empty,
    Confirmed,
    /// A claim is beyond the checker, which says nothing against the worker.
    Unsupported(String),
    Failed(String),
}

impl SpotChecker {
    pub fn new(job: &Job) -> Self {
        let checkers = job.classifiers.iter().map(|_| OnceLock::new()).collect();
        let samples = job.classifiers.iter().map(|own| own.samples.len() as f64).sum();
        Self { checkers, results: Mutex::default(), checking: Mutex::default(), samples }
    }

    /// Whether to check the next result of a worker with so many threads, given 64 random bits.
    pub fn picks(
        &self,
        share: CheckShare,
        (worker, threads): (WorkerId, usize),
        is_finished: bool,
        random: u64,
    ) -> bool {
        let chance = match share {
            CheckShare::Fixed(share) => share,
            CheckShare::Falling => {
                let (mut results, now) = (self.results.lock(), Instant::now());
                let (count, first) = results.entry(worker).or_insert((0.0, now));
                // Checkpoints and repeats must not thin out the checks.
                *count = (*count + f64::from(is_finished)).clamp(1.0, self.samples.max(1.0));
                let seconds = (now - *first).as_secs_f64() * threads as f64;
                falling_chance(Effort { count: *count, seconds }, *self.checking.lock())
            }
        };
        ((random >> 11) as f64) < chance * (1_u64 << 53) as f64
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
        let confirm = |claim: &Claim<'_>| {
            let (checker, started) = (self.checkers[at].get_or_init(prepare), Instant::now());
            // A panic would fail the call, which the worker would repeat for ever.
            let found = catch_unwind(AssertUnwindSafe(|| claim.confirm(checker, job, unit.sample)));
            self.checking.lock().seconds += started.elapsed().as_secs_f64();
            let Ok(found) = found else {
                return Outcome::Failed(format!("{claim} made the checker fail"));
            };
            let Err(cause) = found else { return Outcome::Confirmed };
            let kind = if cause.is_unsupported() { Outcome::Unsupported } else { Outcome::Failed };
            kind(format!("{claim} is not confirmed: {cause}"))
        };
        let (mut worst, mut is_predicted) = (Outcome::Empty, false);
        for claim in claims(found, &job.radii) {
            let outcome = match claim.attempt {
                None if is_predicted => continue,
                Some(attempt) if !attempt.is_proof() || is_known(&claim, attempt) => continue,
                Some(_) if !has_certificates => {
                    Outcome::Unsupported(format!("{claim} has no certificate"))
                }
                _ => confirm(&claim),
            };
            is_predicted |=
                outcome == Outcome::Confirmed && claim.implies_prediction(job, unit.sample);
            // A false prediction fails its proofs too, and is the cause to name.
            worst = match (&outcome, claim.attempt) {
                (Outcome::Failed(_), None) => outcome,
                _ => worst.max(outcome),
            };
        }
        self.checking.lock().count += f64::from(worst != Outcome::Empty);
        worst
    }
}

#[test]
fn dear_checks_are_rarer() {
    let (solving, checking) = (Effort { count: 1000.0, seconds: 10.0 }, Effort::default());
    assert_eq!(falling_chance(solving, checking), 0.02);
    assert_eq!(falling_chance(Effort { count: 4000.0, ..solving }, checking), 0.01);
    let chance = |seconds| falling_chance(solving, Effort { count: 100.0, seconds });
    assert_eq!(chance(1.0), 0.02);
    assert!((chance(5.0) - 0.006).abs() < 1e-12);
    assert_eq!(chance(1000.0), 0.003);
}
