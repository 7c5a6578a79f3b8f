//! Reads the training rows and the samples, each against the model.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use svmcert_formats::{Inputs, LabelColumn, Options, Role, Source, load};
use svmcert_report::InputFile;
use svmcert_sensitivity::Training;

use super::{Error, Request};

pub(super) struct Loaded {
    pub training: Inputs,
    pub test: Inputs,
    pub settings: Training,
    pub files: Vec<InputFile>,
}

impl Loaded {
    pub fn read(request: &Request) -> Result<Self, crate::Error> {
        let shared = [&request.model].into_iter().chain(&request.data.1.scale);
        if let Some(path) =
            shared.into_iter().find(|path| path.exists() && !path.is_file() && !path.is_dir())
        {
            return Err(Error::NotAFile(path.clone()).into());
        }
        if is_nu_svc(&request.model) {
            let cause = svmcert_sensitivity::Error::Unsupported("a nu-SVC");
            return Err(request.explain(cause).into());
        }
        let read = |(path, options): &(_, Options)| load(&[&request.model], path, options);
        let (training, test) = (read(&request.training)?, read(&request.data)?);
        check_features(&training, &test)?;

        let mut files: Vec<_> = test.sources.iter().map(|it| file(it.role.name(), it)).collect();
        files.extend(training.sources.iter().filter_map(|source| match source.role {
            Role::Data => Some(file("training", source)),
            Role::Labels => Some(file("training-labels", source)),
            _ => None,
        }));
        let weights = request.weights.as_deref().map(|path| read_weights(path, &request.data.1));
        let (weights, source) = weights.transpose()?.unzip();
        files.extend(source);

        let (name, model) = (&test.models[0].name, &test.models[0].model);
        let mut class_weights = vec![1.0; model.classes().len()];
        for (label, weight) in &request.class_weights {
            let class = model.class_of(label).ok_or_else(|| crate::Error::UnknownClass {
                model: name.clone(),
                label: label.clone(),
                classes: model.classes().join(", "),
            })?;
            class_weights[class] = *weight;
        }
        let (cost, tolerance) = (request.cost, request.tolerance);
        let settings = Training { cost, class_weights: Some(class_weights), weights, tolerance };
        Ok(Self { training, test, settings, files })
    }
}

/// A nu-SVC's numbers are those of a C-SVC, with other derivatives. Only its header tells.
fn is_nu_svc(model: &Path) -> bool {
    let mut start = Vec::new();
    File::open(model).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok()
        && String::from_utf8_lossy(&start).split_whitespace().any(|word| word == "nu_svc")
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
    let headings = inputs.locator.headings();
    match &inputs.models[0].model.parts().pipeline {
        Some(pipeline) => {
            pipeline.columns.iter().filter_map(|&at| headings.get(at as usize)).collect()
        }
        None => headings.iter().collect(),
    }
}

fn read_weights(path: &Path, reading: &Options) -> Result<(Vec<f64>, InputFile), crate::Error> {
    let (label_column, decimal) = (Some(LabelColumn::Absent), reading.decimal);
    let Inputs { data, sources, .. } =
        load(&[] as &[&Path], path, &Options { label_column, decimal, ..Options::default() })?;
    if data.features() != 1 {
        return Err(Error::Weights { path: path.to_owned(), columns: data.features() }.into());
    }
    let weights = data.points().iter().map(|row| row.values.first().copied().unwrap_or(0.0));
    Ok((weights.collect(), file("weights", &sources[0])))
}

fn file(role: &str, source: &Source) -> InputFile {
    let (path, blake3) = (source.path.display().to_string(), source.blake3.clone());
    InputFile { role: role.to_owned(), path, blake3 }
}
