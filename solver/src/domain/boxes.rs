//! The box: an interval for each feature. In its frame it is the whole of [−1, 1]ⁿ.

use std::hint::select_unpredictable;

use svmcert_common::rounding::TINY;
use svmcert_common::{Bounds, SparseRow};

use super::{Domain, Frame, UnitSet, Unused};
use crate::algebra::Slopes;
use crate::algebra::simd::absolute_sum;

/// How many times a distance the terms that make it may total, before it is summed afresh.
const MAX_CANCELLATION: f64 = 1e6;

/// The middle of an interval, and a radius around it that covers the interval.
pub fn centre_and_radius(low: f64, high: f64) -> (f64, f64) {
    let centre = 0.5 * low + 0.5 * high;
    if low == high { (low, 0.0) } else { (centre, (high - centre).max(centre - low).next_up()) }
}

impl Domain for Bounds {
    fn features(&self) -> usize {
        self.low.len()
    }

    fn centre(&self) -> Vec<f64> {
        self.low
            .iter()
            .zip(&self.high)
            .map(|(&low, &high)| centre_and_radius(low, high).0)
            .collect()
    }

    fn project(&self, point: &mut [f64]) {
        self.clamp(point);
    }

    fn lowest_point(&self, slopes: &[f64]) -> Vec<f64> {
        let ends = slopes.iter().zip(self.low.iter().zip(&self.high));
        ends.map(|(&slope, (&low, &high))| select_unpredictable(slope > 0.0, low, high)).collect()
    }

    #[inline]
    fn range(&self, feature: usize) -> (f64, f64) {
        (self.low[feature], self.high[feature])
    }

    fn square_norm(&self) -> f64 {
        // Independent sums hide the latency of addition.
        let mut sums = [0.0; 8];
        for (low, high) in self.low.chunks(sums.len()).zip(self.high.chunks(sums.len())) {
            for ((sum, low), high) in sums.iter_mut().zip(low).zip(high) {
                let farthest = if -low > *high { low } else { high };
                *sum += farthest * farthest;
            }
        }
        sums.iter().sum()
    }

    fn square_distances(&self) -> impl Fn(SparseRow<'_>, bool) -> (f64, f64) {
        let square = |farthest: bool, (feature, value): (usize, f64)| {
            let (below, above) = (self.low[feature] - value, value - self.high[feature]);
            if farthest { below.min(above) } else { below.max(above).max(0.0) }.powi(2)
        };
        let whole = move |farthest: bool, point: Vec<f64>| {
            point.into_iter().enumerate().map(|entry| square(farthest, entry)).sum::<f64>()
        };
        let from_zero = [false, true].map(|farthest| whole(farthest, vec![0.0; self.low.len()]));
        move |vector, farthest| {
            let change = |(j, value)| square(farthest, (j, value)) - square(farthest, (j, 0.0));
            let base = from_zero[usize::from(farthest)];
            let distance = base + vector.iter().map(change).sum::<f64>();
            if base <= MAX_CANCELLATION * distance {
                return (distance, distance + 2.0 * base + TINY);
            }
            let distance = whole(farthest, vector.to_dense(self.low.len()));
            (distance, distance + TINY)
        }
    }

    fn frame(&self, used: impl Fn(usize) -> bool, unused: Unused) -> Frame {
        let outward = unused == Unused::WorstFarFromZero;
        let (mut centre, mut free, mut radius) = (self.low.clone(), Vec::new(), Vec::new());
        let mut unused_squares = 0.0;
        for (j, (&low, &high)) in self.low.iter().zip(&self.high).enumerate() {
            if low < high && used(j) {
                let middle = centre_and_radius(low, high);
                centre[j] = middle.0;
                radius.push(middle.1);
                free.push(j);
            } else if low < high {
                let farthest = if -low > high { low } else { high };
                centre[j] = if outward { farthest } else { low.max(0.0).min(high) };
                unused_squares += farthest * farthest * (1.0 + 1e-6) + TINY;
            }
        }
        Frame { centre, free, radius, set: Box::new(Cube), unused_squares }
    }

    fn split(&self, feature: usize) -> [Option<Self>; 2] {
        let (middle, _) = centre_and_radius(self.low[feature], self.high[feature]);
        let [mut below, mut above] = [self.clone(), self.clone()];
        (below.high[feature], above.low[feature]) = (middle, middle);
        [Some(below), Some(above)]
    }

    fn as_box(&mut self) -> Option<&mut Bounds> {
        Some(self)
    }
}

/// [−1, 1]ⁿ
#[derive(Debug)]
pub(super) struct Cube;

impl UnitSet for Cube {
    fn support(&self, direction: &[f64]) -> f64 {
        absolute_sum(direction)
    }

    fn reach(&self, slopes: &Slopes<'_>) -> Vec<f64> {
        slopes.absolute_row_sums()
    }

    fn minimise(&self, mut y: Vec<f64>, diagonal: &[f64]) -> (f64, Vec<f64>) {
        let mut least = 0.0;
        for (y, &square) in y.iter_mut().zip(diagonal) {
            let slope = *y;
            *y = if slope.abs() < 2.0 * square { -0.5 * slope / square } else { -slope.signum() };
            least += (slope + square * *y) * *y;
        }
        (least, y)
    }

    fn project(&self, mut y: Vec<f64>) -> Vec<f64> {
        y.iter_mut().for_each(|y| *y = y.clamp(-1.0, 1.0));
        y
    }
}
