//! What a section needs beyond the summary: counts for each class, and the most fragile samples.

use serde::Serialize;
use svmcert_common::StoredPoint;

use super::counts::Counts;
use super::fragile::{Fragile, Shortlist};
use super::group::ClassifierGroup;
use crate::sample::SampleResult;
use crate::tally::{Tally, accuracy};

const MAX_FRAGILE: usize = 10;
const MAX_CLASSES: usize = 100;

#[derive(Debug)]
pub(super) struct Details<'a> {
    /// One for each of the group's classes, and a last one for samples that have none.
    tallies: Vec<Tally>,
    pub fragile: Shortlist<'a, ()>,
    /// With their counterexamples.
    pub examples: Shortlist<'a, StoredPoint>,
}

/// The table of classes, or of groups.
#[derive(Debug, Serialize)]
pub(super) struct Classes<'a> {
    /// How many have samples.
    count: usize,
    /// The weakest, in that order.
    rows: Vec<Class<'a>>,
    /// Whether any cell has samples that are neither proved nor refuted.
    has_band: bool,
}

#[derive(Debug, Serialize)]
pub(super) struct Class<'a> {
    pub name: Option<&'a str>,
    pub accuracy: Option<f64>,
    pub focus: Counts,
    pub columns: Vec<Counts>,
}

impl<'a> Details<'a> {
    pub fn new(group: &ClassifierGroup<'_>, examples: usize) -> Self {
        Self {
            tallies: (0..=group.classes.len()).map(|_| Tally::default()).collect(),
            fragile: Shortlist::new(MAX_FRAGILE, |a, b| a.most_fragile_first(b)),
            examples: Shortlist::new(examples, |a, b| a.correct_first(b)),
        }
    }

    pub fn add(
        &mut self,
        group: &ClassifierGroup<'_>,
        sample: &SampleResult<'a, '_>,
        radii: &[f64],
        row: Option<u64>,
    ) {
        let class = sample.class.map(|own| group.class(sample.position, own));
        let tally = &mut self.tallies[class.unwrap_or(group.classes.len())];
        tally.add(&sample.answers, sample.correct);
        let Some(fragile) = Fragile::of(sample, radii, row) else { return };
        self.fragile.offer(fragile, || ());
        if let Some((_, point)) = sample.answers.counterexample() {
            self.examples.offer(fragile, || point.clone());
        }
    }

    /// The table at some of the job's radii, ranked at `focus`.
    pub fn classes(
        &self,
        group: &ClassifierGroup<'a>,
        radii: &[f64],
        (columns, focus): (&[f64], f64),
    ) -> Classes<'a> {
        let describe = |(class, tally): (usize, &Tally)| {
            let curve = tally.curve(radii, false);
            let at = |eps: f64| Counts::pool([curve.row(radii.partition_point(|&r| r < eps))]);
            Class {
                name: group.classes.get(class).copied(),
                accuracy: accuracy(tally.correct, tally.samples - tally.unpredicted),
                focus: at(focus),
                columns: columns.iter().copied().map(at).collect(),
            }
        };
        let present = self.tallies.iter().enumerate().filter(|(_, tally)| tally.samples > 0);
        // A regressor has no classes.
        let present = present.filter(|_| !group.classes.is_empty());
        Classes::ranked(present.map(describe).collect())
    }
}

impl<'a> Classes<'a> {
    pub fn ranked(mut rows: Vec<Class<'a>>) -> Self {
        let overall = |class: &Class<'_>| class.columns.iter().map(|at| at.proved).sum::<f64>();
        rows.sort_by(|a, b| {
            a.focus.weakest_first(&b.focus).then(overall(a).total_cmp(&overall(b)))
        });
        let count = rows.len();
        rows.truncate(MAX_CLASSES);
        let has_band = rows.iter().flat_map(|row| &row.columns).any(|at| at.proved < at.at_most);
        Self { count, rows, has_band }
    }
}
