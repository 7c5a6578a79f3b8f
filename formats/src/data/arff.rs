//! Weka's ARFF: a header of `@attribute NAME TYPE` lines, and after `@data` a row on each line, as
//! `1.5,'a b',?` or, with the zeros left out, as `{0 1.5, 2 ?}`.

use std::borrow::Cow;

use memchr::memchr2;
use svmcert_common::limits::MAX_FEATURES;

use super::table::{self, Cells, ColumnRoles, DecimalMarks, End, Heading, RowReader};
use crate::categories::Spelling;
use crate::cell::Cell;
use crate::requirements::ModelRequirements;
use crate::rows::Layout;
use crate::samples::{RawData, Samples};
use crate::text::{Lines, Text, split_word, to_string};
use crate::{Cause, DecimalMark, Error, ReadOptions, number};

/// How many lines of comments may stand before the header.
const MAX_COMMENTS: usize = 10_000;

struct Attribute {
    name: String,
    /// Its value in a sparse row that leaves it out: zero, or the first of its nominal values.
    omitted: Cell<'static>,
}

fn is_comment(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"%")
}

/// Whether the first line that is no comment opens an ARFF header.
pub(crate) fn recognise(text: &mut Text<'_>) -> Result<bool, Error> {
    let count = if text.peek(1)?.iter().any(|line| is_comment(line.1)) { MAX_COMMENTS } else { 1 };
    let first = text.peek(count)?.into_iter().find(|line| !is_comment(line.1));
    Ok(first.is_some_and(|line| split_word(line.1).0.eq_ignore_ascii_case(b"@relation")))
}

pub(crate) fn read(
    text: &mut Text<'_>,
    options: &ReadOptions,
    required: &ModelRequirements<'_>,
) -> Result<RawData, Error> {
    let attributes = read_header(text)?;
    let names = Some(attributes.iter().map(|attribute| attribute.name.clone()).collect());
    let heading = Heading { columns: attributes.len(), names, usual_labels: Some(End::Last) };
    let every: Vec<usize> = (0..attributes.len()).collect();
    let lines = text.peek_spread(|row, rows| heading.previews(row, rows))?;
    let preview = lines.iter().filter(|line| !is_comment(line.1)).map(|&(number, line)| {
        let cells = row(line, &attributes, &every).map_err(|cause| cause.at(number))?;
        Ok(cells.into_iter().map(|(_, cell)| cell.into_text()).collect())
    });
    let preview: Vec<Cells<'_>> = preview.collect::<Result<_, Error>>()?;
    if lines.is_empty() {
        return Ok(RawData::new(Samples::default(), Layout::Dense(0)));
    }
    let columns = ColumnRoles::choose(&heading, &preview, options, required)?;

    let is_never_left_out = |&column: &usize| {
        let (role, omitted) = (columns.roles[column], attributes[column].omitted.clone());
        role.is_label || role.text.is_some() || number::any(&omitted.into_text()) != Some(0.0)
    };
    let filled: Vec<usize> = every.into_iter().filter(is_never_left_out).collect();
    let empty = || RowReader::new(&columns, DecimalMarks::new(Some(DecimalMark::Point), b','));
    let parse = |lines: Lines<'_>| {
        let mut rows = empty();
        for (number, line) in lines.filter(|line| !is_comment(line.1)) {
            let pushed = row(line, &attributes, &filled).and_then(|cells| rows.push(cells, number));
            pushed.map_err(|cause| cause.at(number))?;
        }
        Ok(rows)
    };
    let mut all = empty();
    text.parse(parse, |later| all.append(later))?;
    table::finish(all, Spelling::Text, options, required)
}

fn read_header(text: &mut Text<'_>) -> Result<Vec<Attribute>, Error> {
    let mut attributes = Vec::new();
    loop {
        let Some((number, line)) = text.next_line()? else {
            return Err(text.error_here(Cause::MissingField("@data")));
        };
        let (word, rest) = split_word(&line);
        match &word.to_ascii_lowercase()[..] {
            [b'%', ..] | b"@relation" => {}
            b"@attribute" => attributes.push(attribute(rest).map_err(|cause| cause.at(number))?),
            b"@data" if !attributes.is_empty() => return Ok(attributes),
            _ => return Err(Cause::expected("an ARFF @attribute", word).at(number)),
        }
        Cause::limit("features", attributes.len().saturating_sub(1), MAX_FEATURES)?;
    }
}

