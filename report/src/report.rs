//! Takes a job's findings in order, and tallies and writes them as they come.

use std::collections::BTreeMap;
use std::mem::replace;
use std::path::Path;

use svmcert_common::{Arithmetic, Classifier, Findings, Job, PROOF_VERSION, Property};

use crate::changes::{FlipTally, changed_fields};
use crate::file_names::{CHANGED_FIELDS, PAGE};
use crate::files::Files;
use crate::groups::{Figures, Groups, text_of};
use crate::page::{Page, RangePage};
use crate::sample::{Answers, Predicted, SampleResult};
use crate::summary::FORMAT;
use crate::{ClassifierSummary, Error, GroupSummary, History, Metadata, RegionSummary, Summary};

const UNKNOWN_LABEL_EXAMPLES: usize = 5;

/// `report.html` under way.
#[derive(Debug)]
enum AnyPage<'a> {
    Verdicts(Page<'a>),
    Ranges(RangePage<'a>),
}

/// A report under way. Dropping it leaves the folder's files as they were.
#[derive(Debug)]
pub struct Report<'a> {
    job: &'a Job,
    metadata: Metadata,
    files: Option<Files>,
    page: Option<AnyPage<'a>>,
    history: Option<&'a History>,
    /// Which radii their rows have is known only at the end.
    finished: Vec<ClassifierCounts>,
    /// The first classifier that is not finished.
    current: ClassifierCounts,
}

/// What has been counted of one classifier's samples.
#[derive(Debug)]
struct ClassifierCounts {
    all: Figures,
    groups: Groups,
    flips: FlipTally,
    /// Its class for each label that it has met.
    classes: BTreeMap<usize, Option<usize>>,
}

impl ClassifierCounts {
    fn new(job: &Job) -> Self {
        let (groups, flips, classes) = Default::default();
        Self { all: Figures::new(job), groups, flips, classes }
    }

    /// The result at some positions in the job's radii.
    fn summary(
        self,
        classifier: &Classifier,
        (job, metadata): (&Job, &Metadata),
        shown: &[usize],
    ) -> ClassifierSummary {
        let is_search = metadata.question.step().is_some();
        let summary = |name, figures: &Figures| figures.summary(name, job, shown, is_search);
        let GroupSummary { name, samples, correct, unpredicted, median_radius, rows, ranges } =
            summary(classifier.name.clone(), &self.all);
        let Figures { tally, ranges: range_tally } = self.all;
        let unknown = self.classes.iter().filter(|entry| correct.is_some() && entry.1.is_none());
        let examples = unknown.take(UNKNOWN_LABEL_EXAMPLES);
        let model = &classifier.model;
        ClassifierSummary {
            name,
            samples,
            correct,
            unpredicted,
            unknown_labels: correct.map_or(0, |_| tally.unknown_labels),
            unknown_label_examples: examples
                .map(|own| job.data.label_names()[*own.0].clone())
                .collect(),
            unknown_by_rounding: range_tally
                .map_or(tally.unknown_by_rounding, |own| own.short_by_rounding),
            single_precision: model.parts().runtime.is_single(),
            median_radius,
            rows,
            ranges,
            positive_class: model.classes().first().filter(|_| model.is_regressor()).cloned(),
            groups: self
                .groups
                .in_order()
                .into_iter()
                .map(|(name, own)| summary(name, &own))
                .collect(),
            counterexamples: self.flips.counterexamples,
            flips: self.flips.ranked(&metadata.fields),
        }
    }
}

impl<'a> Report<'a> {
    /// Starts a report on a valid job. With a folder, which is created if need be, it writes files.
    pub fn new(job: &'a Job, metadata: Metadata, folder: Option<&Path>) -> Result<Self, Error> {
        let files = folder.map(|folder| Files::create(folder, &metadata, job)).transpose()?;
        let page = folder.map(|_| match job.property {
            Property::Range(_) => AnyPage::Ranges(RangePage::new(job)),
            _ => AnyPage::Verdicts(Page::new(job)),
        });
        let (finished, current) = (Vec::new(), ClassifierCounts::new(job));
        Ok(Self { job, metadata, files, page, history: None, finished, current })
    }

