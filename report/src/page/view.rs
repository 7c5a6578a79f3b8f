//! Everything that the templates show.

use serde::Serialize;
use svmcert_common::{Field, Property};

use super::breakdown::{self, Flips};
use super::counts::Counts;
use super::curve::{self, Drawing, MAX_THUMBNAILS, Thumbnail};
use super::details::{Classes, Details};
use super::examples::{Example, ExampleBuilder};
use super::fragile::Fragile;
use super::group::ClassifierGroup;
use super::inputs::{InputsView, MAX_MODELS};
use super::pairs::Pairs;
use super::shown_radii::ShownRadii;
use super::trend::Trend;
use super::{Page, Unfinished};
use crate::html::{Chart, Colour, ImageShape};
use crate::sample::Predicted;
use crate::tally::accuracy;
use crate::{
    ClassifierSummary, Error, History, MedianRadii, Metadata, Summary, changes, file_names, number,
};

/// The radii in a table of classes.
const CLASS_COLUMNS: usize = 5;

#[derive(Debug, Serialize)]
pub(super) struct View<'a> {
    is_complete: bool,
    gaps: &'a Unfinished,
    rounding_advice: Vec<String>,
    has_labels: bool,
    /// The headline's radius.
    focus: f64,
    /// The radii in a table of classes.
    columns: Vec<f64>,
    groups: usize,
    /// The lowest and the highest provable robustness of a group.
    extremes: [Overview<'a>; 2],
    overview: Vec<Overview<'a>>,
    sections: Vec<Section<'a>>,
    /// The curves of the groups after those.
    curves: Vec<Thumbnail>,
    counterexamples_file: &'static str,
    /// Whether `counterexamples.csv` has them too.
    lists_fields: bool,
    /// Where an output must stay, and how it agrees with a target. The first is None for a label.
    claim: Option<String>,
    agreement: String,
    #[serde(flatten)]
    inputs: InputsView<'a>,
}

/// A group's main figures.
#[derive(Debug, Clone, Serialize)]
struct Overview<'a> {
    name: &'a str,
    focus: Counts,
    /// Of the samples that have been predicted, if any has.
    accuracy: Option<f64>,
    unpredicted: u64,
    unknown_labels: u64,
    median: Option<MedianRadii>,
}

#[derive(Debug, Serialize)]
struct Section<'a> {
    rows: Vec<Counts>,
    curve: Option<Drawing>,
    trend: Option<Trend<'a>>,
    pairs: Option<Pairs<'a>>,
    classes: Classes<'a>,
    groups: Classes<'a>,
    flips: Flips,
    /// Each with its id and, among pairs, the other class of its classifier.
    fragile: Vec<(Fragile<'a>, Option<&'a str>, Option<&'a str>)>,
    examples: Vec<Example<'a>>,
}

/// What the sections are made from.
struct Sources<'a> {
    summary: &'a Summary,
    history: &'a History,
    shown: ShownRadii,
    builder: ExampleBuilder<'a>,
    /// The curves that each group's pairs may have.
    pair_curves: usize,
}

