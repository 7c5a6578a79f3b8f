//! Refines a saved solution, which is optimal only to the training tolerance, until it is optimal
//! in f64. Each round solves the dual on the rows nearest the margin, with the others fixed.

use std::sync::Arc;

use rayon::prelude::*;
use svmcert_common::Kernel;

use crate::points::{FeatureSpace, PointMatrix};
use crate::working_set::{Factorisation, WorkingSet};
use crate::{Error, Hypothesis, TrainingRow};

/// The most rounds, each of which adds rows to the working set.
const ROUNDS: usize = 32;
/// The fewest rows at 0 or C that each round takes in.
const NEAREST: usize = 256;

/// One pair's rows and their coefficients.
#[derive(Debug)]
pub(crate) struct Dual {
    pub space: Arc<FeatureSpace>,
    pub kernel: Kernel,
    pub rows: Vec<TrainingRow>,
    pub bias: f64,
}

/// The support vectors, the free ones first.
#[derive(Debug)]
pub(crate) struct Support {
    /// Positions in the solution's rows.
    pub positions: Vec<usize>,
    pub beta: Vec<f64>,
    pub points: PointMatrix,
}

/// A dual whose optimality conditions hold in f64, unless `solved` says why they cannot.
#[derive(Debug)]
pub(crate) struct Refined {
    pub dual: Dual,
    /// By position in the dual's rows.
    pub solved: Factorisation,
    /// How closely the optimality conditions hold.
    pub precision: f64,
    /// The largest change in a training row's score.
    pub moved: f64,
}

/// Σβk over the `(row, β)` terms at each of the training rows, and the largest Σ|βk|.
pub(crate) fn outputs(
    space: &FeatureSpace,
    kernel: Kernel,
    terms: &[(u32, f64)],
    rows: &[u32],
) -> (Vec<f64>, f64) {
    let support = space.select(terms.iter().map(|term| term.0));
    let block = |rows: &[u32]| {
        let points = space.select(rows.iter().copied());
        let values = support.kernel_matrix(&points, kernel, |input| kernel.value(input));
        let add_up = |row: usize| {
            let parts = values.col_as_slice(row).iter().zip(terms).map(|(k, term)| k * term.1);
            parts.fold((0.0, 0.0), |(sum, size), part| (sum + part, size + part.abs()))
        };
        (0..rows.len()).map(add_up).collect::<Vec<_>>()
    };
    let (sums, sizes): (_, Vec<f64>) =
        rows.par_chunks(support.block()).flat_map_iter(block).unzip();
    (sums, sizes.into_iter().fold(0.0, f64::max))
}

/// How far a saved solution can miss its conditions. LIBSVM trains on kernel values in f32, and
/// older versions save the bias to six digits.
pub(crate) fn slack(tolerance: f64, size: f64, bias: f64) -> f64 {
    2.0 * tolerance + 2e-7 * size + 1e-5 * (1.0 + bias.abs())
}

impl Dual {
    pub fn refine(mut self, duplicate_ids: &[u32], tolerance: f64) -> Result<Refined, Error> {
        let all_rows: Vec<usize> = (0..self.rows.len()).collect();
        let terms = self.rows.iter().filter(|row| row.alpha > 0.0).map(|row| (row.row, row.beta()));
        let (mut sums, size) = self.outputs(&terms.collect::<Vec<_>>(), &all_rows);
        if !sums.iter().chain([&size]).all(|sum| sum.is_finite()) {
            return Err(Error::Overflow);
        }
        self.set_margins(&sums);
        self.check_saved(slack(tolerance, size, self.bias), tolerance)?;
        let saved: Vec<f64> = self.rows.iter().map(|row| row.margin).collect();

        let precision = 1e-10 + 1e-14 * size;
        let (mut near, mut far): (Vec<_>, Vec<_>) =
            all_rows.into_iter().partition(|&at| self.rows[at].is_free());
        let (more, mut round) = (NEAREST + near.len() / 8, 0);
        let solved = loop {
            far.sort_by(|&a, &b| self.rows[a].violation().total_cmp(&self.rows[b].violation()));
            near.extend(far.drain(far.len().saturating_sub(more)..));
            let solved = self.solve_near(&near, &far, duplicate_ids, &mut sums, precision);
            round += 1;
            if matches!(solved, Err((Hypothesis::NotSettled, _)))
                || far.iter().all(|&at| self.rows[at].violation() <= precision)
            {
                break solved;
            } else if round == ROUNDS {
                break Err((Hypothesis::NotSettled, Vec::new()));
            }
        };
        let changes = self.rows.iter().zip(saved).map(|(row, saved)| (row.margin - saved).abs());
        Ok(Refined { moved: changes.fold(0.0, f64::max), dual: self, solved, precision })
    }

