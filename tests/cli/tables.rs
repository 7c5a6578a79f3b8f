//! Real tables: categories, whole numbers and gaps, and files as people have them.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// The region that `expected.csv` has enumerated through scikit-learn's `predict`.
pub const STAFF: &str = "verify staff.svmcert --vary age=2,sex=any,remote=any";

#[test]
fn verdicts_equal_enumeration_in_every_format() {
    let sandbox = Sandbox::staff();
    for data in
        ["staff.csv --integers age", "staff.xlsx --integers AGE", "staff.parquet", "types.parquet"]
    {
        let out = &data.replace(' ', "");
        sandbox.ok(&format!("{STAFF} --data {data} --out ./{out}-run"));
        for column in ["predicted", "verdict"] {
            let found = sandbox.column(&format!("{out}-run/results.csv"), column);
            assert_eq!(found, sandbox.column("expected.csv", column), "{data}");
        }
        let summary: Value =
            serde_json::from_str(&sandbox.read(&format!("{out}-run/summary.json"))).unwrap();
        let (table, radii) = (&summary["table"], &summary["radii"]);
        assert_eq!((&table["integers"], radii), (&json!(["age"]), &json!([1.0])));
        assert_eq!(table["vary"], "age=2,sex=any,remote=any");
    }
}

#[test]
fn categories_stay_as_they_are_under_a_plain_eps() {
    let sandbox = Sandbox::staff();
    sandbox.ok("verify staff.svmcert --data staff.csv --eps 1 --clip 0,100 --out run");
    let changes = sandbox.read("run/counterexamples.csv");
    assert!(changes.contains(",age,"), "{changes}");
    assert!(["sex", "job", "region"].iter().all(|field| !changes.contains(&format!(",{field},"))));
}

/// f(x) = u − 2v, and the scores are 3, 1.5 and −5.
#[test]
fn a_plain_model_takes_the_headers_names() {
    let sandbox = Sandbox::new();
    sandbox
        .write("d.csv", "who,team,u,v,label\nann,a,5,1,1\nbo,b,,1,1\ncy,b,4,1.25,1\ndi,a,1,3,2\n");
    let data = "line.model --data d.csv --id-column who --group-by team --skip-incomplete";
    for (at, (region, verdicts)) in [
        ("--vary u=1.75", "rvr"),
        ("--vary u=1.75 --integers u", "rrr"),
        ("--vary u=50%", "rvr"),
        ("--vary u=50% --vary v=0.5", "vvr"),
        ("--vary v=0|2", "rvv"),
        ("--vary u=1 --eps 7/4", "rvr"),
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.ok(&format!("verify {data} {region} --out run{at}"));
        assert_eq!(sandbox.verdicts(&format!("run{at}")), verdicts, "{region}");
    }
    assert_eq!(sandbox.column("run0/results.csv", "sample"), ["0", "2", "3"]);
    assert_eq!(sandbox.column("run0/results.csv", "id"), ["ann", "cy", "di"]);
    assert_eq!(sandbox.ok(&format!("predict {data}")).stdout, "1\n\n1\n2\n");
    sandbox.ok(&format!("radius {data} --vary u=1 --integers u --max-eps 8 --tolerance 1 --out r"));
    assert_eq!(sandbox.read("r/radii.csv").lines().count(), 4);
    sandbox.ok(&format!("bounds {data} --vary u=1.75 --integers u --out b"));
    assert_eq!(sandbox.column("b/bounds.csv", "greatest"), ["4.0", "2.5", "-4.0"]);
    for (region, cause) in [
        ("--vary w=1", "\"u\", \"v\""),
        ("--vary u=any", "holds numbers"),
        ("--vary v=1 --integers v", "d.csv, line 4"),
        ("--vary u", "income=5%"),
    ] {
        sandbox.run(&format!("verify {data} {region}")).exited(2).said(cause);
    }
}

#[test]
fn a_domain_needs_only_the_numbers() {
    let sandbox = Sandbox::staff();
    sandbox.write("domain.csv", "name,low,high\nremote,0,1\nincome,0,inf\nage,20,59\n");
    let run =
        "verify staff.svmcert --data staff.parquet --vary age=1000 --domain domain.csv --out run";
    sandbox
        .ok(run)
        .said("column `job` has categories that the model takes for unknown: `astronaut`");
    let ages = sandbox.column("run/counterexamples.csv", "after");
    assert!(ages.len() > 20 && ages.iter().all(|age| (20..60).contains(&age.parse().unwrap())));
}

