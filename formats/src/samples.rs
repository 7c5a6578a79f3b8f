//! Samples and labels as a reader returns them, with the file's own feature indices.

use std::collections::HashMap;

use svmcert_common::RowLabels;
use svmcert_common::limits::MAX_SAMPLES;

use crate::categories::Spelling;
use crate::rows::{Layout, RawRows};
use crate::text::to_string;
use crate::{Cause, Error, number};

const FEW_NAMES: usize = 4;

/// A column of text, with each distinct value stored once.
#[derive(Debug, Clone, Default)]
pub(crate) struct CodedColumn {
    /// In the order of their first rows.
    pub names: Vec<String>,
    /// Each row's position in `names`.
    pub codes: Vec<u32>,
    positions: HashMap<Vec<u8>, u32>,
}

impl CodedColumn {
    pub fn push(&mut self, text: &[u8]) {
        let position = self.position(text);
        self.codes.push(position);
    }

    pub fn get(&self, row: usize) -> &str {
        &self.names[self.codes[row] as usize]
    }

    /// The first row that has the name at this position.
    pub fn first_row(&self, position: usize) -> usize {
        self.codes.iter().position(|&code| code as usize == position).unwrap_or(0)
    }

    fn position(&mut self, text: &[u8]) -> u32 {
        // Comparing a few names is quicker than hashing one.
        if self.names.len() <= FEW_NAMES
            && let Some(found) = self.names.iter().position(|name| name.as_bytes() == text)
        {
            return found as u32;
        }
        self.positions.get(text).copied().unwrap_or_else(|| {
            let position = self.names.len() as u32;
            self.positions.insert(text.to_vec(), position);
            self.names.push(to_string(text));
            position
        })
    }

    /// Appends later rows, under the names that `rename` gives theirs.
    fn append(&mut self, later: &Self, rename: impl Fn(&str) -> &str) -> Result<(), Error> {
        let names = later.names.iter();
        let positions: Vec<u32> =
            names.map(|name| self.position(rename(name).as_bytes())).collect();
        self.codes.try_reserve(later.codes.len())?;
        self.codes.extend(later.codes.iter().map(|&code| positions[code as usize]));
        Ok(())
    }

    /// Changes names. Two may become one.
    pub fn rename(&mut self, rename: impl Fn(&str) -> &str) -> Result<(), Error> {
        if self.names.iter().all(|name| rename(name) == name) {
            return Ok(());
        }
        let old = std::mem::take(self);
        self.append(&old, rename)
    }
}

/// Labelled rows, and the line of each in a text file.
#[derive(Debug, Default)]
pub(crate) struct Samples {
    pub rows: RawRows,
    pub lines: Vec<u64>,
    /// Where there are no labels, each is empty.
    pub labels: CodedColumn,
    /// The columns of a table that are kept as text: categories, ids and groups.
    pub texts: Vec<CodedColumn>,
    /// Whether any value of `rows` is `MISSING`.
    pub has_gaps: bool,
}

impl Samples {
    /// Completes the sample whose row was just ended.
    pub fn label_row(&mut self, label: &[u8], line: u64) {
        self.labels.push(label);
        self.lines.push(line);
    }

    pub fn check_label_count(&self, count: usize) -> Result<(), Cause> {
        Cause::count("labels, one for each sample", self.rows.len(), count)
    }

    /// Replaces every label.
    pub fn relabel(&mut self, labels: &[String]) -> Result<(), Cause> {
        self.check_label_count(labels.len())?;
        self.labels = CodedColumn::default();
        labels.iter().for_each(|label| self.labels.push(label.as_bytes()));
        Ok(())
    }

    /// Appends the samples of later lines.
    pub fn append(&mut self, later: Self) -> Result<(), Error> {
        Cause::limit("samples", self.lines.len() + later.lines.len(), MAX_SAMPLES)?;
        self.labels.append(&later.labels, |name| name)?;
        for (own, later) in self.texts.iter_mut().zip(&later.texts) {
            own.append(later, |name| name)?;
        }
        self.lines.try_reserve(later.lines.len())?;
        self.lines.extend(later.lines);
        self.has_gaps |= later.has_gaps;
        Ok(self.rows.append(&later.rows)?)
    }

    /// Refuses labels that a regressor cannot predict. They may be on the samples' own lines.
    pub fn check_targets(&self, are_on_lines: bool) -> Result<(), Error> {
        let is_wrong =
            |label: &String| !label.is_empty() && number::finite(label.as_bytes()).is_err();
        let Some(wrong) = self.labels.names.iter().position(is_wrong) else { return Ok(()) };
        let row = self.labels.first_row(wrong);
        let line = self.lines.get(row).copied().filter(|_| are_on_lines);
        let cause = Cause::expected("a finite number as the target", self.label(row).as_bytes());
        Err(Error { line, ..cause.into() })
    }

    pub fn label(&self, row: usize) -> &str {
        self.labels.get(row)
    }
}

/// What a file says that a column's values are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ColumnType {
    /// Any numbers, or text.
    #[default]
    Other,
    Float32,
    Integer,
    Boolean,
}

/// What only a table says of its columns.
#[derive(Debug, Default)]
pub(crate) struct TableColumns {
    /// Each feature's position among the file's columns.
    pub positions: Vec<usize>,
    /// Each feature's type.
    pub types: Vec<ColumnType>,
    /// The features that are categories, which the rows leave at zero, and their text.
    pub categories: Vec<(usize, CodedColumn)>,
    pub spelling: Spelling,
    /// What is left out that might have been a sample.
    pub warning: Option<String>,
    /// The ids and the groups.
    pub row_labels: RowLabels,
    /// A feature that may be the rows' ids, as an option would name it.
    pub likely_id: Option<String>,
}

/// A data file's contents.
#[derive(Debug)]
pub(crate) struct RawData {
    pub samples: Samples,
    pub layout: Layout,
    /// Each feature's heading.
    pub names: Option<Vec<String>>,
    /// One sample's axes, in an array that gives it more than one.
    pub axes: Vec<usize>,
    /// The size of the values, in an array of floats.
    pub float_bits: Option<usize>,
    pub table: Option<TableColumns>,
}

impl RawData {
    /// Data with no feature names and a single axis.
    pub fn new(samples: Samples, layout: Layout) -> Self {
        Self { samples, layout, names: None, axes: Vec::new(), float_bits: None, table: None }
    }
}
