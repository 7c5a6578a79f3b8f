//! No certificate makes the checker accept what is false, or panic.

use rand::Rng;
use svmcert_certificate::{Condition, Numbers, Shape, Step, View};
use svmcert_check::{Checker, Prediction, Task};
use svmcert_common::{
    Amount, Bounds, Expansion, Findings, Kernel, Norm, OutputRange, Property, Region, Runtime,
    Verdict,
};

use crate::jobs::{Job, NORMS, bytes, mixed, prediction, steps};
use crate::oracle;
use crate::problems::{self, Random};

fn change(random: &mut Random, numbers: &mut Numbers) {
    let factor = random.pick(&[0.0, -1.0, 0.5, 0.9, 1.1, 30.0, 1e300, f64::NAN, f64::INFINITY]);
    numbers.values.iter_mut().filter(|_| random.0.random_bool(0.5)).for_each(|x| *x *= factor);
}

/// Changes some of a certificate's choices, and keeps it well formed.
fn mutate(random: &mut Random, steps: &mut [Step]) {
    for step in steps {
        if random.0.random_bool(0.5) {
            continue;
        }
        let other = View {
            shape: random.pick(&[Shape::Box, Shape::Whole, Shape::Middle]),
            divides: random.0.random(),
        };
        match step {
            Step::Combine(weights) => {
                weights.iter_mut().for_each(|own| *own *= random.pick(&[0.0, -1.0, 1.0, 1.5]))
            }
            Step::Split { at, .. } => *at *= random.pick(&[0.9, -1.0, 1e9, f64::NAN]),
            Step::Monotone { faces, .. } => {
                faces.iter_mut().for_each(|own| *own = random.pick(&[*own, -1, 0, 1]))
            }
            Step::Lines { view, .. } | Step::Rounds { view, cubic: None, .. }
                if random.0.random() =>
            {
                *view = other
            }
            Step::Lines { point, .. } | Step::Vertices { point, .. } => change(random, point),
            Step::Diagonal { weights, .. } => change(random, weights),
            Step::Rounds { cubic: Some(cubic), .. } => change(random, &mut cubic.point),
            Step::Round(round) => {
                round.unit *= random.pick(&[1.0, 1.0, 0.0, -1.0, 3.0]);
                round.tau = round.tau.map(|tau| tau * random.pick(&[1.0, -1.0, 1e-3, 1e3]));
                change(random, &mut round.squares);
                change(random, &mut round.slopes);
            }
            _ => {}
        }
    }
}

/// The greatest lower end that a certificate gets accepted for, between one that it does and one that
/// is false.
fn best_end(
    checker: &Checker,
    task: Task<'_>,
    certificate: &[u8],
    [mut low, mut high]: [f64; 2],
) -> Option<f64> {
    let accepts = |end| {
        let range =
            OutputRange { proved: [end, f64::INFINITY], attained: [None, None], shortfall: None };
        checker.range(task, &range, certificate).is_ok()
    };
    if accepts(high) {
        return Some(high);
    }
    accepts(low).then(|| {
        for _ in 0..6 {
            let middle = low.midpoint(high);
            *(if accepts(middle) { &mut low } else { &mut high }) = middle;
        }
        low
    })
}

/// A range's proof is within a tiny tolerance of the truth, so any unsound step would cross that.
#[test]
fn no_proved_end_passes_an_exact_output() {
    let (mut near, mut all) = (0, 0);
    for seed in 0..900 {
        let random = &mut Random::new(seed);
        let job = match seed % 9 {
            0 => Job::sweep(random.dense_problem(), 0.6)
                .with_region(random, NORMS[seed as usize % 4]),
            1 => {
                Job::sweep(random.wide_problem(), 1.0).with_region(random, NORMS[seed as usize % 4])
            }
            2 | 3 => Job::small(random).with_region(random, NORMS[seed as usize % 4]),
            _ => Job::of_box(random.problem()),
        };
        let mut job = job.with_output(random, true);
        (job.parts.runtime, job.parts.output) = (Runtime::Exact, Vec::new());
        (job.property, job.settings.budget) =
            (Property::Range(Amount::Percent(random.pick(&[1.0, 1e-4]))), 0.002);
        let (checker, model, findings) = (job.checker(), job.model(), job.solve().remove(0));
        let attempt = findings.attempts().last().unwrap();
        let Verdict::Bounded(range) = &attempt.verdict else { panic!("{attempt:?}") };
        let Some(least) = range.attained[0].as_ref().filter(|_| range.proved[0].is_finite()) else {
            continue;
        };
        let exact = oracle::score(&model, 0, &least.point.to_dense());
        let ends = [range.proved[0], exact.to_f64().value().next_up()];
        let mut own = steps(attempt.certificate().unwrap());
        own.truncate(
            own.iter()
                .skip(1)
                .position(|step| matches!(step, Step::Claim { .. }))
                .map_or(own.len(), |at| at + 1),
        );
        for round in 0..4 {
            let mut steps = own.clone();
            (0..round).take(1).for_each(|_| mutate(random, &mut steps));
            let found = best_end(&checker, job.task(0, attempt.eps), &bytes(&steps), ends);
            assert!(
                found.is_none_or(|end| oracle::is_below(end, &exact)),
                "seed {seed}: {found:?} > {ends:?}"
            );
            (near, all) = (near + usize::from(found.is_some()), all + 1);
        }
    }
    assert!(2 * near > all && all > 2000, "{near} of {all}");
}

/// A sample's best proof, made out to be for the radius of its counterexample.
fn false_proof(findings: &Findings) -> Option<(f64, Vec<Step>)> {
    let (proof, refuted) = (findings.largest_proved()?, findings.smallest_refuted()?);
    let mut steps = steps(proof.certificate().unwrap());
    for step in &mut steps {
        if let Step::Claim { eps, .. } = step {
            *eps = refuted.eps;
        }
    }
    Some((refuted.eps, steps))
}

