//! What an audit found.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use svmcert_engine::{History, Summary};

use crate::Error;
use crate::changes::Changes;
use crate::evaluate::{GateResult, GateState};
use crate::scores::RadiusScores;

/// How an audit or one of its checks ended. An audit ends as the greatest of its checks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AuditStatus {
    /// Every task finished, and no gate failed.
    Passed,
    /// Every task finished, and a gate failed.
    Failed,
    /// A task failed or has not finished.
    Incomplete,
}

/// A whole run's result.
#[derive(Debug)]
pub struct AuditOutcome {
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
    /// Where its files are in the dated folder.
    pub folder: PathBuf,
    pub history: History,
    /// Why its gates were not evaluated.
    pub unfinished: Option<String>,
    pub notes: Vec<String>,
    pub classifiers: Vec<ClassifierOutcome>,
}

#[derive(Debug, Default)]
pub(crate) struct ClassifierOutcome {
    pub name: String,
    pub rows: Vec<RadiusScores>,
    pub gates: Vec<GateResult>,
    pub changes: Changes,
}

impl AuditOutcome {
    /// How the audit ended.
    pub fn status(&self) -> AuditStatus {
        self.checks.iter().map(CheckOutcome::status).max().unwrap_or(AuditStatus::Incomplete)
    }
}

impl CheckOutcome {
    /// Adds a gate that is about all of its classifiers together.
    pub fn add_gate(&mut self, result: GateResult) {
        if self.classifiers.len() != 1 {
            self.classifiers
                .push(ClassifierOutcome { name: self.name.clone(), ..Default::default() });
        }
        self.classifiers.last_mut().expect("there is one").gates.push(result);
    }

    pub fn gates(&self) -> impl Iterator<Item = (&ClassifierOutcome, &GateResult)> {
        self.classifiers.iter().flat_map(|own| own.gates.iter().map(move |found| (own, found)))
    }

    pub fn status(&self) -> AuditStatus {
        if self.unfinished.is_some() {
            AuditStatus::Incomplete
        } else if self.gates().any(|(_, result)| result.state == GateState::Failed) {
            AuditStatus::Failed
        } else {
            AuditStatus::Passed
        }
    }
}
