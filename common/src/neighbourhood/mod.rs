//! One sample's region at one radius: a box, perhaps cut by a ball and a sphere, or with features
//! that take only some values.
//!
//! Rounding: a sum of k squares or sizes is within k + 8 roundings of itself. Membership is refused
//! unless it holds by that much, so a member is one in exact arithmetic.

mod discrete;
mod image;

use std::sync::Arc;

pub use discrete::{Discrete, Group, Member};
use serde::{Deserialize, Serialize};

use crate::Bounds;

/// The most rounds of moving a point into the box, onto the sphere and into the ball.
const MAX_RETRACTIONS: usize = 60;

/// The points of a box that also lie in a ball, if there is one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Neighbourhood {
    /// The box.
    pub bounds: Bounds,
    /// The ball.
    pub ball: Option<Arc<Ball>>,
    /// Empty if there is a ball.
    pub discrete: Discrete,
}

/// The p of an Lp norm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// The sum of the sizes.
    One,
    /// The root of the sum of the squares.
    Two,
}

/// The points with ‖(x − centre) / radii‖ ≤ 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ball {
    /// Which norm.
    pub order: Order,
    /// The sample, or its prepared point.
    pub centre: Vec<f64>,
    /// A feature whose radius is zero does not move.
    pub radii: Vec<f64>,
    /// A further condition on the points' lengths.
    pub sphere: Option<Sphere>,
}

/// The points whose ‖weights∘(x − centre) + offsets‖₂ lies between two lengths. Before any scaler,
/// that is ‖x‖₂.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sphere {
    /// See above.
    pub weights: Vec<f64>,
    /// See above.
    pub offsets: Vec<f64>,
    /// The least and the most.
    pub lengths: [f64; 2],
}

/// The relative error of a norm of this many numbers, and of a few operations on it.
pub fn norm_slack(count: usize) -> f64 {
    (count + 8) as f64 * f64::EPSILON
}

impl Order {
    /// |x|ᵖ
    #[inline]
    pub fn power(self, x: f64) -> f64 {
        if self == Self::One { x.abs() } else { x * x }
    }

    /// The inverse of that.
    #[inline]
    pub fn root(self, x: f64) -> f64 {
        if self == Self::One { x } else { x.sqrt() }
    }

    /// The norm of some numbers, which are scaled first so that their powers stay in range.
    pub fn norm(self, values: impl Iterator<Item = f64> + Clone) -> f64 {
        let largest = values.clone().fold(f64::MIN_POSITIVE, |most, x| x.abs().max(most));
        largest * self.root(values.map(|x| self.power(x / largest)).sum())
    }
}

impl Sphere {
    /// The points whose own length lies between these.
    pub fn around(centre: &[f64], lengths: [f64; 2]) -> Self {
        Self { weights: vec![1.0; centre.len()], offsets: centre.to_vec(), lengths }
    }

    /// One feature's part of the length, after it has moved by `step`.
    #[inline]
    pub fn coordinate(&self, feature: usize, step: f64) -> f64 {
        self.weights[feature] * step + self.offsets[feature]
    }
}

impl Ball {
    /// How many of its radii a feature is from the centre.
    #[inline]
    pub fn share(&self, feature: usize, x: f64) -> f64 {
        let step = x - self.centre[feature];
        if step == 0.0 { 0.0 } else { step / self.radii[feature] }
    }

    /// The norm that is at most 1 in the ball.
    pub fn distance(&self, point: &[f64]) -> f64 {
        let powers = point.iter().enumerate().map(|(j, &x)| self.order.power(self.share(j, x)));
        self.order.root(powers.sum())
    }

    /// The length that a sphere limits.
    pub fn length(&self, sphere: &Sphere, point: &[f64]) -> f64 {
        let steps = point.iter().zip(&self.centre).map(|(x, c)| x - c).enumerate();
        Order::Two.norm(steps.map(|(j, step)| sphere.coordinate(j, step)))
    }

    /// The largest radius.
    pub fn largest_radius(&self) -> f64 {
        self.radii.iter().copied().fold(0.0, f64::max)
    }

    /// Whether a point of the bounding box is certainly a member.
    fn contains(&self, point: &[f64]) -> bool {
        let moved = point.iter().zip(&self.centre).filter(|(x, c)| x != c).count();
        let is_on = |sphere: &Sphere| {
            let (length, [least, most]) = (self.length(sphere, point), sphere.lengths);
            let slack = norm_slack(point.len()) * (length + most);
            least + slack <= length && length + slack <= most
        };
        // Along one axis, the ball is its box.
        let is_inside = moved == 1 || self.distance(point) + norm_slack(moved) <= 1.0;
        moved == 0 || (is_inside && self.sphere.iter().all(is_on))
    }

    /// Restores a point's length by the move that the ball finds shortest, in the features that the
    /// box lets move that way.
    fn restore_length(&self, sphere: &Sphere, bounds: &Bounds, point: &mut [f64]) {
        let (target, widest) =
            (sphere.lengths[0].midpoint(sphere.lengths[1]), self.largest_radius());
        let lack = 1.0 - (self.length(sphere, point) / target).powi(2);
        let (mut direction, mut slope, mut bend) = (vec![0.0; point.len()], 0.0, 0.0);
        for (j, (&x, direction)) in point.iter().zip(&mut direction).enumerate() {
            let own = sphere.coordinate(j, x - self.centre[j]) / target;
            let step = own * (self.radii[j] / widest).powi(2);
            if if step * lack > 0.0 { x < bounds.high[j] } else { x > bounds.low[j] } {
                (*direction, slope, bend) = (step, slope + own * step, bend + step * step);
            }
        }
        let amount = target * lack / (slope + (slope * slope + bend * lack).max(0.0).sqrt());
        if amount.is_finite() {
            point.iter_mut().zip(direction).for_each(|(x, step)| *x += amount * step);
        }
    }
}

impl From<Bounds> for Neighbourhood {
    fn from(bounds: Bounds) -> Self {
        Self { bounds, ball: None, discrete: Discrete::default() }
    }
}

impl Neighbourhood {
    /// Whether the point has the right length and is certainly a member.
    pub fn contains(&self, point: &[f64]) -> bool {
        self.bounds.contains(point)
            && self.discrete.contains(point)
            && self.ball.iter().all(|ball| ball.contains(point))
    }

    /// Moves a point in the data's units to a member near it.
    pub fn clamp(&self, point: &mut [f64]) {
        self.discrete.round(point);
        let Some(ball) = &self.ball else { return self.bounds.clamp(point) };
        // Rounding and the sphere undo some of each move, so each goes further than the last.
        let mut margin = 2.0 * norm_slack(point.len());
        for _ in 0..MAX_RETRACTIONS {
            ball.sphere.iter().for_each(|sphere| ball.restore_length(sphere, &self.bounds, point));
            self.bounds.clamp(point);
            if ball.contains(point) {
                return;
            }
            let excess = ball.distance(point) + norm_slack(point.len());
            if excess > 1.0 {
                let share = ((1.0 - margin) / excess).max(0.0);
                point.iter_mut().zip(&ball.centre).for_each(|(x, c)| *x = c + share * (*x - c));
                margin *= 4.0;
            }
        }
        point.copy_from_slice(&ball.centre);
    }
}
