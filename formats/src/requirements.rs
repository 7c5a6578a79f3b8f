//! What the models need of the data, which helps to tell a table's columns apart.

use svmcert_common::limits::MAX_FEATURES;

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
    classes: Vec<&'a str>,
    /// The classes that are numbers.
    pub numbers: Vec<f64>,
    /// Whether the labels are a regressor's targets, and so any numbers.
    pub has_targets: bool,
    /// The fewest features that a sample can have.
    pub features: usize,
    /// Whether it cannot have more either.
    pub is_exact: bool,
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
            numbers: classes.iter().filter_map(|class| class.parse().ok()).collect(),
            has_targets: classes.is_empty() && !models.is_empty(),
            classes,
            features: models.iter().map(width).chain(stated_features).max().unwrap_or(0),
            is_exact: stated_features.is_some()
                || models.iter().any(|m| matches!(m.layout, Layout::Dense(_))),
            named: models.iter().filter(|model| model.is_named()).collect(),
        }
    }

    /// For a table of plain numbers, none of whose columns may be dropped as an index.
    pub fn any_width() -> Self {
        Self { features: MAX_FEATURES, ..Self::default() }
    }

    pub fn is_class(&self, label: &str) -> bool {
        self.classes.iter().any(|class| class.eq_ignore_ascii_case(label))
            || label.parse().is_ok_and(|number| self.numbers.contains(&number))
            || (self.has_targets && is_number(label.as_bytes()))
    }
}
