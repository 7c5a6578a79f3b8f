//! How far an evaluation of a score can be from its exact value.
//!
//! Let u be the unit roundoff, and let the score have m terms. By Cauchy–Schwarz a dot-product
//! kernel's argument is a sum whose terms total at most Zᵢ = γ‖sᵢ‖‖x‖ + |coef0|. Zeros add no
//! error, so if sᵢ has kᵢ other entries, the argument is off by (kᵢ + 3)u Zᵢ in any order. That
//! moves the score by
//!
//! - u Σ (d(kᵢ + 4) + m + 16) |aᵢ| Zᵢᵈ for a power d (1 for linear). By Minkowski, for any weights,
//!   (Σ wᵢZᵢᵈ)^(1/d) ≤ γ‖x‖ (Σ wᵢ‖sᵢ‖ᵈ)^(1/d) + |coef0| (Σ wᵢ)^(1/d);
//! - u Σ (kᵢ + m + 16 + libm) |aᵢ| (1 + Zᵢ) for tanh, whose slope is at most 1.
//!
//! For RBF most runtimes subtract before they square. With n features the exponent t is then off
//! by (n + 3)u·t, and t·e⁻ᵗ ≤ 0.37, so the distance from the origin plays no part. One that expands
//! the square is off by (n + 4)uγ(‖s‖ + ‖x‖)², and the slope of e⁻ᵗ is at most 1.
//!
//! Where the file rounds the vectors, each is off by a share of its norm. That costs as much as
//! moving x by the same share of ‖x‖ for a dot product, or of ‖s‖ for RBF.
//!
//! A projection moves the kernel's input by a share ρ of the absolute sums that make it, which then
//! stand for ‖x‖. That costs dρ Σ|aᵢ|Zᵢᵈ, or ρ√γ‖x‖ Σ|aᵢ| for RBF, whose slope is under √γ.
//!
//! Underflow: a product that underflows is off by less than u times [`Precision::floor`], and is then
//! multiplied by whatever follows it. So Zᵢ includes (γ + 1) floors, a kernel's value one, and the
//! score one for each term. A linear model's collapsed weights meet the point afterwards, so they
//! add ‖x‖ floors.

use super::fold::Sizes;
use crate::kernel::Form;
use crate::rounding::{ErrorBound, LIBM_ROUNDINGS, Precision, TINY, norm_from_squares};
use crate::{Expansion, Kernel, Runtime};

/// Twice what printing a vector's eight digits loses. The rest covers the scales in R's scale files.
const PRINTING_ERROR: f64 = 1e-7;
/// Twice what printing the fifteen digits of those files loses.
const SCALE_FILE_ERROR: f64 = 1e-14;

/// What all of a model's scores share.
#[derive(Debug)]
pub struct Arithmetic {
    pub runtime: Runtime,
    /// The length of the kernel's input.
    pub features: usize,
    /// The norm of the longest support vector.
    pub largest_norm: f64,
    pub projection: Option<Sizes>,
    /// Whether a product may be added to the bias a term at a time, as a fused matrix product does.
    /// That matters where a linear score can be far from zero, and is compared with more than zero.
    pub starts_from_bias: bool,
    /// How far the centres of the scaling move the kernel's input, and those of the targets the score.
    pub centres: [f64; 2],
}

/// Σ wᵢ, and (Σ wᵢ‖sᵢ‖ᵈ / Σ wᵢ)^(1/d), for some weights on a score's terms.
#[derive(Debug, Clone, Copy)]
struct Moments {
    weight: f64,
    mean_norm: f64,
}

/// The sums from which one score's rounding errors follow.
#[derive(Debug)]
pub struct Tolerance {
    kernel: Kernel,
    terms: usize,
    bias: f64,
    /// With wᵢ = |aᵢ|.
    plain: Moments,
    /// With wᵢ = kᵢ|aᵢ|.
    by_entries: Moments,
}

impl Moments {
    /// `terms` holds each wᵢ and ‖sᵢ‖.
    fn new(terms: impl Iterator<Item = (f64, f64)> + Clone, degree: f64) -> Self {
        let weight = terms.clone().map(|term| term.0).sum::<f64>() + TINY;
        // Relative to the largest norm, the powers cannot overflow.
        let largest = terms.clone().map(|term| term.1).fold(0.0, f64::max);
        let shares = terms.map(|(w, norm)| w / weight * (norm / largest).powf(degree));
        Self { weight, mean_norm: largest * (shares.sum::<f64>() + TINY).powf(degree.recip()) }
    }
}

impl Tolerance {
    /// `vectors` holds the norm of each support vector, and how many of its entries are not zero.
    pub fn new(kernel: Kernel, score: &Expansion, vectors: &[(f64, usize)]) -> Self {
        let moments = |factor: fn(usize) -> f64| {
            let terms = score.rows.iter().map(|&row| vectors[row as usize]);
            let weigh = |((norm, entries), a): (_, &f64)| (factor(entries) * a.abs(), norm);
            Moments::new(terms.zip(&score.coefficients).map(weigh), kernel.growth())
        };
        let (plain, by_entries) = (moments(|_| 1.0), moments(|entries| entries as f64));
        Self { kernel, terms: score.rows.len(), bias: score.bias.abs(), plain, by_entries }
    }

