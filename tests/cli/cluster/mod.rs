//! A real coordinator, workers and clients on loopback.

mod audit;
mod checks;
mod decisions;
mod faults;
#[cfg(target_os = "linux")]
mod gpu;
mod jobs;
mod large_jobs;
mod older_proofs;
mod protocol;
mod proxy;
mod regression;
mod security;
mod status;
mod storage;
mod tables;

use std::time::Duration;

use http_body_util::BodyExt;
use svmcert_proto::v1::jobs_client::JobsClient;
use svmcert_proto::v1::{Empty, JobStatus};
use svmcert_proto::{Access, Connection, Link, LinkError, Token};
use tonic::codegen::{Service, http};

use crate::support::{Process, Sandbox, eventually};
use proxy::Proxy;

const CLIENT: &str = "--cluster state/client.access";

#[tokio::main(flavor = "current_thread")]
async fn scrape(access: Access) -> (http::StatusCode, String) {
    let mut connection = access.connect().unwrap();
    std::future::poll_fn(|context| connection.poll_ready(context)).await.unwrap();
    let request = http::Request::get("/metrics").body(tonic::body::Body::empty()).unwrap();
    let (head, body) = connection.call(request).await.unwrap().into_parts();
    (head.status, String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap())
}

/// Everything reaches the coordinator through a proxy, whose address outlives a restart.
struct Cluster {
    coordinator: Option<Process>,
    proxy: Proxy,
    sandbox: Sandbox,
}

impl Cluster {
    fn start(options: &str) -> Self {
        let mut cluster =
            Self { coordinator: None, proxy: Proxy::start(), sandbox: Sandbox::new() };
        cluster.restart(options);
        cluster
    }

    /// Kills the coordinator with SIGKILL, and starts another on its folder.
    fn restart(&mut self, options: &str) {
        self.coordinator = None;
        let coordinator = self.sandbox.start(&format!(
            "coordinator --state state --listen 127.0.0.1:0 --advertise {} --log-format json -vv \
             {options}",
            self.proxy.address
        ));
        coordinator.wait_for_log("listening\",\"address");
        let log = coordinator.log();
        let line = log.lines().find(|line| line.contains("listening")).unwrap();
        let line: serde_json::Value = serde_json::from_str(line).unwrap();
        self.proxy.aim(line["address"].as_str().unwrap().parse().unwrap());
        self.coordinator = Some(coordinator);
    }

    fn coordinator(&self) -> &Process {
        self.coordinator.as_ref().unwrap()
    }

    fn worker(&self) -> Process {
        self.sandbox.start("worker --cluster state/worker.access --threads 1 -vv")
    }

    fn access(&self, role: &str) -> Access {
        Access::read(&self.sandbox.path(&format!("state/{role}.access"))).unwrap()
    }

    /// Makes a call with the credentials of `role`.
    fn call<T>(
        &self,
        role: &str,
        call: impl AsyncFnMut(Connection) -> Result<tonic::Response<T>, tonic::Status>,
    ) -> Result<T, LinkError> {
        let access = self.sandbox.path(&format!("state/{role}.access"));
        Ok(Link::open(&access, Duration::from_secs(60))?.call(&|| false, call)?.into_inner())
    }

    fn jobs(&self) -> Vec<JobStatus> {
        self.call("client", async |to| JobsClient::new(to).list(Empty {}).await).unwrap().jobs
    }

    fn metrics(&self) -> String {
        let token = Token(self.sandbox.read("state/secrets/metrics.token"));
        scrape(Access { token, ..self.access("client") }).1
    }

    /// Starts a job, and returns its id.
    fn detach(&self, command: &str) -> String {
        self.sandbox.ok(&format!("{command} {CLIENT} --detach")).stdout.trim().to_owned()
    }

    /// Waits until some, but not all, of the only job's tasks are recorded.
    fn wait_until_under_way(&self) {
        let job = eventually("results", || self.jobs().pop().filter(|job| job.finished_tasks > 0));
        assert!(job.finished_tasks < job.tasks, "the job ended too soon to test a fault");
    }
}
