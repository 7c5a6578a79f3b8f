//! The rounds of the second-order and then the third-order bound on one ridge.
//!
//! A round that falls short moves the parabolas' points of contact (see [`super::moments`]). Once
//! that gains no more, its bound still confines the points that matter to an ellipsoid. That narrows
//! every term's interval, so the next parabolas are closer. Later rounds bound g only where it is
//! under the level that defined the ellipsoid, so they are capped at that level.

use std::cell::OnceCell;

use svmcert_common::Rung;
use svmcert_common::rounding::{ErrorBound, LowerBound};

use super::dual::Minorant;
use super::has_few_terms;
use super::moments::Moments;
use super::multipliers::SdpRelaxation;
use super::quadratic::Quadratic;
use crate::algebra::Matrix;
use crate::bound::third_order::{Cubic, MIN_FEATURES};
use crate::bound::{Bound, CubicChoices, SecondOrderRound, Witness};
use crate::ridge::{Denominator, Ridge, Terms};
use crate::search::attack::{self, Candidate};
use crate::workspace::Workspace;

const MAX_ROUNDS: usize = 24;
/// The most moves of the points of contact between two narrowings.
const MAX_MOVES: usize = 6;
/// The share of the gap from the bound to the lowest point that a first narrowing is assumed to close,
/// for parabolas and for cubics.
const FIRST_NARROWING: [f64; 2] = [0.9, 0.5];
/// The most error that f32 products may add, as a share of the gap from the goal to the lowest point.
pub const SINGLE_SHARE: f64 = 0.1;
/// How far toward the relaxation's mean point the cubic parts are taken.
const CUBIC_SHARE: f64 = 0.6;
/// The places on each side of an origin at which a parabola may touch. Each takes two bytes to write.
const CONTACTS: f64 = 8000.0;

pub struct Rounds<'a, 'w> {
    ridge: &'a Ridge<'a>,
    /// The value of g that the bound has to pass.
    goal: f64,
    /// The lowest point so far.
    low: Candidate,
    /// The terms, on intervals that hold wherever g ≤ `level`, once they have been narrowed.
    narrowed: Option<Terms>,
    level: f64,
    directions: OnceCell<Matrix<'w>>,
    relaxation: SdpRelaxation,
    moments: Moments,
    best: LowerBound,
    /// The rounds that have narrowed the intervals.
    narrowing: Vec<SecondOrderRound>,
    /// The round with the best bound, and how many of those came before it.
    best_round: Option<(SecondOrderRound, usize)>,
    cubic: Option<CubicChoices>,
}

impl<'a, 'w> Rounds<'a, 'w> {
    pub fn new(ridge: &'a Ridge<'a>, low: Candidate, goal: f64) -> Self {
        let (level, relaxation) = (
            (0.01 * low.value).max(2.0 * goal),
            SdpRelaxation::new(&low.point.y, &*ridge.frame.set),
        );
        let (directions, best) = (OnceCell::new(), LowerBound::NONE);
        let moments = Moments::at(ridge, &low.point);
        Self {
            ridge,
            goal,
            low,
            narrowed: None,
            level,
            directions,
            relaxation,
            moments,
            best,
            narrowing: Vec::new(),
            best_round: None,
            cubic: None,
        }
    }

    /// Raises the bound with parabolas, until it passes the goal or stalls.
    pub fn second_order(&mut self, work: &mut Workspace<'w>) {
        self.ascend(None, work);
    }

    /// The same with the cubic parts taken out, if the bound is still open and that could help.
    pub fn third_order(&mut self, work: &mut Workspace<'w>) {
        if !self.is_open(work) || has_few_terms(self.ridge) || self.ridge.dimension() < MIN_FEATURES
        {
            return;
        }
        let (value, ridge) = (self.low.value, self.ridge);
        let touch = self.moments.mean().iter().map(|y| CUBIC_SHARE * y).collect();
        let touch = ridge.point(ridge.frame.set.project(touch));
        let terms = self.narrowed.as_ref().unwrap_or(&ridge.terms);
        let terms = terms.including(&ridge.arguments(&touch, true), &ridge.terms);
        let gaps = [value - self.relaxation.value.min(value), value - self.goal];
        let directions = self.directions.get_or_init(|| ridge.slopes.to_dense(work.algebra));
        if let Some(cubic) = Cubic::new((ridge, &terms), directions, touch, gaps, work) {
            self.narrowed = self.narrowed.take().map(|_| terms);
            self.cubic = Some(cubic.choices());
            self.ascend(Some(&cubic), work);
        }
    }

