//! Refuses a table that parses, but whose values show that it was probably misread.

use std::collections::HashSet;

use super::columns::ColumnRoles;
use crate::requirements::ModelRequirements;
use crate::samples::Samples;
use crate::{Cause, ReadOptions, number};

/// Fewer rows than this may count upward by chance.
const ROWS_OF_AN_INDEX: usize = 3;
/// How many rows show whether a column holds ids.
const ROWS_OF_IDS: usize = 200;

/// Checks the choice of columns against every row.
pub(super) fn check_columns(
    samples: &Samples,
    columns: &ColumnRoles,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<(), Cause> {
    let (rows, features) = (0..samples.rows.len(), columns.features.len());
    let is_index = |value: &dyn Fn(usize) -> f64| {
        rows.len() >= ROWS_OF_AN_INDEX && counts_up(rows.clone().map(value))
    };
    let may_be_spare = features > required.features
        && options.ignore_columns.is_empty()
        && required.named.is_empty();
    if may_be_spare && columns.features[0] == 0 && is_index(&|row| samples.rows.get(row, 0)) {
        return Err(Cause::IndexColumn);
    }
    let Some(label) = columns.label.filter(|_| columns.is_guessed) else { return Ok(()) };
    let (labels, is_first) = (&samples.labels.names, label < columns.features[0]);
    let value = |label: &str| number::with_either_mark(label.as_bytes());
    // An image's corners are always zero, and the model may not show that one is missing.
    if !required.is_exact && labels.iter().all(|label| value(label) == Some(0.0)) {
        return Err(Cause::LabelColumn);
    }
    let has_unknown = !labels.iter().all(|label| required.is_class(label));
    if is_first && has_unknown && is_index(&|row| value(samples.label(row)).unwrap_or(f64::NAN)) {
        return Err(Cause::IndexColumn);
    }
    let is_measured = |label: &String| {
        value(label).is_some_and(|x| x.fract().abs() > 0.0) && !required.is_class(label)
    };
    // The last column may be the labels, if it holds only classes and as many as the first does.
    let last_classes = rows.clone().map(|row| {
        let last = samples.rows.last(row).filter(|entry| entry.0 + 1 == features);
        required.numbers.iter().position(|&class| class == last.map_or(0.0, |entry| entry.1))
    });
    let last_classes = last_classes.collect::<Option<HashSet<_>>>().map_or(0, |found| found.len());
    let last_fits = last_classes > 1 && (has_unknown || last_classes >= labels.len());
    if labels.iter().any(is_measured) || (is_first && last_fits) {
        return Err(Cause::LabelColumn);
    }
    Ok(())
}

/// The first feature as an option would name it, if there is one too many and it holds whole numbers
/// that seldom repeat.
pub(super) fn likely_id(
    samples: &Samples,
    columns: &ColumnRoles,
    required: &ModelRequirements<'_>,
) -> Option<String> {
    let rows = samples.rows.len().min(ROWS_OF_IDS);
    let whole = |row| Some(samples.rows.get(row, 0)).filter(|x| x.fract() == 0.0).map(f64::to_bits);
    let is_spare = columns.features.len() > required.features;
    let ids: HashSet<u64> = is_spare.then(|| (0..rows).map(whole).collect::<Option<_>>())??;
    (10 * ids.len() >= 9 * rows).then(|| columns.heading.argument(columns.features[0]))
}

/// Whether the values are 0, 1, … or 1, 2, …, and at least two.
pub(crate) fn counts_up(mut values: impl ExactSizeIterator<Item = f64>) -> bool {
    values.len() > 1
        && values.next().filter(|&first| first == 0.0 || first == 1.0).is_some_and(|first| {
            values.zip(1..).all(|(value, step)| value == first + f64::from(step))
        })
}
