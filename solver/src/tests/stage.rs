//! The first stage's scores and bounds on the CPU, against exact arithmetic.

use std::sync::Arc;

use svmcert_common::{
    Bounds, Dataset, Evaluator, Kernel, Radii, Region, Score, Settings, SparseRows,
};

use super::bounds::{exact_score, for_cases};
use super::oracle::is_below;
use super::problems::Random;
use crate::Query;
use crate::curve::{Exp, Shape};
use crate::planes::Planes;
use crate::screen::Screen;
use crate::simd::Packs;
use crate::stage::{Stage, outer_boxes};

#[test]
fn the_screen_is_sound() {
    for_cases(0..3000, 30, |case| {
        let boxes = std::iter::once(case.bounds.clone());
        let bounds =
            Screen::new(case.evaluator).unwrap().bound(case.evaluator, case.upset.loser, boxes);
        case.check_net("screen", bounds[0][0])
    });
}

#[test]
fn the_first_stages_scores_enclose_the_exact_ones() {
    let mut certain = 0;
    for seed in 32000..35000 {
        let (model, Bounds { low: point, .. }) = Random::new(seed).problem();
        let evaluator = &Evaluator::new(Arc::clone(&model), point.len());
        let exact = exact_score(evaluator, &model, &point);
        let data =
            &Dataset::unlabelled(point.len(), SparseRows::from_dense([point]).unwrap()).unwrap();
        let screened = Screen::new(evaluator).unwrap().scores(evaluator, data, &[0]);
        let linear = Planes::new(evaluator).map(|planes| planes.scores(evaluator, data, &[0]));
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
fn the_linear_first_stage_is_sound() {
    for_cases(26000..31000, 8, |case| {
        let Some(planes) = Planes::new(case.evaluator) else { return false };
        let (evaluator, class) = (case.evaluator, case.upset.loser);
        let whole = planes.bound(evaluator, class, &mut std::iter::once(case.bounds.clone()));
        // The same box as a domain, around a sample that is zero where the box allows it.
        let Bounds { low, high } = &case.bounds;
        let mut point = vec![0.0; low.len()];
        case.bounds.clamp(&mut point);
        let eps = 2.0 * low.iter().zip(high).map(|(low, high)| high - low).fold(0.0, f64::max);
        let data =
            &Dataset::unlabelled(low.len(), SparseRows::from_dense([point]).unwrap()).unwrap();
        let region = &Region { domain: Some(case.bounds.clone()), ..Region::default() };
        let (radii, settings) = (&Radii::new(vec![eps]).unwrap(), &Settings::default());
        let query = Query { data, region, radii, settings };
        let corrected = planes.bound_regions(evaluator, class, query, &[(0, eps)]);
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
        let Some(planes) = Planes::new(evaluator) else { continue };
        let mut point =
            |_| random.vector(features).into_iter().map(|x| x.max(0.0)).collect::<Vec<_>>();
        let points = SparseRows::from_dense((0..4).map(&mut point)).unwrap();
        let (data, scale) = (&Dataset::unlabelled(features, points).unwrap(), point(0));
        let domain = Bounds { low: vec![0.0; features], high: vec![1.0; features] };
        let region = &Region {
            scale: random.pick(&[true, false]).then_some(scale),
            domain: random.pick(&[true, false]).then_some(domain),
            boxes: None,
        };
        let (radii, settings) = (&Radii::new(vec![0.0]).unwrap(), &Settings::default());
        let (query, class) =
            (Query { data, region, radii, settings }, random.pick(&[0, classes - 1]));
        let tasks = [(0, 0.3), (1, 0.01), (2, 0.3), (3, 0.0)];
        let whole = planes.bound(evaluator, class, &mut outer_boxes(evaluator, query, &tasks));
        let corrected = planes.bound_regions(evaluator, class, query, &tasks);
        for (whole, corrected) in whole.concat().into_iter().zip(corrected.concat()) {
            assert!((whole.get() - corrected.get()).abs() < 1e-9, "{whole:?} and {corrected:?}");
        }
    }
}

#[test]
fn exp_near_a_point_covers_its_whole_doubt() {
    let mut random = Random::new(36000);
    for _ in 0..5000 {
        let z = random.signed() * random.pick(&[1.0, 30.0, 800.0]);
        let doubt = random.between(0.0, 1.0) * random.pick(&[1e-6, 1.0, 2.0, 2000.0]);
        let (_, (value, slope)) = Exp.near(pulp::Scalar.splat(z), pulp::Scalar.splat(doubt));
        let most = (z + doubt).exp() * (1.0 - 1e-12);
        assert!(value.sum() >= most && slope.sum() >= most, "{z} ± {doubt}");
    }
}
