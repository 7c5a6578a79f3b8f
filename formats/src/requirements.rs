//! What the models need of the data, which helps to tell a table's columns apart.

use std::collections::HashMap;

use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{Field, Pipeline};

use crate::Cause;
use crate::cell::boolean;
use crate::error::quote;
use crate::number::is_number;
use crate::raw_model::RawModel;
use crate::rows::Layout;

/// Names that can only mean the labels.
const LABEL_NAMES: [&str; 6] = ["label", "labels", "class", "target", "targets", "category"];

pub(crate) fn is_label_heading(name: &str) -> bool {
    LABEL_NAMES.iter().any(|known| known.eq_ignore_ascii_case(name))
}

#[derive(Debug, Default)]
pub(crate) struct ModelRequirements<'a> {
    /// None for a table that is not of samples.
    pub models: &'a [RawModel],
    classes: Vec<&'a str>,
    /// The classes that are numbers.
    pub numbers: Vec<f64>,
    /// Whether the labels are a regressor's targets, and so any numbers.
    pub has_targets: bool,
    /// The fewest features that a sample can have.
    pub features: usize,
    /// Whether it cannot have more either.
    pub is_exact: bool,
    /// Whether any feature is a category, and so may be text.
    pub has_categories: bool,
    /// The models that name their features.
    pub named: Vec<&'a RawModel>,
}

impl<'a> ModelRequirements<'a> {
    pub fn new(models: &'a [RawModel], stated_features: Option<usize>) -> Self {
        let classes: Vec<&str> =
            models.iter().flat_map(|m| &m.parts.classes).map(String::as_str).collect();
        let width = |model: &RawModel| match (model.layout, model.vectors.largest) {
            (Layout::Dense(features), _) => features,
            (_, largest) => {
                largest.map_or(0, |l| l.0) + usize::from(model.vectors.zero_line.is_some())
            }
        };
        Self {
            models,
            numbers: classes.iter().filter_map(|class| class.parse().ok()).collect(),
            has_targets: classes.is_empty() && !models.is_empty(),
            classes,
            features: models.iter().map(width).chain(stated_features).max().unwrap_or(0),
            is_exact: stated_features.is_some()
                || models.iter().any(|m| matches!(m.layout, Layout::Dense(_))),
            has_categories: models.iter().flat_map(|m| &m.fields).any(Field::is_categorical),
            named: models.iter().filter(|model| model.is_named()).collect(),
        }
    }

    /// For a table of plain numbers, none of whose columns may be dropped as an index.
    pub fn any_width() -> Self {
        Self { features: MAX_FEATURES, ..Self::default() }
    }

    pub fn is_class(&self, label: &str) -> bool {
        self.is_named_class(label)
            || label.parse().is_ok_and(|number| self.numbers.contains(&number))
            || (self.has_targets && is_number(label.as_bytes()))
    }

