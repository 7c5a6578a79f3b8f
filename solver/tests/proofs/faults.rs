//! False proofs are rejected.
//!
//! A fault is seeded by having the real solver work on a job that is wrong in one way, as it would if it
//! misread or mishandled that part. Its certificates are then well formed, and near to true. A claim
//! counts as false once the right job has a counterexample, which the model itself replays.

use std::sync::Arc;

use svmcert_certificate::Step as ProofStep;
use svmcert_check::Prediction;
use svmcert_common::{
    Amount, Bounds, Curve, Expansion, Findings, Kernel, Norm, Parts, Pipeline, Property, Rule,
    Runtime, Step, Verdict,
};

use crate::jobs::{Job, bytes, prediction, rows, steps};
use crate::problems::{Random, build};

type Source = fn(&mut Random) -> Job;
type Fault = fn(&mut Job);

/// Whether a sample's findings on the right job show that an attempt's claim is false.
fn refutes(truth: &Findings, attempt: &svmcert_common::Attempt) -> bool {
    match (&attempt.verdict, &truth.answer(attempt.eps).unwrap().verdict) {
        (Verdict::Robust(_), Verdict::Vulnerable(_)) => true,
        (Verdict::Bounded(claimed), Verdict::Bounded(range)) => {
            let [low, high] = claimed.proved;
            range
                .attained
                .iter()
                .flatten()
                .any(|own| own.value < low - 1e-4 || own.value > high + 1e-4)
        }
        _ => false,
    }
}

/// Asserts that each fault gives false proofs, and that none is accepted.
fn assert_rejected(faults: &[(&str, Source, Fault)]) {
    for &(name, source, fault) in faults {
        let mut rejected = 0;
        for seed in 0..400 {
            let mut job = source(&mut Random::new(seed));
            job.settings.budget = 0.002;
            let (checker, mut faulty) = (job.checker(), job.clone());
            fault(&mut faulty);
            for ((sample, truth), found) in (0..).zip(job.solve()).zip(faulty.solve()) {
                // The checker only has to catch the proof itself, so the rest of the row is right.
                for attempt in found
                    .attempts()
                    .iter()
                    .filter(|own| refutes(&truth, own) && found.predicted == truth.predicted)
                {
                    let mut attempt = attempt.clone();
                    if let Verdict::Bounded(range) = &mut attempt.verdict {
                        range.attained = [None, None];
                    }
                    let verdict = job.check(&checker, sample, Some(prediction(&truth)), &attempt);
                    assert!(
                        verdict.is_err_and(|own| !own.is_unsupported()),
                        "{name}: seed {seed}, sample {sample}"
                    );
                    rejected += 1;
                }
            }
            if rejected >= 10 {
                break;
            }
        }
        assert!(rejected >= 10, "{name} gave only {rejected} false proofs");
    }
}

fn of_kernel(random: &mut Random, kernel: Kernel, classes: usize) -> Job {
    let model = random.model(kernel, classes, 16, 3);
    let radii: Vec<f64> = (1..=40).map(|step| 0.02 * f64::from(step)).collect();
    Job::new(&model, &(0..3).map(|_| random.vector(3)).collect::<Vec<_>>(), &radii)
}

fn rbf(random: &mut Random) -> Job {
    of_kernel(random, Kernel::Rbf { gamma: 1.0 }, 2)
}

fn cubic(random: &mut Random) -> Job {
    of_kernel(random, Kernel::Polynomial { gamma: 0.5, coef0: 1.0, degree: 3 }, 2)
}

fn classes(random: &mut Random) -> Job {
    of_kernel(random, Kernel::Rbf { gamma: 0.5 }, 4)
}

fn in_norm(random: &mut Random, norm: Norm) -> Job {
    let mut job = rbf(random);
    job.region.norm = norm;
    job
}

fn scaled(random: &mut Random) -> Job {
    let (mut job, steps) =
        (cubic(random), vec![Step::Add(vec![0.1; 3]), Step::Divide(vec![0.8; 3])]);
    let projection = svmcert_common::Projection {
        matrix: rows((0..3).map(|_| random.vector(3))),
        steps: vec![Step::Add(vec![0.1; 3])],
    };
    job.parts.pipeline = Some(Pipeline {
        columns: vec![0, 1, 2],
        steps,
        projection: Some(projection),
        ..Pipeline::default()
    });
    job.parts.runtime = Runtime::Double;
    job
}

fn regressor(random: &mut Random, property: Property) -> Job {
    let mut job = rbf(random).with_output(random, matches!(property, Property::Range(_)));
    (job.property, job.parts.output) = (property, vec![Step::Multiply(vec![1.1])]);
    job
}

