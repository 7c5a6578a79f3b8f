//! The matrix D, whose row i says how y moves the argument of term i: Dᵢⱼ = scaleⱼ·sᵢⱼ − βᵢ·shiftⱼ.
//! Products go through the sparse vectors, so D is formed only for a factorisation.
//!
//! Rounding: every sum that involves row i is relative to Aᵢ ≥ Σⱼ |scaleⱼ·sᵢⱼ| + |βᵢ·shiftⱼ|, which
//! Cauchy–Schwarz gives. The scales are themselves one rounding off.

use std::borrow::Cow;

use faer::Mat;
use svmcert_common::SparseRow;

use crate::frame::Frame;
use crate::real::{Ends, FLOOR, Real, norm, real, rounded, rounding, sum_pairs, total};

/// sᵢ, at least its length, and βᵢ.
#[derive(Debug, Clone, Default)]
pub struct Row<'a> {
    pub columns: &'a [u32],
    pub values: Cow<'a, [f64]>,
    pub length: f64,
    pub multiple: f64,
}

#[derive(Debug, Clone)]
pub struct Slopes<'a> {
    pub rows: Vec<Row<'a>>,
    pub scale: Vec<f64>,
    pub shift: Vec<f64>,
    /// Aᵢ
    pub sizes: Vec<f64>,
    /// On an L1 ball, each support vector's range is widened to that of a row with only this shift. That
    /// is never needed, but a certificate's choices were made for those ranges.
    pub assumed: Vec<f64>,
}

/// The sum of a function of a row's entries.
pub fn sum_entries(row: SparseRow<'_>, term: impl Fn(usize, f64) -> f64) -> f64 {
    sum_pairs(row.columns, row.values, |j, value| term(j as usize, value))
}

/// Σ weightsᵢsᵢ
pub fn combine(rows: &[Row<'_>], weights: &[f64], features: usize) -> Vec<f64> {
    let mut sums = vec![0.0; features];
    for (row, weight) in rows.iter().zip(weights) {
        row.entries().iter().for_each(|(j, value)| sums[j] += weight * value);
    }
    sums
}

impl Row<'_> {
    fn entries(&self) -> SparseRow<'_> {
        SparseRow { columns: self.columns, values: &self.values }
    }
}

impl<'a> Slopes<'a> {
    pub fn new(rows: Vec<Row<'a>>, scale: Vec<f64>, shift: Vec<f64>) -> Self {
        let (scales, shifts) = (norm(scale.iter().copied()).high() + FLOOR, total(&shift));
        let sizes =
            rows.iter().map(|row| row.length * scales + row.multiple.abs() * shifts).collect();
        Self { rows, scale, assumed: shift.clone(), shift, sizes }
    }

    /// At least the sum of the errors of the entries in [`Self::dense`] of one row.
    pub fn entry_error(&self, row: usize) -> f64 {
        rounding(4, self.sizes[row])
    }

    /// D·y
    pub fn times(&self, y: &[f64]) -> Vec<Real> {
        let extent = y.iter().fold(1.0, |most, y| y.abs().max(most));
        let scaled: Vec<f64> = self.scale.iter().zip(y).map(|(scale, y)| scale * y).collect();
        let shift: f64 = self.shift.iter().zip(y).map(|(shift, y)| shift * y).sum();
        let product = |(row, size): (&Row<'_>, &f64)| {
            let sum =
                sum_entries(row.entries(), |j, value| value * scaled[j]) - row.multiple * shift;
            rounded(sum, y.len() + 12, extent * (size + FLOOR * row.multiple.abs()))
        };
        self.rows.iter().zip(&self.sizes).map(product).collect()
    }

    /// Dᵀ·weights, and at least the sum of the errors of its entries.
    pub fn transposed_times(&self, weights: &[f64]) -> (Vec<f64>, f64) {
        let multiple: f64 = self.rows.iter().zip(weights).map(|(row, w)| w * row.multiple).sum();
        let mut sums = combine(&self.rows, weights, self.scale.len());
        for ((sum, &scale), shift) in sums.iter_mut().zip(&self.scale).zip(&self.shift) {
            // A sum may overflow in a feature that does not move.
            *sum = if scale == 0.0 { 0.0 } else { *sum * scale } - multiple * shift;
        }
        let size: f64 = weights.iter().zip(&self.sizes).map(|(w, size)| w.abs() * size).sum();
        (
            sums,
            rounding(weights.len() + 8, size + FLOOR * (total(&self.scale) + total(&self.shift))),
        )
    }

    /// The same with |Dᵢⱼ| raised to the power 1 or 2 in place of Dᵢⱼ.
    pub fn column_sums(&self, weights: &[f64], power: i32) -> (Vec<f64>, f64) {
        let map = |x: f64| if power == 1 { x.abs() } else { x * x };
        let (mut sums, mut multiple, mut size) = (vec![0.0; self.scale.len()], 0.0, 0.0);
        for ((row, weight), own) in self.rows.iter().zip(weights).zip(&self.sizes) {
            for (j, value) in row.entries().iter() {
                let shift = row.multiple * self.shift[j];
                sums[j] += weight * (map(value * self.scale[j] - shift) - map(shift));
            }
            multiple += weight * map(row.multiple);
            let shifts = FLOOR * (1.0 + map(row.multiple));
            size += (weight.abs() + FLOOR) * (map(*own) + shifts);
        }
        sums.iter_mut().zip(&self.shift).for_each(|(sum, shift)| *sum += multiple * map(*shift));
        (sums, rounding(weights.len() + 16, 3.0 * size + FLOOR * map(total(&self.shift))))
    }

