//! Products and factorisations. The rungs reach faer and the GPU's products only through here.
//!
//! Every product is an ordinary sum of products in some order, so γₙ Σ|terms| bounds its error.
//! faer's Cholesky factorisation and triangular solve multiply by reciprocals where Higham's
//! theorems divide. That is one more rounding in each entry, and callers charge twice what the
//! theorems ask. `gpu` says when a GPU takes the work, and why the same bounds hold there.

mod cache;
mod columns;
mod gpu;
mod gram;
pub mod simd;
mod slopes;

use std::sync::Arc;

pub use cache::VectorCache;
pub use columns::Columns;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, MatMut, MatRef, Par};
pub use gpu::GpuVectors;
pub use gram::SparseGram;
use parking_lot::Mutex;
pub use slopes::Slopes;
use svmcert_cuda::Gpu;

/// How many terms of a product are weighted at a time, so that their copy stays in cache.
const CHUNK: usize = 256;

/// The device, and the memory that dense matrices take turns to use.
#[derive(Debug, Default)]
pub struct Algebra {
    gpu: Option<Arc<Gpu>>,
    spare: Mutex<Vec<Vec<f64>>>,
}

/// A column-major matrix, whose memory goes back to its [`Algebra`].
#[derive(Debug)]
pub struct Matrix<'a> {
    algebra: &'a Algebra,
    values: Vec<f64>,
    pub rows: usize,
    pub columns: usize,
}

impl Algebra {
    pub fn new(gpu: Option<Arc<Gpu>>) -> Self {
        Self { gpu, spare: Mutex::default() }
    }

    /// The GPU, for `work` that is more than the `overhead` of sending it there.
    pub fn gpu_for(&self, work: usize, overhead: usize) -> Option<&Gpu> {
        self.gpu.as_deref().filter(|gpu| gpu.is_eager || work > overhead)
    }

    /// A matrix with at least one row, whose entries are left over from earlier work.
    pub fn matrix(&self, rows: usize, columns: usize) -> Matrix<'_> {
        let (size, mut spare) = (rows * columns, self.spare.lock());
        let misfit = |&at: &usize| (spare[at].len() < size, spare[at].len().abs_diff(size));
        let best = (0..spare.len()).min_by_key(misfit);
        let mut values = best.map(|at| spare.swap_remove(at)).unwrap_or_default();
        drop(spare);
        if values.len() < size {
            values = vec![0.0; size + size / 8];
        }
        Matrix { algebra: self, values, rows, columns }
    }
}

impl Drop for Matrix<'_> {
    fn drop(&mut self) {
        self.algebra.spare.lock().push(std::mem::take(&mut self.values));
    }
}

impl Clone for Matrix<'_> {
    fn clone(&self) -> Self {
        let mut copy = self.algebra.matrix(self.rows, self.columns);
        copy.entries_mut().copy_from_slice(self.entries());
        copy
    }
}

impl<'a> Matrix<'a> {
    pub fn entries(&self) -> &[f64] {
        &self.values[..self.rows * self.columns]
    }

    pub fn entries_mut(&mut self) -> &mut [f64] {
        &mut self.values[..self.rows * self.columns]
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.entries()[column * self.rows..][..self.rows]
    }

