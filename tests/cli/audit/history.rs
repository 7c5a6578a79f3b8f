//! The folder of an audit: interruptions, damage and pruning.

use std::fs;

use super::{ACCEPT, AUDIT, BASELINE, CHECK, audit, junit, ramp, runs, train};
use crate::support::eventually;

fn slow(steps: &str) -> String {
    format!(
        "[[check]]\nmodel = 'slow.model'\ndata = 'points.csv'\nlimit = 1\neps = 0.5\ntheta = 0\n\
         method = 'subgradient'\nmax_steps = {steps}\n"
    )
}

#[test]
fn an_interrupted_audit_neither_passes_nor_becomes_the_baseline() {
    let sandbox = ramp(100);
    let check = format!("{CHECK}max_drop = 1\n");
    sandbox.write("audit.toml", format!("{check}{}{CHECK}limit = 5", slow("1e11")));
    for (signal, is_resumed) in [("TERM", false), ("INT", true)] {
        let process = sandbox.start(&format!("{AUDIT} --accept --checkpoint-every 0.01 -vv"));
        process.wait_for_log("check 2 of 3");
        sandbox.run(AUDIT).exited(2).said("in use by another svmcert audit");
        process.signal(signal);
        let outcome = process.wait().exited(3).said("resumes").printed("stopped before this check");
        assert_eq!(outcome.stderr.contains("reusing 100 of 100"), is_resumed);
        assert_eq!(junit(&sandbox).0, [0, 2, 1]);
        assert!(sandbox.read("out/latest/summary.md").starts_with("# Audit INCOMPLETE"));
    }
    audit(&sandbox, &check).exited(0).printed("No earlier run has passed");
}

#[test]
fn a_long_task_ends_only_because_killed_audits_resume_it() {
    let sandbox = ramp(1);
    sandbox.write("audit.toml", slow("1e6"));
    let mut kills = 0;
    loop {
        let mut process = sandbox.start(&format!("{AUDIT} --checkpoint-every 0.01 -vv"));
        eventually("checkpoints", || {
            (process.log().matches("checkpoint").count() > 4 || process.has_exited()).then_some(())
        });
        if process.has_exited() {
            process.wait().exited(0);
            break;
        }
        kills += 1;
        assert!(kills < 200, "the task makes no progress");
    }
    assert!(kills > 0);
    assert_eq!(sandbox.column("out/latest/results.csv", "steps"), ["1000000"]);
}

#[test]
fn pruning_never_switches_the_gate_off() {
    let sandbox = ramp(100);
    audit(&sandbox, &format!("{CHECK}max_drop = 1")).exited(0);
    train(&sandbox, "m.model", 2);
    fs::remove_dir_all(sandbox.path("out/svmcert-audit/cache")).unwrap();
    sandbox.run(AUDIT).exited(1).printed("Regressed: 3, 4\n");

    let results = format!("{}/results.csv", runs(&sandbox)[0]);
    sandbox.write(&results, sandbox.read(&results).replace("robust", "unknown"));
    sandbox.run(AUDIT).exited(1).printed("missing or altered");
    runs(&sandbox).iter().for_each(|run| fs::remove_dir_all(sandbox.path(run)).unwrap());
    sandbox.run(AUDIT).exited(1).printed("from 97.00% to 95.00%");
}

#[test]
fn a_lost_baseline_is_an_error_until_it_is_accepted() {
    let sandbox = ramp(100);
    sandbox.write("audit.toml", format!("{CHECK}max_drop = 1"));
    let strict = format!("{AUDIT} --require-baseline");
    sandbox.run(&strict).exited(2).said("holds no passing run");
    sandbox.ok(ACCEPT);
    let intact = sandbox.read(BASELINE);
    for (damaged, cause) in [
        (intact[..intact.len() / 2].to_owned(), "is damaged"),
        (intact.replace("\"count\":97", "\"count\":17"), "fails its hash"),
        (intact.replace("\"format\":1", "\"format\":2"), "newer svmcert"),
    ] {
        sandbox.write(BASELINE, damaged);
        sandbox.run(AUDIT).exited(2).said(cause);
    }
    fs::remove_file(sandbox.path(BASELINE)).unwrap();
    sandbox.run(AUDIT).exited(2).said("is missing, though a run has passed");
    sandbox.ok(&format!("{AUDIT} --accept")).printed("nothing to compare with");
    sandbox.ok(&strict).printed("no figure fell");
}

