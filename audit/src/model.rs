//! One model in one check, and what it can be recognised by in another run.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use svmcert_common::{Classifier, Dataset, Field, PROOF_VERSION};
use svmcert_engine::{Metadata, Run, Selection};

use crate::check::Check;

/// What decides the samples and their labels, apart from the columns that a model takes.
const SOURCE: [&str; 9] = [
    "data",
    "labels",
    "sheet",
    "arrays",
    "header",
    "decimal",
    "label_column",
    "ignore_columns",
    "index_base",
];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AuditedModel {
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
    /// The hash of their files and how those are read, which stays when a model takes other columns.
    /// Release 0.1.0 did not record it.
    pub source_hash: Option<String>,
    /// The check's other options, with a file's hash in place of its path.
    pub options: BTreeMap<String, String>,
    /// Its classifiers' positions in the check's results.
    pub classifiers: Range<usize>,
    /// The version of the proofs that it was verified with.
    #[serde(default)]
    pub proof_version: u32,
}

impl AuditedModel {
    /// The subjects of the check at `position`, whose paths were joined to `folder`.
    pub fn all(check: &Check, position: usize, run: &Run, folder: &Path) -> Vec<Self> {
        let (job, inputs) = (run.job(), &run.metadata().inputs);
        let written = |path: &Path| path.strip_prefix(folder).unwrap_or(path).display().to_string();
        let mut options = check.options.clone();
        options
            .extend(inputs.iter().map(|file| (file.role.replace('-', "_"), file.blake3.clone())));
        let source_hash = Some(source_hash(&options, &job.data));
        options.retain(|key, _| !matches!(key.as_str(), "model" | "models" | "data" | "labels"));
        // The run has the columns' own names, and those that a file's types keep whole.
        let Metadata { fields, table, .. } = run.metadata();
        options.remove("integers");
        options.extend(table.vary.clone().map(|vary| ("vary".into(), vary)));
        options.extend(
            (!table.integers.is_empty()).then(|| ("integers".into(), table.integers.join(","))),
        );
        let shared = Self {
            check: check.name.clone(),
            position,
            data_path: written(&check.request.data),
            samples_hash: hash(&job.data, fields),
            source_hash,
            options,
            proof_version: PROOF_VERSION,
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
                // Which class a score is high for decides what a threshold on it asks.
                let (model, mut options) = (&group[0].model, shared.options.clone());
                let positive = model.classes().first().filter(|_| model.is_regressor());
                options.extend(positive.map(|class| ("positive_class".into(), class.clone())));
                Self {
                    options,
                    name: name(&group[0]),
                    model_path: written(file.path.as_ref()),
                    model_hash: file.blake3.clone(),
                    classifiers: end - group.len()..end,
                    ..shared.clone()
                }
            })
            .collect()
    }

    /// Whether each sample number stands for the same row and label as in `other`.
    pub fn has_samples_of(&self, other: &Self) -> bool {
        self.samples_hash == other.samples_hash
            || (self.source_hash.is_some() && self.source_hash == other.source_hash)
    }

    /// The options that differ from those of `other`.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let keys = self.options.keys().chain(other.options.keys());
        keys.filter(|&key| self.options.get(key) != other.options.get(key)).map(|k| &**k).collect()
    }
}

/// One of a model's classifiers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ClassifierKey {
    pub name: String,
    /// A pair's classes, or none for a whole model. Sorted, since training decides their order.
    pub pair: Vec<String>,
}

impl ClassifierKey {
    pub fn of(check: &Check, classifier: &Classifier) -> Self {
        let is_whole = check.request.selection == Selection::Whole;
        let mut pair = if is_whole { Vec::new() } else { classifier.model.classes().to_vec() };
        pair.sort();
        Self { name: classifier.name.clone(), pair }
    }
}

/// The labels count too, since the model can decide which column has them.
fn source_hash(options: &BTreeMap<String, String>, data: &Dataset) -> String {
    let mut hasher = blake3::Hasher::new();
    let labels = (0..data.points().len() as u32).map(|row| &data.label_names()[data.label(row)]);
    let values = SOURCE.map(|key| options.get(key).map_or("", String::as_str));
    for text in values.into_iter().chain(labels.map(String::as_str)) {
        hasher.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
    }
    hasher.finalize().to_string()
}

fn hash(data: &Dataset, fields: &[Field]) -> String {
    let mut hasher = blake3::Hasher::new();
    for_each_row(data, fields, |bytes| _ = hasher.update(bytes));
    hasher.finalize().to_string()
}

/// The hash of each sample with its label.
pub(crate) fn row_hashes(data: &Dataset, fields: &[Field]) -> Vec<u128> {
    let mut hashes = Vec::with_capacity(data.points().len());
    for_each_row(data, fields, |bytes| {
        hashes.push(u128::from_le_bytes(blake3::hash(bytes).as_bytes().as_chunks().0[0]));
    });
    hashes
}

/// Encodes each row without the number of features, which for sparse files a new model can change.
/// So can a category's number, and its name stands for it.
fn for_each_row(data: &Dataset, fields: &[Field], mut take: impl FnMut(&[u8])) {
    let (mut bytes, has_categories) = (Vec::new(), fields.iter().any(Field::is_categorical));
    for (sample, row) in (0..).zip(data.points().iter()) {
        let label = &data.label_names()[data.label(sample)];
        if has_categories {
            let cells = fields.iter().zip(data.point(sample)).map(|(field, x)| field.show(x));
            for cell in cells.chain([label.clone()]) {
                bytes.extend((cell.len() as u64).to_le_bytes().into_iter().chain(cell.bytes()));
            }
            take(&std::mem::take(&mut bytes));
            continue;
        }
        bytes.extend(
            [label.len(), row.columns.len()].iter().flat_map(|&n| (n as u64).to_le_bytes()),
        );
        bytes.extend(label.bytes());
        bytes.extend(row.columns.iter().flat_map(|column| column.to_le_bytes()));
        bytes.extend(row.values.iter().flat_map(|value| value.to_le_bytes()));
        take(&bytes);
        bytes.clear();
    }
}
