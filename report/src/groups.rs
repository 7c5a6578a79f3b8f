//! The figures of each group of samples, for `--group-by`.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use svmcert_common::{Job, Property, TextColumn};

use crate::ranges::RangeTally;
use crate::sample::SampleResult;
use crate::tally::Tally;
use crate::{MedianRadii, Metadata, RangeRow, Row};

/// The figures of the samples that share a value of the column. They mean what a classifier's do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "`ClassifierSummary` documents the fields")]
pub struct GroupSummary {
    /// The value, which is empty where it is missing.
    pub name: String,
    pub samples: u64,
    pub correct: Option<u64>,
    pub unpredicted: u64,
    pub median_radius: Option<MedianRadii>,
    pub rows: Vec<Row>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<RangeRow>,
}

impl Metadata {
    /// How many values the column of `--group-by` has.
    pub fn group_count(&self) -> usize {
        let values = self.row_labels.groups.iter().flat_map(|column| &column.values);
        values.collect::<HashSet<_>>().len()
    }
}

/// A row's cell in a column of ids or groups.
pub(crate) fn text_of(column: &Option<TextColumn>, row: u32) -> Option<&str> {
    column.as_ref().map(|own| own.values.get(row as usize).map_or("", String::as_str))
}

/// What has been counted of some samples of one classifier.
#[derive(Debug)]
pub(crate) struct Figures {
    pub tally: Tally,
    /// Their ranges, if the job asks for those.
    pub ranges: Option<RangeTally>,
}

impl Figures {
    pub fn new(job: &Job) -> Self {
        let ranges =
            matches!(job.property, Property::Range(_)).then(|| RangeTally::new(&job.radii));
        Self { tally: Tally::default(), ranges }
    }

    pub fn add(&mut self, sample: &SampleResult<'_, '_>) {
        self.tally.add(&sample.answers, sample.correct);
        self.ranges.iter_mut().for_each(|ranges| ranges.add(sample));
    }

    /// The figures at some positions in the job's radii. Only a radius search has medians.
    pub fn summary(
        &self,
        name: String,
        job: &Job,
        shown: &[usize],
        is_search: bool,
    ) -> GroupSummary {
        let Self { tally, ranges } = self;
        let has_labels = job.data.has_labels() && ranges.is_none();
        let curve = tally.curve(&job.radii, has_labels);
        GroupSummary {
            name,
            samples: tally.samples,
            correct: has_labels.then_some(tally.correct),
            unpredicted: tally.unpredicted,
            median_radius: is_search.then(|| curve.medians()),
            rows: shown.iter().filter(|_| ranges.is_none()).map(|&at| curve.row(at)).collect(),
            ranges: ranges.as_ref().map(RangeTally::rows).unwrap_or_default(),
        }
    }
}

/// The figures of each group that has samples.
#[derive(Debug, Default)]
pub(crate) struct Groups(HashMap<String, Figures>);

impl Groups {
    pub fn add(&mut self, job: &Job, name: &str, sample: &SampleResult<'_, '_>) {
        match self.0.get_mut(name) {
            Some(figures) => figures.add(sample),
            None => self.0.entry(name.to_owned()).or_insert(Figures::new(job)).add(sample),
        }
    }

    /// Numbers by their value, then other names, and last the samples that have none.
    pub fn in_order(self) -> Vec<(String, Figures)> {
        let number = |name: &str| name.parse().ok().filter(|own: &f64| own.is_finite());
        let value = |name: &str| number(name).unwrap_or(f64::INFINITY);
        let mut groups = Vec::from_iter(self.0);
        groups.sort_by(|(a, _), (b, _)| {
            a.is_empty().cmp(&b.is_empty()).then(value(a).total_cmp(&value(b))).then(a.cmp(b))
        });
        groups
    }
}
