//! Parses a table's rows, with a fast path for lines of plain numbers.

use std::borrow::Cow;

use memchr::{memchr, memrchr};

use super::columns::ColumnRoles;
use super::decimal::DecimalMarks;
use super::dialect::{Dialect, is_comment};
use crate::samples::Samples;
use crate::text::{Lines, Text};
use crate::{Cause, Error};

/// Reads the rest of the text as rows.
pub(super) fn read(
    text: &mut Text<'_>,
    dialect: Dialect,
    columns: &ColumnRoles,
    marks: DecimalMarks,
) -> Result<Samples, Error> {
    let empty = || Body { dialect, columns, samples: Samples::default(), marks: marks.clone() };
    let parse = |lines: Lines<'_>| {
        let mut body = empty();
        for (number, line) in lines {
            body.parse_line(line, number).map_err(|cause| cause.at(number))?;
        }
        Ok(body)
    };
    let mut all = empty();
    text.parse(parse, |later| {
        all.marks.append(later.marks);
        all.samples.append(later.samples)
    })?;
    all.marks.check()?;
    Ok(all.samples)
}

struct Body<'c> {
    dialect: Dialect,
    columns: &'c ColumnRoles,
    samples: Samples,
    marks: DecimalMarks,
}

impl Body<'_> {
    fn parse_line(&mut self, line: &[u8], number: u64) -> Result<(), Cause> {
        if is_comment(line) {
            let marks = self.marks.clone();
            let is_whole =
                self.dialect.hides_sample(line) || self.parse_cells(line, number).is_ok();
            self.samples.rows.discard_row();
            self.marks = marks;
            return if is_whole { Err(Cause::CommentOrSample) } else { Ok(()) };
        }
        let mut label = match self.parse_plain(line) {
            Some(label) => label,
            None => self.parse_cells(line, number)?.into(),
        };
        if let Some(column) = self.columns.label.filter(|_| label.is_empty()) {
            return Err(self.columns.in_column(column, Cause::expected("a label", b"")));
        }
        if let Some(column) = self.columns.label.filter(|_| self.columns.has_targets) {
            let target = self.marks.number(&label, number);
            target.map_err(|cause| self.columns.in_column(column, cause))?;
            if let Some(comma) = memchr(b',', &label) {
                label.to_mut()[comma] = b'.';
            }
        }
        self.samples.rows.end_row();
        self.samples.label_row(&label, number);
        Ok(())
    }

    /// Parses the values of a line in the usual form, quickly, and gives its label.
    fn parse_plain<'a>(&mut self, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let ColumnRoles { count, ref features, label: label_column, .. } = *self.columns;
        let (start, end) = (features[0], features[features.len() - 1] + 1);
        let (mut label, mut values) = (Cow::default(), line);
        for column in 0..start {
            let (cell, rest) = self.dialect.first_cell(values).ok()?;
            values = rest?;
            label = if Some(column) == label_column { cell } else { label };
        }
        for column in (end..count).rev() {
            let separator = memrchr(self.dialect.separator, values)?;
            let (cell, rest) = self.dialect.first_cell(&values[separator + 1..]).ok()?;
            values = Some(&values[..separator]).filter(|_| rest.is_none() && !cell.is_empty())?;
            label = if Some(column) == label_column { cell } else { label };
        }
        // The quick parser passes over a last cell that is empty, which is wrong before a label.
        let is_plain = end - start == features.len()
            && (end == count || values.last().is_some_and(u8::is_ascii_digit))
            && (self.marks.points_are_settled() || memchr(b'.', values).is_none());
        if is_plain
            && self.samples.rows.parse_plain(values, self.dialect.separator) == Some(features.len())
        {
            return Some(label);
        }
        self.samples.rows.discard_row();
        None
    }

    /// Parses the values of a line in any form, and gives its label.
    fn parse_cells(&mut self, line: &[u8], number: u64) -> Result<Vec<u8>, Cause> {
        let cells = self.dialect.cells(line)?;
        let cell = |column: usize| cells.get(column).map_or(&b""[..], |cell| cell);
        Cause::count("cells", self.columns.count, cells.len().max(self.columns.count))?;
        for (feature, &column) in self.columns.features.iter().enumerate() {
            let value = self.marks.number(cell(column), number).and_then(|value| {
                if value.is_finite() {
                    Ok(value)
                } else {
                    Err(Cause::expected("a finite number", cell(column)))
                }
            });
            self.samples
                .rows
                .push(feature, value.map_err(|cause| self.columns.in_column(column, cause))?);
        }
        Ok(self.columns.label.map(cell).unwrap_or_default().to_vec())
    }
}
