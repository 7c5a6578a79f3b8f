//! Many workers in one process, for `cluster.py crowd`: `crowd WORKER.ACCESS COUNT`.
//!
//! Each has its own TLS connection, and leases, reports and sends heartbeats as a real worker does.
//! They solve nothing and answer `unknown`, so one small machine can stand in for a thousand.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use svmcert_common::{Attempt, Findings, Reason, Settings, Verdict};
use svmcert_proto::limits::version;
use svmcert_proto::v1::report_request::Entry;
use svmcert_proto::v1::work_client::WorkClient;
use svmcert_proto::v1::{HeartbeatRequest, LeaseRequest, Progress, ReportRequest};
use svmcert_proto::{Access, Connection};
use tokio::task::JoinSet;
use tonic::Status;

/// The only radius of the benchmark's job.
const EPS: f64 = 0.01;
/// How long each pretends to take over a sample.
const SOLVING: Duration = Duration::from_millis(20);

type Held = Arc<Mutex<Option<u64>>>;

async fn beat(mut client: WorkClient<Connection>, worker: u64, held: Held) -> Result<(), Status> {
    loop {
        let leases = held.lock().unwrap().iter().copied().collect();
        let reply =
            client.heartbeat(HeartbeatRequest { worker, leases, ..Default::default() }).await?;
        tokio::time::sleep(Duration::from_millis(reply.get_ref().next_millis)).await;
    }
}

async fn work(mut client: WorkClient<Connection>, worker: u64, held: Held) -> Result<(), Status> {
    let mut findings = Findings::default();
    let verdict = Verdict::Unknown(Reason::Budget, Settings::default());
    findings.predicted = Some(0);
    findings.record(Attempt { verdict, ..Attempt::failed(EPS, String::new()) });
    loop {
        let request = LeaseRequest { version: version(), worker, threads: 1, free: 1 };
        let Some(batch) = client.lease(request).await?.into_inner().batch else { continue };
        *held.lock().unwrap() = Some(batch.lease);
        tokio::time::sleep(SOLVING * batch.samples.len() as u32).await;
        let entry = |&sample: &u32| Entry {
            lease: batch.lease,
            progress: Some(Progress::new(sample, &findings, Vec::new())),
        };
        client.report(ReportRequest { entries: batch.samples.iter().map(entry).collect() }).await?;
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, access, count] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: crowd WORKER.ACCESS COUNT".into());
    };
    let (access, mut tasks) = (Access::read(access.as_ref())?, JoinSet::new());
    for worker in 0..count.parse()? {
        let (client, held) = (WorkClient::new(access.connect()?), Held::default());
        tasks.spawn(beat(client.clone(), worker, Arc::clone(&held)));
        tasks.spawn(work(client, worker, held));
    }
    // They end only if a call fails, which fails the benchmark.
    Ok(tasks.join_next().await.ok_or("COUNT is 0")???)
}
