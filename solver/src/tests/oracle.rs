//! Scores to 320 bits, written from the kernels' definitions alone.

use dashu_float::FBig;
use dashu_float::round::mode::HalfEven;
use svmcert_common::{Kernel, Model};

pub type Real = FBig<HalfEven, 2>;

pub fn real(value: f64) -> Real {
    Real::try_from(value).unwrap().with_precision(320).value()
}

/// Whether `bound ≤ exact`. NaN is no bound.
pub fn is_below(bound: f64, exact: &Real) -> bool {
    bound == f64::NEG_INFINITY || (bound.is_finite() && real(bound) <= *exact)
}

pub fn exp(z: Real) -> Real {
    // Nothing in f64 can tell anything smaller than e^−5000 apart.
    z.max(real(-5000.0)).exp()
}

pub fn tanh(z: Real) -> Real {
    let sign = real(if z < real(0.0) { -1.0 } else { 1.0 });
    let decay = exp(real(-2.0) * &sign * z);
    sign * (real(1.0) - &decay) / (real(1.0) + decay)
}

pub fn power(z: Real, degree: u32) -> Real {
    (0..degree).fold(real(1.0), |product, _| product * &z)
}

pub fn score(model: &Model, pair: usize, point: &[f64]) -> Real {
    score_at(model, pair, &point.iter().copied().map(real).collect::<Vec<_>>())
}

pub fn score_at(model: &Model, pair: usize, point: &[Real]) -> Real {
    let pair = &model.scores()[pair];
    pair.terms().fold(real(pair.bias), |sum, (row, a)| {
        let vector = model.vectors().row(row).to_dense(point.len());
        let entries = || vector.iter().zip(point).map(|(&s, x)| (real(s), x));
        let dot = || entries().fold(real(0.0), |sum, (s, x)| sum + s * x);
        let kernel = match model.kernel() {
            Kernel::Linear => dot(),
            Kernel::Polynomial { gamma, coef0, degree } => {
                power(real(gamma) * dot() + real(coef0), degree)
            }
            Kernel::Sigmoid { gamma, coef0 } => tanh(real(gamma) * dot() + real(coef0)),
            Kernel::Rbf { gamma } => {
                exp(real(-gamma) * entries().fold(real(0.0), |sum, (s, x)| sum + power(s - x, 2)))
            }
        };
        sum + real(a) * kernel
    })
}
