//! Sizes and times that both ends of a connection rely on.

use std::time::Duration;

/// The size of the pieces that results travel in, and the most for those of inputs.
pub const CHUNK_BYTES: usize = 1 << 20;
/// The largest checkpoint that a worker sends.
pub const MAX_CHECKPOINT_BYTES: usize = 1 << 30;
/// The largest report: one such checkpoint, and the rest of its group.
pub const MAX_REPORT_BYTES: usize = MAX_CHECKPOINT_BYTES + (64 << 20);
/// A silent connection is probed after this long.
pub const KEEPALIVE: Duration = Duration::from_secs(10);
/// It is closed if the probe has no answer after this long.
pub const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(25);
/// The HTTP/2 window of one call. Probes and heartbeats can wait behind this many bytes, so a link
/// must carry them well within [`KEEPALIVE_TIMEOUT`].
pub const WINDOW_BYTES: u32 = 1 << 20;
/// The largest access file, certificate or key.
pub const MAX_CREDENTIAL_BYTES: u64 = 1 << 20;

/// What workers and clients must share with the coordinator. An older one would ignore a model's
/// newer fields and prove something about another model, or prove it with a known fault.
pub fn version() -> String {
    format!("{} (proofs {})", env!("CARGO_PKG_VERSION"), svmcert_common::PROOF_VERSION)
}
