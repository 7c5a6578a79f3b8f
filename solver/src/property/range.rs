//! The range of a regressor's output: what is attained at each end, and a proof just beyond it.
//!
//! A descent finds a low value of the signed score. A subproblem then asks whether the score stays
//! above a threshold that is lower by most of the tolerance. If it finds a point below that, the
//! descent goes on from there and the question is asked again. If the bounds can rise no further,
//! it is asked with more slack, for as long as that could improve on what is proved.
//!
//! Rounding: as in [`super::band`], each bound goes through the output's steps, rounded outward.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use svmcert_common::rounding::LowerBound;
use svmcert_common::{
    Amount, Attained, Attempt, End, Evaluator, Findings, Model, OutputRange, Property, Reason,
    StoredPoint, Verdict,
};

use super::goal::{Goal, Known, Task, TaskInput, limit_reached};
use crate::Query;
use crate::bound::screen::Screen;
use crate::domain::Domain;
use crate::objective::{Condition, name_above};
use crate::search::descent;
use crate::search::predict::outputs;
use crate::search::subproblem::{SearchState, Subproblem};
use crate::workspace::Workspace;

/// The share of the tolerance by which a threshold is lower than the lowest point.
const SLACK: f64 = 0.95;
/// The share that it keeps beyond the runtime's rounding, even if it then misses the tolerance.
const LEAST_SLACK: f64 = 0.25;
/// How many times the runtime's rounding a proof needs, in f64 and in f32. A bound has its own, and
/// loses a share of the runtime's to a common factor.
const ROUNDING_ROOM: [f64; 2] = [64.0, 1.25];
/// How much more slack each question gets after one that could not be answered.
const BACKOFF: f64 = 4.0;
/// The share of the slack and of a bound that is given up, since a checker rounds in its own way.
const CHECKING_ROOM: f64 = 1e-5;

#[derive(Debug)]
pub struct RangeGoal {
    prediction: f64,
    tolerance: Amount,
}

impl Goal for RangeGoal {
    type Task<D: Domain> = RangeTask<D>;

    const IS_MONOTONE: bool = false;

    fn of_samples(
        _: Option<&dyn Screen>,
        evaluator: &Evaluator,
        query: Query<'_>,
        samples: &[u32],
    ) -> Vec<Self> {
        let Property::Range(tolerance) = query.property else {
            unreachable!("the property is a range")
        };
        outputs(evaluator, query.data, samples)
            .map(|own| Self { prediction: own.value, tolerance })
            .collect()
    }

    fn record(&self, findings: &mut Findings) -> f64 {
        findings.output = Some(self.prediction);
        f64::INFINITY
    }

    /// Its thresholds are not known before the descent.
    fn screen_key(&self) -> Option<usize> {
        None
    }

    fn scores(&self, _: &Model) -> Vec<(usize, f64)> {
        Vec::new()
    }

    fn margin(&self, _: &Model, _: &[LowerBound]) -> LowerBound {
        LowerBound::NONE
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RangeTask<D> {
    range: OutputRange,
    /// One for each end, once the task has begun.
    ends: Vec<EndSearch<D>>,
    is_spent: bool,
}

/// The search at one end. Its numbers are signed scores, so that end is their minimum.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct EndSearch<D> {
    end: End,
    /// The lowest prepared point so far, and the score there.
    lowest: (Vec<f64>, f64),
    /// The runtime's rounding of a score.
    margin: f64,
    /// At most the runtime's score throughout the region.
    proved: f64,
    /// For a certificate, the claim behind that. None while it is the open question's.
    claim: Option<Arc<[u8]>>,
    /// The threshold in question, and its subproblem.
    question: Option<(f64, Subproblem<D>)>,
    /// How many questions the bounds could not answer.
    setbacks: i32,
    turns: u64,
    /// Why the search has stopped, in case that leaves it short of the tolerance.
    ending: Option<Reason>,
}

impl<D> EndSearch<D> {
    /// The claim behind what is proved, given the question that is or was last open.
    fn claim_with(&self, question: Option<(f64, &Subproblem<D>)>, eps: f64) -> Option<Arc<[u8]>> {
        self.claim.clone().or_else(|| {
            let (threshold, own) = question.filter(|_| self.proved.is_finite())?;
            own.record.claim(own.lower, eps, vec![name_above(self.end, threshold)])
        })
    }
}

impl<D: Domain> Task<D> for RangeTask<D> {
    type Goal = RangeGoal;

