//! Columns whose values come from a table: those of encoders and imputers.

use serde::{Deserialize, Serialize};

use crate::Invalid;

/// What one column of a pipeline holds after all of its steps, for some values of its feature.
///
/// A one-hot column has one case, and a value for all others. An imputed one has a case for
/// [`MISSING`](crate::MISSING), and leaves the rest to the steps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    /// The position in [`Pipeline::columns`](crate::Pipeline::columns).
    pub column: u32,
    /// The feature's value and the column's, ascending by the first.
    pub cases: Vec<(f64, f64)>,
    /// The column's value in every other case. With none, the steps give it.
    pub otherwise: Option<f64>,
}

impl Lookup {
    /// The column's value, unless the steps give it.
    pub fn value(&self, key: f64) -> Option<f64> {
        self.between(key, key).first().map(|case| case.1).or(self.otherwise)
    }

    /// The cases whose keys lie between the ends.
    pub(crate) fn between(&self, low: f64, high: f64) -> &[(f64, f64)] {
        let rest = &self.cases[self.cases.partition_point(|case| case.0 < low)..];
        &rest[..rest.partition_point(|case| case.0 <= high)]
    }

    /// Every value that it lists.
    pub(crate) fn values(&self) -> impl Iterator<Item = f64> {
        self.cases.iter().map(|case| case.1).chain(self.otherwise)
    }

    /// An interval that holds the column wherever its feature is between the ends. `stepped` holds
    /// what the steps give there, and `around` the runtime's number for each listed value.
    pub(crate) fn enclose(
        &self,
        ends: [f64; 2],
        stepped: impl FnOnce() -> [f64; 2],
        around: impl Fn(f64) -> [f64; 2],
    ) -> [f64; 2] {
        let cases = self.between(ends[0], ends[1]);
        let others = match cases {
            [only] if ends[0] == ends[1] => around(only.1),
            _ => self.otherwise.map_or_else(stepped, &around),
        };
        let listed = cases.iter().map(|case| around(case.1));
        listed.fold(others, |[low, high], own| [low.min(own[0]), high.max(own[1])])
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        let (keys, values): (Vec<f64>, Vec<f64>) =
            (self.cases.iter().map(|case| case.0).collect(), self.values().collect());
        Invalid::check_finite("an encoded value", &[&keys[..], &values].concat())?;
        let is_sorted = keys.is_sorted_by(|a, b| a < b);
        if is_sorted { Ok(()) } else { Err(Invalid::Indices("an encoder's categories")) }
    }
}
