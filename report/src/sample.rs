//! One sample's answer at each of the job's radii, from its few attempts.

use std::ops::Range;

use serde::Serialize;
use smallvec::SmallVec;
use svmcert_common::{Attempt, End, Findings, OutputRange, StoredPoint, Verdict};

use crate::Cell;

/// The verdict of a task that has no answer yet.
const PENDING: &str = "pending";

/// Consecutive radii that share an answer, or are all pending.
#[derive(Debug)]
pub(crate) struct AnswerRange<'a> {
    pub radii: Range<usize>,
    pub answer: Option<&'a Attempt>,
}

/// Most samples have few.
pub(crate) type AnswerRanges<'a> = SmallVec<[AnswerRange<'a>; 3]>;

impl<'a> AnswerRange<'a> {
    pub fn all(findings: &'a Findings, radii: &[f64]) -> AnswerRanges<'a> {
        findings.runs(radii).map(|(answer, radii)| Self { radii, answer }).collect()
    }

    pub fn verdict(&self) -> Option<&'a Verdict> {
        self.answer.map(|attempt| &attempt.verdict)
    }

    /// Whether the whole region agrees with the label, where `correct` says if the sample does.
    pub fn is_certified(&self, correct: Option<bool>) -> Option<bool> {
        match (self.verdict(), correct) {
            (Some(Verdict::Robust(_)), Some(true)) => Some(true),
            (Some(Verdict::Vulnerable(_)), _) | (_, Some(false)) => Some(false),
            _ => None,
        }
    }

    /// Why the answer is `unknown` or `error`, or a range that misses its tolerance.
    pub fn reason(&self) -> Option<&'a str> {
        match self.verdict()? {
            Verdict::Error(cause) => Some(cause),
            verdict => verdict.shortfall().map(|(reason, _)| reason.name()),
        }
    }
}

/// What a model predicts for a sample.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub(crate) enum Predicted<'a> {
    Class(&'a str),
    Output(f64),
}

impl<'a> Predicted<'a> {
    pub fn cell(self) -> Cell<'a> {
        match self {
            Self::Class(class) => Cell::Text(class),
            Self::Output(output) => Cell::Number(output),
        }
    }
}

/// What the files say about one sample of one classifier.
#[derive(Debug)]
pub(crate) struct SampleResult<'a, 'f> {
    /// The classifier's name, and its position in the job.
    pub classifier: &'a str,
    pub position: usize,
    pub number: u32,
    /// Its cells in the columns of `--id-column` and `--group-by`.
    pub id: Option<&'f str>,
    pub group: Option<&'f str>,
    pub label: &'a str,
    pub predicted: Option<Predicted<'a>>,
    /// The class that its label names or, in data without labels, the predicted one.
    pub class: Option<usize>,
    /// None while that is not known.
    pub correct: Option<bool>,
    pub answers: Answers<'f>,
}

/// One sample's answer at each of a job's radii.
#[derive(Debug)]
pub struct Answers<'a> {
    pub(crate) findings: &'a Findings,
    radii: &'a [f64],
    pub(crate) runs: AnswerRanges<'a>,
    /// The same for [`Findings::on_target`].
    pub(crate) on_target: Option<AnswerRanges<'a>>,
}

/// The answer at one radius.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "these are the columns of `results.csv`")]
pub struct TaskAnswer<'a> {
    pub eps: f64,
    pub verdict: &'static str,
    pub reason: Option<&'a str>,
    pub method: Option<&'static str>,
    pub lower: f64,
    pub upper: f64,
    pub steps: u64,
    pub is_refuted: bool,
}

/// The range at one radius.
#[derive(Debug, Clone, Copy)]
pub struct RangeAnswer<'a> {
    /// The radius.
    pub eps: f64,
    /// None if its task failed or is pending.
    pub range: Option<&'a OutputRange>,
    /// Why there is none, or why it misses the tolerance.
    pub reason: Option<&'a str>,
}

