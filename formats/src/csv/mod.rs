//! Dense tables as SAVer, spreadsheets and data frames save them.

mod body;
mod cells;
mod columns;
mod decimal;
mod labels;
mod preamble;

pub(crate) use cells::{Dialect, is_comment};
pub(crate) use decimal::{Marks, is_number};

use crate::rows::Layout;
use crate::samples::{RawData, SNIFFED_LINES, Samples};
use crate::text::Text;
use crate::wanted::Wanted;
use crate::{DecimalMark, Error, Header, LabelColumn, Options};
use columns::Columns;
use preamble::Preamble;

/// Reads samples, and their labels if the table has any.
pub(crate) fn read(
    text: &mut Text<'_>,
    options: &Options,
    wanted: &Wanted<'_>,
) -> Result<RawData, Error> {
    let dialect = Dialect::sniff(&text.peek(SNIFFED_LINES)?);
    let preamble = Preamble::read(text, dialect, options.header, wanted)?;
    let Some((line, head)) = preamble.head(text, dialect, options)? else {
        return Ok(RawData {
            samples: Samples::default(),
            layout: Layout::Dense(0),
            names: None,
            axes: Vec::new(),
        });
    };
    let columns = Columns::choose(head, options, wanted).map_err(|cause| cause.at(line))?;
    let samples = body::read(text, dialect, &columns, Marks::new(options.decimal, dialect))?;
    preamble.check_rows(text, &samples)?;
    if options.header.is_none() {
        labels::check_start(&samples, &preamble, &columns, wanted)?;
    }
    labels::check_columns(&samples, &columns, options, wanted).map_err(|cause| cause.at(line))?;
    let names =
        columns.headings.map(|all| columns.features.iter().map(|&c| all[c].clone()).collect());
    Ok(RawData { samples, layout: Layout::Dense(columns.features.len()), names, axes: Vec::new() })
}

/// Reads rows of nothing but finite numbers.
pub(crate) fn read_numbers(
    text: &mut Text<'_>,
    decimal: Option<DecimalMark>,
) -> Result<RawData, Error> {
    let (label_column, header) = (Some(LabelColumn::Absent), Some(Header::No));
    let wanted = Wanted::any_width();
    read(text, &Options { label_column, header, decimal, ..Options::default() }, &wanted)
}
