//! `audit.json`, which says what a dated folder holds, and the trend that those folders make.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use svmcert_engine::{History, PastRun, Summary};
use svmcert_report::{ClassifierSummary, file_names};

use crate::AuditStatus;
use crate::history::{self, HistoryFolder};
use crate::matching::predecessors;
use crate::model::{AuditedModel, ClassifierKey};

const FORMAT: u32 = 1;
pub(crate) const INDEX: &str = "audit.json";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RunIndex {
    format: u32,
    pub status: AuditStatus,
    checks: Vec<Listing>,
}

/// A check whose files have been found valid.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub name: String,
    /// Where its files are in the dated folder. It is empty for an only check.
    pub folder: PathBuf,
    pub models: Vec<AuditedModel>,
    pub classifiers: Vec<ClassifierKey>,
}

impl RunIndex {
    pub fn text(status: AuditStatus, checks: &[Listing]) -> String {
        let index = Self { format: FORMAT, status, checks: checks.to_vec() };
        serde_json::to_string_pretty(&index).expect("its keys and paths are text") + "\n"
    }

    pub fn read(folder: &Path) -> Option<Self> {
        read_json::<Self>(&folder.join(INDEX)).filter(|index| index.format == FORMAT)
    }
}

/// For each check, its complete earlier runs. No gate depends on them, so unreadable ones are left out.
pub(crate) fn histories(history: &HistoryFolder, checks: &[Listing]) -> Vec<History> {
    let new: Vec<_> = checks.iter().flat_map(|check| &check.models).collect();
    let indexed = |run| Some((run, RunIndex::read(&history.root.join(run))?));
    let runs = history.runs.iter().rev().filter_map(indexed);
    let mut histories = vec![History::default(); checks.len()];
    for (run, index) in
        runs.filter(|run| run.1.status != AuditStatus::Incomplete).take(History::SHOWN)
    {
        let read = |check: &Listing| -> Option<Summary> {
            read_json(&history.root.join(run).join(&check.folder).join(file_names::SUMMARY))
        };
        let summaries: Vec<_> = index.checks.iter().map(read).collect();
        let old: Vec<_> = index.checks.iter().flat_map(|check| &check.models).collect();
        let mut found = BTreeMap::<usize, Summary>::new();
        for (new, at) in new.iter().zip(predecessors(&new, &old)) {
            let Some(old) = at.map(|at| old[at]) else { continue };
            let Some(Some(summary)) = summaries.get(old.position) else { continue };
            let empty = || Summary { classifiers: Vec::new(), ..summary.clone() };
            let kept = &mut found.entry(new.position).or_insert_with(empty).classifiers;
            // The page follows a classifier by name, so it gets the name that it has today.
            let today = &checks[new.position].classifiers[new.classifiers.clone()];
            let names: HashMap<_, _> = today.iter().map(|part| (&part.pair, &part.name)).collect();
            let all = index.checks[old.position].classifiers.iter().zip(&summary.classifiers);
            for (part, classifier) in all.skip(old.classifiers.start).take(old.classifiers.len()) {
                let renamed = |name: &&String| ClassifierSummary {
                    name: (*name).clone(),
                    ..classifier.clone()
                };
                kept.extend(names.get(&part.pair).map(renamed));
            }
        }
        let when = history::when(run);
        for (check, summary) in found {
            let passed = index.status == AuditStatus::Passed;
            histories[check].runs.insert(0, PastRun { when: when.clone(), passed, summary });
        }
    }
    histories
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
