//! Whether one classifier passes one gate, and why.

use svmcert_engine::{CheckReport, number};
use svmcert_report::RangeRow;

use crate::gate::{Gate, GateKind};
use crate::scores::{Measure, RadiusScores, Scores, Share, unambiguous};

/// The most radii that one result spells out.
const SHOWN: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum GateState {
    Failed,
    /// It would have failed without `--accept`.
    Accepted,
    /// There was nothing to evaluate.
    Skipped,
    Passed,
}

impl GateState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "FAILED",
            Self::Accepted => "accepted",
            Self::Skipped => "skipped",
            Self::Passed => "passed",
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct GateResult {
    pub kind: GateKind,
    pub state: GateState,
    /// The radii that fail, the worst first, or else the one that comes closest. Never empty.
    pub details: Vec<String>,
    /// The figures behind the first of `details`, one for each.
    pub comparisons: Vec<Comparison>,
    /// The same for a gate on ranges: the width, and its limit.
    pub widths: Vec<(String, f64)>,
}

impl GateResult {
    fn new(gate: &Gate, state: GateState, detail: impl Into<String>) -> Self {
        Self::plain(gate.kind, state, vec![detail.into()])
    }

    fn plain(kind: GateKind, state: GateState, details: Vec<String>) -> Self {
        Self { kind, state, details, comparisons: Vec::new(), widths: Vec::new() }
    }

    /// A drop that could have happened, but cannot be measured.
    pub fn not_comparable(kind: GateKind, why: &str) -> Self {
        let details = vec![format!("cannot be compared with the last passing run: {why}")];
        Self::plain(kind, GateState::Failed, details)
    }
}

/// One figure against its limit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Comparison {
    pub eps: f64,
    pub measure: Measure,
    pub now: Share,
    pub before: Option<Share>,
    pub limit: f64,
}

impl Comparison {
    /// By how many points it fails. The sign of a difference of floats is exact.
    fn excess(&self) -> f64 {
        match self.before {
            Some(before) => self.now.drop_from(before) - self.limit,
            None => self.limit - self.now.percent(),
        }
    }

    fn describe(&self) -> String {
        let Self { eps, now, limit, .. } = *self;
        let (subject, Share { count, of }) =
            (format!("eps {}: {}", number(eps), self.measure.name()), now);
        let Some(before) = self.before else {
            let percent = unambiguous(now.percent(), limit);
            return format!("{subject} is {percent}% ({count} of {of}); the minimum is {limit}%");
        };
        let (drop, from, to) = (now.drop_from(before), before.percent(), now.percent());
        if drop <= 0.0 {
            return "no figure fell".to_owned();
        }
        let drop = unambiguous(drop, limit);
        format!(
            "{subject} fell {drop} points, from {from:.2}% to {to:.2}% of {of}; the limit is {limit}"
        )
    }
}

pub(crate) fn evaluate(gate: &Gate, rows: &[RadiusScores]) -> GateResult {
    if rows.iter().all(|row| row.now == Scores::default()) {
        return GateResult::new(gate, GateState::Skipped, "it has no samples");
    }
    match gate.kind {
        GateKind::MinCertifiedAccuracy => minimum(gate, rows, Measure::Accuracy),
        GateKind::MinProvableRobustness => minimum(gate, rows, Measure::Robustness),
        GateKind::MaxDrop => drop(gate, rows, |row| row.last),
        GateKind::MaxTotalDrop => drop(gate, rows, |row| row.best),
        GateKind::MaxWidth | GateKind::MaxMeanWidth | GateKind::Certificates => {
            unreachable!("a check has one kind of gate")
        }
    }
}

/// The same for a gate on the width of ranges. Only proved widths can pass it.
pub(crate) fn evaluate_width(gate: &Gate, rows: &[RangeRow]) -> GateResult {
    let test = |(radius, row): (usize, &RangeRow)| {
        let (subject, proved, attained) = match (gate.kind, row.widest_sample) {
            (GateKind::MaxWidth, Some(sample)) => (
                format!("the widest range, of sample {sample},"),
                row.max_width,
                row.max_attained_width,
            ),
            _ => ("the mean range".to_owned(), row.mean_width, row.mean_attained_width),
        };
        let (width, limit) = (proved.unwrap_or(f64::INFINITY), gate.limit(radius));
        let shown = significant(width, limit);
        let mut detail =
            format!("eps {}: {subject} is {shown} wide; the limit is {limit}", number(row.eps));
        if width > limit && attained.is_some_and(|attained| attained <= limit) {
            detail += ". What was attained meets it, so a smaller `tolerance` or a larger `budget` may pass";
        }
        (width - limit, detail, (shown, limit))
    };
    let mut tests: Vec<_> = rows.iter().enumerate().map(test).collect();
    let failures = tests.iter().filter(|test| test.0 > 0.0).count();
    tests.sort_by(|a, b| b.0.total_cmp(&a.0));
    let shown = tests.into_iter().take(failures.clamp(1, SHOWN));
    let (details, widths) = shown.map(|(_, detail, width)| (detail, width)).unzip();
    GateResult { widths, ..decided(gate, failures, details) }
}

