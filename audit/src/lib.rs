//! Runs a file of checks, and gates them against thresholds and earlier runs.
//!
//! [`Audit::read`] turns the file into requests and gates. [`Audit::run`] has the engine answer each
//! request, finds each model's predecessor in the baseline, evaluates the gates, and adds a dated
//! folder to the history.
//!
//! - `file`, `check` and `gate`: the audit file's syntax, its checks, and their limits.
//! - `run`: an audit from start to end. `assess` takes each finished check through the next two lines.
//! - `model`, `matching` and `comparable`: how a model is recognised, which earlier one it continues,
//!   and whether its check has become easier.
//! - `scores`, `evaluate` and `changes`: the figures, the gates' results, and the changed samples.
//! - `history`, `baseline` and `trend`: the dated folders, the last passing run, and the chart's data.
//! - `outcome` and `render`: what was found, as text, a page, Markdown and JUnit.

mod assess;
mod baseline;
mod changes;
mod check;
mod comparable;
mod error;
mod evaluate;
mod file;
mod gate;
mod history;
mod matching;
mod model;
mod outcome;
mod render;
mod run;
mod scores;
mod trend;

pub use check::{Audit, CheckRequest, Parser};
pub use error::{Error, LineError};
pub use file::{CheckEntry, CheckTable};
pub use outcome::{AuditOutcome, AuditStatus};
pub use run::AuditOptions;
