//! A model in the one form that the solver works on, and the scores and labels of single points.
//!
//! Whatever the model's rule and pipeline, that form is a score for each pair of classes, on
//! *prepared* points: samples after the pipeline's steps, but before any projection.

mod distance;
mod effects;
mod fold;
mod tolerance;

use std::borrow::Cow;
use std::sync::Arc;

pub use distance::KernelPoint;
use fold::Affine;
pub use fold::Metric;
use tolerance::{Arithmetic, Tolerance};

use crate::rounding::{ErrorBound, norm_from_squares};
use crate::{
    Bounds, End, Expansion, Form, Interval, Kernel, Model, Neighbourhood, Order, Rule, Runtime,
    Score, SparseRow, SparseRows,
};

/// Past this tolerance a score may be so large that its calibration overflows.
const CALIBRATED_TOLERANCE: f64 = 1e250;

/// A model prepared for samples with a fixed number of features.
#[derive(Debug)]
pub struct Evaluator {
    model: Arc<Model>,
    features: usize,
    vectors: Arc<SparseRows>,
    norms: Vec<f64>,
    constants: Vec<f64>,
    metric: Option<Metric>,
    /// The pairs' scores, where they are not the model's own.
    pairs: Option<Vec<Expansion>>,
    /// For [`Rule::Argmax`], the two scores behind each pair.
    sources: Vec<(usize, usize)>,
    tolerances: Vec<Tolerance>,
    arithmetic: Arithmetic,
    members: Vec<Evaluator>,
}

/// A support vector. A dot-product kernel sees `row·x + constant`, and RBF sees the square distance
/// `constant − 2 row·x + ‖x‖²`, with that norm taken through any [`Evaluator::metric`].
#[derive(Debug, Clone, Copy)]
pub struct Vector<'a> {
    /// Its entries.
    pub row: SparseRow<'a>,
    /// At least ‖row‖ or, behind a metric, the norm of the absolute sums that made the row.
    pub norm: f64,
    /// See above.
    pub constant: f64,
}

/// A sample after the pipeline's steps, and before any projection.
#[derive(Debug)]
pub struct Prepared<'a> {
    /// Its coordinates.
    pub point: Cow<'a, [f64]>,
    /// ‖point‖²
    pub square_norm: f64,
    /// How far the point can be from the runtime's, if the steps cannot be repeated bit for bit.
    doubt: Option<f64>,
}

impl<'a> Prepared<'a> {
    /// A prepared point that is known exactly.
    pub fn new(point: impl Into<Cow<'a, [f64]>>) -> Self {
        let point = point.into();
        Self { square_norm: crate::sparse::dense_dot(&point, &point), point, doubt: None }
    }
}

