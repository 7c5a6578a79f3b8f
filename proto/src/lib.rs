//! What the coordinator, workers and clients say to each other, and what the store keeps.
//!
//! The messages in [`v1`] are unchecked. Converting one to the shared vocabulary validates it.
//!
//! - `model`, `inputs` and `progress`: models, data, regions and findings as messages.
//! - `content` and `spec`: inputs named by their hashes, and a job as a list of those.
//! - `exchange`: the ids and reports that pass between a worker and the coordinator.
//! - `access` and `link`: an access file, and calls to its coordinator that retry.
//! - [`limits`] and `error`: the sizes that both ends rely on, and why a message is refused.

mod access;
mod content;
mod ensemble;
mod error;
mod exchange;
mod inputs;
pub mod limits;
mod link;
mod model;
mod progress;
mod sample_set;
mod spec;

pub use access::{Access, AccessError, Bearer, Connection, Token, read_credential};
pub use content::{Content, Digest, Digests};
pub use error::Malformed;
pub use exchange::{
    Capacity, Completion, JobId, LeaseId, Unit, WorkerId, WorkerReport, unique_number,
};
pub use link::{Link, LinkError};
pub use sample_set::SampleSet;
pub use spec::{InputCache, TaskList, position};

/// The messages and services of package `svmcert.v1`.
#[allow(missing_docs, reason = "generated, and documented in the .proto files")]
pub mod v1 {
    tonic::include_proto!("svmcert.v1");

    /// The package's description, for the reflection service.
    pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
}