    fn new(_: &TaskInput<'_, D, RangeGoal>, _: &[Known]) -> Self {
        let proved = [f64::NEG_INFINITY, f64::INFINITY];
        let range = OutputRange { proved, attained: [None, None], shortfall: None };
        Self { range, ends: Vec::new(), is_spent: false }
    }

    /// Nothing, so that a range does not depend on which other radii were asked for.
    fn inherit(&mut self, _: &Self) {}

    fn keep_only_proofs(&mut self) {
        (self.range.attained, self.ends, self.is_spent) = ([None, None], Vec::new(), true);
    }

    fn is_spent(&self) -> bool {
        self.is_spent
    }

    fn probe(&self) -> Option<f64> {
        None
    }

    fn advance(
        &mut self,
        input: &TaskInput<'_, D, RangeGoal>,
        work: &mut Workspace<'_>,
    ) -> Option<Attempt> {
        let settings = input.context.settings;
        if self.ends.is_empty() {
            self.begin(input, work);
        }
        let loose =
            self.ends.iter().filter(|own| !self.range.is_tight(own.end, input.goal.tolerance));
        let next = loose.clone().filter(|own| own.ending.is_none()).min_by_key(|own| own.turns);
        let reason = match (next.map(|own| own.end), limit_reached(settings, work)) {
            (None, _) => loose.filter_map(|own| own.ending).next(),
            (Some(_), Some(reason)) => Some(reason),
            (Some(end), None) => {
                self.take_turn(end, input, work);
                return None;
            }
        };
        let shortfall = reason.map(|reason| (reason, *settings));
        let mut range = OutputRange { shortfall, ..self.range.clone() };
        // An attained value is computed here, and may round differently from the runtime's.
        for Attained { value, .. } in range.attained.iter().flatten() {
            range.proved = [range.proved[0].min(*value), range.proved[1].max(*value)];
        }
        let attempt =
            input.attempt(Verdict::Bounded(range.into()), [f64::NEG_INFINITY, f64::INFINITY], work);
        let finite = self.ends.iter().filter(|own| self.range.proved[own.end as usize].is_finite());
        let claim = |own: &EndSearch<D>| {
            own.claim_with(own.question.as_ref().map(|asked| (asked.0, &asked.1)), input.eps)
        };
        Some(input.certified(attempt, finite.map(claim)))
    }
}

impl<D: Domain> RangeTask<D> {
    /// Descends to each end. The tolerance depends on both.
    fn begin(&mut self, input: &TaskInput<'_, D, RangeGoal>, work: &mut Workspace<'_>) {
        let context = &input.context;
        // An explicit box need not hold its sample.
        if input.inner.contains(input.sample) {
            self.attain(input.goal.prediction, input.sample, input);
        }
        for end in End::BOTH {
            let objective = context.objective(&[(&Condition::above(end, 0.0), 1.0)]);
            let lowest =
                descent::minimise(&objective, &context.domain, context.domain.centre(), work);
            self.replay(&lowest.0, input, work);
            let (margin, proved) = (objective.margin(), f64::NEG_INFINITY);
            let (question, ending) = (None, None);
            self.ends.push(EndSearch {
                end,
                lowest,
                margin,
                proved,
                claim: None,
                question,
                setbacks: 0,
                turns: 0,
                ending,
            });
        }
    }

