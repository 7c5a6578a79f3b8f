//! What is known of a tensor's column beside its steps: its categories, and what a gap becomes.

use svmcert_common::{Lookup, MISSING};

/// One column, before any projection.
#[derive(Debug, Clone)]
pub enum Column {
    /// A number that the tensor's steps compute.
    Number {
        stage: Stage,
        /// What a missing value has become: NaN until it is imputed, and None if that is not known.
        gap: Option<f64>,
    },
    /// Text that is yet to be encoded, with an imputer's marker and what replaces it.
    Text(Option<[String; 2]>),
    /// A value for some codes of a category, which ascend, and one for all others.
    Encoded { cases: Vec<(f64, f64)>, otherwise: f64 },
}

/// How far a number is from the sample's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// An integer input, at most cast.
    Whole,
    /// A float input, at most cast and imputed.
    Real,
    /// That without its fraction, which only an encoder may take.
    Truncated,
    Computed,
    /// The result of a function that gives NaN for some numbers.
    Partial,
}

impl Column {
    pub const COMPUTED: Self = Self::Number { stage: Stage::Computed, gap: None };

    /// About how many numbers it takes.
    pub fn size(&self) -> usize {
        match self {
            Self::Number { .. } | Self::Text(None) => 6,
            Self::Text(Some([marker, fill])) => 6 + marker.len() + fill.len(),
            Self::Encoded { cases, .. } => 6 + 2 * cases.len(),
        }
    }

    pub fn stage(&self) -> Option<Stage> {
        if let Self::Number { stage, .. } = self { Some(*stage) } else { None }
    }

    pub fn is_encoded(&self) -> bool {
        matches!(self, Self::Encoded { .. })
    }

    /// Whether a category has NaN as its value.
    pub fn has_nan(&self) -> bool {
        let Self::Encoded { cases, otherwise } = self else { return false };
        otherwise.is_nan() || cases.iter().any(|case| case.1.is_nan())
    }

    /// Whether arithmetic on it can be repeated.
    pub fn is_value(&self) -> bool {
        !matches!(self, Self::Text(_)) && self.stage() != Some(Stage::Truncated)
    }

    /// Changes each of its constants.
    pub fn map(&mut self, change: impl Fn(f64) -> f64) {
        match self {
            Self::Number { gap, .. } => *gap = gap.map(change),
            Self::Text(_) => {}
            Self::Encoded { cases, otherwise } => {
                cases.iter_mut().for_each(|case| case.1 = change(case.1));
                *otherwise = change(*otherwise);
            }
        }
    }

    /// Whether a sample may lack its feature.
    pub fn takes_missing(&self) -> bool {
        match self {
            Self::Number { gap, .. } => gap.is_some_and(f64::is_finite),
            Self::Text(_) => false,
            Self::Encoded { cases, otherwise } => {
                let own = cases.first().filter(|case| case.0 == MISSING);
                own.map_or(*otherwise, |case| case.1).is_finite()
            }
        }
    }

    /// Its constants as the pipeline's column at `position`. Those that no sample reaches are left out.
    pub fn into_lookup(self, position: u32) -> Option<Lookup> {
        let finite = |value: f64| Some(value).filter(|value| value.is_finite());
        let (cases, otherwise) = match self {
            Self::Number { gap, .. } => (vec![(MISSING, finite(gap?)?)], None),
            Self::Text(_) => return None,
            Self::Encoded { mut cases, otherwise } => {
                cases.retain(|&(code, value)| code != MISSING || value.is_finite());
                (cases, finite(otherwise).or(Some(0.0)))
            }
        };
        Some(Lookup { column: position, cases, otherwise })
    }
}