    /// At least Σⱼ map(j, Dᵢⱼ) for each row as [`Self::dense`] has it. The map is not negative, and
    /// grows as |Dᵢⱼ| to the power 1 or 2 on each side of zero.
    pub fn row_sums(&self, power: i32, map: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        let (scale, shift) = (&self.scale[..], &self.shift[..self.scale.len()]);
        let base = |sign: f64| shift.iter().enumerate().map(|(j, s)| map(j, sign * s)).sum::<f64>();
        let bases = [base(-1.0), base(1.0)];
        let sum = |row: &Row<'_>| {
            // A full row needs no base, which could cancel.
            if row.columns.len() == scale.len() {
                let sum = sum_entries(row.entries(), |j, s| {
                    map(j, s * scale[j] - row.multiple * shift[j])
                });
                return rounded(sum, scale.len() + 4, sum).high();
            }
            let (multiple, base) = (row.multiple, bases[usize::from(row.multiple < 0.0)] + FLOOR);
            let base = base * multiple.abs() * multiple.abs().powi(power - 1);
            let own = |j: usize, value: f64| {
                map(j, value * scale[j] - multiple * shift[j]) - map(j, -multiple * shift[j])
            };
            let sum = base + sum_entries(row.entries(), own);
            rounded(sum, scale.len() + 12, sum.abs() + 2.0 * base).high()
        };
        self.rows.iter().map(sum).collect()
    }

    /// At least −Dᵢ·y and Dᵢ·y in the frame, for each row. Neither is negative.
    pub fn ranges(&self, frame: &Frame) -> Vec<Ends> {
        let mut ranges: Vec<Ends> =
            self.row_sums(1, |_, d| d.abs()).iter().map(|&sum| [sum; 2]).collect();
        let vertices = frame.vertices();
        for (side, sign) in [(0, -1.0), (1, 1.0)] {
            let own: Vec<f64> = match &vertices {
                Some((is_l1, ends)) => {
                    let reach = |j: usize, d: f64| d.abs() * ends[j][usize::from(sign * d > 0.0)];
                    let lengths = || self.row_sums(2, |j, d| reach(j, d).powi(2));
                    if *is_l1 {
                        self.row_maxima(reach)
                    } else {
                        lengths().iter().map(|&x| real(x).sqrt().high()).collect()
                    }
                }
                None if frame.has_groups() => {
                    let most = |i| {
                        frame
                            .maximum(&self.row(i).iter().map(|d| sign * d).collect::<Vec<_>>(), &[])
                    };
                    (0..self.rows.len()).map(most).collect()
                }
                None => break,
            };
            ranges.iter_mut().zip(own).for_each(|(range, own)| range[side] = range[side].min(own));
        }
        let widen = |(i, range): (usize, Ends)| {
            range.map(|end| (real(end.max(0.0)) + 2.0 * self.entry_error(i)).high())
        };
        ranges.into_iter().enumerate().map(widen).collect()
    }

    /// At least the largest map(j, Dᵢⱼ) in each row, for a map that grows as |Dᵢⱼ| on each side of zero.
    fn row_maxima(&self, map: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        let larger = |most: f64, x: f64| if x.is_nan() { f64::INFINITY } else { most.max(x) };
        // The entries of a row with no vector, for a positive and a negative β, from the largest down.
        let falling = |shift: &[f64]| {
            [-1.0, 1.0].map(|sign| {
                let entry = |(j, s): (u32, &f64)| (larger(0.0, map(j as usize, sign * s)), j);
                let mut entries: Vec<_> =
                    (0..).zip(shift).map(entry).filter(|own| own.0 > 0.0).collect();
                entries.sort_by(|a, b| b.0.total_cmp(&a.0));
                entries
            })
        };
        let (gaps, floors) = (falling(&self.shift), falling(&self.assumed));
        let largest = |row: &Row<'_>| {
            let own = |(j, value): (usize, f64)| {
                map(j, value * self.scale[j] - row.multiple * self.shift[j])
            };
            let side = usize::from(row.multiple < 0.0);
            let gap = gaps[side].iter().find(|own| row.columns.binary_search(&own.1).is_err());
            // Only a support vector's row is borrowed.
            let floor = floors[side].first().filter(|_| matches!(row.values, Cow::Borrowed(_)));
            let base = gap.into_iter().chain(floor).fold(FLOOR, |most, own| most.max(own.0));
            let most =
                row.entries().iter().map(own).fold(larger(0.0, row.multiple.abs() * base), larger);
            rounded(most, 4, most).high()
        };
        self.rows.iter().map(largest).collect()
    }

    fn row(&self, index: usize) -> Vec<f64> {
        let row = &self.rows[index];
        let mut dense: Vec<f64> = self.shift.iter().map(|shift| -row.multiple * shift).collect();
        row.entries().iter().for_each(|(j, value)| dense[j] += value * self.scale[j]);
        dense
    }

    /// Dᵀ, in these features.
    pub fn dense(&self, features: &[usize]) -> Mat<f64> {
        let mut dense = Mat::zeros(features.len(), self.rows.len());
        for i in 0..self.rows.len() {
            let row = self.row(i);
            dense.col_as_slice_mut(i).iter_mut().zip(features).for_each(|(to, &j)| *to = row[j]);
        }
        dense
    }
}
