//! The function that one bound is about: a signed score, or a convex combination of several.
//!
//! If Σλₖsₖ > 0 throughout a box, the scores sₖ are nowhere all at or below zero. The objective's
//! margin covers the runtime's rounding of each score, and the rounding of the merged coefficients,
//! which is at most one more such error for each further score.

use std::borrow::Cow;
use std::cell::OnceCell;

use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::{Evaluator, Expansion, Kernel, Metric, Rule, Vector};

use crate::votes::Upset;

/// A kernel expansion that must stay above its margin.
#[derive(Debug)]
pub struct Objective<'a> {
    evaluator: &'a Evaluator,
    kernel: Kernel,
    expansion: Expansion,
    margin: ErrorBound,
    entries: usize,
    uses: OnceCell<Vec<u32>>,
}

impl<'a> Objective<'a> {
    /// The weighted sum of the upsets' scores, at points with ‖x‖² ≤ `square_norm`. The weights are
    /// not negative and sum to 1, and the pairs share a kernel.
    pub fn new(evaluator: &'a Evaluator, parts: &[(Upset, f64)], square_norm: f64) -> Self {
        let kernel = parts[0].0.kernel(evaluator.model());
        assert!(parts.iter().all(|part| part.0.kernel(evaluator.model()) == kernel));
        let (mut terms, mut bias, mut margin) = (Vec::new(), 0.0, ErrorBound::double(1, 0.0));
        let parts: Vec<_> = parts
            .iter()
            .map(|&(upset, weight)| (upset, weight, upset.terms(evaluator.model())))
            .collect();
        let merged: usize = parts.iter().map(|part| part.2.len()).sum();
        for (upset, weight, pairs) in parts {
            for &(index, sign) in &pairs {
                let pair = &evaluator.pairs()[index];
                terms.extend(pair.terms().map(|(row, a)| (row as u32, sign * weight * a)));
                bias += sign * weight * pair.bias;
                margin =
                    margin + evaluator.tolerance(index, square_norm).times(weight * merged as f64);
            }
            if upset.in_sums {
                let size = pairs
                    .iter()
                    .map(|&(index, _)| evaluator.tolerance(index, square_norm).get() / f64::EPSILON)
                    .sum();
                margin = margin
                    + Rule::tie_resolution(evaluator.model().classes().len(), size).times(weight);
            }
        }
        terms.sort_by_key(|&(row, _)| row);
        let merge = |run: &[(u32, f64)]| (run[0].0, run.iter().map(|term| term.1).sum::<f64>());
        let (rows, coefficients): (Vec<u32>, _) =
            terms.chunk_by(|a, b| a.0 == b.0).map(merge).unzip();
        let entries = rows.iter().map(|&r| evaluator.vectors().row(r as usize).values.len()).sum();
        let expansion = Expansion { rows, coefficients, bias };
        Self { evaluator, kernel, expansion, margin, entries, uses: OnceCell::new() }
    }

    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    pub fn is_linear(&self) -> bool {
        matches!(self.kernel(), Kernel::Linear | Kernel::Polynomial { degree: 0 | 1, .. })
    }

    pub fn features(&self) -> usize {
        self.evaluator.features()
    }

    pub fn bias(&self) -> f64 {
        self.expansion.bias
    }

    pub fn coefficients(&self) -> &[f64] {
        &self.expansion.coefficients
    }

    /// Each term's support vector.
    pub fn vectors(&self) -> impl Iterator<Item = Vector<'a>> {
        self.expansion.terms().map(|(row, _)| self.evaluator.vector(row))
    }

    /// See [`Evaluator::metric`].
    pub fn metric(&self) -> Option<&'a Metric> {
        self.evaluator.metric()
    }

    /// Each term's [`Evaluator::input`] at a point, and half the gradient of the point's square norm.
    pub fn inputs<'p>(&self, point: &'p [f64]) -> (Vec<(f64, f64)>, Cow<'p, [f64]>) {
        let (evaluator, at) = (self.evaluator, self.evaluator.kernel_point(point));
        let input =
            |(row, _)| evaluator.input(self.kernel, row, evaluator.vector(row).row.dot(point), &at);
        (self.expansion.terms().map(input).collect(), evaluator.half_norm_gradient(&at))
    }

    /// How many of the support vectors have each feature.
    pub fn uses(&self) -> &[u32] {
        self.uses.get_or_init(|| {
            // Through a metric, every feature moves every distance.
            let mut uses = vec![u32::from(self.metric().is_some()); self.features()];
            for Vector { row, .. } in self.vectors() {
                if row.is_nearly_dense(uses.len()) {
                    row.runs()
                        .for_each(|(run, _)| uses[run].iter_mut().for_each(|count| *count += 1));
                } else {
                    row.columns.iter().for_each(|&column| uses[column as usize] += 1);
                }
            }
            uses
        })
    }

    /// The work of one pass over the support vectors and the features.
    pub fn pass_work(&self) -> usize {
        self.entries + 16 * self.expansion.rows.len() + self.features() + 100
    }

    /// How far above zero the exact value must be for the runtime's to be.
    pub fn margin(&self) -> f64 {
        self.margin.get()
    }

    /// A bound on the runtime's value from one on the exact value.
    pub fn net(&self, exact: LowerBound) -> LowerBound {
        exact.minus(self.margin)
    }

    /// The value and the gradient at a point, for searches.
    pub fn linearise(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let (kernel, (inputs, pull)) = (self.kernel(), self.inputs(point));
        let (mut value, mut gradient, mut total_slope) = (self.bias(), vec![0.0; point.len()], 0.0);
        for ((vector, &a), (input, _)) in self.vectors().zip(self.coefficients()).zip(inputs) {
            let k = kernel.value(input);
            let slope = a * kernel.slope(input, || k);
            vector.row.add_to(slope, &mut gradient);
            (value, total_slope) = (value + a * k, total_slope + slope);
        }
        if let Kernel::Rbf { .. } = kernel {
            gradient.iter_mut().zip(&*pull).for_each(|(g, x)| *g -= total_slope * x);
        }
        (value, gradient)
    }
}