    /// Shows the trend since these runs in `report.html`.
    pub fn with_history(self, history: &'a History) -> Self {
        Self { history: Some(history), ..self }
    }

    /// Leaves `report.html` and `counterexamples.csv` as they are, if they are among these names.
    pub fn without(mut self, names: &[&str]) -> Self {
        if let Some(files) = self.files.as_mut().filter(|_| names.contains(&CHANGED_FIELDS)) {
            files.changes = None;
        }
        Self { page: self.page.filter(|_| !names.contains(&PAGE)), ..self }
    }

    /// Leaves `certificates.bin` as it is.
    pub fn without_certificates(mut self) -> Self {
        self.files.iter_mut().for_each(|files| files.certificates = None);
        self
    }

    /// Takes the findings for a row of the data, and a position in the job's classifiers.
    ///
    /// Calls must ascend by classifier and then by sample. A sample that is left out is pending.
    pub fn add(
        &mut self,
        classifier: usize,
        sample: u32,
        findings: &Findings,
    ) -> Result<(), Error> {
        let next = (self.finished.len(), self.current.all.tally.samples as usize);
        let position = (self.job.classifiers.get(classifier))
            .and_then(|entry| match entry.samples.get(next.1) {
                // A search of millions would miss the cache.
                Some(&due) if due == sample => Some(next.1),
                _ => entry.samples.binary_search(&sample).ok(),
            })
            .filter(|&position| (classifier, position) >= next)
            .ok_or(Error::Order { classifier, sample })?;
        self.finish_classifiers(classifier)?;
        self.skip_samples(position)?;
        self.add_next(findings)
    }

    /// Counts the remaining samples as pending, and puts the files in place.
    pub fn finish(mut self) -> Result<Summary, Error> {
        self.finish_classifiers(self.job.classifiers.len())?;
        let Metadata { ref version, question, ref inputs, index_base, .. } = self.metadata;
        let radii = &self.job.radii;
        let tallies = || self.finished.iter().map(|own| &own.all.tally);
        let complete = tallies().all(|tally| !tally.incomplete);
        let spent =
            tallies().try_fold(0, |last, own| Some(own.curve(radii, false).spent()?.max(last)));
        let shown = question.shown_until(radii.len(), spent);
        let classifiers = (self.finished.into_iter().zip(&self.job.classifiers))
            .map(|(own, classifier)| own.summary(classifier, (self.job, &self.metadata), &shown));
        let summary = Summary {
            format: FORMAT,
            complete,
            version: version.clone(),
            proof_version: PROOF_VERSION,
            classifiers: classifiers.collect(),
            radii: shown.iter().map(|&index| radii[index]).collect(),
            tolerance: question.step(),
            property: self.job.property,
            region: RegionSummary::of(self.job, &self.metadata, "eps"),
            skipped_rows: self.metadata.row_labels.skipped.len() as u64,
            table: self.metadata.table.clone(),
            fractions: self.metadata.fractions.clone(),
            features: self.job.data.features(),
            index_base,
            decision: self.metadata.decision.clone(),
            arithmetic: Arithmetic::of(&self.job.classifiers[0].model),
            settings: self.job.settings,
            inputs: inputs.clone(),
            options: self.metadata.options.clone(),
        };
        let none = History::default();
        let history = self.history.unwrap_or(&none);
        let page = self.page.map(|page| match page {
            AnyPage::Verdicts(page) => page.render(&summary, &self.metadata, history),
            AnyPage::Ranges(page) => page.render(&summary, &self.metadata),
        });
        let page = page.transpose()?;
        self.files.map(|files| files.publish(&summary, page)).transpose()?;
        Ok(summary)
    }

