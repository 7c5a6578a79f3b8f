//! An expansion's support vectors, stored by feature and shared by every sample, box and round.
//!
//! A product then skips a fixed feature for free, and runs across the terms in SIMD lanes.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use svmcert_common::SparseRow;

use super::simd::{PADDING, dispatch};

/// A block with fewer entries that are not zero is stored entry by entry.
const FULL_ENOUGH: usize = 3;
/// The memory past which the cache drops the matrices that were used longest ago.
const CACHE_BYTES: usize = 160 << 20;

/// One feature of [`PADDING`] consecutive rows.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
struct Block([f64; PADDING]);

/// A matrix with a row for each term, padded with rows of zeros.
#[derive(Debug)]
pub struct Columns {
    pub rows: usize,
    /// Where each feature's blocks and single entries start, and where the last ones end.
    starts: Vec<[usize; 2]>,
    blocks: Vec<Block>,
    /// The first row of each block, over [`PADDING`].
    places: Vec<u32>,
    singles: Vec<(u32, f64)>,
}

impl Columns {
    /// The matrix of these rows, each times its factor.
    pub fn new(rows: &[(SparseRow<'_>, f64)], features: usize) -> Self {
        let mut starts = vec![[0; 2]; features + 1];
        each_block(rows, features, |_, feature, _, count| match count {
            FULL_ENOUGH.. => starts[feature + 1][0] += 1,
            _ => starts[feature + 1][1] += count,
        });
        (0..features).for_each(|j| starts[j + 1] = [0, 1].map(|k| starts[j][k] + starts[j + 1][k]));
        let ([block_count, single_count], mut next) = (starts[features], starts.clone());
        let (mut blocks, mut places) = (vec![Block::default(); block_count], vec![0; block_count]);
        let mut singles = vec![(0, 0.0); single_count];
        each_block(rows, features, |place, feature, block, count| {
            let [next_block, next_single] = &mut next[feature];
            if count >= FULL_ENOUGH {
                (blocks[*next_block], places[*next_block]) = (*block, place as u32);
                return *next_block += 1;
            }
            for entry in ((place * PADDING) as u32..).zip(block.0).filter(|entry| entry.1 != 0.0) {
                singles[*next_single] = entry;
                *next_single += 1;
            }
        });
        Self { rows: rows.len().max(1).next_multiple_of(PADDING), starts, blocks, places, singles }
    }

    /// The work of one product with a feature's column, which is zero only if that is empty.
    #[inline]
    pub fn work(&self, feature: usize) -> usize {
        let ([blocks, singles], ends) = (self.starts[feature], self.starts[feature + 1]);
        2 * (ends[0] - blocks) + ends[1] - singles
    }

    /// Calls `block` or `single` on each stored part of a feature's column, with its first row.
    #[inline(always)]
    pub fn visit<T>(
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
        features: impl ExactSizeIterator<Item = usize>,
    ) -> Vec<f64> {
        let mut sums = vec![0.0; features.len()];
        dispatch!(|_simd| for (sum, feature) in sums.iter_mut().zip(features) {
            *sum = self.dot(feature, (weights, weights), |s, _| s);
        });
        sums
    }

    fn bytes(&self) -> usize {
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

/// Calls `visit` with the place, the feature, the values and the count of entries of each block.
fn each_block(
    rows: &[(SparseRow<'_>, f64)],
    features: usize,
    mut visit: impl FnMut(usize, usize, &Block, usize),
) {
    // Each feature in use gets a slot, so the memory follows the entries and not the features.
    let (mut slots, mut found) = (vec![0_u32; features], Vec::<(Block, usize, usize)>::new());
    for (place, rows) in rows.chunks(PADDING).enumerate() {
        for (lane, &(row, factor)) in rows.iter().enumerate() {
            for (feature, value) in row.iter().filter(|entry| entry.1 * factor != 0.0) {
                if slots[feature] == 0 {
                    found.push((Block::default(), feature, 0));
                    slots[feature] = found.len() as u32;
                }
                let (block, _, count) = &mut found[slots[feature] as usize - 1];
                (block.0[lane], *count) = (value * factor, *count + 1);
            }
        }
        for (block, feature, count) in found.drain(..) {
            visit(place, feature, &block, count);
            slots[feature] = 0;
        }
    }
}

/// The matrices in recent use, by the scores whose vectors they hold.
#[derive(Debug, Default)]
pub struct ColumnCache(Mutex<Cached>);

#[derive(Debug, Default)]
struct Cached {
    /// Each matrix, and the time of its last use.
    matrices: HashMap<Vec<usize>, (Arc<Columns>, u64)>,
    time: u64,
    bytes: usize,
}

impl ColumnCache {
    pub fn get(&self, scores: &[usize], build: impl FnOnce() -> Columns) -> Arc<Columns> {
        let mut cached = self.0.lock();
        cached.time += 1;
        let now = cached.time;
        if let Some((columns, time)) = cached.matrices.get_mut(scores) {
            *time = now;
            return Arc::clone(columns);
        }
        drop(cached);
        let (columns, Cached { matrices, bytes, .. }) = (Arc::new(build()), &mut *self.0.lock());
        let twin = matrices.insert(scores.to_vec(), (Arc::clone(&columns), now));
        *bytes += if twin.is_none() { columns.bytes() } else { 0 };
        while *bytes > CACHE_BYTES && matrices.len() > 1 {
            let oldest = matrices.values().map(|entry| entry.1).min();
            matrices.extract_if(|_, entry| Some(entry.1) == oldest).for_each(|(_, (old, _))| {
                *bytes -= old.bytes();
            });
        }
        columns
    }
}
