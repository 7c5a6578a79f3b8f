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
pub(crate) fn position_of<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    text: &str,
) -> Option<usize> {
    let only = |fits: &dyn Fn(&str) -> bool| {
        let mut found = names.clone().enumerate().filter(|(_, name)| fits(name));
        found.next().filter(|_| found.next().is_none()).map(|(position, _)| position)
    };
    only(&|name| name == text)
        .or_else(|| text.parse().ok().and_then(|n: f64| only(&|name| name.parse() == Ok(n))))
        .or_else(|| only(&|name| name.to_lowercase() == text.to_lowercase()))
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

    /// The category that a text names: exactly, else as a number, else ignoring letter case.
    pub fn category(&self, text: &str) -> Option<usize> {
        position_of(self.categories.iter().map(String::as_str), text)
    }

    /// A category's value in a sample. One that is new is added, if the model accepts those. It takes
    /// time in proportion to the categories, so a reader calls it once for each distinct text.
    pub fn encode(&mut self, text: &str) -> Option<f64> {
        // To a model that accepts anything, `Male` and `male` are different categories.
        let same = |name: &String| {
            name == text || text.parse().is_ok_and(|number: f64| name.parse() == Ok(number))
        };
        let is_new = self.takes_unknown && !self.categories.iter().any(same);
        if let Some(found) = self.category(text).filter(|_| !is_new) {
            return Some(found as f64);
        }
        let fits = !self.is_whole || text.parse().is_ok_and(|number: f64| number.fract() == 0.0);
        (self.takes_unknown && fits).then(|| {
            self.categories.push(text.to_owned());
            (self.categories.len() - 1) as f64
        })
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
    let categories = ["male", "2"].map(String::from).into();
    let mut field = Field { categories, known: 2, ..Field::number("sex") };
    assert_eq!(
        ["Male", "2.0", "other"].map(|text| field.encode(text)),
        [Some(0.0), Some(1.0), None]
    );
    field.takes_unknown = true;
    assert_eq!(["Male", "2.0", "Male"].map(|text| field.encode(text).unwrap()), [2.0, 1.0, 2.0]);
    assert_eq!([2.0, MISSING].map(|value| field.show(value)), ["Male", ""]);
    field.is_whole = true;
    assert_eq!(["2.5", "x", "7"].map(|text| field.encode(text)), [None, None, Some(3.0)]);
}
