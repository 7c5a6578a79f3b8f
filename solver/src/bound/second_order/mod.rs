//! The second-order dual.
//!
//! The first-order dual lets every term reach its own worst case at once. Parabolas that touch the
//! terms at a low point sum to one quadratic, which keeps the cancellation between the classes. The
//! dual of the domain's constraints then bounds that quadratic.
//!
//! `quadratic` sums the parabolas and `form` holds their matrix. `multipliers` searches for the
//! dual's optimum, through `projected` on a ball. `dual` settles on a point of it, and `cholesky` checks that point, through `wide`
//! if there are few terms. `rounds` repeats all that on narrower intervals.
//! `diagonal` needs no matrix, and `vertices` is for L1 balls.

pub mod cholesky;
pub mod diagonal;
pub mod dual;
pub mod form;
mod moments;
pub mod multipliers;
mod projected;
pub mod quadratic;
mod rounds;
pub mod vertices;
pub mod wide;

#[cfg(test)]
pub use rounds::narrow;
pub use rounds::{Rounds, SINGLE_SHARE};

use crate::ridge::Ridge;

/// The longest side of a square matrix, and the most entries of D, that are formed.
const MAX_SIDE: usize = 2048;
const MAX_ENTRIES: usize = 1 << 24;
/// Up to this side, a matrix of the features is cheap enough for a quarter as many terms.
const CHEAP_SIDE: usize = 768;

/// Whether the ridge is small enough.
pub fn fits(ridge: &Ridge<'_>) -> bool {
    let side = if has_few_terms(ridge) { ridge.terms.len() } else { ridge.dimension() };
    (1..=MAX_SIDE).contains(&side) && ridge.dimension() * ridge.terms.len() <= MAX_ENTRIES
}

/// Whether to work in the space of the terms.
pub fn has_few_terms(ridge: &Ridge<'_>) -> bool {
    let (m, n) = (ridge.terms.len(), ridge.dimension());
    n > (2 * m).max(CHEAP_SIDE.min(4 * m)).min(MAX_SIDE)
}
