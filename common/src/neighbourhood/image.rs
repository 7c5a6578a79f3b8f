//! A neighbourhood that holds the image of another under a pipeline's steps.
//!
//! A step with slope g takes the radius r to |g|r. Clipping only brings points nearer.
//!
//! Rounding: a step's result is within ρ of itself, so a point's move is off by at most ρ of that
//! move, plus eⱼ = 2ρ|centreⱼ| and an underflow. By the triangle inequality, multiplying every radius
//! by 1 + ρ + ‖e/r‖ covers both. A radius too small for that to be near 1 is raised first.

use std::sync::Arc;

use super::{Ball, Neighbourhood, Order, Sphere, norm_slack};
use crate::rounding::{Precision, TINY};
use crate::{Bounds, Pipeline, Step, normalise};

/// How many times its share of the rounding a radius is at least.
const HEADROOM: f64 = 100.0;

impl Neighbourhood {
    /// Holds the prepared point of every member. If `is_exact`, also the same in real arithmetic.
    pub(crate) fn through(self, pipeline: &Pipeline, is_exact: bool) -> Self {
        let Some(ball) = self.ball else {
            let (bounds, discrete) = self.discrete.through(self.bounds, pipeline, is_exact);
            return Self { discrete, ..bounds.into() };
        };
        let mut ball = Arc::unwrap_or_clone(ball);
        ball.select(&pipeline.columns, &self.bounds);
        let mut bounds = pipeline.select_box(&self.bounds);
        // A column that a lookup holds still stays out of the ball. One that it moves breaks the ball.
        let mut encoded = Vec::new();
        for lookup in &pipeline.lookups {
            let at = lookup.column as usize;
            let ends = [bounds.low[at], bounds.high[at]];
            if lookup.otherwise.is_some() || !lookup.between(ends[0], ends[1]).is_empty() {
                let [low, high] = lookup.enclose(ends, || [f64::MIN, f64::MAX], |value| [value; 2]);
                ball.radii[at] = if low == high { 0.0 } else { f64::INFINITY };
                ball.sphere = None;
                if low == high {
                    (bounds.low[at], bounds.high[at], ball.centre[at]) = (0.0, 0.0, 0.0);
                }
                encoded.push((at, low));
            }
        }
        for step in &pipeline.steps {
            let mut image = bounds.clone();
            step.apply_to_box(&mut image, pipeline.enclosing(is_exact));
            match step {
                Step::Normalise { is_single } => {
                    ball.normalise(Precision::of(*is_single), &mut image)
                }
                Step::Clip(ends) => {
                    // The centre of a part's ball may lie outside its box.
                    let is_cut = |j: usize| {
                        [bounds.low[j], bounds.high[j], ball.centre[j]]
                            .iter()
                            .any(|x| !(ends.low[j]..=ends.high[j]).contains(x))
                    };
                    let cut: Vec<bool> = (0..ball.centre.len()).map(is_cut).collect();
                    ball.forget(&bounds, |j| cut[j]);
                    ends.clamp(&mut ball.centre);
                }
                Step::Curves(_) => ball.radii.fill(f64::INFINITY),
                Step::Add(_)
                | Step::Multiply(_)
                | Step::Divide(_)
                | Step::RoundToSingle
                | Step::RoundToDigits(_) => ball.follow(step, &bounds, &image),
            }
            // Nothing is known of a point that has overflowed, even if a later step clips it.
            if image.low.iter().chain(&image.high).any(|end| !end.is_finite()) {
                ball.radii.fill(f64::INFINITY);
            }
            bounds = image;
        }
        encoded.into_iter().for_each(|(at, value)| ball.centre[at] = value);
        Self::cut(pipeline.look_up_box(&self.bounds, bounds.without_overflow()), ball)
    }

    /// The box cut by the ball, or the box alone if the ball has overflowed or adds nothing.
    pub(crate) fn cut(bounds: Bounds, mut ball: Ball) -> Self {
        let are_finite = |lists: &[&[f64]]| lists.iter().copied().flatten().all(|x| x.is_finite());
        ball.sphere.take_if(|s| !are_finite(&[&s.weights, &s.offsets, &s.lengths]));
        let is_useful = are_finite(&[&ball.centre, &ball.radii]) && bounds.low != bounds.high;
        Self { ball: is_useful.then(|| Arc::new(ball)), ..bounds.into() }
    }
}

impl Ball {
    /// Takes some features out of the sphere, and widens that by what they could add.
    fn forget(&mut self, bounds: &Bounds, is_forgotten: impl Fn(usize) -> bool) {
        let Some(sphere) = &mut self.sphere else { return };
        let (unit, mut least, mut most) = (sphere.lengths[1], 0.0, 0.0);
        for j in (0..self.centre.len()).filter(|&j| is_forgotten(j)) {
            let [a, b] = [bounds.low[j], bounds.high[j]]
                .map(|end| sphere.coordinate(j, end - self.centre[j]) / unit);
            least += if a * b > 0.0 { (a * a).min(b * b) } else { 0.0 };
            most += (a * a).max(b * b);
            (sphere.weights[j], sphere.offsets[j]) = (0.0, 0.0);
        }
        let slack = 8.0 * norm_slack(self.centre.len());
        let squares = [(sphere.lengths[0] / unit).powi(2) - most - slack, 1.0 - least + slack];
        sphere.lengths = squares.map(|square| unit * square.max(0.0).sqrt());
    }

