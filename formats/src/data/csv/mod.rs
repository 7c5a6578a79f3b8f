//! Dense tables as SAVer, spreadsheets and data frames save them.

mod body;
mod dialect;
mod preamble;

use svmcert_common::MISSING;

pub(crate) use dialect::{Dialect, is_comment, write_cell};

use super::table::{self, Cells, ColumnRoles, DecimalMarks, Heading};
use crate::categories::Spelling;
use crate::requirements::ModelRequirements;
use crate::rows::Layout;
use crate::samples::{RawData, Samples, TableColumns};
use crate::text::{Quoting, SNIFFED_LINES, Text};
use crate::{Cause, DecimalMark, Error, HasHeader, LabelColumn, ReadOptions};
use preamble::{Preamble, named_header};

/// Reads samples, and their labels if the table has any.
pub(crate) fn read(
    text: &mut Text<'_>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    let lines = text.peek(SNIFFED_LINES)?;
    let headed = Dialect::all().rev().filter_map(|dialect| {
        named_header(&lines, dialect, required).map(|(_, cells)| (dialect, cells))
    });
    let headed = headed.max_by_key(|&(_, cells)| cells);
    let Dialect { separator } = headed.map_or_else(|| Dialect::sniff(&lines), |found| found.0);
    read_with(text, Quoting { separator, is_sheet: false }, options, required)
}

/// The same, for a table whose separator is known.
pub(crate) fn read_with(
    text: &mut Text<'_>,
    quoting: Quoting,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    text.join_quoted_lines(quoting);
    let dialect = Dialect { separator: quoting.separator };
    let preamble = Preamble::read(text, dialect, options.header, required)?;
    let lines = text.peek(SNIFFED_LINES)?;
    let Some(&(line, first)) = lines.first() else {
        return Ok(RawData::new(Samples::default(), Layout::Dense(0)));
    };
    let rows = split(dialect, &lines);
    let is_spaced = required.has_categories && dialect.is_spaced(&lines);
    let spelling = if is_spaced { Spelling::Spaced } else { Spelling::Untyped };
    let mut heading = preamble.heading((line, first), &rows, dialect, options)?;
    // A sheet's cells cannot slip into other columns, so those past its header are mere notes.
    if let Some(names) = heading.names.as_mut().filter(|_| quoting.is_sheet && preamble.is_named) {
        heading.columns = dialect.all_cells(first).map_or(0, |all| all.len()).max(names.len());
        names.resize(heading.columns, String::new());
    }
    let columns = match ColumnRoles::choose(&heading, &rows, options, required) {
        Ok(columns) if !columns.is_doubtful => Ok(columns),
        _ => choose_on_more_rows(text, dialect, &heading, options, required)?,
    };
    let columns = columns.map_err(|cause| cause.at(line))?;
    let marks = DecimalMarks::new(options.decimal, dialect.separator);
    let (rows, warning) = body::read(text, dialect, &columns, marks, required)?;
    preamble.check_rows(text, &rows.samples)?;
    if options.header.is_none() && rows.samples.rows.len() > 0 {
        preamble.check_start(&rows.samples, &columns, required)?;
    }
    let data = table::finish(rows, spelling, options, required)?;
    Ok(RawData { table: data.table.map(|table| TableColumns { warning, ..table }), ..data })
}

fn choose_on_more_rows(
    text: &mut Text<'_>,
    dialect: Dialect,
    heading: &Heading,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<Result<ColumnRoles, Cause>, Error> {
    let lines = text.peek_spread(|row, rows| heading.previews(row, rows))?;
    Ok(ColumnRoles::choose(heading, &split(dialect, &lines), options, required))
}

/// The cells of the lines that are rows.
fn split<'a>(dialect: Dialect, lines: &[(u64, &'a [u8])]) -> Vec<Cells<'a>> {
    let rows = lines.iter().filter(|(_, line)| !is_comment(line));
    rows.filter_map(|&(_, line)| dialect.cells(line).ok()).collect()
}

/// Reads rows of nothing but finite numbers.
pub(crate) fn read_numbers(
    text: &mut Text<'_>,
    header: Option<HasHeader>,
    decimal: Option<DecimalMark>,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    let label_column = Some(LabelColumn::Absent);
    let options = ReadOptions { label_column, header, decimal, ..ReadOptions::default() };
    let data = read(text, &options, required)?;
    let Samples { rows, lines, has_gaps, .. } = &data.samples;
    let gap = |row| Some((row, rows.row(row).find(|entry| entry.1 == MISSING)?.0));
    match has_gaps.then(|| (0..rows.len()).find_map(gap)).flatten() {
        Some((row, column)) => {
            let found = "a missing value".to_owned();
            Err(Cause::Expected { expected: "a number", found }.in_cell(column).at(lines[row]))
        }
        None => Ok(data),
    }
}
