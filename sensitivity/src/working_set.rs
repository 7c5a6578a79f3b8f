//! Solves the dual on the rows near the margin, to f64 precision.
//!
//! SMO steps, on two rows at a time, find the active set cheaply, so that one factorisation usually
//! finishes the job. Where they are too slow, an active-set method takes over, a row at a time.

use std::collections::HashMap;

use faer::Mat;

use crate::Hypothesis;
use crate::kkt::{FlatDirection, KktSystem};

/// The most SMO steps, as a multiple of the number of rows.
const SWEEPS: usize = 50;
/// The operations after which no further factorisation starts, beyond the first few.
const FACTORING_WORK: f64 = 2e12;
const FEWEST_FACTORISATIONS: usize = 16;

#[derive(Debug)]
pub(crate) struct WorkingSet {
    pub kernel: Mat<f64>,
    /// Its diagonal, which is slow to read in place.
    pub diagonal: Vec<f64>,
    pub beta: Vec<f64>,
    /// The lowest and the highest value of each β.
    pub ends: Vec<[f64; 2]>,
    /// A number that equal rows share.
    pub duplicate_ids: Vec<u32>,
    /// y − Σβk, which is the bias for a free vector.
    pub residuals: Vec<f64>,
    /// Σβ over all rows, which a file's rounding moves from zero.
    pub imbalance: f64,
    /// How closely the optimality conditions must hold.
    pub tolerance: f64,
}

/// The free rows and their system, or else what fails and on which rows.
pub(crate) type Factorisation = Result<(Vec<usize>, KktSystem), (Hypothesis, Vec<usize>)>;

impl WorkingSet {
    /// Solves the dual, and gives its bias.
    pub fn solve(&mut self) -> (f64, Factorisation) {
        let rows = self.beta.len();
        for _ in 0..SWEEPS * rows {
            if !self.smo_step() {
                break;
            }
        }
        self.merge_duplicates();
        let (mut entering, mut work) = (None, 0.0);
        for step in 0..FEWEST_FACTORISATIONS + 10 * rows {
            let is_free = |&row: &usize| self.is_free(row);
            let free: Vec<usize> = (0..rows).filter(is_free).chain(entering.take()).collect();
            work += (free.len() as f64).powi(3) / 3.0;
            if step >= FEWEST_FACTORISATIONS && work > FACTORING_WORK {
                break;
            } else if free.is_empty() {
                if self.smo_step() {
                    continue;
                }
                return self.fail(Hypothesis::NoFreeVector, free);
            }
            match KktSystem::factor(&self.kernel, &free) {
                Ok(system) => {
                    let (change, bias) =
                        system.solve_one(|i| self.residuals[free[i]], -self.imbalance);
                    if self.advance(&free, &change, 1.0) < 1.0 {
                        continue;
                    }
                    entering = self.worst_at_a_bound(bias);
                    if entering.is_none() {
                        return (bias, Ok((free, system)));
                    }
                }
                Err(flat) if self.is_optimal() => return self.fail_singular(&free, &flat),
                Err(FlatDirection { mut direction, .. }) => {
                    let gain: f64 =
                        free.iter().zip(&direction).map(|(&row, z)| self.residuals[row] * z).sum();
                    direction.iter_mut().for_each(|z| *z *= gain.signum());
                    if self.advance(&free, &direction, f64::INFINITY).is_infinite() {
                        break;
                    }
                }
            }
        }
        self.fail(Hypothesis::NotSettled, Vec::new())
    }

    /// Leaves one free row among equal ones. Each other would cost a factorisation that fails.
    fn merge_duplicates(&mut self) {
        let mut kept = HashMap::new();
        for row in 0..self.beta.len() {
            let other = kept.entry(self.duplicate_ids[row]).or_insert(row);
            if *other != row && self.is_free(*other) && self.is_free(row) {
                let sign = (self.residuals[row] - self.residuals[*other]).signum();
                self.advance(&[row, *other], &[sign, -sign], f64::INFINITY);
            }
            if self.is_free(row) {
                *other = row;
            }
        }
    }

