//! One step of the first-order dual for a panel of boxes that share their scores.
//!
//! This is [`crate::bound::first_order`] at the box's centre, with RBF slopes measured from the screen's
//! origin so that all samples share them:
//!
//! ```text
//! g ≥ Σ lineᵢ(zᵢ) + bias − α r·|Σ μᵢsᵢ + μ₀c|,   zᵢ ± Tᵢ,   Tᵢ = α|sᵢ|·r
//! ```
//!
//! On a ball of radius R, both products with r become R times a dual norm.
//! For RBF the bias is the term of slope μ₀, as in [`crate::kernel::rbf`].
//!
//! Rounding has three parts: the f32 error ηᵢ of zᵢ and Tᵢ widens the interval and costs |μᵢ|ηᵢ; the
//! f32 error of the last product is relative to α‖r‖ Σ|μᵢ|‖sᵢ‖; and the f64 work is relative to
//! [`Term::magnitude`].

use std::array::from_fn;

use pulp::Simd;
use svmcert_common::rounding::{ErrorBound, LowerBound, TINY, norm_from_squares};
use svmcert_common::{Bounds, Evaluator, Expansion, Neighbourhood, Order};

use super::lanes::{LANES, Lanes};
use super::{FLOOR, KernelScreen, VectorFacts, products};
use crate::algebra::simd::{Pack, Packs, absolute_sum, dispatch, dot};
use crate::domain::Domain;
use crate::kernel::relax::{Line, Term};
use crate::kernel::{Curve, Shape, rbf};

/// Boxes as c and r in f32, with the sums over their features in f64.
#[derive(Default)]
pub(super) struct Panel {
    pub boxes: Vec<[Lanes; 2]>,
    /// How many lanes are in use.
    pub count: usize,
    /// The norm, if they are balls. Their r is then zero, and `radius_norm` is their radius.
    pub order: Option<Order>,
    /// γ‖c‖², for RBF.
    pub decayed: [f64; LANES],
    /// At least ‖c‖ + ‖r‖.
    pub span: [f64; LANES],
    /// At least ‖r‖.
    pub radius_norm: [f64; LANES],
    /// At least γ‖r‖², for RBF.
    pub depth: [f64; LANES],
    /// At least 2γ|c|·r, for RBF.
    pub bias_reach: [f64; LANES],
    /// For RBF, bounds on the factor that turns a bound on g into one on the score.
    pub scales: [(f64, f64); LANES],
    /// The largest ‖x‖², in the data's own coordinates.
    pub square_norm: [f64; LANES],
}

/// The sums over a pair's terms, for one box or a panel.
#[derive(Default)]
pub(super) struct Sums<T> {
    pub value: T,
    pub magnitude: T,
    /// Σ|μᵢ|ηᵢ
    pub argument_error: T,
    /// α Σ|μᵢ|‖sᵢ‖
    pub slope_norm: T,
    /// r·|Σ μᵢsᵢ + μ₀c|
    pub fall: T,
}

type PanelSums = Sums<[f64; LANES]>;

impl KernelScreen {
    /// For each of a panel's regions, a bound on each signed score. Any thresholds, by region and then
    /// by score, are taken off an RBF score's bias.
    pub(super) fn panel_bounds(
        &self,
        evaluator: &Evaluator,
        (scores, thresholds): (&[(usize, f64)], &[f64]),
        panel: Panel,
    ) -> Vec<Vec<LowerBound>> {
        let mut results: Vec<_> =
            (0..panel.count).map(|_| Vec::with_capacity(scores.len())).collect();
        let pairs = || scores.iter().copied();

        // The class's own vectors are in most of its pairs, so the pairs share one product.
        let (mut rows, mut places) = (Vec::new(), vec![usize::MAX; self.vectors.len()]);
        for &row in pairs().flat_map(|(index, _)| &evaluator.pairs()[index].rows) {
            if places[row as usize] == usize::MAX {
                places[row as usize] = rows.len();
                rows.push(row);
            }
        }
        let ranges = self.ranges(&rows, &panel);

        for (at, (index, sign)) in pairs().enumerate() {
            let pair = &evaluator.pairs()[index];
            let ranges = pair.rows.iter().map(|&row| &ranges[places[row as usize]]);
            let threshold = |lane: usize| thresholds.get(lane * scores.len() + at);
            let biases = from_fn(|lane| sign * pair.bias - threshold(lane).unwrap_or(&0.0));
            let sums = self.sum_pair(pair, (sign, &biases), ranges, &panel);
            for (lane, result) in results.iter_mut().enumerate() {
                let bound =
                    self.conclude(evaluator, (index, sign), sums.lane(lane), (&panel, lane));
                let shifted = |_| bound.minus(ErrorBound::double(1, biases[lane].abs()));
                result.push(threshold(lane).map_or(bound, shifted));
            }
        }
        results
    }

