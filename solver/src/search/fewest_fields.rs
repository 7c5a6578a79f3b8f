//! Makes a table's counterexample change few fields.
//!
//! An attack moves every field that may move. So the changes are ranked by their effect on the scores,
//! the best are kept until they are enough, and then any that is not needed is put back. Nothing here
//! is trusted: the point is replayed.

use svmcert_common::{Counterexample, Evaluator};

/// The most fields that are put back one at a time.
const MAX_UNDONE: usize = 32;

/// `scores` are those that have crossed their thresholds.
pub fn fewest_fields(
    found: Counterexample,
    (evaluator, sample): (&Evaluator, &[f64]),
    scores: impl Iterator<Item = usize>,
    replay: impl Fn(&[f64]) -> Option<Counterexample>,
) -> Counterexample {
    let point = found.point().into_owned();
    let mut changed: Vec<usize> = (0..sample.len()).filter(|&j| point[j] != sample[j]).collect();
    if changed.len() <= 1 {
        return found;
    }
    let mut shares = vec![0.0; sample.len()];
    for effects in scores.map(|score| evaluator.effects(score, sample, &point)) {
        let total: f64 = effects.iter().sum();
        shares.iter_mut().zip(effects).for_each(|(share, effect)| *share += effect / total);
    }
    changed.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
    let with = |kept: &[usize]| {
        let mut trial = sample.to_vec();
        kept.iter().for_each(|&j| trial[j] = point[j]);
        replay(&trial)
    };
    let counts = std::iter::successors(Some(1_usize), |count| Some(count + count.div_ceil(4)));
    let mut counts = counts.take_while(|&count| count < changed.len());
    let shorter = counts.find_map(|count| Some((count, with(&changed[..count])?)));
    let (count, mut best) = shorter.unwrap_or((changed.len(), found));
    changed.truncate(count);
    // The last was needed, or the list would have been shorter.
    for at in (0..count - 1).rev().take(MAX_UNDONE) {
        let field = changed.remove(at);
        match with(&changed) {
            Some(found) => best = found,
            None => changed.insert(at, field),
        }
    }
    best
}
