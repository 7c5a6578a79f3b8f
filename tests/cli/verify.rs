//! `verify`, `radius` and `predict` on good input.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use crate::support::{DIGITS, Sandbox, repository};

const LINE: &str = "verify line.model --data points.csv";

#[test]
fn a_linear_model_gets_its_exact_verdicts() {
    let sandbox = Sandbox::new();
    let summary = sandbox.ok(&format!("{LINE} --eps 0.3,0.05:0.2:0.075 --out run --json")).json();
    assert_eq!(summary["radii"], json!([0.05, 0.125, 0.2, 0.3]));
    // At 0.125 the last sample's corner scores exactly 0, which LIBSVM gives to its own class.
    assert_eq!(sandbox.verdicts("run")[..12], *"rrrvrrrrrvvv");
    let (classifier, row) = (&summary["classifiers"][0], &summary["classifiers"][0]["rows"][0]);
    assert_eq!([&classifier["name"], &classifier["correct"]], [&json!("line"), &json!(3)]);
    assert_eq!([&row["provable_robustness"], &row["certified_accuracy"]], [100.0, 75.0]);
    assert_eq!(
        summary,
        serde_json::from_str::<serde_json::Value>(&sandbox.read("run/summary.json")).unwrap()
    );
}

#[test]
fn each_kind_of_region_changes_the_verdicts_as_it_should() {
    let sandbox = Sandbox::new();
    sandbox.write("radii.txt", "1\n0\n");
    sandbox.write("domain.txt", "low,high\n0,1\n0.125,1\n");
    sandbox
        .write("boxes.txt", "0.5 1 0 0.125\n0 1 0.25 1\n0.6875 0.6875 0.25 0.25\n0 0.25 0.25 1\n");
    let cases = [
        ("--eps 0.2", "rrvv"),
        ("--eps 0.2 --feature-radii radii.txt", "rrvr"),
        ("--eps 0.15 --clip -1,1", "rrvv"),
        ("--eps 0.14 --clip 0.125,1", "rrvv"),
        ("--eps 0.55 --clip 0.125,1", "vvvv"),
        ("--eps 0.49 --domain domain.txt", "vrvv"),
        ("--eps 9 --frame 2,1,0,0", "rrrr"),
        ("--boxes boxes.txt", "rvrr"),
        ("--boxes boxes.txt --eps 0.07", "rvvr"),
    ];
    for (out, (region, verdicts)) in cases.into_iter().enumerate() {
        sandbox.ok(&format!("{LINE} {region} --out {out}"));
        assert_eq!(sandbox.verdicts(&out.to_string()), verdicts, "{region}");
    }
}

#[test]
fn radius_brackets_the_exact_radii() {
    let sandbox = Sandbox::new();
    sandbox.ok("radius line.model --data points.csv --max-eps 0.3 --tolerance 0.007 --out run");
    assert_eq!(
        sandbox.column("run/radii.csv", "largest_proved"),
        ["0.245", "0.3", "0.056", "0.119"]
    );
    assert_eq!(
        sandbox.column("run/radii.csv", "smallest_refuted"),
        ["0.252", "", "0.063", "0.126"]
    );
}

#[test]
fn predict_prints_what_svm_predict_wrote() {
    let sandbox = Sandbox::new();
    sandbox.copy("tests/fixtures", "fixtures");
    let printed = sandbox.ok("predict fixtures/multi-rbf.model --data fixtures/multi.svm").stdout;
    let expected = fs::read_to_string(repository().join("tests/fixtures/multi-rbf.expected"));
    assert_eq!(printed, expected.unwrap());
}

#[test]
fn classes_pairs_and_limit_select_samples_by_label() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{DIGITS} --eps 0.01 --classes 9,4 --limit 7 --out pair"));
    let labels = sandbox.read("digits.csv");
    let rows = labels.lines().enumerate().filter(|(_, line)| line.starts_with(['4', '9']));
    let expected: Vec<_> = rows.take(7).map(|(row, _)| row.to_string()).collect();
    assert_eq!(sandbox.column("pair/results.csv", "sample"), expected);

    let summary = sandbox.ok(&format!("{DIGITS} --eps 0.01 --pairs --json")).json();
    let pairs = summary["classifiers"].as_array().unwrap();
    assert_eq!((pairs.len(), &pairs[44]["name"]), (45, &json!("digits 8 vs 9")));
    assert_eq!(pairs.iter().map(|pair| pair["samples"].as_u64().unwrap()).sum::<u64>(), 9 * 500);
}

#[test]
fn models_with_the_same_file_name_are_named_by_their_paths() {
    let sandbox = Sandbox::new();
    sandbox.write("new/line.model", sandbox.read("line.model"));
    let run = "verify line.model new/line.model slow.model --data points.csv --eps 0.01 --json";
    let summary = sandbox.ok(run).json();
    let names = [0, 1, 2].map(|index| &summary["classifiers"][index]["name"]);
    assert_eq!(names, ["line.model", "new/line.model", "slow"]);
}

#[test]
fn results_do_not_depend_on_the_threads() {
    let sandbox = Sandbox::new();
    for threads in [1, 3] {
        sandbox.ok(&format!("{DIGITS} --eps 0.05,0.1 --threads {threads} --out {threads}"));
    }
    sandbox.assert_same_results("1", "3");
}

#[test]
fn without_out_nothing_is_written() {
    let sandbox = Sandbox::new();
    let files = || fs::read_dir(sandbox.path("")).unwrap().count();
    let before = files();
    let outcome = sandbox.ok(&format!("{LINE} --eps 0.1"));
    assert!(outcome.stdout.contains("75.00%") && outcome.stderr.is_empty(), "{outcome:?}");
    assert_eq!(files(), before);
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("predict line.model --data points.csv");
    let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn huge_and_tiny_radii_keep_the_tables_narrow() {
    let sandbox = Sandbox::new();
    let verify = sandbox.ok(&format!("{LINE} --eps 1e-300,0.1,1e300")).stdout;
    let radius = sandbox.ok("radius line.model --data points.csv --max-eps 1e-200").stdout;
    assert!(verify.contains(" 1e-300 ") && verify.contains(" 1e300 "), "{verify}");
    assert!(radius.contains("proved to 1e-200, not refuted (tolerance 1e-203)"), "{radius}");
    assert!(verify.lines().chain(radius.lines()).all(|line| line.len() < 120), "{verify}{radius}");
}

#[test]
fn predict_keeps_each_label_on_one_line() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("predict line.model --data points.csv --class-names");
    command.arg("a\nb,\x1b[2J");
    let labels = crate::support::Process::start(command).wait().exited(0).stdout;
    assert_eq!(labels, "a\\nb\n\\u{1b}[2J\n".repeat(2));
}
