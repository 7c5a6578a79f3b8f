//! What a model does to a sample before its kernel sees it.
//!
//! Columns are chosen, then each goes through the same arithmetic as in the model's own runtime,
//! rounding included. Every such step is monotone, so running it on a box's two ends gives a box
//! that holds the image of every point. A projection, such as PCA, may follow.
//!
//! Normalising is the exception. Its sum may be in any order, so it is enclosed and not repeated.

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_FEATURES, MAX_STEPS};
use crate::rounding::{Precision, TINY};
use crate::sparse::dense_dot;
use crate::{Bounds, Invalid, SparseRows, normalise};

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
    /// x / ‖x‖₂, as in scikit-learn's `Normalizer`, which may leave a point near zero as it is. Such a
    /// point's label is in doubt.
    Normalise {
        /// Whether it is computed in f32.
        is_single: bool,
    },
}

/// A linear map, and the steps after it. Those are affine, or round to f32.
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
            Self::RoundToSingle | Self::RoundToDigits(1..=17) | Self::Normalise { .. } => Ok(()),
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
            Self::Normalise { is_single } => {
                let length = dense_dot(point, point).sqrt();
                if length >= 10.0 * Precision::of(*is_single).epsilon() {
                    point.iter_mut().for_each(|x| *x /= length);
                }
            }
        }
    }

    /// Makes a box hold what the step gives each of its points. If `is_exact`, it also holds the same
    /// in real arithmetic.
    pub(crate) fn apply_to_box(&self, bounds: &mut Bounds, is_exact: bool) {
        if let Self::Normalise { is_single } = *self {
            return normalise::enclose(bounds, Precision::of(is_single));
        }
        self.apply(&mut bounds.low);
        self.apply(&mut bounds.high);
        for (low, high) in bounds.low.iter_mut().zip(&mut bounds.high) {
            // A NaN must not be dropped.
            if *low > *high {
                std::mem::swap(low, high);
            }
            if is_exact {
                (*low, *high) = (low.next_down(), high.next_up());
            }
        }
    }

    /// The share of its result that an affine step may be off by, and what underflow may add.
    pub(crate) fn rounding(&self) -> (f64, f64) {
        match *self {
            Self::RoundToSingle => (f32::EPSILON.into(), 1e-44),
            Self::RoundToDigits(digits) => {
                (10_f64.powi(1 - i32::from(digits)) + f64::EPSILON, TINY)
            }
            _ => (f64::EPSILON, TINY),
        }
    }

    /// What the step does to a change of `value` in one feature, if it is affine but for rounding.
    pub(crate) fn scale(&self, feature: usize, value: f64) -> f64 {
        match self {
            Self::Multiply(operands) => value * operands[feature],
            Self::Divide(operands) => value / operands[feature],
            Self::Add(_)
            | Self::Clip(_)
            | Self::RoundToSingle
            | Self::RoundToDigits(_)
            | Self::Normalise { .. } => value,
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
            Self::Clip(_)
            | Self::RoundToSingle
            | Self::RoundToDigits(_)
            | Self::Normalise { .. } => {}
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
            Step::Clip(_) | Step::RoundToDigits(_) | Step::Normalise { .. } => {
                Err(Invalid::Unsupported(
                    "clipping, normalising or decimal rounding after a projection",
                ))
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

    /// Whether a step divides by the point's length.
    pub fn normalises(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Normalise { .. }))
    }

    pub(crate) fn select_box(&self, bounds: &Bounds) -> Bounds {
        Bounds { low: self.select(&bounds.low), high: self.select(&bounds.high) }
    }

    /// A box that holds [`Self::prepare`] of every point of `bounds`. If `is_exact`, it also holds
    /// the same in real arithmetic.
    pub(crate) fn prepare_box(&self, bounds: &Bounds, is_exact: bool) -> Bounds {
        let mut bounds = self.select_box(bounds);
        self.steps.iter().for_each(|step| step.apply_to_box(&mut bounds, is_exact));
        bounds.without_overflow()
    }

    /// Changes `sample` so that [`Self::prepare`] gives about `prepared`.
    pub(crate) fn restore(&self, mut prepared: Vec<f64>, sample: &mut [f64]) {
        for (at, step) in self.steps.iter().enumerate().rev() {
            step.undo(&mut prepared);
            if let Step::Normalise { .. } = step {
                let mut before = self.select(sample);
                self.steps[..at].iter().for_each(|step| step.apply(&mut before));
                normalise::undo(&mut prepared, &before);
            }
        }
        for (&column, value) in self.columns.iter().zip(prepared).filter(|(_, x)| x.is_finite()) {
            sample[column as usize] = value;
        }
    }
}