fn pipeline(job: &mut Job) -> &mut Pipeline {
    job.parts.pipeline.as_mut().unwrap()
}

#[test]
fn faults_in_the_scores() {
    assert_rejected(&[
        ("the bias is dropped", rbf, |job| job.parts.scores[0].bias = 0.0),
        ("the last term is skipped", rbf, |job| {
            *job.parts.scores[0].coefficients.last_mut().unwrap() = 0.0
        }),
        ("a term has the wrong sign", cubic, |job| job.parts.scores[0].coefficients[0] *= -1.0),
        ("gamma is 5% off", rbf, |job| job.parts.kernel = Kernel::Rbf { gamma: 0.95 }),
        ("coef0 is 5% off", cubic, |job| {
            job.parts.kernel = Kernel::Polynomial { gamma: 0.5, coef0: 1.05, degree: 3 }
        }),
        ("the degree is one short", cubic, |job| {
            job.parts.kernel = Kernel::Polynomial { gamma: 0.5, coef0: 1.0, degree: 2 }
        }),
        (
            "tanh is taken for a line",
            |random| of_kernel(random, Kernel::Sigmoid { gamma: 1.0, coef0: 0.0 }, 2),
            |job| job.parts.kernel = Kernel::Linear,
        ),
        ("small entries are flushed to zero", rbf, |job| {
            let flush = |row: svmcert_common::SparseRow<'_>| {
                row.to_dense(3).iter().map(|x| x * f64::from(x.abs() > 0.2)).collect::<Vec<_>>()
            };
            job.parts.vectors = Arc::new(rows(job.parts.vectors.iter().map(flush)));
        }),
    ]);
}

#[test]
fn faults_in_the_votes() {
    assert_rejected(&[
        ("two pairs are swapped", classes, |job| job.parts.scores.swap(0, 5)),
        ("ties go by the scores", classes, |job| {
            (job.parts.rule, job.parts.runtime) =
                (Rule::VoteThenScores(svmcert_common::ZeroVote::Second), Runtime::Double);
        }),
        (
            "a pair's own gamma is ignored",
            |random| {
                let mut job = classes(random);
                job.parts.gammas = vec![0.5, 0.7, 0.5, 0.7, 0.5, 0.7];
                job
            },
            |job| job.parts.gammas.clear(),
        ),
    ]);
}

#[test]
fn faults_in_the_region() {
    assert_rejected(&[
        ("the radius is 2% short", rbf, |job| job.region.scale = Some(vec![0.98; 3])),
        ("a feature is frozen", cubic, |job| job.region.scale = Some(vec![1.0, 1.0, 0.0])),
        ("a domain is made up", rbf, |job| {
            job.region.domain = Some(Bounds { low: vec![-1.0; 3], high: vec![1.0; 3] })
        }),
        ("a box is taken for a ball", rbf, |job| job.region.norm = Norm::Two),
        (
            "an L2 ball is taken for an L1 ball",
            |random| in_norm(random, Norm::Two),
            |job| job.region.norm = Norm::One,
        ),
        (
            "an L1 ball is 3% short",
            |random| in_norm(random, Norm::One),
            |job| job.region.scale = Some(vec![0.97; 3]),
        ),
        (
            "a cosine radius is 5% short",
            |random| in_norm(random, Norm::Cosine),
            |job| job.region.scale = Some(vec![0.95; 3]),
        ),
    ]);
}

#[test]
fn faults_in_pipelines_and_tables() {
    assert_rejected(&[
        ("a scaler's division is skipped", scaled, |job| drop(pipeline(job).steps.pop())),
        ("a projection's offset is dropped", scaled, |job| {
            pipeline(job).projection.as_mut().unwrap().steps.clear()
        }),
        ("a category is left out", Job::table, |job| {
            job.region
                .fields
                .as_mut()
                .unwrap()
                .choices
                .iter_mut()
                .for_each(|own| own.values.truncate(own.values.len() - 1));
        }),
        ("a whole number moves one less", Job::table, |job| {
            let scale = job.region.scale.as_mut().unwrap();
            scale[3] = (scale[3] - 1.0).max(0.0);
        }),
        ("a share is taken for an amount", Job::table, |job| {
            job.region.fields.as_mut().unwrap().shares.clear()
        }),
        ("curves are all the same", Job::table, |job| {
            let Step::Curves(curves) = &mut pipeline(job).steps[0] else { unreachable!() };
            *curves.last_mut().unwrap() = Curve::YeoJohnson(0.0);
        }),
    ]);
}