    /// The class 1 or 0, for a label `True` or `False` that is no class itself.
    pub fn class_of_boolean(&self, label: &str) -> Option<&'static str> {
        let truth = boolean(label.as_bytes())?;
        let is_binary = self.is_class("0") && self.is_class("1");
        (is_binary && !self.is_class(label)).then_some(if truth { "1" } else { "0" })
    }

    /// Whether a class has this name, in any letter case.
    pub fn is_named_class(&self, label: &str) -> bool {
        self.classes.iter().any(|class| class.trim_ascii().eq_ignore_ascii_case(label))
    }

    /// The class of each column of one-hot labels: the classes in ascending order, as scikit-learn
    /// has them, or else each class in the column with its number, as Keras does.
    pub fn one_hot_classes(&self, width: usize) -> Option<Vec<String>> {
        let mut classes = self.classes.clone();
        let are_numbers = self.numbers.len() == classes.len();
        let number = |class: &str| class.parse().ok().filter(|_| are_numbers).unwrap_or(0.0_f64);
        classes.sort_by(|a, b| number(a).total_cmp(&number(b)).then(a.cmp(b)));
        classes.dedup();
        let is_column = |class: &f64| class.fract() == 0.0 && (0.0..width as f64).contains(class);
        if classes.len() == width {
            return Some(classes.into_iter().map(str::to_owned).collect());
        }
        (are_numbers && !self.has_targets && self.numbers.iter().all(is_column))
            .then(|| (0..width).map(|column| column.to_string()).collect())
    }

    /// Whether the models can all label a row whose cells are all empty.
    pub fn takes_empty_rows(&self) -> bool {
        let takes_empty = |(field, is_used): (&Field, bool)| {
            !is_used || field.takes_missing || field.categories.iter().any(String::is_empty)
        };
        !self.models.is_empty()
            && self.models.iter().all(|model| {
                !model.fields.is_empty()
                    && model.fields.iter().zip(model.used_features()).all(takes_empty)
            })
    }

    /// Whether a line's cells name categories of most of the fields that have those.
    pub fn are_categories(&self, cells: &[String]) -> bool {
        self.models.iter().any(|model| {
            let fields = model.fields.iter().filter(|field| field.is_categorical());
            let is_there = |field: &&Field| {
                let mut names = field.categories.iter().map(|name| name.trim());
                names.any(|name| !name.is_empty() && cells.iter().any(|cell| cell == name))
            };
            2 * fields.clone().filter(is_there).count() > fields.count()
        })
    }

    /// The share of a model's support vectors whose last feature has one of its `count` commonest
    /// values. Scaling does not change it. None if no model shows that.
    pub fn share_of_commonest(&self, count: usize) -> Option<f64> {
        let shows_it = |RawModel { parts, .. }: &&RawModel| {
            let keeps_last = |pipeline: &Pipeline| {
                pipeline.projection.is_none()
                    && pipeline.columns.iter().copied().eq(0..self.features as u32)
            };
            let has_samples = parts.scores.iter().any(|score| score.rows.len() > 1);
            has_samples && parts.pipeline.as_ref().is_none_or(keeps_last)
        };
        let RawModel { parts, vectors, layout, .. } = self.models.iter().find(shows_it)?;
        let index = match layout {
            Layout::Indexed(_) => vectors.largest?.0,
            Layout::Dense(features) => features.checked_sub(1)?,
        };
        let raw = (0..vectors.len()).map(|row| vectors.last(row));
        let lasts = raw.chain(
            parts
                .vectors
                .iter()
                .map(|row| Some((*row.columns.last()? as usize, *row.values.last()?))),
        );
        let mut counts = HashMap::<u64, usize>::new();
        for last in lasts {
            let value = last.filter(|entry| entry.0 == index).map_or(0.0, |entry| entry.1);
            *counts.entry(value.to_bits()).or_default() += 1;
        }
        let mut counts: Vec<usize> = counts.into_values().collect();
        counts.sort_unstable();
        let commonest: usize = counts.iter().rev().take(count).sum();
        Some(commonest as f64 / counts.iter().sum::<usize>() as f64)
    }

    /// How the models take each of `width` features with these headings: None where none uses it.
    /// It is empty if no model has fields.
    pub fn fields(
        &self,
        headings: Option<&[String]>,
        width: usize,
    ) -> Result<Vec<Option<Field>>, Cause> {
        if self.models.iter().all(|model| model.fields.is_empty()) {
            return Ok(Vec::new());
        }
        let (mut shared, plain) = (vec![None::<Field>; width], Field::default());
        for model in self.models {
            let taken: Vec<(usize, &Field)> = match headings.filter(|_| model.is_named()) {
                Some(headings) => (model.named_columns(headings)?.into_iter().zip(&model.fields))
                    .filter_map(|((column, is_used), field)| {
                        Some((column.filter(|_| is_used)?, field))
                    })
                    .collect(),
                None if model.fields.is_empty() => (0..width).map(|at| (at, &plain)).collect(),
                None => (model.fields.iter().enumerate().take(width).zip(model.used_features()))
                    .filter_map(|(field, is_used)| is_used.then_some(field))
                    .collect(),
            };
            for (feature, field) in taken {
                let own = shared[feature].get_or_insert_with(|| field.clone());
                if (&own.categories, own.known) != (&field.categories, field.known)
                    || own.is_spelled_exactly() != field.is_spelled_exactly()
                {
                    let name = headings.map_or(&field.name, |all| &all[feature]);
                    return Err(Cause::OtherCategories(quote(name.as_bytes())));
                }
                own.takes_unknown &= field.takes_unknown;
                own.is_whole |= field.is_whole;
                own.takes_missing &= field.takes_missing;
            }
        }
        Ok(shared)
    }
}
