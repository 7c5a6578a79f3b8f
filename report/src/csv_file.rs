//! CSV files that are safe to open in a spreadsheet.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use svmcert_store::StoreError;
use svmcert_store::atomic::{Draft, Readers};

use crate::Error;

/// One value of a row.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Cell<'a> {
    Text(&'a str),
    Count(u64),
    Number(f64),
    /// A number from a table, with no `.0` if it is whole.
    Value(f64),
    Empty,
}

/// A CSV file under way.
#[derive(Debug)]
pub struct CsvFile {
    draft: Draft,
    writer: csv::Writer<File>,
    /// The writer is much quicker with a whole record than with single fields.
    record: csv::ByteRecord,
}

impl CsvFile {
    /// Starts a file with the comma-separated `columns` as its header.
    pub fn create(folder: &Path, name: &str, columns: &str) -> Result<Self, Error> {
        let (draft, file) = Draft::create(folder.join(name), Readers::Anyone)?;
        let writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(file);
        let mut file = Self { draft, writer, record: csv::ByteRecord::new() };
        file.push(&columns.split(',').map(Cell::Text).collect::<Vec<_>>())?;
        Ok(file)
    }

    /// Appends a row.
    pub fn push(&mut self, row: &[Cell<'_>]) -> Result<(), Error> {
        self.push_all(row.iter().copied())
    }

    pub(crate) fn push_all<'a>(
        &mut self,
        row: impl Iterator<Item = Cell<'a>>,
    ) -> Result<(), Error> {
        let record = &mut self.record;
        record.clear();
        for cell in row {
            match cell {
                Cell::Text(text) => record.push_field(spreadsheet_text(text).as_bytes()),
                Cell::Count(count) => {
                    record.push_field(itoa::Buffer::new().format(count).as_bytes())
                }
                Cell::Number(number) => {
                    record.push_field(zmij::Buffer::new().format(number).as_bytes())
                }
                Cell::Value(number) => {
                    let mut buffer = zmij::Buffer::new();
                    let text = buffer.format(number + 0.0);
                    record.push_field(text.strip_suffix(".0").unwrap_or(text).as_bytes())
                }
                Cell::Empty => record.push_field(b""),
            }
        }
        let written = self.writer.write_byte_record(record);
        Ok(written.map_err(StoreError::io(&self.draft.destination))?)
    }

    /// The complete file, which has yet to be published.
    pub fn finish(mut self) -> Result<Draft, Error> {
        self.writer.flush().map_err(StoreError::io(&self.draft.destination))?;
        Ok(self.draft)
    }
}

/// The text as a CSV cell, which a spreadsheet will not run.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// Whether a spreadsheet would evaluate the text. A signed number is harmless.
fn is_formula(text: &str) -> bool {
    text.trim_start().starts_with(['=', '+', '-', '@']) && !text.parse().is_ok_and(f64::is_finite)
}
