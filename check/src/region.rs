//! One sample's region, in the data's own features.
//!
//! Its ends are real numbers. They are rounded outward for a proof and inward for a member, and not at
//! all where they are exact.

use svmcert_common::{MISSING, Norm};

use crate::Task;
use crate::ball::{Ball, Sphere};
use crate::real::{Ends, Real, norm, real, toward};

/// The share by which a point of a cosine region may be longer or shorter than its sample.
const LENGTH_TOLERANCE: f64 = 1e-8;
/// A whole number moves by its radius times this, rounded down.
const WHOLE_SLACK: f64 = 1.0 + 1.0 / (1_u64 << 40) as f64;
/// A feature with more whole values than this is an interval to a proof.
const MAX_LISTED: f64 = 256.0;

/// A box, perhaps cut by a ball, in which some features take only some values.
#[derive(Debug, Clone, Default)]
pub struct Region {
    pub ends: Vec<Ends>,
    pub ball: Option<Ball>,
    /// The features whose values are listed, ascending.
    pub listed: Vec<(usize, Vec<f64>)>,
    /// The other features that stay whole.
    pub whole: Vec<usize>,
}

/// a + b, rounded toward the sign of `side`. Knuth's two-sum gives what rounding lost.
fn sum(side: f64, a: f64, b: f64) -> f64 {
    let (sum, part) = (a + b, a + b - a);
    let lost = (a - (sum - part)) + (b - part);
    if side * lost <= 0.0 { sum } else { toward(side, sum) }
}

/// The same for a product of numbers that are not negative.
fn product(side: f64, a: f64, b: f64) -> f64 {
    // A frozen feature stays so even where the other factor has overflowed.
    if a == 0.0 || b == 0.0 {
        return 0.0;
    }
    let is_safe = b == 1.0 || (a * b > 1e-290 && side * a.mul_add(b, -(a * b)) <= 0.0);
    if is_safe { a * b } else { toward(side, a * b).max(0.0) }
}

impl Region {
    /// A set that holds the task's region if `side` is 1, and one that lies in it if that is −1.
    pub fn new(Task { data, region, sample, eps, .. }: Task<'_>, side: f64) -> Self {
        let (point, rules) = (data.point(sample), region.fields.clone().unwrap_or_default());
        let mut radius = eps;
        if region.norm == Norm::Cosine {
            let length = norm(point.iter().copied()) * (real(1.0) + side * LENGTH_TOLERANCE);
            let chord = length * (real(eps) * 2.0).sqrt();
            radius = if side > 0.0 && eps > 0.0 { chord.high() } else { chord.low().max(0.0) };
        }
        let corner = |at: usize| {
            let rows = region.boxes.as_ref().map_or(data.points(), |corners| &corners[at]);
            rows.row(sample as usize).to_dense(point.len())
        };
        let (mut found, mut radii, corners) = (Self::default(), Vec::new(), [0, 1].map(corner));
        for (j, &value) in point.iter().enumerate() {
            let has = |list: &[u32]| list.binary_search(&(j as u32)).is_ok();
            let (is_share, is_whole) = (has(&rules.shares), has(&rules.integers));
            let times = |a, b| product(if is_whole { 1.0 } else { side }, a, b);
            let reach = times(radius, region.scale.as_ref().map_or(1.0, |scale| scale[j]));
            let reach = if is_share { times(reach, value.abs()) } else { reach };
            let reach = if is_whole { (reach * WHOLE_SLACK).floor() } else { reach };
            let from =
                if is_share || is_whole { [value; 2] } else { [corners[0][j], corners[1][j]] };
            let mut ends = [sum(-side, from[0], -reach), sum(side, from[1], reach)];
            if let Some(domain) = &region.domain {
                ends = ends.map(|end| end.max(domain.low[j]).min(domain.high[j]));
            }
            if value == MISSING {
                ends = [value; 2];
            } else if is_whole {
                ends = [ends[0].ceil(), ends[1].floor()];
                if (0.0..MAX_LISTED).contains(&(ends[1] - ends[0])) && ends[1].max(-ends[0]) < 9e15
                {
                    let steps = 0..=(ends[1] - ends[0]) as u32;
                    found.listed.push((j, steps.map(|step| ends[0] + f64::from(step)).collect()));
                } else {
                    found.whole.push(j);
                }
            }
            found.ends.push(ends);
            radii.push(if value == MISSING { 0.0 } else { reach });
        }
        for choice in rules.choices.iter().filter(|own| point[own.feature as usize] != MISSING) {
            let j = choice.feature as usize;
            let mut values = [&choice.values[..], &[point[j]]].concat();
            values.sort_by(f64::total_cmp);
            values.dedup();
            (found.ends[j], radii[j]) = ([values[0], values[values.len() - 1]], f64::INFINITY);
            found.listed.push((j, values));
        }
        if region.norm != Norm::Infinity {
            let is_cosine = region.norm == Norm::Cosine;
            let sphere = is_cosine.then(|| Sphere::through(&point, LENGTH_TOLERANCE)).flatten();
            let is_l1 = region.norm == Norm::One;
            found.ball = Some(Ball { is_l1, centre: point, radii, sphere });
        }
        found
    }

    /// Whether a point is in the task's region in exact arithmetic.
    pub fn holds(task: Task<'_>, point: &[f64]) -> bool {
        let Self { ends, ball, listed, whole } = Self::new(task, -1.0);
        let is_between = |(x, [low, high]): (&f64, &Ends)| x.is_finite() && low <= x && x <= high;
        if point.len() != ends.len() || !point.iter().zip(&ends).all(is_between) {
            return false;
        }
        let is_in_ball = |Ball { is_l1, centre, radii, .. }: Ball| {
            let moved: Vec<_> = (0..point.len()).filter(|&j| point[j] != centre[j]).collect();
            let cost = |&j: &usize| {
                let share = (real(point[j]) - centre[j]) / radii[j].min(f64::MAX);
                if is_l1 { Real { mid: share.mid.abs(), ..share } } else { share * share }
            };
            let has_length = || {
                let [own, sample] = [point, &centre].map(|x| norm(x.iter().copied()));
                (own / sample - 1.0).size() <= LENGTH_TOLERANCE
            };
            // Along one axis, the ball is its box.
            (moved.len() <= 1
                || moved.iter().map(cost).fold(real(-1.0), |a, b| a + b).high() <= 0.0)
                && (moved.is_empty() || task.region.norm != Norm::Cosine || has_length())
        };
        listed.iter().all(|(j, values)| values.contains(&point[*j]))
            && whole.iter().all(|&j| point[j].fract() == 0.0)
            && ball.is_none_or(is_in_ball)
    }
}
