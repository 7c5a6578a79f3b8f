//! A projection and the affine steps after it, as z = Ax + t.
//!
//! Rounding: each output is a sum of products, so it is off by a share of the sum of their sizes. By
//! Cauchy–Schwarz those sums have a norm of at most gain·‖x‖ + offset.

use svmcert_common::{SparseRow, SparseRows, Step};

use crate::pipeline::{Precision, apply, gain};
use crate::real::{FLOOR, norm, rounded, rounding};
use crate::slopes::sum_entries;

#[derive(Debug)]
pub struct Projection {
    /// A
    pub matrix: SparseRows,
    offsets: Vec<f64>,
    /// Aᵀs for each support vector.
    pub folded: SparseRows,
    /// Aᵀt
    pub home: Vec<f64>,
    /// The gain and the offset before each step, and after the last.
    sizes: Vec<[f64; 2]>,
    precision: Precision,
    /// At least the largest ‖Ax‖² / ‖x‖².
    pub stretch: f64,
}

/// Aᵀs
pub fn fold(matrix: &SparseRows, vector: SparseRow<'_>, features: usize) -> Vec<f64> {
    let mut sums = vec![0.0; features];
    for (output, weight) in vector.iter() {
        matrix.row(output).iter().for_each(|(j, value)| sums[j] += weight * value);
    }
    sums
}

impl Projection {
    /// None if its numbers overflow.
    pub fn new(
        given: &svmcert_common::Projection,
        vectors: &SparseRows,
        features: usize,
        is_single: bool,
    ) -> Option<Self> {
        let precision = Precision::of(is_single || given.steps.contains(&Step::RoundToSingle));
        let length =
            |row: SparseRow<'_>| [norm(row.values.iter().copied()).high(), precision.floor];
        let mut parts: Vec<[f64; 2]> = given.matrix.iter().map(length).collect();
        let size = |parts: &[[f64; 2]]| [0, 1].map(|k| norm(parts.iter().map(|own| own[k])).high());
        let (mut offsets, mut sizes) = (vec![0.0; parts.len()], vec![size(&parts)]);
        for step in &given.steps {
            for (k, (offset, [length, shift])) in offsets.iter_mut().zip(&mut parts).enumerate() {
                *offset =
                    if *step == Step::RoundToSingle { *offset } else { apply(step, k, *offset) };
                *length = gain(step, k, *length).abs() + FLOOR;
                *shift = gain(step, k, *shift).abs() + apply(step, k, 0.0).abs() + precision.floor;
            }
            sizes.push(size(&parts));
        }
        let scaled = |(k, row): (usize, SparseRow<'_>)| {
            let scale =
                |value: f64| given.steps.iter().fold(value, |value, step| gain(step, k, value));
            row.to_dense(features).into_iter().map(scale).collect::<Vec<_>>()
        };
        let matrix = SparseRows::from_dense(given.matrix.iter().enumerate().map(scaled)).ok()?;
        let folded =
            SparseRows::from_dense(vectors.iter().map(|s| fold(&matrix, s, features))).ok()?;
        // Gershgorin's bound on AAᵀ, which is diagonal for PCA.
        let disc = |row: SparseRow<'_>| {
            let dense = row.to_dense(features);
            matrix.iter().map(|other| sum_entries(other, |j, x| x * dense[j]).abs()).sum::<f64>()
        };
        let (outputs, [length, _]) = (matrix.len(), sizes[sizes.len() - 1]);
        let stretch = matrix.iter().map(disc).fold(0.0, f64::max);
        let stretch = rounded(stretch, features + outputs, outputs as f64 * length * length).high();
        let columns: Vec<u32> = (0..outputs as u32).collect();
        let home = fold(&matrix, SparseRow { columns: &columns, values: &offsets }, features);
        Some(Self { matrix, offsets, home, folded, sizes, precision, stretch })
    }

    /// At least the root of the sum of A's squares.
    pub fn gain(&self) -> f64 {
        1.000_001 * self.sizes[self.sizes.len() - 1][0]
    }

    /// For ‖x‖ ≤ `length`: at least ‖z‖, and how far the runtime's z can be from Ax + t.
    pub fn outputs(&self, length: f64) -> [f64; 2] {
        let mut sums = self.sizes.iter().map(|[gain, offset]| gain * length + offset);
        let is_in_range = sums.clone().all(|sum| sum < 0.75 * self.precision.largest);
        let size = 1.000_001 * sums.next_back().unwrap_or(f64::INFINITY);
        // Each step rounds once in the runtime, and once in making A and t.
        let share = self.precision.error(self.matrix.width() + 2 * self.sizes.len());
        [size, if is_in_range { share * size } else { f64::INFINITY }]
    }

    /// About Ax + t, and how far that is off.
    pub fn apply(&self, x: &[f64]) -> (Vec<f64>, f64) {
        let output =
            |(row, offset): (SparseRow<'_>, &f64)| sum_entries(row, |j, a| a * x[j]) + offset;
        let [size, _] = self.outputs(norm(x.iter().copied()).high());
        (self.matrix.iter().zip(&self.offsets).map(output).collect(), rounding(x.len() + 2, size))
    }
}
