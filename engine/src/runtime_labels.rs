//! Labels that only the order of the runtime's arithmetic decides.
//!
//! No proof covers a sample that close to a boundary. A caller that can run the model, as the
//! Python package can, may still want the report to show the runtime's own label for it.

use std::sync::Arc;

use svmcert_common::{Attempt, Evaluator, Findings, Job, Reason, Verdict};

/// Added to the rounding errors, this covers a tie that the sums of the scores break.
const TIE_BREAK_RESOLUTION: f64 = 1e-6;

/// Finds the samples of a job's first classifier whose label is in doubt.
#[derive(Debug)]
pub struct RuntimeLabels {
    job: Job,
    evaluator: Evaluator,
}

impl RuntimeLabels {
    /// Prepares the job's first model.
    pub fn new(job: &Job) -> Self {
        let evaluator = Evaluator::new(Arc::clone(&job.classifiers[0].model), job.data.features());
        Self { job: job.clone(), evaluator }
    }

    /// Whether rounding may decide the sample's label.
    pub fn is_in_doubt(&self, sample: u32, findings: &Findings) -> bool {
        findings.predicted.is_some() && findings.largest_proved().is_none() && {
            let point = self.job.data.point(sample);
            let square_norm = self.evaluator.prepare(&point).square_norm;
            let error = |pair| self.evaluator.tolerance(pair, square_norm).get();
            let errors: f64 = (0..self.evaluator.pairs().len()).map(error).sum();
            findings.upper <= 8.0 * errors + TIE_BREAK_RESOLUTION
        }
    }

    /// Makes the findings about `class`. If they were about another, their bounds go, and a
    /// counterexample stays only if it refutes this class too.
    pub fn relabel(&self, sample: u32, findings: &mut Findings, class: u32) {
        if findings.predicted == Some(class) {
            return;
        }
        let Job { data, region, radii, settings, .. } = &self.job;
        let earlier = std::mem::take(findings);
        findings.predicted = Some(class);
        for attempt in earlier.attempts() {
            let (lower, upper) = (f64::NEG_INFINITY, f64::INFINITY);
            let mut record = |eps, verdict| {
                findings.record(Attempt { eps, verdict, lower, upper, ..attempt.clone() })
            };
            let inner = region.inner(data, sample, attempt.eps);
            match &attempt.verdict {
                Verdict::Vulnerable(point)
                    if !point.holds(&self.evaluator, &inner, class as usize) =>
                {
                    for eps in [attempt.eps, radii[radii.len() - 1]] {
                        record(eps, Verdict::Unknown(Reason::Rounding, *settings));
                    }
                }
                verdict => record(attempt.eps, verdict.clone()),
            }
        }
    }
}
