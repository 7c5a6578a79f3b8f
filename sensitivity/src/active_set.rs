//! The noise at which a training row would first change its category.
//!
//! Each row has one constraint: a free vector's α must stay between its ends, and any other row's
//! margin must keep its sign. That noise is its slack over its gradient's 1-norm. A gradient for
//! every row would cost thousands of products, so the triangle inequality first bounds every size,
//! and gradients are taken in order of those bounds until no other row can come lower.

use faer::Mat;
use rayon::prelude::*;

use crate::gradient::{CHUNK, absolute_sum};
use crate::points::{PointMatrix, is_radial, slope};
use crate::{Category, Jacobian};

/// The operations that a quick search spends on gradients, if that buys more than the fewest.
const QUICK_WORK: usize = 50_000_000_000;
const FEWEST_GRADIENTS: usize = 32;
/// How many are taken at once.
const BATCH: usize = 4;

/// How many rows' gradients to take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ActiveSetSearch {
    /// As many as a fixed amount of work allows.
    Quick,
    /// As many as the bounds leave open.
    Exact,
}

/// Where the active set would first change, to first order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ActiveSet {
    /// The training row with the smallest noise that was found.
    pub row: u32,
    /// Its category, and the one that it would enter.
    pub change: [Category; 2],
    /// That noise. It is infinite, and the row means nothing, if no noise moves any row.
    pub noise: f64,
    /// No row's noise is below this. It equals `noise` unless a quick search stopped early.
    pub at_least: f64,
}

impl Jacobian<'_> {
    /// Finds the row that would change its category first.
    pub fn active_set(self, search: ActiveSetSearch) -> ActiveSet {
        let rows = &self.dual.rows;
        let slack = |at: usize| match rows[at].category {
            Category::A => rows[at].alpha.min(rows[at].bound - rows[at].alpha),
            _ => rows[at].margin.abs(),
        };
        let floor = |(at, size): (usize, f64)| (slack(at) / size, at);
        let mut queue: Vec<_> = self.size_bounds().into_iter().map(floor).collect();
        queue.sort_by(|a, b| a.0.total_cmp(&b.0));
        let affordable = match search {
            ActiveSetSearch::Quick => {
                (QUICK_WORK / self.kernel_slopes.work(self.support)).max(FEWEST_GRADIENTS)
            }
            ActiveSetSearch::Exact => usize::MAX,
        };

        let (mut noise, mut first, mut taken) = (f64::INFINITY, queue[0].1, 0);
        while taken < affordable && queue.get(taken).is_some_and(|next| next.0 < noise) {
            let batch = &queue[taken..queue.len().min(taken + BATCH)];
            let exact = batch.par_iter().map(|&(_, at)| (slack(at) / self.constraint_size(at), at));
            for (found, at) in exact.collect::<Vec<_>>() {
                if found < noise {
                    (noise, first) = (found, at);
                }
            }
            taken += batch.len();
        }
        let row = rows[first];
        let enters = match row.category {
            Category::A if row.alpha < row.bound - row.alpha => Category::B,
            Category::A => Category::C,
            _ => Category::A,
        };
        let at_least = queue.get(taken).map_or(noise, |next| next.0.min(noise));
        ActiveSet { row: row.row, change: [row.category, enters], noise, at_least }
    }

    /// The size of the gradient of one row's constraint.
    fn constraint_size(self, position: usize) -> f64 {
        let vector = self.support.positions.iter().position(|&at| at == position);
        if let Some(free) = vector.filter(|&vector| vector < self.kernel_slopes.free) {
            return self.of_coefficient(free).size();
        }
        let point = self.dual.space.rows.row(self.dual.rows[position].row as usize);
        // The row is also the point at which the score is taken.
        let gradient = self.gradient(point);
        let mut own: Vec<f64> = gradient.by_sample().into_iter().map(|it| it.1).collect();
        let mut size = 0.0;
        gradient.for_each_chunk(
            #[inline(always)]
            |slot, first, values| {
                size += absolute_sum(values);
                if let Some(vector) = vector.filter(|at| (first..first + CHUNK).contains(at)) {
                    size -= values[vector - first].abs();
                    own[slot] += values[vector - first];
                }
            },
        );
        size + own.iter().map(|value| value.abs()).sum::<f64>()
    }

    /// Each row's position, and a bound on [`Self::constraint_size`].
    fn size_bounds(self) -> Vec<(usize, f64)> {
        let (rows, kernel, count) = (&self.dual.rows, self.dual.kernel, self.kernel_slopes.free);
        let (free, block) = (&self.support.positions[..count], self.support.points.block());
        let bound = GradientBound::new(self);
        let free_bounds: Vec<f64> =
            free.par_chunks(block).flat_map_iter(|part| bound.of(part).0).collect();
        let through_free = |(weights, _): (Vec<f64>, f64)| -> f64 {
            weights.iter().zip(&free_bounds).map(|(weight, bound)| weight.abs() * bound).sum()
        };
        let coefficients = free.par_chunks(block).enumerate().flat_map_iter(|(number, part)| {
            let units = Mat::from_fn(count, part.len(), |i, j| f64::from(i == number * block + j));
            self.system.solve(&units, 0.0).into_iter().map(through_free)
        });
        let fixed: Vec<_> =
            (0..rows.len()).filter(|&at| rows[at].category != Category::A).collect();
        let margins = fixed.par_chunks(block).flat_map_iter(|part| {
            let (own, inputs) = bound.of(part);
            let values = Mat::from_fn(count, part.len(), |i, j| kernel.value(inputs[(i, j)]));
            let solved = self.system.solve(&values, 1.0).into_iter().map(through_free);
            solved.zip(own).map(|(through, own)| through + own)
        });
        let sizes: Vec<f64> = coefficients.chain(margins).collect();
        free.iter().chain(&fixed).copied().zip(sizes).collect()
    }
}

