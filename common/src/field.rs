//! A table's columns: numbers and categories, either of which may be missing.
//!
//! In a sample, a category is its position in [`Field::categories`].

use serde::{Deserialize, Serialize};

/// Stands for a missing value in a sample. Unlike NaN it equals itself, and it never moves.
pub const MISSING: f64 = f64::MIN;

/// One column of a table, as a model takes it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Its heading.
    pub name: String,
    /// Empty for a number. The model's own come first, and then those that only the data has.
    pub categories: Vec<String>,
    /// How many of them are the model's own.
    pub known: usize,
    /// Whether the model accepts other categories.
    pub takes_unknown: bool,
    /// Whether it accepts a missing value.
    pub takes_missing: bool,
    /// Whether it can only be given whole numbers, as new categories too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_whole: bool,
    /// Whether its categories are numbers or booleans to the model, and not text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_numeric: bool,
}

/// What names a table's rows in the results.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowLabels {
    /// `--id-column`
    pub ids: Option<TextColumn>,
    /// `--group-by`
    pub groups: Option<TextColumn>,
    /// The rows that `--skip-incomplete` left out, ascending.
    pub skipped: Vec<u32>,
}

/// A column that the results repeat.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextColumn {
    /// Its heading.
    pub name: String,
    /// One for each row of the data set.
    pub values: Vec<String>,
}

/// The name that a text stands for: the same text, else the same number (`1`, `+1`, `1.0`), else the
/// same but for letter case. A text that fits several equally well names none.
pub fn position_of<'a>(names: impl Iterator<Item = &'a str> + Clone, text: &str) -> Option<usize> {
    let only = |fits: &dyn Fn(&str) -> bool| {
        let mut found = names.clone().enumerate().filter(|(_, name)| fits(name));
        found.next().filter(|_| found.next().is_none()).map(|(position, _)| position)
    };
    only(&|name| name == text)
        .or_else(|| only(&|name| is_same_number(name, text)))
        .or_else(|| only(&|name| name.to_lowercase() == text.to_lowercase()))
}

/// Whether two texts are one number. Long integers, such as ids, differ even if they round alike.
pub fn is_same_number(a: &str, b: &str) -> bool {
    match (a.parse::<i128>(), b.parse()) {
        (Ok(a), Ok(b)) => a == b,
        _ => a.parse().is_ok_and(|a: f64| b.parse() == Ok(a)),
    }
}

impl Field {
    /// A number that must be present.
    pub fn number(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Whether its values are categories.
    pub fn is_categorical(&self) -> bool {
        !self.categories.is_empty()
    }

    /// Whether another spelling is another category: a model that accepts any text tells `Male`
    /// from `male`, and `1.10` from `1.1`.
    pub fn is_spelled_exactly(&self) -> bool {
        self.takes_unknown && !self.is_numeric
    }

    /// The category that a text names: exactly or, unless it [is spelled
    /// exactly](Self::is_spelled_exactly), as a number or ignoring letter case.
    pub fn category(&self, text: &str) -> Option<usize> {
        match self.is_spelled_exactly() {
            true => self.categories.iter().position(|name| name == text),
            false => position_of(self.categories.iter().map(String::as_str), text),
        }
    }

    /// A sample's value as a table would have it. A missing one is empty.
    pub fn show(&self, value: f64) -> String {
        match self.categories.get(value as usize) {
            _ if value == MISSING => String::new(),
            Some(name) => name.clone(),
            None => (value + 0.0).to_string(),
        }
    }
}

#[test]
fn a_category_is_matched_loosely_only_where_the_model_would_refuse_it() {
    let categories = ["male", "2", "12345678901234567"].map(String::from).into();
    let mut field = Field { categories, known: 3, ..Field::number("sex") };
    let find =
        |field: &Field| ["Male", "2.0", "12345678901234568"].map(|text| field.category(text));
    assert_eq!(find(&field), [Some(0), Some(1), None]);
    field.takes_unknown = true;
    assert_eq!(find(&field), [None; 3]);
    field.is_numeric = true;
    assert_eq!(find(&field)[1..], [Some(1), None]);
    assert_eq!([0.0, MISSING].map(|value| field.show(value)), ["male", ""]);
}
