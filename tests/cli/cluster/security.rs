//! Credentials, certificates, and the services for operators.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use svmcert_proto::v1::Empty;
use svmcert_proto::v1::jobs_client::JobsClient;
use svmcert_proto::{Access, Token};
use tonic::Code;
use tonic::codegen::http;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;

use super::{CLIENT, Cluster, scrape};
use crate::support::{Sandbox, eventually};

const JOB: &str = "verify line.model --data points.csv --eps 0.1";

#[test]
fn wrong_and_wrong_role_credentials_are_refused() {
    let (cluster, other) = (Cluster::start(""), Cluster::start(""));
    let (sandbox, own) = (&cluster.sandbox, cluster.access("client"));
    let wrong_token = Access { token: other.access("client").token, ..own.clone() };
    let no_token = Access { token: Token(String::new()), ..own.clone() };
    let wrong_server = Access { trusted: other.access("client").trusted, ..own };
    for (access, cause) in [
        (wrong_token, "missing, wrong or rotated"),
        (no_token, "missing, wrong or rotated"),
        (wrong_server, "is not the coordinator that the access file describes"),
    ] {
        sandbox.write("bad.access", access.to_text());
        sandbox.run("jobs list --cluster bad.access").exited(2).said(cause);
        sandbox.run("worker --cluster bad.access").exited(2).said(cause);
    }
    for command in [JOB, "jobs list"] {
        let as_worker = sandbox.run(&format!("{command} --cluster state/worker.access"));
        as_worker.exited(2).said("a worker credential does not allow");
    }
    sandbox.run(&format!("worker {CLIENT}")).exited(2).said("a client credential does not allow");
}

#[tokio::test]
async fn calls_without_a_token_or_without_tls_fail() {
    let cluster = Cluster::start("");
    let Access { address, server_name, trusted, .. } = cluster.access("client");
    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(trusted));
    let endpoint = Endpoint::from_shared(format!("https://{address}")).unwrap();
    let channel = endpoint.tls_config(tls.domain_name(server_name)).unwrap().connect_lazy();
    let listed = JobsClient::new(channel.clone()).list(Empty {}).await;
    let checked = HealthClient::new(channel).check(HealthCheckRequest::default()).await;
    assert_eq!(
        [listed.unwrap_err().code(), checked.unwrap_err().code()],
        [Code::Unauthenticated; 2]
    );

    let plain = Endpoint::from_shared(format!("http://{address}")).unwrap().connect_lazy();
    let failure = JobsClient::new(plain).list(Empty {}).await.unwrap_err();
    assert_ne!(failure.code(), Code::Unauthenticated, "it must not get as far as the service");
}

#[test]
fn secrets_are_private_and_never_logged() {
    let cluster = Cluster::start("");
    let worker = cluster.worker();
    let client = cluster.sandbox.ok(&format!("{JOB} {CLIENT} -vv"));
    cluster.sandbox.write(
        "broken.access",
        cluster.sandbox.read("state/client.access").replace("token = \"", "token = "),
    );
    let broken = cluster.sandbox.run("jobs list --cluster broken.access").exited(2);
    let logs = [cluster.coordinator().log(), worker.log(), client.stderr, broken.stderr].concat();
    for role in ["client", "worker"] {
        assert!(!logs.contains(&cluster.access(role).token.0));
        assert!(!cluster.sandbox.read(&format!("state/{role}.access")).contains("PRIVATE"));
    }
    for name in ["", "client.access", "worker.access", "secrets", "secrets/identity.pem"] {
        let mode =
            cluster.sandbox.path("state").join(name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{name}");
    }
}

#[test]
fn users_data_is_private_in_a_state_folder_that_others_can_read() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("state")).unwrap();
    fs::set_permissions(sandbox.path("state"), PermissionsExt::from_mode(0o755)).unwrap();
    let coordinator = sandbox.start("coordinator --state state --listen 127.0.0.1:0");
    coordinator.wait_for_log("is listening");
    for name in ["store", "inputs", "secrets"] {
        let mode = sandbox.path("state").join(name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{name}");
    }
}

