//! A chart's axis: its range, its scale and its ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;

use super::rounded;

#[derive(Debug, Clone)]
pub(crate) struct Axis {
    pub(super) title: &'static str,
    range: Range<f64>,
    is_logarithmic: bool,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// An axis with ticks of the caller's choice.
    pub fn labelled(title: &'static str, range: Range<f64>, ticks: Vec<(f64, String)>) -> Self {
        Self { title, range, is_logarithmic: false, ticks }
    }

    /// An axis with at most `ticks` round numbers, each followed by `unit`.
    pub fn linear(title: &'static str, range: Range<f64>, ticks: usize, unit: &str) -> Self {
        // plotters' search for round numbers needs a range of moderate size.
        let size = 10_f64.powf((range.end - range.start).log10().floor());
        let (start, end) = (range.start / size, range.end / size);
        let found = if (end - start).is_finite() && start.abs() < 1e4 {
            // The slack keeps a tick that rounding puts just past an end.
            let points = RangedCoordf64::from(start - 1e-9..end + 1e-9).key_points(ticks);
            points.into_iter().map(|point| (point * 1e3).round() / 1e3 * size).collect()
        } else {
            vec![range.start, range.end]
        };
        Self::labelled(
            title,
            range,
            found.into_iter().map(|at| (at, rounded(at, 6) + unit)).collect(),
        )
    }

    /// An axis over positive numbers, with at most `ticks` powers of ten.
    pub fn logarithmic(title: &'static str, range: Range<f64>, ticks: usize) -> Self {
        let powers = range.start.log10().ceil() as i32..range.end.log10().floor() as i32 + 1;
        let step = powers.len().div_ceil(ticks).max(1);
        let ticks = powers.step_by(step).map(|power| 10_f64.powf(power.into()));
        let ticks = ticks.map(|at| (at, rounded(at, 1))).collect();
        Self { title, range, is_logarithmic: true, ticks }
    }

    pub(super) fn label(&self, value: f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == value).map_or(String::new(), |tick| tick.1.clone())
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let [value, start, end] = [*value, self.range.start, self.range.end]
            .map(|value| if self.is_logarithmic { value.ln() } else { value });
        let along = ((value - start) / (end - start)).clamp(0.0, 1.0);
        first + (along * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let is_major = !hint.weight().allow_light_points();
        self.ticks.iter().filter(|_| is_major).map(|tick| tick.0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}
