//! The screen for a linear model, in time that follows a sample's non-zero features.
//!
//! A score d·x + b is least where each feature is at its worse end, so it is b + Σ min(dⱼlⱼ, dⱼhⱼ).
//! That sum is taken once for the region of the zero sample, and each sample corrects it where its
//! features are not zero. On a ball around x it is at least d·x + b, less the radius times d's dual norm.
//!
//! Rounding: it is one sum of products, whose terms total at most ‖d‖(2‖e⁰‖ + ‖e‖) + |b|, where e⁰
//! and e are the farthest corners of the two boxes. ‖d‖ stands for the sum of its parts' norms. The
//! ends of the boxes are rounded to nearest, which is three more roundings of those terms.

use std::collections::BTreeMap;
use std::hint::select_unpredictable;

use svmcert_common::rounding::{ErrorBound, LowerBound, TINY, norm_from_squares};
use svmcert_common::{Bounds, Dataset, Evaluator, Kernel, Order, Score};

use super::{Boxes, Screen, outer_boxes};
use crate::Query;
use crate::algebra::simd::{PADDING, Packs, dispatch};
use crate::domain::Domain;

/// Enough samples to share the zero sample's sums, and few enough to share among threads.
const WIDTH: usize = 128;
/// The weights are held with their zeros, so at most this many for each that is not zero.
const SPARSE: usize = 4;

#[derive(Debug)]
pub struct LinearScreen {
    weights: Vec<Vec<f64>>,
}

/// The signed score of one pair: a weight vector, or the difference of two.
struct LinearScore<'a> {
    pair: usize,
    parts: [(f64, &'a [f64]); 2],
    bias: f64,
    norm: f64,
}

/// A box, the largest ‖x‖² in it, and each score's sum over its features.
struct BoxSums {
    bounds: Bounds,
    square_norm: f64,
    sums: Vec<f64>,
}

impl LinearScreen {
    /// None unless the model is linear in the samples themselves, and its weights are not sparse.
    pub fn new(evaluator: &Evaluator) -> Option<Self> {
        let (model, rows, features) =
            (evaluator.model(), evaluator.vectors(), evaluator.features());
        let is_plain = model.kernel() == Kernel::Linear && model.parts().pipeline.is_none();
        (is_plain && rows.len() * features <= SPARSE * rows.entries())
            .then(|| Self { weights: rows.iter().map(|row| row.to_dense(features)).collect() })
    }

    fn linear_scores(
        &self,
        evaluator: &Evaluator,
        scores: &[(usize, f64)],
    ) -> Vec<LinearScore<'_>> {
        let score = |&(pair, sign): &(usize, f64)| {
            let score = &evaluator.pairs()[pair];
            let mut parts = [(0.0, &self.weights[score.rows[0] as usize][..]); 2];
            let mut norm = 0.0;
            for (part, (row, a)) in score.terms().enumerate() {
                parts[part] = (sign * a, &self.weights[row]);
                norm += a.abs() * evaluator.vector(row).norm;
            }
            LinearScore { pair, parts, bias: sign * score.bias, norm }
        };
        scores.iter().map(score).collect()
    }

    /// This leaves any domain and sphere out, so it is exact only without them.
    fn bound_balls(
        &self,
        evaluator: &Evaluator,
        scores: &[(usize, f64)],
        (Query { data, region, .. }, order): (Query<'_>, Order),
        tasks: &[(u32, f64)],
    ) -> Vec<Vec<LowerBound>> {
        let scale = |feature: usize| region.scale.as_ref().map_or(1.0, |scale| scale[feature]);
        let widest = (0..data.features()).map(scale).fold(TINY, f64::max);
        let dual_norm = |score: &LinearScore<'_>| {
            let slopes = (0..data.features()).map(|j| score.slope(j).abs() * (scale(j) / widest));
            match order {
                Order::One => slopes.fold(TINY, f64::max),
                Order::Two => norm_from_squares(slopes.map(|slope| slope * slope).sum()),
            }
        };
        let linear_scores = self.linear_scores(evaluator, scores);
        let norms: Vec<f64> = linear_scores.iter().map(dual_norm).collect();
        let bounds = |&(sample, eps): &(u32, f64)| {
            let point = data.points().row(sample as usize);
            let radius = region.radius::<true>(data, sample, eps) * widest + TINY;
            let square_norm = (norm_from_squares(point.square_norm()) + radius).powi(2);
            let bound = |(score, norm): (&LinearScore<'_>, &f64)| {
                let at_sample: f64 = point.iter().map(|(j, x)| score.slope(j) * x).sum();
                score.conclude(evaluator, at_sample - radius * norm, square_norm)
            };
            linear_scores.iter().zip(&norms).map(bound).collect()
        };
        tasks.iter().map(bounds).collect()
    }
}

