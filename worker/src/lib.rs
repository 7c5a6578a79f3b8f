//! Takes batches of samples, solves them and reports back, in a local run or on a cluster.
//!
//! - `work`: the loop that asks for a batch whenever a thread is free.
//! - `batch`: solving one batch, and passing on its checkpoints and results.
//! - `outbox`: the bounded queue from the solver's threads to whoever records the reports.
//! - `remote`: leases, heartbeats and reports over the network.

mod batch;
mod outbox;
mod remote;
mod work;

pub use batch::Batch;
pub use outbox::Outbox;
pub use remote::serve;
pub use work::work;
