//! Plain interval arithmetic for a radial kernel, which beats the duals on a wide domain.
//!
//! Each positive term is taken at the domain's farthest point from its vector, and each negative
//! term at the nearest.
//!
//! Rounding: each distance is first moved by its own error, in the direction that lowers the bound.
//! The kernel's value is then at most 1, and off by a few roundings of that.

use svmcert_common::Form;
use svmcert_common::rounding::{ErrorBound, LIBM_ROUNDINGS, LowerBound};

use super::{Bound, Witness};
use crate::domain::Domain;
use crate::objective::Objective;
use crate::workspace::Workspace;

/// None unless the kernel depends on plain distances.
pub fn bound(
    objective: &Objective<'_>,
    domain: &impl Domain,
    work: &mut Workspace<'_>,
) -> Option<Bound> {
    let evaluator = objective.evaluator();
    match objective.kernel.form() {
        Form::Radial { .. } if evaluator.metric().is_none() => {}
        Form::Radial { .. } | Form::Dot { .. } => return None,
    }
    work.charge(6 * objective.pass_work());
    let square_distance = domain.square_distances();
    let (mut sum, mut magnitude) = (objective.bias(), objective.bias().abs());
    for (vector, &a) in objective.vectors().zip(objective.coefficients()) {
        let (distance, size) = square_distance(vector.row, a > 0.0);
        let error = ErrorBound::double(2 * evaluator.features() + 8, size).get();
        sum += a * objective.kernel.value((distance + error.copysign(a)).max(0.0));
        magnitude += a.abs();
    }
    let error = ErrorBound::double(objective.coefficients().len() + LIBM_ROUNDINGS + 4, magnitude);
    Some(Bound { lower: LowerBound::new(sum, error), witness: Witness::Intervals })
}
