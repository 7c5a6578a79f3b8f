//! How the size of a perturbation is measured.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The shape of a region's ball.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Norm {
    /// The largest change of a feature.
    #[default]
    Infinity,
    /// The Euclidean distance.
    Two,
    /// The sum of the features' changes.
    One,
    /// One minus the cosine of the angle, among points as long as the sample.
    Cosine,
}

impl Norm {
    /// The name in options and output files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Infinity => "inf",
            Self::Two => "2",
            Self::One => "1",
            Self::Cosine => "cosine",
        }
    }
}

impl FromStr for Norm {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        match text.strip_prefix('l').unwrap_or(&text) {
            "inf" | "infinity" | "∞" => Ok(Self::Infinity),
            "2" | "2.0" => Ok(Self::Two),
            "1" | "1.0" => Ok(Self::One),
            "cos" | "cosine" => Ok(Self::Cosine),
            _ => Err("the norm must be inf, 2, 1 or cosine"),
        }
    }
}