    /// Each row's product with the centres, and how far that can move.
    fn ranges(&self, rows: &[u32], panel: &Panel) -> Vec<[Lanes; 2]> {
        let Some(order) = panel.order else { return self.matrix.ranges(rows, &panel.boxes) };
        let centres: Vec<_> = panel.boxes.iter().map(|[centre, _]| [*centre]).collect();
        let range = |(&row, [dots]): (&u32, [Lanes; 1])| {
            let VectorFacts { length, largest, .. } = self.vectors[row as usize];
            let norm = if order == Order::One { largest } else { length };
            [dots, Lanes::narrow(&panel.radius_norm.map(|radius| radius * norm))]
        };
        rows.iter().zip(self.matrix.dots(rows, &centres)).map(range).collect()
    }

    /// A panel of balls in this norm, each of which holds one of the regions.
    pub(super) fn panel_of_balls(
        &self,
        order: Order,
        regions: impl Iterator<Item = Neighbourhood>,
    ) -> Panel {
        let mut panel = Panel { order: Some(order), ..self.panel(std::iter::empty()) };
        let inflation = 1.0 + self.argument_error();
        for (lane, region) in regions.enumerate() {
            (panel.count, panel.square_norm[lane]) = (lane + 1, region.square_norm());
            let mut centre = region.centre();
            let radius =
                match region.ball.filter(|ball| ball.order == order && ball.centre == centre) {
                    Some(ball) => ball.largest_radius(),
                    None => order.norm(
                        region.bounds.high.iter().zip(&region.bounds.low).map(|(a, b)| a - b),
                    ),
                };
            for ((c, origin), feature) in centre.iter_mut().zip(&self.origin).zip(&mut panel.boxes)
            {
                *c -= origin;
                feature[0].0[lane] = *c as f32;
            }
            let radius = radius * inflation + f64::EPSILON * absolute_sum(&centre) + TINY;
            let square = dot(&centre, &centre);
            let dual = match order {
                Order::One => centre.iter().fold(0.0, |most, c| c.abs().max(most)),
                Order::Two => norm_from_squares(square),
            };
            self.set_sizes(&mut panel, lane, [square, radius * radius, dual * radius]);
        }
        panel
    }

    /// Takes a lane's ‖c‖², and the largest ‖x − c‖² and c·(x − c) in it.
    fn set_sizes(
        &self,
        panel: &mut Panel,
        lane: usize,
        [centre_square, radius_square, along]: [f64; 3],
    ) {
        let inflation = 1.0 + self.argument_error();
        panel.decayed[lane] = self.decay * centre_square;
        panel.radius_norm[lane] = radius_square.sqrt() + FLOOR;
        panel.span[lane] = centre_square.sqrt() + panel.radius_norm[lane];
        panel.depth[lane] = self.decay * (radius_square + TINY) * inflation + TINY;
        panel.bias_reach[lane] = 2.0 * self.decay * (along + TINY) * inflation;
        panel.scales[lane] = rbf::scale_range(panel.bias_reach[lane], panel.depth[lane]);
    }

    pub(super) fn panel(&self, boxes: impl Iterator<Item = Bounds>) -> Panel {
        let features = self.origin.len();
        let mut panel = Panel { boxes: vec![Default::default(); features], ..Panel::default() };
        for (lane, bounds) in boxes.enumerate() {
            (panel.count, panel.square_norm[lane]) = (lane + 1, bounds.square_norm());
            let Bounds { low: mut centre, high: mut radius } = bounds;
            for ((c, r), origin) in centre.iter_mut().zip(&mut radius).zip(&self.origin) {
                let (low, high) = (*c - origin, *r - origin);
                *c = 0.5 * (low + high);
                *r = 0.5 * (high - low) + (low.abs() + high.abs()) * (4.0 * f64::EPSILON) + TINY;
            }
            for ((feature, c), r) in panel.boxes.iter_mut().zip(&mut centre).zip(&radius) {
                (feature[0].0[lane], feature[1].0[lane]) = (*c as f32, *r as f32);
                *c = c.abs();
            }
            let sizes = [dot(&centre, &centre), dot(&radius, &radius), dot(&centre, &radius)];
            self.set_sizes(&mut panel, lane, sizes);
        }
        panel
    }

