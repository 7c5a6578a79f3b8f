//! That a classifier's label stays the same.
//!
//! The task keeps a subproblem for each set of flips that it tries to rule out. It starts with each
//! of the predicted class's own pairs. Where that is not enough it asks for a pattern that the
//! proofs so far leave open, and works on the part of it that has had the fewest turns.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use svmcert_common::rounding::LowerBound;
use svmcert_common::{
    Attempt, Counterexample, Evaluator, Findings, Method, Model, Proof, Reason, Rule, Settings,
    Verdict,
};

use super::goal::{Goal, Known, Task, TaskInput, limit_reached};
use super::patterns::{Excluded, OutOfEffort};
use super::votes::{self, PairFlip, WinCondition};
use crate::Query;
use crate::bound::ladder::{Effort, Ladder};
use crate::bound::screen::Screen;
use crate::domain::Domain;
use crate::objective::Condition;
use crate::search::frontier::vacuous_bound;
use crate::search::predict::{Prediction, predict};
use crate::search::subproblem::{BoundContext, SearchState, Subproblem};
use crate::workspace::Workspace;

/// The turns that an own pair gets before anything else is tried: one quick, and one full.
const HEAD_START: u64 = 2;
/// Once no proof is possible, the work after which only first attacks are still made.
const HOPELESS_TASK_WORK: u64 = 20_000_000;
/// The most sets of flips tried in one search for patterns.
const PATTERN_EFFORT: usize = 200_000;

impl Goal for Prediction {
    type Task<D: Domain> = LabelTask<D>;

    fn of_samples(
        screen: Option<&dyn Screen>,
        evaluator: &Evaluator,
        query: Query<'_>,
        samples: &[u32],
    ) -> Vec<Self> {
        predict(screen, evaluator, query.data, samples)
    }

    fn record(&self, findings: &mut Findings) -> f64 {
        findings.predicted = Some(self.class as u32);
        self.upper
    }

    /// No bound can prove a label that the runtime may not give.
    fn screen_key(&self) -> Option<usize> {
        self.others.is_empty().then_some(self.class)
    }

    fn scores(&self, model: &Model) -> Vec<(usize, f64)> {
        PairFlip::signed_scores(model, self.class)
    }

