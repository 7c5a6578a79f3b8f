//! A hand-driven worker that repeats itself, errs or vanishes.

use svmcert_common::PROOF_VERSION;
use svmcert_proto::LinkError;
use svmcert_proto::limits::version;
use svmcert_proto::v1::attempt::range::{End, end};
use svmcert_proto::v1::attempt::{Point, Range, Rung, Verdict};
use svmcert_proto::v1::report_request::Entry;
use svmcert_proto::v1::work_client::WorkClient;
use svmcert_proto::v1::{Attempt, LeaseRequest, Progress, ReportRequest};

use super::{CLIENT, Cluster};

/// At 0.3 the first sample, (1, 0.125) of class 0, is vulnerable.
const JOB: &str = "verify line.model --data points.csv --eps 0.3";

fn request(version: &str) -> LeaseRequest {
    LeaseRequest { version: version.into(), worker: 1, threads: 1, free: 1 }
}

fn lease(cluster: &Cluster) -> u64 {
    let reply =
        cluster.call("worker", async |to| WorkClient::new(to).lease(request(&version())).await);
    let batch = reply.unwrap().batch.unwrap();
    assert_eq!(batch.samples[0], 0);
    batch.lease
}

/// Reports the first sample, and releases the lease. Returns how many results were dropped.
fn report(cluster: &Cluster, lease: u64, class: u32, verdict: Verdict) -> Result<u32, LinkError> {
    let (rung, verdict) = (Rung::Attack.into(), Some(verdict));
    let attempts = vec![Attempt { eps: 0.3, verdict, rung, ..Attempt::default() }];
    let (predicted, proof_version) = (Some(class), PROOF_VERSION);
    let progress = Progress { predicted, attempts, proof_version, ..Progress::default() };
    let entries = [Some(progress), None].map(|progress| Entry { lease, progress }).to_vec();
    let request = ReportRequest { entries };
    Ok(cluster
        .call("worker", async |to| WorkClient::new(to).report(request.clone()).await)?
        .dropped)
}

fn point(values: &[f64]) -> Verdict {
    Verdict::Vulnerable(Point { values: values.to_vec() })
}

#[test]
fn a_duplicated_result_counts_once() {
    let cluster = Cluster::start("");
    cluster.detach(JOB);
    let lease = lease(&cluster);
    assert_eq!(report(&cluster, lease, 0, point(&[0.75, 0.4])).unwrap(), 0);
    assert_eq!(report(&cluster, lease, 0, point(&[0.75, 0.4])).unwrap(), 1);
    assert_eq!(report(&cluster, lease, 0, Verdict::Robust(1.0)).unwrap(), 1);
    assert_eq!(cluster.jobs()[0].finished_tasks, 1);
    let _worker = cluster.worker();
    cluster.sandbox.ok(&format!("{JOB} {CLIENT} --out remote"));
    cluster.sandbox.ok(&format!("{JOB} --out local"));
    assert_eq!(cluster.sandbox.verdicts("remote"), cluster.sandbox.verdicts("local"));
    assert_eq!(cluster.jobs()[0].finished_tasks, 4);
}

#[test]
fn a_counterexample_that_does_not_replay_is_an_error_and_can_be_retried() {
    let cluster = Cluster::start("");
    let job = format!("{JOB} --limit 1");
    let (same_label, outside, short, itself) = ([0.9, 0.2], [0.0, 1.0], [0.75], [1.0, 0.125]);
    for (class, values) in
        [(0, &same_label[..]), (0, &outside), (0, &short), (1, &itself), (2, &itself)]
    {
        let id = cluster.detach(&job);
        report(&cluster, lease(&cluster), class, point(values)).unwrap();
        cluster.sandbox.run(&format!("jobs fetch {id} {CLIENT} --out run")).exited(3);
        assert!(cluster.sandbox.read("run/results.csv").contains("error,the result was rejected"));
    }
    let _worker = cluster.worker();
    cluster.sandbox.ok(&format!("{job} {CLIENT} --out run"));
    assert_eq!(cluster.sandbox.verdicts("run"), "v");
}

