//! A weight for each training row: an array, or a table of one column.

use std::path::Path;

use super::{Origin, array, csv, read_as_text};
use crate::requirements::ModelRequirements;
use crate::rows::Layout;
use crate::text::Text;
use crate::{Cause, DecimalMark, Error, HasHeader, Role, Source, source};

/// Reads a file of one number for each row.
pub fn read_weights(
    path: &Path,
    decimal: Option<DecimalMark>,
) -> Result<(Vec<f64>, Source), Error> {
    source::read(Role::Weights, path, |text: &mut Text<'_>| {
        if let Some(array) = array::read(text)? {
            return array.numbers();
        }
        let required = ModelRequirements::default();
        let table = read_as_text(text, |text, origin| {
            // pandas heads an unnamed series `0`.
            let header = (origin == Origin::Parquet).then_some(HasHeader::Yes);
            csv::read_numbers(text, header, decimal, &required)
        })?;
        if let Layout::Dense(columns) = table.layout {
            Cause::count("column of weights", 1, columns)?;
        }
        let rows = &table.samples.rows;
        Ok((0..rows.len()).map(|row| rows.last(row).map_or(0.0, |entry| entry.1)).collect())
    })
}
