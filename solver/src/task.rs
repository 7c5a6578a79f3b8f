//! One (sample, ε) task: a value that advances in turns and can be saved between any two.
//!
//! The task keeps claims about sets of upsets. It first tries to prove each of the predicted class's
//! own pairs. Where that is not enough it asks [`votes`] for a pattern that the claims so far leave
//! open, and works on the part of it that has had the fewest turns. Every choice depends on the
//! saved state alone, so a resumed task repeats an uninterrupted one bit for bit.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use svmcert_common::rounding::LowerBound;
use svmcert_common::{Attempt, Bounds, Counterexample, Method, Proof, Reason, Rung, Verdict};

use crate::claim::{Claim, Scene, Status};
use crate::frontier::vacuous_bound;
use crate::meter::Meter;

use crate::subgradient::MAX_UNITS;
use crate::votes::{self, Contest, Excluded, OutOfEffort, Upset};

/// Work units in one unit of the budget.
const BUDGET_UNIT: f64 = 1e9;
/// The turns that an own pair gets before anything else is tried: one quick, and one full.
const HEAD_START: u64 = 2;
/// The most sets of upsets tried in one search for patterns.
const PATTERN_EFFORT: usize = 200_000;

/// What a task is about. It is derived from the inputs, so it is not saved.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    pub scene: Scene<'a>,
    pub eps: f64,
    /// Lies in the region.
    pub inner: &'a Bounds,
    pub sample: &'a [f64],
    /// Each pair's score at the sample, which its tasks share once one has needed them.
    pub scores: &'a OnceCell<Vec<f64>>,
    pub class: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    /// The predicted class's own pairs come first.
    claims: Vec<Claim>,
    own_pairs: usize,
    /// Each pair's score at the sample, once patterns are needed.
    scores: Option<Vec<f64>>,
    upper: f64,
    pub meter: Meter,
}

enum Next {
    Advance(usize),
    Done(Verdict),
}

/// What the proved claims leave open.
enum Opening {
    /// No pattern.
    None,
    /// Patterns that no open claim could rule out.
    Stuck,
    /// The part of a pattern that has had the fewest turns.
    Part(Vec<Upset>),
}

impl Task {
    /// Starts from a bound on each of the predicted class's own pairs.
    pub fn new(subject: Subject<'_>, known: &[LowerBound]) -> Self {
        let own = Upset::losses(subject.scene.evaluator.model(), subject.class).zip(known);
        let mut claims: Vec<Claim> =
            own.map(|(upset, &lower)| Claim::new(vec![upset], lower)).collect();
        claims.sort_by(|a, b| a.lower.get().total_cmp(&b.lower.get()));
        let (own_pairs, upper) = (claims.len(), f64::INFINITY);
        Self { claims, own_pairs, scores: None, upper, meter: Meter::new() }
    }

    /// The least score seen in the own pairs, once each has been attacked. What follows may be
    /// expensive.
    pub fn probe(&self) -> Option<f64> {
        let own = &self.claims[..self.own_pairs];
        let is_probed = own.iter().all(|claim| !matches!(claim.status, Status::New));
        is_probed.then(|| own.iter().map(Claim::least_seen).fold(f64::INFINITY, f64::min))
    }

    /// Takes one turn, and returns the result if there is one.
    pub fn advance(&mut self, subject: Subject<'_>) -> Option<Attempt> {
        if let Some(cause) = unsuitable(subject.scene) {
            return Some(Attempt::failed(subject.eps, cause));
        }
        // Choosing a turn that is not taken costs nothing, so a larger budget resumes exactly.
        let (limit, meter) = (self.limit_reached(subject), self.meter.clone());
        let verdict = match self.next(subject) {
            Next::Done(verdict) => verdict,
            Next::Advance(index) => match limit {
                Some(reason) => {
                    self.meter = meter;
                    Verdict::Unknown(reason, *subject.scene.settings)
                }
                None => {
                    let claim = &mut self.claims[index];
                    claim.advance(subject.scene, &mut self.meter);
                    let witness = matches!(claim.status, Status::Witnessed).then_some(index);
                    let (upper, counterexample) = self.replay(witness?, subject)?;
                    self.upper = self.upper.min(upper);
                    self.meter.charge(subject.scene.evaluator.vectors().entries());
                    Verdict::Vulnerable(counterexample?)
                }
            },
        };
        Some(self.report(verdict, subject))
    }

