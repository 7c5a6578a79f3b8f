//! One run's whole input.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::invalid::validated_serde;
use crate::limits::MAX_RANGE_RADII;
use crate::{
    Bounds, Dataset, FieldRules, Invalid, MISSING, Method, Model, Norm, Order, Pipeline, Property,
    Radii, Region, Settings,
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
        let is_discrete =
            |rules: &FieldRules| !rules.choices.is_empty() || !rules.integers.is_empty();
        if self.settings.method == Method::Subgradient && self.region.fields.iter().any(is_discrete)
        {
            return Err(Invalid::Unsupported(
                "the subgradient method on categories or whole numbers",
            ));
        }
        let mut selected = vec![false; self.data.points().len()];
        let has_missing = self.data.points().iter().any(|row| row.values.contains(&MISSING));
        if has_missing && self.region.norm == Norm::Cosine {
            return Err(Invalid::Unsupported("a cosine distance between rows with missing values"));
        }
        for Classifier { model, samples, .. } in &self.classifiers {
            if self.settings.method == Method::Subgradient && model.is_ensemble() {
                return Err(Invalid::Unsupported("the subgradient method on a mean of models"));
            }
            self.property.validate(model)?;
            let normalises = model.pipelines().iter().flatten().any(|own| own.normalises());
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
            for pipeline in model.pipelines() {
                self.validate_values(pipeline.as_deref(), samples, has_missing)?;
            }
        }
        self.region.validate(&self.data, (0..).zip(selected).filter(|s| s.1).map(|s| s.0))
    }

    /// Checks that a classifier's curves have values throughout its regions. A proof leaves the other
    /// points out, which is right only for a runtime that refuses them.
    pub fn validate_curves(
        &self,
        Classifier { model, samples, .. }: &Classifier,
    ) -> Result<(), Invalid> {
        let eps = self.radii.last().copied().unwrap_or_default();
        for pipeline in model.pipelines().into_iter().flatten().filter(|own| own.has_curves()) {
            for &sample in samples {
                let Bounds { low, high } = self.region.outer(&self.data, sample, eps);
                for corner in [low, high] {
                    if let Some(feature) = pipeline.refused_feature(&corner) {
                        let (sample, value) = (sample as usize, corner[feature]);
                        return Err(Invalid::ReachesNan { sample, feature, value });
                    }
                }
            }
        }
        Ok(())
    }

    /// Checks that a model can take its samples' gaps, and that its curves have values there.
    fn validate_values(
        &self,
        pipeline: Option<&Pipeline>,
        samples: &[u32],
        has_missing: bool,
    ) -> Result<(), Invalid> {
        let (curved, mut filled) = (pipeline.filter(|own| own.has_curves()), HashSet::new());
        for &row in samples.iter().take_while(|_| has_missing || curved.is_some()) {
            let (sample, values) = (row as usize, self.data.points().row(row as usize));
            for (feature, _) in values.iter().filter(|entry| entry.1 == MISSING) {
                if filled.insert(feature)
                    && !pipeline.is_some_and(|p| p.takes_missing(feature as u32))
                {
                    return Err(Invalid::Missing { sample, feature });
                }
            }
            if let Some(pipeline) = curved
                && let point = self.data.point(row)
                && let Some(feature) = pipeline.refused_feature(&point)
            {
                return Err(Invalid::Refused { sample, feature, value: point[feature] });
            }
        }
        Ok(())
    }
}
