//! The coordinator's folder: damage to it, its size, and whose checkpoint counts.

use std::fs;

use super::{CLIENT, Cluster};
use crate::support::{DIGITS, LONG_TASK, eventually};

#[test]
fn a_coordinator_whose_store_is_deleted_stops() {
    let mut cluster = Cluster::start("");
    fs::remove_dir_all(cluster.sandbox.path("state/store")).unwrap();
    cluster.coordinator.take().unwrap().wait().exited(3).said("deleted or replaced");
    cluster.restart("");
    let _worker = cluster.worker();
    cluster.sandbox.ok(&format!("{DIGITS} --eps 0.01 --limit 4 {CLIENT}"));
}

#[test]
fn an_input_that_is_damaged_or_deleted_during_a_job_is_sent_again() {
    let cluster = Cluster::start("");
    for (limit, deletes) in [(8, false), (9, true)] {
        let client =
            cluster.sandbox.start(&format!("{DIGITS} --eps 0.05 --limit {limit} {CLIENT}"));
        client.wait_for_log("following job");
        for file in fs::read_dir(cluster.sandbox.path("state/inputs")).unwrap() {
            let path = file.unwrap().path();
            if deletes { fs::remove_file(path) } else { fs::write(path, "damaged") }.unwrap();
        }
        let worker = cluster.worker();
        client.wait().exited(0).said("lost an input");
        worker.signal("TERM");
        worker.wait().exited(0);
    }
}

#[test]
fn deleting_a_job_shrinks_the_store_and_keeps_the_others() {
    let mut cluster = Cluster::start("");
    let (_worker, kept) = (cluster.worker(), format!("{DIGITS} --eps 0.05 --limit 9"));
    let expected = cluster.sandbox.ok(&format!("{kept} {CLIENT}")).stdout;
    cluster.sandbox.write("many.csv", cluster.sandbox.read("points.csv").repeat(15_000));
    let large = "verify line.model --data many.csv --eps 0.1";
    cluster.sandbox.ok(&format!("{large} {CLIENT}"));
    let size = || cluster.sandbox.path("state/store/db").metadata().unwrap().len();
    let before = size();
    cluster.sandbox.ok(&format!("jobs delete {} {CLIENT}", cluster.detach(large)));
    assert!(size() < before / 3, "from {before} bytes to {}", size());
    cluster.restart("");
    let fetch = format!("jobs fetch {} {CLIENT}", cluster.jobs()[0].id);
    assert_eq!(cluster.sandbox.ok(&fetch).stdout, expected);
}

#[test]
fn returning_to_a_job_keeps_the_checkpoint_that_is_further_on() {
    let cluster = Cluster::start("");
    let (sandbox, job) = (&cluster.sandbox, format!("{LONG_TASK} --max-steps 1e11"));
    let attend = |out: &str| {
        let client = sandbox.start(&format!("{job} {CLIENT} --out {out}"));
        client.wait_for_log("following job");
        client.signal("INT");
        client.wait().exited(3);
        sandbox.checkpoint(out)
    };
    let work_a_little = || {
        let worker = cluster.worker();
        eventually("a checkpoint", || worker.log().contains("made a checkpoint").then_some(()));
        worker.signal("TERM");
        worker.wait().exited(0);
    };
    cluster.detach(&format!("{job} --checkpoint-every 0.02"));
    work_a_little();
    let early = attend("run");

    // The folder gets ahead of the cluster, which then takes its checkpoint.
    let local = sandbox.start(&format!("{job} --out run --checkpoint-every 0.02 -vv"));
    local.wait_for_log("made a checkpoint");
    local.signal("INT");
    local.wait().exited(3);
    let later = sandbox.checkpoint("run");
    assert!(later != early && attend("run") == later && attend("other") == later);

    cluster.sandbox.ok(&format!("jobs cancel {} {CLIENT}", cluster.jobs()[0].id));
    cluster.detach(&format!("{job} --checkpoint-every 0.02"));
    work_a_little();
    assert!(attend("run") != later, "the cluster is further on");
}
