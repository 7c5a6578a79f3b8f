//! The summary as text for a terminal.

use svmcert_sensitivity::CostOrigin;

use super::summary::{ActiveSetChange, ClassCost, Influence, PairSummary, SampleSummary, Summary};
use crate::printable;
use crate::table::{align, share};

impl Summary {
    /// The pairs, the samples that would flip first, and the rankings. It ends in a newline.
    pub fn table(&self) -> String {
        let Self { name, training_rows, samples, noise, may_flip, unknown, .. } = self;
        let (noun, size) = (if *samples == 1 { "sample" } else { "samples" }, short(*noise));
        let size = self.noise_unit.iter().fold(size, |size, unit| format!("{size} {unit}"));
        let mut lines = vec![
            format!("{name}: {training_rows} training rows, {samples} {noun}, noise up to {size}"),
            "First-order estimates, not proofs.".to_owned(),
            self.cost_line(),
            String::new(),
        ];
        let headings = ["pair", "A", "B", "C", "largest worst change", "active set changes at"];
        lines.extend(grid(headings, self.pairs.iter().map(pair_cells)));
        for PairSummary { classes: [first, second], failure, .. } in &self.pairs {
            lines.extend(failure.iter().map(|failure| {
                format!("No derivatives for {first} vs {second}: {}.", failure.message)
            }));
        }
        lines.extend(self.large_refinement().map(short).map(|moved| {
            format!(
                "These are for the exact optimum, whose scores are up to {moved} from the model's."
            )
        }));
        if self.active_set_noise.is_some_and(|limit| limit < *noise) {
            lines.push("The active set changes below this noise, so these extrapolate.".to_owned());
        }

        if unknown < samples {
            let unknown =
                if *unknown > 0 { format!(", and {unknown} are unknown") } else { String::new() };
            lines.extend([
                String::new(),
                format!("To first order, {may_flip} of {samples} predictions could flip{unknown}."),
            ]);
        }
        let fragile = self.most_fragile();
        if !fragile.is_empty() {
            let headings = [
                "sample",
                "predicted",
                "by pair",
                "score",
                "worst change",
                "flips at",
                "hangs on rows",
            ];
            lines.extend(grid(headings, fragile.into_iter().map(sample_cells)));
        }
        if !self.influential_rows.is_empty() {
            let row = |it: &Influence| {
                [it.index.to_string(), it.name.clone(), short(it.worst_change), share(it.percent)]
            };
            lines.extend(
                ["", "The most influential training rows and features:"].map(str::to_owned),
            );
            lines.extend(grid(
                ["row", "label", "worst change", "share"],
                self.influential_rows.iter().map(row),
            ));
            let feature =
                |it: &Influence| [it.name.clone(), short(it.worst_change), share(it.percent)];
            lines.push(String::new());
            lines.extend(grid(
                ["feature", "worst change", "share"],
                self.influential_features.iter().map(feature),
            ));
        }
        if self.mixes_units {
            lines.push(
                "The features differ so much in size that this mostly ranks their units. \
                 --noise 1% does not."
                    .to_owned(),
            );
        }
        let scaling = if self.scaling_held_fixed { " The scaling is held fixed." } else { "" };
        lines.extend([String::new(), format!("Rows and samples count from 0.{scaling}")]);
        lines.iter().map(|line| printable(line) + "\n").collect()
    }

    pub(super) fn cost_line(&self) -> String {
        let describe = |&ClassCost { cost, origin, .. }: &ClassCost| {
            let cost = cost.map(short).unwrap_or_default();
            match origin {
                CostOrigin::Given => cost,
                CostOrigin::Inferred => format!("{cost} (inferred)"),
                CostOrigin::Assumed => format!("{cost} (assumed, as for the others)"),
                CostOrigin::Unknown => {
                    "unknown, as no vector is at its bound; --cost gives it".into()
                }
            }
        };
        let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
        for (text, class) in self.costs.iter().map(|cost| (describe(cost), cost.class.as_str())) {
            match groups.iter_mut().find(|group| group.0 == text) {
                Some(group) => group.1.push(class),
                None => groups.push((text, vec![class])),
            }
        }
        if let [(text, _)] = &groups[..] {
            return format!("C is {text}.");
        }
        let each = groups
            .iter()
            .map(|(text, classes)| format!("For {}, C is {text}.", classes.join(", ")));
        each.collect::<Vec<_>>().join(" ")
    }
}

fn pair_cells(pair: &PairSummary) -> [String; 6] {
    let [a, b, c] = ["A", "B", "C"].map(|category| pair.categories[category].to_string());
    let limit = |&ActiveSetChange { noise, at_least, row, from, to }: &ActiveSetChange| {
        let low = if at_least < noise { format!("{} to ", short(at_least)) } else { String::new() };
        format!("{low}{} (row {row}, {from} to {to})", short(noise))
    };
    let (change, limit) =
        (pair.largest_worst_change.map(short), pair.active_set.as_ref().map(limit));
    [pair.classes.join(" vs "), a, b, c, or_dash(change), or_dash(limit)]
}

fn sample_cells(sample: &SampleSummary) -> [String; 7] {
    let [score, change, flip] = [sample.score, sample.worst_change, sample.flip_noise]
        .map(|value| or_dash(value.map(short)));
    let rows = sample.rows.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
    let pair = or_dash(sample.pair.as_ref().map(|classes| classes.join(" vs ")));
    [sample.sample.to_string(), sample.predicted.clone(), pair, score, change, flip, rows]
}

fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".to_owned())
}

/// Three significant digits.
fn short(value: f64) -> String {
    let text = format!("{value:.2e}");
    let is_plain = value == 0.0 || (1e-3..1e6).contains(&value.abs());
    text.parse().ok().filter(|_| is_plain).map_or(text, |rounded: f64| rounded.to_string())
}

fn grid<const N: usize>(
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Vec<String> {
    let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    align((0..N).map(|column| rows.iter().map(|row| printable(&row[column])).collect()))
}
