//! A reader for each format of samples, labels and per-feature tables, and the choice among them.

mod arff;
mod array;
pub(crate) mod csv;
pub(crate) mod feature_table;
mod foreign;
pub(crate) mod label_file;
mod parquet;
mod svmlight;
mod table;
pub(crate) mod weights;
mod xlsx;

use std::io::Cursor;

use svmcert_common::Invalid;

use crate::requirements::ModelRequirements;
use crate::samples::RawData;
use crate::text::{Quoting, SNIFFED_LINES, Text};
use crate::zip::{self, Archive};
use crate::{Cause, Error, ReadOptions};

/// What a table was before it became text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Origin {
    Text,
    Sheet,
    Parquet,
}

impl Origin {
    fn dialect(self, lines: &[(u64, &[u8])]) -> csv::Dialect {
        match self {
            Self::Text => csv::Dialect::sniff(lines),
            Self::Sheet | Self::Parquet => csv::Dialect { separator: b',' },
        }
    }
}

/// Reads samples in any format, which the file's start identifies.
pub(crate) fn read(
    text: &mut Text<'_>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    foreign::check(text)?;
    let data = if text.head()?.starts_with(zip::MAGIC) {
        read_archive(&text.bytes()?, options, required)?
    } else if parquet::recognise(text.head()?) {
        parquet::read(text.bytes()?, options, required)?
    } else if let Some(array) = array::read(text)? {
        array.samples(options)?
    } else {
        read_text(text, options, required)?
    };
    if data.samples.rows.len() == 0 {
        return Err(Invalid::Empty("samples").into());
    }
    if data.table.is_none() && (options.id_column.is_some() || options.group_by.is_some()) {
        return Err(
            Cause::Unsupported("--id-column or --group-by for data that is no table").into()
        );
    }
    Ok(data)
}

/// Hands `parse` a table that is not of samples as text. Parquet and workbooks become a CSV.
fn read_as_text<T>(
    text: &mut Text<'_>,
    parse: impl FnOnce(&mut Text<'_>, Origin) -> Result<T, Error>,
) -> Result<T, Error> {
    foreign::check(text)?;
    let (table, origin) = if text.head()?.starts_with(zip::MAGIC) {
        let bytes = text.bytes()?;
        let archive = Archive::open(&bytes)?;
        if !archive.has(xlsx::WORKBOOK) {
            return Err(foreign::archive(&archive).into());
        }
        (xlsx::to_csv(&bytes, &archive, None, &ModelRequirements::default())?, Origin::Sheet)
    } else if parquet::recognise(text.head()?) {
        (parquet::to_csv(text.bytes()?)?, Origin::Parquet)
    } else {
        foreign::check_text(text)?;
        return parse(text, Origin::Text);
    };
    let mut text = Text::new(Cursor::new(table), u64::MAX);
    text.join_quoted_lines(Quoting { separator: b',', is_sheet: true });
    parse(&mut text, origin)
}

fn read_archive(
    bytes: &[u8],
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    let archive = Archive::open(bytes)?;
    if archive.has(xlsx::WORKBOOK) {
        xlsx::read(bytes, &archive, options, required)
    } else if archive.has(".npy") {
        array::npz::read(&archive, options, required)
    } else {
        Err(foreign::archive(&archive).into())
    }
}

fn read_text(
    text: &mut Text<'_>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    foreign::check_text(text)?;
    if arff::recognise(text)? {
        arff::read(text, options, required)
    } else if svmlight::recognise(&text.peek(SNIFFED_LINES)?) {
        svmlight::read(text)
    } else {
        csv::read(text, options, required)
    }
}
