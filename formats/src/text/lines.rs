//! Where a line ends, which in a table is outside its quoted cells.

use memchr::{memchr, memchr_iter, memchr2, memchr3};

use crate::limits::MAX_QUOTED_BYTES;

/// What blank lines are made of. A spreadsheet's empty row is nothing but separators.
const BLANK: &[u8] = b"\n\r \t,;|\"";

/// How a table's quoted cells, which may hold line breaks, are told.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Quoting {
    /// A quote opens a cell only after this, or at the start of a line.
    pub separator: u8,
    /// Whether the lines are a sheet's rows, whose numbers do not count the breaks within cells.
    pub is_sheet: bool,
}

/// Whole lines of text. As an iterator, it gives the number and the text of those not blank.
#[derive(Debug, Clone)]
pub(crate) struct Lines<'a> {
    pub(super) rest: &'a [u8],
    /// The number of the line before `rest`.
    pub(super) number: u64,
    pub(super) quoting: Option<Quoting>,
}

impl<'a> Lines<'a> {
    /// Takes every line, with its number.
    pub fn with_blank_lines(&mut self) -> impl Iterator<Item = (u64, &'a [u8])> {
        std::iter::from_fn(|| (!self.rest.is_empty()).then(|| (self.number + 1, self.take_line())))
    }

    /// Takes the first line, blank or not.
    pub(super) fn take_line(&mut self) -> &'a [u8] {
        let (length, with_end) = first_line(self.rest);
        let (mut line, mut rest) = (&self.rest[..length], &self.rest[with_end..]);
        if let Some(quoting) = self.quoting.filter(|_| may_be_open(line)) {
            let end = quoted_line(self.rest, quoting.separator).unwrap_or(self.rest.len());
            (line, rest) = self.rest.split_at(end);
            rest = &rest[first_line(rest).1..];
            self.number += (count_line_ends(line) * usize::from(!quoting.is_sheet)) as u64;
        }
        (self.rest, self.number) = (rest, self.number + 1);
        line
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = (u64, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        self.with_blank_lines().find(|(_, line)| !is_blank(line))
    }
}

pub(crate) fn is_blank(text: &[u8]) -> bool {
    text.iter().all(|byte| BLANK.contains(byte))
}

/// The first line's length without and with its end, which is LF, CRLF or CR.
fn first_line(text: &[u8]) -> (usize, usize) {
    match memchr2(b'\n', b'\r', text) {
        Some(length) if text[length..].starts_with(b"\r\n") => (length, length + 2),
        Some(length) => (length, length + 1),
        None => (text.len(), text.len()),
    }
}

pub(super) fn count_line_ends(text: &[u8]) -> usize {
    memchr_iter(b'\n', text).count().max(memchr_iter(b'\r', text).count())
}

/// Whether a line may end within a quoted cell. A quote in a comment opens nothing.
fn may_be_open(line: &[u8]) -> bool {
    memchr_iter(b'"', line).count() % 2 == 1 && !line.starts_with(b"#")
}

/// The length up to the first line end that is in no quoted cell, unless a quote stays open.
fn quoted_line(text: &[u8], separator: u8) -> Option<usize> {
    let mut at = 0;
    loop {
        at += text[at..].iter().take_while(|&&byte| byte == b' ').count();
        // A doubled quote closes the cell and opens it again.
        while text.get(at) == Some(&b'"') {
            at += 2 + memchr(b'"', &text[at + 1..])?;
        }
        match memchr3(separator, b'\n', b'\r', &text[at..]) {
            Some(length) if text[at + length] == separator => at += length + 1,
            length => return Some(length.map_or(text.len(), |length| at + length)),
        }
    }
}

/// How much of some whole lines is left without a last row that is still within quotes. One that is
/// too long for that stays, to be refused.
pub(super) fn closed_length(text: &[u8], quoting: Option<Quoting>) -> usize {
    let mut lines = Lines { rest: text, number: 0, quoting };
    let Some(Quoting { separator, .. }) = quoting.filter(|_| memchr(b'"', text).is_some()) else {
        return text.len();
    };
    let mut last = text;
    while !lines.rest.is_empty() {
        last = lines.rest;
        lines.take_line();
    }
    let is_open =
        may_be_open(&last[..first_line(last).0]) && quoted_line(last, separator).is_none();
    text.len() - if is_open && last.len() <= MAX_QUOTED_BYTES { last.len() } else { 0 }
}
