//! The attempt to show that some conditions never fail at once, by branch and bound.
//!
//! A subproblem advances in turns. The first is quick, so that every subproblem of a task is
//! attacked before any gets an expensive proof. For several conditions, each part of the domain is
//! bounded through one convex combination of them, chosen by [`joint`].

use serde::{Deserialize, Serialize};
use svmcert_certificate::Step;
use svmcert_common::rounding::LowerBound;
use svmcert_common::{Method, Rung, Settings};

use super::attack;
use super::frontier::{Frontier, Node, vacuous_bound};
use super::joint::{self, JointAttack};
use super::minimax::Strategies;
use super::record::Record;
use crate::bound::ladder::{Answer, Effort, Ladder};
use crate::bound::subgradient::Sdver;
use crate::domain::{Domain, centre_and_radius};
use crate::objective::{Condition, Objective, SharedModel};
use crate::workspace::Workspace;

/// The work after which a turn of branching ends, so that subproblems and checkpoints alternate.
const TURN_WORK: u64 = 2_000_000;
/// How often several conditions are linearised in the whole domain, and in each part of it.
const LINEARISATIONS: [usize; 2] = [5, 2];

/// What every subproblem of one task shares.
pub struct BoundContext<'a, D> {
    pub model: &'a SharedModel,
    pub settings: &'a Settings,
    /// Contains the region's prepared points.
    pub domain: D,
    /// The largest ‖x‖² in it.
    pub square_norm: f64,
}

impl<'a, D> BoundContext<'a, D> {
    pub fn objective(&self, parts: &[(&Condition, f64)]) -> Objective<'a> {
        Objective::new(self.model, parts, self.square_norm)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SearchState<D> {
    /// Not begun.
    New,
    Branching(Frontier<D>),
    Ascending(Sdver),
    /// The conditions never fail at once.
    Proved,
    /// At the lowest point they all fail, or come within the runtime's rounding of failing.
    Violated,
    /// The runtime can overflow, so nothing can be proved.
    Overflowing,
    /// The method can do no more.
    Stuck,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Subproblem<D> {
    pub state: SearchState<D>,
    pub turns: u64,
    /// A bound on the largest of the conditions' values at any point of the domain.
    pub lower: LowerBound,
    /// The point where that was seen to be least, and the value there.
    pub lowest: Option<(Vec<f64>, f64)>,
    /// Which conditions the proofs so far have needed.
    pub used: Vec<bool>,
    /// Which conditions no bound could prove alone on the whole domain.
    pub exhausted: Vec<bool>,
    /// The steps behind `lower`.
    pub record: Record,
}

/// What one turn works on.
struct Turn<'a, D> {
    conditions: &'a [Condition],
    objectives: Vec<Objective<'a>>,
    context: &'a BoundContext<'a, D>,
    /// The most that any combination of the objectives has to clear.
    margin: f64,
}

impl<D: Domain> Subproblem<D> {
    pub fn new(conditions: usize, lower: LowerBound) -> Self {
        let state = if lower.is_positive() { SearchState::Proved } else { SearchState::New };
        let (used, exhausted) = (vec![conditions == 1; conditions], vec![false; conditions]);
        Self { state, turns: 0, lower, lowest: None, used, exhausted, record: Record::default() }
    }

    /// One that starts from this one's bound, for so many of its conditions.
    pub fn restarted(&self, conditions: usize) -> Self {
        Self { record: self.record.sealed(), ..Self::new(conditions, self.lower) }
    }

    /// Whether another turn could help.
    pub fn is_open(&self, settings: &Settings) -> bool {
        use SearchState::*;
        match &self.state {
            New | Branching(_) => true,
            Ascending(sdver) => sdver.has_steps_left(settings),
            Proved | Violated | Overflowing | Stuck => false,
        }
    }

    /// The value at [`Self::lowest`], or +∞.
    pub fn least_seen(&self) -> f64 {
        self.lowest.as_ref().map_or(f64::INFINITY, |lowest| lowest.1)
    }

    /// Takes one turn. The conditions are the same each time.
    pub fn advance(
        &mut self,
        conditions: &[Condition],
        context: &BoundContext<'_, D>,
        work: &mut Workspace<'_>,
    ) {
        let objectives: Vec<_> =
            conditions.iter().map(|c| context.objective(&[(c, 1.0)])).collect();
        let finite = objectives.iter().map(Objective::margin).filter(|own| own.is_finite());
        // Merging multiplies the margins. Branching towards a value under that would never end.
        let margin = finite.reduce(f64::max).unwrap_or(f64::INFINITY) * objectives.len() as f64;
        let turn = Turn { conditions, objectives, context, margin };
        let root =
            || Node { domain: context.domain.clone(), lower: self.lower, hint: None, part: 0 };
        let unfinished = match std::mem::replace(&mut self.state, SearchState::Stuck) {
            SearchState::Branching(frontier) => self.branch(frontier, &turn, work),
            SearchState::Ascending(sdver) => self.ascend(sdver, &turn, work),
            _ if context.settings.method == Method::Subgradient => {
                self.attack(&root(), &turn, work)
            }
            _ => self.branch(Frontier::new(root()), &turn, work),
        };
        self.state = if self.lower.is_positive() {
            SearchState::Proved
        } else if self.is_violated(&turn) {
            SearchState::Violated
        } else if margin.is_infinite() {
            SearchState::Overflowing
        } else {
            unfinished
        };
    }

