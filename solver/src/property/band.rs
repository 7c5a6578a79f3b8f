//! That a regressor's output stays in a band: on one side of a threshold, or near a number.
//!
//! Each limit of the band becomes a threshold on the score, and has one subproblem. The deciding
//! score is the output's distance inside the nearer limit.
//!
//! Rounding: a subproblem bounds the runtime's score. That bound goes through the output's steps,
//! rounded outward, and only a result inside the limit is a proof. So the thresholds are not trusted.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::{
    Attempt, Band, Counterexample, End, Evaluator, Findings, Model, Output, Proof, Reason, Verdict,
};

use super::goal::{Goal, Known, Task, TaskInput, limit_reached};
use crate::Query;
use crate::bound::screen::Screen;
use crate::domain::Domain;
use crate::objective::{Condition, name_above};
use crate::search::descent;
use crate::search::frontier::vacuous_bound;
use crate::search::predict::outputs;
use crate::search::subproblem::{SearchState, Subproblem};
use crate::workspace::Workspace;

/// Once one side cannot be proved, the turns in which the other may still find a counterexample.
const LAST_TURNS: u64 = 8;

#[derive(Debug)]
pub struct BandGoal {
    prediction: Output,
    band: Band,
    /// Each end that has a limit, and the threshold on its signed score.
    sides: Vec<(End, f64)>,
}

impl BandGoal {
    fn new(model: &Model, prediction: Output, band: Band) -> Self {
        let side = |end: End| {
            let limit = band.inner[end as usize];
            limit.is_finite().then(|| (end, end.sign() * model.score_inside(end, limit)))
        };
        Self { prediction, band, sides: End::BOTH.into_iter().filter_map(side).collect() }
    }
}

impl Goal for BandGoal {
    type Task<D: Domain> = BandTask<D>;

    fn of_samples(
        _: Option<&dyn Screen>,
        evaluator: &Evaluator,
        query: Query<'_>,
        samples: &[u32],
    ) -> Vec<Self> {
        let goal = |prediction| {
            let band = query.property.band(prediction).expect("the property has a band");
            Self::new(evaluator.model(), prediction, band)
        };
        outputs(evaluator, query.data, samples).map(goal).collect()
    }

    fn on_target(
        &self,
        model: &Model,
        Query { data, property, .. }: Query<'_>,
        sample: u32,
    ) -> Option<Self> {
        let label = &data.label_names()[data.label(sample)];
        let band = property.target_band(label)?;
        let is_correct = property.is_correct(model, label, self.prediction.value)?;
        is_correct.then(|| Self::new(model, self.prediction, band))
    }

    fn record(&self, findings: &mut Findings) -> f64 {
        findings.output = Some(self.prediction.value);
        self.band.margin_ceiling(self.prediction)
    }

    fn screen_key(&self) -> Option<usize> {
        Some(self.sides.iter().map(|&(end, _)| 1 << end as usize).sum())
    }

    fn scores(&self, _: &Model) -> Vec<(usize, f64)> {
        self.sides.iter().map(|(end, _)| (0, end.sign())).collect()
    }

    fn thresholds(&self) -> Vec<f64> {
        self.sides.iter().map(|side| side.1).collect()
    }

