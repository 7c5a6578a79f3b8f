//! Plain interval arithmetic for RBF, which beats the duals on a box much wider than the kernel.
//!
//! Each positive term is taken at the box's farthest point from its vector, and each negative term
//! at the nearest.
//!
//! Rounding: a squared distance is a sum of terms that total at most 3(‖s‖ + ‖x‖)², and the kernel
//! is at most 1, with slope at most 1 in its exponent.

use svmcert_common::rounding::{ErrorBound, LIBM_ROUNDINGS, LowerBound, norm_from_squares};
use svmcert_common::{Bounds, Vector};

use crate::meter::Meter;
use crate::objective::Objective;

/// The objective must have no metric.
pub fn bound(objective: &Objective<'_>, bounds: &Bounds, meter: &mut Meter) -> LowerBound {
    meter.charge(3 * objective.pass_work());
    let (gamma, norm) = (objective.kernel().gamma(), norm_from_squares(bounds.square_norm()));
    let square = |farthest: bool, feature: usize, value: f64| {
        let (below, above) = (bounds.low[feature] - value, value - bounds.high[feature]);
        if farthest { below.min(above) } else { below.max(above).max(0.0) }.powi(2)
    };
    let from_zero = [false, true]
        .map(|farthest| (0..bounds.low.len()).map(|j| square(farthest, j, 0.0)).sum::<f64>());
    let (mut sum, mut magnitude) = (objective.bias(), objective.bias().abs());
    for (Vector { row: vector, norm: vector_norm, .. }, &a) in
        objective.vectors().zip(objective.coefficients())
    {
        let change = |(j, value)| square(a > 0.0, j, value) - square(a > 0.0, j, 0.0);
        let distance = from_zero[usize::from(a > 0.0)] + vector.iter().map(change).sum::<f64>();
        sum += a * (-gamma * distance.max(0.0)).exp();
        magnitude += a.abs() * (1.0 + gamma * (3.0 * (vector_norm + norm).powi(2)));
    }
    let roundings = bounds.low.len() + objective.coefficients().len() + 2 * LIBM_ROUNDINGS;
    LowerBound::new(sum, ErrorBound::double(roundings, magnitude))
}
