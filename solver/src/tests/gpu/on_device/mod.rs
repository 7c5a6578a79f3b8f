//! The GPU against exact arithmetic, exhaustive search and the CPU.

pub mod algebra;
mod screen;
mod subgradient;

use std::sync::Arc;

use svmcert_common::{Evaluator, Kernel, Rung};

use crate::Gpu;
use crate::algebra::Algebra;
use crate::bound::first_order::{self, Stop};
use crate::bound::second_order;
use crate::kernel::{self, Minorants};
use crate::objective::SharedModel;
use crate::search::attack;
use crate::tests::bounds::{for_cases, higher_orders, objective};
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

/// The attack's, first order's, second order's and third order's algebra is all on the GPU.
#[test]
#[ignore = "needs a driver"]
fn the_ladders_bounds_are_sound() {
    with_gpu(|gpu| {
        for_cases(8000..8400, 15, |case| {
            let (evaluator, algebra) = (case.evaluator, Algebra::new(Some(Arc::clone(gpu))));
            let own = Evaluator::new(Arc::new(evaluator.model().clone()), evaluator.features());
            // Without the vectors there, the GPU gets the dense D.
            let shared = SharedModel::new(own).on(Some(gpu).filter(|_| case.seed % 3 > 0));
            let objective = objective(&shared, case.scores[0].1, &case.bounds);
            let work = &mut Workspace::new(&algebra);
            let minorants = [Minorants::Lines, Minorants::Parabolas][case.seed as usize / 4 % 2];
            let ridge = kernel::ridge(&objective, &case.bounds, minorants, work);
            let low = attack::descend(&ridge, ridge.centre(), 0.0, 20, work);
            let goal = low.value - 1e-3 * low.value.abs();
            let stop = Stop { goal, gap: 0.0, steps: 3, polish: 3 };
            let first = first_order::ascend(&ridge, ridge.centre(), stop, work).bound.lower;
            case.check("first order", ridge.unscale(first));
            let bound = || ridge.unscale(higher_orders(&ridge, low, goal, work).lower);
            second_order::fits(&ridge) && case.check("second order", bound())
        });
    });
}
