//! That a mean of several models' probabilities stays on its side of a threshold.
//!
//! The members differ in their scalers and kernels, so no one expansion stands for them. On a part of
//! the region, a descent finds each member's worst score. If the label survives all of those at once,
//! the slack is shared out, and each member is proved to stay within its share. If not, the worst
//! points are mixed in search of a counterexample, and the part is halved where they differ most.
//!
//! Rounding: each subproblem bounds its member's runtime, and [`Ensemble::score`] encloses the rest.

use serde::{Deserialize, Serialize};
use svmcert_certificate::{Member, Step};
use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::{
    Attempt, Counterexample, End, Ensemble, Evaluator, Findings, Interval, Method, Model,
    Neighbourhood, Proof, Reason, Rung, Verdict,
};

use super::goal::{Goal, Known, Task, TaskInput, limit_reached};
use crate::Query;
use crate::bound::screen::Screen;
use crate::domain::{Domain, centre_and_radius};
use crate::objective::{Condition, SharedModel, name_above};
use crate::search::frontier::{Frontier, Node};
use crate::search::predict::Prediction;
use crate::search::record::{self, Record};
use crate::search::subproblem::{BoundContext, SearchState, Subproblem};
use crate::search::{descent, split};
use crate::workspace::Workspace;

/// The share of the slack that the members' proofs may use.
const SLACK: f64 = 0.95;
/// The turns that a member gets on one part, before that is halved for all of them.
const MEMBER_TURNS: u64 = 8;
/// How often the slack is shared out again, after a proof has met a lower point.
const RETRIES: usize = 3;
/// The work for each member and feature of a part, besides that of its bounds.
const BOX_WORK: usize = 300;
const BALL_WORK: usize = 5000;

#[derive(Debug)]
pub struct MeanGoal(Prediction);

impl Goal for MeanGoal {
    type Task<D: Domain> = MeanTask;

    fn of_samples(
        _: Option<&dyn Screen>,
        evaluator: &Evaluator,
        query: Query<'_>,
        samples: &[u32],
    ) -> Vec<Self> {
        Prediction::of_samples(None, evaluator, query, samples).into_iter().map(Self).collect()
    }

    fn record(&self, findings: &mut Findings) -> f64 {
        self.0.record(findings)
    }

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
pub struct MeanTask {
    /// Parts of the region, in the members' samples. None once the task is over.
    frontier: Option<Frontier<Neighbourhood>>,
    /// The least deciding score seen, once the first part has been attacked.
    least_seen: Option<f64>,
    /// Why a part was given up.
    cause: Reason,
    record: Record,
}

/// One member on one part of the region.
struct MemberSearch<'a> {
    context: BoundContext<'a, Neighbourhood>,
    /// The end of its score that works against the sample's label.
    end: End,
    /// Its lowest prepared point so far, and the signed score there.
    lowest: (Vec<f64>, f64),
    /// The runtime's rounding of its score.
    margin: f64,
}

/// The deciding score: how far the mean is on the side of the sample's label.
#[derive(Clone, Copy)]
struct Deciding<'a> {
    ensemble: &'a Ensemble,
    class: usize,
}

