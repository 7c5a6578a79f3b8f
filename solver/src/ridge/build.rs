//! Builds the ridge of an objective on a box.

use svmcert_common::rounding::{ErrorBound, TINY, norm_from_squares};
use svmcert_common::{Bounds, Kernel, SparseRow, Vector};

use super::slopes::Columns;
use super::{Bowl, Height, Ridge, Slopes, Terms};
use crate::curve::{Curve, Shape};
use crate::meter::Meter;
use crate::objective::Objective;
use crate::simd::{PADDING, dot};

/// Each term's wᵢ, zᵢ and Zᵢ.
struct Rows {
    w: Vec<f64>,
    origins: Vec<f64>,
    sizes: Vec<f64>,
}

impl Ridge {
    pub fn new(objective: &Objective<'_>, bounds: &Bounds, meter: &mut Meter) -> Self {
        meter.charge(4 * objective.pass_work() + 8 * objective.features() + 1000);
        let frame = Frame::new(objective, bounds);
        match objective.kernel() {
            Kernel::Rbf { gamma } => Self::radial(objective, gamma, frame),
            kernel => Self::dot_product(objective, kernel, frame),
        }
    }

    fn dot_product(objective: &Objective<'_>, kernel: Kernel, frame: Frame) -> Self {
        let (gamma, coef0, span) = (kernel.gamma(), kernel.coef0(), frame.span());
        let place = |vector: Vector<'_>| {
            let reach = (gamma * span + TINY) * vector.norm;
            let size = reach + gamma * vector.constant.abs() + coef0.abs() + TINY;
            (gamma * (vector.row.dot(&frame.centre) + vector.constant) + coef0, size)
        };
        let (origins, sizes) = objective.vectors().map(place).unzip();
        let rows = Rows { w: objective.coefficients().to_vec(), origins, sizes };
        let vectors = objective.vectors().map(|vector| vector.row);
        let slopes =
            frame.slopes(vectors, rows.w.len(), gamma, &vec![0.0; frame.centre.len()], None);
        Self::assemble(Curve::of(kernel), rows, slopes, frame, 0).finish(objective.bias(), None)
    }

    /// The bias is one more term, as if c were a support vector. A metric's rows follow it.
    fn radial(objective: &Objective<'_>, gamma: f64, frame: Frame) -> Self {
        let (kernel, bias, metric) = (objective.kernel(), objective.bias(), objective.metric());
        let (inputs, centre_row) = objective.inputs(&frame.centre);
        let mut origins: Vec<f64> = inputs.iter().map(|input| -gamma * input.0).collect();
        let gauge = gauge(objective, &origins, &centre_row);

        let radius = norm_from_squares(dot(&frame.radius, &frame.radius));
        let (gain, shared) =
            (metric.map_or(1.0, |metric| metric.norm), norm_from_squares(dot(&gauge, &gauge)));
        let size = |norm: f64| 2.0 * (gamma * radius + TINY) * (norm + shared) + TINY;
        let mut sizes: Vec<f64> =
            objective.vectors().zip(&inputs).map(|(v, input)| size(v.norm) + input.1).collect();
        let (mut w, term) = (objective.coefficients().to_vec(), origins.len());
        w.push(bias);
        sizes.push(size(2.0 * gain * (gain * frame.span() + TINY)));
        let outputs = || metric.into_iter().flat_map(|metric| metric.matrix.iter());
        sizes.extend(
            outputs()
                .map(|row| (2.0 * gamma * radius + TINY) * norm_from_squares(row.square_norm())),
        );
        let squares = term + 1..sizes.len();
        origins.resize(sizes.len(), 0.0);

        let all_features: Vec<u32> = (0..centre_row.len() as u32).collect();
        let centre_row = SparseRow { columns: &all_features, values: &centre_row };
        let vectors =
            objective.vectors().map(|vector| vector.row).chain([centre_row]).chain(outputs());
        let slopes =
            frame.slopes(vectors, sizes.len(), 2.0 * gamma, &gauge, metric.map(|_| squares.start));
        let unused_exponent =
            if frame.unused_squares > 0.0 { gamma * frame.unused_squares + TINY } else { 0.0 };
        let mut ridge = Self::assemble(
            Curve::of(kernel),
            Rows { w, origins, sizes },
            slopes,
            frame,
            squares.len(),
        );

        let (reach, reaches) = (ridge.terms.high[term], &ridge.terms.high[squares.clone()]);
        let (total_depth, height) = if let Some(metric) = metric {
            let weight = if gamma > 0.0 { 0.25 / gamma } else { 0.0 };
            let by_rows = weight * (dot(reaches, reaches) + TINY);
            let by_norm = gamma * (metric.stretch * (dot(&ridge.radius, &ridge.radius) + TINY));
            (by_rows.min(by_norm), Height::Rows(squares, weight))
        } else {
            let depths: Vec<f64> =
                ridge.free.iter().map(|&j| gamma * ridge.radius[j] * ridge.radius[j]).collect();
            (depths.iter().sum(), Height::Diagonal(depths))
        };
        ridge.terms.high[term] += total_depth;
        if bias <= 0.0 {
            ridge.origins[term] = total_depth;
            ridge.terms.low[term] += total_depth;
        }
        ridge.finish(0.0, Some(Bowl { term, bias, height, total_depth, reach, unused_exponent }))
    }

    /// Pads the terms and finds their intervals. `outputs` counts a metric's rows.
    fn assemble(
        curve: Curve,
        mut rows: Rows,
        slopes: Slopes,
        frame: Frame,
        outputs: usize,
    ) -> Self {
        let mut reach = slopes.reach();
        for list in [&mut rows.w, &mut rows.origins, &mut rows.sizes] {
            list.resize(reach.len(), 0.0);
        }
        let (Rows { w, origins, sizes }, Frame { centre, radius, free, .. }) = (rows, frame);
        let argument_roundings = 2 * (centre.len() + outputs) + 16;
        for (reach, &size) in reach.iter_mut().zip(&sizes) {
            *reach += ErrorBound::double(argument_roundings, size).get();
        }
        let [low, high] =
            [-1.0, 1.0].map(|side| origins.iter().zip(&reach).map(|(z, t)| z + side * t).collect());
        let roundings = 2 * (argument_roundings + w.len()) + curve.roundings();
        let (terms, error) = (Terms { curve, w, low, high }, ErrorBound::UNBOUNDED);
        Self {
            terms,
            origins,
            sizes,
            slopes,
            constant: 0.0,
            bowl: None,
            free,
            roundings,
            error,
            centre,
            radius,
        }
    }

    fn finish(self, constant: f64, bowl: Option<Bowl>) -> Self {
        let error =
            ErrorBound::double(self.roundings, self.terms.magnitude(&self.sizes) + constant.abs());
        Self { constant, bowl, error, ..self }
    }
}

