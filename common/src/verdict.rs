//! The outcome of one (sample, ε) task.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::invalid::validated_serde;
use crate::rounding::LowerBound;
use crate::{
    Band, Evaluator, Invalid, Neighbourhood, OutputRange, Runtime, Score, Settings, SparsePoint,
    StoredPoint,
};

/// A positive lower bound on the deciding score over a region, net of all rounding.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Proof {
    margin: LowerBound,
}
validated_serde!(Proof);

impl Proof {
    /// The proof, if the bound is above zero.
    pub fn new(margin: LowerBound) -> Option<Self> {
        margin.is_positive().then_some(Self { margin })
    }

    /// A proof that was stored or received. Only its margin is known, so it is taken on trust.
    pub fn trusted(margin: f64) -> Option<Self> {
        Self::new(LowerBound::trusted(margin))
    }

    /// The bound.
    pub fn margin(self) -> f64 {
        self.margin.get()
    }

    fn validate(&self) -> Result<(), Invalid> {
        let (what, value, rule) = ("a proof's margin", self.margin.get(), "above 0");
        Self::new(self.margin).map(drop).ok_or(Invalid::OutOfRange { what, value, rule })
    }
}

/// A point of a region that breaks the property, as by getting another label than the sample.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Counterexample {
    point: StoredPoint,
}

impl Counterexample {
    /// Replays a point through the model. Returns each pair's score there, and the counterexample
    /// if the point is in `inner` and the model's runtime cannot give it the class `predicted`.
    pub fn replay(
        evaluator: &Evaluator,
        inner: &Neighbourhood,
        predicted: usize,
        point: &[f64],
    ) -> Option<(Vec<Score>, Option<Self>)> {
        let scores = inner.contains(point).then(|| evaluator.scores(point))?;
        let model = evaluator.model();
        let changed = if model.parts().runtime == Runtime::Libsvm {
            model.vote(scores.iter().map(|score| score.value)) != predicted
        } else {
            model.standings(&scores).certainly_loses(predicted)
        };
        Some((scores, changed.then(|| Self { point: StoredPoint::Dense(point.to_vec()) })))
    }

    /// The same for a regressor. Returns at least the margin by which the output there is in `band`,
    /// and the counterexample if the model's runtime cannot give an output in it.
    pub fn replay_output(
        evaluator: &Evaluator,
        inner: &Neighbourhood,
        band: &Band,
        point: &[f64],
    ) -> Option<(f64, Option<Self>)> {
        let margin = inner.contains(point).then(|| band.margin_ceiling(evaluator.output(point)))?;
        Some((margin, (margin < 0.0).then(|| Self { point: StoredPoint::Dense(point.to_vec()) })))
    }

    /// The same point, kept without its zeros.
    #[must_use]
    pub fn sparse(self) -> Self {
        Self { point: StoredPoint::Sparse(SparsePoint::from_dense(&self.point()).into()) }
    }

    /// A point that was stored or received, and has not been replayed here. See [`Self::holds`].
    pub fn unchecked(point: StoredPoint) -> Self {
        Self { point }
    }

    /// Whether a counterexample from elsewhere survives [`Self::replay`].
    pub fn holds(&self, evaluator: &Evaluator, inner: &Neighbourhood, predicted: usize) -> bool {
        matches!(Self::replay(evaluator, inner, predicted, &self.point()), Some((_, Some(_))))
    }

    /// Whether one from elsewhere survives [`Self::replay_output`].
    pub fn leaves(&self, evaluator: &Evaluator, inner: &Neighbourhood, band: &Band) -> bool {
        matches!(Self::replay_output(evaluator, inner, band, &self.point()), Some((_, Some(_))))
    }

    /// The point, in the data's units.
    pub fn point(&self) -> Cow<'_, [f64]> {
        self.point.to_dense()
    }

    /// The same, as it is kept.
    pub fn stored(&self) -> &StoredPoint {
        &self.point
    }
}

/// Why a task stayed unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// The method's bounds can rise no further.
    Gap,
    /// The work or step limit was reached.
    Budget,
    /// The time limit was reached.
    Timeout,
    /// The least score is within the runtime's rounding of zero.
    Rounding,
}

