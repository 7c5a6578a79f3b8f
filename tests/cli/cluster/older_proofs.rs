//! A coordinator's state and a run's folder from release 0.1.0.

use std::fs;

use super::{CLIENT, Cluster};
use crate::older_proofs::FALSE_PROOF;
use crate::support::eventually;

/// The stored jobs: one that finished with a false proof, and one that was still running.
const FINISHED: &str = "725914f761cc931f";
const RUNNING: &str = "5be71bc19c840c3d";

fn upgraded() -> Cluster {
    let mut cluster = Cluster::start("");
    cluster.coordinator = None;
    fs::remove_dir_all(cluster.sandbox.path("state")).unwrap();
    cluster.sandbox = cluster.sandbox.with_false_proofs();
    cluster.restart("");
    cluster
}

#[test]
fn stored_jobs_count_only_once_they_are_proved_again() {
    let cluster = upgraded();
    let jobs = |words: &str| cluster.sandbox.run(&format!("jobs {words} {CLIENT}"));
    jobs("list").printed(&format!("{FINISHED}  outdated")).printed(&format!("{RUNNING}  running"));
    jobs(&format!("show {FINISHED}")).printed("0 of 1 samples finished");
    let fetch = format!("fetch {FINISHED} --out fetched");
    jobs(&fetch).exited(3).said("is being proved again");
    assert_eq!(cluster.sandbox.verdicts("fetched"), "p");

    let _worker = cluster.worker();
    let is_done = || cluster.jobs().iter().all(|job| job.finished_tasks == job.tasks);
    eventually("both jobs", || is_done().then_some(()));
    jobs(&fetch).exited(0);
    assert_eq!(cluster.sandbox.verdicts("fetched"), "v");
    cluster.sandbox.ok(&format!("{FALSE_PROOF} --out fresh"));
    assert_eq!(
        cluster.sandbox.read("fetched/results.csv"),
        cluster.sandbox.read("fresh/results.csv")
    );
}

#[test]
fn a_folder_does_not_seed_a_job_with_older_proofs() {
    let cluster = upgraded();
    let id = cluster.detach(&format!("{FALSE_PROOF} --budget 3 --out run"));
    assert_eq!(cluster.jobs().iter().find(|job| job.id == id).unwrap().finished_tasks, 0);
}