#[test]
fn a_users_own_files_are_left_alone() {
    for file in ["out/latest", "out/svmcert-audit/draft/notes.txt"] {
        let sandbox = ramp(10);
        sandbox.write(file, "mine");
        audit(&sandbox, CHECK).exited(2).said("no record that svmcert made it");
        assert_eq!(sandbox.read(file), "mine");
    }
}

#[test]
fn latest_never_shows_an_earlier_pass_for_a_run_that_had_no_result() {
    let sandbox = ramp(10);
    let has_no_result = |why: &str| {
        let (counts, text) = junit(&sandbox);
        assert!(counts == [0, 1, 0] && text.contains(why), "{text}");
        assert!(sandbox.read("out/latest/summary.md").starts_with("# Audit INCOMPLETE"));
        assert!(sandbox.read("out/latest/audit.json").contains("incomplete"));
        assert!(!sandbox.path("out/latest/summary.json").exists());
    };
    let check = format!("{CHECK}max_drop = 0\n");
    audit(&sandbox, &check).exited(0);
    for (broken, why) in [(CHECK.replace("m.model", "lost"), "lost"), ("[".into(), "valid TOML")] {
        audit(&sandbox, &broken).exited(2);
        has_no_result(why);
        audit(&sandbox, &check).exited(0).printed("no figure fell");
        assert_eq!(junit(&sandbox).0, [0, 0, 0]);
        assert!(!sandbox.path("out/svmcert-audit/unfinished").exists());
    }
    sandbox.write("audit.toml", slow("1e11"));
    let process = sandbox.start(AUDIT);
    process.wait_for_log("check 1 of 1");
    drop(process);
    has_no_result("killed");
    assert_eq!(runs(&sandbox).len(), 3);
}

#[test]
fn reuse_goes_by_each_model_and_by_the_settings() {
    let sandbox = ramp(100);
    train(&sandbox, "twin.model", 0);
    let both = CHECK.replace("'m.model'", "['m.model', 'twin.model']");
    audit(&sandbox, &both).exited(0);
    sandbox.ok(AUDIT).said("reusing 200 of 200");
    train(&sandbox, "m.model", 1);
    sandbox.ok(AUDIT).said("reusing 100 of 200");
    for other in ["method = 'first-order'", "clip = [0, 100]"] {
        assert!(!audit(&sandbox, &format!("{both}{other}")).exited(0).stderr.contains("reusing"));
    }
}

#[test]
fn the_trend_follows_each_pair_through_new_names_and_class_orders() {
    let sandbox = ramp(100);
    let checks = |model| {
        CHECK.replace(
            "'m.model'",
            &format!("['{model}', 'slow.model']\npairs = true\nscale = 'none'"),
        )
    };
    audit(&sandbox, &checks("m.model")).exited(0);
    assert!(!sandbox.read("out/latest/report.html").contains("Trend across audits"));
    train(&sandbox, "m.model", 10);
    audit(&sandbox, &(checks("m.model") + "min_certified_accuracy = 100")).exited(1);
    let swapped = sandbox.read("line.model").replace("label 1 2", "label 2 1");
    let swapped = swapped.replace("1 1:1\n-2 2:1", "2 2:1\n-1 1:1").replace("rho 0", "rho -5");
    sandbox.write("new.model", swapped);
    audit(&sandbox, &checks("new.model")).exited(0);

    let page = sandbox.read("out/latest/report.html");
    let table = page.split("The latest audits").nth(1).unwrap().split("</table>").next().unwrap();
    let rows: Vec<_> = table.split("</tr>").collect();
    for (row, cells) in
        [["this run", ">92"], ["failed", ">87"], ["passed", ">97"]].iter().enumerate()
    {
        assert!(cells.iter().all(|cell| rows[row].contains(cell)), "{table}");
    }
}
