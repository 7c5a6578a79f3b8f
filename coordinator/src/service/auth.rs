//! Checks each request's token before any of its body is read.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tonic::Status;

use super::metrics::{self, Metrics};
use super::secrets::Secret::{self, Client, Worker};
use super::secrets::Secrets;

/// Who may call what, by the first prefix that fits. Anything else is refused.
const RULES: [(&str, &[Secret]); 7] = [
    ("/svmcert.v1.Work/", &[Worker]),
    ("/svmcert.v1.Jobs/", &[Client]),
    ("/svmcert.v1.Inputs/Download", &[Client, Worker]),
    ("/svmcert.v1.Inputs/", &[Client]),
    ("/grpc.reflection.", &[Client, Worker]),
    ("/grpc.health.", &[Client, Worker, Secret::Metrics]),
    (metrics::PATH, &[Client, Secret::Metrics]),
];

pub(super) async fn check(
    State((secrets, metrics)): State<(Arc<Secrets>, Arc<Metrics>)>,
    request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(AUTHORIZATION);
    let role = header.and_then(|header| secrets.role(header.as_bytes().strip_prefix(b"Bearer ")?));
    let path = request.uri().path();
    let allowed = RULES.iter().find(|rule| path.starts_with(rule.0)).map_or(&[][..], |rule| rule.1);
    let (status, code) = match role {
        Some(role) if allowed.contains(&role) => return next.run(request).await,
        Some(role) => {
            let message = format!("a {} credential does not allow this call", role.name());
            (Status::permission_denied(message), StatusCode::FORBIDDEN)
        }
        None => {
            let message = "the credential is missing, wrong or rotated";
            (Status::unauthenticated(message), StatusCode::UNAUTHORIZED)
        }
    };
    metrics.refused.inc();
    if path == metrics::PATH { code.into_response() } else { status.into_http() }
}
