//! The files of a run's folder.

use std::fs;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use svmcert_common::{Dataset, End, Job, StoredPoint};
use svmcert_store::StoreError;
use svmcert_store::atomic::{self, Draft, Readers};

use crate::certificates::CertificateFile;
use crate::csv_file::Cell::{Count, Empty, Number, Text};
use crate::csv_file::CsvFile;
use crate::file_names::{self, BOUNDS, CURVE, PAGE, RADII, RESULTS, SUMMARY};
use crate::npy::NpyFile;
use crate::npz::NpzFile;
use crate::sample::{Predicted, SampleResult};
use crate::tally::RobustnessCurve;
use crate::{Error, Question, Summary};

const RESULTS_COLUMNS: &str =
    "classifier,sample,eps,label,predicted,verdict,reason,method,lower,upper,steps,counterexample";
/// A regressor's `predicted` and `label` do not show whether a task counts as accurate.
const CERTIFIED_COLUMN: &str = ",certified";
const BOUNDS_COLUMNS: &str = "model,sample,eps,prediction,lower,least,greatest,upper,reason";
const RADII_COLUMNS: &str =
    "classifier,sample,label,predicted,largest_proved,smallest_refuted,reason,counterexample";
const CURVE_COLUMNS: &str = "classifier,eps,robust,vulnerable,unknown,errors,pending,certified,\
    provable_robustness,robustness_upper_bound,certified_accuracy,accuracy_upper_bound";

/// The files under way. None replaces its predecessor before all are complete.
#[derive(Debug)]
pub(crate) struct Files {
    folder: PathBuf,
    /// An earlier run's files that this one has no successor for.
    obsolete: Vec<PathBuf>,
    question: Question,
    has_outputs: bool,
    /// The counterexamples, or the two points of each range.
    points: MatrixFile,
    /// `results.csv`, `radii.csv` or `bounds.csv`.
    samples: CsvFile,
    /// Only a radius search has one.
    curve: Option<CsvFile>,
    pub certificates: Option<CertificateFile>,
}

#[derive(Debug)]
enum MatrixFile {
    Dense(NpyFile),
    Sparse(Box<NpzFile>),
}

impl MatrixFile {
    fn create(folder: &Path, question: Question, data: &Dataset) -> Result<Self, StoreError> {
        let (name, columns) = (file_names::points(question, data), data.features());
        Ok(match data.is_sparse() {
            true => Self::Sparse(NpzFile::create(folder, name, columns)?.into()),
            false => Self::Dense(NpyFile::create(folder, name, columns)?),
        })
    }

    fn push(&mut self, row: &StoredPoint) -> Result<u64, StoreError> {
        match self {
            Self::Dense(file) => file.push(&row.to_dense()),
            Self::Sparse(file) => file.push(row),
        }
    }

    fn finish(self) -> Result<Draft, StoreError> {
        match self {
            Self::Dense(file) => file.finish(),
            Self::Sparse(file) => file.finish(),
        }
    }
}

impl Files {
    pub fn create(folder: &Path, question: Question, job: &Job) -> Result<Self, Error> {
        let (data, has_outputs) = (&job.data, !job.property.is_label());
        fs::create_dir_all(folder).map_err(StoreError::io(folder))?;
        let (samples, curve) = match question {
            Question::Verify => {
                let columns = [RESULTS_COLUMNS, if has_outputs { CERTIFIED_COLUMN } else { "" }];
                (CsvFile::create(folder, RESULTS, &columns.concat())?, None)
            }
            Question::Bounds => (CsvFile::create(folder, BOUNDS, BOUNDS_COLUMNS)?, None),
            Question::Radius { .. } => (
                CsvFile::create(folder, RADII, RADII_COLUMNS)?,
                Some(CsvFile::create(folder, CURVE, CURVE_COLUMNS)?),
            ),
        };
        let points = MatrixFile::create(folder, question, data)?;
        let certificates = || CertificateFile::create(folder, question, job);
        let certificates = job.settings.certificates.then(certificates).transpose()?;
        let written = file_names::written(question, job);
        let obsolete = file_names::touched(question, job).filter(|name| !written.contains(name));
        let obsolete = obsolete.map(|name| folder.join(name)).collect();
        Ok(Self {
            folder: folder.to_owned(),
            obsolete,
            question,
            has_outputs,
            points,
            samples,
            curve,
            certificates,
        })
    }

