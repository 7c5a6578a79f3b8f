//! An outcome for people and for CI, and the wording that its forms share.

mod junit;
mod markdown;
mod page;
mod text;

use crate::changes::{Changes, Regression};
use crate::evaluate::{GateResult, GateState};
use crate::outcome::CheckOutcome;
use crate::scores::{Measure, RadiusScores, unambiguous};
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
    fn gates(&self) -> impl Iterator<Item = &GateResult> {
        self.checks.iter().flat_map(CheckOutcome::gates).map(|found| found.1)
    }

    /// Whether a gate failed that `--accept` would let pass.
    fn has_failed_drop(&self) -> bool {
        self.gates().any(|result| result.state == GateState::Failed && result.kind.is_drop())
    }

    /// How many gates ended in each state, and then the notes on the whole run.
    fn overview(&self) -> Vec<String> {
        let count = |state: GateState| {
            let count = self.gates().filter(|result| result.state == state).count();
            (count > 0).then(|| format!("{count} {}", state.name().to_lowercase()))
        };
        let states =
            [GateState::Failed, GateState::Accepted, GateState::Skipped, GateState::Passed];
        let counts: Vec<_> = states.into_iter().filter_map(count).collect();
        let counts =
            if counts.is_empty() { "none evaluated".to_owned() } else { counts.join(", ") };
        let mut lines = vec![format!("Gates: {counts}.")];
        lines.extend(self.notes.iter().cloned());
        if self.has_failed_drop() {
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

impl Regression {
    /// How the sample got worse, in plain words.
    fn description(&self) -> String {
        let ([earlier, before], [verdict, now]) = (&self.before, &self.now);
        let change = format!("its prediction went from {} to {}", short(before), short(now));
        let loss = match verdict.as_str() {
            _ if self.is_output && (verdict == "robust" || earlier != "robust") => {
                "no longer proved to agree with its target"
            }
            "vulnerable" if self.is_output => {
                "no longer robust: a small change moves its prediction too far"
            }
            "robust" => return format!("now misclassified: {change}"),
            "vulnerable" => "no longer robust: a small change alters its prediction",
            _ => "no longer proved robust, though no counterexample was found",
        };
        if before == now { loss.to_owned() } else { format!("{loss}; {change}") }
    }
}

impl RadiusScores {
    /// A figure, and its change in points since the baseline, if it has changed.
    fn figure(&self, measure: Measure) -> Option<(String, Option<String>)> {
        let now = self.now.get(measure)?;
        let drop = self.last.get(measure).map(|last| now.drop_from(last));
        let signed = |drop: f64| {
            format!("{}{}", if drop > 0.0 { '−' } else { '+' }, unambiguous(drop.abs(), 0.0))
        };
        let change = drop.filter(|&drop| drop != 0.0).map(signed);
        Some((format!("{}%", unambiguous(now.percent(), 100.0)), change))
    }
}
