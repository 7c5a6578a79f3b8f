//! `summary.md`, for a CI job's page or a pull request.

use svmcert_engine::{number, printable};

use super::short;
use crate::AuditOutcome;
use crate::changes::{CHANGES, Regression};
use crate::outcome::{CheckOutcome, ClassifierOutcome};
use crate::scores::{Measure, RadiusScores};

/// The most rows in a table.
const ROWS: usize = 50;

impl AuditOutcome {
    pub(crate) fn markdown(&self) -> String {
        let mut blocks = vec![format!("# Audit {}", self.status().name())];
        blocks.push(list([format!("Run {}.", self.run)].into_iter().chain(self.overview())));
        blocks.extend(self.checks.iter().flat_map(check));
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n\n") + "\n"
    }
}

fn check(check: &CheckOutcome) -> [String; 6] {
    let mut gates: Vec<_> = check.gates().collect();
    gates.sort_by_key(|(_, result)| result.state);
    let gates = gates.into_iter().flat_map(|(classifier, result)| {
        let cells = [result.state.name(), &classifier.name, result.kind.key()];
        result.details.iter().map(move |why| [cells[0], cells[1], cells[2], why].map(String::from))
    });
    let classifiers = || check.classifiers.iter();
    let tallies = classifiers().filter_map(|ClassifierOutcome { name, changes, .. }| {
        Some(format!("For {name}, {}. {CHANGES} has them all.", changes.tally()?))
    });
    [
        format!("## Check {}: {}", escape(&check.name), check.status().name()),
        list(check.remarks()),
        table(["Result", "Classifier", "Gate", "Why"], gates),
        table(
            ["Classifier", "eps", "Provably robust", "Certified accuracy", "Unknown"],
            classifiers().flat_map(|own| own.rows.iter().map(|row| figures(&own.name, row))),
        ),
        list(tallies.take(ROWS)),
        table(
            ["Classifier", "Regressed sample", "Label", "From eps", "What happened"],
            classifiers().flat_map(|own| {
                own.changes.first_regressed.iter().map(|worse| regression(&own.name, worse))
            }),
        ),
    ]
}

fn figures(name: &str, row: &RadiusScores) -> [String; 5] {
    let [robustness, accuracy] = Measure::BOTH.map(|measure| match row.figure(measure) {
        Some((figure, Some(change))) => format!("{figure} ({change})"),
        Some((figure, None)) => figure,
        None => String::new(),
    });
    [name.to_owned(), number(row.eps), robustness, accuracy, row.unknown.to_string()]
}

fn regression(name: &str, worse: &Regression) -> [String; 5] {
    let Regression { sample, eps, label, .. } = worse;
    [name.to_owned(), sample.to_string(), short(label), number(*eps), worse.description()]
}

/// No item may start with a user's text, which could make a heading or a list of it.
fn list(items: impl Iterator<Item = String>) -> String {
    items.map(|item| format!("- {}", escape(&item))).collect::<Vec<_>>().join("\n")
}

/// Empty if there are no rows.
fn table<const N: usize>(
    headings: [&str; N],
    mut rows: impl Iterator<Item = [String; N]>,
) -> String {
    let line = |cells: [String; N]| format!("| {} |", cells.map(|cell| escape(&cell)).join(" | "));
    let body: Vec<_> = rows.by_ref().take(ROWS).map(line).collect();
    if body.is_empty() {
        return String::new();
    }
    let (head, rule) = (line(headings.map(String::from)), "|---".repeat(N));
    let rest = Some(rows.count()).filter(|&rest| rest > 0);
    let rest = rest.map(|rest| format!("\n\nAnother {rest} are not shown.")).unwrap_or_default();
    format!("{head}\n{rule}|\n{}{rest}", body.join("\n"))
}

/// Writes whatever could be markup or a link as a character reference, which every dialect knows.
fn escape(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_markup = match character {
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            ':' => !after.starts_with(' '),
            '.' => before.ends_with("www"),
            _ => "\\`*[]<>&|~#$".contains(character),
        };
        // Addresses, mentions and issue numbers are linked after references are decoded, but not in code.
        if character == '@' || (character == '#' && after.starts_with(char::is_numeric)) {
            escaped.extend(['`', character, '`']);
        } else if is_markup {
            escaped += &format!("&#{};", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    // Spans that touch become one.
    escaped.replace("``", "")
}
