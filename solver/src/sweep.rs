//! Answers one sample at every radius, with as few tasks as it can.
//!
//! Attacks are cheap and proofs are dear. So quick probes bisect for the smallest radius with a
//! counterexample, and the full ladder runs just below it, where one proof settles all the rest.
//! Each time that fails, the next try is further down.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use svmcert_common::rounding::LowerBound;
use svmcert_common::{Attempt, Enclosure, Evaluator, Findings, Progress, Reason, Rung, Verdict};

use crate::claim::Scene;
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
            last_checkpoint,
        }
    }

    /// Runs until every radius has an answer or the supervisor asks to stop, and reports to it.
    pub fn run(mut self) {
        while let Some(open) = self.findings.open(self.query.radii).pop() {
            let (index, probe_only) = self.choose(open);
            if self.supervisor.should_stop() || !self.work_on(self.query.radii[index], probe_only) {
                return self.supervisor.checkpoint(self.screened.sample, self.progress());
            }
        }
        self.findings.prune();
        self.supervisor.finish(self.screened.sample, self.progress());
    }

    /// The next radius among the open ones, and whether only to probe it.
    fn choose(&self, open: Range<usize>) -> (usize, bool) {
        let radii = &self.query.radii[..];
        let is_setback = |attempt: &&Attempt| match attempt.verdict {
            Verdict::Robust(_) => false,
            Verdict::Vulnerable(_) => attempt.rung > Rung::Attack,
            Verdict::Unknown(..) | Verdict::Error(_) => true,
        };
        let setbacks = self.findings.attempts().iter().filter(is_setback).count() as u32;
        if setbacks > 0 {
            let stride = 4_usize.saturating_pow(setbacks - 1).min(open.len().div_ceil(2));
            let is_above =
                self.findings.answer(radii[open.start.max(1) - 1]).is_some_and(|a| is_setback(&a));
            return (if is_above { open.start + stride - 1 } else { open.end - stride }, false);
        }
        let probed = self.tasks.iter().filter(|(_, task)| task.is_probed());
        let probed =
            probed.filter_map(|(eps, _)| radii.binary_search_by(|r| r.total_cmp(eps)).ok());
        match probed.filter(|index| open.contains(index)).max() {
            Some(highest) if highest + 1 == open.end => (highest, false),
            highest => (highest.map_or(open.start, |highest| highest + 1).midpoint(open.end), true),
        }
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
        let subject = Subject { scene, eps, inner: &inner, sample: &point, class };
        let slot = self.tasks.iter().position(|task| task.0 == eps).unwrap_or_else(|| {
            self.tasks.push((eps, Task::new(subject, &self.known(eps))));
            self.tasks.len() - 1
        });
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
            if probe_only && task.is_probed() {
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
