//! The polynomial kernel's common factor.
//!
//! For any anchor v with |v·y| ≤ V < 1, let u = v·y and Eᵢ = Dᵢ − zᵢv. Then
//!
//! ```text
//! f / (1 + u)ᵈ = Σ wᵢ (zᵢ + τᵢ)ᵈ,    τᵢ = Eᵢ·y / (1 + u)
//! ```
//!
//! where the bias is a term with z = 1 and D = 0. Where the vectors are alike, τᵢ has a much
//! narrower range than Dᵢ·y. The ridge is g = f / (1 + u)ᵈ⁻², so that a parabola in τᵢ is a
//! quadratic in y.
//!
//! For any λ, if (Eᵢ − λv)·y ≤ N then τᵢ ≤ λ + (N − λ) / (1 + u). That is tight where N is near λ.
//!
//! Rounding: the computed v defines the factor, and V ≤ 1/2. So the sums in τᵢ and in its range are
//! at most [`SIZE`] times those in zᵢ + Dᵢ·y, and a minorant's error grows by (1 + V)² at most. On a
//! ball, ‖v‖₁ can exceed V, and the sums grow in proportion.

use svmcert_common::rounding::{ErrorBound, LowerBound, TINY};

use super::Minorants;
use crate::algebra::Slopes;
use crate::algebra::simd::{absolute_sum, dot};
use crate::ridge::{CommonFactor, Denominator, Derivatives, Point, Ridge};

/// The largest V.
const MAX_REACH: f64 = 0.5;
const SIZE: f64 = 8.0;
/// Covers the rounding of a power of up to 1,000, and of the sums behind it.
const SLACK: f64 = 1e-6;

#[derive(Debug)]
struct ProjectiveFactor {
    denominator: Denominator,
    degree: f64,
}

