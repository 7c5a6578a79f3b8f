//! The matrix D of a ridge, with a row for each term and a column for each free feature.
//!
//! Row i is (sᵢ − u)∘scale. Sparse vectors stay sparse: the shared part u∘scale is kept apart.

use ndarray::{Array2, CowArray, Ix2};
use pulp::Simd;
use svmcert_common::SparseRow;

use crate::simd::{PADDING, Packs, dispatch, dot};

/// Above this share of non-zero entries, dense products are faster than sparse ones.
const DENSE_SHARE: f64 = 0.35;

#[derive(Debug)]
pub enum Slopes {
    /// Dᵀ, so that the terms are contiguous.
    Dense(Array2<f64>),
    Sparse(Sparse),
}

#[derive(Debug)]
pub struct Sparse {
    padded_terms: usize,
    ends: Vec<usize>,
    columns: Vec<u32>,
    /// Dᵢⱼ + shiftⱼ
    values: Vec<f64>,
    shift: Vec<f64>,
}

/// How the features of the support vectors become columns.
#[derive(Debug)]
pub struct Columns<'a> {
    /// The features that are kept.
    pub free: &'a [usize],
    /// Each feature's factor.
    pub scale: &'a [f64],
    /// Each feature's u.
    pub origin: &'a [f64],
    /// The rows from this one on are measured from zero instead. That needs dense storage.
    pub unshifted: Option<usize>,
}

impl Slopes {
    /// `share` is the share of non-zero entries that the rows are expected to have.
    pub fn new<'a>(
        rows: impl Iterator<Item = SparseRow<'a>>,
        padded_terms: usize,
        Columns { free, scale, origin, unshifted }: Columns<'_>,
        share: f64,
    ) -> Self {
        let shift: Vec<f64> = free.iter().map(|&j| origin[j] * scale[j]).collect();
        if share > DENSE_SHARE || unshifted.is_some() {
            let columns = free.iter().zip(&shift).map(|(&j, &shift)| (j, scale[j], shift));
            let shape = (scale.len(), padded_terms);
            return Self::Dense(transpose(rows, shape, columns, unshifted.unwrap_or(usize::MAX)));
        }
        let mut place = vec![u32::MAX; scale.len()];
        (0..).zip(free).for_each(|(column, &feature)| place[feature] = column);
        let room = (share * (padded_terms * free.len()) as f64) as usize + scale.len();
        let (mut ends, mut columns, mut values) =
            (Vec::new(), Vec::with_capacity(room), Vec::with_capacity(room));
        for row in rows {
            // Every entry is written and only the free ones are kept, which avoids a branch.
            let mut end = values.len();
            columns.resize(end + row.values.len(), 0);
            values.resize(end + row.values.len(), 0.0);
            for (feature, value) in row.iter() {
                (columns[end], values[end]) = (place[feature], value * scale[feature]);
                end += usize::from(place[feature] != u32::MAX);
            }
            columns.truncate(end);
            values.truncate(end);
            ends.push(end);
        }
        Self::Sparse(Sparse { padded_terms, ends, columns, values, shift })
    }

    /// The work of one product.
    pub fn pass_work(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.len() / 4 + 8 * matrix.nrows(),
            Self::Sparse(sparse) => sparse.values.len() / 2 + 8 * sparse.ends.len(),
        }
    }

    /// D·y.
    pub fn times(&self, y: &[f64]) -> Vec<f64> {
        match self {
            Self::Dense(matrix) => dispatch!(|simd| combine::<_, false>(simd, matrix, y)),
            Self::Sparse(sparse) => {
                let shift = dot(&sparse.shift, y);
                sparse.each_term(|row| row.dot(y) - shift)
            }
        }
    }

    /// ‖Dᵢ‖₁ for each term.
    pub fn reach(&self) -> Vec<f64> {
        match self {
            Self::Dense(matrix) => {
                let ones = vec![1.0; matrix.nrows()];
                dispatch!(|simd| combine::<_, true>(simd, matrix, &ones))
            }
            Self::Sparse(sparse) => {
                let empty: f64 = sparse.shift.iter().map(|shift| shift.abs()).sum();
                sparse.each_term(|row| {
                    row.iter().map(|entry| sparse.excess(entry)).sum::<f64>() + empty
                })
            }
        }
    }

    /// Dᵀ·weights, or |D|ᵀ·weights if `ABSOLUTE`.
    pub fn transposed_times<const ABSOLUTE: bool>(&self, weights: &[f64]) -> Vec<f64> {
        match self {
            Self::Dense(matrix) => dispatch!(|simd| project::<_, ABSOLUTE>(simd, matrix, weights)),
            Self::Sparse(sparse) => {
                let total: f64 = weights[..sparse.ends.len()].iter().sum();
                let empty = |shift: &f64| total * if ABSOLUTE { shift.abs() } else { -shift };
                let mut sums: Vec<f64> = sparse.shift.iter().map(empty).collect();
                for (row, &weight) in sparse.rows().zip(weights) {
                    for entry in row.iter() {
                        sums[entry.0] +=
                            weight * if ABSOLUTE { sparse.excess(entry) } else { entry.1 };
                    }
                }
                sums
            }
        }
    }

    /// Dᵀ with its zeros filled in.
    pub fn to_dense(&self) -> CowArray<'_, f64, Ix2> {
        match self {
            Self::Dense(matrix) => matrix.view().into(),
            Self::Sparse(sparse @ Sparse { padded_terms, shift, .. }) => {
                let columns = shift.iter().enumerate().map(|(j, &shift)| (j, 1.0, shift));
                transpose(sparse.rows(), (shift.len(), *padded_terms), columns, usize::MAX).into()
            }
        }
    }
}

