//! `junit.xml`: a suite for each check, and a case for each classifier and gate.

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};
use svmcert_engine::{number, printable};

use super::short;
use crate::AuditOutcome;
use crate::changes::{CHANGES, Changes, Regression};
use crate::evaluate::{GateResult, GateState};
use crate::outcome::{CheckOutcome, ClassifierOutcome};

impl AuditOutcome {
    pub(crate) fn junit(&self) -> String {
        let suite = |check: &CheckOutcome| {
            let message = check.unfinished.as_deref().map(xml);
            let tag = if message.is_some() { "error" } else { "system-out" };
            let mut cases = vec![json!({ "name": "complete", "tag": tag, "message": message })];
            cases.extend(check.gates().map(gate));
            (xml(&check.name), cases, lines(self.notes.iter().chain(&check.notes).cloned()))
        };
        let suites: Vec<_> = self.checks.iter().map(suite).collect();
        let all: Vec<_> = suites.iter().flat_map(|suite| &suite.1).collect();
        let context = Serde(json!({ "run": self.run, "all": all, "suites": suites }));
        let template = include_str!("../../templates/junit.xml");
        let text = Environment::new().render_named_str("junit.xml", template, context);
        text.expect("the template is valid") + "\n"
    }
}

/// A gate's test case. The tag of its one child gives the result.
fn gate((classifier, result): (&ClassifierOutcome, &GateResult)) -> Value {
    let (tag, prefix) = match result.state {
        GateState::Passed => ("system-out", None),
        GateState::Skipped => ("skipped", Some("")),
        GateState::Accepted => ("skipped", Some("accepted: ")),
        GateState::Failed => ("failure", Some("")),
    };
    json!({
        "name": xml(&format!("{}: {}", classifier.name, result.kind.key())),
        "tag": tag,
        "message": prefix.map(|prefix| xml(&format!("{prefix}{}", result.details[0]))),
        "text": lines(result.details.iter().cloned().chain(samples(&classifier.changes))),
    })
}

fn samples(changes: &Changes) -> impl Iterator<Item = String> {
    let sample = |worse @ Regression { sample, eps, label, .. }: &Regression| {
        let label =
            if label.is_empty() { String::new() } else { format!(" (label {})", short(label)) };
        let eps = number(*eps);
        format!("sample {sample}{label} at eps {eps}: {}", worse.description())
    };
    let tally = changes.tally().map(|tally| format!("{tally}; {CHANGES} has them all"));
    tally.into_iter().chain(changes.first_regressed.iter().map(sample))
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| xml(&line) + "\n").collect()
}

/// The template escapes markup. This spells out the characters that XML cannot hold at all.
fn xml(text: &str) -> String {
    printable(text).replace('\u{fffe}', "\\u{fffe}").replace('\u{ffff}', "\\u{ffff}")
}
