//! The first stage, for a whole batch: predicts every sample, and bisects for the largest radius that the
//! screen proves. It depends on no earlier findings, so a resumed sample gets the same bounds.

use std::ops::Range;

use rayon::prelude::*;
use svmcert_common::rounding::LowerBound;
use svmcert_common::{Attempt, Evaluator, Method, Progress, Proof, Rung, Verdict};

use super::frontier::vacuous_bound;
use super::predict::{Prediction, predict};
use crate::bound::screen::Screen;
use crate::property::PairFlip;
use crate::{Query, Supervisor};

/// A sample after the first stage.
#[derive(Debug)]
pub struct Screened {
    pub sample: u32,
    pub prediction: Prediction,
    pub progress: Progress,
    /// The bound on each own pair, at each radius where some pair was not proved.
    pub bounds: Vec<(f64, Vec<LowerBound>)>,
    /// The radii that the screen may still prove.
    untried: Range<usize>,
}

pub fn screen(
    screen: Option<&dyn Screen>,
    evaluator: &Evaluator,
    query: Query<'_>,
    batch: Vec<(u32, Progress)>,
    supervisor: &dyn Supervisor,
) -> Vec<Screened> {
    let samples: Vec<u32> = batch.iter().map(|item| item.0).collect();
    let predictions = predict(screen, evaluator, query.data, &samples);
    let start =
        |((sample, progress), prediction)| Screened::new(sample, progress, prediction, query);
    let mut batch: Vec<Screened> = batch.into_iter().zip(predictions).map(start).collect();
    let Some(screen) = screen.filter(|_| query.settings.method != Method::Subgradient) else {
        return batch;
    };
    batch.sort_by_cached_key(|item| item.prediction.class);
    while !supervisor.should_stop() {
        let mut active: Vec<_> = batch.iter_mut().filter(|item| !item.untried.is_empty()).collect();
        let classes = active.chunk_by_mut(|a, b| a.prediction.class == b.prediction.class);
        let panels: Vec<_> = classes.flat_map(|class| class.chunks_mut(screen.width())).collect();
        if panels.is_empty() {
            break;
        }
        panels.into_par_iter().with_max_len(1).for_each(|panel| {
            let tasks: Vec<_> =
                panel.iter().map(|item| (item.sample, query.radii[item.next(query)])).collect();
            let scores = PairFlip::signed_scores(evaluator.model(), panel[0].prediction.class);
            let bounds = screen.bound_regions(evaluator, &scores, query, &tasks);
            panel.iter_mut().zip(bounds).for_each(|(item, bounds)| item.take(bounds, query));
        });
    }
    batch
}

impl Screened {
    fn new(sample: u32, mut progress: Progress, prediction: Prediction, query: Query<'_>) -> Self {
        progress.findings.predicted = Some(prediction.class as u32);
        // An explicit box need not hold its sample.
        if query.region.boxes.is_none() {
            progress.findings.upper = prediction.upper;
        }
        // No bound can prove a label that the runtime may not give.
        let untried = 0..if prediction.others.is_empty() { query.radii.len() } else { 0 };
        Self { sample, prediction, progress, bounds: Vec::new(), untried }
    }

    /// Whether the screen proved every radius, and no earlier work has to be tidied.
    pub fn is_settled(&self) -> bool {
        let Progress { findings, saved } = &self.progress;
        let is_only_proof =
            matches!(findings.attempts(), [Attempt { verdict: Verdict::Robust(_), .. }]);
        self.untried.is_empty() && self.bounds.is_empty() && is_only_proof && saved.is_empty()
    }

    /// The largest radius first, since a proof there settles everything.
    fn next(&self, query: Query<'_>) -> usize {
        let Range { start, end } = self.untried;
        if end == query.radii.len() { end - 1 } else { start.midpoint(end) }
    }

    fn take(&mut self, bounds: Vec<LowerBound>, query: Query<'_>) {
        let (index, findings) = (self.next(query), &mut self.progress.findings);
        let (eps, lower) =
            (query.radii[index], bounds.iter().copied().fold(vacuous_bound(), LowerBound::min));
        if index + 1 == query.radii.len() && eps >= findings.floor.0 {
            findings.floor = (eps, lower.get());
        }
        let Some(proof) = Proof::new(lower) else {
            self.bounds.push((eps, bounds));
            self.untried.end = index;
            return;
        };
        if findings.answer(eps).is_none() {
            let (verdict, lower, upper) = (Verdict::Robust(proof), lower.get(), f64::INFINITY);
            findings.record(Attempt { eps, verdict, rung: Rung::Screen, lower, upper, steps: 1 });
        }
        self.untried.start = index + 1;
    }
}
