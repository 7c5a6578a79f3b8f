//! The syntax of an audit file: tables of known keys, each with its line.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use svmcert_common::Change;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use crate::{Error, LineError};

const MAX_BYTES: usize = 1 << 20;
const CHECK: &str = "check";
/// The least Jaro similarity at which a key is suggested.
const SIMILAR: f64 = 0.7;
const BACKSLASH: &str = "A backslash in double quotes starts an escape, so put a Windows path in \
    single quotes";

/// One `[[check]]`.
#[derive(Debug, Clone)]
pub struct CheckTable {
    /// Its first line.
    pub line: usize,
    /// Its keys, in the file's order.
    pub entries: Vec<CheckEntry>,
}

/// One key and its value.
#[derive(Debug, Clone)]
pub struct CheckEntry {
    /// The key, with underscores for hyphens.
    pub key: String,
    /// Its line.
    pub line: usize,
    pub(crate) value: EntryValue,
}

/// Numbers stay text, so that they are parsed as on the command line.
#[derive(Debug, Clone)]
pub(crate) enum EntryValue {
    Flag(bool),
    One(String),
    List(Vec<String>),
}

impl CheckEntry {
    /// A mistake in this entry. `what` continues a sentence that starts with the key.
    pub fn mistake(&self, what: impl Display) -> LineError {
        LineError { line: self.line, message: format!("`{}` {what}", self.key) }
    }

    /// The value, which must be `true` or `false`.
    pub fn flag(&self) -> Result<bool, LineError> {
        match self.value {
            EntryValue::Flag(flag) => Ok(flag),
            _ => Err(self.mistake("takes true or false, without quotes")),
        }
    }

    /// The value, or the items of its list.
    pub fn items(&self) -> Result<&[String], LineError> {
        match &self.value {
            EntryValue::Flag(_) => Err(self.mistake("cannot be true or false")),
            EntryValue::One(item) => Ok(std::slice::from_ref(item)),
            EntryValue::List(items) => Ok(items),
        }
    }

    /// The value, or the items of its list, as paths from `folder`.
    pub fn paths(&self, folder: &Path) -> Result<Vec<PathBuf>, LineError> {
        let items = self.items()?;
        if items.iter().any(|item| item.contains(char::is_control)) {
            return Err(self.mistake(format!("has a control character. {BACKSLASH}")));
        }
        Ok(items.iter().map(|item| folder.join(item)).collect())
    }

    /// The value as it would be typed after an option.
    pub fn joined(&self) -> Result<String, LineError> {
        match &self.value {
            EntryValue::List(items) if items.iter().any(|item| item.contains(',')) => {
                Err(self.mistake("cannot have a comma inside an item of its list"))
            }
            value => Ok(value.text()),
        }
    }
}

impl EntryValue {
    pub fn text(&self) -> String {
        match self {
            Self::Flag(flag) => if *flag { "yes" } else { "no" }.to_owned(),
            Self::One(item) => item.clone(),
            Self::List(items) => items.join(","),
        }
    }

    fn of(value: &DeValue<'_>) -> Option<Self> {
        let scalar = |value: &DeValue<'_>| match value {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Integer(number) => Some(number.to_string()),
            DeValue::Float(number) => Some(number.to_string()),
            _ => None,
        };
        match value {
            DeValue::Boolean(flag) => Some(Self::Flag(*flag)),
            DeValue::Array(items) if !items.is_empty() => items
                .iter()
                .map(|item| scalar(item.get_ref()))
                .collect::<Option<_>>()
                .map(Self::List),
            // As in `vary = { age = 2, job = ["clerk", "sales"] }`.
            DeValue::Table(table) if !table.is_empty() => {
                let entry = |(name, value): (&Spanned<DeString<'_>>, &Spanned<DeValue<'_>>)| {
                    let is_flat = !matches!(value.get_ref(), DeValue::Table(_));
                    let change = match is_flat.then(|| Self::of(value.get_ref()))?? {
                        Self::One(change) => change,
                        Self::List(values) => Change::Among(values).to_string(),
                        Self::Flag(_) => return None,
                    };
                    Some(format!("{}={change}", name.get_ref()))
                };
                Some(Self::One(table.iter().map(entry).collect::<Option<Vec<_>>>()?.join(",")))
            }
            value => scalar(value).map(Self::One),
        }
    }
}

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > MAX_BYTES {
            return Err(io::Error::other("it is over the limit of 1 MiB"));
        }
        String::from_utf8(bytes).map_err(|_| io::Error::other("TOML must be saved as UTF-8"))
    };
    read().map_err(Error::reading(path))
}

