//! Lines and parabolas below φ = w·h on an interval.
//!
//! A line of any slope μ lies below φ if it does so at the ends of the concave part, and below a
//! tangent over the convex part. The slope is a heuristic, and the offset is then made to fit.
//!
//! A parabola touches φ at a point a. Let N = φ − parabola, so N(a) = N′(a) = 0. Between a and an
//! end, if φ″ has no local minimum and N″(a) ≥ 0, then N is first convex and then concave, so N ≥ 0
//! at the end is enough. Half of the least φ″ is a valid curvature in any case (Taylor).
//!
//! Rounding: each result is a few sums of values and slopes of φ, with slopes no larger than φ′, so
//! it is within [`Shape::roundings`] of [`Term::magnitude`]. A chord's or an end's quotient may be
//! far off on a short interval, but only by an amount that the interval's length cancels.

use pulp::Simd;
use svmcert_common::rounding::TINY;

use super::{Convexity, Curve, Fourth, Jet, Shape};
use crate::algebra::simd::Pack;

/// φ(z) = w·h(z) for z in `[low, high]`.
#[derive(Debug, Clone, Copy)]
pub struct Term<S: Simd> {
    pub curve: Curve,
    pub w: Pack<S>,
    pub low: Pack<S>,
    pub high: Pack<S>,
}

/// value + slope·(z − origin), for an origin that the caller names.
#[derive(Debug, Clone, Copy)]
pub struct Line<S: Simd> {
    pub value: Pack<S>,
    pub slope: Pack<S>,
}

/// What joins φ's tangent at a point to stay below φ: curvature·t² + coefficient·t³.
#[derive(Debug, Clone, Copy)]
pub struct CubicPart {
    pub curvature: f64,
    /// φ‴/6, and what its rounding is relative to.
    pub coefficient: f64,
    pub size: f64,
    /// φ″/2, which no curvature exceeds.
    pub taylor: f64,
}

/// The minimum of a term plus a line.
#[derive(Debug, Clone, Copy)]
pub struct Minimum<S: Simd> {
    /// A lower bound on it, up to rounding.
    pub value: Pack<S>,
    /// About where it is.
    pub at: Pack<S>,
    /// h there.
    pub output: Pack<S>,
}

/// [`Term::magnitude`], from the weight and bounds on |h| and |h′|.
#[inline(always)]
pub fn magnitude<S: Simd>(
    w: Pack<S>,
    (value, slope): (Pack<S>, Pack<S>),
    size: Pack<S>,
) -> (Pack<S>, Pack<S>) {
    let (w, span) = (w.abs(), size + 1.0);
    let underflow = (w + 1.0) * (span * span * TINY);
    // Zero times infinity is NaN, so this only flags a slope that nearly overflows.
    let overflow = (w + 1.0) * (value + slope) * span * 1024.0 * 0.0;
    (w * slope.mul_add(size, value) + underflow + overflow, w * slope)
}

impl<S: Simd> Term<S> {
    /// What rounding errors are relative to, if `size` bounds |z| and the terms that sum to z. It is
    /// not finite if anything derived from this term could overflow, or if `size` is NaN.
    /// Also returns a bound on |φ′|.
    #[inline(always)]
    pub fn magnitude(self, size: Pack<S>) -> (Pack<S>, Pack<S>) {
        magnitude(self.w, self.curve.magnitude(self.low, self.high), size)
    }

