//! Keeps results and files safe on disk, for local runs and coordinators alike. `docs/resuming.md`
//! specifies the format.
//!
//! ```no_run
//! let store = svmcert_store::Store::open("run/store".as_ref())?;
//! store.save(b"name", b"contents")?;
//! store.sync()?; // It now survives a power cut.
//! # Ok::<(), svmcert_store::StoreError>(())
//! ```
//!
//! - `job_results`: which of a job's samples are finished, and where to continue the others.
//! - `result_log`: one classifier's findings and checkpoints, as records.
//! - `records`: named, checksummed records in sled.
//! - `database`: sled's files, and shrinking them.
//! - `folder`: the lock and the format's version, beside sled's files.
//! - [`atomic`]: plain files that appear whole or not at all.
//! - `error`: what can go wrong, sled's panics included.

pub mod atomic;
mod database;
mod error;
mod folder;
mod job_results;
mod records;
mod result_log;

pub use error::StoreError;
pub use folder::try_lock;
pub use job_results::{JobResults, Undecided};
pub use records::Store;
pub use result_log::ResultLog;
