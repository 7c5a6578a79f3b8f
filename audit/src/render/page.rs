//! `index.html`: the verdict, for someone who has not read the docs. It holds no feature's value.

use serde::Serialize;
use svmcert_common::Property;
use svmcert_report::file_names::PAGE;
use svmcert_report::{Error, Trend, render_page};

use super::short;
use crate::evaluate::{Comparison, GateResult, GateState};
use crate::gate::GateKind;
use crate::outcome::{CheckOutcome, ClassifierOutcome};
use crate::scores::{Measure, RadiusScores, unambiguous};
use crate::{AuditOutcome, AuditStatus, history};

/// The most rows in a table.
const ROWS: usize = 50;
/// A check with more classifiers has one trend for them all.
const SEPARATE_TRENDS: usize = 3;
/// The checks that have a chart.
const CHARTED_CHECKS: usize = 20;

#[derive(Serialize)]
struct AuditView<'a> {
    status: AuditStatus,
    when: String,
    gates: usize,
    failed_gates: usize,
    accepted_gates: usize,
    skipped_gates: usize,
    has_failed_drop: bool,
    notes: &'a [String],
    /// The worst first.
    checks: Vec<CheckView<'a>>,
}

#[derive(Serialize)]
struct CheckView<'a> {
    name: &'a str,
    status: AuditStatus,
    report: Option<String>,
    unfinished: Option<&'a str>,
    notes: &'a [String],
    classifiers: usize,
    gates: Table<GateRow<'a>>,
    figures: Table<FigureRow<'a>>,
    regressed: usize,
    improved: usize,
    regressions: Table<RegressionRow<'a>>,
    /// Each with its classifier, unless it pools them.
    trends: Vec<(Option<&'a str>, Trend<'a>)>,
}

#[derive(Serialize)]
struct Table<T> {
    rows: Vec<T>,
    left_out: usize,
}

#[derive(Serialize)]
struct GateRow<'a> {
    state: String,
    key: &'static str,
    title: &'static str,
    classifier: &'a str,
    /// For a row with no figure.
    remark: &'a str,
    figure: Option<GateFigure>,
    /// For a gate on ranges, the width and its limit.
    width: Option<&'a (String, f64)>,
}

#[derive(Serialize)]
struct GateFigure {
    eps: f64,
    measure: &'static str,
    count: u32,
    of: u32,
    now: f64,
    /// Only a drop has one.
    before: Option<f64>,
    /// A percentage or a drop in points, with the digits that it takes to compare it with the limit.
    value: String,
    limit: f64,
}

#[derive(Serialize)]
struct FigureRow<'a> {
    classifier: &'a str,
    eps: f64,
    measures: [Option<(String, Option<String>)>; 2],
    unknown: u64,
}

#[derive(Serialize)]
struct RegressionRow<'a> {
    classifier: &'a str,
    sample: u32,
    label: String,
    eps: f64,
    description: String,
}

impl AuditOutcome {
    pub(crate) fn page(&self) -> Result<String, Error> {
        let (status, mut checks) = (self.status(), Vec::from_iter(&self.checks));
        checks.sort_by_key(|check| std::cmp::Reverse(check.status()));
        let view = |(at, own)| check(own, status == AuditStatus::Passed, at < CHARTED_CHECKS);
        let count = |state| self.gates().filter(|result| result.state == state).count();
        let view = AuditView {
            status,
            when: history::when(&self.run),
            gates: self.gates().count(),
            failed_gates: count(GateState::Failed),
            accepted_gates: count(GateState::Accepted),
            skipped_gates: count(GateState::Skipped),
            has_failed_drop: self.has_failed_drop(),
            notes: &self.notes,
            checks: checks.into_iter().enumerate().map(view).collect::<Result<_, _>>()?,
        };
        render_page(&[("index.html", include_str!("../../templates/index.html"))], view)
    }
}

fn check(check: &CheckOutcome, passed: bool, has_chart: bool) -> Result<CheckView<'_>, Error> {
    let mut gates: Vec<_> = check.gates().collect();
    gates.sort_by_key(|(_, result)| result.state);
    let mut trends = Vec::new();
    if let Some(summary) = check
        .summary
        .as_ref()
        .filter(|own| has_chart && !matches!(own.property, Property::Range(_)))
    {
        let all = &summary.classifiers;
        for own in all.chunks(if all.len() <= SEPARATE_TRENDS { 1 } else { all.len() }) {
            let name = (own.len() == 1).then(|| own[0].name.as_str());
            let trend = Trend::of_audit(&check.history, summary, own, passed)?;
            trends.extend(trend.map(|trend| (name, trend)));
        }
    }
    let classifiers = || check.classifiers.iter();
    let folder = check.folder.iter().map(|part| format!("{}/", part.display()));
    Ok(CheckView {
        name: &check.name,
        status: check.status(),
        report: check.summary.as_ref().map(|_| folder.collect::<String>() + PAGE),
        unfinished: check.unfinished.as_deref(),
        notes: &check.notes[..check.notes.len().min(ROWS)],
        classifiers: check.classifiers.len(),
        gates: table(gates.into_iter().flat_map(gate_rows)),
        figures: table(classifiers().flat_map(figure_rows)),
        regressed: classifiers().map(|own| own.changes.regressed).sum(),
        improved: classifiers().map(|own| own.changes.improved).sum(),
        regressions: table(classifiers().flat_map(regression_rows)),
        trends,
    })
}

fn table<T>(mut rows: impl Iterator<Item = T>) -> Table<T> {
    Table { rows: rows.by_ref().take(ROWS).collect(), left_out: rows.count() }
}

fn gate_rows<'a>(
    (classifier, result): (&'a ClassifierOutcome, &'a GateResult),
) -> impl Iterator<Item = GateRow<'a>> {
    result.details.iter().enumerate().map(|(at, remark)| GateRow {
        state: result.state.name().to_lowercase(),
        key: result.kind.key(),
        title: match result.kind {
            GateKind::MinCertifiedAccuracy => "Certified accuracy",
            GateKind::MinProvableRobustness => "Provable robustness",
            GateKind::MaxDrop => "Fall since the last passing audit",
            GateKind::MaxTotalDrop => "Fall since the best passing audit",
            GateKind::MaxWidth => "Width of the widest range",
            GateKind::MaxMeanWidth => "Mean width of the ranges",
            GateKind::Certificates => "Certificates",
        },
        classifier: &classifier.name,
        remark,
        figure: result.comparisons.get(at).map(gate_figure),
        width: result.widths.get(at),
    })
}

fn gate_figure(&Comparison { eps, measure, now, before, limit }: &Comparison) -> GateFigure {
    let value = before.map_or(now.percent(), |before| now.drop_from(before).max(0.0));
    GateFigure {
        eps,
        measure: measure.name(),
        count: now.count,
        of: now.of,
        now: now.percent(),
        before: before.map(|before| before.percent()),
        value: unambiguous(value, limit),
        limit,
    }
}

fn figure_rows(own: &ClassifierOutcome) -> impl Iterator<Item = FigureRow<'_>> {
    own.rows.iter().map(|row: &RadiusScores| FigureRow {
        classifier: &own.name,
        eps: row.eps,
        measures: Measure::BOTH.map(|measure| row.figure(measure)),
        unknown: row.unknown,
    })
}

fn regression_rows(own: &ClassifierOutcome) -> impl Iterator<Item = RegressionRow<'_>> {
    own.changes.first_regressed.iter().map(|worse| RegressionRow {
        classifier: &own.name,
        sample: worse.sample,
        label: short(&worse.label),
        eps: worse.eps,
        description: worse.description(),
    })
}