    fn limit_reached(&self, subject: Subject<'_>) -> Option<Reason> {
        let settings = subject.scene.settings;
        let over_budget = settings.method != Method::Subgradient
            && (self.meter.work() as f64 >= settings.budget * BUDGET_UNIT
                || self.meter.steps() >= settings.max_steps);
        if self.meter.timed_out() {
            Some(Reason::Timeout)
        } else {
            over_budget.then_some(Reason::Budget)
        }
    }

    fn next(&mut self, subject: Subject<'_>) -> Next {
        let own = &self.claims[..self.own_pairs];
        let waiting = (0..own.len())
            .filter(|&i| own[i].is_open(subject.scene.settings) && own[i].turns < HEAD_START);
        let is_contested = own.iter().any(|claim| matches!(claim.status, Status::Witnessed));
        match waiting.min_by_key(|&index| own[index].turns) {
            Some(index) if own[index].turns == 0 || !is_contested => return Next::Advance(index),
            _ if own.iter().all(|claim| claim.lower.is_positive()) => return self.proved(subject),
            _ => {}
        }
        let unknown = |reason| Next::Done(Verdict::Unknown(reason, *subject.scene.settings));
        let is_ascending = |claim: &Claim| matches!(claim.status, Status::Ascending(_));
        match self.opening(subject) {
            Ok(Opening::Part(upsets)) => {
                let position = self.claims.iter().position(|claim| claim.upsets == upsets);
                Next::Advance(position.unwrap_or_else(|| {
                    self.claims.push(Claim::new(upsets, LowerBound::NONE));
                    self.claims.len() - 1
                }))
            }
            Ok(Opening::None) => self.proved(subject),
            Ok(Opening::Stuck) if self.claims.iter().any(is_ascending) => unknown(Reason::Budget),
            Ok(Opening::Stuck) | Err(OutOfEffort) => unknown(Reason::Gap),
        }
    }

    /// The verdict once every pattern contains a proved claim.
    fn proved(&self, subject: Subject<'_>) -> Next {
        let bounds =
            self.claims.iter().map(|claim| claim.lower).filter(|lower| lower.is_positive());
        let proof = Proof::new(bounds.fold(vacuous_bound(), LowerBound::min));
        Next::Done(
            proof.map_or(Verdict::Unknown(Reason::Gap, *subject.scene.settings), Verdict::Robust),
        )
    }

    /// Looks through each rival's pattern that contains no proved claim.
    fn opening(&mut self, subject: Subject<'_>) -> Result<Opening, OutOfEffort> {
        let Scene { evaluator, settings, .. } = subject.scene;
        let model = evaluator.model();
        let at_sample = || evaluator.scores(subject.sample).iter().map(|s| s.value).collect();
        let scores =
            self.scores.get_or_insert_with(|| subject.scores.get_or_init(at_sample).clone());
        let proved = self.claims.iter().filter(|claim| claim.lower.is_positive());
        let excluded = Excluded::new(model.classes().len(), proved.map(|claim| &claim.upsets[..]));
        let claims = self.claims.iter().rev();
        let turns =
            claims.map(|c| (&c.upsets[..], c.is_open(settings).then_some(c.turns))).collect();
        let (mut effort, mut opening, mut fewest) = (PATTERN_EFFORT, Opening::None, u64::MAX);
        for contest in Contest::all(model, subject.class) {
            let score = |upset: Upset| upset.score(model, scores);
            let found = contest.provable(model).pattern(&excluded, score, &mut effort)?;
            let Some(pattern) = found else { continue };
            match neediest_part(&pattern, &turns, score) {
                Some((turns, part)) if turns < fewest => {
                    (fewest, opening) = (turns, Opening::Part(part))
                }
                _ if fewest == u64::MAX => opening = Opening::Stuck,
                _ => {}
            }
            if fewest == 0 {
                break;
            }
        }
        self.meter.charge((PATTERN_EFFORT - effort) * (self.own_pairs + self.claims.len()) * 50);
        Ok(opening)
    }

