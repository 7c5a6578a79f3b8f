//! Which radii the page's tables show, as positions in the summary's.

use super::counts::Counts;
use crate::Summary;
use crate::tally::spread;

/// A longer list of radii is thinned out.
const MAX_ROWS: usize = 12;
/// Once no more than this percentage has no counterexample, larger radii have little to show.
const SPENT: f64 = 2.0;

#[derive(Debug)]
pub(crate) struct ShownRadii {
    /// Ascending.
    pub rows: Vec<usize>,
    /// The headline's: the largest of `rows` where half of the samples are robust, else the
    /// smallest. It is not ε = 0 if there is another.
    pub focus: usize,
}

impl ShownRadii {
    pub fn of(Summary { classifiers, radii, .. }: &Summary) -> Self {
        let overall = |position| Counts::at(classifiers, position);
        let mut rows: Vec<usize> = (0..radii.len()).collect();
        let zeros = usize::from(radii[0] == 0.0);
        if radii.len() > MAX_ROWS {
            let spent = rows.partition_point(|&position| overall(position).at_most > SPENT);
            let (last, end) = (radii.len() - 1, (spent + 1).clamp(MAX_ROWS - 1, radii.len()));
            // A round step through an even grid lands on round radii.
            let mut steps =
                (0..).flat_map(|power| [1, 2, 5].map(|step| step * 10_usize.pow(power)));
            let step = steps.find(|step| (end - zeros) / step < MAX_ROWS).unwrap_or(1);
            rows = (zeros + step - 1..end.min(last)).step_by(step).chain([last]).collect();
        }
        let mut positive = rows.iter().copied().filter(|&position| position >= zeros);
        let smallest = positive.next().unwrap_or(0);
        let focus = positive.rfind(|&position| overall(position).proved >= 50.0);
        Self { focus: focus.unwrap_or(smallest), rows }
    }

    /// At most `count` of the rows, evenly spread, with the focus among them.
    pub fn columns(&self, count: usize) -> Vec<usize> {
        let mut columns: Vec<_> =
            spread(self.rows.len(), count - 1).map(|row| self.rows[row]).collect();
        if let Some(nearest) = columns.iter_mut().min_by_key(|at| at.abs_diff(self.focus)) {
            *nearest = self.focus;
        }
        columns
    }
}
