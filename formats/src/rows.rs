//! Sparse rows with the file's own indices, and the fast parsers that fill them.

use std::collections::TryReserveError;
use std::ops::Range;

use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{Invalid, SparseRows};

use crate::text::split_word;
use crate::{Cause, IndexBase, number};

/// What a file says about its features.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Every row lists this many values.
    Dense(usize),
    /// Values have indices. The file may declare the first.
    Indexed(Option<IndexBase>),
}

/// Finite values other than zero, under the file's own ascending indices or their positions.
#[derive(Debug, Clone, Default)]
pub(crate) struct RawRows {
    ends: Vec<usize>,
    /// Where each row's columns start, if the rows came from [`Self::push_dense_row`].
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
    /// The first line that has index 0, even with a zero value.
    pub zero_line: Option<u64>,
    /// The largest index, even with a zero value, and the first line that has it.
    pub largest: Option<(usize, u64)>,
}

impl RawRows {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Adds a value to the row under way.
    #[inline]
    pub fn push(&mut self, column: usize, value: f64) {
        if value != 0.0 {
            self.columns.push(column as u32);
            self.values.push(value);
        }
    }

    pub fn end_row(&mut self) {
        self.ends.push(self.values.len());
    }

    /// Adds a whole row, which shares its list of columns with the row before if they are the same.
    /// Every row must be added this way, or none.
    pub fn push_dense_row(&mut self, row: &[f64]) -> Result<(), TryReserveError> {
        self.reserve(1, row.len())?;
        self.starts.try_reserve(1)?;
        let before = self.len().checked_sub(1).map_or(0..0, |last| self.column_range(last));
        let mut start = self.columns.len();
        row.iter().enumerate().for_each(|(column, &value)| self.push(column, value));
        if self.columns[before.clone()] == self.columns[start..] {
            self.columns.truncate(start);
            start = before.start;
        }
        self.starts.push(start);
        self.end_row();
        Ok(())
    }

    /// Makes room for more rows and values, so that a lack of memory is an error and no abort.
    pub fn reserve(&mut self, rows: usize, values: usize) -> Result<(), TryReserveError> {
        self.ends.try_reserve(rows)?;
        self.columns.try_reserve(values)?;
        self.values.try_reserve(values)
    }

    /// Tries to make room for `rows` in all, if they are like those so far. Growing later would
    /// hold the values twice while it copies them.
    pub fn expect_rows(&mut self, rows: usize) {
        let factor = 1.05 * rows as f64 / self.len() as f64 - 1.0;
        let more = |length: usize| (length as f64 * factor) as usize;
        let _ = self.values.try_reserve(more(self.values.len()));
        let _ = self.columns.try_reserve(more(self.columns.len()));
    }

