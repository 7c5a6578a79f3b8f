//! One run's whole input.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::invalid::validated_serde;
use crate::limits::MAX_RANGE_RADII;
use crate::{
    Dataset, Invalid, Method, Model, Norm, Order, Pipeline, Property, Radii, Region, Settings,
};

/// A model, and the samples to verify it on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Classifier {
    /// Its name in the results.
    pub name: String,
    /// The model.
    pub model: Arc<Model>,
    /// Ascending rows of the data set.
    pub samples: Vec<u32>,
}

/// A task for each classifier, each of its samples and each radius.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Job {
    /// What to verify.
    pub classifiers: Vec<Classifier>,
    /// The samples.
    pub data: Arc<Dataset>,
    /// What is asked about each region.
    #[serde(default)]
    pub property: Property,
    /// The shape of each sample's region.
    pub region: Arc<Region>,
    /// The sizes of the regions.
    pub radii: Radii,
    /// How hard to try.
    pub settings: Settings,
}
validated_serde!(Job);

impl Job {
    /// Checks that the parts fit together. The solver assumes that they do.
    pub fn validate(&self) -> Result<(), Invalid> {
        self.settings.validate()?;
        if self.classifiers.is_empty() {
            return Err(Invalid::Empty("classifiers"));
        }
        if let Property::Range(_) = self.property {
            Invalid::check_limit("radii", self.radii.len(), MAX_RANGE_RADII)?;
        }
        if self.settings.method == Method::Subgradient && self.region.norm != Norm::Infinity {
            return Err(Invalid::Unsupported("the subgradient method under a norm other than inf"));
        }
        let mut selected = vec![false; self.data.points().len()];
        for Classifier { model, samples, .. } in &self.classifiers {
            self.property.validate(model)?;
            let normalises = model.parts().pipeline.as_ref().is_some_and(Pipeline::normalises);
            if normalises && self.region.order() != Some(Order::Two) {
                return Err(Invalid::NormaliserNeedsNorm);
            }
            let width = model.inputs();
            Invalid::check_limit("features in the model", width, self.data.features())?;
            let in_range = samples.last().is_none_or(|&last| (last as usize) < selected.len());
            if !in_range || !samples.is_sorted_by(|a, b| a < b) {
                return Err(Invalid::Indices("sample indices"));
            }
            samples.iter().for_each(|&sample| selected[sample as usize] = true);
        }
        self.region.validate(&self.data, (0..).zip(selected).filter(|s| s.1).map(|s| s.0))
    }
}
