//! What the batched first stage needs from a device.

use svmcert_common::rounding::LowerBound;
use svmcert_common::{Bounds, Dataset, Evaluator, Score};

use crate::backend::LANES;
use crate::screen::Screen;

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
