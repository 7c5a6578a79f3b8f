//! The search for a local minimum of the objective itself, where an attack only seeks its sign.
//!
//! It is projected gradient descent in the domain's frame, with Barzilai–Borwein steps. Where the
//! objective is nearly linear or concave, a step goes to where its tangent is least. Nothing here is
//! trusted.

use svmcert_common::Rung;

use crate::algebra::simd::dot;
use crate::domain::{Domain, Unused};
use crate::objective::Objective;
use crate::workspace::Workspace;

/// The points that a descent tries.
const STEPS: usize = 40;
/// It ends when a linear model promises less than this share of what it did at first.
const PROGRESS: f64 = 2e-3;

/// A low point downhill from `point`, and the objective there.
pub fn minimise(
    objective: &Objective<'_>,
    domain: &impl Domain,
    mut point: Vec<f64>,
    work: &mut Workspace<'_>,
) -> (Vec<f64>, f64) {
    work.count(Rung::Attack, 0);
    work.charge(3 * objective.pass_work());
    let frame = domain.frame(|_| true, Unused::Ignored);
    let ((mut value, mut gradient), mut length) = (objective.linearise(&point), None);
    let mut enough = None;
    for _ in 0..STEPS {
        let vertex = domain.lowest_point(&gradient);
        let fall = |to: &[f64]| {
            gradient.iter().zip(point.iter().zip(to)).map(|(g, (x, to))| g * (x - to)).sum::<f64>()
        };
        let promise = fall(&vertex);
        if !promise.is_finite()
            || promise <= *enough.get_or_insert(PROGRESS * promise.max(0.0))
            || work.timed_out()
        {
            break;
        }
        work.charge(3 * objective.pass_work());
        let y = frame.coordinates(&point);
        let trial = length.map_or(vertex, |length: f64| {
            let slopes = frame.free.iter().zip(&frame.radius).map(|(&j, r)| r * gradient[j]);
            frame.locate(
                &frame.set.project(y.iter().zip(slopes).map(|(y, g)| y - length * g).collect()),
            )
        });
        let shift: Vec<f64> =
            frame.coordinates(&trial).iter().zip(&y).map(|(to, from)| to - from).collect();
        let (found, predicted) = (objective.linearise(&trial), fall(&trial));
        let fitted = dot(&shift, &shift) / (2.0 * (found.0 - value + predicted));
        let fitted = Some(fitted).filter(|length| length.is_finite() && *length > 0.0);
        if found.0 < value && domain.nearly_holds(&trial) {
            (point, (value, gradient), length) = (trial, found, fitted);
        } else {
            let Some(fitted) = fitted else { break };
            length = Some(length.map_or(fitted, |length| fitted.min(0.5 * length)));
        }
    }
    (point, value)
}
