//! Rows laid out for matrix products: common features as a dense matrix, and rare ones as a list.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;
use svmcert_common::{Kernel, SparseRow, SparseRows};

use crate::scaling::FeatureScaling;

/// A feature is common, and stored densely, if at least one row in this many has it.
const COMMON_SHARE: usize = 32;
/// The numbers in one block of kernel values.
const BLOCK_VALUES: usize = 1 << 22;
/// A product with fewer multiplications stays on one thread.
const THREAD_WORK: usize = 1 << 32;

/// The training rows as the kernel sees them, and which of their features are stored densely.
#[derive(Debug)]
pub(crate) struct FeatureSpace {
    pub rows: SparseRows,
    pub scaling: FeatureScaling,
    /// The common features, ascending.
    pub common: Vec<u32>,
    /// Each feature's position in `common`.
    slots: Vec<Option<u32>>,
    /// Subtracted from the common features. RBF ignores a shift, and distances lose fewer digits.
    centre: Vec<f64>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct RareValue {
    pub feature: u32,
    pub row: u32,
    pub value: f64,
}

#[derive(Debug)]
pub(crate) struct PointMatrix {
    /// A row for each point, and a column for each common feature.
    pub dense: Mat<f64>,
    /// The other entries, by feature and then by row.
    pub rare: Vec<RareValue>,
    square_norms: Vec<f64>,
}

impl FeatureSpace {
    pub fn new(rows: SparseRows, scaling: FeatureScaling, kernel: Kernel) -> Self {
        let mut uses = vec![(0, 0.0); rows.width()];
        for (feature, value) in rows.iter().flat_map(SparseRow::iter) {
            uses[feature] = (uses[feature].0 + 1, uses[feature].1 + value);
        }
        let (mut common, mut centre, mut slots) = (Vec::new(), Vec::new(), vec![None; uses.len()]);
        for (feature, (count, sum)) in uses.into_iter().enumerate() {
            if count * COMMON_SHARE >= rows.len() {
                slots[feature] = Some(common.len() as u32);
                common.push(feature as u32);
                centre.push(if is_radial(kernel) { sum / rows.len() as f64 } else { 0.0 });
            }
        }
        Self { rows, scaling, common, slots, centre }
    }

    /// Some of the training rows.
    pub fn select(&self, rows: impl Iterator<Item = u32>) -> PointMatrix {
        self.points(&rows.map(|row| self.rows.row(row as usize)).collect::<Vec<_>>())
    }

