//! The tasks whose verdict or prediction changed, found by merging two `results.csv` row by row.

use std::cmp::Ordering;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use csv::{Reader, ReaderBuilder, StringRecord, Writer};
use svmcert_common::Model;
use svmcert_engine::Summary;
use svmcert_report::spreadsheet_text;

use crate::Error;
use crate::baseline::Block;

pub(crate) const RESULTS: &str = "results.csv";
pub(crate) const CHANGES: &str = "changes.csv";
const COLUMNS: &str = "check,classifier,sample,eps,label,change,predicted_before,verdict_before,\
    predicted,verdict,counterexample";
/// The most regressed samples that are named for a classifier, outside `changes.csv`.
const NAMED: usize = 20;

/// The columns of `results.csv`.
mod column {
    pub const CLASSIFIER: usize = 0;
    pub const SAMPLE: usize = 1;
    pub const EPS: usize = 2;
    pub const LABEL: usize = 3;
    pub const PREDICTED: usize = 4;
    pub const VERDICT: usize = 5;
    pub const COUNTEREXAMPLE: usize = 11;
}
use column::{CLASSIFIER, COUNTEREXAMPLE, EPS, LABEL, PREDICTED, SAMPLE, VERDICT};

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
pub(crate) fn blocks(results: &Path, summary: &Summary) -> Result<Vec<Block>, Error> {
    let index = || {
        let (mut reader, mut record) = (Reader::from_path(results)?, csv::ByteRecord::new());
        reader.byte_headers()?;
        let blocks = summary.classifiers.iter().map(|classifier| {
            let rows = classifier.samples * classifier.rows.len() as u64;
            let block = Block { offset: reader.position().byte(), rows };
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
struct Rows<'a> {
    path: &'a Path,
    reader: Reader<File>,
    left: u64,
    row: StringRecord,
}

impl<'a> Rows<'a> {
    fn open((path, block): (&'a Path, Block)) -> Result<Self, Error> {
        let mut file = File::open(path).map_err(Error::reading(path))?;
        file.seek(SeekFrom::Start(block.offset)).map_err(Error::reading(path))?;
        let reader = ReaderBuilder::new().has_headers(false).from_reader(file);
        Ok(Self { path, reader, left: block.rows, row: StringRecord::new() })
    }

    /// Reads the next row, and returns its sample and radius.
    fn advance(&mut self) -> Result<Option<(u32, f64)>, Error> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        self.reader.read_record(&mut self.row).map_err(Error::reading(self.path))?;
        let row = Some(&self.row).filter(|row| row.len() > COUNTEREXAMPLE);
        let task = row.and_then(|row| row[SAMPLE].parse().ok().zip(row[EPS].parse().ok()));
        task.map(Some).ok_or_else(|| Error::reading(self.path)(io::ErrorKind::InvalidData))
    }
}

/// `changes.csv`.
pub(crate) struct Sheet {
    path: PathBuf,
    writer: Writer<File>,
}

impl Sheet {
    pub fn create(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(CHANGES);
        let mut writer = Writer::from_path(&path).map_err(Error::writing(&path))?;
        writer.write_record(COLUMNS.split(',')).map_err(Error::writing(&path))?;
        Ok(Self { path, writer })
    }

    /// Adds the tasks that one classifier has in both runs, and that differ.
    pub fn compare(
        &mut self,
        check: &str,
        model: &Model,
        before: (&Path, Block),
        now: (&Path, Block),
    ) -> Result<Changes, Error> {
        let (mut before, mut now) = (Rows::open(before)?, Rows::open(now)?);
        let (mut old_task, mut new_task) = (before.advance()?, now.advance()?);
        let (mut changes, mut counted) = (Changes::default(), [None; 2]);
        while let (Some(old), Some(new)) = (old_task, new_task) {
            let order = old.0.cmp(&new.0).then(old.1.total_cmp(&new.1));
            if let Some(change) =
                order.is_eq().then(|| change(model, &before.row, &now.row)).flatten()
            {
                self.push(check, change, &before.row, &now.row)?;
                let mut is_first = |kind: usize| counted[kind].replace(new.0) != Some(new.0);
                match change {
                    Ordering::Less if is_first(0) => changes.add(new, &before.row, &now.row),
                    Ordering::Greater if is_first(1) => changes.improved += 1,
                    _ => {}
                }
            }
            if order.is_le() {
                old_task = before.advance()?;
            }
            if order.is_ge() {
                new_task = now.advance()?;
            }
        }
        Ok(changes)
    }

    fn push(
        &mut self,
        check: &str,
        change: Ordering,
        before: &StringRecord,
        now: &StringRecord,
    ) -> Result<(), Error> {
        let change = match change {
            Ordering::Less => "regressed",
            Ordering::Equal => "changed",
            Ordering::Greater => "improved",
        };
        // The cells from `results.csv` are already safe in a spreadsheet.
        let check = spreadsheet_text(check);
        let task = [&*check, &now[CLASSIFIER], &now[SAMPLE], &now[EPS], &now[LABEL], change];
        let answers = [&before[PREDICTED], &before[VERDICT], &now[PREDICTED], &now[VERDICT]];
        let cells = task.into_iter().chain(answers).chain([&now[COUNTEREXAMPLE]]);
        self.writer.write_record(cells).map_err(Error::writing(&self.path))
    }

    pub fn finish(mut self) -> Result<(), Error> {
        let flushed = self.writer.flush().and_then(|()| self.writer.get_ref().sync_all());
        flushed.map_err(Error::writing(&self.path))
    }
}

impl Changes {
    fn add(&mut self, (sample, eps): (u32, f64), before: &StringRecord, now: &StringRecord) {
        self.regressed += 1;
        if self.first_regressed.len() < NAMED {
            let answer = |row: &StringRecord| [VERDICT, PREDICTED].map(|at| plain(&row[at]).into());
            let (label, before, now) = (plain(&now[LABEL]).to_owned(), answer(before), answer(now));
            self.first_regressed.push(Regression { sample, eps, label, before, now });
        }
    }
}

/// Whether a task is worse, better or neither, if it differs at all. It is worse if it no longer
/// counts towards provable robustness, or towards certified accuracy.
fn change(model: &Model, before: &StringRecord, now: &StringRecord) -> Option<Ordering> {
    let same_class = |a: &str, b: &str| {
        let class = |cell| model.class_of(plain(cell));
        a == b || class(a).is_some_and(|found| Some(found) == class(b))
    };
    if before[VERDICT] == now[VERDICT] && same_class(&before[PREDICTED], &now[PREDICTED]) {
        return None;
    }
    let worth = |row: &StringRecord| {
        (&row[VERDICT] == "robust").then(|| same_class(&row[LABEL], &row[PREDICTED]))
    };
    Some(worth(now).cmp(&worth(before)))
}

/// A cell's text without the apostrophe that guards it in a spreadsheet.
fn plain(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| spreadsheet_text(text) == cell).unwrap_or(cell)
}