    pub fn each_column(&self) -> std::slice::ChunksExact<'_, f64> {
        self.entries().chunks_exact(self.rows)
    }

    pub fn each_column_mut(&mut self) -> std::slice::ChunksExactMut<'_, f64> {
        let rows = self.rows;
        self.entries_mut().chunks_exact_mut(rows)
    }

    pub fn diagonal_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        let step = self.rows + 1;
        self.entries_mut().iter_mut().step_by(step)
    }

    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(self.entries(), self.rows, self.columns)
    }

    fn view_mut(&mut self) -> MatMut<'_, f64> {
        let (rows, columns) = (self.rows, self.columns);
        MatMut::from_column_major_slice_mut(self.entries_mut(), rows, columns)
    }

    pub fn transposed(&self) -> Self {
        self.transposed_with(&[])
    }

    /// The transpose with one more column, unless that is empty.
    pub fn transposed_with(&self, column: &[f64]) -> Self {
        let extra = usize::from(!column.is_empty());
        let mut transposed = self.algebra.matrix(self.columns, self.rows + extra);
        transposed.view_mut().subcols_mut(0, self.rows).copy_from(self.view().transpose());
        transposed.entries_mut()[self.columns * self.rows..].copy_from_slice(column);
        transposed
    }

    /// Aᵀ diag(weights) A. In each product, one factor is first multiplied by its weight.
    pub fn weighted_gram(&self, weights: &[f64]) -> Self {
        if let Some(gram) = self.weighted_gram_on_gpu(weights) {
            return gram;
        }
        let (m, n) = (self.rows, self.columns);
        let mut gram = self.algebra.matrix(n, n);
        for (start, weights) in (0..m).step_by(CHUNK).zip(weights.chunks(CHUNK)) {
            let mut weighted = self.algebra.matrix(weights.len(), n);
            for (to, from) in weighted.each_column_mut().zip(self.each_column()) {
                let entries = to.iter_mut().zip(&from[start..]).zip(weights);
                entries.for_each(|((to, from), weight)| *to = from * weight);
            }
            let left = self.view().subrows(start, weights.len()).transpose();
            let (full, lower) = (BlockStructure::Rectangular, BlockStructure::TriangularLower);
            let sum = if start == 0 { Accum::Replace } else { Accum::Add };
            triangular::matmul(
                gram.view_mut(),
                lower,
                sum,
                left,
                full,
                weighted.view(),
                full,
                1.0,
                Par::Seq,
            );
        }
        let entries = gram.entries_mut();
        (0..n).for_each(|j| (0..j).for_each(|i| entries[j * n + i] = entries[i * n + j]));
        gram
    }

    /// Adds factor × (abᵀ + baᵀ) / 2.
    pub fn add_symmetric(&mut self, factor: f64, a: &[f64], b: &[f64]) {
        simd::dispatch!(|_simd| for (j, column) in self.each_column_mut().enumerate() {
            let (by_a, by_b) = (0.5 * factor * b[j], 0.5 * factor * a[j]);
            for ((sum, a), b) in column.iter_mut().zip(a).zip(b) {
                *sum += a * by_a + b * by_b;
            }
        });
    }

    /// Aᵀ C (G∘G) C A, where G = A diag(weights) Aᵀ and C = diag(coefficients). G is never held
    /// whole, and only its lower half is formed. None if told to stop.
    pub fn squared_gram_form(
        &self,
        weights: &[f64],
        coefficients: &[f64],
        stop: impl Fn() -> bool,
    ) -> Option<Self> {
        if let Some(form) = self.squared_gram_form_on_gpu(weights, coefficients) {
            return (!stop()).then_some(form);
        }
        let (m, n) = (self.rows, self.columns);
        let mut half = self.algebra.matrix(n, n);
        for start in (0..m).step_by(CHUNK) {
            let (size, end) = (CHUNK.min(m - start), m.min(start + CHUNK));
            let (mut block, mut gram) =
                (self.algebra.matrix(size, n), self.algebra.matrix(size, end));
            for ((to, from), weight) in block.each_column_mut().zip(self.each_column()).zip(weights)
            {
                to.iter_mut().zip(&from[start..]).for_each(|(to, from)| *to = from * weight);
            }
            let before = self.view().subrows(0, end);
            matmul(
                gram.view_mut(),
                Accum::Replace,
                block.view(),
                before.transpose(),
                1.0,
                Par::Seq,
            );
            for (k, column) in gram.each_column_mut().enumerate() {
                // The block on the diagonal is its own mirror image, so it counts half.
                let own = coefficients[k] * if k < start { 1.0 } else { 0.5 };
                column.iter_mut().zip(&coefficients[start..]).for_each(|(g, c)| *g *= *g * c * own);
            }
            matmul(block.view_mut(), Accum::Replace, gram.view(), before, 1.0, Par::Seq);
            let sum = if start == 0 { Accum::Replace } else { Accum::Add };
            let left = self.view().subrows(start, size).transpose();
            matmul(half.view_mut(), sum, left, block.view(), 1.0, Par::Seq);
            if stop() {
                return None;
            }
        }
        let mut whole = half.transposed();
        whole.entries_mut().iter_mut().zip(half.entries()).for_each(|(sum, other)| *sum += other);
        Some(whole)
    }

    /// Replaces the lower triangle by its Cholesky factor L. None if a pivot is not positive.
    pub fn cholesky(mut self) -> Option<Self> {
        if let Some((factor, is_definite)) = self.cholesky_on_gpu() {
            return is_definite.then_some(factor);
        }
        let needed = cholesky_in_place_scratch::<f64>(self.rows, Par::Seq, Default::default());
        let (mut memory, plain) = (MemBuffer::new(needed), Default::default());
        let stack = MemStack::new(&mut memory);
        cholesky_in_place(self.view_mut(), plain, Par::Seq, stack, Default::default()).ok()?;
        Some(self)
    }

    /// Replaces each of the `columns`, which lie end to end, by L⁻¹ times it.
    pub fn solve_lower(&self, columns: &mut [f64]) {
        if let Some(solved) = self.solve_lower_on_gpu(columns) {
            return columns.copy_from_slice(solved.entries());
        }
        let count = columns.len() / self.rows;
        let columns = MatMut::from_column_major_slice_mut(columns, self.rows, count);
        solve_lower_triangular_in_place(self.view(), columns, Par::Seq);
    }
}
