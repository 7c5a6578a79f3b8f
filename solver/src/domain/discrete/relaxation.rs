//! The semidefinite relaxation of a discrete domain. Nothing here is trusted.
//!
//! A one-hot coordinate takes two values, so its vector lies on the circle through them. The means of a
//! group's coordinates are chances, which sum to 1, or to at most 1 if a member has no entry.

use super::UnitProduct;
use crate::domain::VectorProjection;

/// The most steps of the search for one group's multiplier.
const MAX_STEPS: usize = 30;
/// How near to 1 the chances have to sum.
const TOLERANCE: f64 = 1e-5;

impl VectorProjection for UnitProduct {
    fn project_vectors(&self, means: &[f64], rests: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let length = |a: f64, b: f64| (a * a + b * b).sqrt();
        let onto_disc = |(&mean, &rest): (&f64, &f64)| {
            let stiffness = length(mean, rest).max(1.0);
            (mean / stiffness, stiffness)
        };
        let (mut found, mut stiffness): (Vec<f64>, Vec<f64>) =
            means.iter().zip(rests).map(onto_disc).unzip();
        for group in self.groups.iter().filter(|group| group.is_one_hot) {
            // Each coordinate, the middle of its two values, and how far the entry's is from that.
            let circle = |&(at, [on, _]): &(usize, [f64; 2])| {
                let middle = on.midpoint(self.base[at].unwrap_or(0.0));
                (at, middle, on - middle)
            };
            let circles: Vec<_> = group.members().flatten().map(circle).collect();
            let may_be_less = circles.len() < group.members().count();
            // By how much the chances exceed 1 once the means are shifted, and the slope of that.
            let mut place = |shift: f64| {
                let (mut excess, mut slope) = (-1.0, 0.0);
                for &(at, middle, arm) in &circles {
                    let offset = means[at] - middle - shift / arm;
                    let distance = length(offset, rests[at]);
                    stiffness[at] = distance / arm.abs();
                    found[at] = middle + offset / stiffness[at];
                    excess += 0.5 + 0.5 * (found[at] - middle) / arm;
                    slope -= 0.5 * (rests[at] / distance).powi(2) / (distance * arm.abs());
                }
                (excess, slope)
            };
            let (mut shift, mut low, mut high) = (0.0, f64::NEG_INFINITY, f64::INFINITY);
            for step in 0..MAX_STEPS {
                let (excess, slope) = place(shift);
                if excess.abs() < TOLERANCE || (may_be_less && step == 0 && excess < 0.0) {
                    break;
                }
                *if excess > 0.0 { &mut low } else { &mut high } = shift;
                // Newton's step, kept within the bracket, or within a doubling until there is one.
                let reach = 1.0 + shift.abs();
                let next = shift - (excess / slope).clamp(-reach, reach);
                shift = if low < next && next < high { next } else { low.midpoint(high) };
            }
        }
        (found, stiffness)
    }
}
