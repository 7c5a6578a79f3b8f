//! The options of `audit`, and a check's keys as options of `verify`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, Args, Command, FromArgMatches, ValueHint};
use svmcert_audit::{CheckEntry, CheckRequest, CheckTable, LineError, Parser};
use svmcert_engine::{Question, parse_radii};
use svmcert_formats::Scale;

use super::run::CheckpointArgs;
use super::{ComputeArgs, VerifyArgs};

/// Run a file of checks, and gate them against thresholds and the last passing run
#[derive(Debug, Args)]
#[command(after_help = "\
A check takes the options of `verify` by name, and paths are relative to the file:
  [[check]]
  model = \"models/spam.model\"
  data = \"data/test.csv\"
  eps = [0.01, 0.03]
  min_certified_accuracy = 90.0   # percent, at every eps; or one value for each
  max_drop = 0.5                  # points, against the last passing run

A check with max_width or max_mean_width runs `bounds` in its place.

Exit codes: 0 passed, 1 a gate failed, 2 bad input or usage, 3 incomplete.")]
pub struct AuditArgs {
    /// The checks, in TOML
    #[arg(value_name = "FILE")]
    pub file: PathBuf,
    /// The audit's history, to which each run adds a dated folder [default: audit-runs, beside
    /// audit.toml]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Make this run the baseline: the first time, or after a drop or an easier check. Minimums
    /// still apply
    #[arg(long)]
    pub accept: bool,
    /// Exit 2 before any work if --out has no passing run to compare with
    #[arg(long, conflicts_with = "accept")]
    pub require_baseline: bool,
    #[command(flatten)]
    pub checkpoint: CheckpointArgs,
    #[command(flatten)]
    pub compute: ComputeArgs,
    /// Run on the cluster of this client.access file
    #[arg(long, value_name = "FILE", help_heading = "Computing")]
    pub cluster: Option<PathBuf>,
}

/// Reads a check with `verify`'s own parser, so the two have the same options, defaults and limits.
pub struct CheckParser(Command);

impl CheckParser {
    pub fn new() -> Self {
        Self(VerifyArgs::augment_args(Command::new("check").no_binary_name(true)))
    }

    fn arguments(&self, table: &CheckTable, folder: &Path) -> Result<Vec<OsString>, LineError> {
        // A value after `=` or `--` is never taken for an option.
        let (mut options, mut models) = (Vec::new(), vec![OsString::from("--")]);
        for entry in &table.entries {
            let arg = self.0.get_arguments().find(|arg| keys(arg).contains(&entry.key));
            let arg = arg.expect("a table has only the keys that this parser listed");
            let Some(long) = arg.get_long() else {
                models.extend(entry.paths(folder)?.into_iter().map(OsString::from));
                continue;
            };
            if !belongs_in_a_check(arg) {
                return Err(entry.mistake("belongs on the command line, and not in a check"));
            }
            let mut option = OsString::from(format!("--{long}"));
            if arg.get_action().takes_values() {
                option.extend(["=".into(), value(entry, arg, folder)?]);
            } else if !entry.flag()? {
                continue;
            }
            options.push(option);
        }
        Ok([options, models].concat())
    }
}

impl Parser for CheckParser {
    fn keys(&self) -> Vec<String> {
        self.0.get_arguments().flat_map(keys).collect()
    }

    fn parse(&self, table: &CheckTable, folder: &Path) -> Result<CheckRequest, LineError> {
        let matches = self.0.clone().try_get_matches_from(self.arguments(table, folder)?);
        let parsed = matches.and_then(|matches| VerifyArgs::from_arg_matches(&matches));
        let args = parsed.map_err(|error| explain(&error, table))?;
        let written = args.radii.text(&args.run);
        let radii = |text: &str| parse_radii(text).expect("`verify` has accepted these radii");
        Ok(CheckRequest {
            request: args.radii.request(&args.run, Question::Verify, args.property.property()),
            listed: written.split(',').flat_map(|item| radii(item).to_vec()).collect(),
        })
    }
}

fn keys(arg: &Arg) -> Vec<String> {
    match arg.get_long() {
        Some(long) => vec![long.replace('-', "_")],
        None => vec!["model".to_owned(), "models".to_owned()],
    }
}

fn belongs_in_a_check(arg: &Arg) -> bool {
    !matches!(arg.get_help_heading(), Some("Computing" | "Output"))
}

fn value(entry: &CheckEntry, arg: &Arg, folder: &Path) -> Result<OsString, LineError> {
    if arg.get_value_hint() != ValueHint::AnyPath
        || (entry.key == "scale" && entry.items()? == [Scale::NONE])
    {
        return Ok(entry.joined()?.into());
    }
    match &entry.paths(folder)?[..] {
        [path] => Ok(path.into()),
        _ => Err(entry.mistake("takes one path")),
    }
}

/// The first paragraph of clap's message, at the line of the key that it is about.
fn explain(error: &clap::Error, table: &CheckTable) -> LineError {
    if error.kind() == ErrorKind::MissingRequiredArgument {
        let message =
            "a check needs `model`, `data` and, unless it has `vary` or `boxes`, `eps`".to_owned();
        return LineError { line: table.line, message };
    }
    let option = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let key = option.trim_start_matches('-').split(' ').next().unwrap_or("").replace('-', "_");
    let entry = table.entries.iter().find(|entry| entry.key == key);
    let text = error.to_string().replace(&format!("'{option}'"), &format!("`{key}`"));
    let lines = text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
    LineError {
        line: entry.map_or(table.line, |entry| entry.line),
        message: lines.map(str::trim).collect::<Vec<_>>().join(" "),
    }
}
