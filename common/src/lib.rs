//! The vocabulary that every other crate shares: models, data, regions, settings and verdicts.
//!
//! Inputs are validated by their constructors and by deserialisation alike, so they are safe to
//! compute on wherever they came from.

mod arithmetic;
mod calibration;
mod curve;
mod dataset;
mod ensemble;
mod evaluator;
mod field;
mod field_rules;
mod findings;
mod invalid;
mod job;
mod kernel;
pub mod limits;
mod lookup;
mod model;
mod neighbourhood;
mod norm;
mod normalise;
mod output;
mod pipeline;
mod point;
mod property;
mod range;
mod region;
pub mod rounding;
mod rule;
mod runtime;
mod settings;
mod sparse;
mod step;
mod vary;
mod verdict;

pub use arithmetic::Arithmetic;
pub use calibration::{Calibration, Interval};
pub use curve::Curve;
pub use dataset::Dataset;
pub use ensemble::{Calibrated, Ensemble};
pub use evaluator::{Evaluator, KernelPoint, Metric, Prepared, Vector};
pub use field::{Field, MISSING, RowLabels, TextColumn, is_same_number, position_of};
pub use field_rules::{Choice, FieldRules};
pub use findings::{Findings, PROOF_VERSION, Progress, SavedState};
pub use invalid::Invalid;
pub use job::{Classifier, Job};
pub use kernel::{Form, Kernel};
pub use lookup::Lookup;
pub use model::{Expansion, Model, Parts};
pub use neighbourhood::{Ball, Discrete, Group, Member, Neighbourhood, Order, Sphere};
pub use norm::Norm;
pub use output::{End, Output};
pub use pipeline::{Pipeline, Projection};
pub use point::{SparsePoint, StoredPoint};
pub use property::{Amount, Band, Property};
pub use range::{Attained, OutputRange};
pub use region::{Bounds, Enclosure, Region};
pub use rule::{Rule, Score, Standings, ZeroVote};
pub use runtime::Runtime;
pub use settings::{Method, Radii, Settings};
pub use sparse::{SparseRow, SparseRows, is_sparse};
pub use step::Step;
pub use vary::{Change, Vary};
pub use verdict::{Attempt, Counterexample, Proof, Reason, Rung, Verdict};
