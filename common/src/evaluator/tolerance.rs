//! How far an evaluation of a score can be from its exact value.
//!
//! With m terms and n features, by Cauchy–Schwarz a kernel's argument is a sum whose terms total at
//! most Zᵢ = γ‖sᵢ‖‖x‖ + |coef0|. In any order it is off by (n + 2)u Zᵢ, which moves the score by
//!
//! - (d(n + 3) + m + 1) u Σ|aᵢ| Zᵢᵈ for a power d (1 for linear), where by Minkowski
//!   (Σ|aᵢ| Zᵢᵈ)^(1/d) ≤ γ‖x‖ (Σ|aᵢ|‖sᵢ‖ᵈ)^(1/d) + |coef0| (Σ|aᵢ|)^(1/d);
//! - (n + m + libm) u Σ|aᵢ| (1 + Zᵢ) for tanh, whose slope is at most 1;
//! - the same for RBF with Zᵢ = γ(‖sᵢ‖ + ‖x‖)², which covers runtimes that expand the square.
//!
//! Behind a projection, ‖x‖ is replaced by a bound on the absolute sums that make its outputs.
//! Collapsing or folding the vectors is one more such evaluation, so it doubles the tolerance.
//!
//! An f32 runtime adds the same bounds in f32, but for RBF. There onnxruntime subtracts before it
//! squares, so the exponent t is off by (n + 3)u·t, and t·e⁻ᵗ ≤ 0.37. A projection's error moves the
//! kernel by at most √γ times as much.

use crate::rounding::{ErrorBound, LIBM_ROUNDINGS, TINY, norm_from_squares};
use crate::{Expansion, Kernel, Runtime};

/// Added to norms and magnitudes, this covers f32 underflow, even if that flushes to zero.
const SINGLE_FLOOR: f64 = 1e-12;

/// What all of a model's scores share.
#[derive(Debug)]
pub struct Setting {
    pub runtime: Runtime,
    /// The roundings in one kernel argument.
    pub roundings: usize,
    /// How many f64 evaluations separate the runtime's value from the solver's exact one.
    pub evaluations: usize,
    pub largest_norm: f64,
    /// A projection's absolute sums have a norm of at most gain × ‖x‖ + offset.
    pub projection: Option<[f64; 2]>,
}

impl Setting {
    /// What stands for ‖x‖ in the bounds.
    fn norm(&self, square_norm: f64) -> f64 {
        let norm = norm_from_squares(square_norm);
        self.projection.map_or(norm, |[gain, offset]| gain * norm + offset)
    }
}

/// The sums that one score's tolerance needs.
#[derive(Debug)]
pub struct Scale {
    kernel: Kernel,
    terms: usize,
    bias: f64,
    /// Σ|aᵢ|
    weight: f64,
    /// (Σ|aᵢ|‖sᵢ‖ᵈ / Σ|aᵢ|)^(1/d)
    mean_norm: f64,
}

impl Scale {
    pub fn new(kernel: Kernel, score: &Expansion, norms: &[f64]) -> Self {
        let degree = match kernel {
            Kernel::Polynomial { degree, .. } => f64::from(degree.max(1)),
            Kernel::Rbf { .. } => 2.0,
            Kernel::Linear | Kernel::Sigmoid { .. } => 1.0,
        };
        let weight = score.terms().map(|(_, a)| a.abs()).sum::<f64>() + TINY;
        // Relative to the largest norm, the powers cannot overflow.
        let largest = score.terms().map(|(row, _)| norms[row]).fold(TINY, f64::max);
        let share = |(row, a): (usize, f64)| a.abs() / weight * (norms[row] / largest).powf(degree);
        let mean = score.terms().map(share).sum::<f64>() + TINY;
        let mean_norm = norm_from_squares(0.0) + largest * mean.powf(degree.recip());
        Self { kernel, terms: score.rows.len(), bias: score.bias.abs(), weight, mean_norm }
    }