    /// Replays a claim's lowest point through the model. Returns an upper bound on the deciding
    /// score there, and the counterexample if it is one.
    fn replay(&self, index: usize, subject: Subject<'_>) -> Option<(f64, Option<Counterexample>)> {
        let (evaluator, class) = (subject.scene.evaluator, subject.class);
        let mut point =
            evaluator.restore(self.claims[index].lowest.as_ref()?.0.clone(), subject.sample);
        subject.inner.clamp(&mut point);
        let (scores, counterexample) =
            Counterexample::replay(evaluator, subject.inner, class, &point)?;
        Some((votes::deciding_score_ceiling(evaluator.model(), class, &scores), counterexample))
    }

    fn report(&self, mut verdict: Verdict, subject: Subject<'_>) -> Attempt {
        let own = &self.claims[..self.own_pairs];
        let mut lower =
            own.iter().fold(vacuous_bound(), |lower, claim| lower.min(claim.lower)).get();
        let (mut upper, mut rung) = (self.upper, self.meter.rung());
        match &verdict {
            Verdict::Robust(proof) => lower = proof.margin(),
            Verdict::Unknown(..) => {
                let lowest = (0..own.len())
                    .min_by(|&a, &b| own[a].least_seen().total_cmp(&own[b].least_seen()));
                if let Some((there, found)) = lowest.and_then(|index| self.replay(index, subject)) {
                    upper = upper.min(there);
                    verdict = found.map_or(verdict, Verdict::Vulnerable);
                }
            }
            Verdict::Vulnerable(_) | Verdict::Error(_) => {}
        }
        if rung == Rung::Attack && !matches!(verdict, Verdict::Vulnerable(_)) {
            rung = Rung::FirstOrder;
        }
        Attempt { eps: subject.eps, verdict, rung, lower, upper, steps: self.meter.steps() }
    }
}

/// Of the open claims that could rule a pattern out, the one with the fewest turns, and those turns.
/// `turns` holds the turns that each claim has had, or None if it is closed.
fn neediest_part(
    pattern: &[Upset],
    turns: &HashMap<&[Upset], Option<u64>>,
    score: impl Fn(Upset) -> f64,
) -> Option<(u64, Vec<Upset>)> {
    // An upset that holds at the sample cannot be ruled out alone. The hardest goes first.
    let mut needed: Vec<(f64, Upset)> = pattern.iter().map(|&u| (score(u), u)).collect();
    needed.retain(|&(score, _)| score > 0.0);
    needed.sort_by(|a, b| b.0.total_cmp(&a.0));
    let open = |upsets| Some((turns.get(upsets).copied().unwrap_or(Some(0))?, upsets));
    let singles = needed.iter().filter_map(|(_, upset)| open(std::slice::from_ref(upset)));
    let single = singles.min_by_key(|part| part.0);
    let whole = open(pattern).filter(|_| needed.len() > 1 || single.is_none());
    let (turns, part) = single.into_iter().chain(whole).min_by_key(|part| part.0)?;
    Some((turns, part.to_vec()))
}

/// Why the method cannot take on this model, if it cannot.
fn unsuitable(Scene { evaluator, settings, .. }: Scene<'_>) -> Option<String> {
    let pairs = (settings.method == Method::Subgradient).then(|| evaluator.pairs())?;
    if evaluator.metric().is_some() {
        return Some(
            "the subgradient method has no network form for RBF behind a projection".into(),
        );
    }
    let units = pairs.iter().map(|pair| pair.rows.len()).max()? * evaluator.features();
    (units > MAX_UNITS).then(|| {
        format!("a pair has {units} support vectors times features, over the subgradient method's limit of {MAX_UNITS}")
    })
}
