//! The tolerance for a runtime, on sums whose roundings all go one way, and behind pipelines.

use std::sync::Arc;

use svmcert_common::rounding::LowerBound;
use svmcert_common::{
    Bounds, Dataset, Evaluator, Expansion, Kernel, Model, Parts, Projection, Rule, Runtime, Score,
    SparseRows, Step,
};

use super::{behind, exact_steps, expansion, is_between, is_within, projection, sum};
use crate::bound::{linear, screen};
use crate::objective::{Condition, Objective, SharedModel};
use crate::tests::bounds::{exact_score, objective, workspace};
use crate::tests::oracle::{self, real};
use crate::tests::pipelines::single_score;
use crate::tests::problems::{Random, build};

const LONG: usize = 1000;
const CUBIC: Kernel = Kernel::Polynomial { gamma: 1.0, coef0: 0.0, degree: 3 };
const RBF: Kernel = Kernel::Rbf { gamma: 1.0 };

fn single(x: f64) -> f64 {
    f64::from(x as f32)
}

/// `first`, and then many of `rest`.
fn long(first: f64, rest: f64) -> Vec<f64> {
    [vec![first], vec![rest; LONG]].concat()
}

/// The first pair's score at a sample, from the evaluator and from any screen.
fn scores(evaluator: &Evaluator, x: &[f64]) -> Vec<Score> {
    let data = &Dataset::unlabelled(x.len(), SparseRows::from_dense([x]).unwrap()).unwrap();
    let screened = screen::choose(evaluator, None).map(|s| s.scores(evaluator, data, &[0])[0][0]);
    screened.into_iter().chain([evaluator.scores(x)[0]]).collect()
}

/// Asserts that all that stands for the runtime's score at `x` covers `value`.
fn assert_covers(model: &Arc<Model>, x: &[f64], value: f64, name: &str) {
    let shared = SharedModel::new(Evaluator::new(Arc::clone(model), x.len()));
    let (evaluator, bounds) = (&shared.evaluator, Bounds { low: x.to_vec(), high: x.to_vec() });
    let margin = objective(&shared, 1.0, &bounds).margin();
    assert!(is_within(value, margin, &exact_score(evaluator, model, x)), "{name}: the margin");
    for Score { value: own, error } in scores(evaluator, x) {
        assert!(!error.is_finite() || is_within(own, error, &real(value)), "{name}: a score");
    }
    let (screen, signs) = (screen::choose(evaluator, None).unwrap(), [(0, 1.0), (0, -1.0)]);
    let found = screen.bound(evaluator, &signs, &mut [bounds].into_iter()).remove(0);
    for (bound, (_, sign)) in found.into_iter().zip(signs) {
        assert!(bound == LowerBound::NONE || bound.get() <= sign * value, "{name}: the screen");
    }
}

/// Models and points whose sums lose each of their many `small` terms.
fn lossy_problems(small: f64) -> Vec<(&'static str, Arc<Model>, Vec<f64>)> {
    let spread = long(1.0, single(small.sqrt()));
    let (ones, shifted) =
        (vec![vec![1.0]; LONG + 1], Kernel::Polynomial { gamma: 1.0, coef0: 1.0, degree: 9 });
    let one = |kernel, s: &[f64], bias| expansion(kernel, &[s.to_vec()], vec![1.0], bias);
    vec![
        ("a dot product", one(CUBIC, &spread, 0.0), spread.clone()),
        ("a distance", one(RBF, &long(0.0, 0.0), 0.0), spread),
        ("the terms", expansion(CUBIC, &ones, long(1.0, small), 0.0), vec![1.0]),
        ("linear terms", expansion(Kernel::Linear, &ones, long(1.0, small), 0.0), vec![1.0]),
        ("the bias", expansion(CUBIC, &ones[..1], vec![small], 1.0), vec![1.0]),
        ("coef0", one(shifted, &[1.0], 0.0), vec![small]),
    ]
}

