//! A domain as x = centre + radius∘y, with y in a part of [−1, 1]ⁿ, and the least value there of a
//! quadratic that has no cross terms.
//!
//! On a box, each coordinate is minimised alone. A group takes its best member. A ball's constraint
//! gets a multiplier μ ≥ 0 and a sphere's one of either sign, which leaves a box again. Any multipliers
//! give a bound, and bisection finds the best.
//!
//! Rounding: the set's numbers are a few roundings off, and a minimiser that is off by a rounding costs
//! less than one. So a minimum's error is relative to the sizes of the coefficients, and to those of
//! the constraints times their multipliers.

use std::rc::Rc;

use svmcert_certificate::Numbers;

use crate::ball::Ball;
use crate::domain::Domain;
use crate::real::{Ends, FLOOR, Real, bisect, real, rounded, rounding, total};

/// The range of a multiplier, for coefficients whose sizes total 1.
const MULTIPLIERS: Ends = [1e-30, 1e30];

#[derive(Debug)]
pub struct Frame {
    pub centre: Vec<f64>,
    /// Zero for a feature that cannot move.
    pub radius: Vec<f64>,
    /// The other features.
    pub free: Vec<usize>,
    /// The range of each yⱼ or, in a group, its value in the members that have no entry for it.
    spans: Vec<Ends>,
    /// The entries of each member of each group.
    groups: Vec<Vec<Vec<(usize, Ends)>>>,
    ball: Option<(Rc<Ball>, Constraint)>,
    sphere: Option<Constraint>,
}

/// Σ|aⱼyⱼ + bⱼ|ᵖ lies between the limits.
#[derive(Debug)]
struct Constraint {
    axes: Vec<[f64; 2]>,
    limits: Ends,
    /// At least the sizes of the sum's terms, and of its limits.
    size: f64,
}

/// The Lagrangian's least value, and the sums of the ball and the sphere where it has that.
struct Dual {
    value: f64,
    sums: [f64; 2],
}

/// Where slope·y + square·y² is least between the ends.
fn lowest(slope: f64, square: f64, [low, high]: Ends) -> f64 {
    let end = if slope + square * (low + high) > 0.0 { low } else { high };
    if square > 0.0 { (-0.5 * slope / square).max(low).min(high) } else { end }
}

