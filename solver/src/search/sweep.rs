//! Answers one sample at every radius, by running the tasks that [`RadiusSearch`] chooses.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use svmcert_common::{
    Attempt, Enclosure, Findings, Method, Neighbourhood, Progress, Reason, SavedState, Settings,
    Verdict,
};

use super::batch::Screened;
use super::radii::RadiusSearch;
use super::saved::{self, OpenTask};
use super::subproblem::BoundContext;
use crate::algebra::Algebra;
use crate::algebra::simd::dispatch;
use crate::bound::subgradient;
use crate::domain::Domain;
use crate::objective::SharedModel;
use crate::property::{Goal, Known, Task, TaskInput};
use crate::workspace::Workspace;
use crate::{Query, Supervisor};

pub struct Sweep<'a, G: Goal> {
    model: &'a SharedModel,
    algebra: &'a Algebra,
    query: Query<'a>,
    supervisor: &'a dyn Supervisor,
    screened: &'a Screened<G>,
    /// Makes the sample's whole progress from this goal's.
    complete: &'a dyn Fn(Progress) -> Progress,
    findings: Findings,
    /// The tasks that are under way or that a larger budget could continue, and the proofs of the rest.
    tasks: Vec<OpenTask<G::Task<Neighbourhood>>>,
    scores: OnceCell<Vec<f64>>,
    last_checkpoint: Instant,
}

impl<'a, G: Goal> Sweep<'a, G> {
    pub fn new(
        model: &'a SharedModel,
        algebra: &'a Algebra,
        query: Query<'a>,
        supervisor: &'a dyn Supervisor,
        screened: &'a Screened<G>,
        complete: &'a dyn Fn(Progress) -> Progress,
    ) -> Self {
        let Progress { findings, saved } = &screened.progress;
        let tasks = saved.iter().filter_map(|state| saved::load(state, query.settings)).collect();
        let (findings, scores, last_checkpoint) =
            (findings.clone(), OnceCell::new(), Instant::now());
        Self {
            model,
            algebra,
            query,
            supervisor,
            screened,
            complete,
            findings,
            tasks,
            scores,
            last_checkpoint,
        }
    }

    /// Runs until every radius has an answer, and returns the goal's progress. If the supervisor asks
    /// to stop first, it gets a checkpoint.
    pub fn run(mut self) -> Option<Progress> {
        let radii = self.query.radii;
        while let Some(open) = self.findings.open(radii).pop() {
            let probes = self.tasks.iter().filter(|open| !open.task.is_spent());
            let probes = probes.filter_map(|open| Some((open.eps, open.task.probe()?)));
            let search = RadiusSearch { radii, findings: &self.findings, probes: probes.collect() };
            let (index, probe_only) =
                if G::IS_MONOTONE { search.next(open) } else { (open.end - 1, false) };
            if self.supervisor.should_stop() || !self.work_on(radii[index], probe_only) {
                self.checkpoint();
                return None;
            }
        }
        self.findings.prune();
        self.tasks.retain(|open| !open.task.is_spent());
        Some(Progress { saved: self.saved(), findings: self.findings })
    }

