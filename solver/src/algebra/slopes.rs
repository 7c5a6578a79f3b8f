//! The matrix D of a ridge, with a row for each term and a column for each free feature.
//!
//! Row i is sᵢ∘scale − βᵢ·shift. It is never stored: each product goes through the shared vectors.

use super::simd::{absolute_sum, dispatch, dot};
use super::{Algebra, Columns, Matrix};

#[derive(Debug, Clone)]
pub struct Slopes<'a> {
    pub vectors: &'a Columns,
    /// The feature behind each column.
    pub free: Vec<usize>,
    pub scale: Vec<f64>,
    pub shift: Vec<f64>,
    /// βᵢ
    pub multiples: Vec<f64>,
    /// One row that is given outright. Its vector and its β are zero.
    pub dense_row: Option<(usize, Vec<f64>)>,
}

impl<'a> Slopes<'a> {
    /// Rows sᵢ∘scale.
    pub fn new(vectors: &'a Columns, free: Vec<usize>, scale: Vec<f64>) -> Self {
        let (shift, multiples) = (vec![0.0; free.len()], vec![0.0; vectors.rows]);
        Self { vectors, free, scale, shift, multiples, dense_row: None }
    }

    /// The work of one product.
    pub fn work(&self) -> usize {
        self.free.iter().map(|&feature| self.vectors.work(feature) + 4).sum()
    }

    /// Each column's feature, scale and shift.
    #[inline(always)]
    fn columns(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        let factors = self.scale.iter().zip(&self.shift);
        self.free.iter().zip(factors).map(|(&feature, (&scale, &shift))| (feature, scale, shift))
    }

    /// D·y.
    pub fn times(&self, y: &[f64]) -> Vec<f64> {
        let shift = dot(&self.shift, y);
        let mut sums: Vec<f64> = self.multiples.iter().map(|beta| -beta * shift).collect();
        dispatch!(|_simd| for ((feature, scale, _), y) in self.columns().zip(y) {
            self.vectors.add_to(feature, (&mut sums, &self.multiples), |s, _| s * (scale * y));
        });
        self.dense_row.iter().for_each(|(row, values)| sums[*row] = dot(values, y));
        sums
    }

    /// ‖Dᵢ‖₁ for each term.
    pub fn absolute_row_sums(&self) -> Vec<f64> {
        let shift = absolute_sum(&self.shift);
        let mut sums: Vec<f64> = self.multiples.iter().map(|beta| beta.abs() * shift).collect();
        dispatch!(|_simd| for (feature, scale, shift) in self.columns() {
            let excess = |s: f64, beta: f64| excess(s * scale, beta * shift);
            self.vectors.add_to(feature, (&mut sums, &self.multiples), excess);
        });
        self.dense_row.iter().for_each(|(row, values)| sums[*row] = absolute_sum(values));
        sums
    }

    /// Dᵀ·weights.
    pub fn transposed_times(&self, weights: &[f64]) -> Vec<f64> {
        let mut sums = self.vectors.transposed_times(weights, self.free.iter().copied());
        let total = dot(weights, &self.multiples);
        for (sum, (_, scale, shift)) in sums.iter_mut().zip(self.columns()) {
            *sum = *sum * scale - total * shift;
        }
        if let Some((row, values)) = &self.dense_row {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weights[*row] * value);
        }
        sums
    }

    /// |D|ᵀ·weights.
    pub fn absolute_transposed_times(&self, weights: &[f64]) -> Vec<f64> {
        let total: f64 = weights.iter().zip(&self.multiples).map(|(w, beta)| w * beta.abs()).sum();
        let mut sums = vec![0.0; self.free.len()];
        dispatch!(
            |_simd| for (sum, (feature, scale, shift)) in sums.iter_mut().zip(self.columns()) {
                let excess = |s: f64, beta: f64| excess(s * scale, beta * shift);
                *sum = self.vectors.dot(feature, (weights, &self.multiples), excess)
                    + total * shift.abs();
            }
        );
        if let Some((row, values)) = &self.dense_row {
            sums.iter_mut()
                .zip(values)
                .for_each(|(sum, value)| *sum += weights[*row] * value.abs());
        }
        sums
    }

    /// D with every entry stored.
    pub fn to_dense<'w>(&self, algebra: &'w Algebra) -> Matrix<'w> {
        let mut dense = algebra.matrix(self.vectors.rows, self.free.len());
        dispatch!(|_simd| for (column, (feature, scale, shift)) in
            dense.each_column_mut().zip(self.columns())
        {
            column.iter_mut().zip(&self.multiples).for_each(|(d, beta)| *d = -beta * shift);
            self.vectors.add_to(feature, (column, &self.multiples), |s, _| s * scale);
        });
        if let Some((row, values)) = &self.dense_row {
            dense.each_column_mut().zip(values).for_each(|(column, &value)| column[*row] = value);
        }
        dense
    }
}

/// How much larger |Dᵢⱼ| is than it would be if the vector had no entry there.
#[inline(always)]
fn excess(entry: f64, shift: f64) -> f64 {
    (entry - shift).abs() - shift.abs()
}
