//! Which of a table's columns are features, which has the labels, and which are left out.

use std::borrow::Cow;
use std::collections::HashSet;

use super::dialect::Cells;
use crate::error::quote;
use crate::number::is_number;
use crate::requirements::{ModelRequirements, is_label_heading};
use crate::{Cause, LabelColumn, ReadOptions, number};

/// Headings of a column that may be an index, if the models have no use for it.
const INDEX_HEADINGS: [&str; 3] = ["id", "index", "row"];

/// The start of a table.
#[derive(Debug)]
pub(super) struct TablePreview<'a> {
    pub columns: usize,
    /// One for each column.
    pub headings: Option<Vec<String>>,
    /// The cells of the first rows.
    pub rows: Vec<Cells<'a>>,
    /// Whether the file has SAVer's first line, and so its labels first.
    pub is_saver: bool,
}

/// Columns by their position from 0.
#[derive(Debug)]
pub(super) struct ColumnRoles {
    pub count: usize,
    pub headings: Option<Vec<String>>,
    /// Ascending.
    pub features: Vec<usize>,
    pub label: Option<usize>,
    /// Whether the labels were taken to be first only because that is usual.
    pub is_assumed: bool,
    /// Whether the labels are a regressor's targets, which have the features' decimal mark.
    pub has_targets: bool,
}

impl ColumnRoles {
    pub fn choose(
        head: TablePreview<'_>,
        options: &ReadOptions,
        required: &ModelRequirements<'_>,
    ) -> Result<Self, Cause> {
        let ignored = options.ignore_columns.iter().map(|name| head.find(name));
        let ignored: HashSet<usize> = ignored.collect::<Result<_, _>>()?;
        let mut features: Vec<usize> = (0..head.columns).filter(|c| !ignored.contains(c)).collect();
        let named = match &options.label_column {
            Some(LabelColumn::Named(name)) => Some(head.find(name)?),
            _ => None,
        };
        let matched = head.named_features(required)?;
        let is_index = |&&column: &&usize| {
            Some(column) != named
                && matched.is_none()
                && head.is_index(column, features.len(), required)
        };
        features.drain(..features.iter().take_while(is_index).count());

        let mut is_assumed = false;
        let label = match (&options.label_column, &matched) {
            (Some(LabelColumn::Named(_) | LabelColumn::Absent), _) => named,
            (Some(LabelColumn::First), _) => {
                features.iter().copied().find(|&c| !head.is_unnamed(c, required))
            }
            (Some(LabelColumn::Last), _) => features.last().copied(),
            (None, Some(_)) if options.labels.is_some() => None,
            (None, Some(matched)) => {
                let is_spare = |c: &usize| {
                    let is_index = head.is_unnamed(*c, required)
                        || (required.has_targets && head.is_headed_as_index(*c));
                    !matched.contains(c) && !is_index
                };
                head.label_among(
                    &features.iter().copied().filter(is_spare).collect::<Vec<_>>(),
                    required,
                )?
            }
            (None, None) => match head.headed_label(&features, required)? {
                None if options.labels.is_none() && required.has_targets => {
                    head.target_at_an_end(&features, required)?
                }
                None if options.labels.is_none() => {
                    let label = head.label_at_an_end(&features, required)?;
                    is_assumed =
                        label.is_some() && label == features.first().copied() && !head.is_saver;
                    label
                }
                label => label,
            },
        };
        features.retain(|c| Some(*c) != label && matched.as_ref().is_none_or(|m| m.contains(c)));
        if features.is_empty() {
            return Err(Cause::expected("a column of features", b""));
        }
        let (count, has_targets) = (head.columns, required.has_targets);
        Ok(Self { count, headings: head.headings, features, label, is_assumed, has_targets })
    }

    /// Places a cause in a column.
    pub fn in_column(&self, column: usize, cause: Cause) -> Cause {
        let heading =
            self.headings.as_ref().map(|all| format!(" ({})", quote(all[column].as_bytes())));
        Cause::InColumn {
            column: column + 1,
            heading: heading.unwrap_or_default(),
            cause: Box::new(cause),
        }
    }
}

