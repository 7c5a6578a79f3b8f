//! Products of the support vectors S with a panel, which has one entry for each feature.
//!
//! They are IEEE f32 sums, and no lane depends on another. A row is summed in blocks, so that the
//! rounding of a wide one grows much more slowly than its length.

use std::array::from_fn;
use std::ops::Range;

use pulp::Simd;
use svmcert_common::Order;

use super::lanes::{LANES, Lanes};
use crate::algebra::simd::dispatch;

/// How many entries of a row are summed before that joins the total.
const BLOCK: usize = 512;

/// The most additions that a product passes through, in a row with this many entries that are not zero.
pub fn longest_path(entries: usize, features: usize) -> usize {
    entries.min(BLOCK + 2 * features.div_ceil(BLOCK))
}

/// Rows of `(feature, value)` entries, end to end so that the processor can fetch ahead.
#[derive(Debug, Clone, Default)]
pub struct Entries {
    rows: Vec<Range<usize>>,
    entries: Vec<(u32, f32)>,
}

impl Entries {
    /// Appends a row, and returns its length.
    pub fn push(&mut self, row: impl Iterator<Item = (u32, f32)>) -> usize {
        let start = self.entries.len();
        self.entries.extend(row);
        self.rows.push(start..self.entries.len());
        self.entries.len() - start
    }

    #[inline(always)]
    fn row(&self, row: u32) -> &[(u32, f32)] {
        &self.entries[self.rows[row as usize].clone()]
    }
}

/// S in f32.
#[derive(Debug)]
pub enum Matrix {
    Sparse(Entries),
    /// Several of these rows at a time share each load from the panel.
    Dense(Vec<f32>),
}

impl Matrix {
    pub fn new(sparse: Entries, features: usize) -> Self {
        let size = sparse.rows.len() * features;
        if 2 * sparse.entries.len() <= size {
            return Self::Sparse(sparse);
        }
        let mut dense = vec![0.0; size];
        for (row, values) in (0..).zip(dense.chunks_mut(features)) {
            sparse.row(row).iter().for_each(|&(feature, value)| values[feature as usize] = value);
        }
        Self::Dense(dense)
    }

    /// sᵢ·x for each given row.
    pub fn dots(&self, rows: &[u32], points: &[[Lanes; 1]]) -> Vec<[Lanes; 1]> {
        dispatch!(|simd| self.project::<_, 1, 8, 4>(simd, rows, points))
    }

    /// sᵢ·c and |sᵢ|·r for each given row, where `boxes` holds c and r.
    pub fn ranges(&self, rows: &[u32], boxes: &[[Lanes; 2]]) -> Vec<[Lanes; 2]> {
        dispatch!(|simd| self.project::<_, 2, 4, 2>(simd, rows, boxes))
    }

    /// Σ weightsᵢ sᵢ
    pub fn gradient(&self, rows: &[u32], weights: &[Lanes], features: usize) -> Vec<Lanes> {
        dispatch!(|simd| {
            let mut gradient = vec![Lanes::default(); features];
            match self {
                Self::Sparse(matrix) => {
                    for (&row, weight) in rows.iter().zip(weights) {
                        for &(feature, value) in matrix.row(row) {
                            add_multiple(simd, &mut gradient[feature as usize], value, weight);
                        }
                    }
                }
                Self::Dense(matrix) => {
                    for (rows, weights) in rows.chunks(4).zip(weights.chunks(4)) {
                        let rows = group::<4>(matrix, rows, gradient.len());
                        let weights: [Lanes; 4] =
                            from_fn(|k| weights.get(k).copied().unwrap_or_default());
                        for (feature, slope) in gradient.iter_mut().enumerate() {
                            for (row, weight) in rows.iter().zip(&weights) {
                                add_multiple(simd, slope, row[feature], weight);
                            }
                        }
                    }
                }
            }
            gradient
        })
    }

    /// Multiplies each row with the panel's first plane, and its absolute value with any other.
    /// Dense rows go `MANY` at a time where one register holds all the lanes, and else `FEW`.
    #[inline(always)]
    fn project<S: Simd, const PLANES: usize, const MANY: usize, const FEW: usize>(
        &self,
        simd: S,
        rows: &[u32],
        panel: &[[Lanes; PLANES]],
    ) -> Vec<[Lanes; PLANES]> {
        // A `push` in the loops would make the compiler keep the sums on the stack.
        let mut products = vec![[Lanes::default(); PLANES]; rows.len()];
        match self {
            Self::Sparse(matrix) => {
                for (&row, product) in rows.iter().zip(&mut products) {
                    for block in matrix.row(row).chunks(BLOCK) {
                        project_sparse(simd, block, panel, product);
                    }
                }
            }
            Self::Dense(matrix) if S::F32_LANES == LANES => {
                project_dense::<S, PLANES, MANY>(simd, matrix, rows, panel, &mut products)
            }
            Self::Dense(matrix) => {
                project_dense::<S, PLANES, FEW>(simd, matrix, rows, panel, &mut products)
            }
        }
        products
    }
}

