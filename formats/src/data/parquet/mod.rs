//! Parquet files, read a batch of rows at a time and only in the columns that are needed.

mod column;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use svmcert_common::limits::{MAX_FEATURES, MAX_SAMPLES};

use super::csv;
use super::table::{self, Cells, ColumnRoles, DecimalMarks, Heading, RowReader};
use crate::categories::Spelling;
use crate::cell::Cell;
use crate::limits::{MAX_DECOMPRESSED_BYTES, MAX_PARQUET_CELLS};
use crate::requirements::ModelRequirements;
use crate::samples::RawData;
use crate::{Cause, DecimalMark, Error, ReadOptions};
use column::Column;

/// About how many cells are decoded at once.
const BATCH_CELLS: usize = 1 << 16;
/// The preview is spread over the rows that hold this many.
const PREVIEW_CELLS: usize = 1 << 21;

/// A table's heading may start with `PAR1` too, but no control character follows that.
pub(super) fn recognise(head: &[u8]) -> bool {
    matches!(head, [b'P', b'A', b'R', b'1', 0x15, ..])
}

pub(super) fn read(
    bytes: Vec<u8>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    with_file(bytes, |file| file.read(options, required))
}

/// The table as a CSV with a header. A data frame's index comes first, as pandas writes it there.
pub(super) fn to_csv(bytes: Vec<u8>) -> Result<Vec<u8>, Error> {
    with_file(bytes, |file| {
        let (names, index) = (file.names(), file.index_names());
        let mut order: Vec<usize> = (0..names.len()).collect();
        order.sort_by_key(|&column| !index.contains(&names[column]));
        let heading = |&at: &usize| if index.contains(&names[at]) { "" } else { &names[at][..] };
        let mut text = Vec::new();
        let mut write_row = |cells: &mut dyn Iterator<Item = Cell<'_>>| {
            for cell in cells {
                csv::write_cell(&mut text, &cell.into_text());
                text.push(b',');
            }
            text.pop();
            text.push(b'\n');
            check_bytes(text.len() as u64)
        };
        write_row(&mut order.iter().map(|column| Cell::Text(heading(column).as_bytes().into())))?;
        file.for_each_row(&order, file.rows, |_, cells| write_row(cells))?;
        Ok(text)
    })
}

fn with_file<T>(
    bytes: Vec<u8>,
    read: impl FnOnce(&ParquetFile) -> Result<T, Error>,
) -> Result<T, Error> {
    // The library's decoders panic on some damaged pages.
    let read = AssertUnwindSafe(|| read(&ParquetFile::open(bytes)?));
    catch_unwind(read).unwrap_or_else(|_| Err(damaged(&"a page cannot be decoded").into()))
}

fn damaged(cause: &dyn std::fmt::Display) -> Cause {
    Cause::damaged("Parquet file", cause)
}

impl From<ParquetError> for Cause {
    fn from(error: ParquetError) -> Self {
        damaged(&error)
    }
}

struct ParquetFile {
    reader: SerializedFileReader<Bytes>,
    /// For each of the table's columns, its first leaf in the schema.
    leaves: Vec<usize>,
    rows: usize,
}

impl ParquetFile {
    fn open(bytes: Vec<u8>) -> Result<Self, Cause> {
        let reader = SerializedFileReader::new(Bytes::from(bytes))?;
        let (groups, schema) =
            (reader.metadata().row_groups(), reader.metadata().file_metadata().schema_descr());
        let mut leaves: Vec<usize> = (0..schema.num_columns()).collect();
        leaves.dedup_by_key(|leaf| schema.get_column_root_idx(*leaf));
        Cause::limit("features", leaves.len().saturating_sub(1), MAX_FEATURES)?;
        let rows =
            groups.iter().fold(0, |sum, group| (group.num_rows() as usize).saturating_add(sum));
        Cause::limit("samples", rows, MAX_SAMPLES)?;
        Cause::limit("cells", rows.saturating_mul(leaves.len()), MAX_PARQUET_CELLS)?;
        let chunks = groups.iter().flat_map(|group| group.columns());
        check_bytes(
            chunks.fold(0, |sum, chunk| (chunk.uncompressed_size() as u64).saturating_add(sum)),
        )?;
        if rows == 0 || leaves.is_empty() {
            return Err(svmcert_common::Invalid::Empty("samples").into());
        }
        Ok(Self { reader, leaves, rows })
    }

