//! L1, L2 and cosine regions, against their definitions in exact arithmetic and exhaustive search.

use std::sync::Arc;

use svmcert_common::rounding::LowerBound;
use svmcert_common::{
    Ball, Bounds, Evaluator, Expansion, Kernel, Model, Neighbourhood, Norm, Order, Pipeline, Rung,
    Runtime, Settings, Step, Verdict,
};

use super::bounds::{exact_score, higher_orders, workspace};
use super::oracle::{Real, is_below, power, real};
use super::problems::{Random, build};
use super::runs::Run;
use super::verdicts::{grid, random_run};
use crate::bound::first_order::{self, Stop};
use crate::bound::ladder::{Effort, Ladder};
use crate::bound::second_order::{self, diagonal, vertices};
use crate::bound::{intervals, linear, screen};
use crate::domain::Domain;
use crate::kernel::{self, Minorants};
use crate::objective::{Condition, Objective, SharedModel};
use crate::search::attack;

const NORMS: [Norm; 3] = [Norm::Two, Norm::One, Norm::Cosine];

fn sum(terms: impl Iterator<Item = Real>) -> Real {
    terms.fold(real(0.0), |sum, term| sum + term)
}

fn size(order: Order, x: Real) -> Real {
    if order == Order::Two { power(x, 2) } else { x.clone().max(-x) }
}

/// Whether a point is in the region as the manual defines it.
fn is_member(run: &Run, sample: u32, eps: f64, point: &[f64]) -> bool {
    let (centre, region) = (run.data.point(sample), &run.region);
    let scale = |j: usize| region.scale.as_ref().map_or(1.0, |scale| scale[j]);
    let moved: Vec<usize> = (0..point.len()).filter(|&j| point[j] != centre[j]).collect();
    if moved.iter().any(|&j| scale(j) == 0.0) || region.domain.iter().any(|d| !d.contains(point)) {
        return false;
    }
    let order = region.order().unwrap();
    let step = |&j: &usize| size(order, (real(point[j]) - real(centre[j])) / real(scale(j)));
    let distance = sum(moved.iter().map(step));
    if region.norm != Norm::Cosine {
        return distance <= size(order, real(eps));
    }
    let [own, other] = [&centre[..], point].map(|x| sum(x.iter().map(|&x| power(real(x), 2))));
    let is_as_long = [(1.0 - 1.01e-8, 1.0), (1.0 + 1.01e-8, -1.0)]
        .into_iter()
        .all(|(share, side)| real(side) * (&other - &own * power(real(share), 2)) >= real(0.0));
    // With equal scales, ‖x − c‖² = (‖x‖ − ‖c‖)² + 2‖x‖‖c‖(1 − cos).
    is_as_long && power(distance, 2) <= power(real(2.0 * eps), 2) * own * other
}

fn label(model: &Model, point: &[f64]) -> usize {
    model.vote((0..model.class_pairs().count()).map(|pair| model.replay_score(pair, point)))
}

/// Checks every verdict of a run on a grid, whose outer points are moved to the region's edge.
fn checked_verdicts(run: &Run) -> Vec<(&'static str, Rung)> {
    let mut verdicts = Vec::new();
    for (sample, findings) in (0..).zip(run.findings()) {
        let class = label(&run.model, &run.data.point(sample));
        for &eps in run.radii.iter() {
            let (attempt, inner) =
                (findings.answer(eps).unwrap(), run.region.inner(&run.data, sample, eps));
            match &attempt.verdict {
                Verdict::Robust(_) if attempt.eps == eps => {
                    for (index, mut point) in grid(&inner.bounds).enumerate() {
                        inner.clamp(&mut point);
                        assert!(index % 97 != 0 || is_member(run, sample, eps, &point));
                        assert_eq!(label(&run.model, &point), class, "false robust");
                    }
                }
                Verdict::Vulnerable(found) => {
                    assert!(is_member(run, sample, eps, &found.point()));
                    assert_ne!(label(&run.model, &found.point()), class);
                }
                Verdict::Error(cause) => panic!("{cause}"),
                _ => {}
            }
            verdicts.push((attempt.verdict.name(), attempt.rung));
        }
    }
    verdicts
}

