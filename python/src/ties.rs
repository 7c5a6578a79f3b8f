//! Samples so near a boundary that the order of the estimator's arithmetic decides their label.
//!
//! No proof covers such a sample, and only the estimator can say what its label is.

use std::sync::Arc;

use pyo3::prelude::*;
use svmcert_common::{Attempt, Counterexample, Evaluator, Findings, Job, Reason, Verdict};

/// With the pairs' rounding errors, at least the deciding score of a sample whose label is in doubt.
const TIE_BREAK_RESOLUTION: f64 = 1e-6;

/// Asks the estimator for those samples' labels.
#[derive(Debug)]
pub struct Ties {
    job: Job,
    evaluator: Evaluator,
    /// Gives the estimator's class for a row.
    predict: Py<PyAny>,
}

impl Ties {
    pub fn new(job: &Job, predict: Py<PyAny>) -> Self {
        let evaluator = Evaluator::new(Arc::clone(&job.classifiers[0].model), job.data.features());
        Self { job: job.clone(), evaluator, predict }
    }

    /// Makes a sample's findings about the label that the estimator gives it.
    pub fn settle(&self, sample: u32, findings: &mut Findings) -> PyResult<()> {
        let is_unproved = findings.predicted.is_some() && findings.largest_proved().is_none();
        if !(is_unproved && self.is_near_boundary(sample, findings.upper)) {
            return Ok(());
        }
        let class: u32 = Python::attach(|py| self.predict.call1(py, (sample,))?.extract(py))?;
        if findings.predicted != Some(class) {
            *findings = self.relabelled(sample, findings, class);
        }
        Ok(())
    }

    fn is_near_boundary(&self, sample: u32, deciding_score: f64) -> bool {
        let point = self.job.data.point(sample);
        let square_norm = self.evaluator.prepare(&point).square_norm;
        let error = |pair| self.evaluator.tolerance(pair, square_norm).get();
        let errors: f64 = (0..self.evaluator.pairs().len()).map(error).sum();
        deciding_score <= 8.0 * errors + TIE_BREAK_RESOLUTION
    }

    /// Drops the bounds, which were about another class, and replays the counterexample.
    fn relabelled(&self, sample: u32, findings: &Findings, class: u32) -> Findings {
        let Job { data, region, radii, settings, .. } = &self.job;
        let unknown = Verdict::Unknown(Reason::Gap, *settings);
        let mut relabelled = Findings::default();
        relabelled.predicted = Some(class);
        for attempt in findings.attempts() {
            let restated = |eps, verdict| {
                let (lower, upper) = (f64::NEG_INFINITY, f64::INFINITY);
                Attempt { eps, verdict, lower, upper, ..*attempt }
            };
            let Verdict::Vulnerable(found) = &attempt.verdict else {
                relabelled.record(restated(attempt.eps, attempt.verdict.clone()));
                continue;
            };
            // If it has the estimator's label, its mirror image is likely across the boundary.
            let (inner, centre) = (region.inner(data, sample, attempt.eps), data.point(sample));
            let mut mirrored: Vec<f64> =
                centre.iter().zip(found.point()).map(|(centre, x)| 2.0 * centre - x).collect();
            inner.clamp(&mut mirrored);
            let replay =
                |point| Counterexample::replay(&self.evaluator, &inner, class as usize, point)?.1;
            if let Some(found) = replay(found.point()).or_else(|| replay(&mirrored)) {
                relabelled.record(restated(attempt.eps, Verdict::Vulnerable(found)));
                break;
            }
            for eps in [attempt.eps, radii[radii.len() - 1]] {
                relabelled.record(restated(eps, unknown.clone()));
            }
        }
        relabelled
    }
}
