//! Division by a point's length, as a runtime computes it.
//!
//! Rounding: a sum of k squares is within k roundings of itself in any order, and its root within half
//! as many. That holds where the length is long enough to be divided by, and its square cannot overflow.

use crate::neighbourhood::norm_slack;
use crate::rounding::Precision;
use crate::sparse::dense_dot;
use crate::{Bounds, Order};

/// A sparse row is divided however short it is, and a subnormal square can round down by a third.
const LARGEST_AFTER_UNDERFLOW: f64 = 1.5;

/// The share of itself that a result is off by, where this many features may not be zero.
pub fn error(precision: Precision, features: usize) -> f64 {
    let roundings = features as f64;
    (0.5 * roundings + 4.0) * precision.unit(roundings + 8.0) + norm_slack(features)
}

/// Whether every point with a length in this range is divided by it.
pub fn is_divided(precision: Precision, [least, most]: [f64; 2]) -> bool {
    least > 20.0 * precision.epsilon() && most < 0.5 * precision.largest.sqrt()
}

/// Makes a box hold the result at each of its points.
pub fn enclose(Bounds { low, high }: &mut Bounds, precision: Precision) {
    let ends = || low.iter().zip(high.iter());
    let least = Order::Two.norm(ends().map(|(low, high)| low.max(-high).max(0.0)));
    let most =
        Order::Two.norm(ends().map(|(low, high)| low.abs() + (high.abs() - low.abs()).max(0.0)));
    let error = error(precision, ends().filter(|&(&low, &high)| low != 0.0 || high != 0.0).count());
    let (is_divided, has_overflowed) =
        (is_divided(precision, [least, most]), ends().any(|(low, high)| !(low - high).is_finite()));
    let ceiling = |end: f64| match end {
        _ if has_overflowed => f64::NAN,
        0.0 => 0.0,
        _ if !is_divided => f64::from(end > 0.0) * (LARGEST_AFTER_UNDERFLOW + error),
        _ if end > 0.0 => (end / least).min(1.0) * (1.0 + error) + precision.floor,
        _ => (end / most * (1.0 - error) + precision.floor).min(0.0),
    };
    for (low, high) in low.iter_mut().zip(high) {
        (*low, *high) = (-ceiling(-*low), ceiling(*high));
    }
}

/// Moves a unit vector along its ray, to where that is nearest to `sample`.
pub fn undo(point: &mut [f64], sample: &[f64]) {
    let nearest = dense_dot(point, sample) / dense_dot(point, point);
    // Past a right angle the nearest point is zero, which has no direction.
    let length = nearest.max(1e-3 * dense_dot(sample, sample).sqrt());
    point.iter_mut().for_each(|x| *x *= length);
}
