//! The files of a run's folder.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::atomic::Draft;
use crate::npy::Matrix;
use crate::sample::Sample;
use crate::sheet::Cell::{Count, Empty, Number, Text};
use crate::sheet::Sheet;
use crate::tally::Curve;
use crate::{Error, Question, Summary};

/// The name of the HTML page.
pub const PAGE: &str = "report.html";
const SUMMARY: &str = "summary.json";
const COUNTEREXAMPLES: &str = "counterexamples.npy";
const RESULTS: &str = "results.csv";
const RADII: &str = "radii.csv";
const CURVE: &str = "curve.csv";

const RESULTS_COLUMNS: &str =
    "classifier,sample,eps,label,predicted,verdict,reason,method,lower,upper,steps,counterexample";
const RADII_COLUMNS: &str =
    "classifier,sample,label,predicted,largest_proved,smallest_refuted,reason,counterexample";
const CURVE_COLUMNS: &str = "classifier,eps,robust,vulnerable,unknown,errors,pending,certified,\
    provable_robustness,robustness_upper_bound,certified_accuracy,accuracy_upper_bound";

/// The files under way. None replaces its predecessor before all are complete.
#[derive(Debug)]
pub(crate) struct Files {
    folder: PathBuf,
    counterexamples: Matrix,
    /// `results.csv`, or `radii.csv` in a radius search.
    samples: Sheet,
    /// Only a radius search has one.
    curve: Option<Sheet>,
}

impl Files {
    pub fn create(folder: &Path, question: Question, features: usize) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(Error::writing(folder))?;
        let (samples, curve) = match question {
            Question::Verify => (Sheet::create(folder, RESULTS, RESULTS_COLUMNS)?, None),
            Question::Radius { .. } => (
                Sheet::create(folder, RADII, RADII_COLUMNS)?,
                Some(Sheet::create(folder, CURVE, CURVE_COLUMNS)?),
            ),
        };
        let counterexamples = Matrix::create(folder, COUNTEREXAMPLES, features)?;
        Ok(Self { folder: folder.to_owned(), counterexamples, samples, curve })
    }

    /// Writes a sample, and returns the row of its counterexample.
    pub fn add_sample(&mut self, sample: &Sample<'_, '_>) -> Result<Option<u64>, Error> {
        let point =
            sample.answers.counterexample().map(|(_, point)| self.counterexamples.push(point));
        let row = point.transpose()?;
        match self.curve {
            Some(_) => self.add_radius(sample, row)?,
            None => self.add_verdicts(sample, row)?,
        }
        Ok(row)
    }

    fn add_verdicts(
        &mut self,
        sample: &Sample<'_, '_>,
        counterexample: Option<u64>,
    ) -> Result<(), Error> {
        sample.answers.tasks().try_for_each(|task| {
            self.samples.push(&[
                Text(sample.classifier),
                Count(sample.number.into()),
                Number(task.eps),
                Text(sample.label),
                sample.predicted.map_or(Empty, Text),
                Text(task.verdict),
                task.reason.map_or(Empty, Text),
                task.method.map_or(Empty, Text),
                Number(task.lower),
                Number(task.upper),
                Count(task.steps),
                counterexample.filter(|_| task.is_refuted).map_or(Empty, Count),
            ])
        })
    }

    fn add_radius(
        &mut self,
        sample: &Sample<'_, '_>,
        counterexample: Option<u64>,
    ) -> Result<(), Error> {
        self.samples.push(&[
            Text(sample.classifier),
            Count(sample.number.into()),
            Text(sample.label),
            sample.predicted.map_or(Empty, Text),
            sample.answers.largest_proved().map_or(Empty, Number),
            sample.answers.counterexample().map_or(Empty, |(eps, _)| Number(eps)),
            sample.answers.gap_reason().map_or(Empty, Text),
            counterexample.map_or(Empty, Count),
        ])
    }

    pub fn add_curve(&mut self, classifier: &str, curve: &Curve<'_>) -> Result<(), Error> {
        let Some(sheet) = &mut self.curve else { return Ok(()) };
        curve.corners().try_for_each(|row| {
            sheet.push(&[
                Text(classifier),
                Number(row.eps),
                Count(row.robust),
                Count(row.vulnerable),
                Count(row.unknown),
                Count(row.errors),
                Count(row.pending),
                row.certified.map_or(Empty, Count),
                Number(row.provable_robustness),
                Number(row.robustness_upper_bound),
                row.certified_accuracy.map_or(Empty, Number),
                row.accuracy_upper_bound.map_or(Empty, Number),
            ])
        })
    }

    /// Puts every file in place, the summary last.
    pub fn publish(self, summary: &Summary, page: Option<String>) -> Result<(), Error> {
        // The other question's files would point into the wrong counterexamples.
        let stale: &[&str] = if self.curve.is_some() { &[RESULTS] } else { &[RADII, CURVE] };
        let mut files = vec![self.counterexamples.finish()?, self.samples.finish()?];
        files.extend(self.curve.map(Sheet::finish).transpose()?);
        let page = page.map(|page| (PAGE, page));
        for (name, text) in page.into_iter().chain([(SUMMARY, summary.to_json())]) {
            let (draft, mut file) = Draft::create(&self.folder, name)?;
            file.write_all(text.as_bytes()).map_err(Error::writing(&draft.destination))?;
            files.push(draft.sync(file)?);
        }

        for path in stale.iter().map(|name| self.folder.join(name)) {
            match fs::remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed.map_err(Error::writing(&path))?,
            }
        }
        files.into_iter().try_for_each(|file| file.publish())?;
        if cfg!(unix) {
            let synced = File::open(&self.folder).and_then(|folder| folder.sync_all());
            synced.map_err(Error::writing(&self.folder))?;
        }
        Ok(())
    }
}