/// Bounds how fast Σβk at a training row moves with noise in all rows, while β is fixed.
struct GradientBound<'a> {
    jacobian: Jacobian<'a>,
    /// Each support vector's 1-norm in the user's units.
    norms: Vec<f64>,
    /// No training row's difference from another has a 1-norm above this times its 2-norm.
    stretch: f64,
}

impl<'a> GradientBound<'a> {
    fn new(jacobian: Jacobian<'a>) -> Self {
        let space = &jacobian.dual.space;
        let squares = (0..space.rows.width() as u32).map(|at| space.scaling.source(at).1.powi(2));
        let stretch = squares.sum::<f64>().sqrt();
        Self { jacobian, norms: Self::norms(jacobian, &jacobian.support.points), stretch }
    }

    fn norms(jacobian: Jacobian<'_>, points: &PointMatrix) -> Vec<f64> {
        let (space, mut norms) = (&jacobian.dual.space, vec![0.0; points.len()]);
        for (slot, &feature) in space.common.iter().enumerate() {
            let (values, scale) =
                (points.dense.col_as_slice(slot), space.scaling.source(feature).1);
            norms.iter_mut().zip(values).for_each(|(norm, value)| *norm += (scale * value).abs());
        }
        for entry in &points.rare {
            norms[entry.row as usize] +=
                (space.scaling.source(entry.feature).1 * entry.value).abs();
        }
        norms
    }

    /// The bound for each of some rows, and the kernel's inputs between the support and them.
    fn of(&self, positions: &[usize]) -> (Vec<f64>, Mat<f64>) {
        let Jacobian { dual, support, .. } = self.jacobian;
        let points = dual.space.select(positions.iter().map(|&at| dual.rows[at].row));
        let inputs = support.points.kernel_matrix(&points, dual.kernel, |input| input);
        let bound = |(j, own): (usize, f64)| -> f64 {
            let terms = support.beta.iter().zip(&self.norms).zip(inputs.col_as_slice(j));
            let term = |((beta, norm), &input): ((&f64, &f64), &f64)| {
                let both = match norm + own {
                    both if is_radial(dual.kernel) => 2.0 * both.min(self.stretch * input.sqrt()),
                    both => both,
                };
                (beta * slope(dual.kernel, input)).abs() * both
            };
            terms.map(term).sum()
        };
        let norms = Self::norms(self.jacobian, &points);
        (norms.into_iter().enumerate().map(bound).collect(), inputs)
    }
}
