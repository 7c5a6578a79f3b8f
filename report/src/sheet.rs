//! CSV files that are safe to open in a spreadsheet.

use std::borrow::Cow;
use std::fs::File;
use std::path::Path;

use crate::Error;
use crate::atomic::{Draft, Synced};

/// One value of a row.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Cell<'a> {
    Text(&'a str),
    Count(u64),
    Number(f64),
    Empty,
}

#[derive(Debug)]
pub(crate) struct Sheet {
    draft: Draft,
    writer: csv::Writer<File>,
}

impl Sheet {
    /// Starts a file with the comma-separated `columns` as its header.
    pub fn create(folder: &Path, name: &str, columns: &str) -> Result<Self, Error> {
        let (draft, file) = Draft::create(folder, name)?;
        let writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(file);
        let mut sheet = Self { draft, writer };
        sheet.push(&columns.split(',').map(Cell::Text).collect::<Vec<_>>())?;
        Ok(sheet)
    }

    pub fn push(&mut self, row: &[Cell<'_>]) -> Result<(), Error> {
        let writer = &mut self.writer;
        let cells = row.iter().try_for_each(|&cell| match cell {
            Cell::Text(text) => writer.write_field(spreadsheet_text(text).as_bytes()),
            Cell::Count(count) => writer.write_field(count.to_string()),
            Cell::Number(number) => writer.write_field(zmij::Buffer::new().format(number)),
            Cell::Empty => writer.write_field(""),
        });
        let written = cells.and_then(|()| writer.write_record(None::<&[u8]>));
        written.map_err(Error::writing(&self.draft.destination))
    }

    pub fn finish(self) -> Result<Synced, Error> {
        let flushed = self.writer.into_inner().map_err(csv::IntoInnerError::into_error);
        let file = flushed.map_err(Error::writing(&self.draft.destination))?;
        self.draft.sync(file)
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
