//! What is checked of every result: that it fits the job, and that its points replay.

use std::sync::{Arc, OnceLock};

use svmcert_common::{Band, Evaluator, Findings, Job, Progress, Verdict};
use svmcert_proto::{Unit, position};

use super::spot_checks::SpotChecker;
use crate::inconsistency;

/// Replaces findings that do not hold up by errors.
pub(super) fn reject(job: &Job, unit: Unit, progress: &mut Progress, fault: &str) {
    let _sample = tracing::info_span!("sample", row = unit.sample).entered();
    tracing::error!(unit.classifier, "rejected a result: {fault}");
    *progress = Progress::default();
    progress.findings.fail(&job.radii, &format!("the result was rejected: {fault}"));
}

/// A running job, with its models prepared for replay when first needed.
#[derive(Debug)]
pub(super) struct Validator {
    pub job: Job,
    pub spot_checker: SpotChecker,
    evaluators: Vec<OnceLock<Evaluator>>,
}

impl Validator {
    pub fn new(job: Job) -> Self {
        let evaluators = job.classifiers.iter().map(|_| OnceLock::new()).collect();
        Self { spot_checker: SpotChecker::new(&job), evaluators, job }
    }

    /// Whether the unit is part of the job.
    pub fn knows(&self, Unit { classifier, sample }: Unit) -> bool {
        let entry = self.job.classifiers.get(classifier as usize);
        entry.is_some_and(|entry| position(&entry.samples, sample).is_some())
    }

    /// Why the findings for a unit of the job do not hold up.
    pub fn fault(&self, unit: Unit, found: &Findings) -> Option<&'static str> {
        if !found.is_current() {
            return Some("it is from another version of the proofs");
        }
        inconsistency(&self.job, unit, found).or_else(|| match found.predicted {
            Some(class) => self.label_fault(unit, found, class as usize),
            None => self.output_fault(unit, found, found.output?),
        })
    }

    fn evaluator(&self, classifier: u32) -> &Evaluator {
        let model = &self.job.classifiers[classifier as usize].model;
        self.evaluators[classifier as usize]
            .get_or_init(|| Evaluator::new(Arc::clone(model), self.job.data.features()))
    }

    fn label_fault(&self, unit: Unit, found: &Findings, predicted: usize) -> Option<&'static str> {
        let (Job { data, region, .. }, Unit { classifier, sample }) = (&self.job, unit);
        found.smallest_refuted()?;
        let evaluator = self.evaluator(classifier);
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

    fn output_fault(&self, unit: Unit, found: &Findings, output: f64) -> Option<&'static str> {
        let (Job { data, property, region, .. }, Unit { classifier, sample }) = (&self.job, unit);
        let label = &data.label_names()[data.label(sample)];
        let has_points =
            |verdict: &Verdict| matches!(verdict, Verdict::Vulnerable(_) | Verdict::Bounded(_));
        found.all_attempts().find(|attempt| has_points(&attempt.verdict))?;
        let evaluator = self.evaluator(classifier);
        let replays = |found: &Findings, band: Option<Band>| {
            found.attempts().iter().all(|attempt| {
                let inner = || region.inner(data, sample, attempt.eps);
                match &attempt.verdict {
                    Verdict::Vulnerable(point) => {
                        band.is_some_and(|band| point.leaves(evaluator, &inner(), &band))
                    }
                    Verdict::Bounded(range) => range.holds(evaluator, &inner()),
                    Verdict::Robust(_) | Verdict::Unknown(..) | Verdict::Error(_) => true,
                }
            })
        };
        let own = evaluator.output(&data.point(sample));
        let target = property.target_band(label);
        let holds = own.may_be(output)
            && replays(found, property.band(own))
            && found.on_target.as_deref().is_none_or(|found| replays(found, target));
        (!holds).then_some("its point does not replay")
    }
}
