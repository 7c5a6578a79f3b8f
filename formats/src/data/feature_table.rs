//! Small tables with one or two numbers for each feature, in rows or in columns.

use std::collections::HashSet;

use svmcert_common::limits::MAX_FEATURES;

use super::csv::{Dialect, is_comment};
use super::table::{Cells, DecimalMarks};
use super::{Origin, read_as_text};
use crate::error::quote;
use crate::number::is_number;
use crate::text::{SNIFFED_LINES, Text, to_string};
use crate::{Cause, DecimalMark, Error, names};

const LOW_HEADINGS: [&str; 6] = ["low", "lo", "lower", "min", "minimum", "from"];
const HIGH_HEADINGS: [&str; 6] = ["high", "hi", "upper", "max", "maximum", "to"];

/// A number, and the line that it stands on.
pub(crate) type NumberAt = (f64, u64);

/// Numbers in rows of the same length, with the names that the file gives them.
#[derive(Debug, Default)]
pub(crate) struct FeatureTable {
    entries: Vec<NumberAt>,
    rows: usize,
    columns: usize,
    /// Empty, or one for each row.
    row_names: Vec<String>,
    /// Empty, or one for each column.
    column_names: Vec<String>,
    /// The last line of words above the numbers, and what would be its bad number if it were a row.
    header: Option<(u64, Option<String>)>,
}

impl FeatureTable {
    pub fn read(text: &mut Text<'_>, decimal: Option<DecimalMark>) -> Result<Self, Error> {
        read_as_text(text, |text, origin| Self::parse(text, origin, decimal))
    }

    fn parse(
        text: &mut Text<'_>,
        origin: Origin,
        decimal: Option<DecimalMark>,
    ) -> Result<Self, Error> {
        let start = text.peek(SNIFFED_LINES)?;
        let mut dialect = origin.dialect(&start);
        let decimal = decimal.filter(|_| origin == Origin::Text);
        if decimal == Some(DecimalMark::Comma) && dialect.separator == b',' {
            dialect.separator = b';';
        }
        let order = names_and_numbers(&start, dialect);
        let (mut table, mut marks) =
            (Self::default(), DecimalMarks::new(decimal, dialect.separator));
        let mut rows = 0;
        while let Some((number, line)) = text.next_line()? {
            if !is_comment(&line) {
                rows = Cause::limit("rows", rows + 1, MAX_FEATURES + 1)?;
                let mut cells = dialect.cells(&line).map_err(|cause| cause.at(number))?;
                if let Some(order) = order.as_ref().filter(|_| !cells.is_empty()) {
                    let cell = |&at: &usize| cells.get(at).cloned().unwrap_or_default();
                    cells = order.iter().map(cell).collect();
                }
                let column = |at: usize| order.as_ref().map_or(at, |order| order[at]);
                table.add(&cells, column, &mut marks, number).map_err(|cause| cause.at(number))?;
            }
        }
        marks.check()?;
        // The header may have a cell above the rows' names, or be a mere title.
        let extra = table.column_names.len().checked_sub(table.columns);
        let kept = extra.filter(|&extra| extra <= usize::from(!table.row_names.is_empty()));
        table.column_names.drain(..kept.unwrap_or(table.column_names.len()));
        Ok(table)
    }

    /// Adds a line's cells. `column` gives each one's place in the file.
    fn add(
        &mut self,
        cells: &Cells<'_>,
        column: impl Fn(usize) -> usize,
        marks: &mut DecimalMarks,
        number: u64,
    ) -> Result<(), Cause> {
        let Some(first) = cells.first() else { return Ok(()) };
        // pandas heads an unnamed series `,0`.
        if self.rows == 0 && (first.is_empty() || !cells.iter().any(|cell| is_number(cell))) {
            // A first row with a bad number looks like a header, or like a second one.
            let is_second = self.column_names.len() >= cells.len().max(2);
            let value = cells.get(usize::from(is_second)).map_or(&[][..], |cell| cell);
            let may_be_row =
                (is_second || first.iter().any(u8::is_ascii_digit)) && !is_number(value);
            self.header = Some((number, may_be_row.then(|| to_string(value))));
            self.column_names = cells.iter().map(|cell| to_string(cell)).collect();
            return Ok(());
        }
        let is_named = if self.rows == 0 { !is_number(first) } else { !self.row_names.is_empty() };
        self.row_names.extend(is_named.then(|| to_string(first)));
        for (position, cell) in cells.iter().enumerate().skip(is_named.into()) {
            let value =
                marks.number(cell, number).map_err(|cause| cause.in_cell(column(position)))?;
            self.entries.push((value, number));
        }
        Cause::limit("numbers", self.entries.len(), 2 * MAX_FEATURES)?;
        let columns = cells.len() - usize::from(is_named);
        if self.rows == 0 {
            self.columns = columns;
        }
        self.rows += 1;
        Cause::count("numbers", self.columns, columns)
    }

