//! Excel workbooks. A sheet has titles, headers and words for gaps as a CSV does, so it is read as one.

use std::io::{self, Cursor, Read, Write};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::csv;
use crate::error::quote;
use crate::limits::MAX_DECOMPRESSED_BYTES;
use crate::raw_model::RawModel;
use crate::requirements::ModelRequirements;
use crate::samples::RawData;
use crate::text::{Quoting, Text};
use crate::zip::Archive;
use crate::{Cause, Error, ReadOptions, names};

/// The size of Excel's grid.
const MAX_ROWS: usize = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
/// The most sheets that a message lists.
const LISTED: usize = 12;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(super) fn read(
    bytes: &[u8],
    archive: &Archive<'_>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    check_size(archive)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let sheet = choose_sheet(&mut workbook, options.sheet.as_deref(), required)?;
    let table = Cursor::new(to_csv(&mut workbook, &sheet, required.takes_empty_rows())?);
    // A line's number is then its row's.
    let quoting = Quoting { separator: b',', counts_line_breaks: false };
    csv::read_with(&mut Text::new(table, u64::MAX), quoting, options, required)
}

fn damaged(error: XlsxError) -> Cause {
    Cause::damaged("Excel workbook", &error)
}

fn check_bytes(bytes: u64) -> Result<(), Cause> {
    let (what, limit) = ("the decompressed workbook", MAX_DECOMPRESSED_BYTES);
    if bytes > limit { Err(Cause::TooLong { what, limit }) } else { Ok(()) }
}

/// calamine holds a workbook's text however long it is, so every part is measured first.
fn check_size(archive: &Archive<'_>) -> Result<(), Cause> {
    let mut total = 0;
    for member in &archive.members {
        let mut contents = archive.read(member)?.take(MAX_DECOMPRESSED_BYTES + 1 - total);
        total += io::copy(&mut contents, &mut io::sink())?;
        check_bytes(total)?;
    }
    Ok(())
}

/// The sheet with the given name, or else the only visible one that is wide enough for the samples.
fn choose_sheet(
    workbook: &mut Workbook<'_>,
    wanted: Option<&str>,
    required: &ModelRequirements<'_>,
) -> Result<String, Cause> {
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| {
        sheet.typ == SheetType::WorkSheet
            && (wanted.is_some() || sheet.visible == SheetVisible::Visible)
    });
    let mut sheets: Vec<String> = sheets.map(|sheet| sheet.name.clone()).collect();
    let chosen = match wanted {
        Some(name) => names::find(name, &sheets),
        None if sheets.len() == 1 => Some(0),
        None => {
            let used =
                |model: &&RawModel| model.used_features().into_iter().filter(|&is| is).count();
            let needed = required.named.iter().map(used).max().unwrap_or(required.features);
            // A sheet that cannot be read may be the one that is meant.
            let is_table =
                |sheet: &&String| has_row(workbook, sheet, needed.max(1)).unwrap_or(true);
            let tables: Vec<String> = sheets.iter().filter(is_table).cloned().collect();
            sheets = if tables.is_empty() { sheets } else { tables };
            (sheets.len() == 1).then_some(0)
        }
    };
    let listed: Vec<_> = sheets.iter().take(LISTED).map(|name| quote(name.as_bytes())).collect();
    match chosen {
        Some(position) => Ok(sheets.swap_remove(position)),
        None if sheets.is_empty() => Err(svmcert_common::Invalid::Empty("samples").into()),
        None => Err(Cause::Sheets(listed.join(", "))),
    }
}

/// Whether any row has this many values.
fn has_row(workbook: &mut Workbook<'_>, sheet: &str, values: usize) -> Result<bool, XlsxError> {
    let (mut cells, mut row, mut count) = (workbook.worksheet_cells_reader(sheet)?, 0, 0);
    while let Some(cell) = cells.next_cell()? {
        if std::mem::replace(&mut row, cell.get_position().0) != row {
            count = 0;
        }
        count += usize::from(*cell.get_value() != DataRef::Empty);
        if count >= values {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A line for each row, all with as many cells. An empty row needs those only if it may be a sample.
fn to_csv(workbook: &mut Workbook<'_>, sheet: &str, pads_empty: bool) -> Result<Vec<u8>, Cause> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    // Each row's text, and the column that it has reached.
    let (mut rows, mut bytes, mut last) = (Vec::<(Vec<u8>, usize)>::new(), 0, None);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let (row, column) = (cell.get_position().0 as usize, cell.get_position().1 as usize);
        if row >= MAX_ROWS || column >= MAX_COLUMNS || last.replace((row, column)) >= last {
            return Err(Cause::damaged("Excel workbook", &"a cell is out of place"));
        }
        if *cell.get_value() != DataRef::Empty {
            rows.resize(row + 1, Default::default());
            let (line, reached) = &mut rows[row];
            let before = line.len();
            line.resize(before + column - std::mem::replace(reached, column), b',');
            write_cell(line, cell.get_value())?;
            bytes += (line.len() - before) as u64;
            check_bytes(bytes)?;
        }
    }
    let width = rows.iter().map(|row| row.1).max().unwrap_or(0);
    let padding = |(line, reached): &(Vec<u8>, usize)| {
        if line.is_empty() && !pads_empty { 1 } else { width - reached }
    };
    bytes += rows.iter().map(|row| padding(row) as u64 + 1).sum::<u64>();
    check_bytes(bytes)?;
    let mut text = Vec::new();
    text.try_reserve_exact(bytes as usize)?;
    for row in rows {
        // Without quotes, the only cell of an empty row would be a blank line.
        text.extend(if width == 0 && pads_empty && row.0.is_empty() {
            b"\"\""
        } else {
            &row.0[..]
        });
        text.resize(text.len() + padding(&row), b',');
        text.push(b'\n');
    }
    Ok(text)
}

fn write_cell(line: &mut Vec<u8>, value: &DataRef<'_>) -> io::Result<()> {
    let text: &str = match value {
        DataRef::Int(value) => return write!(line, "{value}"),
        DataRef::Float(value) => return write!(line, "{value}"),
        DataRef::Bool(true) => "True",
        DataRef::Bool(false) => "False",
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text,
        DataRef::SharedString(text) => text,
        DataRef::DateTime(time) if time.is_duration() => {
            return write!(line, "P{}D", time.as_f64());
        }
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            write!(line, "{year}-{month:02}-{day:02}")?;
            let has_time = (hour, minute, second) != (0, 0, 0);
            return if has_time {
                write!(line, " {hour:02}:{minute:02}:{second:02}")
            } else {
                Ok(())
            };
        }
        DataRef::Error(error) => return write!(line, "{error}"),
        DataRef::Empty => "",
    };
    match text.contains([',', '"', '\n', '\r', '#']) || text.starts_with(' ') {
        true => write!(line, "\"{}\"", text.replace('"', "\"\"")),
        false => line.write_all(text.as_bytes()),
    }
}
