//! One pair's refined solution, its rows' categories, and whether it is differentiable.

use rayon::prelude::*;
use svmcert_common::{SparseRow, SparseRows};

use crate::coupling::Coupling;
use crate::points::{Points, dot};
use crate::refine::{Dual, Refined};
use crate::system::System;
use crate::{Failure, Hypothesis, Jacobian};

/// An α this close to an end, as a share of the largest α, is at that end.
const AT_AN_END: f64 = 1e-10;

/// Where a training row lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Category {
    /// On the margin: y·f = 1.
    A,
    /// Beyond it, with α = 0.
    B,
    /// Inside it or misclassified, with α = C.
    C,
}

impl Category {
    /// The letter.
    pub fn name(self) -> &'static str {
        ["A", "B", "C"][self as usize]
    }
}

/// A training row's part in one pair's solution.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Row {
    /// Its position in the training set.
    pub row: u32,
    /// y, which is 1 for the pair's first class and −1 for its second.
    pub sign: f64,
    /// α.
    pub alpha: f64,
    /// Its own C.
    pub bound: f64,
    /// y·f − 1, which is g − ψ.
    pub margin: f64,
    /// Where it lies.
    pub category: Category,
}

impl Row {
    /// The multipliers g of α ≥ 0 and ψ of α ≤ C, from the margin. Its rate gives their rates.
    pub fn multipliers(&self, margin: f64) -> [f64; 2] {
        match self.category {
            Category::A => [0.0, 0.0],
            Category::B => [margin, 0.0],
            Category::C => [0.0, -margin],
        }
    }

    pub(crate) fn beta(&self) -> f64 {
        self.sign * self.alpha
    }

    pub(crate) fn is_free(&self) -> bool {
        0.0 < self.alpha && self.alpha < self.bound
    }

    /// How far it is from meeting its optimality condition. Negative where it has room to spare.
    pub(crate) fn violation(&self) -> f64 {
        match self.alpha {
            0.0 => -self.margin,
            _ if self.is_free() => self.margin.abs(),
            _ => self.margin,
        }
    }
}

/// The support vectors, the free ones first.
#[derive(Debug)]
pub(crate) struct Support {
    /// Positions in the solution's rows.
    pub positions: Vec<usize>,
    pub beta: Vec<f64>,
    pub points: Points,
}

/// One pair's solution. A positive score is for its first class.
#[derive(Debug)]
pub struct Solution {
    pub(crate) dual: Dual,
    pub(crate) support: Support,
    moved: f64,
    factors: Result<(System, Coupling), Failure>,
}

impl Solution {
    pub(crate) fn new(
        Refined { mut dual, settled, precision, moved }: Refined,
        twins: &[u32],
    ) -> Self {
        for row in &mut dual.rows {
            row.category = match row.alpha {
                _ if row.is_free() || row.margin.abs() <= 10.0 * precision => Category::A,
                0.0 => Category::B,
                _ => Category::C,
            };
        }
        let failure = diagnose(&dual.rows, settled.as_ref().err(), twins);
        let (mut positions, system) = match (settled, failure) {
            (Ok((free, system)), None) => (free, Ok(system)),
            (_, failure) => (Vec::new(), Err(failure.expect("an unsettled dual has a failure"))),
        };
        let free = positions.len();
        let is_left = |row: &Row| row.alpha > 0.0 && (system.is_err() || !row.is_free());
        positions.extend((0..dual.rows.len()).filter(|&at| is_left(&dual.rows[at])));
        let rows = || positions.iter().map(|&at| &dual.rows[at]);
        let (beta, points) =
            (rows().map(Row::beta).collect(), dual.space.select(rows().map(|row| row.row)));
        let support = Support { positions, beta, points };
        let factors = system.map(|system| (system, Coupling::new(&dual, &support, free)));
        Self { dual, support, moved, factors }
    }

    /// The rows of the pair's two classes that have a weight, ascending.
    pub fn rows(&self) -> &[Row] {
        &self.dual.rows
    }

    /// The score's constant term b.
    pub fn bias(&self) -> f64 {
        self.dual.bias
    }

    /// The most that refinement moved a training row's score from the saved model's.
    pub fn moved(&self) -> f64 {
        self.moved
    }

    /// The derivatives, or why there are none.
    pub fn jacobian(&self) -> Result<Jacobian<'_>, &Failure> {
        let (dual, support) = (&self.dual, &self.support);
        self.factors.as_ref().map(|(system, coupling)| Jacobian { dual, support, system, coupling })
    }

    /// The score of each of the [`crate::kernel_inputs`].
    pub fn scores(&self, samples: &SparseRows) -> Vec<f64> {
        let (Dual { space, kernel, bias, .. }, support) = (&self.dual, &self.support);
        let block = |samples: &[SparseRow<'_>]| {
            let values = support
                .points
                .against(&space.points(samples), *kernel, |input| kernel.value(input));
            (0..samples.len()).map(move |at| dot(values.col_as_slice(at), &support.beta) + bias)
        };
        let samples: Vec<_> = samples.iter().collect();
        samples.par_chunks(support.points.block()).flat_map_iter(block).collect()
    }
}

/// The plainest reason why the solution is not differentiable, if there is one.
fn diagnose(
    rows: &[Row],
    unsettled: Option<&(Hypothesis, Vec<usize>)>,
    twins: &[u32],
) -> Option<Failure> {
    let near = AT_AN_END * rows.iter().fold(0.0, |most: f64, row| most.max(row.alpha));
    let is_inside = |row: &&Row| row.alpha.min(row.bound - row.alpha) > near.min(row.bound * 1e-6);
    let mut on_margin: Vec<&Row> = rows.iter().filter(|row| row.category == Category::A).collect();
    let at_an_end: Vec<u32> = on_margin.iter().filter(|r| !is_inside(r)).map(|r| r.row).collect();

    on_margin.sort_by_key(|row| twins[row.row as usize]);
    let sets = on_margin.chunk_by(|a, b| twins[a.row as usize] == twins[b.row as usize]);
    let mut sets: Vec<_> = sets.filter(|set| set.len() > 1).collect();
    sets.sort_by_key(|set| set[0].row);

    let (hypothesis, rows) = match unsettled {
        Some((Hypothesis::NotSettled, _)) => (Hypothesis::NotSettled, Vec::new()),
        _ if !sets.is_empty() => {
            (Hypothesis::DuplicateRows, sets.concat().iter().map(|row| row.row).collect())
        }
        _ if at_an_end.len() == on_margin.len() => (Hypothesis::NoFreeVector, at_an_end),
        Some((hypothesis, positions)) => {
            let mut named: Vec<u32> = positions.iter().map(|&at| rows[at].row).collect();
            named.sort();
            (*hypothesis, named)
        }
        None if at_an_end.is_empty() => return None,
        None => (Hypothesis::StrictComplementarity, at_an_end),
    };
    Some(Failure { hypothesis, rows })
}
