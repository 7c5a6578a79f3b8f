//! Answers the question for one objective on one domain, cheapest rung first.

use svmcert_common::rounding::LowerBound;
use svmcert_common::{Kernel, Method, Rung, Settings};

use super::first_order::{self, Stop};
use super::second_order::{Rounds, SINGLE_SHARE, diagonal, vertices};
use super::{Bound, Witness, intervals, linear, monotone, second_order};
use crate::domain::Domain;
use crate::kernel::{self, Minorants};
use crate::objective::Objective;
use crate::ridge::Ridge;
use crate::search::attack::{self, Candidate};
use crate::search::{split, wide_attack};
use crate::workspace::Workspace;

/// Frank–Wolfe steps before `auto` moves on. Later steps gain less than the next rung.
const QUICK_STEPS: u64 = 3;
/// Frank–Wolfe steps for a method that has no next rung.
const PATIENT_STEPS: u64 = 5000;
/// Frank–Wolfe steps that such a method spends on a bound that cannot become a proof.
const POLISH_STEPS: u64 = 100;

/// Up to this many points, branching down to each costs less than bounding them together.
const FEW_POINTS: f64 = 16.0;
/// Up to this many, that even costs less than the first-order bound.
const FEWEST_POINTS: f64 = 4.0;

/// How far up the ladder to go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// The first-order dual, the attack and monotone features.
    Quick,
    /// Every bound that the method allows.
    Full,
}

/// A bound with its steps, and a low point. Either may settle the question.
#[derive(Debug)]
pub struct Answer<D> {
    /// A bound on the runtime's value in the domain.
    pub lower: LowerBound,
    /// If certificates are wanted: the steps that prove it, unless it is of no use, and those that
    /// lead to `remaining`.
    pub proof: Vec<u8>,
    pub shrinking: Vec<u8>,
    /// The lowest point found, if any.
    pub point: Option<Vec<f64>>,
    /// The objective there.
    pub value: f64,
    /// A part of the domain. The objective's minimum lies in it, unless that is above `level`.
    pub remaining: D,
    pub level: f64,
    /// The feature whose halving should help most, unless branching is hopeless.
    pub split: Option<usize>,
    /// Whether the first-order ascent ran out of steps.
    pub cut_short: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Ladder<'a> {
    pub objective: &'a Objective<'a>,
    pub settings: &'a Settings,
    pub effort: Effort,
}

