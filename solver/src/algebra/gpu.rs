//! Which products and factorisations go to a GPU. Each gives None, with its inputs untouched, if it is
//! too small to pay, too large to fit, or the GPU has failed. The CPU then does it.
//!
//! Rounding: all of it is in f64, and within what the CPU's version is charged.
//!
//! - Sums over [`Columns`] have the CPU's terms in another order.
//! - D is formed as [`Slopes::column`] forms it, and a Gram matrix's entry is a chain of fused
//!   multiply-adds in which one factor has been weighted. So the dense product's bound holds.
//! - The third-order form has 2k + 2n + 5 roundings on its longest path, of the 2k + 4n + 32 charged.
//!   Its lower triangle is mirrored, which is as near the exact form, since that is symmetric.
//! - The factorisation and the solve divide, so Higham's theorems hold as they stand.

use std::sync::{Arc, OnceLock};

use svmcert_common::SparseRows;
use svmcert_cuda::{self as cuda, Gpu, Map, PANEL, Vectors};

use super::{Algebra, Columns, Matrix, Slopes};

/// Vectors stay on the CPU if their dense copy would have more entries than this, or than
/// [`SPARSE`] for each one that is not zero.
const MAX_ENTRIES: usize = 1 << 28;
const SPARSE: usize = 64;

/// The work that a core could do while a GPU answers: 40 µs for the round trip, 10 µs for each launch,
/// transfers at 8 GB/s, and 128 multiply-adds a nanosecond. These are estimates, not measurements.
fn trip(launches: usize, numbers_sent: usize, multiply_adds: usize) -> usize {
    40_000 + 10_000 * launches + numbers_sent + multiply_adds / 128
}

/// A model's vectors, which go to the GPU when the first ridge could use them there.
#[derive(Debug)]
pub struct GpuVectors {
    gpu: Arc<Gpu>,
    uploaded: OnceLock<Option<Arc<Vectors>>>,
}

/// The rows of some [`Columns`], among the vectors on the GPU.
#[derive(Debug)]
pub struct GpuRows {
    vectors: Arc<Vectors>,
    rows: Vec<u32>,
}

impl GpuVectors {
    pub fn new(gpu: &Arc<Gpu>) -> Self {
        Self { gpu: Arc::clone(gpu), uploaded: OnceLock::new() }
    }

    /// Lets `columns` use the GPU. It must hold these `rows` of the model's `vectors`, and then zeros.
    pub fn serve(&self, columns: &mut Columns, vectors: &SparseRows, rows: &[u32]) {
        let (m, n, zeros) = (columns.rows, columns.features(), vectors.len());
        let could_pay = self.gpu.is_eager || m * n * (n / 32 + 1) > trip(1, 0, 0);
        let upload = || {
            let size = (zeros + 1) * n;
            let entries = || {
                let mut dense = vec![0.0; size];
                vectors.iter().zip(dense.chunks_mut(n)).for_each(|(row, to)| row.add_to(1.0, to));
                dense
            };
            let is_dense = (1..=MAX_ENTRIES.min(SPARSE * vectors.entries())).contains(&size);
            is_dense.then(|| Vectors::load(&self.gpu, [zeros + 1, n], entries))?.map(Arc::new)
        };
        if could_pay && let Some(vectors) = self.uploaded.get_or_init(upload) {
            let mut rows = rows.to_vec();
            rows.resize(m, zeros as u32);
            columns.on_gpu = Some(GpuRows { vectors: Arc::clone(vectors), rows });
        }
    }
}

impl GpuRows {
    fn for_work(&self, work: usize, trip: usize) -> Option<&Vectors> {
        (self.vectors.gpu().is_eager || work > trip).then_some(&self.vectors)
    }
}

