//! Regressors and scores: `--within`, `--threshold` and `bounds`.

use serde_json::{Value, json};

use crate::support::{Sandbox, WAVE};

/// f(x) = (x₁ + x₂) / 2, so it moves by exactly ε. Its predictions are 1.5 and −2.
const PLANE: &str = "m.model --data d.svm";

fn numbers(sandbox: &Sandbox, file: &str, column: &str) -> Vec<f64> {
    sandbox.column(file, column).iter().map(|cell| cell.parse().unwrap()).collect()
}

fn summary(sandbox: &Sandbox, out: &str) -> Value {
    serde_json::from_str(&sandbox.read(&format!("{out}/summary.json"))).unwrap()
}

#[test]
fn a_regressor_needs_a_property_and_gets_verdicts_with_either() {
    let sandbox = Sandbox::case("model-svr");
    assert_eq!(sandbox.ok(&format!("predict {PLANE}")).stdout, "1.5\n-2\n");
    sandbox
        .run(&format!("verify {PLANE} --eps 0.1"))
        .exited(2)
        .said("--within")
        .said("--threshold");
    let cases =
        [("--within 0.2", "rvvrvv"), ("--within 16%", "rvvrrv"), ("--threshold -1.5", "rrrrrv")];
    for (out, (property, verdicts)) in cases.into_iter().enumerate() {
        sandbox.ok(&format!("verify {PLANE} --eps 0.1,0.3,1 {property} --out {out}"));
        assert_eq!(sandbox.verdicts(&out.to_string()), verdicts, "{property}");
    }
    assert_eq!(numbers(&sandbox, "0/results.csv", "predicted"), [1.5, 1.5, 1.5, -2.0, -2.0, -2.0]);
    assert!(sandbox.read("1/report.html").contains("keep their prediction to within 16%"));
    sandbox.ok(&format!("radius {PLANE} --max-eps 1 --threshold 1.2505 --out radii"));
    assert_eq!(numbers(&sandbox, "radii/radii.csv", "largest_proved"), [0.249, 1.0]);
    // A prediction on the threshold has no side.
    sandbox.ok(&format!("verify {PLANE} --eps 0.1 --threshold 1.5 --out tie"));
    assert_eq!(sandbox.column("tie/results.csv", "reason"), ["rounding", ""]);
}

#[test]
fn certified_accuracy_is_about_the_whole_range_and_the_target() {
    let sandbox = Sandbox::case("model-svr");
    sandbox.write("d.svm", "1.5 1:2 2:1\n1.8 1:2 2:1\n2.1 1:2 2:1\n");
    sandbox.ok(&format!("verify {PLANE} --eps 0.1,0.3 --within 0.5 --out near"));
    assert_eq!(sandbox.verdicts("near"), "rrrrrr");
    assert_eq!(
        sandbox.column("near/results.csv", "certified"),
        ["yes", "yes", "yes", "no", "no", "no"]
    );
    let own = &summary(&sandbox, "near")["classifiers"][0];
    assert_eq!(
        [&own["correct"], &own["rows"][0]["certified"], &own["rows"][1]["certified"]],
        [2, 2, 1]
    );

    sandbox.write("d.svm", "1 1:2 2:1\n-2.9 1:-1 2:-3\n");
    sandbox.ok(&format!("verify {PLANE} --eps 0.05 --threshold 1.2 --out side"));
    assert_eq!(sandbox.column("side/results.csv", "certified"), ["no", "yes"]);
}

#[test]
fn bounds_writes_each_range_and_the_points_that_attain_it() {
    let sandbox = Sandbox::case("model-svr");
    sandbox
        .ok(&format!("bounds {PLANE} --eps 0.25,0.5 --clip -3,2.25 --out run"))
        .printed("largest width");
    let header = "model,sample,eps,prediction,lower,least,greatest,upper,reason\n";
    assert!(sandbox.read("run/bounds.csv").starts_with(header));
    let column = |name| numbers(&sandbox, "run/bounds.csv", name);
    assert_eq!(column("least"), [1.25, 1.0, -2.125, -2.25]);
    assert_eq!(column("greatest"), [1.75, 1.875, -1.75, -1.5]);
    for (inner, outer) in [("least", "lower"), ("upper", "greatest")] {
        let gaps = column(inner).into_iter().zip(column(outer)).map(|(high, low)| high - low);
        assert!(gaps.into_iter().all(|gap| 0.0 < gap && gap < 1e-6));
    }
    let replayed = sandbox.ok("predict m.model --data run/points.npy").stdout;
    assert_eq!(replayed, "1.25\n1.75\n1\n1.875\n-2.125\n-1.75\n-2.25\n-1.5\n");
    let summary = summary(&sandbox, "run");
    assert_eq!(summary["property"], json!({"range": {"percent": 1.0}}));
    assert_eq!(summary["classifiers"][0]["ranges"][1]["max_attained_width"], 0.875);
    let page = sandbox.read("run/report.html");
    assert!(page.contains("at most 0.87501 wide") && page.contains("<svg"), "{page}");
}

