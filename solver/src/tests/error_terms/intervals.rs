//! Ridges, their intervals and the cheap bounds, on problems whose parts differ in size.

use std::sync::Arc;

use svmcert_common::rounding::LowerBound;
use svmcert_common::{Bounds, Dataset, Evaluator, Kernel, Model, Runtime, Score, SparseRows};

use super::{behind, corners, dot, expansion, is_between, is_within, projection, sum};
use crate::bound::first_order::{self, Stop};
use crate::bound::second_order::{diagonal, narrow, quadratic::Quadratic};
use crate::bound::{intervals, linear, monotone, screen};
use crate::kernel::{self, Minorants};
use crate::objective::{Objective, SharedModel};
use crate::ridge::{Ridge, Terms};
use crate::tests::bounds::{exact_score, objective, workspace};
use crate::tests::minorants;
use crate::tests::oracle::{Real, is_below, power, real};
use crate::tests::problems::Random;

/// Problems that take several particular numbers, which few draws have.
fn rare_problems() -> Vec<(Arc<Model>, Bounds)> {
    let interval = |low, high| Bounds { low: vec![low], high: vec![high] };
    let line = |gamma, coef0, s, weight| {
        expansion(Kernel::Polynomial { gamma, coef0, degree: 1 }, &[vec![s]], vec![weight], 0.0)
    };
    // γ times the radius underflows in f64, and the slope in f32. A long vector multiplies each.
    let mut problems = vec![
        (line(1e-200, 0.0, 1e150, 1.0), interval(-1e-130, 0.0)),
        (line(1.0, 0.0, 1e15, 1e-47), interval(-1e15, 0.0)),
    ];
    // coef0 cancels all but the rounding of the product.
    problems.extend([1.0, -1.0].map(|a| (line(1.0, -(0.1 * 0.3), 0.1, a), interval(0.3, 0.3))));
    // Far from the origin, a slope is a small difference of large products.
    let far =
        expansion(Kernel::Rbf { gamma: 0.7 }, &[vec![1e8], vec![1e8 + 1.0]], vec![1.0; 2], 0.0);
    problems.extend([0.1, 0.3, 0.7].map(|r| (Arc::clone(&far), interval(1e8 - r, 1e8 + r))));
    problems
}