impl Frame {
    /// The centre is the box's middle. With `is_centred`, a ball's centre or the mean of a group of
    /// several columns takes its place.
    pub fn new(Domain { ends, ball, groups }: &Domain, is_centred: bool) -> Self {
        let middle = |&[low, high]: &Ends| if low < high { 0.5 * low + 0.5 * high } else { low };
        let mut centre: Vec<f64> = ends.iter().map(middle).collect();
        if let Some(ball) = ball.as_ref().filter(|_| is_centred) {
            centre =
                ball.centre.iter().zip(ends).map(|(c, own)| c.max(own[0]).min(own[1])).collect();
        }
        let open = groups.iter().filter(|group| group.members.len() > 1);
        for group in open.clone().filter(|group| group.bases.len() > 1) {
            for (&(j, base), (count, _, sum)) in group.bases.iter().zip(group.summary()) {
                let mean = base + (sum - base * count as f64) / group.members.len() as f64;
                centre[j] = if ends[j][0] < mean && mean < ends[j][1] { mean } else { centre[j] };
            }
        }
        let reach = |(&[low, high], c): (&Ends, &f64)| {
            if low < high { (high - c).max(c - low).next_up() } else { 0.0 }
        };
        let radius: Vec<f64> = ends.iter().zip(&centre).map(reach).collect();
        let features = 0..ends.len();
        let place = |j: usize, own: Ends| {
            own.map(|x| {
                if radius[j] > 0.0 { ((x - centre[j]) / radius[j]).clamp(-1.0, 1.0) } else { 0.0 }
            })
        };
        let mut spans: Vec<Ends> = features.clone().map(|j| place(j, ends[j])).collect();
        let bases = open.clone().flat_map(|group| group.bases.iter());
        bases.for_each(|&(j, base)| spans[j] = place(j, [base; 2]));
        let member =
            |own: &Rc<[(usize, Ends)]>| own.iter().map(|&(j, x)| (j, place(j, x))).collect();
        let groups = open.map(|group| group.members.iter().map(member).collect()).collect();

        let sphere = ball.as_ref().and_then(|ball| {
            let (sphere, mut size) = (ball.sphere.as_ref()?, 2.0);
            let axis = |j: usize| {
                let [weight, offset] = sphere.axes[j];
                let [slope, moved] = [radius[j], centre[j] - ball.centre[j]].map(|x| weight * x);
                size += total(&[slope, moved, offset]).powi(2);
                [slope, moved + offset]
            };
            let axes = features.clone().map(axis).collect();
            let limits = sphere.lengths.map(|length| length.max(0.0).powi(2));
            Some(Constraint { axes, limits, size: size + limits[1] }).filter(|own| own.size < 1e100)
        });
        let ball = ball.clone().map(|ball| {
            // A box that was rounded outward may be wider than the ball. A wider ball holds it too.
            let axis = |j: usize| {
                let width = ball.radii[j].max(radius[j]);
                [radius[j], centre[j] - ball.centre[j]]
                    .map(|x| if width > 0.0 { x / width } else { 0.0 })
            };
            let axes: Vec<_> = features.clone().map(axis).collect();
            let size = 1.0 + axes.iter().map(|axis| ball.power(total(axis))).sum::<f64>();
            (ball, Constraint { axes, limits: [0.0, 1.0], size })
        });
        let free = features.filter(|&j| radius[j] > 0.0).collect();
        Self { centre, radius, free, spans, groups, ball, sphere }
    }

    /// A certificate's numbers in the free features, each moved to between the ends.
    pub fn numbers(&self, numbers: &Numbers, [low, high]: Ends) -> Vec<f64> {
        let mut found = vec![0.0; self.centre.len()];
        self.free.iter().for_each(|&j| found[j] = numbers.get(j).max(low).min(high));
        found
    }

    pub fn has_groups(&self) -> bool {
        !self.groups.is_empty()
    }

    /// For a ball: whether it is in the L1 norm, and how far down and up each coordinate would reach if
    /// it had the whole ball to itself. The set lies in the ball that has those radii.
    pub fn vertices(&self) -> Option<(bool, Vec<Ends>)> {
        let (ball, Constraint { axes, size, .. }) = self.ball.as_ref()?;
        let spent = rounded(axes.iter().map(|own| ball.power(own[1])).sum(), axes.len() + 8, *size);
        let root = |x: Real| if ball.is_l1 { x } else { x.sqrt() };
        // If every move leads away from the ball's centre, what is spent already stays spent.
        let is_outward = |(own, span): (&[f64; 2], &Ends)| span.iter().all(|y| y * own[1] >= 0.0);
        let is_outward = axes.iter().zip(&self.spans).all(is_outward);
        let step = if is_outward { root(real(1.0) - spent) } else { root(spent) + 1.0 };
        let step = step.high().max(0.0) + rounding(8, *size);
        let ends = |(own, span): (&[f64; 2], &Ends)| {
            span.map(|y| if y == 0.0 { 0.0 } else { step / own[0] })
        };
        Some((ball.is_l1, axes.iter().zip(&self.spans).map(ends).collect()))
    }

    /// At least the largest value of Σ linearⱼyⱼ + squaresⱼyⱼ². An empty list is all zeros.
    pub fn maximum(&self, linear: &[f64], squares: &[f64]) -> f64 {
        let [linear, squares] =
            [linear, squares].map(|own| own.iter().map(|x| -x).collect::<Vec<_>>());
        -self.minimum(&linear, &squares)
    }

