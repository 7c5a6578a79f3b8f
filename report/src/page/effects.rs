//! How much each feature's move contributes to the change in a pair's score.
//!
//! Kernel i sees a number uᵢ whose change is a sum over the features, Δuᵢ = Σⱼ cᵢⱼ Δxⱼ. With mᵢ the
//! kernel's mean slope along the way, Δf = Σⱼ (Σᵢ aᵢ mᵢ cᵢⱼ) Δxⱼ, and term j is feature j's effect.

use svmcert_common::{Evaluator, Kernel};

/// Each feature's part of the score at `to` less the score at `from`.
pub(super) fn effects(evaluator: &Evaluator, pair: usize, from: &[f64], to: &[f64]) -> Vec<f64> {
    let (model, ends) = (evaluator.model(), [evaluator.prepare(from), evaluator.prepare(to)]);
    let (kernel, metric) = (model.kernel_of(pair), evaluator.metric());
    let is_rbf = matches!(kernel, Kernel::Rbf { .. });
    let norms = ends.each_ref().map(|point| match metric {
        Some(metric) => metric.matrix.iter().map(|row| row.dot(point).powi(2)).sum(),
        None => point.iter().map(|x| x * x).sum::<f64>(),
    });

    let (mut slopes, mut total_weight) = (vec![0.0; evaluator.features()], 0.0);
    for (row, coefficient) in evaluator.pairs()[pair].terms() {
        let vector = evaluator.vector(row);
        let inputs = [0, 1].map(|end| vector.input(kernel, &ends[end], norms[end]));
        let weight = coefficient * mean_slope(kernel, inputs);
        vector.row.add_to(if is_rbf { -2.0 * weight } else { weight }, &mut slopes);
        total_weight += weight;
    }
    if is_rbf {
        // ‖Ay‖² − ‖Ax‖² = AᵀA(y + x) · (y − x)
        let sum: Vec<f64> =
            ends[0].iter().zip(&*ends[1]).map(|(x, y)| total_weight * (x + y)).collect();
        match metric {
            Some(metric) => {
                metric.matrix.iter().for_each(|row| row.add_to(row.dot(&sum), &mut slopes))
            }
            None => slopes.iter_mut().zip(sum).for_each(|(slope, part)| *slope += part),
        }
    }

    let (mut effects, pipeline) = (vec![0.0; from.len()], model.parts().pipeline.as_ref());
    for (at, slope) in slopes.into_iter().enumerate() {
        let feature = pipeline.map_or(at, |pipeline| pipeline.columns[at] as usize);
        effects[feature] += slope * (ends[1][at] - ends[0][at]);
    }
    effects
}

fn mean_slope(kernel: Kernel, [from, to]: [f64; 2]) -> f64 {
    // The floor keeps rounding from swamping a step of almost no length.
    let (middle, reach) = (from.midpoint(to), ((to - from).abs() / 2.0).max(1e-7 * from.abs()));
    let rise = kernel.value(middle + reach) - kernel.value(middle - reach);
    if reach > 0.0 { rise / (2.0 * reach) } else { 0.0 }
}
