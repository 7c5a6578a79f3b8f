//! Excel workbooks. A sheet has titles, headers and words for gaps as a CSV does, so it is read as one.

mod sheet;

use std::io::{Cursor, Read};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use memchr::memmem;

use super::csv;
use crate::error::quote;
use crate::limits::MAX_DECOMPRESSED_BYTES;
use crate::raw_model::RawModel;
use crate::requirements::ModelRequirements;
use crate::samples::RawData;
use crate::text::{Quoting, Text};
use crate::zip::Archive;
use crate::{Cause, Error, ReadOptions, names};

/// The part that every workbook has.
pub(super) const WORKBOOK: &str = "workbook.xml";
/// The most sheets that a message lists.
const LISTED: usize = 12;
/// The tag of the list of merged cells.
const MERGES: &[u8] = b"mergeCells";

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(super) fn read(
    bytes: &[u8],
    archive: &Archive<'_>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    let table = to_csv(bytes, archive, options.sheet.as_deref(), required)?;
    let quoting = Quoting { separator: b',', is_sheet: true };
    csv::read_with(&mut Text::new(Cursor::new(table), u64::MAX), quoting, options, required)
}

/// The sheet with the given name, or else the only one that could hold the samples, as a CSV.
pub(super) fn to_csv(
    bytes: &[u8],
    archive: &Archive<'_>,
    sheet: Option<&str>,
    required: &ModelRequirements<'_>,
) -> Result<Vec<u8>, Error> {
    let may_have_merges = scan(archive)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let name = choose_sheet(&mut workbook, sheet, required)?;
    let merges = may_have_merges.then(|| workbook.merge_cells_by_sheet_name(&name));
    let merges = merges.transpose().map_err(damaged)?.unwrap_or_default();
    sheet::to_csv(&mut workbook, &name, &merges, required.takes_empty_rows())
}

fn damaged(error: XlsxError) -> Cause {
    Cause::damaged("Excel workbook", &error)
}

fn check_bytes(bytes: u64) -> Result<(), Cause> {
    let (what, limit) = ("the decompressed workbook", MAX_DECOMPRESSED_BYTES);
    if bytes > limit { Err(Cause::TooLong { what, limit }) } else { Ok(()) }
}

/// Measures every part, since calamine holds a workbook's text however long it is. Says whether any
/// may have merged cells, which would take a second parse to list.
fn scan(archive: &Archive<'_>) -> Result<bool, Cause> {
    let (mut total, mut has_merges, mut block) = (0, false, Vec::new());
    for member in &archive.members {
        let mut contents = archive.read(member)?;
        while let length @ 1.. = contents.by_ref().take(1 << 16).read_to_end(&mut block)? {
            total += length as u64;
            check_bytes(total)?;
            has_merges |= memmem::find(&block, MERGES).is_some();
            block.drain(..block.len().saturating_sub(MERGES.len()));
        }
    }
    Ok(has_merges)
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
        None if required.models.is_empty() => Err(Cause::OtherFormat {
            what: "a workbook with several sheets",
            remedy: "save this table as a workbook of its own, or as CSV",
        }),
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
