//! svmcert's own model file: JSON Lines, with a header and then a line for each row of numbers.
//!
//! The types here are the schema that `docs/model-file.md` describes. They are kept apart from the
//! vocabulary, so that a change there cannot change what stored files mean.

mod read;
mod write;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use svmcert_common as common;

pub(crate) use read::read;
pub use write::write_model;

const FORMAT: &str = "svmcert-model";
const VERSION: u32 = 1;

/// What every version's first line has.
#[derive(Deserialize)]
struct Signature {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    format: String,
    version: u32,
    features: usize,
    feature_names: Option<Vec<String>>,
    classes: Vec<String>,
    #[serde(with = "Rule")]
    rule: common::Rule,
    #[serde(with = "Runtime")]
    runtime: common::Runtime,
    #[serde(with = "Kernel")]
    kernel: common::Kernel,
    gammas: Vec<f64>,
    pipeline: Option<Pipeline>,
    vectors: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "common::Rule", tag = "name", content = "zero", rename_all = "kebab-case")]
enum Rule {
    Vote(#[serde(with = "ZeroVote")] common::ZeroVote),
    VoteThenScores(#[serde(with = "ZeroVote")] common::ZeroVote),
    Argmax,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "common::ZeroVote", rename_all = "kebab-case")]
enum ZeroVote {
    First,
    Second,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "common::Runtime", rename_all = "kebab-case")]
enum Runtime {
    Libsvm,
    Double,
    Single,
    SingleWithDoubleSums,
    Exact,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "common::Kernel", tag = "name", rename_all = "kebab-case", deny_unknown_fields)]
enum Kernel {
    Linear,
    Polynomial { gamma: f64, coef0: f64, degree: u32 },
    Sigmoid { gamma: f64, coef0: f64 },
    Rbf { gamma: f64 },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pipeline {
    columns: Vec<u32>,
    steps: Vec<Step>,
    projection: Option<Projection>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Projection {
    outputs: usize,
    steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Step {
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
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Line<'a> {
    Output { indices: Cow<'a, [u32]>, values: Cow<'a, [f64]> },
    Score { vectors: Cow<'a, [u32]>, coefficients: Cow<'a, [f64]>, bias: f64 },
    Vector { indices: Cow<'a, [u32]>, values: Cow<'a, [f64]> },
}
