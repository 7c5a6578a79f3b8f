//! An expansion's support vectors, stored by feature and shared by every sample, box and round.
//!
//! A product then skips a fixed feature for free, and runs across the terms in SIMD lanes.

use svmcert_common::SparseRow;
use svmcert_cuda::Map;

use super::gpu::GpuRows;
use super::simd::{PADDING, dispatch};

/// A block with fewer entries that are not zero is stored entry by entry.
const FULL_ENOUGH: u8 = 3;

/// One feature of [`PADDING`] consecutive rows.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
struct Block([f64; PADDING]);

/// A matrix with a row for each term, padded with rows of zeros.
#[derive(Debug)]
pub struct Columns {
    pub rows: usize,
    /// How many entries are not zero, and the largest size of one.
    pub entries: usize,
    pub largest: f64,
    /// Where each feature's blocks and single entries start, and where the last ones end.
    starts: Vec<[usize; 2]>,
    blocks: Vec<Block>,
    /// The first row of each block, over [`PADDING`].
    places: Vec<u32>,
    singles: Vec<(u32, f64)>,
    pub(super) on_gpu: Option<GpuRows>,
}

impl Columns {
    /// The matrix of these rows, each times its factor.
    pub fn new(rows: &[(SparseRow<'_>, f64)], features: usize) -> Self {
        let entries = rows.iter().map(|row| row.0.values.len()).sum();
        // For each block of rows in turn, the features that it has, and how many of its rows have each.
        let (mut found, mut ends) = (Vec::<(u32, u8)>::new(), Vec::new());
        let (mut counts, mut starts) = (vec![0_u8; features], vec![[0; 2]; features + 1]);
        for block in rows.chunks(PADDING) {
            let (start, mut end) = (found.len(), found.len());
            found.resize(start + block.iter().map(|row| row.0.values.len()).sum::<usize>(), (0, 0));
            for row in block {
                // Every feature is written and only the new ones are kept, which avoids a branch.
                for &feature in row.0.columns {
                    found[end].0 = feature;
                    end += usize::from(counts[feature as usize] == 0);
                    counts[feature as usize] += 1;
                }
            }
            found.truncate(end);
            for (feature, count) in &mut found[start..] {
                *count = std::mem::take(&mut counts[*feature as usize]);
                let (is_single, amount) = storage(*count);
                starts[*feature as usize + 1][is_single] += amount;
            }
            ends.push(end);
        }
        (0..features).for_each(|j| starts[j + 1] = [0, 1].map(|k| starts[j][k] + starts[j + 1][k]));

        let ([block_count, single_count], mut next) = (starts[features], starts.clone());
        // One spare of each kind takes the writes that are meant for the other.
        let (mut blocks, mut places) =
            (vec![Block::default(); block_count + 1], vec![0; block_count + 1]);
        let (mut singles, mut targets) = (vec![(0, 0.0); single_count + 1], vec![[0; 2]; features]);
        let (mut start, mut largest) = (0, 0.0);
        for (place, (block, end)) in rows.chunks(PADDING).zip(ends).enumerate() {
            for &(feature, count) in &found[std::mem::replace(&mut start, end)..end] {
                let ((is_single, amount), mut target) =
                    (storage(count), [block_count, single_count]);
                let next = &mut next[feature as usize][is_single];
                target[is_single] = std::mem::replace(next, *next + amount);
                (places[target[0]], targets[feature as usize]) = (place as u32, target);
            }
            for (lane, &(row, factor)) in block.iter().enumerate() {
                for (feature, value) in row.iter().map(|(feature, value)| (feature, value * factor))
                {
                    let [block, single] = &mut targets[feature];
                    (blocks[*block].0[lane], singles[*single]) =
                        (value, ((place * PADDING + lane) as u32, value));
                    *single += usize::from(*single < single_count && *block == block_count);
                    largest = if value.abs() > largest { value.abs() } else { largest };
                }
            }
        }
        let rows = rows.len().max(1).next_multiple_of(PADDING);
        Self { rows, entries, largest, starts, blocks, places, singles, on_gpu: None }
    }

    pub fn features(&self) -> usize {
        self.starts.len() - 1
    }

    /// Appends the row and the value times `factor` of each entry of a column.
    pub fn append_to(&self, feature: usize, factor: f64, entries: &mut Vec<(u32, f32)>) {
        let mut state = (entries.len(), entries);
        state.1.resize(state.0 + PADDING / 2 * self.work(feature), (0, 0.0));
        let write = |(end, entries): &mut (usize, &mut Vec<_>), row: usize, value: f64| {
            entries[*end] = (row as u32, (value * factor) as f32);
            *end += usize::from(value != 0.0);
        };
        let block = |state: &mut _, place: usize, values: &[f64; PADDING]| {
            (0..PADDING).for_each(|lane| write(state, place * PADDING + lane, values[lane]))
        };
        self.visit(feature, &mut state, block, write);
        state.1.truncate(state.0);
    }

    /// The work of one product with a feature's column, which is zero only if that is empty.
    #[inline]
    pub fn work(&self, feature: usize) -> usize {
        let ([blocks, singles], ends) = (self.starts[feature], self.starts[feature + 1]);
        2 * (ends[0] - blocks) + ends[1] - singles
    }

    /// Calls `block` or `single` on each stored part of a feature's column, with its first row.
    #[inline(always)]
    fn visit<T>(
        &self,
        feature: usize,
        state: &mut T,
        block: impl Fn(&mut T, usize, &[f64; PADDING]),
        single: impl Fn(&mut T, usize, f64),
    ) where
        T: ?Sized,
    {
        let (from, to) = (self.starts[feature], self.starts[feature + 1]);
        for (values, &place) in self.blocks[from[0]..to[0]].iter().zip(&self.places[from[0]..]) {
            block(state, place as usize, &values.0);
        }
        for &(row, value) in &self.singles[from[1]..to[1]] {
            single(state, row as usize, value);
        }
    }

    /// Adds `map(entry, extraᵢ)` to `sumsᵢ` for each entry of a column. Zero must map to zero.
    #[inline(always)]
    pub fn add_to(
        &self,
        feature: usize,
        (sums, extra): (&mut [f64], &[f64]),
        map: impl Fn(f64, f64) -> f64,
    ) {
        self.visit(
            feature,
            sums,
            #[inline(always)]
            |sums, place, values| {
                let (sums, extra) = (&mut sums.as_chunks_mut().0[place], block_of(extra, place));
                *sums = lanes(|lane| sums[lane] + map(values[lane], extra[lane]));
            },
            |sums, row, value| sums[row] += map(value, extra[row]),
        );
    }

    /// Raises `mostᵢ` to `map(entry, extraᵢ)` for each entry of a column, and perhaps for its zeros.
    #[inline(always)]
    pub fn raise(
        &self,
        feature: usize,
        (most, extra): (&mut [f64], &[f64]),
        map: impl Fn(f64, f64) -> f64,
    ) {
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        self.visit(
            feature,
            most,
            #[inline(always)]
            |most, place, values| {
                let (most, extra) = (&mut most.as_chunks_mut().0[place], block_of(extra, place));
                *most = lanes(|lane| larger(map(values[lane], extra[lane]), most[lane]));
            },
            |most, row, value| most[row] = larger(map(value, extra[row]), most[row]),
        );
    }

    /// The sum of `weightsᵢ × map(entry, extraᵢ)` over a column. Zero must map to zero.
    #[inline(always)]
    pub fn dot(
        &self,
        feature: usize,
        (weights, extra): (&[f64], &[f64]),
        map: impl Fn(f64, f64) -> f64,
    ) -> f64 {
        let mut state = ([0.0; PADDING], 0.0);
        self.visit(
            feature,
            &mut state,
            #[inline(always)]
            |(sums, _), place, values| {
                let (weights, extra) = (block_of(weights, place), block_of(extra, place));
                *sums = lanes(|lane| sums[lane] + weights[lane] * map(values[lane], extra[lane]));
            },
            |(_, sum), row, value| *sum += weights[row] * map(value, extra[row]),
        );
        let has_blocks = self.starts[feature][0] < self.starts[feature + 1][0];
        if has_blocks { state.0.iter().sum::<f64>() + state.1 } else { state.1 }
    }

    /// S·x.
    pub fn times(&self, x: &[f64]) -> Vec<f64> {
        let used = x.iter().enumerate().filter(|(_, x)| **x != 0.0).map(|(j, &x)| (j, x, 0.0));
        if let Some(sums) = self.sums_on_gpu((used, &[]), Map::Plain, None) {
            return sums;
        }
        let (mut sums, unused) = (vec![0.0; self.rows], vec![0.0; self.rows]);
        dispatch!(|_simd| for (feature, &x) in x.iter().enumerate() {
            if x != 0.0 {
                self.add_to(feature, (&mut sums, &unused), |s, _| s * x);
            }
        });
        sums
    }

    /// Sᵀ·weights, in the given features.
    pub fn transposed_times(
        &self,
        weights: &[f64],
        features: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Vec<f64> {
        let factors = features.clone().map(|feature| (feature, 1.0, 0.0));
        if let Some(sums) = self.sums_on_gpu((factors, &[]), Map::Plain, Some(weights)) {
            return sums;
        }
        let mut sums = vec![0.0; features.len()];
        dispatch!(|_simd| for (sum, feature) in sums.iter_mut().zip(features) {
            *sum = self.dot(feature, (weights, weights), |s, _| s);
        });
        sums
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.starts[..])
            + size_of_val(&self.blocks[..])
            + size_of_val(&self.singles[..])
    }
}

#[inline(always)]
fn block_of(values: &[f64], place: usize) -> [f64; PADDING] {
    values.as_chunks().0[place]
}

#[inline(always)]
fn lanes(compute: impl Fn(usize) -> f64) -> [f64; PADDING] {
    let mut lanes = [0.0; PADDING];
    for (lane, value) in lanes.iter_mut().enumerate() {
        *value = compute(lane);
    }
    lanes
}

/// Whether a block with this many entries is stored entry by entry, and the places that it takes.
#[inline]
fn storage(count: u8) -> (usize, usize) {
    let is_single = count < FULL_ENOUGH;
    (is_single.into(), if is_single { count.into() } else { 1 })
}
