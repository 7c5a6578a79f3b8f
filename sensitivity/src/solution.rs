//! One pair's refined solution, its rows' categories, and whether it is differentiable.

use rayon::prelude::*;
use svmcert_common::{SparseRow, SparseRows};

use crate::kernel_slopes::KernelSlopes;
use crate::kkt::KktSystem;
use crate::points::dot;
use crate::refine::{Dual, Refined, Support};
use crate::{Category, Hypothesis, Jacobian, NotDifferentiable, TrainingRow};

/// An α this close to 0 or C, as a share of the largest α, counts as equal to it.
const AT_BOUND: f64 = 1e-10;

/// One pair's solution. A positive score is for its first class.
#[derive(Debug)]
pub struct PairSolution {
    pub(crate) dual: Dual,
    pub(crate) support: Support,
    moved: f64,
    factors: Result<(KktSystem, KernelSlopes), NotDifferentiable>,
}

impl PairSolution {
    pub(crate) fn new(
        Refined { mut dual, solved, precision, moved }: Refined,
        duplicate_ids: &[u32],
    ) -> Self {
        for row in &mut dual.rows {
            row.category = match row.alpha {
                _ if row.is_free() || row.margin.abs() <= 10.0 * precision => Category::A,
                0.0 => Category::B,
                _ => Category::C,
            };
        }
        let failure = diagnose(&dual.rows, solved.as_ref().err(), duplicate_ids);
        let (mut positions, system) = match (solved, failure) {
            (Ok((free, system)), None) => (free, Ok(system)),
            (_, failure) => (Vec::new(), Err(failure.expect("an unsolved dual has a failure"))),
        };
        let free = positions.len();
        let is_left = |row: &TrainingRow| row.alpha > 0.0 && (system.is_err() || !row.is_free());
        positions.extend((0..dual.rows.len()).filter(|&at| is_left(&dual.rows[at])));
        let rows = || positions.iter().map(|&at| &dual.rows[at]);
        let (beta, points) =
            (rows().map(TrainingRow::beta).collect(), dual.space.select(rows().map(|row| row.row)));
        let support = Support { positions, beta, points };
        let factors = system.map(|system| (system, KernelSlopes::new(&dual, &support, free)));
        Self { dual, support, moved, factors }
    }

    /// The rows of the pair's two classes that have a weight, ascending.
    pub fn rows(&self) -> &[TrainingRow] {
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
    pub fn jacobian(&self) -> Result<Jacobian<'_>, &NotDifferentiable> {
        let (dual, support) = (&self.dual, &self.support);
        self.factors.as_ref().map(|(system, kernel_slopes)| Jacobian {
            dual,
            support,
            system,
            kernel_slopes,
        })
    }

    /// The score of each of the [`crate::kernel_inputs`].
    pub fn scores(&self, samples: &SparseRows) -> Vec<f64> {
        let (Dual { space, kernel, bias, .. }, support) = (&self.dual, &self.support);
        let block = |samples: &[SparseRow<'_>]| {
            let values = support
                .points
                .kernel_matrix(&space.points(samples), *kernel, |input| kernel.value(input));
            (0..samples.len()).map(move |at| dot(values.col_as_slice(at), &support.beta) + bias)
        };
        let samples: Vec<_> = samples.iter().collect();
        samples.par_chunks(support.points.block()).flat_map_iter(block).collect()
    }
}

/// The simplest reason why the solution is not differentiable, if there is one.
fn diagnose(
    rows: &[TrainingRow],
    unsolved: Option<&(Hypothesis, Vec<usize>)>,
    duplicate_ids: &[u32],
) -> Option<NotDifferentiable> {
    let near = AT_BOUND * rows.iter().fold(0.0, |most: f64, row| most.max(row.alpha));
    let is_inside =
        |row: &&TrainingRow| row.alpha.min(row.bound - row.alpha) > near.min(row.bound * 1e-6);
    let mut on_margin: Vec<&TrainingRow> =
        rows.iter().filter(|row| row.category == Category::A).collect();
    let at_a_bound: Vec<u32> = on_margin.iter().filter(|r| !is_inside(r)).map(|r| r.row).collect();

    on_margin.sort_by_key(|row| duplicate_ids[row.row as usize]);
    let sets =
        on_margin.chunk_by(|a, b| duplicate_ids[a.row as usize] == duplicate_ids[b.row as usize]);
    let mut sets: Vec<_> = sets.filter(|set| set.len() > 1).collect();
    sets.sort_by_key(|set| set[0].row);

    let (hypothesis, rows) = match unsolved {
        Some((Hypothesis::NotSettled, _)) => (Hypothesis::NotSettled, Vec::new()),
        _ if !sets.is_empty() => {
            (Hypothesis::DuplicateRows, sets.concat().iter().map(|row| row.row).collect())
        }
        _ if at_a_bound.len() == on_margin.len() => (Hypothesis::NoFreeVector, at_a_bound),
        Some((hypothesis, positions)) => {
            let mut named: Vec<u32> = positions.iter().map(|&at| rows[at].row).collect();
            named.sort();
            (*hypothesis, named)
        }
        None if at_a_bound.is_empty() => return None,
        None => (Hypothesis::StrictComplementarity, at_a_bound),
    };
    Some(NotDifferentiable { hypothesis, rows })
}
