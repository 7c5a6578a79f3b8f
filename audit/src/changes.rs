//! The tasks whose verdict or prediction changed, found by merging two `results.csv` row by row.

use std::cmp::Ordering;
use std::fs::File;
use std::io;
use std::path::Path;

use csv::{Position, Reader};
use serde::Deserialize;
use svmcert_common::Model;
use svmcert_engine::Summary;
use svmcert_report::Cell::{Count, Empty, Number, Text};
use svmcert_report::{CsvFile, spreadsheet_text};

use crate::Error;
use crate::baseline::RowRange;
use crate::scores::{Measure, RadiusScores, Scores};

pub(crate) const CHANGES: &str = "changes.csv";
pub(crate) const COLUMNS: &str = "check,classifier,sample,eps,label,change,predicted_before,verdict_before,\
    predicted,verdict,counterexample";
/// The most regressed samples that are named for a classifier, outside `changes.csv`.
const NAMED: usize = 20;

/// The columns of `results.csv` that an audit reads.
#[derive(Debug, Deserialize)]
struct ResultRow {
    classifier: String,
    sample: u32,
    eps: f64,
    label: String,
    predicted: String,
    verdict: String,
    counterexample: Option<u64>,
}

impl ResultRow {
    /// None unless it is robust, and then whether it is also classified correctly.
    fn certified(&self, model: &Model) -> Option<bool> {
        (self.verdict == "robust").then(|| same_class(model, &self.label, &self.predicted))
    }

    fn answer(&self) -> [String; 2] {
        [self.verdict.clone(), plain(&self.predicted).to_owned()]
    }
}

/// How one classifier's samples fared. A sample counts once, at however many radii it changed.
#[derive(Debug, Clone, Default)]
pub(crate) struct Changes {
    pub regressed: usize,
    pub improved: usize,
    pub first_regressed: Vec<Regression>,
}

/// A sample, at the smallest radius where it is worse.
#[derive(Debug, Clone)]
pub(crate) struct Regression {
    pub sample: u32,
    pub eps: f64,
    pub label: String,
    /// The verdict and the predicted class.
    pub before: [String; 2],
    pub now: [String; 2],
}

/// Where each classifier's rows are in the results of `summary`.
pub(crate) fn blocks(results: &Path, summary: &Summary) -> Result<Vec<RowRange>, Error> {
    let index = || {
        let (mut reader, mut record) = (Reader::from_path(results)?, csv::ByteRecord::new());
        reader.byte_headers()?;
        let blocks = summary.classifiers.iter().map(|classifier| {
            let rows = classifier.samples * classifier.rows.len() as u64;
            let block = RowRange { offset: reader.position().byte(), rows };
            (0..rows).try_for_each(|_| reader.read_byte_record(&mut record).map(drop))?;
            Ok(block)
        });
        blocks.collect::<csv::Result<_>>()
    };
    index().map_err(Error::reading(results))
}

pub(crate) fn hash(path: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string())
}

/// One classifier's rows, by ascending sample and radius.
fn read_block(
    (path, block): (&Path, RowRange),
) -> Result<impl Iterator<Item = Result<ResultRow, Error>>, Error> {
    let mut reader = Reader::from_path(path).map_err(Error::reading(path))?;
    reader.seek(Position::new().set_byte(block.offset).clone()).map_err(Error::reading(path))?;
    let rows = reader.into_deserialize().take(block.rows as usize);
    Ok(rows.map(move |row| row.map_err(Error::reading(path))))
}

/// Fills in each radius's figures on the classifier's first `samples` samples.
pub(crate) fn score_first(
    results: (&Path, RowRange),
    model: &Model,
    samples: usize,
    rows: &mut [RadiusScores],
) -> Result<(), Error> {
    let mut counts = vec![(0, 0); rows.len()];
    for (at, result) in read_block(results)?.take(samples * rows.len()).enumerate() {
        let (counts, certified) = (&mut counts[at % rows.len()], result?.certified(model));
        counts.0 += u64::from(certified.is_some());
        counts.1 += u64::from(certified == Some(true));
    }
    for (row, (robust, certified)) in rows.iter_mut().zip(counts) {
        let certified = row.now.get(Measure::Accuracy).map(|_| certified);
        row.on_old_samples = Scores::new(robust, certified, samples);
    }
    Ok(())
}

/// Adds to `file` the tasks that one classifier has in both runs, and that differ. A task is worse if it
/// no longer counts towards provable robustness, or towards certified accuracy.
pub(crate) fn compare(
    file: &mut CsvFile,
    check: &str,
    model: &Model,
    before: (&Path, RowRange),
    now: (&Path, RowRange),
) -> Result<Changes, Error> {
    let (mut before, mut changes) = (read_block(before)?, Changes::default());
    let (mut earlier, mut regressed, mut improved) = (before.next().transpose()?, None, None);
    for new in read_block(now)? {
        let new = new?;
        while earlier.as_ref().is_some_and(|old| (old.sample, old.eps) < (new.sample, new.eps)) {
            earlier = before.next().transpose()?;
        }
        let Some(old) = &earlier else { break };
        let is_same =
            old.verdict == new.verdict && same_class(model, &old.predicted, &new.predicted);
        if is_same || (old.sample, old.eps) != (new.sample, new.eps) {
            continue;
        }
        let is_first = |last: &mut Option<u32>| last.replace(new.sample) != Some(new.sample);
        let change = match new.certified(model).cmp(&old.certified(model)) {
            Ordering::Less => {
                if is_first(&mut regressed) {
                    changes.add_regression(old, &new);
                }
                "regressed"
            }
            Ordering::Equal => "changed",
            Ordering::Greater => {
                changes.improved += usize::from(is_first(&mut improved));
                "improved"
            }
        };
        file.push(&[
            Text(check),
            Text(&new.classifier),
            Count(new.sample.into()),
            Number(new.eps),
            Text(&new.label),
            Text(change),
            Text(&old.predicted),
            Text(&old.verdict),
            Text(&new.predicted),
            Text(&new.verdict),
            new.counterexample.map_or(Empty, Count),
        ])?;
    }
    Ok(changes)
}

impl Changes {
    fn add_regression(&mut self, old: &ResultRow, new: &ResultRow) {
        self.regressed += 1;
        if self.first_regressed.len() < NAMED {
            let (label, before, now) = (plain(&new.label).to_owned(), old.answer(), new.answer());
            let (sample, eps) = (new.sample, new.eps);
            self.first_regressed.push(Regression { sample, eps, label, before, now });
        }
    }
}

/// Whether two cells name one class, as `1` and `1.0` can.
fn same_class(model: &Model, a: &str, b: &str) -> bool {
    let class = |cell| model.class_of(plain(cell));
    a == b || class(a).is_some_and(|found| Some(found) == class(b))
}

/// A cell's text without the apostrophe that guards it in a spreadsheet.
fn plain(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| spreadsheet_text(text) == cell).unwrap_or(cell)
}
