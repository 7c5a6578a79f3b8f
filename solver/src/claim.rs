//! The attempt to show that a set of upsets cannot hold at once, by branch and bound.
//!
//! A claim advances in turns. The first is quick, so that every pair is attacked before any gets an
//! expensive proof. For several upsets, each box is bounded through one convex combination of their
//! scores, chosen by [`joint`].

use serde::{Deserialize, Serialize};
use svmcert_common::rounding::LowerBound;
use svmcert_common::{Bounds, Evaluator, Method, Rung, Settings};

use crate::attack;
use crate::frontier::{Frontier, Node, vacuous_bound};
use crate::game::Play;
use crate::joint::{self, Joint};
use crate::ladder::{Effort, Ladder, Outcome};
use crate::meter::Meter;
use crate::objective::Objective;
use crate::ridge::Ridge;

use crate::subgradient::Sdver;
use crate::votes::Upset;

/// The work after which a turn of branching ends, so that claims and checkpoints alternate.
const TURN_WORK: u64 = 2_000_000;
/// How often several scores are linearised in the whole region, and in each part of it.
const LINEARISATIONS: [usize; 2] = [5, 2];

/// What every claim of one task shares.
#[derive(Debug, Clone, Copy)]
pub struct Scene<'a> {
    pub evaluator: &'a Evaluator,
    pub settings: &'a Settings,
    /// Contains the region's prepared points.
    pub outer: &'a Bounds,
    /// The largest ‖x‖² in it.
    pub square_norm: f64,
}

impl<'a> Scene<'a> {
    pub fn objective(&self, parts: &[(Upset, f64)]) -> Objective<'a> {
        Objective::new(self.evaluator, parts, self.square_norm)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Status {
    /// Not begun.
    New,
    Branching(Frontier),
    Ascending(Sdver),
    /// The upsets never hold at once.
    Proved,
    /// They seem to hold at the claim's point.
    Witnessed,
    /// The method can do no more.
    Stuck,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    /// Sorted.
    pub upsets: Vec<Upset>,
    pub status: Status,
    pub turns: u64,
    /// A bound on the largest of the upsets' scores at any point of the region.
    pub lower: LowerBound,
    /// The point where that was seen to be least, and the value there.
    pub lowest: Option<(Vec<f64>, f64)>,
    /// Which upsets some box's proof has used.
    used: Vec<bool>,
}

impl Claim {
    pub fn new(upsets: Vec<Upset>, lower: LowerBound) -> Self {
        let status = if lower.is_positive() { Status::Proved } else { Status::New };
        Self { used: vec![false; upsets.len()], upsets, status, turns: 0, lower, lowest: None }
    }

    /// Whether another turn could help.
    pub fn is_open(&self, settings: &Settings) -> bool {
        match &self.status {
            Status::New | Status::Branching(_) => true,
            Status::Ascending(sdver) => sdver.has_steps_left(settings),
            Status::Proved | Status::Witnessed | Status::Stuck => false,
        }
    }

    /// The value at [`Self::lowest`], or +∞.
    pub fn least_seen(&self) -> f64 {
        self.lowest.as_ref().map_or(f64::INFINITY, |lowest| lowest.1)
    }

    /// Takes one turn.
    pub fn advance(&mut self, scene: Scene<'_>, meter: &mut Meter) {
        let scores: Vec<_> =
            self.upsets.iter().map(|&upset| scene.objective(&[(upset, 1.0)])).collect();
        let root = || Node { bounds: scene.outer.clone(), lower: self.lower, hint: None };
        let unfinished = match std::mem::replace(&mut self.status, Status::Stuck) {
            Status::Branching(frontier) => self.branch(frontier, &scores, scene, meter),
            Status::Ascending(sdver) => self.ascend(sdver, &scores[0], scene, meter),
            _ if scene.settings.method == Method::Subgradient => {
                self.attack(&root(), &scores, meter)
            }
            _ => self.branch(Frontier::new(root()), &scores, scene, meter),
        };
        self.status = if self.lower.is_positive() {
            let mut used = self.used.iter();
            self.upsets.retain(|_| scores.len() == 1 || used.next() == Some(&true));
            Status::Proved
        } else if self.is_witnessed(&scores) {
            Status::Witnessed
        } else if least_margin(&scores).is_infinite() {
            // The runtime can overflow, so nothing can be proved.
            Status::Stuck
        } else {
            unfinished
        };
    }

