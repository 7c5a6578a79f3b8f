//! Labels that a probability decides. `tests/oracles` has the same against the real runtimes.

use crate::support::Sandbox;

/// At the sample the score is 1, and it falls as fast as eps. Label 1 has 1 / (1 + exp(1.6 − 2s)).
const VERIFY: &str = "verify m.model --data d.svm --decision probability";

#[test]
fn the_boundary_is_where_the_probability_crosses() {
    let sandbox = Sandbox::case("probability-silent");
    let eps = "--eps 0.199999999,0.200000001,0.623648930,0.623648931";
    sandbox.ok(&format!("{VERIFY} {eps} --out half")).printed("Decision: probability.");
    assert_eq!(sandbox.verdicts("half"), "rvvv");
    let words = "Decision: class 1 if its probability is at least 0.3.";
    sandbox.ok(&format!("{VERIFY} {eps} --threshold 0.3 --out low")).printed(words);
    assert_eq!(sandbox.verdicts("low"), "rrrv");
    assert_eq!(sandbox.column("low/results.csv", "predicted"), ["1"; 4]);
    assert!(sandbox.read("low/report.html").contains(words));
    let labels = sandbox.ok("predict m.model --data both.svm --decision probability").stdout;
    assert_eq!(labels, "1\n0\n");

    // Stored results answer only their own decision.
    sandbox.run(&format!("{VERIFY} {eps} --threshold 0.4 --out low")).exited(2);
    sandbox.run(&format!("verify m.model --data d.svm {eps} --decision vote --out half")).exited(2);
}

#[test]
fn the_positive_label_is_the_larger_in_either_order_and_with_either_slope() {
    let sandbox = Sandbox::case("probability-silent");
    let model = sandbox.read("m.model").replace("label 1 0", "label 0 1");
    sandbox.write("m.model", model.replace("probA -2", "probA 2").replace("B 1.6", "B -1.6"));
    sandbox.ok(&format!("{VERIFY} --threshold 0.3 --eps 0.623648930,0.623648931 --out run"));
    assert_eq!(sandbox.verdicts("run"), "rv");
    assert_eq!(sandbox.column("run/results.csv", "predicted"), ["1"; 2]);
}

#[test]
fn a_region_that_ends_on_the_boundary_is_left_to_rounding() {
    let sandbox = Sandbox::case("probability-silent");
    sandbox.ok(&format!("{VERIFY} --eps 0.199999999999999,0.200000000000001 --out run"));
    assert_eq!(sandbox.column("run/results.csv", "reason"), ["rounding"; 2]);
}

#[test]
fn an_audit_gates_on_its_threshold() {
    let sandbox = Sandbox::case("probability-silent");
    let check = "[[check]]\nmodel = 'm.model'\ndata = 'd.svm'\neps = 0.3\nmin_provable_robustness = 100\n\
        decision = 'probability'\n";
    sandbox.write("audit.toml", format!("{check}threshold = 0.3\n"));
    sandbox.ok("audit audit.toml");
    sandbox.write("audit.toml", format!("{check}threshold = 0.48\n"));
    sandbox.run("audit audit.toml").exited(1);
}

#[test]
fn other_probabilities_are_refused() {
    let sandbox = Sandbox::case("probability-silent");
    sandbox.copy("tests/fixtures/multi-probability.model", "multi.model");
    sandbox.copy("tests/fixtures/multi.csv", "multi.csv");
    for (command, message) in [
        ("verify multi.model --data multi.csv --eps 0.1", "many classes"),
        ("verify multi.model --data multi.csv --eps 0.1 --pairs", "many classes"),
        ("verify line.model --data points.csv --eps 0.1", "no probabilities"),
        ("verify m.model --data d.svm --eps 0.1 --threshold 1", "between 0 and 1"),
        ("verify m.model --data d.svm --eps 0.1 --threshold 1e-8", "every sample the label \"1\""),
        ("bounds m.model --data d.svm --eps 0.1", "range of a probability"),
        ("sensitivity m.model --train both.svm --data d.svm --noise 0.1", "from a probability"),
    ] {
        sandbox.run(&format!("{command} --decision probability")).exited(2).said(message);
    }
}

#[test]
fn a_wide_band_is_neither_proved_nor_refuted() {
    // The score is x. From 1 down to −1 the first class has 1 − 0.3, which only rounds to 0.7.
    let model = r#"{"format":"svmcert-model","version":1,"features":1,"feature_names":null,
"classes":["a","b"],"rule":{"name":"vote","zero":"second"},"runtime":"double",
"kernel":{"name":"linear"},"gammas":[],"pipeline":null,"vectors":1,
"decision":{"rule":{"name":"probability","class":0,"threshold":0.7},"positive":0,
"calibration":{"name":"isotonic","scores":[-2,-1,1,2],"probabilities":[0,0.3,0.3,1]}}}
{"score":{"vectors":[0],"coefficients":[1],"bias":0}}
{"vector":{"indices":[0],"values":[1]}}
"#;
    let sandbox = Sandbox::new();
    sandbox.write("flat.model", model.replace(",\n", ","));
    sandbox.write("flat.csv", "y,x\na,3\nb,-3\n");
    sandbox.ok("verify flat.model --data flat.csv --scale none --eps 1.99,2.01,3.99,6 --out run");
    assert_eq!(sandbox.verdicts("run"), "ruuvruuv");
}
