//! The gradient of one quantity with respect to every training feature.
//!
//! For the score at x, solve [K 1; 1ᵀ 0] [p; p₀] = [k_F(x); 1], with p zero outside F. Then
//!
//! ∂f(x)/∂sᵢ = βᵢ ∇₁k(sᵢ, x) − βᵢ Σⱼ pⱼ ∇₁k(sᵢ, sⱼ) − pᵢ ∇f(sᵢ).
//!
//! The sum is one matrix product. The result is handed out a feature at a time, and features that
//! neither x nor a support vector has are zero and skipped, so wide data needs no wide matrix.

use faer::Mat;
use rayon::prelude::*;
use svmcert_common::{SparseRow, SparseRows};

use crate::coupling::Coupling;
use crate::points::{Entry, dot, is_radial, slope};
use crate::refine::Dual;
use crate::solution::Support;
use crate::system::System;

/// The numbers that the gradients of one batch may hold between them.
const BATCH_VALUES: usize = 1 << 25;

/// The derivatives of a [`crate::Solution`], as products.
#[derive(Debug, Clone, Copy)]
pub struct Jacobian<'a> {
    pub(crate) dual: &'a Dual,
    pub(crate) support: &'a Support,
    pub(crate) system: &'a System,
    pub(crate) coupling: &'a Coupling,
}

/// One quantity's gradient, ready to be read.
#[derive(Debug)]
pub struct Gradient<'a> {
    jacobian: Jacobian<'a>,
    /// p.
    weights: Vec<f64>,
    /// The kernel's slope between x and each support vector.
    slopes: Vec<f64>,
    /// x, in the common features and the rare ones.
    dense: Vec<f64>,
    rare: Vec<Entry>,
}

impl<'a> Jacobian<'a> {
    /// The position in the solution's rows of each value in a gradient's column. All other rows
    /// have no derivative.
    pub fn support(self) -> &'a [usize] {
        &self.support.positions
    }

    /// Reads the gradient of each sample's score with `read`, in parallel. The samples are
    /// [`crate::kernel_inputs`], and come out in order.
    pub fn map_gradients<T: Send + 'a>(
        self,
        samples: &'a SparseRows,
        read: impl Fn(Gradient<'a>) -> T + Sync + 'a,
    ) -> impl Iterator<Item = T> + 'a {
        let points = &self.support.points;
        let batch = (BATCH_VALUES / (points.len() * points.dense.ncols()).max(1)).clamp(1, 128);
        let batch = batch.min(points.block());
        (0..samples.len()).step_by(batch).flat_map(move |start| {
            let rows = (start..samples.len().min(start + batch)).map(|at| samples.row(at));
            let gradients = self.of_scores(&rows.collect::<Vec<_>>());
            gradients.into_par_iter().map(&read).collect::<Vec<_>>()
        })
    }

    /// The gradient of the score at one of the [`crate::kernel_inputs`].
    pub fn gradient(self, sample: SparseRow<'_>) -> Gradient<'a> {
        self.of_scores(&[sample]).remove(0)
    }

    fn of_scores(self, samples: &[SparseRow<'_>]) -> Vec<Gradient<'a>> {
        let (kernel, points) = (self.dual.kernel, self.dual.space.points(samples));
        let inputs = self.support.points.against(&points, kernel, |input| input);
        let values =
            Mat::from_fn(self.coupling.free, samples.len(), |i, j| kernel.value(inputs[(i, j)]));
        let gradient = |(at, (weights, _)): (usize, (Vec<f64>, f64))| Gradient {
            jacobian: self,
            weights,
            slopes: inputs.col_as_slice(at).iter().map(|&input| slope(kernel, input)).collect(),
            dense: points.dense.row(at).iter().copied().collect(),
            rare: points.rare.iter().filter(|entry| entry.row as usize == at).copied().collect(),
        };
        self.system.solve(&values, 1.0).into_iter().enumerate().map(gradient).collect()
    }

    /// The gradient of one free vector's β.
    pub(crate) fn of_coefficient(self, vector: usize) -> Gradient<'a> {
        let (weights, _) = self.system.solve_one(|i| f64::from(i == vector), 0.0);
        let (rows, common) = self.support.points.dense.shape();
        let (slopes, dense) = (vec![0.0; rows], vec![0.0; common]);
        Gradient { jacobian: self, weights, slopes, dense, rare: Vec::new() }
    }
}

impl Gradient<'_> {
    /// Calls `visit` with each of the user's features that can have a derivative, the derivatives
    /// by that feature of the [`Jacobian::support`], and the one by that feature of x itself.
    pub fn for_each_feature(&self, mut visit: impl FnMut(usize, &[f64], f64)) {
        let Jacobian { dual, support: Support { beta, points, .. }, coupling, .. } = self.jacobian;
        let (weights, common) = (&self.weights, &dual.space.common);
        let radial = f64::from(is_radial(dual.kernel));
        let mut spread = coupling.spread(weights, &points.dense);
        // RBF's gradients have a term in the vector itself.
        let own_terms = spread.col_as_slice(common.len()).iter().zip(&self.slopes);
        let own_terms: Vec<f64> = own_terms.map(|(sum, slope)| radial * (sum - slope)).collect();
        let shares: Vec<f64> = beta.iter().zip(&self.slopes).map(|(b, slope)| b * slope).collect();
        let pull = radial * shares.iter().sum::<f64>();

        let mut finish = |feature, x: f64, values: &[f64], normals: &[f64], column: &mut [f64]| {
            let (source, scale) = dual.space.features.source(feature);
            let terms = beta.iter().zip(&self.slopes).zip(own_terms.iter().zip(values));
            for (sum, ((beta, slope), (own, value))) in column.iter_mut().zip(terms) {
                *sum = scale * beta * (slope * x + own * value - *sum);
            }
            let free = column.iter_mut().zip(weights.iter().zip(normals));
            free.for_each(|(sum, (weight, normal))| *sum -= scale * weight * normal);
            visit(source, column, scale * (dot(&shares, values) - pull * x));
        };
        for (slot, &feature) in common.iter().enumerate() {
            let (values, normals) =
                (points.dense.col_as_slice(slot), coupling.normals.col_as_slice(slot));
            finish(feature, self.dense[slot], values, normals, spread.col_as_slice_mut(slot));
        }

        let x = |feature: u32| {
            let found = self.rare.binary_search_by_key(&feature, |entry| entry.feature);
            found.map_or(0.0, |at| self.rare[at].value)
        };
        let shared = points.rare_features().map(|entries| (entries[0].feature, entries));
        let alone = self.rare.iter().map(|own| (own.feature, points.rare_feature(own.feature)));
        let (mut values, mut column) = (vec![0.0; beta.len()], vec![0.0; beta.len()]);
        let mut normals = vec![0.0; coupling.free];
        for (feature, entries) in shared.chain(alone.filter(|(_, entries)| entries.is_empty())) {
            coupling.spread_rare(weights, entries, &mut column);
            coupling.rare_normals(beta, entries, &mut normals);
            entries.iter().for_each(|entry| values[entry.row as usize] = entry.value);
            finish(feature, x(feature), &values, &normals, &mut column);
            entries.iter().for_each(|entry| values[entry.row as usize] = 0.0);
        }
    }

    /// The sum of the derivatives' sizes: the most that the quantity moves for each unit of noise.
    pub fn size(&self) -> f64 {
        let mut size = 0.0;
        self.for_each_feature(|_, column, _| size += absolute_sum(column));
        size
    }
}

pub(crate) fn absolute_sum(values: &[f64]) -> f64 {
    faer::ColRef::from_slice(values).norm_l1()
}
