//! The page of a run of `bounds`: the ranges against the predictions, and the widest.

use serde::Serialize;
use svmcert_common::Job;

use super::inputs::InputsView;
use super::{INCOMPLETE, INPUTS, MAX_SECTIONS, Unfinished};
use crate::html::{self, Axis, Chart, Colour, Mark};
use crate::sample::{Predicted, SampleResult};
use crate::tally::spread;
use crate::{ClassifierSummary, Error, Metadata, RangeRow, Summary, file_names};

/// About how many samples the charts have in all, besides the widest.
const MAX_PLOTTED: usize = 300;
const MAX_WIDEST: usize = 10;
const MAX_GROUPS: usize = 100;
/// The radii in a chart, and in a table.
const CHARTED_RADII: usize = 3;
const LISTED_RADII: usize = 11;

/// A page under way.
#[derive(Debug)]
pub(crate) struct RangePage<'a> {
    job: &'a Job,
    /// The positions of the charts' radii. The last is the largest.
    charted: Vec<usize>,
    /// One for each of the first models.
    kept: Vec<KeptSamples>,
    gaps: Unfinished,
}

#[derive(Debug, Default)]
struct KeptSamples {
    seen: usize,
    /// Evenly spaced.
    plotted: Vec<Sample>,
    /// The widest first.
    widest: Vec<Sample>,
}

/// A sample at the largest radius.
#[derive(Debug, Clone, Serialize)]
struct Sample {
    sample: u32,
    id: Option<String>,
    prediction: f64,
    width: f64,
    /// `lower`, `least`, `greatest` and `upper`.
    ends: [Option<f64>; 4],
    reason: Option<String>,
    /// The proved range at each of the charts' radii.
    #[serde(skip)]
    proved: Vec<Option<[f64; 2]>>,
}

#[derive(Debug, Serialize)]
struct View<'a> {
    is_complete: bool,
    gaps: &'a Unfinished,
    rounding_advice: Vec<String>,
    models: usize,
    charted: Vec<f64>,
    sections: Vec<Section<'a>>,
    points_file: &'static str,
    #[serde(flatten)]
    inputs: InputsView<'a>,
}

#[derive(Debug, Serialize)]
struct Section<'a> {
    name: &'a str,
    positive_class: Option<&'a str>,
    samples: u64,
    rows: Vec<RangeRow>,
    svg: Option<String>,
    plotted: usize,
    widest: &'a [Sample],
    group_count: usize,
    /// Each one's name, samples and figures at the largest radius. The widest come first.
    groups: Vec<(&'a str, u64, RangeRow)>,
}

impl<'a> RangePage<'a> {
    pub fn new(job: &'a Job) -> Self {
        let kept =
            job.classifiers.iter().take(MAX_SECTIONS).map(|_| KeptSamples::default()).collect();
        let charted = spread(job.radii.len(), CHARTED_RADII - 1).collect();
        Self { job, charted, kept, gaps: Unfinished::default() }
    }

    pub fn add(&mut self, sample: &SampleResult<'_, '_>) {
        self.gaps.add(sample);
        let samples = self.job.classifiers[sample.position].samples.len();
        let stride = (samples * self.kept.len()).div_ceil(MAX_PLOTTED);
        let Some(kept) = self.kept.get_mut(sample.position) else { return };
        let is_plotted = kept.seen % stride == 0;
        kept.seen += 1;
        let (Some(Predicted::Output(prediction)), Some(last)) =
            (sample.predicted, sample.answers.ranges().last())
        else {
            return;
        };
        let Some(width) = last.range.map(|range| range.width()) else { return };
        let place = kept.widest.partition_point(|other| other.width >= width);
        if !is_plotted && place == MAX_WIDEST {
            return;
        }
        let charted =
            sample.answers.ranges().enumerate().filter(|(at, _)| self.charted.contains(at));
        let proved = charted.map(|(_, answer)| answer.range.map(|range| range.proved)).collect();
        let (ends, reason) = (last.values(), last.reason.map(String::from));
        let own = Sample {
            sample: sample.number,
            id: sample.id.map(String::from),
            prediction,
            width,
            ends,
            reason,
            proved,
        };
        kept.plotted.extend(is_plotted.then(|| own.clone()));
        kept.widest.insert(place, own);
        kept.widest.truncate(MAX_WIDEST);
    }

    pub fn render(&self, summary: &Summary, metadata: &Metadata) -> Result<String, Error> {
        let sections =
            self.kept.iter().zip(&summary.classifiers).map(|(kept, own)| kept.section(own));
        let view = View {
            is_complete: summary.complete,
            gaps: &self.gaps,
            rounding_advice: summary.rounding_advice(),
            models: summary.classifiers.len(),
            charted: self.charted.iter().map(|&at| self.job.radii[at]).collect(),
            sections: sections.collect::<Result<_, _>>()?,
            points_file: file_names::points(metadata.question, &self.job.data),
            inputs: InputsView::new(self.job, summary, metadata, None),
        };
        let page = ("ranges.html", include_str!("../../templates/ranges.html"));
        html::render_page(&[page, INCOMPLETE, INPUTS], view)
    }
}

impl KeptSamples {
    fn section<'a>(&'a self, own: &'a ClassifierSummary) -> Result<Section<'a>, Error> {
        let is_new = |wide: &&Sample| self.plotted.iter().all(|other| other.sample != wide.sample);
        let plotted: Vec<_> =
            self.plotted.iter().chain(self.widest.iter().filter(is_new)).collect();
        let mut groups: Vec<_> = (own.groups.iter())
            .filter_map(|group| Some((group.name.as_str(), group.samples, *group.ranges.last()?)))
            .collect();
        let width = |row: &RangeRow| row.mean_width.unwrap_or(f64::INFINITY);
        groups.sort_by(|a, b| width(&b.2).total_cmp(&width(&a.2)));
        groups.truncate(MAX_GROUPS);
        Ok(Section {
            group_count: own.groups.len(),
            groups,
            name: &own.name,
            positive_class: own.positive_class.as_deref(),
            samples: own.samples,
            rows: spread(own.ranges.len(), LISTED_RADII - 1).map(|at| own.ranges[at]).collect(),
            svg: chart(&plotted).map(Chart::svg).transpose()?,
            plotted: plotted.len(),
            widest: &self.widest,
        })
    }
}

/// None if no range is finite.
fn chart(samples: &[&Sample]) -> Option<Chart> {
    let mut lines = Vec::new();
    // The widest lie behind.
    for (at, colour) in Colour::SERIES.into_iter().enumerate().rev() {
        let line = |own: &&Sample| {
            let ends =
                own.proved.get(at).copied()??.map(|end| (own.prediction, end - own.prediction));
            ends.iter().all(|end| end.1.is_finite()).then_some((colour, ends))
        };
        lines.extend(samples.iter().filter_map(line));
    }
    let axis = |title, value: fn(&(f64, f64)) -> f64| {
        let values = || lines.iter().flat_map(|line| &line.1).map(value);
        let (low, high) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
        let room = 0.03 * if high > low { high - low } else { high.abs().max(1.0) };
        Some(Axis::linear(title, low - room..high + room, 6, ""))
    };
    let (x, y) = (axis("prediction", |at| at.0)?, axis("proved change", |at| at.1)?);
    let marks = lines.into_iter().map(|(colour, ends)| Mark::Line(colour, ends.into())).collect();
    Some(Chart { size: Chart::LARGE, x, y, marks })
}
