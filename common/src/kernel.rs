//! Kernel functions.

use serde::{Deserialize, Serialize};

use crate::limits::MAX_DEGREE;
use crate::{Invalid, SparseRow};

/// A kernel k(x, s), with LIBSVM's parameter names.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's formula documents its fields")]
pub enum Kernel {
    /// s·x
    Linear,
    /// (γ s·x + coef0)^degree
    Polynomial { gamma: f64, coef0: f64, degree: u32 },
    /// tanh(γ s·x + coef0)
    Sigmoid { gamma: f64, coef0: f64 },
    /// exp(−γ ‖x − s‖²)
    Rbf { gamma: f64 },
}

/// What a kernel's scalar function is applied to.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs, reason = "each variant's formula documents its fields")]
pub enum Form {
    /// γ s·x + coef0
    Dot { gamma: f64, coef0: f64 },
    /// −γ ‖x − s‖²
    Radial { gamma: f64 },
}

impl Kernel {
    /// What its scalar function is applied to.
    #[inline]
    pub fn form(self) -> Form {
        match self {
            Self::Linear => Form::Dot { gamma: 1.0, coef0: 0.0 },
            Self::Polynomial { gamma, coef0, .. } | Self::Sigmoid { gamma, coef0 } => {
                Form::Dot { gamma, coef0 }
            }
            Self::Rbf { gamma } => Form::Radial { gamma },
        }
    }

    /// Checks the parameters.
    pub fn validate(self) -> Result<(), Invalid> {
        if let Self::Polynomial { degree, .. } = self
            && degree > MAX_DEGREE
        {
            let (what, rule) = ("the degree", "at most 1000");
            return Err(Invalid::OutOfRange { what, value: degree.into(), rule });
        }
        Invalid::check_not_negative("gamma", self.gamma())?;
        Invalid::check_finite("coef0", &[self.coef0()])
    }

    /// γ, which is 1 for the linear kernel.
    pub fn gamma(self) -> f64 {
        let (Form::Dot { gamma, .. } | Form::Radial { gamma }) = self.form();
        gamma
    }

    /// coef0, which is 0 for the kernels that have none.
    pub fn coef0(self) -> f64 {
        match self.form() {
            Form::Dot { coef0, .. } => coef0,
            Form::Radial { .. } => 0.0,
        }
    }

    /// The same kernel with another γ.
    #[must_use]
    pub fn with_gamma(mut self, value: f64) -> Self {
        if let Self::Polynomial { gamma, .. } | Self::Sigmoid { gamma, .. } | Self::Rbf { gamma } =
            &mut self
        {
            *gamma = value;
        }
        self
    }

    /// The value from ‖x − s‖² for RBF, and from s·x for the rest.
    #[inline]
    pub fn value(self, input: f64) -> f64 {
        match self {
            Self::Linear => input,
            Self::Polynomial { gamma, coef0, degree } => power(gamma * input + coef0, degree),
            Self::Sigmoid { gamma, coef0 } => (gamma * input + coef0).tanh(),
            Self::Rbf { gamma } => (-gamma * input).exp(),
        }
    }

    /// The a in ∂k(s, t)/∂s = a·(t − s) for RBF, and a·t for the rest, given [`Self::value`] there.
    #[inline]
    pub fn slope(self, input: f64, value: impl FnOnce() -> f64) -> f64 {
        match self {
            Self::Linear => 1.0,
            Self::Polynomial { gamma, coef0, degree } => {
                gamma * f64::from(degree) * power(gamma * input + coef0, degree.saturating_sub(1))
            }
            Self::Sigmoid { gamma, .. } => gamma * (1.0 - value().powi(2)),
            Self::Rbf { gamma } => 2.0 * gamma * value(),
        }
    }

    /// The value with LIBSVM's order of operations, and so with its rounding.
    pub(crate) fn replay(self, vector: SparseRow<'_>, point: &[f64]) -> f64 {
        self.value(match self.form() {
            Form::Radial { .. } => vector.square_distance(point),
            Form::Dot { .. } => vector.iter().fold(0.0, |sum, (j, s)| sum + s * point[j]),
        })
    }

    /// What the value's rounding error is relative to, where a dot product's terms total `argument`.
    #[inline]
    pub(crate) fn magnitude(self, argument: f64) -> f64 {
        match self {
            Self::Linear => argument,
            Self::Polynomial { degree, .. } => power(argument, degree),
            Self::Sigmoid { .. } => 1.0 + argument,
            Self::Rbf { .. } => 1.0,
        }
    }

    /// The power of the argument that [`Self::magnitude`] grows with, at most.
    #[inline]
    pub(crate) fn growth(self) -> f64 {
        match self {
            Self::Polynomial { degree, .. } => degree.max(1).into(),
            Self::Linear | Self::Sigmoid { .. } | Self::Rbf { .. } => 1.0,
        }
    }

    /// How often a value calls `exp` or `tanh`.
    #[inline]
    pub(crate) fn libm_calls(self) -> usize {
        match self {
            Self::Linear | Self::Polynomial { .. } => 0,
            Self::Sigmoid { .. } | Self::Rbf { .. } => 1,
        }
    }
}

/// Repeated squaring. Unlike `f64::powi`, its rounding is specified: fewer than `degree` roundings.
#[inline]
fn power(mut base: f64, mut degree: u32) -> f64 {
    let mut result = 1.0;
    while degree > 0 {
        if degree % 2 == 1 {
            result *= base;
        }
        base *= base;
        degree /= 2;
    }
    result
}
