//! The range of a regressor's output over a region.

use serde::{Deserialize, Serialize};

use crate::{Amount, End, Evaluator, Neighbourhood, Reason, Settings, StoredPoint};

/// What is known of the outputs in one region.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutputRange {
    /// The runtime's output lies between these throughout the region. They may be infinite.
    pub proved: [f64; 2],
    /// The least and the greatest output that were seen. None if every one overflowed.
    pub attained: [Option<Attained>; 2],
    /// Why the ends are not within the tolerance, and the settings that left them so.
    pub shortfall: Option<(Reason, Settings)>,
}

/// A point of a region, and the output there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attained {
    /// The output.
    pub value: f64,
    /// The point, in the data's units.
    pub point: StoredPoint,
}

impl OutputRange {
    /// The output attained at one end.
    pub fn attained(&self, end: End) -> Option<f64> {
        self.attained[end as usize].as_ref().map(|attained| attained.value)
    }

    /// The greatest output seen, less the least.
    pub fn attained_width(&self) -> f64 {
        let ends = self.attained(End::Lower).zip(self.attained(End::Upper));
        ends.map_or(0.0, |(least, greatest)| greatest - least)
    }

    /// The width of the proved range.
    pub fn width(&self) -> f64 {
        let width = self.proved[1] - self.proved[0];
        // Two infinite ends give NaN, which counts as infinite.
        if width <= 0.0 { 0.0 } else { width.next_up().min(f64::INFINITY) }
    }

    /// Whether what is proved at one end is within the tolerance of what is attained.
    pub fn is_tight(&self, end: End, tolerance: Amount) -> bool {
        let gap = self.attained(end).map(|value| end.sign() * (value - self.proved[end as usize]));
        gap.is_some_and(|gap| gap <= tolerance.of(self.attained_width()))
    }

    /// Whether each point is in `inner` and has about its output, which lies in the proved range.
    pub fn holds(&self, evaluator: &Evaluator, inner: &Neighbourhood) -> bool {
        self.attained.iter().flatten().all(|Attained { value, point }| {
            let point = point.to_dense();
            (self.proved[0]..=self.proved[1]).contains(value)
                && inner.contains(&point)
                && evaluator.output(&point).may_be(*value)
        })
    }
}