#[test]
fn a_column_that_the_pipeline_drops_changes_nothing() {
    let sandbox = Sandbox::staff();
    sandbox
        .ok("verify staff.svmcert --data staff.csv --vary note=any --out run")
        .printed("the model does not use note");
    assert_eq!(sandbox.verdicts("run"), "r".repeat(40));
    sandbox.run("verify staff.svmcert --data staff.csv --vary staff_no=any").exited(2);
}

#[test]
fn a_dropped_column_does_not_hide_one_with_a_like_name() {
    let sandbox = Sandbox::staff();
    let verify = "verify staff.svmcert --data staff.csv --vary";
    sandbox.ok(&format!("{verify} income=90% --out plain"));
    for file in ["staff.svmcert", "staff.csv"] {
        sandbox.write(file, sandbox.read(file).replacen("note", "income %", 1));
    }
    for name in ["income", "Income"] {
        sandbox.ok(&format!("{verify} {name}=90% --out run-{name}")).printed("Region: income=90%");
        assert_eq!(sandbox.verdicts(&format!("run-{name}")), sandbox.verdicts("plain"));
    }
    assert_eq!(sandbox.verdicts("plain").matches('r').count(), 7);
}

#[test]
fn fractions_are_shown_as_they_were_typed() {
    let (sandbox, verify) = (Sandbox::new(), "verify line.model --data points.csv --eps");
    sandbox
        .ok(&format!("{verify} 51/255,2/255:8/255:6/255 --out run"))
        .printed(" 8/255 ")
        .printed("51/255");
    let expected = [2.0, 8.0, 51.0].map(|above| (above / 255.0_f64).to_string());
    assert_eq!(sandbox.column("run/results.csv", "eps")[..3], expected);
    assert!(sandbox.read("run/report.html").replace("&#x2f;", "/").contains("51/255"));
    for wrong in ["1/0", "1/2/3", "0:1/2:1/4", "-1/2"] {
        sandbox.run(&format!("{verify} {wrong}")).exited(2).said("--eps");
    }
}

#[test]
fn ordinary_files_are_read() {
    for (case, inputs, verdicts) in [
        ("arff-comments", "m.model --data d.arff", 2),
        ("labels-one-hot", "m.model --data d.npy --labels y.npy", 2),
        ("model-zip", "m.zip --data d.svm", 2),
        ("csv-label-last-fractions-first", "m.model --data d.csv", 61),
        ("csv-missing-values", "m.model --data d.csv --skip-incomplete", 2),
        ("csv-text-column-no-hint", "m.model --data d.csv --ignore-columns site", 2),
        (
            "csv-id-then-text-label",
            "m.model --data d.csv --class-names no,yes --id-column case_no",
            2,
        ),
    ] {
        let output = Sandbox::case(case).ok(&format!("verify {inputs} --eps 0.1 --json")).stdout;
        let own = &serde_json::from_str::<Value>(&output).unwrap()["classifiers"][0];
        let counts = [&own["samples"], &own["correct"], &own["rows"][0]["robust"]];
        assert_eq!(counts, [verdicts; 3], "{case}");
    }
}

#[test]
fn the_others_get_their_way_out() {
    for (case, data, words) in [
        ("csv-missing-values", "d.csv", ["line 3", "--skip-incomplete"]),
        ("csv-text-column-no-hint", "d.csv", ["`site`", "--ignore-columns site"]),
        (
            "csv-id-then-text-label",
            "d.csv --class-names no,yes",
            ["--label-column", "--ignore-columns case_no"],
        ),
        ("data-matlab", "d.mat", ["MATLAB", "writematrix"]),
    ] {
        let outcome = Sandbox::case(case).run(&format!("predict m.model --data {data}"));
        outcome.exited(2).said(words[0]).said(words[1]);
    }
}

#[test]
fn a_bad_region_file_gets_its_line() {
    let sandbox = Sandbox::new();
    sandbox.write("d.csv", "u,v,label\n1,0.125,1\n");
    for (option, text, words) in [
        ("feature-radii", "1\n2\n\n3\n4\n", "line 4"),
        ("feature-radii", "0.1x\n0.2\n", "line 1: expected a number, found `0.1x`"),
        ("feature-radii", "0.1\nx\n", "line 2"),
        ("feature-radii", "name,radius\nu,1\nw,2\n", "line 3: it has `w`"),
        ("domain", "name,low,high\nu,0,1\n", "line 2"),
        ("domain", "# ends\n0,1,2\n0,1,2\n", "line 2"),
    ] {
        sandbox.write("region.txt", text);
        let run = format!("verify line.model --data d.csv --eps 0.1 --{option} region.txt");
        sandbox.run(&run).exited(2).said(&format!("region.txt, {words}"));
    }
}
