//! Interval arithmetic, rounded outward. It holds the result of real arithmetic, and that of f64
//! with or without fused operations.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// The numbers between two ends.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    /// Every number.
    pub const ALL: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// One number.
    pub const fn point(value: f64) -> Self {
        Self { low: value, high: value }
    }

    /// The numbers between two, in either order.
    pub fn between(a: f64, b: f64) -> Self {
        Self { low: a.min(b), high: a.max(b) }
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub(super) fn clamp(self, low: f64, high: f64) -> Self {
        Self { low: self.low.clamp(low, high), high: self.high.clamp(low, high) }
    }

    pub(super) fn abs(self) -> Self {
        Self { low: self.low.max(-self.high).max(0.0), high: self.high.max(-self.low) }
    }

    /// One minus a probability. Exact ends stay so, which keeps a flat stretch of scores decided.
    pub(super) fn complement(self) -> Self {
        let (exact, wide) = (|p: f64| 1.0 - (1.0 - p) == p, Self::point(1.0) - self);
        Self {
            low: if exact(self.high) { 1.0 - self.high } else { wide.low },
            high: if exact(self.low) { 1.0 - self.low } else { wide.high },
        }
    }

    /// For an operation that is monotone in each operand.
    fn corners(self, other: Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        let (a, b) = (operation(self.low, other.low), operation(self.low, other.high));
        let (c, d) = (operation(self.high, other.low), operation(self.high, other.high));
        if a.is_nan() || b.is_nan() || c.is_nan() || d.is_nan() {
            return Self::ALL;
        }
        Self { low: a.min(b).min(c).min(d).next_down(), high: a.max(b).max(c).max(d).next_up() }
    }
}

impl Neg for Interval {
    type Output = Self;

    fn neg(self) -> Self {
        Self { low: -self.high, high: -self.low }
    }
}

impl Add for Interval {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.corners(other, f64::add)
    }
}

impl Sub for Interval {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.corners(other, f64::sub)
    }
}

impl Mul for Interval {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.corners(other, f64::mul)
    }
}

impl Div for Interval {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        if other.abs().low > 0.0 { self.corners(other, f64::div) } else { Self::ALL }
    }
}
