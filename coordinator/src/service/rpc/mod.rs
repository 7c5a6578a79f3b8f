//! The gRPC handlers, one file for each service. They validate, and then call the actor or catalog.

mod inputs;
mod jobs;
mod work;

use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use svmcert_proto::limits::{MAX_REPORT_BYTES, version};
use svmcert_proto::v1::DESCRIPTORS;
use svmcert_proto::v1::inputs_server::InputsServer;
use svmcert_proto::v1::jobs_server::JobsServer;
use svmcert_proto::v1::work_server::WorkServer;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::Routes;
use tonic::{Response, Status};

use super::catalog::Catalog;
use super::secrets::Secrets;
use super::{auth, metrics};

type Reply<T> = Result<Response<T>, Status>;
type Stream<T> = ReceiverStream<Result<T, Status>>;

#[derive(Clone)]
struct Handler(Arc<Catalog>);

pub(super) fn routes(catalog: Catalog, secrets: Arc<Secrets>) -> Routes {
    let counters = Arc::clone(&catalog.handle.metrics);
    let guard = axum::middleware::from_fn_with_state((secrets, Arc::clone(&counters)), auth::check);
    let scrape =
        move || std::future::ready(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], counters.to_text()));
    let handler = Handler(Arc::new(catalog));
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let built_in = "the descriptors were compiled into the program";
    Routes::new(InputsServer::new(handler.clone()))
        .add_service(JobsServer::new(handler.clone()))
        .add_service(WorkServer::new(handler).max_decoding_message_size(MAX_REPORT_BYTES))
        .add_service(tonic_health::server::health_reporter().1)
        .add_service(reflection().build_v1().expect(built_in))
        .add_service(reflection().build_v1alpha().expect(built_in))
        .into_axum_router()
        .route(metrics::PATH, axum::routing::get(scrape))
        .layer(guard)
        .into()
}

fn check_version(theirs: &str) -> Result<(), Status> {
    let ours = version();
    let message = format!("it runs svmcert {ours}, and workers and clients must run the same");
    if theirs == ours { Ok(()) } else { Err(Status::failed_precondition(message)) }
}

impl Handler {
    /// Runs slow work off the network's threads. It goes on even if the caller hangs up.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Catalog) -> Result<T, Status> + Send + 'static,
    ) -> Result<T, Status> {
        let catalog = Arc::clone(&self.0);
        let outcome = tokio::task::spawn_blocking(move || work(&catalog)).await;
        outcome.map_err(|error| Status::unavailable(error.to_string()))?
    }
}

/// A stream of what `produce` sends, which ends with its error if it has one.
fn stream<T: Send + 'static, F: Future<Output = Result<(), Status>> + Send + 'static>(
    produce: impl FnOnce(mpsc::Sender<Result<T, Status>>) -> F,
) -> Reply<Stream<T>> {
    let (sender, receiver) = mpsc::channel(1);
    let producing = produce(sender.clone());
    tokio::spawn(async move {
        if let Err(status) = producing.await {
            // If the caller has gone, there is nobody to tell.
            let _ = sender.send(Err(status)).await;
        }
    });
    Ok(Response::new(receiver.into()))
}

fn hung_up<E>(_: E) -> Status {
    Status::cancelled("the caller hung up")
}
