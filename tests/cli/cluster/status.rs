//! What an operator sees, and deadlines.

use svmcert_proto::v1::job_status::State;

use super::{CLIENT, Cluster};
use crate::support::{DIGITS, LONG_TASK, eventually};

#[test]
fn a_job_with_no_workers_warns_and_can_be_watched_to_its_end() {
    let cluster = Cluster::start("");
    let (sandbox, job) = (&cluster.sandbox, format!("{DIGITS} --eps 0.05 --limit 9 {CLIENT}"));
    sandbox.ok(&format!("workers {CLIENT}")).printed("No workers");
    let id = sandbox.ok(&format!("{job} --detach")).said("has no workers").stdout;
    let (client, watch) =
        (sandbox.start(&job), sandbox.start(&format!("jobs watch {id} {CLIENT}")));
    client.wait_for_log("has no workers");
    let _worker = cluster.worker();
    client.wait().exited(0);
    watch.wait().exited(0).printed("no workers").printed("9 of 9 samples finished");
    assert!(!sandbox.ok(&format!("workers {CLIENT}")).stdout.contains("working"));
}

#[test]
fn a_dead_worker_is_shown_and_ends_the_estimate() {
    let cluster = Cluster::start("--lease 8");
    let (sandbox, worker) = (&cluster.sandbox, cluster.worker());
    sandbox.write("many.csv", sandbox.read("points.csv").repeat(20_000));
    let job = LONG_TASK.replace("points.csv --limit 1", "many.csv");
    let id = cluster.detach(&format!("{job} --max-steps 1e4"));
    let wait_for = |command: &str, text: &str| {
        let shown = || sandbox.ok(&format!("{command} {CLIENT}")).stdout;
        eventually(text, || Some(shown()).filter(|shown| shown.contains(text)))
    };
    wait_for("jobs list", "left, 1 worker");
    let list = wait_for("workers", "working");
    let cells: Vec<_> = list.lines().nth(1).unwrap().split_whitespace().collect();
    assert!(cells[2..4] == ["cpu", "1"] && cells[5].parse::<f64>().unwrap() > 0.0, "{list}");

    drop(worker);
    assert!(!wait_for("jobs list", "no workers").contains("left"));
    wait_for("workers", "lost");
    wait_for("jobs list", "no result for");
    let watch = sandbox.start(&format!("jobs watch {id} {CLIENT}"));
    sandbox.ok(&format!("jobs cancel {id} {CLIENT}"));
    watch.wait().exited(3).printed("cancelled").said("has not finished");
}

#[test]
fn a_deadline_keeps_the_work_and_frees_the_cluster() {
    let cluster = Cluster::start("");
    let (sandbox, job) = (&cluster.sandbox, format!("{LONG_TASK} --max-steps 1e11 --deadline 3s"));
    sandbox.run(&format!("{job} --out run")).exited(3).said("deadline has passed");
    assert!(!sandbox.checkpoint("run").is_empty());
    let _worker = cluster.worker();
    sandbox.run(&format!("{job} {CLIENT}")).exited(3).said("cancelled job");
    assert_eq!(cluster.jobs()[0].state(), State::Cancelled);
}
