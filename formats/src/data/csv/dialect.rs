//! Which separator a table has, and the cells of its lines.

use std::borrow::Cow;
use std::iter::{repeat_n, successors};

use memchr::{memchr, memchr_iter, memchr2};
use svmcert_common::limits::MAX_FEATURES;

use crate::Cause;
use crate::data::table::Cells;
use crate::number::is_number;

/// In order of precedence: `1;0,5` is a label and a number, and so is `ankle boot,1`.
const SEPARATORS: [u8; 5] = *b";\t|, ";
/// The cells of a line that are tried with each separator.
const SNIFFED_CELLS: usize = 64;
/// A box has two numbers for each feature.
const MAX_SEPARATORS: usize = 2 * MAX_FEATURES;

/// How a table's lines are laid out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Dialect {
    /// A space stands for any run of white space.
    pub separator: u8,
}

impl Dialect {
    /// In order of precedence.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        SEPARATORS.into_iter().map(|separator| Self { separator })
    }

    /// The separator under which the most lines look like rows of numbers, or else split at all.
    pub fn sniff(lines: &[(u64, &[u8])]) -> Self {
        let score = |dialect: &Self| {
            let lines = lines.iter().filter(|(_, line)| !is_comment(line));
            let split = lines
                .filter_map(|(_, line)| dialect.first_cells(line, SNIFFED_CELLS, |_| false).ok());
            split.map(without_empty_end).filter(|cells| cells.len() > 1).fold(
                (0, 0),
                |(numeric, all), cells| {
                    let numbers = cells.iter().filter(|cell| is_number(cell)).count();
                    (numeric + usize::from(2 * numbers >= cells.len()), all + 1)
                },
            )
        };
        let ranked = Self::all().rev().map(|dialect| {
            let (numeric, all) = score(&dialect);
            // Any title has spaces, so splitting at them counts only if it yields numbers.
            (dialect, (numeric, if numeric == 0 && dialect.separator != b' ' { all } else { 0 }))
        });
        let best = ranked.filter(|(_, rank)| *rank > (0, 0)).max_by_key(|(_, rank)| *rank);
        best.map_or(Self { separator: b',' }, |(dialect, _)| dialect)
    }

    /// Splits a line, and drops the empty cells at its end.
    pub fn cells(self, line: &[u8]) -> Result<Cells<'_>, Cause> {
        self.all_cells(line).map(without_empty_end)
    }

    /// A line's cells, trimmed and unquoted.
    pub fn all_cells(self, line: &[u8]) -> Result<Cells<'_>, Cause> {
        self.padded_cells(line, |_| false)
    }

    /// The same, but some columns keep the spaces around their text.
    pub fn padded_cells(
        self,
        line: &[u8],
        keeps_spaces: impl Fn(usize) -> bool,
    ) -> Result<Cells<'_>, Cause> {
        // Spaces at the end are no separators.
        let line = if self.separator == b' ' { line.trim_ascii_end() } else { line };
        let separators = memchr_iter(self.separator, line).count();
        let tabs = memchr_iter(b'\t', line).count() * usize::from(self.separator == b' ');
        Cause::limit("separators in a line", separators + tabs, MAX_SEPARATORS)?;
        self.first_cells(line, usize::MAX, keeps_spaces)
    }

    /// Whether a space follows every separator of these lines, and so is part of it.
    pub fn is_spaced(self, lines: &[(u64, &[u8])]) -> bool {
        let rows = lines.iter().filter(|(_, line)| !is_comment(line));
        let later_cells = rows.flat_map(|(_, line)| {
            successors(Some(self.split(line)), |(_, rest)| rest.map(|rest| self.split(rest)))
                .skip(1)
        });
        // A quoted cell needs none, since its quote shows where it starts.
        let starts = later_cells.filter_map(|(cell, _)| cell.first());
        let mut starts = starts.filter(|&&byte| byte != b'"').peekable();
        starts.peek().is_some() && starts.all(|&byte| byte == b' ')
    }

    /// Whether a comment has the numbers of a sample, whose first cell may start with `#`.
    pub fn hides_sample(self, comment: &[u8]) -> bool {
        let cells = self.cells(comment).unwrap_or_default();
        let numbers = cells.iter().filter(|cell| is_number(cell)).count();
        self.separator != b' ' && numbers >= (cells.len() / 2).max(2)
    }

    fn first_cells(
        self,
        line: &[u8],
        count: usize,
        keeps_spaces: impl Fn(usize) -> bool,
    ) -> Result<Cells<'_>, Cause> {
        let (mut cells, mut rest) = (Vec::new(), Some(line));
        while let Some(text) = rest.filter(|_| cells.len() < count) {
            let cell;
            (cell, rest) = self.split(text);
            let cell = unquote(cell).map_err(|cause| cause.in_cell(cells.len()))?;
            cells.push(if keeps_spaces(cells.len()) { cell } else { trim(cell) });
        }
        Ok(cells)
    }

    /// The first cell, and what follows its separator if it has one.
    #[allow(clippy::type_complexity, reason = "a cell and the rest of its line")]
    #[inline]
    pub fn first_cell(self, text: &[u8]) -> Result<(Cow<'_, [u8]>, Option<&[u8]>), Cause> {
        let (cell, rest) = self.split(text);
        Ok((trim(unquote(cell)?), rest))
    }

    /// The same, with the cell as it is written.
    #[inline]
    fn split(self, whole: &[u8]) -> (&[u8], Option<&[u8]>) {
        let is_padding = |byte: &&u8| matches!((**byte, self.separator), (b' ', _) | (b'\t', b' '));
        let padding = whole.iter().take_while(is_padding).count();
        let text = &whole[padding..];
        let end = match self.separator {
            separator if text.starts_with(b"\"") => {
                let mut is_open = false;
                text.iter().position(|&byte| {
                    is_open ^= byte == b'"';
                    !is_open && (byte == separator || (byte, separator) == (b'\t', b' '))
                })
            }
            b' ' => memchr2(b' ', b'\t', text),
            separator => memchr(separator, text),
        };
        let start = if self.separator == b' ' { padding } else { 0 };
        (&whole[start..padding + end.unwrap_or(text.len())], end.map(|end| &text[end + 1..]))
    }
}

