//! Means of calibrated models: the solver's verdicts, and the checker's.

use std::sync::Arc;

use svmcert_certificate::Step;
use svmcert_common::{
    self as common, Bounds, Calibrated, Calibration, Evaluator, Kernel, Model, Norm, Parts,
    Pipeline, Runtime, Verdict,
};

use crate::jobs::{Job, bytes, prediction, steps};
use crate::problems::Random;

fn job(seed: u64) -> Job {
    let random = &mut Random::new(seed);
    let mut job = if seed.is_multiple_of(3) {
        Job::table(random)
    } else {
        let (kernel, norm) =
            (random.kernel(), random.pick(&[Norm::Infinity, Norm::Two, Norm::One]));
        let model = random.model(kernel, 2, 10, 2);
        let points: Vec<_> = (0..4).map(|_| random.vector(2)).collect();
        Job::new(&model, &points, &[0.05, 0.3, 0.8]).with_region(random, norm)
    };
    let parts = Parts { runtime: Runtime::Double, ..job.model().binary(0, 1).parts().clone() };
    let member = |_| {
        let mut own = parts.clone();
        own.scores[0].coefficients.iter_mut().for_each(|a| *a += 0.3 * random.signed());
        let calibration = match random.pick(&[-2.0, -1.0, 0.5, 0.0]) {
            0.0 => Calibration::Isotonic {
                scores: vec![-1.0, -0.2, 0.1, 2.0],
                probabilities: vec![0.0, 0.3, 0.3, 1.0],
            },
            a => Calibration::Sigmoid { a, b: 0.2 * random.signed() },
        };
        let model = Model::try_from(own).unwrap().score_of(0).unwrap();
        Calibrated { model: Arc::new(model), calibration }
    };
    let mean =
        Model::mean((0..3).map(member).collect(), parts.classes.clone(), job.data.features());
    (job.parts, job.settings.budget) = (mean.unwrap().parts().clone(), 0.02);
    job
}

#[test]
fn a_mean_is_proved_and_refuted_with_certificates_that_hold_for_nothing_more() {
    let (mut proofs, mut refutations, mut branched) = (0, 0, 0);
    for seed in 0..120 {
        let job = job(seed);
        let checker = job.checker();
        for (sample, findings) in (0..).zip(job.solve()) {
            let predicted = prediction(&findings);
            checker.prediction(&job.data, sample, predicted).unwrap();
            for attempt in findings.attempts() {
                assert_eq!(job.check(&checker, sample, Some(predicted), attempt), Ok(()), "{seed}");
                refutations += usize::from(matches!(attempt.verdict, Verdict::Vulnerable(_)));
            }
            let Some(proof) = findings.largest_proved() else { continue };
            let mut steps = steps(proof.certificate().unwrap());
            proofs += 1;
            branched += usize::from(steps.len() > 2);
            if let Some(refuted) = findings.smallest_refuted() {
                steps[0] = Step::Claim { eps: refuted.eps, conditions: Vec::new() };
                let task = job.task(sample, refuted.eps);
                assert!(checker.proof(task, predicted, &bytes(&steps)).is_err(), "{seed}");
            }
        }
    }
    assert!(proofs > 100 && refutations > 50 && branched > 5, "{proofs} {refutations} {branched}");
}

#[test]
fn a_member_that_clips_its_sample_keeps_the_points_of_a_part() {
    let open = f64::INFINITY;
    let clip = Pipeline {
        columns: vec![0, 1],
        steps: vec![common::Step::Clip(Bounds { low: vec![-open; 2], high: vec![0.9, open] })],
        ..Pipeline::default()
    };
    let plain = Random::new(0).model(Kernel::Rbf { gamma: 1.0 }, 2, 4, 2);
    let parts = Parts { pipeline: Some(clip), runtime: Runtime::Double, ..plain.parts().clone() };
    let member = Arc::new(Model::try_from(parts).unwrap().score_of(0).unwrap());
    let mut job = Job::new(&plain, &[vec![1.0, 1.0]], &[0.02]);
    job.region.norm = Norm::Cosine;
    let mut part = job.region.around(&job.data, 0, 0.02);
    part.bounds = Bounds { low: vec![0.79, 1.15], high: vec![0.81, 1.18] };
    let ball = Evaluator::new(member, 2).prepare_region(part).ball.unwrap();
    let sphere = ball.sphere.as_ref().unwrap();
    let length = ball.length(sphere, &[0.8, 1.36_f64.sqrt()]);
    assert!((sphere.lengths[0]..=sphere.lengths[1]).contains(&length));
}
