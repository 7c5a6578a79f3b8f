//! Which of a model's categories a cell stands for.

use std::collections::HashMap;

use svmcert_common::{Field, MISSING, is_same_number, position_of};

use crate::Cause;
use crate::cell::{boolean, is_missing, is_missing_as_spelled};
use crate::error::{list, quote};

/// The text of a missing category, in a format that can tell that from any text.
pub(crate) const NULL: &str = "\0";
/// What onnxruntime makes of NaN in a column of text.
pub(crate) const NAN: &str = "nan";
/// The same for Python's `None` and pandas' `NA`. A file stores all three alike.
pub(crate) const OTHER_GAPS: [&str; 2] = ["None", "<NA>"];

/// How far a column's cells are the very text that the model is given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// They are, and a gap has its own mark.
    Text,
    /// They are numbers or booleans, and a gap has its own mark.
    #[default]
    Values,
    /// The file has no types, so that depends on what reads it.
    Untyped,
    /// The same, with spaces after every separator.
    Spaced,
}

/// Finds a field's categories by the text of a file.
pub(crate) struct Categories<'a> {
    field: &'a Field,
    spelling: Spelling,
    /// Each category by its spelling in the file. None if that is the spelling of several.
    spelled: HashMap<&'a str, Option<usize>>,
    /// Those that only the data has.
    pub added: Vec<String>,
}

impl<'a> Categories<'a> {
    pub fn new(field: &'a Field, spelling: Spelling) -> Self {
        let mut own = Self { field, spelling, spelled: HashMap::new(), added: Vec::new() };
        for (code, name) in field.categories.iter().enumerate() {
            let name = own.unpadded(name);
            own.spelled.entry(name).and_modify(|only| *only = None).or_insert(Some(code));
        }
        own
    }

    /// A cell's value in a sample. It can take time in proportion to the categories, so call it once
    /// for each distinct text.
    pub fn code(&mut self, text: &str) -> Result<f64, Cause> {
        let text = self.unpadded(text);
        let shown = || quote(text.as_bytes());
        match self.spelled.get(text) {
            Some(_) if text.is_empty() && self.is_untyped() && self.spelled.contains_key(NAN) => {
                return Err(Cause::EmptyOrGap);
            }
            Some(&Some(code)) => return Ok(code as f64),
            Some(None) => return Err(Cause::PaddedCategory(shown())),
            None if self.is_gap(text) => return Ok(MISSING),
            None if text.contains(char::REPLACEMENT_CHARACTER) => {
                return Err(Cause::NotUtf8(shown()));
            }
            None => {}
        }
        if self.field.is_spelled_exactly() {
            self.check_new(text)?;
        } else if let Some(code) = self.by_value(text) {
            return Ok(code as f64);
        }
        let Field { categories, known, takes_unknown, is_whole, .. } = self.field;
        if !takes_unknown || (*is_whole && !text.parse().is_ok_and(|x: f64| x.fract() == 0.0)) {
            let known = list(&categories[..categories.len().min(*known)]);
            return Err(Cause::UnknownCategory { found: shown(), known });
        }
        self.added.push(text.to_owned());
        Ok((categories.len() + self.added.len() - 1) as f64)
    }

    fn is_untyped(&self) -> bool {
        matches!(self.spelling, Spelling::Untyped | Spelling::Spaced)
    }

    /// The text without the spaces that cannot count. A category loses them too, since pandas keeps
    /// the space after a comma.
    fn unpadded<'t>(&self, text: &'t str) -> &'t str {
        match self.spelling {
            _ if self.is_untyped() && !self.field.is_spelled_exactly() => text.trim_ascii(),
            Spelling::Spaced => text.trim_ascii_start(),
            _ => text,
        }
    }

    fn is_gap(&self, text: &str) -> bool {
        let is_word = match self.field.is_spelled_exactly() {
            true => is_missing_as_spelled,
            false => is_missing,
        };
        text == NULL || (self.is_untyped() && is_word(text.as_bytes()))
    }

    /// The category with the same number or truth, or the same but for letter case.
    fn by_value(&self, text: &str) -> Option<usize> {
        let names = self.field.categories.iter().map(String::as_str);
        let others = truth(text).map(|truth| if truth { ["true", "1"] } else { ["false", "0"] });
        let mut spellings = [text].into_iter().chain(others.into_iter().flatten());
        spellings.find_map(|spelling| position_of(names.clone(), spelling))
    }

    /// Refuses a new text that a program which trims or converts cells would not take for new.
    fn check_new(&self, text: &str) -> Result<(), Cause> {
        if self.spelling == Spelling::Text {
            return Ok(());
        }
        let (bare, found) = (text.trim_ascii(), quote(text.as_bytes()));
        let own_truth = truth(bare);
        let is_near = |name: &&String| {
            let name = name.trim_ascii();
            name == bare
                || is_same_number(bare, name)
                || own_truth.is_some_and(|own| truth(name) == Some(own))
        };
        let other = match self.field.categories.iter().find(is_near) {
            Some(name) => format!("the model's {}", quote(name.as_bytes())),
            None if self.is_gap(bare) => "a missing value".to_owned(),
            None => return Ok(()),
        };
        Err(Cause::NearCategory { found, other })
    }
}

/// `True`, `TRUE` or 1, and likewise for false.
fn truth(text: &str) -> Option<bool> {
    match text.parse() {
        Ok(1.0) => Some(true),
        Ok(0.0_f64) => Some(false),
        _ => boolean(text.as_bytes()),
    }
}

/// Why a field takes no missing value.
pub(crate) fn refuse_gap(field: Option<&Field>) -> Cause {
    let mut categories = field.iter().flat_map(|field| &field.categories);
    match categories.find(|name| OTHER_GAPS.contains(&name.as_str())) {
        Some(name) => Cause::GapOrCategory(quote(name.as_bytes())),
        None => Cause::MissingValue,
    }
}
