//! The input layer of a dot-product kernel: z = origin + D·y, with y in [−1, 1]ⁿ.

use super::block::Block;
use crate::ridge::{Ridge, Slopes, rows_of};

#[derive(Debug)]
pub struct Affine {
    slopes: Slopes,
    /// Dᵀ in f32, with each term divided by its reach.
    pub unit_slopes: Vec<Block<f32>>,
}

impl Affine {
    pub fn new(ridge: Ridge, reaches: &[f64]) -> Self {
        let dense = ridge.slopes.to_dense();
        let unit = rows_of(dense.view())
            .flat_map(|row| row.iter().zip(reaches).map(|(d, t)| (d / t) as f32));
        let unit_slopes = Block::all(&unit.collect::<Vec<f32>>()).collect();
        drop(dense);
        Self { slopes: ridge.slopes, unit_slopes }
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
        -self.slopes.transposed_times::<false>(mu).iter().map(|slope| slope.abs()).sum::<f64>()
    }
}
