//! How much each feature's move contributes to the change in a pair's score.
//!
//! Kernel i sees a number uᵢ whose change is a sum over the features, Δuᵢ = Σⱼ cᵢⱼ Δxⱼ. With mᵢ the
//! kernel's mean slope along the way, Δf = Σⱼ (Σᵢ aᵢ mᵢ cᵢⱼ) Δxⱼ, and term j is feature j's effect.

use super::Evaluator;
use crate::{Form, Kernel};

impl Evaluator {
    /// Each feature's part of the score at `to` less the score at `from`.
    pub fn effects(&self, pair: usize, from: &[f64], to: &[f64]) -> Vec<f64> {
        let (model, ends) = (self.model(), [from, to].map(|end| self.prepare(end).point));
        let mut effects = vec![0.0; from.len()];
        let feature =
            |at: usize| model.parts().pipeline.as_ref().map_or(at, |p| p.columns[at] as usize);
        // The members of a mean are alike, so their own scores stand for it.
        for own in self.members.iter().map(|member| member.effects(0, &ends[0], &ends[1])) {
            own.into_iter().enumerate().for_each(|(at, effect)| effects[feature(at)] += effect);
        }
        if model.is_ensemble() {
            return effects;
        }
        let (kernel, points) =
            (model.kernel_of(pair), ends.each_ref().map(|x| self.kernel_point(x)));
        let is_radial = match kernel.form() {
            Form::Radial { .. } => true,
            Form::Dot { .. } => false,
        };

        let (mut slopes, mut total_weight) = (vec![0.0; self.features()], 0.0);
        for (row, coefficient) in self.pairs()[pair].terms() {
            let vector = self.vector(row).row;
            let inputs =
                points.each_ref().map(|at| self.input(kernel, row, vector.dot(at.x), at).0);
            let weight = coefficient * mean_slope(kernel, inputs);
            vector.add_to(if is_radial { -2.0 * weight } else { weight }, &mut slopes);
            total_weight += weight;
        }
        if is_radial {
            // ‖Ay‖² − ‖Ax‖² = AᵀA(y + x) · (y − x)
            for half in points.iter().map(|at| self.half_norm_gradient(at)) {
                slopes
                    .iter_mut()
                    .zip(&*half)
                    .for_each(|(slope, part)| *slope += total_weight * part);
            }
        }

        for (at, slope) in slopes.into_iter().enumerate() {
            effects[feature(at)] += slope * (ends[1][at] - ends[0][at]);
        }
        effects
    }
}

fn mean_slope(kernel: Kernel, [from, to]: [f64; 2]) -> f64 {
    // The floor keeps rounding from swamping a step of almost no length.
    let (middle, reach) = (from.midpoint(to), ((to - from).abs() / 2.0).max(1e-7 * from.abs()));
    let rise = kernel.value(middle + reach) - kernel.value(middle - reach);
    if reach > 0.0 { rise / (2.0 * reach) } else { 0.0 }
}