    /// The bound on g, and the lowest point.
    pub fn finish(self) -> (Bound, Candidate) {
        let (best, before) = self.best_round.unzip();
        let narrowing = self.narrowing.into_iter().take(before.unwrap_or(0));
        let rounds: Vec<_> = narrowing.chain(best).collect();
        let cubic = self.cubic.filter(|_| rounds.iter().any(|round| round.tau.is_some()));
        let witness = Witness::SecondOrder { rounds, in_terms: has_few_terms(self.ridge), cubic };
        (Bound { lower: self.best, witness }, self.low)
    }

    fn is_open(&self, work: &Workspace<'_>) -> bool {
        self.best.get() <= self.goal && self.low.value > self.goal && !work.timed_out()
    }

    fn terms(&self) -> &Terms {
        self.narrowed.as_ref().unwrap_or(&self.ridge.terms)
    }

    /// Moves the contacts toward their origins, onto a grid that a certificate can name exactly.
    /// Returns the grid's unit, and each contact's place on it.
    fn snap(&mut self, contacts: &mut [f64], cubic: Option<&Cubic<'_>>) -> (f64, Vec<i16>) {
        let (ridge, terms) = (self.ridge, self.terms());
        let offset = |(i, at): (usize, &f64)| {
            let offset = at.max(terms.low[i]).min(terms.high[i]) - ridge.origins[i];
            if terms.w[i] != 0.0 && offset.is_finite() { offset } else { 0.0 }
        };
        let offsets: Vec<f64> = contacts.iter().enumerate().map(offset).collect();
        let unit = offsets.iter().fold(0.0, |most, offset| offset.abs().max(most)) / CONTACTS;
        let places: Vec<i16> = offsets.iter().map(|offset| (offset / unit) as i16).collect();
        for ((at, origin), &place) in contacts.iter_mut().zip(&ridge.origins).zip(&places) {
            *at = origin + unit * f64::from(place);
        }
        cubic.iter().for_each(|cubic| cubic.set_contacts(contacts));
        self.narrowed = self.narrowed.as_ref().map(|terms| terms.including(contacts, &ridge.terms));
        (unit, places)
    }

