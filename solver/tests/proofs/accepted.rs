//! The checker accepts all that the solver finds, and certificates change none of that.

use std::collections::BTreeMap;

use svmcert_certificate::{Condition, Shape, Step};
use svmcert_common::{Attempt, Findings, Kernel, Method, Norm, Progress, Rung, Verdict};

use crate::jobs::{Job, NORMS, mixed, prediction, steps};
use crate::problems::Random;

/// What a step shows of the checker.
fn kinds(step: &Step) -> Vec<&'static str> {
    let (name, view) = match step {
        Step::Claim { conditions, .. } => {
            let has_sums = conditions.iter().any(|own| matches!(own, Condition::Sums { .. }));
            (if has_sums { "sums" } else { "claim" }, None)
        }
        Step::Combine(_) => ("combine", None),
        Step::Split { .. } => ("split", None),
        Step::Empty => ("empty", None),
        Step::Screen => ("screen", None),
        Step::Intervals => ("intervals", None),
        Step::Monotone { view, .. } => ("monotone", Some(view)),
        Step::Lines { view, .. } => ("lines", Some(view)),
        Step::Diagonal { view, .. } => ("diagonal", Some(view)),
        Step::Vertices { view, pairs, .. } => {
            (if *pairs { "pairs" } else { "vertices" }, Some(view))
        }
        Step::Rounds { view, in_terms: true, .. } => ("in terms", Some(view)),
        Step::Rounds { view, cubic: Some(_), .. } => ("cubic", Some(view)),
        Step::Rounds { view, count, .. } => {
            (if *count > 1 { "narrowed" } else { "rounds" }, Some(view))
        }
        Step::Round(_) => ("round", None),
        Step::Members(_) => ("members", None),
    };
    let divides = view.filter(|view| view.divides).map(|_| "divides");
    let middle = view.filter(|view| view.shape == Shape::Middle).map(|_| "middle");
    [name].into_iter().chain(divides).chain(middle).collect()
}

/// Solves and checks each seed's job, and asserts that each of the `expected` things came up.
fn assert_accepted(seeds: impl Iterator<Item = u64>, expected: &[&str], job: impl Fn(u64) -> Job) {
    let (mut counts, mut failures) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for seed in seeds {
        let job = job(seed);
        let checker = job.checker();
        for (sample, findings) in (0..).zip(job.solve()) {
            let predicted = prediction(&findings);
            failures.extend(
                checker
                    .prediction(&job.data, sample, predicted)
                    .err()
                    .map(|own| format!("seed {seed}: {own}")),
            );
            let on_target =
                findings.on_target.iter().flat_map(|own| own.attempts()).map(|own| (None, own));
            for (predicted, attempt) in
                findings.attempts().iter().map(|own| (Some(predicted), own)).chain(on_target)
            {
                let mut used: Vec<_> = steps(attempt.certificate().unwrap_or_default())
                    .iter()
                    .flat_map(kinds)
                    .collect();
                used.extend(
                    [attempt.verdict.name()]
                        .into_iter()
                        .chain(predicted.is_none().then_some("target")),
                );
                used.sort();
                used.dedup();
                used.iter().for_each(|kind| *counts.entry(kind).or_default() += 1);
                if let Err(failure) = job.check(&checker, sample, predicted, attempt) {
                    let (Attempt { eps, lower, .. }, Job { parts, region, .. }) = (attempt, &job);
                    let about =
                        format!("{:?}, {:?}, {:?}", parts.kernel, parts.runtime, region.norm);
                    failures.push(format!("seed {seed}, sample {sample} at {eps:e}, bound {lower:.1e}: {failure}; {used:?}, {about}"));
                }
            }
        }
    }
    println!("{counts:?}");
    assert!(
        failures.is_empty(),
        "{} failed:\n{}",
        failures.len(),
        failures[..failures.len().min(25)].join("\n")
    );
    assert!(expected.iter().all(|kind| counts.contains_key(kind)), "{counts:?}");
}

#[test]
fn labels_on_boxes() {
    let expected = [
        "screen",
        "lines",
        "monotone",
        "rounds",
        "narrowed",
        "split",
        "combine",
        "intervals",
        "divides",
        "vulnerable",
    ];
    // The last has chords that are level.
    assert_accepted((0..300).chain([200_257]), &expected, |seed| {
        let random = &mut Random::new(seed);
        Job::small(random).with_region(random, Norm::Infinity)
    });
}

#[test]
fn every_region_model_and_property() {
    // The others have L1 balls, ties in a region much wider than the kernel, and a parabola that touches
    // near an end in a quadratic that is barely convex.
    assert_accepted(
        (1000..1600).chain([101_198, 301_082, 301_339, 601_442, 501_591]),
        &["bounded", "target", "empty", "middle", "pairs", "sums"],
        mixed,
    );
}

#[test]
fn traps_for_rounding() {
    // The others come near to overflow, or are far from the origin.
    assert_accepted(
        (0..3000).chain([301_500, 402_492, 600_564]),
        &["robust", "bounded", "vulnerable"],
        |seed| {
            let random = &mut Random::new(seed);
            let mut job = Job::of_box(random.problem());
            job.settings.budget = 0.002;
            if let Some([low, high]) = job.region.boxes.take_if(|_| seed % 3 == 0) {
                let [low, high] =
                    [low, high].map(|corner| corner.row(0).to_dense(job.data.features())[0]);
                (job.radii, job.region.norm) = (vec![high - low], random.pick(&NORMS[..3]));
            }
            if seed % 4 == 0 { job.with_output(random, true) } else { job }
        },
    );
}