#[test]
fn the_tolerance_covers_sums_that_always_round_down() {
    for (name, model, x) in lossy_problems(0.49 * f64::EPSILON) {
        assert_covers(&model, &x, model.replay_score(0, &x), name);
    }
    for (name, model, x) in lossy_problems(single(0.49 * f64::from(f32::EPSILON))) {
        // With one term, it makes no difference where the terms are summed.
        let runtimes = [Runtime::Single, Runtime::SingleWithDoubleSums];
        for &runtime in &runtimes[..if model.vectors().len() == 1 { 2 } else { 1 }] {
            let model =
                behind(&model, runtime, x.len(), (vec![Step::RoundToSingle], None)).unwrap();
            assert_covers(&model, &x, single_score(&model, &x).into(), name);
        }
    }
}

#[test]
fn the_tolerance_covers_collapsed_weights_that_round_the_other_way() {
    let weights = long(1.01, 0.501 * f64::EPSILON);
    let model = expansion(Kernel::Linear, &vec![vec![1.0]; LONG + 1], weights, 0.0);
    assert_covers(&model, &[0.995], model.replay_score(0, &[0.995]), "collapsed");
}

#[test]
fn the_tolerance_covers_what_few_models_come_near() {
    let in_single = |kernel, s: Vec<f64>, x: &[f64], name| {
        let (model, steps) = (expansion(kernel, &[s], vec![1.0], 0.0), vec![Step::RoundToSingle]);
        let model = behind(&model, Runtime::Single, x.len(), (steps, None)).unwrap();
        assert_covers(&model, x, single_score(&model, x).into(), name);
    };
    let (steep, x) = (Kernel::Rbf { gamma: single(3e38) }, [single(2.6e-23); LONG]);
    in_single(steep, vec![0.0; LONG], &x, "squares that underflow");
    let x = [vec![1.0], vec![single((0.501 * f64::from(f32::EPSILON)).sqrt()); 3500]].concat();
    let high = Kernel::Polynomial { gamma: 1.0, coef0: 0.0, degree: 1000 };
    in_single(high, x.clone(), &x, "errors that compound");

    let model = expansion(CUBIC, &[vec![0.0], vec![1e100]], vec![1e200, 1e-200], 0.0);
    assert_covers(&model, &[0.3], model.replay_score(0, &[0.3]), "a share that underflows");
    let model = expansion(RBF, &[vec![0.0]], vec![1.0], 0.0);
    let value = (0..30).fold(model.replay_score(0, &[0.1]), |value, _| value.next_down());
    assert_covers(&model, &[0.1], value, "an exp that is 30 units off");
}

#[test]
fn the_tolerance_covers_expanded_distances_and_printed_vectors() {
    let mut random = Random::new(64004);
    for _ in 0..50 {
        let under = |runtime, model: &Model| behind(model, runtime, 1, (Vec::new(), None)).unwrap();
        let (s, x) = (1e4 + random.signed(), 1e4 + random.signed());
        let model = under(
            Runtime::DoubleWithExpandedDistances,
            &expansion(RBF, &[vec![s]], vec![1.0], 0.0),
        );
        assert_covers(&model, &[x], (2.0 * s * x - (x * x + s * s)).min(0.0).exp(), "expanded");

        let kernel = random.pick(&[CUBIC, RBF]);
        let printed: f64 = format!("{s:.7e}").parse().unwrap();
        let [own, read] = [s, printed].map(|s| expansion(kernel, &[vec![s]], vec![1.0], 0.0));
        let model = under(Runtime::DoubleWithLongerVectors, &read);
        assert_covers(&model, &[x], own.replay_score(0, &[x]), "printed");
    }
}

#[test]
fn a_collapsed_weight_that_overflows_decides_no_label() {
    let (vectors, x) = ([vec![1e100, 0.0], vec![0.0, 1.0]], [1e-200, -1.0]);
    let model = expansion(Kernel::Linear, &vectors, vec![1e210, 1e150], 0.0);
    assert_eq!(model.replay_score(0, &x), -1e150);
    assert_eq!(Evaluator::new(model, 2).scores(&x)[0].value, -1e150);
}

#[test]
fn the_screens_scores_cover_their_own_long_sums() {
    let s = [vec![1.0], vec![(0.49 * f64::EPSILON).sqrt(); 20 * LONG]].concat();
    let x = vec![0.0; s.len()];
    let model = expansion(RBF, &[s, x.clone()], vec![1.0, 0.0], 0.0);
    let evaluator = Evaluator::new(Arc::clone(&model), x.len());
    let Score { value, error } = scores(&evaluator, &x)[0];
    let own = error - evaluator.tolerance(0, 0.0).get();
    assert!(own < 1e-9 && is_within(value, own, &oracle::score(&model, 0, &x)), "{own}");
}

