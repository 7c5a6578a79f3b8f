//! Labels in a file of their own: an array, or a column of text.

use super::csv::Dialect;
use super::{array, foreign};
use crate::requirements::{ModelRequirements, is_label_heading};
use crate::samples::Samples;
use crate::text::{SNIFFED_LINES, Text, to_string};
use crate::{Cause, Error};

const MAX_SURPLUS: usize = 1_000_000;

/// Gives each sample its label.
pub(crate) fn read(
    text: &mut Text<'_>,
    samples: &mut Samples,
    required: &ModelRequirements<'_>,
) -> Result<(), Error> {
    if let Some(array) = array::read(text)? {
        return array.label(samples, required);
    }
    foreign::check(text)?;
    foreign::check_text(text)?;
    let labels = read_column(text, samples.rows.len(), required)?;
    Ok(samples.relabel(&labels)?)
}

/// A label on each line. Under a header, an index may stand before it, as pandas and R write one.
fn read_column(
    text: &mut Text<'_>,
    expected: usize,
    required: &ModelRequirements<'_>,
) -> Result<Vec<String>, Error> {
    let start = text.peek(SNIFFED_LINES)?;
    let mut dialect = Dialect::sniff(&start);
    // A space within a label that is not quoted separates nothing.
    if dialect.separator == b' ' && !start.iter().all(|(_, line)| line.starts_with(b"\"")) {
        dialect.separator = b',';
    }
    let (mut labels, mut has_header, mut columns) = (Vec::new(), None, None);
    let mut has_index = false;
    while let Some((number, line)) = text.next_line()? {
        let cells = dialect.cells(&line).map_err(|cause| cause.at(number))?;
        let label = cells.last().map(|cell| to_string(cell)).unwrap_or_default();
        if has_header.is_none() {
            let is_heading = is_label_heading(&label) && !required.is_class(&label);
            has_header = Some(is_heading || (cells.len() == 2 && cells[0].is_empty()));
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
        labels.push(label);
        // A few too many are counted for the message, but the file may be endless.
        Cause::limit("labels", labels.len(), expected + MAX_SURPLUS)?;
    }
    let is_unknown_label =
        |first: &String| !required.is_class(first) && !labels[1..].contains(first);
    if has_header == Some(true) || (labels.len() == expected + 1 && is_unknown_label(&labels[0])) {
        labels.remove(0);
    } else if has_index {
        let what = "a label file with two columns and no header";
        let remedy = "keep only the labels, or the argmax of one-hot labels";
        return Err(Cause::OtherFormat { what, remedy }.into());
    }
    Ok(labels)
}