    fn sum_pair<'a>(
        &self,
        pair: &Expansion,
        (sign, biases): (f64, &[f64; LANES]),
        ranges: impl ExactSizeIterator<Item = &'a [Lanes; 2]>,
        panel: &Panel,
    ) -> PanelSums {
        let (mut sums, mut slopes) = (PanelSums::default(), vec![Lanes::default(); ranges.len()]);
        let bias_slope = dispatch!(|simd| {
            self.curve.specialise(
                #[inline(always)]
                |curve| {
                    for (((row, a), range), slope) in pair.terms().zip(ranges).zip(&mut slopes) {
                        let term = (curve, self.vectors[row], sign * a);
                        *slope = self.add_term(simd, term, range, panel, &mut sums);
                    }
                },
            );
            if self.is_radial {
                self.add_bias(simd, biases, panel, &mut sums)
            } else {
                Lanes::default()
            }
        });
        let gradient = self.matrix.gradient(&pair.rows, &slopes, panel.boxes.len());
        sums.fall = match panel.order {
            None => products::fall(&gradient, bias_slope, &panel.boxes).widen(),
            Some(order) => {
                let norms = products::dual_norms(&gradient, bias_slope, &panel.boxes, order);
                from_fn(|lane| norms[lane] * panel.radius_norm[lane])
            }
        };
        sums
    }

    /// The bound on a pair's signed score in one box, from either device's sums.
    #[inline]
    pub(super) fn conclude(
        &self,
        evaluator: &Evaluator,
        (index, sign): (usize, f64),
        sums: Sums<f64>,
        (panel, lane): (&Panel, usize),
    ) -> LowerBound {
        let pair = &evaluator.pairs()[index];
        let constant = if self.is_radial { 0.0 } else { sign * pair.bias };
        let roundings = pair.rows.len() + self.origin.len() + 8;
        let magnitude = sums.magnitude + constant.abs();
        // Each product of a radius and a slope may underflow, however large its factors' floors are.
        let underflow = self.factor * FLOOR * FLOOR;
        let error = ErrorBound::double(roundings + self.curve.roundings(), magnitude)
            + ErrorBound::single(roundings, sums.slope_norm * panel.radius_norm[lane] + underflow);
        let value = sums.value + constant - self.factor * sums.fall - sums.argument_error;
        let (bound, (least, most)) = (LowerBound::new(value, error), panel.scales[lane]);
        let bound = if self.is_radial { bound.scaled(least, most) } else { bound };
        bound.minus(evaluator.tolerance(index, panel.square_norm[lane]))
    }

    /// Adds one support vector's line to the sums, and returns its slope.
    #[inline(always)]
    fn add_term<S: Simd>(
        &self,
        simd: S,
        (curve, vector, weight): (Curve, VectorFacts, f64),
        [dots, reaches]: &[Lanes; 2],
        panel: &Panel,
        sums: &mut PanelSums,
    ) -> Lanes {
        let (dots, reaches, mut slopes) = (dots.widen(), reaches.widen(), [0.0; LANES]);
        for index in simd.packs(&dots) {
            let (span, decayed) = (simd.load(&panel.span, index), simd.load(&panel.decayed, index));
            let z = simd.load(&dots, index) * self.factor + vector.offset - decayed;
            let reach = simd.load(&reaches, index) * self.factor;
            // z and the reach are included so that an f32 overflow is not lost.
            let size = span * vector.norm + decayed + z.abs() + reach + vector.offset_size;
            let error = span * vector.dot_error + size * self.argument_error();
            let (low, high) = (z - (reach + error), z + (reach + error));
            let term = Term { curve, w: simd.splat(weight), low, high };
            let slope =
                sums.add(term.central_line(weight > 0.0, z, size), simd.splat(vector.norm), index);
            (slope.abs() * error).add_to(&mut sums.argument_error, index);
            slope.store(&mut slopes, index);
        }
        Lanes::narrow(&slopes)
    }

    /// Adds the RBF bias's line to the sums, and returns its slope. Its argument is B·y + Q(y), with
    /// Q replaced by whichever of its extremes is worse.
    #[inline(always)]
    fn add_bias<S: Simd>(
        &self,
        simd: S,
        biases: &[f64; LANES],
        panel: &Panel,
        sums: &mut PanelSums,
    ) -> Lanes {
        let mut slopes = [0.0; LANES];
        for index in simd.packs(&panel.span) {
            let bias = simd.load(biases, index);
            let z = bias.if_positive(simd.splat(0.0), simd.load(&panel.depth, index));
            let reach = simd.load(&panel.bias_reach, index);
            let size = z + reach;
            let reach = reach + size * self.argument_error();
            let term = Term { curve: self.curve, w: bias, low: z - reach, high: z + reach };
            let norm = simd.load(&panel.span, index) * self.factor;
            let (convex, concave) =
                (term.central_line(true, z, size), term.central_line(false, z, size));
            let value = bias.if_positive(convex.0.value, concave.0.value);
            let slope = bias.if_positive(convex.0.slope, concave.0.slope);
            let magnitude = bias.if_positive(convex.1, concave.1);
            sums.add((Line { value, slope }, magnitude), norm, index).store(&mut slopes, index);
        }
        Lanes::narrow(&slopes)
    }
}

impl PanelSums {
    fn lane(&self, lane: usize) -> Sums<f64> {
        let Self { value, magnitude, argument_error, slope_norm, fall } = self;
        let [value, magnitude, argument_error, slope_norm, fall] =
            [value, magnitude, argument_error, slope_norm, fall].map(|lanes| lanes[lane]);
        Sums { value, magnitude, argument_error, slope_norm, fall }
    }

    /// Adds a term's line and magnitude to pack `index`, and returns the line's slope.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        (line, magnitude): (Line<S>, Pack<S>),
        norm: Pack<S>,
        index: usize,
    ) -> Pack<S> {
        line.value.add_to(&mut self.value, index);
        magnitude.add_to(&mut self.magnitude, index);
        ((line.slope.abs() + FLOOR) * norm).add_to(&mut self.slope_norm, index);
        line.slope
    }
}
