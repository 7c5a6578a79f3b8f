//! Several scores at once: is there a point of a domain where all of them are at most zero?
//!
//! For linear functions that is a zero-sum game. One side picks a point to lower the largest
//! function, and the other picks weights λ to raise the least value of the weighted sum. Against
//! any λ the best point is a vertex, so vertices are added one at a time to a small matrix game.
//! Nothing here is trusted: the point is replayed, and the weighted sum is bounded afresh.

use super::simplex;
use crate::algebra::simd::dot;
use crate::domain::Domain;
use crate::workspace::Workspace;

const MAX_VERTICES: usize = 200;

/// constant + gradient·x.
#[derive(Debug)]
pub struct AffineFunction {
    pub constant: f64,
    pub gradient: Vec<f64>,
}

/// Both sides' best strategies so far.
#[derive(Debug)]
pub struct Strategies {
    /// Not negative, with sum 1.
    pub weights: Vec<f64>,
    pub point: Vec<f64>,
}

/// Plays until the game's value has a clear sign, starting from `weights`.
pub fn solve(
    functions: &[AffineFunction],
    domain: &impl Domain,
    mut weights: Vec<f64>,
    work: &mut Workspace<'_>,
) -> Strategies {
    let (mut vertices, mut payoffs) = (Vec::new(), Vec::new());
    let (mut best_weights, mut mixture) = (weights.clone(), vec![1.0]);
    let (mut floor, mut ceiling) = (f64::NEG_INFINITY, f64::INFINITY);
    while vertices.len() < MAX_VERTICES && !work.timed_out() || vertices.is_empty() {
        work.charge(functions.len() * (domain.features() / 2 + 20 * vertices.len()) + 1000);
        let mut slopes = vec![0.0; domain.features()];
        for (function, weight) in
            functions.iter().zip(&weights).filter(|(_, weight)| **weight > 0.0)
        {
            slopes
                .iter_mut()
                .zip(&function.gradient)
                .for_each(|(sum, slope)| *sum += weight * slope);
        }
        let vertex = domain.lowest_point(&slopes);
        let payoff: Vec<f64> =
            functions.iter().map(|p| p.constant + dot(&p.gradient, &vertex)).collect();
        if dot(&weights, &payoff) > floor {
            (floor, best_weights) = (dot(&weights, &payoff), weights);
        }
        let is_repeat = payoffs.contains(&payoff);
        vertices.push(vertex);
        payoffs.push(payoff);
        if is_repeat || ceiling - floor <= 0.5 * ceiling.abs().min(floor.abs()) {
            break;
        }
        let Some(solution) = simplex::solve(&payoffs) else { break };
        (ceiling, weights, mixture) = (solution.value, solution.weights, solution.shares);
    }
    let mut point = vec![0.0; domain.features()];
    for (vertex, share) in vertices.iter().zip(mixture) {
        point.iter_mut().zip(vertex).for_each(|(x, corner)| *x += share * corner);
    }
    domain.project(&mut point);
    Strategies { weights: best_weights, point }
}
