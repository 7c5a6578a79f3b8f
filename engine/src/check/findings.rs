//! Reads a run's findings back, has the checker confirm them, and reports them again.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rayon::prelude::*;
use svmcert_check::Checker;
use svmcert_common::{End, Findings, Job, Property, Verdict};
use svmcert_coordinator::{claims, inconsistency};
use svmcert_proto::Unit;
use svmcert_report::file_names::PAGE;
use svmcert_report::{CertificateReader, Report, Summary};

use super::{CheckError, CheckReport};
use crate::{Error, Run};

/// Samples are held in groups of about this size, which is enough to keep every thread busy.
const GROUP_BYTES: usize = 32 << 20;

pub(super) struct Samples<'a> {
    pub folder: &'a Path,
    pub run: &'a Run,
    pub stop: &'a AtomicBool,
    /// Counts the samples for the progress bar.
    pub checked: &'a AtomicU64,
}

impl Samples<'_> {
    /// The summary of the new report, unless some findings cannot be read.
    pub fn confirm(
        &self,
        mut report: Report<'_>,
        outcome: &mut CheckReport,
    ) -> Result<Option<Summary>, Error> {
        let job = &*self.run.job;
        let mut reader = match CertificateReader::open(self.folder, &self.run.metadata, job) {
            Ok(reader) => reader,
            Err(cause) => {
                outcome.fail(&cause.to_string());
                return Ok(None);
            }
        };
        for (classifier, entry) in (0..).zip(&job.classifiers) {
            let checker = Checker::new(&entry.model, job.data.features());
            let mut units = entry.samples.iter().map(|&sample| Unit { classifier, sample });
            while units.len() > 0 {
                let (group, damage) = read_group(&mut reader, job, &mut units);
                let confirm =
                    |(unit, found): &(Unit, Findings)| self.sample(&checker, *unit, found);
                let results = group.par_iter().with_max_len(16).map(confirm);
                let found = results.reduce(CheckReport::default, join);
                if self.stop.load(Ordering::Relaxed) {
                    return Err(CheckError::Stopped.into());
                }
                if !found.is_confirmed() {
                    // The page draws predictions and points, which may now be anything.
                    report = report.without(&[PAGE]);
                }
                *outcome = join(std::mem::take(outcome), found);
                if let Some(damage) = damage {
                    outcome.fail(&damage);
                    return Ok(None);
                }
                for (unit, found) in &group {
                    report.add(classifier as usize, unit.sample, found)?;
                }
            }
        }
        if let Err(cause) = reader.finish() {
            outcome.fail(&cause.to_string());
        }
        Ok(Some(report.finish()?))
    }

    fn sample(&self, checker: &Checker, unit: Unit, found: &Findings) -> CheckReport {
        let (job, mut outcome) = (&*self.run.job, CheckReport::default());
        let mut is_predicted = false;
        for claim in claims(found, &job.radii).take_while(|_| !self.stop.load(Ordering::Relaxed)) {
            if !(is_predicted && claim.attempt.is_none())
                && let Err(cause) = claim.confirm(checker, job, unit.sample)
            {
                outcome.fail(&format!("{}: {claim} is not confirmed: {cause}", name(job, unit)));
                continue;
            }
            is_predicted |= claim.implies_prediction(job, unit.sample);
            if claim.attempt.is_some_and(|attempt| overstates_tightness(job, &attempt.verdict)) {
                outcome.fail(&format!("{}: {claim} is not within the tolerance", name(job, unit)));
            }
            *match claim.attempt.map(|attempt| &attempt.verdict) {
                None => &mut outcome.predictions,
                Some(Verdict::Robust(_)) => &mut outcome.proofs,
                Some(Verdict::Vulnerable(_)) => &mut outcome.counterexamples,
                Some(_) => &mut outcome.ranges,
            } += 1;
        }
        self.checked.fetch_add(1, Ordering::Relaxed);
        outcome
    }
}

/// Whether a range that would count as `tight` is not.
fn overstates_tightness(job: &Job, verdict: &Verdict) -> bool {
    let (Verdict::Bounded(range), Property::Range(tolerance)) = (verdict, job.property) else {
        return false;
    };
    range.shortfall.is_none() && !End::BOTH.into_iter().all(|end| range.is_tight(end, tolerance))
}

/// The next samples, and why the one after them cannot be read, if that ends the group.
fn read_group(
    reader: &mut CertificateReader<'_>,
    job: &Job,
    units: &mut impl Iterator<Item = Unit>,
) -> (Vec<(Unit, Findings)>, Option<String>) {
    let (mut group, mut bytes) = (Vec::new(), 0);
    for unit in units {
        let read = reader.read(unit.sample).map_err(|cause| cause.to_string()).and_then(|read| {
            let fault = inconsistency(job, unit, &read.0);
            fault.map_or(Ok(read), |fault| Err(format!("its record is wrong: {fault}")))
        });
        match read {
            Ok((found, size)) => {
                group.push((unit, found));
                bytes += size + size_of::<Findings>();
            }
            Err(cause) => return (group, Some(format!("{}: {cause}", name(job, unit)))),
        }
        if bytes >= GROUP_BYTES {
            break;
        }
    }
    (group, None)
}

fn name(job: &Job, Unit { classifier, sample }: Unit) -> String {
    format!("classifier {}, sample {sample}", job.classifiers[classifier as usize].name)
}

fn join(mut all: CheckReport, later: CheckReport) -> CheckReport {
    all.predictions += later.predictions;
    all.proofs += later.proofs;
    all.counterexamples += later.counterexamples;
    all.ranges += later.ranges;
    all.failure_count += later.failure_count;
    all.failures.extend(later.failures);
    all.failures.truncate(super::MAX_NAMED_FAILURES);
    all
}
