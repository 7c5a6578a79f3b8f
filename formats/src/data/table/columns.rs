//! Which of a table's columns are features, which has the labels, and which are left out.

use std::collections::HashSet;

use super::preview::{Cells, Heading, Preview};
use crate::requirements::{ModelRequirements, is_label_heading};
use crate::samples::ColumnType;
use crate::{Cause, LabelColumn, ReadOptions};

/// How a feature's cells are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Number,
    Category,
    /// No model uses it, so whatever is no number counts as missing.
    Unused,
}

/// What one column is for. It may be several things.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Role {
    pub feature: Option<(usize, Kind)>,
    /// Its position among the columns that are kept as text.
    pub text: Option<usize>,
    pub is_label: bool,
}

/// Columns by their position from 0.
#[derive(Debug)]
pub(crate) struct ColumnRoles {
    pub heading: Heading,
    /// One for each column.
    pub roles: Vec<Role>,
    /// One for each column.
    pub types: Vec<ColumnType>,
    /// Ascending.
    pub features: Vec<usize>,
    pub label: Option<usize>,
    pub id: Option<usize>,
    pub group: Option<usize>,
    /// How many columns are kept as text.
    pub texts: usize,
    /// Whether only its values and its place show which column has the labels.
    pub is_guessed: bool,
    /// Whether the labels are a regressor's targets, which have the features' decimal mark.
    pub has_targets: bool,
    /// Whether more rows, as of a table that is sorted by class, could change the choice of labels.
    pub is_doubtful: bool,
}

impl ColumnRoles {
    /// Chooses on the evidence of some rows.
    pub fn choose(
        heading: &Heading,
        rows: &[Cells<'_>],
        options: &ReadOptions,
        required: &ModelRequirements<'_>,
    ) -> Result<Self, Cause> {
        let preview = Preview { heading, rows, required };
        let find = |name: &Option<String>| name.as_ref().map(|name| heading.find(name)).transpose();
        let (id, group) = (find(&options.id_column)?, find(&options.group_by)?);
        let stated = match &options.label_column {
            Some(LabelColumn::Named(name)) => Some(heading.find(name)?),
            _ => None,
        };
        let named = preview.named_features()?;
        let ignored = options.ignore_columns.iter().map(|name| heading.find(name));
        let mut ignored: HashSet<usize> = ignored.collect::<Result<_, _>>()?;
        ignored.extend(id.filter(|id| named.as_ref().is_none_or(|named| !named.used.contains(id))));
        let mut features: Vec<usize> =
            (0..heading.columns).filter(|column| !ignored.contains(column)).collect();
        if named.is_none() {
            preview.drop_spare(&mut features, stated, group);
        }

        let mut is_guessed = false;
        let label = match (&options.label_column, &named) {
            (Some(LabelColumn::Named(_) | LabelColumn::Absent), _) => stated,
            (Some(LabelColumn::First), _) => {
                features.iter().copied().find(|&c| !preview.is_unnamed(c))
            }
            (Some(LabelColumn::Last), _) => {
                features.iter().copied().rfind(|&c| !preview.is_stored_index(c))
            }
            (None, Some(_)) if options.labels.is_some() => None,
            (None, Some(named)) => preview.label_beside(named, &features)?,
            (None, None) => match preview.headed_label(&features)? {
                None if options.labels.is_none() && required.has_targets => {
                    preview.target_at_an_end(&features)?
                }
                None if options.labels.is_none() => {
                    is_guessed = heading.usual_labels.is_none();
                    preview.label_by_values(&features)?
                }
                label => label,
            },
        };
        let is_doubtful = options.label_column.is_none()
            && !required.has_targets
            && (is_guessed || named.is_some())
            && match label {
                Some(label) => {
                    let last = features.last().copied().filter(|&last| is_guessed && last != label);
                    preview.distinct(label).len() < 2
                        || !preview.has_only_classes(label)
                        || last.is_some_and(|last| preview.may_end_in_labels(last))
                }
                None => features.last().is_some_and(|&last| preview.has_only_classes(last)),
            };
        features.retain(|c| Some(*c) != label && named.as_ref().is_none_or(|n| n.kept.contains(c)));
        if features.is_empty() {
            return Err(Cause::expected("a column of features", b""));
        }

        let mut roles = preview.feature_roles(&features, named.is_some())?;
        label.into_iter().for_each(|label| roles[label].is_label = true);
        let mut texts = 0;
        for (column, role) in roles.iter_mut().enumerate() {
            if matches!(role.feature, Some((_, Kind::Category)))
                || [id, group].contains(&Some(column))
            {
                role.text = Some(texts);
                texts += 1;
            }
        }
        let type_of = |column| match preview.is_boolean(column) {
            true => ColumnType::Boolean,
            false => ColumnType::Other,
        };
        Ok(Self {
            heading: heading.clone(),
            roles,
            types: (0..heading.columns).map(type_of).collect(),
            features,
            label,
            id,
            group,
            texts,
            is_guessed,
            has_targets: required.has_targets,
            is_doubtful,
        })
    }

    /// Whether anything is read from a column.
    pub fn reads(&self, column: usize) -> bool {
        self.roles[column] != Role::default()
    }
}

/// The columns that the models name.
#[derive(Default)]
struct NamedColumns {
    all: HashSet<usize>,
    used: HashSet<usize>,
    /// The features: those that are used, and the other numbers.
    kept: HashSet<usize>,
}

impl Preview<'_> {
    /// Parquet has a data frame's index after its columns.
    fn is_stored_index(&self, column: usize) -> bool {
        self.heading.name(column).is_some_and(|name| name.starts_with("__index_level_"))
    }

