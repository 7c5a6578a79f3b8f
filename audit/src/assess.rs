//! Evaluates a finished check's gates, and records its figures for the next baseline.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use svmcert_common::{Job, Property};
use svmcert_engine::Run;
use svmcert_report::file_names::{BOUNDS, RESULTS};
use svmcert_report::{CsvFile, Summary};
use svmcert_store::atomic;

use crate::Error;
use crate::baseline::{ClassifierRecord, ModelRecord, Predecessor, RowRange};
use crate::changes::{self, CHANGES};
use crate::check::Check;
use crate::comparable::{classifier_obstacle, model_obstacle, row_set, sample_set};
use crate::evaluate::{GateResult, GateState, evaluate, evaluate_width};
use crate::gate::{Gate, GateKind};
use crate::history::HistoryFolder;
use crate::model::{AuditedModel, ClassifierKey, row_hashes};
use crate::outcome::{CheckOutcome, ClassifierOutcome};
use crate::scores::RadiusScores;
use crate::trend::Listing;

/// What the checks of one run share.
pub(crate) struct Assessor<'a> {
    history: &'a HistoryFolder,
    draft: &'a Path,
    accept: bool,
    changes: CsvFile,
    records: Vec<ModelRecord>,
    /// Of earlier results, if they can be read. All the models of a check share one file.
    hashes: HashMap<PathBuf, Option<String>>,
}

/// A check whose tasks have all finished.
struct FinishedCheck<'a> {
    check: &'a Check,
    listing: &'a Listing,
    job: &'a Job,
    summary: &'a Summary,
    /// Its `results.csv`, that file's hash, and where each classifier's rows are in it.
    path: PathBuf,
    hash: String,
    blocks: Vec<RowRange>,
    /// The hash of each row of the data, which only a drop gate needs.
    row_hashes: Option<Vec<u128>>,
}

impl<'a> Assessor<'a> {
    pub fn new(history: &'a HistoryFolder, draft: &'a Path, accept: bool) -> Result<Self, Error> {
        let changes = CsvFile::create(draft, CHANGES, changes::COLUMNS)?;
        Ok(Self { history, draft, accept, changes, records: Vec::new(), hashes: HashMap::new() })
    }

    /// Ends `changes.csv`, and returns the next baseline, if the run passes.
    pub fn finish(self) -> Result<Vec<ModelRecord>, Error> {
        atomic::publish(vec![self.changes.finish()?], &[])?;
        Ok(self.records)
    }

