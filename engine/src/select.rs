//! From models and a selection to named classifiers and their samples.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use svmcert_common::{Classifier, Dataset, Model};

use crate::Error;

/// Which of a model's classifiers to verify.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Selection {
    /// The whole model, on every sample.
    #[default]
    Whole,
    /// The binary classifier of two classes, on the samples with those labels.
    Classes(String, String),
    /// The same for every pair of classes.
    Pairs,
}

/// The classifiers that `selection` takes from a model, each with its first `limit` samples.
pub fn classifiers(
    name: &str,
    model: Arc<Model>,
    data: &Dataset,
    selection: &Selection,
    limit: Option<usize>,
) -> Result<Vec<Classifier>, Error> {
    classifiers_without(name, model, data, selection, limit, &[])
}

/// The rows that are not among the ascending `skipped`.
pub(crate) fn rows_without(data: &Dataset, skipped: &[u32]) -> impl Iterator<Item = u32> {
    (0..data.points().len() as u32).filter(|row| skipped.binary_search(row).is_err())
}

/// Like [`classifiers`], but leaves out the ascending rows in `skipped`.
pub fn classifiers_without(
    name: &str,
    model: Arc<Model>,
    data: &Dataset,
    selection: &Selection,
    limit: Option<usize>,
    skipped: &[u32],
) -> Result<Vec<Classifier>, Error> {
    let (rows, limit) = (rows_without(data, skipped), limit.unwrap_or(usize::MAX));
    let class = |label: &String| class_named(name, &model, label);
    let pairs: Vec<_> = match selection {
        Selection::Whole => {
            let samples = rows.take(limit).collect();
            return Ok(vec![Classifier { name: name.to_owned(), model, samples }]);
        }
        _ if model.is_regressor() => return Err(Error::PairsOfOutputs),
        Selection::Classes(a, b) => match (class(a)?, class(b)?) {
            (first, second) if first == second => return Err(Error::SameClass(a.clone())),
            (first, second) => vec![(first.min(second), first.max(second))],
        },
        Selection::Pairs => model.class_pairs().collect(),
    };
    let classes: Vec<_> = data.label_names().iter().map(|label| model.class_of(label)).collect();
    let mut members = vec![Vec::new(); model.classes().len()];
    for row in rows {
        classes[data.label(row)].into_iter().for_each(|class| members[class].push(row));
    }
    let binary = |(a, b): (usize, usize)| {
        let mut samples = [&members[a][..], &members[b]].concat();
        samples.sort();
        samples.truncate(limit);
        let name = format!("{name} {} vs {}", model.classes()[a], model.classes()[b]);
        Classifier { name, model: Arc::new(model.binary(a, b)), samples }
    };
    let chosen: Vec<_> = pairs.into_par_iter().map(binary).collect();
    if chosen.iter().all(|classifier| classifier.samples.is_empty()) {
        return Err(Error::NoSamples(name.to_owned()));
    }
    Ok(chosen)
}

/// The class that a user's label names in the model called `name`.
pub(crate) fn class_named(name: &str, model: &Model, label: &str) -> Result<usize, Error> {
    model.class_of(label).ok_or_else(|| Error::UnknownClass {
        model: name.to_owned(),
        label: label.to_owned(),
        classes: model.classes().join(", "),
    })
}
