//! The first hidden layer of the RBF kernel: a unit for each support vector and feature.
//!
//! In units of 1/√γ, a unit's input is oᵢⱼ + δ with |δ| ≤ ρⱼ, where o is the centre's offset from the
//! vector. Its output is the square. Both are measured from the centre, which avoids cancellation:
//! the output rises by (2o + δ)δ, and the kernel's exponent falls by the sum of those rises.
//!
//! Rounding: the computed o and ρ define a problem whose exponents are within the terms' ηᵢ of the
//! true ones. Its dual is a sum of products whose absolute values [`Squares::minimum`] returns. A
//! minimiser chosen from a rounded slope loses at most that slope's error times 2ρ.

use num_traits::Float;
use svmcert_common::Bounds;
use svmcert_common::rounding::{ErrorBound, TINY};

use super::adam::{Adam, Units};
use super::block::Block;
use crate::algebra::simd::{PADDING, dispatch};
use crate::domain::centre_and_radius;
use crate::kernel::Curve;
use crate::objective::Objective;
use crate::ridge::Terms;

#[derive(Debug)]
pub struct Squares {
    /// ρ for each feature that can move.
    pub radii: Vec<f64>,
    /// o, feature by feature.
    offsets: Vec<Block<f64>>,
    pub rounded_offsets: Vec<Block<f32>>,
}

/// The rise of the square that minimises `weight` times it.
#[inline(always)]
fn best_rise<T: Float>(weight: Block<T>, offset: Block<T>, radius: Block<T>) -> Block<T> {
    let (distance, zero) = (offset.abs(), Block::splat(T::zero()));
    let shift = zero.if_below(weight, -distance.if_below(radius, distance, radius), radius);
    (distance + distance + shift) * shift
}

/// The δ that minimises μδ − λ(2o + δ)δ.
#[inline(always)]
fn best_move<T: Float>(
    mu: Block<T>,
    lambda: Block<T>,
    offset: Block<T>,
    radius: Block<T>,
) -> Block<T> {
    let (bend, slope) = (-(lambda + lambda), mu - (lambda + lambda) * offset);
    let end = Block::splat(T::zero()).if_below(slope, -radius, radius);
    slope.abs().if_below(bend * radius, -slope / bend, end)
}

impl Squares {
    /// The layer, and the terms above it with their origins and sizes.
    pub fn new(objective: &Objective<'_>, bounds: &Bounds) -> (Self, Terms, [Vec<f64>; 2]) {
        let (features, root) = (bounds.low.len(), objective.kernel.gamma().sqrt());
        let mut w = objective.coefficients().to_vec();
        w.resize(w.len().max(1).next_multiple_of(PADDING), 0.0);
        let (centre, radius): (Vec<f64>, Vec<f64>) = bounds
            .low
            .iter()
            .zip(&bounds.high)
            .map(|(&low, &high)| centre_and_radius(low, high))
            .unzip();
        let radii: Vec<f64> = radius.iter().filter(|&&r| r > 0.0).map(|r| root * r).collect();
        let mut offsets = vec![0.0; radii.len() * w.len()];
        let [mut origins, mut sizes, mut low, mut high] = [(); 4].map(|()| vec![0.0; w.len()]);
        for (i, vector) in objective.vectors().enumerate() {
            let mut slots = offsets.iter_mut().skip(i).step_by(w.len());
            for (j, s) in vector.row.to_dense(features).into_iter().enumerate() {
                let (offset, radius_here) = (root * (centre[j] - s), root * radius[j]);
                origins[i] -= offset * offset;
                sizes[i] += (offset.abs() + radius_here).powi(2) + TINY;
                let (distance, inward) = (offset.abs(), offset.abs().min(radius_here));
                low[i] -= (2.0 * distance + radius_here) * radius_here;
                high[i] += (2.0 * distance - inward) * inward;
                if let Some(slot) = (radius[j] > 0.0).then(|| slots.next()).flatten() {
                    *slot = offset;
                }
            }
            let error = ErrorBound::double(2 * features + 32, sizes[i]).get();
            (low[i], high[i]) = (origins[i] + low[i] - error, origins[i] + high[i] + error);
        }
        let offsets: Vec<Block<f64>> = Block::all(&offsets).collect();
        let rounded_offsets = offsets.iter().map(|block| block.narrow()).collect();
        let terms = Terms { curve: Curve::of(objective.kernel), w, low, high };
        (Self { radii, offsets, rounded_offsets }, terms, [origins, sizes])
    }