    /// Assesses a finished check, given a predecessor for each of its models.
    pub fn assess(
        &mut self,
        (check, listing): (&Check, &Listing),
        (run, summary): (&Run, &Summary),
        predecessors: &[Predecessor<'_>],
        outcome: &mut CheckOutcome,
    ) -> Result<(), Error> {
        let (job, fields) = (run.job(), &run.metadata().fields);
        if let Property::Range(_) = job.property {
            self.ranges((check, listing), summary, outcome);
            return Ok(());
        }
        let path = self.draft.join(&listing.folder).join(RESULTS);
        let hash = changes::hash(&path).map_err(Error::reading(&path))?;
        let blocks = changes::blocks(&path, summary)?;
        let row_hashes = check.has_drop_gate().then(|| row_hashes(&job.data, fields));
        let finished =
            FinishedCheck { check, listing, job, summary, path, hash, blocks, row_hashes };
        if check.gates.is_empty() {
            outcome.notes.push("This check has no gate, so no figure can fail it.".to_owned());
        }
        let mut models = listing.models.iter().zip(predecessors);
        models.try_for_each(|(subject, &old)| self.model(&finished, subject, old, outcome))
    }

    /// No gate on ranges looks back. The records keep these models from being taken for others.
    fn ranges(
        &mut self,
        (check, listing): (&Check, &Listing),
        summary: &Summary,
        outcome: &mut CheckOutcome,
    ) {
        outcome.classifiers.extend(summary.classifiers.iter().map(|own| ClassifierOutcome {
            name: own.name.clone(),
            gates: check.gates.iter().map(|gate| evaluate_width(gate, &own.ranges)).collect(),
            ..Default::default()
        }));
        self.records.extend(listing.models.iter().map(|subject| ModelRecord {
            subject: subject.clone(),
            run: self.history.run.clone(),
            results: listing.folder.join(BOUNDS),
            results_hash: String::new(),
            classifiers: Vec::new(),
            has_drop_gate: Some(false),
        }));
    }

    fn model(
        &mut self,
        finished: &FinishedCheck<'_>,
        subject: &AuditedModel,
        predecessor: Predecessor<'_>,
        outcome: &mut CheckOutcome,
    ) -> Result<(), Error> {
        let FinishedCheck { check, listing, job, summary, path, blocks, row_hashes, .. } = finished;
        let (mut earlier, mut old_results, mut is_same_data) = (BTreeMap::new(), None, false);
        let obstacle = match predecessor {
            Predecessor::Found(record) => {
                earlier.extend(record.classifiers.iter().map(|old| (&old.pair, old)));
                old_results = self.describe_comparison(subject, record, &mut outcome.notes);
                is_same_data = subject.has_samples_of(&record.subject);
                model_obstacle(subject, record)
            }
            Predecessor::New => None,
            Predecessor::Missing => {
                Some("there is none, because the history is new or lost".to_owned())
            }
            Predecessor::Ambiguous(gone) => Some(format!(
                "it is not clear which model this replaces, and {} of run {} is gone. A check \
                 with a `name` is followed through any change",
                gone.subject.name, gone.run
            )),
        };
        let set = |samples: &[u32]| row_hashes.as_ref().map(|hashes| sample_set(samples, hashes));
        let mut classifiers = Vec::new();
        for at in subject.classifiers.clone() {
            let (classifier, block) = (&job.classifiers[at], blocks[at]);
            let (model, now) = (&classifier.model, (&**path, block));
            let ClassifierKey { name, pair } = listing.classifiers[at].clone();
            let old = earlier.remove(&pair);
            let mut rows =
                RadiusScores::all(&summary.classifiers[at], old.map_or(&[], |old| &old.marks));
            let (samples, mut obstacle) = (&classifier.samples[..], obstacle.clone());
            if let Some(old) = old {
                let first = &samples[..old.samples().min(samples.len())];
                let keeps_samples = if old.sample_set.is_some() {
                    old.sample_set == set(first)
                        || (is_same_data && old.row_set == Some(row_set(first)))
                } else {
                    is_same_data
                };
                obstacle = obstacle.or_else(|| classifier_obstacle(old, &rows, keeps_samples));
                if first.len() < samples.len() {
                    changes::score_first(now, model, first.len(), &mut rows)?;
                }
            }
            let gates = self.gates(check, &rows, obstacle.as_deref());
            let cumulative_drop = cumulative_drop(check, &rows, &gates);
            let is_accepted = gates.iter().any(|result| result.state == GateState::Accepted);
            let forget_best = self.accept && (is_accepted || cumulative_drop.is_some());
            outcome.notes.extend(cumulative_drop.filter(|_| !self.accept).map(|drop| {
                format!(
                    "Small drops of {name} have added up. Against its best passing run, {drop} for \
                     one run. max_total_drop is a gate for this."
                )
            }));
            let compare =
                |before| changes::compare(&mut self.changes, &listing.name, model, before, now);
            let before = old_results.as_deref().zip(old.map(|old| old.block));
            let changes = before.map(compare).transpose()?.unwrap_or_default();
            let marks = rows.iter().map(|row| row.mark(forget_best)).collect();
            let (sample_set, row_set) =
                (set(samples), row_hashes.as_ref().map(|_| row_set(samples)));
            outcome.classifiers.push(ClassifierOutcome {
                name: name.clone(),
                rows,
                gates,
                changes,
            });
            classifiers.push(ClassifierRecord { name, pair, block, marks, sample_set, row_set });
        }
        // A model that loses a class loses its pairs, and their figures must not just vanish.
        let gates = || check.gates.iter().map(|gate| gate.kind).filter(|kind| kind.is_drop());
        outcome.classifiers.extend(earlier.into_values().map(|old| self.lost(&old.name, gates())));
        self.records.push(ModelRecord {
            subject: subject.clone(),
            run: self.history.run.clone(),
            results: listing.folder.join(RESULTS),
            results_hash: finished.hash.clone(),
            classifiers,
            has_drop_gate: Some(check.has_drop_gate()),
        });
        Ok(())
    }

    /// A failed check in place of a model that had a drop gate and is no longer audited.
    pub fn removed(&self, AuditedModel { check, name, .. }: &AuditedModel) -> CheckOutcome {
        let classifiers = vec![self.lost(name, [GateKind::MaxDrop].into_iter())];
        let name = format!("{} (removed)", check.as_ref().unwrap_or(name));
        CheckOutcome { name, classifiers, ..Default::default() }
    }

    fn lost(&self, name: &str, gates: impl Iterator<Item = GateKind>) -> ClassifierOutcome {
        let why = "it had this classifier, and this run does not";
        let gates = gates.map(|kind| self.apply_accept(GateResult::not_comparable(kind, why)));
        ClassifierOutcome { name: name.to_owned(), gates: gates.collect(), ..Default::default() }
    }

    /// Notes what a model is compared with. Returns that run's results, if its samples are today's.
    fn describe_comparison(
        &mut self,
        new: &AuditedModel,
        record: &ModelRecord,
        notes: &mut Vec<String>,
    ) -> Option<PathBuf> {
        let (old, name, run) = (&record.subject, &new.name, &record.run);
        let model = if new.model_hash == old.model_hash { "the same" } else { "a different" };
        let mut note = format!("Comparing {name} with {} of run {run}, {model} model.", old.name);
        let differences = Vec::from_iter(new.differences(old));
        if !differences.is_empty() {
            note += &format!(" Changed since then: {}.", differences.join(", "));
        }
        if new.proof_version != old.proof_version {
            note += " That run used older proofs.";
        }
        let path = self.history.root.join(run).join(&record.results);
        let hash = self.hashes.entry(path.clone()).or_insert_with(|| changes::hash(&path).ok());
        let obstacle = if !new.has_samples_of(old) {
            Some("The samples or their labels have changed")
        } else if hash.as_ref() != Some(&record.results_hash) {
            Some("That run's results.csv is missing or altered")
        } else {
            None
        };
        note.extend(obstacle.map(|why| format!(" {why}, so only the percentages are compared.")));
        notes.push(note);
        obstacle.is_none().then_some(path)
    }

    fn gates(
        &self,
        check: &Check,
        rows: &[RadiusScores],
        obstacle: Option<&str>,
    ) -> Vec<GateResult> {
        let result = |gate: &Gate| match obstacle.filter(|_| gate.kind.is_drop()) {
            Some(why) => GateResult::not_comparable(gate.kind, why),
            None => evaluate(gate, rows),
        };
        check.gates.iter().map(|gate| self.apply_accept(result(gate))).collect()
    }

    fn apply_accept(&self, result: GateResult) -> GateResult {
        let is_accepted = self.accept && result.kind.is_drop() && result.state == GateState::Failed;
        GateResult { state: if is_accepted { GateState::Accepted } else { result.state }, ..result }
    }
}

/// The worst drop from the best run, where `max_drop` passes only because it came in steps.
fn cumulative_drop(check: &Check, rows: &[RadiusScores], gates: &[GateResult]) -> Option<String> {
    let mut total = check.gate(GateKind::MaxDrop)?.clone();
    total.kind = GateKind::MaxTotalDrop;
    let is_unseen = |result: &GateResult| match result.kind {
        GateKind::MaxDrop => result.state == GateState::Passed,
        kind => kind != GateKind::MaxTotalDrop,
    };
    let GateResult { state, details, .. } = evaluate(&total, rows);
    details.into_iter().next().filter(|_| state == GateState::Failed && gates.iter().all(is_unseen))
}
