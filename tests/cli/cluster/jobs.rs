//! Submitting and managing jobs.

use std::fs;

use prost::Message;
use svmcert_proto::v1::JobStatus;
use svmcert_proto::v1::job_status::State;
use svmcert_proto::{Digest, JobId};
use svmcert_store::Store;

use super::{CLIENT, Cluster};
use crate::support::{DIGITS, LONG_TASK, eventually};

#[test]
fn a_job_gives_a_local_runs_files_and_inputs_travel_once() {
    let cluster = Cluster::start("");
    let (worker, sandbox) = (cluster.worker(), &cluster.sandbox);
    let run = format!("{DIGITS} --eps 0.05,0.1");
    let local = sandbox.ok(&format!("{run} --out local"));
    assert_eq!(sandbox.ok(&format!("{run} {CLIENT} --out remote")).stdout, local.stdout);
    sandbox.assert_same_results("remote", "local");

    let again = sandbox.ok(&format!("{DIGITS} --eps 0.02 {CLIENT} -v"));
    assert_eq!(again.stderr.matches("uploading").count(), 1, "only the description is new");
    assert_eq!(worker.log().matches("downloading").count(), 4 + 1);
}

#[test]
fn both_ends_log_a_lease_under_the_same_ids() {
    let cluster = Cluster::start("");
    let (id, worker) =
        (cluster.detach("verify line.model --data points.csv --eps 0.1"), cluster.worker());
    worker.wait_for_log("took a batch");
    let log = cluster.coordinator().log();
    let line = log.lines().find(|line| line.contains("leased a batch")).unwrap();
    let spans = &serde_json::from_str::<serde_json::Value>(line).unwrap()["spans"];
    assert_eq!(spans[0], serde_json::json!({ "name": "job", "id": id }));
    assert!(log.lines().any(|line| line.contains("started a job") && line.contains(&id)));
    let lease = spans[1]["id"].as_str().unwrap();
    assert!(worker.log().contains(&format!("job{{id={id}}}:lease{{id={lease}}}: took a batch")));
}

#[test]
fn a_detached_job_is_listed_shown_fetched_and_deleted() {
    let mut cluster = Cluster::start("");
    let run = "radius digits.model --data digits.csv --clip 0,1 --max-eps 0.05 --limit 30";
    let id = cluster.detach(run);
    let jobs =
        |cluster: &Cluster, words: &str| cluster.sandbox.run(&format!("jobs {words} {CLIENT}"));
    assert_eq!(cluster.detach(run), id);
    assert!(jobs(&cluster, "list").exited(0).stdout.contains(&format!("{id}  running")));
    jobs(&cluster, &format!("fetch {id}")).exited(3).said("not finished");
    jobs(&cluster, &format!("delete {id}")).exited(2).said("cancel it first");

    let _worker = cluster.worker();
    let shown = |cluster: &Cluster| jobs(cluster, &format!("show {id}")).exited(0).stdout;
    eventually("the job", || shown(&cluster).contains("30 of 30 samples finished").then_some(()));
    cluster.restart("");
    assert!(shown(&cluster).contains(&format!("{id}  finished")));
    jobs(&cluster, &format!("fetch {id} --out fetched")).exited(0);
    cluster.sandbox.ok(&format!("{run} --out local"));
    for file in ["radii.csv", "curve.csv", "summary.json", "report.html"] {
        let read = |out| cluster.sandbox.read(&format!("{out}/{file}"));
        assert_eq!(read("fetched"), read("local"));
    }

    jobs(&cluster, &format!("delete {id}")).exited(0);
    jobs(&cluster, &format!("show {id}")).exited(2).said("there is no job");
    assert_eq!(fs::read_dir(cluster.sandbox.path("state/inputs")).unwrap().count(), 0);
}

