//! The screens' scores and bounds on the CPU, against exact arithmetic.

use std::sync::Arc;

use svmcert_common::{
    Bounds, Dataset, Evaluator, Kernel, Radii, Region, Score, Settings, SparseRows,
};

use super::bounds::{exact_score, for_cases};
use super::oracle::is_below;
use super::problems::Random;
use crate::Query;
use crate::algebra::simd::Packs;
use crate::bound::screen::kernel::KernelScreen;
use crate::bound::screen::linear::LinearScreen;
use crate::bound::screen::{Screen, outer_boxes};
use crate::kernel::{Exp, Shape};
use crate::property::PairFlip;

#[test]
fn the_screen_is_sound() {
    for_cases(0..6000, 30, |case| {
        let boxes = &mut std::iter::once(case.bounds.clone());
        let bounds =
            KernelScreen::new(case.evaluator).unwrap().bound(case.evaluator, &case.scores, boxes);
        case.check_net("screen", bounds[0][0])
    });
}

#[test]
fn the_screens_scores_enclose_the_exact_ones() {
    let mut certain = 0;
    for seed in 32000..35000 {
        let (model, Bounds { low: point, .. }) = Random::new(seed).problem();
        let evaluator = &Evaluator::new(Arc::clone(&model), point.len());
        let exact = exact_score(evaluator, &model, &point);
        let data =
            &Dataset::unlabelled(point.len(), SparseRows::from_dense([point]).unwrap()).unwrap();
        let screened = KernelScreen::new(evaluator).unwrap().scores(evaluator, data, &[0]);
        let linear =
            LinearScreen::new(evaluator).map(|screen| screen.scores(evaluator, data, &[0]));
        for scores in screened.into_iter().chain(linear.unwrap_or_default()) {
            let Score { value, error } = scores[0];
            if (value + error).is_finite() && (value - error).is_finite() {
                let is_above = is_below((value - error).next_down(), &exact);
                assert!(
                    is_above && is_below(-(value + error).next_up(), &-exact.clone()),
                    "seed {seed}"
                );
                certain += usize::from(value.abs() > error);
            }
        }
    }
    assert!(certain > 2000, "{certain}");
}

#[test]
fn the_linear_screen_is_sound() {
    for_cases(26000..31000, 8, |case| {
        let Some(screen) = LinearScreen::new(case.evaluator) else { return false };
        let (evaluator, scores) = (case.evaluator, &case.scores);
        let whole = screen.bound(evaluator, scores, &mut std::iter::once(case.bounds.clone()));
        // The same box as a domain, around a sample that is zero where the box allows it.
        let Bounds { low, high } = &case.bounds;
        let mut point = vec![0.0; low.len()];
        case.bounds.clamp(&mut point);
        let eps = 2.0 * low.iter().zip(high).map(|(low, high)| high - low).fold(0.0, f64::max);
        let data =
            &Dataset::unlabelled(low.len(), SparseRows::from_dense([point]).unwrap()).unwrap();
        let region = &Region { domain: Some(case.bounds.clone()), ..Region::default() };
        let (radii, settings) = (&Radii::new(vec![eps]).unwrap(), &Settings::default());
        let query = Query { data, property: Default::default(), region, radii, settings };
        let corrected = screen.bound_regions(evaluator, scores, query, &[(0, eps)]);
        case.check_net("whole box", whole[0][0]) & case.check_net("corrected", corrected[0][0])
    });
}

#[test]
fn sparse_corrections_give_the_bound_of_the_whole_box() {
    let mut random = Random::new(31000);
    for _ in 0..300 {
        let (classes, features) = (random.pick(&[2, 3, 5]), random.pick(&[1, 7, 40]));
        let evaluator =
            &Evaluator::new(random.model(Kernel::Linear, classes, 12, features), features);
        let Some(screen) = LinearScreen::new(evaluator) else { continue };
        let mut point =
            |_| random.vector(features).into_iter().map(|x| x.max(0.0)).collect::<Vec<_>>();
        let points = SparseRows::from_dense((0..4).map(&mut point)).unwrap();
        let (data, scale) = (&Dataset::unlabelled(features, points).unwrap(), point(0));
        let domain = Bounds { low: vec![0.0; features], high: vec![1.0; features] };
        let region = &Region {
            scale: random.pick(&[true, false]).then_some(scale),
            domain: random.pick(&[true, false]).then_some(domain),
            ..Region::default()
        };
        let (radii, settings) = (&Radii::new(vec![0.0]).unwrap(), &Settings::default());
        let (query, scores) = (
            Query { data, property: Default::default(), region, radii, settings },
            &PairFlip::signed_scores(evaluator.model(), random.pick(&[0, classes - 1])),
        );
        let tasks = [(0, 0.3), (1, 0.01), (2, 0.3), (3, 0.0)];
        let whole = screen.bound(evaluator, scores, &mut outer_boxes(evaluator, query, &tasks));
        let corrected = screen.bound_regions(evaluator, scores, query, &tasks);
        for (whole, corrected) in whole.concat().into_iter().zip(corrected.concat()) {
            assert!((whole.get() - corrected.get()).abs() < 1e-9, "{whole:?} and {corrected:?}");
        }
    }
}

#[test]
fn exp_near_a_point_covers_its_whole_error() {
    let mut random = Random::new(36000);
    for _ in 0..5000 {
        let z = random.signed() * random.pick(&[1.0, 30.0, 800.0]);
        let error = random.between(0.0, 1.0) * random.pick(&[1e-6, 1.0, 2.0, 2000.0]);
        let (_, (value, slope)) = Exp.near(pulp::Scalar.splat(z), pulp::Scalar.splat(error));
        let most = (z + error).exp() * (1.0 - 1e-12);
        assert!(value.sum() >= most && slope.sum() >= most, "{z} ± {error}");
    }
}
