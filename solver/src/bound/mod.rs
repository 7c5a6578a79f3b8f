//! The rungs of the ladder. Each bounds an objective from below, and says how it did.
//!
//! A rung that is valid only on boxes takes a box by name. The others take a ridge or any domain.

pub mod first_order;
pub mod intervals;
pub mod ladder;
pub mod linear;
pub mod monotone;
pub mod screen;
pub mod second_order;
pub mod subgradient;
pub mod third_order;

use std::sync::Arc;

use svmcert_common::rounding::LowerBound;

/// A rung's result.
#[derive(Debug)]
pub struct Bound {
    pub lower: LowerBound,
    pub witness: Witness,
}

/// The choices from which a bound can be worked out again with no search. A rung has them at hand
/// anyway, so they cost nothing. Points and anchors are in the domain's free features.
#[derive(Debug, Clone, PartialEq)]
pub enum Witness {
    /// The exact minimum of a linear objective.
    Linear,
    /// Interval arithmetic.
    Intervals,
    /// Lines below the terms.
    FirstOrder {
        /// The parameter of the kernel's common factor.
        anchor: Arc<[f64]>,
        /// Where the lines have the slopes of the terms' convex envelopes.
        point: Vec<f64>,
    },
    /// Features in which the objective is monotone. Later bounds are about the face that they leave.
    Monotone {
        /// Each feature, and the end at which it is held.
        fixed: Vec<(usize, f64)>,
        /// The value above which the objective need not be monotone.
        level: f64,
    },
    /// Parabolas below the terms, with their products bounded by squares.
    Diagonal {
        /// The parameter of the kernel's common factor.
        anchor: Arc<[f64]>,
        /// Where the parabolas touch.
        point: Vec<f64>,
        /// The weights of Cauchy–Schwarz.
        weights: Vec<f64>,
    },
    /// Parabolas below the terms, at the vertices of an L1 ball.
    Vertices {
        /// The parameter of the kernel's common factor.
        anchor: Arc<[f64]>,
        /// Where the parabolas touch.
        point: Vec<f64>,
    },
    /// Parabolas below the terms. A round may narrow the intervals of the later ones.
    SecondOrder {
        /// The parameter of the kernel's common factor.
        anchor: Arc<[f64]>,
        /// The value above which points are left out of the later rounds.
        level: f64,
        /// The rounds, in order.
        rounds: Vec<SecondOrderRound>,
    },
}

/// One round of [`Witness::SecondOrder`].
#[derive(Debug, Clone, PartialEq)]
pub struct SecondOrderRound {
    /// The argument at which each term's parabola touches it.
    pub contacts: Vec<f64>,
    /// What is added to the quadratic to make it convex.
    pub multipliers: Multipliers,
    /// For a round of the third-order bound, how it treats the cubic parts.
    pub cubic: Option<CubicChoices>,
    /// Whether its ellipsoid narrows the terms' intervals. They are then widened to hold any cubic
    /// part's point.
    pub narrows: bool,
}

/// Σ squaresⱼ yⱼ² + slopesⱼ yⱼ. A bound adds this to a quadratic, and takes off its largest value in
/// the domain. On a box the squares are the multipliers of yⱼ² ≤ 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Multipliers {
    /// ν
    pub squares: Vec<f64>,
    /// λ, or nothing if all are zero.
    pub slopes: Vec<f64>,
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
    /// τ, for terms scaled as the rung scales them.
    pub tau: f64,
}
