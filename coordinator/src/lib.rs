//! Decides which worker solves which samples, and records what they report.
//!
//! A worker leases a batch of samples, and reports each under that lease. If it goes silent, the
//! lease runs out and its samples are queued again.
//!
//! - [`scheduler`]: the state machine for jobs, workers and leases, with no I/O.
//! - `dispatcher`: the scheduler together with each job's stored results. A local run uses it too.
//! - `claims`: what a result claims, put to the checker. `svmcert check` uses it too.
//! - `pace`: the recent rate of a run or a worker, and the time left.
//! - [`service`]: the gRPC server around it.

mod claims;
mod dispatcher;
mod pace;
pub mod scheduler;
pub mod service;

pub use claims::{Claim, claims, inconsistency};
pub use dispatcher::{Dispatcher, Finished, LeasedBatch};
pub use pace::PaceMeter;
