//! Chooses where each parabola touches its term.
//!
//! The relaxation's minimiser is a distribution of points, which gives each term's move a mean and a
//! variance. The parabola that is highest on average then passes through the term's worse end, and
//! touches it at the other node of the two-point rule with those moments (Gauss–Radau). The sum of
//! those averages is convex in the moments, and its minimum is the best bound that parabolas can give.
//! So each round takes a Frank–Wolfe step toward the last minimiser. Nothing here is trusted.

use super::multipliers::SdpRelaxation;
use super::quadratic::Quadratic;
use crate::algebra::simd::dot;
use crate::bound::third_order::Cubic;
use crate::kernel::Shape;
use crate::ridge::{Point, Ridge, Terms};
use crate::workspace::Workspace;

/// The step lengths that are tried.
const STEPS: [f64; 8] = [0.02, 0.04, 0.08, 0.15, 0.25, 0.4, 0.65, 1.0];

/// Averages over a distribution of points, each weighted by the square of any denominator.
#[derive(Debug, Clone)]
pub struct Moments {
    mass: f64,
    /// Of each term's move, and of its square.
    first: Vec<f64>,
    second: Vec<f64>,
    /// Of each yⱼ, and of its square.
    means: Vec<f64>,
    squares: Vec<f64>,
}

impl Moments {
    pub fn at(ridge: &Ridge<'_>, point: &Point) -> Self {
        let mass = ridge.denominator_at(point).powi(2);
        let first: Vec<f64> = point.moves.iter().map(|t| mass * t).collect();
        let second = first.iter().zip(&point.moves).map(|(first, t)| first * t).collect();
        let means = point.y.iter().map(|y| y * mass.sqrt()).collect();
        Self { mass, first, second, means, squares: point.y.iter().map(|y| y * y).collect() }
    }

    fn of(ridge: &Ridge<'_>, relaxation: &SdpRelaxation) -> Self {
        let [first, second] = [(); 2].map(|()| vec![0.0; ridge.terms.len()]);
        let mut sums = Self {
            mass: 0.0,
            first,
            second,
            means: relaxation.point().to_vec(),
            squares: vec![0.0; ridge.dimension()],
        };
        for (k, y) in relaxation.components.iter().enumerate() {
            let moves = ridge.slopes.times(y);
            let part =
                f64::from(k == 0) - ridge.factor.denominator().map_or(0.0, |d| moves[d.term]);
            sums.mass += part * part;
            for ((first, second), t) in sums.first.iter_mut().zip(&mut sums.second).zip(moves) {
                (*first, *second) = (*first + part * t, *second + t * t);
            }
            sums.squares.iter_mut().zip(y).for_each(|(sum, y)| *sum += y * y);
        }
        sums
    }

    fn toward(&self, other: &Self, step: f64) -> Self {
        let mix = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a + step * (b - a)).collect();
        Self {
            mass: self.mass + step * (other.mass - self.mass),
            first: mix(&self.first, &other.first),
            second: mix(&self.second, &other.second),
            means: mix(&self.means, &other.means),
            squares: mix(&self.squares, &other.squares),
        }
    }

    /// About the mean point.
    pub fn mean(&self) -> &[f64] {
        &self.means
    }

    /// The best point of contact for each term.
    pub fn contacts(
        &self,
        ridge: &Ridge<'_>,
        terms: &Terms,
        cubic: Option<&Cubic<'_>>,
    ) -> Vec<f64> {
        let contact = |i: usize| {
            let (low, high, shift) = (terms.low[i], terms.high[i], self.first[i] / self.mass);
            let mean = (ridge.origins[i] + shift).max(low).min(high);
            let variance = (self.second[i] / self.mass - shift * shift).max(0.0);
            let is_bending_down = terms.w[i] * terms.curve.third_sign(mean) < 0.0;
            let offset = variance / (mean - if is_bending_down { high } else { low });
            let is_linear = ridge.factor.nonlinear_term() != Some(i);
            if is_linear && offset.is_finite() { mean + offset } else { mean }
        };
        let mut contacts: Vec<f64> = (0..terms.len()).map(contact).collect();
        cubic.iter().for_each(|cubic| cubic.set_contacts(&mut contacts));
        contacts
    }

    fn average(&self, quadratic: &Quadratic) -> f64 {
        quadratic.constant * self.mass
            + dot(&quadratic.slopes, &self.first)
            + dot(&quadratic.curvature, &self.second)
            + dot(&quadratic.diagonal, &self.squares)
    }

    /// Steps toward the relaxation's minimiser. Returns a ceiling on what parabolas can prove.
    pub fn step(
        &mut self,
        ridge: &Ridge<'_>,
        terms: &Terms,
        relaxation: &SdpRelaxation,
        work: &mut Workspace<'_>,
    ) -> f64 {
        work.charge(4 * ridge.step_work);
        let (target, mut best) = (Self::of(ridge, relaxation), None::<(f64, Self)>);
        for step in STEPS {
            let mixed = self.toward(&target, step);
            let value = mixed.average(&Quadratic::new(
                ridge,
                terms,
                mixed.contacts(ridge, terms, None),
                None,
                work,
            ));
            if best.as_ref().is_some_and(|best| best.0 <= value) {
                break;
            }
            best = Some((value, mixed));
        }
        let ceiling;
        (ceiling, *self) = best.expect("some step is tried");
        ceiling
    }
}
