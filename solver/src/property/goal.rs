//! What every property gives the search: a goal for each sample, and a task for each radius.

use std::cell::OnceCell;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use svmcert_certificate::Condition;
use svmcert_common::rounding::LowerBound;
use svmcert_common::{
    Attempt, Counterexample, Evaluator, Findings, Method, Model, Neighbourhood, Reason, Rung,
    Settings, Verdict,
};

use crate::Query;
use crate::bound::screen::Screen;
use crate::domain::Domain;
use crate::search::fewest_fields::fewest_fields;
use crate::search::record::{self, Record};
use crate::search::sparsify::sparsify;
use crate::search::subproblem::{BoundContext, SearchState, Subproblem};
use crate::workspace::Workspace;

/// Work units in one unit of the budget.
const BUDGET_UNIT: f64 = 1e9;

/// A property as it applies to one sample, which follows from the model's prediction for it.
pub trait Goal: Sized + Send + Sync {
    type Task<D: Domain>: Task<D, Goal = Self>;

    /// Whether an answer at one radius says something about the others.
    const IS_MONOTONE: bool = true;

    /// The goal of each sample, on the current rayon pool.
    fn of_samples(
        screen: Option<&dyn Screen>,
        evaluator: &Evaluator,
        query: Query<'_>,
        samples: &[u32],
    ) -> Vec<Self>;

    /// A second goal, if the sample's certified accuracy does not follow from this one.
    fn on_target(&self, _model: &Model, _query: Query<'_>, _sample: u32) -> Option<Self> {
        None
    }

    /// Records the prediction. Returns an upper bound on the deciding score at the sample.
    fn record(&self, findings: &mut Findings) -> f64;

    /// None if the screen cannot prove it. Goals with the same key have the same [`Self::scores`].
    fn screen_key(&self) -> Option<usize>;

    /// Signed scores that prove the goal by all staying above their thresholds.
    fn scores(&self, model: &Model) -> Vec<(usize, f64)>;

    /// Those thresholds, or none if all are zero.
    fn thresholds(&self) -> Vec<f64> {
        Vec::new()
    }

    /// A bound on the deciding score, from one on how far above its threshold each score stays.
    fn margin(&self, model: &Model, bounds: &[LowerBound]) -> LowerBound;
}

/// The screen's bound on one score, and the radius at which it found that.
#[derive(Debug, Clone, Copy)]
pub struct Known {
    pub lower: LowerBound,
    pub eps: f64,
}

impl Known {
    pub const NOTHING: Self = Self { lower: LowerBound::NONE, eps: 0.0 };

    /// A subproblem about one condition that starts from this bound.
    pub fn start<D: Domain>(self, condition: Condition, settings: &Settings) -> Subproblem<D> {
        let mut subproblem = Subproblem::new(1, self.lower);
        if settings.certificates && self.lower != LowerBound::NONE {
            subproblem.record = Record::of_screen(self.lower, self.eps, condition);
        }
        subproblem
    }
}

/// One (sample, ε) task: a value that advances in turns and can be saved between any two. Every
/// choice depends on the saved state alone, so a resumed task repeats an uninterrupted one bit for bit.
pub trait Task<D>: Serialize + DeserializeOwned {
    type Goal;

