//! A ball in its frame: lowⱼ ≤ yⱼ ≤ highⱼ, and Σ|αⱼyⱼ + oⱼ|ᵖ ≤ 1.
//!
//! Rounding: α and o are a few roundings off, which moves that sum by a few roundings of
//! Σ(αⱼ + |oⱼ|)ᵖ, so its budget is raised by as much. The same goes for a sphere's limits.

use svmcert_common::rounding::{ErrorBound, TINY};
use svmcert_common::{Ball, Bounds, Order};

use super::lagrangian::Separable;
use crate::algebra::Slopes;
use crate::algebra::simd::dot;
use crate::domain::{UnitSet, VectorProjection};

/// The least α. Raising one to this moves the sum by much less than a rounding.
const LEAST_WEIGHT: f64 = 1e-100;
/// A box that is this many times the ball's radius across limits no term more than the ball does.
const LARGE_BOX: f64 = 4.0;

#[derive(Debug)]
pub struct UnitBall {
    pub(super) order: Order,
    pub(super) low: Vec<f64>,
    pub(super) high: Vec<f64>,
    /// α
    pub(super) weights: Vec<f64>,
    /// αᵖ, which says how much each yⱼ² costs.
    pub costs: Vec<f64>,
    /// The ball is Σ(αⱼ²yⱼ² + tiltsⱼyⱼ) ≤ budget under L2, and Σαⱼ|yⱼ − tiltsⱼ| ≤ budget under L1.
    pub(super) tilts: Vec<f64>,
    pub(super) budget: f64,
    /// At least the sum of the sizes of that constraint's terms.
    pub(super) size: f64,
    /// At least ‖α∘y‖.
    step: f64,
    pub(super) sphere: Option<UnitSphere>,
}

/// limits₀ ≤ Σ(squaresⱼyⱼ² + slopesⱼyⱼ) ≤ limits₁
#[derive(Debug)]
pub(super) struct UnitSphere {
    pub squares: Vec<f64>,
    pub slopes: Vec<f64>,
    pub limits: [f64; 2],
    /// At least the sum of the sizes of its terms.
    pub size: f64,
}

impl UnitBall {
    /// The ball in the frame with this centre, free features and radii.
    pub fn new(
        (ball, bounds): (&Ball, &Bounds),
        centre: &[f64],
        free: &[usize],
        radius: &[f64],
    ) -> Self {
        let (order, roundings) = (ball.order, centre.len() + 16);
        let [low, high] = [&bounds.low, &bounds.high].map(|ends| -> Vec<f64> {
            let end = |(&j, r): (&usize, &f64)| (ends[j] - centre[j]) / r * (1.0 + 1e-15);
            free.iter().zip(radius).map(end).map(|y| y.clamp(-1.0, 1.0)).collect()
        });
        // An outward-rounded box may be wider than a tiny radius. A larger radius is a relaxation.
        let mut radii = ball.radii.clone();
        free.iter().zip(radius).for_each(|(&j, r)| radii[j] = radii[j].max(*r));
        let offset =
            |((c, own), r): ((&f64, &f64), &f64)| if *r > 0.0 { (c - own) / r } else { 0.0 };
        let offsets: Vec<f64> = centre.iter().zip(&ball.centre).zip(&radii).map(offset).collect();
        let weights: Vec<f64> =
            free.iter().zip(radius).map(|(&j, r)| (r / radii[j]).max(LEAST_WEIGHT)).collect();
        let costs: Vec<f64> = weights.iter().map(|&weight| order.power(weight)).collect();

        let mut spent: f64 = offsets.iter().map(|&offset| order.power(offset)).sum();
        let size = 2.0 * (costs.iter().sum::<f64>() + spent) + 1.0;
        let (mut tilts, mut is_outward) = (Vec::with_capacity(free.len()), true);
        let away = order.root(spent);
        for (k, offset) in free.iter().map(|&j| offsets[j]).enumerate() {
            is_outward &= offset * low[k] >= 0.0 && offset * high[k] >= 0.0;
            tilts.push(match order {
                Order::Two => 2.0 * weights[k] * offset,
                Order::One => {
                    let kink = (-offset / weights[k]).max(low[k]).min(high[k]);
                    spent += (weights[k] * kink + offset).abs() - offset.abs();
                    kink
                }
            });
        }
        let error = ErrorBound::double(2 * roundings, size).get();
        let budget = 1.0 - spent + error;
        // If every move leads away from the ball's centre, what is spent already stays spent.
        let step = if is_outward { order.root(budget.max(0.0)) } else { 1.0 + away } + error;

        let sphere = ball.sphere.as_ref().map(|sphere| {
            let [shortest, unit] = sphere.lengths;
            let own = |j: usize| sphere.coordinate(j, centre[j] - ball.centre[j]) / unit;
            let rates =
                free.iter().zip(radius).map(|(&j, r)| (sphere.weights[j] * r / unit, own(j)));
            let (squares, slopes): (Vec<f64>, _) = rates.map(|(a, b)| (a * a, 2.0 * a * b)).unzip();
            let at_centre: f64 = (0..centre.len()).map(|j| own(j).powi(2)).sum();
            let at_sample: f64 = sphere.offsets.iter().map(|b| (b / unit).powi(2)).sum();
            let size = 4.0 * (squares.iter().sum::<f64>() + at_centre + at_sample) + 1.0;
            let error = ErrorBound::double(roundings, size).get();
            let limits = [(shortest / unit).powi(2) - at_centre - error, 1.0 - at_centre + error];
            UnitSphere { squares, slopes, limits, size }
        });
        // Near underflow the products above are not accurate relative to the length.
        let is_accurate = ball.sphere.as_ref().is_some_and(|sphere| sphere.lengths[1] > TINY);
        let sphere = sphere.filter(|sphere| is_accurate && sphere.size.is_finite());
        Self { order, low, high, weights, costs, tilts, budget, size, step, sphere }
    }

