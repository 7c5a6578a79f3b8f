//! The adjoint solve that starts each [`Gradient`].

use faer::Mat;
use rayon::prelude::*;
use svmcert_common::{SparseRow, SparseRows};

use crate::points::slope;
use crate::{Gradient, Jacobian};

/// The numbers that the gradients of one batch may hold between them.
const BATCH_VALUES: usize = 1 << 25;

impl<'a> Jacobian<'a> {
    /// Reads the gradient of each sample's score with `read`, in parallel. The samples are
    /// [`crate::kernel_inputs`], and come out in order, a batch at a time.
    pub fn map_gradients<T: Send + 'a>(
        self,
        samples: &'a SparseRows,
        read: impl Fn(Gradient<'a>) -> T + Sync + 'a,
    ) -> impl Iterator<Item = Vec<T>> + 'a {
        let points = &self.support.points;
        let batch = (BATCH_VALUES / (points.len() * points.dense.ncols()).max(1)).clamp(1, 128);
        let batch = batch.min(points.block());
        (0..samples.len()).step_by(batch).map(move |start| {
            let rows = (start..samples.len().min(start + batch)).map(|at| samples.row(at));
            let gradients = self.of_scores(&rows.collect::<Vec<_>>());
            gradients.into_par_iter().map(&read).collect()
        })
    }

    /// The gradient of the score at one of the [`crate::kernel_inputs`].
    pub fn gradient(self, sample: SparseRow<'_>) -> Gradient<'a> {
        self.of_scores(&[sample]).remove(0)
    }

    fn of_scores(self, samples: &[SparseRow<'_>]) -> Vec<Gradient<'a>> {
        let (kernel, points) = (self.dual.kernel, self.dual.space.points(samples));
        let inputs = self.support.points.kernel_matrix(&points, kernel, |input| input);
        let values = Mat::from_fn(self.kernel_slopes.free, samples.len(), |i, j| {
            kernel.value(inputs[(i, j)])
        });
        let gradient = |(at, (weights, _)): (usize, (Vec<f64>, f64))| Gradient {
            jacobian: self,
            weights,
            shares: (inputs.col_as_slice(at).iter().zip(&self.support.beta))
                .map(|(&input, beta)| beta * slope(kernel, input))
                .collect(),
            dense: points.dense.row(at).iter().copied().collect(),
            rare: points.rare.iter().filter(|entry| entry.row as usize == at).copied().collect(),
        };
        self.system.solve(&values, 1.0).into_iter().enumerate().map(gradient).collect()
    }

    /// The gradient of one free vector's β.
    pub(crate) fn of_coefficient(self, vector: usize) -> Gradient<'a> {
        let (weights, _) = self.system.solve_one(|i| f64::from(i == vector), 0.0);
        let (rows, common) = self.support.points.dense.shape();
        let (shares, dense) = (vec![0.0; rows], vec![0.0; common]);
        Gradient { jacobian: self, weights, shares, dense, rare: Vec::new() }
    }
}
