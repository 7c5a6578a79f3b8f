//! The first rung: scores and one cheap bound, for many samples at once. It makes no
//! choices, so it needs no witness.

pub mod kernel;
pub mod linear;

use std::sync::Arc;

use kernel::KernelScreen;
use linear::LinearScreen;
use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::{Bounds, Dataset, Evaluator, Score};

use crate::algebra::simd::dispatch;
use crate::{Gpu, Query};

/// The boxes of one panel, on prepared points.
pub type Boxes<'a> = &'a mut dyn ExactSizeIterator<Item = Bounds>;

/// Scores and bounds for a panel of samples. A sample's result must not depend on the others in its
/// panel, so that verdicts do not depend on how samples are batched.
pub trait Screen: Send + Sync + std::fmt::Debug {
    /// The most samples in a panel.
    fn width(&self) -> usize;

    /// Every pair's score at each sample, or nothing if the device has failed.
    fn scores(&self, evaluator: &Evaluator, data: &Dataset, samples: &[u32]) -> Vec<Vec<Score>>;

    /// For each box, a bound on each of the signed scores, net of the runtime's rounding.
    fn bound(
        &self,
        evaluator: &Evaluator,
        scores: &[(usize, f64)],
        boxes: Boxes<'_>,
    ) -> Vec<Vec<LowerBound>>;

    /// The same for the region of each sample at its radius.
    fn bound_regions(
        &self,
        evaluator: &Evaluator,
        scores: &[(usize, f64)],
        query: Query<'_>,
        tasks: &[(u32, f64)],
    ) -> Vec<Vec<LowerBound>>;

    /// The same for each score less a threshold, which are listed by task and then by score.
    fn bound_above(
        &self,
        evaluator: &Evaluator,
        (scores, thresholds): (&[(usize, f64)], &[f64]),
        query: Query<'_>,
        tasks: &[(u32, f64)],
    ) -> Vec<Vec<LowerBound>> {
        subtract(self.bound_regions(evaluator, scores, query, tasks), thresholds)
    }
}

fn subtract(mut bounds: Vec<Vec<LowerBound>>, thresholds: &[f64]) -> Vec<Vec<LowerBound>> {
    for (bound, threshold) in bounds.iter_mut().flatten().zip(thresholds) {
        let excess = bound.get() - threshold;
        *bound = LowerBound::new(excess, ErrorBound::double(1, excess.abs()));
    }
    bounds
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

/// Each thread's panel of samples is dense, and would take gigabytes past this.
const MAX_KERNEL_FEATURES: usize = 1 << 20;

/// The fastest screen for a model, if it has one.
pub fn choose(evaluator: &Evaluator, gpu: Option<&Arc<Gpu>>) -> Option<Box<dyn Screen>> {
    if evaluator.model().is_ensemble() {
        return None;
    }
    if let Some(linear) = LinearScreen::new(evaluator) {
        return Some(Box::new(linear));
    }
    if evaluator.features() > MAX_KERNEL_FEATURES {
        return None;
    }
    let screen = KernelScreen::new(evaluator)?;
    // The GPU keeps one bias for all samples, and a regressor's thresholds differ between them.
    let gpu = gpu.filter(|_| !evaluator.model().is_regressor());
    Some(if let Some(gpu) = gpu { screen.onto(gpu, evaluator) } else { Box::new(screen) })
}
