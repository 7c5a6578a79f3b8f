//! Labels in a file of their own: an array, or a table of one column.

use super::{Origin, array, read_as_text};
use crate::error::quote;
use crate::number::is_number;
use crate::requirements::{ModelRequirements, is_label_heading};
use crate::samples::Samples;
use crate::text::{SNIFFED_LINES, Text, to_string};
use crate::{Cause, Error};

const MAX_SURPLUS: usize = 1_000_000;
/// The most lines of titles and headings above the labels.
const MAX_TITLES: usize = 10;

/// Gives each sample its label.
pub(crate) fn read(
    text: &mut Text<'_>,
    samples: &mut Samples,
    required: &ModelRequirements<'_>,
) -> Result<(), Error> {
    if let Some(array) = array::read(text)? {
        array.label(samples, required)?;
    } else {
        let count = samples.rows.len();
        let labels = read_as_text(text, |text, origin| read_column(text, origin, count, required))?;
        samples.relabel(&labels)?;
    }
    samples.labels.rename(|label| required.class_of_boolean(label).unwrap_or(label))
}

/// A label on each line. Under a header, an index may stand beside it, as pandas and R write one.
fn read_column(
    text: &mut Text<'_>,
    origin: Origin,
    expected: usize,
    required: &ModelRequirements<'_>,
) -> Result<Vec<String>, Error> {
    let is_class =
        |label: &String| required.is_class(label) || required.class_of_boolean(label).is_some();
    let start = text.peek(SNIFFED_LINES)?;
    let mut dialect = origin.dialect(&start);
    // A space within a label that is not quoted separates nothing.
    if dialect.separator == b' ' && !start.iter().all(|(_, line)| line.starts_with(b"\"")) {
        dialect.separator = b',';
    }
    let rows: Vec<_> = start.iter().skip(1).flat_map(|line| dialect.cells(line.1)).collect();
    let has_classes = |column: usize| {
        rows.iter().all(|row| row.get(column).is_some_and(|cell| is_class(&to_string(cell))))
    };
    let heading = start.first().and_then(|line| dialect.cells(line.1).ok()).unwrap_or_default();
    let is_first_headed = heading.first().is_some_and(|cell| !cell.is_empty());
    let are_first = is_first_headed && has_classes(0) && !has_classes(1);

    let (mut labels, mut has_header, mut columns) = (Vec::new(), None, None);
    let (mut has_index, mut first_lines) = (false, Vec::new());
    while let Some((number, line)) = text.next_line()? {
        let cells = dialect.cells(&line).map_err(|cause| cause.at(number))?;
        let label = if are_first { cells.first() } else { cells.last() };
        let label = label.map(|cell| to_string(cell)).unwrap_or_default();
        if has_header.is_none() {
            let is_heading = is_label_heading(&label) && !required.is_class(&label);
            let heads_an_index = cells.len() == 2 && cells[0].is_empty();
            has_header = Some(is_heading || heads_an_index || origin == Origin::Parquet);
        } else if *columns.get_or_insert(cells.len()) != cells.len() || label.is_empty() {
            return Err(Cause::expected("a label", &line).at(number));
        }
        if cells.len() > 2 {
            return Err(Cause::expected(
                "one label on a line, such as the argmax of one-hot labels",
                &line,
            )
            .at(number));
        }
        has_index |= cells.len() == 2;
        first_lines.extend((labels.len() <= MAX_TITLES).then_some(number));
        labels.push(label);
        // A few too many are counted for the message, but the file may be endless.
        Cause::limit("labels", labels.len(), expected + MAX_SURPLUS)?;
    }

    let (above, below) = labels.split_at(labels.len().saturating_sub(expected));
    let is_title = |line: &String| !is_class(line) && !below.contains(line);
    let skipped = match has_header == Some(true) {
        false if above.len() <= MAX_TITLES && above.iter().all(is_title) => above.len(),
        has_header => has_header.into(),
    };
    labels.drain(..skipped);
    if has_index && skipped == 0 {
        let what = "a label file with two columns and no header";
        let remedy = "keep only the labels, or the argmax of one-hot labels";
        return Err(Cause::OtherFormat { what, remedy }.into());
    }
    // With a label missing, a heading would push those above the gap down a row.
    if let [first, rest @ ..] = &labels[..]
        && has_header == Some(false)
        && labels.len() == expected
        && !(rest.is_empty() || is_number(first.as_bytes()) || is_class(first))
        && rest.iter().all(is_class)
    {
        return Err(Cause::HeadingOrLabel(quote(first.as_bytes())).at(first_lines[skipped]));
    }
    Ok(labels)
}
