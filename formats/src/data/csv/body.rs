//! Parses a table's rows, with a fast path for lines of plain numbers.

use std::borrow::Cow;

use memchr::{memchr, memrchr};

use super::dialect::{Dialect, is_comment};
use crate::cell::{Cell, is_value};
use crate::data::table::{ColumnRoles, DecimalMarks, Kind, RowReader};
use crate::text::{Lines, Text};
use crate::{Cause, Error};

/// Reads the rest of the text as rows.
pub(super) fn read<'c>(
    text: &mut Text<'_>,
    dialect: Dialect,
    columns: &'c ColumnRoles,
    marks: DecimalMarks,
) -> Result<RowReader<'c>, Error> {
    let needed = (0..columns.heading.columns).rfind(|&c| columns.reads(c)).map_or(0, |c| c + 1);
    let parse = |lines: Lines<'_>| {
        let mut body = Body { dialect, needed, rows: RowReader::new(columns, marks.clone()) };
        for (number, line) in lines {
            body.parse_line(line, number).map_err(|cause| cause.at(number))?;
        }
        Ok(body.rows)
    };
    let mut all = RowReader::new(columns, marks.clone());
    text.parse(parse, |later| all.append(later))?;
    Ok(all)
}

struct Body<'c> {
    dialect: Dialect,
    /// The cells up to the last that is read. A shorter line may have been cut, and has no gaps.
    needed: usize,
    rows: RowReader<'c>,
}

impl Body<'_> {
    fn parse_line(&mut self, line: &[u8], number: u64) -> Result<(), Cause> {
        if is_comment(line) {
            let is_whole = self.dialect.hides_sample(line) || self.is_sample(line);
            return if is_whole { Err(Cause::CommentOrSample) } else { Ok(()) };
        }
        if let Some(label) = self.parse_plain(line) {
            return self.rows.end_row(label, number);
        }
        let (mut cells, count) = (self.dialect.all_cells(line)?, self.rows.columns.heading.columns);
        let filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        if filled > count || cells.len() < self.needed {
            Cause::count("cells", count, if filled > count { filled } else { cells.len() })?;
        }
        cells.truncate(self.needed);
        self.rows.push(cells.into_iter().map(Cell::Text).enumerate(), number)
    }

    /// Whether a line would be read as a sample, and has most of its values.
    fn is_sample(&self, line: &[u8]) -> bool {
        let (cells, columns) =
            (self.dialect.all_cells(line).unwrap_or_default(), self.rows.columns);
        let filled = cells.iter().filter(|cell| !cell.is_empty()).count();
        cells.len() >= self.needed
            && (self.needed / 2 + 1..=columns.heading.columns).contains(&filled)
            && (columns.roles.iter().zip(&cells)).all(|(role, cell)| {
                !matches!(role.feature, Some((_, Kind::Number))) || is_value(cell)
            })
    }

    /// Parses the values of a line in the usual form, quickly, and gives its label.
    fn parse_plain<'a>(&mut self, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let ColumnRoles { ref heading, ref features, label: label_column, texts, .. } =
            *self.rows.columns;
        let (start, end) = (features[0], features[features.len() - 1] + 1);
        if texts > 0 || end - start != features.len() {
            return None;
        }
        let (mut label, mut values) = (Cow::default(), line);
        for column in 0..start {
            let (cell, rest) = self.dialect.first_cell(values).ok()?;
            values = rest?;
            label = if Some(column) == label_column { cell } else { label };
        }
        for column in (end..heading.columns).rev() {
            let separator = memrchr(self.dialect.separator, values)?;
            let (cell, rest) = self.dialect.first_cell(&values[separator + 1..]).ok()?;
            values = Some(&values[..separator]).filter(|_| rest.is_none() && !cell.is_empty())?;
            label = if Some(column) == label_column { cell } else { label };
        }
        // The quick parser passes over a last cell that is empty, which is wrong before a label.
        let is_plain = (end == heading.columns || values.last().is_some_and(u8::is_ascii_digit))
            && (self.rows.marks.points_are_settled() || memchr(b'.', values).is_none());
        let rows = &mut self.rows.samples.rows;
        if is_plain && rows.parse_plain(values, self.dialect.separator) == Some(features.len()) {
            return Some(label);
        }
        rows.discard_row();
        None
    }
}
