//! The coordinator's checks, against honest workers and hand-driven ones that lie.

use svmcert_common::PROOF_VERSION;
use svmcert_proto::limits::version;
use svmcert_proto::v1::attempt::{Rung, Verdict};
use svmcert_proto::v1::job_status::State;
use svmcert_proto::v1::jobs_client::JobsClient;
use svmcert_proto::v1::report_request::Entry;
use svmcert_proto::v1::work_client::WorkClient;
use svmcert_proto::v1::{
    Attempt, Checks, FetchRequest, HeartbeatRequest, LeaseRequest, Progress, ReportRequest,
};

use super::{CLIENT, Cluster};
use crate::support::{DIGITS, LONG_TASK, WAVE};

/// Every sample has class 0. Every tenth, from the first, is vulnerable, and the others are robust.
const JOB: &str = "verify line.model --data tenths.csv --eps 0.1";

fn start(options: &str) -> Cluster {
    let cluster = Cluster::start(options);
    let score = |at: u32| f64::from(at) / 1e5 + if at.is_multiple_of(10) { 0.1 } else { 1.0 };
    let rows: String = (0..10_000).map(|at| format!("1,{},0\n", score(at))).collect();
    cluster.sandbox.write("tenths.csv", rows);
    cluster
}

/// Says that the sample is robust, which is false for every tenth.
fn robust(sample: u32) -> Progress {
    let (rung, verdict) = (Rung::Screen.into(), Some(Verdict::Robust(0.5)));
    let attempts = vec![Attempt { eps: 0.1, verdict, rung, steps: 1, ..Attempt::default() }];
    let (predicted, proof_version) = (Some(0), PROOF_VERSION);
    Progress { sample, predicted, attempts, proof_version, ..Progress::default() }
}

impl Cluster {
    /// Leases one batch and answers it. Returns whether the answers were taken.
    fn answer(&self, worker: u64, result: impl Fn(u32) -> Progress) -> bool {
        self.is_distrusted(worker);
        let request = LeaseRequest { version: version(), worker, threads: 1, free: 1 };
        let reply =
            self.call("worker", async |to| WorkClient::new(to).lease(request.clone()).await);
        let batch = reply.unwrap().batch.expect("the worker gets work");
        let entry = |&sample: &u32| Entry { lease: batch.lease, progress: Some(result(sample)) };
        let request = ReportRequest { entries: batch.samples.iter().map(entry).collect() };
        let reply =
            self.call("worker", async |to| WorkClient::new(to).report(request.clone()).await);
        reply.unwrap().dropped == 0
    }

    fn is_distrusted(&self, worker: u64) -> bool {
        let beat = HeartbeatRequest { worker, ..HeartbeatRequest::default() };
        let reply =
            self.call("worker", async |to| WorkClient::new(to).heartbeat(beat.clone()).await);
        reply.unwrap().is_distrusted
    }

    fn checks(&self, id: &str) -> Checks {
        self.jobs().into_iter().find(|job| job.id == id).unwrap().checks.unwrap_or_default()
    }

    fn certificate_bytes(&self, id: &str) -> usize {
        let fetch = async |to| {
            let request = FetchRequest { id: id.to_owned(), with_state: false };
            let (mut pages, mut bytes) =
                (JobsClient::new(to).fetch(request).await?.into_inner(), 0);
            while let Some(page) = pages.message().await? {
                let attempts = page.samples.iter().flat_map(|sample| &sample.attempts);
                bytes += attempts.map(|attempt| attempt.certificate().len()).sum::<usize>();
            }
            Ok(tonic::Response::new(bytes))
        };
        self.call("client", fetch).unwrap()
    }
}

