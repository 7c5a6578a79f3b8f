//! Where a sample or a feature is in its file.

use std::path::PathBuf;

use svmcert_common::Field;

use crate::error::quote;
use crate::{Cause, Error};

/// Turns sample and feature numbers into what the user sees in a file.
#[derive(Debug, Clone)]
pub struct SourceMap {
    pub(crate) path: PathBuf,
    pub(crate) lines: Vec<u64>,
    pub(crate) first_feature: usize,
    pub(crate) names: Option<Vec<String>>,
}

impl SourceMap {
    /// Each feature's heading, or nothing if the file has none.
    pub fn headings(&self) -> &[String] {
        self.names.as_deref().unwrap_or_default()
    }

    /// A sample's line, counted from 1.
    pub fn line(&self, sample: usize) -> Option<u64> {
        self.lines.get(sample).copied()
    }

    /// Places a cause at a sample's line or, in a file that has none, in its row.
    pub(crate) fn in_row(&self, row: usize, cause: Cause) -> Error {
        match self.line(row) {
            Some(line) => cause.at(line),
            None => Cause::InRow { row, cause: cause.into() }.into(),
        }
    }

    /// Names the models' fields by their headings, or else as the models do, or else by their
    /// numbers. There are none if neither the file nor the models have any.
    pub(crate) fn name(&self, mut fields: Vec<Option<Field>>) -> Vec<Field> {
        fields.resize(fields.len().max(self.headings().len()), None);
        let name = |(feature, field): (usize, Option<Field>)| {
            let field = field.unwrap_or_default();
            let name = match self.headings().get(feature) {
                Some(heading) => heading.clone(),
                None if field.name.is_empty() => (feature + self.first_feature).to_string(),
                None => return field,
            };
            Field { name, ..field }
        };
        fields.into_iter().enumerate().map(name).collect()
    }

    /// A feature's index in the file, or its number from 1 in a CSV, with its heading if it has one.
    pub fn feature(&self, feature: usize) -> String {
        let number = feature + self.first_feature;
        match self.names.as_ref().and_then(|names| names.get(feature)) {
            Some(name) => format!("{number} ({})", quote(name.as_bytes())),
            None => number.to_string(),
        }
    }
}
