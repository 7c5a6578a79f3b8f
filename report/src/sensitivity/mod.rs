//! The outputs of `svmcert sensitivity`: a summary, a table, CSV files and a page.

mod files;
mod page;
mod summary;
mod table;

use std::collections::BTreeMap;

use svmcert_common::Dataset;
use svmcert_sensitivity::{Cost, Estimates, PairEstimates};

pub use files::{FILES, PAGE};
pub use summary::Summary;

use crate::InputFile;

/// Estimates, and what is needed to put them in the user's terms.
pub struct Study<'a> {
    /// The classifier's name.
    pub name: &'a str,
    /// The model's classes.
    pub classes: &'a [String],
    /// Each class's cost.
    pub costs: &'a [Cost],
    /// Whether the model scales its input, which is then held fixed.
    pub is_scaled: bool,
    /// The training rows.
    pub training: &'a Dataset,
    /// What the training file calls a feature.
    pub feature_name: &'a dyn Fn(usize) -> String,
    /// The test samples.
    pub data: &'a Dataset,
    /// Which of them the estimates are for.
    pub samples: &'a [u32],
    /// The most that any feature of any training row moves.
    pub noise: f64,
    /// What that is a multiple of, in words, unless it is in the training file's units.
    pub noise_unit: Option<String>,
    /// Whether it is the same amount in features of very different sizes.
    pub mixes_units: bool,
    /// The estimates.
    pub estimates: &'a Estimates,
    /// The files that were read.
    pub inputs: Vec<InputFile>,
}

impl Study<'_> {
    fn names(&self, pair: &PairEstimates) -> [&str; 2] {
        [&self.classes[pair.classes.0], &self.classes[pair.classes.1]]
    }

    /// Turns a sum of slopes into the mean worst change over the scores that are in it.
    fn mean_change(&self, slopes: f64, scores: usize) -> f64 {
        self.noise * slopes / scores.max(1) as f64
    }

    /// Each row's and feature's part of the mean worst change in the predicted classes' scores.
    fn influence(&self) -> [BTreeMap<usize, f64>; 2] {
        let pairs = &self.estimates.pairs;
        let scores = pairs.iter().map(|pair| pair.concerned).sum();
        let (mut rows, mut features) = (BTreeMap::new(), BTreeMap::new());
        let add = |sums: &mut BTreeMap<usize, f64>, at: usize, slopes: f64| {
            if slopes > 0.0 {
                *sums.entry(at).or_default() += self.mean_change(slopes, scores);
            }
        };
        for pair in pairs {
            let by_row = pair.rows.iter().zip(&pair.row_slopes);
            by_row.for_each(|(row, &slopes)| add(&mut rows, row.row as usize, slopes));
            pair.feature_slopes.iter().for_each(|(&at, &slopes)| add(&mut features, at, slopes));
        }
        [rows, features]
    }
}

fn label(data: &Dataset, row: u32) -> &str {
    &data.label_names()[data.label(row)]
}
