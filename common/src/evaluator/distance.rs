//! What a kernel sees of a point: a dot product, or a square distance.
//!
//! A distance comes from the dot product, as ‖s‖² − 2s·x + ‖x‖², whose terms total at most
//! (‖s‖ + ‖x‖)². Far from the origin that is much more than the distance, and there the two are
//! subtracted first. Behind a projection the difference is then off by a few roundings of R, the
//! norm of the absolute sums in Ax + t − s, and its square by twice the distance times that.

use std::borrow::Cow;

use super::Evaluator;
use crate::rounding::{ErrorBound, TINY, norm_from_squares};
use crate::sparse::dense_dot;
use crate::{Form, Kernel};

/// How many times the exponent, plus one, the terms of its expanded form may total.
const MAX_CANCELLATION: f64 = 4096.0;

/// A prepared point, with what all of its kernel values share.
#[derive(Debug)]
pub struct KernelPoint<'a> {
    /// The point.
    pub x: &'a [f64],
    /// Ax, behind a metric.
    projected: Option<Vec<f64>>,
    /// At least ‖x‖, or the norm of the absolute sums in Ax.
    pub norm: f64,
    square_norm: f64,
}

impl Evaluator {
    /// Readies a prepared point for [`Self::input`].
    pub fn kernel_point<'a>(&self, x: &'a [f64]) -> KernelPoint<'a> {
        let square_norm = dense_dot(x, x);
        let norm = norm_from_squares(square_norm);
        let Some(metric) = &self.metric else {
            return KernelPoint { x, projected: None, norm, square_norm };
        };
        let projected: Vec<f64> = metric.matrix.iter().map(|row| row.dot(x)).collect();
        let (norm, square_norm) = (metric.norm * norm + TINY, dense_dot(&projected, &projected));
        KernelPoint { x, projected: Some(projected), norm, square_norm }
    }

    /// Half the gradient of the point's square norm as RBF sees it: x, or AᵀAx behind a metric.
    pub fn half_norm_gradient<'a>(&self, at: &KernelPoint<'a>) -> Cow<'a, [f64]> {
        let Some((metric, projected)) = self.metric.as_ref().zip(at.projected.as_ref()) else {
            return at.x.into();
        };
        let mut gradient = vec![0.0; at.x.len()];
        metric.matrix.iter().zip(projected).for_each(|(row, &z)| row.add_to(z, &mut gradient));
        gradient.into()
    }

    /// The input of [`Kernel::value`] for a vector whose row has the product `dot` with the point.
    /// For RBF, also the sum that the exponent's rounding error is relative to, and else zero.
    #[inline]
    pub fn input(&self, kernel: Kernel, row: usize, dot: f64, at: &KernelPoint<'_>) -> (f64, f64) {
        let constant = self.constants[row];
        let Form::Radial { gamma } = kernel.form() else { return (dot + constant, 0.0) };
        let expanded = constant + at.square_norm - 2.0 * dot;
        let mut size = 2.0 * (constant + at.norm * at.norm + TINY);
        let mut distance = expanded;
        if gamma * size > MAX_CANCELLATION * (1.0 + gamma * expanded) {
            (distance, size) = self.subtract_first(row, at);
        }
        (distance, gamma * size + TINY)
    }

    #[cold]
    fn subtract_first(&self, row: usize, at: &KernelPoint<'_>) -> (f64, f64) {
        let vector = self.model.vectors().row(row);
        let Some((metric, projected)) = self.metric.as_ref().zip(at.projected.as_ref()) else {
            let distance = vector.square_distance(at.x);
            return (distance, distance + TINY);
        };
        let point: Vec<f64> = projected.iter().zip(&metric.offsets).map(|(z, t)| z + t).collect();
        let distance = vector.square_distance(&point);
        let sums = at.norm + norm_from_squares(dense_dot(&metric.offsets, &metric.offsets));
        let reach = norm_from_squares(distance) + ErrorBound::double(at.x.len() + 8, sums).get();
        (distance, distance + 2.0 * reach * sums + TINY)
    }
}
