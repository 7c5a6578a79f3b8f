//! What a model does to a sample before its kernel sees it.
//!
//! Columns are chosen, then each goes through the same arithmetic as in the model's own runtime,
//! rounding included. Every such step is monotone, so running it on a box's two ends gives a box
//! that holds the image of every point. A projection, such as PCA, may follow.

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_FEATURES, MAX_STEPS};
use crate::{Bounds, Invalid, SparseRows};

/// One operation on every feature, with an operand for each.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// x + a. Subtracting is adding the negation, bit for bit.
    Add(Vec<f64>),
    /// x × a
    Multiply(Vec<f64>),
    /// x / a, where a is not zero.
    Divide(Vec<f64>),
    /// The nearest value in an interval, whose ends may be infinite.
    Clip(Bounds),
    /// The nearest f32. An f32 operation is the f64 one and then this.
    RoundToSingle,
    /// The nearest number with this many significant decimal digits, from 1 to 17.
    RoundToDigits(u8),
}

/// A linear map, and the steps after it. Those cannot be [`Step::Clip`] or [`Step::RoundToDigits`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Projection {
    /// A row for each output.
    pub matrix: SparseRows,
    /// Applied to the outputs.
    pub steps: Vec<Step>,
}

/// The way from a sample to the kernel's input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pipeline {
    /// The sample's feature that each column starts from. Its other features are ignored.
    pub columns: Vec<u32>,
    /// Applied to the columns, in order.
    pub steps: Vec<Step>,
    /// Applied last.
    pub projection: Option<Projection>,
}

impl Step {
    pub(crate) fn validate(&self, features: usize) -> Result<(), Invalid> {
        match self {
            Self::Divide(divisors) if divisors.contains(&0.0) => {
                Err(Invalid::OutOfRange { what: "a divisor", value: 0.0, rule: "another number" })
            }
            Self::Add(operands) | Self::Multiply(operands) | Self::Divide(operands) => {
                Invalid::check_count("operands in a step", features, operands.len())?;
                Invalid::check_finite("an operand in a step", operands)
            }
            Self::Clip(bounds) => bounds.validate(features),
            Self::RoundToSingle | Self::RoundToDigits(1..=17) => Ok(()),
            Self::RoundToDigits(digits) => {
                let (what, rule) = ("the number of digits", "from 1 to 17");
                Err(Invalid::OutOfRange { what, value: (*digits).into(), rule })
            }
        }
    }

    pub(crate) fn apply(&self, point: &mut [f64]) {
        match self {
            Self::Add(operands) => point.iter_mut().zip(operands).for_each(|(x, a)| *x += a),
            Self::Multiply(operands) => point.iter_mut().zip(operands).for_each(|(x, a)| *x *= a),
            Self::Divide(operands) => point.iter_mut().zip(operands).for_each(|(x, a)| *x /= a),
            Self::Clip(bounds) => bounds.clamp(point),
            Self::RoundToSingle => point.iter_mut().for_each(|x| *x = f64::from(*x as f32)),
            Self::RoundToDigits(digits) => {
                for x in point.iter_mut().filter(|x| **x != 0.0) {
                    *x = format!("{x:.*e}", usize::from(*digits) - 1).parse().unwrap_or(*x);
                }
            }
        }
    }

    /// What the step does to a change of `value` in one feature, rounding and clipping aside.
    pub(crate) fn scale(&self, feature: usize, value: f64) -> f64 {
        match self {
            Self::Multiply(operands) => value * operands[feature],
            Self::Divide(operands) => value / operands[feature],
            Self::Add(_) | Self::Clip(_) | Self::RoundToSingle | Self::RoundToDigits(_) => value,
        }
    }

    /// Whether the step only rounds, so that real arithmetic has no such step.
    pub(crate) fn is_rounding(&self) -> bool {
        matches!(self, Self::RoundToSingle | Self::RoundToDigits(_))
    }

