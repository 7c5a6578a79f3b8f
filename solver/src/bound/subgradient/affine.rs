//! The input layer of a dot-product kernel: z = origin + D·y, with y in [−1, 1]ⁿ.

use super::block::Block;
use crate::algebra::Algebra;
use crate::algebra::simd::{absolute_sum, dot};
use crate::ridge::Ridge;

#[derive(Debug)]
pub struct Affine {
    /// D, feature by feature.
    slopes: Vec<f64>,
    /// The same in f32, with each term divided by its reach.
    pub unit_slopes: Vec<Block<f32>>,
}

impl Affine {
    pub fn new(ridge: &Ridge<'_>, reaches: &[f64], algebra: &Algebra) -> Self {
        let slopes = ridge.slopes.to_dense(algebra).entries().to_vec();
        let unit = slopes.iter().zip(reaches.iter().cycle()).map(|(d, t)| (d / t) as f32);
        Self { unit_slopes: Block::all(&unit.collect::<Vec<f32>>()).collect(), slopes }
    }

    pub fn blocks(&self) -> usize {
        self.unit_slopes.len()
    }

    /// Adds D·y to `moves`, in units of each reach, for the y that maximises Σ pullᵢ movesᵢ. Each
    /// feature's column is read once, while it is in cache.
    #[inline(always)]
    pub fn step(&self, pulls: &[Block<f32>], moves: &mut [Block<f32>]) {
        for feature in self.unit_slopes.chunks_exact(moves.len()) {
            let y = super::sign(super::dot(feature, pulls));
            for (moves, slopes) in moves.iter_mut().zip(feature) {
                *moves = *moves + *slopes * y;
            }
        }
    }

    /// The least value of −μ·Dy.
    pub fn minimum(&self, mu: &[f64]) -> f64 {
        -absolute_sum(&self.slopes.chunks_exact(mu.len()).map(|d| dot(d, mu)).collect::<Vec<_>>())
    }
}
