//! Derivatives of a C-SVC with respect to its training data.
//!
//! A [`Problem`] ties a model to its training rows. Each pair of classes then has a [`Solution`],
//! refined until its optimality conditions hold in f64, and a [`Jacobian`] wherever the solution is
//! differentiable. Everything here is a first-order estimate, and nothing is a proof.
//!
//! With β = α∘y, the free vectors F satisfy K_F·β + b = y_F and Σβ = 0. Differentiating those gives
//! one symmetric system, which is factored once and serves every product.

mod active_set;
mod along;
mod costs;
mod coupling;
mod error;
mod estimates;
mod features;
mod gradient;
mod jacobian;
mod matching;
mod points;
mod problem;
mod refine;
mod solution;
mod system;
mod working;

pub use active_set::{ActiveSet, Search};
pub use along::Rates;
pub use costs::{Cost, Origin, Training};
pub use error::{Error, Failure, Hypothesis};
pub use estimates::{Estimates, PairEstimates, Prediction, ScoreEstimate};
pub use features::kernel_inputs;
pub use gradient::{Gradient, Run};
pub use jacobian::Jacobian;
pub use problem::{Problem, check_kind};
pub use solution::{Category, Row, Solution};

/// The bytes of matrices that may be held at once.
pub const MAX_BYTES: usize = 8 << 30;
/// Refinement that moves a score by more than this is worth telling the user about.
pub const FAR_FROM_OPTIMAL: f64 = 0.1;
/// Samples times pairs of classes in one set of estimates.
pub const MAX_SCORES: usize = 1 << 24;
