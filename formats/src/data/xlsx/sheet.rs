//! A sheet's cells as the lines of a CSV, so that a line's number is its row's.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::ops::RangeInclusive;

use calamine::{DataRef, Dimensions};

use super::{Workbook, check_bytes, damaged};
use crate::data::csv;
use crate::{Cause, Error};

/// The size of Excel's grid.
const MAX_ROWS: usize = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;

/// A line for each row, all with as many cells. An empty row needs those only if it may be a sample.
pub(super) fn to_csv(
    workbook: &mut Workbook<'_>,
    sheet: &str,
    merges: &[Dimensions],
    pads_empty: bool,
) -> Result<Vec<u8>, Error> {
    let last_rows: HashMap<_, _> = merges.iter().map(|own| (own.start, own.end.0)).collect();
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut rows, mut last) = (Rows::default(), None);
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let (row, column) = (cell.pos.0 as usize, cell.pos.1 as usize);
        if row >= MAX_ROWS || column >= MAX_COLUMNS || last.replace((row, column)) >= last {
            return Err(Cause::damaged("Excel workbook", &"a cell is out of place").into());
        }
        if cell.value != DataRef::Empty {
            let last_row = last_rows.get(&cell.pos).map_or(row, |&last| last as usize);
            rows.add(row..=last_row, column, cell.value)?;
        } else if cell.formula.is_some() {
            return Err(Cause::UncomputedFormula.in_cell(column).at(row as u64 + 1));
        }
    }
    Ok(rows.finish(pads_empty)?)
}

#[derive(Default)]
struct Rows<'a> {
    /// Each row's text, and the column that it has reached.
    lines: Vec<(Vec<u8>, usize)>,
    bytes: u64,
    /// The values of the last row, which are not written yet.
    cells: Vec<(usize, DataRef<'a>)>,
    /// By column, the last row and the value of a cell that is merged with those below it.
    merged: BTreeMap<usize, (usize, DataRef<'a>)>,
}

impl<'a> Rows<'a> {
    fn add(
        &mut self,
        rows: RangeInclusive<usize>,
        column: usize,
        value: DataRef<'a>,
    ) -> Result<(), Cause> {
        let (row, last_row) = rows.into_inner();
        if row >= self.lines.len() {
            self.end_row()?;
            self.lines.resize(row + 1, Default::default());
            self.merged.retain(|_, own| own.0 >= row);
            self.cells.extend(self.merged.iter().map(|(&column, own)| (column, own.1.clone())));
        }
        if last_row > row {
            self.merged.insert(column, (last_row, value.clone()));
        }
        self.cells.push((column, value));
        Ok(())
    }

    fn end_row(&mut self) -> Result<(), Cause> {
        let Some((line, reached)) = self.lines.last_mut() else { return Ok(()) };
        // A merged cell comes first, and hides any value that is left under it.
        self.cells.sort_by_key(|cell| cell.0);
        self.cells.dedup_by_key(|cell| cell.0);
        for (column, value) in self.cells.drain(..) {
            let before = line.len();
            line.resize(before + column - std::mem::replace(reached, column), b',');
            write_cell(line, &value)?;
            self.bytes += (line.len() - before) as u64;
            check_bytes(self.bytes)?;
        }
        Ok(())
    }

    fn finish(mut self, pads_empty: bool) -> Result<Vec<u8>, Cause> {
        self.end_row()?;
        let width = self.lines.iter().map(|row| row.1).max().unwrap_or(0);
        let padding = |(line, reached): &(Vec<u8>, usize)| {
            if line.is_empty() && !pads_empty { 1 } else { width - reached }
        };
        let bytes = self.bytes + self.lines.iter().map(|row| padding(row) as u64 + 1).sum::<u64>();
        check_bytes(bytes)?;
        let mut text = Vec::new();
        text.try_reserve_exact(bytes as usize)?;
        for row in self.lines {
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
    csv::write_cell(line, text.as_bytes());
    Ok(())
}