#[test]
fn the_tolerance_covers_both_scores_of_a_difference() {
    let exact = Expansion::default();
    let rows = (0..=LONG as u32).collect();
    let lossy = Expansion { rows, coefficients: long(1.0, 0.49 * f64::EPSILON), bias: 0.0 };
    let parts = build(CUBIC, 2, &vec![vec![1.0]; LONG + 1], vec![lossy.clone()]).parts().clone();
    for scores in [vec![exact.clone(), lossy.clone()], vec![lossy, exact]] {
        let parts = Parts { scores, rule: Rule::Argmax, runtime: Runtime::Double, ..parts.clone() };
        let model: Arc<Model> = Arc::new(parts.try_into().unwrap());
        let exact = oracle::score(&model, 0, &[1.0]) - oracle::score(&model, 1, &[1.0]);
        let tolerance = Evaluator::new(Arc::clone(&model), 1).tolerance(0, 1.0);
        assert!(is_within(model.replay_score(0, &[1.0]), tolerance.get(), &exact));
    }
}

#[test]
fn the_margin_covers_merging_scores_and_a_threshold() {
    let (classes, small) = (20, 0.49 * f64::EPSILON);
    let biases = &long(1.0, small)[..classes * (classes - 1) / 2];
    let scores = biases.iter().map(|&bias| Expansion { bias, ..Expansion::default() }).collect();
    let shared = SharedModel::new(Evaluator::new(build(CUBIC, classes, &[vec![1.0]], scores), 1));
    for (count, threshold) in [(biases.len(), 0.0), (1, 1e17)] {
        let scores = (0..count).map(|pair| (pair, 1.0)).collect();
        let condition = Condition { threshold, ..Condition::positive(scores) };
        let objective = Objective::new(&shared, &[(&condition, 1.0)], 1.0);
        let exact = sum(biases[..count].iter().copied().map(real)) - real(threshold);
        assert!(is_within(objective.bias(), objective.margin(), &exact), "{count}");
    }
}

#[test]
fn the_tolerance_covers_underflow_and_overflow_in_single_precision() {
    let mut random = Random::new(64000);
    for case in 0..3000 {
        let [s, x, gamma, a] = [(); 4].map(|()| {
            let exponent = random.between(-45.0, 38.0) * random.pick(&[0.0, 0.6, 1.0, 1.0]);
            single(10_f64.powf(exponent))
        });
        let degree = random.pick(&[1, 2]);
        let power = Kernel::Polynomial { gamma, coef0: 0.0, degree };
        let kernel = random.pick(&[power, power, power, Kernel::Rbf { gamma }]);
        let model = expansion(kernel, &[vec![s]], vec![a], 0.0);
        let model = behind(&model, Runtime::Single, 1, (vec![Step::RoundToSingle], None)).unwrap();
        assert_covers(&model, &[x], single_score(&model, &[x]).into(), &format!("case {case}"));
    }
}

#[test]
fn exact_arithmetic_covers_the_rounding_of_a_pipeline() {
    let mut random = Random::new(64001);
    for _ in 0..200 {
        // The last step cancels all but the last digits of the first two.
        let (x, [a, b]) = (1e10 * random.signed(), [(); 2].map(|()| random.signed()));
        let offset = random.signed() - x * a / b;
        let steps = vec![Step::Multiply(vec![a]), Step::Divide(vec![b]), Step::Add(vec![offset])];
        let (exact, gain) = (exact_steps(&steps, real(x)), random.pick(&[None, Some(2.0)]));
        let matrix = gain.map(|gain| SparseRows::from_dense([[gain]]).unwrap());
        let projection = matrix.map(|matrix| Projection { matrix, steps: Vec::new() });
        let plain = expansion(random.pick(&[CUBIC, RBF]), &[random.vector(1)], vec![1.0], 0.0);
        let model = behind(&plain, Runtime::Exact, 1, (steps, projection)).unwrap();
        let evaluator = &Evaluator::new(model, 1);

        let Bounds { low, high } = evaluator.prepare_box(Bounds { low: vec![x], high: vec![x] });
        assert!(is_between(low[0], high[0], &exact) && high[0] - low[0] < 0.1, "{low:?}, {high:?}");
        let exact = oracle::score_at(&plain, 0, &[exact * real(gain.unwrap_or(1.0))]);
        for Score { value, error } in scores(evaluator, &[x]) {
            assert!(error.is_finite() && is_within(value, error, &exact), "{value} ± {error}");
        }
    }
}

