//! A witness is enough to work its bound out again.

use svmcert_common::rounding::LowerBound;

use super::bounds::{for_cases, workspace};
use crate::bound::first_order::{self, Stop};
use crate::bound::second_order::cholesky::CholeskyBound;
use crate::bound::second_order::{self, quadratic::Quadratic};
use crate::bound::{Bound, Witness};
use crate::kernel;
use crate::search::attack;

fn is_close(found: LowerBound, expected: LowerBound, error: f64) -> bool {
    found == expected || (found.get() - expected.get()).abs() <= error + 1e-6 * expected.get().abs()
}

#[test]
fn a_first_order_witness_gives_its_bound_in_one_step() {
    for_cases(40000..40500, 95, |case| {
        let work = &mut workspace();
        let ridge = kernel::ridge(&case.objective, &case.bounds, work);
        let stop = Stop { goal: f64::INFINITY, gap: 0.0, steps: 10, polish: 10 };
        let Bound { lower, witness } =
            first_order::ascend(&ridge, ridge.centre(), stop, work).bound;
        let Witness::FirstOrder { point, .. } = witness else { panic!("{witness:?}") };
        let again =
            first_order::ascend(&ridge, ridge.point(point), Stop { steps: 1, ..stop }, work);
        is_close(again.bound.lower, lower, ridge.error.get())
    });
}

#[test]
fn a_second_order_witness_gives_its_bound_in_one_factorisation() {
    for_cases(41000..41500, 30, |case| {
        let work = &mut workspace();
        let ridge = kernel::ridge(&case.objective, &case.bounds, work);
        if !second_order::fits(&ridge) || ridge.dimension() > 16 {
            return false;
        }
        let mut low = attack::descend(&ridge, ridge.centre(), 0.0, 20, work);
        let goal = low.value - low.value.abs();
        let Bound { lower, witness } = second_order::bound(&ridge, &mut low, goal, work);
        let Witness::SecondOrder { rounds, .. } = witness else { panic!("{witness:?}") };
        let [round] = &rounds[..] else { return false };
        let quadratic =
            Quadratic::new(&ridge, &ridge.terms, &ridge.point(round.point.clone()), work);
        let directions = ridge.slopes.to_dense(work.algebra);
        let parts = (&quadratic.linear(&directions)[..], quadratic.matrix(&directions, work));
        let again = CholeskyBound::new(&quadratic, parts, &round.multipliers, work);
        assert!(is_close(again.unwrap().bound, lower, quadratic.error.get()), "seed {}", case.seed);
        true
    });
}