impl<'a> View<'a> {
    pub fn new(
        Page { job, groups, details, gaps, .. }: &'a Page<'a>,
        summary: &'a Summary,
        metadata: &'a Metadata,
        history: &'a History,
    ) -> Result<Self, Error> {
        let is_table =
            job.region.fields.is_some() || metadata.fields.iter().any(Field::is_categorical);
        let shape = ImageShape::of(&job.data, &metadata.sample_axes).filter(|_| !is_table);
        let with_pairs = groups[..details.len()].iter().filter(|of| !of.pairs.is_empty()).count();
        let sources = Sources {
            summary,
            history,
            shown: ShownRadii::of(summary),
            builder: ExampleBuilder { job, metadata, shape },
            pair_curves: MAX_THUMBNAILS / with_pairs.max(1),
        };
        let sections = groups.iter().zip(details).map(|(of, kept)| sources.section(of, kept));
        let curves = groups[details.len()..].iter().take(MAX_THUMBNAILS).filter_map(|group| {
            Thumbnail::new(group.name.to_owned(), sources.classifiers(group)).transpose()
        });
        let mut overview: Vec<_> = groups.iter().map(|of| sources.overview(of)).collect();
        let mut ranked: Vec<_> = overview.iter().collect();
        ranked.sort_by(|a, b| a.focus.weakest_first(&b.focus));
        let best = ranked.iter().rposition(|entry| entry.focus.samples > 0).unwrap_or(0);
        let extremes = [ranked[0].clone(), ranked[best].clone()];
        overview.truncate(MAX_MODELS);

        let (claim, agreement) = match job.property {
            Property::Label | Property::Range(_) => (None, "right".to_owned()),
            Property::Threshold(limit) => (
                Some(format!("on its side of {}", number(limit))),
                "on the label's side".to_owned(),
            ),
            Property::Within(amount) => {
                (Some(format!("to within {amount}")), format!("within {amount} of the target"))
            }
        };
        let (columns, focus) = sources.columns(CLASS_COLUMNS);
        Ok(Self {
            is_complete: summary.complete,
            gaps,
            rounding_advice: summary.rounding_advice(),
            has_labels: job.data.has_labels(),
            focus,
            columns,
            groups: groups.len(),
            extremes,
            overview,
            sections: sections.collect::<Result<_, _>>()?,
            curves: curves.collect::<Result<_, _>>()?,
            counterexamples_file: file_names::counterexamples(&job.data),
            lists_fields: changes::are_listed(job, metadata),
            claim,
            agreement,
            inputs: InputsView::new(job, summary, metadata, shape),
        })
    }
}

impl<'a> Sources<'a> {
    fn classifiers(&self, group: &ClassifierGroup<'_>) -> &'a [ClassifierSummary] {
        &self.summary.classifiers[group.classifiers.clone()]
    }

    /// At most `count` radii, and the headline's, which is one of them.
    fn columns(&self, count: usize) -> (Vec<f64>, f64) {
        let eps = |position: usize| self.summary.radii[position];
        (self.shown.columns(count).into_iter().map(eps).collect(), eps(self.shown.focus))
    }

    fn overview(&self, group: &ClassifierGroup<'a>) -> Overview<'a> {
        let own = self.classifiers(group);
        let focus = Counts::at(own, self.shown.focus);
        let correct = own.iter().filter_map(|entry| entry.correct).sum();
        let unpredicted = own.iter().map(|entry| entry.unpredicted).sum();
        Overview {
            name: group.name,
            focus,
            accuracy: accuracy(correct, focus.samples - unpredicted),
            unpredicted,
            unknown_labels: own.iter().map(|entry| entry.unknown_labels).sum(),
            median: own[0].median_radius.filter(|_| own.len() == 1),
        }
    }

    fn section(
        &self,
        group: &ClassifierGroup<'a>,
        details: &Details<'a>,
    ) -> Result<Section<'a>, Error> {
        let (own, job) = (self.classifiers(group), self.builder.job);
        let (has_pairs, (columns, focus)) = (own.len() > 1, self.columns(CLASS_COLUMNS));
        let pairs = || Pairs::new(group, own, self.shown.focus, self.pair_curves);
        let with_rival = |(fragile, ()): &(Fragile<'a>, ())| {
            let classes = job.classifiers[fragile.classifier].model.classes().iter();
            let rival = classes
                .map(String::as_str)
                .find(|&class| Predicted::Class(class) != fragile.predicted);
            (*fragile, self.builder.id(fragile), rival.filter(|_| has_pairs))
        };
        Ok(Section {
            rows: self.shown.rows.iter().map(|&position| Counts::at(own, position)).collect(),
            curve: curve::draw(own, Chart::LARGE)?,
            trend: Trend::new(
                self.history,
                (self.summary, None),
                own,
                self.columns(Colour::SERIES.len()).0,
            )?,
            pairs: has_pairs.then(pairs).transpose()?,
            classes: details.classes(group, &job.radii, (&columns, focus)),
            groups: breakdown::groups(own, &self.shown.columns(CLASS_COLUMNS), self.shown.focus),
            flips: Flips::of(own),
            fragile: details.fragile.entries.iter().map(with_rival).collect(),
            examples: self.builder.examples(&details.examples.entries)?,
        })
    }
}
