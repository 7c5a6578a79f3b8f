//! A quadratic in y with its matrix formed.

use svmcert_common::rounding::ErrorBound;

use crate::algebra::Matrix;

/// constant + linear·y + yᵀ·matrix·y, at most `error` above the function that it stands for.
#[derive(Debug, Clone)]
pub struct QuadraticForm<'w> {
    pub constant: f64,
    pub linear: Vec<f64>,
    pub matrix: Matrix<'w>,
    pub error: ErrorBound,
}

impl QuadraticForm<'_> {
    /// Takes the quadratic at y / (1 + v·y), times (1 + v·y)², for |v·y| ≤ 1/2.
    ///
    /// Rounding: the error grows by that square, and the few new operations are on sums that it
    /// has already charged.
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
