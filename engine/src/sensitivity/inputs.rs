//! Reads the training rows and the samples, each against the model.

use std::collections::HashSet;

use svmcert_formats::{
    Decision, Inputs, LabelRule, NamedModel, RegionOptions, Role, SvmType, Trained, load_both,
    read_weights,
};
use svmcert_report::InputFile;
use svmcert_sensitivity::{Error as Cause, Training, check_kind};

use super::noise::Resolved;
use super::{Error, Request};
use crate::request::input_file;
use crate::select::class_named;

pub(super) struct Loaded {
    pub training: Inputs,
    pub test: Inputs,
    pub settings: Training,
    pub noise: Resolved,
    pub files: Vec<InputFile>,
}

impl Loaded {
    pub fn read(request: &Request) -> Result<Self, crate::Error> {
        let [mut training, test] = load_both(&request.model, [&request.training, &request.data])?;
        check_type(&test.models[0], request)?;
        check_features(&training, &test)?;
        let feature_radii = request.feature_radii.clone();
        let region =
            training.read_region(&RegionOptions { feature_radii, ..Default::default() })?;
        let name_of = |feature| feature_name(&training, feature);
        let noise = request.noise.resolve(&training.data, name_of, region.scale);
        let mut noise = noise.map_err(Error::Noise)?;

        let mut files: Vec<_> = test.sources.iter().map(input_file).collect();
        let file = |role: &str, source| InputFile { role: role.to_owned(), ..input_file(source) };
        files.extend(training.sources.iter().filter_map(|source| match source.role {
            Role::Data => Some(file("training", source)),
            Role::Labels => Some(file("training-labels", source)),
            Role::FeatureRadii => Some(input_file(source)),
            _ => None,
        }));
        let weights = request.weights.as_deref();
        let weights = weights.map(|path| read_weights(path, request.data.1.decimal));
        let (weights, source) = weights.transpose()?.unzip();
        files.extend(source.as_ref().map(input_file));

        let NamedModel { name, model, trained, .. } = &test.models[0];
        let mut settings =
            Training { weights, noise_units: noise.units.take(), ..Training::default() };
        if let Some(Trained::CSvc { cost, class_weights, tolerance }) = trained.clone() {
            settings.cost = Some(cost.unwrap_or(f64::INFINITY));
            (settings.class_weights, settings.tolerance) = (Some(class_weights), tolerance);
        }
        settings.cost = request.cost.or(settings.cost);
        settings.tolerance = request.tolerance.unwrap_or(settings.tolerance);
        if !request.class_weights.is_empty() {
            let class_weights = settings.class_weights.insert(vec![1.0; model.classes().len()]);
            for (label, weight) in &request.class_weights {
                class_weights[class_named(name, model, label)?] = *weight;
            }
        }
        Ok(Self { training, test, settings, noise, files })
    }
}

/// What the training file calls a feature.
pub(super) fn feature_name(training: &Inputs, feature: usize) -> String {
    let heading = training.source_map.headings().get(feature).cloned();
    heading.unwrap_or_else(|| training.source_map.feature(feature))
}

/// A nu-SVC's numbers are those of some C-SVC, but its derivatives are not. So C is inferred only
/// where the file rules that out. A stated C is checked against the coefficients.
fn check_type(named: &NamedModel, request: &Request) -> Result<(), Error> {
    check_kind(&named.model).map_err(|cause| request.explain(cause))?;
    if named.labelling.rule != LabelRule::Vote
        || request.data.1.decision == Some(Decision::Probability)
    {
        return Err(request.explain(Cause::Unsupported("labels from a probability or a threshold")));
    }
    match (named.svm_type, &named.trained) {
        (Some(SvmType::NuSvc), _) | (_, Some(Trained::NuSvc)) => {
            Err(request.explain(Cause::Unsupported("a nu-SVC")))
        }
        (None, None) if request.cost.is_none() => Err(Error::NoCost(request.model.clone())),
        _ => Ok(()),
    }
}

/// Refuses two files that give the model's features different meanings.
fn check_features(training: &Inputs, test: &Inputs) -> Result<(), Error> {
    if training.models[0].model.vectors() != test.models[0].model.vectors() {
        return Err(Error::Features("number their features differently"));
    }
    let (ours, theirs) = (used_headings(training), used_headings(test));
    let known: HashSet<_> = ours.iter().collect();
    if ours.iter().zip(&theirs).any(|(own, other)| own != other && known.contains(other)) {
        return Err(Error::Features("have their columns in different orders"));
    }
    Ok(())
}

/// The headings in the order that the kernel takes their columns.
fn used_headings(inputs: &Inputs) -> Vec<&String> {
    let headings = inputs.source_map.headings();
    match &inputs.models[0].model.parts().pipeline {
        Some(pipeline) => {
            pipeline.columns.iter().filter_map(|&at| headings.get(at as usize)).collect()
        }
        None => headings.iter().collect(),
    }
}
