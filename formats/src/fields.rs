//! Joins the samples, from any format, to the models' fields: each category gets its number, and each
//! missing value is taken, skipped or refused.

use std::collections::HashMap;

use svmcert_common::{Field, MISSING, SparseRows};

use crate::cell::{boolean, is_missing};
use crate::error::quote;
use crate::rows::RawRows;
use crate::samples::{CodedColumn, TableColumns};
use crate::{Cause, Error, IndexBase, SourceMap};

/// The text of a missing category, in a format that can tell that from any text.
pub(crate) const NULL: &str = "\0";
/// The most categories that a message lists.
const LISTED: usize = 8;

/// The features as the models take them. Past their end are plain numbers, and None is not used.
pub(crate) struct Join<'a> {
    pub fields: &'a mut [Option<Field>],
    pub table: Option<&'a TableColumns>,
    pub map: &'a SourceMap,
}

impl Join<'_> {
    /// The samples with the models' numbers for their categories. The fields gain the categories
    /// that only the data has.
    pub fn encode(&mut self, points: SparseRows) -> Result<SparseRows, Error> {
        let is_categorical =
            |&j: &usize| self.fields[j].as_ref().is_some_and(Field::is_categorical);
        let features: Vec<usize> = (0..self.fields.len()).filter(is_categorical).collect();
        if features.is_empty() {
            return Ok(points);
        }
        let (width, spelled) = (self.fields.len(), self.spell(&points, &features));
        let columns = self.table.map_or(&spelled, |table| &table.categories);
        let codes = columns.iter().map(|(feature, column)| self.codes(*feature, column));
        let codes: Vec<Vec<f64>> = codes.collect::<Result<_, _>>()?;
        let mut rows = RawRows::default();
        for (row, values) in points.iter().enumerate() {
            let mut point = values.to_dense(width);
            for ((feature, column), codes) in columns.iter().zip(&codes) {
                point[*feature] = codes[column.codes[row] as usize];
            }
            rows.push_dense_row(&point)?;
        }
        Ok(rows.finish(IndexBase::Zero)?)
    }

    /// The rows that lack their label, or a value that a model needs, which is refused unless
    /// `may_skip`. `has_gaps` says whether any number is missing.
    pub fn incomplete(
        &self,
        points: &SparseRows,
        has_gaps: bool,
        labels: &CodedColumn,
        may_skip: bool,
    ) -> Result<Vec<u32>, Error> {
        let is_needed = |feature: usize| match self.fields.get(feature) {
            Some(field) => field.as_ref().is_some_and(|field| !field.takes_missing),
            None => true,
        };
        let (mut skipped, has_labels) = (Vec::new(), labels.names != [""]);
        if !(has_gaps || may_skip || self.fields.iter().flatten().any(Field::is_categorical)) {
            return Ok(skipped);
        }
        for (row, values) in points.iter().enumerate() {
            match values.iter().find(|&(feature, x)| x == MISSING && is_needed(feature)) {
                Some((feature, _)) if !may_skip => {
                    return Err(self.locate(row, feature, Cause::MissingValue));
                }
                None if !(may_skip && has_labels && labels.get(row).is_empty()) => {}
                _ => skipped.push(row as u32),
            }
        }
        if skipped.len() == points.len() { Err(Cause::AllIncomplete.into()) } else { Ok(skipped) }
    }

    /// The categories of data that has only numbers, as text.
    fn spell(&self, points: &SparseRows, features: &[usize]) -> Vec<(usize, CodedColumn)> {
        let mut columns: Vec<_> = features.iter().map(|&j| (j, CodedColumn::default())).collect();
        for values in points.iter().take_while(|_| self.table.is_none()) {
            let point = values.to_dense(self.fields.len());
            for (feature, column) in &mut columns {
                match point[*feature] {
                    MISSING => column.push(NULL.as_bytes()),
                    value => column.push(value.to_string().as_bytes()),
                }
            }
        }
        columns
    }

    /// The value of each of a column's names.
    fn codes(&mut self, feature: usize, column: &CodedColumn) -> Result<Vec<f64>, Error> {
        let field = self.fields[feature].clone().expect("a category's field is in use");
        let mut categories = Categories::new(&field, self.table.is_none_or(|table| table.is_typed));
        let code = |(position, text): (usize, &String)| {
            let place = |cause| self.locate(column.first_row(position), feature, cause);
            categories.code(text).map_err(place)
        };
        let codes = column.names.iter().enumerate().map(code).collect::<Result<_, _>>()?;
        let all = [&field.categories[..], &categories.added].concat();
        self.fields[feature] = Some(Field { categories: all, ..field });
        Ok(codes)
    }

    fn locate(&self, row: usize, feature: usize, cause: Cause) -> Error {
        let cause = match self.table {
            Some(table) => {
                let heading = self.map.headings().get(feature).map(String::as_str);
                cause.in_column(table.positions[feature], heading)
            }
            None if self.map.line(row).is_some() => {
                Cause::InFeature { feature: self.map.feature(feature), cause: cause.into() }
            }
            None => return Cause::InCell { row, column: feature, cause: cause.into() }.into(),
        };
        self.map.in_row(row, cause)
    }
}