#[test]
fn faults_in_outputs() {
    assert_rejected(&[
        (
            "a threshold is off",
            |random| regressor(random, Property::Threshold(0.0)),
            |job| job.property = Property::Threshold(0.02),
        ),
        (
            "a band is 3% too wide",
            |random| regressor(random, Property::Within(Amount::Absolute(0.3))),
            |job| job.property = Property::Within(Amount::Absolute(0.309)),
        ),
        (
            "a range is not unscaled",
            |random| regressor(random, Property::Range(Amount::TOLERANCE)),
            |job| job.parts.output.clear(),
        ),
    ]);
}

/// The screen once proved this sample, because an f32 product underflowed. Its certificate is empty.
#[test]
fn the_screens_underflow() {
    let weight = 1.000_000_003_627_493_7e-15;
    let pair = Expansion { rows: vec![0, 1], coefficients: vec![weight, -weight], bias: 0.0 };
    let kernel = Kernel::Polynomial { gamma: 1.0, coef0: 0.0, degree: 1 };
    let model = build(kernel, 2, &[vec![1e-15], vec![-1e-15]], vec![pair]);
    let (job, own) = (Job::new(&model, &[vec![1e-16]], &[]), Prediction::Class(0));
    let checker = job.checker();
    assert_eq!(checker.counterexample(job.task(0, 2e-16), own, &[-1e-16]), Ok(()));
    assert!(
        [2e-16, 1e-15, 1e-12].iter().all(|&eps| checker.proof(job.task(0, eps), own, &[]).is_err())
    );
    assert_eq!(checker.proof(job.task(0, 5e-17), own, &[]), Ok(()));
}

/// In f32 the second term is lost in the first, so the runtime's score is the bias, which is negative.
#[test]
fn the_runtimes_rounding_is_forgotten() {
    let pair = Expansion { rows: vec![0, 1, 2], coefficients: vec![1e8, 1.0, -1e8], bias: -0.5 };
    assert!(pair.coefficients.iter().map(|&a| a as f32).sum::<f32>() - 0.5 < 0.0);
    let model = build(Kernel::Linear, 2, &[vec![1.0], vec![1.0], vec![1.0]], vec![pair]);
    let mut job = Job::new(&model, &[vec![1.0]], &[0.1]);
    let found = job.solve().remove(0);
    let check = |job: &Job| {
        job.check(&job.checker(), 0, Some(prediction(&found)), found.largest_proved().unwrap())
    };
    assert_eq!(check(&job), Ok(()));
    job.parts = Parts { runtime: Runtime::Single, ..job.parts };
    assert!(check(&job).is_err());
}

/// These faults are in the search, so they are made by editing a true certificate for a smaller radius.
#[test]
fn faults_in_the_search() {
    type Edit = fn(&mut Vec<ProofStep>, f64);
    let relabel: Edit = |steps, larger| {
        for step in steps {
            if let ProofStep::Claim { eps, .. } = step {
                *eps = larger;
            }
        }
    };
    let edits: [(&str, Edit); 4] = [
        ("a proof is inherited from a smaller radius", |_, _| {}),
        ("a proof is reused at a larger radius", relabel),
        ("the pairs that fail are left out", |steps, _| steps.clear()),
        ("parts are dropped as empty", |steps, larger| {
            steps.retain(|step| matches!(step, ProofStep::Claim { .. }));
            let with_leaf = |step| match step {
                ProofStep::Claim { conditions, .. } => {
                    [ProofStep::Claim { eps: larger, conditions }, ProofStep::Empty]
                }
                _ => unreachable!(),
            };
            *steps = steps.drain(..).flat_map(with_leaf).collect();
        }),
    ];
    let mut tried = 0;
    for seed in 0..40 {
        let mut job = classes(&mut Random::new(seed));
        job.region.norm = crate::jobs::NORMS[seed as usize % 3];
        let checker = job.checker();
        for (sample, found) in (0..).zip(job.solve()) {
            let Some((proof, refuted)) = found.largest_proved().zip(found.smallest_refuted())
            else {
                continue;
            };
            for (name, edit) in edits {
                let mut steps = steps(proof.certificate().unwrap());
                edit(&mut steps, refuted.eps);
                let verdict = checker.proof(
                    job.task(sample, refuted.eps),
                    prediction(&found),
                    &bytes(&steps),
                );
                assert!(verdict.is_err(), "{name}: seed {seed}");
            }
            tried += 1;
        }
    }
    assert!(tried > 50, "{tried}");
}