impl Columns {
    /// [`Vectors::sums`] over these rows, given each column's feature, scale and shift.
    #[inline]
    pub(super) fn sums_on_gpu(
        &self,
        (factors, multiples): (impl Iterator<Item = (usize, f64, f64)>, &[f64]),
        map: Map,
        weights: Option<&[f64]>,
    ) -> Option<Vec<f64>> {
        let (on_gpu, columns) = (self.on_gpu.as_ref()?, Vec::from_iter(factors));
        let (m, n) = (self.rows, columns.len());
        let work = columns.iter().map(|column| self.work(column.0)).sum();
        let slopes = cuda::Slopes { rows: &on_gpu.rows, multiples, columns: &columns };
        let vectors = on_gpu.for_work(work, trip(1, 3 * m + 4 * n, m * n))?;
        vectors.sums(slopes, map, weights.map(|weights| &weights[..m]))
    }
}

impl Slopes<'_> {
    /// Adds to each row's sum the excess of its entries, with each column times its yⱼ.
    #[inline]
    pub(super) fn add_on_gpu(&self, y: &[f64], map: Map, sums: &mut [f64]) -> Option<()> {
        let factors = self.columns().zip(y).map(|((j, scale, shift), y)| (j, scale * y, shift * y));
        let found = self.vectors.sums_on_gpu((factors, &self.multiples), map, None)?;
        sums.iter_mut().zip(found).for_each(|(sum, found)| *sum += found);
        Some(())
    }

    /// Dᵀ diag(weights) D, which would take a core `work`. D is formed only on the GPU.
    pub fn weighted_gram_on_gpu<'w>(
        &self,
        weights: &[f64],
        work: usize,
        algebra: &'w Algebra,
    ) -> Option<Matrix<'w>> {
        let (on_gpu, m, n) = (self.vectors.on_gpu.as_ref()?, self.vectors.rows, self.free.len());
        let vectors = on_gpu.for_work(work, trip(2, 3 * m + 4 * n + n * n, n * n * m / 2))?;
        let (columns, mut gram) = (Vec::from_iter(self.columns()), algebra.matrix(n, n));
        let slopes =
            cuda::Slopes { rows: &on_gpu.rows, multiples: &self.multiples, columns: &columns };
        let given = self.dense_row.as_ref().map(|(row, values)| (*row, &values[..]));
        vectors.weighted_gram((slopes, given), weights, gram.entries_mut())?;
        Some(gram)
    }
}

impl Matrix<'_> {
    pub(super) fn weighted_gram_on_gpu(&self, weights: &[f64]) -> Option<Self> {
        let (m, n) = (self.rows, self.columns);
        let gpu = self.algebra.gpu_for(n * n * m / 32, trip(1, (m + n) * n, n * n * m / 2))?;
        let mut gram = self.algebra.matrix(n, n);
        gpu.weighted_gram((self.entries(), n), weights, gram.entries_mut())?;
        Some(gram)
    }

    pub(super) fn squared_gram_form_on_gpu(
        &self,
        weights: &[f64],
        coefficients: &[f64],
    ) -> Option<Self> {
        let (m, n) = (self.rows, self.columns);
        let trip = trip(3, (m + n) * n, m * n * (2 * m + n / 2));
        let gpu = self.algebra.gpu_for(m * n * (m + n) / 16, trip)?;
        let mut form = self.algebra.matrix(n, n);
        gpu.squared_gram_form(self.entries(), weights, coefficients, form.entries_mut())?;
        Some(form)
    }

    /// The factor, and whether every pivot was positive.
    pub(super) fn cholesky_on_gpu(&self) -> Option<(Self, bool)> {
        let n = self.rows;
        let trip = trip(3 * n.div_ceil(PANEL), 2 * n * n, n * n * n / 6);
        let gpu = self.algebra.gpu_for(n * n * n / 64, trip)?;
        let mut factor = self.algebra.matrix(n, n);
        let is_definite = gpu.cholesky((self.entries(), n), factor.entries_mut())?;
        Some((factor, is_definite))
    }

    pub(super) fn solve_lower_on_gpu(&self, columns: &[f64]) -> Option<Self> {
        let (n, count) = (self.rows, columns.len() / self.rows);
        let trip = trip(2 * n.div_ceil(PANEL), (n + 2 * count) * n, n * n * count / 2);
        let gpu = self.algebra.gpu_for(n * n * count * 3 / 64, trip)?;
        let mut solved = self.algebra.matrix(n, count);
        gpu.solve_lower((self.entries(), n), columns, solved.entries_mut())?;
        Some(solved)
    }
}
