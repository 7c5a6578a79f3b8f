//! Thresholds, bands and ranges of a regressor's output, against exact arithmetic and a grid.

use std::sync::Arc;

use svmcert_common::{
    Amount, Bounds, Dataset, End, Evaluator, Findings, Kernel, Method, Model, OutputRange, Parts,
    Property, Reason, Rule, Rung, Settings, Step, Verdict,
};

use super::oracle::{self, Real, is_below, real};
use super::problems::Random;
use super::runs::Run;

/// A two-class model's score, perhaps with steps that move it far from zero.
fn regressor(random: &mut Random, model: &Model) -> Arc<Model> {
    let unscale = [Step::Multiply(vec![37.5]), Step::Divide(vec![0.3]), Step::Add(vec![-1e4])];
    let output = unscale[..random.pick(&[0, 1, 3])].to_vec();
    let (classes, rule) = (Vec::new(), Rule::Regression);
    Arc::new(Parts { classes, rule, output, ..model.parts().clone() }.try_into().unwrap())
}

fn exact(model: &Model, point: &[f64]) -> Real {
    model.parts().output.iter().fold(oracle::score(model, 0, point), |value, step| match step {
        Step::Multiply(by) => value * real(by[0]),
        Step::Divide(by) => value / real(by[0]),
        Step::Add(offset) => value + real(offset[0]),
        _ => unreachable!("{step:?}"),
    })
}

/// A few samples of a model with one to three features.
fn small_run(random: &mut Random, radii: &[f64]) -> Run {
    let (kernel, features) = (random.kernel(), random.pick(&[1, 2, 3]));
    let model = random.model(kernel, 2, 12, features);
    let points: Vec<_> = (0..4).map(|_| random.vector(features)).collect();
    Run::new(regressor(random, &model), &points, radii)
}

/// The exact outputs at the lowest and the highest point of a grid.
fn grid_extremes(model: &Arc<Model>, Bounds { low, high }: &Bounds) -> [Real; 2] {
    let (evaluator, steps) =
        (Evaluator::new(Arc::clone(model), low.len()), [400, 30, 10][low.len() - 1]);
    let point = |index: usize| -> Vec<f64> {
        let share = |j: usize| {
            (index / usize::pow(steps + 1, j as u32) % (steps + 1)) as f64 / steps as f64
        };
        (0..low.len()).map(|j| (low[j] + share(j) * (high[j] - low[j])).min(high[j])).collect()
    };
    let all: Vec<_> = (0..usize::pow(steps + 1, low.len() as u32)).map(point).collect();
    let values: Vec<f64> = all.iter().map(|point| evaluator.output(point).value).collect();
    End::BOTH.map(|end| {
        let order =
            |a: &usize, b: &usize| (end.sign() * values[*a]).total_cmp(&(end.sign() * values[*b]));
        exact(model, &all[(0..all.len()).min_by(order).unwrap()])
    })
}

fn range(findings: &Findings, eps: f64) -> &OutputRange {
    let Verdict::Bounded(range) = &findings.answer(eps).unwrap().verdict else {
        panic!("{findings:?}")
    };
    range
}

fn assert_holds(range: &OutputRange, output: &Real, seed: u64) {
    let [lower, upper] = range.proved;
    assert!(
        is_below(lower, output) && is_below(-upper, &-output.clone()),
        "seed {seed}: {range:?}"
    );
}

#[test]
fn a_range_holds_every_point_of_a_grid_and_reaches_its_tolerance() {
    let (mut tight, mut all) = (0, 0);
    for seed in 0..60 {
        let mut random = Random::new(seed);
        let mut run = small_run(&mut random, &[0.0, 0.02, 0.3, 1.0]);
        let tolerance =
            random.pick(&[Amount::TOLERANCE, Amount::Percent(0.01), Amount::Absolute(0.05)]);
        run.property = Property::Range(tolerance);
        for (sample, findings) in (0..).zip(run.findings()) {
            for &eps in run.radii.iter() {
                let (range, inner) =
                    (range(&findings, eps), run.region.inner(&run.data, sample, eps));
                grid_extremes(&run.model, &inner.bounds)
                    .iter()
                    .for_each(|own| assert_holds(range, own, seed));
                for attained in range.attained.iter().map(|own| own.as_ref().unwrap()) {
                    let (point, size) = (attained.point.to_dense(), attained.value.abs() + 1.0);
                    let output = exact(&run.model, &point);
                    assert_holds(range, &output, seed);
                    assert!(inner.contains(&point));
                    assert!(
                        (output.to_f64().value() - attained.value).abs() < 1e-6 * size,
                        "seed {seed}"
                    );
                }
                let is_tight = End::BOTH.iter().all(|&end| range.is_tight(end, tolerance));
                assert_eq!(range.shortfall.is_none(), is_tight, "seed {seed}: {range:?}");
                if range.attained_width() > 1e-6 {
                    (tight, all) = (tight + usize::from(is_tight), all + 1);
                }
            }
        }
    }
    assert!(all > 600 && 100 * tight >= 99 * all, "{tight} of {all}");
}

#[test]
fn ranges_survive_traps_for_rounding_under_every_method() {
    for seed in 0..500 {
        let mut random = Random::new(seed);
        let (model, bounds) = random.problem();
        let mut run =
            Run::new(regressor(&mut random, &model), std::slice::from_ref(&bounds.low), &[0.0]);
        let corner = |ends| svmcert_common::SparseRows::from_dense([ends]).unwrap();
        run.region.boxes = Some([corner(&bounds.low), corner(&bounds.high)]);
        run.property = Property::Range(Amount::TOLERANCE);
        let method =
            random.pick(&[Method::Auto, Method::Auto, Method::FirstOrder, Method::Subgradient]);
        run.settings = Settings { method, budget: 0.002, max_steps: 300, ..run.settings };
        let findings = run.findings().remove(0);
        let range = range(&findings, 0.0);
        let inside =
            |_| bounds.low.iter().zip(&bounds.high).map(|(&l, &h)| random.between(l, h)).collect();
        let attained = range.attained.iter().flatten().map(|own| own.point.to_dense().into_owned());
        for point in (0..2).map(inside).chain(attained) {
            assert_holds(range, &exact(&run.model, &point), seed);
        }
    }
}

