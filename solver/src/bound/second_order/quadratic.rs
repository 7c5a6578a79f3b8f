//! A quadratic below g: the sum of the parabolas that touch its terms at one point.
//!
//! Rounding: beyond [`Ridge::error`], every new quantity, and the effect of the arguments' error on
//! the parabolas, is relative to Σ|κᵢ|TᵢZᵢ, where Tᵢ is the term's reach and Zᵢ its size.

use svmcert_common::rounding::ErrorBound;

use super::form::QuadraticForm;
use crate::algebra::simd::dot;
use crate::algebra::{Matrix, SparseGram};
use crate::bound::third_order::Cubic;
use crate::ridge::{Parabolas, Remainder, Ridge, Terms};
use crate::workspace::Workspace;

/// constant + Σ (slopesᵢ tᵢ + curvatureᵢ tᵢ²) + Σ diagonalⱼ yⱼ², with t = D·y.
#[derive(Debug)]
pub struct Quadratic {
    pub constant: f64,
    pub slopes: Vec<f64>,
    pub curvature: Vec<f64>,
    pub diagonal: Vec<f64>,
    /// How far above g it can be, where the terms' arguments lie in their intervals. This covers
    /// the rounding of [`Self::linear`] and [`Self::form`].
    pub error: ErrorBound,
}

impl Quadratic {
    /// `terms` are the ridge's, perhaps on narrower intervals. With a `cubic`, whose point must give
    /// the `contacts`, the quadratic is below g only once the cubic parts are added.
    pub fn new(
        ridge: &Ridge<'_>,
        terms: &Terms,
        contacts: Vec<f64>,
        cubic: Option<&Cubic<'_>>,
        work: &mut Workspace<'_>,
    ) -> Self {
        work.charge(3 * terms.pass_work());
        let mut parabolas = terms.parabolas(contacts);
        let mut magnitude = cubic.map_or(0.0, |cubic| cubic.adjust(ridge, terms, &mut parabolas));
        let Parabolas { mut at, value, slope: mut slopes, mut curvature } = parabolas;
        ridge.factor.nonlinear_term().into_iter().for_each(|term| curvature[term] = 0.0);
        let Remainder { mut constant, diagonal, rows, curvature: kappa } =
            ridge.factor.remainder(ridge, &slopes);
        // These rows are squares already, about zero.
        at[rows.clone()].fill(0.0);
        curvature[rows].fill(kappa);
        for (i, &kappa) in curvature.iter().enumerate() {
            let offset = at[i] - ridge.origins[i];
            constant += value[i] - (slopes[i] - kappa * offset) * offset;
            slopes[i] -= 2.0 * kappa * offset;
            magnitude += kappa.abs() * (ridge.terms.high[i] - ridge.terms.low[i]) * ridge.sizes[i];
        }
        let error = ridge.error + ErrorBound::double(ridge.roundings, 8.0 * magnitude);
        Self { constant, slopes, curvature, diagonal, error }
    }

    /// About how strongly each feature is tied to the others.
    pub fn couplings(&self, ridge: &Ridge<'_>) -> Vec<f64> {
        let widths = ridge.terms.high.iter().zip(&ridge.terms.low).map(|(high, low)| high - low);
        let weights: Vec<f64> =
            widths.zip(&self.curvature).map(|(width, k)| k.abs() * width).collect();
        ridge.slopes.absolute_transposed_times(&weights)
    }

    /// The coefficient of each yⱼ, given D.
    pub fn linear(&self, directions: &Matrix<'_>) -> Vec<f64> {
        directions.each_column().map(|column| dot(column, &self.slopes)).collect()
    }

    /// The same with H = Dᵀ diag(curvature) D + diag(diagonal) formed.
    pub fn form<'w>(&self, directions: &Matrix<'w>, work: &mut Workspace<'_>) -> QuadraticForm<'w> {
        work.charge(dense_work(directions.rows, directions.columns));
        self.with(self.linear(directions), directions.weighted_gram(&self.curvature), self.error)
    }

    /// The same from the sparse vectors in f32, if that is quicker and adds no more than `allowed`
    /// to the error. A GPU that holds the vectors adds none.
    pub fn sparse_form<'w>(
        &self,
        ridge: &Ridge<'_>,
        allowed: f64,
        work: &mut Workspace<'w>,
    ) -> Option<QuadraticForm<'w>> {
        let (slopes, cost) = (&ridge.slopes, SparseGram::work(&ridge.slopes));
        let dense = dense_work(ridge.terms.len(), ridge.dimension());
        let least = cost.min(dense);
        if let Some(matrix) = slopes.weighted_gram_on_gpu(&self.curvature, least, work.algebra) {
            work.charge(least);
            return Some(self.with(slopes.transposed_times(&self.slopes), matrix, self.error));
        }
        let error = (cost < dense)
            .then(|| {
                SparseGram::error(slopes, &self.curvature, |plain| ridge.frame.set.reach(plain))
            })
            .filter(|error| error.get() <= allowed)?;
        work.charge(cost + 3 * ridge.step_work);
        let matrix = ridge.objective.sparse_gram().product(slopes, &self.curvature, work.algebra);
        Some(self.with(slopes.transposed_times(&self.slopes), matrix, self.error + error))
    }

    fn with<'w>(
        &self,
        linear: Vec<f64>,
        mut matrix: Matrix<'w>,
        error: ErrorBound,
    ) -> QuadraticForm<'w> {
        matrix.diagonal_mut().zip(&self.diagonal).for_each(|(sum, extra)| *sum += extra);
        QuadraticForm { constant: self.constant, linear, matrix, error }
    }
}

fn dense_work(terms: usize, features: usize) -> usize {
    features * features * terms / 32 + features * (terms + features) + 500
}
