//! A table's cells, and the words that stand for a missing value or a boolean.

use std::borrow::Cow;

use crate::number;

/// How pandas, R, Weka, spreadsheets and databases write a missing value, in any letter case.
const MISSING_WORDS: [&str; 11] =
    ["", "NA", "N/A", "NaN", "-NaN", "?", "null", "None", "<NA>", "#N/A", "\\N"];

/// One value of a table. A text format has only text.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Cell<'a> {
    Text(Cow<'a, [u8]>),
    /// Not NaN.
    Number(f64),
    /// Kept apart from other numbers, so that a long id keeps its digits.
    Integer(i128),
    Missing,
}

impl<'a> Cell<'a> {
    pub fn number(value: f64) -> Self {
        if value.is_nan() { Self::Missing } else { Self::Number(value) }
    }

    /// The cell as a CSV would have it.
    pub fn into_text(self) -> Cow<'a, [u8]> {
        match self {
            Self::Text(text) => text,
            Self::Number(value) => value.to_string().into_bytes().into(),
            Self::Integer(value) => value.to_string().into_bytes().into(),
            Self::Missing => Cow::default(),
        }
    }
}

pub(crate) fn is_missing(text: &[u8]) -> bool {
    MISSING_WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text))
}

pub(crate) fn boolean(text: &[u8]) -> Option<bool> {
    let is = |word: &[u8]| text.eq_ignore_ascii_case(word);
    (is(b"true") || is(b"false")).then(|| is(b"true"))
}

/// Whether a column of numbers can hold the text.
pub(crate) fn is_value(text: &[u8]) -> bool {
    number::is_number(text) || boolean(text).is_some() || is_missing(text)
}
