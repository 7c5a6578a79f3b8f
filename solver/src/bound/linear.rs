//! The exact minimum of a linear objective, at the point that its weights point away from.
//!
//! Rounding: the value is one sum of products, of the weights and the vertex.

use svmcert_common::rounding::{ErrorBound, LowerBound, TINY};

use super::{Bound, Witness};
use crate::algebra::simd::dot;
use crate::domain::Domain;
use crate::objective::Objective;
use crate::workspace::Workspace;

/// A bound on the objective, the lowest point, and the value there.
pub fn minimum(
    objective: &Objective<'_>,
    domain: &impl Domain,
    work: &mut Workspace<'_>,
) -> (Bound, Vec<f64>, f64) {
    let features = objective.evaluator().features();
    work.charge(4 * objective.pass_work());
    let mut weights = vec![0.0; features];
    let mut sizes = vec![TINY; features];
    let (mut bias, mut bias_size) = (objective.bias(), objective.bias().abs());
    for (vector, &a) in objective.vectors().zip(objective.coefficients()) {
        (bias, bias_size) = (bias + a * vector.constant, bias_size + (a * vector.constant).abs());
        for (feature, value) in vector.row.iter() {
            weights[feature] += a * value;
            sizes[feature] += (a * value).abs();
        }
    }
    let (least, vertex) = domain.minimum(&weights);
    // A weight that rounds to the wrong sign costs its error times the width of its feature.
    let extents: Vec<f64> =
        (0..features).map(|j| domain.range(j)).map(|(l, h)| l.abs() + h.abs()).collect();
    let (value, magnitude) = (dot(&weights, &vertex) + bias, dot(&sizes, &extents));
    let roundings = weights.len() + objective.coefficients().len() + 4;
    let error = ErrorBound::double(roundings, magnitude + bias_size);
    (Bound { lower: LowerBound::new(least + bias, error), witness: Witness::Linear }, vertex, value)
}