impl Evaluator {
    /// Prepares `model` for samples with `features` features, at least [`Model::inputs`].
    pub fn new(model: Arc<Model>, features: usize) -> Self {
        let (kernel, pipeline) = (model.kernel(), model.parts().pipeline.as_ref());
        let features = pipeline.map_or(features, |pipeline| pipeline.columns.len());
        let (mut vectors, mut pairs) = (Arc::clone(model.vectors()), None);
        if kernel == Kernel::Linear {
            let (weights, scores) = fold::collapse(&model);
            (vectors, pairs) = (Arc::new(weights), Some(scores));
        } else if !model.scores().iter().all(|score| score.rows.is_sorted_by(|a, b| a < b)) {
            pairs = Some(model.scores().iter().map(fold::merge_repeats).collect());
        }
        let runtime = model.parts().runtime;
        let projection = pipeline.and_then(|pipeline| pipeline.projection.as_ref());
        let affine = projection.map(|projection| Affine::new(projection, runtime.is_single()));
        let constants = match (&affine, kernel.form()) {
            (None, Form::Dot { .. }) => vec![0.0; vectors.len()],
            (None, Form::Radial { .. }) => vectors.iter().map(SparseRow::square_norm).collect(),
            (Some(affine), form) => {
                let (folded, constants) = affine.fold(&vectors, features, form);
                vectors = Arc::new(folded);
                constants
            }
        };

        let describe = |s: SparseRow<'_>| (norm_from_squares(s.square_norm()), s.values.len());
        let stored: Vec<(f64, usize)> = model.vectors().iter().map(describe).collect();
        let tolerance = |(index, score)| Tolerance::new(model.kernel_of(index), score, &stored);
        let tolerances = model.scores().iter().enumerate().map(tolerance).collect();
        let arithmetic = Arithmetic {
            runtime,
            features: pipeline.map_or(features, |pipeline| pipeline.outputs()),
            largest_norm: stored.iter().map(|vector| vector.0).fold(0.0, f64::max),
            projection: affine.as_ref().map(|affine| affine.sizes),
            starts_from_bias: kernel == Kernel::Linear
                && matches!(model.parts().rule, Rule::Regression | Rule::Argmax),
            centres: [
                pipeline.map_or(0.0, |p| {
                    Order::Two.norm(p.prepare(&vec![0.0; p.inputs()]).into_iter())
                }),
                (model.output_end(End::Upper, 0.0) / model.output_gain()).abs(),
            ],
        };
        let mut sources = Vec::new();
        if model.parts().rule == Rule::Argmax {
            let scores = pairs.as_deref().unwrap_or(model.scores());
            sources = model.class_pairs().collect();
            pairs = Some(
                sources.iter().map(|&(a, b)| fold::difference(&scores[a], &scores[b])).collect(),
            );
        }
        let (norms, metric) = match kernel.form() {
            Form::Dot { .. } => (vectors.iter().map(|row| describe(row).0).collect(), None),
            Form::Radial { .. } => {
                let metric = affine.map(|affine| affine.into_metric(features));
                let gain = metric.as_ref().map_or(1.0, |metric| metric.norm);
                (constants.iter().map(|&c| gain * norm_from_squares(c)).collect(), metric)
            }
        };
        Self {
            members: model.members().map(|own| Self::new(Arc::clone(own), features)).collect(),
            model,
            features,
            vectors,
            norms,
            constants,
            metric,
            pairs,
            sources,
            tolerances,
            arithmetic,
        }
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The length of a prepared point.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The prepared point of a sample.
    pub fn prepare<'a>(&self, sample: &'a [f64]) -> Prepared<'a> {
        let pipeline = self.model.parts().pipeline.as_ref();
        let point: Cow<'_, _> = pipeline.map_or(sample.into(), |p| p.prepare(sample).into());
        let doubt = pipeline.filter(|p| self.is_exact() || !p.is_repeatable()).map(|pipeline| {
            let around = Bounds { low: sample.to_vec(), high: sample.to_vec() };
            let Bounds { low, high } = pipeline.prepare_box(&around, true);
            norm_from_squares(low.iter().zip(high).map(|(low, high)| (high - low).powi(2)).sum())
        });
        Prepared { doubt, ..Prepared::new(point) }
    }

    /// A box that holds the prepared point of every sample in `bounds`.
    pub fn prepare_box(&self, bounds: Bounds) -> Bounds {
        match &self.model.parts().pipeline {
            Some(pipeline) => pipeline.prepare_box(&bounds, self.is_exact()),
            None => bounds,
        }
    }

    /// A neighbourhood that holds the prepared point of every sample in `region`.
    pub fn prepare_region(&self, region: Neighbourhood) -> Neighbourhood {
        match &self.model.parts().pipeline {
            Some(pipeline) => region.through(pipeline, self.is_exact()),
            None => region,
        }
    }

    fn is_exact(&self) -> bool {
        self.arithmetic.runtime == Runtime::Exact
    }

    /// A point like `sample` whose prepared point is about `prepared`.
    pub fn restore(&self, prepared: Vec<f64>, sample: &[f64]) -> Vec<f64> {
        let Some(pipeline) = &self.model.parts().pipeline else { return prepared };
        let mut point = sample.to_vec();
        pipeline.restore(prepared, &mut point);
        point
    }

    /// The entries of the vectors that [`Self::pairs`] refer to.
    pub fn vectors(&self) -> &SparseRows {
        &self.vectors
    }

    /// One of those vectors.
    #[inline(always)]
    pub fn vector(&self, row: usize) -> Vector<'_> {
        Vector { row: self.vectors.row(row), norm: self.norms[row], constant: self.constants[row] }
    }

    /// The metric, for RBF behind a projection.
    pub fn metric(&self) -> Option<&Metric> {
        self.metric.as_ref()
    }

    /// Each pair's score, in the order of [`Model::class_pairs`].
    pub fn pairs(&self) -> &[Expansion] {
        self.pairs.as_deref().unwrap_or(self.model.scores())
    }

    /// How far the runtime's score for a pair can be from the exact value of [`Self::pairs`], at any
    /// prepared point with ‖x‖² ≤ `square_norm`. It also covers a few roundings of each coefficient
    /// and, for a dot-product kernel, an f64 evaluation, and any band of undecided scores.
    #[inline]
    pub fn tolerance(&self, pair: usize, square_norm: f64) -> ErrorBound {
        let rounding = self.sum_over(pair, |score| score.runtime(&self.arithmetic, square_norm));
        match self.model.parts().undecided {
            0.0 => rounding,
            band if rounding.get() < CALIBRATED_TOLERANCE => rounding + ErrorBound::of(band),
            _ => ErrorBound::UNBOUNDED,
        }
    }

    /// The same at one sample, whose prepared point may itself be rounded.
    #[inline]
    pub fn tolerance_at(&self, pair: usize, sample: &Prepared<'_>) -> ErrorBound {
        let tolerance = self.tolerance(pair, sample.square_norm);
        sample.doubt.map_or(tolerance, |step| {
            tolerance
                + self.sum_over(pair, |s| s.movement(&self.arithmetic, sample.square_norm, step))
        })
    }

    #[inline]
    fn sum_over(&self, pair: usize, error: impl Fn(&Tolerance) -> ErrorBound) -> ErrorBound {
        let of = |score: usize| error(&self.tolerances[score]);
        self.sources.get(pair).map_or_else(|| of(pair), |&(first, second)| of(first) + of(second))
    }

    /// Each pair's score at a sample. Where the sign is in doubt, the value is [`Model::replay_score`].
    pub fn scores(&self, sample: &[f64]) -> Vec<Score> {
        let sample_point = self.prepare(sample);
        if let Some(ensemble) = &self.model.parts().ensemble {
            let outputs = self.members.iter().map(|member| member.output(&sample_point.point));
            let Interval { low, high } =
                ensemble.score(outputs.map(|own| Interval { low: own.low, high: own.high }));
            let value = if low.is_finite() { low.midpoint(high) } else { 0.0 };
            return vec![Score { value, error: (high - value).max(value - low).next_up() }];
        }
        let point = self.kernel_point(&sample_point.point);
        let is_shared = self.model.parts().gammas.is_empty();
        let roundings = self.features + self.arithmetic.features + 8;
        // A kernel's value, and what a distance's rounding adds to the tolerance for it.
        let evaluate = |kernel: Kernel, row: usize| {
            let (input, size) = self.input(kernel, row, self.vectors.row(row).dot(point.x), &point);
            let (value, shift) = (kernel.value(input), ErrorBound::double(roundings, size).get());
            let largest = if shift < 0.5 {
                2.0 * value
            } else {
                (2.0 * shift - kernel.gamma() * input).min(0.0).exp()
            };
            (value, if size == 0.0 { 0.0 } else { largest * shift })
        };
        let rows = 0..if is_shared { self.vectors.len() } else { 0 };
        let shared: Vec<_> = rows.map(|row| evaluate(self.model.kernel(), row)).collect();
        let settle = |(index, pair): (usize, &Expansion)| {
            let (mut value, mut own) = (0.0, 0.0);
            for (row, a) in pair.terms() {
                let found = shared.get(row).copied();
                let (k, error) =
                    found.unwrap_or_else(|| evaluate(self.model.kernel_of(index), row));
                (value, own) = (value + a * k, own + a.abs() * error);
            }
            // The rounding counts for the runtime and for us, but a band of undecided scores only once.
            let tolerance = self.tolerance_at(index, &sample_point).get();
            let error = 2.0 * tolerance - self.model.parts().undecided + own;
            let value = value + pair.bias;
            // A collapsed weight can overflow where the runtime's products do not.
            let is_certain = value.is_finite() && value.abs() > error;
            Score {
                value: if is_certain { value } else { self.model.replay_score(index, sample) },
                error,
            }
        };
        self.pairs().iter().enumerate().map(settle).collect()
    }

    /// The class that the model's runtime gives a sample.
    pub fn predict(&self, sample: &[f64]) -> usize {
        self.model.vote(self.scores(sample).iter().map(|score| score.value))
    }
}