    /// Advances the task at `eps` to its end, or to the end of its probe. Returns false if the
    /// supervisor stopped it.
    fn work_on(&mut self, eps: f64, probe_only: bool) -> bool {
        let Self { model, supervisor, screened: Screened { sample, goal, .. }, .. } = *self;
        let Query { data, region, settings, .. } = self.query;
        let Enclosure { outer, inner } = dispatch!(|_simd| region.enclosure(data, *sample, eps));
        let domain = model.evaluator.prepare_region(outer);
        let context = BoundContext { model, settings, square_norm: domain.square_norm(), domain };
        let point = &data.point(*sample);
        let input = TaskInput {
            context,
            eps,
            inner,
            has_fields: region.fields.is_some(),
            sample: point,
            goal,
            scores: &self.scores,
        };
        let position = self.tasks.iter().position(|open| open.eps == eps && !open.task.is_spent());
        let mut open = position.map_or_else(
            || OpenTask::new(eps, Task::new(&input, &known(self.screened, eps, model))),
            |position| self.tasks.remove(position),
        );
        self.tasks
            .iter()
            .filter(|other| other.eps >= eps)
            .for_each(|other| open.task.inherit(&other.task));
        let slot = self.tasks.len();
        self.tasks.push(open);
        let (OpenTask { spent, elapsed, .. }, start) = (&self.tasks[slot], Instant::now());
        let limit = settings.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let deadline = limit.and_then(|limit| start.checked_add(limit.saturating_sub(*elapsed)));
        let mut work = Workspace { spent: *spent, deadline, ..Workspace::new(self.algebra) };
        while !supervisor.should_stop() {
            if self.last_checkpoint.elapsed() >= supervisor.checkpoint_interval() {
                self.checkpoint();
                self.last_checkpoint = Instant::now();
            }
            let open = &mut self.tasks[slot];
            let attempt = match subgradient::refusal(&model.evaluator, settings) {
                Some(cause) => Some(Attempt::failed(eps, cause)),
                None => open.task.advance(&input, &mut work),
            };
            open.spent = work.spent;
            if let Some(mut attempt) = attempt {
                if settings.certificates && attempt.lacks_certificate() {
                    attempt = certify::<G>(attempt, input, self.algebra, deadline);
                }
                tracing::trace!(
                    eps,
                    verdict = attempt.verdict.name(),
                    work = work.spent.work,
                    "solved"
                );
                self.findings.record(attempt);
                let is_over =
                    |eps| self.findings.answer(eps).is_some_and(|a| !can_continue(a, eps));
                self.tasks
                    .iter_mut()
                    .filter(|t| is_over(t.eps))
                    .for_each(|t| t.task.keep_only_proofs());
                return true;
            }
            if probe_only && open.task.probe().is_some() {
                open.elapsed += start.elapsed();
                return true;
            }
        }
        false
    }

    fn checkpoint(&self) {
        let progress = Progress { findings: self.findings.clone(), saved: self.saved() };
        self.supervisor.checkpoint(self.screened.sample, (self.complete)(progress));
    }

    fn saved(&self) -> Vec<SavedState> {
        self.tasks.iter().map(|open| saved::save(open, self.query.settings)).collect()
    }
}

/// The best bound on each of the goal's scores from the screens at `eps` and above.
fn known(screened: &Screened<impl Goal>, eps: f64, model: &SharedModel) -> Vec<Known> {
    let mut known = vec![Known::NOTHING; screened.goal.scores(model.evaluator.model()).len()];
    for (eps, bounds) in screened.bounds.iter().filter(|(screened, _)| *screened >= eps) {
        for (known, &lower) in known.iter_mut().zip(bounds).filter(|own| *own.1 > own.0.lower) {
            *known = Known { lower, eps: *eps };
        }
    }
    known
}

/// Replaces a proof that has no certificate. The subgradient method's is proved again by the ladder,
/// within the budget. Any other is too large to write.
fn certify<G: Goal>(
    attempt: Attempt,
    input: TaskInput<'_, Neighbourhood, G>,
    algebra: &Algebra,
    deadline: Option<Instant>,
) -> Attempt {
    let asked = *input.context.settings;
    let mut again = attempt.clone();
    if asked.method == Method::Subgradient {
        let settings = &Settings { method: Method::Auto, max_steps: u64::MAX, ..asked };
        let input = TaskInput { context: BoundContext { settings, ..input.context }, ..input };
        let scores = input.goal.scores(input.context.model.evaluator.model()).len();
        let mut task: G::Task<_> = Task::new(&input, &vec![Known::NOTHING; scores]);
        let mut work = Workspace { deadline, ..Workspace::new(algebra) };
        again = loop {
            if let Some(found) = task.advance(&input, &mut work) {
                break found;
            }
        };
    }
    if again.lacks_certificate() {
        return Attempt::failed(attempt.eps, "its certificate would take more than 64 MiB".into());
    }
    match &mut again.verdict {
        Verdict::Robust(_) => return Attempt { certificate: again.certificate, ..attempt },
        Verdict::Unknown(_, tried) => *tried = asked,
        Verdict::Bounded(range) => range.shortfall.iter_mut().for_each(|own| own.1 = asked),
        Verdict::Vulnerable(_) | Verdict::Error(_) => {}
    }
    again
}

/// Whether the task at `eps` could get further with more time.
fn can_continue(answer: &Attempt, eps: f64) -> bool {
    answer.eps == eps
        && matches!(answer.verdict.shortfall(), Some((Reason::Budget | Reason::Timeout, _)))
}
