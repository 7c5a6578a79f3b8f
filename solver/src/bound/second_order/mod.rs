//! The second-order dual.
//!
//! The first-order dual lets every term reach its own worst case at once. Parabolas that touch the
//! terms at a low point sum to one quadratic, which keeps the cancellation between the classes, and
//! the dual of yⱼ² ≤ 1 bounds that quadratic.
//!
//! A bound that falls short still confines the points that matter to an ellipsoid. That narrows
//! every term's interval, so the next round's parabolas are closer. They also touch nearer to where
//! the last quadratic was least. Later rounds bound g only where
//! it is under the level that defined the ellipsoid, so they are capped at that level.

pub mod cholesky;
mod multipliers;
pub mod quadratic;
pub mod wide;

use cholesky::CholeskyBound;
use multipliers::{Hessian, SdpRelaxation};
use quadratic::Quadratic;
use svmcert_common::Rung;
use svmcert_common::rounding::{ErrorBound, LowerBound};

use super::{Bound, SecondOrderRound, Witness};
use crate::algebra::Matrix;
use crate::ridge::{Ridge, Terms};
use crate::search::attack::{self, Candidate};
use crate::workspace::Workspace;

/// The longest side of a square matrix, and the most entries of D, that are formed.
const MAX_SIDE: usize = 2048;
const MAX_ENTRIES: usize = 1 << 23;
const MAX_ROUNDS: usize = 8;
/// How far each round moves the parabolas' touching point toward the relaxation's minimiser.
const DRIFT: f64 = 0.25;

/// Whether the ridge is small enough.
pub fn fits(ridge: &Ridge<'_>) -> bool {
    let side = if has_few_terms(ridge) { ridge.terms.len() } else { ridge.dimension() };
    (1..=MAX_SIDE).contains(&side) && ridge.dimension() * ridge.terms.len() <= MAX_ENTRIES
}

/// Whether to work in the space of the terms.
fn has_few_terms(ridge: &Ridge<'_>) -> bool {
    ridge.dimension() > (2 * ridge.terms.len()).min(MAX_SIDE)
}

/// A bound on g, raised until it passes `goal` or stalls. `low` is replaced by any lower point.
pub fn bound(ridge: &Ridge<'_>, low: &mut Candidate, goal: f64, work: &mut Workspace<'_>) -> Bound {
    let directions = ridge.slopes.to_dense(work.algebra);
    let (mut terms, mut best, mut rounds) = (ridge.terms.clone(), LowerBound::NONE, Vec::new());
    let level = (0.01 * low.value).max(2.0 * goal);
    let mut relaxation = SdpRelaxation::new(&low.point.y);
    let mut touch = low.point.clone();
    for round in 0..MAX_ROUNDS {
        work.count(Rung::SecondOrder, 1);
        let quadratic = Quadratic::new(ridge, &terms, &touch, work);
        let Some(dual) = solve(ridge, (&quadratic, &directions), &mut relaxation, goal, work)
        else {
            break;
        };
        let (before, found) = (best.get(), dual.cholesky.bound);
        best = best.max(if round == 0 { found } else { found.capped(level) });
        let drift = |(from, to): (&f64, &f64)| from + DRIFT * (to - from);
        let next = touch.y.iter().zip(relaxation.point()).map(drift).collect();
        rounds.push(SecondOrderRound { point: touch.y, multipliers: dual.multipliers });
        if best.get() > goal || work.timed_out() {
            break;
        }
        let start = ridge.point(ridge.frame.set.project(relaxation.point().to_vec()));
        let other = attack::descend(ridge, start, attack::floor(goal), 10, work);
        if other.value < low.value {
            *low = other;
        }
        // Another round is worth it only if a few more like the last would reach the goal.
        let gain = if round == 0 { 10.0 * (low.value - goal) } else { found.get() - before };
        if low.value <= goal || 4.0 * gain <= goal - found.get() {
            break;
        }
        let directions = dual.reduced.as_ref().unwrap_or(&directions);
        narrow(ridge, &mut terms, &dual.cholesky.ranges(directions, level, work));
        touch = ridge.point(next);
    }
    Bound {
        lower: best,
        witness: Witness::SecondOrder { anchor: ridge.anchor.clone(), level, rounds },
    }
}