/// r·|gradient + centre_weight·c|: how far that linear function can fall in each box.
pub fn fall(gradient: &[Lanes], centre_weight: Lanes, boxes: &[[Lanes; 2]]) -> Lanes {
    dispatch!(|_simd| {
        let mut fall = Lanes::default();
        for (gradient, [centre, radius]) in gradient.iter().zip(boxes) {
            for (lane, fall) in fall.0.iter_mut().enumerate() {
                let slope = gradient.0[lane] + centre_weight.0[lane] * centre.0[lane];
                *fall += radius.0[lane] * slope.abs();
            }
        }
        fall
    })
}

/// The same in balls of radius 1.
pub fn dual_norms(
    gradient: &[Lanes],
    centre_weight: Lanes,
    boxes: &[[Lanes; 2]],
    order: Order,
) -> [f64; LANES] {
    let (mut squares, mut largest) = ([0.0; LANES], [0.0; LANES]);
    dispatch!(|_simd| for (own, [centre, _]) in gradient.iter().zip(boxes) {
        let slopes =
            Lanes(from_fn(|lane| own.0[lane] + centre_weight.0[lane] * centre.0[lane])).widen();
        squares = from_fn(|lane| squares[lane] + slopes[lane] * slopes[lane]);
        largest = from_fn(|lane| slopes[lane].abs().max(largest[lane]));
    });
    // The squares keep an overflow's NaN, which the largest drops.
    let is_largest = |lane: usize| order == Order::One && !squares[lane].is_nan();
    from_fn(|lane| if is_largest(lane) { largest[lane] } else { squares[lane].sqrt() })
}

#[inline(always)]
fn project_sparse<S: Simd, const PLANES: usize>(
    simd: S,
    row: &[(u32, f32)],
    panel: &[[Lanes; PLANES]],
    product: &mut [Lanes; PLANES],
) {
    // Two sets of sums hide the latency of FMA.
    let zeros = [[simd.splat_f32s(0.0); LANES]; PLANES];
    let (mut even, mut odd) = (zeros, zeros);
    let (pairs, rest) = row.as_chunks::<2>();
    for [first, second] in pairs {
        accumulate(simd, &mut even, first.1, &panel[first.0 as usize]);
        accumulate(simd, &mut odd, second.1, &panel[second.0 as usize]);
    }
    for last in rest {
        accumulate(simd, &mut even, last.1, &panel[last.0 as usize]);
    }
    deposit(simd, &even, product);
    deposit(simd, &odd, product);
}

#[inline(always)]
fn project_dense<S: Simd, const PLANES: usize, const ROWS: usize>(
    simd: S,
    matrix: &[f32],
    rows: &[u32],
    panel: &[[Lanes; PLANES]],
    products: &mut [[Lanes; PLANES]],
) {
    for (rows, products) in rows.chunks(ROWS).zip(products.chunks_mut(ROWS)) {
        let rows = group::<ROWS>(matrix, rows, panel.len());
        let mut all = [[Lanes::default(); PLANES]; ROWS];
        for (block, panel) in panel.chunks(BLOCK).enumerate() {
            let rows: [&[f32]; ROWS] = from_fn(|k| &rows[k][block * BLOCK..][..panel.len()]);
            let mut sums = [[[simd.splat_f32s(0.0); LANES]; PLANES]; ROWS];
            for (feature, lanes) in panel.iter().enumerate() {
                for k in 0..ROWS {
                    accumulate(simd, &mut sums[k], rows[k][feature], lanes);
                }
            }
            for k in 0..ROWS {
                deposit(simd, &sums[k], &mut all[k]);
            }
        }
        products.copy_from_slice(&all[..products.len()]);
    }
}

/// The given rows, with the last repeated to make `ROWS`.
#[inline(always)]
fn group<'a, const ROWS: usize>(
    matrix: &'a [f32],
    rows: &[u32],
    features: usize,
) -> [&'a [f32]; ROWS] {
    from_fn(|k| &matrix[rows[k.min(rows.len() - 1)] as usize * features..][..features])
}

