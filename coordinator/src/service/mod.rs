//! The coordinator as a server: gRPC and metrics over TLS, around one thread that owns its state.
//!
//! - `rpc` holds the handlers, and `auth` checks each call's token first.
//! - `actor` is that one thread. `catalog` opens, exports and deletes jobs for it.
//! - `review` takes each report through `validation`, which replays counterexamples, and
//!   `spot_checks`, which confirms some proofs. `seed` takes a client's earlier results.
//! - `trust` acts on a failed check, `withdrawal` removes that worker's results, and `ledger` keeps
//!   what both need.
//! - `tally` keeps a job's live counts, `roster` the workers', and `metrics` the counters.
//! - `input_files` keeps the uploads, and `secrets` the credentials, which `certificate` checks.

mod actor;
mod auth;
mod catalog;
mod certificate;
mod input_files;
mod ledger;
mod metrics;
mod review;
mod roster;
mod rpc;
mod secrets;
mod seed;
mod spot_checks;
mod tally;
mod trust;
mod validation;
mod withdrawal;

use std::io;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use svmcert_proto::limits::{KEEPALIVE, KEEPALIVE_TIMEOUT, WINDOW_BYTES};
use svmcert_store::{Store, StoreError};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Server, ServerTlsConfig};

use crate::scheduler::Policy;
use actor::CoordinatorActor;
use catalog::Catalog;
use input_files::InputFiles;
use secrets::Secrets;
pub use secrets::{OwnCertificate, Secret, rotate};
pub use spot_checks::CheckShare;

/// Long enough to fill the solver's matrix products, and short enough that a lost batch costs little.
const BATCH_TIME: Duration = Duration::from_secs(3);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
const CALLS_PER_CONNECTION: u32 = 64;

/// How to run a coordinator.
#[derive(Debug, Clone)]
pub struct ServeOptions {
    /// The folder for its store, inputs, secrets and access files.
    pub state: PathBuf,
    /// The `HOST:PORT` to listen on.
    pub listen: String,
    /// The `HOST:PORT` for the access files, if not the one that it listens on.
    pub advertise: Option<String>,
    /// The operator's certificate, in place of one that it makes.
    pub certificate: Option<OwnCertificate>,
    /// How long a silent worker keeps its leases.
    pub lease_time: Duration,
    /// The largest model, data set or region.
    pub max_upload_bytes: u64,
    /// The most samples in a job, summed over its classifiers.
    pub max_samples: u64,
    /// How many of the workers' results are checked.
    pub check_share: CheckShare,
}

/// Why a coordinator could not start or go on.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum ServeError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },
    #[error("cannot advertise {0:?}: expected HOST:PORT")]
    Advertise(String),
    #[error("cannot use the certificate and key: {0}")]
    Certificate(String),
    #[error("{} is damaged; delete it to make a new one", .0.display())]
    Secret(PathBuf),
    #[error("{} is not a coordinator's state folder", .0.display())]
    NoState(PathBuf),
    #[error("the operating system failed: {0}")]
    System(io::Error),
}

/// Serves until `stop` is set, or the store fails. All that was acknowledged is then durable.
pub fn serve(options: &ServeOptions, stop: &AtomicBool) -> Result<(), ServeError> {
    // Each worker holds a socket, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    secrets::create_private_folder(&options.state)?;
    // Counterexamples lie near users' rows, and the state folder may have been made by others.
    secrets::create_private_folder(&options.state.join("store"))?;
    let store = Store::open(&options.state.join("store"))?;
    let listen = |cause| ServeError::Listen { address: options.listen.clone(), cause };
    let listener = TcpListener::bind(&options.listen).map_err(listen)?;
    let address = listener.local_addr().map_err(listen)?;
    listener.set_nonblocking(true).map_err(listen)?;
    let secrets = Arc::new(Secrets::load(options, address)?);
    let tls = ServerTlsConfig::new().identity(secrets.identity()).timeout(HANDSHAKE_TIMEOUT);
    let server = Server::builder().tls_config(tls).map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        ServeError::Certificate(cause.to_string())
    })?;

    let policy = Policy { lease_time: options.lease_time, batch_time: Some(BATCH_TIME) };
    let mut actor = CoordinatorActor::new(store.clone(), policy)?;
    let inputs = InputFiles::open(&options.state.join("inputs"), options.max_upload_bytes)?;
    let catalog = Catalog::new(store, inputs, actor.handle.clone(), options);
    catalog.restore(&mut actor)?;

    let runtime = tokio::runtime::Runtime::new().map_err(ServeError::System)?;
    let inside = runtime.enter();
    let listener = tokio::net::TcpListener::from_std(listener).map_err(listen)?;
    let serving = server
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE_TIMEOUT))
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(2 * WINDOW_BYTES)
        .max_concurrent_streams(CALLS_PER_CONNECTION)
        .add_routes(rpc::routes(catalog, Arc::clone(&secrets)))
        .serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true)));
    let serving = runtime.spawn(serving);
    secrets.publish()?;
    runtime.spawn(secrets.follow_rotations());
    tracing::info!(%address, state = %options.state.display(), "the coordinator is listening");

    let outcome = actor.run(|| stop.load(Ordering::Relaxed) || serving.is_finished());
    let listener_closed = serving.is_finished();
    drop(inside);
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome?;
    if listener_closed { Err(listen(io::Error::other("the listener closed"))) } else { Ok(()) }
}