/// The gate that `certificates` sets on a whole check.
pub(crate) fn evaluate_certificates(report: &CheckReport) -> GateResult {
    let state = if report.is_confirmed() { GateState::Passed } else { GateState::Failed };
    let failures = report.failures.iter().take(SHOWN).cloned();
    let details = [report.conclusion()].into_iter().chain(failures).collect();
    GateResult::plain(GateKind::Certificates, state, details)
}

/// Four digits, or as many more as it takes to show which side of `limit` the value is on.
fn significant(value: f64, limit: f64) -> String {
    let mut shown =
        (3..17).filter_map(|decimals| format!("{value:.decimals$e}").parse::<f64>().ok());
    number(
        shown.find(|shown| shown.partial_cmp(&limit) == value.partial_cmp(&limit)).unwrap_or(value),
    )
}

/// `details` are the first of the failures, or else the test that comes closest.
fn decided(gate: &Gate, failures: usize, mut details: Vec<String>) -> GateResult {
    details.extend((failures > SHOWN).then(|| format!("and {} more", failures - SHOWN)));
    let state = if failures > 0 { GateState::Failed } else { GateState::Passed };
    GateResult::plain(gate.kind, state, details)
}

fn minimum(gate: &Gate, rows: &[RadiusScores], measure: Measure) -> GateResult {
    let test = |(radius, row): (usize, &RadiusScores)| {
        let now = row.now.get(measure)?;
        Some(Comparison { eps: row.eps, measure, now, before: None, limit: gate.limit(radius) })
    };
    conclude(gate, rows.iter().enumerate().filter_map(test).collect())
}

fn drop(gate: &Gate, rows: &[RadiusScores], earlier: fn(&RadiusScores) -> Scores) -> GateResult {
    let tests = rows.iter().enumerate().flat_map(|(radius, row)| {
        let test = move |measure, now: Scores| {
            let (now, before) = (now.get(measure)?, Some(earlier(row).get(measure)?));
            Some(Comparison { eps: row.eps, measure, now, before, limit: gate.limit(radius) })
        };
        // Easy new samples must not dilute a drop on the old ones.
        let both =
            move |now| Measure::BOTH.into_iter().filter_map(move |measure| test(measure, now));
        [row.now, row.on_old_samples].into_iter().flat_map(both)
    });
    let mut result = conclude(gate, tests.collect());
    let new: Vec<_> = rows.iter().filter(|row| earlier(row) == Scores::default()).collect();
    if !new.is_empty() && new.len() < rows.len() {
        let radii = some_of(new.iter().take(SHOWN).map(|row| number(row.eps)), new.len());
        result.details.push(format!("nothing to compare with at eps {radii}"));
    }
    result
}

fn conclude(gate: &Gate, mut tests: Vec<Comparison>) -> GateResult {
    if tests.is_empty() {
        return GateResult::new(gate, GateState::Skipped, "nothing to compare with");
    }
    let failures = tests.iter().filter(|test| test.excess() > 0.0).count();
    // A figure that fell says more than one that did not, whatever their limits.
    let fell =
        |test: &Comparison| test.before.is_some_and(|before| test.now.drop_from(before) > 0.0);
    tests.sort_by(|a, b| fell(b).cmp(&fell(a)).then(b.excess().total_cmp(&a.excess())));
    tests.truncate(failures.clamp(1, SHOWN));
    let details = tests.iter().map(Comparison::describe).collect();
    GateResult { comparisons: tests, ..decided(gate, failures, details) }
}

/// The first items of a list of `total`, and how many are left out.
pub(crate) fn some_of(shown: impl Iterator<Item = String>, total: usize) -> String {
    let shown: Vec<_> = shown.collect();
    match total - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
