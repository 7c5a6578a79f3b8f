//! Chooses multipliers for one quadratic, and has them checked.

use svmcert_common::rounding::ErrorBound;

use super::cholesky::CholeskyBound;
use super::form::QuadraticForm;
use super::multipliers::SdpRelaxation;
use super::quadratic::Quadratic;
use super::wide;
use crate::algebra::Matrix;
use crate::bound::Multipliers;
use crate::domain::UnitSet;
use crate::ridge::Ridge;
use crate::workspace::Workspace;

/// A quadratic with its matrix formed or, where that would be too large, with its D and Dᵀ·slopes.
#[derive(Debug)]
pub enum Minorant<'a, 'w> {
    Formed(QuadraticForm<'w>),
    Factored(&'a Quadratic, &'a Matrix<'w>, Vec<f64>),
}

/// Multipliers, and what they show.
pub struct DualPoint<'w> {
    pub multipliers: Multipliers,
    pub cholesky: CholeskyBound<'w>,
    /// D in the space of the terms, if the factorisation was there.
    pub reduced: Option<Matrix<'w>>,
}

impl<'w> Minorant<'_, 'w> {
    /// The minorant of g, from one of the sum of its terms.
    pub fn of(ridge: &Ridge<'_>, mut form: QuadraticForm<'w>) -> Self {
        if ridge.factor.denominator().is_some() {
            form.clear_denominator(&ridge.anchor);
        }
        Self::Formed(form)
    }

    /// The constant, the linear part and the error.
    pub fn parts(&self) -> (f64, &[f64], ErrorBound) {
        match self {
            Self::Formed(form) => (form.constant, &form.linear, form.error),
            Self::Factored(quadratic, _, linear) => (quadratic.constant, linear, quadratic.error),
        }
    }

    /// None if the multipliers do not make the quadratic convex.
    fn check(
        &self,
        multipliers: Multipliers,
        set: &dyn UnitSet,
        work: &mut Workspace<'_>,
    ) -> Option<DualPoint<'w>> {
        let (cholesky, reduced) = match self {
            Self::Formed(form) => {
                (CholeskyBound::new(form.clone().with(&multipliers, set), work)?, None)
            }
            Self::Factored(quadratic, directions, _) => {
                let (small, reduced) =
                    wide::reduce(quadratic, directions, (&multipliers, set), work)?;
                (CholeskyBound::new(small.form(&reduced, work), work)?, Some(reduced))
            }
        };
        Some(DualPoint { multipliers, cholesky, reduced })
    }

    /// The best multipliers that a few factorisations find. Each is raised from the relaxation's,
    /// in proportion to how strongly its feature is tied to the others, or to its cost in a ball.
    pub fn solve(
        &self,
        relaxation: &mut SdpRelaxation,
        (quadratic, ridge): (&Quadratic, &Ridge<'_>),
        goal: f64,
        work: &mut Workspace<'_>,
    ) -> Option<DualPoint<'w>> {
        let set = &*ridge.frame.set;
        let shares = set.as_ball().map_or_else(
            || {
                let couplings = quadratic.couplings(ridge);
                let (n, total) =
                    (couplings.len() as f64, couplings.iter().sum::<f64>() + f64::MIN_POSITIVE);
                couplings.iter().map(|own| 0.1 / n + 0.9 * own / total).collect()
            },
            |ball| {
                let total = set.largest_squares(&ball.costs);
                ball.costs.iter().map(|cost| cost / total).collect::<Vec<f64>>()
            },
        );
        let value = |dual: &DualPoint<'_>| dual.cholesky.bound.get();
        let mut best = None;
        for is_retry in [false, true] {
            if is_retry {
                relaxation.improve(self, set, [goal, 0.001], work);
            }
            // Raising ν by a total of δ costs at most δ, and much less where yⱼ = ±1.
            let slack = (relaxation.value - goal).abs() + self.parts().2.get();
            let attempt = |tries: i32| {
                let (shift, mut raised) =
                    (0.5 * slack * 4.0_f64.powi(tries), relaxation.multipliers.clone());
                raised.squares.iter_mut().zip(&shares).for_each(|(nu, share)| *nu += shift * share);
                if work.timed_out() { None } else { self.check(raised, set, work) }
            };
            let found = (0..4).find_map(attempt);
            best = [best, found].into_iter().flatten().max_by(|a, b| value(a).total_cmp(&value(b)));
            if best.as_ref().is_some_and(|best| value(best) > goal || relaxation.value <= goal) {
                break;
            }
        }
        best
    }
}