/// The middle of an interval, and a radius around it that covers the interval.
pub fn centre_and_radius(low: f64, high: f64) -> (f64, f64) {
    let centre = 0.5 * low + 0.5 * high;
    if low == high { (low, 0.0) } else { (centre, (high - centre).max(centre - low).next_up()) }
}

/// The box as a centre and a radius that covers it.
struct Frame {
    centre: Vec<f64>,
    radius: Vec<f64>,
    free: Vec<usize>,
    /// How many entries the support vectors have in the free features.
    entries: usize,
    /// At least how much ‖x‖² varies over the features that no support vector has.
    unused_squares: f64,
}

impl Frame {
    fn new(objective: &Objective<'_>, Bounds { low, high }: &Bounds) -> Self {
        let uses = objective.uses();
        let [mut centre, mut radius] = [(); 2].map(|()| vec![0.0; low.len()]);
        let (mut free, mut entries, mut unused_squares) = (Vec::new(), 0, 0.0);
        for (j, (&low, &high)) in low.iter().zip(high).enumerate() {
            if low == high {
                centre[j] = low;
            } else if uses[j] > 0 {
                (centre[j], radius[j]) = centre_and_radius(low, high);
                free.push(j);
                entries += uses[j] as usize;
            } else {
                let farthest = if -low > high { low } else { high };
                centre[j] = if objective.bias() > 0.0 { low.max(0.0).min(high) } else { farthest };
                unused_squares += farthest * farthest * (1.0 + 1e-6) + TINY;
            }
        }
        Self { centre, radius, free, entries, unused_squares }
    }

    /// At least ‖c‖ + ‖r‖.
    fn span(&self) -> f64 {
        [&self.centre, &self.radius].iter().map(|v| norm_from_squares(dot(v, v))).sum()
    }

    /// Rows factor·(s − origin)∘r for `count` vectors s.
    fn slopes<'a>(
        &self,
        vectors: impl Iterator<Item = SparseRow<'a>>,
        count: usize,
        factor: f64,
        origin: &[f64],
        unshifted: Option<usize>,
    ) -> Slopes {
        let scale: Vec<f64> = self.radius.iter().map(|r| factor * r).collect();
        let padded = count.max(1).next_multiple_of(PADDING);
        let share = self.entries as f64 / (padded * self.free.len()).max(1) as f64;
        Slopes::new(
            vectors,
            padded,
            Columns { free: &self.free, scale: &scale, origin, unshifted },
            share,
        )
    }
}

/// The mean of the support vectors and the centre, weighted by the size of their terms. Measuring
/// the slopes from it narrows every term's interval.
fn gauge(objective: &Objective<'_>, origins: &[f64], centre: &[f64]) -> Vec<f64> {
    let mut total = objective.bias().abs() + TINY;
    let mut sum: Vec<f64> = centre.iter().map(|c| total * c).collect();
    for ((vector, a), z) in objective.vectors().zip(objective.coefficients()).zip(origins) {
        let weight = a.abs() * z.exp();
        vector.row.add_to(weight, &mut sum);
        total += weight;
    }
    sum.iter_mut().for_each(|sum| *sum /= total);
    sum
}
