//! The least value of a separable quadratic on a ball.
//!
//! The ball's constraint gets a multiplier μ ≥ 0, and a sphere's one of either sign. Each feature is
//! then minimised alone on its interval, in closed form. That is a lower bound for any multipliers,
//! and it is concave in them, so a bracketing search finds the best.
//!
//! The same search projects the vectors of the semidefinite relaxation. There a feature's interval
//! becomes the disc that has it as a diameter.
//!
//! Rounding: the value is a few dot products, which are relative to the sizes of the coefficients and
//! [`Solution::magnitude`]. A minimiser that is off by a rounding costs the square of that.

use std::hint::select_unpredictable as select;

use svmcert_common::Order;

use super::UnitBall;
use crate::algebra::simd::{dispatch, dot};

const MAX_STEPS: usize = 60;
/// A constraint that is met this nearly counts as met exactly.
const EXACT: f64 = 1e-11;
/// The duality gaps that end the search for a bound and for a projection, as shares of the value.
const GAPS: [f64; 2] = [1e-10, 1e-7];

/// Σ linearⱼyⱼ + diagonalⱼyⱼ². With `pulls`, yⱼ is the vector (m, t), which adds −2·pullsⱼ·t.
#[derive(Debug, Clone, Copy)]
pub struct Separable<'a> {
    pub linear: &'a [f64],
    pub diagonal: &'a [f64],
    pub pulls: Option<&'a [f64]>,
}

/// The Lagrangian's minimum for some multipliers.
#[derive(Debug)]
pub struct Solution {
    pub value: f64,
    /// The multipliers times the sizes of their constraints.
    pub magnitude: f64,
    /// The value's derivative in the multiplier that is being sought.
    excess: f64,
    /// The sphere's sum at the minimiser.
    stretch: f64,
    pub means: Vec<f64>,
    /// For vectors, each pull over its t.
    pub stiffness: Vec<f64>,
}

impl UnitBall {
    pub(super) fn solve(&self, problem: Separable<'_>) -> Solution {
        let free = self.on_ball(problem);
        let Some(sphere) = &self.sphere else { return free };
        let [least, most] = sphere.limits;
        if !(free.stretch < least || free.stretch > most) {
            return free;
        }
        let (side, limit) = if free.stretch > most { (1.0, most) } else { (-1.0, least) };
        let start = Solution { excess: side * (free.stretch - limit), ..free };
        let respond = |size: f64| {
            let add = |own: &[f64], extra: &[f64]| -> Vec<f64> {
                own.iter().zip(extra).map(|(own, extra)| own + side * size * extra).collect()
            };
            let (linear, diagonal) =
                (&add(problem.linear, &sphere.slopes), &add(problem.diagonal, &sphere.squares));
            let found = self.on_ball(Separable { linear, diagonal, ..problem });
            Solution {
                value: found.value - side * size * limit,
                magnitude: found.magnitude + size * (sphere.size + limit.abs()),
                excess: side * (found.stretch - limit),
                ..found
            }
        };
        let norm = |values: &[f64]| dot(values, values).sqrt();
        let force = norm(problem.linear) + largest(problem.diagonal.iter().map(|d| d.abs()));
        let guess = 0.25 * force / (norm(&sphere.slopes) + largest(sphere.squares.iter().copied()));
        search(respond, Some(start), guess, |_, _| f64::NAN, 100.0 * problem.gap())
    }

    fn on_ball(&self, problem: Separable<'_>) -> Solution {
        let Separable { linear, diagonal, pulls } = problem;
        let mut forces: Vec<f64> = linear.iter().zip(&self.weights).map(|(l, w)| l / w).collect();
        let bends = diagonal.iter().zip(&self.costs).map(|(square, cost)| -square / cost);
        let (bend, budget) = (bends.fold(f64::NEG_INFINITY, f64::max), self.budget.max(1e-12));
        let respond = |multiplier: f64| self.respond(problem, multiplier);
        if self.order == Order::One {
            let guess = largest(forces.into_iter().map(f64::abs)) + bend.max(0.0);
            return search(respond, None, guess, |at, _| 0.75 * at, problem.gap());
        }
        let pulled = pulls.into_iter().flat_map(|pulls| pulls.iter().zip(&self.weights));
        forces.extend(pulled.map(|(pull, weight)| 2.0 * pull / weight));
        // With no box and equal features, the step's length is inversely proportional to μ − bend.
        let guess = 0.5 * (dot(&forces, &forces) / budget).sqrt() + bend;
        let next = |at: f64, excess: f64| (at - bend) * (1.0 + excess / budget).sqrt() + bend;
        search(respond, None, guess, next, problem.gap())
    }