#[test]
fn no_proof_is_accepted_just_past_a_counterexample() {
    let mut tried = 0;
    for seed in (0..500).filter(|seed| seed % 5 != 1) {
        let random = &mut Random::new(seed);
        let mut job = if seed % 7 == 0 { Job::table(random) } else { mixed(seed) };
        let largest = job.radii[job.radii.len() - 1];
        job.radii = (1..=1000).map(|step| largest * f64::from(step) / 1000.0).collect();
        job.settings.budget = 0.001;
        let checker = job.checker();
        for (sample, findings) in (0..).zip(job.solve()) {
            let Some((eps, own)) = false_proof(&findings) else { continue };
            let check =
                |bytes: &[u8]| checker.proof(job.task(sample, eps), prediction(&findings), bytes);
            assert!(check(&[]).is_err() && check(&bytes(&own)).is_err(), "seed {seed}");
            for _ in 0..4 {
                let mut steps = own.clone();
                mutate(random, &mut steps);
                assert!(check(&bytes(&steps)).is_err(), "seed {seed}");
                let mut damaged = bytes(&own);
                let at = random.0.random_range(0..damaged.len());
                match random.0.random_range(0..3) {
                    0 => damaged[at] = random.0.random(),
                    1 => damaged.truncate(at),
                    _ => damaged.insert(at, random.pick(&[0, 1, 2, 127, 255])),
                }
                assert!(check(&damaged).is_err(), "seed {seed}");
            }
            tried += 1;
        }
    }
    assert!(tried > 500, "{tried}");
}

#[test]
fn forged_points_and_predictions_are_rejected() {
    let mut tried = 0;
    for seed in (0..200).filter(|seed| seed % 5 != 1) {
        let job = if seed % 7 == 0 { Job::table(&mut Random::new(seed)) } else { mixed(seed) };
        let checker = job.checker();
        for (sample, findings) in (0..).zip(job.solve()) {
            let Some(attempt) =
                findings.smallest_refuted().filter(|_| findings.largest_proved().is_some())
            else {
                continue;
            };
            let Verdict::Vulnerable(found) = &attempt.verdict else { unreachable!() };
            let (own, point) = (prediction(&findings), found.point());
            let other = match own {
                Prediction::Class(class) => {
                    Prediction::Class((class + 1) % job.parts.classes.len())
                }
                Prediction::Output(value) => Prediction::Output(value + 0.01 * (1.0 + value.abs())),
            };
            assert!(checker.prediction(&job.data, sample, other).is_err(), "seed {seed}");
            let check =
                |eps, point: &[f64]| checker.counterexample(job.task(sample, eps), own, point);
            assert!(check(findings.largest_proved().unwrap().eps, &point).is_err(), "seed {seed}");
            for forged in [job.data.point(sample), point[1..].to_vec(), vec![f64::NAN; point.len()]]
            {
                assert!(check(attempt.eps, &forged).is_err(), "seed {seed}");
            }
            tried += 1;
        }
    }
    assert!(tried > 100, "{tried}");
}

#[test]
fn a_certificate_past_a_limit_fails() {
    let random = &mut Random::new(0);
    let job = Job::sweep(random.wide_problem(), 1.0).with_region(random, Norm::Infinity);
    let (checker, task, own) = (job.checker(), job.task(0, 1.0), Prediction::Class(0));
    let claim = Step::Claim { eps: 1.0, conditions: vec![Condition::Pair { class: 0, rival: 1 }] };
    let deep = [vec![claim], vec![Step::Split { feature: 0, at: 0.0 }; 200_000]].concat();
    for certificate in [bytes(&deep), vec![1; svmcert_check::MAX_CERTIFICATE_BYTES + 1]] {
        assert!(checker.proof(task, own, &certificate).unwrap_err().is_unsupported());
    }
    // A list that claims 2⁶³ entries, another version, and rows and classes that do not exist.
    let endless = [&[1, 1][..], &[255; 8], &[127]].concat();
    assert!([&endless[..], &[2]].iter().all(|bytes| checker.proof(task, own, bytes).is_err()));
    assert!(checker.proof(job.task(1, 0.0), own, &[]).is_err());
    assert!(checker.proof(job.task(0, f64::NAN), own, &[]).is_err());
    assert!(checker.proof(task, Prediction::Class(2), &[]).is_err());
    assert!(checker.proof(task, Prediction::Output(0.0), &[]).is_err());
}

#[test]
fn a_radius_that_overflows_moves_no_frozen_feature() {
    let score = Expansion { rows: vec![0], coefficients: vec![1.0], bias: 0.1 };
    let model = problems::build(Kernel::Linear, 2, &[vec![-1.0, 1.0, 0.0]], vec![score]);
    let mut job = Job::new(&model, &[vec![0.5; 3]], &[0.1]);
    let domain = Some(Bounds { low: vec![0.0; 3], high: vec![1.0; 3] });
    job.region = Region {
        norm: Norm::Cosine,
        scale: Some(vec![0.0, 1.0, 1.0]),
        domain,
        ..Region::default()
    };
    assert!(job.solve()[0].smallest_refuted().is_some());
    let conditions = vec![Condition::Pair { class: 0, rival: 1 }];
    let forged = bytes(&[Step::Claim { eps: f64::MAX, conditions }, Step::Screen]);
    assert!(job.checker().proof(job.task(0, 0.1), Prediction::Class(0), &forged).is_err());
    assert_eq!(job.region.outer(&job.data, 0, f64::MAX).low[0], 0.5);
}