    fn branch(
        &mut self,
        mut frontier: Frontier,
        scores: &[Objective<'_>],
        scene: Scene<'_>,
        meter: &mut Meter,
    ) -> Status {
        let start = meter.work();
        while let Some(node) = frontier.pop() {
            self.visit(node, scores, &mut frontier, scene, meter);
            let is_over = self.turns < 2 || meter.work() - start > TURN_WORK || meter.timed_out();
            if is_over || self.is_witnessed(scores) {
                break;
            }
        }
        self.turns += 1;
        self.lower = self.lower.max(frontier.lower());
        if frontier.is_empty() { Status::Stuck } else { Status::Branching(frontier) }
    }

    /// The subgradient method's first turn. It has no bound for several scores at once.
    fn attack(&mut self, root: &Node, scores: &[Objective<'_>], meter: &mut Meter) -> Status {
        self.turns += 1;
        let [score] = scores else {
            self.play(scores, root, meter);
            return Status::Stuck;
        };
        let ridge = Ridge::new(score, &root.bounds, meter);
        let low = attack::descend(
            &ridge,
            ridge.centre(),
            attack::floor(ridge.scale(score.margin())),
            attack::STEPS,
            meter,
        );
        self.note(&ridge.locate(&low.point.y), ridge.unscale_at(&low.point, low.value));
        Status::Ascending(Sdver::new())
    }

    /// These turns are not counted, so one pair's multipliers are finished before the next's exist.
    fn ascend(
        &mut self,
        mut sdver: Sdver,
        score: &Objective<'_>,
        scene: Scene<'_>,
        meter: &mut Meter,
    ) -> Status {
        let is_over = sdver.advance(score, scene.outer, self.least_seen(), scene.settings, meter);
        self.lower = self.lower.max(sdver.best);
        if is_over { Status::Stuck } else { Status::Ascending(sdver) }
    }

    /// Whether some point's scores are all too low for any bound to clear their margins.
    fn is_witnessed(&self, scores: &[Objective<'_>]) -> bool {
        self.lowest.as_ref().is_some_and(|&(_, value)| value <= least_margin(scores))
    }

    /// Settles, shrinks or splits one box.
    fn visit(
        &mut self,
        node: Node,
        scores: &[Objective<'_>],
        frontier: &mut Frontier,
        scene: Scene<'_>,
        meter: &mut Meter,
    ) {
        let effort = if self.turns == 0 { Effort::Quick } else { Effort::Full };
        let climb = |objective, hint, meter: &mut Meter| {
            Ladder { objective, settings: scene.settings, effort, meter }
                .climb(node.bounds.clone(), hint)
        };
        if self.turns > 1 {
            meter.count(Rung::Branch, 0);
        }
        let outcome = if let [score] = scores {
            let outcome = climb(score, node.hint.as_deref(), meter);

            self.note(&outcome.point, outcome.value);
            frontier.settle(score.net(vacuous_bound().capped(outcome.level)));
            outcome
        } else {
            let play = self.play(scores, &node, meter);
            if self.is_witnessed(scores) {
                return frontier.push(node);
            }

            let weighted = self.upsets.iter().copied().zip(play.weights.iter().copied());
            let parts: Vec<_> = weighted.filter(|&(_, weight)| weight > 0.0).collect();
            let combination = scene.objective(&parts);
            let outcome = climb(&combination, Some(&play.point), meter);
            if outcome.lower.is_positive() {
                self.used.iter_mut().zip(&play.weights).for_each(|(used, &w)| *used |= w > 0.0);
            }
            // The next combination may be another, so this one's core does not carry over.
            Outcome { core: node.bounds.clone(), ..outcome }
        };

        let Outcome { lower, point, split, cut_short, core, .. } = outcome;
        let node = Node { bounds: core, lower: lower.max(node.lower), hint: Some(point) };
        match split {
            _ if node.lower.is_positive() => frontier.settle(node.lower),
            _ if effort == Effort::Quick || cut_short || meter.timed_out() => frontier.push(node),
            Some(feature) if scene.settings.method == Method::Auto => frontier.split(node, feature),
            _ => frontier.settle(node.lower),
        }
    }

    fn play(&mut self, scores: &[Objective<'_>], node: &Node, meter: &mut Meter) -> Play {
        let limits =
            (LINEARISATIONS[usize::from(self.turns > 1)], attack::floor(least_margin(scores)));
        let Joint { play, lowest } =
            joint::attack(scores, &node.bounds, node.hint.as_deref(), limits, meter);
        self.note(&lowest.0, lowest.1);
        play
    }

    fn note(&mut self, point: &[f64], value: f64) {
        if value < self.least_seen() {
            self.lowest = Some((point.to_vec(), value));
        }
    }
}

fn least_margin(scores: &[Objective<'_>]) -> f64 {
    scores.iter().map(Objective::margin).fold(f64::INFINITY, f64::min)
}
