//! Files that leave open something that changes the answer, and the options that settle it.

use crate::support::Sandbox;

#[test]
fn a_model_with_probabilities_asks_for_the_decision() {
    let sandbox = Sandbox::case("probability-silent");
    let verify = "verify m.model --data d.svm --eps 0.3";
    for command in [
        verify,
        "radius m.model --data d.svm --max-eps 1",
        "predict m.model --data d.svm",
        "sensitivity m.model --train both.svm --data d.svm --noise 0.1",
    ] {
        sandbox.run(command).exited(2).said("pass --decision vote");
    }
    let table = sandbox.ok(&format!("{verify} --decision vote --out run")).stdout;
    assert_eq!(sandbox.verdicts("run"), "r");
    assert!(table.contains("Decision: vote."), "{table}");
    assert!(sandbox.read("run/report.html").contains("Decision: vote."));

    let check = "[[check]]\nmodel = 'm.model'\ndata = 'd.svm'\neps = 0.3\n";
    sandbox.write("audit.toml", check);
    sandbox.run("audit audit.toml").exited(2).said("--decision");
    sandbox.write("audit.toml", format!("{check}decision = 'vote'\n"));
    sandbox.ok("audit audit.toml");
}

#[test]
fn a_shard_that_counts_from_zero_is_not_read_shifted() {
    let sandbox = Sandbox::case("liblinear-zero-based-shard");
    let verify = "verify m.model --data d.svm --eps 0.01 --json";
    sandbox.run(verify).exited(2).said("--index-base");
    let summary = sandbox.ok(&format!("{verify} --index-base 0")).json();
    assert_eq!(summary["classifiers"][0]["correct"], 19);
}

#[test]
fn unscaled_data_asks_for_the_scale_file() {
    let sandbox = Sandbox::new();
    sandbox.copy("tests/fixtures/runtimes", "files");
    let verify = "verify files/scaled-libsvm.model --data files/points.csv --eps 0.1";
    sandbox.run(verify).exited(2).said("--scale files/scaled-libsvm.scale").said("--scale none");
    sandbox.ok(&format!("{verify} --scale files/scaled-libsvm.scale"));
    sandbox.ok(&format!("{verify} --scale none"));

    // `none` is not a path, so it is not taken from the audit file's folder.
    let check = "[[check]]\nmodel = 'scaled-libsvm.model'\ndata = 'points.csv'\neps = 0.1\n";
    sandbox.write("files/audit.toml", format!("{check}scale = 'none'\n"));
    sandbox.ok("audit files/audit.toml");
}

#[test]
fn sparse_files_ask_for_an_rbf_models_features() {
    let sandbox = Sandbox::new();
    // The score is e^−‖x − s‖² − 0.5, so the label changes once ‖x − s‖² > ln 2. At ε = 0.25 that
    // takes more than 11 features.
    let header = "svm_type one_class\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 1\nrho 0.5\n";
    sandbox.write("m.model", format!("{header}SV\n1 1:1 8:1\n"));
    sandbox.write("d.svm", "1 1:1 8:1\n");
    let verify = "verify m.model --data d.svm --out run --eps";
    sandbox.run(&format!("{verify} 0.25")).exited(2).said("--features");
    sandbox.run("radius m.model --data d.svm --max-eps 1").exited(2).said("--features");
    for (features, expected) in [(8, "r"), (20, "v")] {
        let out = format!("run-{features}");
        sandbox.ok(&format!(
            "verify m.model --data d.svm --eps 0.25 --features {features} --out {out}"
        ));
        assert_eq!(sandbox.verdicts(&out), expected);
    }

    // Features that are zero everywhere change no prediction, and a frame counts the features.
    sandbox.ok(&format!("{verify} 0"));
    sandbox.ok("predict m.model --data d.svm");
    sandbox.ok("verify m.model --data d.svm --eps 0.25 --frame 4,2,1,0");
    let framed = "verify m.model --data d.svm --eps 0.25 --frame 5,2,1,0 --features 10";
    sandbox.run(framed).exited(2).said("--index-base");
    sandbox.ok(&format!("{framed} --index-base 1"));
}

#[test]
fn exact_arithmetic_leaves_out_the_rounding_of_the_input() {
    let sandbox = Sandbox::new();
    // svm-scale prints six digits, so the model sees x₁ = 1 and not 1.0000004.
    sandbox.write("unit.scale", "x\n0 1\n1 0 1\n2 0 1\n");
    sandbox.write("d.csv", "1,1.0000004,0.5\n");
    let inputs = "line.model --data d.csv --scale unit.scale";
    assert_eq!(sandbox.ok(&format!("predict {inputs}")).stdout, "2\n");
    assert_eq!(sandbox.ok(&format!("predict {inputs} --arithmetic exact")).stdout, "1\n");

    let verify = format!("verify {inputs} --eps 1e-8 --json --out run");
    let summary = sandbox.ok(&format!("{verify} --arithmetic exact")).json();
    assert_eq!((&summary["arithmetic"], &*sandbox.verdicts("run")), (&"exact".into(), "r"));
    // The folder's proofs are about another model than the default one.
    sandbox.run(&verify).exited(2);
}
