//! h(z) = zᵈ, for the polynomial and linear kernels.
//!
//! Repeated squaring makes fewer than d roundings.

use pulp::Simd;

use super::{Convexity, Jet, Shape, exp, rough_ln};
use crate::algebra::simd::Pack;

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

    fn roundings(self) -> usize {
        64 + 8 * self.degree as usize
    }
}
