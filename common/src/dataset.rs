//! Samples and their labels.

use serde::{Deserialize, Serialize};

use crate::invalid::validated_serde;
use crate::limits::{MAX_FEATURES, MAX_SAMPLES};
use crate::sparse::is_sparse;
use crate::{Invalid, SparseRows};

/// Labelled samples with a fixed number of features.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Dataset {
    features: usize,
    points: SparseRows,
    label_names: Vec<String>,
    labels: Vec<u32>,
}
validated_serde!(Dataset);

impl Dataset {
    /// Builds a data set. Sample `i` is labelled `label_names[labels[i]]`.
    pub fn new(
        features: usize,
        points: SparseRows,
        label_names: Vec<String>,
        labels: Vec<u32>,
    ) -> Result<Self, Invalid> {
        let data = Self { features, points, label_names, labels };
        data.validate()?;
        Ok(data)
    }

    /// Builds a data set with no labels. Every sample's label is then the empty text.
    pub fn unlabelled(features: usize, points: SparseRows) -> Result<Self, Invalid> {
        let labels = vec![0; points.len()];
        Self::new(features, points, vec![String::new()], labels)
    }

    /// Whether the samples have labels.
    pub fn has_labels(&self) -> bool {
        self.label_names != [""]
    }

    fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_limit("features", self.features, MAX_FEATURES)?;
        Invalid::check_limit("features", self.points.width(), self.features)?;
        Invalid::check_limit("samples", self.points.len(), MAX_SAMPLES)?;
        Invalid::check_count("labels", self.points.len(), self.labels.len())?;
        let known = self.labels.iter().all(|&label| (label as usize) < self.label_names.len());
        if known { Ok(()) } else { Err(Invalid::Indices("labels")) }
    }

    /// The length of each sample.
    pub fn features(&self) -> usize {
        self.features
    }

    /// Whether the samples are wide and mostly zero, as those of text are.
    pub fn is_sparse(&self) -> bool {
        is_sparse(self.points.entries() / self.points.len().max(1), self.features)
    }

    /// The samples.
    pub fn points(&self) -> &SparseRows {
        &self.points
    }

    /// One sample with its zeros filled in.
    pub fn point(&self, sample: u32) -> Vec<f64> {
        self.points.row(sample as usize).to_dense(self.features)
    }

    /// The distinct labels, as the file spells them.
    pub fn label_names(&self) -> &[String] {
        &self.label_names
    }

    /// The position of a sample's label in [`Self::label_names`].
    pub fn label(&self, sample: u32) -> usize {
        self.labels[sample as usize] as usize
    }
}
