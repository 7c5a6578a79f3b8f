//! Multiplying a problem by powers of two changes no true verdict, so it must change none of ours.

use std::sync::Arc;

use svmcert_common::{
    Kernel, Method, Model, Parts, Pipeline, Projection, Runtime, SparseRows, Step, Verdict,
};

use super::problems::{Exponents, Random, power_of_two};
use super::runs::Run;

const RUNTIMES: [Runtime; 5] = [
    Runtime::Libsvm,
    Runtime::Double,
    Runtime::Single,
    Runtime::SingleWithDoubleSums,
    Runtime::Exact,
];
const METHODS: [Method; 4] = [Method::Auto, Method::Auto, Method::FirstOrder, Method::Subgradient];
const RADII: [f64; 3] = [0.0625, 0.25, 1.0];

fn single(x: f64) -> f64 {
    f64::from(x as f32)
}

/// A model whose numbers are all f32, and samples for it.
fn problem(random: &mut Random, runtime: Runtime, method: Method) -> (Parts, Vec<Vec<f64>>) {
    let (classes, features) = (random.pick(&[2, 2, 3]), random.pick(&[1, 2, 3]));
    let kernel = match random.kernel() {
        Kernel::Linear => Kernel::Linear,
        Kernel::Polynomial { gamma, coef0, degree } => {
            Kernel::Polynomial { gamma: single(gamma), coef0: single(coef0), degree }
        }
        Kernel::Sigmoid { gamma, coef0 } => {
            Kernel::Sigmoid { gamma: single(gamma), coef0: single(coef0) }
        }
        Kernel::Rbf { gamma } => Kernel::Rbf { gamma: single(gamma) },
    };
    let mut parts = random.model(kernel, classes, 6, features).parts().clone();
    let round = |values: Vec<f64>| values.into_iter().map(single).collect::<Vec<_>>();
    let vectors = parts.vectors.iter().map(|row| round(row.to_dense(features)));
    parts.vectors = Arc::new(SparseRows::from_dense(vectors).unwrap());
    for score in &mut parts.scores {
        (score.coefficients, score.bias) = (round(score.coefficients.clone()), single(score.bias));
    }
    let may_project = runtime != Runtime::Libsvm && method != Method::Subgradient;
    let projection = (may_project && random.pick(&[true, false, false])).then(|| Projection {
        matrix: SparseRows::from_dense((0..features).map(|_| round(random.vector(features))))
            .unwrap(),
        steps: vec![Step::Add(round(random.vector(features)))],
    });
    let steps = if runtime.is_single() { vec![Step::RoundToSingle] } else { Vec::new() };
    if projection.is_some() || runtime.is_single() {
        parts.pipeline = Some(Pipeline {
            lookups: Vec::new(),
            columns: (0..features as u32).collect(),
            steps,
            projection,
        });
    }
    (Parts { runtime, ..parts }, (0..2).map(|_| round(random.vector(features))).collect())
}

/// None if some number does not survive the scaling exactly.
fn scaled_run(
    (parts, points): &(Parts, Vec<Vec<f64>>),
    by: Exponents,
    method: Method,
) -> Option<Run> {
    let model = by.apply(parts)?;
    let unit = by.of_samples(parts.kernel);
    let scale = |values: &[f64]| -> Option<Vec<f64>> {
        values.iter().map(|&x| power_of_two(x, unit, parts.runtime)).collect()
    };
    let points: Vec<_> = points.iter().map(|point| scale(point)).collect::<Option<_>>()?;
    let mut run = Run::new(Arc::new(model), &points, &scale(&RADII)?);
    run.settings.method = method;
    run.settings.theta = power_of_two(0.001, by.scores, Runtime::Double).unwrap_or(0.0);
    (run.settings.budget, run.settings.max_steps) = (0.01, 3000);
    Some(run)
}

/// Each task's predicted class and verdict.
fn verdicts(run: &Run) -> Vec<(Option<u32>, Verdict)> {
    let findings = run.findings();
    let answers = findings.iter().flat_map(|found| {
        run.radii.iter().map(|&eps| (found.predicted, found.answer(eps).unwrap().verdict.clone()))
    });
    answers.collect()
}

/// Whether LIBSVM's own arithmetic underflows or overflows at a point, and so is another classifier.
fn leaves_the_range(models: [&Model; 2], point: &[f64], by: Exponents) -> bool {
    let unit = -by.of_samples(models[0].kernel());
    let original: Vec<f64> =
        point.iter().map(|&x| x * 2_f64.powi(unit / 2) * 2_f64.powi(unit - unit / 2)).collect();
    let differs = |pair| {
        let expected =
            power_of_two(models[0].replay_score(pair, &original), by.scores, Runtime::Double);
        expected != Some(models[1].replay_score(pair, point))
    };
    models[1].parts().runtime == Runtime::Libsvm && (0..models[0].scores().len()).any(differs)
}

/// Compares scaled runs with their originals, and returns the counts of verdicts kept and lost.
fn compare(seeds: std::ops::Range<u64>, draw: impl Fn(&mut Random) -> Exponents) -> [usize; 2] {
    let mut counts = [0; 2];
    for seed in seeds {
        let mut random = Random::new(seed);
        let (runtime, method) = (RUNTIMES[seed as usize % 5], METHODS[seed as usize % 4]);
        let problem = problem(&mut random, runtime, method);
        let original = scaled_run(&problem, Exponents::default(), method).unwrap();
        let expected = verdicts(&original);
        let scaled = (0..200).map(|_| draw(&mut random));
        let scaled = scaled.filter_map(|by| Some((by, scaled_run(&problem, by, method)?)));
        for (by, run) in scaled.take(4) {
            for (task, (before, after)) in expected.iter().zip(verdicts(&run)).enumerate() {
                let sample = run.data.point((task / RADII.len()) as u32);
                let is_another_model =
                    |x: &[f64]| leaves_the_range([&original.model, &run.model], x, by);
                match (&before.1, &after.1) {
                    (Verdict::Unknown(..), _) => {}
                    (_, Verdict::Unknown(..)) => counts[1] += 1,
                    (_, Verdict::Vulnerable(found))
                        if is_another_model(&found.point()) || is_another_model(&sample) => {}
                    (a, b) => {
                        let context = format!("seed {seed}, {by:?}");
                        assert_eq!((before.0, a.name()), (after.0, b.name()), "{context}");
                        counts[0] += 1;
                    }
                }
            }
        }
    }
    counts
}

#[test]
fn no_verdict_is_lost_in_other_units() {
    let [kept, lost] = compare(0..300, |random| {
        let mut exponent = || {
            let any = random.between(-60.0, 60.0) as i32;
            random.pick(&[-60, 60, any, any])
        };
        let unit = exponent();
        Exponents { vectors: unit, samples: unit, argument: 0, scores: exponent() }
    });
    assert!(kept > 5000 && lost == 0, "{kept} kept and {lost} lost");
}

#[test]
fn no_verdict_is_contradicted_anywhere_in_the_exponent_range() {
    let [kept, lost] = compare(300..1000, Random::exponents);
    assert!(kept > 5000 && lost > 100, "{kept} kept and {lost} lost");
}