    fn respond(
        &self,
        Separable { linear, diagonal, pulls }: Separable<'_>,
        multiplier: f64,
    ) -> Solution {
        let n = linear.len();
        let (mut means, mut squares) = (vec![0.0; n], vec![0.0; n]);
        let mut stiffness = vec![0.0; if pulls.is_some() { n } else { 0 }];
        let mut sizes = vec![0.0; if self.order == Order::One { n } else { 0 }];
        let [diagonal, low, high, costs, tilts] =
            [diagonal, &self.low, &self.high, &self.costs, &self.tilts].map(|list| &list[..n]);
        dispatch!(|_simd| match (self.order, pulls) {
            (Order::Two, None) => {
                for j in 0..n {
                    let (square, slope) =
                        (diagonal[j] + multiplier * costs[j], linear[j] + multiplier * tilts[j]);
                    means[j] = on_interval([low[j], high[j]], square, slope);
                    squares[j] = means[j] * means[j];
                }
            }
            (Order::One, None) => {
                for j in 0..n {
                    let (price, kink) = (multiplier * costs[j], tilts[j]);
                    let below = on_interval([low[j], kink], diagonal[j], linear[j] - price);
                    let above = on_interval([kink, high[j]], diagonal[j], linear[j] + price);
                    let value =
                        |y: f64| (linear[j] + diagonal[j] * y) * y + price * (y - kink).abs();
                    means[j] = select(value(below) < value(above), below, above);
                    (squares[j], sizes[j]) = (means[j] * means[j], (means[j] - kink).abs());
                }
            }
            (Order::Two, Some(pulls)) => {
                for (j, &pull) in pulls[..n].iter().enumerate() {
                    let (square, slope) =
                        (diagonal[j] + multiplier * costs[j], linear[j] + multiplier * tilts[j]);
                    (means[j], stiffness[j]) = on_disc([low[j], high[j]], square, slope, pull);
                    squares[j] = means[j] * means[j] + (pull / stiffness[j]).powi(2);
                }
            }
            (Order::One, Some(pulls)) => {
                for (j, &pull) in pulls[..n].iter().enumerate() {
                    let (kink, slope) = (tilts[j], linear[j] + 2.0 * diagonal[j] * tilts[j]);
                    let (ends, price) = ([low[j] - kink, high[j] - kink], multiplier * costs[j]);
                    (means[j], stiffness[j], sizes[j]) =
                        on_kinked_disc(ends, [diagonal[j], slope, pull], price);
                    means[j] += kink;
                    squares[j] = means[j] * means[j] + (pull / stiffness[j]).powi(2);
                }
            }
        });
        let excess = -self.budget
            + match self.order {
                Order::One => dot(costs, &sizes),
                Order::Two => dot(costs, &squares) + dot(tilts, &means),
            };
        let pulled = pulls.into_iter().flatten().zip(&stiffness).map(|(pull, s)| pull * pull / s);
        let own = dot(linear, &means) + dot(diagonal, &squares) - 2.0 * pulled.sum::<f64>();
        let sphere = self.sphere.as_ref();
        Solution {
            value: own + multiplier * excess,
            magnitude: multiplier * (self.size + self.budget.abs()),
            excess,
            stretch: sphere.map_or(0.0, |s| dot(&s.squares, &squares) + dot(&s.slopes, &means)),
            means,
            stiffness,
        }
    }
}

impl Separable<'_> {
    fn gap(self) -> f64 {
        GAPS[usize::from(self.pulls.is_some())]
    }
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}

/// Where square·y² + slope·y is least.
#[inline(always)]
fn on_interval([low, high]: [f64; 2], square: f64, slope: f64) -> f64 {
    let stationary = -0.5 * slope / square;
    let inside = select(stationary < low, low, select(stationary > high, high, stationary));
    select(square > 0.0, inside, select(slope + square * (low + high) > 0.0, low, high))
}

