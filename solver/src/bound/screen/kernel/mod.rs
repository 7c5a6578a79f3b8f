//! Predictions and one first-order step for many samples at once, with the products in f32.
//!
//! Every kernel is written h(α s·x + β(s) + β(x)). For RBF, α = 2γ and β(v) = −γ‖v‖², with vectors
//! and samples measured from a common origin. For the others α = γ and β(s) = coef0.
//!
//! Rounding: converting to f32 and summing on a path of p additions puts s·x within (p + 4) f32
//! roundings of Σ|sⱼxⱼ| ≤ ‖s‖‖x‖. Overflow gives NaN or infinity, which proves nothing. Everything after the
//! products is in f64.
//!
//! Underflow: an f32 conversion or product is off by at most η = 2⁻¹²⁶, even if it flushes to zero,
//! and is then multiplied by the factors that follow it. So a sum of k products of two factors
//! loses at most η(√k‖s‖ + √k‖x‖ + 2k), which p ≥ k/256 roundings of (‖s‖ + F)(‖x‖ + F) cover, where F
//! is [`FLOOR`]. A sum of products of three factors needs F in each, and F² for its last product.

mod bound;
mod gpu;
mod lanes;
mod products;
mod scores;

use bound::Panel;
use lanes::LANES;
use products::{Entries, Matrix};
use svmcert_common::rounding::{ErrorBound, LowerBound, TINY, norm_from_squares};
use svmcert_common::{Dataset, Evaluator, Form, Score, SparseRows, Vector};

use super::{Boxes, Screen, outer_boxes, subtract};
use crate::Query;
use crate::algebra::simd::dispatch;
use crate::kernel::Curve;

/// An f32 rounding of the square of this still exceeds an f32 underflow, times any √features.
const FLOOR: f64 = 1e-14;

#[derive(Debug)]
pub struct KernelScreen {
    matrix: Matrix,
    curve: Curve,
    /// Whether the bias is a term under a common factor, as for RBF.
    is_radial: bool,
    /// α
    factor: f64,
    /// γ for RBF, and else zero.
    decay: f64,
    /// The point that vectors and samples are measured from.
    origin: Vec<f64>,
    vectors: Vec<VectorFacts>,
}

#[derive(Debug, Clone, Copy)]
struct VectorFacts {
    /// β(s)
    offset: f64,
    /// About the absolute sum that makes β(s).
    offset_size: f64,
    /// At least α‖s‖.
    norm: f64,
    /// The f32 error of α s·x, divided by ‖x‖.
    dot_error: f64,
    /// How many of its entries are stored.
    entries: usize,
    /// ‖s‖₂ and ‖s‖∞
    length: f64,
    largest: f64,
}

impl KernelScreen {
    /// None for a model whose pairs do not share their kernel values, or that has a metric.
    pub fn new(evaluator: &Evaluator) -> Option<Self> {
        if !evaluator.model().parts().gammas.is_empty() || evaluator.metric().is_some() {
            return None;
        }
        let (kernel, features) = (evaluator.model().kernel(), evaluator.features());
        let (is_radial, decay, factor, origin) = match kernel.form() {
            Form::Radial { gamma } => {
                (true, gamma, 2.0 * gamma, middle(evaluator.vectors(), features))
            }
            Form::Dot { gamma, .. } => (false, 0.0, gamma, vec![0.0; features]),
        };
        let shifted: Vec<usize> = (0..features).filter(|&j| origin[j] != 0.0).collect();
        let (mut rows, mut vectors) = (Entries::default(), Vec::new());
        let mut dense = vec![0.0; features];
        for index in 0..evaluator.vectors().len() {
            let Vector { row: vector, constant, .. } = evaluator.vector(index);
            vector.add_to(1.0, &mut dense);
            let unshifted = vector.iter().map(|entry| entry.0).filter(|&j| origin[j] == 0.0);
            let (mut square_norm, mut largest) = (0.0, 0.0);
            let entry = |j: usize| {
                let value = std::mem::take(&mut dense[j]) - origin[j];
                (square_norm, largest) = (square_norm + value * value, value.abs().max(largest));
                (j as u32, value as f32)
            };
            let entries = rows.push(shifted.iter().copied().chain(unshifted).map(entry));
            let norm = factor * (square_norm.sqrt() + FLOOR);
            let dot_error =
                ErrorBound::single(products::longest_path(entries, features) + 6, norm).get();
            let offset = match kernel.form() {
                Form::Radial { gamma } => -gamma * square_norm,
                Form::Dot { gamma, coef0 } => gamma * constant + coef0,
            };
            let offset_size = offset.abs() + kernel.coef0().abs() + TINY;
            let length = norm_from_squares(square_norm);
            vectors.push(VectorFacts {
                offset,
                offset_size,
                norm,
                dot_error,
                entries,
                length,
                largest,
            });
        }
        let (matrix, curve) = (Matrix::new(rows, features), Curve::of(kernel));
        Some(Self { matrix, curve, is_radial, factor, decay, origin, vectors })
    }

