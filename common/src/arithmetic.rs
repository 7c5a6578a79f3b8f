//! The user's choice of which arithmetic a verdict is about.

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Model, Runtime};

/// Which arithmetic a verdict is about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arithmetic {
    /// That of the program that runs the model, with its rounding.
    #[default]
    Runtime,
    /// Real arithmetic on the stored parameters.
    Exact,
}

impl Arithmetic {
    /// The arithmetic that verdicts on this model are about.
    pub fn of(model: &Model) -> Self {
        if model.parts().runtime == Runtime::Exact { Self::Exact } else { Self::Runtime }
    }

    /// The model to verify in place of the one that was read.
    pub fn apply(self, model: Arc<Model>) -> Arc<Model> {
        match self {
            Self::Runtime => model,
            Self::Exact => Arc::new(model.exact()),
        }
    }
}

impl FromStr for Arithmetic {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "runtime" => Ok(Self::Runtime),
            "exact" => Ok(Self::Exact),
            _ => Err("expected runtime or exact"),
        }
    }
}
