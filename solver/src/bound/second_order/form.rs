//! A quadratic in y with its matrix formed.

use svmcert_common::rounding::ErrorBound;

use crate::algebra::Matrix;
use crate::algebra::simd::absolute_sum;
use crate::bound::Multipliers;
use crate::domain::UnitSet;

/// constant + linear·y + yᵀ·matrix·y, at most `error` above the function that it stands for.
#[derive(Debug, Clone)]
pub struct QuadraticForm<'w> {
    pub constant: f64,
    pub linear: Vec<f64>,
    pub matrix: Matrix<'w>,
    pub error: ErrorBound,
}

impl Multipliers {
    /// At least their largest value on the set, and what the rounding of that is relative to.
    pub(super) fn largest(&self, set: &dyn UnitSet) -> (f64, f64) {
        let [mut slopes, squares] =
            [&self.slopes, &self.squares].map(|list| list.iter().map(|x| -x).collect::<Vec<_>>());
        slopes.resize(squares.len(), 0.0);
        let magnitude = absolute_sum(&slopes) + absolute_sum(&squares);
        (-set.minimise(slopes, &squares).0, magnitude)
    }
}

impl QuadraticForm<'_> {
    /// The Lagrangian, which is nowhere above this quadratic on the set.
    #[must_use]
    pub fn with(mut self, multipliers: &Multipliers, set: &dyn UnitSet) -> Self {
        let (largest, mut magnitude) = multipliers.largest(set);
        let squares = self.matrix.diagonal_mut().zip(&multipliers.squares);
        for (entry, extra) in squares.chain(self.linear.iter_mut().zip(&multipliers.slopes)) {
            magnitude += entry.abs();
            *entry += extra;
        }
        let error = ErrorBound::double(self.linear.len() + 4, magnitude + self.constant.abs());
        Self { constant: self.constant - largest, error: self.error + error, ..self }
    }

    /// Takes the quadratic at y / (1 + v·y), times (1 + v·y)², for |v·y| ≤ 1/2.
    ///
    /// Rounding: the error grows by that square, which is at most 2.25. The rest of a factor of 3
    /// covers the few new operations, on sums of which it has already charged hundreds.
    pub fn clear_denominator(&mut self, v: &[f64]) {
        let add = |linear: &mut [f64]| {
            linear.iter_mut().zip(v).for_each(|(l, v)| *l += self.constant * v)
        };
        add(&mut self.linear);
        self.matrix.add_symmetric(1.0, &self.linear, v);
        add(&mut self.linear);
        self.error = self.error.times(3.0);
    }
}