    fn panel_of_regions(
        &self,
        evaluator: &Evaluator,
        query: Query<'_>,
        tasks: &[(u32, f64)],
    ) -> Panel {
        let Query { data, region, .. } = query;
        let Some(order) = region.order() else {
            return self.panel(outer_boxes(evaluator, query, tasks));
        };
        let around = |&(sample, eps): &_| dispatch!(|_simd| region.around(data, sample, eps));
        self.panel_of_balls(order, tasks.iter().map(|task| evaluator.prepare_region(around(task))))
    }

    /// The f64 error of a kernel's argument, relative to the absolute sum of its terms.
    fn argument_error(&self) -> f64 {
        ErrorBound::double(self.origin.len() + 16, 1.0).get()
    }
}

impl Screen for KernelScreen {
    fn width(&self) -> usize {
        LANES
    }

    fn scores(&self, evaluator: &Evaluator, data: &Dataset, samples: &[u32]) -> Vec<Vec<Score>> {
        self.panel_scores(evaluator, data, samples)
    }

    fn bound(
        &self,
        evaluator: &Evaluator,
        scores: &[(usize, f64)],
        boxes: Boxes<'_>,
    ) -> Vec<Vec<LowerBound>> {
        self.panel_bounds(evaluator, (scores, &[]), self.panel(boxes))
    }

    fn bound_regions(
        &self,
        evaluator: &Evaluator,
        scores: &[(usize, f64)],
        query: Query<'_>,
        tasks: &[(u32, f64)],
    ) -> Vec<Vec<LowerBound>> {
        self.panel_bounds(evaluator, (scores, &[]), self.panel_of_regions(evaluator, query, tasks))
    }

    fn bound_above(
        &self,
        evaluator: &Evaluator,
        (scores, thresholds): (&[(usize, f64)], &[f64]),
        query: Query<'_>,
        tasks: &[(u32, f64)],
    ) -> Vec<Vec<LowerBound>> {
        // Under a common factor a bound is tight only near zero, so the threshold joins the bias.
        if self.is_radial {
            let panel = self.panel_of_regions(evaluator, query, tasks);
            self.panel_bounds(evaluator, (scores, thresholds), panel)
        } else {
            subtract(self.bound_regions(evaluator, scores, query, tasks), thresholds)
        }
    }
}

/// The mean of each feature that most vectors have, and zero for the rest. Slopes measured from
/// there are small, and sparse vectors stay sparse.
fn middle(vectors: &SparseRows, features: usize) -> Vec<f64> {
    let mut columns = vec![(0, 0.0); features];
    for (feature, value) in vectors.iter().flat_map(|vector| vector.iter()) {
        columns[feature] = (columns[feature].0 + 1, columns[feature].1 + value);
    }
    let mean = |(uses, sum): (usize, f64)| {
        if 3 * uses > 2 * vectors.len() { sum / vectors.len() as f64 } else { 0.0 }
    };
    columns.into_iter().map(mean).collect()
}
