//! What `inputs.html` shows.

use serde::Serialize;
use svmcert_common::{Job, Settings};

use super::examples::first_feature;
use crate::html::ImageShape;
use crate::{InputFile, Metadata, RegionSummary, Summary};

/// The rows of the overview, and the model files among the inputs.
pub(super) const MAX_MODELS: usize = 200;

#[derive(Debug, Serialize)]
pub(super) struct InputsView<'a> {
    /// How many radii were checked, the smallest and the largest.
    radii: (usize, f64, f64),
    image: Option<[usize; 2]>,
    /// The first feature's number, if they have no names.
    first_feature: Option<u8>,
    inputs: Vec<&'a InputFile>,
    inputs_left_out: usize,
    version: &'a str,
    tolerance: Option<f64>,
    features: usize,
    region: RegionSummary,
    vary: Option<&'a str>,
    /// The headings of the columns of ids and groups.
    id_column: Option<&'a str>,
    group_by: Option<&'a str>,
    skipped: Option<String>,
    /// For the filter `radius`.
    fractions: &'a [(f64, String)],
    scope: Vec<String>,
    settings: Settings,
}

impl<'a> InputsView<'a> {
    pub fn new(
        job: &Job,
        summary: &'a Summary,
        metadata: &'a Metadata,
        shape: Option<ImageShape>,
    ) -> Self {
        let mut models = 0;
        let is_listed = |input: &&InputFile| {
            models += usize::from(input.role == "model");
            input.role != "model" || models <= MAX_MODELS
        };
        let inputs: Vec<_> = summary.inputs.iter().filter(is_listed).collect();
        Self {
            radii: (job.radii.len(), job.radii[0], job.radii[job.radii.len() - 1]),
            image: shape.map(|shape| [shape.width, shape.height]),
            first_feature: metadata.fields.is_empty().then(|| first_feature(metadata)),
            inputs_left_out: summary.inputs.len() - inputs.len(),
            inputs,
            version: &summary.version,
            tolerance: summary.tolerance,
            features: summary.features,
            region: RegionSummary::of(job, metadata, "ε"),
            vary: metadata.table.vary.as_deref(),
            id_column: metadata.row_labels.ids.as_ref().map(|column| column.name.as_str()),
            group_by: metadata.row_labels.groups.as_ref().map(|column| column.name.as_str()),
            skipped: summary.skipped_in_words(),
            fractions: &summary.fractions,
            scope: summary.scope(),
            settings: summary.settings,
        }
    }
}
