//! The second-order bound on an L1 ball, from its vertices.
//!
//! Every point is a mean Σxₐa of the vertices a and the origin. So a quadratic is a mean too:
//!
//! ```text
//! ℓ·y + yᵀHy = Σ xₐx_b ((ℓ·a + ℓ·b) / 2 + aᵀHb)
//! ```
//!
//! and is at least the least of those entries. That is exact if the least has a = b. The dual of the
//! constraints would instead let H act along its eigenvectors, which are far outside the ball.
//!
//! With no matrix, the convex terms are replaced by tangents. The rest is concave, and so is least at
//! a vertex, where only the diagonal of H counts.
//!
//! Rounding: each entry is a few operations, relative to the largest of its parts.

use svmcert_common::Rung;
use svmcert_common::rounding::{ErrorBound, LowerBound, TINY};

use super::dual::Minorant;
use super::form::QuadraticForm;
use super::quadratic::Quadratic;
use super::{fits, has_few_terms};
use crate::algebra::simd::dispatch;
use crate::bound::{Bound, Witness};
use crate::ridge::{Point, Ridge};
use crate::workspace::Workspace;

/// A ball is bounded this way only if no vertex is more than this many times as far out as the box.
const FARTHEST: f64 = 3.0;

/// None unless the domain is about a whole L1 ball. f32 products may add `allowed` to the error.
pub fn bound(
    ridge: &Ridge<'_>,
    low: &Point,
    allowed: f64,
    work: &mut Workspace<'_>,
) -> Option<Bound> {
    let ends = ridge.frame.set.as_ball()?.vertices()?;
    let farthest = ends.iter().flatten().fold(1.0, |most, end| end.abs().max(most));
    let has_matrix = fits(ridge) && !has_few_terms(ridge);
    if has_matrix && farthest > FARTHEST || !has_matrix && ridge.factor.denominator().is_some() {
        return None;
    }
    work.count(Rung::SecondOrder, 1);
    let quadratic = Quadratic::new(ridge, &ridge.terms, ridge.arguments(low, true), None, work);
    let lower = if has_matrix {
        let form = quadratic.sparse_form(ridge, allowed, work);
        let form =
            form.unwrap_or_else(|| quadratic.form(&ridge.slopes.to_dense(work.algebra), work));
        let Minorant::Formed(form) = Minorant::of(ridge, form) else { return None };
        work.charge(2 * form.matrix.entries().len());
        least_entry(&form, &ends, farthest)
    } else {
        work.charge(4 * ridge.step_work);
        least_vertex(ridge, quadratic, low, (&ends, farthest))
    };
    let witness = Witness::Vertices { point: low.y.clone(), pairs: has_matrix };
    Some(Bound { lower, witness })
}

pub fn least_entry(
    form: &QuadraticForm<'_>,
    [down, up]: &[Vec<f64>; 2],
    farthest: f64,
) -> LowerBound {
    // The sum of the sizes also keeps a NaN, which the comparisons drop.
    let (mut least, mut size) = (0.0, form.linear.iter().map(|slope| slope.abs()).sum::<f64>());
    dispatch!(|_simd| for (j, column) in form.matrix.each_column().enumerate() {
        size += column[j..].iter().map(|entry| entry.abs()).sum::<f64>();
        for own in [down[j], up[j]] {
            let partners = column.iter().zip(&form.linear).zip(down.iter().zip(up));
            let partner = partners.fold(0.0, |least, ((entry, slope), (down, up))| {
                let slope = 0.5 * slope + own * entry;
                (slope * if slope > 0.0 { down } else { up }).min(least)
            });
            least = (0.5 * form.linear[j] * own + partner).min(least);
        }
    });
    let error = ErrorBound::double(8, (size + TINY) * farthest * farthest + form.constant.abs());
    LowerBound::new(form.constant + least, form.error + error)
}

fn least_vertex(
    ridge: &Ridge<'_>,
    Quadratic { mut constant, mut slopes, mut curvature, diagonal, error }: Quadratic,
    low: &Point,
    (ends, farthest): (&[Vec<f64>; 2], f64),
) -> LowerBound {
    let mut magnitude = diagonal.iter().map(|square| square.abs()).sum::<f64>();
    for (i, kappa) in curvature.iter_mut().enumerate() {
        magnitude += 8.0 * (kappa.abs() + TINY) * ridge.sizes[i] * ridge.sizes[i];
        let (convex, t) = (kappa.max(0.0), low.moves[i]);
        (constant, slopes[i]) = (constant - convex * t * t, slopes[i] + 2.0 * convex * t);
        *kappa -= convex;
    }
    let linear = ridge.slopes.transposed_times(&slopes);
    let squares = ridge.slopes.squared_transposed_times(&curvature);
    let (mut least, mut size) = (0.0, 0.0);
    for (j, y) in low.y.iter().enumerate() {
        let convex = diagonal[j].max(0.0);
        let (slope, square) = (linear[j] + 2.0 * convex * y, squares[j] + (diagonal[j] - convex));
        constant -= convex * y * y;
        least = ends
            .iter()
            .fold(least, |least, ends| ((slope + square * ends[j]) * ends[j]).min(least));
        size += slope.abs() + square.abs();
    }
    let own = ErrorBound::double(ridge.roundings, magnitude) + ErrorBound::double(8, size);
    LowerBound::new(constant + least, error + own.times(farthest * farthest))
}