/// Multipliers, and what they show.
struct DualPoint<'w> {
    multipliers: Vec<f64>,
    cholesky: CholeskyBound<'w>,
    /// D in the space of the terms, if the factorisation was there.
    reduced: Option<Matrix<'w>>,
}

/// The best multipliers that a few factorisations find.
fn solve<'w>(
    ridge: &Ridge<'_>,
    (quadratic, directions): (&Quadratic, &Matrix<'w>),
    relaxation: &mut SdpRelaxation,
    goal: f64,
    work: &mut Workspace<'_>,
) -> Option<DualPoint<'w>> {
    let linear = &quadratic.linear(directions)[..];
    let hessian = match has_few_terms(ridge) {
        true => Hessian::Factored(directions),
        false => Hessian::Formed(quadratic.matrix(directions, work)),
    };
    let check = |multipliers: Vec<f64>, work: &mut Workspace<'_>| {
        if let Hessian::Formed(matrix) = &hessian {
            let cholesky =
                CholeskyBound::new(quadratic, (linear, matrix.clone()), &multipliers, work)?;
            return Some(DualPoint { multipliers, cholesky, reduced: None });
        }
        let (small, reduced) =
            wide::reduce(quadratic, &directions.transposed(), &multipliers, work)?;
        let parts = (&small.linear(&reduced)[..], small.matrix(&reduced, work));
        let cholesky = CholeskyBound::new(&small, parts, &vec![0.0; reduced.columns], work)?;
        Some(DualPoint { multipliers, cholesky, reduced: Some(reduced) })
    };
    // Each multiplier is raised in proportion to how strongly its feature is tied to the others.
    let tie = |(i, kappa): (usize, &f64)| kappa.abs() * (ridge.terms.high[i] - ridge.terms.low[i]);
    let ties: Vec<f64> = quadratic.curvature.iter().enumerate().map(tie).collect();
    let coupling = ridge.slopes.absolute_transposed_times(&ties);
    let mean = coupling.iter().sum::<f64>() / coupling.len() as f64 + f64::MIN_POSITIVE;
    let value = |dual: &DualPoint<'_>| dual.cholesky.bound.get();
    let mut best = None;
    for share in [0.01, 0.001] {
        relaxation.improve((quadratic, linear), &hessian, [goal, share], work);
        // Raising ν by a total of δ costs at most δ, and much less where yⱼ = ±1.
        let slack = (relaxation.value - goal).abs() + quadratic.error.get();
        let attempt = |tries: i32| {
            let shift = 0.5 * slack * 4.0_f64.powi(tries) / coupling.len() as f64;
            let raise = |(nu, coupling): (&f64, &f64)| nu + shift * (0.1 + 0.9 * coupling / mean);
            let multipliers = relaxation.multipliers.iter().zip(&coupling).map(raise).collect();
            if work.timed_out() { None } else { check(multipliers, work) }
        };
        let found = (0..4).find_map(attempt);
        best = [best, found].into_iter().flatten().max_by(|a, b| value(a).total_cmp(&value(b)));
        if best.as_ref().is_some_and(|best| value(best) > goal || relaxation.value <= goal) {
            break;
        }
    }
    best
}

/// Intersects each term's interval with its range of Dᵢ·y.
fn narrow(ridge: &Ridge<'_>, terms: &mut Terms, ranges: &[(f64, f64)]) {
    for (i, &(middle, half_width)) in ranges.iter().enumerate() {
        if ridge.factor.nonlinear_term() == Some(i) {
            continue;
        }
        let error = ErrorBound::double(ridge.roundings, ridge.sizes[i] + middle.abs() + half_width);
        let (centre, reach) = (ridge.origins[i] + middle, half_width + error.get());

        if (centre + reach).is_finite() && (centre - reach).is_finite() {
            terms.low[i] = terms.low[i].max(centre - reach).min(terms.high[i]);
            terms.high[i] = terms.high[i].min(centre + reach).max(terms.low[i]);
        }
    }
}
