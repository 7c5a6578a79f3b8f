//! One model in one check, and what it can be recognised by on another night.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use svmcert_common::{Classifier, Dataset};
use svmcert_engine::{Run, Selection};

use crate::check::Check;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subject {
    /// The name that the user gave its check.
    pub check: Option<String>,
    /// Its check's position in the file.
    pub position: usize,
    /// The model's name in the results.
    pub name: String,
    /// As the audit file has it.
    pub model_path: String,
    pub model_hash: String,
    pub data_path: String,
    /// The hash of the samples and their labels. Sample numbers are comparable while it stays.
    pub samples_hash: String,
    /// The check's other options, with a file's hash in place of its path.
    pub options: BTreeMap<String, String>,
    /// Its classifiers' positions in the check's results.
    pub classifiers: Range<usize>,
}

impl Subject {
    /// The subjects of the check at `position`, whose paths were joined to `folder`.
    pub fn all(check: &Check, position: usize, run: &Run, folder: &Path) -> Vec<Self> {
        let (job, inputs) = (run.job(), &run.metadata().inputs);
        let written = |path: &Path| path.strip_prefix(folder).unwrap_or(path).display().to_string();
        let mut options = check.options.clone();
        options
            .extend(inputs.iter().map(|file| (file.role.replace('-', "_"), file.blake3.clone())));
        options.retain(|key, _| !matches!(key.as_str(), "model" | "models" | "data" | "labels"));
        let shared = Self {
            check: check.name.clone(),
            position,
            data_path: written(&check.request.data),
            samples_hash: hash(&job.data),
            options,
            ..Self::default()
        };

        let name = |classifier: &Classifier| match classifier.model.classes() {
            [a, b] if check.request.selection != Selection::Whole => {
                let name = &classifier.name;
                name.strip_suffix(&format!(" {a} vs {b}")).unwrap_or(name).to_owned()
            }
            _ => classifier.name.clone(),
        };
        let groups = job.classifiers.chunk_by(|a, b| name(a) == name(b));
        let (models, mut end) = (inputs.iter().filter(|file| file.role == "model"), 0);
        (groups.zip(models))
            .map(|(group, file)| {
                end += group.len();
                Self {
                    name: name(&group[0]),
                    model_path: written(file.path.as_ref()),
                    model_hash: file.blake3.clone(),
                    classifiers: end - group.len()..end,
                    ..shared.clone()
                }
            })
            .collect()
    }

    /// The options that differ from those of `other`.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let keys = self.options.keys().chain(other.options.keys());
        keys.filter(|&key| self.options.get(key) != other.options.get(key)).map(|k| &**k).collect()
    }
}

/// One of a model's classifiers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Part {
    pub name: String,
    /// A pair's classes, or none for a whole model. Sorted, since training decides their order.
    pub pair: Vec<String>,
}

impl Part {
    pub fn of(check: &Check, classifier: &Classifier) -> Self {
        let is_whole = check.request.selection == Selection::Whole;
        let mut pair = if is_whole { Vec::new() } else { classifier.model.classes().to_vec() };
        pair.sort();
        Self { name: classifier.name.clone(), pair }
    }
}

/// Leaves out the number of features, which for sparse files a retrained model can change.
fn hash(data: &Dataset) -> String {
    let (mut hasher, mut bytes) = (blake3::Hasher::new(), Vec::new());
    for (sample, row) in (0..).zip(data.points().iter()) {
        let label = &data.label_names()[data.label(sample)];
        bytes.extend(
            [label.len(), row.columns.len()].iter().flat_map(|&n| (n as u64).to_le_bytes()),
        );
        bytes.extend(label.bytes());
        bytes.extend(row.columns.iter().flat_map(|column| column.to_le_bytes()));
        bytes.extend(row.values.iter().flat_map(|value| value.to_le_bytes()));
        hasher.update(&bytes);
        bytes.clear();
    }
    hasher.finalize().to_string()
}