/// The ridge with its common factor divided out or, if that gains little, the plain one.
pub fn divide(plain: Ridge<'_>, degree: u32, term: usize, minorants: Minorants) -> Ridge<'_> {
    let (mut weights, mut origins) = (plain.terms.w.clone(), plain.origins.clone());
    (weights[term], origins[term]) = (plain.constant, 1.0);
    // Least squares on the terms' slopes, each weighted by its curvature.
    let curvature = |(w, z): (&f64, &f64)| w.abs() * z.abs().powi(degree as i32 - 2);
    let curvatures: Vec<f64> = weights.iter().zip(&origins).map(curvature).collect();
    let mut pulls: Vec<f64> = curvatures.iter().zip(&origins).map(|(k, z)| k * z).collect();
    let total = dot(&pulls, &origins);
    pulls.iter_mut().for_each(|pull| *pull /= total);
    let (set, mut anchor) = (&plain.frame.set, plain.slopes.transposed_times(&pulls));
    let reach_of = |v: &[f64]| {
        let negated: Vec<f64> = v.iter().map(|v| -v).collect();
        set.support(v).max(set.support(&negated)).max(0.0) * (1.0 + SLACK) + TINY
    };
    let shrink = (0.99 * MAX_REACH / reach_of(&anchor)).min(1.0);
    anchor.iter_mut().for_each(|v| *v *= shrink);
    let reach = reach_of(&anchor);

    let mut slopes = Slopes { shift: anchor, multiples: origins.clone(), ..plain.slopes.clone() };
    let [down, up] = set.ranges(&slopes);
    let before = plain.terms.high.iter().zip(&plain.terms.low).map(|(high, low)| high - low);
    let before: f64 = before.zip(&curvatures).map(|(t, k)| k * t * t).sum();
    let after: f64 =
        down.iter().zip(&up).zip(&curvatures).map(|((a, b), k)| k * (a + b).powi(2)).sum();
    // Lines gain only from narrower ranges. Parabolas also gain from terms that move less together.
    let worthwhile = if minorants == Minorants::Lines { 0.8 } else { 1.3 };
    if !(after < worthwhile * before && reach <= MAX_REACH) {
        return plain;
    }

    let growth = SIZE * (2.0 * absolute_sum(&slopes.shift)).max(1.0);
    let mut sizes: Vec<f64> = plain.sizes.iter().map(|size| growth * size).collect();
    sizes[term] = growth;
    let [low, high] = [(-1.0, down), (1.0, up)].map(|(side, lambdas)| {
        slopes.multiples = origins.iter().zip(&lambdas).map(|(z, t)| z + side * t).collect();
        let end = |(i, most): (usize, f64)| {
            let excess = most - lambdas[i];
            let error = ErrorBound::double(plain.argument_roundings, sizes[i]).get();
            let range = lambdas[i] + excess / (1.0 - reach.copysign(excess));
            let range = error + if range < 0.0 { 0.0 } else { range };
            origins[i] + side * range
        };
        let [down, up] = set.ranges(&slopes);
        if side < 0.0 { down } else { up }.into_iter().enumerate().map(end).collect()
    });
    slopes.multiples.clone_from(&origins);
    let denominator = Denominator { term, reach };
    let mut ridge = Ridge {
        anchor: slopes.shift.as_slice().into(),
        factor: Box::new(ProjectiveFactor { denominator, degree: degree.into() }),
        constant: 0.0,
        origins,
        sizes,
        slopes,
        ..plain
    };
    (ridge.terms.w, ridge.terms.low, ridge.terms.high) = (weights, low, high);
    let ridge = ridge.finish();
    Ridge { error: ridge.error.times((1.0 + MAX_REACH).powi(2)), ..ridge }
}

impl CommonFactor for ProjectiveFactor {
    fn denominator(&self) -> Option<Denominator> {
        Some(self.denominator)
    }

    fn log_at(&self, point: &Point) -> f64 {
        (2.0 - self.degree) * self.denominator.at(point).ln()
    }

    fn scale_range(&self) -> (f64, f64) {
        let power = |base: f64| base.powf(self.degree - 2.0);
        let reach = self.denominator.reach;
        ((power(1.0 - reach) * (1.0 - SLACK) - TINY).max(0.0), power(1.0 + reach) * (1.0 + SLACK))
    }

    fn unscale(&self, bound: LowerBound) -> LowerBound {
        let (least, most) = self.scale_range();
        bound.scaled(least, most)
    }

    /// With G = Σφᵢ, ∇g = (1 + u)(Eᵀφ′ + (2G − φ′·τ)v), and d·G = φ′·(z + τ) by Euler's identity.
    fn gradient(&self, ridge: &Ridge<'_>, point: &Point, mut slopes: Vec<f64>) -> Vec<f64> {
        let along = dot(&slopes, &point.moves);
        let sum = (dot(&slopes, &ridge.origins) + along) / self.degree;
        slopes[self.denominator.term] -= 2.0 * sum - along;
        let scale = self.denominator.at(point);
        slopes.iter_mut().for_each(|slope| *slope *= scale);
        ridge.slopes.transposed_times(&slopes)
    }

    /// f's derivative has the sign of (Eᵀφ′)ⱼ + (d·G − φ′·τ)vⱼ, and −v is the bias term's row.
    fn derivatives(&self, ridge: &Ridge<'_>, floor: f64, level: f64) -> Option<Derivatives> {
        let (Denominator { term, reach }, mut found) =
            (self.denominator, Derivatives::of_terms(ridge));
        let mean = ridge.slopes.transposed_times(&found.middles);
        let negated: Vec<f64> = mean.iter().map(|slope| -slope).collect();
        let set = &ridge.frame.set;
        let ends = ridge.terms.low.iter().zip(&ridge.terms.high).zip(&ridge.origins);
        let ranges: Vec<f64> = ends.map(|((low, high), z)| (z - low).max(high - z)).collect();
        let along = set.support(&mean).max(set.support(&negated)) / (1.0 - reach)
            + dot(&found.spreads, &ranges);
        let [least, most] =
            [floor.min(0.0), ridge.scale(level)].map(|g| self.degree * g / (1.0 - reach).powi(2));
        found.middles[term] -= 0.5 * (least + most);
        found.spreads[term] += 0.5 * (most - least) + along;
        let error = found.error.times(3.0) + ErrorBound::double(ridge.roundings, most - least);
        Some(Derivatives { error, needs_level: true, ..found })
    }
}
