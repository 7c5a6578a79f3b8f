//! Rewrites a model's vectors so that each kernel is a function of one dot product with the point
//! before any projection.
//!
//! With the projection z = Ax + t, s·z = (Aᵀs)·x + s·t, and
//! ‖z − s‖² = ‖Ax‖² − 2Aᵀ(s − t)·x + ‖s − t‖². [`super::tolerance`] covers the rounding.

use crate::rounding::{ErrorBound, Precision, TINY, norm_from_squares};
use crate::{Expansion, Form, Model, Projection, SparseRow, SparseRows, Step};

/// A projection and the steps after it, as z = Ax + t.
#[derive(Debug)]
pub struct Affine {
    matrix: SparseRows,
    offsets: Vec<f64>,
    pub sizes: Sizes,
}

/// The absolute sums that make a projection's outputs have a norm of at most gain × ‖x‖ + offset.
#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    pub gain: f64,
    offset: f64,
    /// The largest gain and offset after any step.
    peak: [f64; 2],
    roundings: f64,
    precision: Precision,
}

/// The map through which RBF measures distances behind a projection.
#[derive(Debug)]
pub struct Metric {
    /// A.
    pub matrix: SparseRows,
    /// t.
    pub(super) offsets: Vec<f64>,
    /// At least the root of the sum of A's squares.
    pub norm: f64,
    /// At least the largest ‖Ax‖² / ‖x‖².
    pub stretch: f64,
}

impl Sizes {
    /// That norm for ‖x‖ ≤ `norm`, and how far the runtime's outputs can be from Ax + t.
    pub fn outputs(&self, norm: f64) -> (f64, f64) {
        let size = self.gain * norm + self.offset;
        // An intermediate that overflows is not scaled back into range.
        let is_in_range = self.peak[0] * norm + self.peak[1] < 0.5 * self.precision.largest;
        let share = self.roundings * self.precision.unit(self.roundings);
        (size, if is_in_range { share * size } else { f64::INFINITY })
    }
}

impl Affine {
    /// `is_single` says that the runtime works in f32, even where no step rounds to it.
    pub fn new(Projection { matrix, steps }: &Projection, is_single: bool) -> Self {
        let is_single = is_single || steps.contains(&Step::RoundToSingle);
        let precision = if is_single { Precision::SINGLE } else { Precision::DOUBLE };
        // Each step may underflow: the runtime's in an output, and ours in an entry of A.
        let mut offsets = vec![0.0; matrix.len()];
        let mut offset_sizes = vec![precision.floor; matrix.len()];
        let mut row_sizes: Vec<f64> =
            matrix.iter().map(|row| norm_from_squares(row.square_norm())).collect();
        let norm = |sizes: &[f64]| norm_from_squares(sizes.iter().map(|size| size * size).sum());
        let mut peak = [norm(&row_sizes), 0.0];
        for step in steps {
            match step {
                Step::Add(operands) => {
                    step.apply(&mut offsets);
                    offset_sizes.iter_mut().zip(operands).for_each(|(size, a)| *size += a.abs());
                }
                Step::Multiply(_) | Step::Divide(_) => {
                    for list in [&mut offsets, &mut offset_sizes, &mut row_sizes] {
                        step.apply(list);
                    }
                }
                Step::Clip(_)
                | Step::RoundToSingle
                | Step::RoundToDigits(_)
                | Step::Normalise { .. }
                | Step::Curves(_) => {}
            }
            offset_sizes.iter_mut().for_each(|size| *size = size.abs() + precision.floor);
            row_sizes.iter_mut().for_each(|size| *size = size.abs() + TINY);
            peak = [peak[0].max(norm(&row_sizes)), peak[1].max(norm(&offset_sizes))];
        }
        let mut scaled = SparseRows::default();
        for (output, row) in matrix.iter().enumerate() {
            let scale = |value| steps.iter().fold(value, |value, step| step.scale(output, value));
            scaled.push(row.iter().map(|(column, value)| (column as u32, scale(value))));
        }
        let (gain, offset) = (norm(&row_sizes), norm(&offset_sizes));
        let roundings = (matrix.width() + 2 * steps.len() + 8) as f64;
        Self { matrix: scaled, offsets, sizes: Sizes { gain, offset, peak, roundings, precision } }
    }

    pub fn into_metric(self, features: usize) -> Metric {
        let (Self { matrix, offsets, .. }, norm) = (&self, self.sizes.gain);
        // Gershgorin's bound on AAᵀ, which is diagonal for PCA.
        let radius = |row: SparseRow<'_>| {
            let dense = row.to_dense(features);
            matrix.iter().map(|other| other.dot(&dense).abs()).sum::<f64>()
        };
        let error = ErrorBound::double(features + offsets.len(), matrix.len() as f64 * norm * norm);
        let stretch = matrix.iter().map(radius).fold(0.0, f64::max) + error.get();
        Metric { matrix: self.matrix, offsets: self.offsets, norm, stretch }
    }

    /// The vectors on the `features` before the projection, and each one's constant.
    pub fn fold(
        &self,
        vectors: &SparseRows,
        features: usize,
        form: Form,
    ) -> (SparseRows, Vec<f64>) {
        let (mut folded, mut constants) = (SparseRows::default(), Vec::new());
        let mut sum = vec![0.0; features];
        for vector in vectors.iter() {
            let mut weights = vector.to_dense(self.offsets.len());
            constants.push(match form {
                Form::Dot { .. } => vector.dot(&self.offsets),
                Form::Radial { .. } => {
                    weights.iter_mut().zip(&self.offsets).for_each(|(s, t)| *s -= t);
                    weights.iter().map(|w| w * w).sum()
                }
            });
            self.matrix.iter().zip(weights).for_each(|(row, weight)| row.add_to(weight, &mut sum));
            folded.push((0..).zip(sum.iter_mut().map(std::mem::take)));
        }
        (folded, constants)
    }
}

/// One weight vector Σ aᵢsᵢ for each score of a linear model, and the scores that use them.
pub fn collapse(model: &Model) -> (SparseRows, Vec<Expansion>) {
    let (mut weights, mut scores) = (SparseRows::default(), Vec::new());
    let mut sum = vec![0.0; model.vectors().width()];
    for (index, score) in (0..).zip(model.scores()) {
        score.terms().for_each(|(row, a)| model.vectors().row(row).add_to(a, &mut sum));
        weights.push((0..).zip(sum.iter_mut().map(std::mem::take)));
        scores.push(Expansion { rows: vec![index], coefficients: vec![1.0], bias: score.bias });
    }
    (weights, scores)
}

/// The score with one term for each vector.
pub fn merge_repeats(score: &Expansion) -> Expansion {
    let terms: Vec<_> = score.terms().collect();
    let merge =
        |run: &[(usize, f64)]| (run[0].0 as u32, run.iter().map(|term| term.1).sum::<f64>());
    let (rows, coefficients) = terms.chunk_by(|a, b| a.0 == b.0).map(merge).unzip();
    Expansion { rows, coefficients, bias: score.bias }
}

/// The first score minus the second. Its rows are in no particular order.
pub fn difference(first: &Expansion, second: &Expansion) -> Expansion {
    let negated = second.coefficients.iter().map(|a| -a);
    Expansion {
        rows: [&first.rows[..], &second.rows].concat(),
        coefficients: first.coefficients.iter().copied().chain(negated).collect(),
        bias: first.bias - second.bias,
    }
}
