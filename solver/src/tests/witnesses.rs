//! A witness is enough to work its bound out again.

use svmcert_common::rounding::LowerBound;

use super::bounds::{for_cases, higher_orders, workspace};
use crate::bound::first_order::{self, Stop};
use crate::bound::second_order::cholesky::CholeskyBound;
use crate::bound::second_order::dual::Minorant;
use crate::bound::second_order::{self, quadratic::Quadratic};
use crate::bound::{Bound, SecondOrderRound, Witness};
use crate::search::attack;

fn is_close(found: LowerBound, expected: LowerBound, error: f64) -> bool {
    found == expected || (found.get() - expected.get()).abs() <= error + 1e-6 * expected.get().abs()
}

#[test]
fn a_first_order_witness_gives_its_bound_in_one_step() {
    for_cases(40000..40500, 95, |case| {
        let work = &mut workspace();
        let ridge = case.ridge();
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
        let ridge = case.ridge();
        if !second_order::fits(&ridge) || ridge.dimension() > 16 {
            return false;
        }
        let low = attack::descend(&ridge, ridge.centre(), 0.0, 20, work);
        let goal = low.value - low.value.abs();
        let Bound { lower, witness } = higher_orders(&ridge, low, goal, work);
        let Witness::SecondOrder { rounds, .. } = witness else { panic!("{witness:?}") };
        let [round @ SecondOrderRound { cubic: None, .. }] = &rounds[..] else { return false };
        let quadratic = Quadratic::new(&ridge, &ridge.terms, round.contacts.clone(), None, work);
        let dense = quadratic.form(&ridge.slopes.to_dense(work.algebra), work);
        let sparse = quadratic.sparse_form(&ridge, f64::MAX, work);
        let is_found = sparse.into_iter().chain([dense]).any(|form| {
            let Minorant::Formed(form) = Minorant::of(&ridge, form) else { unreachable!() };
            let error = form.error.get();
            let again = CholeskyBound::new(form.with(&round.multipliers, &*ridge.frame.set), work);
            again.is_some_and(|again| is_close(again.bound, lower, error))
        });
        assert!(is_found, "seed {}", case.seed);
        true
    });
}