    /// Keeps these columns. A feature that is taken k times counts k times in the norm.
    fn select(&mut self, columns: &[u32], bounds: &Bounds) {
        let mut uses = vec![0.0; self.centre.len()];
        columns.iter().for_each(|&column| uses[column as usize] += 1.0);
        self.forget(bounds, |j| uses[j] != 1.0);
        for (radius, &uses) in self.radii.iter_mut().zip(&uses).filter(|(_, uses)| **uses > 1.0) {
            *radius = (*radius * self.order.root(uses).next_up()).next_up();
        }
        let sphere = self.sphere.iter_mut().flat_map(|s| [&mut s.weights, &mut s.offsets]);
        for list in sphere.chain([&mut self.centre, &mut self.radii]) {
            *list = columns.iter().map(|&column| list[column as usize]).collect();
        }
    }

    /// Takes a step that is affine but for its rounding, from the box `before` to the box `after`.
    fn follow(&mut self, step: &Step, before: &Bounds, after: &Bounds) {
        self.forget(before, |j| step.scale(j, 1.0) == 0.0);
        let (share, underflow) = step.rounding();
        step.apply(&mut self.centre);
        let errors: Vec<f64> =
            self.centre.iter().map(|c| 2.0 * share * c.abs() + underflow).collect();
        let (count, order) = (errors.len(), self.order);
        let spread = order.root(self.centre.iter().filter(|&&c| c != 0.0).count() as f64);
        let mut total = 0.0;
        for (j, (radius, error)) in self.radii.iter_mut().zip(&errors).enumerate() {
            let least = HEADROOM * (spread * error + count as f64 * underflow);
            // An infinite radius stands for no ball, and must stay so.
            *radius =
                if radius.is_finite() { step.scale(j, *radius).abs().max(least) } else { *radius };
            if radius.is_finite() && after.low[j] == after.high[j] && after.low[j] == self.centre[j]
            {
                *radius = 0.0;
            } else {
                total += order.power(error / *radius);
            }
        }
        let growth = 1.0 + share + 1.001 * order.root(total) + 4.0 * f64::EPSILON;
        self.radii.iter_mut().for_each(|radius| *radius *= growth);

        let Some(Sphere { weights, offsets, lengths }) = &mut self.sphere else { return };
        for (j, weight) in weights.iter_mut().enumerate().filter(|(_, weight)| **weight != 0.0) {
            *weight /= step.scale(j, 1.0);
            *weight = if weight.is_normal() { *weight } else { f64::NAN };
        }
        let fixed = Order::Two.norm(weights.iter().zip(&errors).map(|(w, e)| w * e));
        let longest_move = lengths[1] + Order::Two.norm(offsets.iter().copied());
        let slack = 1.001 * fixed + (share + 4.0 * f64::EPSILON) * longest_move + TINY;
        *lengths = [(lengths[0] - slack).max(0.0), lengths[1] + slack];
    }

    /// Becomes the cap of the unit sphere in the directions of its points, and narrows their box.
    fn normalise(&mut self, precision: Precision, bounds: &mut Bounds) {
        let slack = norm_slack(self.centre.len());
        if self.radii.iter().any(|radius| !radius.is_finite()) {
            return self.radii.fill(f64::INFINITY);
        }
        let length = Order::Two.norm(self.centre.iter().copied());
        let reach = self.largest_radius() / length * (1.0 + slack);
        // The lengths of the points, over that of the centre.
        let (mut least, mut most) = (1.0 - reach - slack, 1.0 + reach + slack);
        if let Some(Sphere { weights, offsets, lengths }) = &self.sphere
            && weights.iter().all(|&weight| weight == 1.0)
        {
            let apart = Order::Two.norm(offsets.iter().zip(&self.centre).map(|(a, b)| a - b));
            least = least.max((lengths[0] - 1.001 * apart) / length - slack);
            most = most.min((lengths[1] + 1.001 * apart) / length + slack);
        }
        if !normalise::is_divided(precision, [least * length, most * length]) {
            // Some point may be left as it is, so only the box is known.
            return self.radii.fill(f64::INFINITY);
        }
        // By the law of cosines, the square chord is (reach² − (t − 1)²) / t at the length t. It is
        // largest where a ray from the origin touches the ball.
        let touching = ((1.0 - reach) * (1.0 + reach)).max(0.0).sqrt().max(least).min(most);
        let gap = (touching - 1.0).abs();
        let chord = ((reach * reach * (1.0 + slack) - gap * gap) / touching).max(0.0).sqrt();
        let error = normalise::error(precision, self.centre.len());
        self.centre.iter_mut().for_each(|c| *c /= length);
        let radius = chord * (1.0 + slack) + error + 4.0 * slack;
        for ((low, high), c) in bounds.low.iter_mut().zip(&mut bounds.high).zip(&self.centre) {
            if *low <= *high {
                (*low, *high) =
                    (low.max((c - radius).next_down()), high.min((c + radius).next_up()));
            }
        }
        self.radii.fill(radius);
        self.order = Order::Two;
        self.sphere = Some(Sphere::around(&self.centre, [(1.0 - error).max(0.0), 1.0 + error]));
    }
}
