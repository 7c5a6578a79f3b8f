//! The second-order bound with no matrix, for wide sparse vectors.
//!
//! Around a low point y₀, with d = y − y₀, the parabolas sum to a line plus Σκᵢ(Dᵢ·d)². Terms with
//! κᵢ > 0 are dropped. For the rest and any weights pⱼ > 0, Cauchy–Schwarz gives
//!
//! ```text
//! Σ|κᵢ|(Dᵢ·d)² ≤ Σνⱼdⱼ²,    νⱼ = Σᵢ|κᵢ||Dᵢⱼ|(|Dᵢ|·p) / pⱼ
//! ```
//!
//! which leaves a separable quadratic. On a ball that loses nothing while ν is under the ball's own
//! multiplier, and a few steps of the power method find the p that makes it least. Vectors that
//! share few features have a small ν.
//!
//! Rounding: each |Dᵢ|·p is raised by its own error. The error of ν then costs a few roundings of
//! Σ|κᵢ|(|Dᵢ|·p)Zᵢ / min p, as |dⱼ| ≤ 2. The rest is relative to Σ|κᵢ|Zᵢ² and to ν.

use svmcert_common::Rung;
use svmcert_common::rounding::{ErrorBound, LowerBound, TINY};

use super::quadratic::Quadratic;
use super::{fits, has_few_terms};
use crate::algebra::simd::absolute_sum;
use crate::bound::{Bound, Witness};
use crate::ridge::{Point, Ridge};
use crate::workspace::Workspace;

const POWER_STEPS: usize = 4;
/// The least weight, where the largest is 1.
const LEAST_WEIGHT: f64 = 1e-4;

/// Whether a matrix would be too large or, on a ball, is worth trying to avoid.
pub fn suits(ridge: &Ridge<'_>) -> bool {
    let is_wide_ball = ridge.frame.set.as_ball().is_some() && has_few_terms(ridge);
    (is_wide_ball || !fits(ridge)) && ridge.factor.denominator().is_none()
}

pub fn bound(ridge: &Ridge<'_>, low: &Point, work: &mut Workspace<'_>) -> Bound {
    work.count(Rung::SecondOrder, 1);
    work.charge((2 * POWER_STEPS + 6) * ridge.step_work);
    let Quadratic { mut constant, mut slopes, curvature, mut diagonal, error } =
        Quadratic::new(ridge, &ridge.terms, ridge.arguments(low, true), None, work);
    let mut magnitude = 0.0;
    for (((slope, kappa), t), size) in
        slopes.iter_mut().zip(&curvature).zip(&low.moves).zip(&ridge.sizes)
    {
        (constant, *slope) = (constant - kappa * t * t, *slope + 2.0 * kappa * t);
        magnitude += 8.0 * (kappa.abs() + TINY) * size * size;
    }

    let costs = ridge.frame.set.as_ball().map(|ball| &ball.costs);
    let (mut weights, mut sums, mut spread) = (vec![1.0; ridge.dimension()], Vec::new(), 0.0);
    for step in 0..if costs.is_some() { POWER_STEPS } else { 1 } {
        if let Some(costs) = costs.filter(|_| step > 0) {
            weights = sums.iter().zip(costs).map(|(sum, cost): (&f64, _)| sum / cost).collect();
            let heaviest = weights.iter().copied().fold(0.0, f64::max);
            weights.iter_mut().for_each(|weight| *weight = (*weight / heaviest).max(LEAST_WEIGHT));
        }
        let mut pulls = ridge.slopes.absolute_times(&weights);
        spread = 0.0;
        for ((pull, kappa), &size) in pulls.iter_mut().zip(&curvature).zip(&ridge.sizes) {
            *pull += ErrorBound::double(ridge.argument_roundings, size).get();
            *pull = *pull * (-kappa).max(0.0) + TINY;
            spread += *pull * (size + 1.0);
        }
        sums = ridge.slopes.absolute_transposed_times(&pulls);
    }

    let mut linear = ridge.slopes.transposed_times(&slopes);
    let needed: Vec<f64> = sums.iter().zip(&weights).map(|(sum, weight)| sum / weight).collect();
    for (j, (nu, y)) in needed.iter().zip(&low.y).enumerate() {
        (constant, linear[j], diagonal[j]) =
            (constant - nu * y * y, linear[j] + 2.0 * nu * y, diagonal[j] - nu);
    }
    let error = error
        + ErrorBound::double(ridge.roundings, magnitude + 4.0 * absolute_sum(&needed))
        + ErrorBound::double(curvature.len() + 16, 12.0 * spread / LEAST_WEIGHT);
    let lower = LowerBound::new(constant + ridge.frame.set.minimise(linear, &diagonal).0, error);
    Bound { lower, witness: Witness::Diagonal { point: low.y.clone(), weights } }
}
