//! What the last passing run measured. It is kept apart from the dated folders, so that deleting
//! those cannot switch a gate off.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::check::MAX_MODELS;
use crate::matching::predecessors;
use crate::model::AuditedModel;
use crate::scores::StoredScores;

const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Baseline {
    /// The absolute path of the audit file that made it.
    pub audit_file: Option<String>,
    /// The models of the last passing run.
    pub current: Vec<ModelRecord>,
    /// Models that only earlier passing runs had, in case they come back. The newest are first.
    retired: Vec<ModelRecord>,
}

/// One model's results in a passing run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ModelRecord {
    pub subject: AuditedModel,
    /// The run's dated folder.
    pub run: String,
    /// Its `results.csv` within that folder, and that file's hash.
    pub results: PathBuf,
    pub results_hash: String,
    pub classifiers: Vec<ClassifierRecord>,
    /// Whether its check had a drop gate. Release 0.1.0 did not record it.
    pub has_drop_gate: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ClassifierRecord {
    pub name: String,
    pub pair: Vec<String>,
    pub block: RowRange,
    pub marks: Vec<StoredScores>,
    /// The hash of its samples, if its check had a drop gate. Release 0.1.0 did not record it.
    pub sample_set: Option<String>,
    /// The hash of their numbers, likewise.
    pub row_set: Option<String>,
}

impl ClassifierRecord {
    pub fn samples(&self) -> usize {
        self.marks.first().map_or(0, |mark| mark.scores.samples())
    }
}

/// A classifier's rows in `results.csv`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RowRange {
    pub offset: u64,
    pub rows: u64,
}

/// What a model can be compared with.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Predecessor<'a> {
    Found(&'a ModelRecord),
    /// The baseline does not have it.
    New,
    /// There is no baseline.
    Missing,
    /// It may replace this model, which is gone, but nothing shows that it does.
    Ambiguous(&'a ModelRecord),
}

/// The models of a run, paired with those of the baseline.
#[derive(Debug)]
pub(crate) struct Pairing<'a> {
    pub predecessors: Vec<Predecessor<'a>>,
    /// The models of the last passing run that have no successor.
    pub gone: Vec<&'a ModelRecord>,
    retired: Vec<&'a ModelRecord>,
}

impl Baseline {
    /// The error continues a sentence about the file.
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let damaged = |error: serde_json::Error| format!("is damaged ({error})");
        let file: Value = serde_json::from_slice(bytes).map_err(damaged)?;
        if file["format"] != FORMAT {
            return Err("is damaged, or from a newer svmcert".to_owned());
        }
        if file["blake3"] != checksum(&file["models"]) {
            return Err("is damaged (it fails its hash)".to_owned());
        }
        Self::deserialize(&file["models"]).map_err(damaged)
    }

    pub fn encode(&self) -> String {
        let models = json!(self);
        json!({ "format": FORMAT, "blake3": checksum(&models), "models": models }).to_string()
    }

    pub fn pair(&self, subjects: &[&AuditedModel]) -> Pairing<'_> {
        let mut found = vec![None; subjects.len()];
        let gone = assign(&self.current, subjects, &mut found, |_, _| true);
        // A model that was dropped earlier comes back only under its own name or path.
        let retired = assign(&self.retired, subjects, &mut found, |new, old| {
            (new.check.is_some() && new.check == old.check) || new.model_path == old.model_path
        });
        let unknown = if self.current.is_empty() { Predecessor::Missing } else { Predecessor::New };
        let otherwise = gone.first().copied().map_or(unknown, Predecessor::Ambiguous);
        let predecessors =
            found.into_iter().map(|record| record.map_or(otherwise, Predecessor::Found)).collect();
        Pairing { predecessors, gone, retired }
    }
}

impl Pairing<'_> {
    /// The baseline after a passing run.
    pub fn next_baseline(&self, current: Vec<ModelRecord>, audit_file: Option<String>) -> Baseline {
        let retired = self.gone.iter().chain(&self.retired).take(MAX_MODELS);
        Baseline { audit_file, current, retired: retired.copied().cloned().collect() }
    }
}

/// Gives records to the subjects that have none yet, and returns the records that are left.
fn assign<'a>(
    records: &'a [ModelRecord],
    subjects: &[&AuditedModel],
    found: &mut [Option<&'a ModelRecord>],
    fits: fn(&AuditedModel, &AuditedModel) -> bool,
) -> Vec<&'a ModelRecord> {
    let (new, slots): (Vec<&AuditedModel>, Vec<_>) =
        subjects.iter().copied().zip(found).filter(|(_, slot)| slot.is_none()).unzip();
    let old: Vec<_> = records.iter().map(|record| &record.subject).collect();
    let mut taken = HashSet::new();
    for ((new, slot), at) in new.iter().zip(slots).zip(predecessors(&new, &old)) {
        let at = at.filter(|&at| fits(new, old[at]));
        *slot = at.map(|at| &records[at]);
        taken.extend(at);
    }
    records.iter().enumerate().filter(|(at, _)| !taken.contains(at)).map(|left| left.1).collect()
}

fn checksum(models: &Value) -> String {
    blake3::hash(models.to_string().as_bytes()).to_string()
}
