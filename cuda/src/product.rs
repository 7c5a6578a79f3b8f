//! The matrix products of the second-order and third-order bounds.
//!
//! Matrices are column-major. An output holds nothing of use unless its call succeeds.

use cudarc::driver::DeviceRepr;

use crate::queue::{Blocks, Queue};
use crate::view::View;
use crate::{Error, Gpu};

/// The side of the square that one block of a product computes.
pub const TILE: usize = 128;
/// The rows of the third-order bound's G that are held at once.
const STRIP: usize = 16 * TILE;

/// What a product does with each of its sums.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
pub enum Effect {
    Store,
    Square,
    Subtract,
    /// Only in the lower triangle.
    SubtractLower,
    /// Stores the lower triangle and its mirror image, so the result is exactly symmetric.
    Mirror,
}

/// Σₖ left(i, k) weightsₖ right(j, k), for each entry (i, j) of `target`.
#[repr(C)]
pub struct Product {
    pub left: View,
    /// One row, or none if there are no weights.
    pub weights: View,
    pub right: View,
    pub target: View,
    pub effect: Effect,
}

// SAFETY: it is plain data, laid out as in product.cu.
unsafe impl DeviceRepr for Product {}

impl Gpu {
    /// Aᵀ diag(weights) A, where A has `side` columns. Each entry is a sum of f64 products, in which
    /// one factor has been multiplied by its weight and rounded.
    pub fn weighted_gram(
        &self,
        (matrix, side): (&[f64], usize),
        weights: &[f64],
        gram: &mut [f64],
    ) -> Option<()> {
        self.call(8 * (matrix.len() + weights.len() + side * side), |queue| {
            let columns = View::upload(queue, matrix, [side, weights.len()])?;
            let weights = View::upload(queue, weights, [1, weights.len()])?;
            self.symmetric(queue, [columns, weights, columns], gram)
        })
    }

    /// Aᵀ C (G∘G) C A, where G = A diag(weights) Aᵀ and C = diag(coefficients). For a k × n matrix A,
    /// the longest path has 2k + 2n + 5 roundings.
    pub fn squared_gram_form(
        &self,
        matrix: &[f64],
        weights: &[f64],
        coefficients: &[f64],
        form: &mut [f64],
    ) -> Option<()> {
        let (k, n) = (coefficients.len(), weights.len());
        self.call(8 * (2 * k * n + k + n + k.min(STRIP) * k + n * n), |queue| {
            let columns = View::upload(queue, matrix, [n, k])?;
            let weights = View::upload(queue, weights, [1, n])?;
            let coefficients = View::upload(queue, coefficients, [1, k])?;
            let strip = View::allocate(queue, [k.min(STRIP), k])?;
            let (rows, image) = (columns.transposed(), View::allocate(queue, [k, n])?);
            for part in (0..k).step_by(STRIP).map(|start| start..k.min(start + STRIP)) {
                let (left, target) = (rows.rows(part.clone()), strip.rows(0..part.len()));
                let effect = Effect::Square;
                self.multiply(queue, Product { left, weights, right: rows, target, effect })?;
                let (left, weights, target) = (target, coefficients, image.rows(part));
                let effect = Effect::Store;
                self.multiply(queue, Product { left, weights, right: columns, target, effect })?;
            }
            self.symmetric(queue, [columns, coefficients, image.transposed()], form)
        })
    }

    /// Works out a product that is known to be symmetric, and brings it back.
    pub(crate) fn symmetric(
        &self,
        queue: &mut Queue,
        [left, weights, right]: [View; 3],
        output: &mut [f64],
    ) -> Result<(), Error> {
        let target = View::allocate(queue, [left.shape()[0]; 2])?;
        self.multiply(queue, Product { left, weights, right, target, effect: Effect::Mirror })?;
        queue.download(target.address(), output)
    }

    /// The target must not overlap the factors.
    pub(crate) fn multiply(&self, queue: &Queue, product: Product) -> Result<(), Error> {
        let ([rows, columns], [_, depth]) = (product.target.shape(), product.left.shape());
        assert!(product.left.shape()[0] == rows && product.right.shape() == [columns, depth]);
        assert!([[0, 0], [1, depth]].contains(&product.weights.shape()));
        assert!(product.effect != Effect::Mirror || rows == columns);
        let blocks = Blocks::Independent(rows.div_ceil(TILE) * columns.div_ceil(TILE));
        // SAFETY: the views are inside their buffers, and their shapes agree.
        unsafe { queue.launch(&self.kernels.product, blocks, &product) }
    }
}