    /// A line below φ with about the slope of φ's convex envelope at `at`.
    #[inline(always)]
    pub fn line(self, origin: Pack<S>, at: Pack<S>) -> Line<S> {
        let Self { curve, w, low, high } = self;
        let (zero, one) = (w.constant(0.0), w.constant(1.0));
        let at = at.clamp(low, high);
        let convexity = curve.convexity();
        if convexity == Convexity::Everywhere {
            return self.line_through(origin, w.if_positive(at, high), w, zero);
        }
        // Mirror the odd function so that it is concave left of zero and convex right of it.
        let side = if convexity == Convexity::Right { w } else { -w };
        let flip = side.if_positive(one, -one);
        let (low, high) = ((low * flip).min(high * flip), (low * flip).max(high * flip));
        let touch = curve.touch((-low).max(zero)).max(zero);
        let point = (at * flip).max(touch).min(high);
        let mirrored = Self { curve, w: w * flip, low, high };
        let line = mirrored.line_through(origin * flip, point, high - touch, point.max(zero));
        Line { value: line.value, slope: line.slope * flip }
    }

    /// [`Self::line`] at `centre`, which is its origin, and [`Self::magnitude`], for a weight that
    /// is positive in every lane or in none. That saves evaluating h where only the other sign needs it.
    #[inline(always)]
    pub fn central_line(
        self,
        is_positive: bool,
        centre: Pack<S>,
        size: Pack<S>,
    ) -> (Line<S>, Pack<S>) {
        let (Self { curve, w, high, .. }, zero) = (self, centre.constant(0.0));
        if curve.convexity() != Convexity::Everywhere {
            (self.line(centre, centre), self.magnitude(size).0)
        } else if is_positive {
            // A convex term's tangent holds everywhere, so the interval plays no part.
            let (jet, at_centre) = (curve.jet(centre), Self { low: centre, high: centre, ..self });
            (Line { value: w * jet.value, slope: w * jet.slope }, at_centre.magnitude(size).0)
        } else {
            (self.line_through(centre, high, zero, zero), self.magnitude(size).0)
        }
    }

    /// The tangent at `point` where `use_tangent` is positive, and else the chord from `low` to
    /// `point`, which must then be `high` with at most its last `convex_length` convex.
    #[inline(always)]
    fn line_through(
        self,
        origin: Pack<S>,
        point: Pack<S>,
        use_tangent: Pack<S>,
        convex_length: Pack<S>,
    ) -> Line<S> {
        let Self { curve, w, low, .. } = self;
        let (start, end) = (curve.jet(low), curve.jet(point));
        let middle = if curve.convexity() == Convexity::Left { 1.0 } else { 0.0 };
        let steepest = start.slope.abs().max(end.slope.abs()).max(w.constant(middle));
        let chord = (end.value - start.value) / (point - low).max(w.constant(TINY));
        let slope = w * use_tangent.if_positive(end.slope, chord.clamp(-steepest, steepest));
        let sag = ((w * end.slope - slope) * convex_length).max(w.constant(0.0));
        let from_start = w * start.value - slope * (low - origin);
        let from_end = w * end.value - slope * (point - origin) - sag;
        Line { value: from_start.min(from_end), slope }
    }

    /// The tangent at `at`, which must lie in the interval and is its origin, and a curvature κ such
    /// that adding κ(z − at)² keeps it below φ.
    #[inline(always)]
    pub fn parabola(self, at: Pack<S>) -> (Line<S>, Pack<S>) {
        let touch = self.curve.jet(at);
        let curvature =
            self.curvature(at, touch, self.low).min(self.curvature(at, touch, self.high));
        let tangent = Line { value: self.w * touch.value, slope: self.w * touch.slope };
        (tangent, curvature - self.w.abs() * self.curve.second_error())
    }

    /// A curvature that is valid between `at` and `end`.
    #[inline(always)]
    fn curvature(self, at: Pack<S>, touch: Jet<S>, end: Pack<S>) -> Pack<S> {
        let (w, far, step) = (self.w, self.curve.jet(end), end - at);
        let (here, there) = (w * touch.second * 0.5, w * far.second * 0.5);
        let rise = w * (far.value - touch.value - touch.slope * step);
        let to_end = rise / (step * step).max(w.constant(TINY));
        // Dividing by the floor shrinks a negative quotient, which Taylor's bound must then replace.
        let to_end = w.constant(TINY).if_below(step * step, to_end, there);
        let from_ends = to_end.max(there).min(here);
        let (place, least) = self.curve.second_minimum(w);
        let from_minimum = at.min(end).if_below(place, least * 0.5, from_ends);
        place.if_below(at.max(end), from_minimum, from_ends)
    }

