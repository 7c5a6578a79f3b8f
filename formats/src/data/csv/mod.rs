//! Dense tables as SAVer, spreadsheets and data frames save them.

mod body;
mod columns;
mod decimal;
mod dialect;
mod plausibility;
mod preamble;

pub(crate) use decimal::DecimalMarks;
pub(crate) use dialect::{Dialect, is_comment};

use crate::requirements::ModelRequirements;
use crate::rows::Layout;
use crate::samples::{RawData, Samples};
use crate::text::{SNIFFED_LINES, Text};
use crate::{DecimalMark, Error, HasHeader, LabelColumn, ReadOptions};
use columns::ColumnRoles;
use preamble::Preamble;

/// Reads samples, and their labels if the table has any.
pub(crate) fn read(
    text: &mut Text<'_>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    let dialect = Dialect::sniff(&text.peek(SNIFFED_LINES)?);
    let preamble = Preamble::read(text, dialect, options.header, required)?;
    let Some((line, head)) = preamble.head(text, dialect, options)? else {
        return Ok(RawData::new(Samples::default(), Layout::Dense(0)));
    };
    let columns = ColumnRoles::choose(head, options, required).map_err(|cause| cause.at(line))?;
    let samples = body::read(text, dialect, &columns, DecimalMarks::new(options.decimal, dialect))?;
    preamble.check_rows(text, &samples)?;
    if options.header.is_none() {
        plausibility::check_start(&samples, &preamble, &columns, required)?;
    }
    plausibility::check_columns(&samples, &columns, options, required)
        .map_err(|cause| cause.at(line))?;
    let names =
        columns.headings.map(|all| columns.features.iter().map(|&c| all[c].clone()).collect());
    Ok(RawData { names, ..RawData::new(samples, Layout::Dense(columns.features.len())) })
}

/// Reads rows of nothing but finite numbers.
pub(crate) fn read_numbers(
    text: &mut Text<'_>,
    decimal: Option<DecimalMark>,
) -> Result<RawData, Error> {
    let (label_column, header) = (Some(LabelColumn::Absent), Some(HasHeader::No));
    let required = ModelRequirements::any_width();
    read(text, &ReadOptions { label_column, header, decimal, ..ReadOptions::default() }, &required)
}
