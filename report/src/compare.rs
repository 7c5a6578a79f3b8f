//! Names each difference between a run's files and those that its confirmed findings give.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use csv::{Reader, StringRecord};
use serde_json::Value;

use crate::certificates::open_plain;

/// The columns that say which row is meant.
const KEYS: [&str; 5] = ["classifier", "model", "sample", "eps", "field"];
/// The most characters that a message quotes of a cell or a value.
const QUOTED: usize = 80;

/// Takes the message for each difference.
pub type Faults<'a> = &'a mut dyn FnMut(String);

fn brief(text: &str) -> String {
    match text.char_indices().nth(QUOTED) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None if text.is_empty() => "empty".to_owned(),
        None => text.to_owned(),
    }
}

fn differs(what: &str, found: &str, expected: &str) -> String {
    format!("{what} is {}, but the certificates give {}", brief(found), brief(expected))
}

/// Compares two values at `path` in a JSON file.
pub fn json(path: &str, found: &Value, expected: &Value, fault: Faults<'_>) {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            for key in found.keys().filter(|key| !expected.contains_key(*key)) {
                fault(format!("{path}.{} is not part of the results", brief(key)));
            }
            for (key, expected) in expected {
                match found.get(key) {
                    Some(found) => json(&format!("{path}.{key}"), found, expected, fault),
                    None => fault(format!("{path}.{key} is missing")),
                }
            }
        }
        (Value::Array(found), Value::Array(expected)) => {
            let lengths = [found.len(), expected.len()].map(|length| length.to_string());
            if found.len() != expected.len() {
                fault(differs(&format!("the length of {path}"), &lengths[0], &lengths[1]));
            }
            for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
                json(&format!("{path}[{at}]"), found, expected, fault);
            }
        }
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() => {}
        _ if found == expected => {}
        _ => fault(differs(path, &found.to_string(), &expected.to_string())),
    }
}

/// At most as much of a file as an edited copy of `expected` could need.
fn open_like(found: &Path, expected: &Path) -> io::Result<io::Take<File>> {
    let (file, limit) = (open_plain(found)?, 4 * expected.metadata()?.len() + (1 << 20));
    if file.metadata()?.len() > limit {
        return Err(io::Error::other("it is far longer than the run's results"));
    }
    Ok(file.take(limit))
}

/// The text of a file, and whether it equals another.
pub fn text(found: &Path, expected: &Path) -> io::Result<(String, bool)> {
    let text = io::read_to_string(open_like(found, expected)?)?;
    let is_same = text.lines().eq(fs::read_to_string(expected)?.lines());
    Ok((text, is_same))
}

/// A spreadsheet may save 3 as 3.0.
fn is_same(found: &str, expected: &str) -> bool {
    found == expected || found.parse().is_ok_and(|number: f64| expected.parse() == Ok(number))
}

/// Rows that have yet to meet the one with the same key in the other file.
type Unmatched = BTreeMap<String, Vec<StringRecord>>;

/// Compares two CSV files. Only the rows that are out of place are held.
pub fn table(found: &Path, expected: &Path, fault: Faults<'_>) -> io::Result<()> {
    let mut theirs = Reader::from_reader(open_like(found, expected)?);
    let mut ours = Reader::from_path(expected)?;
    let columns = ours.headers()?.clone();
    if *theirs.headers()? != columns {
        let columns = Vec::from_iter(&columns).join(",");
        return Err(io::Error::other(format!("its header is not {columns}")));
    }
    let key = |row: &StringRecord| {
        let cells = columns.iter().zip(row).filter(|(column, _)| KEYS.contains(column));
        let part = |(column, cell): (&str, &str)| match (column, cell.parse::<f64>()) {
            ("sample" | "eps", Ok(number)) => format!("{column} {}", crate::number(number)),
            _ => format!("{column} {}", brief(cell)),
        };
        Vec::from_iter(cells.map(part)).join(", ")
    };
    let compare = |found: &StringRecord, expected: &StringRecord, fault: Faults<'_>| {
        let cells = columns.iter().zip(found.iter().zip(expected));
        let wrong = cells.filter(|(_, (found, expected))| !is_same(found, expected));
        let wrong = Vec::from_iter(wrong.map(|(column, cells)| differs(column, cells.0, cells.1)));
        if !wrong.is_empty() {
            fault(format!("{}: {}", key(expected), wrong.join("; ")));
        }
    };
    let (mut extra, mut missing, mut has_moved) = (Unmatched::new(), Unmatched::new(), false);
    let (mut found, mut expected) = (StringRecord::new(), StringRecord::new());
    loop {
        let has = (theirs.read_record(&mut found)?, ours.read_record(&mut expected)?);
        match has {
            (false, false) => break,
            (true, true) if found == expected => continue,
            (true, true) if key(&found) == key(&expected) => {
                compare(&found, &expected, fault);
                continue;
            }
            _ => has_moved = true,
        }
        if has.0 {
            match take(&mut missing, &key(&found)) {
                Some(expected) => compare(&found, &expected, fault),
                None => extra.entry(key(&found)).or_default().push(found.clone()),
            }
        }
        if has.1 {
            match take(&mut extra, &key(&expected)) {
                Some(found) => compare(&found, &expected, fault),
                None => missing.entry(key(&expected)).or_default().push(expected.clone()),
            }
        }
    }
    if has_moved && extra.is_empty() && missing.is_empty() {
        fault("its rows are not in the order that the run wrote".to_owned());
    }
    missing.keys().for_each(|key| fault(format!("{key}: the row is missing")));
    extra.keys().for_each(|key| fault(format!("{key}: the row is repeated, or not the run's")));
    Ok(())
}

fn take(rows: &mut Unmatched, key: &str) -> Option<StringRecord> {
    let row = rows.get_mut(key)?.pop();
    if rows[key].is_empty() {
        rows.remove(key);
    }
    row
}