#[test]
fn rotation_revokes_the_old_credentials_and_workers_take_up_the_new() {
    let mut cluster = Cluster::start("");
    let _worker = cluster.worker();
    cluster.sandbox.ok(&format!("{JOB} {CLIENT}"));
    let old = cluster.access("client");
    cluster.sandbox.write("old.access", old.to_text());
    cluster.sandbox.ok("rotate --state state worker client certificate");
    eventually("new access files", || (cluster.access("client").token != old.token).then_some(()));
    cluster.sandbox.run("jobs list --cluster old.access").exited(2).said("rotated");
    cluster.restart("");
    assert_ne!(cluster.access("client").trusted, old.trusted);
    cluster.sandbox.ok(&format!("{JOB},0.2 {CLIENT}"));
}

#[test]
fn an_operator_can_bring_a_certificate() {
    let mut cluster = Cluster::start("");
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let (key, names) = (KeyPair::generate().unwrap(), ["127.0.0.1".to_owned()]);
    let leaf = CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();
    cluster.sandbox.write("ca.pem", authority.pem());
    cluster.sandbox.write("cert.pem", leaf.pem());
    cluster.sandbox.write("key.pem", key.serialize_pem());
    cluster.restart("--tls-cert cert.pem --tls-key key.pem --tls-ca ca.pem");
    assert_eq!(cluster.access("client").trusted, authority.pem());
    cluster.sandbox.ok(&format!("jobs list {CLIENT}"));

    let swapped =
        "coordinator --state other --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key ca.pem";
    cluster.sandbox.run(swapped).exited(2).said("cannot use the certificate");
}

#[test]
fn a_certificate_that_no_client_would_accept_is_refused() {
    let (sandbox, key) = (crate::support::Sandbox::new(), KeyPair::generate().unwrap());
    let named = |name: &str| CertificateParams::new([name.to_owned()]).unwrap();
    let (mut authority, mut expired) = (named("127.0.0.1"), named("127.0.0.1"));
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let issuer = CertifiedIssuer::self_signed(authority.clone(), KeyPair::generate().unwrap());
    sandbox.write("key.pem", key.serialize_pem());
    for (certificate, cause) in [
        (authority.self_signed(&key), "openssl req -x509"),
        (named("127.0.0.1").signed_by(&key, &issuer.unwrap()), "--tls-ca"),
        (expired.self_signed(&key), "has expired"),
        (named("another-name").self_signed(&key), "does not list 127.0.0.1"),
    ] {
        sandbox.write("cert.pem", certificate.unwrap().pem());
        let start =
            "coordinator --state s --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem";
        sandbox.run(start).exited(2).said(cause);
    }
}

#[test]
fn health_and_reflection_answer() {
    let cluster = Cluster::start("");
    let check = async |to| HealthClient::new(to).check(HealthCheckRequest::default()).await;
    assert_eq!(cluster.call("worker", check).unwrap().status(), ServingStatus::Serving);
    let listed = cluster.call("client", async |to| {
        let message_request = Some(MessageRequest::ListServices(String::new()));
        let request =
            tokio_stream::once(ServerReflectionRequest { message_request, ..Default::default() });
        let replies = ServerReflectionClient::new(to).server_reflection_info(request).await?;
        replies.into_inner().message().await.map(tonic::Response::new)
    });
    assert!(format!("{:?}", listed.unwrap()).contains("svmcert.v1.Jobs"));
}

#[test]
fn metrics_count_tasks_and_need_their_token() {
    let cluster = Cluster::start("");
    let _worker = cluster.worker();
    cluster.sandbox.ok(&format!("{JOB},0.2 {CLIENT}"));
    assert_eq!(scrape(cluster.access("worker")), (http::StatusCode::FORBIDDEN, String::new()));
    let text = cluster.metrics();
    for line in ["finished_tasks_total 8", "backlog_tasks 0", "workers 1", "refused_calls_total 1"]
    {
        assert!(text.contains(&format!("\nsvmcert_{line}\n")), "{line} is not in {text}");
    }
}
