//! The outcome on a terminal.

use svmcert_engine::{Summary, printable};

use crate::AuditOutcome;
use crate::evaluate::some_of;
use crate::outcome::{CheckOutcome, ClassifierOutcome};

impl AuditOutcome {
    /// Each check's table, gates and regressed samples, and then the verdict. It ends in a newline.
    pub fn text(&self) -> String {
        let mut text: String = self.checks.iter().map(check).collect();
        text += &lines(self.overview());
        text + &lines([format!("Audit {}: {}", self.status().name(), self.folder.display())])
    }
}

fn check(check: &CheckOutcome) -> String {
    let heading = lines([format!("Check {}: {}", check.name, check.status().name())]);
    let table = check.summary.as_ref().map(Summary::table).unwrap_or_default();
    let notes = lines(check.remarks());
    let classifiers: String = check.classifiers.iter().map(classifier).collect();
    format!("{heading}{table}{notes}{classifiers}\n")
}

fn classifier(ClassifierOutcome { name, gates, changes, .. }: &ClassifierOutcome) -> String {
    let mut found = Vec::new();
    for result in gates {
        let mut gate = format!("{:<8}  {}", result.state.name(), result.kind.key());
        for detail in &result.details {
            found.push(format!("  {:<33}  {detail}", std::mem::take(&mut gate)));
        }
    }
    found.extend(changes.tally().map(|tally| format!("  {tally}")));
    if changes.regressed > 0 {
        let samples = changes.first_regressed.iter().map(|worse| worse.sample.to_string());
        found.push(format!("  Regressed: {}", some_of(samples, changes.regressed)));
    }
    if found.is_empty() {
        String::new()
    } else {
        format!("\n{}\n{}", printable(name), lines(found))
    }
}

fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| printable(&line) + "\n").collect()
}
