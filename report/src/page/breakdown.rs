//! A section's figures by group, and the fields behind its counterexamples.

use std::collections::HashMap;

use serde::Serialize;

use super::counts::Counts;
use super::details::{Class, Classes};
use crate::tally::accuracy;
use crate::{ClassifierSummary, FieldFlips, GroupSummary};

const MAX_FIELDS: usize = 12;

/// The groups of some classifiers, pooled, at positions in the summary's radii.
pub(super) fn groups<'a>(
    own: &'a [ClassifierSummary],
    columns: &[usize],
    focus: usize,
) -> Classes<'a> {
    let (mut pooled, mut positions) = (Vec::<Vec<&GroupSummary>>::new(), HashMap::new());
    for group in own.iter().flat_map(|classifier| &classifier.groups) {
        let at = *positions.entry(&group.name).or_insert(pooled.len());
        pooled.resize_with(positions.len(), Vec::new);
        pooled[at].push(group);
    }
    let describe = |parts: Vec<&'a GroupSummary>| {
        let at = |position: usize| Counts::pool(parts.iter().map(|part| part.rows[position]));
        let correct = parts.iter().filter_map(|part| part.correct).sum();
        Class {
            name: Some(parts[0].name.as_str()).filter(|name| !name.is_empty()),
            accuracy: accuracy(
                correct,
                parts.iter().map(|own| own.samples - own.unpredicted).sum(),
            ),
            focus: at(focus),
            columns: columns.iter().copied().map(at).collect(),
        }
    };
    Classes::ranked(pooled.into_iter().map(describe).collect())
}

#[derive(Debug, Serialize)]
pub(super) struct Flips {
    counterexamples: u64,
    /// How many fields they change.
    count: usize,
    /// The most frequent, in that order.
    fields: Vec<FieldFlips>,
}

impl Flips {
    /// Pools some classifiers' counts.
    pub fn of(own: &[ClassifierSummary]) -> Self {
        let (mut fields, mut positions) = (Vec::<FieldFlips>::new(), HashMap::new());
        for flips in own.iter().flat_map(|classifier| &classifier.flips) {
            let at = *positions.entry(&flips.field).or_insert(fields.len());
            match fields.get_mut(at) {
                Some(sum) => {
                    (sum.changed, sum.alone) =
                        (sum.changed + flips.changed, sum.alone + flips.alone)
                }
                None => fields.push(flips.clone()),
            }
        }
        fields.sort_by_key(|own| std::cmp::Reverse((own.changed, own.alone)));
        let count = fields.len();
        fields.truncate(MAX_FIELDS);
        Self { counterexamples: own.iter().map(|own| own.counterexamples).sum(), count, fields }
    }
}
