//! The question that search asks of the bounds: is this expansion above its threshold?
//!
//! An objective is one [`Condition`], or a convex combination of several. If Σλₖsₖ > 0 throughout a
//! domain, the sₖ are nowhere all at or below zero. Its margin covers the runtime's rounding of
//! each score, and the rounding of the merged coefficients, which is at most one more such error for
//! each further score.

use std::cell::OnceCell;
use std::sync::Arc;

use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::{End, Evaluator, Expansion, Form, Kernel, KernelPoint, SparseRow, Vector};

use crate::Gpu;
use crate::algebra::{Columns, GpuVectors, SparseGram, VectorCache};

/// A model, with what the tasks of all its samples share.
#[derive(Debug)]
pub struct SharedModel {
    pub evaluator: Evaluator,
    /// Those of a mean of models.
    pub members: Vec<SharedModel>,
    vectors: VectorCache,
    on_gpu: Option<GpuVectors>,
}

impl SharedModel {
    pub fn new(evaluator: Evaluator) -> Self {
        let member = |own| Self::new(Evaluator::new(Arc::clone(own), evaluator.features()));
        let members = evaluator.model().members().map(member).collect();
        Self { evaluator, members, vectors: VectorCache::default(), on_gpu: None }
    }

    /// Lets a GPU multiply by its vectors, unless they have a metric's rows beside them.
    pub fn on(self, gpu: Option<&Arc<Gpu>>) -> Self {
        let on_gpu = gpu.filter(|_| self.evaluator.metric().is_none()).map(GpuVectors::new);
        let members = self.members.into_iter().map(|member| member.on(gpu)).collect();
        Self { members, on_gpu, ..self }
    }
}

/// That the runtime's value of a signed sum of scores is above a threshold. They share a kernel.
#[derive(Debug, Clone)]
pub struct Condition {
    /// Each score's place in [`Evaluator::pairs`], and its sign.
    pub scores: Vec<(usize, f64)>,
    pub threshold: f64,
    /// How far above the threshold the value must be for the runtime to tell them apart.
    pub resolution: ErrorBound,
}

impl Condition {
    /// That a signed sum of scores is positive.
    pub fn positive(scores: Vec<(usize, f64)>) -> Self {
        Self { scores, threshold: 0.0, resolution: ErrorBound::of(0.0) }
    }

    /// That a regressor's score, signed so that `end` is its minimum, is above a threshold.
    pub fn above(end: End, threshold: f64) -> Self {
        Self { threshold, ..Self::positive(vec![(0, end.sign())]) }
    }
}

/// The name of [`Condition::above`] in a certificate.
pub fn name_above(end: End, threshold: f64) -> svmcert_certificate::Condition {
    svmcert_certificate::Condition::Score { is_upper: end == End::Upper, threshold }
}

/// A kernel expansion, with its threshold taken off, that must stay above its margin.
#[derive(Debug)]
pub struct Objective<'a> {
    model: &'a SharedModel,
    pub kernel: Kernel,
    expansion: Expansion,
    margin: ErrorBound,
    /// The scores that it merges, ascending.
    scores: Vec<usize>,
    entries: usize,
    columns: OnceCell<Arc<Columns>>,
}

