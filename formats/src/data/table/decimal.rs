//! Numbers with a decimal point or a decimal comma.
//!
//! `1,234` may also be a thousand and more, and so may `1.234` in a file with semicolons. Such a
//! number is accepted only if another in the file, such as `0,5`, shows what the mark means.

use crate::error::quote;
use crate::{Cause, DecimalMark, Error, number};

/// What a file's numbers have shown of its decimal mark.
#[derive(Debug, Clone)]
pub(crate) struct DecimalMarks {
    stated: Option<DecimalMark>,
    points_may_group: bool,
    /// The line and the text of the first number with each mark.
    first: [Option<(u64, String)>; 2],
    /// Whether any mark cannot be a thousands separator.
    certain: bool,
}

impl DecimalMarks {
    pub fn new(stated: Option<DecimalMark>, separator: u8) -> Self {
        let points_may_group = separator == b';';
        Self { stated, points_may_group, first: [None, None], certain: stated.is_some() }
    }

    /// Whether further numbers with decimal points can tell nothing new.
    pub fn points_are_settled(&self) -> bool {
        self.certain && self.first[DecimalMark::Point as usize].is_some()
    }

    /// A cell's number, which may be infinite but is not NaN.
    pub fn number(&mut self, cell: &[u8], line: u64) -> Result<f64, Cause> {
        let value = number::with_either_mark(cell).filter(|value| !value.is_nan());
        let value = value.ok_or_else(|| Cause::expected("a number", cell))?;
        if let Some(position) = cell.iter().position(|byte| b".,".contains(byte)) {
            let mark = if cell[position] == b',' { DecimalMark::Comma } else { DecimalMark::Point };
            if self.stated.is_some_and(|stated| stated != mark) {
                return Err(Cause::MixedMarks(quote(cell)));
            }
            self.first[mark as usize].get_or_insert_with(|| (line, quote(cell)));
            let may_group = mark == DecimalMark::Comma || self.points_may_group;
            self.certain |= !(may_group && looks_grouped(&cell[..position], &cell[position + 1..]));
        }
        Ok(value)
    }

    /// Adds what later lines have shown.
    pub fn append(&mut self, later: Self) {
        self.certain |= later.certain;
        for (first, later) in self.first.iter_mut().zip(later.first) {
            *first = first.take().or(later);
        }
    }

    /// Refuses a file whose numbers were not all read for certain.
    pub fn check(self) -> Result<(), Error> {
        match self.first {
            [Some(point), Some(comma)] => {
                let (line, cell) = point.max(comma);
                Err(Cause::MixedMarks(cell).at(line))
            }
            [Some((line, cell)), None] | [None, Some((line, cell))] if !self.certain => {
                Err(Cause::DecimalMark(cell).at(line))
            }
            _ => Ok(()),
        }
    }
}

fn looks_grouped(before: &[u8], after: &[u8]) -> bool {
    let digits = before.strip_prefix(b"-").or(before.strip_prefix(b"+")).unwrap_or(before);
    matches!(digits, [b'1'..=b'9', rest @ ..] if rest.len() < 3)
        && after.len() == 3
        && after.iter().all(u8::is_ascii_digit)
}