impl Reason {
    /// The name in output files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gap => "gap",
            Self::Budget => "budget",
            Self::Timeout => "timeout",
            Self::Rounding => "rounding",
        }
    }
}

/// What is known of a region.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    /// Every point keeps the property, such as the sample's predicted label.
    Robust(Proof),
    /// This point does not.
    Vulnerable(Counterexample),
    /// Neither was shown under these settings.
    Unknown(Reason, Settings),
    /// The task failed, with the cause.
    Error(String),
    /// The outputs lie in this range. It answers for its own radius alone.
    Bounded(Box<OutputRange>),
}

impl Verdict {
    /// The name in output files.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Robust(_) => "robust",
            Self::Vulnerable(_) => "vulnerable",
            Self::Unknown(..) => "unknown",
            Self::Error(_) => "error",
            Self::Bounded(_) => "bounded",
        }
    }

    /// Why it falls short of what was asked, and the settings that left it so.
    pub fn shortfall(&self) -> Option<(Reason, &Settings)> {
        match self {
            Self::Unknown(reason, tried) => Some((*reason, tried)),
            Self::Bounded(range) => {
                range.shortfall.as_ref().map(|(reason, tried)| (*reason, tried))
            }
            Self::Robust(_) | Self::Vulnerable(_) | Self::Error(_) => None,
        }
    }

    /// Whether no further effort could improve on it.
    pub fn is_settled(&self) -> bool {
        self.shortfall().is_none() && !matches!(self, Self::Error(_))
    }
}

/// A technique, in order of cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rung {
    /// One batched first-order step in single precision.
    Screen,
    /// The first-order dual.
    FirstOrder,
    /// The search for a counterexample.
    Attack,
    /// The second-order dual.
    SecondOrder,
    /// The same, with the terms' cubic parts bounded together.
    ThirdOrder,
    /// Branch and bound.
    Branch,
    /// Subgradient ascent on the layer-by-layer dual.
    Subgradient,
}

impl Rung {
    /// The name in output files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Screen => "screen",
            Self::FirstOrder => "first-order",
            Self::Attack => "attack",
            Self::SecondOrder => "second-order",
            Self::ThirdOrder => "third-order",
            Self::Branch => "branch",
            Self::Subgradient => "subgradient",
        }
    }
}

/// The result of solving one sample at one radius.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// The radius.
    pub eps: f64,
    /// The verdict.
    pub verdict: Verdict,
    /// The dearest technique used.
    pub rung: Rung,
    /// At most the smallest deciding score in the region. May be −∞.
    pub lower: f64,
    /// At least the smallest deciding score in the region. May be +∞.
    pub upper: f64,
    /// The dual steps taken.
    pub steps: u64,
    /// The choices from which a checker can work a proof or a range out again.
    pub certificate: Option<Arc<[u8]>>,
}

impl Attempt {
    /// A task that failed.
    pub fn failed(eps: f64, cause: String) -> Self {
        let (lower, upper) = (f64::NEG_INFINITY, f64::INFINITY);
        let (verdict, rung) = (Verdict::Error(cause), Rung::Screen);
        Self { eps, verdict, rung, lower, upper, steps: 0, certificate: None }
    }

    /// Whether it claims something of a whole region, which only a certificate can confirm.
    pub fn is_proof(&self) -> bool {
        matches!(self.verdict, Verdict::Robust(_) | Verdict::Bounded(_))
    }

    /// Its certificate, if it is a proof that has one. The screen makes no choices, so its is empty.
    pub fn certificate(&self) -> Option<&[u8]> {
        // A task that only inherits proofs has that rung too, but takes no step.
        let implied = (self.rung == Rung::Screen && self.steps > 0).then_some(&[][..]);
        self.certificate.as_deref().or(implied).filter(|_| self.is_proof())
    }

    /// Whether it is a proof with no certificate.
    pub fn lacks_certificate(&self) -> bool {
        self.is_proof() && self.certificate().is_none()
    }
}
