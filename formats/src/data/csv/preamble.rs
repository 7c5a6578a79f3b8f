//! What stands above a table's rows: titles, comments, `# rows columns` and a header.

use std::cmp::Reverse;

use svmcert_common::limits::{MAX_FEATURES, MAX_SAMPLES};

use super::columns::TablePreview;
use super::dialect::{Dialect, is_comment, is_spreadsheet_error};
use crate::number::is_number;
use crate::raw_model::RawModel;
use crate::requirements::{ModelRequirements, is_label_heading};
use crate::samples::Samples;
use crate::text::{SNIFFED_LINES, Text, to_string};
use crate::{Cause, Error, HasHeader, LabelColumn, ReadOptions, number};

/// Past this many lines of words, the file is no table of numbers.
const MAX_TITLES: usize = 100;
/// A line that counts 0, 1, 2, … for this many columns is a header, and not a sample.
const CERTAINLY_NUMBERED: usize = 8;
/// This many are enough if the next line has decimal marks.
const PROBABLY_NUMBERED: usize = 4;
/// How R, Excel and others write a missing value.
const MISSING: [&str; 5] = ["NA", "N/A", "?", "null", "None"];

/// The lines that were skipped, as far as they say anything.
#[derive(Debug, Default)]
pub(super) struct Preamble {
    /// The rows and features of a `# rows columns` line.
    pub shape: Option<[usize; 2]>,
    /// The last may be a header.
    pub titles: Vec<Title>,
}

#[derive(Debug)]
pub(super) struct Title {
    pub line: u64,
    pub cells: Vec<String>,
    /// Whether it has numbers, and is a header all the same.
    pub is_numbered: bool,
}

impl Preamble {
    /// Takes the lines before the first row.
    pub fn read(
        text: &mut Text<'_>,
        dialect: Dialect,
        header: Option<HasHeader>,
        required: &ModelRequirements<'_>,
    ) -> Result<Self, Error> {
        let mut preamble = Self::default();
        while let [(number, line), ref next @ ..] = text.peek(2)?[..] {
            let cells = strings(dialect, line);
            if let Some(shape) = shape(line).map_err(|cause| cause.at(number))? {
                preamble.shape = Some(shape);
            } else if is_comment(line) {
                if dialect.hides_sample(line) {
                    return Err(Cause::CommentOrSample.at(number));
                }
                // NumPy writes its header as a comment, and ignoring one must not swap columns.
                let bare =
                    line.trim_ascii_start().strip_prefix(b"#").unwrap_or(line).trim_ascii_start();
                let headings = strings(dialect, bare).unwrap_or_default();
                let is_reordered = |model: &&RawModel| {
                    model
                        .named_columns(&headings)
                        .is_ok_and(|found| !found.iter().filter_map(|column| column.0).is_sorted())
                };
                if required.named.iter().any(is_reordered) {
                    return Err(Cause::expected("a header without `#`", line).at(number));
                }
            } else {
                let (cells, last) =
                    (cells.map_err(|cause| cause.at(number))?, preamble.titles.last());
                let is_numbered = is_row(&cells);
                let is_header = || match header {
                    _ if last.is_some_and(|last| {
                        last.is_numbered || last.cells.len() == cells.len()
                    }) =>
                    {
                        false
                    }
                    Some(stated) => stated == HasHeader::Yes,
                    None => numbers_columns(
                        &cells,
                        next.first().and_then(|next| strings(dialect, next.1).ok()),
                    ),
                };
                if (is_numbered && !is_header()) || preamble.titles.len() == MAX_TITLES {
                    break;
                }
                preamble.titles.push(Title { line: number, cells, is_numbered });
            }
            text.next_line()?;
        }
        Ok(preamble)
    }

