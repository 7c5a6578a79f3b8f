//! Bounds a convex quadratic with one Cholesky factorisation.
//!
//! If H = LLᵀ and Lp = ℓ/2, then c + ℓ·y + yᵀHy = (c − ‖p‖²) + ‖Lᵀy + p‖².
//!
//! Rounding: a factorisation that runs to its end satisfies LLᵀ = H + Δ with
//! |Δ| ≤ γₙ₊₁|L||Lᵀ|, and a triangular solve has the residual γₙ|L||p| (Higham, theorems 10.3 and
//! 8.5). This is the bound behind Rump's shifted test of definiteness. As |y| ≤ 1, both are charged
//! to the constant instead, as γ‖|Lᵀ|1 + |p|‖², so nothing rests on the matrix being definite.

use svmcert_common::rounding::{ErrorBound, LowerBound, TINY, norm_from_squares};

use super::form::QuadraticForm;
use crate::algebra::Matrix;
use crate::algebra::simd::{absolute_sum, dot};
use crate::workspace::Workspace;

/// Shows that g(y) ≥ bound + ‖Lᵀy + p‖² wherever the quadratic is below g.
#[derive(Debug)]
pub struct CholeskyBound<'w> {
    pub bound: LowerBound,
    /// L, in the lower triangle.
    factor: Matrix<'w>,
    /// p
    offset: Vec<f64>,
    /// At least ‖|Lᵀ|1 + |p|‖.
    norm: f64,
}

impl<'w> CholeskyBound<'w> {
    /// None if the quadratic is not convex.
    pub fn new(
        QuadraticForm { constant, linear, matrix, error }: QuadraticForm<'w>,
        work: &mut Workspace<'_>,
    ) -> Option<Self> {
        let n = linear.len();
        work.charge_blocked(n * n * n / 4);
        work.charge(2 * n * n);
        let factor = matrix.cholesky()?;
        let mut offset: Vec<f64> = linear.iter().map(|linear| 0.5 * linear).collect();
        factor.solve_lower(&mut offset);

        let width = |j: usize| absolute_sum(&factor.column(j)[j..]) + offset[j].abs();
        let widths: f64 = (0..n).map(|j| width(j).powi(2)).sum();
        // The last part covers underflow in the n² products, and in the quotients.
        let magnitude = constant.abs() + widths + TINY * n as f64 * (1.0 + widths);
        let error = error + ErrorBound::double(2 * n + 16, magnitude);
        let bound = LowerBound::new(constant - dot(&offset, &offset), error);
        Some(Self { bound, factor, offset, norm: norm_from_squares(widths) })
    }

    /// For each row d of D, the middle and the half-width of an interval that holds
    /// d·y wherever g(y) ≤ `level`.
    ///
    /// Those y lie in the ellipsoid ‖Lᵀy + p‖² ≤ level − bound. If Lx = d, then
    /// d·y = x·(Lᵀy + p) − x·p, and the solve's residual adds at most γₙ‖x‖‖|Lᵀ|1‖.
    pub fn ranges(
        &self,
        directions: &Matrix<'_>,
        level: f64,
        work: &mut Workspace<'_>,
    ) -> Vec<(f64, f64)> {
        let (m, n) = (directions.rows, directions.columns);
        work.charge_blocked(n * n * m * 3 / 4);
        work.charge(2 * n * m);
        let mut solved = directions.transposed();
        self.factor.solve_lower(solved.entries_mut());
        let radius = norm_from_squares((level - self.bound.get()).max(0.0));
        let radius = radius + ErrorBound::double(4 * n + 16, radius + self.norm).get();
        let range =
            |x: &[f64]| (-dot(x, &self.offset), norm_from_squares(dot(x, x)) * radius + TINY);
        solved.each_column().map(range).collect()
    }
}
