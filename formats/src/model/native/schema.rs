//! The JSON types that `docs/model-file.md` describes. They are separate from the types of
//! `svmcert_common`, so that a change there cannot change what stored files mean.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use svmcert_common as common;

use crate::{Labelling, Trained};

pub const FORMAT: &str = "svmcert-model";
pub const VERSION: u32 = 1;

/// What every version's first line has.
#[derive(Deserialize)]
pub struct Signature {
    pub format: String,
    pub version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredHeader {
    pub format: String,
    pub version: u32,
    pub features: usize,
    pub feature_names: Option<Vec<String>>,
    pub classes: Vec<String>,
    #[serde(with = "StoredRule")]
    pub rule: common::Rule,
    #[serde(with = "StoredRuntime")]
    pub runtime: common::Runtime,
    #[serde(with = "StoredKernel")]
    pub kernel: common::Kernel,
    pub gammas: Vec<f64>,
    pub pipeline: Option<StoredPipeline>,
    pub vectors: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<StoredStep>,
    /// Release 0.1.0 did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probabilities: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Labelling>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<StoredField>,
    /// How many models its rule takes the mean of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub members: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trained: Option<Trained>,
}

/// Starts one of the models in a mean. The lines up to the next are its own.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredMember {
    pub calibration: common::Calibration,
    #[serde(with = "StoredRuntime")]
    pub runtime: common::Runtime,
    #[serde(with = "StoredKernel")]
    pub kernel: common::Kernel,
    pub pipeline: Option<StoredPipeline>,
    pub vectors: usize,
}

/// What a model takes for one feature. Its name is in `feature_names`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredField {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub categories: Vec<String>,
    /// They follow `categories`, and `any` leaves them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_categories: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_unknown: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_missing: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_numeric: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "common::Rule", tag = "name", content = "zero", rename_all = "kebab-case")]
enum StoredRule {
    Vote(#[serde(with = "StoredZeroVote")] common::ZeroVote),
    VoteThenScores(#[serde(with = "StoredZeroVote")] common::ZeroVote),
    Argmax,
    Regression,
    Mean,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "common::ZeroVote", rename_all = "kebab-case")]
enum StoredZeroVote {
    First,
    Second,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "common::Runtime", rename_all = "kebab-case")]
enum StoredRuntime {
    Libsvm,
    Double,
    Single,
    SingleWithDoubleSums,
    Exact,
    DoubleWithExpandedDistances,
    DoubleWithLongerVectors,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "common::Kernel", tag = "name", rename_all = "kebab-case", deny_unknown_fields)]
enum StoredKernel {
    Linear,
    Polynomial { gamma: f64, coef0: f64, degree: u32 },
    Sigmoid { gamma: f64, coef0: f64 },
    Rbf { gamma: f64 },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredPipeline {
    pub columns: Vec<u32>,
    pub steps: Vec<StoredStep>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookups: Vec<StoredLookup>,
    pub projection: Option<StoredProjection>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredLookup {
    pub column: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<(f64, f64)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub otherwise: Option<f64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "common::Curve", rename_all = "kebab-case")]
enum CurveName {
    Identity,
    Log,
    Log1p,
    Sqrt,
    BoxCox(f64),
    YeoJohnson(f64),
}

#[derive(Serialize, Deserialize)]
pub struct StoredCurve(#[serde(with = "CurveName")] pub common::Curve);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredProjection {
    pub outputs: usize,
    pub steps: Vec<StoredStep>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum StoredStep {
    Add(Vec<f64>),
    Multiply(Vec<f64>),
    Divide(Vec<f64>),
    /// JSON has no infinity, so an open end is null.
    Clip {
        low: Vec<Option<f64>>,
        high: Vec<Option<f64>>,
    },
    RoundToSingle,
    RoundToDigits(u8),
    Normalise,
    NormaliseInSingle,
    Curves(Vec<StoredCurve>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum StoredLine<'a> {
    Member(Box<StoredMember>),
    Output { indices: Cow<'a, [u32]>, values: Cow<'a, [f64]> },
    Score { vectors: Cow<'a, [u32]>, coefficients: Cow<'a, [f64]>, bias: f64 },
    Vector { indices: Cow<'a, [u32]>, values: Cow<'a, [f64]> },
}
