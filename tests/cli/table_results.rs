//! What a run on a table writes, from an ONNX model that takes unknown categories.

use crate::support::{Sandbox, WAVE};

const HOSTILE: &str = "=1|<b>[x](y)&\u{1b}[2J";
const INPUTS: &str = "m.onnx --data rows.csv";

/// Forty rows. Every fourth has a hostile job, id and group, and the last has no income.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("tests/fixtures/encoders/dropped.onnx", "m.onnx");
    let row = |row: usize| {
        let (job, id) = match row % 4 {
            0 => (HOSTILE, format!("{HOSTILE}{row}")),
            own => (["clerk", "=cook", "nurse"][own - 1], format!("{row:04}")),
        };
        let income =
            if row == 39 { String::new() } else { format!("{}", 0.34375 + row as f64 / 16.0) };
        format!("{id},{job},{},{income},{}\n", ["f", "m", "m"][row % 3], row % 2)
    };
    let rows: String = (0..40).map(row).collect();
    sandbox.write("rows.csv", format!("staff,job_new,sex,income,label\n{rows}"));
    sandbox
}

#[test]
fn ids_groups_and_categories_stay_text() {
    let sandbox = sandbox();
    let options = "--id-column staff --group-by job_new --skip-incomplete";
    let table = sandbox
        .ok(&format!("verify {INPUTS} --vary job_new=any,income=5% {options} --out run"))
        .printed("39 samples")
        .printed("Skipped: 1 row")
        .printed("Region: job_new=any,income=5%, with every other column fixed")
        .stdout;
    assert_eq!(sandbox.column("run/results.csv", "id")[..2], [&format!("'{HOSTILE}0"), "0001"]);
    assert!(sandbox.column("run/counterexamples.csv", "before").contains(&format!("'{HOSTILE}")));
    let page = sandbox.read("run/report.html");
    assert!(table.contains("=1|<b>") && page.contains("=1|&lt;b&gt;"));
    assert!(!table.contains('\u{1b}') && !page.contains('\u{1b}') && !page.contains("<b>[x]"));
}

#[test]
fn an_audit_publishes_no_values_and_no_ids() {
    let sandbox = sandbox();
    let check = "[[check]]\nmodel = 'm.onnx'\ndata = 'rows.csv'\nid_column = 'staff'\n\
        skip_incomplete = true\nvary = 'job_new=any,income=5%'\nmin_provable_robustness = 100\n";
    sandbox.write("audit.toml", check);
    sandbox.run("audit audit.toml --out history").exited(1);
    assert!(sandbox.read("history/latest/counterexamples.csv").contains("<b>[x]"));
    for name in ["index.html", "junit.xml", "summary.md", "audit.json", "summary.json"] {
        let text = sandbox.read(&format!("history/latest/{name}"));
        assert!(["[x]", "cook", "0013", "34375"].iter().all(|own| !text.contains(own)), "{name}");
    }
}

#[test]
fn ranges_have_ids_and_groups() {
    let sandbox = Sandbox::new();
    sandbox.write_wave(6);
    let rows = sandbox.read("wave.csv");
    let extra = ["site,id", "b,01", "a,02", "b,03", ",04", "a,05", "b,06"];
    let lines = rows.lines().zip(extra).map(|(row, extra)| format!("{row},{extra}\n"));
    sandbox.write("wave.csv", lines.collect::<String>());
    let options = "--eps 0.01 --id-column id --group-by site --out run";
    sandbox.ok(&format!("bounds {WAVE} {options}")).printed("(missing)        1  0.01      1");
    assert_eq!(sandbox.column("run/bounds.csv", "id")[..2], ["01", "02"]);
    let summary: serde_json::Value =
        serde_json::from_str(&sandbox.read("run/summary.json")).unwrap();
    let second = &summary["classifiers"][0]["groups"][1];
    assert_eq!((&second["name"], &second["ranges"][0]["tight"]), (&"b".into(), &3.into()));
    let page = sandbox.read("run/report.html");
    assert!(page.contains("Ranges by group") && page.contains("<bdi>04</bdi>"));
}

#[test]
fn a_stored_run_leaves_the_users_own_list_alone() {
    let sandbox = Sandbox::new();
    let verify = "verify line.model --data points.csv --eps 1 --out run";
    sandbox.ok(verify);
    sandbox.write("run/counterexamples.csv", "mine");
    sandbox.write("points.csv", format!("label,a,b\n{}", sandbox.read("points.csv")));
    sandbox.ok(verify).said("did not write");
    assert_eq!(sandbox.read("run/counterexamples.csv"), "mine");
}
