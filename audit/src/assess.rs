//! One complete check, held against its gates and its past.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use svmcert_common::Job;
use svmcert_engine::Summary;

use crate::Error;
use crate::archive::Archive;
use crate::baseline::{Block, Classifier, Past, Record};
use crate::changes::{self, Changes, RESULTS, Sheet};
use crate::check::Check;
use crate::comparable::{SampleSet, classifier_obstacle, model_obstacle};
use crate::gate::{Gate, Kind};
use crate::judge::{Finding, State, judge};
use crate::outcome::{CheckOutcome, ClassifierOutcome};
use crate::scores::Row;
use crate::subject::{Part, Subject, row_hashes};
use crate::trend::Listing;

/// What the checks of one run share.
pub(crate) struct Assessor<'a> {
    archive: &'a Archive,
    draft: &'a Path,
    accept: bool,
    sheet: Sheet,
    records: Vec<Record>,
    /// Of earlier results, if they can be read. All the models of a check share one file.
    hashes: HashMap<PathBuf, Option<String>>,
}

/// A check whose tasks have all finished.
pub(crate) struct Answered<'a> {
    pub check: &'a Check,
    pub listing: &'a Listing,
    pub job: &'a Job,
    pub summary: &'a Summary,
}

/// A check's `results.csv`.
struct Results {
    path: PathBuf,
    hash: String,
    blocks: Vec<Block>,
    /// The hash of each row of the data.
    row_hashes: Vec<u128>,
}

impl<'a> Assessor<'a> {
    pub fn new(archive: &'a Archive, draft: &'a Path, accept: bool) -> Result<Self, Error> {
        let sheet = Sheet::create(draft)?;
        Ok(Self { archive, draft, accept, sheet, records: Vec::new(), hashes: HashMap::new() })
    }

    /// Ends `changes.csv`, and returns the next baseline, if the run passes.
    pub fn finish(self) -> Result<Vec<Record>, Error> {
        self.sheet.finish().map(|()| self.records)
    }

