//! Why a model and a training set were refused, and why a pair has no derivatives.

use std::fmt;

use serde::Serialize;
use svmcert_common::Invalid;

/// How many rows a message lists.
const LISTED_ROWS: usize = 12;

/// A refusal. Rows and vectors count from 0.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("sensitivity covers one-vs-one C-SVC, and this is {0}")]
    Unsupported(&'static str),
    #[error("the training rows have no labels")]
    NoLabels,
    #[error("training row {row} has the label {label:?}, which is not one of the model's classes")]
    UnknownLabel { row: u32, label: String },
    #[error(
        "support vector {vector} is not among the training rows: a row is missing or changed, or \
         the rows are scaled differently"
    )]
    MissingVector { vector: usize },
    #[error(
        "training row {row} is a support vector of class {class:?}, but has another label or no \
         weight"
    )]
    OtherLabel { row: u32, class: String },
    #[error("training row {row} is a support vector more often than it is a training row")]
    MissingCopy { row: u32 },
    #[error(
        "training row {row} has the coefficient {alpha}, above its bound {bound}, so the model \
         was trained with another C or other weights"
    )]
    AboveBound { row: u32, alpha: f64, bound: f64 },
    #[error(
        "training row {row} lies inside the margin (y·f = {output:.4}) with the coefficient \
         {alpha}, below its bound {bound}, so the model was trained with another C or other \
         weights, or to a looser tolerance than {tolerance}"
    )]
    BelowBound { row: u32, output: f64, alpha: f64, bound: f64, tolerance: f64 },
    #[error(
        "training row {row} lies inside the margin (y·f = {output:.4}) but is no support vector, \
         so the model was trained without it, with another label for it, or to a looser \
         tolerance than {tolerance}"
    )]
    ExtraRow { row: u32, output: f64, tolerance: f64 },
    #[error(
        "training row {row} is a support vector but lies outside the margin (y·f = {output:.4}), \
         so training stopped early, or at a looser tolerance than {tolerance}"
    )]
    OutsideMargin { row: u32, output: f64, tolerance: f64 },
    #[error("the kernel overflows on these rows")]
    Overflow,
    #[error(
        "{free} free vectors among {support} support vectors need {:.1} GiB, above the limit of \
         {} GiB",
        *bytes as f64 / f64::from(1 << 30),
        crate::MAX_BYTES >> 30
    )]
    TooLarge { free: usize, support: usize, bytes: usize },
}

/// Which condition for differentiability fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hypothesis {
    /// No row has 0 < α < C.
    NoFreeVector,
    /// Equal rows lie on the margin.
    DuplicateRows,
    /// The free vectors are linearly dependent in the kernel's feature space.
    LinearDependence,
    /// A row lies on the margin with α at 0 or C.
    StrictComplementarity,
    /// The kernel is indefinite, and the solution is a saddle point.
    NotAMinimum,
    /// Refinement did not reach the optimality conditions.
    NotSettled,
}

/// Why a pair has no derivatives.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, thiserror::Error)]
pub struct NotDifferentiable {
    /// What fails.
    pub hypothesis: Hypothesis,
    /// The training rows at fault. Equal rows are next to each other.
    pub rows: Vec<u32>,
}

impl fmt::Display for NotDifferentiable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self.hypothesis {
            Hypothesis::NoFreeVector => {
                "no support vector is free (0 < α < C), so the bias need not be unique"
            }
            Hypothesis::DuplicateRows => {
                "duplicate rows lie on the margin, so α is not unique; merge them into one row \
                 with the sum of their weights"
            }
            Hypothesis::LinearDependence => {
                "the free vectors are linearly dependent, so α is not unique"
            }
            Hypothesis::StrictComplementarity => {
                "strict complementarity fails: a row lies on the margin with α at 0 or C"
            }
            Hypothesis::NotAMinimum => {
                "the kernel is indefinite on the free vectors, so the solution is not a minimum"
            }
            Hypothesis::NotSettled => {
                "the optimality conditions could not be met in f64; scaling the features may help"
            }
        })?;
        let listed: Vec<_> = self.rows.iter().take(LISTED_ROWS).map(u32::to_string).collect();
        match self.rows.len() {
            0 => Ok(()),
            1 => write!(out, " (training row {})", listed[0]),
            2..=LISTED_ROWS => write!(out, " (training rows {})", listed.join(", ")),
            all => {
                write!(out, " (training rows {} and {} more)", listed.join(", "), all - LISTED_ROWS)
            }
        }
    }
}
