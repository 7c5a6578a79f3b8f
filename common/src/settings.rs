//! Which radii to decide, and how hard to try.

use serde::{Deserialize, Serialize};

use crate::Invalid;
use crate::invalid::validated_serde;
use crate::limits::MAX_RADII;

/// Which bounds a run may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Every bound, cheapest first.
    Auto,
    /// The first-order dual and the attack.
    FirstOrder,
    /// Subgradient ascent on the layer-by-layer dual, and the attack.
    Subgradient,
}

/// The method and its limits, for each task.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Which bounds to use.
    pub method: Method,
    /// A dual stops rising once its duality gap is under this.
    pub theta: f64,
    /// The most dual steps in a task, or for each pair with `Subgradient`.
    pub max_steps: u64,
    /// The most counted work; a unit takes about a second. It does not limit `Subgradient`.
    pub budget: f64,
    /// A wall-clock limit in seconds.
    pub timeout: Option<f64>,
    /// The subgradient method's first and last step size, relative to the model's scale.
    pub rates: [f64; 2],
    /// Whether each proof comes with its certificate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub certificates: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::Auto,
            theta: 1e-3,
            max_steps: 10_350_000,
            budget: 2.0,
            timeout: None,
            rates: [2e-3, 1e-7],
            certificates: false,
        }
    }
}

impl Settings {
    /// Checks that every limit is a usable number.
    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::check_not_negative("theta", self.theta)?;
        Invalid::check_not_negative("the budget", self.budget)?;
        Invalid::check_not_negative("the timeout", self.timeout.unwrap_or(0.0))?;
        self.rates.iter().try_for_each(|&rate| Invalid::check_not_negative("a step size", rate))
    }

    /// Whether a task that these settings left unknown would stay unknown under `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let seconds = |settings: &Self| settings.timeout.unwrap_or(f64::INFINITY);
        (self.method, self.rates) == (other.method, other.rates)
            && self.theta <= other.theta
            && self.max_steps >= other.max_steps
            && self.budget >= other.budget
            && seconds(self) >= seconds(other)
    }
}

/// The radii of a run: finite, not negative, distinct and ascending.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Radii {
    values: Vec<f64>,
}
validated_serde!(Radii);

impl Radii {
    /// Sorts the values and drops repeats.
    pub fn new(mut values: Vec<f64>) -> Result<Self, Invalid> {
        // Adding zero turns −0 into 0.
        values.iter_mut().for_each(|eps| *eps += 0.0);
        values.sort_by(f64::total_cmp);
        values.dedup();
        let radii = Self { values };
        radii.validate()?;
        Ok(radii)
    }

    fn validate(&self) -> Result<(), Invalid> {
        if self.values.is_empty() {
            return Err(Invalid::Empty("radii"));
        }
        Invalid::check_limit("radii", self.values.len(), MAX_RADII)?;
        self.values.iter().try_for_each(|&eps| Invalid::check_not_negative("eps", eps))?;
        if self.values.is_sorted_by(|a, b| a < b) { Ok(()) } else { Err(Invalid::Indices("radii")) }
    }
}

impl std::ops::Deref for Radii {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.values
    }
}
