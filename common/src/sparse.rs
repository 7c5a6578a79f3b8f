//! Compressed sparse rows, which hold both support vectors and samples.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Invalid;
use crate::invalid::validated_serde;
use crate::limits::MAX_FEATURES;

/// Rows of finite values whose columns count from 0 and ascend.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct SparseRows {
    ends: Vec<usize>,
    /// Where each row's columns start, if some rows share theirs. Otherwise it is empty.
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}
validated_serde!(SparseRows);

impl PartialEq for SparseRows {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

/// Whether a point with so many values other than zero is better kept without its zeros.
pub fn is_sparse(entries: usize, features: usize) -> bool {
    features > 4096 && entries < features / 10
}

/// One row of [`SparseRows`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SparseRow<'a> {
    /// The ascending columns of the stored values.
    pub columns: &'a [u32],
    /// The stored values.
    pub values: &'a [f64],
}

impl SparseRows {
    /// Builds rows from their entries. Row `i` ends before entry `ends[i]`.
    pub fn new(ends: Vec<usize>, columns: Vec<u32>, values: Vec<f64>) -> Result<Self, Invalid> {
        Self::with_shared_columns(ends, Vec::new(), columns, values)
    }

    /// The same, where row `i`'s columns start at `columns[starts[i]]`. Dense rows can then share
    /// one list.
    pub fn with_shared_columns(
        ends: Vec<usize>,
        starts: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<f64>,
    ) -> Result<Self, Invalid> {
        let rows = Self { ends, starts, columns, values };
        rows.validate()?;
        Ok(rows)
    }

    /// Builds rows from dense ones, dropping the zeros.
    pub fn from_dense<R: AsRef<[f64]>>(rows: impl IntoIterator<Item = R>) -> Result<Self, Invalid> {
        let mut built = Self::default();
        for row in rows {
            built.push((0..).zip(row.as_ref().iter().copied()));
        }
        built.validate()?;
        Ok(built)
    }

    /// Appends a row without validating it, to rows that share no columns.
    pub(crate) fn push(&mut self, entries: impl Iterator<Item = (u32, f64)>) {
        for (column, value) in entries.filter(|&(_, value)| value != 0.0) {
            self.columns.push(column);
            self.values.push(value);
        }
        self.ends.push(self.values.len());
    }

    fn validate(&self) -> Result<(), Invalid> {
        if !self.ends.is_sorted() || self.ends.last().unwrap_or(&0) != &self.values.len() {
            return Err(Invalid::Indices("row boundaries"));
        }
        if self.starts.is_empty() {
            Invalid::check_count("column indices", self.values.len(), self.columns.len())?;
        } else {
            Invalid::check_count("row starts", self.len(), self.starts.len())?;
            let end = |row: usize| self.starts[row].saturating_add(self.entries_of(row).len());
            if (0..self.len()).any(|row| end(row) > self.columns.len()) {
                return Err(Invalid::Indices("row starts"));
            }
        }
        if !self.iter().all(|row| row.columns.is_sorted_by(|a, b| a < b)) {
            return Err(Invalid::Indices("feature indices"));
        }
        Invalid::check_limit("features", self.width(), MAX_FEATURES)?;
        Invalid::check_finite("a feature value", &self.values)
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The number of stored values.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// One more than the largest column in use.
    pub fn width(&self) -> usize {
        self.iter().filter_map(|row| row.columns.last()).max().map_or(0, |&last| last as usize + 1)
    }

    /// Row `index`.
    #[inline]
    pub fn row(&self, index: usize) -> SparseRow<'_> {
        let range = self.entries_of(index);
        let start = self.starts.get(index).copied().unwrap_or(range.start);
        SparseRow {
            columns: &self.columns[start..start + range.len()],
            values: &self.values[range],
        }
    }

    #[inline]
    fn entries_of(&self, row: usize) -> Range<usize> {
        row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]
    }

    /// The rows, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = SparseRow<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    /// A copy of the given rows.
    pub fn select(&self, rows: &[u32]) -> Self {
        let mut selected = Self::default();
        for row in rows.iter().map(|&index| self.row(index as usize)) {
            selected.push(row.columns.iter().copied().zip(row.values.iter().copied()));
        }
        selected
    }
}