impl<'a> Objective<'a> {
    /// The weighted sum of the conditions, at points with ‖x‖² ≤ `square_norm`. The weights are
    /// not negative and sum to 1, and the conditions share a kernel.
    pub fn new(model: &'a SharedModel, parts: &[(&Condition, f64)], square_norm: f64) -> Self {
        let evaluator = &model.evaluator;
        let (mut rows, mut coefficients, mut scores) = (Vec::new(), Vec::new(), Vec::new());
        let (mut bias, mut margin) = (0.0, ErrorBound::of(0.0));
        let merged: usize = parts.iter().map(|part| part.0.scores.len()).sum();
        for &(condition, weight) in parts {
            for &(index, sign) in &condition.scores {
                let score = &evaluator.pairs()[index];
                rows.extend_from_slice(&score.rows);
                coefficients.extend(score.coefficients.iter().map(|a| sign * weight * a));
                bias += sign * weight * score.bias;
                margin =
                    margin + evaluator.tolerance(index, square_norm).times(weight * merged as f64);
                scores.push(index);
            }
            bias -= weight * condition.threshold;
            let subtraction = ErrorBound::double(2 * merged + 2, condition.threshold.abs());
            margin = margin + (condition.resolution + subtraction).times(weight);
        }
        let kernel = evaluator.model().kernel_of(scores[0]);
        assert!(scores.iter().all(|&score| evaluator.model().kernel_of(score) == kernel));
        scores.sort();
        scores.dedup();
        if !rows.is_sorted_by(|a, b| a < b) {
            let mut terms: Vec<(u32, f64)> = rows.into_iter().zip(coefficients).collect();
            terms.sort_by_key(|&(row, _)| row);
            let merge = |run: &[(u32, f64)]| (run[0].0, run.iter().map(|term| term.1).sum::<f64>());
            (rows, coefficients) = terms.chunk_by(|a, b| a.0 == b.0).map(merge).unzip();
        }
        let entries = rows.iter().map(|&r| evaluator.vectors().row(r as usize).values.len()).sum();
        let expansion = Expansion { rows, coefficients, bias };
        Self { model, kernel, expansion, margin, scores, entries, columns: OnceCell::new() }
    }

    pub fn evaluator(&self) -> &'a Evaluator {
        &self.model.evaluator
    }

    pub fn bias(&self) -> f64 {
        self.expansion.bias
    }

    pub fn coefficients(&self) -> &[f64] {
        &self.expansion.coefficients
    }

    /// Each term's support vector.
    pub fn vectors(&self) -> impl Iterator<Item = Vector<'a>> {
        self.expansion.terms().map(|(row, _)| self.evaluator().vector(row))
    }

    /// Those vectors by feature, then a row of zeros for the bias, and then the rows of any metric
    /// over 2√γ. So scaled, they need no other factor than the vectors to give √γ·Ax.
    pub fn columns(&self) -> &Columns {
        let build = || {
            let empty = SparseRow { columns: &[], values: &[] };
            let own = self.vectors().map(|vector| vector.row).chain([empty]).map(|row| (row, 1.0));
            let outputs = self.evaluator().metric().into_iter().flat_map(|m| m.matrix.iter());
            let gamma = self.kernel.gamma();
            let factor = if gamma > 0.0 { 0.5 / gamma.sqrt() } else { 0.0 };
            let rows: Vec<_> = own.chain(outputs.map(|row| (row, factor))).collect();
            let mut columns = Columns::new(&rows, self.evaluator().features());
            if let Some(gpu) = &self.model.on_gpu {
                gpu.serve(&mut columns, self.evaluator().vectors(), &self.expansion.rows);
            }
            columns
        };
        self.columns.get_or_init(|| self.model.vectors.columns(&self.scores, build))
    }

    /// Those rows in the form that multiplies them with one another fastest.
    pub fn sparse_gram(&self) -> Arc<SparseGram> {
        self.model.vectors.gram(&self.scores, self.columns())
    }

    /// Each term's [`Evaluator::input`] at a point.
    pub fn inputs(&self, at: &KernelPoint<'_>) -> impl Iterator<Item = (f64, f64)> {
        let terms = self.expansion.terms().zip(self.columns().times(at.x));
        terms.map(move |((row, _), dot)| self.evaluator().input(self.kernel, row, dot, at))
    }

    /// The work of one pass over the support vectors and the features.
    pub fn pass_work(&self) -> usize {
        self.entries / 2 + 16 * self.expansion.rows.len() + self.evaluator().features() + 100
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
        let (kernel, at) = (self.kernel, self.evaluator().kernel_point(point));
        let (mut value, mut slopes) = (self.bias(), vec![0.0; self.columns().rows]);
        for (((input, _), a), slope) in self.inputs(&at).zip(self.coefficients()).zip(&mut slopes) {
            let k = kernel.value(input);
            (value, *slope) = (value + a * k, a * kernel.slope(input, || k));
        }
        let mut gradient = self.columns().transposed_times(&slopes, 0..point.len());
        match kernel.form() {
            Form::Dot { .. } => {}
            Form::Radial { .. } => {
                let (total, own) =
                    (slopes.iter().sum::<f64>(), self.evaluator().half_norm_gradient(&at));
                gradient.iter_mut().zip(&*own).for_each(|(g, x)| *g -= total * x);
            }
        }
        (value, gradient)
    }
}
