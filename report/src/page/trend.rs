//! One group's figures over the latest audits.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::counts::Counts;
use crate::html::{Axis, Chart, Colour, Mark};
use crate::tally::spread;
use crate::{ClassifierSummary, Error, History, Row, Summary};

const THIS_RUN: &str = "this run";
/// The runs in the table under the chart.
const MAX_LISTED: usize = 8;
/// Up to this many runs are marked with dots.
const MAX_DOTS: usize = 31;
/// A date, without its time.
const TICK_CHARACTERS: usize = 10;

/// What the `audits` macro of `parts.html` shows.
#[derive(Debug, Serialize)]
pub struct Trend<'a> {
    measure: &'static str,
    radii: Vec<f64>,
    /// The runs in the chart, without this one.
    earlier: usize,
    svg: String,
    /// Newest first.
    latest: Vec<TrendPoint<'a>>,
    change: Option<Change>,
}

/// Since the last passing run.
#[derive(Debug, Clone, Copy, Serialize)]
struct Change {
    measure: &'static str,
    eps: f64,
    /// Negative for a fall.
    points: f64,
}

#[derive(Debug, Clone, Serialize)]
struct TrendPoint<'a> {
    when: &'a str,
    /// None for this run on a page that is written before its gates are evaluated.
    passed: Option<bool>,
    is_complete: bool,
    /// The inputs, by role, and the options that differ from the run before's.
    changed: BTreeSet<&'a str>,
    /// Certified accuracy, or provable robustness without labels, at each radius that it checked.
    values: Vec<Option<f64>>,
}

impl<'a> Trend<'a> {
    /// The trend of some of the summary's classifiers, pooled, in an audit that has ended.
    pub fn of_audit(
        history: &'a History,
        summary: &'a Summary,
        own: &[ClassifierSummary],
        passed: bool,
    ) -> Result<Option<Self>, Error> {
        let radii = spread(summary.radii.len(), 2).map(|at| summary.radii[at]).collect();
        Self::new(history, (summary, Some(passed)), own, radii)
    }

    /// The same at chosen radii. None if there is no earlier run.
    pub(super) fn new(
        history: &'a History,
        (summary, passed): (&'a Summary, Option<bool>),
        own: &[ClassifierSummary],
        radii: Vec<f64>,
    ) -> Result<Option<Self>, Error> {
        let past = &history.runs[history.runs.len().saturating_sub(History::SHOWN)..];
        if past.is_empty() {
            return Ok(None);
        }
        let names: HashSet<&str> = own.iter().map(|entry| entry.name.as_str()).collect();
        let counterparts = |run: &'a Summary| {
            let is_same = |other: &&ClassifierSummary| {
                names.contains(other.name.as_str())
                    && other.correct.is_some() == own[0].correct.is_some()
            };
            let same: Vec<_> = run.classifiers.iter().filter(is_same).collect();
            (run.complete && same.len() == own.len()).then_some(same)
        };

        let runs = past.iter().map(|run| (run.when.as_str(), Some(run.passed), &run.summary));
        let (mut entries, mut before) = (Vec::new(), None);
        for (when, passed, run) in runs.chain([(THIS_RUN, passed, summary)]) {
            let same = counterparts(run);
            let counts = radii.iter().map(|&eps| pooled(same.as_ref()?, eps));
            let values = counts.map(|at| at.map(|at| at.certified.unwrap_or(at.proved))).collect();
            let changed = before.replace(run).map(|old| differences(old, run)).unwrap_or_default();
            entries.push(TrendPoint { when, passed, is_complete: run.complete, changed, values });
        }
        let baseline =
            past.iter().rfind(|run| run.passed).and_then(|run| counterparts(&run.summary));
        Ok(Some(Self {
            measure: match own[0].correct {
                Some(_) => "Certified accuracy",
                None => "Provable robustness",
            },
            earlier: past.len(),
            svg: chart(&entries, radii.len()).svg()?,
            latest: entries.iter().rev().take(MAX_LISTED).cloned().collect(),
            change: baseline.zip(counterparts(summary)).and_then(|(old, new)| change(&old, &new)),
            radii,
        }))
    }
}

