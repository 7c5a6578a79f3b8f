//! The files of a run's folder.

use std::fs;
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use svmcert_common::{Dataset, End, Job, RowLabels, StoredPoint};
use svmcert_store::StoreError;
use svmcert_store::atomic::{self, Draft, Readers};

use crate::certificates::CertificateFile;
use crate::csv_file::Cell::{Count, Empty, Number, Text};
use crate::csv_file::{Cell, CsvFile};
use crate::file_names::{self, BOUNDS, CHANGED_FIELDS, CURVE, PAGE, RADII, RESULTS, SUMMARY};
use crate::matrix_values::MatrixValues;
use crate::npy::NpyFile;
use crate::npz::NpzFile;
use crate::sample::{Predicted, SampleResult};
use crate::tally::RobustnessCurve;
use crate::{ChangedField, Error, Metadata, Question, Summary};

const RESULTS_COLUMNS: &str =
    "classifier,sample,eps,label,predicted,verdict,reason,method,lower,upper,steps,counterexample";
/// A regressor's `predicted` and `label` do not show whether a task counts as accurate.
const CERTIFIED_COLUMN: &str = ",certified";
const BOUNDS_COLUMNS: &str = "model,sample,eps,prediction,lower,least,greatest,upper,reason";
const RADII_COLUMNS: &str =
    "classifier,sample,label,predicted,largest_proved,smallest_refuted,reason,counterexample";
const CHANGES_COLUMNS: &str = "classifier,sample,counterexample,eps,predicted,field,before,after";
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
    values: MatrixValues,
    /// `results.csv`, `radii.csv` or `bounds.csv`.
    samples: SampleFile,
    /// `counterexamples.csv`, if the run lists fields.
    pub changes: Option<SampleFile>,
    /// Only a radius search has one.
    curve: Option<CsvFile>,
    pub certificates: Option<CertificateFile>,
}

/// A CSV file whose rows end with their sample's id and group, if the run has those.
#[derive(Debug)]
pub(crate) struct SampleFile(CsvFile);

impl SampleFile {
    fn create(
        folder: &Path,
        name: &str,
        columns: &str,
        metadata: &Metadata,
    ) -> Result<Self, Error> {
        let RowLabels { ids, groups, .. } = &metadata.row_labels;
        let id = if ids.is_some() { ",id" } else { "" };
        let group = if groups.is_some() { ",group" } else { "" };
        CsvFile::create(folder, name, &[columns, id, group].concat()).map(Self)
    }

    fn push(&mut self, sample: &SampleResult<'_, '_>, cells: &[Cell<'_>]) -> Result<(), Error> {
        let labels = sample.id.into_iter().chain(sample.group).map(Text);
        self.0.push_all(cells.iter().copied().chain(labels))
    }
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
    pub fn create(folder: &Path, metadata: &Metadata, job: &Job) -> Result<Self, Error> {
        let question = metadata.question;
        let create = |name, columns: &str| SampleFile::create(folder, name, columns, metadata);
        let (data, has_outputs) = (&job.data, !job.property.is_label());
        fs::create_dir_all(folder).map_err(StoreError::io(folder))?;
        let (samples, curve) = match question {
            Question::Verify => {
                let columns = [RESULTS_COLUMNS, if has_outputs { CERTIFIED_COLUMN } else { "" }];
                (create(RESULTS, &columns.concat())?, None)
            }
            Question::Bounds => (create(BOUNDS, BOUNDS_COLUMNS)?, None),
            Question::Radius { .. } => (
                create(RADII, RADII_COLUMNS)?,
                Some(CsvFile::create(folder, CURVE, CURVE_COLUMNS)?),
            ),
        };
        let points = MatrixFile::create(folder, question, data)?;
        let certificates = || CertificateFile::create(folder, question, job);
        let certificates = job.settings.certificates.then(certificates).transpose()?;
        let written = file_names::written(metadata, job);
        let changes =
            written.contains(&CHANGED_FIELDS).then(|| create(CHANGED_FIELDS, CHANGES_COLUMNS));
        let obsolete = file_names::touched(metadata, job).filter(|name| !written.contains(name));
        let obsolete = obsolete.map(|name| folder.join(name)).collect();
        Ok(Self {
            folder: folder.to_owned(),
            obsolete,
            question,
            has_outputs,
            points,
            values: MatrixValues::new(&metadata.fields),
            samples,
            changes: changes.transpose()?,
            curve,
            certificates,
        })
    }

    /// Writes a sample, and returns the row of its counterexample.
    pub fn add_sample(
        &mut self,
        sample: &SampleResult<'_, '_>,
        data: &Dataset,
        changes: &[ChangedField<'_>],
    ) -> Result<Option<u64>, Error> {
        let point = sample.answers.counterexample().map(|(_, point)| self.push_point(point));
        let row = point.transpose()?;
        row.map(|row| self.add_changes(sample, row, changes)).transpose()?;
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

    fn push_point(&mut self, point: &StoredPoint) -> Result<u64, StoreError> {
        self.points.push(&self.values.row(point))
    }

    fn add_changes(
        &mut self,
        sample: &SampleResult<'_, '_>,
        row: u64,
        changes: &[ChangedField<'_>],
    ) -> Result<(), Error> {
        let Some(file) = &mut self.changes else { return Ok(()) };
        changes.iter().try_for_each(|change| {
            let [before, after] = change.cells();
            let cells = [
                Text(sample.classifier),
                Count(sample.number.into()),
                Count(row),
                sample.answers.first_refuted().map_or(Empty, Number),
                sample.predicted.map_or(Empty, Predicted::cell),
                Text(&change.field.name),
                before,
                after,
            ];
            file.push(sample, &cells)
        })
    }

    /// Each row has two points. The sample stands in for one that is missing.
    fn add_ranges(&mut self, sample: &SampleResult<'_, '_>, data: &Dataset) -> Result<(), Error> {
        sample.answers.ranges().try_for_each(|answer| {
            for end in End::BOTH {
                match answer.range.and_then(|range| range.attained[end as usize].as_ref()) {
                    Some(attained) => self.push_point(&attained.point)?,
                    None => self.push_point(&StoredPoint::Dense(data.point(sample.number)))?,
                };
            }
            let [lower, least, greatest, upper] =
                answer.values().map(|value| value.map_or(Empty, Number));
            self.samples.push(
                sample,
                &[
                    Text(sample.classifier),
                    Count(sample.number.into()),
                    Number(answer.eps),
                    sample.predicted.map_or(Empty, Predicted::cell),
                    lower,
                    least,
                    greatest,
                    upper,
                    answer.reason.map_or(Empty, Text),
                ],
            )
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
            self.samples.push(sample, &cells[..cells.len() - usize::from(!self.has_outputs)])
        })
    }

    fn add_radius(
        &mut self,
        sample: &SampleResult<'_, '_>,
        counterexample: Option<u64>,
    ) -> Result<(), Error> {
        self.samples.push(
            sample,
            &[
                Text(sample.classifier),
                Count(sample.number.into()),
                Text(sample.label),
                sample.predicted.map_or(Empty, Predicted::cell),
                sample.answers.largest_proved().map_or(Empty, Number),
                sample.answers.counterexample().map_or(Empty, |(eps, _)| Number(eps)),
                sample.answers.gap_reason().map_or(Empty, Text),
                counterexample.map_or(Empty, Count),
            ],
        )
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
        let mut drafts = vec![self.points.finish()?, self.samples.0.finish()?];
        drafts.extend(self.changes.map(|file| file.0.finish()).transpose()?);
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
