//! Verdicts against exhaustive search, on one to three features.

use std::sync::Arc;

use svmcert_common::{Bounds, Method, Model, Rung, Verdict};

use super::problems::Random;
use super::runs::Run;

/// The label from LIBSVM's order of operations alone.
fn label(model: &Model, point: &[f64]) -> usize {
    model.vote((0..model.class_pairs().count()).map(|pair| model.replay_score(pair, point)))
}

/// A grid over the box, its corners included.
pub fn grid(Bounds { low, high }: &Bounds) -> impl Iterator<Item = Vec<f64>> {
    let ticks: usize = [1, 400, 41, 13][low.len()];
    (0..ticks.pow(low.len() as u32)).map(move |index| {
        let share = |j: usize| (index / ticks.pow(j as u32) % ticks) as f64 / (ticks - 1) as f64;
        (0..low.len()).map(|j| (low[j] + share(j) * (high[j] - low[j])).min(high[j])).collect()
    })
}

/// Checks every verdict of a run, and returns each with its rung.
pub fn checked_verdicts(run: &Run) -> Vec<(&'static str, Rung)> {
    let mut verdicts = Vec::new();
    for (sample, findings) in (0..).zip(run.findings()) {
        let class = label(&run.model, &run.data.point(sample));
        assert_eq!(findings.predicted, Some(class as u32));
        for &eps in run.radii.iter() {
            let (attempt, inner) =
                (findings.answer(eps).unwrap(), run.region.inner(&run.data, sample, eps));
            let (lower, upper) = findings.score_range(eps);
            match &attempt.verdict {
                Verdict::Robust(_) => {
                    assert!(
                        grid(&inner.bounds).all(|point| label(&run.model, &point) == class),
                        "false robust"
                    );
                    assert!(0.0 < lower && lower <= upper);
                }
                Verdict::Vulnerable(found) => {
                    assert!(
                        inner.contains(&found.point())
                            && label(&run.model, &found.point()) != class
                    );
                    assert!(lower <= 0.0 && lower <= upper);
                }
                Verdict::Unknown(..) => assert!(lower <= upper),
                Verdict::Bounded(range) => panic!("{range:?}"),
                Verdict::Error(cause) => panic!("{cause}"),
            }
            verdicts.push((attempt.verdict.name(), attempt.rung));
        }
    }
    verdicts
}

pub fn random_run(seed: u64) -> Run {
    let mut random = Random::new(seed);
    let (kernel, classes, features) =
        (random.kernel(), random.pick(&[2, 2, 3, 4, 5]), random.pick(&[1, 2, 3]));
    let model = random.model(kernel, classes, 8, features);
    let points: Vec<_> = (0..4).map(|_| random.vector(features)).collect();
    let mut run = Run::new(model, &points, &[0.05, 0.2, 0.5, 1.0]);
    run.region.scale = seed
        .is_multiple_of(3)
        .then(|| (0..features).map(|_| random.pick(&[0.0, 0.5, 2.0])).collect());
    run.region.domain = seed
        .is_multiple_of(2)
        .then(|| Bounds { low: vec![-1.0; features], high: vec![1.0; features] });
    run
}

#[test]
fn auto_settles_every_task_as_exhaustive_search_does() {
    let verdicts: Vec<_> = (0..250).flat_map(|seed| checked_verdicts(&random_run(seed))).collect();
    let count = |name: &str| verdicts.iter().filter(|verdict| verdict.0 == name).count();
    assert_eq!(count("unknown"), 0);
    assert!(count("robust") > 1000 && count("vulnerable") > 1000);
    for rung in [Rung::Screen, Rung::FirstOrder, Rung::SecondOrder, Rung::Branch] {
        assert!(verdicts.contains(&("robust", rung)), "{rung:?} proved nothing");
    }
}

#[test]
fn first_order_never_contradicts_exhaustive_search() {
    for seed in 250..300 {
        let mut run = random_run(seed);
        run.settings.method = Method::FirstOrder;
        assert!(checked_verdicts(&run).iter().all(|verdict| verdict.1 != Rung::SecondOrder));
    }
}

#[test]
fn hostile_problems_get_no_false_verdict() {
    for seed in 0..1500 {
        let mut random = Random::new(seed);
        let (model, bounds) = random.problem();
        if bounds.low.len() <= 3 {
            let eps = bounds.high[0] - bounds.low[0];
            let mut run = Run::new(Arc::clone(&model), &[bounds.low], &[eps]);
            run.settings.budget = 2e-3;
            assert_eq!(checked_verdicts(&run).len(), 1);
        }
    }
}