/// The default share misses this worker once in 30,000 tries.
#[test]
fn a_worker_that_lies_on_a_tenth_of_its_tasks_is_caught() {
    let mut cluster = start("--check-share 0");
    let id = cluster.detach(JOB);
    // Some lies get through first, as far as the client's folder.
    assert!(cluster.answer(7, robust));
    cluster.sandbox.run(&format!("jobs fetch {id} {CLIENT} --out remote")).exited(3);
    assert!(cluster.sandbox.verdicts("remote").starts_with("rr"));

    cluster.restart("");
    while cluster.answer(7, robust) {}
    let metrics = cluster.metrics();
    assert!(metrics.contains("\nsvmcert_failed_checks_total 1\n"), "{metrics}");
    assert!(!metrics.contains("\nsvmcert_withdrawn_samples_total 0\n"), "{metrics}");

    cluster.restart("");
    assert!(cluster.is_distrusted(7));
    assert_eq!((cluster.jobs()[0].state(), cluster.jobs()[0].finished_tasks), (State::Running, 0));
    let shown = cluster.sandbox.ok(&format!("jobs show {id} {CLIENT}"));
    let shown = shown.printed("`robust` up to eps 0.1 is not confirmed");
    shown.printed("solved again, because a check failed for worker 0000000000000007");
    cluster.sandbox.ok(&format!("workers {CLIENT}")).printed("distrusted");

    let _honest = cluster.worker();
    cluster.sandbox.ok(&format!("{JOB} {CLIENT} --out remote")).said("withdrawn");
    cluster.sandbox.ok(&format!("{JOB} --out local"));
    cluster.sandbox.assert_same_results("remote", "local");
    assert_eq!(cluster.sandbox.verdicts("remote"), "vrrrrrrrrr".repeat(1000));
    let checks = cluster.checks(&id);
    assert_eq!((checks.failed, checks.withdrawn_workers, checks.checks_all), (1, vec![7], false));
    assert!((50..300).contains(&checks.confirmed), "{} were checked", checks.confirmed);
}

#[test]
fn a_false_prediction_reopens_the_jobs_that_its_worker_finished() {
    let mut cluster = start("--check-share 0");
    let first = cluster.detach(&format!("{JOB} --limit 1"));
    assert!(cluster.answer(7, robust));
    cluster.sandbox.ok(&format!("jobs fetch {first} {CLIENT} --out run"));
    assert_eq!(cluster.sandbox.verdicts("run"), "r");

    cluster.restart("--check-share 100");
    let second = cluster.detach(&format!("{JOB} --limit 2"));
    assert!(!cluster.answer(7, |sample| Progress { predicted: Some(1), ..robust(sample) }));
    assert!(cluster.checks(&second).fault.contains("the prediction is not confirmed"));
    assert!(cluster.jobs().iter().all(|job| job.state() == State::Running));
    let _honest = cluster.worker();
    cluster.sandbox.ok(&format!("jobs watch {first} {CLIENT}"));
    cluster.sandbox.ok(&format!("jobs fetch {first} {CLIENT} --out run"));
    assert_eq!(cluster.sandbox.verdicts("run"), "v");
}

#[test]
fn a_proof_without_its_certificate_is_always_checked() {
    let cluster = start("--check-share 1e-9");
    cluster.detach(&format!("{JOB} --limit 1"));
    let bare = |sample| {
        let mut progress = robust(sample);
        progress.attempts[0].set_rung(Rung::Branch);
        progress
    };
    assert!(!cluster.answer(7, bare));
    assert!(cluster.is_distrusted(7));
}

/// As honest workers would if the checker could not confirm a true proof.
#[test]
fn two_workers_that_fail_on_one_sample_stay_in_use_and_it_is_an_error() {
    let mut cluster = start("--check-share 100");
    let id = cluster.detach(&format!("{JOB} --limit 5"));
    assert!(!cluster.answer(7, robust));
    // The disputed sample is checked, whatever the share.
    cluster.restart("--check-share 1e-9");
    assert!(!cluster.answer(8, robust));
    assert!(!cluster.is_distrusted(7) && !cluster.is_distrusted(8));
    while cluster.jobs()[0].state() == State::Running {
        assert!(cluster.answer(7, robust));
    }
    cluster.sandbox.run(&format!("jobs fetch {id} {CLIENT} --out run")).exited(3);
    assert_eq!(cluster.sandbox.verdicts("run"), "errrr");
    let checks = cluster.checks(&id);
    assert_eq!((checks.confirmed, checks.failed, checks.checks_all), (4, 3, true));
}

