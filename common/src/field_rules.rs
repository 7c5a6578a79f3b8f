//! What a table's columns add to a region: shares of a value, whole numbers and choices.

use serde::{Deserialize, Serialize};

use crate::limits::MAX_CHOICES;
use crate::{Dataset, Invalid, MISSING};

/// 3% of 100 is meant to reach 3, though it rounds to just under.
const WHOLE_SLACK: f64 = 1.0 / (1_u64 << 40) as f64;
/// Past this, not every whole number is a floating-point number.
pub(crate) const LARGEST_WHOLE: f64 = (1_u64 << 53) as f64;

/// How some features of a region move. Each list ascends by feature.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldRules {
    /// Their radii are multiplied by the size of the sample's value.
    pub shares: Vec<u32>,
    /// They stay whole.
    pub integers: Vec<u32>,
    /// They take one of a few values, whatever ε is.
    pub choices: Vec<Choice>,
}

/// The values that one feature may take, besides the sample's own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// The feature.
    pub feature: u32,
    /// Ascending.
    pub values: Vec<f64>,
}

/// How far a whole number may move, from a radius that was rounded up.
pub(crate) fn whole_radius(radius: f64) -> f64 {
    (radius * (1.0 + WHOLE_SLACK)).floor()
}

impl Choice {
    /// The values for a sample that has `own`, ascending.
    pub fn values_with(&self, own: f64) -> Vec<f64> {
        let mut values = if own == MISSING { Vec::new() } else { self.values.clone() };
        if !values.contains(&own) {
            values.insert(values.partition_point(|&value| value < own), own);
        }
        values
    }
}

impl FieldRules {
    pub(crate) fn validate(&self, features: usize) -> Result<(), Invalid> {
        let chosen: Vec<u32> = self.choices.iter().map(|choice| choice.feature).collect();
        let is_valid = |list: &[u32]| {
            list.is_sorted_by(|a, b| a < b) && list.iter().all(|&j| (j as usize) < features)
        };
        let is_apart = |list: &[u32]| list.iter().all(|j| chosen.binary_search(j).is_err());
        let lists = [&self.shares, &self.integers];
        if !is_valid(&chosen) || !lists.iter().all(|list| is_valid(list) && is_apart(list)) {
            return Err(Invalid::Indices("the columns that vary"));
        }
        for Choice { values, .. } in &self.choices {
            Invalid::check_limit("values of one column", values.len(), MAX_CHOICES)?;
            Invalid::check_finite("a column's value", values)?;
            if !values.is_sorted_by(|a, b| a < b) || values.contains(&MISSING) {
                return Err(Invalid::Indices("a column's values"));
            }
        }
        Ok(())
    }

    /// Checks that a sample is whole where it has to stay so.
    pub(crate) fn validate_sample(&self, data: &Dataset, sample: u32) -> Result<(), Invalid> {
        let is_wrong = |&(feature, value): &(usize, f64)| {
            let is_whole = value.fract() == 0.0 && value.abs() <= LARGEST_WHOLE;
            !is_whole && value != MISSING && self.integers.binary_search(&(feature as u32)).is_ok()
        };
        match data.points().row(sample as usize).iter().find(is_wrong) {
            Some((feature, value)) => {
                Err(Invalid::NotWhole { sample: sample as usize, feature, value })
            }
            None => Ok(()),
        }
    }
}
