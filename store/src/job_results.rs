//! One job's results: reading back what is stored, and adding to it.

use std::collections::BTreeMap;

use prost::Message;
use svmcert_common::{Attempt, Findings, Progress};
use svmcert_proto::limits::CHUNK_BYTES;
use svmcert_proto::{Completion, Digest, TaskList, Unit, position, v1};

use crate::{ResultLog, Store, StoreError};

/// What to do with stored errors, and with unknowns that the job's settings might settle.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Undecided {
    /// They stand, as when a coordinator restarts.
    Keep,
    /// They are open again, as when a user repeats a command.
    Retry,
}

/// A job's tasks, its logs in the store, and the findings of its unfinished samples. Finished samples
/// are handed on and forgotten, so memory does not grow with the results.
#[derive(Debug)]
pub struct JobResults {
    task_list: TaskList,
    /// One for each classifier, or none if nothing is stored.
    logs: Vec<ResultLog>,
    started: BTreeMap<Unit, Findings>,
}

impl JobResults {
    /// Results that are not stored.
    pub fn in_memory(task_list: TaskList) -> Self {
        Self { task_list, logs: Vec::new(), started: BTreeMap::new() }
    }

    /// Results in the store, each classifier's under its key.
    pub fn stored(task_list: TaskList, store: &Store, keys: &[Digest]) -> Result<Self, StoreError> {
        let logs = keys.iter().map(|&key| ResultLog::open(store, key, task_list.settings.method));
        Ok(Self { logs: logs.collect::<Result<_, _>>()?, ..Self::in_memory(task_list) })
    }

    /// The same results, with all that is stored about the job's samples removed.
    pub fn emptied(self) -> Result<Self, StoreError> {
        let Self { task_list, logs, .. } = self;
        let empty = |(log, samples): (ResultLog, &Vec<u32>)| {
            log.without(task_list.settings.method, |sample| position(samples, sample).is_some())
        };
        let logs = logs.into_iter().zip(&task_list.samples).map(empty).collect::<Result<_, _>>()?;
        Ok(Self { logs, ..Self::in_memory(task_list) })
    }

    /// The job's tasks.
    pub fn task_list(&self) -> &TaskList {
        &self.task_list
    }

