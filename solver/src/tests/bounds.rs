//! No bound exceeds the true minimum. Each is checked before the runtime's margin is taken off, so
//! that the margin cannot hide a missing error term.

use std::sync::{Arc, LazyLock};

use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::{Bounds, Evaluator, Kernel, Model, Settings};

use super::oracle::{self, Real, is_below, real};
use super::problems::Random;
use crate::algebra::Algebra;
use crate::bound::first_order::{self, Stop};
use crate::bound::ladder::{Effort, Ladder};
use crate::bound::second_order::{self, Rounds};
use crate::bound::{Bound, Witness, intervals, linear, monotone};
use crate::domain::Domain;
use crate::kernel::{self, Minorants};
use crate::objective::{Condition, Objective, SharedModel};
use crate::ridge::Ridge;
use crate::search::attack::{self, Candidate};
use crate::workspace::Workspace;

pub fn workspace() -> Workspace<'static> {
    static ALGEBRA: LazyLock<Algebra> = LazyLock::new(Algebra::default);
    Workspace::new(&ALGEBRA)
}

/// A binary model's score, times `sign`, on a box.
pub fn objective<'a>(model: &'a SharedModel, sign: f64, bounds: &Bounds) -> Objective<'a> {
    Objective::new(model, &[(&Condition::positive(vec![(0, sign)]), 1.0)], bounds.square_norm())
}

pub struct Case<'a> {
    pub seed: u64,
    pub evaluator: &'a Evaluator,
    /// The objective, as a screen takes it.
    pub scores: [(usize, f64); 1],
    pub objective: Objective<'a>,
    pub bounds: Bounds,
    /// The exact score at the lowest point that brute force found.
    minimum: Real,
}

/// The second-order bound on a ridge, and then the third-order one.
pub fn higher_orders(
    ridge: &Ridge<'_>,
    low: Candidate,
    goal: f64,
    work: &mut Workspace<'_>,
) -> Bound {
    let mut rounds = Rounds::new(ridge, low, goal);
    rounds.second_order(work);
    rounds.third_order(work);
    rounds.finish().0
}

impl Case<'_> {
    /// The ridge that lines would get or, for every other seed, parabolas.
    pub fn ridge(&self) -> Ridge<'_> {
        let minorants = [Minorants::Lines, Minorants::Parabolas][self.seed as usize / 4 % 2];
        kernel::ridge(&self.objective, &self.bounds, minorants, &mut workspace())
    }

    /// Asserts that the bound is sound, and returns whether it is within 1% of the minimum.
    pub fn check(&self, name: &str, bound: LowerBound) -> bool {
        let (seed, minimum) = (self.seed, self.minimum.to_f64().value());
        assert!(is_below(bound.get(), &self.minimum), "{name}, seed {seed}: {bound:?} > {minimum}");
        minimum - bound.get() <= 0.01 * minimum.abs()
    }

    /// The same for a bound that is net of the runtime's margin, which must not hide its own error.
    pub fn check_net(&self, name: &str, bound: LowerBound) -> bool {
        let margin = self.evaluator.tolerance(0, self.bounds.square_norm()).get();
        let is_sound = bound == LowerBound::NONE
            || is_below(bound.get(), &(self.minimum.clone() - real(margin)));
        assert!(is_sound, "{name}, seed {}: {bound:?} is within the margin", self.seed);
        self.check(name, bound)
    }
}