#[test]
fn the_tolerance_covers_a_single_precision_projection() {
    let (mut random, mut useful) = (Random::new(64002), 0);
    for case in 0..1500 {
        // The first product may underflow or overflow, and the factor brings it back.
        let [x, entry] = [(); 2].map(|()| {
            single(random.between(0.5, 1.0) * random.pick(&[1.0, 1.0, 1.0, 1e-22, 1e-18, 3e19]))
        });
        let size = random.pick(&[1.0, 1e4, 1e-44]);
        let factor = single((size / (x * entry)).clamp(1e-38, 1e38));
        let offsets = random.pick(&[&[][..], &[-1e4], &[1e4, -1e4]]);
        let product = x as f32 * entry as f32 * factor as f32;
        let output = offsets.iter().fold(product, |sum, &offset| sum + offset as f32);

        // Either the steps say that they round, before an f64 kernel, or the runtime does.
        let runtime = random.pick(&[Runtime::Double, Runtime::Single]);
        let projection = projection([entry, factor], offsets, runtime == Runtime::Double);
        let exact = exact_steps(&projection.steps, real(x) * real(entry));
        let kernel = random.pick(&[Kernel::Linear, CUBIC, RBF]);
        let plain = expansion(kernel, &[vec![0.5]], vec![1.0], 0.0);
        let model = behind(&plain, runtime, 1, (vec![Step::RoundToSingle], Some(projection)));
        let tolerance = Evaluator::new(model.unwrap(), 1).tolerance(0, x * x).get();
        let (value, exact) =
            (plain.replay_score(0, &[output.into()]), oracle::score_at(&plain, 0, &[exact]));
        assert!(is_within(value, tolerance, &exact), "case {case}");
        assert!(output.is_finite() || tolerance.is_infinite(), "case {case}");
        useful += usize::from(tolerance < 0.1);
    }
    assert!(useful > 500, "{useful}");
}

#[test]
fn the_linear_minimum_covers_constants_that_cancel() {
    let mut random = Random::new(64003);
    for _ in 0..50 {
        // Both classes have the same weights, so their difference is the first one's bias.
        let bias = random.signed();
        let plain = expansion(Kernel::Linear, &[vec![1.0]], vec![1.0], bias);
        let first = plain.scores()[0].clone();
        let scores = vec![first.clone(), Expansion { bias: 0.0, ..first }];
        let parts = Parts { scores, rule: Rule::Argmax, ..plain.parts().clone() };
        let steps = (Vec::new(), Some(projection([1.0, 1.0], &[1e9], false)));
        let model = behind(&parts.try_into().unwrap(), Runtime::Double, 1, steps).unwrap();
        let shared = SharedModel::new(Evaluator::new(model, 1));
        let bounds = Bounds { low: vec![0.0], high: vec![1.0] };
        let found = linear::minimum(&objective(&shared, 1.0, &bounds), &bounds, &mut workspace());
        assert!((bias - 1e-4..=bias).contains(&found.0.lower.get()), "{found:?} for {bias}");
    }
}

#[test]
fn the_linear_minimum_covers_a_weight_that_underflows() {
    let own = Expansion { rows: vec![0], coefficients: vec![1.0], bias: 0.0 };
    let scores = vec![own, Expansion::default(), Expansion::default()];
    let (s, x) = (f64::from_bits(1), -1e150);
    let shared = SharedModel::new(Evaluator::new(build(Kernel::Linear, 3, &[vec![s]], scores), 1));
    let [first, second] = [0, 1].map(|pair| Condition::positive(vec![(pair, 1.0)]));
    let objective = Objective::new(&shared, &[(&first, 0.25), (&second, 0.75)], x * x);
    let found =
        linear::minimum(&objective, &Bounds { low: vec![x], high: vec![x] }, &mut workspace());
    assert!(found.0.lower.get() <= 0.25 * (s * x), "{found:?}");
}
