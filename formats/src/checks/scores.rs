//! A model's approximate scores on a few of the samples, as evidence for the other checks.

use svmcert_common::{Dataset, End, Invalid, Kernel, Model, Pipeline, Rule, SparseRow, SparseRows};

use super::usage::has_only_weights;

/// The most samples that a check looks at.
const MAX_SAMPLES: usize = 200;
/// It takes fewer, down to `MIN_SAMPLES`, to stay within this many operations.
const MAX_WORK: usize = 10_000_000;
const MIN_SAMPLES: usize = 20;
/// The most samples in a loss if the model has support vectors, which makes each slow.
const KERNEL_SAMPLES: usize = 40;

/// Evenly spaced samples, as the model's kernel sees them.
pub(crate) struct Subset {
    pub points: SparseRows,
    /// The class that each one's label names.
    pub classes: Vec<Option<usize>>,
    /// For a regressor, each one's target in the units of the score, if the data has targets.
    targets: Vec<f64>,
}

impl Subset {
    /// Takes samples with every feature moved `shift` columns up. `None` if the pipeline overflows,
    /// or the model has no scores of its own.
    pub fn of(model: &Model, data: &Dataset, shift: u32) -> Option<Self> {
        Self::through(model.parts().pipeline.as_ref(), model, data, shift)
    }

    /// The same, with another pipeline in place of the model's.
    pub fn through(
        pipeline: Option<&Pipeline>,
        model: &Model,
        data: &Dataset,
        shift: u32,
    ) -> Option<Self> {
        if model.is_ensemble() {
            return None;
        }
        let total = data.points().len();
        let work = 1 + model.scores().len() + pipeline.map_or(0, |_| data.features());
        let count = (MAX_WORK / work).clamp(MIN_SAMPLES, MAX_SAMPLES).min(total);
        let (mut ends, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (mut classes, mut targets) = (Vec::new(), Vec::new());
        // An irregular offset, so that rows whose classes alternate do not all give one class.
        let offset = |k: usize| ((k as f64 * 0.618).fract() * (total / count) as f64) as usize;
        for sample in (0..count).map(|k| k * total / count + offset(k)) {
            let row = data.points().row(sample);
            columns.extend(row.columns.iter().map(|column| column + shift));
            values.extend(row.values);
            ends.push(values.len());
            let label = &data.label_names()[data.label(sample as u32)];
            classes.push(model.class_of(label));
            let target = label.parse().ok().filter(|_| model.is_regressor());
            targets.extend(target.map(|target| model.score_inside(End::Lower, target)));
        }
        let mut points = SparseRows::new(ends, columns, values).ok()?;
        if let Some(pipeline) = pipeline {
            let apply = |row: SparseRow<'_>| pipeline.apply(&row.to_dense(data.features() + 1));
            points = SparseRows::from_dense(points.iter().map(apply)).ok()?;
        }
        Some(Self { points, classes, targets })
    }

    /// Whether the labels can judge a model. With one class, a constant model would be perfect.
    pub fn has_several_classes(&self) -> bool {
        self.classes.iter().flatten().min() != self.classes.iter().flatten().max()
    }

    /// The mean loss and how many samples it is over, if the labels can judge the model. It is the
    /// hinge loss or a regressor's relative error, and about 1 for a constant model.
    pub fn mean_loss(&self, model: &Model) -> Option<(f64, f64)> {
        let count = if has_only_weights(model.parts()) { usize::MAX } else { KERNEL_SAMPLES };
        let step = self.points.len().div_ceil(count).max(1);
        let losses: Vec<f64> = if model.is_regressor() {
            let spread = self.target_spread()?;
            let error =
                |(point, target): (_, &f64)| (scores(model, point)[0] - target).abs() / spread;
            self.points.iter().zip(&self.targets).step_by(step).map(error).collect()
        } else if self.has_several_classes() {
            let samples = self.points.iter().zip(&self.classes);
            let labelled = samples.filter_map(|(point, &class)| Some((point, class?)));
            let hinge = |(point, class): (_, usize)| (1.0 - margins(model, point)[class]).max(0.0);
            labelled.step_by(step).map(hinge).collect()
        } else {
            return None;
        };
        let count = losses.len() as f64;
        Some((losses.iter().sum::<f64>() / count, count))
    }

    /// The targets' mean distance from their mean, unless they are all the same.
    fn target_spread(&self) -> Option<f64> {
        let (targets, count) = (&self.targets, self.targets.len() as f64);
        let mean = targets.iter().sum::<f64>() / count;
        let spread = targets.iter().map(|target| (target - mean).abs()).sum::<f64>() / count;
        targets.iter().any(|&target| target != targets[0]).then_some(spread)
    }
}

/// Some of the samples that are not `skipped`, for the checks to judge, if any are.
pub(crate) fn without_rows(data: &Dataset, skipped: &[u32]) -> Result<Option<Dataset>, Invalid> {
    if skipped.is_empty() {
        return Ok(None);
    }
    let kept = (0..data.points().len() as u32).filter(|row| skipped.binary_search(row).is_err());
    // An odd step, so that rows whose classes alternate do not all give one class.
    let step = ((data.points().len() - skipped.len()) / (5 * MAX_SAMPLES)) | 1;
    let kept = kept.step_by(step);
    let points = SparseRows::from_dense(kept.clone().map(|row| data.point(row)))?;
    let labels = kept.map(|row| data.label(row) as u32).collect();
    Dataset::new(data.features(), points, data.label_names().to_vec(), labels).map(Some)
}

/// The mean of the rows.
pub(crate) fn mean(rows: &SparseRows) -> Vec<f64> {
    let mut mean = vec![0.0; rows.width()];
    rows.iter().for_each(|row| row.add_to(1.0 / rows.len() as f64, &mut mean));
    mean
}

fn scores(model: &Model, point: SparseRow<'_>) -> Vec<f64> {
    let kernel_at = |vector: SparseRow<'_>| {
        let term = |(column, x): (&u32, &f64)| {
            vector.columns.binary_search(column).map_or(0.0, |at| x * vector.values[at])
        };
        let dot: f64 = point.columns.iter().zip(point.values).map(term).sum();
        model.kernel().value(match model.kernel() {
            Kernel::Rbf { .. } => vector.square_norm() + point.square_norm() - 2.0 * dot,
            Kernel::Linear | Kernel::Polynomial { .. } | Kernel::Sigmoid { .. } => dot,
        })
    };
    let values: Vec<f64> = model.vectors().iter().map(kernel_at).collect();
    (model.scores().iter())
        .map(|score| score.terms().map(|(row, a)| a * values[row]).sum::<f64>() + score.bias)
        .collect()
}

/// Each class's margin at a point: its lowest score against another class. Training aims to make
/// that at least 1 for the right class.
pub(crate) fn margins(model: &Model, point: SparseRow<'_>) -> Vec<f64> {
    let scores = scores(model, point);
    let mut margins = vec![f64::INFINITY; model.classes().len()];
    for (pair, (a, b)) in model.class_pairs().enumerate() {
        let is_argmax = model.parts().rule == Rule::Argmax;
        let score = if is_argmax { (scores[a] - scores[b]) / 2.0 } else { scores[pair] };
        (margins[a], margins[b]) = (margins[a].min(score), margins[b].min(-score));
    }
    margins
}
