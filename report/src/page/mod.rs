//! `report.html`. What it keeps of the samples, and what it shows, is capped whatever the job.

mod breakdown;
mod counts;
mod curve;
mod details;
mod examples;
mod fragile;
mod group;
mod inputs;
mod pairs;
mod ranges;
mod shown_radii;
mod trend;
mod view;

use serde::Serialize;
use svmcert_common::{Job, Verdict};

use crate::html::{self, Template};
use crate::sample::SampleResult;
use crate::{Error, History, Metadata, Summary};
use details::Details;
use group::ClassifierGroup;
pub(crate) use ranges::RangePage;
pub(crate) use shown_radii::ShownRadii;
pub use trend::Trend;

/// The groups that get a section.
const MAX_SECTIONS: usize = 20;
/// The counterexamples in each section, if there are few sections, and about how many in all.
const EXAMPLES: (usize, usize) = (6, 40);

const INCOMPLETE: Template = ("incomplete.html", include_str!("../../templates/incomplete.html"));
const INPUTS: Template = ("inputs.html", include_str!("../../templates/inputs.html"));
const TEMPLATES: [Template; 6] = [
    ("report.html", include_str!("../../templates/report.html")),
    ("headline.html", include_str!("../../templates/headline.html")),
    ("figures.html", include_str!("../../templates/figures.html")),
    ("samples.html", include_str!("../../templates/samples.html")),
    INCOMPLETE,
    INPUTS,
];

/// A page under way.
#[derive(Debug)]
pub(crate) struct Page<'a> {
    job: &'a Job,
    groups: Vec<ClassifierGroup<'a>>,
    /// One for each of the first groups.
    details: Vec<Details<'a>>,
    /// The group whose samples are arriving.
    current: usize,
    gaps: Unfinished,
}

/// Why a run is incomplete, in samples of classifiers.
#[derive(Debug, Default, Serialize)]
struct Unfinished {
    samples: u64,
    unfinished: u64,
    failed: u64,
    first_cause: Option<String>,
}

impl<'a> Page<'a> {
    pub fn new(job: &'a Job) -> Self {
        let groups = ClassifierGroup::all(&job.classifiers);
        let sections = groups.len().min(MAX_SECTIONS);
        let examples = (EXAMPLES.1 / sections.max(1)).min(EXAMPLES.0);
        let details = groups[..sections].iter().map(|of| Details::new(of, examples)).collect();
        Self { job, groups, details, current: 0, gaps: Unfinished::default() }
    }

    /// Takes the next sample, and the row of its counterexample.
    pub fn add(&mut self, sample: &SampleResult<'a, '_>, row: Option<u64>) {
        self.gaps.add(sample);
        while self.groups[self.current].classifiers.end <= sample.position {
            self.current += 1;
        }
        if let Some(details) = self.details.get_mut(self.current) {
            details.add(&self.groups[self.current], sample, &self.job.radii, row);
        }
    }

    pub fn render(
        &self,
        summary: &Summary,
        metadata: &Metadata,
        history: &History,
    ) -> Result<String, Error> {
        html::render_page(&TEMPLATES, view::View::new(self, summary, metadata, history)?)
    }
}

impl Unfinished {
    fn add(&mut self, sample: &SampleResult<'_, '_>) {
        let mut verdicts =
            (sample.answers.runs.iter().chain(sample.answers.on_target.iter().flatten()))
                .map(|run| run.verdict());
        self.samples += 1;
        self.unfinished += u64::from(verdicts.clone().any(|verdict| verdict.is_none()));
        if let Some(Some(Verdict::Error(cause))) =
            verdicts.find(|v| matches!(v, Some(Verdict::Error(_))))
        {
            self.failed += 1;
            self.first_cause.get_or_insert_with(|| cause.clone());
        }
    }
}