impl Deciding<'_> {
    /// At most its value, where each member's signed score is at least its floor.
    fn floor(self, members: &[MemberSearch<'_>], floors: impl Iterator<Item = f64>) -> f64 {
        let scores = members.iter().zip(floors).map(|(member, floor)| {
            let sign = member.end.sign();
            Interval::between(sign * floor.max(f64::NEG_INFINITY), sign * f64::MAX)
        });
        let found = self.ensemble.score(scores);
        if self.class == 0 { found.low } else { -found.high }
    }

    /// The most by which every member's score may fall below its lowest. None if that is no more
    /// than their rounding.
    fn slack(self, members: &[MemberSearch<'_>]) -> Option<f64> {
        let allows =
            |slack: f64| self.floor(members, members.iter().map(|m| m.lowest.1 - slack)) > 0.0;
        let least = 4.0 * members.iter().map(|member| member.margin).fold(0.0, f64::max);
        let (mut low, mut high) = (least, 1e6 * (1.0 + least));
        if !allows(low) {
            return None;
        }
        while high > 1.02 * low {
            let middle = low.sqrt() * high.sqrt();
            *if allows(middle) { &mut low } else { &mut high } = middle;
        }
        Some(low)
    }

    /// A positive bound on it, and the floors on the members that give that.
    fn prove(
        self,
        members: &mut [MemberSearch<'_>],
        eps: f64,
        work: &mut Workspace<'_>,
    ) -> Option<(LowerBound, Vec<Member>)> {
        'tries: for _ in 0..RETRIES {
            let (slack, mut floors) = (self.slack(members)?, Vec::new());
            for member in members.iter_mut() {
                let floor = member.lowest.1 - SLACK * slack;
                let Subproblem { state, lower, lowest, record, .. } = member.prove(floor, work);
                if let (SearchState::Violated, Some((point, _))) = (state, lowest) {
                    member.descend(point, work);
                    continue 'tries;
                }
                Proof::new(lower)?;
                let claim = record.claim(lower, eps, vec![name_above(member.end, floor)]);
                let certificate =
                    record::certificate([claim].into_iter()).unwrap_or_default().to_vec();
                floors.push(Member { is_upper: member.end == End::Upper, floor, certificate });
            }
            let least = self.floor(members, floors.iter().map(|member| member.floor));
            let lower = LowerBound::new(least, ErrorBound::double(1, 0.0));
            return lower.is_positive().then_some((lower, floors));
        }
        None
    }
}

impl<'a> MemberSearch<'a> {
    fn new(context: BoundContext<'a, Neighbourhood>, end: End, work: &mut Workspace<'_>) -> Self {
        let start = context.domain.centre();
        let mut search = Self { context, end, lowest: (Vec::new(), f64::INFINITY), margin: 0.0 };
        search.descend(start, work);
        search
    }

    fn descend(&mut self, start: Vec<f64>, work: &mut Workspace<'_>) {
        let objective = self.context.objective(&[(&Condition::above(self.end, 0.0), 1.0)]);
        self.lowest = descent::minimise(&objective, &self.context.domain, start, work);
        self.margin = objective.margin();
    }

    /// The point of the part that its lowest point stands for.
    fn worst_point(&self, part: &Neighbourhood) -> Vec<f64> {
        let mut point = self.context.model.evaluator.restore(self.lowest.0.clone(), &part.centre());
        self.context.domain.restore_groups(&self.lowest.0, &mut point);
        part.project(&mut point);
        point
    }

    /// Tries to show that the signed score stays above a threshold.
    fn prove(&self, threshold: f64, work: &mut Workspace<'_>) -> Subproblem<Neighbourhood> {
        let (mut subproblem, settings) =
            (Subproblem::new(1, LowerBound::NONE), self.context.settings);
        while subproblem.is_open(settings) && subproblem.turns < MEMBER_TURNS && !work.timed_out() {
            subproblem.advance(&[Condition::above(self.end, threshold)], &self.context, work);
        }
        subproblem
    }
}

impl<D: Domain> Task<D> for MeanTask {
    type Goal = MeanGoal;

    fn new(input: &TaskInput<'_, D, MeanGoal>, _: &[Known]) -> Self {
        let mut domain: Neighbourhood = input.context.domain.clone().into();
        // To a member, each of the chosen columns is a feature.
        domain.discrete.groups.iter_mut().for_each(|group| group.feature = group.columns[0].0);
        let root = Node { domain, lower: LowerBound::NONE, hint: None, part: 0 };
        Self {
            frontier: Some(Frontier::new(root)),
            least_seen: None,
            cause: Reason::Rounding,
            record: Record::default(),
        }
    }

    fn inherit(&mut self, _: &Self) {}

    fn keep_only_proofs(&mut self) {
        (self.frontier, self.record) = (None, Record::default());
    }

    fn is_spent(&self) -> bool {
        self.frontier.is_none()
    }

    fn probe(&self) -> Option<f64> {
        self.least_seen
    }

    fn advance(
        &mut self,
        input: &TaskInput<'_, D, MeanGoal>,
        work: &mut Workspace<'_>,
    ) -> Option<Attempt> {
        let (settings, mut frontier) =
            (input.context.settings, self.frontier.take().expect("the task is open"));
        let verdict = if !input.goal.0.others.is_empty() {
            Some(Verdict::Unknown(Reason::Rounding, *settings))
        } else if frontier.is_empty() {
            Some(
                Proof::new(frontier.lower())
                    .map_or(Verdict::Unknown(self.cause, *settings), Verdict::Robust),
            )
        } else if let Some(reason) = limit_reached(settings, work) {
            Some(Verdict::Unknown(reason, *settings))
        } else {
            self.visit(&mut frontier, input, work).map(Verdict::Vulnerable)
        };
        let is_refuted = matches!(verdict, Some(Verdict::Vulnerable(_)));
        let lower = if is_refuted { LowerBound::NONE } else { frontier.lower() };
        self.frontier = Some(frontier);
        let ends = [lower.get(), self.least_seen.unwrap_or(f64::INFINITY)];
        let claim = std::iter::once_with(|| self.record.claim(lower, input.eps, Vec::new()));
        Some(input.certified(input.attempt(verdict?, ends, work), claim))
    }
}

impl MeanTask {
    /// Settles or halves the next part, unless it has a counterexample.
    fn visit<D: Domain>(
        &mut self,
        frontier: &mut Frontier<Neighbourhood>,
        input: &TaskInput<'_, D, MeanGoal>,
        work: &mut Workspace<'_>,
    ) -> Option<Counterexample> {
        let (node, BoundContext { model, settings, .. }) = (frontier.pop()?, &input.context);
        let ensemble =
            model.evaluator.model().parts().ensemble.as_ref().expect("the model is a mean");
        let deciding = Deciding { ensemble, class: input.goal.0.class };
        if self.least_seen.is_some() {
            work.count(Rung::Branch, 0);
        }
        let search = |(model, member): (_, &svmcert_common::Calibrated)| {
            let model: &SharedModel = model;
            let domain = model.evaluator.prepare_region(node.domain.clone());
            let context =
                BoundContext { model, settings, square_norm: domain.square_norm(), domain };
            let [low, high] = [f64::MIN, f64::MAX].map(|score| {
                member.calibration.probabilities(Interval::point(score))[deciding.class].low
            });
            MemberSearch::new(context, if low <= high { End::Lower } else { End::Upper }, work)
        };
        let mut members: Vec<_> = model.members.iter().zip(&ensemble.members).map(search).collect();

        let overhead = if node.domain.ball.is_some() { BALL_WORK } else { BOX_WORK };
        work.charge(members.len() * overhead * node.domain.features());

        if let Some((lower, floors)) = deciding.prove(&mut members, input.eps, work) {
            if settings.certificates {
                let mut steps = Vec::new();
                Step::Members(floors).write(&mut steps);
                self.record.bound(node.part, lower, &steps);
            }
            frontier.settle(lower);
            return None;
        }

        let points: Vec<_> =
            members.iter().map(|member| member.worst_point(&node.domain)).collect();
        let (found, differences) = self.attack(&members, points, &node.domain, input, work);
        let is_level = deciding.slack(&members).is_none() && differences.iter().all(|&d| d == 0.0);
        let feature = split::heaviest(
            &node.domain,
            differences.into_iter().enumerate().filter(|d| d.1 > 0.0),
        );
        match feature.or_else(|| split::widest(&node.domain)).filter(|_| !is_level) {
            Some(feature) if settings.method == Method::Auto => {
                let (part, (low, high)) = (node.part, node.domain.range(feature));
                if let Some(halves) =
                    frontier.split(node, feature).filter(|_| settings.certificates)
                {
                    self.record.split(part, (feature, centre_and_radius(low, high).0), halves);
                }
            }
            _ => frontier.settle(node.lower),
        }
        self.cause = if is_level { self.cause } else { Reason::Gap };
        found
    }

    /// Looks for a counterexample among mixtures of the members' worst points. Also returns how much
    /// the members lose by differing in each feature.
    fn attack<D: Domain>(
        &mut self,
        members: &[MemberSearch<'_>],
        points: Vec<Vec<f64>>,
        part: &Neighbourhood,
        input: &TaskInput<'_, D, MeanGoal>,
        work: &mut Workspace<'_>,
    ) -> (Option<Counterexample>, Vec<f64>) {
        let (evaluator, class) = (&input.context.model.evaluator, input.goal.0.class);
        let entries: usize =
            members.iter().map(|own| own.context.model.evaluator.vectors().entries()).sum();
        work.charge(3 * points.len() * entries);
        let check = |point: &[f64]| Counterexample::replay(evaluator, &input.inner, class, point);
        let (mut best, mut differences) = (points[0].clone(), vec![0.0; part.features()]);
        for other in &points[1..] {
            let mut total = vec![0.0; part.features()];
            for member in members {
                let effects = member.context.model.evaluator.effects(0, &best, other);
                for ((total, difference), effect) in
                    total.iter_mut().zip(&mut differences).zip(effects)
                {
                    (*total, *difference) =
                        (*total + member.end.sign() * effect, *difference + effect.abs());
                }
            }
            (0..best.len()).filter(|&j| total[j] < 0.0).for_each(|j| best[j] = other[j]);
        }
        // In a ball the mean of the points lies inside, so it is taken out to the edge again.
        let stretched = |(j, c): (usize, f64)| {
            c + 2.0 * points.iter().map(|point| point[j] - c).sum::<f64>() / points.len() as f64
        };
        let mean = part.centre().into_iter().enumerate().map(stretched).collect();
        let mut least = self.least_seen.unwrap_or(f64::INFINITY);
        let found = [best, mean].into_iter().chain(points).find_map(|mut point| {
            part.project(&mut point);
            let (scores, found) = check(&input.restore(&point))?;
            least = least.min(super::deciding_score_ceiling(evaluator.model(), class, &scores));
            Some(input.sparsify(found?, [(0, 0.0)].into_iter(), |point| check(point)?.1))
        });
        self.least_seen = Some(least);
        (found, differences)
    }
}