fn pooled(classifiers: &[&ClassifierSummary], eps: f64) -> Option<Counts> {
    let row = |classifier: &&ClassifierSummary| {
        let position = classifier.rows.binary_search_by(|row| row.eps.total_cmp(&eps));
        position.ok().map(|position| classifier.rows[position])
    };
    classifiers.iter().map(row).collect::<Option<Vec<_>>>().map(Counts::pool)
}

fn differences<'a>(old: &Summary, new: &'a Summary) -> BTreeSet<&'a str> {
    let known: HashSet<_> = old.inputs.iter().map(|input| &input.blake3).collect();
    let changed = new.inputs.iter().filter(|input| !known.contains(&input.blake3));
    let options = [
        ("region", old.region != new.region),
        ("property", old.property != new.property),
        ("effort", old.settings != new.settings),
        ("proofs", old.proof_version != new.proof_version),
    ];
    let options = options.into_iter().filter_map(|(name, differs)| differs.then_some(name));
    changed.map(|input| input.role.as_str()).chain(options).collect()
}

/// The largest fall, or else the largest rise. Certified accuracy comes first, but no rise in it
/// hides a fall in provable robustness, which can fail the audit too.
fn change(old: &[&ClassifierSummary], new: &[&ClassifierSummary]) -> Option<Change> {
    let extremes = |measure, value: fn(Counts) -> Option<f64>| {
        let gain = |&Row { eps, .. }: &Row| {
            let points = value(pooled(new, eps)?)? - value(pooled(old, eps)?)?;
            Some(Change { measure, eps, points })
        };
        let gains = || new[0].rows.iter().filter_map(gain);
        let by_points = |a: &Change, b: &Change| a.points.total_cmp(&b.points);
        (gains().min_by(by_points).filter(|least| least.points < 0.0), gains().max_by(by_points))
    };
    let accuracy = extremes("certified accuracy", |counts| counts.certified);
    let robustness = extremes("provable robustness", |counts| Some(counts.proved));
    accuracy.0.or(robustness.0).or(accuracy.1).or(robustness.1)
}

fn chart(entries: &[TrendPoint<'_>], lines: usize) -> Chart {
    let mut marks = Vec::new();
    for (line, colour) in (0..lines).zip(Colour::SERIES) {
        let points = |wanted: fn(&TrendPoint<'_>) -> bool| -> Vec<(f64, f64)> {
            let chosen = entries.iter().enumerate().filter(|(_, entry)| wanted(entry));
            chosen.filter_map(|(at, entry)| Some((at as f64, entry.values[line]?))).collect()
        };
        let all = points(|_| true);
        let dots = if all.len() <= MAX_DOTS { all.clone() } else { points(|e| e.when == THIS_RUN) };
        marks.extend([Mark::Line(colour, all), Mark::Dots(colour, dots)]);
        marks.push(Mark::Rings(Colour::BAD, points(|entry| entry.passed == Some(false))));
    }
    let values = || entries.iter().flat_map(|entry| entry.values.iter().flatten().copied());
    let low = (values().reduce(f64::min).unwrap_or(0.0) - 2.0).floor().max(0.0);
    let high = (values().reduce(f64::max).unwrap_or(100.0) + 2.0).ceil().min(100.0);
    let tick = |at: usize| (at as f64, entries[at].when.chars().take(TICK_CHARACTERS).collect());
    let ticks = spread(entries.len(), 2).map(tick).collect();
    let x = Axis::labelled("", 0.0..(entries.len() - 1) as f64, ticks);
    Chart { size: Chart::LARGE, x, y: Axis::linear("", low..high, 6, "%"), marks }
}
