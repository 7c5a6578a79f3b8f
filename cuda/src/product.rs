//! The symmetric product in the second-order bound.

use cudarc::driver::DeviceRepr;

use crate::queue::{Address, Blocks};
use crate::{Error, Gpu};

/// The side of the square that one block of a product computes.
pub const TILE: usize = 128;

#[repr(C)]
struct RankUpdate {
    side: usize,
    depth: usize,
    rows: Address,
    weights: Address,
    product: Address,
}

// SAFETY: it is plain data, laid out as in product.cu.
unsafe impl DeviceRepr for RankUpdate {}

impl Gpu {
    /// A diag(weights) Aᵀ, where `rows` holds A's `side` rows in turn. Each entry is a sum of f64
    /// products, in which one factor has been multiplied by its weight and rounded.
    pub fn rank_update(&self, rows: &[f64], side: usize, weights: &[f64]) -> Option<Vec<f64>> {
        assert!(side.max(weights.len()) < 1 << 31 && rows.len() == side * weights.len());
        self.call(8 * (rows.len() + weights.len() + side * side), |queue| {
            let update = RankUpdate {
                side,
                depth: weights.len(),
                rows: queue.upload(rows)?,
                weights: queue.upload(weights)?,
                product: queue.allocate::<f64>(side * side)?,
            };
            let blocks = Blocks::Independent(side.div_ceil(TILE).pow(2));
            // SAFETY: the buffers have the sizes asserted above.
            unsafe { queue.launch(&self.kernels.rank_update, blocks, &update)? };
            let mut product = vec![0.0; side * side];
            queue.download(update.product, &mut product)?;
            Ok(product)
        })
    }

    /// Gives the GPU up unless it is exact on whole numbers whose sums need nearly every bit.
    pub(crate) fn check_rank_update(&self) {
        let (side, depth) = (TILE + 3, 19);
        let entry = |index: usize| (index * index * 7919 % (1 << 23)) as f64 - 4e6;
        let rows: Vec<f64> = (0..side * depth).map(entry).collect();
        let weights: Vec<f64> = (0..depth).map(|k| k as f64 - 7.0).collect();
        let exact = |cell: usize| -> f64 {
            let [a, b] = [cell / side, cell % side].map(|row| &rows[row * depth..][..depth]);
            (0..depth).map(|k| a[k] * weights[k] * b[k]).sum()
        };
        let product = self.rank_update(&rows, side, &weights).unwrap_or_default();
        if product.iter().enumerate().any(|(cell, &sum)| sum != exact(cell)) {
            self.fail(Error::Disagreement("products"));
        }
    }
}