    fn add_next(&mut self, findings: &Findings) -> Result<(), Error> {
        let Job { classifiers, data, property, radii, .. } = self.job;
        let classifier = &classifiers[self.finished.len()];
        let number = classifier.samples[self.current.all.tally.samples as usize];
        let predicted = findings.predicted.map(|class| class as usize);
        let name = |class| classifier.model.classes().get(class).map(String::as_str);
        let label = &data.label_names()[data.label(number)];
        let look_up = || classifier.model.class_of(label);
        // A regressor's targets are all different, and none is a class.
        let has_classes = !classifier.model.classes().is_empty();
        let class = has_classes
            .then(|| *self.current.classes.entry(data.label(number)).or_insert_with(look_up));
        let (is_unknown, class) = (class == Some(None), class.flatten());
        let agrees = |output| property.is_correct(&classifier.model, label, output) == Some(true);
        let sample = SampleResult {
            classifier: &classifier.name,
            position: self.finished.len(),
            number,
            id: text_of(&self.metadata.row_labels.ids, number),
            group: text_of(&self.metadata.row_labels.groups, number),
            label,
            predicted: predicted
                .and_then(name)
                .map(Predicted::Class)
                .or(findings.output.map(Predicted::Output)),
            class: if data.has_labels() { class } else { predicted },
            correct: match is_unknown {
                true => Some(false),
                false => {
                    predicted.map(|given| Some(given) == class).or(findings.output.map(agrees))
                }
            },
            answers: Answers::new(findings, radii),
        };
        if predicted.is_some() != matches!(sample.predicted, Some(Predicted::Class(_)))
            || (self.current.all.ranges.is_some()
                && (sample.answers.ranges().filter_map(|answer| answer.range))
                    .flat_map(|range| range.attained.iter().flatten())
                    .any(|attained| attained.point.features() != data.features()))
            || sample
                .answers
                .counterexample()
                .is_some_and(|(_, point)| point.features() != data.features())
        {
            return Err(Error::Mismatch { sample: number });
        }
        self.current.all.tally.unknown_labels += u64::from(is_unknown && data.has_labels());
        self.current.all.add(&sample);
        sample.group.into_iter().for_each(|name| self.current.groups.add(self.job, name, &sample));
        let counts_flips = self.job.region.fields.is_some();
        let is_listed = self.files.as_ref().is_some_and(|files| files.changes.is_some());
        let found = sample.answers.counterexample().filter(|_| counts_flips || is_listed);
        let changes = found.map(|(_, point)| {
            changed_fields(&self.metadata.fields, &data.point(number), &point.to_dense())
        });
        changes.iter().filter(|_| counts_flips).for_each(|own| self.current.flips.add(own));
        let write =
            |files: &mut Files| files.add_sample(&sample, data, &changes.unwrap_or_default());
        let row = self.files.as_mut().map_or(Ok(None), write)?;
        match &mut self.page {
            Some(AnyPage::Verdicts(page)) => page.add(&sample, row),
            Some(AnyPage::Ranges(page)) => page.add(&sample),
            None => {}
        }
        Ok(())
    }

    /// Counts the current classifier's samples before `position` as pending.
    fn skip_samples(&mut self, position: usize) -> Result<(), Error> {
        (self.current.all.tally.samples as usize..position)
            .try_for_each(|_| self.add_next(&Findings::default()))
    }

    /// Finishes the classifiers before `end`.
    fn finish_classifiers(&mut self, end: usize) -> Result<(), Error> {
        for classifier in &self.job.classifiers[self.finished.len()..end] {
            self.skip_samples(classifier.samples.len())?;
            let counts = replace(&mut self.current, ClassifierCounts::new(self.job));
            if let Some(files) = &mut self.files {
                let curve = counts.all.tally.curve(&self.job.radii, self.job.data.has_labels());
                files.add_curve(&classifier.name, &curve)?;
            }
            self.finished.push(counts);
        }
        Ok(())
    }
}
