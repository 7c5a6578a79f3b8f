//! Jobs that are too large for a link, a limit or the workers.

use svmcert_proto::v1::job_status::State;

use super::{CLIENT, Cluster};
use crate::support::{DIGITS, LONG_TASK, eventually};

/// A job with about 7 MB to upload.
fn large_upload(cluster: &Cluster) -> String {
    cluster.sandbox.write("digits.csv", cluster.sandbox.read("digits.csv").repeat(48));
    format!("{DIGITS} --eps 0.01 --limit 3 {CLIENT} -v")
}

#[test]
fn an_upload_survives_a_slow_link() {
    let cluster = Cluster::start("");
    cluster.proxy.slow_to(250_000);
    let log = cluster.sandbox.ok(&format!("{} --detach", large_upload(&cluster))).stderr;
    assert!(!log.contains("cannot reach"), "{log}");
}

#[test]
fn uploads_and_downloads_continue_where_they_were_cut() {
    let cluster = Cluster::start("");
    cluster.proxy.cut_connections_after(2_000_000);
    let _worker = cluster.worker();
    let log = cluster.sandbox.ok(&large_upload(&cluster)).stderr;
    let is_resumed = |line: &&str| line.contains("uploading") && !line.contains("from=0");
    assert!(log.lines().filter(is_resumed).count() >= 2, "{log}");
}

#[test]
fn oversized_uploads_and_jobs_are_refused_and_leave_nothing() {
    let mut cluster = Cluster::start("--max-samples 499");
    cluster.sandbox.run(&format!("{DIGITS} --eps 0.1 {CLIENT}")).exited(2).said("limit of 499");
    cluster.restart("--max-upload 1");
    cluster.sandbox.run(&large_upload(&cluster)).exited(2).said("limit of 1 MiB");
    assert!(cluster.jobs().is_empty());
    assert_eq!(cluster.sandbox.path("state/inputs").read_dir().unwrap().count(), 0);
}

#[test]
fn a_job_that_kills_its_workers_fails_early_and_others_go_on() {
    let cluster = Cluster::start("--lease 1");
    let sandbox = &cluster.sandbox;
    sandbox.write("many.csv", sandbox.read("points.csv").repeat(15));
    let job = LONG_TASK.replace("points.csv --limit 1", "many.csv") + " --max-steps 1e11";
    let id = cluster.detach(&job);
    let mut client = sandbox.start(&format!("{job} {CLIENT} --out run"));
    let other = sandbox.start(&format!("{DIGITS} --eps 0.01 --limit 50 {CLIENT}"));
    // As the kernel would, this kills each worker that starts on the job.
    let mut kills = 0;
    while !client.has_exited() {
        let worker = cluster.worker();
        let is_doomed = || worker.log().lines().any(|l| l.contains(&id) && l.contains("took a"));
        eventually("a batch", || (is_doomed() || client.has_exited()).then_some(()));
        kills += usize::from(is_doomed());
    }
    // Until the first lease runs out, each of the 60 samples can take a worker with it.
    assert!((5..70).contains(&kills), "{kills} workers were killed");
    let ended = client.wait().exited(3).said("keeps losing its workers");
    assert!(!ended.stdout.contains("0 correct (0"), "{}", ended.stdout);
    assert_eq!(sandbox.verdicts("run"), "e".repeat(60));
    let list = sandbox.ok(&format!("jobs list {CLIENT}")).printed("more memory").stdout;
    assert!(list.lines().any(|l| l.contains(&format!("{id}  failed")) && l.contains(" 0.00%")));

    let _worker = cluster.worker();
    other.wait().exited(0);
    assert!(cluster.jobs().iter().any(|job| job.state() == State::Finished));
}

#[test]
fn sparse_counterexamples_replay_on_the_coordinator_and_arrive_whole() {
    let cluster = Cluster::start("");
    let (_worker, sandbox, job) =
        (cluster.worker(), &cluster.sandbox, cluster.sandbox.sparse_job());
    sandbox.ok(&format!("{job} --out local"));
    sandbox.ok(&format!("{job} --out remote {CLIENT}"));
    let read = |out: &str| std::fs::read(sandbox.path(out).join("counterexamples.npz")).unwrap();
    assert!(read("local") == read("remote"));
}