    /// The first row's line and the start of the table, unless it has no rows.
    pub fn head<'t>(
        &self,
        text: &'t mut Text<'_>,
        dialect: Dialect,
        options: &ReadOptions,
    ) -> Result<Option<(u64, TablePreview<'t>)>, Error> {
        let lines = text.peek(SNIFFED_LINES)?;
        let Some(&(line, first)) = lines.first() else { return Ok(None) };
        let rows = lines.iter().filter(|(_, line)| !is_comment(line));
        let rows: Vec<_> = rows.filter_map(|&(_, line)| dialect.cells(line).ok()).collect();
        // Any one row, even the first, may lack its last value.
        let rarity =
            |&length: &usize| Reverse(rows.iter().filter(|row| row.len() == length).count());
        let mut columns = rows.iter().map(Vec::len).min_by_key(rarity).unwrap_or(0);
        if let Some([_, features]) = self.shape {
            let is_labelled = options.label_column != Some(LabelColumn::Absent);
            let found = columns.saturating_sub(is_labelled.into());
            Cause::count("values", features, found).map_err(|cause| cause.at(line))?;
        }
        Cause::limit("features", columns.saturating_sub(1), MAX_FEATURES)
            .map_err(|c| c.at(line))?;

        let mut headings = None;
        if let Some(Title { line, cells, .. }) = self.titles.last() {
            let is_spaced = dialect.separator == b' ';
            let room = first.iter().filter(|&&byte| byte == dialect.separator).count() + 1;
            if cells.len() == columns || (!is_spaced && (columns..=room).contains(&cells.len())) {
                (columns, headings) = (cells.len(), Some(cells.clone()));
            } else if cells.len() + 1 == columns && cells.len() > 1 && first.starts_with(b"\"") {
                // R's write.table quotes the rows' names, and gives them no heading.
                headings = Some([&[String::new()], &cells[..]].concat());
            } else if cells.len().abs_diff(columns) == 1 && cells.len() > 2 && !is_spaced {
                Cause::count("headings, one for each column", columns, cells.len())
                    .map_err(|cause| cause.at(*line))?;
            }
        }
        Ok(Some((line, TablePreview { columns, headings, rows, is_saver: self.shape.is_some() })))
    }

    /// Compares the rows with the number declared.
    pub fn check_rows(&self, text: &Text<'_>, samples: &Samples) -> Result<(), Error> {
        let Some([expected, _]) = self.shape else { return Ok(()) };
        let (what, found) = ("rows", samples.lines.len());
        match samples.lines.get(expected) {
            Some(&surplus) => Err(Cause::Surplus { what, expected }.at(surplus)),
            None if found < expected => {
                Err(text.error_here(Cause::Truncated { what, expected, found }))
            }
            None => Ok(()),
        }
    }
}

fn strings(dialect: Dialect, line: &[u8]) -> Result<Vec<String>, Cause> {
    Ok(dialect.cells(line)?.iter().map(|cell| to_string(cell)).collect())
}

/// Whether the cells are a row, good or bad: a line with a number or a missing one is no title.
fn is_row(cells: &[String]) -> bool {
    let missing = cells
        .iter()
        .filter(|cell| MISSING.contains(&cell.as_str()) || is_spreadsheet_error(cell.as_bytes()))
        .count();
    missing >= cells.len().max(2) - 1 || cells.iter().any(|cell| is_number(cell.as_bytes()))
}

/// Whether the cells are the header of a data frame whose columns are numbered.
fn numbers_columns(cells: &[String], next: Option<Vec<String>>) -> bool {
    let (has_index, cells) = match cells {
        [first, rest @ ..] if first.is_empty() => (true, rest),
        _ => (false, cells),
    };
    let (has_label, numbers) = match cells {
        [name, numbers @ ..] | [numbers @ .., name] if is_label_heading(name) => (true, numbers),
        _ => (false, cells),
    };
    let has_marks = |row: Vec<String>| {
        row.iter().filter(|cell| cell.contains(['.', ','])).count() + 1 >= row.len()
    };
    let numbers = match numbers {
        [numbers @ .., name] if has_index && !is_number(name.as_bytes()) => numbers,
        _ => numbers,
    };
    counts_up(numbers.iter().map(|cell| cell.parse::<u32>().map_or(f64::NAN, f64::from)))
        && (has_index
            || has_label
            || (numbers[0] == "0" && numbers.len() >= CERTAINLY_NUMBERED)
            || (numbers[0] == "0"
                && numbers.len() >= PROBABLY_NUMBERED
                && next.is_some_and(has_marks)))
}

/// Whether the values are 0, 1, … or 1, 2, …, and at least two.
pub(super) fn counts_up(mut values: impl ExactSizeIterator<Item = f64>) -> bool {
    values.len() > 1
        && values.next().filter(|&first| first == 0.0 || first == 1.0).is_some_and(|first| {
            values.zip(1..).all(|(value, step)| value == first + f64::from(step))
        })
}

/// The two numbers of a `# rows columns` line, which a spreadsheet may have quoted and padded.
fn shape(line: &[u8]) -> Result<Option<[usize; 2]>, Cause> {
    let start = line.strip_prefix(b"\"").unwrap_or(line).trim_ascii_start();
    let Some(rest) = start.strip_prefix(b"#") else { return Ok(None) };
    let mut words = rest.split(|byte| b" \t,;|\"".contains(byte)).filter(|word| !word.is_empty());
    let mut count = || words.next().map(|word| number::whole(word, "a count").ok());
    match [count(), count(), count()] {
        [Some(Some(rows)), Some(Some(features)), None] => Ok(Some([
            Cause::limit("samples", rows, MAX_SAMPLES)?,
            Cause::limit("features", features, MAX_FEATURES)?,
        ])),
        _ => Ok(None),
    }
}
