//! A table's cells, and the words that stand for a missing value or a boolean.

use std::borrow::Cow;

use crate::number;

/// How pandas, R, Weka, spreadsheets and databases write a missing value.
const MISSING_WORDS: [&str; 15] = [
    "", "NA", "N/A", "n/a", "NaN", "nan", "-NaN", "-nan", "?", "null", "NULL", "None", "<NA>",
    "#N/A", "\\N",
];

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

/// In any letter case.
pub(crate) fn is_missing(text: &[u8]) -> bool {
    MISSING_WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text))
}

/// Where any text may be a category. pandas and R keep `none` and `Na` as text.
pub(crate) fn is_missing_as_spelled(text: &[u8]) -> bool {
    MISSING_WORDS.iter().any(|word| word.as_bytes() == text)
}

pub(crate) fn boolean(text: &[u8]) -> Option<bool> {
    let is = |word: &[u8]| text.eq_ignore_ascii_case(word);
    (is(b"true") || is(b"false")).then(|| is(b"true"))
}

/// Whether a column of numbers can hold the text.
pub(crate) fn is_value(text: &[u8]) -> bool {
    number::is_number(text) || boolean(text).is_some() || is_missing(text)
}