    pub(crate) fn undo(&self, point: &mut [f64]) {
        match self {
            Self::Add(operands) => point.iter_mut().zip(operands).for_each(|(x, a)| *x -= a),
            Self::Multiply(operands) => point.iter_mut().zip(operands).for_each(|(x, a)| *x /= a),
            Self::Divide(operands) => point.iter_mut().zip(operands).for_each(|(x, a)| *x *= a),
            Self::Clip(_) | Self::RoundToSingle | Self::RoundToDigits(_) => {}
        }
    }
}

impl Pipeline {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_limit("features", self.columns.len().max(self.inputs()), MAX_FEATURES)?;
        Invalid::check_limit("steps", self.steps.len(), MAX_STEPS)?;
        self.steps.iter().try_for_each(|step| step.validate(self.columns.len()))?;
        let Some(Projection { matrix, steps }) = &self.projection else { return Ok(()) };
        Invalid::check_limit("features in a projection", matrix.width(), self.columns.len())?;
        Invalid::check_limit("features", matrix.len(), MAX_FEATURES)?;
        Invalid::check_limit("steps", steps.len(), MAX_STEPS)?;
        steps.iter().try_for_each(|step| match step {
            Step::Clip(_) | Step::RoundToDigits(_) => {
                Err(Invalid::Unsupported("clipping or decimal rounding after a projection"))
            }
            _ => step.validate(matrix.len()),
        })
    }

    /// How many features a sample needs.
    pub fn inputs(&self) -> usize {
        self.columns.iter().max().map_or(0, |&last| last as usize + 1)
    }

    /// How many features the kernel gets.
    pub fn outputs(&self) -> usize {
        self.projection.as_ref().map_or(self.columns.len(), |projection| projection.matrix.len())
    }

    fn select(&self, sample: &[f64]) -> Vec<f64> {
        self.columns.iter().map(|&column| sample[column as usize]).collect()
    }

    /// The columns of a sample after the steps, and before any projection.
    pub(crate) fn prepare(&self, sample: &[f64]) -> Vec<f64> {
        let mut point = self.select(sample);
        self.steps.iter().for_each(|step| step.apply(&mut point));
        point
    }

    /// The kernel's input for a sample.
    pub fn apply(&self, sample: &[f64]) -> Vec<f64> {
        let prepared = self.prepare(sample);
        let Some(Projection { matrix, steps }) = &self.projection else { return prepared };
        let mut point: Vec<f64> = matrix.iter().map(|row| row.dot(&prepared)).collect();
        steps.iter().for_each(|step| step.apply(&mut point));
        point
    }

    /// A box that holds [`Self::prepare`] of every point of `bounds`. If `is_exact`, it also holds
    /// the same in real arithmetic.
    pub(crate) fn prepare_box(&self, bounds: &Bounds, is_exact: bool) -> Bounds {
        let (mut low, mut high) = (self.select(&bounds.low), self.select(&bounds.high));
        for step in &self.steps {
            step.apply(&mut low);
            step.apply(&mut high);
            for (low, high) in low.iter_mut().zip(&mut high).filter(|_| is_exact) {
                (*low, *high) = (low.min(*high).next_down(), low.max(*high).next_up());
            }
        }
        for (low, high) in low.iter_mut().zip(&mut high) {
            let is_finite = low.is_finite() && high.is_finite();
            (*low, *high) =
                if is_finite { (low.min(*high), low.max(*high)) } else { (f64::MIN, f64::MAX) };
        }
        Bounds { low, high }
    }

    /// Changes `sample` so that [`Self::prepare`] gives about `prepared`.
    pub(crate) fn restore(&self, mut prepared: Vec<f64>, sample: &mut [f64]) {
        self.steps.iter().rev().for_each(|step| step.undo(&mut prepared));
        for (&column, value) in self.columns.iter().zip(prepared).filter(|(_, x)| x.is_finite()) {
            sample[column as usize] = value;
        }
    }
}
