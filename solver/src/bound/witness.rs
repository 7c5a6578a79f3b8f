//! The choices from which a bound can be worked out again with no search, and their steps in a
//! certificate. A rung has them at hand anyway, so they cost nothing until they are written.

use svmcert_certificate::{Cubic, Numbers, Round, Shape, Step, View};

use super::Multipliers;
use crate::domain::Domain;
use crate::ridge::Ridge;

/// A point is written as multiples of one over this, which costs less than a bound's own rounding.
/// The corners of a box then share their numbers.
const POINT_GRID: f64 = (1_u64 << 44) as f64;

/// Points and weights are in the domain's free features.
#[derive(Debug, Clone, PartialEq)]
pub enum Witness {
    /// The exact minimum of a linear objective.
    Linear,
    Intervals,
    /// Lines with the slopes of the terms' convex envelopes at a point.
    FirstOrder {
        point: Vec<f64>,
    },
    /// Features in which the objective is monotone, each with the side at which it is held. Lines at
    /// the point give the floor.
    Monotone {
        point: Vec<f64>,
        fixed: Vec<(usize, i8)>,
    },
    /// Parabolas that touch at a point, and the weights of Cauchy–Schwarz.
    Diagonal {
        point: Vec<f64>,
        weights: Vec<f64>,
    },
    /// Parabolas that touch at a point, at the vertices of an L1 ball or at pairs of them.
    Vertices {
        point: Vec<f64>,
        pairs: bool,
    },
    /// The rounds that narrow the terms' intervals, and then the best.
    SecondOrder {
        rounds: Vec<SecondOrderRound>,
        in_terms: bool,
        cubic: Option<CubicChoices>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct SecondOrderRound {
    /// A unit, and how many of those each term's parabola touches it from its origin.
    pub contacts: (f64, Vec<i16>),
    /// What is added to the quadratic to make it convex.
    pub multipliers: Multipliers,
    /// For a round of the third-order bound, τ.
    pub tau: Option<f64>,
}

/// The choices in the bound on the sum of the terms' cubic parts.
#[derive(Debug, Clone, PartialEq)]
pub struct CubicChoices {
    /// y₀, over any denominator.
    pub origin: Vec<f64>,
    /// The terms that have a cubic part.
    pub terms: Vec<usize>,
    /// Each feature's weight ω.
    pub weights: Vec<f64>,
}

impl Witness {
    /// Appends its steps. `ridge` is the one that it is about on `domain`, if it has one.
    pub fn write(self, ridge: Option<&Ridge<'_>>, domain: &impl Domain, bytes: &mut Vec<u8>) {
        let shape = ridge.map_or(Shape::Whole, |Ridge { frame, .. }| match frame.set.as_ball() {
            Some(_) if frame.centre != domain.centre() => Shape::Middle,
            None if !frame.set.is_discrete() => Shape::Box,
            _ => Shape::Whole,
        });
        let divides = ridge.is_some_and(|ridge| ridge.factor.denominator().is_some());
        let (view, free) = (View { shape, divides }, ridge.map_or(&[][..], |own| &own.frame.free));
        let numbers = |values: Vec<f64>| Numbers::new(free.iter().copied().zip(values));
        let place = |y: Vec<f64>| {
            numbers(y.iter().map(|y| (y * POINT_GRID).round() / POINT_GRID).collect())
        };
        let mut rest = Vec::new();
        let step = match self {
            Self::Linear => Step::Lines { view, point: Numbers::default() },
            Self::Intervals => Step::Intervals,
            Self::FirstOrder { point } => Step::Lines { view, point: place(point) },
            Self::Monotone { point, fixed } => {
                let mut faces = vec![0; fixed.last().map_or(0, |last| last.0 + 1)];
                fixed.into_iter().for_each(|(feature, side)| faces[feature] = side);
                Step::Monotone { view, point: place(point), faces }
            }
            Self::Diagonal { point, weights } => {
                Step::Diagonal { view, point: place(point), weights: numbers(weights) }
            }
            Self::Vertices { point, pairs } => Step::Vertices { view, point: place(point), pairs },
            Self::SecondOrder { rounds, in_terms, cubic } => {
                let cubic = cubic.map(|CubicChoices { origin, terms, weights }| Cubic {
                    point: numbers(origin),
                    weights: numbers(weights),
                    terms: terms.into_iter().map(|term| term as u32).collect(),
                });
                rest = rounds;
                Step::Rounds { view, count: rest.len() as u8, in_terms, cubic }
            }
        };
        step.write(bytes);
        for SecondOrderRound { contacts: (unit, contacts), multipliers, tau } in rest {
            let [squares, slopes] = [multipliers.squares, multipliers.slopes].map(numbers);
            Step::Round(Round { unit, contacts, squares, slopes, tau }).write(bytes);
        }
    }
}