#[test]
fn a_point_that_does_not_attain_its_output_is_an_error() {
    let cluster = Cluster::start("");
    // The first sample's score is 0.75, and moves by 0.9. It is 0.25 at (1, 0.375).
    let range = |proved: f64, attained: f64, values: [f64; 2]| {
        let point = Some(end::Point::Dense(Point { values: values.into() }));
        let [lower, upper] =
            [proved, 2.0].map(|proved| Some(End { proved, attained, point: point.clone() }));
        Verdict::Bounded(Box::new(Range { lower, upper, shortfall: None }))
    };
    let (bounds, threshold) = (JOB.replace("verify", "bounds"), format!("{JOB} --threshold 0"));
    for (job, output, verdict, code) in [
        (&bounds, 0.75, range(-1.0, 0.5, [1.0, 0.375]), 3),
        (&bounds, 0.75, range(-1.0, -1.0, [1.0, 1.0]), 3),
        (&bounds, 0.75, range(0.5, 0.25, [1.0, 0.375]), 3),
        (&bounds, 0.5, range(-1.0, 0.25, [1.0, 0.375]), 3),
        (&bounds, 0.75, Verdict::Robust(1.0), 3),
        (&bounds, 0.75, range(-1.0, 0.25, [1.0, 0.375]), 0),
        (&threshold, 0.75, point(&[1.0, 0.375]), 3),
        (&threshold, 0.75, point(&[0.75, 0.4]), 0),
    ] {
        let id = cluster.detach(&format!("{job} --limit 1"));
        let (rung, verdict) = (Rung::Attack.into(), Some(verdict));
        let attempts = vec![Attempt { eps: 0.3, verdict, rung, ..Attempt::default() }];
        let (output, proof_version) = (Some(output), PROOF_VERSION);
        let (progress, lease) =
            (Progress { output, attempts, proof_version, ..Progress::default() }, lease(&cluster));
        let request = ReportRequest {
            entries: [Some(progress), None].map(|progress| Entry { lease, progress }).to_vec(),
        };
        cluster
            .call("worker", async |to| WorkClient::new(to).report(request.clone()).await)
            .unwrap();
        cluster.sandbox.run(&format!("jobs fetch {id} {CLIENT}")).exited(code);
    }
}

#[test]
fn malformed_messages_and_other_versions_are_refused() {
    let cluster = Cluster::start("");
    cluster.detach(JOB);
    let old = cluster.call("worker", async |to| WorkClient::new(to).lease(request("0.1.0")).await);
    assert!(old.unwrap_err().to_string().contains("must run the same"));
    let lease = lease(&cluster);
    for margin in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let refusal = report(&cluster, lease, 0, Verdict::Robust(margin)).unwrap_err();
        assert!(refusal.to_string().contains("the verdict is missing or not valid"));
    }
    assert_eq!(cluster.jobs()[0].finished_tasks, 0);
}

#[test]
fn a_proof_with_no_version_is_rejected() {
    let cluster = Cluster::start("");
    let id = cluster.detach(&format!("{JOB} --limit 1"));
    let (rung, verdict) = (Rung::Screen.into(), Some(Verdict::Robust(1.0)));
    let attempts = vec![Attempt { eps: 0.3, verdict, rung, ..Attempt::default() }];
    let progress = Some(Progress { predicted: Some(0), attempts, ..Progress::default() });
    let request = ReportRequest { entries: vec![Entry { lease: lease(&cluster), progress }] };
    cluster.call("worker", async |to| WorkClient::new(to).report(request.clone()).await).unwrap();
    cluster.sandbox.run(&format!("jobs fetch {id} {CLIENT} --out run")).exited(3);
    assert!(cluster.sandbox.read("run/results.csv").contains("another version of the proofs"));
}

#[test]
fn a_task_that_keeps_losing_workers_ends_as_an_error() {
    let cluster = Cluster::start("--lease 1");
    let client = cluster.sandbox.start(&format!("{JOB} --limit 1 {CLIENT} --out run"));
    let leases = [(); 5].map(|()| lease(&cluster));
    assert_eq!(report(&cluster, leases[0], 0, Verdict::Robust(1.0)).unwrap(), 1, "it is fenced");
    client.wait().exited(3).said("some tasks failed");
    assert!(cluster.sandbox.read("run/results.csv").contains("error,5 workers in a row were lost"));
}