    pub fn points(&self, rows: &[SparseRow<'_>]) -> PointMatrix {
        self.lay_out(rows, 1.0)
    }

    /// Differences of points, which the centre does not shift.
    pub fn directions(&self, rows: &[SparseRow<'_>]) -> PointMatrix {
        self.lay_out(rows, 0.0)
    }

    fn lay_out(&self, rows: &[SparseRow<'_>], shift: f64) -> PointMatrix {
        let mut dense = Mat::from_fn(rows.len(), self.common.len(), |_, j| -shift * self.centre[j]);
        let (mut rare, mut square_norms) = (Vec::new(), vec![0.0; rows.len()]);
        for (row, entries) in rows.iter().enumerate() {
            for (feature, value) in entries.iter() {
                if let Some(&Some(slot)) = self.slots.get(feature) {
                    dense[(row, slot as usize)] += value;
                } else {
                    rare.push(RareValue { feature: feature as u32, row: row as u32, value });
                    square_norms[row] += value * value;
                }
            }
        }
        rare.sort_by_key(|entry| entry.feature);
        for slot in 0..dense.ncols() {
            square_norms.iter_mut().zip(dense.col_as_slice(slot)).for_each(|(n, x)| *n += x * x);
        }
        PointMatrix { dense, rare, square_norms }
    }
}

impl PointMatrix {
    pub fn len(&self) -> usize {
        self.dense.nrows()
    }

    /// How many other points to take against these at a time.
    pub fn block(&self) -> usize {
        (BLOCK_VALUES / self.len().max(self.dense.ncols()).max(1)).clamp(16, 1024)
    }

    /// The entries of each rare feature in turn.
    pub fn rare_features(&self) -> impl Iterator<Item = &[RareValue]> {
        self.rare.chunk_by(|a, b| a.feature == b.feature)
    }

    pub fn rare_feature(&self, feature: u32) -> &[RareValue] {
        let from = &self.rare[self.rare.partition_point(|entry| entry.feature < feature)..];
        &from[..from.partition_point(|entry| entry.feature == feature)]
    }

    /// A row for each of these points, and a column for each of the others.
    pub fn dots(&self, others: &Self) -> Mat<f64> {
        let mut dots = product(self.dense.as_ref(), others.dense.transpose());
        for theirs in others.rare_features() {
            let ours = self.rare_feature(theirs[0].feature);
            for other in theirs {
                let column = dots.col_as_slice_mut(other.row as usize);
                ours.iter().for_each(|own| column[own.row as usize] += own.value * other.value);
            }
        }
        dots
    }

    /// The dot product of each point with the one in the same place among the others.
    pub fn paired_dots(&self, others: &Self) -> Vec<f64> {
        let dense = |row| self.dense.row(row) * others.dense.row(row).transpose();
        let mut dots: Vec<f64> = (0..self.len()).map(dense).collect();
        let place = |entry: &RareValue| (entry.feature, entry.row);
        for own in &self.rare {
            if let Ok(at) = others.rare.binary_search_by_key(&place(own), place) {
                dots[own.row as usize] += own.value * others.rare[at].value;
            }
        }
        dots
    }

    /// Like [`Self::dots`], but of `finish` applied to the kernel's input: a dot product, or for
    /// RBF a square distance.
    pub fn kernel_matrix(
        &self,
        others: &Self,
        kernel: Kernel,
        finish: impl Fn(f64) -> f64 + Sync,
    ) -> Mat<f64> {
        let mut matrix = self.dots(others);
        let columns: Vec<_> = matrix.col_iter_mut().zip(&others.square_norms).collect();
        columns.into_par_iter().with_min_len(64).for_each(|(column, theirs)| {
            for (value, ours) in column.iter_mut().zip(&self.square_norms) {
                let (size, dot) = (ours + theirs, *value);
                *value = finish(match size - 2.0 * dot {
                    _ if !is_radial(kernel) => dot,
                    // Rounding must not set a point apart from itself.
                    distance if distance < 1e-14 * size => 0.0,
                    distance => distance,
                });
            }
        });
        matrix
    }
}

pub(crate) fn is_radial(kernel: Kernel) -> bool {
    matches!(kernel, Kernel::Rbf { .. })
}

/// [`Kernel::slope`], but 0 for RBF at t = s. It multiplies t − s = 0 there, and any other value
/// would turn the rounding of that difference into a spurious derivative.
#[inline]
pub(crate) fn slope(kernel: Kernel, input: f64) -> f64 {
    if is_radial(kernel) && input == 0.0 {
        0.0
    } else {
        kernel.slope(input, || kernel.value(input))
    }
}

pub(crate) fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    let mut result = Mat::zeros(left.nrows(), right.ncols());
    multiply(result.as_mut(), left, right);
    result
}

/// The split does not depend on the number of threads, and so neither does the rounding.
fn multiply(result: MatMut<'_, f64>, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
    let half = left.nrows() / 2;
    if half < 512 || left.nrows() * left.ncols() * right.ncols() < THREAD_WORK {
        return matmul(result, Accum::Replace, left, right, 1.0, Par::Seq);
    }
    let ((top, bottom), (upper, lower)) = (result.split_at_row_mut(half), left.split_at_row(half));
    rayon::join(|| multiply(top, upper, right), || multiply(bottom, lower, right));
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    faer::RowRef::from_slice(a) * faer::ColRef::from_slice(b)
}
