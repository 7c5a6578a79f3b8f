//! What an audit found.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use svmcert_engine::Summary;

use crate::Error;
use crate::changes::Changes;
use crate::judge::{Finding, State};
use crate::scores::Row;

/// How an audit or one of its checks ended. An audit ends as the greatest of its checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Every task finished, and no gate failed.
    Passed,
    /// Every task finished, and a gate failed.
    Failed,
    /// A task failed or has not finished.
    Incomplete,
}

/// A whole run's findings.
#[derive(Debug)]
pub struct Outcome {
    /// The run's dated folder.
    pub folder: PathBuf,
    /// What cut the run short, other than a signal.
    pub error: Option<Error>,
    pub(crate) run: String,
    pub(crate) notes: Vec<String>,
    pub(crate) checks: Vec<CheckOutcome>,
}

#[derive(Debug, Default)]
pub(crate) struct CheckOutcome {
    pub name: String,
    pub summary: Option<Summary>,
    /// Why its gates were not judged.
    pub unfinished: Option<String>,
    pub notes: Vec<String>,
    pub classifiers: Vec<ClassifierOutcome>,
}

#[derive(Debug, Default)]
pub(crate) struct ClassifierOutcome {
    pub name: String,
    pub rows: Vec<Row>,
    pub findings: Vec<Finding>,
    pub changes: Changes,
}

impl Outcome {
    /// How the audit ended.
    pub fn status(&self) -> Status {
        self.checks.iter().map(CheckOutcome::status).max().unwrap_or(Status::Incomplete)
    }
}

impl CheckOutcome {
    pub fn findings(&self) -> impl Iterator<Item = (&ClassifierOutcome, &Finding)> {
        self.classifiers.iter().flat_map(|own| own.findings.iter().map(move |found| (own, found)))
    }

    pub fn status(&self) -> Status {
        if self.unfinished.is_some() {
            Status::Incomplete
        } else if self.findings().any(|(_, finding)| finding.state == State::Failed) {
            Status::Failed
        } else {
            Status::Passed
        }
    }
}