    /// Starts from a bound on each of [`Goal::scores`].
    fn new(input: &TaskInput<'_, D, Self::Goal>, known: &[Known]) -> Self;

    /// Takes over what a task on a larger region of the same sample has proved.
    fn inherit(&mut self, larger: &Self);

    /// Drops all but the proofs, once the task has its verdict.
    fn keep_only_proofs(&mut self);

    /// Whether [`Self::keep_only_proofs`] has left nothing to continue.
    fn is_spent(&self) -> bool;

    /// The least deciding score seen, once the first attacks are over. What follows may be expensive.
    fn probe(&self) -> Option<f64>;

    /// Takes one turn, and returns the result if there is one.
    fn advance(
        &mut self,
        input: &TaskInput<'_, D, Self::Goal>,
        work: &mut Workspace<'_>,
    ) -> Option<Attempt>;
}

/// What a task is about. It is derived from the inputs, so it is not saved.
pub struct TaskInput<'a, D, G> {
    pub context: BoundContext<'a, D>,
    pub eps: f64,
    /// Lies in the region, in the sample's own features.
    pub inner: Neighbourhood,
    /// Whether that is a table's, whose fields are counted in a counterexample.
    pub has_fields: bool,
    pub sample: &'a [f64],
    pub goal: &'a G,
    /// Each pair's score at the sample, which its tasks share once one has needed them.
    pub scores: &'a OnceCell<Vec<f64>>,
}

impl<D: Domain, G> TaskInput<'_, D, G> {
    /// The point of the region whose prepared point is about `prepared`.
    pub fn restore(&self, prepared: &[f64]) -> Vec<f64> {
        let mut point = self.context.model.evaluator.restore(prepared.to_vec(), self.sample);
        self.context.domain.restore_groups(prepared, &mut point);
        self.inner.clamp(&mut point);
        point
    }

    /// Whether a subproblem stopped at a point that no point of the region is prepared to, as where
    /// a scaler comes before a `Normalizer`.
    pub fn is_unreachable(&self, subproblem: &Subproblem<D>) -> bool {
        let (SearchState::Violated, Some((lowest, _))) = (&subproblem.state, &subproblem.lowest)
        else {
            return false;
        };
        let distance = |point: &[f64]| -> f64 {
            let prepared = self.context.model.evaluator.prepare(point).point;
            prepared.iter().zip(lowest).map(|(a, b)| (a - b).abs()).sum()
        };
        let size: f64 = lowest.iter().map(|x| x.abs()).sum();
        distance(&self.restore(lowest)) > 0.01 * distance(self.sample) + 1e-5 * size
    }

    /// See [`sparsify`] and [`fewest_fields`].
    pub fn sparsify(
        &self,
        found: Counterexample,
        overshoots: impl Iterator<Item = (usize, f64)>,
        replay: impl Fn(&[f64]) -> Option<Counterexample>,
    ) -> Counterexample {
        let evaluator = &self.context.model.evaluator;
        if self.has_fields {
            return fewest_fields(found, (evaluator, self.sample), overshoots.map(|o| o.0), replay);
        }
        sparsify(found, (evaluator, &self.inner, self.sample), overshoots, replay)
    }

    /// The attempt with a certificate of these claims, if it is a proof and one is wanted.
    pub fn certified(
        &self,
        attempt: Attempt,
        claims: impl Iterator<Item = Option<Arc<[u8]>>>,
    ) -> Attempt {
        let is_wanted = self.context.settings.certificates && attempt.is_proof();
        Attempt { certificate: is_wanted.then(|| record::certificate(claims)).flatten(), ..attempt }
    }

    /// A task's result, with bounds on its deciding score.
    pub fn attempt(
        &self,
        verdict: Verdict,
        [lower, upper]: [f64; 2],
        work: &Workspace<'_>,
    ) -> Attempt {
        let mut rung = work.spent.rung;
        if rung == Rung::Attack && !matches!(verdict, Verdict::Vulnerable(_)) {
            rung = Rung::FirstOrder;
        }
        Attempt {
            eps: self.eps,
            verdict,
            rung,
            lower,
            upper,
            steps: work.spent.steps,
            certificate: None,
        }
    }
}

pub fn limit_reached(settings: &Settings, work: &Workspace<'_>) -> Option<Reason> {
    let over_budget = settings.method != Method::Subgradient
        && (work.spent.work as f64 >= settings.budget * BUDGET_UNIT
            || work.spent.steps >= settings.max_steps);
    if work.timed_out() { Some(Reason::Timeout) } else { over_budget.then_some(Reason::Budget) }
}
