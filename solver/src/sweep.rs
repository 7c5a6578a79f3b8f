//! Answers one sample at every radius, by running the tasks that [`Search`] chooses.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use svmcert_common::rounding::LowerBound;
use svmcert_common::{Attempt, Enclosure, Evaluator, Findings, Progress, Reason, Verdict};

use crate::claim::Scene;
use crate::search::Search;
use crate::simd::dispatch;
use crate::task::{Subject, Task};
use crate::triage::Screened;
use crate::{Gpu, Query, Supervisor, saved};

pub struct Sweep<'a> {
    evaluator: &'a Evaluator,
    gpu: Option<&'a Arc<Gpu>>,
    query: Query<'a>,
    supervisor: &'a dyn Supervisor,
    screened: &'a Screened,
    findings: Findings,
    /// The tasks that are under way or that a larger budget could continue, by radius.
    tasks: Vec<(f64, Task)>,
    scores: OnceCell<Vec<f64>>,
    last_checkpoint: Instant,
}

impl<'a> Sweep<'a> {
    pub fn new(
        evaluator: &'a Evaluator,
        gpu: Option<&'a Arc<Gpu>>,
        query: Query<'a>,
        supervisor: &'a dyn Supervisor,
        screened: &'a Screened,
    ) -> Self {
        let load = |state| Some((saved::load(state, query.settings)?, state.eps));
        let tasks = screened.progress.saved.iter().filter_map(load).map(|(task, eps)| (eps, task));
        let (findings, last_checkpoint) = (screened.progress.findings.clone(), Instant::now());
        Self {
            evaluator,
            gpu,
            query,
            supervisor,
            screened,
            findings,
            tasks: tasks.collect(),
            scores: OnceCell::new(),
            last_checkpoint,
        }
    }

    /// Runs until every radius has an answer or the supervisor asks to stop, and reports to it.
    pub fn run(mut self) {
        while let Some(open) = self.findings.open(self.query.radii).pop() {
            let probes = self.tasks.iter().filter_map(|(eps, task)| Some((*eps, task.probe()?)));
            let search = Search {
                radii: self.query.radii,
                findings: &self.findings,
                probes: probes.collect(),
            };
            let (index, probe_only) = search.next(open);
            if self.supervisor.should_stop() || !self.work_on(self.query.radii[index], probe_only) {
                return self.supervisor.checkpoint(self.screened.sample, self.progress());
            }
        }
        self.findings.prune();
        self.supervisor.finish(self.screened.sample, self.progress());
    }

    /// Advances the task at `eps` to its end, or to the end of its probe. Returns false if the
    /// supervisor stopped it.
    fn work_on(&mut self, eps: f64, probe_only: bool) -> bool {
        let (Query { data, region, settings, .. }, sample) = (self.query, self.screened.sample);
        let Enclosure { outer, inner } = dispatch!(|_simd| region.enclosure(data, sample, eps));
        let outer = self.evaluator.prepare_box(outer);
        let scene = Scene {
            evaluator: self.evaluator,
            settings,
            outer: &outer,
            square_norm: outer.square_norm(),
        };
        let (point, class) = (data.point(sample), self.screened.class);
        let subject =
            Subject { scene, eps, inner: &inner, sample: &point, scores: &self.scores, class };
        let slot = self.tasks.iter().position(|task| task.0 == eps).unwrap_or(self.tasks.len());
        if slot == self.tasks.len() {
            self.tasks.push((eps, Task::new(subject, &self.known(eps))));
        }
        let limit = settings.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        self.tasks[slot].1.meter.start_clock(limit);
        self.tasks[slot].1.meter.gpu = self.gpu.cloned();
        loop {
            if self.supervisor.should_stop() {
                return false;
            }
            if self.last_checkpoint.elapsed() >= self.supervisor.checkpoint_interval() {
                self.supervisor.checkpoint(sample, self.progress());
                self.last_checkpoint = Instant::now();
            }
            let task = &mut self.tasks[slot].1;
            if let Some(attempt) = task.advance(subject) {
                self.findings.record(attempt);
                let findings = &self.findings;
                self.tasks
                    .retain(|(eps, _)| findings.answer(*eps).is_none_or(|a| can_continue(a, *eps)));
                return true;
            }
            if probe_only && task.probe().is_some() {
                task.meter.stop_clock();
                return true;
            }
        }
    }

    /// The best bound on each own pair from the screens at `eps` and above.
    fn known(&self, eps: f64) -> Vec<LowerBound> {
        let mut known = vec![LowerBound::NONE; self.evaluator.model().classes().len() - 1];
        for (_, bounds) in self.screened.bounds.iter().filter(|(screened, _)| *screened >= eps) {
            known.iter_mut().zip(bounds).for_each(|(known, &bound)| *known = known.max(bound));
        }
        known
    }

    fn progress(&self) -> Progress {
        let saved =
            self.tasks.iter().map(|(eps, task)| saved::save(task, *eps, self.query.settings));
        Progress { findings: self.findings.clone(), saved: saved.collect() }
    }
}

/// Whether the task at `eps` could get further with more time.
fn can_continue(answer: &Attempt, eps: f64) -> bool {
    answer.eps == eps
        && matches!(answer.verdict, Verdict::Unknown(Reason::Budget | Reason::Timeout, _))
}