    fn ascend(&mut self, cubic: Option<&Cubic<'_>>, work: &mut Workspace<'w>) {
        let (ridge, goal, level, algebra) = (self.ridge, self.goal, self.level, work.algebra);
        let mut contacts = self.moments.contacts(ridge, self.terms(), cubic);
        let (mut before, mut moves) = (None, 0);
        let mut tau = cubic.map_or(0.0, Cubic::first_tau);
        for _ in 0..MAX_ROUNDS {
            work.count(if cubic.is_some() { Rung::ThirdOrder } else { Rung::SecondOrder }, 1);
            let places = self.snap(&mut contacts, cubic);
            let quadratic = Quadratic::new(ridge, self.terms(), contacts.clone(), cubic, work);
            let directions = || self.directions.get_or_init(|| ridge.slopes.to_dense(algebra));
            let relaxation = &mut self.relaxation;
            let minorant = if has_few_terms(ridge) {
                assert!(ridge.factor.denominator().is_none(), "a denominator needs the matrix");
                Minorant::Factored(&quadratic, directions(), quadratic.linear(directions()))
            } else {
                let room = SINGLE_SHARE * (self.low.value - goal);
                let form = quadratic.sparse_form(ridge, room, work);
                let form = form.unwrap_or_else(|| quadratic.form(directions(), work));
                match cubic {
                    None => Minorant::of(ridge, form),
                    Some(cubic) => {
                        cubic.with_best_tau((ridge, &form), (&mut tau, relaxation), goal, work)
                    }
                }
            };
            relaxation.improve(&minorant, &*ridge.frame.set, [goal, 0.01], work);
            let reached = relaxation.value;
            let falls_short = reached <= goal + minorant.parts().2.get();
            if falls_short {
                attack_from(ridge, relaxation.point().to_vec(), &mut self.low, goal, work);
                if !self.is_open(work) {
                    break;
                }
            }
            if falls_short && cubic.is_none() {
                let terms = self.narrowed.as_ref().unwrap_or(&ridge.terms);
                let ceiling = self.moments.step(ridge, terms, &self.relaxation, work);
                moves += 1;
                if moves < MAX_MOVES && 2.0 * (ceiling - reached) > goal - ceiling {
                    contacts = self.moments.contacts(ridge, self.terms(), cubic);
                    continue;
                }
            }

            let Some(dual) = minorant.solve(&mut self.relaxation, (&quadratic, ridge), goal, work)
            else {
                break;
            };
            let round = SecondOrderRound {
                contacts: places,
                multipliers: dual.multipliers,
                tau: cubic.map(|cubic| cubic.unscale(tau)),
            };
            let found = dual.cholesky.bound;
            let found = if self.narrowed.is_some() { found.capped(level) } else { found };
            if found > self.best {
                (self.best, self.best_round) = (found, Some((round.clone(), self.narrowing.len())));
            }
            // Narrowing is worth it only if a few more like the last would reach the goal.
            let expected =
                FIRST_NARROWING[usize::from(cubic.is_some())] * (self.low.value - reached);
            let gain = before.map_or(expected, |before| 3.0 * (reached - before));
            if !self.is_open(work) || gain <= goal - reached || gain <= 0.0 {
                break;
            }
            let ranges =
                dual.cholesky.ranges(dual.reduced.as_ref().unwrap_or_else(directions), level, work);
            let terms = self.narrowed.get_or_insert_with(|| ridge.terms.clone());
            narrow(ridge, terms, &ranges);
            self.narrowing.push(round);
            cubic.iter().for_each(|cubic| *terms = terms.including(&cubic.arguments, &ridge.terms));
            contacts = self.moments.contacts(ridge, terms, cubic);
            (before, moves) = (Some(reached), 0);
        }
    }
}

/// Descends from the relaxation's minimiser, which may lie in a deeper valley than `low`.
fn attack_from(
    ridge: &Ridge<'_>,
    start: Vec<f64>,
    low: &mut Candidate,
    goal: f64,
    work: &mut Workspace<'_>,
) {
    let start = ridge.point(ridge.frame.set.project(start));
    let other = attack::descend(ridge, start, attack::floor(goal), attack::STEPS, work);
    if other.value < low.value {
        *low = other;
    }
}

/// Intersects each term's interval with what its range of Dᵢ·y allows.
pub fn narrow(ridge: &Ridge<'_>, terms: &mut Terms, ranges: &[(f64, f64)]) {
    let ends = |i: usize| {
        let (middle, half_width) = ranges[i];
        let error = ErrorBound::double(ridge.roundings, ridge.sizes[i] + middle.abs() + half_width);
        [middle - (half_width + error.get()), middle + (half_width + error.get())]
    };
    let [least, most] =
        ridge.factor.denominator().map_or([1.0; 2], |Denominator { term, reach }| {
            let [low, high] = ends(term);
            [1.0 - high.min(reach), 1.0 - low.max(-reach)].map(|end| end.clamp(0.5, 1.5))
        });
    for i in (0..terms.len()).filter(|&i| ridge.factor.nonlinear_term() != Some(i)) {
        let [low, high] = ends(i);
        let low = ridge.origins[i] + low / if low < 0.0 { least } else { most };
        let high = ridge.origins[i] + high / if high > 0.0 { least } else { most };
        if low.is_finite() && high.is_finite() {
            terms.low[i] = terms.low[i].max(low).min(terms.high[i]);
            terms.high[i] = terms.high[i].min(high).max(terms.low[i]);
        }
    }
}