/// Runs `is_tight` on random problems, and asserts that it holds on at least `percent` of them, so
/// that a bound of −∞ does not pass.
pub fn for_cases(
    seeds: std::ops::Range<u64>,
    percent: usize,
    mut is_tight: impl FnMut(&Case<'_>) -> bool,
) {
    let (count, mut tight) = (seeds.clone().count(), 0);
    for seed in seeds {
        let mut random = Random::new(seed);
        let (model, bounds) = random.problem();
        let shared = SharedModel::new(Evaluator::new(Arc::clone(&model), bounds.low.len()));
        let evaluator = &shared.evaluator;
        // The sign that the centre has is the one that proofs are about.
        let loser =
            if seed % 4 == 0 { random.pick(&[0, 1]) } else { evaluator.predict(&bounds.low) };
        let sign = [1.0, -1.0][loser];
        let lowest = random.minimiser(&bounds, |point| sign * model.replay_score(0, point));
        let minimum = real(sign) * exact_score(evaluator, &model, &lowest);
        let (objective, scores) = (objective(&shared, sign, &bounds), [(0, sign)]);
        let case = Case { seed, evaluator, scores, objective, bounds, minimum };
        tight += usize::from(is_tight(&case));
    }
    assert!(100 * tight >= percent * count, "only {tight} of {count} bounds were tight");
}

/// The solver bounds a linear model's collapsed weights, whose rounding the margin covers.
pub fn exact_score(evaluator: &Evaluator, model: &Model, point: &[f64]) -> Real {
    let weights = evaluator.vectors().iter().next().filter(|_| model.kernel() == Kernel::Linear);
    match weights.filter(|weights| weights.values.iter().all(|w| w.is_finite())) {
        Some(weights) => weights
            .iter()
            .fold(real(model.scores()[0].bias), |sum, (j, w)| sum + real(w) * real(point[j])),
        None => oracle::score(model, 0, point),
    }
}

#[test]
fn the_first_order_dual_is_sound() {
    for_cases(3000..6000, 55, |case| {
        let work = &mut workspace();
        let ridge = case.ridge();
        let stop = Stop { goal: f64::INFINITY, gap: 0.0, steps: 30, polish: 30 };
        let ascent = first_order::ascend(&ridge, ridge.centre(), stop, work);
        case.check("first order", ridge.unscale(ascent.bound.lower))
    });
}

#[test]
fn the_linear_minimum_is_sound() {
    for_cases(23000..26000, 10, |case| {
        case.objective.kernel == Kernel::Linear
            && case.check(
                "linear",
                linear::minimum(&case.objective, &case.bounds, &mut workspace()).0.lower,
            )
    });
}

#[test]
fn intervals_are_sound() {
    for_cases(6000..8000, 15, |case| {
        let bound = intervals::bound(&case.objective, &case.bounds, &mut workspace());
        bound.is_some_and(|bound| case.check("intervals", bound.lower))
    });
}

#[test]
fn the_second_order_dual_is_sound() {
    for_cases(8000..12000, 15, |case| {
        let work = &mut workspace();
        let ridge = case.ridge();
        let low = attack::descend(&ridge, ridge.centre(), 0.0, 20, work);
        // A goal near the minimum makes the later rounds run.
        let goal = low.value - low.value.abs() * [0.6, 1e-3, 1e-6][case.seed as usize % 3];
        second_order::fits(&ridge)
            && case
                .check("second order", ridge.unscale(higher_orders(&ridge, low, goal, work).lower))
    });
}

#[test]
fn the_third_order_bound_is_sound_and_beats_parabolas() {
    let mut gains = 0;
    for seed in 42000..42150 {
        let (mut random, work) = (Random::new(seed), &mut workspace());
        let (model, bounds) = random.dense_problem();
        let shared = SharedModel::new(Evaluator::new(Arc::clone(&model), bounds.low.len()));
        let objective = objective(&shared, 1.0, &bounds);
        let ridge = kernel::ridge(&objective, &bounds, Minorants::Parabolas, work);
        let mut low = attack::descend(&ridge, ridge.centre(), 0.0, 0, work);
        for depth in [30.0, 3.0, 0.3, 0.03] {
            low = attack::descend(&ridge, low.point, low.value - depth, 20, work);
        }
        let mut lowest = ridge.frame.locate(&low.point.y);
        bounds.clamp(&mut lowest);
        let goal = low.value - 0.01;
        let mut parabolas = Rounds::new(&ridge, low.clone(), goal);
        parabolas.second_order(work);
        let Bound { lower, witness } = higher_orders(&ridge, low, goal, work);
        assert!(is_below(ridge.unscale(lower).get(), &oracle::score(&model, 0, &lowest)), "{seed}");
        let Witness::SecondOrder { rounds, .. } = witness else { panic!("{witness:?}") };
        let has_cubic = rounds.iter().any(|round| round.tau.is_some());
        gains += usize::from(has_cubic && lower > parabolas.finish().0.lower);
    }
    assert!(gains > 15, "{gains}");
}

#[test]
fn the_ladder_is_sound() {
    for_cases(12000..15000, 40, |case| {
        let (objective, settings) = (&case.objective, &Settings::default());
        let ladder = Ladder { objective, settings, effort: Effort::Full };
        case.check("ladder", ladder.answer(case.bounds.clone(), None, &mut workspace()).lower)
    });
}

#[test]
fn a_threshold_moves_the_bound_by_as_much() {
    for_cases(37000..37500, 40, |case| {
        let shared = SharedModel::new(Evaluator::new(
            Arc::new(case.evaluator.model().clone()),
            case.bounds.low.len(),
        ));
        let threshold = case.minimum.to_f64().value().clamp(-1e300, 1e300) * 0.5 - 0.25;
        let condition = Condition { threshold, ..Condition::positive(case.scores.to_vec()) };
        let objective = &Objective::new(&shared, &[(&condition, 1.0)], case.bounds.square_norm());
        let ladder = Ladder { objective, settings: &Settings::default(), effort: Effort::Full };
        let lower = ladder.answer(case.bounds.clone(), None, &mut workspace()).lower;
        assert!(
            is_below(lower.get(), &(case.minimum.clone() - real(threshold))),
            "seed {}",
            case.seed
        );
        lower.is_positive()
    });
}

#[test]
fn fixing_monotone_features_keeps_the_minimum() {
    for_cases(15000..18000, 15, |case| {
        let (work, mut core) = (&mut workspace(), case.bounds.clone());
        let ridge = case.ridge();
        let stop = Stop { goal: f64::INFINITY, gap: 0.0, steps: 1, polish: 30 };
        let floor = first_order::ascend(&ridge, ridge.centre(), stop, work).bound.lower;
        let level = (1.5 * case.minimum.to_f64().value()).max(0.0);
        let fixed = monotone::fix(&ridge, floor, level, &mut core, work);
        let face = kernel::ridge(&case.objective, &core, Minorants::Lines, work);
        let stop = Stop { steps: 30, ..stop };
        let bound = face.unscale(first_order::ascend(&face, face.centre(), stop, work).bound.lower);
        case.check("monotone", bound.capped(level)) && fixed.is_some()
    });
}

#[test]
fn the_tolerance_covers_the_runtime_and_the_fast_evaluation() {
    for seed in 18000..21000 {
        let (model, Bounds { low: point, .. }) = Random::new(seed).problem();
        let evaluator = Evaluator::new(Arc::clone(&model), point.len());
        let tolerance = evaluator.tolerance(0, point.iter().map(|x| x * x).sum());
        let exact = exact_score(&evaluator, &model, &point);
        let fast = evaluator.scores(&point)[0];
        for (computed, tolerance) in
            [(model.replay_score(0, &point), tolerance), (fast.value, ErrorBound::of(fast.error))]
        {
            assert!(computed.is_finite() || tolerance.get().is_infinite(), "seed {seed}");
            assert!(is_below(LowerBound::new(computed, tolerance).get(), &exact), "seed {seed}");
            assert!(
                is_below(LowerBound::new(-computed, tolerance).get(), &-exact.clone()),
                "seed {seed}"
            );
        }
    }
}