#[test]
fn proofs_that_barely_hold_on_dense_models() {
    assert_accepted(0..120, &["cubic", "narrowed", "pairs", "divides"], |seed| {
        let (random, norm) = (&mut Random::new(seed), NORMS[seed as usize % 7 % 4]);
        let job =
            Job::sweep(random.dense_problem(), if norm == Norm::Infinity { 1.0 } else { 3.0 });
        let job = job.with_region(random, norm);
        let job = if seed % 3 == 0 { job.with_model(random) } else { job };
        if seed % 5 == 0 { job.with_output(random, seed % 2 == 0) } else { job }
    });
}

#[test]
fn proofs_that_barely_hold_on_wide_models() {
    assert_accepted(0..240, &["in terms", "diagonal", "vertices"], |seed| {
        let (random, norm) = (&mut Random::new(seed), NORMS[seed as usize % 4]);
        let job = Job::sweep(random.wide_problem(), [1.0, 4.0, 20.0, 2.0][seed as usize % 4]);
        let job = job.with_region(random, norm);
        if seed % 5 == 0 { job.with_output(random, true) } else { job }
    });
}

#[test]
fn tables() {
    assert_accepted(0..200, &["split", "rounds", "bounded", "vulnerable"], |seed| {
        let random = &mut Random::new(seed);
        let job = Job::table(random);
        if seed % 4 == 0 { job.with_output(random, seed % 8 == 0) } else { job }
    });
}

#[test]
fn the_other_methods() {
    assert_accepted(2000..2120, &["lines", "robust", "bounded"], |seed| {
        let mut job = mixed(4 * seed);
        let is_plain = job.parts.pipeline.as_ref().is_none_or(|own| own.projection.is_none());
        job.settings.method =
            if is_plain && seed % 2 == 0 { Method::Subgradient } else { Method::FirstOrder };
        job.settings.max_steps = 300;
        job
    });
}

#[test]
fn a_subgradient_proof_keeps_its_rung() {
    let mut job = hard_job(&[0.02]);
    (job.settings.method, job.settings.max_steps) = (Method::Subgradient, 2000);
    let findings = job.solve();
    let proofs: Vec<_> = findings.iter().filter_map(Findings::largest_proved).collect();
    assert!(
        proofs.len() > 5
            && proofs.iter().all(|own| own.rung == Rung::Subgradient && own.certificate.is_some())
    );
}

fn hard_job(radii: &[f64]) -> Job {
    let mut random = Random::new(6);
    let model = random.model(Kernel::Rbf { gamma: 1.5 }, 4, 30, 4);
    Job::new(&model, &(0..30).map(|_| random.vector(4)).collect::<Vec<_>>(), radii)
}

#[test]
fn certificates_change_no_result() {
    let summary = |job: &Job| -> Vec<_> {
        let each = |own: &Attempt| {
            let ends = if let Verdict::Bounded(range) = &own.verdict {
                range.proved
            } else {
                [own.lower, own.upper]
            };
            (own.eps, own.verdict.name(), own.rung, own.steps, ends)
        };
        job.solve().iter().flat_map(Findings::all_attempts).map(each).collect()
    };
    for mut job in (3000..3060).map(mixed) {
        let with = summary(&job);
        job.settings.certificates = false;
        assert_eq!(summary(&job), with);
        assert!(
            job.solve()
                .iter()
                .flat_map(Findings::all_attempts)
                .all(|own| own.certificate.is_none())
        );
    }
}

#[test]
fn an_interrupted_task_gives_the_same_certificate() {
    let labels = hard_job(&[0.05, 0.15, 0.3]);
    let outputs =
        [false, true].map(|is_range| hard_job(&[0.3]).with_output(&mut Random::new(1), is_range));
    for job in [labels].into_iter().chain(outputs) {
        let mut stops = 0;
        for (sample, expected) in (0..).zip(job.solve()) {
            let mut progress = Progress::default();
            while !progress.findings.is_finished(&job.radii) {
                progress = job.resume(vec![(sample, progress)], 4 + job.radii.len()).remove(0);
                stops += 1;
            }
            progress.findings.prune();
            assert_eq!(progress.findings, expected);
        }
        assert!(stops > 40, "{stops}");
    }
}

#[test]
fn a_checkpoint_from_a_run_without_certificates_starts_again() {
    let (job, mut plain) = (hard_job(&[0.3]), hard_job(&[0.3]));
    plain.settings.certificates = false;
    let mut restarts = 0;
    for (sample, expected) in (0..).zip(job.solve()) {
        let stopped = plain.resume(vec![(sample, Progress::default())], 4).remove(0);
        if !stopped.saved.is_empty() && stopped.findings.attempts().is_empty() {
            assert_eq!(job.resume(vec![(sample, stopped)], usize::MAX)[0].findings, expected);
            restarts += 1;
        }
    }
    assert!(restarts > 3, "{restarts}");
}
