//! What stands above a table's rows: titles, comments, `# rows columns` and a header.

use std::cmp::Reverse;

use svmcert_common::limits::{MAX_FEATURES, MAX_SAMPLES};

use super::dialect::{Dialect, is_comment, is_spreadsheet_error};
use crate::cell::{boolean, is_missing};
use crate::data::table::{Cells, ColumnRoles, End, Heading, counts_up};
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

/// The lines that were skipped, as far as they say anything.
#[derive(Debug, Default)]
pub(super) struct Preamble {
    /// The rows and features of a `# rows columns` line.
    shape: Option<[usize; 2]>,
    /// The last may be a header.
    titles: Vec<Title>,
    /// Whether the last is known to be one, because it names the models' features.
    pub is_named: bool,
}

#[derive(Debug)]
struct Title {
    line: u64,
    cells: Vec<String>,
    /// Whether it has numbers, and is a header all the same.
    is_numbered: bool,
}

impl Preamble {
    /// Takes the lines before the first row.
    pub fn read(
        text: &mut Text<'_>,
        dialect: Dialect,
        header: Option<HasHeader>,
        required: &ModelRequirements<'_>,
    ) -> Result<Self, Error> {
        let named = named_header(&text.peek(SNIFFED_LINES)?, dialect, required);
        let named = named.filter(|_| header != Some(HasHeader::No)).map(|found| found.0);
        let mut preamble = Self { is_named: named.is_some(), ..Self::default() };
        while let [(number, line), ref next @ ..] = text.peek(2)?[..]
            && named.is_none_or(|header| number <= header)
        {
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
                let is_numbered = is_row(&cells, required);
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
                if (is_numbered && named.is_none() && !is_header())
                    || preamble.titles.len() == MAX_TITLES
                {
                    break;
                }
                let is_numbered = is_numbered && named.is_none();
                preamble.titles.push(Title { line: number, cells, is_numbered });
            }
            text.next_line()?;
        }
        Ok(preamble)
    }

    /// The table's columns, given its first rows and the line of the first.
    pub fn heading(
        &self,
        (line, first): (u64, &[u8]),
        rows: &[Cells<'_>],
        dialect: Dialect,
        options: &ReadOptions,
    ) -> Result<Heading, Error> {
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
            if self.is_named && headings.is_none() {
                (columns, headings) = (cells.len(), Some(cells.clone()));
            }
        }
        Ok(Heading { columns, names: headings, usual_labels: self.shape.map(|_| End::First) })
    }

    /// Checks that no sample was skipped as a title, and that no header was taken for a sample.
    pub fn check_start(
        &self,
        samples: &Samples,
        columns: &ColumnRoles,
        required: &ModelRequirements<'_>,
    ) -> Result<(), Error> {
        // A sample whose values are all missing looks like a title.
        let is_label = |cell: &String| {
            !cell.is_empty() && (required.is_class(cell) || samples.labels.names.contains(cell))
        };
        let is_sample =
            |cells: &[String]| columns.label.and_then(|c| cells.get(c)).is_some_and(is_label);
        let titles = &self.titles[..self.titles.len() - usize::from(self.is_named)];
        if let Some(title) = titles.iter().find(|t| !t.is_numbered && is_sample(&t.cells)) {
            return Err(Cause::HeaderOrSample.at(title.line));
        }
        // A data frame with unnamed columns has the header 0, 1, 2, ….
        let (label, mut first) = (samples.label(0), vec![0.0; columns.features.len()]);
        samples.rows.row(0).for_each(|(column, value)| first[column] = value);
        let codes = &samples.labels.codes;
        let is_unknown_label = !required.is_class(label) && !codes[1..].contains(&codes[0]);
        let is_number_zero =
            first.len() > 2 && (label == "0" || (label.is_empty() && first[0] == 0.0));
        let is_explicit = self.shape.is_some() || columns.heading.names.is_some();
        // Columns may be named by numbers, such as wavelengths.
        let is_there = |name: &String| name.parse().is_ok_and(|x: f64| first.contains(&x));
        let is_named =
            required.named.iter().any(|model| model.fields.iter().all(|f| is_there(&f.name)))
                || (is_unknown_label && is_label_heading(label));
        if !is_explicit
            && (is_named || (counts_up(first.into_iter()) && (is_unknown_label || is_number_zero)))
        {
            return Err(Cause::HeaderOrSample.at(samples.lines[0]));
        }
        Ok(())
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

/// The line that names every feature which the models use, and how many cells it has.
pub(super) fn named_header(
    lines: &[(u64, &[u8])],
    dialect: Dialect,
    required: &ModelRequirements<'_>,
) -> Option<(u64, usize)> {
    let names_features = |cells: &Vec<String>| {
        let is_word = |column: usize| !is_number(cells[column].as_bytes());
        let is_named = |model: &&RawModel| {
            let found = model.named_columns(cells);
            found.is_ok_and(|found| found.iter().any(|(column, _)| column.is_some_and(is_word)))
        };
        2 * (0..cells.len()).filter(|&column| is_word(column)).count() > cells.len()
            && required.named.iter().all(is_named)
    };
    let lines = lines.iter().filter(|(_, line)| !required.named.is_empty() && !is_comment(line));
    let split = lines.filter_map(|&(number, line)| Some((number, strings(dialect, line).ok()?)));
    let headers = split.filter(|(_, cells)| names_features(cells));
    headers.map(|(number, cells)| (number, cells.len())).min_by_key(|&(_, cells)| Reverse(cells))
}

/// Whether the cells are a row, good or bad: a line with a number, a boolean, mostly missing values
/// or the models' categories is no title.
fn is_row(cells: &[String], required: &ModelRequirements<'_>) -> bool {
    let is_gap = |cell: &[u8]| !cell.is_empty() && (is_missing(cell) || is_spreadsheet_error(cell));
    let gaps = cells.iter().filter(|cell| is_gap(cell.as_bytes())).count();
    gaps >= cells.len().max(2) - 1
        || cells.iter().any(|cell| is_number(cell.as_bytes()) || boolean(cell.as_bytes()).is_some())
        || required.are_categories(cells)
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
