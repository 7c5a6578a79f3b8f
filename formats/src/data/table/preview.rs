//! Some of a table's rows, which show what its columns hold.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::cell::{boolean, is_missing};
use crate::error::quote;
use crate::number::{self, is_number};
use crate::requirements::ModelRequirements;
use crate::{Cause, names};

/// Headings of a column that may be an index, if the models have no use for it.
const INDEX_HEADINGS: [&str; 3] = ["id", "index", "row"];
/// The most rows and cells in a preview that is spread over a table.
const SPREAD_ROWS: usize = 1_000;
const SPREAD_CELLS: usize = 200_000;

/// A row as text.
pub(crate) type Cells<'a> = Vec<Cow<'a, [u8]>>;

/// A table's columns, as far as its format tells.
#[derive(Debug, Clone)]
pub(crate) struct Heading {
    pub columns: usize,
    /// One for each column.
    pub names: Option<Vec<String>>,
    /// Where the format has its labels, unless the headings say otherwise.
    pub usual_labels: Option<End>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    First,
    Last,
}

#[derive(Debug)]
pub(super) struct Preview<'a> {
    pub heading: &'a Heading,
    pub rows: &'a [Cells<'a>],
    pub required: &'a ModelRequirements<'a>,
}

impl Heading {
    /// Whether a row is among those that stand for a table of `rows`. The last always is.
    pub fn previews(&self, row: usize, rows: usize) -> bool {
        let count = (SPREAD_CELLS / self.columns.max(1)).clamp(32, SPREAD_ROWS);
        row.is_multiple_of(rows.div_ceil(count).max(1)) || row + 1 == rows
    }

    pub fn name(&self, column: usize) -> Option<&str> {
        self.names.as_ref().map(|names| names[column].as_str())
    }

    /// The column with this heading, or else this number from 1.
    pub fn find(&self, name: &str) -> Result<usize, Cause> {
        let headed = self.names.as_ref().and_then(|all| names::find(name, all));
        let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&c| c < self.columns);
        headed.or_else(numbered).ok_or_else(|| Cause::NoColumn(quote(name.as_bytes())))
    }

    /// What to type after an option to mean this column.
    pub fn argument(&self, column: usize) -> String {
        let is_word = |name: &&str| {
            name.starts_with(char::is_alphabetic)
                && name.len() <= 40
                && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))
                && self.find(name).ok() == Some(column)
        };
        self.name(column).filter(is_word).map_or_else(|| (column + 1).to_string(), str::to_owned)
    }

    /// Places a cause in a column.
    pub fn in_column(&self, column: usize, cause: Cause) -> Cause {
        cause.in_column(column, self.name(column))
    }
}

impl Preview<'_> {
    /// A column's cells, but for missing ones.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = Cow<'_, str>> {
        (self.rows.iter().filter_map(move |row| row.get(column)))
            .map(|cell| String::from_utf8_lossy(cell))
            .filter(|cell| !is_missing(cell.as_bytes()) || self.required.is_named_class(cell))
    }

    pub fn distinct(&self, column: usize) -> HashSet<Cow<'_, str>> {
        self.cells(column).collect()
    }

    pub fn repeats(&self, column: usize) -> bool {
        self.distinct(column).len() < self.cells(column).count()
    }

    pub fn is_empty(&self, column: usize) -> bool {
        self.cells(column).next().is_none()
    }

    pub fn has_number(&self, column: usize) -> bool {
        self.cells(column).any(|cell| is_number(cell.as_bytes()))
    }

    /// Booleans count as text.
    pub fn is_text(&self, column: usize) -> bool {
        !self.is_empty(column) && !self.has_number(column)
    }

    pub fn is_boolean(&self, column: usize) -> bool {
        !self.is_empty(column) && self.cells(column).all(|cell| boolean(cell.as_bytes()).is_some())
    }

    pub fn has_class(&self, column: usize) -> bool {
        self.cells(column).any(|cell| self.required.is_class(&cell))
    }

    pub fn has_only_classes(&self, column: usize) -> bool {
        !self.is_empty(column) && self.cells(column).all(|cell| self.required.is_class(&cell))
    }

    /// Whether a column holds only classes. Zeros do not count, since many a feature is always zero.
    pub fn holds_classes(&self, column: usize) -> bool {
        self.has_only_classes(column)
            && self.cells(column).any(|cell| number::any(cell.as_bytes()) != Some(0.0))
    }

    /// pandas and R give their index no heading of its own. An index of labels repeats them.
    pub fn is_unnamed(&self, column: usize) -> bool {
        let is_default = |name: &str| {
            name.is_empty() || name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
        };
        self.heading.name(column).is_some_and(is_default)
            && !(self.holds_classes(column) && self.repeats(column))
    }

    pub fn is_headed_as_index(&self, column: usize) -> bool {
        let is_known =
            |name: &str| INDEX_HEADINGS.iter().any(|known| known.eq_ignore_ascii_case(name));
        self.heading.name(column).is_some_and(is_known)
    }
}
