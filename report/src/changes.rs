//! The fields that counterexamples change: `counterexamples.csv`, and which are behind most flips.

use serde::{Deserialize, Serialize};
use svmcert_common::{Field, Job, MISSING};

use crate::{Cell, Metadata};

/// Where more features move at once, as an image's do, a list of them tells a reader nothing.
const MAX_MOVING: usize = 256;

/// A feature that differs between a sample and a point of its region.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ChangedField<'a> {
    /// Its position in the sample.
    pub feature: usize,
    /// Its name and categories. [`Field::show`] gives a value's text.
    pub field: &'a Field,
    /// The sample's value.
    pub before: f64,
    /// The point's.
    pub after: f64,
}

/// The fields in which two points differ, in the table's order.
pub fn changed_fields<'a>(
    fields: &'a [Field],
    before: &[f64],
    after: &[f64],
) -> Vec<ChangedField<'a>> {
    let all = fields.iter().zip(before.iter().zip(after)).enumerate();
    all.filter(|(_, (_, (before, after)))| before != after)
        .map(|(feature, (field, (&before, &after)))| ChangedField { feature, field, before, after })
        .collect()
}

impl<'a> ChangedField<'a> {
    /// The values before and after.
    pub(crate) fn cells(&self) -> [Cell<'a>; 2] {
        [self.before, self.after].map(|value| match self.field.categories.get(value as usize) {
            _ if value == MISSING => Cell::Empty,
            Some(name) => Cell::Text(name),
            None => Cell::Value(value),
        })
    }
}

/// Whether a run lists its counterexamples' fields.
pub(crate) fn are_listed(job: &Job, Metadata { fields, .. }: &Metadata) -> bool {
    // A table with no header has its columns' numbers as their names.
    let is_named = |(field, number): (&Field, usize)| {
        field.is_categorical() || !(field.name.is_empty() || field.name == number.to_string())
    };
    let scales = job.region.scale.as_ref();
    let moving = scales.map_or(fields.len(), |all| all.iter().filter(|&&own| own != 0.0).count());
    let is_table = fields.iter().zip(1..).any(is_named) && moving <= MAX_MOVING;
    !fields.is_empty() && (is_table || job.region.fields.is_some())
}

/// How many of one classifier's counterexamples change a field.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldFlips {
    /// Its name.
    pub field: String,
    /// Those that change it.
    pub changed: u64,
    /// Those that change nothing else.
    pub alone: u64,
}

/// One classifier's counts so far.
#[derive(Debug, Default)]
pub(crate) struct FlipTally {
    pub counterexamples: u64,
    /// Those of [`FieldFlips`], for each feature.
    counts: Vec<[u64; 2]>,
}

impl FlipTally {
    pub fn add(&mut self, changes: &[ChangedField<'_>]) {
        self.counterexamples += 1;
        for change in changes {
            self.counts.resize(self.counts.len().max(change.feature + 1), [0; 2]);
            self.counts[change.feature][0] += 1;
            self.counts[change.feature][1] += u64::from(changes.len() == 1);
        }
    }

    /// The fields that were changed, the most frequent first.
    pub fn ranked(self, fields: &[Field]) -> Vec<FieldFlips> {
        let mut counts: Vec<_> =
            self.counts.into_iter().zip(fields).filter(|own| own.0[0] > 0).collect();
        counts.sort_by_key(|own| std::cmp::Reverse(own.0));
        let name = |([changed, alone], field): ([u64; 2], &Field)| FieldFlips {
            field: field.name.clone(),
            changed,
            alone,
        };
        counts.into_iter().map(name).collect()
    }
}