    /// How many numbers it has.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The `N` numbers of each feature. If the table and the data both name the features, the
    /// names decide their order.
    pub fn per_feature<const N: usize>(
        &self,
        expected: &'static str,
        features: usize,
        data_names: Option<&[String]>,
    ) -> Result<Vec<[NumberAt; N]>, Error> {
        let (rows, columns) = (self.rows, self.columns);
        let names_ends = |names: &[String]| ends(names).is_some();
        let is_in_rows = match ((rows, columns) == (features, N), (rows, columns) == (N, features))
        {
            (false, false) => return Err(self.wrong_shape(expected, features, N)),
            (true, true) if N == 1 => true,
            (true, true) if names_ends(&self.column_names) => true,
            (true, true) if names_ends(&self.row_names) => false,
            (true, true) => return Err(Cause::RowsOrColumns.at(self.line(0))),
            (in_rows, _) => in_rows,
        };
        let (names, headings, strides) = if is_in_rows {
            (&self.row_names, &self.column_names, [columns, 1])
        } else {
            (&self.column_names, &self.row_names, [1, columns])
        };
        let order = match data_names {
            Some(wanted) if !names.is_empty() => {
                let header = self.header.as_ref().map_or(0, |header| header.0);
                positions(wanted, names, |at| if is_in_rows { self.line(at) } else { header })?
            }
            _ => (0..features).collect(),
        };
        let parts = ends(headings).unwrap_or([0, 1]);
        let entries = |feature: usize| {
            std::array::from_fn(|part| {
                self.entries[feature * strides[0] + parts[part] * strides[1]]
            })
        };
        Ok(order.into_iter().map(entries).collect())
    }

    /// A row's line, or the last row's.
    fn line(&self, row: usize) -> u64 {
        let entry = self.entries.get(row.saturating_mul(self.columns)).or(self.entries.last());
        entry.map(|entry| entry.1).or(self.header.as_ref().map(|header| header.0)).unwrap_or(1)
    }

    /// Names the line at which the table stops having `each` numbers for each feature.
    fn wrong_shape(&self, expected: &'static str, features: usize, each: usize) -> Error {
        let (rows, columns) = (self.rows, self.columns);
        let wanted = if columns == each { features } else { each };
        let cause = Cause::Shape { expected, features, rows, columns };
        match &self.header {
            Some((line, Some(value))) if rows + 1 == wanted => {
                Cause::expected("a number", value.as_bytes()).at(*line)
            }
            _ if columns == each || columns == features => cause.at(self.line(wanted)),
            _ => cause.at(self.line(0)),
        }
    }
}

/// The column of names and then those of numbers, in a headed table with a row for each feature that
/// has its names elsewhere than first, or also has notes.
fn names_and_numbers(lines: &[(u64, &[u8])], dialect: Dialect) -> Option<Vec<usize>> {
    let lines = lines.iter().filter(|line| !is_comment(line.1));
    let lines: Vec<_> = lines.map(|line| dialect.cells(line.1).ok()).collect::<Option<_>>()?;
    let first = lines.iter().position(|cells| cells.iter().any(|cell| is_number(cell)))?;
    let (header, rows) = (&lines[first.checked_sub(1)?], &lines[first..]);
    // Two rows may be a domain's ends, where a column of text is a feature with bad numbers.
    if rows.len() <= 2 || rows.iter().any(|row| row.len() > header.len()) {
        return None;
    }
    let cells = |column: usize| rows.iter().filter_map(move |row| row.get(column));
    let (mut numbers, texts): (Vec<usize>, Vec<_>) =
        (0..header.len()).partition(|&column| cells(column).any(|cell| is_number(cell)));
    let is_full = |column: &&usize| cells(**column).filter(|c| !c.is_empty()).count() == rows.len();
    let names = *texts.iter().find(is_full)?;
    // pandas and R number the rows, under no heading.
    numbers.retain(|&column| column > 0 || !header[0].is_empty());
    (texts != [0]).then(|| [vec![names], numbers].concat())
}

/// The positions of the lower and the upper end, if two headings name them.
fn ends(headings: &[String]) -> Option<[usize; 2]> {
    let find = |known: [&str; 6]| {
        headings.iter().position(|heading| known.iter().any(|k| k.eq_ignore_ascii_case(heading)))
    };
    Some([find(LOW_HEADINGS)?, find(HIGH_HEADINGS)?]).filter(|_| headings.len() == 2)
}

/// Where each wanted name is among as many names, each of which is on a `line`.
fn positions(
    wanted: &[String],
    given: &[String],
    line: impl Fn(usize) -> u64,
) -> Result<Vec<usize>, Error> {
    let found = names::positions(wanted, given);
    let Some(lacking) = found.iter().position(Option::is_none) else {
        return Ok(found.into_iter().flatten().collect());
    };
    let taken: HashSet<_> = found.iter().flatten().collect();
    let spare = (0..given.len()).rfind(|at| !taken.contains(at)).unwrap_or(0);
    let [found, lacking] = [&given[spare], &wanted[lacking]].map(|name| quote(name.as_bytes()));
    Err(Cause::FeatureName { found, lacking }.at(line(spare)))
}