    /// Reads back the store. Passes each finished sample to `finished`, and each other one to
    /// `open`, with whether it has a checkpoint.
    pub fn recover(
        &mut self,
        undecided: Undecided,
        mut finished: impl FnMut(Unit, Findings),
        mut open: impl FnMut(Unit, bool),
    ) -> Result<(), StoreError> {
        let mut started = BTreeMap::new();
        let outdated = self.replay(undecided, |unit, findings, is_finished| {
            match findings {
                Some(findings) if is_finished => finished(unit, findings),
                findings => {
                    started.extend(findings.map(|findings| (unit, findings)));
                    open(unit, self.has_checkpoint(unit));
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
        Ok(())
    }

    /// Sends each sample of which the store knows anything, in messages of a convenient size. Saved
    /// solver state goes with them, up to `state_bytes` in all.
    pub fn export<E: From<StoreError>>(
        &self,
        undecided: Undecided,
        mut state_bytes: usize,
        mut send: impl FnMut(v1::Results) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut page, mut page_bytes) = (v1::Results::default(), 0);
        self.replay(undecided, |unit, findings, is_finished| {
            if findings.is_none() && !self.has_checkpoint(unit) {
                return Ok::<_, E>(());
            }
            let mut progress =
                Progress { findings: findings.unwrap_or_default(), saved: Vec::new() };
            if !is_finished {
                progress = self.resume(unit, progress.findings)?;
            } else if state_bytes > 0 {
                progress.saved = self.checkpoint(unit)?.unwrap_or_default().saved;
            }
            match state_bytes
                .checked_sub(progress.saved.iter().map(|state| state.bytes.len()).sum())
            {
                Some(left) => state_bytes = left,
                None => progress.saved.clear(),
            }
            if page_bytes >= CHUNK_BYTES || (page_bytes > 0 && page.classifier != unit.classifier) {
                page_bytes = 0;
                send(std::mem::take(&mut page))?;
            }
            let message = v1::Progress::new(unit.sample, &progress.findings, progress.saved);
            (page.classifier, page_bytes) = (unit.classifier, page_bytes + message.encoded_len());
            page.samples.push(message);
            Ok(())
        })?;
        if page_bytes > 0 { send(page) } else { Ok(()) }
    }

    /// Visits every sample once, with its findings in the log and whether they finish it. Most are
    /// visited as the log is read, so few are held. Returns how many have only outdated findings.
    fn replay<E: From<StoreError>>(
        &self,
        undecided: Undecided,
        mut visit: impl FnMut(Unit, Option<Findings>, bool) -> Result<(), E>,
    ) -> Result<usize, E> {
        let mut outdated = 0;
        let TaskList { samples, radii, settings } = &self.task_list;
        // No later entry can improve on a verdict like this.
        let is_final = |Attempt { verdict, .. }: &Attempt| {
            verdict.shortfall().map_or(verdict.is_settled(), |_| undecided == Undecided::Keep)
        };
        for (classifier, samples) in (0..).zip(samples) {
            let history = self.logs.get(classifier as usize).map(ResultLog::history).transpose()?;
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
                    if findings.all_attempts().all(is_final) && findings.is_finished(radii) {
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
                let is_finished = findings.as_ref().is_some_and(|f| f.is_finished(radii));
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
        findings.reopen(&self.task_list.settings);
        Ok(Progress { findings: merge(findings, known), saved })
    }

    fn has_checkpoint(&self, unit: Unit) -> bool {
        self.logs.get(unit.classifier as usize).is_some_and(|s| s.has_checkpoint(unit.sample))
    }

    fn checkpoint(&self, unit: Unit) -> Result<Option<Progress>, StoreError> {
        let log = self.logs.get(unit.classifier as usize);
        log.map_or(Ok(None), |log| log.checkpoint(unit.sample))
    }

    /// How far `progress` has taken its sample.
    pub fn completion(&self, progress: &Progress) -> Completion {
        match (progress.findings.is_finished(&self.task_list.radii), progress.saved.is_empty()) {
            (true, _) => Completion::Finished,
            (false, true) => Completion::Started,
            (false, false) => Completion::Saved,
        }
    }

    /// Adds a sample's progress, and returns its findings if it is finished. Call [`Self::flush`]
    /// after a group.
    pub fn put(
        &mut self,
        unit: Unit,
        mut progress: Progress,
        completion: Completion,
    ) -> Result<Option<Findings>, StoreError> {
        if let Some(older) = self.started.remove(&unit) {
            progress.findings = merge(progress.findings, older);
        }
        let finished = completion == Completion::Finished;
        if let Some(log) = self.logs.get_mut(unit.classifier as usize) {
            log.put(unit.sample, &mut progress, finished)?;
        }
        if finished {
            return Ok(Some(progress.findings));
        }
        self.started.insert(unit, progress.findings);
        Ok(None)
    }

    /// Whether progress from another folder or cluster is further on than an unfinished sample's own.
    pub fn is_behind(&self, unit: Unit, other: &Progress) -> Result<bool, StoreError> {
        let reach = |progress: &Progress| {
            let runs = progress.findings.runs(&self.task_list.radii);
            (
                runs.filter_map(|(answer, run)| answer.and(Some(run.len()))).sum::<usize>(),
                work(progress),
            )
        };
        Ok(reach(&self.progress(unit)?) < reach(other))
    }

    /// Like [`Self::put`], for an unfinished sample's progress from another folder or cluster. It
    /// keeps whichever checkpoint is further on.
    pub fn adopt(
        &mut self,
        unit: Unit,
        mut progress: Progress,
    ) -> Result<Option<Findings>, StoreError> {
        let completion = self.completion(&progress);
        if completion != Completion::Finished && !self.is_behind(unit, &progress)? {
            return Ok(None);
        }
        // A smaller budget ends as unknown, with a state that a larger one has passed.
        if completion == Completion::Finished
            && !progress.saved.is_empty()
            && let Some(own) = self.checkpoint(unit)?.filter(|own| work(own) > work(&progress))
        {
            progress.saved = own.saved;
        }
        self.put(unit, progress, completion)
    }

    /// Hands everything that was put to the store, which has yet to be synced.
    pub fn flush(&mut self) -> Result<(), StoreError> {
        self.logs.iter_mut().try_for_each(ResultLog::flush)
    }

    /// What is known of the unfinished samples.
    pub fn into_started(self) -> BTreeMap<Unit, Findings> {
        self.started
    }
}

fn work(progress: &Progress) -> u64 {
    progress.saved.iter().map(|state| state.work).fold(0, u64::saturating_add)
}

/// Adds whatever only `older` knows.
fn merge(mut merged: Findings, mut older: Findings) -> Findings {
    merged.predicted = merged.predicted.or(older.predicted);
    merged.output = merged.output.or(older.output);
    merged.on_target = match (merged.on_target.take(), older.on_target.take()) {
        (Some(newer), Some(older)) => Some(merge(*newer, *older).into()),
        (newer, older) => newer.or(older),
    };
    for attempt in older.attempts() {
        let known = merged.answer(attempt.eps);
        if known.is_none_or(|known| attempt.verdict.is_settled() && !known.verdict.is_settled()) {
            merged.record(attempt.clone());
        }
    }
    merged
}
