//! Compares a run's files with those that were written again from its confirmed findings.

use std::path::Path;

use svmcert_report::file_names::{self, PAGE, SUMMARY};
use svmcert_report::{Summary, compare, is_page};

use super::{CheckError, CheckReport, RecordedRun};
use crate::{Error, Run};

/// The title of the part of a page that other runs' figures make.
const TREND: &str = "Trend across audits";

pub(super) fn compare(
    recorded: &RecordedRun,
    Run { job, metadata }: &Run,
    (copy, summary): (&Path, Summary),
    outcome: &mut CheckReport,
) -> Result<(), Error> {
    let folder = &recorded.folder;
    let tables = file_names::touched(metadata, job);
    for name in tables.filter(|name| name.ends_with(".csv")) {
        let (found, expected) = (folder.join(name), copy.join(name));
        let mut fail = |what: String| outcome.fail(&format!("{name}: {what}"));
        if expected.exists() {
            compare::table(&found, &expected, &mut fail).unwrap_or_else(|e| fail(e.to_string()));
        } else if found.exists() {
            fail("the run did not write this file".to_owned());
        }
    }
    if !summary.complete {
        outcome.notes.push("The run is incomplete: some tasks failed or have not finished.".into());
    }
    let summary = Summary { proof_version: recorded.proof_version, ..summary };
    let expected = serde_json::to_value(summary).map_err(CheckError::Options)?;
    compare::json("", &recorded.json, &expected, &mut |what| {
        outcome.fail(&format!("{SUMMARY}: {what}"));
    });
    if outcome.is_confirmed() && folder.join(PAGE).exists() {
        compare_page(recorded, copy, outcome);
    }
    Ok(())
}

fn compare_page(recorded: &RecordedRun, copy: &Path, outcome: &mut CheckReport) {
    let page = recorded.folder.join(PAGE);
    let why = match is_page(&page).then(|| compare::text(&page, &copy.join(PAGE))) {
        Some(Ok((_, true))) => return,
        None => "svmcert did not write it",
        _ if recorded.version != env!("CARGO_PKG_VERSION") => "another version of svmcert wrote it",
        Some(Ok((text, _))) if text.contains(TREND) => "it also shows earlier audits",
        Some(Ok(_)) => {
            return outcome.fail(&format!("{PAGE}: it is not the page of these results"));
        }
        Some(Err(cause)) => return outcome.fail(&format!("{PAGE}: {cause}")),
    };
    outcome.notes.push(format!("{PAGE} was not checked, because {why}."));
}
