//! Derivatives of a C-SVC with respect to its training data.
//!
//! A [`Problem`] ties a model to its training rows. Each pair of classes then has a [`PairSolution`],
//! refined until its optimality conditions hold in f64, and a [`Jacobian`] wherever the solution is
//! differentiable. Everything here is a first-order estimate, and nothing is a proof.
//!
//! With β = α∘y, the free vectors F satisfy K_F·β + b = y_F and Σβ = 0. Differentiating those gives
//! one symmetric system, which is factored once and serves every product.
//!
//! ```no_run
//! # use svmcert_sensitivity::{Problem, Training};
//! # use svmcert_common::{Dataset, Model, SparseRow};
//! # fn run(model: std::sync::Arc<Model>, rows: &Dataset, sample: SparseRow<'_>) -> Result<(), Box<dyn std::error::Error>> {
//! let problem = Problem::new(model, rows, &Training::default(), None)?;
//! let solution = problem.solve(problem.pairs()[0])?;
//! if let Ok(jacobian) = solution.jacobian() {
//!     println!("noise of 0.01 moves the score by up to {}", 0.01 * jacobian.gradient(sample).size());
//! }
//! # Ok(()) }
//! ```
//!
//! Each module uses only those below it.
//!
//! | Module | Job |
//! |---|---|
//! | `estimates` | Each sample's worst change of score, and the noise that could flip its label |
//! | `problem` | Checks that a model was trained on the given rows, and sets up each pair's dual |
//! | `matching`, `costs` | Which row each support vector is, and each row's bound C |
//! | `solution` | One pair's refined solution, and whether it is differentiable |
//! | `active_set` | The noise at which a row would first change its category |
//! | `directional` | The derivatives of α, b and the margins along one direction |
//! | `adjoint`, `gradient` | One score's gradient by every training feature |
//! | `jacobian`, `kernel_slopes` | What those derivatives share |
//! | `refine`, `working_set`, `kkt` | Solve the dual to f64 precision, and factor its KKT system |
//! | `row` | A training row's α, margin and category |
//! | `points`, `scaling` | Rows laid out for matrix products, and the model's scaling of them |
//! | `error`, `limits` | Refusals, failed hypotheses and size limits |

mod active_set;
mod adjoint;
mod costs;
mod directional;
mod error;
mod estimates;
mod gradient;
mod jacobian;
mod kernel_slopes;
mod kkt;
mod limits;
mod matching;
mod points;
mod problem;
mod refine;
mod row;
mod scaling;
mod solution;
mod working_set;

pub use active_set::{ActiveSet, ActiveSetSearch};
pub use costs::{Cost, CostOrigin, Training};
pub use directional::DirectionalDerivatives;
pub use error::{Error, Hypothesis, NotDifferentiable};
pub use estimates::{Estimates, LabelEstimate, PairEstimates, ScoreEstimate};
pub use gradient::{Chunk, Gradient};
pub use jacobian::Jacobian;
pub use limits::{FAR_FROM_OPTIMAL, MAX_BYTES, MAX_SCORES};
pub use problem::{Problem, check_kind};
pub use row::{Category, TrainingRow};
pub use scaling::kernel_inputs;
pub use solution::PairSolution;
