//! Thresholds and drops, on models whose figures are known exactly.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::{AUDIT, CHECK, audit, junit, ramp, train};

#[test]
fn limits_follow_the_radii_as_they_were_listed() {
    let sandbox = ramp(100);
    let check = CHECK.replace("eps = 1", "eps = [10, '1:2:1']");
    for key in ["min_certified_accuracy", "min_provable_robustness"] {
        audit(&sandbox, &format!("{check}{key} = [70, 97, 94]")).exited(0);
        let failed = audit(&sandbox, &format!("{check}{key} = [70, 94, 97]")).exited(1);
        failed.printed("is 94.00% (94 of 100); the minimum is 97%");
    }
    audit(&sandbox, &format!("{check}min_certified_accuracy = '0.5%'")).exited(0);
}

#[test]
fn a_figure_exactly_at_its_limit_passes() {
    let sandbox = ramp(1000);
    let gates =
        |minimum, drop| format!("{CHECK}min_certified_accuracy = {minimum}\nmax_drop = {drop}");
    audit(&sandbox, &gates("99.7", "0")).exited(0);
    audit(&sandbox, &gates("99.70001", "0")).exited(1);
    // In floats, 99.7 − 99.6 is above 0.1.
    train(&sandbox, "m.model", 1);
    audit(&sandbox, &gates("99.6", "0.09999")).exited(1);
    audit(&sandbox, &gates("99.6", "0.1")).exited(0);
}

#[test]
fn a_robust_but_wrong_model_is_a_regression() {
    let sandbox = ramp(10);
    audit(&sandbox, &format!("{CHECK}max_drop = 0")).exited(0);
    train(&sandbox, "m.model", 100);
    let outcome = sandbox.run(AUDIT).exited(1).printed("certified accuracy fell 70.00 points");
    outcome
        .printed("7 samples regressed and 3 improved")
        .printed("Regressed: 3, 4, 5, 6, 7, 8, 9\n");
}

#[test]
fn a_slow_slide_is_noted_and_can_be_gated() {
    let sandbox = ramp(100);
    let check = format!("{CHECK}max_drop = 1\n");
    for shift in 0..3 {
        train(&sandbox, "m.model", shift);
        assert_eq!(audit(&sandbox, &check).exited(0).stdout.contains("added up"), shift == 2);
    }
    train(&sandbox, "m.model", 3);
    audit(&sandbox, &format!("{check}max_total_drop = 2"))
        .exited(1)
        .printed("from 97.00% to 94.00%");
    sandbox.ok(&format!("{AUDIT} --accept"));
    sandbox.ok(AUDIT);
}

#[test]
fn a_drop_can_be_accepted_but_a_minimum_cannot() {
    let sandbox = ramp(100);
    audit(&sandbox, &format!("{CHECK}max_drop = 1\nmin_certified_accuracy = 80")).exited(0);
    train(&sandbox, "m.model", 30);
    let accept = format!("{AUDIT} --accept");
    sandbox.run(&accept).exited(1).printed("and 10 more");
    train(&sandbox, "m.model", 10);
    sandbox.run(AUDIT).exited(1).printed("from 97.00% to 87.00%").printed("--accept");
    sandbox.ok(&accept).printed("1 accepted");
    assert!(junit(&sandbox).1.contains("accepted: eps 1"));
    assert!(!sandbox.ok(AUDIT).stdout.contains("added up"));
}

#[test]
fn random_nights_agree_with_the_arithmetic() {
    let (sandbox, mut random) = (ramp(100), SmallRng::seed_from_u64(8));
    let mut baseline = None;
    for night in 0..16 {
        let (shift, name) = (random.random_range(0..7), format!("night-{night}.model"));
        train(&sandbox, &name, shift);
        let gates = "max_drop = 2\nmin_certified_accuracy = 92";
        let passes = shift <= 5 && baseline.is_none_or(|old| shift <= old + 2);
        audit(&sandbox, &(CHECK.replace("m.model", &name) + gates)).exited(i32::from(!passes));

        let answer = |sample: u32, shift: u32| {
            let score = f64::from(sample) + 0.5 - f64::from(shift);
            (score > 0.0, score.abs() > 3.0)
        };
        let differs = |&i: &u32| baseline.is_some_and(|old| answer(i, old) != answer(i, shift));
        let changed: Vec<_> = (0..100).filter(differs).map(|i| i.to_string()).collect();
        assert_eq!(sandbox.column("out/latest/changes.csv", "sample"), changed);
        baseline = if passes { Some(shift) } else { baseline };
    }
}
