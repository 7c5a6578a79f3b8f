//! A box cut by an L1 or L2 ball, and perhaps by a sphere. With no ball, it is the box.
//!
//! Branching halves the box and keeps the ball, so a part that lies inside the ball becomes a plain
//! box. `unit` is the set in its frame, and `lagrangian` minimises over that.
//!
//! Rounding: a part is dropped or narrowed only if that is right by more than [`SLACK`].

mod lagrangian;
mod unit;

use svmcert_common::rounding::{ErrorBound, TINY, norm_from_squares};
use svmcert_common::{Ball, Bounds, Neighbourhood, SparseRow, Sphere};
pub use unit::UnitBall;

use super::{Domain, Frame, Unused, centre_and_radius};
use crate::algebra::simd::dot;

/// Covers the relative rounding of a sum over as many features as are allowed.
const SLACK: f64 = 1e-8;
/// How far outside a search's point may be, as a share of the radius or the length.
const NEAR: f64 = 1e-7;
/// A box whose half-diagonal is longer than this many radii is framed from the ball's centre.
const SMALL_BOX: f64 = 1.0;

impl Domain for Neighbourhood {
    fn features(&self) -> usize {
        self.bounds.features()
    }

    fn size(&self) -> usize {
        let lists = self.ball.as_ref().map_or(2, |ball| if ball.sphere.is_some() { 6 } else { 4 });
        lists * self.features()
    }

    fn nearly_holds(&self, point: &[f64]) -> bool {
        let Some(ball) = &self.ball else { return true };
        let is_on = |sphere: &Sphere| {
            let [least, most] = sphere.lengths;
            (least * (1.0 - NEAR)..=most * (1.0 + NEAR)).contains(&ball.length(sphere, point))
        };
        ball.sphere.iter().all(is_on) && ball.distance(point) <= 1.0 + 1e3 * NEAR
    }

    fn centre(&self) -> Vec<f64> {
        let Some(ball) = &self.ball else { return self.bounds.centre() };
        let mut centre = ball.centre.clone();
        self.bounds.clamp(&mut centre);
        centre
    }

    fn project(&self, point: &mut [f64]) {
        if self.ball.is_some() {
            let frame = self.frame(|_| true, Unused::Ignored);
            point.copy_from_slice(&frame.locate(&frame.coordinates(point)));
        }
        self.bounds.clamp(point);
    }

    fn lowest_point(&self, slopes: &[f64]) -> Vec<f64> {
        if self.ball.is_some() { self.minimum(slopes).1 } else { self.bounds.lowest_point(slopes) }
    }

    fn minimum(&self, slopes: &[f64]) -> (f64, Vec<f64>) {
        if self.ball.is_none() {
            return self.bounds.minimum(slopes);
        }
        let frame = self.frame(|feature| slopes[feature] != 0.0, Unused::Ignored);
        let linear = frame.free.iter().zip(&frame.radius).map(|(&j, r)| slopes[j] * r).collect();
        let (least, y) = frame.set.minimise(linear, &vec![0.0; frame.free.len()]);
        let mut point = frame.locate(&y);
        self.bounds.clamp(&mut point);
        (dot(slopes, &frame.centre) + least, point)
    }

    #[inline]
    fn range(&self, feature: usize) -> (f64, f64) {
        self.bounds.range(feature)
    }

    fn square_norm(&self) -> f64 {
        let of_ball = |ball: &Ball| {
            let norm = norm_from_squares(dot(&ball.centre, &ball.centre)) + ball.largest_radius();
            norm * norm
        };
        self.ball.as_deref().map_or(f64::INFINITY, of_ball).min(self.bounds.square_norm())
    }

    fn square_distances(&self) -> impl Fn(SparseRow<'_>, bool) -> (f64, f64) {
        let (of_box, features) = (self.bounds.square_distances(), self.features());
        let ball = self.ball.as_deref().map(|ball| (ball, ball.largest_radius()));
        move |vector, farthest| {
            let found = of_box(vector, farthest);
            let Some((ball, radius)) = ball else { return found };
            let square = vector.square_distance(&ball.centre);
            let distance = square.sqrt();
            let size = (distance + radius).powi(2) + TINY;
            let step = radius + ErrorBound::double(features + 8, distance).get() + TINY.sqrt();
            let own = if farthest { distance + step } else { (distance - step).max(0.0) }.powi(2);
            if (own < found.0) == farthest && size.is_finite() { (own, size) } else { found }
        }
    }

    fn frame(&self, used: impl Fn(usize) -> bool, unused: Unused) -> Frame {
        let Some(ball) = &self.ball else { return self.bounds.frame(used, unused) };
        // A feature that changes nothing is best left where it takes least of the ball.
        let holds_unused = unused == Unused::Ignored && ball.sphere.is_none();
        let Bounds { low, high } = &self.bounds;
        let is_free = |&j: &usize| low[j] < high[j] && (!holds_unused || used(j));
        let free: Vec<usize> = (0..low.len()).filter(is_free).collect();
        let half = |&j: &usize| ball.order.power(0.5 * (high[j] - low[j]) / ball.radii[j]);
        let is_small = free.iter().map(half).sum::<f64>() < SMALL_BOX;
        let mut centre = self.centre();
        let place = |&j: &usize| {
            if is_small {
                centre[j] = centre_and_radius(low[j], high[j]).0;
            }
            (high[j] - centre[j]).max(centre[j] - low[j]).next_up()
        };
        let radius: Vec<f64> = free.iter().map(place).collect();
        let set = Box::new(UnitBall::new((ball, &self.bounds), &centre, &free, &radius));
        Frame { centre, free, radius, set, unused_squares: 0.0 }
    }

    fn split(&self, feature: usize) -> [Option<Self>; 2] {
        self.bounds.split(feature).map(|half| {
            let mut bounds = half?;
            let Some(ball) = &self.ball else { return Some(bounds.into()) };
            let is_inside = narrow(ball, &mut bounds)?;
            let meets = |sphere| meets_sphere(ball, sphere, &bounds);
            let keeps_ball = !is_inside || ball.sphere.is_some();
            let is_left = ball.sphere.iter().all(meets);
            is_left.then(|| Self { ball: keeps_ball.then(|| ball.clone()), ..bounds.into() })
        })
    }

    fn as_box(&mut self) -> Option<&mut Bounds> {
        self.ball.is_none().then_some(&mut self.bounds)
    }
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