#[test]
fn a_third_worker_that_fails_loses_the_results_that_it_sent_unchecked() {
    let mut cluster = start("--check-share 1e-9");
    let id = cluster.detach(JOB);
    assert!(cluster.answer(9, robust));
    cluster.restart("--check-share 100");
    assert!(!cluster.answer(7, robust) && !cluster.answer(8, robust));
    assert!(cluster.checks(&id).checks_all && cluster.jobs()[0].finished_tasks > 0);
    assert!(!cluster.answer(9, robust));
    assert_eq!(cluster.jobs()[0].finished_tasks, 0);
    assert!(cluster.answer(9, robust));
}

#[test]
fn a_lone_distrusted_worker_finishes_the_job_with_every_result_checked() {
    let mut cluster = start("--check-share 100");
    let id = cluster.detach(&format!("{JOB} --limit 12"));
    assert!(!cluster.answer(7, robust));
    cluster.restart("--check-share 1e-9 --lease 2");
    while cluster.jobs()[0].state() == State::Running {
        cluster.answer(7, robust);
    }
    cluster.sandbox.run(&format!("jobs fetch {id} {CLIENT} --out run")).exited(3);
    assert_eq!(cluster.sandbox.verdicts("run"), "errrrrrrrrer");
}

#[test]
fn an_honest_worker_passes_every_check_and_certificates_are_kept_only_if_asked_for() {
    let cluster = Cluster::start("--check-share 100");
    let (sandbox, _worker) = (&cluster.sandbox, cluster.worker());
    sandbox.write_wave(10);
    for (at, job) in [
        format!("{DIGITS} --eps 0.05,0.12 --limit 10"),
        format!("verify {WAVE} --eps 0.02,0.1 --within 1"),
        format!("bounds {WAVE} --eps 0.05"),
    ]
    .into_iter()
    .enumerate()
    {
        for (option, name) in [("", "plain"), ("--certificates", "certified")] {
            let (job, out) = (format!("{job} {option}"), format!("{name}{at}"));
            let id = cluster.detach(&job);
            sandbox.ok(&format!("{job} {CLIENT} --out {out}"));
            sandbox.ok(&format!("{job} --out {out}-local"));
            sandbox.assert_same_results(&out, &format!("{out}-local"));
            assert_eq!((cluster.checks(&id).confirmed, cluster.checks(&id).failed), (10, 0));
            assert_eq!(cluster.certificate_bytes(&id) == 0, option.is_empty(), "{job}");
        }
        sandbox.ok(&format!("check certified{at}"));
    }
}

#[test]
fn results_with_no_certificates_blame_nobody_and_do_not_count_as_checked() {
    let cluster = Cluster::start("--check-share 100");
    let (sandbox, _worker) = (&cluster.sandbox, cluster.worker());
    let job = LONG_TASK.replace("--eps 0.5", "--eps 0.0001 --max-steps 10000");
    let id = cluster.detach(&job);
    sandbox.ok(&format!("{job} {CLIENT} --out run"));
    let unchecked = Checks { unsupported: 1, ..Checks::default() };
    assert_eq!((&*sandbox.verdicts("run"), cluster.checks(&id)), ("r", unchecked));

    // The worker continues from proofs that this folder has without their certificates.
    sandbox.ok(&format!("{DIGITS} --eps 0.1 --limit 10 --out seeded"));
    sandbox.ok(&format!("{DIGITS} --eps 0.1,0.3 --limit 10 --out seeded {CLIENT}"));
    assert!(sandbox.read("seeded/results.csv").contains("robust,,first-order"));
    assert!(cluster.jobs().iter().flat_map(|job| &job.checks).all(|checks| checks.failed == 0));
}
