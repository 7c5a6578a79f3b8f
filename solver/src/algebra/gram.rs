//! Sᵀ diag(weights) S in f32, for vectors with many zeros.
//!
//! The features are ranked by how many vectors have them. A feature's row of the product is a sum
//! of the rows of S that have it, and by symmetry only the features ranked before it are needed. So
//! the common features have short rows, and the rare ones few terms.
//!
//! Rounding: entry (j, k) is within m + 4 f32 roundings of Σ|wᵢsᵢⱼsᵢₖ|. Every factor is first scaled
//! to at most 1, so underflow adds at most 5m × 2⁻¹²⁶ of max|w|·max s² to it.

use pulp::Simd;
use svmcert_common::rounding::{ErrorBound, TINY};

use super::simd::{PADDING, absolute_sum, dispatch, dot};
use super::{Algebra, Columns, Matrix, Slopes};

/// The features whose sums stay in registers.
const STRIP: usize = 64;
/// The most numbers in the strips, which keep the zeros.
const MAX_ENTRIES: usize = 1 << 24;
/// One f32 rounding of this exceeds five underflows.
const FLOOR: f64 = 1e-30;

#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Strip([f32; STRIP]);

/// S over its largest entry, by ranked feature and again by vector.
#[derive(Debug)]
pub struct SparseGram {
    largest: f64,
    /// Each feature's rank, and its rows and values in `entries`.
    features: Vec<(usize, std::ops::Range<usize>)>,
    entries: Vec<(u32, f32)>,
    /// For each run of [`STRIP`] ranks, every vector's values there.
    strips: Vec<Strip>,
}

impl SparseGram {
    pub fn new(vectors: &Columns) -> Self {
        let (mut entries, mut features) =
            (Vec::with_capacity(vectors.entries + PADDING * vectors.rows), Vec::new());
        let largest = vectors.largest.max(TINY);
        for feature in 0..vectors.features() {
            let start = entries.len();
            vectors.append_to(feature, largest.recip(), &mut entries);
            features.push((0, start..entries.len()));
        }
        let mut ranked: Vec<_> =
            features.iter_mut().filter(|feature| !feature.1.is_empty()).collect();
        ranked.sort_by_key(|feature| std::cmp::Reverse(feature.1.len()));
        let mut strips = vec![Strip([0.0; STRIP]); ranked.len().div_ceil(STRIP) * vectors.rows];
        for (rank, feature) in ranked.into_iter().enumerate() {
            feature.0 = rank;
            for &(row, value) in &entries[feature.1.clone()] {
                strips[rank / STRIP * vectors.rows + row as usize].0[rank % STRIP] = value;
            }
        }
        Self { largest, features, entries, strips }
    }

    /// About the work of [`Self::product`], which is at most this for the given slopes.
    pub fn work(slopes: &Slopes<'_>) -> usize {
        let (vectors, n) = (slopes.vectors, slopes.free.len());
        let used = (0..vectors.features()).filter(|&feature| vectors.work(feature) > 0).count();
        if used * vectors.rows > MAX_ENTRIES {
            return usize::MAX;
        }
        // An entry meets about as many features as its vector has.
        let strips = (vectors.entries / vectors.rows).min(used / 2) / STRIP + 1;
        2 * vectors.entries * strips + used * vectors.rows / 16 + 2 * n * n
    }

