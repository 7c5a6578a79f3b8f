//! The matrix A of the kernel's slopes between the support vectors and the free vectors, and the
//! products with it that every gradient needs.

use faer::{Mat, MatRef};
use svmcert_common::Kernel;

use crate::points::{is_radial, product, slope};
use crate::refine::{Dual, Support};

#[derive(Debug)]
pub(crate) struct KernelSlopes {
    pub free: usize,
    support: usize,
    /// A, with a column for each free vector. For the linear kernel it is all ones, and left out.
    pub matrix: Option<Mat<f64>>,
    /// Aᵀβ for RBF, whose gradients have a term in the vector itself, and else zeros.
    pub radial_sums: Vec<f64>,
    /// ∇f at each free vector, in the common features.
    pub score_gradients: Mat<f64>,
}

impl KernelSlopes {
    pub fn new(Dual { space, kernel, rows, .. }: &Dual, support: &Support, free: usize) -> Self {
        let Support { positions, beta, points } = support;
        let slopes = (*kernel != Kernel::Linear).then(|| {
            let free = space.select(positions[..free].iter().map(|&at| rows[at].row));
            points.kernel_matrix(&free, *kernel, |input| slope(*kernel, input))
        });
        let (dense, common) = (&points.dense, points.dense.ncols());
        let weighted = weigh(beta, dense.as_ref());
        let mut score_gradients = times(slopes.as_ref().map(Mat::transpose), free, &weighted);
        let radial_sum =
            |i: usize| if is_radial(*kernel) { score_gradients[(i, common)] } else { 0.0 };
        let radial_sums: Vec<f64> = (0..free).map(radial_sum).collect();
        for slot in 0..common {
            let terms = radial_sums.iter().zip(dense.col_as_slice(slot));
            let column = score_gradients.col_as_slice_mut(slot).iter_mut();
            column
                .zip(terms)
                .for_each(|(gradient, (radial_sum, value))| *gradient -= radial_sum * value);
        }
        Self { free, support: beta.len(), matrix: slopes, radial_sums, score_gradients }
    }

    /// A·diag(weights)·[X 1], for the free vectors' common features X.
    pub fn weighted_product(&self, weights: &[f64], dense: &Mat<f64>) -> Mat<f64> {
        times(self.matrix.as_ref().map(Mat::as_ref), self.support, &weigh(weights, dense.as_ref()))
    }

    /// About how many operations one gradient takes.
    pub fn work(&self, Support { points, .. }: &Support) -> usize {
        let depth = if self.matrix.is_some() { self.free } else { 0 };
        let rare = 4 * points.rare.len() * depth.min(1) + 8 * points.rare_features().count();
        self.support * ((depth + 16) * points.dense.ncols() + rare) + 32 * self.free.pow(2)
    }
}

/// diag(weights)·[X 1], on as many rows as there are weights.
fn weigh(weights: &[f64], dense: MatRef<'_, f64>) -> Mat<f64> {
    let mut weighted = Mat::zeros(weights.len(), dense.ncols() + 1);
    for (j, column) in dense.col_iter().enumerate() {
        let values = weighted.col_as_slice_mut(j).iter_mut().zip(weights).zip(column.iter());
        values.for_each(|((value, weight), x)| *value = weight * x);
    }
    weighted.col_as_slice_mut(dense.ncols()).copy_from_slice(weights);
    weighted
}

/// The product with a matrix of `rows` rows, which is all ones if it is absent.
fn times(left: Option<MatRef<'_, f64>>, rows: usize, right: &Mat<f64>) -> Mat<f64> {
    if let Some(left) = left {
        return product(left, right.as_ref());
    }
    let sums: Vec<f64> = right.col_iter().map(|column| column.sum()).collect();
    Mat::from_fn(rows, sums.len(), |_, j| sums[j])
}