    pub fn blocks(&self) -> usize {
        self.offsets.len()
    }

    /// The end of each feature's interval that minimises the dual. Each step renews them, with the
    /// same sums, while the multipliers are in registers.
    pub fn inputs(units: &[Units], scales: &[Block<f32>]) -> Vec<f32> {
        let add = |pull, (units, &scales): (&Units, &Block<f32>)| pull + scales * units.mu.value;
        let input = |units: &[Units]| {
            super::sign(units.iter().zip(scales).fold(Block::default(), add).sum())
        };
        units.chunks_exact(scales.len()).map(input).collect()
    }

    /// Minimises over this layer and the input, adds each exponent's change to `moves`, and steps
    /// this layer's multipliers. They and `above` are in units of `scales`. Returns whether any
    /// subgradient was not zero.
    #[inline(always)]
    pub fn step(
        &self,
        (units, inputs): (&mut [Units], &mut [f32]),
        [above, scales]: [&[Block<f32>]; 2],
        adam: Adam,
        moves: &mut [Block<f32>],
    ) -> bool {
        let (mut activity, one) = (Block::default(), Block::splat(1.0));
        let blocks = moves.len();
        for position in 0..self.radii.len() {
            // Turning round at each step starts with the multipliers that are still in cache.
            let feature = if adam.is_odd() { self.radii.len() - 1 - position } else { position };
            let units = &mut units[feature * blocks..][..blocks];
            let offsets = &self.rounded_offsets[feature * blocks..][..blocks];
            let (radius, mut pull) = (Block::splat(self.radii[feature] as f32), Block::default());
            let input = radius * inputs[feature];
            let terms = moves.iter_mut().zip(above.iter().zip(scales));
            for ((units, &offset), (moves, (&above, &scales))) in
                units.iter_mut().zip(offsets).zip(terms)
            {
                let Units { mu, lambda } = *units;
                let rise = best_rise(above + lambda.value, offset, radius);
                let delta = best_move(mu.value, lambda.value, offset, radius);
                let gaps = [delta - input, rise - (offset + offset + delta) * delta];
                activity = activity + scales * (gaps[0].abs() + gaps[1].abs());
                units.mu = adam.ascend(mu, gaps[0], (offset.abs() + radius) * 2.0);
                units.lambda = adam.ascend(lambda, gaps[1], one);
                *moves = *moves - rise;
                pull = pull + scales * units.mu.value;
            }
            inputs[feature] = super::sign(pull.sum());
        }
        activity.sum() != 0.0
    }

    /// This layer's and the input's share of the dual, and its magnitude. `above` holds the next
    /// layer's μ, and this layer's multipliers are in units of `scales`.
    pub fn minimum(&self, units: &[Units], above: &[f64], scales: &[f64]) -> (f64, f64) {
        let terms: Vec<_> = Block::all(above).zip(Block::all(scales)).collect();
        let (mut total, mut magnitude) = (0.0, 0.0);
        let features = units.chunks_exact(terms.len()).zip(self.offsets.chunks_exact(terms.len()));
        dispatch!(|_simd| for ((units, offsets), &reach) in features.zip(&self.radii) {
            let ([mut values, mut pulls, mut sizes], radius) =
                ([Block::default(); 3], Block::splat(reach));
            for ((units, &offset), &(above, scales)) in units.iter().zip(offsets).zip(&terms) {
                let (mu, lambda) =
                    (scales * units.mu.value.widen(), scales * units.lambda.value.widen());
                let (weight, delta) = (above + lambda, best_move(mu, lambda, offset, radius));
                let output = weight * best_rise(weight, offset, radius);
                values = values + output + (mu - lambda * (offset + offset + delta)) * delta;
                pulls = pulls + mu;
                let slope =
                    (above.abs() + lambda.abs() * 2.0 + TINY) * (offset.abs() * 2.0 + radius);
                sizes = sizes + (slope + mu.abs() * 2.0 + TINY) * (radius + TINY) + TINY;
            }
            total += values.sum() - reach * pulls.sum().abs();
            magnitude += sizes.sum();
        });
        (total, magnitude)
    }
}
