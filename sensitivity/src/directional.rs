//! How the whole solution moves when the training rows move in one direction.

use rayon::prelude::*;
use svmcert_common::{Invalid, SparseRows};

use crate::points::{is_radial, slope};
use crate::{Category, Error, Jacobian};

/// Derivatives along a direction. The lists follow the solution's rows.
#[derive(Debug, Clone, PartialEq)]
pub struct DirectionalDerivatives {
    /// Of each α.
    pub alpha: Vec<f64>,
    /// Of the bias.
    pub bias: f64,
    /// Of each margin. [`crate::TrainingRow::multipliers`] turns one into those of g and ψ.
    pub margins: Vec<f64>,
    /// The multiple of the direction at which a row would first change its category.
    pub holds_until: f64,
}

impl Jacobian<'_> {
    /// The product with a direction, which has a row for each training row, in the user's units.
    pub fn directional(self, direction: &SparseRows) -> Result<DirectionalDerivatives, Error> {
        let (space, rows) = (&self.dual.space, &self.dual.rows);
        Invalid::check_count("rows in the direction", space.rows.len(), direction.len())?;
        let moves = space.scaling.push_forward(direction)?;
        let free = &self.support.positions[..self.kernel_slopes.free];
        let score_rates = self.score_rates(&moves, free, &[]);
        let (beta, bias) = self.system.solve_one(|i| -score_rates[i], 0.0);

        let (mut alpha, mut margins) = (vec![0.0; rows.len()], vec![0.0; rows.len()]);
        free.iter().zip(&beta).for_each(|(&at, beta)| alpha[at] = rows[at].sign * beta);
        let fixed: Vec<_> =
            (0..rows.len()).filter(|&at| rows[at].category != Category::A).collect();
        for (&at, rate) in fixed.iter().zip(self.score_rates(&moves, &fixed, &beta)) {
            margins[at] = rows[at].sign * (rate + bias);
        }
        let until = |at: usize| match rows[at].category {
            Category::A if alpha[at] > 0.0 => (rows[at].bound - rows[at].alpha) / alpha[at],
            Category::A => rows[at].alpha / alpha[at].abs(),
            _ if rows[at].margin * margins[at] < 0.0 => -rows[at].margin / margins[at],
            _ => f64::INFINITY,
        };
        let holds_until = (0..rows.len()).map(until).fold(f64::INFINITY, f64::min);
        Ok(DirectionalDerivatives { alpha, bias, margins, holds_until })
    }

    /// The rate of Σβk at some of the rows, when all rows move and the first β change at `rates`.
    fn score_rates(self, moves: &SparseRows, positions: &[usize], rates: &[f64]) -> Vec<f64> {
        let (space, kernel, support) = (&self.dual.space, self.dual.kernel, self.support);
        let numbers =
            |at: &[usize]| at.iter().map(|&at| self.dual.rows[at].row).collect::<Vec<_>>();
        let directions = |rows: &[u32]| {
            space.directions(&rows.iter().map(|&row| moves.row(row as usize)).collect::<Vec<_>>())
        };
        let radial = f64::from(is_radial(kernel));
        let support_moves = directions(&numbers(&support.positions));
        let support_own = support.points.paired_dots(&support_moves);
        let block = |rows: &[u32]| {
            let (points, moves) = (space.select(rows.iter().copied()), directions(rows));
            let inputs = support.points.kernel_matrix(&points, kernel, |input| input);
            let crossed = support_moves.dots(&points) + support.points.dots(&moves);
            let rate = |(j, own): (usize, f64)| {
                let inputs = inputs.col_as_slice(j);
                let moved = support.beta.iter().enumerate().map(|(i, beta)| {
                    let input_rate = crossed[(i, j)] - radial * (support_own[i] + own);
                    beta * slope(kernel, inputs[i]) * input_rate
                });
                let reweighted =
                    rates.iter().zip(inputs).map(|(rate, &at)| rate * kernel.value(at));
                moved.chain(reweighted).sum::<f64>()
            };
            points.paired_dots(&moves).into_iter().enumerate().map(rate).collect::<Vec<_>>()
        };
        numbers(positions).par_chunks(support.points.block()).flat_map_iter(block).collect()
    }
}
