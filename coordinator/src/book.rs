//! One job's results: reading back what is stored, and adding to it.

use std::collections::BTreeMap;

use svmcert_common::{Attempt, Findings, Progress, Verdict};
use svmcert_proto::{Digest, Outline, position};

use crate::scheduler::{Backlog, Stage, Unit};
use crate::store::{Sheet, Store, StoreError};

/// What to do with stored errors, and with unknowns that the job's settings might settle.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Undecided {
    /// They stand, as when a coordinator restarts.
    Keep,
    /// They are open again, as when a user repeats a command.
    Retry,
}

/// A job's tasks, its sheets in the store, and the findings of its unfinished samples. Finished samples
/// are handed on and forgotten, so memory does not grow with the results.
#[derive(Debug)]
pub struct Book {
    outline: Outline,
    /// One for each classifier, or none if nothing is stored.
    sheets: Vec<Sheet>,
    started: BTreeMap<Unit, Findings>,
}

impl Book {
    /// A book that stores nothing.
    pub fn in_memory(outline: Outline) -> Self {
        Self { outline, sheets: Vec::new(), started: BTreeMap::new() }
    }

    /// A book with each classifier's results under its key.
    pub fn stored(outline: Outline, store: &Store, keys: &[Digest]) -> Result<Self, StoreError> {
        let sheets = keys.iter().map(|&key| Sheet::open(store, key, outline.settings.method));
        Ok(Self { sheets: sheets.collect::<Result<_, _>>()?, ..Self::in_memory(outline) })
    }

    /// The job's tasks.
    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// Passes each sample that is finished in the store to `finished`, and returns the rest.
    pub fn recover(
        &mut self,
        undecided: Undecided,
        mut finished: impl FnMut(Unit, Findings),
    ) -> Result<Backlog, StoreError> {
        let (mut backlog, mut started) = (Backlog::default(), BTreeMap::new());
        let outdated = self.replay(undecided, |unit, findings, is_finished| {
            match findings {
                Some(findings) if is_finished => finished(unit, findings),
                findings => {
                    started.extend(findings.map(|findings| (unit, findings)));
                    backlog.push(unit, self.has_checkpoint(unit));
                }
            }
            Ok::<_, StoreError>(())
        })?;
        if outdated > 0 {
            tracing::warn!(
                "the results of {outdated} samples are from older proofs, and are proved again"
            );
        }
        self.started = started;
        Ok(backlog)
    }

    /// Passes on each sample of which the store knows anything, with its saved state if wanted.
    pub fn export<E: From<StoreError>>(
        &self,
        undecided: Undecided,
        with_state: bool,
        mut send: impl FnMut(Unit, Progress) -> Result<(), E>,
    ) -> Result<(), E> {
        self.replay(undecided, |unit, findings, is_finished| {
            if findings.is_none() && !self.has_checkpoint(unit) {
                return Ok(());
            }
            let mut progress =
                Progress { findings: findings.unwrap_or_default(), saved: Vec::new() };
            if !is_finished {
                progress = self.resume(unit, progress.findings)?;
                progress.saved.retain(|_| with_state);
            } else if with_state {
                progress.saved = self.checkpoint(unit)?.unwrap_or_default().saved;
            }
            send(unit, progress)
        })
        .map(drop)
    }

