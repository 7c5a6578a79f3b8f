//! A run's regions in words.

use serde::{Deserialize, Serialize};
use svmcert_common::{Job, Norm};

use crate::Metadata;

/// The most whole-number columns that a description names.
const NAMED_INTEGERS: usize = 8;

/// The shape of a run's regions. The inputs' hashes identify the details.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RegionSummary {
    /// The shape in words.
    pub description: String,
    /// The domain, if it is finite and the same for every feature.
    pub clip: Option<[f64; 2]>,
    /// The features whose radius is zero.
    pub frozen_features: usize,
    /// `2`, `1` or `cosine`. A box has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub norm: Option<String>,
}

impl RegionSummary {
    /// The description calls the radius `eps`.
    pub(crate) fn of(Job { region, radii, .. }: &Job, metadata: &Metadata, eps: &str) -> Self {
        let Metadata { fields, table, units, .. } = metadata;
        let scales = region.scale.as_deref().unwrap_or_default();
        let choices = region.fields.as_ref().map_or(0, |rules| rules.choices.len());
        let frozen_features =
            scales.iter().filter(|&&own| own == 0.0).count().saturating_sub(choices);
        let common = |ends: &[f64]| ends.first().copied().filter(|a| ends.iter().all(|b| a == b));
        let clip = region.domain.as_ref().and_then(|d| Some([common(&d.low)?, common(&d.high)?]));
        let around = if region.boxes.is_some() { "each sample's box" } else { "each sample" };
        let mut description =
            table.vary.clone().unwrap_or_else(|| format!("within {eps} of {around}"));
        description += match region.norm {
            Norm::Infinity => "",
            Norm::Two => " in L2 distance",
            Norm::One => " in L1 distance",
            Norm::Cosine => " in cosine distance, at the sample's length",
        };
        let is_unscaled = |(&scale, field): (_, &svmcert_common::Field)| {
            scale == f64::from(!field.is_categorical())
        };
        if table.vary.is_some() {
            description += ", with every other column fixed";
            if radii[..] != [1.0] && scales.iter().any(|&scale| scale > 0.0) {
                description += &format!(" and shares and amounts times {eps}");
            }
        } else if !scales.is_empty()
            && !fields.is_empty()
            && scales.iter().zip(fields).all(is_unscaled)
        {
            description += ", with categories fixed";
        } else if !scales.is_empty() {
            description += &format!(", scaled for each feature ({frozen_features} frozen)");
        }
        let integers = region.fields.iter().flat_map(|rules| &rules.integers);
        let whole = integers.filter_map(|&at| Some(fields.get(at as usize)?.name.as_str()));
        match &whole.collect::<Vec<_>>()[..] {
            [] => {}
            names if names.len() > NAMED_INTEGERS || names.contains(&"") => {
                description += &format!(", in whole numbers for {} of the columns", names.len());
            }
            names => description += &format!(", in whole numbers for {}", names.join(" and ")),
        }
        match clip {
            Some([low, high]) => description += &format!(", clipped to [{low}, {high}]"),
            None if region.domain.is_some() => description += ", clipped to each feature's domain",
            None => description += ", not clipped",
        }
        if let Some(units) = units {
            description += &format!(", with {eps} in {units} units and not in words");
        }
        if !table.unused.is_empty() {
            description += &format!("; the model does not use {}", table.unused.join(" or "));
        }
        let clip = clip.filter(|ends| ends.iter().all(|end| end.is_finite()));
        let norm = region.order().map(|_| region.norm.name().to_owned());
        Self { description, clip, frozen_features, norm }
    }
}
