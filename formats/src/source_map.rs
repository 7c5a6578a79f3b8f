//! Where a sample or a feature is in its file.

use std::path::PathBuf;

use crate::error::quote;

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

    /// A feature's index in the file, or its number from 1 in a CSV, with its heading if it has one.
    pub fn feature(&self, feature: usize) -> String {
        let number = feature + self.first_feature;
        match self.names.as_ref().and_then(|names| names.get(feature)) {
            Some(name) => format!("{number} ({})", quote(name.as_bytes())),
            None => number.to_string(),
        }
    }
}
