//! The summary as text for a terminal.

use svmcert_common::{Amount, Arithmetic, Property};

use crate::html::{rounded, rounded_outward};
use crate::page::ShownRadii;
use crate::tally::{percent, spread};
use crate::{ClassifierSummary, FieldFlips, GroupSummary, MedianRadii, RangeRow, Row, Summary};

/// A radius search's table has the curve at the ends of this many intervals.
const CURVE_INTERVALS: usize = 10;
/// The most groups that get rows, the radii that each gets, and the fields named behind the flips.
const MAX_GROUPS: usize = 20;
const GROUP_RADII: usize = 3;
const MAX_FLIPS: usize = 5;

/// A heading, a row's cell, and whether to show the column when every cell is 0 or empty.
type Column<R> = (&'static str, fn(&R) -> String, bool);

const COLUMNS: [Column<Row>; 9] = [
    ("robust", |row| row.robust.to_string(), true),
    ("vulnerable", |row| row.vulnerable.to_string(), true),
    ("unknown", |row| row.unknown.to_string(), true),
    ("errors", |row| row.errors.to_string(), false),
    ("pending", |row| row.pending.to_string(), false),
    ("provably robust", |row| share(row.provable_robustness), true),
    ("at most", |row| share(row.robustness_upper_bound), true),
    ("certified accuracy", |row| row.certified_accuracy.map(share).unwrap_or_default(), false),
    ("at most", |row| row.accuracy_upper_bound.map(share).unwrap_or_default(), false),
];

const RANGE_COLUMNS: [Column<RangeRow>; 8] = [
    ("tight", |row| row.tight.to_string(), true),
    ("loose", |row| row.loose.to_string(), true),
    ("errors", |row| row.errors.to_string(), false),
    ("pending", |row| row.pending.to_string(), false),
    ("mean width", |row| width(row.mean_width), true),
    ("attained", |row| width(row.mean_attained_width), true),
    (
        "largest width",
        |row| row.max_width.map_or(width(None), |own| rounded_outward(own, 1.0)),
        true,
    ),
    ("attained", |row| width(row.max_attained_width), true),
];

fn width(width: Option<f64>) -> String {
    width.map_or("-".to_owned(), |width| rounded(width, 5))
}

impl Summary {
    /// A table for each classifier, with a row for each radius. It ends in a newline.
    pub fn table(&self) -> String {
        let mut lines = Vec::new();
        let has_groups = self.classifiers.iter().any(|own| !own.groups.is_empty());
        let group_radii = if has_groups { self.group_radii() } else { Vec::new() };
        for classifier in &self.classifiers {
            lines.extend(self.heading(classifier));
            let intervals = self.tolerance.map_or(usize::MAX, |_| CURVE_INTERVALS);
            let mut rows: Vec<Row> =
                spread(classifier.rows.len(), intervals).map(|row| classifier.rows[row]).collect();
            if self.tolerance.is_some() {
                // Once every sample is refuted, a search's rows are all the same.
                rows.truncate(rows.partition_point(|row| row.vulnerable < classifier.samples) + 1);
            }
            lines.extend(match &classifier.ranges[..] {
                [] => {
                    grid(vec![self.radii_column(rows.iter().map(|row| row.eps))], &COLUMNS, &rows)
                }
                ranges => grid(
                    vec![self.radii_column(ranges.iter().map(|row| row.eps))],
                    &RANGE_COLUMNS,
                    ranges,
                ),
            });
            lines.extend(flips(classifier));
            if !classifier.groups.is_empty() {
                lines.extend(self.groups(&classifier.groups, &group_radii));
            }
            lines.push(String::new());
        }
        let base = self.index_base.map(|base| format!(", indexed from {base}")).unwrap_or_default();
        let (features, region) = (self.features, &self.region.description);
        lines.push(format!("Features: {features}{base}. Region: {region}."));
        lines.extend(self.skipped_in_words());
        lines.extend(self.rounding_advice());
        lines.extend(self.scope());
        if !self.complete {
            lines.push("Incomplete: some tasks failed or have not finished.".to_owned());
        }
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    /// The column of some rows' radii.
    fn radii_column(&self, radii: impl Iterator<Item = f64>) -> Vec<String> {
        let show = |eps| self.fraction(eps).map_or_else(|| number(eps), str::to_owned);
        ["eps".to_owned()].into_iter().chain(radii.map(show)).collect()
    }

    /// The positions of the radii at which groups are shown.
    fn group_radii(&self) -> Vec<usize> {
        match self.property {
            Property::Range(_) => spread(self.radii.len(), GROUP_RADII - 1).collect(),
            _ => ShownRadii::of(self).columns(GROUP_RADII),
        }
    }

    /// A row for each group and radius. Of many groups, the least robust are shown.
    fn groups(&self, all: &[GroupSummary], radii: &[usize]) -> Vec<String> {
        let mut shown = Vec::from_iter(all);
        if all.len() > MAX_GROUPS {
            let strength = |own: &GroupSummary| -> f64 {
                let robust =
                    radii.iter().filter_map(|&at| Some(own.rows.get(at)?.provable_robustness));
                robust.chain(own.ranges.last().map(|row| -row.mean_width.unwrap_or(f64::MAX))).sum()
            };
            shown.sort_by(|a, b| strength(a).total_cmp(&strength(b)));
            shown.truncate(MAX_GROUPS);
        }
        let cells: Vec<_> =
            shown.iter().flat_map(|&own| radii.iter().map(move |&at| (own, at))).collect();
        let column = |heading: &str, cell: &dyn Fn(&GroupSummary) -> String| {
            let once = |&(own, at): &(&GroupSummary, usize)| {
                if at == radii[0] { cell(own) } else { String::new() }
            };
            [printable(heading)].into_iter().chain(cells.iter().map(once)).collect::<Vec<_>>()
        };
        let name = |own: &GroupSummary| {
            printable(if own.name.is_empty() { "(missing)" } else { &own.name })
        };
        let first = vec![
            column(self.table.group_by.as_deref().unwrap_or("group"), &name),
            column("samples", &|own| own.samples.to_string()),
            self.radii_column(cells.iter().map(|&(_, at)| self.radii[at])),
        ];
        let mut lines = vec![String::new()];
        lines.extend(match self.property {
            Property::Range(_) => grid(
                first,
                &RANGE_COLUMNS,
                &Vec::from_iter(cells.iter().map(|(own, at)| own.ranges[*at])),
            ),
            _ => {
                grid(first, &COLUMNS, &Vec::from_iter(cells.iter().map(|(own, at)| own.rows[*at])))
            }
        });
        if all.len() > MAX_GROUPS {
            lines.push(format!("  These are the weakest of {} groups. --json has all.", all.len()));
        }
        lines
    }

    pub(crate) fn skipped_in_words(&self) -> Option<String> {
        let (count, noun) =
            (self.skipped_rows, if self.skipped_rows == 1 { "row" } else { "rows" });
        (count > 0).then(|| {
            format!("Skipped: {count} {noun} with missing values that the model cannot take.")
        })
    }

    /// Sentences on what the verdicts are about, where a reader could assume something else.
    pub(crate) fn scope(&self) -> Vec<String> {
        let decision = self.decision.as_ref().map(|decision| match decision.as_str() {
            "vote" | "predict" => {
                format!("Decision: {decision}. The model's probabilities can favour another class.")
            }
            _ => format!("Decision: {decision}."),
        });
        let exact = "Arithmetic: exact. The rounding of the model's runtime is not covered.";
        self.property_in_words()
            .into_iter()
            .chain(decision)
            .chain((self.arithmetic == Arithmetic::Exact).then(|| exact.into()))
            .collect()
    }

    /// None for the label, which is what a reader assumes.
    fn property_in_words(&self) -> Option<String> {
        let distance = |amount| match amount {
            Amount::Absolute(distance) => number(distance),
            Amount::Percent(percent) => number(percent) + "%",
        };
        let is_score = self.classifiers.iter().all(|own| own.positive_class.is_some());
        let output = if is_score { "plain score" } else { "output" };
        Some(match self.property {
            Property::Label => return None,
            Property::Threshold(limit) => {
                format!("Robust: the {output} stays on its side of {}.", number(limit))
            }
            Property::Within(amount) => {
                format!("Robust: the output stays within {} of the prediction.", distance(amount))
            }
            Property::Range(amount) => format!(
                "Tight: the {output}'s proved and attained ends differ by at most {}{}.",
                distance(amount),
                if let Amount::Percent(_) = amount { " of the width" } else { "" },
            ),
        })
    }

    fn heading(&self, classifier: &ClassifierSummary) -> Vec<String> {
        let ClassifierSummary { name, samples, correct, unknown_labels, .. } = classifier;
        let predicted = samples - classifier.unpredicted;
        let right = match self.property {
            Property::Label => "correct",
            Property::Threshold(_) => "on their label's side",
            Property::Within(_) | Property::Range(_) => "near their target",
        };
        let accuracy = correct.map_or("no labels".to_owned(), |correct| {
            let share = share(percent(correct, predicted));
            match (predicted, classifier.unpredicted) {
                (_, 0) => format!("{correct} {right} ({share})"),
                (0, _) => "none predicted".to_owned(),
                _ => format!("{correct} {right} of the {predicted} predicted ({share})"),
            }
        });
        let noun = if *samples == 1 { "sample" } else { "samples" };
        let mut lines = vec![match self.property {
            Property::Range(_) => format!("{name}: {samples} {noun}"),
            _ => format!("{name}: {samples} {noun}, {accuracy}"),
        }];
        lines.extend(
            classifier
                .positive_class
                .iter()
                .map(|class| format!("  its score is high for class {class}")),
        );
        if *unknown_labels > 0 {
            let examples = classifier.unknown_label_examples.join(", ");
            lines.push(format!(
                "  {unknown_labels} counted as misclassified, with a label that the model does \
                 not know (such as {examples})"
            ));
        }
        if let (Some(MedianRadii { proved, refuted }), Some(tolerance)) =
            (classifier.median_radius, self.tolerance)
        {
            let is_coarse = refuted.is_some_and(|eps| eps > 0.0 && eps <= 2.0 * tolerance);
            let (proved, refuted, tolerance) =
                (proved.map(number), refuted.map(number), number(tolerance));
            let proved = proved.map_or("not proved".to_owned(), |eps| format!("proved to {eps}"));
            let refuted =
                refuted.map_or("not refuted".to_owned(), |eps| format!("refuted at {eps}"));
            lines.push(format!("  median radius: {proved}, {refuted} (tolerance {tolerance})"));
            let advice = "  most radii are too small for that tolerance: lower it, or --max-eps";
            lines.extend(is_coarse.then(|| advice.to_owned()));
        }
        lines
    }
}

/// The fields that most of a classifier's counterexamples change.
fn flips(ClassifierSummary { flips, counterexamples, .. }: &ClassifierSummary) -> Option<String> {
    let count = |FieldFlips { field, changed, .. }: &FieldFlips| format!("{field} in {changed}");
    let named: Vec<String> = flips.iter().take(MAX_FLIPS).map(count).collect();
    let noun = if *counterexamples == 1 { "counterexample" } else { "counterexamples" };
    let more = if flips.len() > MAX_FLIPS { ", …" } else { "" };
    (!named.is_empty())
        .then(|| format!("  changed in {counterexamples} {noun}: {}{more}", named.join(", ")))
}

/// The headings and the rows, after some columns that are ready.
fn grid<R>(first: Vec<Vec<String>>, columns: &[Column<R>], rows: &[R]) -> Vec<String> {
    align(first.into_iter().chain(columns.iter().filter_map(|&(heading, cell, always)| {
        let cells: Vec<String> =
            [heading.to_owned()].into_iter().chain(rows.iter().map(cell)).collect();
        (always || cells[1..].iter().any(|cell| !matches!(cell.as_str(), "0" | "")))
            .then_some(cells)
    })))
}

/// The lines of some columns, aligned to the right. A very long cell widens only its own line.
pub(crate) fn align(columns: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let mut lines = Vec::new();
    for cells in columns {
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(60);
        lines.resize(cells.len(), String::new());
        lines.iter_mut().zip(cells).for_each(|(line, cell)| *line += &format!("  {cell:>width$}"));
    }
    lines
}

/// The shortest digits that read back as `value`, with an exponent if it is very large or small.
pub fn number(value: f64) -> String {
    let is_plain = value == 0.0 || (1e-4..1e7).contains(&value.abs());
    if is_plain { (value + 0.0).to_string() } else { format!("{value:e}") }
}

/// Two decimals, but never 100.00% or 0.00% unless that is exact.
pub fn share(percent: f64) -> String {
    let is_exact = percent == 0.0 || percent == 100.0;
    format!("{:.2}%", if is_exact { percent } else { percent.clamp(0.01, 99.99) })
}

/// The text with every character escaped that could steer a terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