impl Ladder<'_> {
    /// `hint` is a point near which the objective is thought to be low.
    pub fn answer<D: Domain>(
        self,
        domain: D,
        hint: Option<&[f64]>,
        work: &mut Workspace<'_>,
    ) -> Answer<D> {
        let mut answer = Answer {
            lower: LowerBound::NONE,
            proof: Vec::new(),
            shrinking: Vec::new(),
            point: hint.map(<[f64]>::to_vec),
            value: f64::INFINITY,
            remaining: domain,
            level: f64::MAX,
            split: None,
            cut_short: false,
        };
        if self.objective.kernel == Kernel::Linear {
            let (bound, point, value) = linear::minimum(self.objective, &answer.remaining, work);
            work.count(if value > 0.0 { Rung::FirstOrder } else { Rung::Attack }, 1);
            if answer.remaining.nearly_holds(&point) {
                (answer.point, answer.value) = (Some(point), value);
            } else {
                answer.split = split::widest(&answer.remaining);
            }
            self.raise(&mut answer, bound, None);
        } else if let Some(feature) = self.split_unbounded(&answer.remaining) {
            answer.split = Some(feature);
        } else {
            while self.round(&mut answer, work) {}
        }
        answer
    }

    /// A feature to halve at once, if the domain has so few points that each is best bounded alone.
    fn split_unbounded(self, domain: &impl Domain) -> Option<usize> {
        let points = domain.points().filter(|_| self.settings.method == Method::Auto)?;
        let most = if self.effort == Effort::Full { FEW_POINTS } else { FEWEST_POINTS };
        split::widest(domain).filter(|_| points > 1.0 && points <= most)
    }

    /// Bounds the objective on what remains. Returns whether that shrank enough to repeat.
    fn round<D: Domain>(self, answer: &mut Answer<D>, work: &mut Workspace<'_>) -> bool {
        let Self { objective, settings, effort } = self;
        let before = work.spent.work;
        let is_full = effort == Effort::Full && settings.method == Method::Auto;
        let minorants = if is_full { Minorants::Parabolas } else { Minorants::Lines };
        let ridge = kernel::ridge(objective, &answer.remaining, minorants, work);
        let goal = ridge.scale(objective.margin());
        let hint = answer.point.as_ref().map(|x| ridge.point(ridge.frame.coordinates(x)));
        let start = hint.clone().unwrap_or_else(|| ridge.centre());
        let ascent = first_order::ascend(&ridge, start, self.stop(&ridge, goal, work), work);
        answer.cut_short = !ascent.converged && work.spent.steps >= settings.max_steps;
        let (floor, mut shrinking) = (ascent.bound.lower, Vec::new());
        let floor_point = match &ascent.bound.witness {
            Witness::FirstOrder { point } if settings.certificates => Some(point.clone()),
            _ => None,
        };
        self.raise(answer, ascent.bound, Some(&ridge));
        if !answer.lower.is_positive()
            && ridge.is_wide
            && let Some(bound) = intervals::bound(objective, &answer.remaining, work)
        {
            self.raise(answer, bound, None);
        }
        if answer.lower.is_positive() {
            return false;
        }

        let start = hint.unwrap_or(ascent.vertex);
        let low = attack::descend(&ridge, start, attack::floor(goal), attack::STEPS, work);
        answer.value = f64::INFINITY;
        answer.take(&ridge, &low);
        if ridge.is_wide {
            let found = wide_attack::search(objective, &answer.remaining, answer.value, work);
            (answer.point, answer.value) =
                found.map_or((answer.point.take(), answer.value), |(x, v)| (Some(x), v));
        }
        if settings.method != Method::Auto || work.timed_out() {
            return false;
        }
        if low.value > goal && answer.value > objective.margin() {
            if let Some(bounds) = answer.remaining.as_box()
                && let Some((fixed, level)) =
                    monotone::fix(&ridge, floor, answer.value, bounds, work)
            {
                let is_worth_repeating = 8 * fixed.len() > ridge.dimension();
                answer.level = answer.level.min(level);
                if let Some(point) = floor_point {
                    let witness = Witness::Monotone { point, fixed };
                    witness.write(Some(&ridge), &answer.remaining, &mut shrinking);
                }
                if is_worth_repeating {
                    answer.shrinking.append(&mut shrinking);
                    return true;
                }
            }
            if effort == Effort::Full {
                self.higher_orders(answer, &ridge, (low, goal), work);
            }
        }
        // The bounds above were about the ridge, from before any features were fixed.
        answer.shrinking.append(&mut shrinking);
        if effort == Effort::Full && !answer.lower.is_positive() {
            let depth = split::affordable_depth(work.spent.work - before, settings);
            answer.split =
                split::choose(&ridge, &answer.remaining, answer.shortfall() / depth, work);
        }
        false
    }

    /// The rungs that sum parabolas, cheapest first. `low` is above the `goal`.
    fn higher_orders<D: Domain>(
        self,
        answer: &mut Answer<D>,
        ridge: &Ridge<'_>,
        (low, goal): (Candidate, f64),
        work: &mut Workspace<'_>,
    ) {
        let allowed = SINGLE_SHARE * (low.value - goal);
        if let Some(bound) = vertices::bound(ridge, &low.point, allowed, work) {
            self.raise(answer, bound, Some(ridge));
        }
        if !answer.lower.is_positive() && diagonal::suits(ridge) {
            self.raise(answer, diagonal::bound(ridge, &low.point, work), Some(ridge));
        }
        if !answer.lower.is_positive() && second_order::fits(ridge) {
            let mut rounds = Rounds::new(ridge, low, goal);
            rounds.second_order(work);
            rounds.third_order(work);
            let (bound, low) = rounds.finish();
            self.raise(answer, bound, Some(ridge));
            answer.take(ridge, &low);
        }
    }

    fn stop(self, ridge: &Ridge<'_>, goal: f64, work: &Workspace<'_>) -> Stop {
        let is_last_rung = self.effort == Effort::Full && self.settings.method != Method::Auto;
        let (steps, polish) =
            if is_last_rung { (PATIENT_STEPS, POLISH_STEPS) } else { (QUICK_STEPS, 0) };
        let allowed = self.settings.max_steps.saturating_sub(work.spent.steps);
        let gap = self.settings.theta / ridge.factor.scale_range().1;
        Stop { goal, gap, steps: steps.min(allowed), polish }
    }

    /// Takes a bound, in what remains, on a ridge or else on the exact objective.
    fn raise<D: Domain>(self, answer: &mut Answer<D>, bound: Bound, ridge: Option<&Ridge<'_>>) {
        let exact = ridge.map_or(bound.lower, |ridge| ridge.unscale(bound.lower));
        let lower = self.objective.net(exact.capped(answer.level));
        // A regressor's range uses bounds that fall short, too.
        let is_of_use = lower.is_positive() || self.objective.evaluator().model().is_regressor();
        if self.settings.certificates && is_of_use && lower > answer.lower {
            answer.proof.clone_from(&answer.shrinking);
            bound.witness.write(ridge, &answer.remaining, &mut answer.proof);
        }
        answer.lower = answer.lower.max(lower);
    }
}

impl<D: Domain> Answer<D> {
    /// The share of the gap between the bound and the lowest point that a proof has to close.
    fn shortfall(&self) -> f64 {
        (self.lower.get() / (self.lower.get() - self.value)).abs().min(1.0)
    }

    /// Keeps a point if it is the lowest so far. An overflow's NaN never is.
    fn take(&mut self, ridge: &Ridge<'_>, low: &Candidate) {
        let value = ridge.unscale_at(&low.point, low.value);
        if value < self.value && ridge.error.get().is_finite() {
            let point = ridge.frame.locate(&low.point.y);
            if self.remaining.nearly_holds(&point) {
                (self.point, self.value) = (Some(point), value);
            }
        }
    }
}
