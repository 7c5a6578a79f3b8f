//! Finds the multipliers for a ball or for categories, by projected gradient descent on the
//! relaxation's vectors.
//!
//! Such a set ties the features together, so they cannot move one at a time. At a fixed point, what the
//! projection takes off a step is the constraints' force, which gives the multipliers. Nothing here
//! is trusted.

use super::dual::Minorant;
use super::multipliers::{RANK, SdpRelaxation};
use crate::algebra::simd::{dispatch, dot, dots_with};
use crate::bound::Multipliers;
use crate::domain::VectorProjection;
use crate::workspace::Workspace;

type Vectors = [Vec<f64>; RANK];

const MAX_STEPS: usize = 40;
/// The longest step, in lengths of the vectors.
const LONGEST: f64 = 30.0;
/// The least length of a vector's other components, from which its multiplier is found.
const SHORTEST_REST: f64 = 1e-9;

impl SdpRelaxation {
    /// Steps until two in a row gain less than `share` of the distance to `goal`.
    pub(super) fn descend(
        &mut self,
        minorant: &Minorant<'_, '_>,
        set: &dyn VectorProjection,
        [goal, share]: [f64; 2],
        work: &mut Workspace<'_>,
    ) {
        if self.value == f64::INFINITY {
            project(set, &mut self.components);
        }
        let mut gradient;
        (self.value, gradient) = evaluate(minorant, &self.components, work);
        let unit = (inner(&self.components, &self.components) / inner(&gradient, &gradient)).sqrt();
        let (mut length, mut idle) = (unit, 0);
        for step in 0..MAX_STEPS {
            let target = combine(&self.components, &gradient, length);
            let mut trial = target.clone();
            let stiffness = project(set, &mut trial);
            let (value, next) = evaluate(minorant, &trial, work);
            let shift = combine(&trial, &self.components, 1.0);
            let bend = inner(&shift, &combine(&next, &gradient, 1.0)) / inner(&shift, &shift);
            let gain = self.value - value;
            if gain >= 0.0 || step == 0 {
                let squares: Vec<f64> = stiffness.iter().map(|s| (s - 1.0) / length).collect();
                let slope = |j: usize| 2.0 * (target[0][j] - stiffness[j] * trial[0][j]) / length;
                self.multipliers =
                    Multipliers { slopes: (0..squares.len()).map(slope).collect(), squares };
            }
            // The Barzilai–Borwein step.
            let fitted = if bend > 0.0 { bend.recip() } else { 4.0 * length }.min(LONGEST * unit);
            if gain >= 0.0 {
                (self.components, self.value, gradient, length) = (trial, value, next, fitted);
            } else {
                length = fitted.min(0.5 * length);
            }
            idle = if gain.abs() > 0.5 * share * (self.value - goal).abs() { 0 } else { idle + 1 };
            if idle == 2 || work.timed_out() {
                break;
            }
        }
    }
}

fn inner(a: &Vectors, b: &Vectors) -> f64 {
    a.iter().zip(b).map(|(a, b)| dot(a, b)).sum()
}

/// a − factor·b
fn combine(a: &Vectors, b: &Vectors, factor: f64) -> Vectors {
    std::array::from_fn(|k| a[k].iter().zip(&b[k]).map(|(a, b)| a - factor * b).collect())
}

/// Moves the vectors into the set, and returns what each one's other components were divided by.
fn project(set: &dyn VectorProjection, [first, rest @ ..]: &mut Vectors) -> Vec<f64> {
    let length = |j: usize| rest.iter().map(|part| part[j] * part[j]).sum::<f64>().sqrt();
    let lengths: Vec<f64> = (0..first.len()).map(|j| length(j).max(SHORTEST_REST)).collect();
    let stiffness;
    (*first, stiffness) = set.project_vectors(first, &lengths);
    rest.iter_mut().for_each(|part| part.iter_mut().zip(&stiffness).for_each(|(v, s)| *v /= s));
    stiffness
}

/// The relaxation's value, and half its gradient.
fn evaluate(
    minorant: &Minorant<'_, '_>,
    vectors: &Vectors,
    work: &mut Workspace<'_>,
) -> (f64, Vectors) {
    let (constant, linear, _) = minorant.parts();
    let mut gradient: Vectors = std::array::from_fn(|_| vec![0.0; linear.len()]);
    let (matrix, factors) = match minorant {
        Minorant::Formed(form) => (&form.matrix, vectors.clone()),
        Minorant::Factored(quadratic, directions, _) => {
            for (sums, part) in gradient.iter_mut().zip(vectors) {
                *sums = part.iter().zip(&quadratic.diagonal).map(|(v, d)| v * d).collect();
            }
            let mut pulls: Vectors = std::array::from_fn(|_| vec![0.0; directions.rows]);
            dispatch!(|_simd| for (j, column) in directions.each_column().enumerate() {
                for (pulls, part) in pulls.iter_mut().zip(vectors) {
                    let terms = pulls.iter_mut().zip(column).zip(&quadratic.curvature);
                    terms.for_each(|((pull, d), kappa)| *pull += part[j] * d * kappa);
                }
            });
            work.charge(directions.entries().len());
            (*directions, pulls)
        }
    };
    work.charge(matrix.entries().len() / 2 + 100 * linear.len() + 1000);
    dispatch!(|simd| for (j, column) in matrix.each_column().enumerate() {
        let sums = dots_with(simd, column, &factors);
        gradient.iter_mut().zip(sums).for_each(|(part, sum)| part[j] += sum);
    });
    let value = constant + dot(linear, &vectors[0]) + inner(&gradient, vectors);
    gradient[0].iter_mut().zip(linear).for_each(|(sum, slope)| *sum += 0.5 * slope);
    (value, gradient)
}
