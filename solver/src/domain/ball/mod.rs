//! A box cut by an L1 or L2 ball, and perhaps by a sphere.
//!
//! Branching halves the box and keeps the ball, so a part that lies inside the ball becomes a plain
//! box. `unit` is the set in its frame, and `lagrangian` minimises over that.
//!
//! Rounding: a part is dropped or narrowed only if that is right by more than [`SLACK`].

mod lagrangian;
mod unit;

use std::sync::Arc;

use svmcert_common::rounding::{ErrorBound, TINY};
use svmcert_common::{Ball, Bounds, Neighbourhood, SparseRow, Sphere};
pub use unit::UnitBall;

use super::{Frame, Unused, centre_and_radius};

/// Covers the relative rounding of a sum over as many features as are allowed.
const SLACK: f64 = 1e-8;
/// How far outside a search's point may be, as a share of the radius or the length.
const NEAR: f64 = 1e-7;
/// A box whose half-diagonal is longer than this many radii is framed from the ball's centre.
const SMALL_BOX: f64 = 1.0;

pub fn nearly_holds(ball: &Ball, point: &[f64]) -> bool {
    let is_on = |sphere: &Sphere| {
        let [least, most] = sphere.lengths;
        (least * (1.0 - NEAR)..=most * (1.0 + NEAR)).contains(&ball.length(sphere, point))
    };
    ball.sphere.iter().all(is_on) && ball.distance(point) <= 1.0 + 1e3 * NEAR
}

/// The point of the box that is nearest to the ball's centre.
pub fn centre(ball: &Ball, bounds: &Bounds) -> Vec<f64> {
    let mut centre = ball.centre.clone();
    bounds.clamp(&mut centre);
    centre
}

/// [`super::Domain::square_distances`] for a ball whose largest radius is given.
pub fn square_distance(
    (ball, radius): (&Ball, f64),
    vector: SparseRow<'_>,
    farthest: bool,
) -> (f64, f64) {
    let distance = vector.square_distance(&ball.centre).sqrt();
    let step = radius + ErrorBound::double(ball.centre.len() + 8, distance).get() + TINY.sqrt();
    let own = if farthest { distance + step } else { (distance - step).max(0.0) };
    (own.powi(2), (distance + radius).powi(2) + TINY)
}

pub fn frame(ball: &Ball, bounds: &Bounds, used: impl Fn(usize) -> bool, unused: Unused) -> Frame {
    // A feature that changes nothing is best left where it takes least of the ball.
    let holds_unused = unused == Unused::Ignored && ball.sphere.is_none();
    let Bounds { low, high } = bounds;
    let is_free = |&j: &usize| low[j] < high[j] && (!holds_unused || used(j));
    let free: Vec<usize> = (0..low.len()).filter(is_free).collect();
    let half = |&j: &usize| ball.order.power(0.5 * (high[j] - low[j]) / ball.radii[j]);
    let is_small = free.iter().map(half).sum::<f64>() < SMALL_BOX;
    let mut centre = centre(ball, bounds);
    let place = |&j: &usize| {
        if is_small {
            centre[j] = centre_and_radius(low[j], high[j]).0;
        }
        (high[j] - centre[j]).max(centre[j] - low[j]).next_up()
    };
    let radius: Vec<f64> = free.iter().map(place).collect();
    let set = Box::new(UnitBall::new((ball, bounds), &centre, &free, &radius));
    Frame { centre, free, radius, set, unused_squares: 0.0 }
}

/// The part of a ball in one half of its box, unless that is empty.
pub fn part(ball: &Arc<Ball>, mut bounds: Bounds) -> Option<Neighbourhood> {
    let is_inside = narrow(ball, &mut bounds)?;
    let keeps_ball = !is_inside || ball.sphere.is_some();
    let is_left = ball.sphere.iter().all(|sphere| meets_sphere(ball, sphere, &bounds));
    is_left.then(|| Neighbourhood { ball: keeps_ball.then(|| ball.clone()), ..bounds.into() })
}

/// Narrows each side of a box to what the others leave of the ball. None if the two do not meet, and
/// else whether the box lies inside.
fn narrow(ball: &Ball, Bounds { low, high }: &mut Bounds) -> Option<bool> {
    let cost = |j: usize, x: f64| ball.order.power(ball.share(j, x));
    let nearest = |j: usize| cost(j, ball.centre[j].max(low[j]).min(high[j]));
    let nearest: Vec<f64> = (0..low.len()).map(nearest).collect();
    let (spare, mut farthest) = (1.0 + SLACK - nearest.iter().sum::<f64>(), 0.0);
    if spare < 0.0 {
        return None;
    }
    for (j, (low, high)) in low.iter_mut().zip(high).enumerate() {
        let step = (ball.radii[j] * ball.order.root(spare + nearest[j] + SLACK)).next_up();
        *low = low.max((ball.centre[j] - step).next_down()).min(*high);
        *high = high.min((ball.centre[j] + step).next_up()).max(*low);
        farthest += cost(j, *low).max(cost(j, *high));
    }
    Some(farthest <= 1.0)
}

/// False only if every point of the box is too short, or every point too long.
fn meets_sphere(ball: &Ball, sphere: &Sphere, Bounds { low, high }: &Bounds) -> bool {
    let ([shortest, unit], mut least, mut most) = (sphere.lengths, 0.0, 0.0);
    for (j, c) in ball.centre.iter().enumerate() {
        let [a, b] = [low[j], high[j]].map(|end| sphere.coordinate(j, end - c) / unit);
        least += if a * b > 0.0 { (a * a).min(b * b) } else { 0.0 };
        most += (a * a).max(b * b);
    }
    let slack = SLACK * (1.0 + sphere.offsets.iter().map(|b| (b / unit).powi(2)).sum::<f64>());
    !(least > 1.0 + slack || most < (shortest / unit).powi(2) - slack)
}
