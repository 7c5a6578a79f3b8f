//! What must stay the same in a region, or is measured there, as conditions on scores.
//!
//! `goal` has the traits that the search uses, and each property implements them:
//!
//! - `label`: a classifier's label. `votes` says which flips of pairs would change it, and `patterns`
//!   finds the sets of flips that are still open.
//! - `band`: a regressor's output stays on one side of a threshold, or near a number.
//! - `range`: how far that output can move.

mod band;
mod goal;
mod label;
mod mean;
mod patterns;
mod range;
mod votes;

pub use band::BandGoal;
pub use goal::{Goal, Known, Task, TaskInput};
pub use mean::MeanGoal;
#[cfg(test)]
pub use patterns::Excluded;
pub use range::RangeGoal;
#[cfg(test)]
pub use votes::WinCondition;
pub use votes::{PairFlip, deciding_score_ceiling};
