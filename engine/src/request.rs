//! From the files that a user names to a valid job.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use svmcert_common::limits::{MAX_LISTED_RADII, MAX_SUMMARY_ROWS};
use svmcert_common::{Invalid, Job, Property, Radii, Region, Settings};
use svmcert_formats::{Inputs, LabelRule, NamedModel, ReadOptions, RegionOptions, Source};
use svmcert_report::{InputFile, Metadata, Question, TableOptions};

use crate::{Candidate, Error, Selection, Subject, classifiers_without};

/// What to verify, in terms of files. A run with certificates stores it in `summary.json`, so its
/// fields and those of its options keep their names, and a new one needs a default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The models.
    pub models: Vec<PathBuf>,
    /// The samples.
    pub data: PathBuf,
    /// How to read the files.
    pub reading: ReadOptions,
    /// Which of each model's classifiers to take.
    pub selection: Selection,
    /// How many of each classifier's samples to take.
    pub limit: Option<usize>,
    /// What is asked about each region.
    pub property: Property,
    /// The shape of the regions.
    pub region: RegionOptions,
    /// Whether the radii are asked about, or searched.
    pub question: Question,
    /// The sizes of the regions.
    pub radii: Radii,
    /// Those that were typed as fractions, from [`crate::parse_fractions`].
    #[serde(default)]
    pub fractions: Vec<(f64, String)>,
    /// How hard to try.
    pub settings: Settings,
}

/// A column with more values is probably ids, and a group of one shows that sample's value.
const MAX_GROUPS: usize = 1_000;

/// A job that is valid, and what its report records about it.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub(crate) job: Arc<Job>,
    pub(crate) metadata: Metadata,
}

impl Run {
    /// Checks a job that was built in memory.
    pub fn new(job: Job, metadata: Metadata) -> Result<Self, Error> {
        job.validate().map_err(svmcert_formats::Error::from)?;
        Self::reportable(job, metadata)
    }

    /// Checks that a report can tell the classifiers apart, and hold all their rows.
    fn reportable(job: Job, metadata: Metadata) -> Result<Self, Error> {
        let limit = |what, found, limit| {
            Invalid::check_limit(what, found, limit).map_err(svmcert_formats::Error::from)
        };
        let shown = metadata.question.shown_radii(job.radii.len()).count();
        limit("radii", shown, MAX_LISTED_RADII)?;
        let rows = job.classifiers.len() * shown;
        limit("rows of the summary (classifiers times radii)", rows, MAX_SUMMARY_ROWS)?;
        let groups = metadata.group_count();
        limit("groups in the column of --group-by", groups, MAX_GROUPS)?;
        limit(
            "rows of the summary (classifiers times radii times groups)",
            rows * groups,
            MAX_SUMMARY_ROWS,
        )?;
        let mut names = HashSet::new();
        if let Some(repeated) = job.classifiers.iter().find(|entry| !names.insert(&entry.name)) {
            return Err(Error::RepeatedName(repeated.name.clone()));
        }
        Ok(Self { job: Arc::new(job), metadata })
    }

    /// The job.
    pub fn job(&self) -> &Job {
        &self.job
    }

    /// What its report records about it.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

impl Request {
    /// Reads the files, on the current rayon pool.
    pub(crate) fn load(self) -> Result<Run, Error> {
        let mut inputs = svmcert_formats::load(&self.models, &self.data, &self.reading)?;
        inputs.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let region = Arc::new(inputs.read_region(&self.region)?);
        if self.radii.iter().any(|&eps| eps > 0.0) {
            inputs.check_unmentioned_features(self.region.lists_features())?;
        }
        let mut metadata = self.metadata(&mut inputs, &region);
        let names = self.model_names(&inputs.models);
        let (mut chosen, mut decisions, mut shared) = (Vec::new(), Vec::new(), None);
        let mut ignoring_nan = Vec::new();
        for (name, named) in names.iter().zip(inputs.models.drain(..)) {
            let Subject { model, property, rule } =
                Candidate::of(name, &named).subject(self.property, self.reading.decision)?;
            if *shared.get_or_insert(property) != property {
                return Err(Error::MixedThresholds);
            }
            if property.is_label() && (named.has_probabilities || rule != LabelRule::Vote) {
                decisions.push(rule.describe(model.classes()));
            }
            let (data, skipped) = (&inputs.data, &metadata.row_labels.skipped);
            chosen.extend(classifiers_without(
                name,
                model,
                data,
                &self.selection,
                self.limit,
                skipped,
            )?);
            ignoring_nan.resize(chosen.len(), named.ignores_nan);
        }
        decisions.sort();
        decisions.dedup();
        metadata.decision = (!decisions.is_empty()).then(|| decisions.join("; "));
        let (data, property) = (Arc::clone(&inputs.data), shared.unwrap_or(self.property));
        let Self { radii, settings, .. } = self;
        let job = Job { classifiers: chosen, data, property, region, radii, settings };
        let mut at_risk = job.classifiers.iter().zip(ignoring_nan).filter(|own| own.1);
        job.validate()
            .and_then(|()| at_risk.try_for_each(|own| job.validate_curves(own.0)))
            .map_err(|invalid| inputs.explain(invalid))?;
        Run::reportable(job, metadata)
    }

    /// Each model's default name, or its path where those would clash.
    fn model_names(&self, models: &[NamedModel]) -> Vec<String> {
        let mut uses = HashMap::<&str, usize>::new();
        models.iter().for_each(|model| *uses.entry(&model.name).or_default() += 1);
        let name = |(model, path): (&NamedModel, &PathBuf)| match uses[model.name.as_str()] {
            1 => model.name.clone(),
            _ => path.display().to_string(),
        };
        models.iter().zip(&self.models).map(name).collect()
    }

    fn metadata(&self, inputs: &mut Inputs, region: &Region) -> Metadata {
        let integers = region.fields.iter().flat_map(|rules| &rules.integers);
        let table = TableOptions {
            vary: inputs.vary.as_ref().map(ToString::to_string),
            unused: take(&mut inputs.varied_unused),
            integers: integers
                .map(|&feature| inputs.fields[feature as usize].name.clone())
                .collect(),
            id_column: self.reading.id_column.clone(),
            group_by: self.reading.group_by.clone(),
            skip_incomplete: self.reading.skip_incomplete,
            sheet: self.reading.sheet.clone(),
        };
        // Plain numbers under no header are shown by their position.
        let is_table = !inputs.source_map.headings().is_empty()
            || inputs.has_categories_or_gaps()
            || region.fields.is_some();
        Metadata {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            question: self.question,
            inputs: inputs.sources.iter().map(input_file).collect(),
            index_base: inputs.index_base.map(|base| base as u8),
            fields: if is_table { take(&mut inputs.fields) } else { Vec::new() },
            row_labels: take(&mut inputs.row_labels),
            table,
            fractions: self.fractions.clone(),
            decision: None,
            sample_axes: inputs.sample_axes.clone(),
            ..Metadata::default()
        }
    }
}

/// What a report records of a file.
pub(crate) fn input_file(source: &Source) -> InputFile {
    InputFile {
        role: source.role.name().to_owned(),
        path: source.path.display().to_string(),
        blake3: source.blake3.clone(),
    }
}
