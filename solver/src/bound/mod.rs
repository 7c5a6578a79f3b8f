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
mod witness;

use svmcert_common::rounding::LowerBound;
pub use witness::{CubicChoices, SecondOrderRound, Witness};

/// A rung's result.
#[derive(Debug)]
pub struct Bound {
    pub lower: LowerBound,
    pub witness: Witness,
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