impl RangeAnswer<'_> {
    /// `lower`, `least`, `greatest` and `upper`.
    pub fn values(&self) -> [Option<f64>; 4] {
        let [lower, upper] =
            self.range.map_or([f64::NEG_INFINITY, f64::INFINITY], |own| own.proved);
        let [least, greatest] = End::BOTH.map(|end| self.range?.attained(end));
        [Some(lower), least, greatest, Some(upper)]
    }
}

impl<'a> Answers<'a> {
    /// The answers that the findings give at ascending radii.
    pub fn new(findings: &'a Findings, radii: &'a [f64]) -> Self {
        let on_target = findings.on_target.as_ref().map(|own| AnswerRange::all(own, radii));
        Self { findings, radii, runs: AnswerRange::all(findings, radii), on_target }
    }

    /// The ranges of a run of `bounds`, by ascending radius.
    pub fn ranges(&self) -> impl Iterator<Item = RangeAnswer<'a>> {
        self.runs.iter().flat_map(move |run| {
            let (range, reason) = match run.verdict() {
                Some(Verdict::Bounded(range)) => (Some(&**range), run.reason()),
                _ => (None, run.reason().or(Some(PENDING))),
            };
            self.radii[run.radii.clone()].iter().map(move |&eps| RangeAnswer { eps, range, reason })
        })
    }

    /// At each radius, whether every output of the region agrees with the label: `yes`, `no` or
    /// `unknown`. `correct` says whether the sample's own does.
    pub fn certified(&self, correct: Option<bool>) -> impl Iterator<Item = &'static str> {
        self.on_target.as_ref().unwrap_or(&self.runs).iter().flat_map(move |run| {
            let word = match run.is_certified(correct) {
                Some(true) => "yes",
                Some(false) => "no",
                None => "unknown",
            };
            run.radii.clone().map(move |_| word)
        })
    }

    /// The answers, by ascending radius.
    pub fn tasks(&self) -> impl Iterator<Item = TaskAnswer<'a>> {
        self.runs.iter().flat_map(move |run| {
            let solved = run.answer.filter(|answer| !matches!(answer.verdict, Verdict::Error(_)));
            self.radii[run.radii.clone()].iter().map(move |&eps| {
                let (lower, upper) = self.findings.score_range(eps);
                TaskAnswer {
                    eps,
                    verdict: run.verdict().map_or(PENDING, Verdict::name),
                    reason: run.reason(),
                    method: solved.map(|attempt| attempt.rung.name()),
                    lower,
                    upper,
                    steps: run.answer.filter(|own| own.eps == eps).map_or(0, |own| own.steps),
                    is_refuted: matches!(run.verdict(), Some(Verdict::Vulnerable(_))),
                }
            })
        })
    }

    /// The counterexample that answers the largest radii, and the radius that it was found at.
    pub fn counterexample(&self) -> Option<(f64, &'a StoredPoint)> {
        match self.runs.last()?.answer? {
            Attempt { eps, verdict: Verdict::Vulnerable(found), .. } => {
                Some((*eps, found.stored()))
            }
            _ => None,
        }
    }

    /// The smallest of the job's radii that the counterexample answers.
    pub(crate) fn first_refuted(&self) -> Option<f64> {
        let run =
            self.runs.iter().find(|run| matches!(run.verdict(), Some(Verdict::Vulnerable(_))));
        run.map(|run| self.radii[run.radii.start])
    }

    /// The largest radius with a proof and no counterexample.
    pub fn largest_proved(&self) -> Option<f64> {
        let refuted = self.findings.smallest_refuted().map_or(f64::INFINITY, |found| found.eps);
        self.findings.largest_proved().map(|proof| proof.eps).filter(|&eps| eps < refuted)
    }

    /// Why some radii are undecided: a failure, else that work remains, else the first reason.
    pub fn gap_reason(&self) -> Option<&'a str> {
        let failed = self.runs.iter().find(|run| matches!(run.verdict(), Some(Verdict::Error(_))));
        let pending = self.runs.iter().any(|run| run.answer.is_none()).then_some(PENDING);
        failed
            .and_then(AnswerRange::reason)
            .or(pending)
            .or_else(|| self.runs.iter().find_map(AnswerRange::reason))
    }
}
