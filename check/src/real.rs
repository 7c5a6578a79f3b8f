//! Midpoint-radius arithmetic, and the rounding of long sums.
//!
//! With u the unit roundoff, an operation is off by at most u times its result, or by an underflow. A
//! sum of products with at most k roundings on any path is off by at most ku / (1 − ku) times the sum
//! of the terms' sizes, in any order and with or without FMA.
//!
//! NaN and infinity stay in a [`Real`] until an end is read, and that end is then infinite.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// u
pub const UNIT: f64 = f64::EPSILON / 2.0;
/// One rounding of this covers 10¹² underflows.
pub const FLOOR: f64 = 1e-295;
/// The relative error of `exp`, and the absolute error of `tanh`: 32 units in the last place.
const LIBRARY: f64 = 64.0 * UNIT;

/// The least and the most of something.
pub type Ends = [f64; 2];

/// A real number within `rad` of `mid`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Real {
    pub mid: f64,
    pub rad: f64,
}

/// Exactly this number.
pub fn real(mid: f64) -> Real {
    Real { mid, rad: 0.0 }
}

/// The error of `count` roundings of terms whose sizes total about `size`.
pub fn rounding(count: usize, size: f64) -> f64 {
    1.001 * count as f64 * UNIT * (size + FLOOR)
}

/// A computed sum, with the error of `count` roundings of terms whose sizes total `size`.
pub fn rounded(mid: f64, count: usize, size: f64) -> Real {
    Real { mid, rad: rounding(count, size) }
}

/// The result of one operation, whose operands' radii move it by about `spread`.
fn result(mid: f64, spread: f64) -> Real {
    Real { mid, rad: (spread + UNIT * mid.abs()) * (1.0 + 16.0 * UNIT) + f64::MIN_POSITIVE }
}

impl Real {
    /// Some number between the two.
    pub fn between(a: f64, b: f64) -> Self {
        result(0.5 * a + 0.5 * b, 0.5 * (a - b).abs())
    }

    pub fn low(self) -> f64 {
        let low = (self.mid - self.rad).next_down();
        if low.is_finite() && self.mid.is_finite() { low } else { f64::NEG_INFINITY }
    }

    pub fn high(self) -> f64 {
        -(-self).low()
    }

    /// At least its absolute value.
    pub fn size(self) -> f64 {
        self.high().max(-self.low())
    }

    /// Any number within `error` of it.
    pub fn widen(self, error: f64) -> Self {
        Self { rad: (self.rad + error) * (1.0 + 16.0 * UNIT), ..self }
    }

    pub fn exp(self) -> Self {
        if self.rad < 1.0 {
            let mid = self.mid.exp();
            return result(mid, mid * (self.rad * (1.0 + self.rad) * 1.001 + LIBRARY));
        }
        Self::between(0.0, self.high().exp() * 1.001)
    }

    pub fn tanh(self) -> Self {
        result(self.mid.tanh(), self.rad + LIBRARY)
    }

    /// The root of its part that is not negative.
    pub fn sqrt(self) -> Self {
        let [low, high] = [self.low(), self.high()].map(|end| end.max(0.0).sqrt());
        Self::between(low.next_down(), high.next_up())
    }

    pub fn powi(self, degree: u32) -> Self {
        match degree {
            0 => real(1.0),
            1 => self,
            _ if degree % 2 == 1 => self.powi(degree - 1) * self,
            _ => (self * self).powi(degree / 2),
        }
    }
}

impl From<f64> for Real {
    fn from(exact: f64) -> Self {
        real(exact)
    }
}

impl Neg for Real {
    type Output = Self;
    fn neg(self) -> Self {
        Self { mid: -self.mid, ..self }
    }
}

impl<T: Into<Self>> Add<T> for Real {
    type Output = Self;
    fn add(self, other: T) -> Self {
        let other = other.into();
        result(self.mid + other.mid, self.rad + other.rad)
    }
}

impl<T: Into<Self>> Sub<T> for Real {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        self.add(-other.into())
    }
}

impl<T: Into<Self>> Mul<T> for Real {
    type Output = Self;
    fn mul(self, other: T) -> Self {
        let Self { mid, rad } = other.into();
        result(self.mid * mid, self.mid.abs() * rad + self.rad * (mid.abs() + rad))
    }
}

impl<T: Into<Self>> Div<T> for Real {
    type Output = Self;
    fn div(self, other: T) -> Self {
        let Self { mid, rad } = other.into();
        let (quotient, least) = (self.mid / mid, mid.abs() - rad);
        let spread = self.rad / least + quotient.abs() * (rad / least);
        result(quotient, if rad <= least { spread } else { f64::INFINITY })
    }
}

/// The next number toward the sign of `side`.
pub fn toward(side: f64, x: f64) -> f64 {
    if side > 0.0 { x.next_up() } else { x.next_down() }
}

/// The sum of a function of two lists' entries. Four running sums let the additions overlap.
pub fn sum_pairs<A: Copy>(first: &[A], second: &[f64], term: impl Fn(A, f64) -> f64) -> f64 {
    let ((first, first_rest), (second, rest)) = (first.as_chunks::<4>(), second.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (first, second) in first.iter().zip(second) {
        (0..4).for_each(|k| sums[k] += term(first[k], second[k]));
    }
    first_rest.iter().zip(rest).map(|(&a, &b)| term(a, b)).chain(sums).sum()
}

/// The sum of the absolute values.
pub fn total(values: &[f64]) -> f64 {
    sum_pairs(values, values, |x, _| x.abs())
}

/// The Euclidean norm, which is scaled so that its squares stay in range.
pub fn norm(values: impl Iterator<Item = f64> + Clone) -> Real {
    let values = values.filter(|&x| x != 0.0);
    let largest = values.clone().fold(0.0, |most, x| x.abs().max(most));
    let mid = largest * values.clone().map(|x| (x / largest).powi(2)).sum::<f64>().sqrt();
    result(mid, (values.count() / 2 + 4) as f64 * UNIT * mid)
}

/// The two neighbouring numbers between which `is_past` turns true, in at most 64 halvings.
pub fn bisect(ends: Ends, is_past: impl Fn(f64) -> bool) -> Ends {
    // With the bits of negative numbers mirrored, integers are in the same order as floats.
    let mirror = |bits: i64| if bits < 0 { bits ^ i64::MAX } else { bits };
    let number = |key: i64| f64::from_bits(mirror(key) as u64);
    let [mut low, mut high] = ends.map(|end| mirror(end.to_bits() as i64));
    while low + 1 < high {
        let middle = low.midpoint(high);
        *(if is_past(number(middle)) { &mut high } else { &mut low }) = middle;
    }
    [low, high].map(number)
}
