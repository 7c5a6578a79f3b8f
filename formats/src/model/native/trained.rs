//! How an exported SVM was fitted, which its numbers do not show.

use serde::{Deserialize, Serialize};

/// The problem that training solved. This is also its form in a model file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Trained {
    /// scikit-learn's `SVC`.
    CSvc {
        /// C. With none, the margin is hard.
        cost: Option<f64>,
        /// What each class multiplied it by.
        class_weights: Vec<f64>,
        /// The tolerance at which training stopped.
        tolerance: f64,
    },
    /// Its `NuSVC`.
    NuSvc,
}
