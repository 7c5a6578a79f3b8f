//! Why a value of the vocabulary could not be built.

/// A broken rule of the vocabulary.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Invalid {
    #[error("{0} is not a finite number")]
    NotFinite(&'static str),
    #[error("{what} is {value}, but must be {rule}")]
    OutOfRange { what: &'static str, value: f64, rule: &'static str },
    #[error("{found} {what} exceed the limit of {limit}")]
    TooMany { what: &'static str, found: usize, limit: usize },
    #[error("expected {expected} {what}, found {found}")]
    Count { what: &'static str, expected: usize, found: usize },
    #[error("there are no {0}")]
    Empty(&'static str),
    #[error("{0} are out of order or out of range")]
    Indices(&'static str),
    #[error("{0} cannot be verified")]
    Unsupported(&'static str),
    #[error("class {0} is listed twice")]
    RepeatedClass(String),
    #[error("feature {feature} has its lower end {low} above its upper end {high}")]
    Reversed { feature: usize, low: f64, high: f64 },
    #[error("sample {sample} has {value} in feature {feature}, outside its domain [{low}, {high}]")]
    OutsideDomain { sample: usize, feature: usize, value: f64, low: f64, high: f64 },
    #[error("column {name:?} {problem}")]
    Field { name: String, problem: String },
    #[error("sample {sample} has {value} in feature {feature}, which must be a whole number")]
    NotWhole { sample: usize, feature: usize, value: f64 },
    #[error(
        "sample {sample} has no value in feature {feature}, and the model has no imputer for it"
    )]
    Missing { sample: usize, feature: usize },
    #[error(
        "sample {sample} has {value} in feature {feature}, where its logarithm, root or power has no value"
    )]
    Refused { sample: usize, feature: usize, value: f64 },
    /// A region with such a value, for a runtime that would not refuse it.
    #[error(
        "the region of sample {sample} reaches {value} in feature {feature}, where its logarithm, root or power has no value"
    )]
    ReachesNan { sample: usize, feature: usize, value: f64 },
    /// A region whose image under a `Normalizer` is not a cap of the sphere.
    #[error("a model with a Normalizer can be verified only under the norm 2 or cosine")]
    NormaliserNeedsNorm,
}

impl Invalid {
    /// Refuses more than `limit` of something.
    pub fn check_limit(what: &'static str, found: usize, limit: usize) -> Result<(), Self> {
        if found <= limit { Ok(()) } else { Err(Self::TooMany { what, found, limit }) }
    }

    /// Refuses any number of something but the expected one.
    pub fn check_count(what: &'static str, expected: usize, found: usize) -> Result<(), Self> {
        if found == expected { Ok(()) } else { Err(Self::Count { what, expected, found }) }
    }

    pub(crate) fn check_finite(what: &'static str, values: &[f64]) -> Result<(), Self> {
        if values.iter().all(|v| v.is_finite()) { Ok(()) } else { Err(Self::NotFinite(what)) }
    }

    pub(crate) fn check_not_negative(what: &'static str, value: f64) -> Result<(), Self> {
        Self::check_finite(what, &[value])?;
        if value >= 0.0 {
            Ok(())
        } else {
            Err(Self::OutOfRange { what, value, rule: "at least 0" })
        }
    }
}

/// Completes `#[serde(remote = "Self")]` for a type, so that deserialising runs its `validate`.
macro_rules! validated_serde {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let value = Self::deserialize(deserializer)?;
                value.validate().map_err(serde::de::Error::custom)?;
                Ok(value)
            }
        }
    };
}
pub(crate) use validated_serde;
