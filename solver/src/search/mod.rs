//! Decides which questions to ask, and looks for points that answer them with no.
//!
//! From the top down: `batch` predicts and screens many samples, `sweep` and `radii` search one
//! sample's radii, and `subproblem`, `frontier` and `split` branch. The rest are attacks.

pub mod attack;
pub mod batch;
pub mod descent;
pub mod fewest_fields;
pub mod frontier;
mod joint;
mod minimax;
pub mod predict;
mod radii;
pub mod record;
mod saved;
pub mod simplex;
pub mod sparsify;
pub mod split;
pub mod subproblem;
pub mod sweep;
pub mod wide_attack;
