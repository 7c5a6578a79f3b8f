//! Whether the samples have already been through a scale file.
//!
//! The file says what scaled training data is like: it fills svm-scale's interval, or has e1071's
//! mean of 0 and deviation of 1. The samples are compared with that, with and without the scaling.

use std::path::{Path, PathBuf};

use svmcert_common::{Dataset, Model, Pipeline, SparseRow, SparseRows};

use super::scores::{Subset, mean};
use crate::model::scale::Scaler;
use crate::{Role, source};

/// Fewer values than this may all be outliers.
const FEW_VALUES: usize = 20;
/// How far past the interval's ends a value may be, as a share of its width.
const SLACK: f64 = 0.1;
/// Scaled samples have at most the first share of their values outside. Others have the second.
const OUTSIDE: [f64; 2] = [0.05, 0.15];

/// Whether samples that were given with a scale file are already scaled. There is no option to
/// overrule this, so labels that favour the scaling do.
pub(crate) fn is_repeated(scaler: &Scaler, model: &Model, data: &Dataset) -> bool {
    let Some([given, scaled]) = versions(scaler, data, model) else { return false };
    let loss = |samples: &Subset| samples.mean_loss(model).map(|(loss, _)| loss);
    fits_better(scaler, &given.points, &scaled.points) && loss(&given) <= loss(&scaled)
}

/// A scale file beside the model that the samples still need. LIBSVM's `easy.py` writes `a.range`
/// beside `a.model`, `svm-train a.scale` writes `a.scale.model`, and its guide uses `range`.
pub(crate) fn forgotten_file(model_path: &Path, model: &Model, data: &Dataset) -> Option<PathBuf> {
    let stem = model_path.with_extension("");
    let named = ["range", "scale"].into_iter();
    let named = named.flat_map(|end| [model_path.with_extension(end), stem.with_extension(end)]);
    let is_needed = |path: &PathBuf| {
        source::read(Role::Scale, path, Scaler::read).is_ok_and(|(scaler, _)| {
            versions(&scaler, data, model)
                .is_some_and(|[given, scaled]| fits_better(&scaler, &scaled.points, &given.points))
        })
    };
    named.chain([model_path.with_file_name("range")]).filter(|path| path.is_file()).find(is_needed)
}

/// Some samples as given, and scaled. `None` unless the file could be for their features.
fn versions(scaler: &Scaler, data: &Dataset, model: &Model) -> Option<[Subset; 2]> {
    let pipeline = scaler.pipeline(0).filter(|found| found.inputs() <= data.features())?;
    let unchanged = Pipeline { steps: Vec::new(), ..pipeline.clone() };
    let through = |pipeline| Subset::through(Some(pipeline), model, data, 0);
    Some([through(&unchanged)?, through(&pipeline)?])
}

/// Whether `a` is clearly more like scaled training data than `b` is.
fn fits_better(scaler: &Scaler, a: &SparseRows, b: &SparseRows) -> bool {
    let total = |rows, term: fn([f64; 2]) -> f64| moments(rows).map(term).sum::<f64>();
    match *scaler {
        _ if a.entries() < FEW_VALUES => false,
        Scaler::Moments(_) => {
            let misfit = |rows| total(rows, |[mean, sd]| mean.powi(2) + (sd - 1.0).powi(2));
            misfit(b) > (4.0 * misfit(a)).max(0.25 * b.width() as f64)
        }
        Scaler::Ranges { target: [low, high], .. } => {
            let allowed = low - SLACK * (high - low)..=high + SLACK * (high - low);
            let outside = |rows: &SparseRows| {
                let values = rows.iter().flat_map(|row| row.values);
                values.filter(|x| !allowed.contains(x)).count() as f64 / rows.entries() as f64
            };
            // Counts of rare words are mostly 1, which fills the interval though it is not scaled.
            let are_counts = a.iter().flat_map(|row| row.values).all(|x| x.fract() == 0.0);
            let spread = |rows| total(rows, |[_, sd]| sd);
            outside(a) <= OUTSIDE[0]
                && (outside(b) >= OUTSIDE[1] || (!are_counts && 2.0 * spread(b) < spread(a)))
        }
    }
}

/// Each feature's mean and standard deviation.
fn moments(rows: &SparseRows) -> impl Iterator<Item = [f64; 2]> {
    let mut squares = vec![0.0; rows.width()];
    for (feature, x) in rows.iter().flat_map(SparseRow::iter) {
        squares[feature] += x * x / rows.len() as f64;
    }
    mean(rows).into_iter().zip(squares).map(|(m, square)| [m, (square - m * m).max(0.0).sqrt()])
}
