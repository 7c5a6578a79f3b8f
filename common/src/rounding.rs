//! Numbers that carry their rounding error.
//!
//! A sum of products computed with at most `n` roundings on any path, in any order and with or
//! without FMA, is within γₙ Σ|terms| of the exact sum, where γₙ = nu / (1 − nu) and u is the unit
//! roundoff (Higham, *Accuracy and Stability of Numerical Algorithms*, section 3.1).
//! [`ErrorBound`] charges 2nu. The spare factor covers γₙ's denominator and the rounding in
//! Σ|terms| itself.
//!
//! A [`LowerBound`] can only be made from a value and an [`ErrorBound`], and a
//! [`Proof`](crate::Proof) only from a positive [`LowerBound`]:
//!
//! ```
//! # use svmcert_common::{Proof, rounding::{ErrorBound, LowerBound}};
//! assert!(Proof::new(LowerBound::new(0.5, ErrorBound::double(10, 1.0))).is_some());
//! assert!(Proof::new(LowerBound::new(0.5, ErrorBound::double(10, 1e18))).is_none());
//! ```
//! ```compile_fail
//! # use svmcert_common::{Proof, rounding::LowerBound};
//! Proof::new(LowerBound::new(0.5, 0.0));
//! ```
//! ```compile_fail
//! # use svmcert_common::{Proof, rounding::LowerBound};
//! Proof::new(LowerBound(0.5));
//! ```

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// A floor for magnitudes. One rounding of it exceeds any f64 underflow, so a relative error bound
/// on a magnitude that includes it also covers underflow.
pub const TINY: f64 = 1e-290;

/// The roundings charged to one call of the platform's `exp` or `tanh`: 32 units in the last
/// place, where glibc, musl, Apple's libm and the Windows runtime stay within 3.
pub const LIBM_ROUNDINGS: usize = 64;

/// An upper bound on a Euclidean norm, up to relative rounding, even if its squares underflowed.
pub fn norm_from_squares(square_norm: f64) -> f64 {
    (square_norm + TINY).sqrt()
}

/// An IEEE format, with gradual underflow.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Precision {
    roundoff: f64,
    /// One rounding of this exceeds any underflow.
    pub floor: f64,
    pub largest: f64,
}

impl Precision {
    pub const DOUBLE: Self = Self { roundoff: 0.5 * f64::EPSILON, floor: TINY, largest: f64::MAX };
    pub const SINGLE: Self = Self {
        roundoff: 0.5 * f32::EPSILON as f64,
        floor: 2.0 * f32::MIN_POSITIVE as f64,
        largest: f32::MAX as f64,
    };

    pub fn of(is_single: bool) -> Self {
        if is_single { Self::SINGLE } else { Self::DOUBLE }
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        2.0 * self.roundoff
    }

    /// γₙ / n, for a longest path of n roundings: what to charge for each.
    #[inline]
    pub fn unit(self, roundings: f64) -> f64 {
        // Up to t = 1/4 this is at least 1 / (1 − 2t), which covers γₙ / (1 − γₙ) too.
        let total = roundings * self.roundoff;
        if total <= 0.25 { self.roundoff * (1.0 + 4.0 * total) } else { f64::INFINITY }
    }
}

/// A positive bound on the absolute error of a computed number. It may be infinite.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ErrorBound(f64);

impl ErrorBound {
    /// No bound at all.
    pub const UNBOUNDED: Self = Self(f64::INFINITY);

    /// The error of `roundings` f64 operations on terms whose absolute values sum to `magnitude`.
    #[inline]
    pub fn double(roundings: usize, magnitude: f64) -> Self {
        Self::relative(roundings.max(1) as f64 * f64::EPSILON, magnitude)
    }

    /// The same for f32 operations. The caller accounts for f32 underflow in `magnitude`.
    #[inline]
    pub fn single(roundings: usize, magnitude: f64) -> Self {
        Self::relative(roundings.max(1) as f64 * f64::from(f32::EPSILON), magnitude)
    }

    /// An error that was worked out in f64, with room for the rounding of that work.
    #[inline]
    pub fn of(error: f64) -> Self {
        if error >= 0.0 { Self(1.001 * error + f64::MIN_POSITIVE) } else { Self::UNBOUNDED }
    }

    #[inline]
    fn relative(factor: f64, magnitude: f64) -> Self {
        // Past 1/4, the spare factor of two no longer covers the higher-order terms.
        let valid = factor <= 0.25 && magnitude >= 0.0;
        if valid { Self(factor * (magnitude + TINY)) } else { Self::UNBOUNDED }
    }

    /// The error after multiplying the number by at most `factor`.
    #[inline]
    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        if factor >= 0.0 && self.0.is_finite() {
            Self((self.0 * factor).next_up())
        } else {
            Self::UNBOUNDED
        }
    }

    /// The bound.
    #[inline]
    pub fn get(self) -> f64 {
        self.0
    }
}

impl Add for ErrorBound {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).next_up())
    }
}

/// A number that is at most the exact quantity it bounds. Never NaN or +∞.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct LowerBound(f64);

impl LowerBound {
    /// The bound that says nothing.
    pub const NONE: Self = Self(f64::NEG_INFINITY);

    /// `value − error`, rounded down. NaN and infinity prove nothing.
    #[inline]
    pub fn new(value: f64, error: ErrorBound) -> Self {
        let bound = (value - error.0).next_down();
        if value.is_finite() && bound.is_finite() { Self(bound) } else { Self::NONE }
    }

    /// A bound that was computed elsewhere, taken on trust.
    pub(crate) fn trusted(bound: f64) -> Self {
        if bound.is_finite() { Self(bound) } else { Self::NONE }
    }

    /// The bound on a quantity that is within `error` of this one.
    #[inline]
    #[must_use]
    pub fn minus(self, error: ErrorBound) -> Self {
        Self::new(self.0, error)
    }

    /// The bound after multiplying the quantity by an unknown factor in `[least, most]`, both
    /// non-negative.
    #[must_use]
    pub fn scaled(self, least: f64, most: f64) -> Self {
        let product = self.0 * if self.0 > 0.0 { least } else { most };
        Self::new(product, ErrorBound::double(1, product.abs()))
    }

    /// The better of two bounds on the same quantity.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self(self.0.max(other.0))
    }

    /// The bound on the smaller of two quantities.
    #[must_use]
    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    /// This bound, weakened to at most `cap`.
    #[must_use]
    pub fn capped(self, cap: f64) -> Self {
        if cap.is_nan() { Self::NONE } else { Self(self.0.min(cap)) }
    }

    /// Whether the quantity is certainly above zero.
    #[inline]
    pub fn is_positive(self) -> bool {
        self.0 > 0.0 && self.0.is_finite()
    }

    /// The bound.
    #[inline]
    pub fn get(self) -> f64 {
        self.0
    }
}
