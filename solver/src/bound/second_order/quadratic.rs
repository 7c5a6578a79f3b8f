//! A quadratic below g: the sum of the parabolas that touch its terms at one point.
//!
//! Rounding: beyond [`Ridge::error`], every new quantity, and the effect of the arguments' error on
//! the parabolas, is relative to Σ|κᵢ|TᵢZᵢ, where Tᵢ is the term's reach and Zᵢ its size.

use svmcert_common::rounding::ErrorBound;

use crate::algebra::Matrix;
use crate::algebra::simd::dot;
use crate::ridge::{Parabolas, Point, Remainder, Ridge, Terms};
use crate::workspace::Workspace;

/// constant + Σ (slopesᵢ tᵢ + curvatureᵢ tᵢ²) + Σ diagonalⱼ yⱼ², with t = D·y.
#[derive(Debug)]
pub struct Quadratic {
    pub constant: f64,
    pub slopes: Vec<f64>,
    pub curvature: Vec<f64>,
    pub diagonal: Vec<f64>,
    /// How far above g it can be, where the terms' arguments lie in their intervals. This covers
    /// the rounding of [`Self::linear`] and [`Self::matrix`].
    pub error: ErrorBound,
}

impl Quadratic {
    /// `terms` are the ridge's, perhaps on narrower intervals.
    pub fn new(ridge: &Ridge<'_>, terms: &Terms, touch: &Point, work: &mut Workspace<'_>) -> Self {
        work.charge(3 * ridge.step_work);
        let Parabolas { mut at, value, slope: mut slopes, mut curvature } =
            terms.parabolas(ridge.arguments(touch, true));
        ridge.factor.nonlinear_term().into_iter().for_each(|term| curvature[term] = 0.0);
        let Remainder { mut constant, diagonal, rows, curvature: kappa } =
            ridge.factor.remainder(ridge, &slopes);
        // These rows are squares already, about zero.
        at[rows.clone()].fill(0.0);
        curvature[rows].fill(kappa);
        let mut magnitude = 0.0;
        for (i, &kappa) in curvature.iter().enumerate() {
            let offset = at[i] - ridge.origins[i];
            constant += value[i] - (slopes[i] - kappa * offset) * offset;
            slopes[i] -= 2.0 * kappa * offset;
            magnitude += kappa.abs() * (ridge.terms.high[i] - ridge.terms.low[i]) * ridge.sizes[i];
        }
        let error = ridge.error + ErrorBound::double(ridge.roundings, 8.0 * magnitude);
        Self { constant, slopes, curvature, diagonal, error }
    }

    /// The coefficient of each yⱼ, given D.
    pub fn linear(&self, directions: &Matrix<'_>) -> Vec<f64> {
        directions.each_column().map(|column| dot(column, &self.slopes)).collect()
    }

    /// H = Dᵀ diag(curvature) D + diag(diagonal).
    pub fn matrix<'w>(&self, directions: &Matrix<'w>, work: &mut Workspace<'_>) -> Matrix<'w> {
        let (m, n) = (directions.rows, directions.columns);
        work.charge_blocked(n * n * m / 2);
        work.charge(n * (m + n));
        let mut matrix = directions.weighted_gram(&self.curvature);
        matrix.diagonal_mut().zip(&self.diagonal).for_each(|(sum, extra)| *sum += extra);
        matrix
    }
}
