//! Confirms one claim about one sample at a time, with none of the solver's code.

use svmcert_common::{Dataset, Model, OutputRange, Property, Region};

/// Why a claim is not confirmed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure(String);

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}

/// What a claim is about: one sample's region at one radius.
#[derive(Debug, Clone, Copy)]
pub struct Task<'a> {
    /// The samples.
    pub data: &'a Dataset,
    /// The shape of their regions.
    pub region: &'a Region,
    /// What is asked about the region.
    pub property: Property,
    /// The sample's row.
    pub sample: u32,
    /// The radius.
    pub eps: f64,
}

/// What a run says that the model gives a sample.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prediction {
    /// A position in the model's classes.
    Class(usize),
    /// A regressor's output.
    Output(f64),
}

/// A model prepared for checking.
#[derive(Debug)]
pub struct Checker {}

fn uncovered() -> Result<(), Failure> {
    Err(Failure("the checker does not cover this claim".into()))
}

impl Checker {
    /// Prepares `model` for samples with `features` features.
    pub fn new(_model: &Model, _features: usize) -> Self {
        Self {}
    }

    /// Confirms that the model's runtime can give the sample this prediction.
    pub fn prediction(&self, _: &Dataset, _sample: u32, _: Prediction) -> Result<(), Failure> {
        uncovered()
    }

    /// Confirms `robust`: every point of the region keeps the property.
    pub fn proof(&self, _: Task<'_>, _: Prediction, _certificate: &[u8]) -> Result<(), Failure> {
        uncovered()
    }

    /// Confirms that the output stays near the sample's target throughout the region.
    pub fn proof_on_target(&self, _: Task<'_>, _certificate: &[u8]) -> Result<(), Failure> {
        uncovered()
    }

    /// Confirms `vulnerable`: the point is in the region, and breaks the property.
    pub fn counterexample(&self, _: Task<'_>, _: Prediction, _: &[f64]) -> Result<(), Failure> {
        uncovered()
    }

    /// Confirms that the point is in the region, and that its output is not near the sample's target.
    pub fn counterexample_on_target(&self, _: Task<'_>, _point: &[f64]) -> Result<(), Failure> {
        uncovered()
    }

    /// Confirms a range's proved ends and its attained points.
    pub fn range(&self, _: Task<'_>, _: &OutputRange, _certificate: &[u8]) -> Result<(), Failure> {
        uncovered()
    }
}