    fn fail_singular(
        &self,
        free: &[usize],
        FlatDirection { direction, curves_down }: &FlatDirection,
    ) -> (f64, Factorisation) {
        let involved = free.iter().zip(direction).filter(|(_, z)| z.abs() > 1e-6);
        let hypothesis =
            if *curves_down { Hypothesis::NotAMinimum } else { Hypothesis::LinearDependence };
        self.fail(hypothesis, involved.map(|(&row, _)| row).collect())
    }

    /// Gives up. The bias is then the middle of its feasible interval, as in LIBSVM.
    fn fail(&self, hypothesis: Hypothesis, rows: Vec<usize>) -> (f64, Factorisation) {
        let ends = [self.most_rising(), self.most_falling()].into_iter().flatten();
        let ends: Vec<f64> = ends.map(|row| self.residuals[row]).collect();
        (ends.iter().sum::<f64>() / ends.len() as f64, Err((hypothesis, rows)))
    }

    fn is_free(&self, row: usize) -> bool {
        self.can_rise(row) && self.can_fall(row)
    }

    fn can_rise(&self, row: usize) -> bool {
        self.beta[row] < self.ends[row][1]
    }

    fn can_fall(&self, row: usize) -> bool {
        self.beta[row] > self.ends[row][0]
    }

    /// The row with the largest `merit`, if that is above `floor`.
    fn best(&self, floor: f64, merit: impl Fn(usize) -> Option<f64>) -> Option<usize> {
        let (mut best, mut most) = (None, floor);
        for row in 0..self.beta.len() {
            if let Some(merit) = merit(row).filter(|&merit| merit > most) {
                (best, most) = (Some(row), merit);
            }
        }
        best
    }

    fn most_rising(&self) -> Option<usize> {
        self.best(f64::MIN, |row| self.can_rise(row).then(|| self.residuals[row]))
    }

    fn most_falling(&self) -> Option<usize> {
        self.best(f64::MIN, |row| self.can_fall(row).then(|| -self.residuals[row]))
    }

    fn is_optimal(&self) -> bool {
        let ends = self.most_rising().zip(self.most_falling());
        ends.is_none_or(|(up, down)| self.residuals[up] - self.residuals[down] <= self.tolerance)
    }

    /// The row at 0 or C that most violates its optimality condition.
    fn worst_at_a_bound(&self, bias: f64) -> Option<usize> {
        self.best(self.tolerance, |row| match (self.can_rise(row), self.can_fall(row)) {
            (true, false) => Some(self.residuals[row] - bias),
            (false, true) => Some(bias - self.residuals[row]),
            _ => None,
        })
    }

    /// One step of sequential minimal optimisation, unless the dual is solved.
    fn smo_step(&mut self) -> bool {
        let Some(up) = self.most_rising() else { return false };
        let column = self.kernel.col_as_slice(up);
        let gap = |row: usize| self.residuals[up] - self.residuals[row];
        let curvature =
            |row: usize| (column[up] + self.diagonal[row] - 2.0 * column[row]).max(1e-12);
        let gain = |row: usize| {
            (self.can_fall(row) && gap(row) > self.tolerance)
                .then(|| gap(row).powi(2) / curvature(row))
        };
        let Some(down) = self.best(0.0, gain) else { return false };
        let length = gap(down) / curvature(down);
        self.advance(&[up, down], &[1.0, -1.0], length);
        true
    }

    /// Moves along a direction until a β reaches an end, by at most `most`, and says how far.
    fn advance(&mut self, rows: &[usize], direction: &[f64], most: f64) -> f64 {
        let moving = || rows.iter().zip(direction).filter(|(_, z)| **z != 0.0);
        let end = |row: usize, z: f64| self.ends[row][usize::from(z > 0.0)];
        let room = |beta: f64, row: usize, z: f64| (end(row, z) - beta) / z;
        let length = moving().fold(most, |most, (&row, &z)| most.min(room(self.beta[row], row, z)));
        for (&row, &z) in moving().filter(|_| length.is_finite()) {
            let old = self.beta[row];
            let arrives = room(old, row, z) <= length * (1.0 + 1e-12);
            self.beta[row] = if arrives { end(row, z) } else { old + length * z };
            let change = self.beta[row] - old;
            self.imbalance += change;
            let terms = self.residuals.iter_mut().zip(self.kernel.col_as_slice(row));
            terms.for_each(|(residual, value)| *residual -= change * value);
        }
        length
    }
}
