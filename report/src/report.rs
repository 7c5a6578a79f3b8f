//! Takes a job's findings in order, and tallies and writes them as they come.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{replace, take};
use std::path::Path;

use svmcert_common::{Arithmetic, Findings, Job, PROOF_VERSION, Property};

use crate::files::Files;
use crate::page::{Page, RangePage};
use crate::ranges::RangeTally;
use crate::sample::{Answers, Predicted, SampleResult};
use crate::summary::FORMAT;
use crate::tally::Tally;
use crate::{ClassifierSummary, Error, History, Metadata, RegionSummary, Summary};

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
    /// Which of the job's radii the summary shows.
    shown: Vec<usize>,
    finished: Vec<ClassifierSummary>,
    complete: bool,
    /// The counts of the first classifier that is not finished.
    tally: Tally,
    /// Its ranges, if the job asks for those.
    ranges: Option<RangeTally>,
    /// That classifier's class for each label that it has met.
    classes: BTreeMap<usize, Option<usize>>,
}

impl<'a> Report<'a> {
    /// Starts a report on a valid job. With a folder, which is created if need be, it writes files.
    pub fn new(job: &'a Job, metadata: Metadata, folder: Option<&Path>) -> Result<Self, Error> {
        let create = |folder| Files::create(folder, metadata.question, job);
        let files = folder.map(create).transpose()?;
        let shown = metadata.question.shown_radii(job.radii.len()).collect();
        let (finished, tally, classes) = Default::default();
        let ranges =
            matches!(job.property, Property::Range(_)).then(|| RangeTally::new(&job.radii));
        let page = folder.map(|_| match ranges {
            None => AnyPage::Verdicts(Page::new(job)),
            Some(_) => AnyPage::Ranges(RangePage::new(job)),
        });
        let (history, complete) = (None, true);
        Ok(Self {
            job,
            metadata,
            files,
            page,
            history,
            shown,
            finished,
            complete,
            tally,
            ranges,
            classes,
        })
    }

    /// Shows the trend since these runs in `report.html`.
    pub fn with_history(self, history: &'a History) -> Self {
        Self { history: Some(history), ..self }
    }

    /// Leaves `report.html` as it is.
    pub fn without_page(self) -> Self {
        Self { page: None, ..self }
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
        let next = (self.finished.len(), self.tally.samples as usize);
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
        let summary = Summary {
            format: FORMAT,
            complete: self.complete,
            version: version.clone(),
            proof_version: PROOF_VERSION,
            classifiers: self.finished,
            radii: self.shown.iter().map(|&index| self.job.radii[index]).collect(),
            tolerance: question.step(),
            property: self.job.property,
            region: RegionSummary::of(&self.job.region, self.metadata.units.as_deref()),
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
        let number = classifier.samples[self.tally.samples as usize];
        let predicted = findings.predicted.map(|class| class as usize);
        let name = |class| classifier.model.classes().get(class).map(String::as_str);
        let label = &data.label_names()[data.label(number)];
        let look_up = || classifier.model.class_of(label);
        // A regressor's targets are all different, and none is a class.
        let has_classes = !classifier.model.classes().is_empty();
        let class =
            has_classes.then(|| *self.classes.entry(data.label(number)).or_insert_with(look_up));
        let (is_unknown, class) = (class == Some(None), class.flatten());
        let agrees = |output| property.is_correct(&classifier.model, label, output) == Some(true);
        let sample = SampleResult {
            classifier: &classifier.name,
            position: self.finished.len(),
            number,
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
            || (self.ranges.is_some()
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
        self.tally.unknown_labels += u64::from(is_unknown && data.has_labels());
        self.tally.add(&sample.answers, sample.correct);
        self.ranges.iter_mut().for_each(|ranges| ranges.add(&sample));
        let row = self.files.as_mut().map_or(Ok(None), |files| files.add_sample(&sample, data))?;
        match &mut self.page {
            Some(AnyPage::Verdicts(page)) => page.add(&sample, row),
            Some(AnyPage::Ranges(page)) => page.add(&sample),
            None => {}
        }
        Ok(())
    }

    /// Counts the current classifier's samples before `position` as pending.
    fn skip_samples(&mut self, position: usize) -> Result<(), Error> {
        (self.tally.samples as usize..position)
            .try_for_each(|_| self.add_next(&Findings::default()))
    }

    /// Finishes the classifiers before `end`.
    fn finish_classifiers(&mut self, end: usize) -> Result<(), Error> {
        for classifier in &self.job.classifiers[self.finished.len()..end] {
            self.skip_samples(classifier.samples.len())?;
            let (tally, classes) = (take(&mut self.tally), take(&mut self.classes));
            let ranges =
                self.ranges.as_mut().map(|own| replace(own, RangeTally::new(&self.job.radii)));
            let has_labels = self.job.data.has_labels() && ranges.is_none();
            let curve = tally.curve(&self.job.radii, has_labels);
            if let Some(files) = &mut self.files {
                files.add_curve(&classifier.name, &curve)?;
            }
            let unknown: BTreeSet<usize> = classes
                .iter()
                .filter(|entry| has_labels && entry.1.is_none())
                .map(|entry| *entry.0)
                .collect();
            let examples = unknown.into_iter().take(UNKNOWN_LABEL_EXAMPLES);
            self.complete &= !tally.incomplete;
            self.finished.push(ClassifierSummary {
                name: classifier.name.clone(),
                samples: tally.samples,
                correct: has_labels.then_some(tally.correct),
                unpredicted: tally.unpredicted,
                unknown_labels: if has_labels { tally.unknown_labels } else { 0 },
                unknown_label_examples: examples
                    .map(|label| self.job.data.label_names()[label].clone())
                    .collect(),
                unknown_by_rounding: ranges
                    .as_ref()
                    .map_or(tally.unknown_by_rounding, |own| own.short_by_rounding),
                single_precision: classifier.model.parts().runtime.is_single(),
                median_radius: self.metadata.question.step().map(|_| curve.medians()),
                rows: self
                    .shown
                    .iter()
                    .filter(|_| ranges.is_none())
                    .map(|&index| curve.row(index))
                    .collect(),
                ranges: ranges.as_ref().map(RangeTally::rows).unwrap_or_default(),
                positive_class: classifier
                    .model
                    .classes()
                    .first()
                    .filter(|_| classifier.model.is_regressor())
                    .cloned(),
            });
        }
        Ok(())
    }
}
