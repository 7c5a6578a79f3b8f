//! A regressor's output: its score, after the steps that undo the scaling of the targets.
//!
//! No step decreases. So running the steps on the ends of an interval, and moving each end out by
//! one unit in the last place each time, holds the runtime's result and that of real arithmetic.

use crate::limits::MAX_STEPS;
use crate::{Evaluator, Invalid, Model, Runtime, Score, Step};

/// A regressor's output at a point.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Output {
    /// The score, before any steps.
    pub score: f64,
    /// The output as it is computed here.
    pub value: f64,
    /// At most the runtime's output. May be −∞.
    pub low: f64,
    /// At least the runtime's output. May be +∞.
    pub high: f64,
}

impl Output {
    /// Whether another machine could have computed `value` in place of [`Self::value`].
    pub fn may_be(self, value: f64) -> bool {
        let (below, above) = (self.value - self.low, self.high - self.value);
        let is_outside = value < self.low - below || value > self.high + above;
        !is_outside && value.is_nan() == self.value.is_nan()
    }
}

/// One end of a range of outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs, reason = "the names say it")]
pub enum End {
    Lower,
    Upper,
}

impl End {
    /// Both, in the order of the arrays that they index.
    pub const BOTH: [Self; 2] = [Self::Lower, Self::Upper];

    /// The factor that turns this end into a minimum.
    pub fn sign(self) -> f64 {
        if self == Self::Lower { 1.0 } else { -1.0 }
    }

    /// The next number outward.
    fn widen(self, value: f64) -> f64 {
        if self == Self::Lower { value.next_down() } else { value.next_up() }
    }
}

pub(crate) fn validate(steps: &[Step]) -> Result<(), Invalid> {
    Invalid::check_limit("steps", steps.len(), MAX_STEPS)?;
    steps.iter().try_for_each(|step| {
        step.validate(1)?;
        match step {
            Step::Multiply(by) | Step::Divide(by) if by[0] <= 0.0 => {
                let (what, rule) = ("a factor on the output", "above 0");
                Err(Invalid::OutOfRange { what, value: by[0], rule })
            }
            _ if !step.is_affine() => {
                Err(Invalid::Unsupported("a step on the output that is not affine"))
            }
            _ => Ok(()),
        }
    })
}

fn after(step: &Step, value: f64) -> f64 {
    let mut point = [value];
    step.apply(&mut point);
    point[0]
}

impl Model {
    /// One end of the outputs of the scores that lie within that end, `score`.
    pub fn output_end(&self, end: End, score: f64) -> f64 {
        let steps = self.parts().output.iter();
        let output = steps.fold(end.widen(score), |value, step| {
            // An f32 step is rounded once by the runtime, and twice here, with the same result.
            if step.is_rounding() { after(step, value) } else { end.widen(after(step, value)) }
        });
        if output.is_finite() { output } else { -end.sign() * f64::INFINITY }
    }

    /// About how far the output moves for each unit of the score.
    pub fn output_gain(&self) -> f64 {
        self.parts().output.iter().fold(1.0, |gain, step| step.scale(0, gain))
    }

    /// A score that puts that end of the outputs just inside `limit`. Only tightness depends on it.
    pub fn score_inside(&self, end: End, limit: f64) -> f64 {
        let mut guess = [limit];
        self.parts().output.iter().rev().for_each(|step| step.undo(&mut guess));
        let ([mut score], sign) = (guess, end.sign());
        let mut step = f64::EPSILON * score.abs().max(limit.abs() / self.output_gain()) + 1e-300;
        while sign * self.output_end(end, score) <= sign * limit && score.is_finite() {
            (score, step) = (score + sign * step, 2.0 * step);
        }
        score + 2.0 * sign * step
    }
}

impl Evaluator {
    /// A regressor's output at a sample.
    pub fn output(&self, sample: &[f64]) -> Output {
        let (model, Score { value: score, mut error }) = (self.model(), self.scores(sample)[0]);
        // That counts the runtime's rounding again for ours, which in f64 is far less than f32's.
        if model.parts().runtime == Runtime::Single && error.is_finite() {
            error -= 0.99 * self.tolerance_at(0, &self.prepare(sample)).get();
        }
        let [low, high] = End::BOTH.map(|end| model.output_end(end, score - end.sign() * error));
        let value = model.parts().output.iter().fold(score, |value, step| after(step, value));
        Output { score, value, low, high }
    }
}
