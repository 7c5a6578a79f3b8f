//! The GPU against exact arithmetic, exhaustive search and the CPU.

mod screen;
mod subgradient;

use std::sync::Arc;

use svmcert_common::{Kernel, Rung};

use crate::Gpu;
use crate::algebra::Algebra;
use crate::bound::second_order;
use crate::search::attack;
use crate::tests::bounds::{for_cases, higher_orders};
use crate::tests::problems::Random;
use crate::tests::verdicts::{checked_verdicts, random_run};
use crate::workspace::Workspace;

const KERNELS: [Kernel; 6] = [
    Kernel::Linear,
    Kernel::Polynomial { gamma: 0.1, coef0: 0.5, degree: 2 },
    Kernel::Polynomial { gamma: 0.1, coef0: -0.2, degree: 3 },
    Kernel::Polynomial { gamma: 0.1, coef0: 0.1, degree: 5 },
    Kernel::Sigmoid { gamma: 0.2, coef0: -0.3 },
    Kernel::Rbf { gamma: 0.03 },
];

/// Runs a test, and asserts that the CPU never had to take over.
fn with_gpu(test: impl FnOnce(&Arc<Gpu>)) {
    let mut gpu = Gpu::open(0).unwrap_or_else(|error| panic!("{error}"));
    gpu.is_eager = true;
    let (calls, gpu) = (gpu.calls(), Arc::new(gpu));
    test(&gpu);
    assert!(gpu.fault().is_none() && gpu.calls() > calls, "{:?}", gpu.fault());
}

#[test]
#[ignore = "needs a driver"]
fn verdicts_are_those_of_exhaustive_search_and_the_cpu() {
    with_gpu(|gpu| {
        let mut rungs = Vec::new();
        for seed in 0..40 {
            let mut run = random_run(seed);
            let expected = checked_verdicts(&run);
            run.gpu = Some(Arc::clone(gpu));
            for (found, expected) in checked_verdicts(&run).into_iter().zip(expected) {
                assert_eq!(found.0, expected.0, "seed {seed}");
                rungs.push(found.1);
            }
        }
        assert!(rungs.contains(&Rung::Screen) && rungs.contains(&Rung::SecondOrder));
    });
}

/// Its sums are of small whole numbers, so they are exact.
#[test]
#[ignore = "needs a driver"]
fn second_order_products_are_exact_across_tiles() {
    with_gpu(|gpu| {
        let (side, depth, mut random) = (261, 37, Random::new(0));
        let mut whole = |count| (0..count).map(|_| (99.0 * random.signed()).round()).collect();
        let (rows, weights): (Vec<f64>, Vec<f64>) = (whole(side * depth), whole(depth));
        let entry = |row: usize, k: usize| rows[row * depth + k];
        let expected =
            |at| (0..depth).map(|k| entry(at / side, k) * weights[k] * entry(at % side, k)).sum();
        let expected: Vec<f64> = (0..side * side).map(expected).collect();
        assert_eq!(gpu.rank_update(&rows, side, &weights).unwrap(), expected);
    });
}

#[test]
#[ignore = "needs a driver"]
fn second_order_bounds_are_sound() {
    with_gpu(|gpu| {
        for_cases(8000..8400, 15, |case| {
            let algebra = Algebra::new(Some(Arc::clone(gpu)));
            let work = &mut Workspace::new(&algebra);
            let ridge = case.ridge();
            let low = attack::descend(&ridge, ridge.centre(), 0.0, 20, work);
            let goal = low.value - 1e-3 * low.value.abs();
            let bound = || ridge.unscale(higher_orders(&ridge, low, goal, work).lower);
            second_order::fits(&ridge) && case.check("second order", bound())
        });
    });
}