#[test]
fn a_threshold_on_a_classifier_is_never_taken_for_a_probability() {
    let sandbox = Sandbox::new();
    let line = "line.model --data points.csv";
    assert_eq!(
        sandbox.ok(&format!("predict {line} --decision score")).stdout,
        "0.75\n-1.5\n0.1875\n-0.375\n"
    );
    sandbox
        .ok(&format!("verify {line} --eps 0.1 --threshold 0.4 --out run"))
        .printed("high for class 1");
    assert_eq!(sandbox.verdicts("run"), "rrvr");
    assert_eq!(sandbox.column("run/results.csv", "certified"), ["yes", "yes", "no", "no"]);
    sandbox.ok(&format!("bounds {line} --eps 0.25 --out ranges"));
    assert_eq!(numbers(&sandbox, "ranges/bounds.csv", "least"), [0.0, -2.25, -0.5625, -1.125]);

    sandbox.write(
        "line.model",
        sandbox.read("line.model").replace("nr_sv", "probA -1\nprobB 0\nnr_sv"),
    );
    let verify = format!("verify {line} --eps 0.1 --threshold 0.4");
    sandbox.run(&verify).exited(2).said("probabilities");
    sandbox.run(&format!("{verify} --decision vote")).exited(2).said("--decision score");
    sandbox.ok(&format!("{verify} --decision score"));
    sandbox.write(
        "line.model",
        "solver_type L2R_LR\nnr_class 2\nlabel 1 2\nnr_feature 2\nbias -1\nw\n1\n-2\n",
    );
    sandbox.run(&verify).exited(2).said("--decision score");
}

#[test]
fn a_property_must_fit_its_model() {
    let sandbox = Sandbox::case("model-svr");
    for (command, cause) in [
        ("verify line.model --data points.csv --within 1", "--within is for a regressor"),
        ("verify digits.model --data digits.csv --threshold 1", "no single score"),
        ("bounds digits.model --data digits.csv", "no single score"),
        ("bounds m.model --data d.svm --pairs", "--pairs"),
        ("bounds m.model --data d.svm --tolerance 0", "above 0"),
        ("verify m.model --data d.svm --within -5%", "above 0"),
        ("verify m.model --data d.svm --threshold inf", "finite"),
        ("verify m.model --data d.svm --within 1 --threshold 1", "cannot be used with"),
    ] {
        sandbox.run(&format!("{command} --eps 0.1 --out run")).exited(2).said(cause);
        assert!(!sandbox.path("run").exists(), "{command}");
    }
    sandbox.run("bounds m.model --data d.svm --eps 0:2:0.001").exited(2).said("limit of 1001");
    sandbox
        .run("sensitivity m.model --train d.svm --data d.svm --noise 0.1")
        .exited(2)
        .said("regressor");
}

#[test]
fn one_propertys_results_never_answer_another() {
    let sandbox = Sandbox::case("model-svr");
    let run = |command: &str| sandbox.run(&format!("{command} {PLANE} --eps 0.1 --out run"));
    run("verify --within 1").exited(0);
    run("verify --within 1.0").exited(0).said("reusing 2 of 2");
    for other in ["verify --within 0.01", "verify --within 1%", "verify --threshold 1", "bounds"] {
        run(other).exited(2).said("another property, --within 1");
    }
    // The store keeps them apart even if the folder's record of its run is edited.
    let record = "run/svmcert-state/run.json";
    sandbox.write(record, sandbox.read(record).replace("--within 1", "--within 0.01"));
    run("verify --within 0.01").exited(0);
    assert_eq!(sandbox.verdicts("run"), "vv");
}

#[test]
fn a_killed_run_resumes_to_the_same_files() {
    let sandbox = Sandbox::new();
    sandbox.write_wave(300);
    for (name, command) in [("range", "bounds --tolerance 0.05%"), ("band", "verify --within 1.2")]
    {
        let run = format!("{command} {WAVE} --eps 0.05,0.1,0.25 --threads 1");
        sandbox.ok(&format!("{run} --out {name}-whole"));
        let process = sandbox.start(&format!("{run} --out {name} --checkpoint-every 0.0001 -vv"));
        process.wait_for_log("made a checkpoint");
        std::thread::sleep(std::time::Duration::from_millis(250));
        drop(process);
        sandbox.ok(&format!("{run} --out {name}"));
        sandbox.assert_same_results(name, &format!("{name}-whole"));
    }
}
