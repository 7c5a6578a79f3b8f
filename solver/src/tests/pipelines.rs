//! Models with pipelines, other rules, a γ for each pair, or an f32 runtime.

use std::sync::Arc;

use svmcert_common::rounding::LowerBound;
use svmcert_common::{
    Bounds, Evaluator, Invalid, Kernel, Model, Parts, Pipeline, Projection, Rule, Runtime,
    SparseRows, Step, ZeroVote,
};

use super::bounds::{higher_orders, objective, workspace};
use super::problems::Random;
use super::runs::Run;
use super::verdicts::{checked_verdicts, random_run};
use crate::bound::first_order::{self, Stop};
use crate::bound::second_order;
use crate::kernel::{self, Minorants};
use crate::objective::SharedModel;
use crate::search::attack;

fn steps(random: &mut Random, features: usize) -> Vec<Step> {
    let factors =
        |random: &mut Random| (0..features).map(|_| random.pick(&[-2.0, 0.3, 1.0, 1.7])).collect();
    vec![
        Step::Add(random.vector(features)),
        Step::Divide(factors(random)),
        Step::Multiply(factors(random)),
    ]
}

/// A pipeline from `inputs` features to `outputs`.
fn projection(random: &mut Random, inputs: usize, outputs: usize) -> Pipeline {
    let row = |_| random.vector(inputs).iter().map(|a| a / inputs as f64).collect::<Vec<_>>();
    let matrix = SparseRows::from_dense((0..outputs).map(row)).unwrap();
    let projection = Some(Projection { matrix, steps: steps(random, outputs) });
    Pipeline {
        lookups: Vec::new(),
        columns: (0..inputs as u32).collect(),
        steps: Vec::new(),
        projection,
    }
}

/// Checks runs of altered models against exhaustive search, and returns the share left unknown.
fn unknown_share(alter: impl Fn(&mut Random, &mut Parts, usize)) -> f64 {
    let mut verdicts = Vec::new();
    for seed in 1000..1050 {
        let mut run: Run = random_run(seed);
        let mut parts = run.model.parts().clone();
        alter(&mut Random::new(seed + 1000), &mut parts, run.data.features());
        run.model = Arc::new(parts.try_into().unwrap());
        run.settings.budget = 0.02;
        verdicts.extend(checked_verdicts(&run).into_iter().map(|verdict| verdict.0));
    }
    let count = |name: &str| verdicts.iter().filter(|&&verdict| verdict == name).count();
    assert!(count("robust") > 100 && count("vulnerable") > 100);
    count("unknown") as f64 / verdicts.len() as f64
}

#[test]
fn scalers_and_chosen_columns_are_settled() {
    let share = unknown_share(|random, parts, features| {
        let mut steps = steps(random, features);
        steps.push(Step::Clip(Bounds { low: vec![-1.0; features], high: vec![2.0; features] }));
        steps.push(Step::RoundToSingle);
        parts.pipeline = Some(Pipeline {
            lookups: Vec::new(),
            columns: (0..features as u32).rev().collect(),
            steps,
            projection: None,
        });
    });
    assert_eq!(share, 0.0);
}

#[test]
fn projections_are_settled() {
    let share = unknown_share(|random, parts, features| {
        (parts.pipeline, parts.runtime) =
            (Some(projection(random, features, features)), Runtime::Double)
    });
    assert_eq!(share, 0.0);
}

#[test]
fn one_vs_rest_is_settled() {
    let share = unknown_share(|random, parts, features| {
        let scores =
            random.model(parts.kernel, 5, 8, features).scores()[..parts.classes.len()].to_vec();
        (parts.scores, parts.rule, parts.runtime) = (scores, Rule::Argmax, Runtime::Double);
    });
    assert_eq!(share, 0.0);
}

#[test]
fn ties_broken_by_scores_are_settled() {
    let share = unknown_share(|_, parts, _| {
        (parts.rule, parts.runtime) = (Rule::VoteThenScores(ZeroVote::First), Runtime::Double);
    });
    assert_eq!(share, 0.0);
}

#[test]
fn a_gamma_for_each_pair_gets_no_false_verdict() {
    let share = unknown_share(|random, parts, _| {
        parts.gammas = parts.scores.iter().map(|_| random.between(0.5, 2.0)).collect();
        (parts.rule, parts.runtime) = (Rule::VoteThenScores(ZeroVote::First), Runtime::Double);
    });
    assert!(share < 0.25, "{share}");
}