/// Runs `is_checked` on uneven problems, and asserts that it holds on at least `percent` of them.
fn for_problems(
    seeds: std::ops::Range<u64>,
    percent: usize,
    mut is_checked: impl FnMut(u64, &Objective<'_>, &Bounds) -> bool,
) {
    let (count, mut checked) = (seeds.clone().count(), 0);
    let drawn = seeds.map(|seed| (seed, Random::new(seed).uneven_problem()));
    for (seed, (model, bounds)) in (0..).zip(rare_problems()).chain(drawn) {
        let shared = SharedModel::new(Evaluator::new(model, bounds.low.len()));
        checked += usize::from(is_checked(seed, &objective(&shared, 1.0, &bounds), &bounds));
    }
    assert!(100 * checked >= percent * count, "only {checked} of {count} were checked");
}

fn unit_cube(ridge: &Ridge<'_>) -> Bounds {
    Bounds { low: vec![-1.0; ridge.dimension()], high: vec![1.0; ridge.dimension()] }
}

/// A support vector's argument at `y`, from the definitions of the kernel and its common factor.
fn exact_argument(ridge: &Ridge<'_>, s: &[f64], y: &[f64]) -> Real {
    let (x, exponent) = minorants::exact_point(ridge, y);
    let entries = s.iter().zip(&x).map(|(&s, x)| (real(s), x));
    match ridge.objective.kernel {
        Kernel::Rbf { gamma } => {
            real(gamma) * (exponent - sum(entries.map(|(s, x)| power(s - x, 2))))
        }
        kernel => {
            let plain = real(kernel.gamma()) * sum(entries.map(|(s, x)| s * x));
            (plain + real(kernel.coef0())) / (real(1.0) + dot(&ridge.anchor, y))
        }
    }
}

#[test]
fn a_ridges_intervals_hold_the_exact_arguments() {
    let mut with_denominator = 0;
    for_problems(55000..58000, 50, |seed, objective, bounds| {
        let ridge = kernel::ridge(objective, bounds, Minorants::Parabolas, &mut workspace());
        if !ridge.error.get().is_finite() {
            return false;
        }
        for y in corners(&unit_cube(&ridge)) {
            // Narrowed to this one point, an interval is all rounding.
            let ranges: Vec<_> = ridge.slopes.times(&y).into_iter().map(|t| (t, 0.0)).collect();
            let mut narrowed = ridge.terms.clone();
            narrow(&ridge, &mut narrowed, &ranges);
            for (i, s) in objective.vectors().enumerate() {
                let exact = exact_argument(&ridge, &s.row.to_dense(bounds.low.len()), &y);
                for Terms { low, high, .. } in [&ridge.terms, &narrowed] {
                    assert!(is_between(low[i], high[i], &exact), "seed {seed}");
                }
            }
        }
        let (least, most) = ridge.factor.scale_range();
        if let Some(denominator) = ridge.factor.denominator() {
            let reach = sum(ridge.anchor.iter().map(|v| real(v.abs())));
            assert!(reach <= real(denominator.reach), "seed {seed}");
            let Kernel::Polynomial { degree, .. } = objective.kernel else { unreachable!() };
            for base in [real(1.0) - &reach, real(1.0) + &reach] {
                assert!(is_between(least, most, &power(base, degree - 2)), "seed {seed}");
            }
            let [low, high] =
                [&ridge.terms.low, &ridge.terms.high].map(|ends| ends[denominator.term]);
            for base in [real(1.0) - &reach, real(1.0) + &reach] {
                assert!(is_between(low, high, &(real(1.0) / base)), "seed {seed}");
            }
            with_denominator += 1;
        }
        for level in [0.3, 1e-320].into_iter().filter(|_| least > 0.0) {
            assert!(is_below(-ridge.scale(level), &(real(-level) / real(least))), "seed {seed}");
        }
        true
    });
    assert!(with_denominator > 50, "{with_denominator}");
}

#[test]
fn cheap_bounds_and_scores_hold_at_any_size() {
    for_problems(58000..61000, 50, |seed, objective, bounds| {
        let (evaluator, work) = (objective.evaluator(), &mut workspace());
        let ridge = kernel::ridge(objective, bounds, Minorants::Lines, work);
        let stop = Stop { goal: f64::INFINITY, gap: 0.0, steps: 3, polish: 3 };
        let first = first_order::ascend(&ridge, ridge.centre(), stop, work).bound.lower;
        let own = match objective.kernel {
            Kernel::Linear => Some(linear::minimum(objective, bounds, work).0),
            _ => intervals::bound(objective, bounds, work),
        };
        let screen = screen::choose(evaluator, None).unwrap();
        let screened = screen.bound(evaluator, &[(0, 1.0)], &mut [bounds.clone()].into_iter());

        let points: Vec<_> = corners(bounds).collect();
        let data = Dataset::unlabelled(bounds.low.len(), SparseRows::from_dense(&points).unwrap());
        let screened_score = screen.scores(evaluator, &data.unwrap(), &[0])[0][0];
        let exact: Vec<Real> =
            points.iter().map(|x| exact_score(evaluator, evaluator.model(), x)).collect();
        let margin = evaluator.tolerance(0, points[0].iter().map(|x| x * x).sum()).get();
        assert!(
            is_within(evaluator.model().replay_score(0, &points[0]), margin, &exact[0]),
            "seed {seed}"
        );
        // The margin is for the runtime's error, so what is left must cover ours.
        let screened_score = Some(screened_score).filter(|score| score.value.is_finite());
        for Score { value, error } in screened_score.into_iter().chain(evaluator.scores(&points[0]))
        {
            assert!(is_within(value, error - 0.999 * margin, &exact[0]), "seed {seed}");
        }
        let least = exact.into_iter().min().unwrap();
        let own = own.map_or(LowerBound::NONE, |bound| bound.lower);
        assert!(is_below(ridge.unscale(first).get(), &least), "first order, seed {seed}");
        assert!(is_below(own.get(), &least), "linear or intervals, seed {seed}");
        if ridge.factor.denominator().is_none() {
            let bound = ridge.unscale(diagonal::bound(&ridge, &ridge.centre(), work).lower);
            assert!(is_below(bound.get(), &least), "diagonal, seed {seed}");
        }
        let net = least - real(margin.min(f64::MAX));
        assert!(is_below(screened[0][0].get(), &net), "screen, seed {seed}");
        first != LowerBound::NONE
    });
}

#[test]
fn parabolas_hold_at_any_size() {
    for_problems(61000..63000, 30, |seed, objective, bounds| {
        let work = &mut workspace();
        let ridge = kernel::ridge(objective, bounds, Minorants::Parabolas, work);
        if ridge.dimension() == 0 || objective.kernel == Kernel::Linear {
            return false;
        }
        let mut points: Vec<_> = corners(&unit_cube(&ridge)).collect();
        points.truncate(2);
        points.push(Random::new(seed).vector(ridge.dimension()));
        let contacts = ridge.arguments(&ridge.point(points[seed as usize % 3].clone()), true);
        let quadratic = Quadratic::new(&ridge, &ridge.terms, contacts, None, work);
        let dense = quadratic.form(&ridge.slopes.to_dense(work.algebra), work);
        let sparse = quadratic.sparse_form(&ridge, f64::MAX, work).filter(|_| seed % 2 == 0);
        minorants::check(&ridge, 1.0, sparse.unwrap_or(dense), &points)
    });
}

#[test]
fn a_slope_whose_sign_is_lost_to_rounding_fixes_no_feature() {
    let (mut random, mut fixed) = (Random::new(63001), 0);
    for _ in 0..300 {
        let (size, work) = (random.pick(&[1.0, 1e17]), &mut workspace());
        let mut weights = [vec![size, -size], random.vector(6)].concat();
        weights.rotate_left(random.pick(&[0, 1, 2, 3, 4]));
        let kernel = Kernel::Polynomial { gamma: 1.0, coef0: 0.0, degree: 1 };
        let is_rising = dot(&weights, &[1.0; 8]) > real(0.0);
        let model = expansion(kernel, &vec![vec![1.0]; 8], weights, 0.0);
        let shared = SharedModel::new(Evaluator::new(model, 1));
        let mut bounds = Bounds { low: vec![0.0], high: vec![1.0] };
        let objective = objective(&shared, 1.0, &bounds);
        let ridge = kernel::ridge(&objective, &bounds, Minorants::Lines, work);
        if monotone::fix(&ridge, LowerBound::NONE, 0.0, &mut bounds, work).is_some() {
            assert_eq!(bounds.high[0] == 0.0, is_rising);
            fixed += 1;
        }
    }
    assert!(fixed > 100, "{fixed}");
}

#[test]
fn a_high_level_fixes_no_feature_at_the_wrong_end() {
    for_problems(65000..69000, 1, |seed, objective, bounds| {
        let (evaluator, work) = (objective.evaluator(), &mut workspace());
        let ridge = kernel::ridge(objective, bounds, Minorants::Parabolas, work);
        let stop = Stop { goal: f64::INFINITY, gap: 0.0, steps: 1, polish: 1 };
        let floor = first_order::ascend(&ridge, ridge.centre(), stop, work).bound.lower;
        let level = ridge.error.get() * 10_f64.powf(Random::new(seed).between(14.0, 32.0));
        let fixed = monotone::fix(&ridge, floor, level, &mut bounds.clone(), work);
        let Some((fixed, _)) = fixed.filter(|_| level.is_finite()) else { return false };
        let exact = |x: &[f64]| exact_score(evaluator, evaluator.model(), x);
        for corner in corners(bounds).filter(|corner| exact(corner) <= real(level)) {
            let mut moved = corner.clone();
            for &(feature, side) in &fixed {
                moved[feature] = if side < 0 { &bounds.low } else { &bounds.high }[feature];
            }
            assert!(exact(&moved) <= exact(&corner), "seed {seed}");
        }
        true
    });
}

#[test]
fn an_interval_covers_the_offset_of_a_projection() {
    let (kernel, x) = (Kernel::Polynomial { gamma: 1.0, coef0: 0.0, degree: 1 }, 0.1);
    let steps = (Vec::new(), Some(projection([1.0, 1.0], &[1e9], false)));
    let model = behind(&expansion(kernel, &[vec![1.0]], vec![1.0], 0.0), Runtime::Double, 1, steps);
    let shared = SharedModel::new(Evaluator::new(model.unwrap(), 1));
    let bounds = Bounds { low: vec![x], high: vec![x] };
    let objective = objective(&shared, 1.0, &bounds);
    let terms = kernel::ridge(&objective, &bounds, Minorants::Lines, &mut workspace()).terms;
    assert!(is_between(terms.low[0], terms.high[0], &(real(x) + real(1e9))));
}
