//! The RBF kernel: h(z) = eᶻ, once the quadratic that all of its terms share is divided out.
//!
//! For any anchor u, multiply f by E = exp(θ), θ = B·y + Q(y), with B = 2γ(c − u)∘r and
//! Q = Σ qⱼyⱼ², qⱼ = γrⱼ². Each kernel becomes exp(−γ‖c − sᵢ‖² + 2γ(sᵢ − u)∘r · y), a ridge term,
//! and the bias becomes b·exp(θ), the ridge's last term:
//!
//! - If b > 0 that term is convex in θ, so a tangent bounds it, and its slope multiplies Q too.
//! - If b ≤ 0, then with q̄ ≥ Q and β ≥ |B·y|, b·exp(θ) ≥ b·exp(q̄ + B·y) + |b|·exp(−β)(q̄ − Q).
//!
//! Features that no support vector has only multiply f − b by a factor λ. They are held where they
//! hurt most. If b > 0 then λ ≤ 1 and f ≥ min(f*, b), and otherwise λ ≥ 1 and f ≥ λf*.
//!
//! Rounding: a term's size is that of its distance from c, plus 2γ‖r‖(‖sᵢ‖ + ‖u‖) for its slopes.
//! So it grows only linearly with the distance from the origin.

use std::ops::Range;

use pulp::Simd;
use svmcert_common::rounding::{ErrorBound, LowerBound, TINY, norm_from_squares};

use super::exp::{exp, exp_above, rough_ln};
use super::{Convexity, Fourth, Jet, Shape};
use crate::algebra::Slopes;
use crate::algebra::simd::{Pack, dot};
use crate::domain::Frame;
use crate::objective::Objective;
use crate::ridge::{CommonFactor, Derivatives, Point, Remainder, Ridge, Rows};

/// Covers the rounding of one call to `exp` and one product, with room to spare.
const SLACK: f64 = 1e-12;
/// Past this range of θ, the domain counts as wide.
const WIDE: f64 = 2.0;

#[derive(Debug, Clone, Copy)]
pub struct Exp;

impl Shape for Exp {
    #[inline(always)]
    fn jet<S: Simd>(self, z: Pack<S>) -> Jet<S> {
        let value = exp(z);
        Jet { value, slope: value, second: value }
    }

    #[inline(always)]
    fn magnitude<S: Simd>(self, _low: Pack<S>, high: Pack<S>) -> (Pack<S>, Pack<S>) {
        let largest = exp(high);
        (largest, largest)
    }

    /// Up to d = 1, eᵈ ≤ 1 + 2d. Beyond that a power of two will do. Either saves an exponential.
    #[inline(always)]
    fn near<S: Simd>(self, z: Pack<S>, error: Pack<S>) -> (Pack<S>, (Pack<S>, Pack<S>)) {
        let (value, power) = (exp(z), exp_above(z + error));
        let largest = error.if_below(z.constant(1.0), value * (error * 2.0 + 1.0), power);
        (value, (largest, largest))
    }

    #[inline(always)]
    fn where_slope_is<S: Simd>(self, slope: Pack<S>) -> Pack<S> {
        rough_ln(slope)
    }

    fn convexity(self) -> Convexity {
        Convexity::Everywhere
    }

    fn third_sign(self, _z: f64) -> f64 {
        1.0
    }

    fn higher(self, z: f64, _low: f64, _high: f64) -> (f64, f64, Fourth) {
        (z.exp(), z.exp() + TINY, Fourth::KeepsItsSign)
    }

    fn roundings(self) -> usize {
        512
    }
}

/// The form of Q.
#[derive(Debug)]
enum QuadraticTerm {
    /// qⱼ for each free feature.
    Diagonal(Vec<f64>),
    /// Behind a projection, Q is Σ (Dᵢ·y)² over these rows, whose terms have no weight.
    Rows(Range<usize>),
}

#[derive(Debug)]
struct RbfFactor {
    /// The bias term's position among the terms.
    term: usize,
    bias: f64,
    quadratic: QuadraticTerm,
    /// q̄, at least the largest Q.
    largest: f64,
    /// At least |B·y| plus the rounding error of θ.
    reach: f64,
    /// At least ln λ.
    unused_exponent: f64,
}

