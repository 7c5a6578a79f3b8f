//! Moves a quadratic with few terms and many features into the space of its terms, so that no
//! features × features matrix is formed.
//!
//! With multipliers ν, let e = ν + diagonal > 0 and S ≥ Σeⱼ. If LLᵀ ⪰ S·D diag(e)⁻¹Dᵀ, then for each y
//! in [−1, 1]ⁿ there is a ξ in the unit ball with Dy = Lξ and S‖ξ‖² ≤ Σeⱼyⱼ². So the quadratic is at
//! least one in ξ, with L in place of D, S on its diagonal, and the multipliers' largest value
//! taken off its constant. Their linear part is one more term.
//!
//! Rounding: entry (i, k) of the product and of its factorisation is off by at most γₙ₊ₘ√(MᵢᵢMₖₖ), so
//! raising the diagonal by m·γₙ₊ₘ of itself makes LLᵀ dominate (Rump's shift). The new quadratic's
//! products are relative to Σ (|μᵢ| + |κᵢ|‖Lᵢ‖₁)‖Lᵢ‖₁.

use svmcert_common::rounding::{ErrorBound, TINY};

use super::quadratic::Quadratic;
use crate::algebra::Matrix;
use crate::algebra::simd::absolute_sum;
use crate::bound::Multipliers;
use crate::domain::UnitSet;
use crate::workspace::Workspace;

/// The new quadratic and its D, from the old ones. None if the numbers overflow.
pub fn reduce<'w>(
    quadratic: &Quadratic,
    directions: &Matrix<'w>,
    (multipliers, set): (&Multipliers, &dyn UnitSet),
    work: &mut Workspace<'_>,
) -> Option<(Quadratic, Matrix<'w>)> {
    let transposed = directions.transposed_with(&multipliers.slopes);
    let (n, m) = (transposed.rows, transposed.columns);
    let (mut slopes, mut curvature) = (quadratic.slopes.clone(), quadratic.curvature.clone());
    slopes.resize(m, 1.0);
    curvature.resize(m, 0.0);
    let (mut raised, mut stiffness) = (multipliers.clone(), Vec::with_capacity(n));
    for (multiplier, diagonal) in raised.squares.iter_mut().zip(&quadratic.diagonal) {
        *multiplier = multiplier.max(0.001 * diagonal.abs() - diagonal) + TINY;
        stiffness.push(*multiplier + diagonal);
    }
    let (total, mut magnitude) = raised.largest(set);
    magnitude += quadratic.constant.abs() + absolute_sum(&quadratic.diagonal);
    let sum: f64 = stiffness.iter().sum();
    let sum = sum + ErrorBound::double(n + 1, sum).get();

    work.charge_blocked(m * m * n / 2 + m * m * m / 4);
    work.charge(m * (m + n));
    let weights: Vec<f64> = stiffness.iter().map(|stiffness| sum / stiffness).collect();
    let mut gram = transposed.weighted_gram(&weights);
    for entry in gram.diagonal_mut() {
        *entry += ErrorBound::double(m * (n + m + 16), *entry).get() + TINY;
    }
    let (mut directions, mut reaches) = (gram.cholesky()?, vec![0.0; m]);
    for (j, column) in directions.each_column_mut().enumerate() {
        column[..j].fill(0.0);
        reaches.iter_mut().zip(column).for_each(|(reach, entry)| *reach += entry.abs());
    }
    for ((reach, slope), kappa) in reaches.iter().zip(&slopes).zip(&curvature) {
        magnitude += (slope.abs() + (kappa.abs() + TINY) * reach) * reach;
    }
    let reduced = Quadratic {
        constant: quadratic.constant - total,
        slopes,
        curvature,
        diagonal: vec![sum; m],
        error: quadratic.error + ErrorBound::double(n + m + 8, magnitude + sum),
    };
    Some((reduced, directions))
}