    pub fn has_sphere(&self) -> bool {
        self.sphere.is_some()
    }

    /// For an L1 ball, the ends in each feature of a cross-polytope that holds it.
    pub fn vertices(&self) -> Option<[Vec<f64>; 2]> {
        let vertex = |(end, weight): (&f64, &f64)| {
            if *end == 0.0 { 0.0 } else { (self.step / weight).next_up().copysign(*end) }
        };
        let side = |ends: &Vec<f64>| ends.iter().zip(&self.weights).map(vertex).collect();
        (self.order == Order::One && self.step.is_finite())
            .then(|| [&self.low, &self.high].map(side))
    }

    /// The largest of `down`ⱼ·(−Dᵢⱼ) and `up`ⱼ·Dᵢⱼ in each feature, in the ball's dual norm.
    fn dual_norms(&self, slopes: &Slopes<'_>, [down, up]: [&[f64]; 2]) -> (Vec<f64>, bool) {
        let rate = |ends: &[f64]| -> Vec<f64> {
            let rate = |(end, weight): (&f64, &f64)| if *end == 0.0 { 0.0 } else { weight.recip() };
            ends.iter().zip(&self.weights).map(rate).collect()
        };
        let (mut norms, is_accurate) = match self.order {
            Order::One => (slopes.row_maxima([&rate(down), &rate(up)]), true),
            Order::Two => slopes.row_lengths([&rate(down), &rate(up)]),
        };
        norms.iter_mut().for_each(|x| *x = if x.is_nan() { f64::INFINITY } else { *x * self.step });
        (norms, is_accurate)
    }

    /// Lowers each of the ball's bounds to the box's, unless that is certainly larger.
    fn within_box<const N: usize>(
        &self,
        slopes: &Slopes<'_>,
        found: [(Vec<f64>, bool); N],
    ) -> [Vec<f64>; N] {
        let is_large = self.order.root(self.costs.iter().sum()) > LARGE_BOX * self.step
            && self.weights.iter().all(|&weight| weight > 0.01)
            && found.iter().all(|found| found.1);
        let of_box = if is_large { Vec::new() } else { slopes.absolute_row_sums() };
        found.map(|(mut norms, _)| {
            norms.iter_mut().zip(&of_box).for_each(|(norm, sum)| *norm = norm.min(*sum));
            norms
        })
    }
}

impl VectorProjection for UnitBall {
    fn project_vectors(&self, means: &[f64], rests: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let linear: Vec<f64> = means.iter().map(|mean| -2.0 * mean).collect();
        let diagonal = &vec![1.0; means.len()];
        let found = self.solve(Separable { linear: &linear, diagonal, pulls: Some(rests) });
        (found.means, found.stiffness)
    }
}

impl UnitSet for UnitBall {
    fn support(&self, direction: &[f64]) -> f64 {
        let negated = direction.iter().map(|slope| -slope).collect();
        -self.minimise(negated, &vec![0.0; direction.len()]).0
    }

    fn reach(&self, slopes: &Slopes<'_>) -> Vec<f64> {
        let [reach] =
            self.within_box(slopes, [self.dual_norms(slopes, [&self.weights; 2].map(|w| &w[..]))]);
        reach
    }

    /// A feature that the box lets move only one way can move a term only one way.
    fn ranges(&self, slopes: &Slopes<'_>) -> [Vec<f64>; 2] {
        let (low, high) = (&self.low[..], &self.high[..]);
        if low.contains(&0.0) || high.contains(&0.0) {
            self.within_box(slopes, [[high, low], [low, high]].map(|e| self.dual_norms(slopes, e)))
        } else {
            let reach = self.reach(slopes);
            [reach.clone(), reach]
        }
    }

    fn minimise(&self, mut linear: Vec<f64>, diagonal: &[f64]) -> (f64, Vec<f64>) {
        // With coefficients of at most 1, the multipliers neither overflow nor underflow.
        let total = linear.iter().chain(diagonal).map(|x| x.abs()).sum::<f64>();
        if !total.is_finite() {
            return (f64::NEG_INFINITY, vec![0.0; linear.len()]);
        }
        let scale = total + TINY;
        linear.iter_mut().for_each(|slope| *slope /= scale);
        let diagonal: Vec<f64> = diagonal.iter().map(|square| square / scale).collect();
        let found = self.solve(Separable { linear: &linear, diagonal: &diagonal, pulls: None });
        let error = ErrorBound::double(linear.len() + 16, 1.0 + found.magnitude).get();
        let least = (found.value - error) * scale;
        (if least.is_nan() { f64::NEG_INFINITY } else { least }, found.means)
    }

    fn project(&self, mut y: Vec<f64>) -> Vec<f64> {
        y.iter_mut().for_each(|y| *y = -2.0 * y.clamp(-1e100, 1e100));
        // Further out than this, only the direction counts.
        let stiffness = 1.0_f64.max(1e-8 * dot(&y, &y).sqrt());
        let diagonal = vec![stiffness; y.len()];
        self.minimise(y, &diagonal).1
    }

    fn as_ball(&self) -> Option<&UnitBall> {
        Some(self)
    }

    fn relaxation(&self) -> Option<&dyn VectorProjection> {
        Some(self)
    }
}