    /// Visits every sample once, with its findings in the log and whether they finish it. Most are
    /// visited as the log is read, so few are held. Returns how many have only outdated findings.
    fn replay<E: From<StoreError>>(
        &self,
        undecided: Undecided,
        mut visit: impl FnMut(Unit, Option<Findings>, bool) -> Result<(), E>,
    ) -> Result<usize, E> {
        let mut outdated = 0;
        let Outline { samples, radii, settings } = &self.outline;
        // No later entry can improve on a verdict like this.
        let is_final = |attempt: &Attempt| match attempt.verdict {
            Verdict::Robust(_) | Verdict::Vulnerable(_) => true,
            Verdict::Unknown(..) => undecided == Undecided::Keep,
            Verdict::Error(_) => false,
        };
        for (classifier, samples) in (0..).zip(samples) {
            let history = self.sheets.get(classifier as usize).map(Sheet::history).transpose()?;
            let (mut visited, mut held) = (vec![false; samples.len()], BTreeMap::new());
            let mut has_outdated = vec![false; samples.len()];
            for record in history.into_iter().flatten() {
                for (sample, mut findings) in record? {
                    let Some(at) = position(samples, sample).filter(|&at| !visited[at]) else {
                        continue;
                    };
                    if !findings.is_current() {
                        has_outdated[at] = true;
                        continue;
                    }
                    if undecided == Undecided::Retry {
                        findings.reopen(settings);
                    }
                    if let Some(mut older) = held.remove(&sample) {
                        Findings::reopen(&mut older, settings);
                        findings = merge(findings, older);
                    }
                    if findings.attempts().iter().all(is_final) && findings.open(radii).is_empty() {
                        visited[at] = true;
                        visit(Unit { classifier, sample }, Some(findings), true)?;
                    } else {
                        held.insert(sample, findings);
                    }
                }
            }
            for (at, &sample) in samples.iter().enumerate().filter(|&(at, _)| !visited[at]) {
                let findings = held.remove(&sample);
                outdated += usize::from(has_outdated[at] && findings.is_none());
                let is_finished = findings.as_ref().is_some_and(|f| f.open(radii).is_empty());
                visit(Unit { classifier, sample }, findings, is_finished)?;
            }
        }
        Ok(outdated)
    }

    /// Where a worker should continue an unfinished sample.
    pub fn progress(&self, unit: Unit) -> Result<Progress, StoreError> {
        self.resume(unit, self.started.get(&unit).cloned().unwrap_or_default())
    }

    fn resume(&self, unit: Unit, known: Findings) -> Result<Progress, StoreError> {
        let Some(Progress { mut findings, saved }) = self.checkpoint(unit)? else {
            return Ok(Progress { findings: known, saved: Vec::new() });
        };
        findings.reopen(&self.outline.settings);
        Ok(Progress { findings: merge(findings, known), saved })
    }

    fn has_checkpoint(&self, unit: Unit) -> bool {
        self.sheets.get(unit.classifier as usize).is_some_and(|s| s.has_checkpoint(unit.sample))
    }

    fn checkpoint(&self, unit: Unit) -> Result<Option<Progress>, StoreError> {
        let sheet = self.sheets.get(unit.classifier as usize);
        sheet.map_or(Ok(None), |sheet| sheet.checkpoint(unit.sample))
    }

    /// How far `progress` has taken its sample.
    pub fn stage(&self, progress: &Progress) -> Stage {
        match (progress.findings.open(&self.outline.radii).is_empty(), progress.saved.is_empty()) {
            (true, _) => Stage::Finished,
            (false, true) => Stage::Started,
            (false, false) => Stage::Saved,
        }
    }

    /// Adds a sample's progress, and returns its findings if it is finished. Call [`Self::flush`]
    /// after a group.
    pub fn put(
        &mut self,
        unit: Unit,
        mut progress: Progress,
        stage: Stage,
    ) -> Result<Option<Findings>, StoreError> {
        if let Some(older) = self.started.remove(&unit) {
            progress.findings = merge(progress.findings, older);
        }
        let finished = stage == Stage::Finished;
        if let Some(sheet) = self.sheets.get_mut(unit.classifier as usize) {
            sheet.put(unit.sample, &mut progress, finished)?;
        }
        if finished {
            return Ok(Some(progress.findings));
        }
        self.started.insert(unit, progress.findings);
        Ok(None)
    }

    /// Hands everything that was put to the store, which has yet to be synced.
    pub fn flush(&mut self) -> Result<(), StoreError> {
        self.sheets.iter_mut().try_for_each(Sheet::flush)
    }

    /// What is known of the unfinished samples.
    pub fn into_started(self) -> BTreeMap<Unit, Findings> {
        self.started
    }
}

/// Adds whatever only `older` knows.
fn merge(mut merged: Findings, older: Findings) -> Findings {
    let settles =
        |verdict: &Verdict| matches!(verdict, Verdict::Robust(_) | Verdict::Vulnerable(_));
    merged.predicted = merged.predicted.or(older.predicted);
    for attempt in older.attempts() {
        let known = merged.answer(attempt.eps);
        if known.is_none_or(|known| settles(&attempt.verdict) && !settles(&known.verdict)) {
            merged.record(attempt.clone());
        }
    }
    merged
}