#[test]
fn rbf_bounds_behind_a_projection_are_sound() {
    let mut tight = 0;
    for seed in 0..1500 {
        let mut random = Random::new(seed);
        let (inputs, outputs) = (random.pick(&[1, 3, 6, 40]), random.pick(&[1, 2, 3]));
        let kernel = Kernel::Rbf { gamma: random.pick(&[0.0, 0.3, 3.0]) };
        let mut parts = random.model(kernel, 2, 4, outputs).parts().clone();
        (parts.pipeline, parts.runtime) =
            (Some(projection(&mut random, inputs, outputs)), Runtime::Double);
        let model: Arc<Model> = Arc::new(parts.try_into().unwrap());
        let (low, width) = (random.vector(inputs), random.pick(&[0.0, 0.01, 0.2, 1.0]));
        let bounds = Bounds { high: low.iter().map(|x| x + width).collect(), low };
        let minimum =
            model.replay_score(0, &random.minimiser(&bounds, |x| model.replay_score(0, x)));

        let shared = SharedModel::new(Evaluator::new(Arc::clone(&model), inputs));
        let (objective, work) = (objective(&shared, 1.0, &bounds), &mut workspace());
        let ridge = kernel::ridge(&objective, &bounds, Minorants::Parabolas, work);
        let stop = Stop { goal: f64::INFINITY, gap: 0.0, steps: 20, polish: 20 };
        let first = first_order::ascend(&ridge, ridge.centre(), stop, work).bound.lower;
        let low = attack::descend(&ridge, ridge.centre(), -10.0, 20, work);
        let goal = low.value - 1e-4;
        let second = if second_order::fits(&ridge) {
            higher_orders(&ridge, low, goal, work).lower
        } else {
            first
        };
        let bound = objective.net(ridge.unscale(first.max(second))).get();
        assert!(bound <= minimum, "seed {seed}: {bound} > {minimum}");
        tight += usize::from(minimum - bound < 0.01);
    }
    assert!(tight > 1000, "{tight}");
}

/// A score with every operation in f32.
pub fn single_score(model: &Model, point: &[f64]) -> f32 {
    let (score, kernel) = (&model.scores()[0], model.kernel());
    score.terms().fold(score.bias as f32, |sum, (row, a)| {
        let vector = model.vectors().row(row).to_dense(point.len());
        let entries = vector.iter().zip(point).map(|(&s, &x)| (s as f32, x as f32));
        let argument = || {
            kernel.gamma() as f32 * entries.clone().map(|(s, x)| s * x).sum::<f32>()
                + kernel.coef0() as f32
        };
        sum + a as f32
            * match kernel {
                Kernel::Linear => argument(),
                Kernel::Polynomial { degree, .. } => argument().powf(degree as f32),
                Kernel::Sigmoid { .. } => argument().tanh(),
                Kernel::Rbf { gamma } => (-gamma as f32
                    * entries.clone().map(|(s, x)| (s - x) * (s - x)).sum::<f32>())
                .exp(),
            }
    })
}

#[test]
fn the_tolerance_covers_a_single_precision_runtime() {
    let mut finite = 0;
    for seed in 0..4000 {
        let (model, Bounds { low, .. }) = Random::new(seed).problem();
        let round =
            |values: &[f64]| values.iter().map(|&x| f64::from(x as f32)).collect::<Vec<_>>();
        let (point, mut parts) = (round(&low), model.parts().clone());
        let vectors = parts.vectors.iter().map(|row| round(&row.to_dense(point.len())));
        let Ok(vectors) = SparseRows::from_dense(vectors) else { continue };
        parts.scores[0].coefficients = round(&parts.scores[0].coefficients);
        parts.kernel = parts.kernel.with_gamma(round(&[parts.kernel.gamma()])[0]);
        if round(&[parts.kernel.coef0()])[0].is_normal() != parts.kernel.coef0().is_normal() {
            continue;
        }
        let columns = (0..point.len() as u32).collect();
        parts.pipeline = Some(Pipeline {
            lookups: Vec::new(),
            columns,
            steps: vec![Step::RoundToSingle],
            projection: None,
        });
        (parts.vectors, parts.runtime) = (Arc::new(vectors), Runtime::Single);
        let Ok(model) = Model::try_from(parts).map(Arc::new) else { continue };

        let tolerance = Evaluator::new(Arc::clone(&model), point.len())
            .tolerance(0, point.iter().map(|x| x * x).sum());
        let difference = f64::from(single_score(&model, &point)) - model.replay_score(0, &point);
        assert!(difference.is_finite() || tolerance.get().is_infinite(), "seed {seed}");
        assert!(!LowerBound::new(difference.abs(), tolerance).is_positive(), "seed {seed}");
        finite += usize::from(tolerance.get() < 1e-3);
    }
    assert!(finite > 1500, "{finite}");
}

#[test]
fn rounding_that_no_error_bound_covers_is_refused() {
    let mut random = Random::new(11);
    let plain = random.model(Kernel::Rbf { gamma: 1.0 }, 3, 4, 2).parts().clone();
    let is_refused = |parts: Parts| matches!(Model::try_from(parts), Err(Invalid::Unsupported(_)));
    let pipeline = projection(&mut random, 2, 2);
    assert!(is_refused(Parts { pipeline: Some(pipeline), ..plain.clone() }));
    assert!(is_refused(Parts { rule: Rule::VoteThenScores(ZeroVote::First), ..plain.clone() }));
    assert!(is_refused(Parts { runtime: Runtime::Single, ..plain }));
}
