//! Labels of two classes that come from a probability or a threshold, and not from the vote.
//!
//! Such a label follows the model's one score. So [`LabelRule::apply`] finds the band of scores in
//! which the runtime's answer may change, and gives a model whose vote is the same outside it.
//!
//! Nothing is assumed to be monotone. The runtime's arithmetic is repeated on intervals of scores,
//! which are accepted from each end of the number line for as long as they have one certain label.

use serde::{Deserialize, Serialize};
use svmcert_common::{Calibration, Interval, Invalid, Model};

/// The most intervals tried from each end. Any that are left over only widen the band.
const MAX_INTERVALS: usize = 200_000;
/// The most stretches of one label that are looked for inside the band.
const MAX_STRETCHES: usize = 16;

/// How a model's users can turn its scores into labels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Labelling {
    /// What the model does if it is told nothing else.
    pub rule: LabelRule,
    /// How its score becomes a probability, if it has two classes and that can be verified.
    pub calibration: Option<Calibration>,
    /// The class whose probability a user's threshold is for.
    pub positive: usize,
}

/// What gives a label. Classes are positions in the model's list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case", deny_unknown_fields)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum LabelRule {
    /// The model's own [`Rule`](svmcert_common::Rule).
    #[default]
    Vote,
    /// The class with the larger probability, or the first in a tie.
    MostProbable,
    /// `class` if its probability is at least `threshold`.
    Probability { class: usize, threshold: f64 },
    /// `class` if the score, signed to be high for it, is at least `threshold`.
    Score { class: usize, threshold: f64 },
}

/// Why a rule cannot be verified, as a remark on the model.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum RuleError {
    #[error(
        "has {0} classes, and probabilities that are coupled or normalised over many classes \
         cannot be verified. Its vote can"
    )]
    ManyClasses(usize),
    #[error(
        "has no probabilities that can be verified. Those are a two-class LIBSVM or e1071 model's, \
         and those of scikit-learn's SVC(probability=True) and CalibratedClassifierCV"
    )]
    NoProbabilities,
    #[error(
        "gives every sample the label {0:?} under this decision, so there is nothing to verify"
    )]
    Constant(String),
    #[error("leaves the label of very high or very low scores to rounding under this decision")]
    NoBoundary,
    #[error("has an invalid decision: {0}")]
    Invalid(#[from] Invalid),
}

impl Labelling {
    /// Whether there is nothing but the vote.
    pub fn is_vote_only(&self) -> bool {
        self.rule == LabelRule::Vote && self.calibration.is_none()
    }

    /// Checks one that came from a file or a caller, for a model with this many classes.
    pub fn validate(&self, classes: usize) -> Result<(), Invalid> {
        if self.is_vote_only() {
            return Ok(());
        }
        let (class, threshold) = match self.rule {
            LabelRule::Vote | LabelRule::MostProbable => (0, 0.0),
            LabelRule::Probability { class, threshold } | LabelRule::Score { class, threshold } => {
                (class, threshold)
            }
        };
        if classes != 2 || class.max(self.positive) > 1 || !threshold.is_finite() {
            return Err(Invalid::Unsupported(
                "a decision without two classes and a finite threshold",
            ));
        }
        self.calibration.iter().try_for_each(Calibration::validate)
    }
}

impl LabelRule {
    /// Whether it needs a calibration.
    pub fn uses_probabilities(self) -> bool {
        matches!(self, Self::MostProbable | Self::Probability { .. })
    }

    /// Its name in a run's results.
    pub fn describe(self, classes: &[String]) -> String {
        let sentence = |class: usize, what, threshold: f64| {
            format!("class {} if its {what} is at least {}", classes[class], threshold + 0.0)
        };
        match self {
            Self::Vote => "vote".to_owned(),
            Self::MostProbable => "probability".to_owned(),
            Self::Probability { class, threshold } => sentence(class, "probability", threshold),
            Self::Score { class, threshold } => sentence(class, "score", threshold),
        }
    }

