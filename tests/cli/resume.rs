//! Running again in the same folder.

use std::time::Instant;

use crate::support::{DIGITS, LONG_TASK, Process, Sandbox, eventually};

/// Starts a task of hours, and waits until it has the folder.
fn start_endless(sandbox: &Sandbox) -> Process {
    let process = sandbox.start(&format!("{LONG_TASK} --max-steps 1e11 --out run -v"));
    process.wait_for_log("solving");
    process
}

#[test]
fn wider_runs_reuse_what_is_settled_and_narrower_ones_lose_nothing() {
    let sandbox = Sandbox::new();
    sandbox.copy(sandbox.path("digits.model"), "twin.model");
    let wide = "verify digits.model twin.model --data digits.csv --clip 0,1 --eps 0.02,0.05,0.1";
    sandbox.ok(&format!("{DIGITS} --eps 0.05 --limit 100 --out run"));
    sandbox.ok(&format!("{DIGITS} --eps 0.05 --out run")).said("reusing 100 of 500 tasks");
    let robust = sandbox.verdicts("run").matches('r').count();
    let smaller = sandbox.ok(&format!("{DIGITS} --eps 0.02,0.05 --out run"));
    smaller.said(&format!("reusing {} of 1000 tasks", 2 * robust));
    sandbox.ok(&format!("{wide} --out run"));
    sandbox.ok(&format!("{DIGITS} --eps 0.1 --limit 9 --out run")).said("reusing 9 of 9 tasks");
    sandbox.ok(&format!("{wide} --out run")).said("reusing 3000 of 3000 tasks");
    sandbox.ok(&format!("{wide} --out fresh"));
    assert_eq!(sandbox.verdicts("run"), sandbox.verdicts("fresh"));
}

#[test]
fn a_larger_budget_continues_only_the_unknowns() {
    let sandbox = Sandbox::new();
    let run = format!("{DIGITS} --eps 0.1 --limit 100");
    sandbox.ok(&format!("{run} --budget 1e-5 --out run"));
    let settled = 100 - sandbox.verdicts("run").matches('u').count();
    assert!((1..100).contains(&settled));
    sandbox.ok(&format!("{run} --budget 1e-5 --out run")).said("reusing 100 of 100");
    sandbox.ok(&format!("{run} --out run")).said(&format!("reusing {settled} of 100"));
    sandbox.ok(&format!("{run} --out fresh"));
    assert_eq!(sandbox.verdicts("run"), sandbox.verdicts("fresh"));
    // The smaller budget's unknowns do not come back.
    sandbox.ok(&format!("{run} --budget 1e-5 --out run"));
    assert_eq!(sandbox.verdicts("run"), sandbox.verdicts("fresh"));
}

#[test]
fn changed_inputs_neither_reuse_nor_overwrite_a_run() {
    let sandbox = Sandbox::new();
    let run = "verify line.model --data points.csv --eps 0.1 --out run";
    sandbox.ok(run);
    sandbox.copy(sandbox.path("run"), "before");
    sandbox.run(&format!("{run} --clip 0,1")).exited(2).said("another region");
    sandbox.run(&run.replace("line.", "slow.")).exited(2).said("other classifiers");
    for (file, cause) in [("line.model", "another model"), ("points.csv", "other data")] {
        let original = sandbox.read(file);
        sandbox.write(file, original.replace("rho 0", "rho 1e-9").replace("0.6875", "0.6876"));
        sandbox.run(run).exited(2).said(cause);
        sandbox.write(file, original);
    }
    sandbox.assert_same_results("run", "before");
    sandbox.ok(run).said("reusing 4 of 4");
}

#[test]
fn files_that_svmcert_did_not_write_are_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/results.csv", "my own");
    let run = "verify line.model --data points.csv --eps 0.1 --out";
    sandbox.run(&format!("{run} mine")).exited(2).said("results.csv would be overwritten");
    assert_eq!(std::fs::read_dir(sandbox.path("mine")).unwrap().count(), 1);

    // Nor is one that appears later, under a name that only the other command writes.
    sandbox.ok(&format!("{run} ."));
    sandbox.write("radii.csv", "1\n1\n");
    sandbox.run(&format!("{run} .")).exited(2).said("radii.csv");
    assert_eq!([sandbox.read("mine/results.csv"), sandbox.read("radii.csv")], ["my own", "1\n1\n"]);
}

#[test]
fn a_second_process_cannot_share_the_folder() {
    let sandbox = Sandbox::new();
    let _first = start_endless(&sandbox);
    sandbox.run(&format!("{LONG_TASK} --out run")).exited(2).said("in use by another svmcert");
}

#[test]
fn a_signal_gives_a_checkpoint_and_a_partial_summary() {
    for signal in ["INT", "TERM"] {
        let sandbox = Sandbox::new();
        let process = sandbox.start(&format!(
            "{LONG_TASK} --max-steps 1e11 --checkpoint-every 0.01 --out run --json -vv"
        ));
        process.wait_for_log("checkpoint");
        process.signal(signal);
        let summary = process.wait().exited(3).said("The same command resumes it").json();
        assert_eq!(summary["complete"], false);
        assert_eq!(summary["classifiers"][0]["rows"][0]["pending"], 1);
        assert!(sandbox.read("run/summary.json").contains("\"complete\": false"));
        assert!(!sandbox.checkpoint("run").is_empty());
    }
}

#[test]
fn a_task_killed_ten_times_ends_bit_for_bit_the_same() {
    let sandbox = Sandbox::new();
    let run = format!("{LONG_TASK} --max-steps 5e6 --checkpoint-every 0.01");
    let started = Instant::now();
    sandbox.ok(&format!("{run} --out whole"));
    let (whole, mut kills) = (started.elapsed(), 0);
    // No life is near long enough for the whole task, so it ends only if steps carry over.
    loop {
        let mut process = sandbox.start(&format!("{run} --out killed -vv"));
        let is_under_way = |process: &mut Process| process.log().matches("checkpoint").count() > 2;
        eventually("checkpoints", || {
            (is_under_way(&mut process) || process.has_exited()).then_some(())
        });
        if kills >= 10 {
            std::thread::sleep(whole / 8);
        }
        if process.has_exited() {
            process.wait().exited(0);
            break;
        }
        kills += 1;
        assert!(kills < 200, "the task makes no progress");
    }
    assert!(kills >= 10, "it was killed only {kills} times");
    sandbox.assert_same_results("killed", "whole");
    assert!(sandbox.checkpoint("killed") == sandbox.checkpoint("whole"));
}

/// `golden/` was written by the first release. If this fails, users' stored runs no longer open:
/// fix the code, and never regenerate the folder.
#[test]
fn a_run_stored_in_format_1_still_opens() {
    let sandbox = Sandbox::new();
    sandbox.copy("tests/cli/golden", "run");
    let run = "verify line.model slow.model --data points.csv --eps 0.1,0.5 --clip -1,2 \
        --method subgradient --theta 0 --max-steps 100 --budget 2 --rates 0.01,1e-7 --out run";
    let read = || ["predicted", "verdict"].map(|name| sandbox.column("run/results.csv", name));
    let stored = read();
    sandbox.ok(run).said("the results of 8 samples are from older proofs");
    assert_eq!(read(), stored);
    sandbox.ok(&run.replace("--out run", "--out fresh"));
    sandbox.assert_same_results("run", "fresh");
    sandbox.ok(run).said("reusing 16 of 16 tasks");
}