#[test]
fn every_norm_settles_its_tasks_as_exhaustive_search_does() {
    for norm in NORMS {
        let mut verdicts = Vec::new();
        for seed in 0..80 {
            let mut run = random_run(seed);
            run.region.norm = norm;
            let found = checked_verdicts(&run);
            assert!(found.iter().all(|verdict| verdict.0 != "unknown"), "{norm:?}, seed {seed}");
            verdicts.extend(found);
        }
        let count = |name: &str| verdicts.iter().filter(|verdict| verdict.0 == name).count();
        assert!(count("robust") > 300 && count("vulnerable") > 200, "{norm:?}");
        for rung in [Rung::Screen, Rung::FirstOrder, Rung::SecondOrder, Rung::Branch] {
            assert!(verdicts.contains(&("robust", rung)), "{rung:?} proved nothing in {norm:?}");
        }
    }
}

/// One sample in the middle of a box, whose radius and scales give the ball about that size.
fn ball_in(random: &mut Random, model: Arc<Model>, bounds: &Bounds) -> (Run, f64) {
    let (centre, norm) = (bounds.centre(), random.pick(&NORMS));
    let widths: Vec<f64> =
        bounds.high.iter().zip(&bounds.low).map(|(high, low)| high - low).collect();
    let widest = widths.iter().copied().fold(0.0, f64::max);
    let share = widest / Order::Two.norm(centre.iter().copied());
    let eps = if norm == Norm::Cosine { (0.5 * share * share).min(3.0) } else { widest };
    let mut run = Run::new(model, std::slice::from_ref(&centre), &[eps]);
    run.region.norm = norm;
    if widest > 0.0 && random.pick(&[true, false]) {
        run.region.scale = Some(widths.iter().map(|width| width / widest).collect());
    }
    let one_sided = Bounds { low: centre, high: bounds.high.clone() };
    run.region.domain = random.pick(&[None, Some(bounds), Some(&one_sided)]).cloned();
    (run, eps)
}

/// Each rung's bound on a ball, before the runtime's margin is taken off if that can be done.
fn every_bound(
    run: &Run,
    eps: f64,
    shared: &SharedModel,
    sign: f64,
) -> Vec<(&'static str, LowerBound)> {
    let (evaluator, work) = (&shared.evaluator, &mut workspace());
    let domain = run.region.around(&run.data, 0, eps);
    let condition = Condition::positive(vec![(0, sign)]);
    let objective = &Objective::new(shared, &[(&condition, 1.0)], domain.square_norm());
    let screen = screen::choose(evaluator, None).unwrap();
    let screened = screen.bound_regions(evaluator, &[(0, sign)], run.query(), &[(0, eps)])[0][0];
    let ladder = Ladder { objective, settings: &Settings::default(), effort: Effort::Full };
    let mut found =
        vec![("screen", screened), ("ladder", ladder.answer(domain.clone(), None, work).lower)];
    if objective.kernel == Kernel::Linear {
        found.push(("linear", linear::minimum(objective, &domain, work).0.lower));
    }
    found
        .extend(intervals::bound(objective, &domain, work).map(|bound| ("intervals", bound.lower)));
    let ridge = kernel::ridge(objective, &domain, Minorants::Parabolas, work);
    let stop = Stop { goal: f64::INFINITY, gap: 0.0, steps: 10, polish: 10 };
    let first = first_order::ascend(&ridge, ridge.centre(), stop, work);
    found.push(("first order", ridge.unscale(first.bound.lower)));
    let low = attack::descend(&ridge, first.vertex, 0.0, 20, work);
    if ridge.factor.denominator().is_none() {
        found.push(("diagonal", ridge.unscale(diagonal::bound(&ridge, &low.point, work).lower)));
    }
    let at_vertices = vertices::bound(&ridge, &low.point, 0.0, work);
    found.extend(at_vertices.map(|bound| ("vertices", ridge.unscale(bound.lower))));
    if second_order::fits(&ridge) {
        let goal = low.value - 0.01 * low.value.abs();
        found.push(("higher orders", ridge.unscale(higher_orders(&ridge, low, goal, work).lower)));
    }
    found
}