    /// At most its least value.
    pub fn minimum(&self, linear: &[f64], squares: &[f64]) -> f64 {
        let (n, size) = (self.centre.len(), total(linear) + total(squares) + FLOOR);
        let of = |j: usize| [linear, squares].map(|own| own.get(j).map_or(0.0, |x| x / size));
        let coefficients: Vec<[f64; 2]> = (0..n).map(of).collect();
        let least = |(j, span): (usize, Ends)| {
            let [slope, square] = coefficients[j];
            let y = lowest(slope, square, span);
            (slope + square * y) * y
        };
        let values: Vec<f64> = self.spans.iter().copied().enumerate().map(least).collect();
        let excess =
            |own: &Vec<(usize, Ends)>| own.iter().map(|&at| least(at) - values[at.0]).sum();
        let best = |group: &Vec<_>| group.iter().map(excess).fold(f64::INFINITY, f64::min);
        let sum = values.iter().copied().chain(self.groups.iter().map(best)).sum();
        (real(rounded(sum, n + 16, 3.0).low().max(self.on_sphere(&coefficients))) * size).low()
    }

    /// The best bound from the multipliers of the ball and the sphere.
    fn on_sphere(&self, coefficients: &[[f64; 2]]) -> f64 {
        let Some(ball) = &self.ball else { return f64::NEG_INFINITY };
        let on_ball = |pull: f64| {
            let at = |push: f64| self.dual(coefficients, ball, [push, pull]);
            let [low, high] = bisect(MULTIPLIERS, |push| at(push).sums[0] <= 1.0).map(at);
            // The sphere's sum is taken at the mean of the two minimisers that fills the ball.
            let share = ((1.0 - high.sums[0]) / (low.sums[0] - high.sums[0])).clamp(0.0, 1.0);
            let extra = if share > 0.0 { share * (low.sums[1] - high.sums[1]) } else { 0.0 };
            (low.value.max(high.value), high.sums[1] + extra)
        };
        let (value, sum) = on_ball(0.0);
        let (side, limit) = match &self.sphere {
            Some(Constraint { limits: [least, _], .. }) if sum < *least => (-1.0, least),
            Some(Constraint { limits: [_, most], .. }) if sum > *most => (1.0, most),
            _ => return value,
        };
        let pulls = bisect(MULTIPLIERS, |pull| side * (on_ball(side * pull).1 - limit) <= 0.0);
        pulls.iter().fold(value, |best, pull| best.max(on_ball(side * pull).0))
    }

    fn dual(
        &self,
        coefficients: &[[f64; 2]],
        (ball, own): &(Rc<Ball>, Constraint),
        [push, pull]: [f64; 2],
    ) -> Dual {
        let (mut value, mut sums) = (0.0, [0.0; 2]);
        for (j, (&[linear, square], &[low, high])) in
            coefficients.iter().zip(&self.spans).enumerate()
        {
            let ([a, b], [c, d]) =
                (own.axes[j], self.sphere.as_ref().map_or([0.0; 2], |own| own.axes[j]));
            let (slope, bend) = (linear + 2.0 * pull * c * d, square + pull * c * c);
            let y = if ball.is_l1 {
                let kink = (-b / a).max(low).min(high);
                let below = lowest(slope - push * a, bend, [low, kink]);
                let above = lowest(slope + push * a, bend, [kink, high]);
                let cost = |y: f64| (slope + bend * y) * y + push * (a * y + b).abs();
                if cost(below) < cost(above) { below } else { above }
            } else {
                lowest(slope + 2.0 * push * a * b, bend + push * a * a, [low, high])
            };
            value += (linear + square * y) * y;
            sums = [sums[0] + ball.power(a * y + b), sums[1] + (c * y + d).powi(2)];
        }
        let (mut value, mut size) =
            (value + push * (sums[0] - own.limits[1]), 1.0 + push * own.size);
        if let Some(sphere) = &self.sphere {
            value += pull * (sums[1] - sphere.limits[usize::from(pull > 0.0)]);
            size += pull.abs() * sphere.size;
        }
        Dual { value: rounded(value, coefficients.len() + 32, size).low(), sums }
    }
}
