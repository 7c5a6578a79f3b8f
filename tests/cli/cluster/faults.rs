//! Whatever fails, the results are a local run's, byte for byte.

use super::{CLIENT, Cluster};
use crate::support::{DIGITS, LONG_TASK, Process, eventually};

/// Sixteen quick samples, and long ones enough to keep a worker busy for a second or two.
const JOB: &str = "verify line.model slow.model --data many.csv --eps 0.01,0.5 \
    --method subgradient --theta 0 --max-steps 2e5 --checkpoint-every 0.02";

/// Runs [`JOB`], and calls `fault` with its only worker once that is well under way.
fn survive(fault: impl FnOnce(&mut Cluster, Process) -> Vec<Process>) {
    let mut cluster = Cluster::start("--lease 1");
    cluster.sandbox.write("many.csv", cluster.sandbox.read("points.csv").repeat(4));
    cluster.sandbox.ok(&format!("{JOB} --out local"));
    let worker = cluster.worker();
    let client = cluster.sandbox.start(&format!("{JOB} {CLIENT} --out remote"));
    worker.wait_for_log("checkpoint");
    cluster.wait_until_under_way();
    let _workers = fault(&mut cluster, worker);
    client.wait().exited(0);
    cluster.sandbox.assert_same_results("remote", "local");
    let job = cluster.jobs().remove(0);
    assert_eq!((job.finished_tasks, job.tasks), (64, 64));
}

#[test]
fn a_worker_is_killed() {
    survive(|cluster, worker| {
        drop(worker);
        cluster.coordinator().wait_for_log("a lease ran out");
        vec![cluster.worker()]
    });
}

#[test]
fn the_coordinator_is_killed() {
    survive(|cluster, worker| {
        let recorded = cluster.jobs()[0].finished_tasks;
        cluster.restart("--lease 1");
        assert!(cluster.jobs()[0].finished_tasks >= recorded);
        vec![worker]
    });
}

#[test]
fn a_worker_is_frozen_past_its_lease() {
    survive(|cluster, frozen| {
        frozen.signal("STOP");
        cluster.coordinator().wait_for_log("a lease ran out");
        let other = cluster.worker();
        other.wait_for_log("took a batch");
        frozen.signal("CONT");
        vec![frozen, other]
    });
}

#[test]
fn the_network_is_partitioned() {
    survive(|cluster, worker| {
        cluster.proxy.partition(true);
        cluster.coordinator().wait_for_log("a lease ran out");
        cluster.proxy.partition(false);
        vec![worker]
    });
}

#[test]
fn a_worker_drains_on_sigterm() {
    survive(|cluster, worker| {
        worker.signal("TERM");
        worker.wait().exited(0).said("handed_over=true");
        let next = cluster.worker();
        next.wait_for_log("resumed=true");
        vec![next]
    });
}

#[test]
fn a_long_task_moves_between_workers_and_keeps_its_steps() {
    let cluster = Cluster::start("--lease 1");
    let task = format!("{LONG_TASK} --max-steps 5e6 --checkpoint-every 0.02");
    cluster.sandbox.ok(&format!("{task} --out local"));
    let mut client = cluster.sandbox.start(&format!("{task} {CLIENT} --out remote"));
    // No worker lives near long enough for the whole task, so it ends only if steps carry over.
    let mut workers = 0;
    while !client.has_exited() {
        workers += 1;
        assert!(workers < 500, "the task makes no progress");
        let worker = cluster.worker();
        let has_worked = || worker.log().matches("checkpoint").count() > 4;
        eventually("checkpoints", || (has_worked() || client.has_exited()).then_some(()));
        // One that has not worked may be too new to handle a signal.
        if workers > 1 && has_worked() {
            worker.signal("TERM");
            worker.wait().exited(0);
        }
    }
    assert!(workers >= 3, "it took only {workers} workers");
    client.wait().exited(0);
    cluster.sandbox.assert_same_results("remote", "local");
    assert!(cluster.sandbox.checkpoint("remote") == cluster.sandbox.checkpoint("local"));
}

#[test]
fn an_idle_worker_gets_part_of_an_overdue_batch() {
    let cluster = Cluster::start("");
    let first = cluster.worker();
    cluster.detach(&format!("{} --max-steps 1e11", LONG_TASK.replace("--limit 1", "")));
    first.wait_for_log("samples=2");
    // This takes the other two, which leaves the last with nothing until a batch is split.
    let second = cluster.worker();
    second.wait_for_log("took a batch");
    let (third, fourth) = (cluster.worker(), cluster.worker());
    third.wait_for_log("took a batch");
    fourth.wait_for_log("took a batch");
}

#[test]
fn an_endless_job_does_not_starve_a_later_one() {
    let cluster = Cluster::start("--lease 1");
    let worker = cluster.worker();
    cluster.detach(&format!("{LONG_TASK} --max-steps 1e11"));
    worker.wait_for_log("took a batch");
    cluster.sandbox.ok(&format!("{DIGITS} --eps 0.01 --limit 4 {CLIENT}"));
    worker.wait_for_log("resumed=true");
}