#[inline]
fn trim(cell: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    match cell {
        Cow::Borrowed(text) => text.trim_ascii().into(),
        Cow::Owned(text) => text.trim_ascii().to_vec().into(),
    }
}

fn without_empty_end(mut cells: Cells<'_>) -> Cells<'_> {
    cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
    cells
}

/// Appends a cell to a line with commas.
pub(crate) fn write_cell(line: &mut Vec<u8>, text: &[u8]) {
    if text.starts_with(b" ") || text.iter().any(|byte| b",\"\n\r#".contains(byte)) {
        line.push(b'"');
        for &byte in text {
            line.extend(repeat_n(byte, 1 + usize::from(byte == b'"')));
        }
        line.push(b'"');
    } else {
        line.extend(text);
    }
}

pub(crate) fn is_comment(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    line.starts_with(b"#") && !is_spreadsheet_error(line)
}

/// Whether the text starts with what a spreadsheet saves for a formula that failed.
pub(super) fn is_spreadsheet_error(text: &[u8]) -> bool {
    const ERRORS: [&str; 9] =
        ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"];
    ERRORS.iter().any(|error| text.starts_with(error.as_bytes()))
}

/// A cell's contents. Only those with quotes of their own need a copy.
fn unquote(padded: &[u8]) -> Result<Cow<'_, [u8]>, Cause> {
    let cell = padded.trim_ascii();
    let Some(rest) = cell.strip_prefix(b"\"") else { return Ok(padded.into()) };
    let quotes = memchr_iter(b'"', rest).count();
    match rest.strip_suffix(b"\"") {
        _ if quotes.is_multiple_of(2) => Err(Cause::expected("a closing quote", rest)),
        None => Err(Cause::expected("a separator after the closing quote", cell)),
        Some(plain) if quotes == 1 => Ok(plain.into()),
        Some(_) => {
            let mut contents = vec![0; cell.len()];
            let (_, _, length) = csv_core::Reader::new().read_field(cell, &mut contents);
            contents.truncate(length);
            Ok(contents.into())
        }
    }
}