#[test]
fn cancelling_frees_the_worker_and_ends_the_waiting_client() {
    let cluster = Cluster::start("");
    let worker = cluster.worker();
    let client = cluster.sandbox.start(&format!("{LONG_TASK} --max-steps 1e11 {CLIENT}"));
    worker.wait_for_log("took a batch");
    cluster.sandbox.ok(&format!("jobs cancel {} {CLIENT}", cluster.jobs()[0].id));
    client.wait().exited(3).said("Cancelled");
    cluster.sandbox.ok(&format!("{DIGITS} --eps 0.01 --limit 4 {CLIENT}"));
}

#[test]
fn an_interrupted_client_leaves_the_job_running() {
    let cluster = Cluster::start("");
    let run = format!("{DIGITS} --eps 0.05 --limit 9 {CLIENT} --out run");
    let client = cluster.sandbox.start(&run);
    client.wait_for_log("following job");
    client.signal("INT");
    client.wait().exited(3).said("goes on");
    assert_eq!(cluster.sandbox.verdicts("run"), "p".repeat(9));
    let _worker = cluster.worker();
    cluster.sandbox.ok(&run);
    assert_eq!(cluster.jobs().len(), 1);
}

#[test]
fn a_client_interrupted_while_it_submits_writes_a_partial_run() {
    let cluster = Cluster::start("");
    let run = format!("{DIGITS} --eps 0.05 --out run");
    cluster.sandbox.ok(&format!("{run} --limit 4"));
    let known = cluster.sandbox.verdicts("run");
    cluster.proxy.partition(true);
    let client = cluster.sandbox.start(&format!("{run} --limit 9 {CLIENT}"));
    client.wait_for_log("reusing 4 of 9");
    client.signal("INT");
    client.wait().exited(3).said("The same command resumes it");
    assert_eq!(cluster.sandbox.verdicts("run"), known + "ppppp");
    cluster.proxy.partition(false);
    assert!(cluster.jobs().is_empty());
}

#[test]
fn a_run_moves_between_this_machine_and_the_cluster() {
    let cluster = Cluster::start("");
    let (run, sandbox) = (format!("{DIGITS} --eps 0.1 --out run"), &cluster.sandbox);
    sandbox.ok(&format!("{run} --limit 40"));
    cluster.detach(&format!("{run} --limit 100"));
    assert_eq!(cluster.jobs()[0].finished_tasks, 40);
    let _worker = cluster.worker();
    sandbox.ok(&format!("{run} --limit 100 {CLIENT}"));
    sandbox.ok(&format!("{run} --limit 120")).said("reusing 100 of 120");
}

#[test]
fn a_damaged_input_is_sent_again() {
    let mut cluster = Cluster::start("");
    let run = format!("{DIGITS} --eps 0.05 --limit 9");
    cluster.detach(&run);
    for file in fs::read_dir(cluster.sandbox.path("state/inputs")).unwrap() {
        fs::write(file.unwrap().path(), "damaged").unwrap();
    }
    cluster.restart("");
    assert!(cluster.sandbox.ok(&format!("jobs list {CLIENT}")).stdout.contains("failed"));
    let _worker = cluster.worker();
    cluster.sandbox.ok(&format!("{run} {CLIENT}"));
}

#[test]
fn a_full_coordinator_says_how_to_make_room() {
    let mut cluster = Cluster::start("");
    cluster.coordinator = None;
    let store = Store::open(&cluster.sandbox.path("state/store")).unwrap();
    let spec = |number: u32| Digest::of(&number.to_be_bytes());
    for Digest(spec) in (0..10_000).map(spec) {
        let job =
            JobStatus { spec: spec.to_vec(), state: State::Finished.into(), ..Default::default() };
        store.save(&[b"j", &spec[..8]].concat(), &job.encode_to_vec()).unwrap();
    }
    store.sync().unwrap();
    drop(store);
    cluster.restart("");
    let run = format!("verify line.model --data points.csv --eps 0.1 --detach {CLIENT}");
    cluster.sandbox.run(&run).exited(2).said("10000 jobs").said("svmcert jobs delete JOB");
    cluster.sandbox.ok(&format!("jobs delete {} {CLIENT}", JobId::from(spec(0))));
    cluster.sandbox.ok(&run);
}
