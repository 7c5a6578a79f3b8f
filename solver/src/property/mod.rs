//! What must stay the same in a region, as conditions on scores.
//!
//! Today that is a classifier's label. `votes` says which flips of pairs would change it,
//! `patterns` finds the sets of flips that are still open, and `task` has them ruled out.

mod patterns;
mod task;
mod votes;

#[cfg(test)]
pub use patterns::Excluded;
pub use task::{Task, TaskInput};
#[cfg(test)]
pub use votes::WinCondition;
pub use votes::{PairFlip, deciding_score_ceiling};
