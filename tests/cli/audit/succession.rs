//! No edit to the files may switch the regression gate off unseen.

use super::{ACCEPT, AUDIT, CHECK, audit, ramp, train};

const THREE_CLASSES: &str = "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 3\nrho 0 0 0\n\
    label 1 2 3\nnr_sv 1 1 1\nSV\n1 1 1:1\n-2 0 2:1\n-2 0 2:1\n";

fn check(model: &str) -> String {
    CHECK.replace("m.model", model) + "max_drop = 1\n"
}

#[test]
fn a_model_is_followed_through_new_names() {
    let sandbox = ramp(100);
    audit(&sandbox, &(check("m.model") + "name = 'old'")).exited(0);
    sandbox.copy(sandbox.path("m.model"), "copy.model");
    audit(&sandbox, &check("copy.model"))
        .exited(0)
        .said("reusing 100 of 100")
        .printed("same model");
    train(&sandbox, "weak.model", 2);
    audit(&sandbox, &(check("weak.model") + "name = 'new'")).exited(1).printed("Regressed: 3, 4\n");
}

#[test]
fn reordered_and_merged_checks_keep_their_own_pasts() {
    let sandbox = ramp(100);
    let models = [("a1", 0), ("b1", 20), ("a2", 10), ("b2", 10), ("x", 10), ("y", 10)];
    models.into_iter().for_each(|(name, shift)| train(&sandbox, name, shift));
    audit(&sandbox, &(check("a1") + &check("b1"))).exited(0);
    audit(&sandbox, &(check("b1") + &check("a1"))).exited(0).printed("Gates: 2 passed");
    let merged = check("").replace("''", "['a2', 'b2']");
    audit(&sandbox, &merged)
        .exited(1)
        .printed("from 97.00% to 87.00%")
        .printed("1 failed, 1 passed");
    assert!(sandbox.column("out/latest/changes.csv", "classifier").contains(&"b2".to_owned()));

    // Nothing says which is which.
    audit(&sandbox, &(check("x") + &check("y"))).exited(1).printed("not clear which model");
    sandbox.ok(&format!("{AUDIT} --accept"));
    sandbox.ok(AUDIT).printed("Gates: 2 passed");
}

#[test]
fn checks_of_one_model_are_told_apart() {
    let sandbox = ramp(100);
    let (whole, few) = (check("m.model"), check("m.model") + "limit = 10\n");
    audit(&sandbox, &format!("{whole}{whole}{few}")).exited(0);
    sandbox.ok(AUDIT).printed("Gates: 3 passed");
    audit(&sandbox, &format!("{few}{whole}{whole}")).exited(0).printed("Gates: 3 passed");
    assert_eq!(sandbox.verdicts("out/latest/m-2").len(), 100);
}

#[test]
fn a_check_that_comes_back_meets_its_old_figures() {
    let sandbox = ramp(100);
    train(&sandbox, "other.model", 5);
    audit(&sandbox, &check("other.model")).exited(0);
    let both = check("other.model") + &check("m.model");
    audit(&sandbox, &both).exited(0).printed("nothing to compare with");
    audit(&sandbox, &check("other.model")).exited(1).printed("had m, and this one does not");
    sandbox.ok(ACCEPT);
    train(&sandbox, "m.model", 2);
    audit(&sandbox, &both).exited(1).printed("Regressed: 3, 4\n");
}

#[test]
fn radii_are_compared_by_value() {
    let sandbox = ramp(100);
    let at = |eps| check("m.model").replace("eps = 1", eps);
    audit(&sandbox, &at("eps = [1, 2]")).exited(0);
    audit(&sandbox, &at("eps = [3, 2.0, 1]")).exited(0).printed("nothing to compare with at eps 3");
    train(&sandbox, "m.model", 2);
    audit(&sandbox, &at("eps = [0, 3]")).exited(1).printed("Regressed: 9, 10\n");
    audit(&sandbox, &at("eps = 1")).exited(1).printed("it had eps 2, and this run does not");
}

#[test]
fn other_samples_are_compared_by_percentage_only() {
    let sandbox = ramp(100);
    audit(&sandbox, &check("m.model")).exited(0);
    let data = sandbox.read("ramp.csv");
    let reversed = data.lines().rev().map(|line| format!("{line}\n")).collect();
    for (changed, code) in [(data.replacen("1,", "2,", 9), 1), (reversed, 0)] {
        sandbox.write("ramp.csv", changed);
        sandbox.run(AUDIT).exited(code).printed("only the percentages are compared");
        assert!(sandbox.column("out/latest/changes.csv", "sample").is_empty());
    }
    // Saving a file another way is no change.
    sandbox.write("ramp.csv", sandbox.read("ramp.csv").replace(',', "\t"));
    train(&sandbox, "m.model", 2);
    sandbox.run(AUDIT).exited(1).printed("Regressed: 95, 96\n");
    audit(&sandbox, &(check("m.model") + "limit = 50"))
        .exited(1)
        .printed("Changed since then: limit");
}

#[test]
fn labels_that_vanish_do_not_take_the_gate_with_them() {
    let sandbox = ramp(10);
    audit(&sandbox, &check("m.model")).exited(0);
    sandbox.write("ramp.csv", sandbox.read("ramp.csv").replace("1,", ""));
    sandbox.run(AUDIT).exited(1).printed("had labels, and this run has none");
}

#[test]
fn samples_that_vanish_do_not_take_a_pairs_gate_with_them() {
    let sandbox = ramp(10);
    let data = sandbox.read("ramp.csv");
    sandbox.write("m.model", THREE_CLASSES);
    sandbox.write("ramp.csv", format!("{data}3,0,9\n"));
    audit(&sandbox, &(check("m.model") + "pairs = true")).exited(0);
    sandbox.write("ramp.csv", data);
    sandbox.run(AUDIT).exited(1).printed("it had 1 samples, and this run has 0");
    sandbox.ok(&format!("{AUDIT} --accept"));
    sandbox.ok(AUDIT).printed("it has no samples");
}

#[test]
fn pairs_are_followed_by_their_classes() {
    let sandbox = ramp(100);
    sandbox.write("m.model", THREE_CLASSES);
    let gates = "pairs = true\nmin_certified_accuracy = 90";
    audit(&sandbox, &(check("m.model") + gates)).exited(0).printed("it has no samples");
    // Class 3 is lost, and the other two swap places.
    let swapped = sandbox.read("line.model").replace("label 1 2", "label 2 1");
    sandbox.write("m.model", swapped.replace("1 1:1\n-2 2:1", "2 2:1\n-1 1:1"));
    let outcome = sandbox.run(AUDIT).exited(1).printed("this run does not");
    outcome.printed("m 1 vs 3").printed("Gates: 2 failed, 2 passed");
}