    /// Leaves out what cannot be a feature of a model that takes them in order: an index, empty
    /// columns, and groups that are text.
    fn drop_spare(&self, columns: &mut Vec<usize>, label: Option<usize>, group: Option<usize>) {
        let (required, count) = (self.required, columns.len());
        let is_spare = |c: usize| {
            let is_blank =
                self.heading.name(c).map_or(count > required.features + 1, str::is_empty);
            let is_only_a_group = || {
                !required.has_categories
                    && self.is_text(c)
                    && !(self.is_boolean(c) || self.has_class(c))
            };
            self.is_stored_index(c)
                || (is_blank && self.is_empty(c))
                || (Some(c) == group && is_only_a_group())
        };
        columns.retain(|&c| Some(c) == label || !is_spare(c));
        let has_label = self.heading.names.iter().flatten().any(|name| is_label_heading(name));
        let has_room = columns.len() > required.features + usize::from(has_label);
        let is_index = |&&c: &&usize| {
            Some(c) != label && (self.is_unnamed(c) || (has_room && self.is_headed_as_index(c)))
        };
        columns.drain(..columns.iter().take_while(is_index).count());
    }

    /// The columns that the models name, if they and the table have names.
    fn named_features(&self) -> Result<Option<NamedColumns>, Cause> {
        let models = &self.required.named;
        let Some(headings) = self.heading.names.as_ref().filter(|_| !models.is_empty()) else {
            return Ok(None);
        };
        let mut named = NamedColumns::default();
        for model in models {
            for (column, is_used) in model.named_columns(headings)? {
                named.all.extend(column);
                named.used.extend(column.filter(|_| is_used));
                named.kept.extend(column.filter(|&column| is_used || self.has_number(column)));
            }
        }
        Ok(Some(named))
    }

    /// The labels, beside features that were found by name.
    fn label_beside(
        &self,
        named: &NamedColumns,
        columns: &[usize],
    ) -> Result<Option<usize>, Cause> {
        let is_spare = |c: &usize| {
            let is_index =
                self.is_unnamed(*c) || (self.required.has_targets && self.is_headed_as_index(*c));
            !named.kept.contains(c) && !is_index
        };
        // A pipeline may have been given the labels' column too, and dropped it.
        let (dropped, others): (Vec<_>, Vec<_>) =
            columns.iter().copied().filter(is_spare).partition(|c| named.all.contains(c));
        match self.label_among(&others)? {
            None => self.headed_label(&dropped),
            found => Ok(found),
        }
    }

    /// Every column's role as a feature. Text is refused where a model takes a number.
    fn feature_roles(&self, features: &[usize], is_by_name: bool) -> Result<Vec<Role>, Cause> {
        let names: Option<Vec<String>> = (self.heading.names.as_ref())
            .map(|all| features.iter().map(|&column| all[column].clone()).collect());
        let fields = self.required.fields(names.as_deref(), features.len())?;
        let mut roles = vec![Role::default(); self.heading.columns];
        for (feature, &column) in features.iter().enumerate() {
            let kind = match fields.get(feature) {
                Some(None) => Kind::Unused,
                Some(Some(field)) if field.is_categorical() => Kind::Category,
                _ => Kind::Number,
            };
            let is_words = || self.is_text(column) && !self.is_boolean(column);
            if kind == Kind::Number && !self.required.models.is_empty() && !is_by_name && is_words()
            {
                let example = self.cells(column).next().unwrap_or_default();
                let cause = Cause::text_column(example.as_bytes(), self.heading.argument(column));
                return Err(self.heading.in_column(column, cause));
            }
            roles[column].feature = Some((feature, kind));
        }
        Ok(roles)
    }
}
