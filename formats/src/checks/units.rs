//! Whether the samples are in the units that the model was trained in.
//!
//! A model file does not record that its training data was scaled. Unscaled samples then lie far
//! from every support vector, where the label never changes, so all of them would be `robust`.

use svmcert_common::{Dataset, Kernel, Model, SparseRow, SparseRows};

use super::scores::{Subset, margins, mean};
use super::usage::has_only_weights;

/// Fewer samples than this may all be outliers, and fewer vectors may not span the training data.
const FEW: usize = 10;
/// How many times farther the samples must lie in each of those cases.
const ALLOWANCE: f64 = 3.0;
/// The share of the samples that counts as nearly all.
const NEARLY_ALL: f64 = 0.9;
/// Training aims at margins of 1, so few samples in its units get this one.
const HUGE_MARGIN: f64 = 50.0;
/// A mean hinge loss that no training leaves, since a model of zeros has 1.
const HOPELESS_LOSS: f64 = 1.5;
/// The same for a regressor's error, relative to a constant model's.
const HOPELESS_ERROR: f64 = 10.0;

/// What shows that the samples are in other units, if anything does.
pub(crate) fn mismatch(model: &Model, data: &Dataset) -> Option<&'static str> {
    if model.vectors().is_empty() {
        return None;
    }
    let samples = Subset::of(model, data, 0)?;
    let is_rbf = matches!(model.kernel(), Kernel::Rbf { .. });
    if has_only_weights(model.parts()) || (is_sketchy(model.vectors()) && !is_rbf) {
        if model.is_regressor() {
            let is_hopeless = |(error, count)| error > HOPELESS_ERROR && count >= FEW as f64;
            let sign = "get predictions far from their targets";
            return samples.mean_loss(model).is_some_and(is_hopeless).then_some(sign);
        }
        has_extreme_margins(model, &samples).then_some("get scores far beyond those of training")
    } else if lies_outside(model, &samples, is_rbf) {
        Some("lie far outside the support vectors")
    } else {
        is_much_smaller(model.vectors(), &samples.points)
            .then_some("are far smaller than the support vectors")
    }
}

/// Whether the vectors say little about the extent of the training data. With one feature, they
/// all lie at the boundary.
fn is_sketchy(vectors: &SparseRows) -> bool {
    vectors.len() < FEW || vectors.width() == 1
}

/// The value that this share of the values is below.
fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    let position = (share * values.len() as f64) as usize;
    *values.select_nth_unstable_by(position, f64::total_cmp).1
}

/// Whether most samples are farther from the vectors' mean than nearly all vectors are.
fn lies_outside(model: &Model, samples: &Subset, is_rbf: bool) -> bool {
    let vectors = model.vectors();
    let mean = mean(vectors);
    let mean_square: f64 = mean.iter().map(|x| x * x).sum();
    let square_distance = |row: SparseRow<'_>| {
        let term = |(column, x): (usize, f64)| x * (x - 2.0 * mean.get(column).unwrap_or(&0.0));
        mean_square + row.iter().map(term).sum::<f64>()
    };
    let own: Vec<f64> = vectors.iter().map(square_distance).collect();
    let twice_typical = 4.0 * own.iter().sum::<f64>() / own.len() as f64;
    // The floor covers cancellation in the distances.
    let mut limit = quantile(own, NEARLY_ALL).max(twice_typical).max(1e-12 * mean_square);
    // Vectors can hug the boundary, so samples may be as far away as the vectors are long, unless
    // that is beyond the width of an RBF kernel.
    let longest = quantile(vectors.iter().map(SparseRow::square_norm), NEARLY_ALL);
    let width = model.kernel().gamma().recip();
    limit = limit.max(if is_rbf { longest.min(width) } else { longest });
    if is_sketchy(vectors) {
        limit = limit.max(width) * ALLOWANCE.powi(2);
    }

    // A one-class model, whose coefficients are all positive, is meant to be given outliers.
    let is_one_class = !model.is_regressor()
        && matches!(model.scores(), [only] if only.coefficients.iter().all(|&a| a > 0.0));
    let distances: Vec<f64> = (samples.points.iter().zip(&samples.classes))
        .filter(|&(_, &class)| !(is_one_class && class == Some(1)))
        .map(|(point, _)| square_distance(point))
        .collect();
    if distances.len() < FEW {
        limit *= ALLOWANCE.powi(2);
    }
    let far = distances.iter().filter(|&&distance| distance > limit).count();
    far as f64 > distances.len() as f64 * if is_one_class { NEARLY_ALL } else { 0.5 }
}

/// Whether most samples are under a tenth of the size of nearly every vector.
fn is_much_smaller(vectors: &SparseRows, points: &SparseRows) -> bool {
    let square =
        |rows: &SparseRows, share| quantile(rows.iter().map(SparseRow::square_norm), share);
    vectors.len().min(points.len()) >= FEW
        && 100.0 * square(points, 0.5) < square(vectors, 1.0 - NEARLY_ALL)
}

/// Whether weights give most samples a huge margin, or the model has a hopeless hinge loss and
/// gives one class far more samples than the labels do.
fn has_extreme_margins(model: &Model, samples: &Subset) -> bool {
    let (mut huge, mut loss, mut surplus) = (0, 0.0, vec![0_isize; model.classes().len()]);
    for (point, &class) in samples.points.iter().zip(&samples.classes) {
        let margins = margins(model, point);
        huge += usize::from(margins.iter().any(|margin| (HUGE_MARGIN..f64::MAX).contains(margin)));
        let Some(class) = class else { continue };
        loss += (1.0 - margins[class]).max(0.0);
        surplus[class] -= 1;
        surplus.iter_mut().zip(margins).for_each(|(sum, margin)| *sum += isize::from(margin > 0.0));
    }
    let count = samples.points.len();
    let are_huge = has_only_weights(model.parts()) && 2 * huge > count;
    let is_lopsided =
        samples.has_several_classes() && surplus.iter().any(|&extra| 4 * extra >= count as isize);
    count >= FEW && (are_huge || (is_lopsided && loss > HOPELESS_LOSS * count as f64))
}