fn attribute(mut rest: &[u8]) -> Result<Attribute, Cause> {
    let name = to_string(&token(&mut rest, b" \t{")?.into_text());
    let omitted = match rest.trim_ascii_start().strip_prefix(b"{") {
        Some(mut values) => Cell::Text(token(&mut values, b",}")?.into_text().into_owned().into()),
        None if split_word(rest).0.eq_ignore_ascii_case(b"relational") => {
            return Err(Cause::Unsupported("a relational ARFF attribute"));
        }
        None => Cell::Integer(0),
    };
    Ok(Attribute { name, omitted })
}

/// A line's cells by ascending column. A sparse one gets those of `filled` that it leaves out.
fn row<'a>(
    line: &'a [u8],
    attributes: &[Attribute],
    filled: &[usize],
) -> Result<Vec<(usize, Cell<'a>)>, Cause> {
    let mut cells = Vec::<(usize, Cell<'_>)>::new();
    let Some(mut rest) = line.trim_ascii().strip_prefix(b"{") else {
        return dense_row(line, attributes.len());
    };
    while !rest.trim_ascii_start().starts_with(b"}") {
        let (word, mut value) = split_word(rest);
        let index = number::whole(word, "an attribute's index or `}`")?;
        if let Some(&(before, _)) = cells.last().filter(|last| index <= last.0) {
            return Err(Cause::Unordered { index, before });
        }
        Cause::limit("attributes", index.saturating_add(1), attributes.len())?;
        cells.push((index, token(&mut value, b",}")?));
        rest = after_comma(value);
    }
    let is_left_out = |column: &&usize| cells.binary_search_by_key(*column, |cell| cell.0).is_err();
    let omitted = filled.iter().filter(is_left_out).map(|&c| (c, attributes[c].omitted.clone()));
    cells.extend(omitted.collect::<Vec<_>>());
    cells.sort_by_key(|cell| cell.0);
    Ok(cells)
}

fn dense_row(line: &[u8], count: usize) -> Result<Vec<(usize, Cell<'_>)>, Cause> {
    let (mut cells, mut rest) = (Vec::new(), line.trim_ascii());
    // Weka lets spaces separate values. Between commas and tabs, other writers leave them unquoted.
    let is_spaced = count > 1 && memchr2(b',', b'\t', rest).is_none();
    let ends: &[u8] = if is_spaced { b" %" } else { b",\t%" };
    // A weight in braces may follow the values.
    while !matches!(rest, [] | [b'{' | b'%', ..]) && cells.len() <= count {
        let cell = token(&mut rest, ends).map_err(|cause| cause.in_cell(cells.len()))?;
        cells.push((cells.len(), cell));
        rest = after_comma(rest);
    }
    Cause::count("cells", count, cells.len()).map(|()| cells)
}

fn after_comma(rest: &[u8]) -> &[u8] {
    let rest = rest.trim_ascii_start();
    rest.strip_prefix(b",").unwrap_or(rest).trim_ascii_start()
}

/// Takes a name or a value: in either kind of quotes, or else up to one of `ends`.
fn token<'a>(rest: &mut &'a [u8], ends: &[u8]) -> Result<Cell<'a>, Cause> {
    let text = rest.trim_ascii_start();
    let [quote @ (b'\'' | b'"'), ..] = text else {
        let word;
        (word, *rest) = text.split_at(text.iter().take_while(|byte| !ends.contains(byte)).count());
        return Ok(match word.trim_ascii() {
            b"?" | b"" => Cell::Missing,
            word => Cell::Text(word.into()),
        });
    };
    let (mut contents, mut bytes) = (Vec::new(), text[1..].iter());
    loop {
        match bytes.next().ok_or_else(|| Cause::expected("a closing quote", text))? {
            byte if byte == quote => break,
            b'\\' => contents.extend(bytes.next().map(|&byte| match byte {
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                other => other,
            })),
            &byte => contents.push(byte),
        }
    }
    *rest = bytes.as_slice();
    Ok(Cell::Text(Cow::Owned(contents)))
}
