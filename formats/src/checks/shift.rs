//! Whether indexed data counts from 1, beside a model that is known to: LIBLINEAR's, or one behind
//! svm-scale. Its vectors do not show which features are zero in samples, so the labels decide:
//! under the right reading the model has the smaller loss.

use svmcert_common::{Dataset, Model};

use super::scores::Subset;

/// A reading is clearly better if its loss is under this share of the other's.
const CLEARLY_BETTER: f64 = 0.85;

/// Whether data that was read from 1 may count from 0. It `stops_short` if it never uses the
/// model's last feature, and then only its labels can rule that out.
pub(crate) fn may_count_from_zero(model: &Model, data: &Dataset, stops_short: bool) -> bool {
    let mean_loss = |shift| Subset::of(model, data, shift)?.mean_loss(model);
    let (Some((from_one, samples)), Some((from_zero, _))) =
        rayon::join(|| mean_loss(0), || mean_loss(1))
    else {
        return stops_short;
    };
    // Chance alone can gain about 1 in all, and a model of zeros has a mean loss of 1.
    let beats = |a: f64, b: f64, gain: f64| a < CLEARLY_BETTER * b && (b - a) * samples > gain;
    if stops_short {
        !beats(from_one, from_zero, 1.0)
    } else {
        beats(from_zero, from_one, 4.0) && from_zero < 1.0
    }
}
