//! h(z) = zᵈ, for the polynomial and linear kernels.
//!
//! Repeated squaring makes fewer than d roundings.

use pulp::Simd;

use svmcert_common::rounding::TINY;

use super::{Convexity, Fourth, Jet, Minorants, Shape, dot_product, exp, projective, rough_ln};
use crate::algebra::simd::Pack;
use crate::bound::second_order;
use crate::domain::Frame;
use crate::objective::Objective;
use crate::ridge::Ridge;
use crate::workspace::Workspace;

/// The common factor needs a matrix of the features, so a ridge with many more features than terms
/// goes without.
pub fn ridge<'a>(
    objective: &'a Objective<'_>,
    degree: u32,
    (frame, minorants): (Frame, Minorants),
    work: &mut Workspace<'_>,
) -> Ridge<'a> {
    let plain = dot_product::ridge(objective, frame);
    // At degree 2, parabolas are exact without it.
    let least_degree = if minorants == Minorants::Lines { 2 } else { 3 };
    if degree < least_degree || plain.dimension() == 0 || second_order::has_few_terms(&plain) {
        return plain;
    }
    work.charge(3 * plain.step_work);
    projective::divide(plain, degree, objective.coefficients().len(), minorants)
}

#[derive(Debug, Clone, Copy)]
pub struct Power {
    pub(super) degree: u32,
    /// For an odd degree, the root in (0, 1) of (d − 1)ρᵈ + dρᵈ⁻¹ = 1.
    pub(super) touch_ratio: f64,
}

impl Power {
    pub fn new(degree: u32) -> Self {
        let (d, mut touch_ratio) = (f64::from(degree), 1.0_f64);
        if degree >= 3 && degree % 2 == 1 {
            for _ in 0..20 {
                touch_ratio = ((d - 1.0) * touch_ratio + d).powf(-1.0 / (d - 1.0));
            }
        }
        Self { degree, touch_ratio }
    }
}

impl Shape for Power {
    #[inline(always)]
    fn jet<S: Simd>(self, z: Pack<S>) -> Jet<S> {
        let (zero, one) = (z.constant(0.0), z.constant(1.0));
        match self.degree {
            0 => Jet { value: one, slope: zero, second: zero },
            1 => Jet { value: z, slope: one, second: zero },
            degree => {
                let (mut lowest, mut base, mut rest) = (one, z, degree - 2);
                while rest > 0 {
                    if rest % 2 == 1 {
                        lowest = lowest * base;
                    }
                    (base, rest) = (base * base, rest / 2);
                }
                let d = f64::from(degree);
                Jet {
                    value: lowest * z * z,
                    slope: lowest * z * d,
                    second: lowest * (d * (d - 1.0)),
                }
            }
        }
    }

    #[inline(always)]
    fn magnitude<S: Simd>(self, low: Pack<S>, high: Pack<S>) -> (Pack<S>, Pack<S>) {
        let Jet { value, slope, .. } = self.jet(low.abs().max(high.abs()));
        (value, slope)
    }

    #[inline(always)]
    fn where_slope_is<S: Simd>(self, slope: Pack<S>) -> Pack<S> {
        let d = f64::from(self.degree);
        match self.degree {
            0..=2 => slope * 0.5,
            3 => (slope.max(slope.constant(0.0)) * (1.0 / 3.0)).sqrt(),
            _ if self.degree % 2 == 1 => exp(rough_ln(slope * d.recip()) * (d - 1.0).recip()),
            _ => {
                let root = exp(rough_ln(slope.abs() * d.recip()) * (d - 1.0).recip());
                slope.if_positive(root, -root)
            }
        }
    }

    #[inline(always)]
    fn convexity(self) -> Convexity {
        if self.degree >= 3 && self.degree % 2 == 1 {
            Convexity::Right
        } else {
            Convexity::Everywhere
        }
    }

    #[inline(always)]
    fn touch<S: Simd>(self, depth: Pack<S>) -> Pack<S> {
        depth * self.touch_ratio
    }

    #[inline(always)]
    fn second_minimum<S: Simd>(self, w: Pack<S>) -> (Pack<S>, Pack<S>) {
        let (zero, nowhere) = (w.constant(0.0), w.constant(f64::INFINITY));
        let has_one = self.degree >= 4 && self.degree.is_multiple_of(2);
        (if has_one { w.if_positive(zero, nowhere) } else { nowhere }, zero)
    }

    fn third_sign(self, z: f64) -> f64 {
        if self.degree % 2 == 1 { 1.0 } else { z }
    }

    fn higher(self, z: f64, low: f64, high: f64) -> (f64, f64, Fourth) {
        let d = f64::from(self.degree);
        let power = |z: f64, order: f64| z.powf((d - order).max(0.0));
        let (factor, farthest) = (d * (d - 1.0) * (d - 2.0), low.abs().max(high.abs()));
        let crosses = self.degree >= 5 && self.degree % 2 == 1 && low < 0.0 && high > 0.0;
        let most = factor * (d - 3.0) * (power(farthest, 4.0) + TINY) * 1.001;
        let third = factor * power(z, 3.0);
        (
            third,
            third.abs() + factor * TINY,
            if crosses { Fourth::AtMost(most) } else { Fourth::KeepsItsSign },
        )
    }

    fn roundings(self) -> usize {
        64 + 8 * self.degree as usize
    }
}
