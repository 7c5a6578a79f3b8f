//! Samples and labels as a reader returns them, with the file's own feature indices.

use std::collections::HashMap;

use svmcert_common::limits::MAX_SAMPLES;

use crate::rows::{Layout, RawRows};
use crate::text::to_string;
use crate::{Cause, Error, number};

const FEW_LABELS: usize = 4;

/// Labelled rows, and the line of each in a text file.
#[derive(Debug, Default)]
pub(crate) struct Samples {
    pub rows: RawRows,
    pub lines: Vec<u64>,
    /// Each row's position in `label_names`.
    pub labels: Vec<u32>,
    pub label_names: Vec<String>,
    positions: HashMap<Vec<u8>, u32>,
}

impl Samples {
    /// Completes the sample whose row was just ended.
    pub fn label_row(&mut self, label: &[u8], line: u64) {
        self.push_label(label);
        self.lines.push(line);
    }

    /// The same, in a file that has no lines. Where there are no labels, each is empty.
    pub fn push_label(&mut self, label: &[u8]) {
        let position = self.position(label);
        self.labels.push(position);
    }

    pub fn check_label_count(&self, count: usize) -> Result<(), Cause> {
        Cause::count("labels, one for each sample", self.rows.len(), count)
    }

    pub fn clear_labels(&mut self) {
        self.labels.clear();
        (self.label_names, self.positions) = Default::default();
    }

    /// Replaces every label.
    pub fn relabel(&mut self, labels: &[String]) -> Result<(), Cause> {
        self.check_label_count(labels.len())?;
        self.clear_labels();
        labels.iter().for_each(|label| self.push_label(label.as_bytes()));
        Ok(())
    }

    fn position(&mut self, label: &[u8]) -> u32 {
        // Comparing a few labels is quicker than hashing one.
        if self.label_names.len() <= FEW_LABELS
            && let Some(found) = self.label_names.iter().position(|name| name.as_bytes() == label)
        {
            return found as u32;
        }
        self.positions.get(label).copied().unwrap_or_else(|| {
            let position = self.label_names.len() as u32;
            self.positions.insert(label.to_vec(), position);
            self.label_names.push(to_string(label));
            position
        })
    }

    /// Appends the samples of later lines.
    pub fn append(&mut self, later: Self) -> Result<(), Error> {
        Cause::limit("samples", self.lines.len() + later.lines.len(), MAX_SAMPLES)?;
        let names = later.label_names.iter();
        let positions: Vec<u32> = names.map(|name| self.position(name.as_bytes())).collect();
        self.labels.try_reserve(later.labels.len())?;
        self.lines.try_reserve(later.lines.len())?;
        self.labels.extend(later.labels.iter().map(|&label| positions[label as usize]));
        self.lines.extend(later.lines);
        Ok(self.rows.append(&later.rows)?)
    }

    /// Refuses labels that a regressor cannot predict. They may be on the samples' own lines.
    pub fn check_targets(&self, are_on_lines: bool) -> Result<(), Error> {
        let is_wrong = |label: &String| number::finite(label.as_bytes()).is_err();
        let wrong = self.label_names.iter().position(is_wrong).filter(|_| self.label_names != [""]);
        let Some(wrong) = wrong else { return Ok(()) };
        let row = self.labels.iter().position(|&label| label as usize == wrong);
        let line = row.and_then(|row| self.lines.get(row).copied()).filter(|_| are_on_lines);
        let cause =
            Cause::expected("a finite number as the target", self.label_names[wrong].as_bytes());
        Err(Error { line, ..cause.into() })
    }

    pub fn label(&self, row: usize) -> &str {
        &self.label_names[self.labels[row] as usize]
    }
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
}

impl RawData {
    /// Data with no feature names and a single axis.
    pub fn new(samples: Samples, layout: Layout) -> Self {
        Self { samples, layout, names: None, axes: Vec::new(), float_bits: None }
    }
}
