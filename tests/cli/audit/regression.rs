//! Audits of a regressor: gates on its verdicts, and on the width of its ranges.

use super::{audit, junit};
use crate::support::Sandbox;

const CHECK: &str = "[[check]]\nmodel = 'm.model'\ndata = 'd.svm'\neps = [0.5, 0.1]\n";

/// Multiplies the model, whose ranges are 2ε wide at first, and moves it by `shift`.
fn retrain(sandbox: &Sandbox, factor: f64, shift: f64) {
    let (weight, header) =
        (0.5 * factor, "solver_type L2R_L2LOSS_SVR\nnr_class 2\nnr_feature 2\nbias 1");
    sandbox.write("m.model", format!("{header}\nw\n{weight}\n{weight}\n{shift}\n"));
}

#[test]
fn a_wider_range_fails_its_gate() {
    let sandbox = Sandbox::case("model-svr");
    sandbox.write("d.svm", "1.5 1:2 2:1\n-1.7 1:-1 2:-3\n");
    let checks = format!("{CHECK}max_width = [1.1, 0.5]\nmax_mean_width = 2\ntolerance = '5%'\n");
    audit(&sandbox, &checks).exited(0).printed("Audit passed");
    assert_eq!(sandbox.column("out/latest/bounds.csv", "least").len(), 4);
    retrain(&sandbox, 1.25, 0.0);
    audit(&sandbox, &checks).exited(1).printed("is 1.25 wide; the limit is 1.1");
    assert_eq!(junit(&sandbox).0, [1, 0, 0]);
    assert!(sandbox.read("out/latest/index.html").contains("Width of the widest range"));
    for (keys, cause) in [
        ("max_width = 1\nwithin = 1", "a check of its own"),
        ("max_width = 1\nmax_drop = 1", "a check of its own"),
        ("max_width = '5%'", "the output's units"),
        ("within = 1\ntolerance = 1", "needs `max_width`"),
        ("max_drop = 1", "--within"),
    ] {
        audit(&sandbox, &format!("{CHECK}{keys}\n")).exited(2).said(cause);
    }
}

#[test]
fn a_drop_is_seen_in_accuracy_alone_and_beside_a_check_of_ranges() {
    let sandbox = Sandbox::case("model-svr");
    sandbox.write("d.svm", "1.5 1:2 2:1\n-1.7 1:-1 2:-3\n");
    let checks = |within| format!("{CHECK}within = {within}\nmax_drop = 0\n");
    audit(&sandbox, &checks(1.0)).exited(0);
    retrain(&sandbox, 1.0, 0.125);
    audit(&sandbox, &checks(1.0)).exited(0);
    assert_eq!(sandbox.column("out/latest/changes.csv", "sample").len(), 0);
    audit(&sandbox, &checks(2.0)).exited(1).printed("`within` has changed");

    retrain(&sandbox, 1.0, -0.25);
    let both = format!("{CHECK}max_width = 5\n{}", checks(1.0));
    audit(&sandbox, &both).exited(1).printed("certified accuracy fell 50").printed("Regressed: 1");
    assert!(
        sandbox.read("out/latest/summary.md").contains("no longer proved to agree with its target")
    );
}
