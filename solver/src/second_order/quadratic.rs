//! A quadratic below g: the sum of the parabolas that touch its terms at one point.
//!
//! Rounding: beyond [`Ridge::error`], every new quantity, and the effect of the arguments' error on
//! the parabolas, is relative to Σ|κᵢ|TᵢZᵢ, where Tᵢ is the term's reach and Zᵢ its size.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};
use ndarray::{ArrayView2, CowArray, Ix2};
use svmcert_common::rounding::ErrorBound;

use crate::meter::Meter;
use crate::ridge::{Parabolas, Point, Remainder, Ridge, Terms, rows_of};
use crate::simd::dot;

/// A product of less work is quicker on the CPU than its round trip to a GPU.
const GPU_PRODUCT_WORK: usize = 1_000_000;

/// constant + Σ (slopesᵢ tᵢ + curvatureᵢ tᵢ²) + Σ diagonalⱼ yⱼ², with t = D·y.
#[derive(Debug)]
pub struct Quadratic<'a> {
    pub constant: f64,
    pub slopes: Vec<f64>,
    pub curvature: Vec<f64>,
    pub diagonal: Vec<f64>,
    /// Dᵀ
    pub directions: CowArray<'a, f64, Ix2>,
    /// How far above g it can be, where the terms' arguments lie in their intervals. This covers
    /// the rounding of [`Self::linear`] and [`Self::matrix`].
    pub error: ErrorBound,
}

impl<'a> Quadratic<'a> {
    /// `terms` are the ridge's, perhaps on narrower intervals, and `dense` is its Dᵀ.
    pub fn new(
        ridge: &Ridge,
        terms: &Terms,
        dense: ArrayView2<'a, f64>,
        touch: &Point,
        meter: &mut Meter,
    ) -> Self {
        meter.charge(3 * ridge.step_work());
        let Parabolas { mut at, value, slope: mut slopes, mut curvature } =
            terms.parabolas(ridge.arguments(touch));
        if let Some(bowl) = ridge.bowl.as_ref().filter(|bowl| bowl.is_convex()) {
            curvature[bowl.term] = 0.0;
        }
        let Remainder { mut constant, diagonal, rows, bend } = ridge.remainder(&slopes);
        // These rows are squares already, about zero.
        at[rows.clone()].fill(0.0);
        curvature[rows].fill(bend);
        let mut magnitude = 0.0;
        for (i, &bend) in curvature.iter().enumerate() {
            let offset = at[i] - ridge.origins[i];
            constant += value[i] - (slopes[i] - bend * offset) * offset;
            slopes[i] -= 2.0 * bend * offset;
            magnitude += bend.abs() * (ridge.terms.high[i] - ridge.terms.low[i]) * ridge.sizes[i];
        }
        let error = ridge.error + ErrorBound::double(ridge.roundings, 8.0 * magnitude);
        Self { constant, slopes, curvature, diagonal, directions: dense.into(), error }
    }

    /// Each feature's column of D.
    pub fn columns(&self) -> std::slice::ChunksExact<'_, f64> {
        rows_of(self.directions.view())
    }

    /// The coefficient of each yⱼ.
    pub fn linear(&self) -> Vec<f64> {
        self.columns().map(|column| dot(column, &self.slopes)).collect()
    }

    /// H = Dᵀ diag(curvature) D + diag(diagonal), with both triangles filled.
    pub fn matrix(&self, meter: &mut Meter) -> Mat<f64> {
        let (n, m) = self.directions.dim();
        let gpu = meter.gpu_for(n * n * m / 32, GPU_PRODUCT_WORK);
        let rows = self.directions.as_slice().expect("the layout is standard");
        if let Some(product) = gpu.and_then(|gpu| gpu.rank_update(rows, n, &self.curvature)) {
            charge_product(n, m, meter);
            let mut matrix = MatRef::from_column_major_slice(&product, n, n).to_owned();
            (0..n).for_each(|j| matrix[(j, j)] += self.diagonal[j]);
            return matrix;
        }
        let mut weighted = Vec::with_capacity(n * m);
        for column in self.columns() {
            weighted.extend(column.iter().zip(&self.curvature).map(|(d, bend)| d * bend));
        }
        let left = MatRef::from_row_major_slice(&weighted, n, m);
        let mut matrix = lower_product(left, view(self.directions.view()).transpose(), meter);
        for j in 0..n {
            matrix[(j, j)] += self.diagonal[j];
            (0..j).for_each(|i| matrix[(i, j)] = matrix[(j, i)]);
        }
        matrix
    }
}

/// The lower triangle of a square product.
pub fn lower_product(left: MatRef<'_, f64>, right: MatRef<'_, f64>, meter: &mut Meter) -> Mat<f64> {
    let (n, inner) = left.shape();
    charge_product(n, inner, meter);
    let (full, lower) = (BlockStructure::Rectangular, BlockStructure::TriangularLower);
    let mut product = Mat::zeros(n, n);
    matmul(&mut product, lower, Accum::Replace, left, full, right, full, 1.0, Par::Seq);
    product
}

fn charge_product(n: usize, inner: usize, meter: &mut Meter) {
    meter.charge_blocked(n * n * inner / 2);
    meter.charge(n * (inner + n));
}

/// The same matrix, for faer.
pub fn view(matrix: ArrayView2<'_, f64>) -> MatRef<'_, f64> {
    let values = matrix.to_slice().expect("the layout is standard");
    MatRef::from_row_major_slice(values, matrix.nrows(), matrix.ncols())
}