#[test]
fn every_bound_on_a_ball_is_sound() {
    let mut tight = std::collections::BTreeMap::<&str, usize>::new();
    for seed in 50000..52000 {
        let mut random = Random::new(seed);
        let (model, bounds) = match seed % 25 {
            0 => random.dense_problem(),
            1 | 2 => random.wide_problem(),
            _ => random.problem(),
        };
        let (run, eps) = ball_in(&mut random, Arc::clone(&model), &bounds);
        let shared = SharedModel::new(Evaluator::new(Arc::clone(&model), bounds.low.len()));
        let sign = [1.0, -1.0][shared.evaluator.predict(&bounds.low)];
        let inner = run.region.inner(&run.data, 0, eps);
        let member = |point: &[f64]| {
            let mut point = point.to_vec();
            inner.clamp(&mut point);
            point
        };
        let lowest =
            member(&random.minimiser(&inner.bounds, |x| sign * model.replay_score(0, &member(x))));
        assert!(is_member(&run, 0, eps, &lowest), "seed {seed}");
        let minimum = real(sign) * exact_score(&shared.evaluator, &model, &lowest);
        for (name, bound) in every_bound(&run, eps, &shared, sign) {
            let value = minimum.to_f64().value();
            assert!(is_below(bound.get(), &minimum), "{name}, seed {seed}: {bound:?} > {value}");
            *tight.entry(name).or_default() +=
                usize::from(value - bound.get() <= 0.02 * value.abs());
        }
    }
    assert!(tight.len() == 8 && tight.values().all(|&count| count > 50), "{tight:?}");
}

#[test]
fn a_separable_minimum_is_below_its_own_point_and_near_it() {
    let mut near = 0;
    for seed in 53000..54000 {
        let mut random = Random::new(seed);
        let features = random.pick(&[1, 2, 5, 40]);
        let centre = random.vector(features);
        let [low, high] = [-0.3, 0.3].map(|step| centre.iter().map(|c| c + step).collect());
        let model = random.model(Kernel::Linear, 2, 1, features);
        let (run, eps) = ball_in(&mut random, model, &Bounds { low, high });
        let (mut domain, inner) =
            (run.region.around(&run.data, 0, eps), run.region.inner(&run.data, 0, eps));
        for _ in 0..random.pick(&[0, 0, 2, 6]) {
            let [below, above] = domain.split(random.pick(&[0, features - 1]));
            let halves = if random.signed() > 0.0 { below.or(above) } else { above.or(below) };
            domain = halves.unwrap_or(domain);
        }
        let frame = domain.frame(|_| true, crate::domain::Unused::Ignored);
        let (linear, bend) = (random.vector(frame.free.len()), random.pick(&[0.0, 0.0, 1.0]));
        let diagonal: Vec<f64> = linear.iter().map(|_| bend * random.between(0.0, 1.0)).collect();
        let (least, y) = frame.set.minimise(linear.clone(), &diagonal);
        let mut point = frame.locate(&y);
        inner.clamp(&mut point);
        if domain.ball.is_none() || !domain.bounds.contains(&point) {
            continue;
        }
        let exact = sum(frame.free.iter().enumerate().map(|(k, &j)| {
            let y = (real(point[j]) - real(frame.centre[j])) / real(frame.radius[k]);
            (real(linear[k]) + real(diagonal[k]) * &y) * y
        }));
        assert!(is_below(least, &exact), "seed {seed}");
        near += usize::from(exact.to_f64().value() - least < 1e-5);
    }
    assert!(near > 650, "{near}");
}

