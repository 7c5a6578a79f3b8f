//! `junit.xml`: a suite for each check, and a case for each classifier and gate.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use svmcert_engine::{number, printable};

use super::{answer, short};
use crate::Outcome;
use crate::changes::{CHANGES, Changes, Regression};
use crate::judge::{Finding, State};
use crate::outcome::{CheckOutcome, ClassifierOutcome};

impl Outcome {
    pub(crate) fn junit(&self) -> String {
        let mut report = Report::new(format!("svmcert audit {}", self.run));
        report.add_test_suites(self.checks.iter().map(|check| suite(check, &self.notes)));
        report.to_string().expect("text can be written to memory")
    }
}

fn suite(check: &CheckOutcome, notes: &[String]) -> TestSuite {
    let mut status = TestCaseStatus::success();
    if let Some(why) = &check.unfinished {
        status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(xml(why));
    }
    let gates = check.findings().map(|(classifier, finding)| gate(classifier, finding));
    let mut suite = TestSuite::new(xml(&check.name));
    for mut case in [TestCase::new("complete", status)].into_iter().chain(gates) {
        case.set_classname(xml(&check.name));
        suite.add_test_case(case);
    }
    suite.set_system_out(lines(notes.iter().chain(&check.notes).cloned()));
    suite
}

fn gate(classifier: &ClassifierOutcome, finding: &Finding) -> TestCase {
    let mut status = match finding.state {
        State::Passed => TestCaseStatus::success(),
        State::Skipped | State::Accepted => TestCaseStatus::skipped(),
        State::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    let accepted = if finding.state == State::Accepted { "accepted: " } else { "" };
    let text = lines(finding.details.iter().cloned().chain(samples(&classifier.changes)));
    status.set_message(xml(&format!("{accepted}{}", finding.details[0]))).set_description(&text);
    let mut case =
        TestCase::new(xml(&format!("{}: {}", classifier.name, finding.kind.key())), status);
    if finding.state == State::Passed {
        case.set_system_out(lines(
            finding.details.iter().cloned().chain(classifier.changes.tally()),
        ));
    }
    case
}

fn samples(changes: &Changes) -> impl Iterator<Item = String> {
    let sample = |Regression { sample, eps, label, before, now }: &Regression| {
        let label =
            if label.is_empty() { String::new() } else { format!(" (label {})", short(label)) };
        let eps = number(*eps);
        format!("sample {sample}{label} at eps {eps}: was {}, is {}", answer(before), answer(now))
    };
    let tally = changes.tally().map(|tally| format!("{tally}; {CHANGES} has them all"));
    tally.into_iter().chain(changes.first_regressed.iter().map(sample))
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| xml(&line) + "\n").collect()
}

/// The writer escapes markup. This spells out the characters that XML cannot hold at all.
fn xml(text: &str) -> String {
    printable(text).replace('\u{fffe}', "\\u{fffe}").replace('\u{ffff}', "\\u{ffff}")
}