    fn margin(&self, _: &Model, bounds: &[LowerBound]) -> LowerBound {
        bounds.iter().copied().fold(vacuous_bound(), LowerBound::min)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LabelTask<D> {
    /// Each sorted set of flips, with its subproblem. The predicted class's own pairs come first.
    parts: Vec<(Vec<PairFlip>, Subproblem<D>)>,
    own_pairs: usize,
    /// For some classes, at least the size of the sum of their scores in the region.
    sum_sizes: Vec<(usize, f64)>,
    upper: f64,
}

/// The turns that a subproblem has had, and its least value. The smallest pair goes first.
type Priority = (u64, f64);

enum Next {
    Advance(usize),
    Done(Verdict),
}

/// What the proofs so far leave open.
enum OpenPatterns {
    None,
    /// Patterns that no open subproblem could rule out.
    Stuck,
    /// The part of a pattern that has had the fewest turns.
    Part(Vec<PairFlip>),
}

impl<D: Domain> Task<D> for LabelTask<D> {
    type Goal = Prediction;

    fn new(input: &TaskInput<'_, D, Prediction>, known: &[Known]) -> Self {
        let own = PairFlip::losses(input.context.model.evaluator.model(), input.goal.class);
        let mut parts: Vec<_> = own
            .zip(known)
            .map(|(flip, known)| (vec![flip], known.start(flip.name(), input.context.settings)))
            .collect();
        parts.sort_by(|a, b| a.1.lower.get().total_cmp(&b.1.lower.get()));
        Self { own_pairs: parts.len(), parts, sum_sizes: Vec::new(), upper: f64::INFINITY }
    }

    fn inherit(&mut self, larger: &Self) {
        for (flips, proved) in larger.parts.iter().filter(|part| part.1.lower.is_positive()) {
            let copy = || proved.restarted(flips.len());
            match self.parts.iter_mut().find(|part| part.0 == *flips) {
                Some((_, own)) if own.lower.is_positive() => {}
                Some((_, own)) => *own = copy(),
                None => self.parts.push((flips.clone(), copy())),
            }
        }
    }

    fn keep_only_proofs(&mut self) {
        self.parts.retain(|part| part.1.lower.is_positive());
        self.parts.iter_mut().for_each(|part| part.1.lowest = None);
        self.own_pairs = 0;
    }

    fn is_spent(&self) -> bool {
        self.own_pairs == 0
    }

    fn probe(&self) -> Option<f64> {
        let is_probed = self.own().all(|own| !matches!(own.state, SearchState::New));
        is_probed.then(|| self.own().map(Subproblem::least_seen).fold(f64::INFINITY, f64::min))
    }

    fn advance(
        &mut self,
        input: &TaskInput<'_, D, Prediction>,
        work: &mut Workspace<'_>,
    ) -> Option<Attempt> {
        let (evaluator, settings) = (&input.context.model.evaluator, input.context.settings);
        // With no own pairs left, every one of them would count as proved.
        assert_eq!(self.own_pairs + 1, evaluator.model().classes().len(), "the task has ended");
        // Choosing a turn that is not taken costs nothing, so a larger budget resumes exactly.
        let (limit, spent) = (limit_reached(settings, work), work.spent);
        let verdict = match (self.next(input, work), limit) {
            (Next::Done(verdict), _) => verdict,
            (Next::Advance(_), Some(reason)) => {
                work.spent = spent;
                Verdict::Unknown(reason, *settings)
            }
            (Next::Advance(index), None) => {
                let flips = self.parts[index].0.clone();
                let conditions: Vec<_> =
                    flips.iter().map(|&f| self.condition(f, input, work)).collect();
                let exhausted = flips.iter().map(|&flip| self.is_exhausted(flip)).collect();
                let (flips, subproblem) = &mut self.parts[index];
                subproblem.exhausted = exhausted;
                subproblem.advance(&conditions, &input.context, work);
                if subproblem.lower.is_positive() {
                    if settings.certificates {
                        let names = flips.iter().map(|flip| flip.name()).collect();
                        subproblem.record.seal(subproblem.lower, input.eps, names);
                    }
                    let mut used = subproblem.used.iter();
                    flips.retain(|_| used.next() == Some(&true));
                }
                let violated =
                    matches!(subproblem.state, SearchState::Violated).then_some(subproblem);
                let (upper, counterexample) = replay(violated?, input)?;
                self.upper = self.upper.min(upper);
                work.charge(evaluator.vectors().entries());
                Verdict::Vulnerable(counterexample?)
            }
        };
        Some(self.report(verdict, input, work))
    }
}

impl<D: Domain> LabelTask<D> {
    fn own(&self) -> impl Iterator<Item = &Subproblem<D>> + Clone {
        self.parts[..self.own_pairs].iter().map(|part| &part.1)
    }

    fn has(&self, is_wanted: impl Fn(&SearchState<D>) -> bool) -> bool {
        self.parts.iter().any(|part| is_wanted(&part.1.state))
    }

    /// Whether a flip's own subproblem gave up without branching.
    fn is_exhausted(&self, flip: PairFlip) -> bool {
        let gave_up = |own: &Subproblem<D>| {
            matches!(own.state, SearchState::Stuck) && own.turns == HEAD_START
        };
        self.parts.iter().any(|(flips, own)| flips[..] == [flip] && gave_up(own))
    }

    /// What must hold for a flip not to happen.
    fn condition(
        &mut self,
        flip: PairFlip,
        input: &TaskInput<'_, D, Prediction>,
        work: &mut Workspace<'_>,
    ) -> Condition {
        let model = input.context.model.evaluator.model();
        let mut condition = Condition::positive(flip.terms(model));
        if flip.in_sums {
            let sizes =
                [flip.loser, flip.winner].map(|class| self.sum_size(class, &input.context, work));
            condition.resolution = Rule::tie_resolution(model.classes().len(), sizes[0] + sizes[1]);
        }
        condition
    }

    /// At least the size of the sum of a class's scores, as the runtime computes it.
    fn sum_size(
        &mut self,
        class: usize,
        context: &BoundContext<'_, D>,
        work: &mut Workspace<'_>,
    ) -> f64 {
        if let Some(&(_, size)) = self.sum_sizes.iter().find(|known| known.0 == class) {
            return size;
        }
        let model = context.model.evaluator.model();
        let settings = &Settings { method: Method::FirstOrder, ..*context.settings };
        let [below, above] = [1.0, -1.0].map(|side| {
            let scores = PairFlip::signed_scores(model, class).into_iter();
            let condition =
                Condition::positive(scores.map(|(at, sign)| (at, side * sign)).collect());
            let objective = &context.objective(&[(&condition, 1.0)]);
            let ladder = Ladder { objective, settings, effort: Effort::Quick };
            // The margin is at least a few roundings of the scores' terms, so it bounds them too.
            let lower = ladder.answer(context.domain.clone(), None, work).lower;
            (-lower.get()).min(objective.margin() / f64::EPSILON)
        });
        self.sum_sizes.push((class, below.max(above)));
        below.max(above)
    }

    fn next(&mut self, input: &TaskInput<'_, D, Prediction>, work: &mut Workspace<'_>) -> Next {
        let settings = input.context.settings;
        let unknown = |reason| Next::Done(Verdict::Unknown(reason, *settings));
        if input.goal.others.len() == self.own_pairs && self.own_pairs > 0 {
            return unknown(Reason::Rounding);
        }
        let is_waiting = |own: &Subproblem<D>| own.is_open(settings) && own.turns < HEAD_START;
        let waiting = self.own().enumerate().filter(|(_, own)| is_waiting(own));
        let is_contested = self.own().any(|own| matches!(own.state, SearchState::Violated));
        match waiting.min_by_key(|(_, own)| own.turns) {
            Some((index, own)) if own.turns == 0 || !is_contested => return Next::Advance(index),
            _ if self.own().all(|own| own.lower.is_positive()) => return self.proved(input),
            // With two classes the own pair is the only pattern.
            _ if self.own_pairs == 1 && self.parts[0].1.is_open(settings) => {
                return Next::Advance(0);
            }
            _ => {}
        }
        match self.open_patterns(input, work) {
            Ok(OpenPatterns::Part(flips)) => {
                let position = self.parts.iter().position(|part| part.0 == flips);
                Next::Advance(position.unwrap_or_else(|| {
                    let subproblem = Subproblem::new(flips.len(), LowerBound::NONE);
                    self.parts.push((flips, subproblem));
                    self.parts.len() - 1
                }))
            }
            Ok(OpenPatterns::None) => self.proved(input),
            Ok(OpenPatterns::Stuck) => unknown(self.cause(input)),
            Err(OutOfEffort) => unknown(Reason::Gap),
        }
    }

    /// Why some pattern can be neither ruled out nor shown to change the label.
    fn cause(&self, input: &TaskInput<'_, D, Prediction>) -> Reason {
        if self.has(|state| matches!(state, SearchState::Ascending(_))) {
            Reason::Budget
        } else if self.has(|state| matches!(state, SearchState::Stuck))
            || self.parts.iter().any(|part| input.is_unreachable(&part.1))
            || votes::ties_are_unprovable(input.context.model.evaluator.model())
        {
            Reason::Gap
        } else {
            Reason::Rounding
        }
    }

    /// The verdict once every pattern contains a set of flips that is ruled out.
    fn proved(&self, input: &TaskInput<'_, D, Prediction>) -> Next {
        let bounds = self.parts.iter().map(|part| part.1.lower).filter(|lower| lower.is_positive());
        let proof = Proof::new(bounds.fold(vacuous_bound(), LowerBound::min));
        // A region need not hold its sample, whose own label may then still be in doubt.
        let proof = proof.filter(|_| input.goal.others.is_empty());
        let unknown = Verdict::Unknown(Reason::Rounding, *input.context.settings);
        Next::Done(proof.map_or(unknown, Verdict::Robust))
    }

    /// Looks through each rival's pattern that contains no set that is ruled out.
    fn open_patterns(
        &self,
        input: &TaskInput<'_, D, Prediction>,
        work: &mut Workspace<'_>,
    ) -> Result<OpenPatterns, OutOfEffort> {
        let (evaluator, settings) = (&input.context.model.evaluator, input.context.settings);
        let model = evaluator.model();
        let at_sample = || evaluator.scores(input.sample).iter().map(|s| s.value).collect();
        let scores = input.scores.get_or_init(at_sample);
        let proved = self.parts.iter().filter(|part| part.1.lower.is_positive());
        let excluded = Excluded::new(model.classes().len(), proved.map(|part| &part.0[..]));
        let effort_of =
            |part: &Subproblem<D>| part.is_open(settings).then(|| (part.turns, part.least_seen()));
        let tried =
            self.parts.iter().rev().map(|(flips, part)| (&flips[..], effort_of(part))).collect();
        let (mut effort, mut is_stuck, mut next) = (PATTERN_EFFORT, false, None::<(Priority, _)>);
        for way in WinCondition::all(model, input.goal.class) {
            let score = |flip: PairFlip| flip.score(model, scores);
            let found = way.provable(model).pattern(&excluded, score, &mut effort)?;
            let Some(pattern) = found else { continue };
            match least_tried_part(&pattern, &tried, score) {
                Some(part) if next.as_ref().is_none_or(|next| part.0 < next.0) => next = Some(part),
                Some(_) => {}
                None => is_stuck = true,
            }
            if next.as_ref().is_some_and(|((turns, _), _)| *turns == 0) {
                break;
            }
        }
        work.charge((PATTERN_EFFORT - effort) * (self.own_pairs + self.parts.len()) * 50);
        let is_futile = is_stuck && work.spent.work > HOPELESS_TASK_WORK;
        Ok(match next.filter(|((turns, _), _)| *turns == 0 || !is_futile) {
            Some((_, part)) => OpenPatterns::Part(part),
            None if is_stuck => OpenPatterns::Stuck,
            None => OpenPatterns::None,
        })
    }

    fn report(
        &self,
        mut verdict: Verdict,
        input: &TaskInput<'_, D, Prediction>,
        work: &Workspace<'_>,
    ) -> Attempt {
        let mut lower = self.own().fold(vacuous_bound(), |lower, own| lower.min(own.lower)).get();
        let mut upper = self.upper;
        match &verdict {
            Verdict::Robust(proof) => lower = proof.margin(),
            Verdict::Unknown(..) => {
                let lowest = self.own().min_by(|a, b| a.least_seen().total_cmp(&b.least_seen()));
                if let Some((there, found)) = lowest.and_then(|own| replay(own, input)) {
                    upper = upper.min(there);
                    verdict = found.map_or(verdict, Verdict::Vulnerable);
                }
            }
            Verdict::Vulnerable(_) | Verdict::Error(_) | Verdict::Bounded(_) => {}
        }
        let is_proved = |own: &&Subproblem<D>| own.lower.is_positive();
        let needed =
            if self.own().all(|own| is_proved(&own)) { self.own_pairs } else { usize::MAX };
        let proved = self.parts.iter().take(needed).map(|part| &part.1).filter(is_proved);
        let claims = proved.map(|own| own.record.claim(own.lower, input.eps, Vec::new()));
        input.certified(input.attempt(verdict, [lower, upper], work), claims)
    }
}

/// Replays a subproblem's lowest point through the model. Returns an upper bound on the deciding
/// score there, and the counterexample if it gets none of the labels that the sample may have.
fn replay<D: Domain>(
    subproblem: &Subproblem<D>,
    input: &TaskInput<'_, D, Prediction>,
) -> Option<(f64, Option<Counterexample>)> {
    let evaluator = &input.context.model.evaluator;
    let (model, Prediction { class, others, .. }) = (evaluator.model(), input.goal);
    let point = input.restore(&subproblem.lowest.as_ref()?.0);
    let check = |point: &[f64]| {
        let (scores, found) = Counterexample::replay(evaluator, &input.inner, *class, point)?;
        let loses = |&other: &usize| model.standings(&scores).certainly_loses(other);
        let found = found.filter(|_| others.iter().all(loses));
        Some((scores, found))
    };
    let (scores, found) = check(&point)?;
    let pairs = PairFlip::signed_scores(model, *class).into_iter();
    let lost = pairs.filter(|&(pair, sign)| sign * scores[pair].value <= 0.0);
    let overshoots = lost.map(|(pair, _)| (pair, scores[pair].value));
    let found = found.map(|found| input.sparsify(found, overshoots, |point| check(point)?.1));
    Some((votes::deciding_score_ceiling(model, *class, &scores), found))
}

/// Of the open subproblems that could rule a pattern out, the one with the fewest turns. `tried`
/// holds the priority of each that has begun, or None if it is closed.
fn least_tried_part(
    pattern: &[PairFlip],
    tried: &HashMap<&[PairFlip], Option<Priority>>,
    score: impl Fn(PairFlip) -> f64,
) -> Option<(Priority, Vec<PairFlip>)> {
    // A flip that holds at the sample cannot be ruled out alone. The hardest goes first.
    let mut needed: Vec<(f64, PairFlip)> = pattern.iter().map(|&u| (score(u), u)).collect();
    needed.retain(|&(score, _)| score > 0.0);
    needed.sort_by(|a, b| b.0.total_cmp(&a.0));
    let open = |flips| Some((tried.get(flips).copied().unwrap_or(Some((0, 0.0)))?, flips));
    let singles = needed.iter().filter_map(|(_, flip)| open(std::slice::from_ref(flip)));
    let single = singles.min_by_key(|part| part.0.0);
    let whole = open(pattern).filter(|_| needed.len() > 1 || single.is_none());
    let (priority, part) = single.into_iter().chain(whole).min_by_key(|part| part.0.0)?;
    Some((priority, part.to_vec()))
}
