//! What the batched first stage needs from a device.

use svmcert_common::rounding::LowerBound;
use svmcert_common::{Bounds, Dataset, Evaluator, Score};

use crate::Query;
use crate::screen::{LANES, Screen};
use crate::simd::dispatch;

/// The boxes of one panel, on prepared points.
pub type Boxes<'a> = &'a mut dyn ExactSizeIterator<Item = Bounds>;

/// Scores and bounds for a panel of samples. A sample's result must not depend on the others in its
/// panel, so that verdicts do not depend on how samples are batched.
pub trait Stage: Send + Sync + std::fmt::Debug {
    /// The most samples in a panel.
    fn width(&self) -> usize;

    /// Every pair's score at each sample, or nothing if the device has failed.
    fn scores(&self, evaluator: &Evaluator, data: &Dataset, samples: &[u32]) -> Vec<Vec<Score>>;

    /// For each box, a bound on the score of `class` against each other class in turn, net of the
    /// runtime's rounding.
    fn bound(&self, evaluator: &Evaluator, class: usize, boxes: Boxes<'_>) -> Vec<Vec<LowerBound>>;

    /// The same for the region of each sample at its radius.
    fn bound_regions(
        &self,
        evaluator: &Evaluator,
        class: usize,
        query: Query<'_>,
        tasks: &[(u32, f64)],
    ) -> Vec<Vec<LowerBound>> {
        self.bound(evaluator, class, &mut outer_boxes(evaluator, query, tasks))
    }
}

/// A box that holds the prepared points of each sample's region at its radius.
pub fn outer_boxes(
    evaluator: &Evaluator,
    Query { data, region, .. }: Query<'_>,
    tasks: &[(u32, f64)],
) -> impl ExactSizeIterator<Item = Bounds> {
    tasks.iter().map(move |&(sample, eps)| {
        evaluator.prepare_box(dispatch!(|_simd| region.outer(data, sample, eps)))
    })
}

impl Stage for Screen {
    fn width(&self) -> usize {
        LANES
    }

    fn scores(&self, evaluator: &Evaluator, data: &Dataset, samples: &[u32]) -> Vec<Vec<Score>> {
        self.scores(evaluator, data, samples)
    }

    fn bound(&self, evaluator: &Evaluator, class: usize, boxes: Boxes<'_>) -> Vec<Vec<LowerBound>> {
        self.bound(evaluator, class, boxes)
    }
}