#[test]
fn a_linear_models_radius_is_its_closed_form() {
    for seed in 55000..55150 {
        let mut random = Random::new(seed);
        let (norm, features) = (NORMS[seed as usize % 3], random.pick(&[2, 5, 60]));
        let (model, point) =
            (random.model(Kernel::Linear, 2, 6, features), random.vector(features));
        let weights =
            Evaluator::new(Arc::clone(&model), features).vectors().row(0).to_dense(features);
        let [steepness, length] = [&weights, &point].map(|x| Order::Two.norm(x.iter().copied()));
        let (score, bias) = (model.replay_score(0, &point), model.scores()[0].bias);
        let radius = match norm {
            Norm::One => score.abs() / weights.iter().fold(0.0, |most, w| w.abs().max(most)),
            Norm::Two => score.abs() / steepness,
            _ => {
                let [own, zero] =
                    [score - bias, -bias].map(|dot| (dot / steepness / length).acos());
                1.0 - (own - zero).cos()
            }
        };
        if radius.is_finite() {
            let mut run =
                Run::new(model, &[point], &[radius * (1.0 - 1e-4), radius * (1.0 + 1e-4)]);
            run.region.norm = norm;
            let findings = &run.findings()[0];
            let names: Vec<_> =
                run.radii.iter().map(|&eps| findings.answer(eps).unwrap().verdict.name()).collect();
            assert_eq!(names, ["robust", "vulnerable"], "{norm:?}, seed {seed}");
        }
    }
}

/// Whether a point is in a neighbourhood, in exact arithmetic.
fn holds(Neighbourhood { bounds, ball, .. }: &Neighbourhood, point: &[f64]) -> bool {
    let is_in = |Ball { order, centre, radii, sphere }: &Ball| {
        let step = |j: usize| real(point[j]) - real(centre[j]);
        let moved = (0..point.len()).filter(|&j| point[j] != centre[j]);
        let is_on = sphere.iter().all(|sphere| {
            let own = |j: usize| real(sphere.weights[j]) * step(j) + real(sphere.offsets[j]);
            let [least, most] = sphere.lengths.map(|length| power(real(length), 2));
            (least..=most).contains(&sum((0..point.len()).map(|j| power(own(j), 2))))
        });
        let share = |j: usize| size(*order, step(j) / real(radii[j]));
        is_on && moved.clone().all(|j| radii[j] > 0.0) && sum(moved.map(share)) <= real(1.0)
    };
    bounds.contains(point) && ball.as_deref().is_none_or(is_in)
}

