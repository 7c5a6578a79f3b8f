//! Puts findings, which arrive in any order, in the order that a report takes them.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use svmcert_common::{Findings, Job};
use svmcert_proto::v1::JobStatus;
use svmcert_proto::{Unit, position};
use svmcert_report::{Error, Report, Summary};

/// How far a run is, in (sample, ε) tasks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RunStatus {
    /// The tasks of finished samples.
    pub done: u64,
    /// Those of them that an earlier run finished.
    pub reused: u64,
    /// All tasks.
    pub total: u64,
    /// On a cluster, its live counts for each classifier.
    pub cluster: Option<JobStatus>,
}

/// Sees each sample's findings on their way to the report, in the report's order.
pub trait Reviewer: Debug + Send + Sync {
    /// Changes reach the report, but not the run's stored state.
    fn review(&self, unit: Unit, findings: &mut Findings);
}

/// Holds only the findings that came ahead of their turn.
pub(crate) struct Collector<'a> {
    job: &'a Job,
    report: Report<'a>,
    /// The classifier, and the position in its samples, whose turn it is.
    next: (usize, usize),
    /// Those before it that the report has yet to take.
    ready: Vec<(Unit, Findings)>,
    early: BTreeMap<Unit, Findings>,
    pub status: RunStatus,
    pub reviewer: Option<Arc<dyn Reviewer>>,
    /// Why a cluster gave up the job. Its open tasks are then reported as failed.
    pub failure: Option<String>,
}

impl<'a> Collector<'a> {
    pub fn new(job: &'a Job, report: Report<'a>) -> Self {
        let samples: usize = job.classifiers.iter().map(|entry| entry.samples.len()).sum();
        let status =
            RunStatus { total: samples as u64 * job.radii.len() as u64, ..RunStatus::default() };
        let (next, ready, early) = Default::default();
        Self { job, report, next, ready, early, status, reviewer: None, failure: None }
    }

    /// Whether the unit is part of the job, and has not been added.
    pub fn awaits(&self, unit: Unit) -> bool {
        let classifier = unit.classifier as usize;
        let entry = self.job.classifiers.get(classifier);
        let position = entry.and_then(|entry| position(&entry.samples, unit.sample));
        position.is_some_and(|at| (classifier, at) >= self.next) && !self.early.contains_key(&unit)
    }

    /// Takes a finished sample, most cheaply if it is the next in order.
    pub fn add(&mut self, unit: Unit, findings: Findings) {
        self.status.done += self.job.radii.len() as u64;
        if self.turn() != Some(unit) {
            self.early.insert(unit, findings);
            return;
        }
        let mut due = Some((unit, findings));
        while let Some(sample) = due {
            self.ready.push(sample);
            self.next.1 += 1;
            due = self.turn().and_then(|unit| self.early.remove_entry(&unit));
        }
    }

    fn turn(&mut self) -> Option<Unit> {
        loop {
            match self.job.classifiers.get(self.next.0)?.samples.get(self.next.1) {
                Some(&sample) => return Some(Unit { classifier: self.next.0 as u32, sample }),
                None => self.next = (self.next.0 + 1, 0),
            }
        }
    }

    /// Passes on the samples whose turn has come.
    pub fn advance(&mut self) -> Result<(), Error> {
        let added = self.ready.iter_mut().try_for_each(|(unit, findings)| {
            if let Some(reviewer) = &self.reviewer {
                reviewer.review(*unit, findings);
            }
            self.report.add(unit.classifier as usize, unit.sample, findings)
        });
        self.ready.clear();
        added
    }

    /// Ends the report, with whatever is known of the unfinished samples.
    pub fn finish(mut self, started: BTreeMap<Unit, Findings>) -> Result<Summary, Error> {
        self.early.extend(started);
        while let (Some(unit), Some(cause)) = (self.turn(), &self.failure) {
            let mut findings = self.early.remove(&unit).unwrap_or_default();
            findings.fail(&self.job.radii, cause);
            self.ready.push((unit, findings));
            self.next.1 += 1;
            self.advance()?;
        }
        self.ready.extend(std::mem::take(&mut self.early));
        self.advance()?;
        self.report.finish()
    }
}