    fn names(&self) -> Vec<String> {
        let schema = self.reader.metadata().file_metadata().schema_descr();
        self.leaves.iter().map(|&leaf| schema.get_column_root(leaf).name().to_owned()).collect()
    }

    /// The columns that pandas made of a data frame's index.
    fn index_names(&self) -> HashSet<String> {
        let entries = self.reader.metadata().file_metadata().key_value_metadata();
        let pandas = entries.into_iter().flatten().find(|entry| entry.key == "pandas");
        let pandas = pandas.and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok());
        let pandas: serde_json::Value = pandas.unwrap_or_default();
        let columns = pandas["index_columns"].as_array().into_iter().flatten();
        columns.filter_map(|name| name.as_str().map(str::to_owned)).collect()
    }

    fn read(
        &self,
        options: &ReadOptions,
        required: &ModelRequirements<'_>,
    ) -> Result<RawData, Error> {
        let schema = self.reader.metadata().file_metadata().schema_descr();
        let heading =
            Heading { columns: self.leaves.len(), names: Some(self.names()), usual_labels: None };
        let mut columns =
            ColumnRoles::choose(&heading, &self.preview(&heading)?, options, required)?;
        columns.types =
            self.leaves.iter().map(|&leaf| column::type_of(&schema.column(leaf))).collect();

        let needed: Vec<usize> = (0..heading.columns).filter(|&c| columns.reads(c)).collect();
        let marks = DecimalMarks::new(options.decimal.or(Some(DecimalMark::Point)), b',');
        let mut rows = RowReader::new(&columns, marks);
        self.for_each_row(&needed, self.rows, |row, cells| {
            rows.samples.rows.reserve(1, needed.len())?;
            let pushed = rows.push(needed.iter().copied().zip(cells), row as u64);
            pushed.map_err(|cause| Cause::InRow { row, cause: cause.into() })
        })?;
        // The rows' numbers have stood in for lines.
        let mut data =
            table::finish(rows, Spelling::Text, options, required).map_err(
                |error| match error {
                    Error { line: Some(row), cause, .. }
                        if matches!(*cause, Cause::InColumn { .. }) =>
                    {
                        Cause::InRow { row: row as usize, cause }.into()
                    }
                    error => Error { line: None, ..error },
                },
            )?;
        data.samples.lines = Vec::new();
        Ok(data)
    }

    fn preview(&self, heading: &Heading) -> Result<Vec<Cells<'static>>, Cause> {
        let (mut preview, every) = (Vec::new(), Vec::from_iter(0..heading.columns));
        let rows = self.rows.min(PREVIEW_CELLS.div_ceil(heading.columns));
        self.for_each_row(&every, rows, |row, cells| {
            if heading.previews(row, rows) {
                preview.push(cells.map(|cell| cell.into_text().into_owned().into()).collect());
            }
            Ok(())
        })?;
        Ok(preview)
    }

    /// Visits some columns of the first `rows` rows.
    fn for_each_row(
        &self,
        columns: &[usize],
        rows: usize,
        mut visit: impl FnMut(usize, &mut dyn Iterator<Item = Cell<'_>>) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let (mut row, mut bytes) = (0, 0);
        for position in 0..self.reader.num_row_groups() {
            let group = self.reader.get_row_group(position)?;
            let end = rows.min(row + group.metadata().num_rows() as usize);
            let open = |&column: &usize| Column::open(&*group, self.leaves[column]);
            let mut readers: Vec<_> =
                columns.iter().take_while(|_| row < end).map(open).collect::<Result<_, _>>()?;
            while row < end {
                let count = (BATCH_CELLS / columns.len()).max(32).min(end - row);
                for reader in &mut readers {
                    // A dictionary can repeat a long text without end.
                    bytes += reader.read_batch(count)?;
                    check_bytes(bytes)?;
                }
                for at in 0..count {
                    visit(row + at, &mut readers.iter().map(|reader| reader.cell(at)))?;
                }
                row += count;
            }
        }
        Ok(())
    }
}

fn check_bytes(bytes: u64) -> Result<(), Cause> {
    let (what, limit) = ("the decompressed table", MAX_DECOMPRESSED_BYTES);
    if bytes > limit { Err(Cause::TooLong { what, limit }) } else { Ok(()) }
}
