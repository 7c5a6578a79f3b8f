//! The matrix D of a ridge, with a row for each term and a column for each free feature.
//!
//! Row i is sᵢ∘scale − βᵢ·shift. It is never stored: each product goes through the shared vectors.

use svmcert_common::rounding::{ErrorBound, TINY, norm_from_squares};
use svmcert_cuda::Map;

use super::simd::{dispatch, dot};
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
    pub(super) fn columns(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        let factors = self.scale.iter().zip(&self.shift);
        self.free.iter().zip(factors).map(|(&feature, (&scale, &shift))| (feature, scale, shift))
    }

    /// D·y.
    pub fn times(&self, y: &[f64]) -> Vec<f64> {
        let shift = dot(&self.shift, y);
        let mut sums: Vec<f64> = self.multiples.iter().map(|beta| -beta * shift).collect();
        if self.add_on_gpu(y, Map::Plain, &mut sums).is_none() {
            dispatch!(|_simd| for ((feature, scale, _), y) in self.columns().zip(y) {
                self.vectors.add_to(feature, (&mut sums, &self.multiples), |s, _| s * (scale * y));
            });
        }
        self.dense_row.iter().for_each(|(row, values)| sums[*row] = dot(values, y));
        sums
    }

    /// ‖Dᵢ‖₁ for each term.
    pub fn absolute_row_sums(&self) -> Vec<f64> {
        self.absolute_times(&vec![1.0; self.free.len()])
    }

    /// |D|·y, for a y that is not negative.
    pub fn absolute_times(&self, y: &[f64]) -> Vec<f64> {
        let absolute_dot = |row: &[f64]| row.iter().zip(y).map(|(d, y)| d.abs() * y).sum::<f64>();
        let shift = absolute_dot(&self.shift);
        let mut sums: Vec<f64> = self.multiples.iter().map(|beta| beta.abs() * shift).collect();
        if self.add_on_gpu(y, Map::Absolute, &mut sums).is_none() {
            dispatch!(|_simd| for ((feature, scale, shift), y) in self.columns().zip(y) {
                let (scale, shift) = (scale * y, shift * y);
                let excess = |s: f64, beta: f64| excess(s * scale, beta * shift);
                self.vectors.add_to(feature, (&mut sums, &self.multiples), excess);
            });
        }
        self.dense_row.iter().for_each(|(row, values)| sums[*row] = absolute_dot(values));
        sums
    }

    /// For each term, at least the length of its [`weighted`] entries, up to the rounding of those.
    /// Also whether no length is mostly the error of its sum.
    pub fn row_lengths(&self, rates: [&[f64]; 2]) -> (Vec<f64>, bool) {
        let squares =
            |row: &[f64], sign: f64| weighted_row(row, sign, rates).map(|d| d * d).sum::<f64>();
        let shifts = [squares(&self.shift, -1.0), squares(&self.shift, 1.0)];
        // β² alone could underflow, and lose a long shift.
        let shifted = |beta: &f64| beta * (beta * shifts[usize::from(*beta < 0.0)]);
        let mut sums: Vec<f64> = self.multiples.iter().map(shifted).collect();
        dispatch!(|_simd| for (j, (feature, scale, shift)) in self.columns().enumerate() {
            let rates = rates.map(|rates| rates[j]);
            let excess = |s: f64, beta: f64| {
                weighted(s * scale - beta * shift, rates).powi(2)
                    - weighted(-(beta * shift), rates).powi(2)
            };
            self.vectors.add_to(feature, (&mut sums, &self.multiples), excess);
        });
        self.dense_row.iter().for_each(|(row, values)| sums[*row] = squares(values, 1.0));
        let mut is_accurate = true;
        for (sum, beta) in sums.iter_mut().zip(&self.multiples) {
            let size = sum.abs() + 3.0 * shifted(beta);
            is_accurate &= size <= 1e8 * *sum;
            let underflow = TINY * beta * beta;
            *sum = norm_from_squares(
                *sum + ErrorBound::double(self.free.len() + 8, size).get() + underflow,
            );
        }
        (sums, is_accurate)
    }

    /// For each term, at least its largest [`weighted`] entry, up to rounding.
    pub fn row_maxima(&self, rates: [&[f64]; 2]) -> Vec<f64> {
        let largest = |row: &[f64], sign: f64| weighted_row(row, sign, rates).fold(0.0, f64::max);
        let shifts = [largest(&self.shift, -1.0), largest(&self.shift, 1.0)];
        let shifted = |beta: &f64| beta.abs() * shifts[usize::from(*beta < 0.0)];
        let mut most: Vec<f64> = self.multiples.iter().map(shifted).collect();
        dispatch!(|_simd| for (j, (feature, scale, shift)) in self.columns().enumerate() {
            let rates = rates.map(|rates| rates[j]);
            let entry = |s: f64, beta: f64| weighted(s * scale - beta * shift, rates);
            self.vectors.raise(feature, (&mut most, &self.multiples), entry);
        });
        self.dense_row.iter().for_each(|(row, values)| most[*row] = largest(values, 1.0));
        most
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
        self.mapped_transposed_times(weights, Map::Absolute, f64::abs)
    }

    /// (D∘D)ᵀ·weights.
    pub fn squared_transposed_times(&self, weights: &[f64]) -> Vec<f64> {
        self.mapped_transposed_times(weights, Map::Square, |entry| entry * entry)
    }

    /// The same for an even function of the entries, with map(ab) = map(a)·map(b).
    fn mapped_transposed_times(
        &self,
        weights: &[f64],
        kind: Map,
        map: impl Fn(f64) -> f64,
    ) -> Vec<f64> {
        let total: f64 = weights.iter().zip(&self.multiples).map(|(w, &beta)| w * map(beta)).sum();
        let found =
            self.vectors.sums_on_gpu((self.columns(), &self.multiples), kind, Some(weights));
        let mut sums = found.unwrap_or_else(|| {
            let mut sums = vec![0.0; self.free.len()];
            dispatch!(|_simd| for (sum, (feature, scale, shift)) in
                sums.iter_mut().zip(self.columns())
            {
                let excess = |s: f64, beta: f64| map(s * scale - beta * shift) - map(beta * shift);
                *sum = self.vectors.dot(feature, (weights, &self.multiples), excess);
            });
            sums
        });
        sums.iter_mut().zip(&self.shift).for_each(|(sum, &shift)| *sum += total * map(shift));
        if let Some((row, values)) = &self.dense_row {
            sums.iter_mut()
                .zip(values)
                .for_each(|(sum, &value)| *sum += weights[*row] * map(value));
        }
        sums
    }

    /// Writes one column of D.
    #[inline(always)]
    pub fn column(&self, at: usize, column: &mut [f64]) {
        let (scale, shift) = (self.scale[at], self.shift[at]);
        column.iter_mut().zip(&self.multiples).for_each(|(d, beta)| *d = -beta * shift);
        self.vectors.add_to(self.free[at], (column, &self.multiples), |s, _| s * scale);
        self.dense_row.iter().for_each(|(row, values)| column[*row] = values[at]);
    }

    /// D with every entry stored.
    pub fn to_dense<'w>(&self, algebra: &'w Algebra) -> Matrix<'w> {
        let mut dense = algebra.matrix(self.vectors.rows, self.free.len());
        dispatch!(|_simd| for (at, column) in dense.each_column_mut().enumerate() {
            self.column(at, column);
        });
        dense
    }
}

/// An entry's size, times the first rate if it is negative and else the second.
#[inline(always)]
fn weighted(entry: f64, [down, up]: [f64; 2]) -> f64 {
    entry * if entry < 0.0 { -down } else { up }
}

fn weighted_row(row: &[f64], sign: f64, [down, up]: [&[f64]; 2]) -> impl Iterator<Item = f64> {
    row.iter().zip(down).zip(up).map(move |((d, &down), &up)| weighted(sign * d, [down, up]))
}

/// How much larger |Dᵢⱼ| is than it would be if the vector had no entry there.
#[inline(always)]
fn excess(entry: f64, shift: f64) -> f64 {
    (entry - shift).abs() - shift.abs()
}
