//! Attacks several scores at once, by solving [`minimax`] on their linearisations a few times. That
//! also chooses the combination of them that is likeliest to stay above zero.

use svmcert_common::Rung;

use super::minimax::{self, AffineFunction, Strategies};
use crate::algebra::simd::dot;
use crate::domain::Domain;
use crate::kernel;
use crate::objective::Objective;
use crate::workspace::Workspace;

#[derive(Debug)]
pub struct JointAttack {
    /// The last ones. Only scores with one kernel have weight, so that they can be combined.
    pub strategies: Strategies,
    /// The point where the largest score was least, and that score.
    pub lowest: (Vec<f64>, f64),
}

/// Linearises at most `rounds` times, and stops once no score is above `enough`.
pub fn attack(
    scores: &[Objective<'_>],
    domain: &impl Domain,
    hint: Option<&[f64]>,
    (rounds, enough): (usize, f64),
    work: &mut Workspace<'_>,
) -> JointAttack {
    work.count(Rung::Attack, 0);
    let mut best = Strategies {
        weights: Vec::new(),
        point: hint.map_or_else(|| domain.centre(), <[f64]>::to_vec),
    };
    domain.project(&mut best.point);
    let rounds = if kernel::is_linear(scores[0].kernel) { 1 } else { rounds };
    let mut lowest = (Vec::new(), f64::INFINITY);
    for round in 0..=rounds {
        work.charge(2 * scores.iter().map(Objective::pass_work).sum::<usize>());
        let (values, gradients): (Vec<f64>, Vec<_>) =
            scores.iter().map(|score| score.linearise(&best.point)).unzip();
        let largest = position_of_largest(&values);
        if !domain.nearly_holds(&best.point) {
            // Its linearisations still say which combination to bound.
        } else if values[largest] < lowest.1 {
            lowest = (best.point.clone(), values[largest]);
        } else if round < rounds && !lowest.0.is_empty() {
            // The linearisations promised too much so far away.
            best.point.iter_mut().zip(&lowest.0).for_each(|(x, lowest)| *x = x.midpoint(*lowest));
            continue;
        }
        if round == 0 {
            best.weights = (0..values.len()).map(|k| f64::from(k == largest)).collect();
        }
        if round == rounds || lowest.1 <= enough {
            break;
        }
        let function = |(value, gradient): (f64, Vec<f64>)| AffineFunction {
            constant: value - dot(&gradient, &best.point),
            gradient,
        };
        let functions: Vec<AffineFunction> =
            values.into_iter().zip(gradients).map(function).collect();
        best = minimax::solve(&functions, domain, best.weights, work);
    }

    let kernel = scores[position_of_largest(&best.weights)].kernel;
    let unlike = best.weights.iter_mut().zip(scores).filter(|(_, score)| score.kernel != kernel);
    unlike.for_each(|(weight, _)| *weight = 0.0);
    let total: f64 = best.weights.iter().sum();
    best.weights.iter_mut().for_each(|weight| *weight /= total);
    JointAttack { strategies: best, lowest }
}

fn position_of_largest(values: &[f64]) -> usize {
    (0..values.len()).fold(0, |a, b| if values[a] > values[b] { a } else { b })
}
