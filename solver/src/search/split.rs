//! Chooses the feature that branch and bound halves.

use svmcert_common::Settings;

use crate::domain::{Domain, UnitBall, centre_and_radius};
use crate::ridge::Ridge;
use crate::workspace::Workspace;

/// No budget covers a tree that is expected to be deeper than this.
const HOPELESS_DEPTH: f64 = 100.0;

/// A path of halvings may cost this much for each unit of the budget, counting at least the default.
const PATH_WORK: f64 = 2e7;

/// How many halvings in a row are worth trying, where bounding one part takes this work.
pub fn affordable_depth(work: u64, settings: &Settings) -> f64 {
    let budget = settings.budget.max(Settings::default().budget);
    (PATH_WORK * budget / work as f64).min(HOPELESS_DEPTH)
}

/// The feature that adds most to the terms' departure from their lines. None if no feature can
/// be halved, or if no halving would close the share `needed` of the bound's gap.
pub fn choose(
    ridge: &Ridge<'_>,
    domain: &impl Domain,
    needed: f64,
    work: &mut Workspace<'_>,
) -> Option<usize> {
    work.charge(2 * ridge.step_work);
    let (_, mut spreads) = ridge.terms.slope_ranges();
    let widths = ridge.terms.high.iter().zip(&ridge.terms.low).map(|(high, low)| high - low);
    spreads.iter_mut().zip(widths).for_each(|(spread, width)| *spread *= width);
    let mut looseness = ridge.slopes.absolute_transposed_times(&spreads);
    ridge.factor.add_looseness(&mut looseness);
    // Where the ridge overflows or is flat, the widest feature is as good a guess as any.
    let is_informative = ridge.error.get().is_finite() && looseness.iter().any(|&l| l > 0.0);
    // A sphere's relaxation is loose in every wide feature, even one that no term depends on.
    if ridge.frame.set.as_ball().is_some_and(UnitBall::has_sphere) {
        let mean = looseness.iter().sum::<f64>() / ridge.frame.radius_norm();
        looseness.iter_mut().zip(&ridge.frame.radius).for_each(|(sum, r)| *sum += 0.25 * mean * r);
    }
    // Halving a feature closes about its share of the gap. Dividing categories ends at single points.
    let largest_share =
        looseness.iter().copied().fold(0.0, f64::max) / looseness.iter().sum::<f64>();
    if is_informative && needed > largest_share && !ridge.frame.set.is_discrete() {
        return None;
    }
    let weight = |(&j, looseness): (&usize, f64)| {
        (j, if is_informative { looseness } else { width(domain, j) })
    };
    heaviest(domain, ridge.frame.free.iter().zip(looseness).map(weight))
}

/// The widest feature that can be halved.
pub fn widest(domain: &impl Domain) -> Option<usize> {
    heaviest(domain, (0..domain.features()).map(|j| (j, width(domain, j))))
}

fn width(domain: &impl Domain, feature: usize) -> f64 {
    let (low, high) = domain.range(feature);
    high - low
}

/// The feature with the largest weight that can be halved.
pub fn heaviest(
    domain: &impl Domain,
    weights: impl Iterator<Item = (usize, f64)>,
) -> Option<usize> {
    let can_halve = |&(feature, _): &(usize, f64)| {
        let (low, high) = domain.range(feature);
        let (middle, _) = centre_and_radius(low, high);
        low < middle && middle < high
    };
    weights.filter(can_halve).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(feature, _)| feature)
}
