//! Keeps a sparse sample's counterexample sparse.
//!
//! An attack moves every feature that the model uses, which is often far more than it takes. So the
//! moves are ranked by their effect on the scores, and only as many are kept as that says are needed.
//! In a ball, the rest of the radius goes to those. Nothing here is trusted: the point is replayed.

use svmcert_common::{Counterexample, Evaluator, Neighbourhood, is_sparse};

/// How much more than the estimated effect is asked of the first try.
const SAFETY: f64 = 1.001;
/// How many of the best moves are sorted at first.
const SORTED_FIRST: usize = 1024;
/// The most points replayed. Each has half as many moves again as the last.
const MAX_TRIES: usize = 8;

/// A counterexample with as few moves as a short search finds. `overshoots` lists the scores that are
/// past their thresholds there, each with its value less that threshold.
pub fn sparsify(
    found: Counterexample,
    (evaluator, region, sample): (&Evaluator, &Neighbourhood, &[f64]),
    overshoots: impl Iterator<Item = (usize, f64)>,
    replay: impl Fn(&[f64]) -> Option<Counterexample>,
) -> Counterexample {
    if !is_sparse(sample.iter().filter(|&&value| value != 0.0).count(), sample.len()) {
        return found;
    }
    let point = found.point();
    // For each score that has crossed, every move's effect as a share of what it takes to cross.
    let shares = overshoots.filter_map(|(score, overshoot)| {
        let mut effects = evaluator.effects(score, sample, &point);
        let total: f64 = effects.iter().sum();
        let needed = total - overshoot;
        effects.iter_mut().for_each(|effect| *effect /= needed);
        (needed * total > 0.0).then_some(effects)
    });
    let shares: Vec<Vec<f64>> = shares.collect();
    let moved = (0..sample.len()).filter(|&j| point[j] != sample[j]);
    let mut ranked: Vec<(f64, usize)> =
        moved.map(|j| (shares.iter().map(|shares| shares[j]).sum(), j)).collect();

    // How far the moves so far can be stretched, once they have this much of the ball's measure.
    let ball = region.ball.as_deref();
    let stretch = |spent: f64| ball.map_or(1.0, |ball| ball.order.root(spent).recip());
    let cost = |j: usize| ball.map_or(0.0, |ball| ball.order.power(ball.share(j, point[j])));
    let best_first = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    let fewest = |ranked: &[(f64, usize)]| {
        let (mut sums, mut spent) = (vec![0.0; shares.len()], 0.0);
        let is_enough = |&(_, j): &(f64, usize)| {
            spent += cost(j);
            sums.iter_mut().zip(&shares).for_each(|(sum, shares)| *sum += shares[j]);
            sums.iter().all(|sum| sum * stretch(spent) > SAFETY)
        };
        ranked.iter().position(is_enough).map(|last| last + 1)
    };
    // Few moves are usually enough, so the rest are sorted only if they are not.
    let mut sorted = 0;
    let first = loop {
        let end = (SORTED_FIRST.max(8 * sorted)).min(ranked.len());
        if end < ranked.len() {
            ranked[sorted..].select_nth_unstable_by(end - sorted, best_first);
        }
        ranked[sorted..end].sort_unstable_by(best_first);
        sorted = end;
        match fewest(&ranked[..end]) {
            None if end < ranked.len() => {}
            found => break found,
        }
    };
    let moves = ranked.len();
    let counts = std::iter::successors(first, |count| Some(count + count.div_ceil(2)));
    let sparser = counts.take_while(|&count| count < moves).take(MAX_TRIES).find_map(|count| {
        if count > sorted {
            ranked.select_nth_unstable_by(count, best_first);
        }
        let (kept, mut trial) = (&ranked[..count], sample.to_vec());
        let stretch = stretch(kept.iter().map(|&(_, j)| cost(j)).sum());
        kept.iter().for_each(|&(_, j)| trial[j] += stretch * (point[j] - sample[j]));
        region.clamp(&mut trial);
        replay(&trial)
    });
    sparser.unwrap_or(found).sparse()
}
