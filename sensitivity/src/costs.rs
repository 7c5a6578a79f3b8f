//! Each row's bound Cᵢ = C × its class's weight × its own weight, given or inferred.

use serde::Serialize;
use svmcert_common::Invalid;

use crate::Error;

/// Coefficients within this share of each other are the same, as files round them.
pub(crate) const ALPHA_TOLERANCE: f64 = 1e-6;

/// How the model was trained.
#[derive(Debug, Clone, PartialEq)]
pub struct Training {
    /// C. Without it, each class's cost is inferred from the coefficients.
    pub cost: Option<f64>,
    /// A weight for each of the model's classes. The default is 1.
    pub class_weights: Option<Vec<f64>>,
    /// A weight for each row. The default is 1, and a row of weight 0 takes no part.
    pub weights: Option<Vec<f64>>,
    /// The tolerance at which training stopped.
    pub tolerance: f64,
    /// Each feature's unit of noise, in which gradients and the active set's limit then are. The
    /// default is 1.
    pub noise_units: Option<Vec<f64>>,
}

impl Default for Training {
    fn default() -> Self {
        Self { cost: None, class_weights: None, weights: None, tolerance: 1e-3, noise_units: None }
    }
}

/// C times one class's weight.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Cost {
    /// The value, which is infinite if it is unknown.
    pub value: f64,
    /// Where it comes from.
    pub origin: CostOrigin,
}

/// Where a class's cost comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CostOrigin {
    /// The user.
    Given,
    /// A support vector of the class that is at its bound.
    Inferred,
    /// The other classes, since none of its own vectors is at its bound.
    Assumed,
    /// Nowhere. No derivative depends on it, but the active set's limit may.
    Unknown,
}

/// What the coefficients say of one class's cost.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CostEvidence {
    /// The largest α over the row's own weight.
    pub largest: f64,
    /// Whether a row with that value lies inside the margin, which only one at its bound can.
    pub is_reached: bool,
}

impl Training {
    pub(crate) fn validate(&self, classes: usize, rows: usize) -> Result<(), Error> {
        let (class_weights, weights) = (self.class_weights.as_deref(), self.weights.as_deref());
        Invalid::check_count("class weights", classes, class_weights.map_or(classes, <[_]>::len))?;
        Invalid::check_count(
            "weights, one for each training row",
            rows,
            weights.map_or(rows, <[_]>::len),
        )?;
        // An infinite C is a hard margin.
        let cost = self.cost.filter(|&cost| cost != f64::INFINITY);
        let lists = [
            ("C", cost.as_slice()),
            ("a class weight", class_weights.unwrap_or_default()),
            ("a row's weight", weights.unwrap_or_default()),
            ("a feature's noise", self.noise_units.as_deref().unwrap_or_default()),
            ("the tolerance", &[self.tolerance]),
        ];
        for (what, values) in lists {
            if let Some(&value) = values.iter().find(|value| !(0.0..=f64::MAX).contains(*value)) {
                let rule = "finite and at least 0";
                return Err(Invalid::OutOfRange { what, value, rule }.into());
            }
        }
        Ok(())
    }

    pub(crate) fn costs(
        &self,
        classes: usize,
        evidence: impl Fn(usize) -> CostEvidence,
    ) -> Vec<Cost> {
        let weight = |class: usize| self.class_weights.as_ref().map_or(1.0, |all| all[class]);
        if let Some(cost) = self.cost {
            let given = |class| Cost { value: cost * weight(class), origin: CostOrigin::Given };
            return (0..classes).map(given).collect();
        }
        let evidence: Vec<_> = (0..classes).map(evidence).collect();
        let mut known = (0..classes)
            .filter(|&class| evidence[class].is_reached)
            .map(|class| evidence[class].largest / weight(class));
        let shared = known
            .next()
            .filter(|first| known.all(|c| (c - first).abs() <= ALPHA_TOLERANCE * first));
        let infer = |(class, &CostEvidence { largest, is_reached }): (usize, &CostEvidence)| {
            let assumed = shared.map(|cost| cost * weight(class));
            match assumed.filter(|&value| largest <= value * (1.0 + ALPHA_TOLERANCE)) {
                _ if is_reached => Cost { value: largest, origin: CostOrigin::Inferred },
                Some(value) => Cost { value, origin: CostOrigin::Assumed },
                None => Cost { value: f64::INFINITY, origin: CostOrigin::Unknown },
            }
        };
        evidence.iter().enumerate().map(infer).collect()
    }
}