    /// How far yᵀ·[`Self::product`]·y can be from its exact value, where every |yⱼ| ≤ 1 and
    /// `reach` bounds each |Dᵢ|·|y|.
    pub fn error(
        slopes: &Slopes<'_>,
        weights: &[f64],
        reach: impl Fn(&Slopes<'_>) -> Vec<f64>,
    ) -> ErrorBound {
        let Slopes { vectors, free, scale, shift, multiples, dense_row } = slopes;
        let reaches = reach(&Slopes::new(vectors, free.clone(), scale.clone()));
        let (shift, mut plain, mut shifted) = (absolute_sum(shift), 0.0, 0.0);
        for ((weight, reach), beta) in weights.iter().zip(reaches).zip(multiples) {
            plain += weight.abs() * reach * reach;
            shifted += (weight.abs() + TINY) * (reach + beta.abs() * shift + 1e-100).powi(2);
        }
        let outright =
            dense_row.iter().map(|(i, row)| weights[*i].abs() * absolute_sum(row).powi(2));
        let widest = vectors.largest.max(TINY) * absolute_sum(scale);
        let underflow = FLOOR * heaviest(weights) * widest * widest;
        // The scales are applied one at a time, and neither step may lose the product.
        let is_in_range =
            [vectors.largest, heaviest(weights), widest].map(|x| (1e-80..1e80).contains(&x));
        if is_in_range.contains(&false) {
            return ErrorBound::UNBOUNDED;
        }
        ErrorBound::single(vectors.rows / 2 + 8, 1.01 * plain + 2.0 * underflow)
            .times(1.0 + 1e-6 * vectors.rows as f64)
            + ErrorBound::double(vectors.rows + 16, shifted + outright.sum::<f64>())
    }

    /// Dᵀ diag(weights) D. The shifts in D's rows make a correction of rank two.
    pub fn product<'w>(
        &self,
        slopes: &Slopes<'_>,
        weights: &[f64],
        algebra: &'w Algebra,
    ) -> Matrix<'w> {
        let (n, heaviest) = (slopes.free.len(), heaviest(weights));
        let narrow: Vec<f32> = weights.iter().map(|weight| (weight / heaviest) as f32).collect();
        let scale: Vec<f64> = slopes.scale.iter().map(|scale| scale * self.largest).collect();
        let mut ranked: Vec<(usize, usize)> =
            (0..n).map(|j| (self.features[slopes.free[j]].0, j)).collect();
        ranked.retain(|&(_, j)| !self.features[slopes.free[j]].1.is_empty());
        ranked.sort();
        let mut product = algebra.matrix(n, n);
        let entries = product.entries_mut();
        if ranked.len() < n {
            entries.fill(0.0);
        }
        let mut rest = &ranked[..];
        for own in ranked.chunk_by(|a, b| a.0 / STRIP == b.0 / STRIP) {
            let strip = &self.strips[own[0].0 / STRIP * weights.len()..][..weights.len()];
            dispatch!(|simd| for &(rank, j) in rest {
                let column = &self.entries[self.features[slopes.free[j]].1.clone()];
                let (sums, factor) = (combine(simd, strip, column, &narrow), heaviest * scale[j]);
                for &(other, k) in own.iter().take_while(|other| other.0 <= rank) {
                    let entry = f64::from(sums.0[other % STRIP]) * scale[k] * factor;
                    (entries[j * n + k], entries[k * n + j]) = (entry, entry);
                }
            });
            rest = &rest[own.len()..];
        }

        let by_beta: Vec<f64> =
            weights.iter().zip(&slopes.multiples).map(|(w, beta)| w * beta).collect();
        let mut mixed = slopes.transposed_times(&by_beta);
        let half = 0.5 * dot(&by_beta, &slopes.multiples);
        mixed.iter_mut().zip(&slopes.shift).for_each(|(sum, shift)| *sum += half * shift);
        product.add_symmetric(-2.0, &mixed, &slopes.shift);
        slopes.dense_row.iter().for_each(|(i, row)| product.add_symmetric(weights[*i], row, row));
        product
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.entries[..])
            + size_of_val(&self.strips[..])
            + size_of_val(&self.features[..])
    }
}

fn heaviest(weights: &[f64]) -> f64 {
    weights.iter().fold(0.0, |most, weight| weight.abs().max(most))
}

/// Σ weightsᵢ × valueᵢ × stripᵢ over a column's entries.
#[inline(always)]
fn combine<S: Simd>(simd: S, strip: &[Strip], column: &[(u32, f32)], weights: &[f32]) -> Strip {
    // Only the first registers are used.
    let mut sums = [simd.splat_f32s(0.0); STRIP];
    for &(row, value) in column {
        let factor = simd.splat_f32s(value * weights[row as usize]);
        let values = S::as_simd_f32s(&strip[row as usize].0).0;
        for index in 0..STRIP / S::F32_LANES {
            sums[index] = simd.mul_add_e_f32s(factor, values[index], sums[index]);
        }
    }
    let mut total = Strip([0.0; STRIP]);
    S::as_mut_simd_f32s(&mut total.0).0.copy_from_slice(&sums[..STRIP / S::F32_LANES]);
    total
}