impl TablePreview<'_> {
    fn heading(&self, column: usize) -> Option<&str> {
        self.headings.as_ref().map(|headings| headings[column].as_str())
    }

    /// A column's cells in the first rows, but for empty ones.
    fn cells(&self, column: usize) -> impl Iterator<Item = Cow<'_, str>> {
        self.rows
            .iter()
            .filter_map(move |row| row.get(column))
            .map(|cell| String::from_utf8_lossy(cell))
            .filter(|c| !c.is_empty())
    }

    /// The column with this heading, or else this number from 1.
    fn find(&self, name: &str) -> Result<usize, Cause> {
        let headed = self
            .headings
            .as_ref()
            .and_then(|all| crate::names::positions(&[name.to_owned()], all)[0]);
        let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&c| c < self.columns);
        headed.or_else(numbered).ok_or_else(|| Cause::NoColumn(quote(name.as_bytes())))
    }

    fn is_text(&self, column: usize) -> bool {
        self.cells(column).next().is_some()
            && !self.cells(column).any(|cell| is_number(cell.as_bytes()))
    }

    /// Whether a column holds only classes. Zeros do not count, since many a feature is always zero.
    fn holds_classes(&self, column: usize, required: &ModelRequirements<'_>) -> bool {
        self.cells(column).all(|cell| required.is_class(&cell))
            && self.cells(column).any(|cell| number::any(cell.as_bytes()) != Some(0.0))
    }

    /// pandas and R leave the heading of their index empty. An index of labels repeats them.
    fn is_unnamed(&self, column: usize, required: &ModelRequirements<'_>) -> bool {
        let repeats =
            || self.cells(column).collect::<HashSet<_>>().len() < self.cells(column).count();
        self.heading(column).is_some_and(|name| name.is_empty() || name.starts_with("Unnamed: "))
            && !(self.holds_classes(column, required) && repeats())
    }

    fn is_headed_as_index(&self, column: usize) -> bool {
        let is_known =
            |name: &str| INDEX_HEADINGS.iter().any(|known| known.eq_ignore_ascii_case(name));
        self.heading(column).is_some_and(is_known)
    }

    /// Whether one of the first of `columns` columns numbers or names the rows.
    fn is_index(&self, column: usize, columns: usize, required: &ModelRequirements<'_>) -> bool {
        let has_label = || self.headings.iter().flatten().any(|heading| is_label_heading(heading));
        self.is_unnamed(column, required)
            || (self.is_headed_as_index(column)
                && columns > required.features + usize::from(has_label()))
    }

    /// The columns that the models name, if they and the table have names.
    fn named_features(
        &self,
        required: &ModelRequirements<'_>,
    ) -> Result<Option<HashSet<usize>>, Cause> {
        let Some(headings) = self.headings.as_ref().filter(|_| !required.named.is_empty()) else {
            return Ok(None);
        };
        let mut matched = HashSet::new();
        for model in &required.named {
            for (column, is_used) in model.named_columns(headings)? {
                matched.extend(column.filter(|&column| is_used || !self.is_text(column)));
            }
        }
        Ok(Some(matched))
    }

    /// The labels, among columns that are not features.
    fn label_among(
        &self,
        spare: &[usize],
        required: &ModelRequirements<'_>,
    ) -> Result<Option<usize>, Cause> {
        if let Some(column) = self.headed_label(spare, required)? {
            return Ok(Some(column));
        }
        // A number may equal a class by chance, so all must. One matching word is enough.
        let fits = |&&column: &&usize| {
            let mut known = self.cells(column).map(|cell| required.is_class(&cell));
            if self.is_text(column) { known.any(|known| known) } else { known.all(|known| known) }
        };
        match spare.iter().filter(fits).collect::<Vec<_>>()[..] {
            [] if spare.is_empty() => Ok(None),
            [&column] => Ok(Some(column)),
            _ => Err(Cause::LabelColumn),
        }
    }

    /// The column whose heading says that it has the labels.
    fn headed_label(
        &self,
        columns: &[usize],
        required: &ModelRequirements<'_>,
    ) -> Result<Option<usize>, Cause> {
        let is_headed = |&&column: &&usize| self.heading(column).is_some_and(is_label_heading);
        let mut headed: Vec<usize> = columns.iter().filter(is_headed).copied().collect();
        if headed.len() > 1 {
            headed.retain(|&column| self.holds_classes(column, required));
            return if headed.len() == 1 { Ok(headed.pop()) } else { Err(Cause::LabelColumn) };
        }
        let Some(column) = headed.pop() else { return Ok(None) };
        // `class` may also be a feature, such as that of a ticket.
        let is_sure =
            self.heading(column).is_some_and(|name| name.to_lowercase().starts_with("label"));
        let ends = [columns[0], columns[columns.len() - 1]];
        let has_other_candidate = !required.has_targets
            && ends.iter().any(|&end| end != column && self.holds_classes(end, required));
        if !is_sure
            && has_other_candidate
            && !(ends.contains(&column) && self.holds_classes(column, required))
        {
            return Err(Cause::LabelColumn);
        }
        Ok(Some(column))
    }

    /// A regressor's targets, in a table that does not name them. Any column of numbers could be.
    fn target_at_an_end(
        &self,
        columns: &[usize],
        required: &ModelRequirements<'_>,
    ) -> Result<Option<usize>, Cause> {
        if columns.len() <= required.features {
            return Ok(None);
        }
        let is_y =
            |&column: &usize| self.heading(column).is_some_and(|h| h.eq_ignore_ascii_case("y"));
        // Beside an `x`, a `y` is a coordinate.
        let has_x = self.headings.iter().flatten().any(|name| name.eq_ignore_ascii_case("x"));
        let ends = [columns[0], columns[columns.len() - 1]];
        let named = ends.into_iter().find(is_y).filter(|_| !has_x || columns.len() == 2);
        self.is_saver.then_some(ends[0]).or(named).map(Some).ok_or(Cause::LabelColumn)
    }

    /// The labels of a table that does not name them.
    fn label_at_an_end(
        &self,
        columns: &[usize],
        required: &ModelRequirements<'_>,
    ) -> Result<Option<usize>, Cause> {
        let (Some(&first), Some(&last)) = (columns.first(), columns.last()) else {
            return Ok(None);
        };
        let is_measured = |cell: &str| {
            is_number(cell.as_bytes())
                && !required.is_class(cell)
                && !cell.parse().is_ok_and(|x: f64| x.fract() == 0.0)
        };
        let last_holds_classes = self.holds_classes(last, required);
        if self.is_saver || self.is_text(first) {
            Ok(Some(first))
        } else if self.is_text(last) && (last_holds_classes || !self.holds_classes(first, required))
        {
            Ok(Some(last))
        } else if columns.len() == required.features {
            let is_doubtful = last_holds_classes || self.holds_classes(first, required);
            if is_doubtful { Err(Cause::NoRoomForLabels(columns.len())) } else { Ok(None) }
        } else if last_holds_classes && self.cells(first).any(|cell| is_measured(&cell)) {
            Ok(Some(last))
        } else {
            Ok(Some(first))
        }
    }
}
