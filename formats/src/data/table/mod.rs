//! What CSV, ARFF, Parquet and xlsx share: which column is which, and how cells become samples.
//!
//! A format's reader gives [`ColumnRoles::choose`] its headings and some rows, passes every row to
//! a [`RowReader`], and ends with [`finish`].

mod columns;
mod decimal;
mod labels;
mod plausibility;
mod preview;
mod reader;

use svmcert_common::{RowLabels, TextColumn};

pub(crate) use columns::{ColumnRoles, Kind};
pub(crate) use decimal::DecimalMarks;
pub(crate) use plausibility::counts_up;
pub(crate) use preview::{Cells, End, Heading};
pub(crate) use reader::RowReader;

use crate::categories::{NULL, Spelling};
use crate::cell::is_missing;
use crate::requirements::ModelRequirements;
use crate::rows::Layout;
use crate::samples::{ColumnType, RawData, Samples, TableColumns};
use crate::{Cause, Error, ReadOptions};

/// Checks the choice of columns against every row.
pub(crate) fn finish(
    RowReader { columns, mut samples, marks }: RowReader<'_>,
    spelling: Spelling,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    marks.check()?;
    let line = samples.lines.first().copied();
    plausibility::check_columns(&samples, columns, options, required)
        .map_err(|cause| Error { line, ..cause.into() })?;
    settle_labels(&mut samples, columns, options, required)?;

    let ColumnRoles { heading, roles, types, features, .. } = columns;
    let text_column = |column: usize| {
        let text = &samples.texts[roles[column].text.expect("ids and groups are kept as text")];
        let value = |row| match text.get(row) {
            NULL => String::new(),
            own if spelling == Spelling::Text => own.to_owned(),
            // A column of categories has kept its spaces.
            own => own.trim_ascii().to_owned(),
        };
        let name = heading.name(column).filter(|name| !name.is_empty());
        TextColumn {
            name: name.map_or_else(|| format!("column {}", column + 1), str::to_owned),
            values: (0..text.codes.len()).map(value).collect(),
        }
    };
    let (ids, groups) = (columns.id.map(text_column), columns.group.map(text_column));
    let categories = roles.iter().filter_map(|role| match (role.feature?, role.text?) {
        ((feature, Kind::Category), at) => Some((feature, std::mem::take(&mut samples.texts[at]))),
        _ => None,
    });
    let categories = categories.collect();
    let is_single = |(role, own): (&columns::Role, &ColumnType)| {
        matches!((role.feature, own), (Some((_, Kind::Number)), ColumnType::Float32))
    };
    let table = TableColumns {
        positions: features.clone(),
        types: features.iter().map(|&column| types[column]).collect(),
        categories,
        spelling,
        warning: None,
        row_labels: RowLabels { ids, groups, ..RowLabels::default() },
        likely_id: plausibility::likely_id(&samples, columns, required),
    };
    Ok(RawData {
        names: heading.names.as_ref().map(|all| features.iter().map(|&c| all[c].clone()).collect()),
        float_bits: roles.iter().zip(types).any(is_single).then_some(32),
        table: Some(table),
        ..RawData::new(samples, Layout::Dense(features.len()))
    })
}

/// Empties the missing labels, and matches booleans to the classes 1 and 0. Only rows that are to
/// be skipped may lack a label that others have.
fn settle_labels(
    samples: &mut Samples,
    columns: &ColumnRoles,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<(), Error> {
    let Some(column) = columns.label.filter(|_| options.labels.is_none()) else { return Ok(()) };
    let is_gap = |label: &str| is_missing(label.as_bytes()) && !required.is_named_class(label);
    // Beside other labels, `NA` or `None` may be a class that the model does not know.
    let has_gaps = options.skip_incomplete
        || required.has_targets
        || samples.labels.names.iter().all(|label| is_gap(label));
    samples.labels.rename(|label| match required.class_of_boolean(label) {
        Some(class) => class,
        _ if has_gaps && is_gap(label) => "",
        _ => label,
    })?;
    let names = &samples.labels.names;
    match names.iter().position(String::is_empty) {
        Some(empty) if names.len() > 1 && !options.skip_incomplete => {
            let line = samples.lines[samples.labels.first_row(empty)];
            Err(columns.heading.in_column(column, Cause::MissingLabel).at(line))
        }
        _ => Ok(()),
    }
}
