//! Checks what can be checked of a worker's findings, without the solver.

use std::sync::{Arc, OnceLock};

use svmcert_common::{Evaluator, Findings, Job, Progress, Verdict};
use svmcert_proto::{Unit, position};
use tracing::Span;

/// A running job, with its models prepared for replay when first needed.
#[derive(Debug)]
pub(super) struct Validator {
    pub job: Job,
    evaluators: Vec<OnceLock<Evaluator>>,
}

impl Validator {
    pub fn new(job: Job) -> Self {
        Self { evaluators: job.classifiers.iter().map(|_| OnceLock::new()).collect(), job }
    }

    /// Whether the unit is part of the job.
    pub fn knows(&self, Unit { classifier, sample }: Unit) -> bool {
        let entry = self.job.classifiers.get(classifier as usize);
        entry.is_some_and(|entry| position(&entry.samples, sample).is_some())
    }

    /// Whether the findings for a unit of the job hold up. If not, they are replaced by errors,
    /// and the fault is logged in `span`.
    pub fn validate(&self, unit: Unit, progress: &mut Progress, span: impl Fn() -> Span) -> bool {
        let Some(fault) = self.fault(unit, &progress.findings) else { return true };
        let _sample = tracing::info_span!(parent: &span(), "sample", row = unit.sample).entered();
        tracing::error!(unit.classifier, "rejected a result: {fault}");
        *progress = Progress::default();
        progress.findings.fail(&self.job.radii, &format!("the result was rejected: {fault}"));
        false
    }

    fn fault(&self, Unit { classifier, sample }: Unit, found: &Findings) -> Option<&'static str> {
        let Job { classifiers, data, region, .. } = &self.job;
        let model = &classifiers[classifier as usize].model;
        if !found.is_current() {
            return Some("it is from another version of the proofs");
        }
        let Some(predicted) = found.predicted.map(|class| class as usize) else {
            let only_errors =
                found.attempts().iter().all(|a| matches!(a.verdict, Verdict::Error(_)));
            return (!only_errors).then_some("it has a verdict but no predicted class");
        };
        if predicted >= model.classes().len() {
            return Some("its predicted class is not one of the model's");
        }
        let refuted = found.smallest_refuted()?;
        if found.largest_proved().is_some_and(|proved| proved.eps >= refuted.eps) {
            return Some("it has a proof and a counterexample for the same region");
        }
        let evaluator = self.evaluators[classifier as usize]
            .get_or_init(|| Evaluator::new(Arc::clone(model), data.features()));
        let replays = found.attempts().iter().all(|attempt| match &attempt.verdict {
            Verdict::Vulnerable(point) => {
                point.holds(evaluator, &region.inner(data, sample, attempt.eps), predicted)
            }
            _ => true,
        });
        // Against a wrong class, even the sample itself would pass as a counterexample.
        let holds = replays && evaluator.predict(&data.point(sample)) == predicted;
        (!holds).then_some("its counterexample does not replay")
    }
}
