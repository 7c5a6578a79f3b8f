//! Blocking calls to a coordinator that are retried through its restarts and network faults.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};
use tonic::{Code, Status};

use crate::v1::inputs_client::InputsClient;
use crate::{Access, AccessError, Connection, Digest, Malformed, v1};

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// How often a waiting call asks whether to give up.
const POLL: Duration = Duration::from_millis(200);

/// Why a call failed for good.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum LinkError {
    #[error("{}: {cause}", path.display())]
    Access { path: PathBuf, cause: AccessError },
    #[error("cannot start the network thread: {0}")]
    Runtime(io::Error),
    #[error("cannot reach the coordinator at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("{address} is not the coordinator that the access file describes: {cause}")]
    Untrusted { address: String, cause: String },
    #[error("the coordinator refused: {}", .0.message())]
    Refused(Status),
    #[error("the coordinator's reply is malformed: {0}")]
    Malformed(#[from] Malformed),
    #[error("stopped while waiting for the coordinator")]
    Stopped,
}

impl LinkError {
    /// Whether the coordinator lacks the job or input that was named.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused(status) if status.code() == Code::NotFound)
    }
}

/// A connection to the coordinator of an access file, with a thread of its own.
pub struct Link {
    path: PathBuf,
    current: Mutex<(Access, Connection)>,
    /// How long to try, if no call has ever succeeded.
    connect_within: Duration,
    /// Whether any call has succeeded, and whether the last one failed.
    accepted: AtomicBool,
    failing: AtomicBool,
    runtime: Runtime,
}

fn causes(status: &Status) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(status.source(), |&cause| cause.source())
}

impl Link {
    /// Reads the access file. Nothing is sent until the first call.
    pub fn open(path: &Path, connect_within: Duration) -> Result<Self, LinkError> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(LinkError::Runtime)?;
        let current = Self::dial(&runtime, path)
            .map_err(|cause| LinkError::Access { path: path.to_owned(), cause })?;
        let (path, current, (accepted, failing)) =
            (path.into(), current.into(), Default::default());
        Ok(Self { path, current, connect_within, accepted, failing, runtime })
    }

    fn dial(runtime: &Runtime, path: &Path) -> Result<(Access, Connection), AccessError> {
        let (access, _inside) = (Access::read(path)?, runtime.enter());
        Ok((access.clone(), access.connect()?))
    }

    /// Repeats a call until it succeeds, is refused, or `give_up` says so. Once any call has
    /// succeeded, bad credentials are waited out too, since the access file may be about to change.
    pub fn call<T>(
        &self,
        give_up: &dyn Fn() -> bool,
        mut call: impl AsyncFnMut(Connection) -> Result<T, Status>,
    ) -> Result<T, LinkError> {
        let retry = async {
            let (started, mut delay) = (Instant::now(), FIRST_DELAY);
            loop {
                let connection = self.current.lock().1.clone();
                match call(connection).await {
                    Ok(value) => return Ok(value),
                    Err(status) => self.check_retry(status, started.elapsed())?,
                }
                tokio::time::sleep(delay).await;
                delay = (2 * delay).min(LONGEST_DELAY);
            }
        };
        let given_up = async {
            while !give_up() {
                tokio::time::sleep(POLL).await;
            }
        };
        let value = self.runtime.block_on(async {
            tokio::select! {
                outcome = retry => outcome,
                () = given_up => Err::<T, _>(LinkError::Stopped),
            }
        })?;
        self.accepted.store(true, Ordering::Relaxed);
        if self.failing.swap(false, Ordering::Relaxed) {
            tracing::info!("connected to the coordinator");
        }
        Ok(value)
    }

    /// Ok if the call should be tried again.
    fn check_retry(&self, status: Status, tried_for: Duration) -> Result<(), LinkError> {
        let accepted = self.accepted.load(Ordering::Relaxed);
        match status.code() {
            Code::Unavailable | Code::Unknown | Code::Internal | Code::Cancelled => {}
            Code::Unauthenticated if accepted => {}
            _ => return Err(LinkError::Refused(status)),
        }
        let mut current = self.current.lock();
        let address = current.0.address.clone();
        let cause = causes(&status).last().map_or(status.message().into(), ToString::to_string);
        // This is how rustls reports a certificate that it does not accept.
        let mut io_errors = causes(&status).filter_map(|cause| cause.downcast_ref::<io::Error>());
        if !accepted && io_errors.any(|error| error.kind() == io::ErrorKind::InvalidData) {
            return Err(LinkError::Untrusted { address, cause });
        }
        if !accepted && tried_for >= self.connect_within {
            return Err(LinkError::Unreachable { address, cause });
        }
        if !self.failing.swap(true, Ordering::Relaxed) {
            tracing::warn!(address, cause, "cannot reach the coordinator; trying again");
        }
        if let Ok(newer) = Self::dial(&self.runtime, &self.path)
            && newer.0 != current.0
        {
            *current = newer;
        }
        Ok(())
    }

    /// The input with this hash. After a fault, the download continues where it was.
    pub fn download(
        &self,
        give_up: &dyn Fn() -> bool,
        digest: Digest,
    ) -> Result<Vec<u8>, LinkError> {
        let mut bytes = Vec::new();
        self.call(give_up, async |connection| {
            let request = v1::Hash { hash: digest.0.to_vec(), offset: bytes.len() as u64 };
            let mut chunks = InputsClient::new(connection).download(request).await?.into_inner();
            while let Some(chunk) = chunks.message().await? {
                bytes.extend_from_slice(&chunk.data);
            }
            Ok(())
        })?;
        if Digest::of(&bytes) == digest { Ok(bytes) } else { Err(Malformed::Hash(digest).into()) }
    }
}
