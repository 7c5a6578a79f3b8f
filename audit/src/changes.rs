//! The tasks whose verdict or prediction changed, found by merging two `results.csv` row by row.

use std::cmp::Ordering;
use std::fs::File;
use std::io;
use std::path::Path;

use csv::{ByteRecord, Position, Reader};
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
struct ResultRow<'a> {
    classifier: &'a str,
    sample: u32,
    eps: f64,
    label: &'a str,
    predicted: &'a str,
    verdict: &'a str,
    counterexample: Option<u64>,
    /// Only results about an output have this.
    #[serde(default)]
    certified: Option<&'a str>,
}

impl ResultRow<'_> {
    /// Whether it counts towards provable robustness, and towards certified accuracy.
    fn counts(&self, model: &Model) -> [bool; 2] {
        let is_robust = self.verdict == "robust";
        match model.is_regressor() {
            true => [is_robust, self.certified == Some("yes")],
            false => [is_robust, is_robust && same_class(model, self.label, self.predicted)],
        }
    }

    fn answer(&self) -> [String; 2] {
        [self.verdict.to_owned(), plain(self.predicted).to_owned()]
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
    /// Whether those predictions are a regressor's, which any new model changes.
    pub is_output: bool,
}

/// Where each classifier's rows are in the results of `summary`.
pub(crate) fn blocks(results: &Path, summary: &Summary) -> Result<Vec<RowRange>, Error> {
    let index = || {
        let (mut reader, mut record) = (Reader::from_path(results)?, ByteRecord::new());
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
struct ResultReader<'a> {
    path: &'a Path,
    reader: Reader<File>,
    headers: ByteRecord,
    /// The columns that name a task and its answer.
    answer_columns: Vec<usize>,
    record: ByteRecord,
    left: u64,
}

impl<'a> ResultReader<'a> {
    fn open((path, RowRange { offset, rows: left }): (&'a Path, RowRange)) -> Result<Self, Error> {
        let mut reader = Reader::from_path(path).map_err(Error::reading(path))?;
        let headers = reader.byte_headers().map_err(Error::reading(path))?.clone();
        reader.seek(Position::new().set_byte(offset).clone()).map_err(Error::reading(path))?;
        let is_answer = |&at: &usize| {
            matches!(&headers[at], b"sample" | b"eps" | b"predicted" | b"verdict" | b"certified")
        };
        let answer_columns = (0..headers.len()).filter(is_answer).collect();
        Ok(Self { path, reader, headers, answer_columns, record: ByteRecord::new(), left })
    }

    /// Moves to the next row, if there is one.
    fn advance(&mut self) -> Result<bool, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(false) };
        self.left = left;
        self.reader.read_byte_record(&mut self.record).map_err(Error::reading(self.path))
    }

    fn raw_answer(&self) -> impl Iterator<Item = &[u8]> {
        self.answer_columns.iter().map(|&at| &self.record[at])
    }

    fn row(&self) -> Result<ResultRow<'_>, Error> {
        self.record.deserialize(Some(&self.headers)).map_err(Error::reading(self.path))
    }
}

/// Fills in each radius's figures on the classifier's first `samples` samples.
pub(crate) fn score_first(
    results: (&Path, RowRange),
    model: &Model,
    samples: usize,
    rows: &mut [RadiusScores],
) -> Result<(), Error> {
    let (mut reader, mut counts) = (ResultReader::open(results)?, vec![(0, 0); rows.len()]);
    for at in 0..samples * rows.len() {
        reader.advance()?;
        let (counts, [robust, certified]) =
            (&mut counts[at % rows.len()], reader.row()?.counts(model));
        counts.0 += u64::from(robust);
        counts.1 += u64::from(certified);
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
    let (mut before, mut now) = (ResultReader::open(before)?, ResultReader::open(now)?);
    let (mut changes, mut regressed, mut improved) = (Changes::default(), None, None);
    let mut order = Ordering::Equal;
    // Whichever file is behind moves on, or both.
    while (order.is_gt() || before.advance()?) && (order.is_lt() || now.advance()?) {
        order = Ordering::Equal;
        // Most answers are unchanged, and parsing them would take most of the time.
        if before.raw_answer().eq(now.raw_answer()) {
            continue;
        }
        let (old, new) = (before.row()?, now.row()?);
        order = old.sample.cmp(&new.sample).then(old.eps.total_cmp(&new.eps));
        let is_same = (old.verdict, old.certified) == (new.verdict, new.certified)
            && (model.is_regressor() || same_class(model, old.predicted, new.predicted));
        if is_same || order.is_ne() {
            continue;
        }
        let is_first = |last: &mut Option<u32>| last.replace(new.sample) != Some(new.sample);
        let (was, is) = (old.counts(model), new.counts(model));
        let has_lost = was.iter().zip(is).any(|(&was, is)| was && !is);
        let change = match if has_lost { Ordering::Less } else { is.cmp(&was) } {
            Ordering::Less => {
                if is_first(&mut regressed) {
                    changes.add_regression(&old, &new, model.is_regressor());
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
            Text(new.classifier),
            Count(new.sample.into()),
            Number(new.eps),
            Text(new.label),
            Text(change),
            Text(old.predicted),
            Text(old.verdict),
            Text(new.predicted),
            Text(new.verdict),
            new.counterexample.map_or(Empty, Count),
        ])?;
    }
    Ok(changes)
}

impl Changes {
    fn add_regression(&mut self, old: &ResultRow<'_>, new: &ResultRow<'_>, is_output: bool) {
        self.regressed += 1;
        if self.first_regressed.len() < NAMED {
            let (label, before, now) = (plain(new.label).to_owned(), old.answer(), new.answer());
            let (sample, eps) = (new.sample, new.eps);
            self.first_regressed.push(Regression { sample, eps, label, before, now, is_output });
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
