//! The subgradient method's steps, and its state as it moves between devices.

use std::sync::Arc;

use svmcert_common::{Bounds, Evaluator, Kernel, Method, Settings};

use super::{KERNELS, with_gpu};
use crate::Gpu;
use crate::algebra::Algebra;
use crate::bound::subgradient::Sdver;
use crate::objective::SharedModel;
use crate::tests::bounds::objective;
use crate::tests::problems::Random;
use crate::tests::runs::Run;
use crate::workspace::Workspace;

/// Each device in turn continues from the last one's checkpoint, up to its step.
type Legs<'a> = [(Option<&'a Arc<Gpu>>, u64)];

/// The ascent on a pair that can be lost, and its number of steps.
fn ascend(
    kernel: Kernel,
    [terms, features]: [usize; 2],
    rates: [f64; 2],
    legs: &Legs,
) -> (Sdver, u64) {
    let mut random = Random::new(1);
    let evaluator = Evaluator::new(random.model(kernel, 2, terms, features), features);
    let low = random.vector(features);
    let bounds = Bounds { high: low.iter().map(|x| x + 0.4).collect(), low };
    let (sign, shared) = ([-1.0, 1.0][evaluator.predict(&bounds.low)], SharedModel::new(evaluator));
    let objective = objective(&shared, sign, &bounds);
    let (mut sdver, mut steps) = (Sdver::new(), 0);
    for &(gpu, max_steps) in legs {
        sdver = postcard::from_bytes(&postcard::to_stdvec(&sdver).unwrap()).unwrap();
        let algebra = Algebra::new(gpu.cloned());
        let (settings, work) =
            (Settings { max_steps, rates, ..Settings::default() }, &mut Workspace::new(&algebra));
        while sdver.has_steps_left(&settings)
            && !sdver.advance(&objective, &bounds, f64::INFINITY, &settings, work)
        {}
        steps += work.spent.steps;
    }
    (sdver, steps)
}

/// Every multiplier and moment, as a checkpoint holds them.
fn state(sdver: &Sdver) -> Vec<f32> {
    let bytes = postcard::to_stdvec(sdver).unwrap();
    let layers: [Vec<[[f32; 8]; 6]>; 2] = postcard::take_from_bytes(&bytes).unwrap().0;
    layers.concat().concat().concat()
}

/// Sums in another order ca flip a choice between two ends, so a few values may differ. The CPU
/// begins, since some of the first subgradients are only rounding, which Adam blows up.
#[test]
#[ignore = "needs a driver"]
fn steps_are_the_cpus_and_continue_them() {
    with_gpu(|gpu| {
        // A linear pair has one term, whose subgradient is soon nothing but rounding.
        for kernel in KERNELS.into_iter().filter(|&kernel| kernel != Kernel::Linear) {
            let run = |legs: &Legs| ascend(kernel, [400, 37], [0.03; 2], legs);
            let expected = state(&run(&[(None, 20)]).0);
            for legs in
                [&[(None, 5), (Some(gpu), 20)][..], &[(None, 5), (Some(gpu), 9), (None, 20)]]
            {
                let (sdver, steps) = run(legs);
                let is_near = |(a, b): &(f32, &f32)| (a - *b).abs() <= 1e-3 * b.abs() + 1e-9;
                let near = state(&sdver).into_iter().zip(&expected).filter(is_near).count();
                assert!(
                    100 * near >= 98 * expected.len(),
                    "{kernel:?}: {near} of {}",
                    expected.len()
                );
                assert_eq!(steps, 20);
            }
        }
    });
}

#[test]
#[ignore = "needs a driver"]
fn the_bound_rises_as_far_as_the_cpus() {
    with_gpu(|gpu| {
        for kernel in KERNELS {
            let best = |gpu| ascend(kernel, [14, 5], [0.03, 1e-6], &[(gpu, 600)]).0.best.get();
            let (found, expected) = (best(Some(gpu)), best(None));
            assert!(
                (found - expected).abs() < 0.01 * expected.abs(),
                "{kernel:?}: {found} {expected}"
            );
        }
    });
}

#[test]
#[ignore = "needs a driver"]
fn a_zero_subgradient_ends_a_launch() {
    with_gpu(|gpu| {
        let constant = Kernel::Polynomial { gamma: 1.0, coef0: 1.0, degree: 0 };
        assert_eq!(ascend(constant, [14, 5], [0.03; 2], &[(Some(gpu), 100)]).1, 1);
    });
}

#[test]
#[ignore = "needs a driver"]
fn an_interrupted_run_repeats_an_uninterrupted_one() {
    with_gpu(|gpu| {
        let mut random = Random::new(9);
        let model = random.model(Kernel::Rbf { gamma: 1.0 }, 3, 12, 3);
        let points: Vec<_> = (0..4).map(|_| random.vector(3)).collect();
        let mut run = Run::new(model, &points, &[0.05, 0.3]);
        run.settings = Settings { method: Method::Subgradient, max_steps: 200, ..run.settings };
        run.gpu = Some(Arc::clone(gpu));
        let (interrupted, stops) = run.findings_with_stops();
        assert!(interrupted == run.findings() && stops > 0);
    });
}