    fn value_range(&self, row: usize) -> Range<usize> {
        row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]
    }

    fn column_range(&self, row: usize) -> Range<usize> {
        let values = self.value_range(row);
        self.starts.get(row).map_or(values.clone(), |&start| start..start + values.len())
    }

    /// Forgets the row under way.
    pub fn discard_row(&mut self) {
        let start = self.ends.last().copied().unwrap_or(0);
        self.columns.truncate(start);
        self.values.truncate(start);
    }

    /// One row's `(column, value)` entries.
    pub fn row(&self, row: usize) -> impl DoubleEndedIterator<Item = (usize, f64)> {
        let columns = self.columns[self.column_range(row)].iter().map(|&column| column as usize);
        columns.zip(self.values[self.value_range(row)].iter().copied())
    }

    /// A row's last entry.
    pub fn last(&self, row: usize) -> Option<(usize, f64)> {
        self.row(row).next_back()
    }

    /// The value at a column of a row.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.row(row).find(|entry| entry.0 == column).map_or(0.0, |entry| entry.1)
    }

    /// Appends the rows of later lines.
    pub fn append(&mut self, later: &Self) -> Result<(), TryReserveError> {
        self.reserve(later.len(), later.values.len())?;
        let offset = self.values.len();
        self.ends.extend(later.ends.iter().map(|end| offset + end));
        self.columns.extend_from_slice(&later.columns);
        self.values.extend_from_slice(&later.values);
        self.zero_line = self.zero_line.or(later.zero_line);
        if let Some((index, line)) = later.largest {
            self.note_largest(index, line);
        }
        Ok(())
    }

    fn note_largest(&mut self, index: usize, line: u64) {
        if self.largest.is_none_or(|(largest, _)| index > largest) {
            self.largest = Some((index, line));
        }
    }

    /// The column of every value.
    pub fn columns(&self) -> impl Iterator<Item = &u32> {
        (0..self.len()).flat_map(|row| &self.columns[self.column_range(row)])
    }

    /// The rows with index `base`, which no index is below, as column 0.
    pub fn finish(mut self, base: IndexBase) -> Result<SparseRows, Invalid> {
        self.rebase(base);
        SparseRows::with_shared_columns(self.ends, self.starts, self.columns, self.values)
    }

    /// Renumbers the columns likewise.
    pub fn rebase(&mut self, base: IndexBase) {
        if base == IndexBase::One {
            self.columns.iter_mut().for_each(|column| *column -= 1);
        }
    }

    /// Parses `index:value` words as a row.
    pub fn parse_indexed(&mut self, text: &[u8], line: u64) -> Result<(), Cause> {
        let (mut rest, mut last) = (text.trim_ascii_start(), None);
        while !rest.is_empty() {
            let Some((index, value, length)) = indexed_value(rest) else {
                return Err(explain_indexed(split_word(rest).0));
            };
            match last {
                Some(before) if index <= before => return Err(Cause::Unordered { index, before }),
                None if index == 0 => self.zero_line = self.zero_line.or(Some(line)),
                _ => {}
            }
            self.push(index, value);
            (rest, last) = (rest[length..].trim_ascii_start(), Some(index));
        }
        if let Some(index) = last {
            self.note_largest(Cause::limit("features", index, MAX_FEATURES)?, line);
        }
        self.end_row();
        Ok(())
    }

    /// Adds finite numbers with decimal points to the row under way, and counts them. A separator
    /// may be followed by spaces. At anything else it discards the row, for a slower parser to try.
    pub fn parse_plain(&mut self, text: &[u8], separator: u8) -> Option<usize> {
        let short_zero = [b'0', separator];
        let long_zero = [b'0', b'.', b'0', separator];
        let short_zeros = u64::from(u16::from_le_bytes(short_zero)) * 0x0001_0001_0001_0001;
        let long_zeros = u64::from(u32::from_le_bytes(long_zero)) * 0x0000_0001_0000_0001;
        let (mut rest, mut count) = (text, 0);
        while !rest.is_empty() {
            // Most values of an image are in runs of zeros, which are skipped eight bytes at a time.
            if let Some(ahead) = rest.first_chunk().copied().map(u64::from_le_bytes) {
                if ahead == short_zeros || ahead == long_zeros {
                    (rest, count) = (&rest[8..], count + if ahead == short_zeros { 4 } else { 2 });
                    continue;
                }
                let short = (ahead ^ short_zeros).trailing_zeros() as usize / 16;
                let long = (ahead ^ long_zeros).trailing_zeros() as usize / 32;
                if short + long > 0 {
                    (rest, count) = (&rest[2 * short + 4 * long..], count + short + long);
                    continue;
                }
            }
            match fast_float2::parse_partial::<f64, _>(rest) {
                Ok((value, length))
                    if value.is_finite() && rest.get(length).is_none_or(|&b| b == separator) =>
                {
                    self.push(count, value);
                    (rest, count) = (rest.get(length + 1..).unwrap_or_default(), count + 1);
                }
                _ if rest[0] == b' ' => rest = &rest[1..],
                _ => {
                    self.discard_row();
                    return None;
                }
            }
        }
        Some(count)
    }
}

/// The index, value and length of the `index:value` word that starts the text.
#[inline]
fn indexed_value(text: &[u8]) -> Option<(usize, f64, usize)> {
    let (mut index, mut digits) = (0_usize, 0);
    while let Some(digit) = text.get(digits).filter(|byte| byte.is_ascii_digit()) {
        index = index.checked_mul(10)?.checked_add(usize::from(digit - b'0'))?;
        digits += 1;
    }
    let rest = text[digits..].strip_prefix(b":").filter(|_| digits > 0)?;
    let (value, length) = fast_float2::parse_partial::<f64, _>(rest).ok()?;
    let is_whole_word = rest.get(length).is_none_or(u8::is_ascii_whitespace);
    (is_whole_word && value.is_finite()).then_some((index, value, digits + 1 + length))
}

fn explain_indexed(word: &[u8]) -> Cause {
    let value = word.iter().position(|&byte| byte == b':').map(|colon| &word[colon + 1..]);
    match value.and_then(number::any) {
        Some(value) if !value.is_finite() => Cause::expected("a finite value", word),
        _ => Cause::expected("index:value", word),
    }
}