    fn branch(
        &mut self,
        mut frontier: Frontier<D>,
        turn: &Turn<'_, D>,
        work: &mut Workspace<'_>,
    ) -> SearchState<D> {
        let start = work.spent.work;
        while let Some(node) = frontier.pop() {
            self.visit(node, &mut frontier, turn, work);
            let is_over = self.turns < 2 || work.spent.work - start > TURN_WORK || work.timed_out();
            if is_over || self.is_violated(turn) {
                break;
            }
        }
        self.turns += 1;
        self.lower = self.lower.max(frontier.lower());
        if frontier.is_empty() { SearchState::Stuck } else { SearchState::Branching(frontier) }
    }

    /// The subgradient method's first turn. It has no bound for several conditions at once.
    fn attack(
        &mut self,
        root: &Node<D>,
        turn: &Turn<'_, D>,
        work: &mut Workspace<'_>,
    ) -> SearchState<D> {
        self.turns += 1;
        let [objective] = &turn.objectives[..] else {
            self.attack_jointly(root, turn, work);
            return SearchState::Stuck;
        };
        let (point, value) = attack::from_centre(objective, &root.domain, work);
        self.note(&point, value);
        SearchState::Ascending(Sdver::new())
    }

    /// These turns are not counted, so one pair's multipliers are finished before the next's exist.
    fn ascend(
        &mut self,
        mut sdver: Sdver,
        turn: &Turn<'_, D>,
        work: &mut Workspace<'_>,
    ) -> SearchState<D> {
        let (mut domain, settings) = (turn.context.domain.clone(), turn.context.settings);
        let Some(bounds) = domain.as_box() else { return SearchState::Stuck };
        let is_over = sdver.advance(&turn.objectives[0], bounds, self.least_seen(), settings, work);
        self.lower = self.lower.max(sdver.best);
        if is_over { SearchState::Stuck } else { SearchState::Ascending(sdver) }
    }

    /// Whether some point's values are all too low for a bound to clear their margins.
    fn is_violated(&self, turn: &Turn<'_, D>) -> bool {
        self.lowest.as_ref().is_some_and(|&(_, value)| value <= turn.margin)
    }

    /// Settles, shrinks or splits one part of the domain.
    fn visit(
        &mut self,
        node: Node<D>,
        frontier: &mut Frontier<D>,
        turn: &Turn<'_, D>,
        work: &mut Workspace<'_>,
    ) {
        let settings = turn.context.settings;
        let effort = if self.turns == 0 { Effort::Quick } else { Effort::Full };
        if self.turns > 1 {
            work.count(Rung::Branch, 0);
        }
        let answer = if let [objective] = &turn.objectives[..] {
            let ladder = Ladder { objective, settings, effort };
            let answer = ladder.answer(node.domain, node.hint.as_deref(), work);
            answer.point.iter().for_each(|point| self.note(point, answer.value));
            frontier.settle(objective.net(vacuous_bound().capped(answer.level)));
            answer
        } else {
            let Strategies { weights, point } = self.attack_jointly(&node, turn, work);
            if self.is_violated(turn) {
                return frontier.push(node);
            }
            let is_repeat = weights.iter().zip(&self.exhausted).any(|(&w, &done)| done && w > 0.99);
            if is_repeat && self.turns == 1 {
                return frontier.settle(node.lower);
            }
            let weighted = turn.conditions.iter().zip(weights.iter().copied());
            let parts: Vec<_> = weighted.filter(|&(_, weight)| weight > 0.0).collect();
            let ladder = Ladder { objective: &turn.context.objective(&parts), settings, effort };
            let mut answer = ladder.answer(node.domain.clone(), Some(&point), work);
            if answer.lower.is_positive() {
                self.used.iter_mut().zip(&weights).for_each(|(used, &w)| *used |= w > 0.0);
            }
            if !answer.proof.is_empty() {
                let rest = std::mem::take(&mut answer.proof);
                Step::Combine(weights).write(&mut answer.proof);
                answer.proof.extend(rest);
            }
            // The next combination may be another, so what this one ruled out does not carry over.
            Answer { remaining: node.domain, shrinking: Vec::new(), ..answer }
        };

        if !answer.proof.is_empty() && answer.lower > node.lower {
            self.record.bound(node.part, answer.lower, &answer.proof);
        }
        if !answer.shrinking.is_empty() && !answer.lower.is_positive() {
            self.record.shrink(node.part, &answer.shrinking);
        }
        let (Answer { lower, point, remaining, split, cut_short, .. }, part) = (answer, node.part);
        let node = Node { domain: remaining, lower: lower.max(node.lower), hint: point, part };
        match split {
            _ if node.lower.is_positive() => frontier.settle(node.lower),
            _ if effort == Effort::Quick || cut_short || work.timed_out() => frontier.push(node),
            Some(feature) if settings.method == Method::Auto => {
                let (low, high) = node.domain.range(feature);
                if let Some(halves) =
                    frontier.split(node, feature).filter(|_| settings.certificates)
                {
                    self.record.split(part, (feature, centre_and_radius(low, high).0), halves);
                }
            }
            _ => frontier.settle(node.lower),
        }
    }

    fn attack_jointly(
        &mut self,
        node: &Node<D>,
        turn: &Turn<'_, D>,
        work: &mut Workspace<'_>,
    ) -> Strategies {
        let limits = (LINEARISATIONS[usize::from(self.turns > 1)], attack::floor(turn.margin));
        let JointAttack { strategies, lowest } =
            joint::attack(&turn.objectives, &node.domain, node.hint.as_deref(), limits, work);
        self.note(&lowest.0, lowest.1);
        strategies
    }

    fn note(&mut self, point: &[f64], value: f64) {
        if value < self.least_seen() {
            self.lowest = Some((point.to_vec(), value));
        }
    }
}
