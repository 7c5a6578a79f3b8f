//! The kernel's slopes A between the support vectors and the free ones, as products.

use faer::{Mat, MatRef};
use svmcert_common::Kernel;

use crate::points::{is_radial, product, slope};
use crate::refine::Dual;
use crate::solution::Support;

#[derive(Debug)]
pub(crate) struct Coupling {
    pub free: usize,
    support: usize,
    /// A, with a column for each free vector. For the linear kernel it is all ones, and left out.
    pub slopes: Option<Mat<f64>>,
    /// Aᵀβ for RBF, whose gradients have a term in the vector itself, and else zeros.
    pub pulls: Vec<f64>,
    /// ∇f at each free vector, in the common features.
    pub normals: Mat<f64>,
}

impl Coupling {
    pub fn new(Dual { space, kernel, rows, .. }: &Dual, support: &Support, free: usize) -> Self {
        let Support { positions, beta, points } = support;
        let slopes = (*kernel != Kernel::Linear).then(|| {
            let free = space.select(positions[..free].iter().map(|&at| rows[at].row));
            points.against(&free, *kernel, |input| slope(*kernel, input))
        });
        let (dense, common) = (&points.dense, points.dense.ncols());
        let weighted = weigh(beta, dense.as_ref());
        let mut normals = times(slopes.as_ref().map(Mat::transpose), free, &weighted);
        let pull = |i: usize| if is_radial(*kernel) { normals[(i, common)] } else { 0.0 };
        let pulls: Vec<f64> = (0..free).map(pull).collect();
        for slot in 0..common {
            let terms = pulls.iter().zip(dense.col_as_slice(slot));
            let column = normals.col_as_slice_mut(slot).iter_mut();
            column.zip(terms).for_each(|(normal, (pull, value))| *normal -= pull * value);
        }
        Self { free, support: beta.len(), slopes, pulls, normals }
    }

    /// A·diag(weights)·[X 1], for the free vectors' common features X.
    pub fn spread(&self, weights: &[f64], dense: &Mat<f64>) -> Mat<f64> {
        times(self.slopes.as_ref().map(Mat::as_ref), self.support, &weigh(weights, dense.as_ref()))
    }

    /// About how many operations one gradient takes.
    pub fn work(&self, Support { points, .. }: &Support) -> usize {
        let depth = if self.slopes.is_some() { self.free } else { 0 };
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
