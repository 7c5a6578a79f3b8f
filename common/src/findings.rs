//! Everything known about one sample, at every radius.
//!
//! A proof holds for every smaller radius and a counterexample for every larger one, so a sweep is
//! a search and a few attempts answer all of its tasks. A radius between two unknown ones counts
//! as unknown: the smaller could not be proved, and the larger could not be refuted.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Attempt, Settings, Verdict};

/// The version of the proofs. Stored and received results of any other version are solved again.
///
/// Raise it with every fix to a fault that could have given a wrong verdict, bound, prediction or
/// checkpoint. Release 0.1.0 recorded none, which reads as 0.
pub const PROOF_VERSION: u32 = 2;

/// A sample's prediction, and the attempts that still say something.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// The [`PROOF_VERSION`] of the solver that started them.
    pub proof_version: u32,
    /// The class that a classifier gives the sample, unless predicting it failed.
    pub predicted: Option<u32>,
    /// The same for a regressor's output.
    pub output: Option<f64>,
    /// Whether the output stays near the sample's target, if the property asks that as well.
    pub on_target: Option<Box<Findings>>,
    /// An upper bound on the deciding score in every region of the sample. May be +∞.
    pub upper: f64,
    /// A radius, and a lower bound on the deciding score up to that radius. The bound may be −∞.
    pub floor: (f64, f64),
    /// Most samples have one.
    attempts: SmallVec<[Attempt; 1]>,
}

/// A solver's state within one task, from which any worker can continue it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedState {
    /// The task's radius.
    pub eps: f64,
    /// The work done so far. Of two states of one task, the later has more.
    pub work: u64,
    /// Whether the task is about [`Findings::on_target`].
    pub is_on_target: bool,
    /// Only the solver reads these.
    pub bytes: Vec<u8>,
}

/// What a worker takes and returns for one sample.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The verdicts so far.
    pub findings: Findings,
    /// The state of the task under way, and of those that a larger budget could continue.
    pub saved: Vec<SavedState>,
}

impl Progress {
    /// Takes out the part that is about the sample's target.
    pub fn take_on_target(&mut self) -> Self {
        let findings = self.findings.on_target.take().map_or_else(Findings::default, |own| *own);
        Self { findings, saved: self.saved.extract_if(.., |state| state.is_on_target).collect() }
    }

    /// Puts that part back.
    #[must_use]
    pub fn with_on_target(mut self, part: Option<Self>) -> Self {
        let Some(Self { findings, saved }) = part else { return self };
        self.findings.on_target = Some(findings.into());
        self.saved
            .extend(saved.into_iter().map(|state| SavedState { is_on_target: true, ..state }));
        self
    }
}

impl Default for Findings {
    fn default() -> Self {
        let (upper, floor) = (f64::INFINITY, (0.0, f64::NEG_INFINITY));
        Self {
            proof_version: PROOF_VERSION,
            predicted: None,
            output: None,
            on_target: None,
            upper,
            floor,
            attempts: SmallVec::new(),
        }
    }
}

impl Findings {
    /// Whether they come from today's proofs. If not, nothing in them or saved with them counts.
    pub fn is_current(&self) -> bool {
        self.proof_version == PROOF_VERSION
    }