    /// At least |score|, up to rounding, at any point with ‖x‖² ≤ `square_norm`.
    pub fn size(&self, setting: &Setting, square_norm: f64) -> f64 {
        match self.kernel {
            Kernel::Sigmoid { .. } | Kernel::Rbf { .. } => self.weight + self.bias,
            _ => self.sizes(setting, setting.norm(square_norm), TINY).0,
        }
    }

    /// The tolerance at any point with ‖x‖² ≤ `square_norm`.
    pub fn tolerance(&self, setting: &Setting, square_norm: f64) -> ErrorBound {
        let norm = setting.norm(square_norm);
        let double = self.double(setting, norm);
        match setting.runtime {
            Runtime::Libsvm | Runtime::Double | Runtime::Exact => double,
            Runtime::Single => double + self.single(setting, self.terms, norm),
            Runtime::SingleWithDoubleSums => double + self.single(setting, 0, norm),
        }
    }

    fn double(&self, setting: &Setting, norm: f64) -> ErrorBound {
        let (magnitude, largest) = self.sizes(setting, norm, TINY);
        // The linear error model of exp holds only while its argument is nearly right.
        let is_rbf = matches!(self.kernel, Kernel::Rbf { .. });
        let exponent_error =
            ErrorBound::double(setting.roundings, self.argument(setting.largest_norm, norm));
        // A runtime that overflows anywhere, even under a zero coefficient, obeys no bound.
        if largest < f64::MAX / 8.0 && !(is_rbf && exponent_error.get() > 0.25) {
            ErrorBound::double(setting.evaluations * self.roundings(setting, self.terms), magnitude)
        } else {
            ErrorBound::UNBOUNDED
        }
    }

    fn single(&self, setting: &Setting, summed_terms: usize, norm: f64) -> ErrorBound {
        let (norm, n) = (norm + SINGLE_FLOOR, setting.roundings);
        let (magnitude, largest) = self.sizes(setting, norm, SINGLE_FLOOR);
        match self.kernel {
            _ if largest.is_nan() || largest > f64::from(f32::MAX) / 8.0 || n > 1 << 20 => {
                ErrorBound::UNBOUNDED
            }
            Kernel::Rbf { gamma } => {
                let projected = setting.projection.map_or(0.0, |_| gamma.sqrt() * norm);
                let weight = self.weight * (1.0 + gamma * SINGLE_FLOOR.powi(2)) + SINGLE_FLOOR;
                ErrorBound::single(n * 2 / 5 + summed_terms + 16, weight + self.bias)
                    + ErrorBound::single(n, self.weight * projected)
            }
            _ => ErrorBound::single(self.roundings(setting, summed_terms), magnitude),
        }
    }

    fn roundings(&self, setting: &Setting, summed_terms: usize) -> usize {
        summed_terms
            + 8
            + match self.kernel {
                Kernel::Linear => setting.roundings,
                Kernel::Polynomial { degree, .. } => degree as usize * setting.roundings + 8,
                Kernel::Sigmoid { .. } | Kernel::Rbf { .. } => setting.roundings + LIBM_ROUNDINGS,
            }
    }

    /// Z for a vector and a point with these norms.
    fn argument(&self, vector_norm: f64, norm: f64) -> f64 {
        match self.kernel {
            Kernel::Rbf { gamma } => gamma * (vector_norm + norm).powi(2),
            kernel => kernel.gamma() * (vector_norm * norm) + kernel.coef0().abs(),
        }
    }

    /// The absolute sum that the score's error is relative to, and at least every number that an
    /// evaluation meets. `floor` covers underflow.
    fn sizes(&self, setting: &Setting, norm: f64, floor: f64) -> (f64, f64) {
        let size = |vector_norm: f64| {
            let z = self.argument(vector_norm + floor, norm) + floor;
            match self.kernel {
                Kernel::Linear => z,
                Kernel::Polynomial { degree, .. } => z.powf(degree.into()) + floor,
                Kernel::Sigmoid { .. } | Kernel::Rbf { .. } => 1.0 + z,
            }
        };
        let magnitude = self.weight * size(self.mean_norm) + self.bias + floor;
        (magnitude, magnitude + size(setting.largest_norm) + (setting.largest_norm + norm).powi(2))
    }
}