    /// Takes a past for each of the check's models.
    pub fn assess(
        &mut self,
        answered: &Answered<'_>,
        pasts: &[Past<'_>],
        outcome: &mut CheckOutcome,
    ) -> Result<(), Error> {
        let path = self.draft.join(&answered.listing.folder).join(RESULTS);
        let hash = changes::hash(&path).map_err(Error::reading(&path))?;
        let blocks = changes::blocks(&path, answered.summary)?;
        let results = Results { blocks, hash, path, row_hashes: row_hashes(&answered.job.data) };
        if answered.check.gates.is_empty() {
            outcome.notes.push("This check has no gate, so no figure can fail it.".to_owned());
        }
        let mut models = answered.listing.models.iter().zip(pasts);
        models
            .try_for_each(|(subject, &past)| self.model(answered, &results, subject, past, outcome))
    }

    fn model(
        &mut self,
        &Answered { check, listing, job, summary }: &Answered<'_>,
        results: &Results,
        subject: &Subject,
        past: Past<'_>,
        outcome: &mut CheckOutcome,
    ) -> Result<(), Error> {
        let (mut earlier, mut old_results) = (BTreeMap::new(), None);
        let obstacle = match past {
            Past::Found(record) => {
                earlier.extend(record.classifiers.iter().map(|old| (&old.pair, old)));
                old_results = self.introduce(subject, record, &mut outcome.notes);
                model_obstacle(subject, record)
            }
            Past::New => None,
            Past::Missing => Some("there is none, because the history is new or lost".to_owned()),
            Past::InDoubt(gone) => Some(format!(
                "it is not clear which model this replaces, and {} of run {} is gone. A check \
                 with a `name` is followed through any change",
                gone.subject.name, gone.run
            )),
        };
        let is_same_data =
            matches!(past, Past::Found(old) if old.subject.samples_hash == subject.samples_hash);
        let mut classifiers = Vec::new();
        for at in subject.classifiers.clone() {
            let (classifier, block) = (&job.classifiers[at], results.blocks[at]);
            let Part { name, pair } = listing.classifiers[at].clone();
            let old = earlier.remove(&pair);
            let mut rows = Row::all(&summary.classifiers[at], old.map_or(&[], |old| &old.marks));
            let (samples, mut obstacle) = (&classifier.samples[..], obstacle.clone());
            if let Some(old) = old {
                let first = &samples[..old.samples().min(samples.len())];
                let set = SampleSet::new(first, &results.row_hashes);
                let keeps_samples = old.sample_set.as_ref().map_or(is_same_data, |old| *old == set);
                obstacle = obstacle.or_else(|| classifier_obstacle(old, &rows, keeps_samples));
                if first.len() < samples.len() {
                    let now = (&*results.path, block);
                    changes::score_first(now, &classifier.model, first.len(), &mut rows)?;
                }
            }
            let findings = self.findings(check, &rows, obstacle.as_deref());
            let slide = slide(check, &rows, &findings);
            let is_accepted = findings.iter().any(|finding| finding.state == State::Accepted);
            let forget_best = self.accept && (is_accepted || slide.is_some());
            outcome.notes.extend(slide.filter(|_| !self.accept).map(|drop| {
                format!(
                    "Small drops of {name} have added up. Against its best passing run, {drop} for \
                     one run. max_total_drop is a gate for this."
                )
            }));
            let changes = match old.zip(old_results.as_deref()) {
                Some((old, path)) => {
                    let (before, now) = ((path, old.block), (&*results.path, block));
                    self.sheet.compare(&listing.name, &classifier.model, before, now)?
                }
                None => Changes::default(),
            };
            let marks = rows.iter().map(|row| row.mark(forget_best)).collect();
            let sample_set = Some(SampleSet::new(samples, &results.row_hashes));
            classifiers.push(Classifier { name: name.clone(), pair, block, marks, sample_set });
            outcome.classifiers.push(ClassifierOutcome { name, rows, findings, changes });
        }
        // A model that loses a class loses its pairs, and their figures must not just vanish.
        for lost in earlier.into_values() {
            let why = "it had this classifier, and this run does not";
            let gates = check.gates.iter().filter(|gate| gate.kind.is_drop());
            let findings =
                gates.map(|gate| self.waive(Finding::in_doubt(gate.kind, why))).collect();
            let name = lost.name.clone();
            outcome.classifiers.push(ClassifierOutcome { name, findings, ..Default::default() });
        }
        self.records.push(Record {
            subject: subject.clone(),
            run: self.archive.run.clone(),
            results: listing.folder.join(RESULTS),
            results_hash: results.hash.clone(),
            classifiers,
            has_drop_gate: Some(check.has_drop_gate()),
        });
        Ok(())
    }

    /// A failed check in place of a model that had a drop gate and is no longer audited.
    pub fn removed(&self, Subject { check, name, .. }: &Subject) -> CheckOutcome {
        let why = "it had this model, and this run does not";
        let findings = vec![self.waive(Finding::in_doubt(Kind::MaxDrop, why))];
        let classifiers =
            vec![ClassifierOutcome { name: name.clone(), findings, ..Default::default() }];
        let name = format!("{} (removed)", check.as_ref().unwrap_or(name));
        CheckOutcome { name, classifiers, ..Default::default() }
    }

    /// Notes what a model is compared with. Returns that run's results, if its samples are today's.
    fn introduce(
        &mut self,
        new: &Subject,
        record: &Record,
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
        let path = self.archive.root.join(run).join(&record.results);
        let hash = self.hashes.entry(path.clone()).or_insert_with(|| changes::hash(&path).ok());
        let obstacle = if new.samples_hash != old.samples_hash {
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

    fn findings(&self, check: &Check, rows: &[Row], doubt: Option<&str>) -> Vec<Finding> {
        let finding = |gate: &Gate| match doubt.filter(|_| gate.kind.is_drop()) {
            Some(why) => Finding::in_doubt(gate.kind, why),
            None => judge(gate, rows),
        };
        check.gates.iter().map(|gate| self.waive(finding(gate))).collect()
    }

    fn waive(&self, finding: Finding) -> Finding {
        let is_waived = self.accept && finding.kind.is_drop() && finding.state == State::Failed;
        Finding { state: if is_waived { State::Accepted } else { finding.state }, ..finding }
    }
}

/// The worst drop from the best run, where `max_drop` passes only because it came in steps.
fn slide(check: &Check, rows: &[Row], findings: &[Finding]) -> Option<String> {
    let mut total = check.gate(Kind::MaxDrop)?.clone();
    total.kind = Kind::MaxTotalDrop;
    let is_unseen = |finding: &Finding| match finding.kind {
        Kind::MaxDrop => finding.state == State::Passed,
        kind => kind != Kind::MaxTotalDrop,
    };
    let Finding { state, details, .. } = judge(&total, rows);
    details.into_iter().next().filter(|_| state == State::Failed && findings.iter().all(is_unseen))
}
