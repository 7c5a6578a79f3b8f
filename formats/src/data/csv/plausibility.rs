//! Refuses a table that parses, but whose values show that it was probably misread.

use std::collections::HashSet;

use super::columns::ColumnRoles;
use super::preamble::{Preamble, counts_up};
use crate::requirements::{ModelRequirements, is_label_heading};
use crate::samples::Samples;
use crate::{Cause, Error, ReadOptions, number};

/// Fewer rows than this may count upward by chance.
const ROWS_OF_AN_INDEX: usize = 3;

/// Checks that no sample was skipped as a title, and that no header was taken for a sample.
pub(super) fn check_start(
    samples: &Samples,
    preamble: &Preamble,
    columns: &ColumnRoles,
    required: &ModelRequirements<'_>,
) -> Result<(), Error> {
    // A sample whose values are all missing looks like a title.
    let is_label = |cell: &String| {
        !cell.is_empty() && (required.is_class(cell) || samples.label_names.contains(cell))
    };
    let is_sample =
        |cells: &[String]| columns.label.and_then(|c| cells.get(c)).is_some_and(is_label);
    if let Some(title) = preamble.titles.iter().find(|t| !t.is_numbered && is_sample(&t.cells)) {
        return Err(Cause::HeaderOrSample.at(title.line));
    }
    // A data frame with unnamed columns has the header 0, 1, 2, ….
    let (label, mut first) = (samples.label(0), vec![0.0; columns.features.len()]);
    samples.rows.row(0).for_each(|(column, value)| first[column] = value);
    let is_unknown_label =
        !required.is_class(label) && !samples.labels[1..].contains(&samples.labels[0]);
    let is_number_zero = first.len() > 2 && (label == "0" || (label.is_empty() && first[0] == 0.0));
    let is_explicit = preamble.shape.is_some() || columns.headings.is_some();
    // Columns may be named by numbers, such as wavelengths.
    let mut names = required.named.iter().filter_map(|model| model.feature_names());
    let is_named = names
        .any(|names| names.iter().all(|name| name.parse().is_ok_and(|x: f64| first.contains(&x))))
        || (is_unknown_label && is_label_heading(label));
    if !is_explicit
        && (is_named || (counts_up(first.into_iter()) && (is_unknown_label || is_number_zero)))
    {
        return Err(Cause::HeaderOrSample.at(samples.lines[0]));
    }
    Ok(())
}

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
    if !columns.is_assumed {
        return Ok(());
    }
    let value = |label: &str| number::any(label.replace(',', ".").as_bytes());
    let has_unknown = !samples.label_names.iter().all(|label| required.is_class(label));
    if has_unknown && is_index(&|row| value(samples.label(row)).unwrap_or(f64::NAN)) {
        return Err(Cause::IndexColumn);
    }
    let is_measured = |label: &String| {
        value(label).is_some_and(|x| x.fract().abs() > 0.0) && !required.is_class(label)
    };
    // An image's first pixel is always zero, and the model may not show that it is missing.
    let may_be_a_feature =
        !required.is_exact && samples.label_names.iter().all(|l| value(l) == Some(0.0));
    // The last column may be the labels, if it holds only classes and as many as the first does.
    let last_classes = rows.clone().map(|row| {
        let last = samples.rows.last(row).filter(|entry| entry.0 + 1 == features);
        required.numbers.iter().position(|&class| class == last.map_or(0.0, |entry| entry.1))
    });
    let last_classes = last_classes.collect::<Option<HashSet<_>>>().map_or(0, |found| found.len());
    let last_fits = last_classes > 1 && (has_unknown || last_classes >= samples.label_names.len());
    if samples.label_names.iter().any(is_measured) || may_be_a_feature || last_fits {
        return Err(Cause::LabelColumn);
    }
    Ok(())
}
