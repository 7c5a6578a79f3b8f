//! Affine arithmetic in one variable. Unlike intervals, it lets terms that move together cancel.
//! Each result holds that of real arithmetic, and that of f64 with or without fused operations.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::rounding::ErrorBound;

use super::interval::Interval;

/// A number within `error` of `centre` + `slope` × t, for one t in [−1, 1] that all share.
#[derive(Debug, Clone, Copy)]
pub(super) struct Affine {
    centre: f64,
    slope: f64,
    error: f64,
}

impl Affine {
    pub const fn constant(value: f64) -> Self {
        Self { centre: value, slope: 0.0, error: 0.0 }
    }

    /// The variable itself, as it runs through an interval.
    pub fn variable(Interval { low, high }: Interval) -> Self {
        Self::rounded(low.midpoint(high), 0.5 * (high - low), 0.0, low.abs() + high.abs())
    }

    pub fn range(self) -> Interval {
        let (centre, radius) = (Interval::point(self.centre), ErrorBound::of(self.radius()).get());
        if self.radius() == 0.0 { centre } else { centre + Interval::between(-radius, radius) }
    }

    /// Adds the runtime's rounding and ours, for an operation on terms of this total size.
    fn rounded(centre: f64, slope: f64, error: f64, size: f64) -> Self {
        Self { centre, slope, error: error + ErrorBound::double(8, size).get() }
    }

    fn radius(self) -> f64 {
        self.slope.abs() + self.error
    }

    fn size(self) -> f64 {
        self.centre.abs() + self.radius()
    }

    /// By 1/x = 1/c − (x − c)/c² + (x − c)²/(c²x).
    fn reciprocal(self) -> Self {
        let (inverse, share) = (self.centre.recip(), self.radius() / self.centre.abs());
        let curve = if share < 0.5 { 2.0 * share * share } else { f64::INFINITY };
        let error = inverse.abs() * (self.error * inverse.abs() + curve);
        Self::rounded(inverse, -self.slope * inverse * inverse, error, 2.0 * inverse.abs())
    }
}

impl Neg for Affine {
    type Output = Self;

    fn neg(self) -> Self {
        Self { centre: -self.centre, slope: -self.slope, ..self }
    }
}

impl Add for Affine {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (error, size) = (self.error + other.error, self.size() + other.size());
        Self::rounded(self.centre + other.centre, self.slope + other.slope, error, size)
    }
}

impl Sub for Affine {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(-other)
    }
}

impl Mul for Affine {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let slope = self.centre * other.slope + self.slope * other.centre;
        let linear = self.centre.abs() * other.error + self.error * other.centre.abs();
        let error = linear + self.radius() * other.radius();
        Self::rounded(self.centre * other.centre, slope, error, self.size() * other.size())
    }
}

impl Div for Affine {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.mul(other.reciprocal())
    }
}
