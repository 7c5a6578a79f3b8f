//! The meaning of an audit file: what to verify, and what to demand of it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use svmcert_common::{Amount, Property};
use svmcert_engine::{Question, Request};

use crate::file::{self, EntryValue};
use crate::gate::{Gate, GateKind};
use crate::{CheckEntry, CheckTable, Error, LineError};

/// Models in one audit. Matching them with an earlier run's takes quadratic time.
pub(crate) const MAX_MODELS: usize = 1_000;
const NAME: &str = "name";
const TOLERANCE: &str = "tolerance";

/// Knows the options of `verify`.
pub trait Parser {
    /// Their names as keys.
    fn keys(&self) -> Vec<String>;

    /// Reads a table of those keys, whose paths are relative to `folder`.
    fn parse(&self, table: &CheckTable, folder: &Path) -> Result<CheckRequest, LineError>;
}

/// What a check asks of the engine.
#[derive(Debug, Clone)]
pub struct CheckRequest {
    /// The files, radii and settings.
    pub request: Request,
    /// The radii in the order that the user wrote them.
    pub listed: Vec<f64>,
}

/// A valid audit file. The files that it names have not been read.
#[derive(Debug)]
pub struct Audit {
    pub(crate) path: PathBuf,
    pub(crate) checks: Vec<Check>,
}

#[derive(Debug)]
pub(crate) struct Check {
    pub line: usize,
    /// The name that the user gave it.
    pub name: Option<String>,
    pub request: Request,
    /// `verify`'s options, as written.
    pub options: BTreeMap<String, String>,
    pub gates: Vec<Gate>,
}

impl Audit {
    /// Reads an audit file.
    pub fn read(path: &Path, parser: &dyn Parser) -> Result<Self, Error> {
        let (text, mut audit) = (file::read(path)?, Self { path: path.into(), checks: Vec::new() });
        audit.checks = checks(&text, audit.folder(), parser).map_err(|found| audit.error(found))?;
        Ok(audit)
    }

    /// A folder for the history beside the file, such as `audit-runs` for `audit.toml`.
    pub fn default_out(path: &Path) -> PathBuf {
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push("-runs");
        path.with_file_name(name)
    }

    /// What the file's paths are relative to.
    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub(crate) fn error(&self, mistake: LineError) -> Error {
        Error::File { path: self.path.clone(), mistake }
    }
}

fn checks(text: &str, folder: &Path, parser: &dyn Parser) -> Result<Vec<Check>, LineError> {
    let mut keys = parser.keys();
    keys.extend(
        [NAME, TOLERANCE].into_iter().chain(GateKind::ALL.map(GateKind::key)).map(String::from),
    );
    let (mut checks, mut names, mut models) = (Vec::new(), HashSet::new(), 0);
    for table in file::tables(text, &keys)? {
        let check = Check::new(table, folder, parser)?;
        let mistake = |message| Err(LineError { line: check.line, message });
        if let Some(name) = check.name.clone().filter(|name| !names.insert(name.clone())) {
            return mistake(format!("an earlier check is also named {name:?}"));
        }
        models += check.request.models.len();
        if models > MAX_MODELS {
            return mistake(format!("the checks pass the limit of {MAX_MODELS} models in all"));
        }
        checks.push(check);
    }
    Ok(checks)
}

impl Check {
    fn new(mut table: CheckTable, folder: &Path, parser: &dyn Parser) -> Result<Self, LineError> {
        let mut take = |key| table.entries.extract_if(.., |entry| entry.key == key).last();
        let name = take(NAME).map(|entry| match &entry.value {
            EntryValue::One(name) if !name.trim().is_empty() => Ok(name.clone()),
            _ => Err(entry.mistake("takes some text")),
        });
        let gates: Vec<_> =
            GateKind::ALL.into_iter().filter_map(|kind| Some((kind, take(kind.key())?))).collect();
        let tolerance = take(TOLERANCE);
        let mut asked = parser.parse(&table, folder)?;
        let tolerance = range_tolerance(&gates, tolerance, asked.request.property)?;
        let mut options: BTreeMap<_, _> =
            table.entries.into_iter().map(|e| (e.key, e.value.text())).collect();
        if let Some(tolerance) = tolerance {
            asked.request.question = Question::Bounds;
            asked.request.property = Property::Range(tolerance);
            options.insert(TOLERANCE.to_owned(), tolerance.to_string());
        }
        let gates = gates.iter().map(|(kind, entry)| Gate::new(*kind, entry, &asked));
        Ok(Self {
            line: table.line,
            name: name.transpose()?,
            gates: gates.collect::<Result<_, _>>()?,
            options,
            request: asked.request,
        })
    }

    pub fn has_drop_gate(&self) -> bool {
        self.gates.iter().any(|gate| gate.kind.is_drop())
    }

    pub fn gate(&self, kind: GateKind) -> Option<&Gate> {
        self.gates.iter().find(|gate| gate.kind == kind)
    }
}

/// The tolerance of a check's ranges, if a gate asks for those. It then has no verdicts.
fn range_tolerance(
    gates: &[(GateKind, CheckEntry)],
    tolerance: Option<CheckEntry>,
    property: Property,
) -> Result<Option<Amount>, LineError> {
    let Some((_, width)) = gates.iter().find(|(kind, _)| kind.is_width()) else {
        let needless =
            |entry: CheckEntry| Err(entry.mistake("needs `max_width` or `max_mean_width`"));
        return tolerance.map_or(Ok(None), needless);
    };
    if !property.is_label() || gates.iter().any(|(kind, _)| !kind.is_width()) {
        return Err(width.mistake(
            "is about ranges, so it needs a check of its own, without `within`, `threshold` or a gate on verdicts",
        ));
    }
    let parse = |entry: CheckEntry| {
        entry
            .joined()?
            .parse()
            .map_err(|expected| entry.mistake(format!("is not valid: {expected}")))
    };
    tolerance.map_or(Ok(Amount::TOLERANCE), parse).map(Some)
}
