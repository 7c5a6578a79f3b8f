//! One model's ranges, summed up at each radius as they stream past.

use svmcert_common::{Reason, Verdict};

use crate::RangeRow;
use crate::sample::SampleResult;

#[derive(Debug, Default)]
pub(crate) struct RangeTally {
    radii: Vec<(RangeRow, Widths, Widths)>,
    /// The samples that only rounding keeps from the tolerance, at some radius above zero.
    pub short_by_rounding: u64,
}

#[derive(Debug, Clone, Copy, Default)]
struct Widths {
    sum: f64,
    largest: Option<f64>,
}

impl Widths {
    /// Returns whether it is the largest so far.
    fn add(&mut self, width: f64) -> bool {
        let is_largest = self.largest.is_none_or(|largest| width > largest);
        self.sum += width;
        self.largest = if is_largest { Some(width) } else { self.largest };
        is_largest
    }

    fn mean_and_largest(self, count: u64) -> [Option<f64>; 2] {
        let largest = self.largest.filter(|width| width.is_finite());
        // Rounding in the sum must not put the mean of equal widths above them.
        [largest.map(|largest| largest.min(self.sum / count as f64)), largest]
    }
}

impl RangeTally {
    pub fn new(radii: &[f64]) -> Self {
        let start =
            |&eps| (RangeRow { eps, ..RangeRow::default() }, Widths::default(), Widths::default());
        Self { radii: radii.iter().map(start).collect(), short_by_rounding: 0 }
    }

    pub fn add(&mut self, sample: &SampleResult<'_, '_>) {
        let mut is_short = false;
        for run in &sample.answers.runs {
            for (row, proved, attained) in &mut self.radii[run.radii.clone()] {
                match run.verdict() {
                    Some(Verdict::Bounded(range)) => {
                        *if range.shortfall.is_none() { &mut row.tight } else { &mut row.loose } +=
                            1;
                        is_short |=
                            row.eps > 0.0 && matches!(range.shortfall, Some((Reason::Rounding, _)));
                        attained.add(range.attained_width());
                        if proved.add(range.width()) {
                            row.widest_sample = Some(sample.number);
                        }
                    }
                    Some(_) => row.errors += 1,
                    None => row.pending += 1,
                }
            }
        }
        self.short_by_rounding += u64::from(is_short);
    }

    pub fn rows(&self) -> Vec<RangeRow> {
        let finish = |&(row, proved, attained): &(RangeRow, Widths, Widths)| {
            let [mean_width, max_width] = proved.mean_and_largest(row.tight + row.loose);
            let [mean_attained_width, max_attained_width] =
                attained.mean_and_largest(row.tight + row.loose);
            RangeRow { mean_width, max_width, mean_attained_width, max_attained_width, ..row }
        };
        self.radii.iter().map(finish).collect()
    }
}
