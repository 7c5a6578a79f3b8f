//! h(z) = tanh z, for the sigmoid kernel.
//!
//! tanh z = 1 − 2 / (e²ᶻ + 1). With exp's 64 roundings its absolute error is under 40 roundings,
//! that of h′ = 1 − h² under 84, and that of h″ = −2hh′ under 256. All three are at most 1.

use pulp::Simd;

use super::{Convexity, Fourth, Jet, Shape, dot_product, exp, rough_ln};
use crate::algebra::simd::Pack;
use crate::domain::Frame;
use crate::objective::Objective;
use crate::ridge::Ridge;

/// atanh(1/√3), where h″ is least. Being a few roundings off moves h″ by their square.
const SECOND_MINIMUM: f64 = 0.658_478_948_462_408_4;
/// Just over 4/(3√3), the largest |h″|.
const LARGEST_SECOND: f64 = 0.769_800_358_92;

/// Past this mean width of the terms' intervals, they are flat at the domain's edge.
const WIDE: f64 = 8.0;

pub fn ridge<'a>(objective: &'a Objective<'_>, frame: Frame) -> Ridge<'a> {
    let ridge = dot_product::ridge(objective, frame);
    let widths: f64 = ridge.terms.high.iter().zip(&ridge.terms.low).map(|(h, l)| h - l).sum();
    Ridge { is_wide: widths > WIDE * objective.coefficients().len() as f64, ..ridge }
}

#[derive(Debug, Clone, Copy)]
pub struct Tanh;

impl Shape for Tanh {
    #[inline(always)]
    fn jet<S: Simd>(self, z: Pack<S>) -> Jet<S> {
        let one = z.constant(1.0);
        let value = one - z.constant(2.0) / (exp(z * 2.0) + 1.0);
        let slope = one - value * value;
        Jet { value, slope, second: value * slope * -2.0 }
    }

    #[inline(always)]
    fn magnitude<S: Simd>(self, low: Pack<S>, _high: Pack<S>) -> (Pack<S>, Pack<S>) {
        (low.constant(1.0), low.constant(1.0))
    }

    #[inline(always)]
    fn where_slope_is<S: Simd>(self, slope: Pack<S>) -> Pack<S> {
        let slope = slope.clamp(slope.constant(1e-200), slope.constant(1.0));
        let above_one = (-slope + 1.0).sqrt() + 1.0;
        rough_ln(above_one * above_one / slope) * 0.5
    }

    fn convexity(self) -> Convexity {
        Convexity::Left
    }

    #[inline(always)]
    fn touch<S: Simd>(self, depth: Pack<S>) -> Pack<S> {
        // asinh(depth) / 2 is right at both extremes. ln x is nearly 8(x^(1/16) − x^(−1/16)).
        let root = (depth + (depth * depth + 1.0).sqrt()).sqrt().sqrt().sqrt().sqrt();
        (root - depth.constant(1.0) / root) * 4.0
    }

    #[inline(always)]
    fn second_minimum<S: Simd>(self, w: Pack<S>) -> (Pack<S>, Pack<S>) {
        (
            w.if_positive(w.constant(SECOND_MINIMUM), w.constant(-SECOND_MINIMUM)),
            w.abs() * -LARGEST_SECOND,
        )
    }

    fn second_error(self) -> f64 {
        256.0 * f64::EPSILON
    }

    fn third_sign(self, z: f64) -> f64 {
        z.abs() - SECOND_MINIMUM
    }

    /// The fourth derivative is 8h(2 − 3h²)(1 − h²), which is under 4.09 and under 16|z|.
    fn higher(self, z: f64, low: f64, high: f64) -> (f64, f64, Fourth) {
        let square = z.tanh().powi(2);
        let most = (16.01 * low.abs().max(high.abs())).min(4.09);
        (2.0 * (1.0 - square) * (3.0 * square - 1.0), 16.0, Fourth::AtMost(most))
    }

    fn roundings(self) -> usize {
        1024
    }
}
