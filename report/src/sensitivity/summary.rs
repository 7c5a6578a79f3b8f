//! The contents of `sensitivity.json`.

use std::collections::BTreeMap;

use serde::Serialize;
use svmcert_sensitivity::{
    Category, CostOrigin, FAR_FROM_OPTIMAL, Hypothesis, LabelEstimate, PairEstimates,
};

use super::{Study, label};
use crate::InputFile;

/// The version of the layout of the files.
const FORMAT: u32 = 1;
/// How many rows, features and samples a ranking has.
pub(super) const RANKED: usize = 10;

/// A whole study's result.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    format: u32,
    version: &'static str,
    kind: &'static str,
    /// Whether every pair has derivatives.
    pub complete: bool,
    pub(super) name: String,
    pub(super) noise: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) noise_unit: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) mixes_units: bool,
    pub(super) training_rows: usize,
    pub(super) samples: usize,
    /// The samples whose flip noise is at most the noise, and those whose is unknown.
    pub(super) may_flip: usize,
    pub(super) unknown: usize,
    /// The smallest over the pairs.
    pub(super) active_set_noise: Option<f64>,
    pub(super) scaling_held_fixed: bool,
    pub(super) costs: Vec<ClassCost>,
    pub(super) pairs: Vec<PairSummary>,
    pub(super) influential_rows: Vec<Influence>,
    pub(super) influential_features: Vec<Influence>,
    pub(super) predictions: Vec<SampleSummary>,
    inputs: Vec<InputFile>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct ClassCost {
    pub class: String,
    pub cost: Option<f64>,
    pub origin: CostOrigin,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct PairSummary {
    pub classes: [String; 2],
    pub categories: BTreeMap<&'static str, usize>,
    pub refinement: f64,
    pub largest_worst_change: Option<f64>,
    pub active_set: Option<ActiveSetChange>,
    pub failure: Option<PairFailure>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct ActiveSetChange {
    pub noise: f64,
    pub at_least: f64,
    pub row: u32,
    pub from: &'static str,
    pub to: &'static str,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct PairFailure {
    hypothesis: Hypothesis,
    rows: Vec<u32>,
    pub message: String,
}

/// A training row with its label, or a feature with its name.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Influence {
    pub index: usize,
    pub name: String,
    pub worst_change: f64,
    pub percent: f64,
}

/// A prediction, with the score of the pair whose vote would flip it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct SampleSummary {
    pub sample: u32,
    pub label: String,
    pub predicted: String,
    pub flip_noise: Option<f64>,
    pub pair: Option<[String; 2]>,
    pub score: Option<f64>,
    pub worst_change: Option<f64>,
    pub rows: Vec<u32>,
    pub feature: Option<String>,
}

impl Summary {
    /// The text of `sensitivity.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("its maps have text for keys") + "\n"
    }

    /// The most that refinement moved a score, if the reader needs to know.
    pub(super) fn large_refinement(&self) -> Option<f64> {
        let moves = self.pairs.iter().filter(|it| it.failure.is_none()).map(|it| it.refinement);
        moves.max_by(f64::total_cmp).filter(|&moved| moved > FAR_FROM_OPTIMAL)
    }

    /// The samples that would flip first.
    pub(super) fn most_fragile(&self) -> Vec<&SampleSummary> {
        let known = self.predictions.iter().filter_map(|it| Some((it.flip_noise?, it)));
        let mut samples: Vec<_> = known.filter(|found| found.0.is_finite()).collect();
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        samples.into_iter().take(RANKED).map(|found| found.1).collect()
    }
}

impl Study<'_> {
    /// Sums the estimates up.
    pub fn summary(&self) -> Summary {
        let pairs: Vec<_> = self.estimates.pairs.iter().map(|pair| self.pair(pair)).collect();
        let flips = || self.estimates.predictions.iter().map(|prediction| prediction.flip_noise);
        let limits = pairs.iter().filter_map(|pair| Some(pair.active_set.as_ref()?.noise));
        let costs = self.classes.iter().zip(self.costs).map(|(class, cost)| ClassCost {
            class: class.clone(),
            cost: Some(cost.value).filter(|value| value.is_finite()),
            origin: cost.origin,
        });
        let [rows, features] = self.influence();
        let predictions = self.estimates.predictions.iter().enumerate();
        Summary {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            kind: "first-order estimates, not proofs",
            complete: pairs.iter().all(|pair| pair.failure.is_none()),
            name: self.name.to_owned(),
            noise: self.noise,
            noise_unit: self.noise_unit.clone(),
            mixes_units: self.mixes_units,
            training_rows: self.training.points().len(),
            samples: self.samples.len(),
            may_flip: flips().flatten().filter(|&noise| noise <= self.noise).count(),
            unknown: flips().filter(Option::is_none).count(),
            active_set_noise: limits.min_by(f64::total_cmp),
            scaling_held_fixed: self.is_scaled,
            costs: costs.collect(),
            influential_rows: ranking(rows, |row| label(self.training, row as u32).to_owned()),
            influential_features: ranking(features, self.feature_name),
            predictions: predictions.map(|(at, prediction)| self.sample(at, prediction)).collect(),
            inputs: self.inputs.clone(),
            pairs,
        }
    }

    fn pair(&self, pair: &PairEstimates) -> PairSummary {
        let count = |category: Category| {
            (category.name(), pair.rows.iter().filter(|row| row.category == category).count())
        };
        let slopes = pair.scores.iter().filter_map(|score| score.slope);
        PairSummary {
            classes: self.names(pair).map(str::to_owned),
            categories: [Category::A, Category::B, Category::C].map(count).into(),
            refinement: pair.moved,
            largest_worst_change: slopes.max_by(f64::total_cmp).map(|slope| self.noise * slope),
            active_set: pair.active_set.filter(|found| found.noise.is_finite()).map(|found| {
                ActiveSetChange {
                    noise: found.noise,
                    at_least: found.at_least,
                    row: found.row,
                    from: found.change[0].name(),
                    to: found.change[1].name(),
                }
            }),
            failure: pair.failure.as_ref().map(|failure| PairFailure {
                hypothesis: failure.hypothesis,
                rows: failure.rows.clone(),
                message: failure.to_string(),
            }),
        }
    }

    fn sample(
        &self,
        at: usize,
        &LabelEstimate { class, flip_noise, deciding_pair }: &LabelEstimate,
    ) -> SampleSummary {
        let pair = deciding_pair.map(|pair| &self.estimates.pairs[pair]);
        let estimate = pair.map(|pair| pair.scores[at]).unwrap_or_default();
        SampleSummary {
            sample: self.samples[at],
            label: label(self.data, self.samples[at]).to_owned(),
            predicted: self.classes[class].clone(),
            flip_noise,
            pair: pair.map(|pair| self.names(pair).map(str::to_owned)),
            score: pair.map(|_| estimate.score),
            worst_change: estimate.slope.map(|slope| self.noise * slope),
            rows: estimate.rows.into_iter().flatten().collect(),
            feature: estimate.feature.map(|feature| (self.feature_name)(feature as usize)),
        }
    }
}

fn ranking(changes: BTreeMap<usize, f64>, name: impl Fn(usize) -> String) -> Vec<Influence> {
    let total: f64 = changes.values().sum();
    let mut ranked: Vec<_> = changes.into_iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let describe = |(index, worst_change): (usize, f64)| {
        let percent = 100.0 * worst_change / total;
        Influence { index, name: name(index), worst_change, percent }
    };
    ranked.into_iter().take(RANKED).map(describe).collect()
}
