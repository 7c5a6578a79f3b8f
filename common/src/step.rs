//! One operation of a pipeline, in the same arithmetic as in the model's own runtime.
//!
//! Every step but normalising is monotone, rounding included. So running it on a box's two ends gives
//! a box that holds the image of every point. Normalising and curves may be computed in several ways,
//! so they are enclosed and not repeated.

use serde::{Deserialize, Serialize};

use crate::rounding::{Precision, TINY};
use crate::sparse::dense_dot;
use crate::{Bounds, Curve, Invalid, normalise};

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
    /// A rising function of each feature.
    Curves(Vec<Curve>),
}

/// What a box has to hold after a step.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Enclosing {
    /// Whether it also holds the result in real arithmetic.
    pub is_exact: bool,
    /// The least precision that a curve may be computed in.
    pub curves: Precision,
}

fn each<T: Copy>(point: &mut [f64], operands: &[T], operation: impl Fn(f64, T) -> f64) {
    point.iter_mut().zip(operands).for_each(|(x, &a)| *x = operation(*x, a));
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
            Self::Curves(curves) => {
                Invalid::check_count("curves in a step", features, curves.len())?;
                let parameters: Vec<f64> = curves.iter().map(|curve| curve.parameter()).collect();
                Invalid::check_finite("a curve's lambda", &parameters)
            }
            Self::RoundToSingle | Self::RoundToDigits(1..=17) | Self::Normalise { .. } => Ok(()),
            Self::RoundToDigits(digits) => {
                let (what, rule) = ("the number of digits", "from 1 to 17");
                Err(Invalid::OutOfRange { what, value: (*digits).into(), rule })
            }
        }
    }

    pub(crate) fn apply(&self, point: &mut [f64]) {
        self.apply_from(0, point);
    }

    /// What the step makes of a value in one column. It must not be [`Self::Normalise`].
    pub fn apply_to(&self, column: usize, value: f64) -> f64 {
        let mut point = [value];
        self.apply_from(column, &mut point);
        point[0]
    }

    /// Applies the step to the features from `first` on.
    fn apply_from(&self, first: usize, point: &mut [f64]) {
        match self {
            Self::Add(operands) => each(point, &operands[first..], |x, a| x + a),
            Self::Multiply(operands) => each(point, &operands[first..], |x, a| x * a),
            Self::Divide(operands) => each(point, &operands[first..], |x, a| x / a),
            Self::Clip(Bounds { low, high }) => {
                // A NaN must not be dropped.
                each(point, &low[first..], |x, low| if x < low { low } else { x });
                each(point, &high[first..], |x, high| if x > high { high } else { x });
            }
            Self::Curves(curves) => each(point, &curves[first..], |x, curve| curve.apply(x)),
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

    /// Makes a box hold what the step gives each of its points.
    pub(crate) fn apply_to_box(&self, bounds: &mut Bounds, how: Enclosing) {
        match *self {
            Self::Normalise { is_single } => normalise::enclose(bounds, Precision::of(is_single)),
            _ => self.enclose_from(0, [&mut bounds.low, &mut bounds.high], how),
        }
    }

    /// The same for the features from `first` on, and any step that does not normalise.
    pub(crate) fn enclose_from(&self, first: usize, [low, high]: [&mut [f64]; 2], how: Enclosing) {
        let Enclosing { is_exact, curves: precision } = how;
        if let Self::Curves(curves) = self {
            for ((low, high), curve) in low.iter_mut().zip(high).zip(&curves[first..]) {
                [*low, *high] = curve.enclose([*low, *high], precision, is_exact);
            }
            return;
        }
        self.apply_from(first, low);
        self.apply_from(first, high);
        for (low, high) in low.iter_mut().zip(high) {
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
            | Self::Normalise { .. }
            | Self::Curves(_) => value,
        }
    }

    /// Whether it is affine, but for rounding to f64 or f32.
    pub(crate) fn is_affine(&self) -> bool {
        matches!(self, Self::Add(_) | Self::Multiply(_) | Self::Divide(_) | Self::RoundToSingle)
    }

    /// Whether the step only rounds, so that real arithmetic has no such step.
    pub(crate) fn is_rounding(&self) -> bool {
        matches!(self, Self::RoundToSingle | Self::RoundToDigits(_))
    }

    pub(crate) fn undo(&self, point: &mut [f64]) {
        self.undo_from(0, point);
    }

    pub(crate) fn undo_from(&self, first: usize, point: &mut [f64]) {
        match self {
            Self::Add(operands) => each(point, &operands[first..], |x, a| x - a),
            Self::Multiply(operands) => each(point, &operands[first..], |x, a| x / a),
            Self::Divide(operands) => each(point, &operands[first..], |x, a| x * a),
            Self::Curves(curves) => each(point, &curves[first..], |x, curve| curve.undo(x)),
            Self::Clip(_)
            | Self::RoundToSingle
            | Self::RoundToDigits(_)
            | Self::Normalise { .. } => {}
        }
    }
}