/// The bias is one more term, as if c were a support vector. A metric's rows follow it.
pub fn ridge<'a>(objective: &'a Objective<'_>, gamma: f64, frame: Frame) -> Ridge<'a> {
    let (evaluator, bias) = (objective.evaluator(), objective.bias());
    let (centre, metric) = (evaluator.kernel_point(&frame.centre), evaluator.metric());
    // They grow by the bias, a metric's rows and padding.
    let [mut weights, origins, sizes] =
        [(); 3].map(|()| Vec::with_capacity(objective.columns().rows));
    let mut lists = (origins, sizes);
    lists.extend(objective.inputs(&centre).map(|(distance, size)| (-gamma * distance, size)));
    let (mut origins, mut sizes) = lists;
    let centre_row = evaluator.half_norm_gradient(&centre);
    let centre_row: Vec<f64> = frame.free.iter().map(|&j| centre_row[j]).collect();
    let anchor = anchor(objective, &origins, &centre_row, &frame.free);

    let (radius, gain) = (frame.radius_norm(), metric.map_or(1.0, |metric| metric.norm));
    let (step, anchor_norm) =
        (2.0 * gamma * radius + TINY, norm_from_squares(dot(&anchor, &anchor)));
    let size = |norm: f64| step * (norm + anchor_norm) + TINY;
    sizes.iter_mut().zip(objective.vectors()).for_each(|(own, s)| *own += size(s.norm));
    weights.extend(objective.coefficients().iter().chain([&bias]));
    let term = origins.len();
    sizes.push(size(gain * (centre.norm + 2.0 * gain * radius + TINY)));
    let outputs = metric.into_iter().flat_map(|metric| metric.matrix.iter());
    let root = gamma.sqrt() * radius + TINY;
    sizes.extend(outputs.map(|row| root * norm_from_squares(row.square_norm()) + step * TINY));
    let squares = term + 1..sizes.len();
    origins.resize(sizes.len(), 0.0);

    let scale: Vec<f64> = frame.radius.iter().map(|r| 2.0 * gamma * r).collect();
    let mut slopes = Slopes::new(objective.columns(), frame.free.clone(), scale);
    slopes.shift = anchor.iter().zip(&slopes.scale).map(|(u, scale)| u * scale).collect();
    slopes.multiples[..term].fill(1.0);
    let bias_row = centre_row.iter().zip(&anchor).zip(&slopes.scale).map(|((c, u), s)| (c - u) * s);
    slopes.dense_row = Some((term, bias_row.collect()));
    let unused = frame.unused_squares;
    let unused_exponent = if unused > 0.0 { gamma * unused + TINY } else { 0.0 };
    let mut ridge = Ridge::assemble(objective, Rows { weights, origins, sizes }, slopes, frame);

    // A NaN must not be dropped.
    let farthest = |i: usize| {
        let (down, up) = (-ridge.terms.low[i], ridge.terms.high[i]);
        if down > up || down.is_nan() { down } else { up }
    };
    let reach = farthest(term);
    let (largest, quadratic) = if let Some(metric) = metric {
        let by_norm = gamma * (metric.stretch * ridge.frame.square_step() + TINY);
        let by_rows: f64 = squares.clone().map(|i| farthest(i).powi(2)).sum();
        (by_rows.min(by_norm), QuadraticTerm::Rows(squares))
    } else {
        let diagonal: Vec<f64> = ridge.frame.radius.iter().map(|r| gamma * r * r).collect();
        let largest = ridge.frame.set.largest_squares(&diagonal);
        (if largest < 0.0 { 0.0 } else { largest }, QuadraticTerm::Diagonal(diagonal))
    };
    ridge.terms.high[term] += largest;
    if bias <= 0.0 {
        ridge.origins[term] = largest;
        ridge.terms.low[term] += largest;
    }
    ridge.is_wide = reach + largest > WIDE || reach.is_nan();
    ridge.factor = Box::new(RbfFactor { term, bias, quadratic, largest, reach, unused_exponent });
    ridge.anchor = anchor.into();
    ridge.finish()
}

/// The mean of the support vectors and the centre, weighted by the size of their terms. Measuring
/// the slopes from it narrows every term's interval.
fn anchor(objective: &Objective<'_>, origins: &[f64], centre: &[f64], free: &[usize]) -> Vec<f64> {
    let mut weights = Vec::with_capacity(objective.columns().rows);
    weights.extend(objective.coefficients().iter().zip(origins).map(|(a, z)| a.abs() * z.exp()));
    let own = objective.bias().abs() + TINY;
    let total = own + weights.iter().sum::<f64>();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights.resize(objective.columns().rows, 0.0);
    let sums = objective.columns().transposed_times(&weights, free.iter().copied());
    sums.iter().zip(centre).map(|(sum, c)| sum + own / total * c).collect()
}

/// Bounds on 1/E, from β and q̄.
pub fn scale_range(reach: f64, largest: f64) -> (f64, f64) {
    (exp_below(-reach - largest), reach.exp() * (1.0 + SLACK))
}

