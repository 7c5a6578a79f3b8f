//! The files of a study. Their names differ from a run's, so the two can share a folder.

use std::path::Path;

use svmcert_store::atomic::{self, Draft, Readers};

use super::{Study, Summary, label};
use crate::Error;
use crate::csv_file::Cell::{self, Count, Empty, Number, Text};
use crate::csv_file::CsvFile;

/// The name of the HTML page.
pub const PAGE: &str = "sensitivity.html";
const SUMMARY: &str = "sensitivity.json";
const SAMPLES: &str = "sensitivity-samples.csv";
const SCORES: &str = "sensitivity-scores.csv";
const ROWS: &str = "sensitivity-rows.csv";
const FEATURES: &str = "sensitivity-features.csv";
/// Every file that a study writes.
pub const FILES: [&str; 6] = [SAMPLES, SCORES, ROWS, FEATURES, PAGE, SUMMARY];

const SAMPLES_COLUMNS: &str = "sample,label,predicted,first_order_flip_noise,first,second,score,\
    first_order_worst_change,row_1,row_2,row_3,feature";
const SCORES_COLUMNS: &str = "first,second,sample,score,first_order_worst_change,\
    first_order_flip_noise,row_1,row_2,row_3,feature";
const ROWS_COLUMNS: &str =
    "first,second,row,label,category,alpha,bound,g,psi,first_order_worst_change";
const FEATURES_COLUMNS: &str = "first,second,index,feature,first_order_worst_change";

impl Study<'_> {
    /// Writes [`FILES`] in a folder that the caller has locked. None replaces its predecessor
    /// before all are complete.
    pub fn write(&self, summary: &Summary, folder: &Path) -> Result<(), Error> {
        let mut files = vec![
            samples(summary, folder)?,
            self.scores(folder)?,
            self.rows(folder)?,
            self.features(folder)?,
        ];
        for (name, text) in [(PAGE, summary.page()?), (SUMMARY, summary.to_json())] {
            files.push(Draft::with_text(folder.join(name), Readers::Anyone, &text)?);
        }
        Ok(atomic::publish(files, &[])?)
    }

    fn scores(&self, folder: &Path) -> Result<Draft, Error> {
        let mut file = CsvFile::create(folder, SCORES, SCORES_COLUMNS)?;
        for pair in &self.estimates.pairs {
            let [first, second] = self.names(pair).map(Text);
            for (&sample, estimate) in self.samples.iter().zip(&pair.scores) {
                let [row_1, row_2, row_3] = estimate.rows.map(count);
                let feature = estimate.feature.map(|at| (self.feature_name)(at as usize));
                file.push(&[
                    first,
                    second,
                    Count(sample.into()),
                    Number(estimate.score),
                    estimate.slope.map_or(Empty, |slope| Number(self.noise * slope)),
                    estimate.flip_noise().map_or(Empty, Number),
                    row_1,
                    row_2,
                    row_3,
                    feature.as_deref().map_or(Empty, Text),
                ])?;
            }
        }
        file.finish()
    }

    fn rows(&self, folder: &Path) -> Result<Draft, Error> {
        let mut file = CsvFile::create(folder, ROWS, ROWS_COLUMNS)?;
        for pair in &self.estimates.pairs {
            let [first, second] = self.names(pair).map(Text);
            for (row, &slopes) in pair.rows.iter().zip(&pair.row_slopes) {
                let [g, psi] = row.multipliers(row.margin).map(Number);
                let change = Number(self.mean_change(slopes, pair.concerned));
                file.push(&[
                    first,
                    second,
                    Count(row.row.into()),
                    Text(label(self.training, row.row)),
                    Text(row.category.name()),
                    Number(row.alpha),
                    if row.bound.is_finite() { Number(row.bound) } else { Empty },
                    g,
                    psi,
                    if pair.concerned > 0 { change } else { Empty },
                ])?;
            }
        }
        file.finish()
    }

    fn features(&self, folder: &Path) -> Result<Draft, Error> {
        let mut file = CsvFile::create(folder, FEATURES, FEATURES_COLUMNS)?;
        for pair in &self.estimates.pairs {
            let [first, second] = self.names(pair).map(Text);
            for (&feature, &slopes) in &pair.feature_slopes {
                let (name, change) =
                    ((self.feature_name)(feature), self.mean_change(slopes, pair.concerned));
                file.push(&[first, second, Count(feature as u64), Text(&name), Number(change)])?;
            }
        }
        file.finish()
    }
}

fn samples(summary: &Summary, folder: &Path) -> Result<Draft, Error> {
    let mut file = CsvFile::create(folder, SAMPLES, SAMPLES_COLUMNS)?;
    for sample in &summary.predictions {
        let class = |at: usize| sample.pair.as_ref().map_or(Empty, |classes| Text(&classes[at]));
        let row = |at: usize| count(sample.rows.get(at).copied());
        file.push(&[
            Count(sample.sample.into()),
            Text(&sample.label),
            Text(&sample.predicted),
            sample.flip_noise.map_or(Empty, Number),
            class(0),
            class(1),
            sample.score.map_or(Empty, Number),
            sample.worst_change.map_or(Empty, Number),
            row(0),
            row(1),
            row(2),
            sample.feature.as_deref().map_or(Empty, Text),
        ])?;
    }
    file.finish()
}

fn count(value: Option<u32>) -> Cell<'static> {
    value.map_or(Empty, |value| Count(value.into()))
}
