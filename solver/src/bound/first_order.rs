//! The first-order Lagrangian dual.
//!
//! With a multiplier μᵢ for each term,
//!
//! ```text
//! L(μ) = Σ min over t of [wᵢ h(zᵢ + t) − μᵢ t] − max of Σ μᵢDᵢ·y + constant ≤ g(y)
//! ```
//!
//! Its maximum is the minimum over the domain of the terms' convex envelopes. So μ is the envelopes'
//! slope at a point, and Frank–Wolfe steps move the point. The envelopes' value there bounds the
//! dual's optimum from above, which gives the duality gap.
//!
//! Under a denominator 1 + u, a line in the moves is a line in y once it is multiplied by that.
//!
//! Rounding: [`Ridge::error`].

use svmcert_common::Rung;
use svmcert_common::rounding::LowerBound;

use super::{Bound, Witness};
use crate::algebra::simd::dot;
use crate::ridge::{Denominator, Point, Remainder, Ridge};
use crate::workspace::Workspace;

/// When the ascent ends, besides the bound passing `goal`.
#[derive(Debug, Clone, Copy)]
pub struct Stop {
    /// The value of g that the bound has to pass.
    pub goal: f64,
    /// The duality gap that counts as closed, in g's scale.
    pub gap: f64,
    pub steps: u64,
    /// The steps to take even if the optimum is known to be under `goal`.
    pub polish: u64,
}

#[derive(Debug)]
pub struct Ascent {
    /// The best bound on g.
    pub bound: Bound,
    /// Where the last minorant was least.
    pub vertex: Point,
    /// Whether the ascent ended before its step limit.
    pub converged: bool,
}

/// constant + Σ slopesᵢ (Dᵢ·y) + Σ diagonalⱼ yⱼ², below g on the domain.
struct Minorant {
    constant: f64,
    slopes: Vec<f64>,
    diagonal: Vec<f64>,
}

pub fn ascend(ridge: &Ridge<'_>, mut point: Point, stop: Stop, work: &mut Workspace<'_>) -> Ascent {
    let (mut bound, mut best) = (LowerBound::NONE, Vec::new());
    for step in 1.. {
        let minorant = Minorant::at(ridge, &point);
        let (least, y) = minorant.minimum(ridge);
        let mut found = LowerBound::new(least, ridge.error);
        if let Some(Denominator { reach, .. }) = ridge.factor.denominator() {
            found = found.scaled(0.999 - reach, 1.001 + reach);
        }
        if found >= bound {
            bound = found;
            best.clone_from(&point.y);
        }
        work.count(Rung::FirstOrder, 1);
        work.charge(3 * ridge.step_work);

        let (vertex, ceiling) = (ridge.point(y), minorant.value(&point));
        let has_gap = ceiling - least > stop.gap && (ceiling > stop.goal || step < stop.polish);
        let converged = bound.get() > stop.goal || !has_gap;
        if converged || step >= stop.steps || work.timed_out() {
            let witness = Witness::FirstOrder { point: best };
            return Ascent { bound: Bound { lower: bound, witness }, vertex, converged };
        }
        // A secant step on the envelopes' derivative along the segment.
        let near = minorant.derivative(&point, &point, &vertex);
        let far = Minorant::at(ridge, &vertex).derivative(&vertex, &point, &vertex);
        let length = if far > 0.0 && near < 0.0 { near / (near - far) } else { 1.0 };
        let [near, far] =
            [(1.0 - length) / ridge.denominator_at(&point), length / ridge.denominator_at(&vertex)];
        let in_y = (&mut point.y, &vertex.y, far / (near + far));
        for (from, to, length) in [in_y, (&mut point.moves, &vertex.moves, length)] {
            from.iter_mut().zip(to).for_each(|(from, to)| *from += length * (to - *from));
        }
    }
    unreachable!("the steps are limited")
}

impl Minorant {
    fn at(ridge: &Ridge<'_>, point: &Point) -> Self {
        let (value, mut slopes) = ridge.terms.lines(&ridge.origins, &ridge.arguments(point, true));
        let Remainder { mut constant, diagonal, rows, curvature } =
            ridge.factor.remainder(ridge, &slopes);
        if curvature < 0.0 {
            // A concave remainder is never negative, so it can be dropped.
            constant = 0.0;
        } else {
            for i in rows {
                slopes[i] = 2.0 * curvature * point.moves[i];
                constant -= curvature * point.moves[i].powi(2);
            }
        }
        Self { constant: value + constant, slopes, diagonal }
    }

    /// The least value on the domain, and where it is.
    fn minimum(&self, ridge: &Ridge<'_>) -> (f64, Vec<f64>) {
        let mut linear = ridge.slopes.transposed_times(&self.slopes);
        if ridge.factor.denominator().is_some() {
            linear
                .iter_mut()
                .zip(&*ridge.anchor)
                .for_each(|(slope, v)| *slope += self.constant * v);
        }
        let (least, y) = ridge.frame.set.minimise(linear, &self.diagonal);
        (self.constant + least, y)
    }

    fn value(&self, point: &Point) -> f64 {
        let squares: f64 = self.diagonal.iter().zip(&point.y).map(|(d, y)| d * y * y).sum();
        self.constant + dot(&self.slopes, &point.moves) + squares
    }

    /// The derivative at `point` in the direction from `from` to `to`.
    fn derivative(&self, point: &Point, from: &Point, to: &Point) -> f64 {
        let square = |j: usize| 2.0 * self.diagonal[j] * point.y[j] * (to.y[j] - from.y[j]);
        dot(&self.slopes, &to.moves) - dot(&self.slopes, &from.moves)
            + (0..point.y.len()).map(square).sum::<f64>()
    }
}
