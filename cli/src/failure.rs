//! Why a command did not finish, and its exit code.

use std::io::{self, Write};

use svmcert_engine::{Error, printable};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
pub const INCOMPLETE: u8 = 3;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    Audit(#[from] svmcert_audit::Error),
    #[error("the audit failed a gate")]
    Gate,
    #[error("the run is not confirmed")]
    Unconfirmed,
    #[error("the audit is incomplete. The same command resumes it, and tries failed tasks again")]
    AuditUnfinished,
    #[error("the estimates are incomplete: a pair of classes has no derivatives")]
    NoDerivatives,
    #[error("cannot write to standard output: {0}")]
    Output(io::Error),
    #[error("cannot listen for signals: {0}")]
    Signals(io::Error),
    #[error("the run is incomplete: some tasks have not finished. {0}")]
    Unfinished(&'static str),
    #[error(
        "the run is incomplete: some tasks failed. The CSV file in --out has the causes, and the \
         same command tries them again"
    )]
    TasksFailed,
    #[error("job {0} has not finished")]
    JobUnfinished(String),
}

impl Failure {
    pub fn report(&self) -> u8 {
        // With standard error closed, the exit code is all that can be said.
        let _ = writeln!(io::stderr(), "error: {}", printable(&self.to_string()));
        match self {
            Self::Engine(error) if error.is_bad_input() => BAD_INPUT,
            Self::Audit(error) if error.is_bad_input() => BAD_INPUT,
            Self::Gate | Self::Unconfirmed => FAILED,
            _ => INCOMPLETE,
        }
    }
}