    /// The minimum of φ(z) + tilt·(z − origin). It is at an end, or in the convex part, which a
    /// tangent at the stationary point bounds.
    #[inline(always)]
    pub fn tilted_minimum(self, origin: Pack<S>, tilt: Pack<S>) -> Minimum<S> {
        let (Self { curve, w, low, high }, zero) = (self, tilt.constant(0.0));
        let stationary = curve.where_slope_is(-tilt / zero.if_below(w.abs(), w, w.constant(1.0)));
        let middle = zero.clamp(low, high);
        let (from, to, stationary) = match curve.convexity() {
            Convexity::Everywhere => (low, w.if_positive(high, low), stationary),
            convexity => {
                let side = if convexity == Convexity::Right { w } else { -w };
                let stationary = side.if_positive(stationary, -stationary);
                (side.if_positive(middle, low), side.if_positive(high, middle), stationary)
            }
        };
        let at = stationary.clamp(from, to);
        let jet = curve.jet(at);
        let slope = w * jet.slope + tilt;
        let sag = (slope * (from - at)).min(slope * (to - at));
        let mut least =
            Minimum { value: w * jet.value + tilt * (at - origin) + sag, at, output: jet.value };
        for end in [low, high] {
            let output = curve.jet(end).value;
            let value = w * output + tilt * (end - origin);
            least = Minimum {
                at: value.if_below(least.value, end, least.at),
                output: value.if_below(least.value, output, least.output),
                value: value.min(least.value),
            };
        }
        least
    }

    /// The middle and the half-width of an interval that contains φ′.
    #[inline(always)]
    pub fn slope_range(self) -> (Pack<S>, Pack<S>) {
        let Self { curve, w, low, high } = self;
        let turn = curve.jet(w.constant(0.0).clamp(low, high)).slope;
        let (start, end) = (curve.jet(low).slope, curve.jet(high).slope);
        let (least, most) = (start.min(end).min(turn), start.max(end).max(turn));
        (w * (least + most) * 0.5, w.abs() * (most - least) * 0.5)
    }
}

impl Term<pulp::Scalar> {
    /// The cubic part at `at`, which must lie in the interval.
    ///
    /// What the tangent and the cubic leave, over t², is a mean of φ″(at + st) − φ‴·st for s in
    /// [0, 1]. If the fourth derivative keeps its sign, that is convex or concave in t and level at
    /// zero, so it is least there or at an end. Otherwise Taylor's remainder bounds it.
    pub fn cubic(self, at: f64) -> CubicPart {
        let [w, low, high] = [self.w, self.low, self.high].map(Pack::sum);
        let jet = |z: f64| self.curve.jet(self.w.constant(z));
        let ((third, size, fourth), touch) = (self.curve.higher(at, low, high), jet(at));
        let [value, slope, second] = [touch.value, touch.slope, touch.second].map(Pack::sum);
        let taylor = 0.5 * w * second - w.abs() * self.curve.second_error();
        let toward = |end: f64| match (end - at, fourth) {
            (t, Fourth::AtMost(most)) => taylor - w.abs() * (most * t * t / 24.0 + TINY),
            (t, Fourth::KeepsItsSign) if t * t > TINY => {
                w * (jet(end).value.sum() - value - (slope + third / 6.0 * t * t) * t) / (t * t)
            }
            (_, Fourth::KeepsItsSign) => taylor,
        };
        // A NaN must not be dropped.
        let lowest = |a: f64, b: f64| if a < b || a.is_nan() { a } else { b };
        let curvature = lowest(lowest(toward(low), toward(high)), taylor);
        CubicPart { curvature, coefficient: w * third / 6.0, size: w.abs() * size + TINY, taylor }
    }
}
