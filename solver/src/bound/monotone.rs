//! Fixes the features in which the objective is monotone. This is valid only on a box.
//!
//! If ∂f/∂xⱼ keeps one sign on the box, the minimum is on one face, and the rest can be dropped.
//! That narrows every term's interval, which in turn shows more features to be monotone.
//!
//! The terms' slopes lie in mᵢ ± dᵢ, so ∂g/∂yⱼ lies in (Dᵀm)ⱼ ± (|D|ᵀd)ⱼ. With a common factor, f's
//! derivative also depends on g. It is enough to know its sign where f is at most some level: a
//! path downhill from there stays there. So g is known too, and bounds on the smaller box hold on
//! the larger one up to that level.
//!
//! Rounding: [`Ridge::error`] bounds the error of any column of these products.

use svmcert_common::Bounds;
use svmcert_common::rounding::LowerBound;

use crate::ridge::Ridge;
use crate::workspace::Workspace;

/// Shrinks `bounds`, given that g ≥ `floor` on them and a `level` that is not negative. If any
/// features are fixed, returns each with its side, and the level up to which the minimum is kept.
pub fn fix(
    ridge: &Ridge<'_>,
    floor: LowerBound,
    level: f64,
    bounds: &mut Bounds,
    work: &mut Workspace<'_>,
) -> Option<(Vec<(usize, i8)>, f64)> {
    let found = ridge.factor.derivatives(ridge, floor.get(), level)?;
    work.charge(3 * ridge.step_work);
    let middles = ridge.slopes.transposed_times(&found.middles);
    let spreads = ridge.slopes.absolute_transposed_times(&found.spreads);
    let mut fixed = Vec::new();
    for (column, &feature) in ridge.frame.free.iter().enumerate() {
        let spread = spreads[column] + found.extra.get(column).unwrap_or(&0.0);
        if LowerBound::new(middles[column].abs() - spread, found.error).is_positive() {
            let face = if middles[column] > 0.0 { &bounds.low } else { &bounds.high }[feature];
            (bounds.low[feature], bounds.high[feature]) = (face, face);
            fixed.push((feature, if middles[column] > 0.0 { -1 } else { 1 }));
        }
    }
    (!fixed.is_empty()).then_some((fixed, if found.needs_level { level } else { f64::MAX }))
}