    /// The attempts, by ascending radius.
    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// Those attempts, and then any about the sample's target.
    pub fn all_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().chain(self.on_target.iter().flat_map(|own| &own.attempts))
    }

    /// Adds an attempt, in place of any at the same radius.
    pub fn record(&mut self, attempt: Attempt) {
        self.attempts.retain(|earlier| earlier.eps != attempt.eps);
        let position = self.attempts.partition_point(|earlier| earlier.eps < attempt.eps);
        self.attempts.insert(position, attempt);
    }

    /// Records a failure for all the radii that are still open.
    pub fn fail(&mut self, radii: &[f64], cause: &str) {
        if self.is_finished(radii) {
            return;
        }
        self.on_target.iter_mut().for_each(|own| own.fail(radii, cause));
        for open in self.open(radii) {
            for index in open.clone().take(1).chain(open.last()) {
                self.record(Attempt::failed(radii[index], cause.to_owned()));
            }
        }
    }

    /// Forgets the failures, the unknowns that `settings` might settle, and the proofs that lack a
    /// certificate which they ask for, to try them again.
    pub fn reopen(&mut self, settings: &Settings) {
        self.on_target.iter_mut().for_each(|own| own.reopen(settings));
        self.attempts.retain(|attempt| !(settings.certificates && attempt.lacks_certificate()));
        self.attempts.retain(|Attempt { verdict, .. }| {
            verdict.shortfall().map_or(verdict.is_settled(), |(_, tried)| tried.covers(settings))
        });
    }

    /// Drops the certificates, and keeps the proofs.
    pub fn drop_certificates(&mut self) {
        self.on_target.iter_mut().for_each(|own| own.drop_certificates());
        self.attempts.iter_mut().for_each(|attempt| attempt.certificate = None);
    }

    /// Drops the counterexamples that the one at the smallest radius makes needless.
    pub fn prune(&mut self) {
        let smallest = self.smallest_refuted().map_or(f64::INFINITY, |refuted| refuted.eps);
        self.attempts.retain(|attempt| attempt.eps <= smallest);
    }

    /// The proof at the largest radius.
    pub fn largest_proved(&self) -> Option<&Attempt> {
        self.attempts.iter().rfind(|attempt| matches!(attempt.verdict, Verdict::Robust(_)))
    }

    /// The counterexample at the smallest radius.
    pub fn smallest_refuted(&self) -> Option<&Attempt> {
        self.attempts.iter().find(|attempt| matches!(attempt.verdict, Verdict::Vulnerable(_)))
    }

    /// The attempts from which every verdict and range at `radii` follows.
    pub fn decisive<'a>(&'a self, radii: &'a [f64]) -> impl Iterator<Item = &'a Attempt> {
        let is_range = |attempt: &&Attempt| {
            matches!(attempt.verdict, Verdict::Bounded(_))
                && radii.binary_search_by(|eps| eps.total_cmp(&(attempt.eps + 0.0))).is_ok()
        };
        let verdicts = self.largest_proved().into_iter().chain(self.smallest_refuted());
        verdicts.chain(self.attempts.iter().filter(is_range))
    }

    /// The attempt whose verdict holds at `eps`, or None while that task is open.
    pub fn answer(&self, eps: f64) -> Option<&Attempt> {
        let (below, rest) = self.attempts.split_at(self.attempts.partition_point(|a| a.eps < eps));
        let is_range =
            |own: &&Attempt| own.eps == eps && matches!(own.verdict, Verdict::Bounded(_));
        if let Some(range) = rest.first().filter(is_range) {
            return Some(range);
        }
        // A replayed counterexample outranks everything.
        if let Some(refuted) = self.smallest_refuted().filter(|refuted| refuted.eps <= eps) {
            return Some(refuted);
        }
        let proof = rest.iter().find(|attempt| matches!(attempt.verdict, Verdict::Robust(_)));
        let undecided =
            |a: &&Attempt| matches!(a.verdict, Verdict::Unknown(..) | Verdict::Error(_));
        proof.or_else(|| {
            let next = rest.first().filter(undecided)?;
            if next.eps == eps { Some(next) } else { below.last().filter(undecided) }
        })
    }

    /// The tightest known bounds on the smallest deciding score at `eps`.
    pub fn score_range(&self, eps: f64) -> (f64, f64) {
        let larger = self.attempts.iter().filter(|attempt| attempt.eps >= eps);
        let smaller = self.attempts.iter().filter(|attempt| attempt.eps <= eps);
        let floor = if eps <= self.floor.0 { self.floor.1 } else { f64::NEG_INFINITY };
        (
            larger.map(|attempt| attempt.lower).fold(floor, f64::max),
            smaller.map(|attempt| attempt.upper).fold(self.upper, f64::min),
        )
    }

    /// Splits `radii` into ascending runs that share an answer or have none, in time that barely
    /// depends on how many radii there are.
    pub fn runs(&self, radii: &[f64]) -> impl Iterator<Item = (Option<&Attempt>, Range<usize>)> {
        // The answer can only change at an attempt's radius.
        let around = |attempt: &Attempt| {
            let below = radii.partition_point(|&eps| eps < attempt.eps);
            [below, below + usize::from(radii.get(below) == Some(&attempt.eps))]
        };
        let mut start = 0;
        self.attempts.iter().flat_map(around).chain([radii.len()]).filter_map(move |end| {
            let run = start..end.max(start);
            start = run.end;
            (!run.is_empty()).then(|| (self.answer(radii[run.start]), run))
        })
    }

    /// Whether every one of `radii` has an answer.
    pub fn is_finished(&self, radii: &[f64]) -> bool {
        if self.on_target.as_ref().is_some_and(|own| !own.is_finished(radii)) {
            return false;
        }
        // Most samples have a single proof, at the largest radius.
        matches!(&self.attempts[..], [Attempt { eps, verdict: Verdict::Robust(_), .. }]
            if radii.last().is_some_and(|last| last <= eps))
            || self.runs(radii).all(|(answer, _)| answer.is_some())
    }

    /// The cause of the first failure, if there is one.
    pub fn failure(&self) -> Option<&str> {
        self.all_attempts().find_map(|attempt| match &attempt.verdict {
            Verdict::Error(cause) => Some(cause.as_str()),
            _ => None,
        })
    }

    /// The runs of `radii` that have no answer yet, ascending.
    pub fn open(&self, radii: &[f64]) -> Vec<Range<usize>> {
        self.runs(radii).filter_map(|(answer, run)| answer.is_none().then_some(run)).collect()
    }
}
