//! Runs a file of checks, and gates them against thresholds and earlier runs.
//!
//! [`Audit::read`] turns the file into requests and gates. [`Audit::run`] has the engine answer each
//! request, finds each model's predecessor in the baseline, judges the gates, and adds a dated folder
//! to the history.

mod archive;
mod assess;
mod baseline;
mod changes;
mod check;
mod comparable;
mod error;
mod file;
mod gate;
mod judge;
mod matching;
mod outcome;
mod render;
mod run;
mod scores;
mod subject;
mod trend;

pub use check::{Asked, Audit, Parser};
pub use error::{Error, Mistake};
pub use file::{Entry, Table};
pub use outcome::{Outcome, Status};
pub use run::Options;