#[test]
fn a_band_is_proved_only_if_it_holds_the_whole_grid() {
    let (mut screened, mut proved, mut refuted, mut unknown) = (0, 0, 0, 0);
    for seed in 0..120 {
        let mut random = Random::new(seed);
        let mut run = small_run(&mut random, &[0.003, 0.05, 0.2, 0.6]);
        let evaluator = Evaluator::new(Arc::clone(&run.model), run.data.features());
        let outputs: Vec<f64> =
            (0..4).map(|at| evaluator.output(&run.data.point(at)).value).collect();
        let distance = 0.2 * run.model.output_gain();
        let percent = Amount::Percent(100.0 * distance / outputs[0].abs());
        let (within, threshold) =
            (Amount::Absolute(distance), outputs[0] + distance * random.signed());
        run.property = random.pick(&[
            Property::Threshold(threshold),
            Property::Within(within),
            Property::Within(percent),
        ]);
        let targets: Vec<f64> =
            outputs.iter().map(|own| own + distance * random.signed()).collect();
        let (names, points) =
            (targets.iter().map(f64::to_string).collect(), run.data.points().clone());
        run.data = Dataset::new(run.data.features(), points, names, (0..4).collect()).unwrap();

        for (sample, findings) in (0..).zip(run.findings()) {
            let own = exact(&run.model, &run.data.point(sample));
            let keeps = |centre: &Real, output: &Real| match run.property {
                Property::Threshold(limit) => (*centre > real(limit)) == (*output > real(limit)),
                Property::Within(amount) => {
                    let allowed = real(amount.of(centre.to_f64().value()));
                    output - centre <= allowed && centre - output <= allowed
                }
                _ => unreachable!(),
            };
            let target = real(targets[sample as usize]);
            let has_target = matches!(run.property, Property::Within(_)) && keeps(&target, &own);
            assert_eq!(findings.on_target.is_some(), has_target, "seed {seed}");
            let on_target = findings.on_target.as_deref().map(|found| (found, &target));
            for &eps in run.radii.iter() {
                let inner = run.region.inner(&run.data, sample, eps);
                let extremes = grid_extremes(&run.model, &inner.bounds);
                for (findings, centre) in on_target.into_iter().chain([(&findings, &own)]) {
                    let (answer, (lower, upper)) =
                        (findings.answer(eps).unwrap(), findings.score_range(eps));
                    assert!(lower <= upper, "seed {seed}");
                    match &answer.verdict {
                        Verdict::Robust(_) => {
                            assert!(
                                extremes.iter().all(|output| keeps(centre, output)),
                                "seed {seed}"
                            );
                            *if answer.rung == Rung::Screen {
                                &mut screened
                            } else {
                                &mut proved
                            } += 1;
                        }
                        Verdict::Vulnerable(found) => {
                            assert!(inner.contains(&found.point()));
                            assert!(
                                !keeps(centre, &exact(&run.model, &found.point())),
                                "seed {seed}"
                            );
                            refuted += 1;
                        }
                        _ => unknown += 1,
                    }
                }
            }
        }
    }
    let counts = [screened, proved, refuted, unknown];
    assert!(screened > 2 * proved && proved > 50 && refuted > 500 && unknown < 5, "{counts:?}");
}

fn hard_run(property: Property) -> Run {
    let mut random = Random::new(3);
    let model = random.model(Kernel::Rbf { gamma: 1.5 }, 2, 40, 4);
    let points: Vec<_> = (0..16).map(|_| random.vector(4)).collect();
    let model = Parts { classes: Vec::new(), rule: Rule::Regression, ..model.parts().clone() };
    Run { property, ..Run::new(Arc::new(model.try_into().unwrap()), &points, &[0.05, 0.15, 0.3]) }
}

#[test]
fn results_do_not_depend_on_batches_or_interruptions() {
    for property in [Property::Range(Amount::Percent(0.1)), Property::Within(Amount::Absolute(0.8))]
    {
        let run = hard_run(property);
        let (mut interrupted, stops) = run.findings_with_stops();
        interrupted.iter_mut().flat_map(|own| &mut own.on_target).for_each(|own| own.prune());
        assert_eq!(interrupted, run.findings());
        assert!(stops > 10, "{stops}");
    }
}

#[test]
fn a_larger_budget_tightens_a_range_to_the_same_result() {
    let mut run = hard_run(Property::Range(Amount::TOLERANCE));
    let expected = run.findings();
    run.settings.budget = 2e-5;
    let mut batch = run.resume(run.fresh(), usize::MAX);
    for ((_, progress), expected) in batch.iter_mut().zip(&expected) {
        let (early, last) = (range(&progress.findings, 0.3), range(expected, 0.3));
        assert!(matches!(early.shortfall, Some((Reason::Budget, _))), "{early:?}");
        assert!(early.proved[0] <= last.proved[0] && last.proved[1] <= early.proved[1]);
        progress.findings.reopen(&Settings::default());
    }
    run.settings = Settings::default();
    let continued = run.resume(batch, usize::MAX).into_iter().map(|item| item.1.findings);
    assert_eq!(continued.collect::<Vec<_>>(), expected);
}
