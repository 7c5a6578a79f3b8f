//! The bound on the sum of some terms' cubic parts.
//!
//! With d = y − y₀, tᵢ = Dᵢ·d and any weights ωⱼ > 0, Cauchy–Schwarz gives
//!
//! ```text
//! |Σ cᵢtᵢ³| ≤ Λ √(dᵀMd) ≤ (dᵀMd / τ + τΛ²) / 2,    M = Dᵀ C (G∘G) C D,    G = D diag(ω)⁻¹ Dᵀ
//! ```
//!
//! for any τ > 0 and Λ ≥ Σωⱼdⱼ². As Σωⱼyⱼ² is bounded, Λ can be linear in y, so this is a quadratic.
//! Under a denominator, y stands for y / (1 + u) here.
//!
//! Rounding: the rows are scaled by powers of two, and the cᵢ to at most 1, so that underflow is lost in
//! the rest. |Gᵢₖ|² ≤ GᵢᵢGₖₖ, so the sums in dᵀMd are relative to (Σ|cᵢ|Gᵢᵢ‖Dᵢ‖₁)² max dⱼ².

use faer::Mat;

use crate::form::Form;
use crate::quadratic::{BLOCK, Quadratic};
use crate::real::{Real, real, rounding, total};

/// At least each |y₀ⱼ|, and each |yⱼ| under a denominator.
const EXTENT: f64 = 2.125;

#[derive(Debug)]
pub struct Cubic {
    /// The argument at y₀ of each term that has a cubic part.
    pub contacts: Vec<Option<f64>>,
    /// M, for coefficients that were divided by `scale`, and what its rounding is relative to.
    matrix: Mat<f64>,
    scale: f64,
    size: f64,
    origin: Vec<f64>,
    /// Λ = constant + slopes·y
    constant: f64,
    slopes: Vec<f64>,
    /// How far the true cubic parts can be from those that M is for.
    error: f64,
}

impl Cubic {
    /// None unless the terms ascend and can have cubic parts.
    pub fn new(
        form: &Form<'_>,
        dense: &Mat<f64>,
        choices: &svmcert_certificate::Cubic,
    ) -> Option<Self> {
        let (frame, terms) = (&form.frame, &choices.terms);
        let is_valid =
            |&i: &u32| (i as usize) < form.terms.len() && form.curved_term() != Some(i as usize);
        if !terms.is_sorted_by(|a, b| a < b) || !terms.iter().all(is_valid) {
            return None;
        }
        let (point, weights) = (
            frame.numbers(&choices.point, [-EXTENT, EXTENT]),
            frame.numbers(&choices.weights, [1e-3, 1.0]),
        );
        let (n, k, moves) = (frame.free.len(), terms.len(), form.slopes.times(&point));
        let (mut contacts, mut parts, mut error) =
            (vec![None; form.terms.len()], Vec::new(), real(0.0));
        let mut rows = Mat::zeros(n, k);
        for (column, i) in terms.iter().map(|&i| i as usize).enumerate() {
            let (at, term) = (form.origins[i] + moves[i], &form.terms[i]);
            let coefficient = term.at::<4>(at.mid)[3] / 6.0;
            // The contact is off by its radius, so its cube is off by three times that, times a square.
            let width =
                real(term.ends.map(|end| (at - end).size()).into_iter().fold(0.0, f64::max));
            error = error + width * coefficient.size() * width * (3.0 * at.rad);
            let unit =
                2_f64.powi(total(dense.col_as_slice(i)).log2().clamp(-1000.0, 1000.0) as i32);
            (0..n).for_each(|j| rows[(j, column)] = dense[(j, i)] / unit);
            parts.push((coefficient * unit * unit * unit, width / unit));
            contacts[i] = Some(at.mid);
        }
        let scale = parts.iter().fold(f64::MIN_POSITIVE, |most, part| part.0.mid.abs().max(most));
        let scaled = |&(coefficient, width): &(Real, Real)| {
            error = error + width.powi(3) * (coefficient / scale).rad * scale;
            (coefficient / scale).mid
        };
        let coefficients: Vec<f64> = parts.iter().map(scaled).collect();
        let weighted = Mat::from_fn(n, k, |j, i| rows[(j, i)] / weights[frame.free[j]]);
        let (mut matrix, mut sum) = (Mat::zeros(n, n), 1e-50);
        for start in (0..k).step_by(BLOCK) {
            let block = rows.subcols(start, BLOCK.min(k - start));
            let gram = weighted.transpose() * block;
            let entry = |i: usize, l: usize| {
                gram[(i, l)].powi(2) * coefficients[i] * coefficients[start + l]
            };
            matrix += (&rows * Mat::from_fn(k, block.ncols(), entry)) * block.transpose();
            for i in start..start + block.ncols() {
                sum += coefficients[i].abs() * gram[(i, i - start)] * total(rows.col_as_slice(i));
            }
        }
        let matrix = Mat::from_fn(n, n, |j, l| 0.5 * (matrix[(j, l)] + matrix[(l, j)]));

        // Under a denominator, s = 1 / (1 + u) = 1 − v·y lies in [a, b], and s² ≤ (a + b)s − ab.
        let (largest, reach) =
            (frame.maximum(&[], &weights).max(0.0), form.denominator().unwrap_or(0.0));
        let [a, b] = [reach, -reach].map(|u| real(1.0) / (real(1.0) + u));
        let tilt = form.denominator().map_or(real(0.0), |_| (a + b) * largest);
        let (mut constant, mut slopes) = ((a + b - a * b) * largest, Vec::new());
        for &j in &frame.free {
            let slope = real(-2.0 * weights[j]) * point[j] - tilt * form.slopes.shift[j];
            constant =
                (constant + real(weights[j]) * point[j] * point[j]).widen(EXTENT * slope.rad);
            slopes.push(slope.mid);
        }
        let size = (2 * k + 4 * n + 32) as f64 * (2.0 * EXTENT * sum).powi(2);
        let origin = frame.free.iter().map(|&j| point[j]).collect();
        Some(Self {
            contacts,
            matrix,
            scale,
            size,
            origin,
            constant: constant.high(),
            slopes,
            error: error.high(),
        })
    }

    /// Takes the bound for this τ off a quadratic.
    pub fn subtract(&self, from: &mut Quadratic, tau: f64) {
        let Self { matrix, origin, constant, slopes, .. } = self;
        let (first, second) =
            ((real(self.scale) / tau * self.scale * 0.5).high(), (real(tau) * 0.5).high());
        let longest = constant.abs() + EXTENT * total(slopes);
        let error = rounding(1, first * self.size)
            + rounding(8, second * longest * longest + EXTENT * EXTENT * from.size());
        let mut lowered = real(*constant) * second * *constant;
        for j in 0..origin.len() {
            let image: f64 = matrix.col_as_slice(j).iter().zip(origin).map(|(m, y)| m * y).sum();
            lowered = lowered + real(image) * origin[j] * first;
            from.linear[j] += 2.0 * (first * image - second * constant * slopes[j]);
            for l in 0..origin.len() {
                from.matrix[(l, j)] -= first * matrix[(l, j)] + second * (slopes[l] * slopes[j]);
            }
        }
        from.constant = (from.constant - lowered).widen(error + self.error);
    }
}
