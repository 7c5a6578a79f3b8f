//! The search for a low point in a domain that is much wider than the kernel.
//!
//! The objective is flat there, but for small patches around the support vectors, and the ridge may
//! overflow. So this works on the objective itself, from the vectors that lower it and from the
//! centre, with steps just long enough to reach zero. Nothing here is trusted.

use svmcert_common::Rung;

use super::attack;
use crate::algebra::simd::dot;
use crate::domain::Domain;
use crate::objective::Objective;
use crate::workspace::Workspace;

/// How many support vectors are tried.
const SEEDS: usize = 4;
/// Behind a projection, the steps toward a point that is projected onto a vector.
const PROJECTED_STEPS: usize = 50;
/// The points that a descent tries.
const STEPS: usize = 8;

/// A point where the objective is under `best`, and its value there.
pub fn search(
    objective: &Objective<'_>,
    domain: &impl Domain,
    best: f64,
    work: &mut Workspace<'_>,
) -> Option<(Vec<f64>, f64)> {
    work.count(Rung::Attack, 0);
    let floor = attack::floor(objective.margin());
    let (centre, mut lowest) = (domain.centre(), (Vec::new(), best));
    // A rival's support vector is likelier to change the label than the nearest boundary is.
    let seeds = seeds(objective, domain, &centre);
    for (start, steps) in seeds.map(|seed| (seed, STEPS / 4)).chain([(centre.clone(), STEPS)]) {
        let found = descend(objective, domain, start, (floor, steps), work);
        if !domain.nearly_holds(&found.0) {
            continue;
        }
        let is_enough = found.1 < floor;
        if found.1 < lowest.1 || is_enough {
            lowest = found;
        }
        if is_enough {
            break;
        }
    }
    (!lowest.0.is_empty()).then_some(lowest)
}

/// The points of the domain nearest to the vectors with negative terms that are nearest `centre`.
fn seeds<'a>(
    objective: &'a Objective<'_>,
    domain: &'a impl Domain,
    centre: &'a [f64],
) -> impl Iterator<Item = Vec<f64>> {
    let (evaluator, at) = (objective.evaluator(), objective.evaluator().kernel_point(centre));
    let terms = objective.inputs(&at).zip(objective.vectors()).zip(objective.coefficients());
    let mut negative: Vec<_> =
        terms.filter(|term| *term.1 < 0.0).map(|((d, s), _)| (d.0, s)).collect();
    negative.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (steps, stretch) = evaluator.metric().map_or((1, 1.0), |m| (PROJECTED_STEPS, m.stretch));
    negative.into_iter().take(SEEDS).map(move |(_, vector)| {
        let (target, mut point) = (vector.row.to_dense(centre.len()), centre.to_vec());
        for _ in 0..steps {
            let own = evaluator.half_norm_gradient(&evaluator.kernel_point(&point)).into_owned();
            point
                .iter_mut()
                .zip(target.iter().zip(own))
                .for_each(|(x, (s, own))| *x += (s - own) / stretch);
            domain.project(&mut point);
        }
        point
    })
}

/// Polyak's steps toward a value under `floor`, halved when they overshoot.
fn descend(
    objective: &Objective<'_>,
    domain: &impl Domain,
    mut point: Vec<f64>,
    (floor, steps): (f64, usize),
    work: &mut Workspace<'_>,
) -> (Vec<f64>, f64) {
    let ((mut value, mut gradient), mut boldness) = (objective.linearise(&point), 1.5);
    for _ in 0..steps {
        work.charge(3 * objective.pass_work());
        let length = boldness * (value - floor) / dot(&gradient, &gradient);
        if value < floor || !length.is_finite() {
            break;
        }
        let mut trial: Vec<f64> =
            point.iter().zip(&gradient).map(|(x, g)| x - length * g).collect();
        domain.project(&mut trial);
        match objective.linearise(&trial) {
            found if found.0 < value => (point, (value, gradient)) = (trial, found),
            _ => boldness *= 0.5,
        }
    }
    (point, value)
}
