//! Reads the training rows and the samples, each against the model.

use std::collections::HashSet;

use svmcert_formats::{
    Decision, Inputs, LabelRule, NamedModel, Role, SvmType, load_both, read_weights,
};
use svmcert_report::InputFile;
use svmcert_sensitivity::{Error as Cause, Training, check_kind};

use super::{Error, Request};
use crate::request::input_file;
use crate::select::class_named;

pub(super) struct Loaded {
    pub training: Inputs,
    pub test: Inputs,
    pub settings: Training,
    pub files: Vec<InputFile>,
}

impl Loaded {
    pub fn read(request: &Request) -> Result<Self, crate::Error> {
        let [training, test] = load_both(&request.model, [&request.training, &request.data])?;
        check_type(&test.models[0], request)?;
        check_features(&training, &test)?;

        let mut files: Vec<_> = test.sources.iter().map(input_file).collect();
        let file = |role: &str, source| InputFile { role: role.to_owned(), ..input_file(source) };
        files.extend(training.sources.iter().filter_map(|source| match source.role {
            Role::Data => Some(file("training", source)),
            Role::Labels => Some(file("training-labels", source)),
            _ => None,
        }));
        let weights = request.weights.as_deref();
        let weights = weights.map(|path| read_weights(path, request.data.1.decimal));
        let (weights, source) = weights.transpose()?.unzip();
        files.extend(source.as_ref().map(input_file));

        let (name, model) = (&test.models[0].name, &test.models[0].model);
        let mut class_weights = vec![1.0; model.classes().len()];
        for (label, weight) in &request.class_weights {
            class_weights[class_named(name, model, label)?] = *weight;
        }
        let (cost, tolerance) = (request.cost, request.tolerance);
        let settings = Training { cost, class_weights: Some(class_weights), weights, tolerance };
        Ok(Self { training, test, settings, files })
    }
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
    match named.svm_type {
        Some(SvmType::NuSvc) => Err(request.explain(Cause::Unsupported("a nu-SVC"))),
        None if request.cost.is_none() => Err(Error::NoCost(request.model.clone())),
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