    /// Solves for the `near` rows with the `far` ones fixed, and brings every margin up to date.
    fn solve_near(
        &mut self,
        near: &[usize],
        far: &[usize],
        duplicate_ids: &[u32],
        sums: &mut [f64],
        tolerance: f64,
    ) -> Factorisation {
        let rows = || near.iter().map(|&at| self.rows[at]);
        let points = self.space.select(rows().map(|row| row.row));
        let ends =
            |row: TrainingRow| if row.sign > 0.0 { [0.0, row.bound] } else { [-row.bound, 0.0] };
        let kernel = points.kernel_matrix(&points, self.kernel, |input| self.kernel.value(input));
        let mut working = WorkingSet {
            diagonal: (0..near.len()).map(|row| kernel[(row, row)]).collect(),
            kernel,
            beta: rows().map(|row| row.beta()).collect(),
            ends: rows().map(ends).collect(),
            duplicate_ids: rows().map(|row| duplicate_ids[row.row as usize]).collect(),
            residuals: near.iter().map(|&at| self.rows[at].sign - sums[at]).collect(),
            imbalance: self.rows.iter().map(TrainingRow::beta).sum(),
            tolerance,
        };
        let (bias, solved) = working.solve();
        let mut changes = Vec::new();
        for ((&at, beta), residual) in near.iter().zip(working.beta).zip(working.residuals) {
            let row = &mut self.rows[at];
            changes.extend((beta != row.beta()).then(|| (row.row, beta - row.beta())));
            (row.alpha, sums[at]) = (beta.abs(), row.sign - residual);
        }
        far.iter().zip(self.outputs(&changes, far).0).for_each(|(&at, change)| sums[at] += change);
        self.bias = bias;
        self.set_margins(sums);
        let place = |rows: Vec<usize>| rows.into_iter().map(|row| near[row]).collect();
        match solved {
            Ok((free, system)) => Ok((place(free), system)),
            Err((hypothesis, rows)) => Err((hypothesis, place(rows))),
        }
    }

    fn outputs(&self, terms: &[(u32, f64)], positions: &[usize]) -> (Vec<f64>, f64) {
        let rows: Vec<u32> = positions.iter().map(|&at| self.rows[at].row).collect();
        outputs(&self.space, self.kernel, terms, &rows)
    }

    fn set_margins(&mut self, sums: &[f64]) {
        for (row, sum) in self.rows.iter_mut().zip(sums) {
            row.margin = row.sign * (sum + self.bias) - 1.0;
        }
    }

    fn check_saved(&self, slack: f64, tolerance: f64) -> Result<(), Error> {
        let worst = self.rows.iter().max_by(|a, b| a.violation().total_cmp(&b.violation()));
        let Some(&TrainingRow { row, alpha, bound, margin, .. }) =
            worst.filter(|r| r.violation() > slack)
        else {
            return Ok(());
        };
        let output = margin + 1.0;
        Err(if margin > 0.0 {
            Error::OutsideMargin { row, output, tolerance }
        } else if alpha == 0.0 {
            Error::ExtraRow { row, output, tolerance }
        } else {
            Error::BelowBound { row, output, alpha, bound, tolerance }
        })
    }
}
