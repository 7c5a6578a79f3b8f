//! Which training row each support vector is, though a model file rounds its numbers.
//!
//! Rows are sorted by one projection, so a vector is compared only with those that project nearby.

use std::collections::HashMap;

use rayon::prelude::*;
use svmcert_common::{Expansion, SparseRow, SparseRows};

/// `%g` keeps six digits. The same share of a feature's size, up to 1, covers fixed decimals and a
/// scaler that ran in single precision.
const ROUNDING: f64 = 1e-5;

#[derive(Debug)]
pub(crate) struct Matches {
    /// Sets of equal rows, each with its heaviest row first.
    sets: Vec<Vec<u32>>,
    /// For each vector, the sets that it may be, the closest first.
    candidates: Vec<Vec<usize>>,
}

/// Why a vector has no row.
#[derive(Debug)]
pub(crate) enum Unmatched {
    Missing { vector: usize },
    OtherClass { row: u32, is_first: bool },
    Taken { row: u32 },
}

impl Matches {
    pub fn find(vectors: &SparseRows, rows: &SparseRows, weights: &[f64]) -> Self {
        let mut sizes = vec![f64::MIN_POSITIVE; rows.width().max(vectors.width())];
        for (feature, value) in rows.iter().chain(vectors.iter()).flat_map(SparseRow::iter) {
            sizes[feature] = sizes[feature].max(value.abs());
        }
        let project = |row: SparseRow<'_>| -> f64 {
            row.iter()
                .map(|(feature, value)| random_weight(feature) * (value / sizes[feature]))
                .sum()
        };
        let mut order: Vec<(f64, u32)> = rows.iter().map(project).zip(0..).collect();
        let entries = |row: u32| rows.row(row as usize).iter().filter(|entry| entry.1 != 0.0);
        let bits = |row: u32| entries(row).map(|(feature, value)| (feature, value.to_bits()));
        order.par_sort_by(|&(a, first), &(b, second)| {
            let by_weight = || weights[second as usize].total_cmp(&weights[first as usize]);
            let by_entries = || bits(first).cmp(bits(second));
            (a + 0.0).total_cmp(&(b + 0.0)).then_with(by_entries).then_with(by_weight)
        });
        let (keys, sets): (Vec<f64>, Vec<Vec<u32>>) = order
            .chunk_by(|a, b| a.0 == b.0 && entries(a.1).eq(entries(b.1)))
            .map(|set| (set[0].0, set.iter().map(|member| member.1).collect()))
            .unzip();

        let candidates = |vector: usize| {
            let vector = vectors.row(vector);
            let (key, reach) = (project(vector), 2.0 * ROUNDING * (vector.values.len() + 1) as f64);
            let nearby = keys.partition_point(|&other| other < key - reach)
                ..keys.partition_point(|&other| other <= key + reach);
            let compare = |set: usize| {
                Some((distance(vector, rows.row(sets[set][0] as usize), &sizes)?, set))
            };
            let mut found: Vec<(f64, usize)> = nearby.filter_map(compare).collect();
            found.sort_by(|a, b| a.0.total_cmp(&b.0));
            found.into_iter().map(|(_, set)| set).collect()
        };
        let candidates = (0..vectors.len()).into_par_iter().map(candidates).collect();
        Self { sets, candidates }
    }

    /// A number for each row, which equal rows share.
    pub fn duplicate_ids(&self, rows: usize) -> Vec<u32> {
        let mut numbers = vec![0; rows];
        for (number, set) in (0..).zip(&self.sets) {
            set.iter().for_each(|&row| numbers[row as usize] = number);
        }
        numbers
    }

    /// A score's `(row, coefficient)` terms. `is_in(row, is_first)` tells whether a row is in the
    /// pair's first class, or its second. Among equal rows the heaviest takes the largest
    /// coefficient, which fits their bounds if any choice does.
    pub fn assign(
        &self,
        score: &Expansion,
        is_in: impl Fn(u32, bool) -> bool,
    ) -> Result<Vec<(u32, f64)>, Unmatched> {
        let mut terms: Vec<_> = score.terms().filter(|term| term.1 != 0.0).collect();
        terms.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let mut unused = HashMap::new();
        let place = |(vector, coefficient): (usize, f64)| {
            let (sets, is_first) = (&self.candidates[vector], coefficient > 0.0);
            let take = |&set: &usize| {
                let rows = unused.entry((set, is_first)).or_insert_with(|| self.sets[set].iter());
                rows.find(|&&row| is_in(row, is_first)).copied()
            };
            if let Some(row) = sets.iter().find_map(take) {
                return Ok((row, coefficient));
            }
            let rows = || sets.iter().flat_map(|&set| &self.sets[set]).copied();
            Err(match (rows().find(|&row| is_in(row, is_first)), rows().next()) {
                (Some(row), _) => Unmatched::Taken { row },
                (None, Some(row)) => Unmatched::OtherClass { row, is_first },
                (None, None) => Unmatched::Missing { vector },
            })
        };
        terms.into_iter().map(place).collect()
    }
}

/// A fixed number in [−1, 1) for each feature, with no pattern (SplitMix64's finaliser).
fn random_weight(feature: usize) -> f64 {
    let mut bits = (feature as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits as i64 as f64 / 2_f64.powi(63)
}

/// The sum of the differences, each as a share of what rounding explains, unless one exceeds that.
fn distance(vector: SparseRow<'_>, row: SparseRow<'_>, sizes: &[f64]) -> Option<f64> {
    let (mut ours, mut theirs, mut sum) = (vector.iter().peekable(), row.iter().peekable(), 0.0);
    while let Some(feature) = ours.peek().into_iter().chain(theirs.peek()).map(|e| e.0).min() {
        let a = ours.next_if(|entry| entry.0 == feature).map_or(0.0, |entry| entry.1);
        let b = theirs.next_if(|entry| entry.0 == feature).map_or(0.0, |entry| entry.1);
        let share = (a - b).abs() / (ROUNDING * (a.abs() + sizes[feature].min(1.0)));
        if share > 1.0 {
            return None;
        }
        sum += share;
    }
    Some(sum)
}
