//! Ties that go by sums of scores. The runtime squashes each sum and adds it to the votes, which
//! loses small differences, and then the first class wins.

use std::sync::Arc;

use svmcert_common::{Expansion, Kernel, Model, Parts, Rule, Runtime, Score, ZeroVote};

use crate::property::deciding_score_ceiling;
use crate::tests::problems::{Random, build};
use crate::tests::runs::Run;

/// Scores in which each of three classes wins one pair. The first class's sum is `size`, and the
/// second's is `lead` more.
fn cycle(size: f64, lead: f64) -> [f64; 3] {
    [2.0 * size, -size, 3.0 * size + lead]
}

/// A model of one feature, whose scores are a [`cycle`] with a lead of `slope` times that.
fn model(size: f64, slope: f64) -> Arc<Model> {
    let score = |(bias, slope)| Expansion { rows: vec![0], coefficients: vec![slope], bias };
    let scores = cycle(size, 0.0).into_iter().zip([0.0, 0.0, slope]).map(score).collect();
    let parts = build(Kernel::Linear, 3, &[vec![1.0]], scores).parts().clone();
    let (rule, runtime) = (Rule::VoteThenScores(ZeroVote::First), Runtime::Double);
    Arc::new(Parts { rule, runtime, ..parts }.try_into().unwrap())
}

#[test]
fn a_class_that_can_win_a_tie_is_never_ruled_out() {
    let (mut random, model, mut overturned) = (Random::new(51000), model(1.0, 1.0), 0);
    for _ in 0..1000 {
        let size = random.pick(&[1e-10, 1.0, 1e9]);
        let lead = size * 10_f64.powf(random.between(-16.0, -3.0));
        let (values, error) = (cycle(size, lead), random.pick(&[0.0, 0.0, lead, 2.0 * size]));
        let scores = values.map(|value| Score { value, error });
        let winner = model.vote(values.into_iter().map(|value| value + random.signed() * error));
        assert!(!model.standings(&scores).certainly_loses(winner), "{scores:?}");
        assert!(deciding_score_ceiling(&model, winner, &scores) >= 0.0, "{scores:?}");
        overturned += usize::from(error == 0.0 && winner == 0);
    }
    assert!(overturned > 100, "{overturned}");
}

#[test]
fn a_lead_that_the_runtime_loses_is_no_proof() {
    for (size, slope) in [(1e-10, 1e-10), (1e9, 1e8)] {
        let (model, radii) = (model(size, slope), [0.5, 1.0 - 1e-8]);
        let label = |x: f64| model.vote((0..3).map(|pair| model.replay_score(pair, &[x])));
        assert_eq!([label(1.0), label(1.0 - radii[1])], [1, 0]);
        let findings = Run::new(model, &[vec![1.0]], &radii).findings().remove(0);
        let is_robust = radii.map(|eps| findings.answer(eps).unwrap().verdict.name() == "robust");
        assert_eq!(is_robust, [true, false], "{size}");
    }
}
