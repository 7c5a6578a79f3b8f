//! The first stage, for a whole batch: predicts every sample, and bisects for the largest radius that the
//! screen proves. It depends on no earlier findings, so a resumed sample gets the same bounds.

use std::ops::Range;

use rayon::prelude::*;
use svmcert_common::rounding::LowerBound;
use svmcert_common::{Attempt, Evaluator, Method, Model, Progress, Proof, Rung, Verdict};

use crate::bound::screen::Screen;
use crate::property::Goal;
use crate::{Query, Supervisor};

/// A sample's goal after the first stage.
#[derive(Debug)]
pub struct Screened<G> {
    pub sample: u32,
    pub goal: G,
    pub progress: Progress,
    /// The bound on each of the goal's scores, at each radius where some score was not proved.
    pub bounds: Vec<(f64, Vec<LowerBound>)>,
    /// The radii that the screen may still prove.
    untried: Range<usize>,
}

/// A sample's own goal, and its [`Goal::on_target`].
pub type Goals<G> = (Screened<G>, Option<Box<Screened<G>>>);

pub fn screen<G: Goal>(
    screen: Option<&dyn Screen>,
    evaluator: &Evaluator,
    query: Query<'_>,
    batch: Vec<(u32, Progress)>,
    supervisor: &dyn Supervisor,
) -> Vec<Goals<G>> {
    let (model, samples) = (evaluator.model(), Vec::from_iter(batch.iter().map(|item| item.0)));
    let start = |((sample, mut progress), goal): ((u32, Progress), G)| {
        let on_target = goal.on_target(model, query, sample);
        let on_target = on_target
            .map(|goal| Screened::new(sample, progress.take_on_target(), goal, query).into());
        (Screened::new(sample, progress, goal, query), on_target)
    };
    let goals = G::of_samples(screen, evaluator, query, &samples);
    let mut batch: Vec<Goals<G>> = batch.into_iter().zip(goals).map(start).collect();
    let Some(screen) = screen.filter(|_| query.settings.method != Method::Subgradient) else {
        return batch;
    };
    while !supervisor.should_stop() {
        let all =
            batch.iter_mut().flat_map(|(own, other)| [own].into_iter().chain(other.as_deref_mut()));
        let mut active: Vec<_> = all.filter(|item| !item.untried.is_empty()).collect();
        active.sort_by_key(|item| item.goal.screen_key());
        let groups = active.chunk_by_mut(|a, b| a.goal.screen_key() == b.goal.screen_key());
        let panels: Vec<_> = groups.flat_map(|group| group.chunks_mut(screen.width())).collect();
        if panels.is_empty() {
            break;
        }
        panels.into_par_iter().with_max_len(1).for_each(|panel| {
            let tasks: Vec<_> =
                panel.iter().map(|item| (item.sample, query.radii[item.next(query)])).collect();
            let thresholds: Vec<_> = panel.iter().flat_map(|item| item.goal.thresholds()).collect();
            let scores = panel[0].goal.scores(model);
            let bounds = match thresholds[..] {
                [] => screen.bound_regions(evaluator, &scores, query, &tasks),
                _ => screen.bound_above(evaluator, (&scores, &thresholds), query, &tasks),
            };
            panel.iter_mut().zip(bounds).for_each(|(item, bounds)| item.take(model, bounds, query));
        });
    }
    batch
}

impl<G: Goal> Screened<G> {
    fn new(sample: u32, mut progress: Progress, goal: G, query: Query<'_>) -> Self {
        let upper = goal.record(&mut progress.findings);
        // An explicit box need not hold its sample.
        if query.region.boxes.is_none() {
            progress.findings.upper = upper;
        }
        let untried = 0..goal.screen_key().map_or(0, |_| query.radii.len());
        Self { sample, goal, progress, bounds: Vec::new(), untried }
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

    fn take(&mut self, model: &Model, bounds: Vec<LowerBound>, query: Query<'_>) {
        let (index, findings) = (self.next(query), &mut self.progress.findings);
        let (eps, lower) = (query.radii[index], self.goal.margin(model, &bounds));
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
            findings.record(Attempt {
                eps,
                verdict,
                rung: Rung::Screen,
                lower,
                upper,
                steps: 1,
                certificate: None,
            });
        }
        self.untried.start = index + 1;
    }
}