    /// The model whose vote gives this rule's labels.
    pub fn apply(
        self,
        model: &Model,
        calibration: Option<&Calibration>,
    ) -> Result<Model, RuleError> {
        if self == Self::Vote {
            return Ok(model.clone());
        } else if model.classes().len() > 2 {
            return Err(RuleError::ManyClasses(model.classes().len()));
        } else if model.is_ensemble() {
            return match self {
                Self::Probability { class: 0, threshold } => {
                    Ok(model.with_threshold(1.0 - threshold)?)
                }
                Self::Probability { threshold, .. } => Ok(model.with_threshold(threshold)?),
                Self::MostProbable => Ok(model.with_threshold(0.5)?),
                Self::Vote | Self::Score { .. } => {
                    Err(Invalid::Unsupported("a mean of scores").into())
                }
            };
        } else if self.uses_probabilities() && calibration.is_none() {
            return Err(RuleError::NoProbabilities);
        }
        let label = |scores| self.certain_label(scores, calibration);
        let [(below, low), (above, high)] = [-f64::MAX, f64::MAX]
            .map(|end| {
                label(Interval::point(end))
                    .map(|class| (class, reach(end, -end.signum(), class, label)))
            })
            .map(|side| side.unwrap_or((0, f64::NAN)));
        if low == f64::MAX {
            Err(RuleError::Constant(model.classes()[below].clone()))
        } else if below != above && low < high {
            Ok(model.with_boundary([low, high], &crossings([low, high], above, label), above)?)
        } else {
            Err(RuleError::NoBoundary)
        }
    }

    /// The label that the runtime gives all of these scores, if one is certain.
    fn certain_label(self, scores: Interval, calibration: Option<&Calibration>) -> Option<usize> {
        let side = |class: usize, values: Interval, threshold: f64| {
            let is_below = values.high < threshold;
            (is_below || values.low >= threshold).then(|| class ^ usize::from(is_below))
        };
        match self {
            Self::Vote => None,
            Self::Score { class, threshold } => {
                side(class, if class == 0 { scores } else { -scores }, threshold)
            }
            Self::Probability { class, threshold } => {
                side(class, calibration?.probabilities(scores)[class], threshold)
            }
            Self::MostProbable => {
                let [first, second] = calibration?.probabilities(scores);
                let is_second = second.low > first.high;
                (is_second || first.low >= second.high).then(|| usize::from(is_second))
            }
        }
    }
}

/// The scores between the ends of a band at which the label changes, to within rounding.
fn crossings(
    [low, high]: [f64; 2],
    above: usize,
    label: impl Fn(Interval) -> Option<usize>,
) -> Vec<f64> {
    let (mut found, mut at, mut class) = (Vec::new(), low, 1 - above);
    for _ in 0..MAX_STRETCHES {
        let steps = std::iter::successors(Some((high - low) * 1e-12), |step| Some(2.0 * step));
        let mut inside = steps.take(41).map(|step| at + step).take_while(|&score| score < high);
        let Some((score, next)) = inside.find_map(|s| Some((s, label(Interval::point(s))?))) else {
            break;
        };
        found.extend((next != class).then_some(at));
        (at, class) = (reach(score, 1.0, next, &label).min(high), next);
    }
    found.extend((class != above).then_some(at));
    found
}

/// The score up to which all have the label `class`, going up or down from `from`.
fn reach(
    from: f64,
    direction: f64,
    class: usize,
    label: impl Fn(Interval) -> Option<usize>,
) -> f64 {
    // Floats are counted in order, so halving a step ends at neighbouring ones.
    let last = i128::from(f64::MAX.to_bits());
    let score =
        |rank: i128| direction * f64::from_bits(rank.unsigned_abs() as u64).copysign(rank as f64);
    let start = i128::from(from.abs().to_bits()) * (direction * from).signum() as i128;
    let (mut rank, mut step) = (start, last);
    for _ in 0..MAX_INTERVALS {
        let next = (rank + step).min(last);
        if next == rank {
            break;
        } else if label(Interval::between(score(rank), score(next))) == Some(class) {
            (rank, step) = (next, (2 * step).min(last));
        } else {
            step /= 2;
        }
    }
    score(rank)
}
