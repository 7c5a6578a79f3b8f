//! What a sample's findings claim, put to the checker. The coordinator does this for some of its
//! workers' results, and `svmcert check` for a whole run.

use std::fmt;

use svmcert_check::{Checker, Failure, Prediction, Task};
use svmcert_common::{Attempt, Findings, Job, Property, Verdict};
use svmcert_proto::Unit;

/// One thing that a checker can confirm.
#[derive(Debug, Clone, Copy)]
pub struct Claim<'a> {
    prediction: Prediction,
    /// A proof, a counterexample or a range. With none, the claim is the prediction.
    pub attempt: Option<&'a Attempt>,
    /// Whether the attempt is one of [`Findings::on_target`].
    pub is_on_target: bool,
}

/// The claims from which every verdict at `radii` follows, if the findings have no [`inconsistency`].
/// The prediction comes last, since [a proof may imply it](Claim::implies_prediction).
pub fn claims<'a>(findings: &'a Findings, radii: &'a [f64]) -> impl Iterator<Item = Claim<'a>> {
    let class = findings.predicted.map(|class| Prediction::Class(class as usize));
    class.or(findings.output.map(Prediction::Output)).into_iter().flat_map(move |prediction| {
        let claim = move |attempt, is_on_target| Claim { prediction, attempt, is_on_target };
        let own = findings.decisive(radii).map(move |attempt| claim(Some(attempt), false));
        let on_target = findings.on_target.iter().flat_map(move |own| own.decisive(radii));
        let on_target = on_target.map(move |attempt| claim(Some(attempt), true));
        own.chain(on_target).chain([claim(None, false)])
    })
}

impl Claim<'_> {
    /// Asks the checker of the sample's classifier.
    pub fn confirm(&self, checker: &Checker, job: &Job, sample: u32) -> Result<(), Failure> {
        let prediction = self.prediction;
        let Some(attempt) = self.attempt else {
            return checker.prediction(&job.data, sample, prediction);
        };
        let task = task(job, sample, attempt);
        let certificate = attempt.certificate().unwrap_or_default();
        match (&attempt.verdict, self.is_on_target) {
            (Verdict::Robust(_), false) => checker.proof(task, prediction, certificate),
            (Verdict::Robust(_), true) => checker.proof_on_target(task, certificate),
            (Verdict::Vulnerable(found), false) => {
                checker.counterexample(task, prediction, &found.point())
            }
            (Verdict::Vulnerable(found), true) => {
                checker.counterexample_on_target(task, &found.point())
            }
            (Verdict::Bounded(range), _) => checker.range(task, range, certificate),
            (Verdict::Unknown(..) | Verdict::Error(_), _) => Ok(()),
        }
    }

    /// Whether this claim, once confirmed, gives the sample itself its class. That spares the checker
    /// the scores of all the other pairs.
    pub fn implies_prediction(&self, job: &Job, sample: u32) -> bool {
        let proof = self.attempt.filter(|own| matches!(own.verdict, Verdict::Robust(_)));
        matches!(self.prediction, Prediction::Class(_))
            && !self.is_on_target
            && proof.is_some_and(|proof| task(job, sample, proof).holds_sample())
    }
}

fn task<'a>(Job { data, region, property, .. }: &'a Job, sample: u32, own: &Attempt) -> Task<'a> {
    Task { data, region, property: *property, sample, eps: own.eps }
}

impl fmt::Display for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Attempt { eps, verdict, .. }) = self.attempt else {
            return write!(f, "the prediction");
        };
        match (verdict, self.is_on_target) {
            (Verdict::Robust(_), false) => write!(f, "`robust` up to eps {eps}"),
            (Verdict::Robust(_), true) => write!(f, "`certified` up to eps {eps}"),
            (Verdict::Vulnerable(_), false) => write!(f, "`vulnerable` from eps {eps}"),
            (Verdict::Vulnerable(_), true) => write!(f, "not `certified` from eps {eps}"),
            _ => write!(f, "the range at eps {eps}"),
        }
    }
}

/// Why the findings cannot be about a unit of the job, whatever the model does.
pub fn inconsistency(job: &Job, unit: Unit, found: &Findings) -> Option<&'static str> {
    let (Job { data, property, .. }, model) =
        (job, &job.classifiers[unit.classifier as usize].model);
    let contradicts = |found: &Findings| {
        let both = found.largest_proved().zip(found.smallest_refuted());
        both.is_some_and(|(proved, refuted)| proved.eps >= refuted.eps)
    };
    let is_range = matches!(property, Property::Range(_));
    let is_foreign = |verdict: &Verdict| match verdict {
        Verdict::Error(_) => false,
        Verdict::Bounded(_) => !is_range,
        Verdict::Robust(_) | Verdict::Vulnerable(_) | Verdict::Unknown(..) => is_range,
    };
    let mut verdicts = found.all_attempts().map(|attempt| &attempt.verdict);
    if contradicts(found) || found.on_target.as_deref().is_some_and(contradicts) {
        return Some("it has a proof and a counterexample for the same region");
    }
    match (found.predicted, found.output, property.is_label()) {
        (None, None, _) => verdicts
            .any(|verdict| !matches!(verdict, Verdict::Error(_)))
            .then_some("it has a verdict but no prediction"),
        (Some(class), None, true) if found.on_target.is_none() && !verdicts.any(is_foreign) => {
            (class as usize >= model.classes().len())
                .then_some("its predicted class is not one of the model's")
        }
        (None, Some(output), false) if !verdicts.any(is_foreign) => {
            let label = &data.label_names()[data.label(unit.sample)];
            // Without the second proof, the first would count towards certified accuracy.
            let needs_target = property.is_correct(model, label, output) == Some(true)
                && property.target_band(label).is_some();
            (needs_target && found.on_target.is_none())
                .then_some("it says nothing about its target")
        }
        _ => Some("it is about another property"),
    }
}