impl LinearScore<'_> {
    /// dⱼ
    #[inline(always)]
    fn slope(&self, feature: usize) -> f64 {
        let [(a, first), (b, second)] = self.parts;
        a * first[feature] + b * second[feature]
    }

    /// The least of dⱼx for x between the ends.
    #[inline(always)]
    fn least_at(&self, feature: usize, (low, high): (f64, f64)) -> f64 {
        let slope = self.slope(feature);
        slope * select_unpredictable(slope > 0.0, low, high)
    }

    /// The sum of those over a box.
    fn sum(&self, Bounds { low, high }: &Bounds) -> f64 {
        let ([(a, first), (b, second)], whole) = (self.parts, low.len() - low.len() % PADDING);
        let packed = dispatch!(|simd| {
            let mut sum = simd.splat(0.0);
            for index in simd.packs(&low[..whole]) {
                let slope = simd.load(first, index) * a + simd.load(second, index) * b;
                sum =
                    sum + slope * slope.if_positive(simd.load(low, index), simd.load(high, index));
            }
            sum.sum()
        });
        (whole..low.len()).map(|j| self.least_at(j, (low[j], high[j]))).sum::<f64>() + packed
    }

    /// The bound from a sum over boxes in which ‖x‖² is at most `square_norm`.
    fn conclude(&self, evaluator: &Evaluator, sum: f64, square_norm: f64) -> LowerBound {
        let magnitude = 3.0 * self.norm * norm_from_squares(square_norm) + self.bias.abs();
        let error = ErrorBound::double(2 * evaluator.features() + 28, magnitude);
        LowerBound::new(sum + self.bias, error).minus(evaluator.tolerance(self.pair, square_norm))
    }
}

impl BoxSums {
    fn new(linear_scores: &[LinearScore<'_>], bounds: Bounds) -> Self {
        let sums = linear_scores.iter().map(|score| score.sum(&bounds)).collect();
        Self { square_norm: bounds.square_norm(), bounds, sums }
    }

    /// Each score's bound on the box with these features' intervals in place of its own.
    fn bounds_with(
        &self,
        evaluator: &Evaluator,
        linear_scores: &[LinearScore<'_>],
        changes: &[(usize, (f64, f64))],
    ) -> Vec<LowerBound> {
        let farthest = |&(_, (low, high)): &(_, (f64, f64))| low.abs().max(high.abs()).powi(2);
        let square_norm = self.square_norm + changes.iter().map(farthest).sum::<f64>();
        let bound = |(score, &sum): (&LinearScore<'_>, &f64)| {
            let correction = |&(j, ends): &(usize, _)| {
                score.least_at(j, ends)
                    - score.least_at(j, (self.bounds.low[j], self.bounds.high[j]))
            };
            score.conclude(
                evaluator,
                sum + changes.iter().map(correction).sum::<f64>(),
                square_norm,
            )
        };
        linear_scores.iter().zip(&self.sums).map(bound).collect()
    }
}

impl Screen for LinearScreen {
    fn width(&self) -> usize {
        WIDTH
    }

    fn scores(&self, evaluator: &Evaluator, data: &Dataset, samples: &[u32]) -> Vec<Vec<Score>> {
        let mut dots = vec![0.0; self.weights.len()];
        let scores = |&sample: &u32| {
            let point = data.points().row(sample as usize);
            let square_norm = point.square_norm();
            dots.iter_mut().zip(&self.weights).for_each(|(dot, weights)| *dot = point.dot(weights));
            let scores = evaluator.pairs().iter().enumerate().map(|(index, pair)| Score {
                value: pair.terms().map(|(row, a)| a * dots[row]).sum::<f64>() + pair.bias,
                error: 2.0 * evaluator.tolerance(index, square_norm).get(),
            });
            scores.collect()
        };
        samples.iter().map(scores).collect()
    }

    fn bound(
        &self,
        evaluator: &Evaluator,
        scores: &[(usize, f64)],
        boxes: Boxes<'_>,
    ) -> Vec<Vec<LowerBound>> {
        let linear_scores = self.linear_scores(evaluator, scores);
        boxes
            .map(|bounds| {
                BoxSums::new(&linear_scores, bounds).bounds_with(evaluator, &linear_scores, &[])
            })
            .collect()
    }

    fn bound_regions(
        &self,
        evaluator: &Evaluator,
        scores: &[(usize, f64)],
        query: Query<'_>,
        tasks: &[(u32, f64)],
    ) -> Vec<Vec<LowerBound>> {
        let Query { data, region, .. } = query;
        if region.boxes.is_some() || (region.fields.is_some() && region.order().is_none()) {
            return self.bound(evaluator, scores, &mut outer_boxes(evaluator, query, tasks));
        }
        if let Some(order) = region.order() {
            return self.bound_balls(evaluator, scores, (query, order), tasks);
        }
        let mut by_radius = BTreeMap::<u64, Vec<usize>>::new();
        (0..tasks.len())
            .for_each(|at| by_radius.entry(tasks[at].1.to_bits()).or_default().push(at));
        let linear_scores = self.linear_scores(evaluator, scores);
        let (mut results, mut changes) = (vec![Vec::new(); tasks.len()], Vec::new());
        for (bits, positions) in by_radius {
            let interval = |feature: usize, value: f64| {
                let radius =
                    f64::from_bits(bits) * region.scale.as_ref().map_or(1.0, |s| s[feature]);
                let ends = [value - radius, value + radius];
                let [low, high] = region.domain.as_ref().map_or(ends, |Bounds { low, high }| {
                    let (low, high) = (low[feature], high[feature]);
                    ends.map(|x| {
                        select_unpredictable(x < low, low, select_unpredictable(x > high, high, x))
                    })
                });
                (low, high)
            };
            let (low, high) = (0..data.features()).map(|feature| interval(feature, 0.0)).unzip();
            let zero = BoxSums::new(&linear_scores, Bounds { low, high });
            for at in positions {
                let point = data.points().row(tasks[at].0 as usize);
                changes.clear();
                changes.extend(point.iter().map(|(j, value)| (j, interval(j, value))));
                results[at] = zero.bounds_with(evaluator, &linear_scores, &changes);
            }
        }
        results
    }
}
