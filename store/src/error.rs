//! What can go wrong with the store, including sled's panics on damaged files.

use std::cell::Cell;
use std::io;
use std::io::ErrorKind::{InvalidData, UnexpectedEof};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Once;

/// A failure to read or write the store, or a plain file.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum StoreError {
    #[error("cannot read or write {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is in use by another svmcert process", path.display())]
    Locked { path: PathBuf },
    #[error(
        "the store in {} was deleted or replaced while in use, so nothing more can be kept",
        path.display()
    )]
    Gone { path: PathBuf },
    #[error(
        "the store in {} is damaged ({cause}). Restore that folder from a backup, or delete it \
         and run the command again to recompute its results",
        path.display()
    )]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "{} says {found:?}, which this version cannot read. It is damaged, or from a newer svmcert",
        path.display()
    )]
    Version { path: PathBuf, found: String },
}

impl StoreError {
    /// For `map_err` on an operation on `path`.
    pub fn io<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause: cause.into() }
    }
}

thread_local!(static IN_SLED: Cell<bool> = const { Cell::new(false) });

/// Runs calls to sled, and turns its panics into errors without printing them.
pub(crate) fn guarded<T>(
    path: &Path,
    calls: impl FnOnce() -> sled::Result<T>,
) -> Result<T, StoreError> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IN_SLED.get() {
                print(info);
            }
        }));
    });
    let outer = IN_SLED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(calls));
    IN_SLED.set(outer);
    let cause = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(sled::Error::Io(cause))) if !matches!(cause.kind(), UnexpectedEof | InvalidData) => {
            // sled's copy of an error keeps its kind, but has debugging output for a message.
            let is_copy = cause.to_string().starts_with("Os {");
            return Err(StoreError::io(path)(if is_copy { cause.kind().into() } else { cause }));
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its pages do not fit together".to_owned(),
    };
    Err(StoreError::Damaged { path: path.to_owned(), cause })
}

impl From<StoreError> for tonic::Status {
    fn from(error: StoreError) -> Self {
        Self::data_loss(error.to_string())
    }
}