#[test]
fn a_prepared_ball_holds_every_members_prepared_point() {
    let mut cut = 0;
    for seed in 56000..57500 {
        let mut random = Random::new(seed);
        let (features, width) = (random.pick(&[2, 3, 9]), random.pick(&[1e-9, 1e-4, 0.1, 2.0]));
        let mut columns: Vec<u32> = (0..features as u32).rev().collect();
        columns[0] = random.pick(&[columns[0], columns[0], 0]);
        let step = |_| {
            let (list, is_single) = (random.vector(features), random.pick(&[true, false]));
            match random.pick(&[0, 1, 2, 3, 4, 5, 6]) {
                0 => Step::Add(list.iter().map(|a| 100.0 * a).collect()),
                1 => Step::Multiply(list.iter().map(|&a| if a > 0.8 { 0.0 } else { a }).collect()),
                2 => Step::Divide(list),
                3 => Step::Clip(Bounds { high: list.iter().map(|a| a + 1.0).collect(), low: list }),
                4 => Step::RoundToSingle,
                5 => Step::RoundToDigits(6),
                _ => Step::Normalise { is_single },
            }
        };
        let steps = (0..1 + seed % 3).map(step).collect();
        let mut parts = random.model(Kernel::Linear, 2, 1, features).parts().clone();
        (parts.pipeline, parts.runtime) = (
            Some(Pipeline { lookups: Vec::new(), columns, steps, projection: None }),
            Runtime::Double,
        );
        let model: Arc<Model> = Arc::new(parts.try_into().unwrap());
        let low = random.vector(features);
        let bounds = Bounds { high: low.iter().map(|x| x + width).collect(), low };
        let (run, eps) = ball_in(&mut random, Arc::clone(&model), &bounds);
        let (evaluator, inner) =
            (Evaluator::new(model, features), run.region.inner(&run.data, 0, eps));
        let prepared = evaluator.prepare_region(run.region.around(&run.data, 0, eps));
        cut += usize::from(prepared.ball.is_some());
        for _ in 0..6 {
            let Bounds { low, high } = &inner.bounds;
            let mut point: Vec<f64> =
                low.iter().zip(high).map(|(&low, &high)| random.between(low, high)).collect();
            inner.clamp(&mut point);
            assert!(holds(&prepared, &evaluator.prepare(&point).point), "seed {seed}");
        }
    }
    assert!(cut > 1000, "{cut}");
}

#[test]
fn a_normalised_sample_gets_the_verdicts_of_exhaustive_search() {
    let mut verdicts = Vec::new();
    for seed in 300..360 {
        let mut run = random_run(seed);
        let (mut parts, features) = (run.model.parts().clone(), run.data.features());
        let (columns, steps) =
            ((0..features as u32).collect(), vec![Step::Normalise { is_single: false }]);
        (parts.pipeline, parts.runtime) = (
            Some(Pipeline { lookups: Vec::new(), columns, steps, projection: None }),
            Runtime::Double,
        );
        run.model = Arc::new(parts.try_into().unwrap());
        (run.region.norm, run.region.scale, run.region.domain) =
            ([Norm::Two, Norm::Cosine][seed as usize % 2], None, None);
        verdicts.extend(checked_verdicts(&run));
    }
    let count = |name: &str| verdicts.iter().filter(|verdict| verdict.0 == name).count();
    let counts = ["robust", "vulnerable", "unknown"].map(count);
    assert!(counts[0] > 300 && counts[1] > 200 && counts[2] < 50, "{counts:?}");
}

fn behind(steps: Vec<Step>, weights: Vec<f64>, bias: f64) -> Arc<Model> {
    let score = Expansion { rows: vec![0], coefficients: vec![1.0], bias };
    let columns = (0..weights.len() as u32).collect();
    let mut parts = build(Kernel::Linear, 2, &[weights], vec![score]).parts().clone();
    (parts.pipeline, parts.runtime) =
        (Some(Pipeline { lookups: Vec::new(), columns, steps, projection: None }), Runtime::Double);
    Arc::new(parts.try_into().unwrap())
}

#[test]
fn overflow_and_underflow_in_a_pipeline_give_no_proof() {
    let clip = Step::Clip(Bounds { low: vec![-100.0], high: vec![100.0] });
    let overflowing = vec![Step::Multiply(vec![1e308]), Step::Multiply(vec![1e-308]), clip];
    // At 1.9 the product overflows, and is clipped to 100.
    let mut first = Run::new(behind(overflowing, vec![-1.0], 10.0), &[vec![1.0]], &[0.95]);
    // scikit-learn normalises the sparse row (2.7e-162, 0) to (1.2147, 0).
    let normalising = behind(vec![Step::Normalise { is_single: false }], vec![-1.0, 0.0], 1.1);
    let mut second = Run::new(normalising, &[vec![0.1, 0.1]], &[0.5]);
    for run in [&mut first, &mut second] {
        run.region.norm = Norm::Two;
        assert_ne!(run.findings()[0].attempts()[0].verdict.name(), "robust");
    }
}