/// A warning, if the data has added to the model's categories, of which it had `count`. A new one is
/// often another spelling, which would change a prediction unseen.
pub(crate) fn warn_of_unknown((field, count): (&Field, usize)) -> Option<String> {
    let added = field.categories.get(count..).filter(|added| !added.is_empty())?;
    let (name, added) = (quote(field.name.as_bytes()), list(added));
    Some(format!("column {name} has categories that the model takes for unknown: {added}"))
}

fn list(names: &[String]) -> String {
    let listed: Vec<_> = names.iter().take(LISTED).map(|name| quote(name.as_bytes())).collect();
    listed.join(", ") + if names.len() > LISTED { ", …" } else { "" }
}

/// Finds a field's categories by the text of a file.
struct Categories<'a> {
    /// A copy of the field, which keeps only the model's categories, so that a search stays short.
    own: Field,
    /// Each category by its spelling in the file. None if that is the spelling of several.
    spelled: HashMap<&'a str, Option<usize>>,
    is_typed: bool,
    /// Those that only the data has.
    added: Vec<String>,
}

impl<'a> Categories<'a> {
    fn new(field: &'a Field, is_typed: bool) -> Self {
        let mut spelled = HashMap::new();
        for (code, name) in field.categories.iter().enumerate() {
            // A text file's cells are trimmed, but pandas keeps the space after a comma.
            let name = if is_typed { name } else { name.trim_ascii() };
            spelled.entry(name).and_modify(|only| *only = None).or_insert(Some(code));
        }
        Self { own: field.clone(), spelled, is_typed, added: Vec::new() }
    }

    fn code(&mut self, text: &str) -> Result<f64, Cause> {
        let shown = || quote(text.as_bytes());
        match self.spelled.get(text) {
            Some(&Some(code)) => return Ok(code as f64),
            Some(None) => return Err(Cause::PaddedCategory(shown())),
            None if text == NULL || (!self.is_typed && is_missing(text.as_bytes())) => {
                return Ok(MISSING);
            }
            None if text.contains(char::REPLACEMENT_CHARACTER) => {
                return Err(Cause::NotUtf8(shown()));
            }
            None => {}
        }
        if let Some(code) = self.as_boolean(text) {
            return Ok(code as f64);
        }
        let count = self.own.categories.len();
        let code = self.own.encode(text).ok_or_else(|| self.unknown(text))?;
        if self.own.categories.len() == count {
            return Ok(code);
        }
        self.own.categories.truncate(count);
        self.added.push(text.to_owned());
        Ok((count + self.added.len() - 1) as f64)
    }

    /// The category for `True`, `TRUE` or 1, and likewise for false, however the model spells it.
    fn as_boolean(&self, text: &str) -> Option<usize> {
        let (word, digit) = match (boolean(text.as_bytes()), text.parse()) {
            (Some(true), _) | (_, Ok(1.0)) => ("true", "1"),
            (Some(false), _) | (_, Ok(0.0_f64)) => ("false", "0"),
            _ => return None,
        };
        [text, word, digit].into_iter().find_map(|name| self.own.category(name))
    }

    fn unknown(&self, text: &str) -> Cause {
        let known = &self.own.categories[..self.own.known.min(self.own.categories.len())];
        Cause::UnknownCategory { found: quote(text.as_bytes()), known: list(known) }
    }
}
