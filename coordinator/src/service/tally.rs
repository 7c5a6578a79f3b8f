//! A job's live counts.

use std::time::SystemTime;

use svmcert_common::{Findings, Job, PROOF_VERSION, Property, Verdict};
use svmcert_proto::v1::JobStatus;
use svmcert_proto::v1::job_status::{Classifier, Row, State};
use svmcert_proto::{Digest, JobId};

/// A longer sweep is counted at the ends of this many intervals.
const INTERVALS: usize = 20;

/// The status of a job with nothing finished.
pub(super) fn blank(spec: Digest, job: &Job) -> JobStatus {
    let last = job.radii.len() - 1;
    let intervals = last.min(INTERVALS);
    let row = |step| Row { eps: job.radii[step * last / intervals.max(1)], ..Row::default() };
    // Ranges have no verdicts to count.
    let rows = if let Property::Range(_) = job.property { 0 } else { intervals + 1 };
    let classifiers: Vec<_> = (job.classifiers.iter())
        .map(|entry| Classifier {
            name: entry.name.clone(),
            samples: entry.samples.len() as u64,
            finished: 0,
            rows: (0..rows).map(row).collect(),
        })
        .collect();
    JobStatus {
        id: JobId::from(spec).to_string(),
        state: State::Running.into(),
        name: classifiers[0].name.clone(),
        submitted: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        tasks: classifiers.iter().map(|entry| entry.samples * job.radii.len() as u64).sum(),
        classifiers,
        spec: spec.0.to_vec(),
        proof_version: PROOF_VERSION,
        ..JobStatus::default()
    }
}

/// Counts a finished sample.
pub(super) fn count(status: &mut JobStatus, classifier: u32, findings: &Findings, radii: &[f64]) {
    status.finished_tasks += radii.len() as u64;
    if findings.failure().is_some() {
        for (answer, run) in findings.runs(radii) {
            if let Some(Verdict::Error(cause)) = answer.map(|attempt| &attempt.verdict) {
                if status.failed_tasks == 0 {
                    status.cause.clone_from(cause);
                }
                status.failed_tasks += run.len() as u64;
            }
        }
    }
    let classifier = &mut status.classifiers[classifier as usize];
    classifier.finished += 1;
    for row in &mut classifier.rows {
        *match findings.answer(row.eps).map(|attempt| &attempt.verdict) {
            Some(Verdict::Robust(_)) => &mut row.robust,
            Some(Verdict::Vulnerable(_)) => &mut row.vulnerable,
            Some(Verdict::Unknown(..)) => &mut row.unknown,
            Some(Verdict::Error(_) | Verdict::Bounded(_)) | None => &mut row.errors,
        } += 1;
    }
}