    /// Writes a sample, and returns the row of its counterexample.
    pub fn add_sample(
        &mut self,
        sample: &SampleResult<'_, '_>,
        data: &Dataset,
    ) -> Result<Option<u64>, Error> {
        let point = sample.answers.counterexample().map(|(_, point)| self.points.push(point));
        let row = point.transpose()?;
        if let Some(file) = &mut self.certificates {
            file.push(sample.number, sample.answers.findings)?;
        }
        match self.question {
            Question::Verify => self.add_verdicts(sample, row)?,
            Question::Radius { .. } => self.add_radius(sample, row)?,
            Question::Bounds => self.add_ranges(sample, data)?,
        }
        Ok(row)
    }

    /// Each row has two points. The sample stands in for one that is missing.
    fn add_ranges(&mut self, sample: &SampleResult<'_, '_>, data: &Dataset) -> Result<(), Error> {
        sample.answers.ranges().try_for_each(|answer| {
            for end in End::BOTH {
                match answer.range.and_then(|range| range.attained[end as usize].as_ref()) {
                    Some(attained) => self.points.push(&attained.point)?,
                    None => self.points.push(&StoredPoint::Dense(data.point(sample.number)))?,
                };
            }
            let [lower, least, greatest, upper] =
                answer.values().map(|value| value.map_or(Empty, Number));
            self.samples.push(&[
                Text(sample.classifier),
                Count(sample.number.into()),
                Number(answer.eps),
                sample.predicted.map_or(Empty, Predicted::cell),
                lower,
                least,
                greatest,
                upper,
                answer.reason.map_or(Empty, Text),
            ])
        })
    }

    fn add_verdicts(
        &mut self,
        sample: &SampleResult<'_, '_>,
        counterexample: Option<u64>,
    ) -> Result<(), Error> {
        let mut certified = sample
            .answers
            .certified(sample.correct)
            .filter(|_| self.has_outputs && !sample.label.is_empty());
        sample.answers.tasks().try_for_each(|task| {
            let cells = [
                Text(sample.classifier),
                Count(sample.number.into()),
                Number(task.eps),
                Text(sample.label),
                sample.predicted.map_or(Empty, Predicted::cell),
                Text(task.verdict),
                task.reason.map_or(Empty, Text),
                task.method.map_or(Empty, Text),
                Number(task.lower),
                Number(task.upper),
                Count(task.steps),
                counterexample.filter(|_| task.is_refuted).map_or(Empty, Count),
                certified.next().map_or(Empty, Text),
            ];
            self.samples.push(&cells[..cells.len() - usize::from(!self.has_outputs)])
        })
    }

    fn add_radius(
        &mut self,
        sample: &SampleResult<'_, '_>,
        counterexample: Option<u64>,
    ) -> Result<(), Error> {
        self.samples.push(&[
            Text(sample.classifier),
            Count(sample.number.into()),
            Text(sample.label),
            sample.predicted.map_or(Empty, Predicted::cell),
            sample.answers.largest_proved().map_or(Empty, Number),
            sample.answers.counterexample().map_or(Empty, |(eps, _)| Number(eps)),
            sample.answers.gap_reason().map_or(Empty, Text),
            counterexample.map_or(Empty, Count),
        ])
    }

    pub fn add_curve(
        &mut self,
        classifier: &str,
        curve: &RobustnessCurve<'_>,
    ) -> Result<(), Error> {
        let Some(file) = &mut self.curve else { return Ok(()) };
        curve.corners().try_for_each(|row| {
            file.push(&[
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
        let mut drafts = vec![self.points.finish()?, self.samples.finish()?];
        drafts.extend(self.curve.map(CsvFile::finish).transpose()?);
        drafts.extend(self.certificates.map(CertificateFile::finish).transpose()?);
        if let Some(page) = page {
            drafts.push(Draft::with_text(self.folder.join(PAGE), Readers::Anyone, &page)?);
        }
        let (draft, file) = Draft::create(self.folder.join(SUMMARY), Readers::Anyone)?;
        summary.write_json(BufWriter::new(file)).map_err(StoreError::io(&draft.destination))?;
        drafts.push(draft);
        Ok(atomic::publish(drafts, &self.obsolete)?)
    }
}
