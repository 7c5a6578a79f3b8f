//! The gradient of one quantity with respect to every training feature.
//!
//! For the score at x, solve [K 1; 1ᵀ 0] [p; p₀] = [k_F(x); 1], with p zero outside F. Then
//!
//! ∂f(x)/∂sᵢ = βᵢ ∇₁k(sᵢ, x) − Σⱼ (βᵢpⱼ + pᵢβⱼ) ∇₁k(sᵢ, sⱼ).
//!
//! The sum is a dense product in the common features, and a sparse one in the rare. The result is
//! handed out in pieces, and features that neither x nor a support vector has are zero and skipped,
//! so wide data needs no wide matrix.

use std::array::from_fn;

use crate::Jacobian;
use crate::points::{RareValue, dot, is_radial};
use crate::refine::Support;

/// The length of a [`Chunk`], which fits in a processor's registers.
pub(crate) const CHUNK: usize = 32;
/// One feature's derivatives for consecutive support vectors. Those past the last are zero.
pub type Chunk = [f64; CHUNK];

/// The gradient of a score or a coefficient. Its entries are computed as they are visited.
#[derive(Debug)]
pub struct Gradient<'a> {
    pub(crate) jacobian: Jacobian<'a>,
    /// p.
    pub(crate) weights: Vec<f64>,
    /// β times the kernel's slope between x and each support vector.
    pub(crate) shares: Vec<f64>,
    /// x, in the common features and the rare ones.
    pub(crate) dense: Vec<f64>,
    pub(crate) rare: Vec<RareValue>,
}

/// The gradient's 1-norm, split by support vector and by feature.
pub(crate) struct Contributions {
    pub vectors: Vec<f64>,
    /// The user's features that have a part.
    pub features: Vec<(usize, f64)>,
}

/// A feature that few rows have, and that is therefore stored as a list.
struct RareFeature<'a> {
    /// The user's feature behind it, and the slope between them.
    source: (usize, f64),
    x: f64,
    /// The support vectors' values.
    entries: &'a [RareValue],
}

impl<'a> Gradient<'a> {
    /// The user's features that can have a derivative, each with the one by that feature of x.
    pub fn by_sample(&self) -> Vec<(usize, f64)> {
        let (space, shares) = (&self.jacobian.dual.space, &self.shares);
        let radial_sum =
            f64::from(is_radial(self.jacobian.dual.kernel)) * shares.iter().sum::<f64>();
        let common = space.common.iter().enumerate().map(|(slot, &feature)| {
            let values = self.jacobian.support.points.dense.col_as_slice(slot);
            (space.scaling.source(feature), self.dense[slot], dot(shares, values))
        });
        let rare = self.rare_features().map(|it| (it.source, it.x, rare_dot(shares, it.entries)));
        let derivative = |((feature, scale), x, sum): ((usize, f64), f64, f64)| {
            (feature, scale * (sum - radial_sum * x))
        };
        common.chain(rare).map(derivative).collect()
    }

    /// Calls `visit` with a feature's position in [`Self::by_sample`], a position in
    /// [`Jacobian::support`], and the derivatives from there on.
    pub fn for_each_chunk(&self, mut visit: impl FnMut(usize, usize, &Chunk)) {
        let Jacobian { dual, support: Support { beta, points, .. }, kernel_slopes, .. } =
            self.jacobian;
        let (common, radial) = (&dual.space.common, f64::from(is_radial(dual.kernel)));
        let product = kernel_slopes.weighted_product(&self.weights, &points.dense);
        // RBF's gradients have a term in the vector itself.
        let own = product.col_as_slice(common.len()).iter().zip(beta).zip(&self.shares);
        let own: Vec<f64> = own.map(|((sum, beta), share)| radial * (beta * sum - share)).collect();

        let mut chunks = vec![[0.0; CHUNK]; beta.len().div_ceil(CHUNK)];
        vectorize(
            #[inline(always)]
            || {
                for (slot, &feature) in common.iter().enumerate() {
                    let (x, scale) = (self.dense[slot], dual.space.scaling.source(feature).1);
                    let column = &mut chunks.as_flattened_mut()[..beta.len()];
                    let fixed =
                        self.shares.iter().zip(own.iter().zip(points.dense.col_as_slice(slot)));
                    let moved = beta.iter().zip(product.col_as_slice(slot));
                    for ((out, (share, (own, value))), (beta, sum)) in
                        column.iter_mut().zip(fixed).zip(moved)
                    {
                        *out = scale * (share * x + own * value - beta * sum);
                    }
                    let free =
                        self.weights.iter().zip(kernel_slopes.score_gradients.col_as_slice(slot));
                    for (out, (p, gradient)) in column.iter_mut().zip(free) {
                        *out -= scale * p * gradient;
                    }
                    for (index, chunk) in chunks.iter().enumerate() {
                        visit(slot, index * CHUNK, chunk);
                    }
                }
                self.visit_rare(&own, visit);
            },
        );
    }

    /// The sum of the derivatives' sizes: the most that the quantity moves for each unit of noise.
    pub fn size(&self) -> f64 {
        self.contributions().vectors.iter().sum()
    }

    /// The parts of [`Self::size`], for the user's features that have one.
    pub fn size_by_feature(&self) -> Vec<(usize, f64)> {
        self.contributions().features
    }

