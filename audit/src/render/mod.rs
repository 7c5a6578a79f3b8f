//! An outcome for people and for CI, and the wording that its forms share.

mod junit;
mod markdown;
mod text;

use crate::changes::Changes;
use crate::evaluate::GateState;
use crate::outcome::CheckOutcome;
use crate::{AuditOutcome, AuditStatus};

/// The most characters of a label that are shown.
const LABEL: usize = 60;

impl AuditStatus {
    fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "FAILED",
            Self::Incomplete => "INCOMPLETE",
        }
    }
}

impl AuditOutcome {
    /// How many gates ended in each state, and then the notes on the whole run.
    fn overview(&self) -> Vec<String> {
        let gates = || self.checks.iter().flat_map(CheckOutcome::gates).map(|found| found.1);
        let count = |state: GateState| {
            let count = gates().filter(|result| result.state == state).count();
            (count > 0).then(|| format!("{count} {}", state.name().to_lowercase()))
        };
        let states =
            [GateState::Failed, GateState::Accepted, GateState::Skipped, GateState::Passed];
        let counts: Vec<_> = states.into_iter().filter_map(count).collect();
        let counts =
            if counts.is_empty() { "none evaluated".to_owned() } else { counts.join(", ") };
        let mut lines = vec![format!("Gates: {counts}.")];
        lines.extend(self.notes.iter().cloned());
        if gates().any(|result| result.state == GateState::Failed && result.kind.is_drop()) {
            lines.push(
                "To make this run the baseline, run the audit once with --accept.".to_owned(),
            );
        }
        lines
    }
}

impl CheckOutcome {
    /// Why it is unfinished, and then its notes.
    fn remarks(&self) -> impl Iterator<Item = String> {
        let unfinished = self.unfinished.iter().map(|why| format!("No gate was evaluated: {why}."));
        unfinished.chain(self.notes.iter().cloned())
    }
}

impl Changes {
    /// None if no sample is better or worse.
    fn tally(&self) -> Option<String> {
        let Self { regressed, improved, .. } = *self;
        let noun = if regressed == 1 { "sample" } else { "samples" };
        (regressed + improved > 0)
            .then(|| format!("{regressed} {noun} regressed and {improved} improved"))
    }
}

fn short(label: &str) -> String {
    match label.char_indices().nth(LABEL) {
        Some((end, _)) => format!("{}…", &label[..end]),
        None => label.to_owned(),
    }
}

fn answer([verdict, predicted]: &[String; 2]) -> String {
    format!("{verdict} as {}", short(predicted))
}