    /// How far the runtime's score can be from the exact value of the solver's form of it, at any
    /// prepared point with ‖x‖² ≤ `square_norm`.
    #[inline]
    pub fn runtime(&self, arithmetic: &Arithmetic, square_norm: f64) -> ErrorBound {
        let plain_norm = norm_from_squares(square_norm);
        let (norm, projected) = match &arithmetic.projection {
            None => (plain_norm, None),
            Some(sizes) => {
                let (norm, error) = sizes.outputs(plain_norm);
                (norm + error, Some(self.moved_by(error, norm)))
            }
        };
        // Collapsing or folding the vectors is one more evaluation in f64.
        let is_rewritten = self.kernel == Kernel::Linear || projected.is_some();
        let underflow = TINY * (plain_norm + norm);
        let double = self.evaluation(arithmetic, Precision::DOUBLE, self.terms, norm) + underflow;
        let own = match arithmetic.runtime {
            Runtime::Libsvm | Runtime::Double | Runtime::Exact => 0.0,
            Runtime::DoubleWithExpandedDistances => match self.kernel.form() {
                Form::Radial { gamma } => {
                    let size = gamma * ((arithmetic.largest_norm + norm).powi(2) + TINY);
                    ErrorBound::double(arithmetic.features + 4, self.plain.weight * size).get()
                }
                Form::Dot { .. } => 0.0,
            },
            Runtime::DoubleWithLongerVectors => {
                let length = match self.kernel.form() {
                    Form::Radial { .. } => arithmetic.largest_norm + norm,
                    Form::Dot { .. } => norm,
                };
                let [inputs, targets] = arithmetic.centres;
                self.moved_by(PRINTING_ERROR * length + SCALE_FILE_ERROR * inputs, norm)
                    + SCALE_FILE_ERROR * (targets + self.bias)
            }
            Runtime::Single => self.evaluation(arithmetic, Precision::SINGLE, self.terms, norm),
            Runtime::SingleWithDoubleSums => {
                self.evaluation(arithmetic, Precision::SINGLE, 0, norm)
            }
        };
        let evaluations = if is_rewritten { 4.0 } else { 1.0 };
        ErrorBound::of(evaluations * double + own + projected.unwrap_or(0.0))
    }

    /// How far the exact score moves when a prepared point with ‖x‖² ≤ `square_norm` moves by `step`.
    pub fn movement(&self, arithmetic: &Arithmetic, square_norm: f64, step: f64) -> ErrorBound {
        let norm = norm_from_squares(square_norm);
        ErrorBound::of(match &arithmetic.projection {
            None => self.moved_by(step, norm),
            Some(sizes) => self.moved_by(sizes.gain * step + TINY, sizes.outputs(norm).0),
        })
    }

    /// The same for a kernel's input of norm at most `norm`.
    fn moved_by(&self, step: f64, norm: f64) -> f64 {
        match self.kernel.form() {
            Form::Radial { gamma } => self.plain.weight * (gamma.sqrt() * step + TINY),
            Form::Dot { .. } => {
                let magnitude = self.magnitude(self.plain, norm + step, Precision::DOUBLE);
                self.kernel.growth() * (step / (norm + step)) * magnitude
            }
        }
    }

    /// The error of one evaluation in which `summed` terms are added in this precision.
    #[inline]
    fn evaluation(&self, arithmetic: &Arithmetic, at: Precision, summed: usize, norm: f64) -> f64 {
        let (n, largest_norm) = (arithmetic.features as f64, arithmetic.largest_norm);
        let (growth, magnitude) = (self.kernel.growth(), self.magnitude(self.plain, norm, at));
        let (arguments, largest) = match self.kernel.form() {
            Form::Radial { gamma } => {
                let weight = self.plain.weight * (0.37 + gamma * at.floor);
                ((n + 3.0) * weight, (largest_norm + norm).powi(2))
            }
            Form::Dot { .. } => {
                // In f64 this also covers our own evaluations, whose vectors may have no zeros.
                let sums = if at == Precision::DOUBLE {
                    (n + 4.0) * magnitude
                } else {
                    self.magnitude(self.by_entries, norm, at) + 4.0 * magnitude
                };
                let longest = Moments { weight: 1.0, mean_norm: largest_norm };
                let bias = if arithmetic.starts_from_bias { n * self.bias } else { 0.0 };
                (growth * sums + bias, self.magnitude(longest, norm, at) + largest_norm * norm)
            }
        };
        // A runtime that overflows anywhere, even under a zero coefficient, obeys no bound.
        let is_in_range = largest + magnitude + self.bias < 0.5 * at.largest;
        let others = (summed + 16 + self.kernel.libm_calls() * LIBM_ROUNDINGS) as f64;
        let total =
            arguments + others * (magnitude + self.bias) + (self.terms + 1) as f64 * at.floor;
        if is_in_range { at.unit(growth * (n + 4.0) + others) * total } else { f64::INFINITY }
    }

    /// The absolute sum that the error of a score with these weights is relative to.
    #[inline]
    fn magnitude(&self, Moments { weight, mean_norm }: Moments, norm: f64, at: Precision) -> f64 {
        let argument = match self.kernel.form() {
            Form::Radial { .. } => 0.0,
            Form::Dot { gamma, coef0 } => {
                gamma * (mean_norm * norm + at.floor) + coef0.abs() + at.floor
            }
        };
        weight * (self.kernel.magnitude(argument) + at.floor)
    }
}
