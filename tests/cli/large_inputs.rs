//! Inputs that are wide, endless or past a limit, in 2 GB of address space.

use std::process::Command;

use crate::support::{Outcome, Process, Sandbox};

/// Runs a shell command, in which `$0` is svmcert.
fn shell(sandbox: &Sandbox, script: &str) -> Outcome {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -v 2000000; {script}"), env!("CARGO_BIN_EXE_svmcert")]);
    shell.current_dir(sandbox.path(".")).env("RAYON_NUM_THREADS", "2");
    Process::start(shell).wait()
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.svm", "1 1:1 16777216:1\n");
    for (arguments, cause) in [
        ("line.model --data /dev/zero --eps 1", "a binary file of an unknown kind"),
        ("/dev/zero --data points.csv --eps 1", "a line exceeds the limit"),
        (
            "line.model --data points.csv --labels /dev/zero --eps 1",
            "a binary file of an unknown kind",
        ),
        ("line.model --data points.csv --eps 1 --cluster /dev/zero", "not an access file"),
        ("line.model --data wide.svm --eps 1", "2097152"),
        ("line.model --data points.csv --eps 0:1:0.000001", "10001"),
    ] {
        shell(&sandbox, &format!("$0 verify {arguments} --out run")).exited(2).said(cause);
    }
    let endless =
        |feed: &str| shell(&sandbox, &format!("{feed} | $0 predict line.model --data /dev/stdin"));
    endless("(cat points.csv; yes '')").exited(2).said("blank lines in a row");
    endless("(printf 'PK\\3\\4'; cat /dev/zero)").exited(2).said("not enough memory");
    // The header of 2²⁰ × 2¹³ bytes is enough to refuse them.
    endless("(printf '\\0\\0\\10\\2\\0\\20\\0\\0\\0\\0\\40\\0'; cat /dev/zero) | gzip -1")
        .exited(2)
        .said("the decompressed file exceeds");
}

#[test]
fn a_signal_ends_a_run_that_is_still_reading() {
    let sandbox = Sandbox::new();
    shell(&sandbox, "mkfifo pipe").exited(0);
    for signal in ["INT", "TERM"] {
        let run = sandbox.start("verify line.model --data pipe --eps 1");
        // This returns once the run has opened the other end.
        let _writer = std::fs::File::create(sandbox.path("pipe")).unwrap();
        run.signal(signal);
        run.wait().exited(3).said("stopped while reading");
    }
}

#[test]
fn sparse_samples_get_sparse_counterexamples_that_are_stored_whole() {
    let sandbox = Sandbox::new();
    let run = &format!("$0 {} --out run", sandbox.sparse_job());
    shell(&sandbox, run).exited(0);
    assert_eq!(sandbox.verdicts("run"), "v".repeat(20));
    let size = |name: &str| sandbox.path("run").join(name).metadata().unwrap().len();
    assert!(size("counterexamples.npz") + size("svmcert-state/store/db") < 2 << 20);
    assert!(!sandbox.path("run/counterexamples.npy").exists());
    let first = std::fs::read(sandbox.path("run/counterexamples.npz")).unwrap();
    shell(&sandbox, run).exited(0).said("reusing 20 of 20");
    assert!(first == std::fs::read(sandbox.path("run/counterexamples.npz")).unwrap());
}

#[test]
fn the_most_features_fit() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.svm", "1 1:1 2097152:1\n2 2:1\n1 1:0.01\n");
    let run = "$0 verify line.model --data wide.svm --features 2097152 --index-base 1 --eps 0.1";
    shell(&sandbox, &format!("{run} --out run")).exited(0);
    assert_eq!(sandbox.verdicts("run"), "rrv");
}