    fn margin(&self, model: &Model, bounds: &[LowerBound]) -> LowerBound {
        let inside = |(&(end, threshold), bound): (&(End, f64), &LowerBound)| {
            let output = model.output_end(end, end.sign() * (threshold + bound.get()));
            let margin = end.sign() * (output - self.band.inner[end as usize]);
            LowerBound::new(margin, ErrorBound::double(1, margin.abs()))
        };
        self.sides.iter().zip(bounds).map(inside).fold(vacuous_bound(), LowerBound::min)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BandTask<D> {
    /// One for each of the goal's sides.
    sides: Vec<Subproblem<D>>,
    upper: f64,
    /// The output's units in one of the score's.
    gain: f64,
    is_spent: bool,
}

impl<D: Domain> Task<D> for BandTask<D> {
    type Goal = BandGoal;

    fn new(input: &TaskInput<'_, D, BandGoal>, known: &[Known]) -> Self {
        let start = |(known, &(end, threshold)): (&Known, _)| {
            known.start(name_above(end, threshold), input.context.settings)
        };
        let sides = known.iter().zip(&input.goal.sides).map(start).collect();
        let gain = input.context.model.evaluator.model().output_gain();
        Self { sides, upper: f64::INFINITY, gain, is_spent: false }
    }

    fn inherit(&mut self, larger: &Self) {
        for (own, larger) in self.sides.iter_mut().zip(&larger.sides) {
            if larger.lower.is_positive() && !own.lower.is_positive() {
                *own = larger.restarted(1);
            }
        }
    }

    fn keep_only_proofs(&mut self) {
        self.sides.iter_mut().for_each(|side| *side = side.restarted(1));
        self.is_spent = true;
    }

    fn is_spent(&self) -> bool {
        self.is_spent
    }

    fn probe(&self) -> Option<f64> {
        let is_probed = self.sides.iter().all(|side| !matches!(side.state, SearchState::New));
        let least = self.sides.iter().map(Subproblem::least_seen).fold(f64::INFINITY, f64::min);
        is_probed.then_some(self.gain * least)
    }

    fn advance(
        &mut self,
        input: &TaskInput<'_, D, BandGoal>,
        work: &mut Workspace<'_>,
    ) -> Option<Attempt> {
        let (evaluator, settings) = (&input.context.model.evaluator, input.context.settings);
        let is_lost = |side: &Subproblem<D>| !side.is_open(settings) && !side.lower.is_positive();
        let turns = if self.sides.iter().any(is_lost) { LAST_TURNS } else { u64::MAX };
        let open = (0..self.sides.len()).filter(|&at| {
            input.goal.band != Band::UNKNOWN
                && self.sides[at].is_open(settings)
                && self.sides[at].turns < turns
        });
        // Of two that have had as many turns, the one with the lower bound is the likelier to fail.
        let priority = |&at: &usize| (self.sides[at].turns, self.sides[at].lower);
        let next =
            open.min_by(|a, b| priority(a).partial_cmp(&priority(b)).expect("no bound is NaN"));
        let verdict = match (next, limit_reached(settings, work)) {
            (None, _) => Verdict::Unknown(self.cause(input), *settings),
            (Some(_), Some(reason)) => Verdict::Unknown(reason, *settings),
            (Some(at), None) => Verdict::Vulnerable(self.take_turn(at, input, work)?),
        };
        let bounds: Vec<_> = self.sides.iter().map(|side| side.lower).collect();
        let lower = input.goal.margin(evaluator.model(), &bounds);
        let verdict = match (verdict, Proof::new(lower)) {
            (Verdict::Unknown(..), Some(proof)) => Verdict::Robust(proof),
            (unknown @ Verdict::Unknown(..), None) => {
                let lowest: Vec<_> =
                    self.sides.iter().filter_map(|side| side.lowest.clone()).collect();
                let found = lowest.iter().find_map(|(point, _)| self.replay(point, input));
                found.map_or(unknown, Verdict::Vulnerable)
            }
            (verdict, _) => verdict,
        };
        let claim = |(side, &(end, threshold)): (&Subproblem<D>, _)| {
            side.record.claim(side.lower, input.eps, vec![name_above(end, threshold)])
        };
        let claims = self.sides.iter().zip(&input.goal.sides).map(claim);
        Some(input.certified(input.attempt(verdict, [lower.get(), self.upper], work), claims))
    }
}

impl<D: Domain> BandTask<D> {
    /// Advances one side, and returns any counterexample that it finds.
    fn take_turn(
        &mut self,
        at: usize,
        input: &TaskInput<'_, D, BandGoal>,
        work: &mut Workspace<'_>,
    ) -> Option<Counterexample> {
        let (context, (end, threshold)) = (&input.context, input.goal.sides[at]);
        let (condition, side) = (Condition::above(end, threshold), &mut self.sides[at]);
        side.advance(std::slice::from_ref(&condition), context, work);
        if context.settings.certificates && side.lower.is_positive() {
            side.record.seal(side.lower, input.eps, vec![name_above(end, threshold)]);
        }
        let (point, _) =
            side.lowest.clone().filter(|_| matches!(side.state, SearchState::Violated))?;
        work.charge(context.model.evaluator.vectors().entries());
        self.replay(&point, input).or_else(|| {
            // The attack stops just past the inner limit, and a counterexample must pass the outer.
            let objective = context.objective(&[(&condition, 1.0)]);
            self.replay(&descent::minimise(&objective, &context.domain, point, work).0, input)
        })
    }

    fn replay(
        &mut self,
        prepared: &[f64],
        input: &TaskInput<'_, D, BandGoal>,
    ) -> Option<Counterexample> {
        let evaluator = &input.context.model.evaluator;
        let check = |point: &[f64]| {
            Counterexample::replay_output(evaluator, &input.inner, &input.goal.band, point)
        };
        let point = input.restore(prepared);
        let (margin, found) = check(&point)?;
        self.upper = self.upper.min(margin);
        let overshoots = input.goal.sides.iter().filter_map(|&(end, threshold)| {
            let excess = end.sign() * evaluator.output(&point).score - threshold;
            (excess <= 0.0).then_some((0, end.sign() * excess))
        });
        Some(input.sparsify(found?, overshoots, |point| check(point)?.1))
    }

    /// Why a side can be neither proved nor refuted.
    fn cause(&self, input: &TaskInput<'_, D, BandGoal>) -> Reason {
        let has = |is_wanted: fn(&SearchState<D>) -> bool| {
            self.sides.iter().any(|side| is_wanted(&side.state))
        };
        if has(|state| matches!(state, SearchState::Ascending(_))) {
            Reason::Budget
        } else if has(|state| matches!(state, SearchState::Stuck))
            || self.sides.iter().any(|side| input.is_unreachable(side))
        {
            Reason::Gap
        } else {
            Reason::Rounding
        }
    }
}