/// The m at which square·(m² + t²) + slope·m − 2·pull·t is least on the disc, and pull / t.
#[inline(always)]
fn on_disc([low, high]: [f64; 2], square: f64, slope: f64, pull: f64) -> (f64, f64) {
    let (middle, radius) = (0.5 * (low + high), 0.5 * (high - low));
    let force = 0.5 * slope + square * middle;
    let at_rim = (force * force + pull * pull).sqrt() / radius;
    let stiffness = select(at_rim > square, at_rim, square);
    (middle - force / stiffness, stiffness)
}

/// The same with `price` times the least mean of |y| that has those moments, which is also returned.
/// That mean is |m| in the discs on either side of zero, and linear in the moments outside them.
#[inline(always)]
fn on_kinked_disc(
    [low, high]: [f64; 2],
    [square, slope, pull]: [f64; 3],
    price: f64,
) -> (f64, f64, f64) {
    let (by_square, by_mean) = (2.0 / (high - low), -(low + high) / (high - low));
    let candidate = |ends: [f64; 2], extra_square: f64, extra_slope: f64| {
        let (mean, stiffness) =
            on_disc(ends, square + price * extra_square, slope + price * extra_slope, pull);
        let second = mean * mean + (pull / stiffness).powi(2);
        let outside = by_square * second + by_mean * mean;
        let size = select(outside > mean.abs(), outside, mean.abs());
        let value = square * second + slope * mean - 2.0 * pull * pull / stiffness + price * size;
        (select(ends[0] < ends[1], value, f64::INFINITY), (mean, stiffness, size))
    };
    let lower = |a: (f64, _), b: (f64, _)| select(a.0 < b.0, a, b);
    let sides = lower(candidate([low, 0.0], 0.0, -1.0), candidate([0.0, high], 0.0, 1.0));
    lower(candidate([low, high], by_square, by_mean), sides).1
}

/// Maximises a concave function of a multiplier that is not negative, from a first `guess` and a rule
/// for the second. The minimisers on the two sides of the best are mixed so as to meet the constraint.
fn search(
    respond: impl Fn(f64) -> Solution,
    at_zero: Option<Solution>,
    guess: f64,
    second: impl Fn(f64, f64) -> f64,
    gap: f64,
) -> Solution {
    let mut last = at_zero.as_ref().map(|start| (0.0, start.excess));
    let (mut below, mut above) = (at_zero.map(|start| (0.0, start)), None::<(f64, Solution)>);
    let mut at = if guess.is_finite() { guess.max(0.0) } else { 1.0 };
    for step in 0..MAX_STEPS {
        let found = respond(at);
        let excess = found.excess;
        if excess.abs() <= EXACT || (at == 0.0 && excess < 0.0) || !found.value.is_finite() {
            return found;
        }
        *(if excess > 0.0 { &mut below } else { &mut above }) = Some((at, found));
        let secant =
            |(before, earlier): (f64, f64)| at - excess * (at - before) / (excess - earlier);
        let proposal = last.replace((at, excess)).map_or_else(|| second(at, excess), secant);
        let (least, most) =
            (below.as_ref().map_or(0.0, |b| b.0), above.as_ref().map_or(f64::INFINITY, |a| a.0));
        let safe = match (&below, &above) {
            (Some((_, low)), Some((_, high))) => {
                // The tangents at the two sides meet above the maximum.
                let rise = high.value - low.value - high.excess * (most - least);
                let meeting = (least + rise / (low.excess - high.excess)).max(least).min(most);
                let (ceiling, best) =
                    (low.value + low.excess * (meeting - least), low.value.max(high.value));
                if ceiling - best <= gap * best.abs() || meeting == least || meeting == most {
                    break;
                }
                meeting
            }
            (Some(_), None) => (4.0 * at).max(1e-6),
            (None, _) => 0.0,
        };
        at = if least < proposal && proposal < most && step % 4 != 3 { proposal } else { safe };
    }
    match (below, above) {
        (Some((_, low)), Some((_, high))) => mix(low, high),
        (low, high) => low.or(high).expect("some step was taken").1,
    }
}

fn mix(low: Solution, high: Solution) -> Solution {
    let (mut best, other) = if low.value > high.value { (low, high) } else { (high, low) };
    let share = best.excess / (best.excess - other.excess);
    best.stretch += share * (other.stretch - best.stretch);
    best.means.iter_mut().zip(&other.means).for_each(|(own, other)| *own += share * (other - *own));
    for (own, other) in best.stiffness.iter_mut().zip(&other.stiffness) {
        *own = ((1.0 - share) / *own + share / other).recip();
    }
    best
}
