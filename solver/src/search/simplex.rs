//! Small zero-sum games, by the simplex method on a dense tableau.
//!
//! These have a few rows and columns and are solved by the thousand, where a general sparse solver
//! spends a hundred times longer on set-up alone. Nothing here is trusted.

const MAX_PIVOTS: usize = 500;
const NEGLIGIBLE: f64 = 1e-13;

/// Both sides' best mixtures, each with sum 1.
#[derive(Debug)]
pub struct Solution {
    pub value: f64,
    /// The minimiser's share of each move.
    pub shares: Vec<f64>,
    /// The maximiser's weight on each component.
    pub weights: Vec<f64>,
}

/// Solves min over mixtures of `moves` of the largest component. None if the numbers are unusable.
pub fn solve(moves: &[Vec<f64>]) -> Option<Solution> {
    // With every payoff moved into [1, 3], the game is: maximise Σx subject to Ax ≤ 1 and x ≥ 0.
    let scale = moves.iter().flatten().fold(0.0, |most: f64, payoff| most.max(payoff.abs()));
    let (columns, rows) = (moves.len(), moves[0].len());
    let width = columns + rows + 1;
    let (mut tableau, mut costs) = (vec![0.0; rows * width], vec![0.0_f64; width]);
    costs[..columns].fill(-1.0);
    for (k, row) in tableau.chunks_exact_mut(width).enumerate() {
        row.iter_mut().zip(moves).for_each(|(entry, payoffs)| *entry = payoffs[k] / scale + 2.0);
        (row[columns + k], row[width - 1]) = (1.0, 1.0);
    }
    let mut basis: Vec<usize> = (columns..columns + rows).collect();
    for _ in 0..MAX_PIVOTS {
        let entering = (0..width - 1).min_by(|&a, &b| costs[a].total_cmp(&costs[b]))?;
        if costs[entering] > -NEGLIGIBLE {
            break;
        }
        let entry = |row: usize, column: usize| tableau[row * width + column];
        let ratio = |&row: &usize| entry(row, width - 1) / entry(row, entering);
        let candidates = (0..rows).filter(|&row| entry(row, entering) > NEGLIGIBLE);
        let leaving = candidates.min_by(|a, b| ratio(a).total_cmp(&ratio(b)))?;
        let pivot: Vec<f64> =
            (0..width).map(|j| entry(leaving, j) / entry(leaving, entering)).collect();
        for row in tableau.chunks_exact_mut(width).chain([&mut costs[..]]) {
            let factor = row[entering];
            row.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
        tableau[leaving * width..][..width].copy_from_slice(&pivot);
        basis[leaving] = entering;
    }
    let mut shares = vec![0.0; width];
    basis.iter().zip(tableau.chunks_exact(width)).for_each(|(&j, row)| shares[j] = row[width - 1]);
    let (shares, weights) = (mixture(&shares[..columns])?, mixture(&costs[columns..width - 1])?);
    Some(Solution { value: (costs[width - 1].recip() - 2.0) * scale, shares, weights })
}

fn mixture(amounts: &[f64]) -> Option<Vec<f64>> {
    let total: f64 = amounts.iter().map(|amount| amount.max(0.0)).sum();
    total.is_normal().then(|| amounts.iter().map(|amount| amount.max(0.0) / total).collect())
}
