//! Rising functions of one column, such as a logarithm.
//!
//! Runtimes compute these in different ways, so they are enclosed and not repeated. A point outside a
//! curve's domain is one that the pipeline refuses, and belongs to no region.
//!
//! Rounding: a logarithm L is within [`ULPS`] of 1 + |L|, which covers rounding 1 + x first. A power
//! P = exp(λL) is within as many of P(1 + |λ| + |λL|), and (P − 1) / λ may cancel. Since P|λL| < 1
//! where P < 1, the charge for that rises with P, so it is largest at an end of an interval.

use serde::{Deserialize, Serialize};

use crate::rounding::Precision;

/// Units in the last place. NumPy's and onnxruntime's functions stay within 4.
const ULPS: f64 = 16.0;

/// A rising function.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Curve {
    /// x
    Identity,
    /// ln x
    Log,
    /// ln(1 + x)
    Log1p,
    /// √x
    Sqrt,
    /// (x^λ − 1) / λ, or ln x at λ = 0.
    BoxCox(f64),
    /// That of 1 + x, and for a negative x its mirror image with 2 − λ.
    YeoJohnson(f64),
}

/// (exp(λL) − 1) / λ
fn power(log: f64, lambda: f64) -> f64 {
    if lambda == 0.0 { log } else { (lambda * log).exp_m1() / lambda }
}

/// The L at which [`power`] has this value.
fn log_of_power(value: f64, lambda: f64) -> f64 {
    if lambda == 0.0 { value } else { (lambda * value).max(-1.0).ln_1p() / lambda }
}

/// How far a runtime's [`power`] can be from ours.
fn power_error(log: f64, lambda: f64, precision: Precision) -> f64 {
    let unit = ULPS * precision.epsilon();
    if lambda == 0.0 {
        // Libraries also take the logarithm for a λ within one rounding of zero.
        return unit * (1.0 + log.abs()) + f64::EPSILON * log * log;
    }
    let (exponent, power) = ((lambda * log).max(0.0), (lambda * log).exp());
    let share = unit * (1.0 + lambda.abs() + exponent);
    let is_in_range = share < 0.25 && power < 0.25 * precision.largest;
    if is_in_range { (share * power + 2.0 * unit) / lambda.abs() } else { f64::INFINITY }
}

impl Curve {
    /// Its λ, or 0.
    pub fn parameter(self) -> f64 {
        match self {
            Self::BoxCox(lambda) | Self::YeoJohnson(lambda) => lambda,
            Self::Identity | Self::Log | Self::Log1p | Self::Sqrt => 0.0,
        }
    }

    /// The value, which is NaN outside the domain.
    pub fn apply(self, x: f64) -> f64 {
        match self {
            _ if x < self.start(false) => f64::NAN,
            Self::Identity => x,
            Self::Log => x.ln(),
            Self::Log1p => x.ln_1p(),
            Self::Sqrt => x.sqrt(),
            Self::BoxCox(lambda) => power(x.ln(), lambda),
            Self::YeoJohnson(lambda) if x >= 0.0 => power(x.ln_1p(), lambda),
            Self::YeoJohnson(lambda) => -power((-x).ln_1p(), 2.0 - lambda),
        }
    }

    /// About the point of the domain that has the value `y`.
    pub(crate) fn undo(self, y: f64) -> f64 {
        let x = match self {
            Self::Identity => y,
            Self::Log => y.exp(),
            Self::Log1p => y.exp_m1(),
            Self::Sqrt => y.max(0.0).powi(2),
            Self::BoxCox(lambda) => log_of_power(y, lambda).exp(),
            Self::YeoJohnson(lambda) if y >= 0.0 => log_of_power(y, lambda).exp_m1(),
            Self::YeoJohnson(lambda) => -log_of_power(-y, 2.0 - lambda).exp_m1(),
        };
        x.clamp(self.start(false), f64::MAX)
    }

    /// The least floating-point number in the domain or, for real numbers, the domain's limit.
    fn start(self, is_exact: bool) -> f64 {
        let open = |limit: f64| if is_exact { limit } else { limit.next_up() };
        match self {
            Self::Identity | Self::YeoJohnson(_) => f64::NEG_INFINITY,
            Self::Log | Self::BoxCox(_) => open(0.0),
            Self::Log1p => open(-1.0),
            Self::Sqrt => 0.0,
        }
    }

    fn error(self, x: f64, precision: Precision) -> f64 {
        match self {
            Self::Identity => 0.0,
            Self::Log | Self::BoxCox(_) => power_error(x.ln(), self.parameter(), precision),
            Self::Log1p => power_error(x.ln_1p(), 0.0, precision),
            Self::Sqrt => ULPS * precision.epsilon() * x.sqrt() + precision.floor.sqrt(),
            Self::YeoJohnson(lambda) if x >= 0.0 => power_error(x.ln_1p(), lambda, precision),
            Self::YeoJohnson(lambda) => power_error((-x).ln_1p(), 2.0 - lambda, precision),
        }
    }

    /// An interval that holds the runtime's value, and the exact one, wherever the curve has one
    /// between the ends. Both are NaN if it has none.
    pub(crate) fn enclose(self, ends: [f64; 2], precision: Precision, is_exact: bool) -> [f64; 2] {
        let [low, high] = ends;
        if self == Self::Identity {
            return ends;
        } else if high < self.start(false) {
            return [f64::NAN; 2];
        } else if !(low.is_finite() && high.is_finite()) {
            return [f64::NEG_INFINITY, f64::INFINITY];
        }
        let low = low.max(self.start(is_exact));
        // Some logarithms take a subnormal number for the least normal one.
        let is_subnormal = self.start(false) > 0.0 && high < precision.floor;
        let high = if is_subnormal { precision.floor } else { high };
        let turns = [0.0, -f64::MIN_POSITIVE].into_iter().filter(|_| low < 0.0 && high >= 0.0);
        let error = turns.chain([low, high]).map(|x| self.error(x, precision)).fold(0.0, f64::max);
        let error = if low < self.start(false) { f64::INFINITY } else { error };
        let ends = [(self.apply(low) - error).next_down(), (self.apply(high) + error).next_up()];
        if ends[0] <= ends[1] { ends } else { [f64::NEG_INFINITY, f64::INFINITY] }
    }
}
