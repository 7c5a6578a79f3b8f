//! A reader for each format of samples, labels and per-feature tables, and the choice among them.

mod array;
pub(crate) mod csv;
pub(crate) mod feature_table;
pub(crate) mod label_file;
mod svmlight;
pub(crate) mod weights;

use svmcert_common::Invalid;

use crate::requirements::ModelRequirements;
use crate::samples::RawData;
use crate::text::{SNIFFED_LINES, Text};
use crate::{Cause, Error, ReadOptions};

/// Reads samples in any format, which the file's start identifies.
pub(crate) fn read(
    text: &mut Text<'_>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    match text.head()? {
        [0x80, ..] => return Err(Cause::Pickle("save the samples as CSV or .npy").into()),
        [b'P', b'A', b'R', b'1', 0x15, ..] => return Err(Cause::SaveAs("Parquet").into()),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => return Err(Cause::SaveAs("an Excel workbook").into()),
        _ => {}
    }
    let data = match array::read_data(text, options)? {
        Some(data) => data,
        None if svmlight::recognise(&text.peek(SNIFFED_LINES)?) => svmlight::read(text)?,
        None => csv::read(text, options, required)?,
    };
    if data.samples.rows.len() == 0 { Err(Invalid::Empty("samples").into()) } else { Ok(data) }
}