    pub(crate) fn contributions(&self) -> Contributions {
        let count = self.shares.len();
        let mut vectors = vec![[0.0; CHUNK]; count.div_ceil(CHUNK)];
        let mut features: Vec<_> = self.by_sample().into_iter().map(|it| (it.0, 0.0)).collect();
        self.for_each_chunk(
            #[inline(always)]
            |slot, first, values| {
                let sums = &mut vectors[first / CHUNK];
                for k in 0..CHUNK {
                    sums[k] += values[k].abs();
                }
                features[slot].1 += absolute_sum(values);
            },
        );
        features.retain(|part| part.1 != 0.0);
        Contributions { vectors: vectors.as_flattened()[..count].to_vec(), features }
    }

    fn rare_features(&self) -> impl Iterator<Item = RareFeature<'a>> {
        let (space, points) = (&self.jacobian.dual.space, &self.jacobian.support.points);
        let shared = points.rare_features().map(|entries| {
            let feature = entries[0].feature;
            let found = self.rare.binary_search_by_key(&feature, |entry| entry.feature);
            (feature, found.map_or(0.0, |at| self.rare[at].value), entries)
        });
        let alone = self.rare.iter().filter(|own| points.rare_feature(own.feature).is_empty());
        (shared.chain(alone.map(|own| (own.feature, own.value, [].as_slice())))).map(
            |(feature, x, entries)| RareFeature {
                source: space.scaling.source(feature),
                x,
                entries,
            },
        )
    }

    /// The rare features are W·S, with Wᵢⱼ = −(βᵢpⱼ + pᵢβⱼ)Aᵢⱼ off the diagonal. One chunk of W's
    /// rows is made at a time, and stays in the cache while every feature is taken against it.
    #[inline(always)]
    fn visit_rare(&self, own: &[f64], mut visit: impl FnMut(usize, usize, &Chunk)) {
        let Jacobian { dual, support: Support { beta, points, .. }, kernel_slopes, .. } =
            self.jacobian;
        let (features, start): (Vec<_>, _) =
            (self.rare_features().collect(), dual.space.common.len());
        let Some(slopes) = &kernel_slopes.matrix else {
            // A is all ones, so W has rank 2.
            let chunks = |first| (first, chunk(beta, first), chunk(&self.weights, first));
            let chunks: Vec<_> = (0..beta.len()).step_by(CHUNK).map(chunks).collect();
            for (slot, RareFeature { source: (_, scale), x, entries }) in (start..).zip(features) {
                let by_beta = scale * (x - rare_dot(&self.weights, entries));
                let by_p = scale * rare_dot(beta, entries);
                for (first, beta, p) in &chunks {
                    let mut values = [0.0; CHUNK];
                    for k in 0..CHUNK {
                        values[k] = beta[k] * by_beta - p[k] * by_p;
                    }
                    visit(slot, *first, &values);
                }
            }
            return;
        };
        let mut is_used = vec![false; beta.len()];
        points.rare.iter().for_each(|entry| is_used[entry.row as usize] = true);
        let mut strip = vec![[0.0; CHUNK]; beta.len()];
        for first in (0..beta.len()).step_by(CHUNK) {
            let (betas, p) = (chunk(beta, first), chunk(&self.weights, first));
            let free_rows = first..kernel_slopes.free.min(first + CHUNK);
            for j in (0..beta.len()).filter(|&j| is_used[j]) {
                let (mut column, weight) = match self.weights.get(j) {
                    Some(&weight) => (chunk(slopes.col_as_slice(j), first), weight),
                    None => ([0.0; CHUNK], 0.0),
                };
                if j >= kernel_slopes.free {
                    free_rows.clone().for_each(|i| column[i - first] = slopes[(j, i)]);
                }
                for k in 0..CHUNK {
                    strip[j][k] = -column[k] * (betas[k] * weight + p[k] * beta[j]);
                }
                if (first..first + CHUNK).contains(&j) {
                    strip[j][j - first] +=
                        own[j] + weight * kernel_slopes.radial_sums.get(j).unwrap_or(&0.0);
                }
            }
            let shares = chunk(&self.shares, first);
            for (slot, &RareFeature { source: (_, scale), x, entries }) in (start..).zip(&features)
            {
                let mut sums = [0.0; CHUNK];
                for k in 0..CHUNK {
                    sums[k] = shares[k] * (scale * x);
                }
                for entry in entries {
                    let (column, value) = (&strip[entry.row as usize], scale * entry.value);
                    for k in 0..CHUNK {
                        sums[k] += column[k] * value;
                    }
                }
                visit(slot, first, &sums);
            }
        }
    }
}

/// The values from `first` on, and zeros after their end.
#[inline(always)]
fn chunk(values: &[f64], first: usize) -> Chunk {
    let rest = values.get(first..).unwrap_or_default();
    match rest.first_chunk() {
        Some(&whole) => whole,
        None => from_fn(|k| rest.get(k).copied().unwrap_or(0.0)),
    }
}

/// The dot product with a rare feature. `weights` is zero past its end.
fn rare_dot(weights: &[f64], entries: &[RareValue]) -> f64 {
    entries.iter().filter_map(|entry| Some(weights.get(entry.row as usize)? * entry.value)).sum()
}

/// Summed as a tree, so that it is vectorised.
#[inline(always)]
pub(crate) fn absolute_sum(values: &Chunk) -> f64 {
    let mut sums = [0.0; 8];
    for part in values.chunks_exact(8) {
        for k in 0..8 {
            sums[k] += part[k].abs();
        }
    }
    let [a, b, c, d, e, f, g, h] = sums;
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// Runs `body` with the processor's widest instructions. Only a `FnOnce` is inlined there.
fn vectorize(body: impl FnOnce()) {
    pulp::Arch::new().dispatch(body);
}