impl<'a> SparseRow<'a> {
    /// The stored `(column, value)` entries.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (usize, f64)> + 'a {
        self.columns.iter().map(|&column| column as usize).zip(self.values.iter().copied())
    }

    /// The row with its zeros filled in.
    pub fn to_dense(self, features: usize) -> Vec<f64> {
        let mut dense = vec![0.0; features];
        self.add_to(1.0, &mut dense);
        dense
    }

    /// Whether so few of the first `features` are missing that [`Self::runs`] is the faster way in.
    #[inline]
    pub fn is_nearly_dense(self, features: usize) -> bool {
        features >= 16 && features.saturating_sub(self.values.len()) <= features / 64
    }

    /// The stretches of consecutive columns, each as its columns and its values.
    #[inline]
    pub fn runs(mut self) -> impl Iterator<Item = (Range<usize>, &'a [f64])> {
        std::iter::from_fn(move || {
            let start = *self.columns.first()? as usize;
            // Columns ascend, so a prefix is consecutive exactly if its last column says so.
            let (mut length, mut limit) = (1, self.columns.len());
            let mut trial = limit;
            while length < limit {
                if self.columns[trial - 1] as usize == start + trial - 1 {
                    length = trial;
                } else {
                    limit = trial - 1;
                }
                trial = (length + limit).div_ceil(2);
            }
            let (run, values) = self.values.split_at(length);
            self = Self { columns: &self.columns[length..], values };
            Some((start..start + length, run))
        })
    }

    /// Adds `factor` times the row to `sum`.
    #[inline]
    pub fn add_to(self, factor: f64, sum: &mut [f64]) {
        if !self.is_nearly_dense(sum.len()) {
            return self.iter().for_each(|(column, value)| sum[column] += factor * value);
        }
        for (columns, values) in self.runs() {
            sum[columns].iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
        }
    }

    /// The dot product with a dense vector, summed in no particular order.
    #[inline]
    pub fn dot(self, dense: &[f64]) -> f64 {
        if self.is_nearly_dense(dense.len()) {
            return self.runs().map(|(columns, values)| dense_dot(values, &dense[columns])).sum();
        }
        // Independent sums hide the latency of addition.
        let mut sums = [0.0; 4];
        let (columns, last_columns) = self.columns.as_chunks::<4>();
        let (values, last_values) = self.values.as_chunks::<4>();
        for (columns, values) in columns.iter().zip(values) {
            for lane in 0..4 {
                sums[lane] += values[lane] * dense[columns[lane] as usize];
            }
        }
        let rest = SparseRow { columns: last_columns, values: last_values };
        rest.iter().map(|(column, value)| value * dense[column]).chain(sums).sum()
    }

    /// ‖row − point‖², subtracting first and summing in the order of the columns.
    pub fn square_distance(self, point: &[f64]) -> f64 {
        let mut entries = self.iter().peekable();
        point.iter().enumerate().fold(0.0, |sum, (j, x)| {
            let step = x - entries.next_if(|entry| entry.0 == j).map_or(0.0, |entry| entry.1);
            sum + step * step
        })
    }

    /// The sum of the squared values.
    pub fn square_norm(self) -> f64 {
        self.values.iter().map(|value| value * value).sum()
    }
}

#[inline]
pub(crate) fn dense_dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; 8];
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let halves: [f64; 4] = std::array::from_fn(|lane| sums[lane] + sums[lane + 4]);
    let total = (halves[0] + halves[2]) + (halves[1] + halves[3]);
    a_rest.iter().zip(b_rest).fold(total, |total, (a, b)| total + a * b)
}

#[test]
fn products_match_the_dense_ones_wherever_the_zeros_are() {
    let point: Vec<f64> = (1..=200).map(f64::from).collect();
    for (first, second) in (0..=200).flat_map(|a| (a..=200).step_by(7).map(move |b| (a, b))) {
        let value =
            |j| if [first, second, first + 1].contains(&j) { 0.0 } else { (j % 9 + 1) as f64 };
        let dense: Vec<f64> = (0..200).map(value).collect();
        let rows = SparseRows::from_dense([&dense]).unwrap();
        assert!(rows.row(0).is_nearly_dense(200));
        assert_eq!(rows.row(0).to_dense(200), dense);
        assert_eq!(
            rows.row(0).dot(&point),
            dense.iter().zip(&point).map(|(a, b)| a * b).sum::<f64>()
        );
    }
}
