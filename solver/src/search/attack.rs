//! The search for a low point: projected gradient descent with Barzilai–Borwein steps.
//!
//! Where the objective is nearly linear or concave the step is infinite, which makes it a sign step.
//! Nothing here is trusted: a point counts only once it has been replayed through the model.

use svmcert_common::Rung;

use super::wide_attack;
use crate::algebra::simd::{absolute_sum, dot};
use crate::domain::Domain;
use crate::kernel::{self, Minorants};
use crate::objective::Objective;
use crate::ridge::{Point, Ridge};
use crate::workspace::Workspace;

/// The points that a thorough descent tries.
pub const STEPS: usize = 20;
/// The descent ends when a linear model promises less than this share of the way left.
const PROGRESS: f64 = 0.01;

/// A point and the value of g there.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub point: Point,
    pub value: f64,
}

/// A value of g that is certainly negative in the model's runtime, if `goal` is certainly positive.
pub fn floor(goal: f64) -> f64 {
    if goal.is_finite() { -3.0 * goal } else { 0.0 }
}

/// A low point of an objective, and its value there, with no bound to start from.
pub fn from_centre(
    objective: &Objective<'_>,
    domain: &impl Domain,
    work: &mut Workspace<'_>,
) -> (Vec<f64>, f64) {
    let ridge = kernel::ridge(objective, domain, Minorants::Lines, work);
    let low = descend(&ridge, ridge.centre(), floor(ridge.scale(objective.margin())), STEPS, work);
    let value = ridge.unscale_at(&low.point, low.value).min(f64::INFINITY);
    let far = ridge.is_wide.then(|| wide_attack::search(objective, domain, value, work));
    far.flatten().unwrap_or_else(|| (ridge.frame.locate(&low.point.y), value))
}

/// Descends from `start` until g is under `floor`, or stops falling, or `steps` points have been tried.
pub fn descend(
    ridge: &Ridge<'_>,
    start: Point,
    floor: f64,
    steps: usize,
    work: &mut Workspace<'_>,
) -> Candidate {
    work.count(Rung::Attack, 0);
    work.charge(2 * ridge.step_work);
    let (value, slopes) = ridge.evaluate(&start);
    let mut low = Candidate { point: start, value };
    if value < floor {
        return low;
    }
    let (mut gradient, mut length) = (ridge.factor.gradient(ridge, &low.point, slopes), f64::MAX);
    let set = &ridge.frame.set;
    for _ in 0..steps {
        let downhill: Vec<f64> = gradient.iter().map(|g| -g).collect();
        let promise = dot(&gradient, &low.point.y) + set.support(&downhill);
        if !(promise > PROGRESS * (low.value - floor) && low.value >= floor) || work.timed_out() {
            break;
        }
        work.charge(2 * ridge.step_work);
        // An infinite step would keep only the gradient's signs.
        length = length.min(1e90 / absolute_sum(&gradient));
        let step = |(y, g): (&f64, &f64)| y - length * g;
        let trial = ridge.point(set.project(low.point.y.iter().zip(&gradient).map(step).collect()));
        let shift: Vec<f64> =
            trial.y.iter().zip(&low.point.y).map(|(to, from)| to - from).collect();
        let (value, slopes) = ridge.evaluate(&trial);
        let curvature = 2.0 * (value - low.value - dot(&gradient, &shift)) / dot(&shift, &shift);
        let fitted = if curvature > 0.0 { curvature.recip().min(f64::MAX) } else { f64::MAX };
        if value < low.value {
            (gradient, length) = (ridge.factor.gradient(ridge, &trial, slopes), fitted);
            low = Candidate { point: trial, value };
        } else {
            length = fitted.min(0.5 * length);
        }
    }
    low
}
