//! The screen's scores and bounds.

use std::sync::Arc;

use svmcert_common::rounding::{LowerBound, TINY};
use svmcert_common::{Bounds, Evaluator, Expansion, Kernel};
use svmcert_cuda::{BoxFacts, PairExpansion, Resident, ScreenModel, VectorFacts};

use super::{KERNELS, with_gpu};
use crate::Gpu;
use crate::algebra::simd::Packs;
use crate::bound::screen::Screen;
use crate::bound::screen::kernel::KernelScreen;
use crate::kernel::Curve;
use crate::kernel::relax::Term;
use crate::tests::bounds::for_cases;
use crate::tests::oracle::{self, is_below, real};
use crate::tests::problems::{Random, build};
use crate::tests::runs::Run;

fn load(gpu: &Arc<Gpu>, evaluator: &Evaluator) -> Box<dyn Screen> {
    KernelScreen::new(evaluator).unwrap().onto(gpu, evaluator)
}

fn bound(
    screen: &dyn Screen,
    evaluator: &Evaluator,
    scores: &[(usize, f64)],
    bounds: &Bounds,
) -> Vec<LowerBound> {
    screen.bound(evaluator, scores, &mut std::iter::once(bounds.clone())).remove(0)
}

#[test]
#[ignore = "needs a driver"]
fn scores_and_bounds_are_sound() {
    with_gpu(|gpu| {
        for_cases(0..800, 30, |case| {
            let (evaluator, point) = (case.evaluator, &case.bounds.low);
            let screen = load(gpu, evaluator);
            assert!(gpu.fault().is_none(), "seed {}: {:?}", case.seed, gpu.fault());
            let model = Arc::new(evaluator.model().clone());
            let data = Run::new(model, std::slice::from_ref(point), &[0.0]).data;
            let score = screen.scores(evaluator, &data, &[0])[0][0];
            if (score.value + score.error).is_finite() {
                let miss = oracle::score(evaluator.model(), 0, point) - real(score.value);
                let is_enclosed = is_below(-score.error, &miss) && is_below(-score.error, &-miss);
                assert!(is_enclosed, "seed {}: {score:?}", case.seed);
            }
            case.check("screen", bound(&*screen, evaluator, &case.scores, &case.bounds)[0])
        });
    });
}

/// The same term many times over makes the f32 sum of the slopes drift one way.
#[test]
#[ignore = "needs a driver"]
fn a_long_sum_is_sound() {
    with_gpu(|gpu| {
        let kernel = Kernel::Polynomial { gamma: 1.0, coef0: 0.0, degree: 1 };
        for weight in [0.1, 0.3, 0.7, 0.9] {
            let (rows, coefficients) = ((0..2000).collect(), vec![weight; 2000]);
            let pair = Expansion { rows, coefficients, bias: 0.0 };
            let evaluator = Evaluator::new(build(kernel, 2, &vec![vec![1.0]; 2000], vec![pair]), 1);
            let bounds = Bounds { low: vec![-1.0], high: vec![1.0] };
            let found = bound(&*load(gpu, &evaluator), &evaluator, &[(0, 1.0)], &bounds)[0].get();
            assert!(is_below(found, &(real(weight) * real(-2000.0))) && found > -2002.0 * weight);
        }
    });
}

/// The runtime's tolerance is usually the larger, so it would hide a missing magnitude from the oracle.
#[test]
#[ignore = "needs a driver"]
fn lines_and_magnitudes_are_the_cpus() {
    with_gpu(|gpu| {
        for curve in KERNELS.map(Curve::of) {
            let model = ScreenModel {
                curve: curve.for_gpu(),
                factor: 1.0,
                argument_error: 0.0,
                features: 1,
                vectors: &[VectorFacts {
                    offset: 0.0,
                    offset_size: 0.0,
                    norm: 0.0,
                    dot_error: 0.0,
                }],
                pairs: &[PairExpansion { rows: &[0], coefficients: &[3.0], bias: 0.0 }],
                own_pairs: 1,
            };
            let resident = Resident::load(gpu, &model, || vec![1.0]).unwrap();
            let mut random = Random::new(0);
            // One end is near zero, where an odd curve changes from concave to convex.
            let mut draw = |_| {
                let radius = 10_f64.powf(random.between(-1.0, 5.0));
                [8.0 * random.signed() + random.pick(&[-radius, radius]), radius].map(|x| x as f32)
            };
            // In the last box, exp nearly overflows.
            let boxes: Vec<_> = (0..255).map(&mut draw).chain([[350.0, 349.0]]).collect();
            let facts = [BoxFacts::default(); 256];
            for sign in [1.0, -1.0] {
                let found = resident.lines(&[(0, sign)], boxes.as_flattened(), &facts).unwrap();
                for (found, [z, r]) in found.into_iter().zip(boxes.iter().map(|b| b.map(f64::from)))
                {
                    let numbers = [3.0 * sign, z - r, z + r, z, z.abs() + r];
                    let [w, low, high, z, size] = numbers.map(|x| pulp::Scalar.splat(x));
                    let term = Term { curve, w, low, high };
                    let (line, magnitude) = term.central_line(sign > 0.0, z, size);
                    let (value, magnitude) = (line.value.sum(), magnitude.sum());
                    assert_eq!(found.magnitude.is_finite(), magnitude.is_finite());
                    let miss = (found.magnitude - magnitude).abs() + (found.value - value).abs();
                    assert!(
                        miss < 1e-13 * magnitude + 2.0 * TINY || !magnitude.is_finite(),
                        "{curve:?} {numbers:?}"
                    );
                }
            }
        }
    });
}

/// Every side spans two tiles, and none is a multiple of anything.
#[test]
#[ignore = "needs a driver"]
fn a_wide_panel_agrees_with_the_cpu_and_with_each_sample_alone() {
    with_gpu(|gpu| {
        for (seed, kernel) in (0..).zip(KERNELS) {
            let mut random = Random::new(seed);
            let model = random.model(kernel, 3, 171, 139);
            let points: Vec<_> = (0..141).map(|_| random.vector(139)).collect();
            let Run { data, region, .. } = Run::new(Arc::clone(&model), &points, &[0.0]);
            let evaluator = Evaluator::new(model, 139);
            let (screen, cpu) = (load(gpu, &evaluator), KernelScreen::new(&evaluator).unwrap());
            let samples: Vec<u32> = (0..141).collect();
            let outer = |&sample: &u32| region.outer(&data, sample, 3e-4 * f64::from(sample));
            let scores = screen.scores(&evaluator, &data, &samples);
            let bounds =
                screen.bound(&evaluator, &[(0, -1.0), (2, 1.0)], &mut samples.iter().map(outer));
            assert_eq!(
                bounds[133],
                bound(&*screen, &evaluator, &[(0, -1.0), (2, 1.0)], &outer(&133))
            );
            for (sample, (scores, bounds)) in samples.iter().zip(scores.iter().zip(bounds)) {
                let exact = evaluator.scores(&data.point(*sample));
                for (found, exact) in scores.iter().zip(&exact) {
                    assert!((found.value - exact.value).abs() <= found.error && found.error < 0.5);
                }
                let expected = bound(&cpu, &evaluator, &[(0, -1.0), (2, 1.0)], &outer(sample));
                for ((found, expected), score) in bounds.iter().zip(expected).zip([0, 2]) {
                    let leeway = 1e-3 * expected.get().abs() + scores[score].error;
                    assert!((found.get() - expected.get()).abs() < leeway, "{kernel:?} {sample}");
                }
            }
        }
    });
}
