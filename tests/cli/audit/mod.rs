//! Audits, night after night.

mod easier;
mod files;
mod gates;
mod history;
mod regression;
mod succession;
mod tables;
mod text;

use std::collections::BTreeSet;

use crate::support::{Outcome, Sandbox};

const AUDIT: &str = "audit audit.toml --out out";
const ACCEPT: &str = "audit audit.toml --out out --accept";
const BASELINE: &str = "out/svmcert-audit/baseline.json";
const CHECK: &str = "[[check]]\nmodel = 'm.model'\ndata = 'ramp.csv'\neps = 1\n";

/// Sample i of `ramp.csv` is (i + 0.5, 0), labelled 1. `m.model` has a shift of 0.
fn ramp(samples: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("ramp.csv", (0..samples).map(|i| format!("1,{i}.5,0\n")).collect::<String>());
    train(&sandbox, "m.model", 0);
    sandbox
}

/// f(x) = x₁ − 2x₂ − shift. At a whole ε, it certifies all but the first shift + 3ε samples of a ramp.
fn train(sandbox: &Sandbox, name: &str, shift: u32) {
    sandbox.write(name, sandbox.read("line.model").replace("rho 0", &format!("rho {shift}")));
}

/// Runs the checks, with `--accept` if there is no baseline yet.
fn audit(sandbox: &Sandbox, checks: &str) -> Outcome {
    sandbox.write("audit.toml", checks);
    sandbox.run(if sandbox.path(BASELINE).exists() { AUDIT } else { ACCEPT })
}

/// The dated folders, oldest first.
fn runs(sandbox: &Sandbox) -> Vec<String> {
    let names = sandbox.path("out").read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let names: BTreeSet<_> = names.map(|name| format!("out/{}", name.display())).collect();
    names.into_iter().filter(|name| name.starts_with("out/2")).collect()
}

/// The counts of failures, errors and skipped cases in the latest `junit.xml`, and all of its text.
fn junit(sandbox: &Sandbox) -> ([usize; 3], String) {
    let xml = sandbox.read("out/latest/junit.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let count = |tag| document.descendants().filter(|node| node.has_tag_name(tag)).count();
    let text = document.descendants().flat_map(|node| {
        node.attributes().map(|attribute| attribute.value()).chain(node.text()).collect::<Vec<_>>()
    });
    let counts = ["failure", "error", "skipped"].map(count);
    let stated = |name| document.root_element().attribute(name).unwrap().parse::<usize>().unwrap();
    assert_eq!(["failures", "errors", "skipped"].map(stated), counts);
    assert_eq!(stated("tests"), count("testcase"));
    (counts, text.collect::<Vec<_>>().join("\n"))
}

#[test]
fn a_weaker_model_fails_and_the_restored_one_passes_from_reused_results() {
    let sandbox = Sandbox::new();
    let strong = sandbox.read("digits.model");
    let checks = "[[check]]\nmodel = 'digits.model'\ndata = 'digits.csv'\neps = [0.02, 0.05]\n\
        clip = [0, 1]\nlimit = 200\nmin_certified_accuracy = 50.0\nmax_drop = 0.5\n";
    // What `verify` certifies, by way of an oracle.
    let certified = |out: &str| {
        let options = "--data digits.csv --eps 0.02,0.05 --clip 0,1 --limit 200";
        sandbox.ok(&format!("verify digits.model {options} --out {out}"));
        let column = |name| sandbox.column(&format!("{out}/results.csv"), name);
        let [label, predicted, verdict] = ["label", "predicted", "verdict"].map(column);
        let worth = |at: usize| (verdict[at] == "robust", label[at] == predicted[at]);
        (0..400).map(worth).map(|(robust, right)| (robust, robust && right)).collect::<Vec<_>>()
    };

    let first = audit(&sandbox, checks).exited(0).printed("nothing to compare with");
    assert!(!first.stderr.contains("reusing"));
    assert_eq!(junit(&sandbox).0, [0, 0, 1]);
    let before = certified("strong");
    sandbox.assert_same_results("out/latest", "strong");

    sandbox.write("digits.model", strong.replace("gamma 0.125", "gamma 0.4"));
    let after = certified("weak");
    let worse = (0..400).filter(|&at| after[at] < before[at]).map(|at| at / 2);
    let worse: Vec<_> = BTreeSet::from_iter(worse).iter().map(usize::to_string).collect();
    assert!(worse.len() > 3, "{worse:?}");
    // A failed run is no baseline, so the second night fails too.
    for _ in 0..2 {
        let named = worse[..worse.len().min(20)].join(", ");
        sandbox.run(AUDIT).exited(1).printed(&format!("Regressed: {named}"));
    }
    let column = |name| sandbox.column("out/latest/changes.csv", name);
    let listed = column("sample").into_iter().zip(column("change"));
    let mut listed: Vec<_> = listed.filter(|row| row.1 == "regressed").map(|row| row.0).collect();
    listed.dedup();
    assert_eq!(listed, worse);
    let (counts, text) = junit(&sandbox);
    assert!(counts == [1, 0, 0] && text.contains(&format!("sample {} (label", worse[0])), "{text}");
    let markdown = sandbox.read("out/latest/summary.md");
    assert!(markdown.starts_with("# Audit FAILED"));
    assert!(markdown.contains(&format!("| digits | {} |", worse[0])), "{markdown}");
    let page = sandbox.read("out/latest/index.html");
    assert!(page.contains("The audit failed") && page.contains("1 of 2 gates"), "{page}");
    assert!(page.contains(&format!("<th scope=\"row\">{}<td", worse[0])), "{page}");

    sandbox.write("digits.model", strong);
    sandbox.run(AUDIT).exited(0).said("reusing 400 of 400 tasks").printed("no figure fell");
    assert_eq!((junit(&sandbox).0, column("sample").len()), ([0, 0, 0], 0));
    assert!(sandbox.read("out/latest/results.csv") == sandbox.read("strong/results.csv"));
    assert!(sandbox.read("out/latest/report.html").contains("the 3 before it"));
    assert!(sandbox.read("out/latest/index.html").contains("The audit passed"));
    let runs = runs(&sandbox);
    assert_eq!(runs.len(), 4);
    assert_eq!(
        sandbox.path("out/latest").canonicalize().ok(),
        sandbox.path(&runs[3]).canonicalize().ok()
    );
}

#[test]
fn the_example_passes_with_a_folder_for_each_check() {
    let sandbox = Sandbox::new();
    sandbox.copy("examples", "examples");
    sandbox.ok("audit examples/audit.toml --out out --accept").printed("Audit passed");
    assert_eq!(sandbox.verdicts("out/latest/all-digits").len(), 1000);
    assert!(sandbox.read("out/latest/4-against-9/summary.json").contains("digits 4 vs 9"));
}

#[test]
fn an_audit_that_ends_early_never_shows_an_earlier_pass() {
    let sandbox = ramp(10);
    audit(&sandbox, CHECK).exited(0);
    let slow = "[[check]]\nmodel = 'slow.model'\ndata = 'points.csv'\neps = 0.5\n\
        method = 'subgradient'\ntheta = 0\nmax_steps = 1e11\n";
    for (checks, code) in [(slow, 3), ("[[check]]", 2)] {
        sandbox.write("audit.toml", checks);
        sandbox.run(&format!("{AUDIT} --deadline 1s")).exited(code);
        assert!(sandbox.read("out/latest/index.html").contains("The audit did not finish"));
    }
}
