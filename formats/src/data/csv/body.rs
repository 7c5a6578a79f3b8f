//! Parses a table's rows, with a fast path for lines of plain numbers.

use std::borrow::Cow;

use memchr::{memchr, memrchr};

use super::dialect::{Dialect, is_comment};
use crate::cell::{Cell, is_value};
use crate::data::table::{ColumnRoles, DecimalMarks, Kind, RowReader};
use crate::requirements::ModelRequirements;
use crate::text::{Lines, Text, is_blank};
use crate::{Cause, Error};

/// Reads the rest of the text as rows, with a warning if empty ones are left out.
pub(super) fn read<'c>(
    text: &mut Text<'_>,
    dialect: Dialect,
    columns: &'c ColumnRoles,
    marks: DecimalMarks,
    required: &ModelRequirements<'_>,
) -> Result<(RowReader<'c>, Option<String>), Error> {
    let needed = (0..columns.heading.columns).rfind(|&c| columns.reads(c)).map_or(0, |c| c + 1);
    let takes_gaps = required.takes_empty_rows();
    let start = || Body {
        dialect,
        needed,
        rows: RowReader::new(columns, marks.clone()),
        keeps_empty: takes_gaps && columns.label.is_none(),
        waiting: Vec::new(),
        ignored: 0,
    };
    let parse = |mut lines: Lines<'_>| {
        let mut body = start();
        for (number, line) in lines.with_blank_lines() {
            body.take_line(line, number)?;
        }
        Ok(body)
    };
    let mut all = start();
    text.parse(parse, |later| all.append(later))?;
    // Those at the end move no sample's number, so they matter only if the models could take them.
    let ignored = all.ignored + if takes_gaps { all.waiting.len() } else { 0 };
    let rows = if ignored == 1 { "row" } else { "rows" };
    let warning = (ignored > 0)
        .then(|| format!("the samples and their numbers leave out {ignored} empty {rows}"));
    Ok((all.rows, warning))
}

struct Body<'c> {
    dialect: Dialect,
    /// The cells up to the last that is read. A shorter line may have been cut, and has no gaps.
    needed: usize,
    rows: RowReader<'c>,
    /// Whether an empty row above another is a sample, all of whose values are missing.
    keeps_empty: bool,
    /// The empty rows since the last sample: each one's line, and whether it has every cell.
    waiting: Vec<(u64, bool)>,
    /// How many others were left out.
    ignored: usize,
}

impl Body<'_> {
    fn take_line(&mut self, line: &[u8], number: u64) -> Result<(), Error> {
        if !is_blank(line) {
            if !self.waiting.is_empty() && !is_comment(line) {
                self.settle_empty_rows()?;
            }
            return self.parse_line(line, number).map_err(|cause| cause.at(number));
        }
        if line.iter().any(|&byte| byte != b' ' && [b'"', self.dialect.separator].contains(&byte)) {
            let cells = self.dialect.all_cells(line).unwrap_or_default();
            let is_whole = cells.len() >= self.needed && cells.iter().all(|cell| cell.is_empty());
            self.waiting.try_reserve(1)?;
            self.waiting.push((number, is_whole));
        }
        Ok(())
    }

    /// Keeps or leaves out the empty rows above a sample.
    fn settle_empty_rows(&mut self) -> Result<(), Error> {
        for (number, is_whole) in self.waiting.drain(..) {
            if self.keeps_empty && is_whole {
                self.rows.samples.rows.reserve(1, self.needed)?;
                let cells = (0..self.needed).map(|column| (column, Cell::Text(Cow::default())));
                self.rows.push(cells, number).map_err(|cause| cause.at(number))?;
            } else {
                self.ignored += 1;
            }
        }
        Ok(())
    }

    fn append(&mut self, later: Self) -> Result<(), Error> {
        if !later.rows.samples.lines.is_empty() {
            self.settle_empty_rows()?;
        }
        self.waiting.try_reserve(later.waiting.len())?;
        self.waiting.extend(later.waiting);
        self.ignored += later.ignored;
        self.rows.append(later.rows)
    }

    fn parse_line(&mut self, line: &[u8], number: u64) -> Result<(), Cause> {
        if is_comment(line) {
            let is_whole = self.dialect.hides_sample(line) || self.is_sample(line);
            return if is_whole { Err(Cause::CommentOrSample) } else { Ok(()) };
        }
        if let Some(label) = self.parse_plain(line) {
            return self.rows.end_row(label, number);
        }
        let (roles, count) = (&self.rows.columns.roles, self.rows.columns.heading.columns);
        let is_category = |column: usize| {
            matches!(roles.get(column).and_then(|role| role.feature), Some((_, Kind::Category)))
        };
        let mut cells = self.dialect.padded_cells(line, is_category)?;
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