    fn take_turn(
        &mut self,
        end: End,
        input: &TaskInput<'_, D, RangeGoal>,
        work: &mut Workspace<'_>,
    ) {
        let (context, search) = (&input.context, &mut self.ends[end as usize]);
        let model = context.model.evaluator.model();
        let tolerance = input.goal.tolerance.of(self.range.attained_width()) / model.output_gain();
        let rounding = search.margin
            * if model.parts().runtime.is_single() { ROUNDING_ROOM[1] } else { ROUNDING_ROOM[0] };
        let slack = (SLACK * tolerance).max(rounding + LEAST_SLACK * tolerance);
        let ending = if search.setbacks == 0 && rounding > LEAST_SLACK * tolerance {
            Reason::Rounding
        } else {
            Reason::Gap
        };
        let (threshold, mut subproblem) = search.question.take().unwrap_or_else(|| {
            let threshold = search.lowest.1 - slack * BACKOFF.powi(search.setbacks);
            // The descent has done what a first, quick turn is for.
            (threshold, Subproblem { turns: 1, ..Subproblem::new(1, LowerBound::NONE) })
        });
        if !threshold.is_finite() || threshold <= search.proved {
            search.ending = Some(if threshold.is_finite() { ending } else { Reason::Rounding });
            return;
        }

        search.turns += 1;
        subproblem.advance(&[Condition::above(end, threshold)], context, work);
        let lower = subproblem.lower.get();
        let proved = (threshold + lower - CHECKING_ROOM * (slack + lower.abs())).next_down();
        if proved > search.proved {
            (search.proved, search.claim) = (proved, None);
        }
        if context.settings.certificates && !subproblem.is_open(context.settings) {
            search.claim = search.claim_with(Some((threshold, &subproblem)), input.eps);
        }
        self.range.proved[end as usize] = model.output_end(end, end.sign() * search.proved);
        // A point that gains little is not worth a descent.
        let is_violated = matches!(subproblem.state, SearchState::Violated);
        let is_lower =
            |low: &(_, f64)| is_violated || threshold + low.1 < search.lowest.1 - 0.1 * slack;
        let lower = subproblem.lowest.clone().filter(is_lower).map(|(start, value)| {
            let objective = context.objective(&[(&Condition::above(end, 0.0), 1.0)]);
            let (point, score) = descent::minimise(&objective, &context.domain, start, work);
            // The subproblem's value counts too, so that the next threshold is always lower.
            search.lowest = (point.clone(), score.min(threshold + value));
            point
        });
        match subproblem.state {
            _ if subproblem.is_open(context.settings) => {
                search.question = Some((threshold, subproblem))
            }
            SearchState::Violated => {}
            SearchState::Stuck => search.setbacks += 1,
            SearchState::Proved => search.ending = Some(ending),
            SearchState::Overflowing => search.ending = Some(Reason::Rounding),
            SearchState::New | SearchState::Branching(_) | SearchState::Ascending(_) => {
                search.ending = Some(Reason::Budget);
            }
        }
        lower.inspect(|point| self.replay(point, input, work));
    }

    /// Runs the model on the point of the region that a prepared point stands for.
    fn replay(
        &mut self,
        prepared: &[f64],
        input: &TaskInput<'_, D, RangeGoal>,
        work: &mut Workspace<'_>,
    ) {
        let (evaluator, point) = (&input.context.model.evaluator, input.restore(prepared));
        work.charge(evaluator.vectors().entries());
        if input.inner.contains(&point) {
            self.attain(evaluator.output(&point).value, &point, input);
        }
    }

    fn attain(&mut self, value: f64, point: &[f64], input: &TaskInput<'_, D, RangeGoal>) {
        for end in End::BOTH.into_iter().filter(|_| value.is_finite()) {
            if self.range.attained(end).is_none_or(|best| end.sign() * (value - best) < 0.0) {
                let point = StoredPoint::near(input.sample, point.to_vec());
                self.range.attained[end as usize] = Some(Attained { value, point });
            }
        }
    }
}
