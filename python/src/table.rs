//! A table's columns, how they may change, and what names its rows.

use pyo3::prelude::*;
use svmcert_common::{Change, Field, RowLabels, TextColumn, Vary};

use crate::bad_input;

/// A change as the command line's text, or a list of values.
#[derive(FromPyObject, IntoPyObject)]
pub enum GivenChange {
    Text(String),
    Among(Vec<String>),
}

/// Reads a list of `svmcert._fields.StoredField`.
pub fn fields(fields: &Bound<'_, PyAny>) -> PyResult<Vec<Field>> {
    let field = |(name, categories, known, takes_unknown, takes_missing, is_numeric): (
        String,
        _,
        _,
        _,
        _,
        _,
    )| {
        Field { categories, known, takes_unknown, takes_missing, is_numeric, ..Field::number(name) }
    };
    Ok(fields.extract::<Vec<_>>()?.into_iter().map(field).collect())
}

/// Reads pairs of a column's name and its change.
pub fn vary(vary: &Bound<'_, PyAny>) -> PyResult<Vary> {
    let entry = |(name, given): (String, GivenChange)| match given {
        GivenChange::Among(values) => Ok((name, Change::Among(values))),
        GivenChange::Text(text) => match text.parse() {
            Ok(change) => Ok((name, change)),
            Err(expected) => Err(bad_input(format!("vary: {name:?}: {expected}"))),
        },
    };
    vary.extract::<Vec<_>>()?.into_iter().map(entry).collect::<PyResult<_>>().map(Vary)
}

/// Reads the ids and the groups, each a name and its values or None, and the skipped rows.
pub fn row_labels(labels: &Bound<'_, PyAny>) -> PyResult<RowLabels> {
    let (ids, groups, skipped): (Option<_>, Option<_>, _) = labels.extract()?;
    let column = |(name, values)| TextColumn { name, values };
    Ok(RowLabels { ids: ids.map(column), groups: groups.map(column), skipped })
}

/// Splits the text of `--vary` into columns and their changes.
#[pyfunction]
pub fn parse_vary(text: &str) -> PyResult<Vec<(String, GivenChange)>> {
    let Vary(entries) = text.parse().map_err(|expected| bad_input(format!("vary: {expected}")))?;
    let entry = |(name, change)| match change {
        Change::Among(values) => (name, GivenChange::Among(values)),
        _ => (name, GivenChange::Text(change.to_string())),
    };
    Ok(entries.into_iter().map(entry).collect())
}