/// At most eᶻ.
fn exp_below(z: f64) -> f64 {
    (z.exp() * (1.0 - SLACK) - TINY).max(0.0)
}

impl RbfFactor {
    /// Whether the bias term's argument is all of θ.
    fn is_convex(&self) -> bool {
        self.bias > 0.0
    }

    /// Each qⱼ, unless the ridge is behind a projection.
    fn diagonal(&self) -> Option<&[f64]> {
        if let QuadraticTerm::Diagonal(diagonal) = &self.quadratic { Some(diagonal) } else { None }
    }
}

impl CommonFactor for RbfFactor {
    fn log_at(&self, Point { y, moves }: &Point) -> f64 {
        moves[self.term]
            + match &self.quadratic {
                QuadraticTerm::Diagonal(q) => q.iter().zip(y).map(|(q, y)| q * y * y).sum(),
                QuadraticTerm::Rows(rows) => dot(&moves[rows.clone()], &moves[rows.clone()]),
            }
    }

    fn scale_range(&self) -> (f64, f64) {
        scale_range(self.reach, self.largest)
    }

    fn unscale(&self, bound: LowerBound) -> LowerBound {
        let (least, most) = self.scale_range();
        let bound = bound.scaled(least, most);
        match (self.unused_exponent > 0.0, self.is_convex()) {
            (false, _) => bound,
            (true, true) => bound.capped(self.bias),
            (true, false) => bound.scaled(1.0, self.unused_exponent.exp() * (1.0 + SLACK)),
        }
    }

    fn correct(&self, arguments: &mut [f64], point: &Point, for_relaxations: bool) {
        if self.is_convex() || !for_relaxations {
            arguments[self.term] = self.log_at(point);
        }
    }

    fn nonlinear_term(&self) -> Option<usize> {
        self.is_convex().then_some(self.term)
    }

    fn remainder(&self, ridge: &Ridge<'_>, slopes: &[f64]) -> Remainder {
        let weight = -self.bias * exp_below(-self.reach);
        let (constant, multiple) = if self.is_convex() {
            (0.0, slopes[self.term])
        } else {
            (weight * self.largest, -weight)
        };
        let (diagonal, rows, curvature) = match &self.quadratic {
            QuadraticTerm::Diagonal(q) => (q.iter().map(|q| multiple * q).collect(), 0..0, 0.0),
            QuadraticTerm::Rows(rows) => (vec![0.0; ridge.dimension()], rows.clone(), multiple),
        };
        Remainder { constant, diagonal, rows, curvature }
    }

    fn gradient(&self, ridge: &Ridge<'_>, point: &Point, mut slopes: Vec<f64>) -> Vec<f64> {
        let twice = 2.0 * slopes[self.term];
        if let QuadraticTerm::Rows(rows) = &self.quadratic {
            rows.clone().for_each(|i| slopes[i] = twice * point.moves[i]);
        }
        let mut gradient = ridge.slopes.transposed_times(&slopes);
        let squares = self.diagonal().unwrap_or_default().iter().zip(&point.y);
        gradient.iter_mut().zip(squares).for_each(|(sum, (q, y))| *sum += twice * q * y);
        gradient
    }

    /// f's derivative has the sign of ∂g/∂yⱼ − g·∂θ/∂yⱼ. So ∂θ/∂yⱼ = Bⱼ + 2qⱼyⱼ is multiplied by
    /// b·E − g, which takes the bias term's place.
    fn derivatives(&self, ridge: &Ridge<'_>, floor: f64, level: f64) -> Option<Derivatives> {
        let (diagonal, mut found) = (self.diagonal()?, Derivatives::of_terms(ridge));
        let ends = [-self.reach, self.reach + self.largest].map(|theta| self.bias * theta.exp());
        let ceiling = ridge.scale(level);
        let (least, most) = (ends[0].min(ends[1]) - ceiling, ends[0].max(ends[1]) - floor);
        found.middles[self.term] = 0.5 * (least + most);
        found.spreads[self.term] = 0.5 * (most - least).abs();
        let steepest = 2.0 * least.abs().max(most.abs());
        let magnitude = (ceiling + floor.abs()) * ridge.sizes[self.term];
        let error = found.error + ErrorBound::double(ridge.roundings, magnitude);
        let extra = diagonal.iter().map(|q| steepest * q).collect();
        Some(Derivatives { extra, error, needs_level: true, ..found })
    }

    fn add_looseness(&self, looseness: &mut [f64]) {
        let (weight, diagonal) =
            (self.bias.abs() * self.reach, self.diagonal().unwrap_or_default());
        looseness.iter_mut().zip(diagonal).for_each(|(sum, q)| *sum += weight * q);
    }
}
