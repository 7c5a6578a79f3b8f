//! Turns the cells of a table, in any format, into samples.

use std::borrow::Cow;

use memchr::memchr;
use svmcert_common::MISSING;

use super::columns::{ColumnRoles, Kind};
use super::decimal::DecimalMarks;
use crate::categories::NULL;
use crate::cell::{Cell, boolean, is_missing};
use crate::number::with_either_mark;
use crate::samples::{CodedColumn, Samples};
use crate::{Cause, Error};

/// Some of a table's rows.
pub(crate) struct RowReader<'c> {
    pub columns: &'c ColumnRoles,
    pub samples: Samples,
    pub marks: DecimalMarks,
}

impl<'c> RowReader<'c> {
    pub fn new(columns: &'c ColumnRoles, marks: DecimalMarks) -> Self {
        let texts = vec![CodedColumn::default(); columns.texts];
        Self { columns, samples: Samples { texts, ..Samples::default() }, marks }
    }

    /// Adds a row, by ascending column. Only a number's column may be left out, and is then zero.
    pub fn push<'a>(
        &mut self,
        cells: impl IntoIterator<Item = (usize, Cell<'a>)>,
        line: u64,
    ) -> Result<(), Cause> {
        let mut label = Cow::default();
        for (column, cell) in cells {
            let role = self.columns.roles[column];
            if let Some((feature, kind)) = role.feature.filter(|own| own.1 != Kind::Category) {
                let value = self.number(&cell, kind, line);
                let value = value.map_err(|cause| self.columns.heading.in_column(column, cause))?;
                self.samples.has_gaps |= value.is_none();
                self.samples.rows.push(feature, value.unwrap_or(MISSING));
            }
            match (role.text, &cell) {
                (Some(at), Cell::Text(text)) => self.samples.texts[at].push(text),
                (Some(at), Cell::Missing) => self.samples.texts[at].push(NULL.as_bytes()),
                (Some(at), _) => self.samples.texts[at].push(&cell.clone().into_text()),
                (None, _) => {}
            }
            if role.is_label {
                label = cell.into_text();
            }
        }
        self.end_row(label, line)
    }

    /// Completes the row whose values have been added.
    pub fn end_row(&mut self, mut label: Cow<'_, [u8]>, line: u64) -> Result<(), Cause> {
        let is_target = self.columns.has_targets && !is_missing(&label);
        if let Some(column) = self.columns.label.filter(|_| is_target) {
            let target = self.marks.number(&label, line);
            target.map_err(|cause| self.columns.heading.in_column(column, cause))?;
            if let Some(comma) = memchr(b',', &label) {
                label.to_mut()[comma] = b'.';
            }
        }
        self.samples.rows.end_row();
        self.samples.label_row(&label, line);
        Ok(())
    }

    /// Appends the rows of later lines.
    pub fn append(&mut self, later: Self) -> Result<(), Error> {
        self.marks.append(later.marks);
        self.samples.append(later.samples)
    }

    /// A cell's finite number, unless it is missing.
    #[inline]
    fn number(&mut self, cell: &Cell<'_>, kind: Kind, line: u64) -> Result<Option<f64>, Cause> {
        let value = match cell {
            Cell::Number(value) => Some(*value),
            Cell::Integer(value) => Some(*value as f64),
            Cell::Missing => None,
            Cell::Text(text) if kind == Kind::Unused => with_either_mark(text),
            Cell::Text(text) if is_missing(text) => None,
            Cell::Text(text) => match boolean(text) {
                Some(truth) => Some(truth.into()),
                None => Some(self.marks.number(text, line)?),
            },
        };
        if kind == Kind::Number && value.is_some_and(f64::is_infinite) {
            return Err(Cause::expected("a finite number", &cell.clone().into_text()));
        }
        Ok(value.filter(|value| value.is_finite()))
    }
}