impl Sparse {
    fn rows(&self) -> impl Iterator<Item = SparseRow<'_>> {
        let starts = std::iter::once(0).chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| SparseRow {
            columns: &self.columns[start..end],
            values: &self.values[start..end],
        })
    }

    fn each_term(&self, compute: impl Fn(SparseRow<'_>) -> f64) -> Vec<f64> {
        let mut results: Vec<f64> = self.rows().map(compute).collect();
        results.resize(self.padded_terms, 0.0);
        results
    }

    /// How much larger |Dᵢⱼ| is than it would be for a zero entry.
    #[inline]
    fn excess(&self, (column, value): (usize, f64)) -> f64 {
        (value - self.shift[column]).abs() - self.shift[column].abs()
    }
}

/// The transpose of a matrix with this width and padded height. Each of `columns` is a feature to
/// keep, its factor, and what is then taken off it in the rows before `unshifted`.
fn transpose<'a>(
    mut rows: impl Iterator<Item = SparseRow<'a>>,
    (features, padded_terms): (usize, usize),
    columns: impl ExactSizeIterator<Item = (usize, f64, f64)> + Clone,
    unshifted: usize,
) -> Array2<f64> {
    let mut dense = vec![0.0; columns.len() * padded_terms];
    // Several rows at a time, so that each write fills a cache line.
    let mut block = vec![[0.0; PADDING]; features];
    for start in (0..padded_terms).step_by(PADDING) {
        let mut shifted = [0.0; PADDING];
        for (lane, row) in rows.by_ref().take(PADDING).enumerate() {
            row.iter().for_each(|(feature, value)| block[feature][lane] = value);
            shifted[lane] = f64::from(start + lane < unshifted);
        }
        let outputs = dense.chunks_exact_mut(padded_terms);
        dispatch!(|_simd| for ((feature, factor, shift), output) in columns.clone().zip(outputs) {
            let values = std::mem::take(&mut block[feature]);
            let slopes: [f64; PADDING] =
                std::array::from_fn(|lane| values[lane] * factor - shift * shifted[lane]);
            output[start..start + PADDING].copy_from_slice(&slopes);
        });
    }
    Array2::from_shape_vec((columns.len(), padded_terms), dense).expect("the length is the product")
}

/// The rows of a matrix in standard layout.
pub fn rows_of<'a>(matrix: ndarray::ArrayView2<'a, f64>) -> std::slice::ChunksExact<'a, f64> {
    matrix.to_slice().expect("the layout is standard").chunks_exact(matrix.ncols())
}

#[inline(always)]
fn combine<S: Simd, const ABSOLUTE: bool>(simd: S, matrix: &Array2<f64>, y: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; matrix.ncols()];
    for (feature, &factor) in rows_of(matrix.view()).zip(y) {
        for index in simd.packs(feature) {
            let slope = simd.load(feature, index);
            (if ABSOLUTE { slope.abs() } else { slope * factor }).add_to(&mut sums, index);
        }
    }
    sums
}

#[inline(always)]
fn project<S: Simd, const ABSOLUTE: bool>(
    simd: S,
    matrix: &Array2<f64>,
    weights: &[f64],
) -> Vec<f64> {
    let mut sums = vec![0.0; matrix.nrows()];
    for (feature, total) in rows_of(matrix.view()).zip(&mut sums) {
        let mut sum = simd.splat(0.0);
        for index in simd.packs(feature) {
            let slope = simd.load(feature, index);
            sum = sum + simd.load(weights, index) * if ABSOLUTE { slope.abs() } else { slope };
        }
        *total = sum.sum();
    }
    sums
}