/// Only the first registers of each plane are used. Unlike [`Lanes`], they stay out of memory.
#[inline(always)]
fn accumulate<S: Simd, const PLANES: usize>(
    simd: S,
    sums: &mut [[S::f32s; LANES]; PLANES],
    value: f32,
    feature: &[Lanes; PLANES],
) {
    let value = simd.splat_f32s(value);
    for plane in 0..PLANES {
        let factor = if plane == 0 { value } else { simd.abs_f32s(value) };
        let lanes = S::as_simd_f32s(&feature[plane].0).0;
        for index in 0..LANES / S::F32_LANES {
            sums[plane][index] = simd.mul_add_e_f32s(factor, lanes[index], sums[plane][index]);
        }
    }
}

#[inline(always)]
fn deposit<S: Simd, const PLANES: usize>(
    simd: S,
    sums: &[[S::f32s; LANES]; PLANES],
    product: &mut [Lanes; PLANES],
) {
    for plane in 0..PLANES {
        let lanes = S::as_mut_simd_f32s(&mut product[plane].0).0;
        for index in 0..LANES / S::F32_LANES {
            lanes[index] = simd.add_f32s(lanes[index], sums[plane][index]);
        }
    }
}

#[inline(always)]
fn add_multiple<S: Simd>(simd: S, sum: &mut Lanes, factor: f32, lanes: &Lanes) {
    let (sum, lanes) = (S::as_mut_simd_f32s(&mut sum.0).0, S::as_simd_f32s(&lanes.0).0);
    for index in 0..sum.len() {
        sum[index] = simd.mul_add_e_f32s(simd.splat_f32s(factor), lanes[index], sum[index]);
    }
}

#[test]
fn dense_and_sparse_rows_give_the_exact_products_of_small_integers() {
    let entry = |row: usize, feature: usize| ((3 * row + 5 * feature) % 7) as f32 - 3.0;
    let lanes = |seed: usize| Lanes(from_fn(|lane| ((seed + lane * lane) % 5) as f32));
    let (features, rows): (_, Vec<u32>) = (9, (0..11).rev().collect());
    let mut entries = Entries::default();
    for row in 0..rows.len() {
        entries.push((0..features).map(|feature| (feature as u32, entry(row, feature))));
    }
    let boxes: Vec<_> = (0..features).map(|j| [lanes(j), lanes(2 * j + 1)]).collect();
    let (points, weights): (Vec<_>, Vec<_>) =
        (boxes.iter().map(|[c, _]| [*c]).collect(), (0..rows.len()).map(lanes).collect());
    for matrix in [Matrix::Sparse(entries.clone()), Matrix::new(entries, features)] {
        let (dots, ranges) = (matrix.dots(&rows, &points), matrix.ranges(&rows, &boxes));
        let narrow = matrix.project::<_, 2, 4, 2>(pulp::Scalar, &rows, &boxes);
        let fall = fall(&matrix.gradient(&rows, &weights, features), lanes(3), &boxes);
        for lane in 0..LANES {
            let mut slopes: Vec<f32> =
                boxes.iter().map(|[c, _]| lanes(3).0[lane] * c.0[lane]).collect();
            for (at, &row) in rows.iter().enumerate() {
                let mut sums = [0.0; 2];
                for (j, [c, r]) in boxes.iter().enumerate() {
                    let s = entry(row as usize, j);
                    sums = [sums[0] + s * c.0[lane], sums[1] + s.abs() * r.0[lane]];
                    slopes[j] += weights[at].0[lane] * s;
                }
                assert_eq!(dots[at][0].0[lane], sums[0]);
                assert_eq!(
                    [ranges[at], narrow[at]].map(|found| found.map(|plane| plane.0[lane])),
                    [sums; 2]
                );
            }
            let falls = slopes.iter().zip(&boxes).map(|(slope, [_, r])| slope.abs() * r.0[lane]);
            assert_eq!(fall.0[lane], falls.sum::<f32>());
        }
    }
}

#[test]
fn a_wide_row_keeps_the_small_products_that_one_running_sum_would_lose() {
    let (features, small) = (40 * BLOCK, 0.4 * f32::EPSILON);
    let mut entries = Entries::default();
    entries.push((0..features as u32).map(|feature| (feature, 1.0)));
    let points: Vec<_> =
        (0..features).map(|j| [Lanes([if j < 2 { 1.0 } else { 2.0 * small }; LANES])]).collect();
    let exact = 2.0 + (features - 2) as f64 * f64::from(2.0 * small);
    for matrix in [Matrix::Sparse(entries.clone()), Matrix::new(entries, features)] {
        let error = (f64::from(matrix.dots(&[0], &points)[0][0].0[0]) - exact).abs();
        assert!(
            error
                <= longest_path(features, features) as f64 * 0.5 * f64::from(f32::EPSILON) * exact
        );
    }
}