/// The checks of a file, of which there is at least one, with no key outside `keys`.
pub(crate) fn tables(text: &str, keys: &[String]) -> Result<Vec<CheckTable>, LineError> {
    let reader = Reader { line_ends: text.match_indices('\n').map(|end| end.0).collect(), keys };
    let document = DeTable::parse(text).map_err(|error| {
        let line = reader.line(error.span().unwrap_or_default().start);
        let mut message = format!("this is not valid TOML: {}", error.message());
        if text.lines().nth(line - 1).is_some_and(|line| line.contains('\\')) {
            message += &format!(". {BACKSLASH}");
        }
        LineError { line, message }
    })?;
    let mut tables = Vec::new();
    for (key, value) in document.get_ref() {
        let (line, key) = (reader.line(key.span().start), &**key.get_ref());
        let message = match value.get_ref() {
            DeValue::Array(checks) if key == CHECK => {
                tables =
                    checks.iter().map(|check| reader.table(check)).collect::<Result<_, _>>()?;
                continue;
            }
            _ if key == CHECK => "each check starts with [[check]], in double brackets".to_owned(),
            _ if keys.iter().any(|known| known == key) => {
                format!("`{key}` must come after a [[check]] line")
            }
            _ => unknown(key, &[CHECK.to_owned()]),
        };
        return Err(LineError { line, message });
    }
    if tables.is_empty() {
        return Err(LineError {
            line: 1,
            message: "there is no [[check]] in this file".to_owned(),
        });
    }
    Ok(tables)
}

struct Reader<'a> {
    line_ends: Vec<usize>,
    keys: &'a [String],
}

impl Reader<'_> {
    fn line(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }

    fn table(&self, check: &Spanned<DeValue<'_>>) -> Result<CheckTable, LineError> {
        let line = self.line(check.span().start);
        let DeValue::Table(table) = check.get_ref() else {
            return Err(LineError { line, message: "a check must be a table".to_owned() });
        };
        let mut pairs: Vec<_> = table.iter().collect();
        pairs.sort_by_key(|(key, _)| key.span().start);
        let mut entries = Vec::<CheckEntry>::new();
        for (written, value) in pairs {
            let (line, written) = (self.line(written.span().start), written.get_ref());
            let key = written.replace('-', "_");
            let message = match EntryValue::of(value.get_ref()) {
                _ if !self.keys.contains(&key) => unknown(written, self.keys),
                _ if key != "vary" && matches!(value.get_ref(), DeValue::Table(_)) => {
                    format!("`{key}` takes text, a number, or a list of one or more of them")
                }
                _ if entries.iter().any(|entry| entry.key == key) => {
                    format!("`{key}` is given twice")
                }
                Some(value) => {
                    entries.push(CheckEntry { key, line, value });
                    continue;
                }
                None => format!("`{key}` takes text, a number, or a list of one or more of them"),
            };
            return Err(LineError { line, message });
        }
        Ok(CheckTable { line, entries })
    }
}

fn unknown(key: &str, keys: &[String]) -> String {
    let lower = key.to_lowercase();
    let scored = keys.iter().map(|known| (strsim::jaro(&lower, known), known));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 >= SIMILAR) {
        Some((_, known)) => format!("unknown key `{key}`; did you mean `{known}`?"),
        None => format!("unknown key `{key}`; the keys here are {}", keys.join(", ")),
    }
}
