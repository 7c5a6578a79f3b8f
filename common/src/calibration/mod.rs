//! How each runtime turns a two-class score into probabilities, on intervals of scores.

mod affine;
mod interval;

use crate::Invalid;
use crate::rounding::{ErrorBound, LIBM_ROUNDINGS};
use serde::{Deserialize, Serialize};

use affine::Affine;
pub use interval::Interval;

/// LIBSVM keeps a probability this far from 0 and 1.
const LEAST_PROBABILITY: f64 = 1e-7;
/// Its pairwise coupling of two classes stops under this error, or after this many rounds.
const COUPLING_TOLERANCE: f64 = 0.005 / 2.0;
const COUPLING_ROUNDS: usize = 100;

const ONE: Affine = Affine::constant(1.0);

/// A map from the score s, which is positive for the first class, to each class's probability.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case", deny_unknown_fields)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Calibration {
    /// The first class has 1 / (1 + exp(as + b)), clamped, as in LIBSVM and e1071.
    Libsvm { a: f64, b: f64 },
    /// The same, and then pairwise coupling that stops early, as in scikit-learn's `SVC`. It moves
    /// a probability by up to 0.005, and not always in order.
    Coupled { a: f64, b: f64 },
    /// The second class has 1 / (1 + exp(−as + b)), as in `CalibratedClassifierCV`. A temperature
    /// β is a = −2β.
    Sigmoid { a: f64, b: f64 },
    /// The second class has NumPy's `interp` of −s between these points.
    Isotonic { scores: Vec<f64>, probabilities: Vec<f64> },
}

impl Calibration {
    /// Checks that its numbers are finite, and that its points ascend.
    pub fn validate(&self) -> Result<(), Invalid> {
        let is_valid = match self {
            Self::Libsvm { a, b } | Self::Coupled { a, b } | Self::Sigmoid { a, b } => {
                a.is_finite() && b.is_finite()
            }
            Self::Isotonic { scores, probabilities } => {
                !scores.is_empty()
                    && scores.len() == probabilities.len()
                    && scores.iter().all(|score| score.is_finite())
                    && scores.is_sorted_by(|a, b| (b - a).is_normal() && a < b)
                    && probabilities.is_sorted()
                    && probabilities.iter().all(|p| (0.0..=1.0).contains(p))
            }
        };
        let problem = "a calibration that is not finite, or whose points do not ascend";
        if is_valid { Ok(()) } else { Err(Invalid::Unsupported(problem)) }
    }

    /// Intervals that hold each class's probability at all of these scores.
    pub fn probabilities(&self, scores: Interval) -> [Interval; 2] {
        let clamped =
            |a, b| sigmoid(scores, a, b).clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY);
        let of_second = |second: Interval| [second.complement(), second];
        match self {
            &Self::Libsvm { a, b } => [clamped(a, b), clamped(a, b).complement()],
            &Self::Coupled { a, b } => couple(clamped(a, b)),
            &Self::Sigmoid { a, b } => of_second(sigmoid(-scores, a, b)),
            Self::Isotonic { scores: knots, probabilities } => {
                of_second(interpolate(-scores, knots, probabilities))
            }
        }
    }
}

/// 1 / (1 + exp(as + b)), in any of its usual forms. The slope of each in the logarithm of an
/// exponential is at most 1/4, so a few roundings of 1 cover the runtime's `exp` and ours.
fn sigmoid(scores: Interval, a: f64, b: f64) -> Interval {
    let exponent = scores * Interval::point(a) + Interval::point(b);
    let error = ErrorBound::double(LIBM_ROUNDINGS, 1.0).get();
    let at = |exponent: f64| 1.0 / (1.0 + exponent.exp());
    Interval { low: at(exponent.high) - error, high: at(exponent.low) + error }.clamp(0.0, 1.0)
}

/// Pairwise coupling, from the first class's probability r.
///
/// Let d be its estimate minus r. The iteration stops once |d| times the larger estimate is under
/// the tolerance. Each update but the first divides |d| by at least 3, so it does stop, with |d|
/// under twice the tolerance. That settles most scores, where intervals would grow too fast.
fn couple(first: Interval) -> [Interval; 2] {
    let reach = 2.01 * COUPLING_TOLERANCE;
    let near = |own: Interval| own + Interval::between(-reach, reach);
    iterate(first).unwrap_or([near(first), near(first.complement())])
}

/// The iteration of Wu, Lin and Weng's second method. None if its intervals grow too wide.
fn iterate(first: Interval) -> Option<[Interval; 2]> {
    let first = Affine::variable(first);
    let second = ONE - first;
    let q = [[second * second, -(second * first)], [-(second * first), first * first]];
    let (mut p, mut stopped) = ([Affine::constant(0.5); 2], None::<[Interval; 2]>);
    let with = |earlier: Option<[Interval; 2]>, p: [Interval; 2]| {
        earlier.map_or(p, |earlier| [0, 1].map(|class| earlier[class].hull(p[class])))
    };
    for _ in 0..COUPLING_ROUNDS {
        let mut qp = q.map(|row| row[0] * p[0] + row[1] * p[1]);
        let mut pqp = p[0] * qp[0] + p[1] * qp[1];
        let errors = qp.map(|own| (own - pqp).range().abs());
        if errors.iter().all(|error| error.low < COUPLING_TOLERANCE) {
            stopped = Some(with(stopped, p.map(Affine::range)));
        }
        if errors.iter().all(|error| error.high < COUPLING_TOLERANCE) {
            return stopped;
        }
        for class in 0..2 {
            let change = (pqp - qp[class]) / q[class][class];
            let total = ONE + change;
            p[class] = p[class] + change;
            let curve = change * q[class][class] + Affine::constant(2.0) * qp[class];
            pqp = (pqp + change * curve) / total / total;
            qp = [0, 1].map(|other| (qp[other] + change * q[class][other]) / total);
            p = p.map(|own| own / total);
        }
        if p.map(Affine::range).iter().any(|own| own.high - own.low > COUPLING_TOLERANCE) {
            break;
        }
    }
    None
}

/// NumPy's `interp`, which is exact at a knot, between equal ones and beyond the ends.
fn interpolate(at: Interval, knots: &[f64], values: &[f64]) -> Interval {
    // The piece that starts at a knot, at a point of it.
    let piece = |left: usize, x: f64| {
        let ([x0, x1], [y0, y1]) =
            ([knots[left], knots[left + 1]], [values[left], values[left + 1]]);
        let point = Interval::point;
        let wide = (point(y1) - point(y0)) / (point(x1) - point(x0)) * (point(x) - point(x0));
        // Each way to round it rises with x, and can end just above the next knot's value.
        let (slope, run) = ((y1 - y0) / (x1 - x0), x1.next_down() - x0);
        (wide + point(y0)).clamp(y0, y1.max(slope * run + y0).max(slope.mul_add(run, y0)))
    };
    let passed = |x: f64| knots.partition_point(|&knot| knot <= x);
    let value = |x: f64| match passed(x) {
        0 => Interval::point(values[0]),
        count if count == knots.len() => Interval::point(values[count - 1]),
        count => piece(count - 1, x),
    };
    let crossed = passed(at.low).max(1)..passed(at.high);
    let joints =
        crossed.map(|knot| piece(knot - 1, knots[knot]).hull(Interval::point(values[knot])));
    joints.fold(value(at.low).hull(value(at.high)), Interval::hull)
}

#[test]
fn coupling_stops_near_the_probability_that_it_starts_from() {
    for logit in (-1700..=1700).map(|step| f64::from(step) / 100.0) {
        let start = (1.0 / (1.0 + logit.exp())).clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY);
        let [first, second] = iterate(Interval::point(start)).expect("it stops");
        for (found, expected) in [(first, start), (second, 1.0 - start)] {
            let distance = (found - Interval::point(expected)).abs().high;
            assert!(distance < 2.001 * COUPLING_TOLERANCE, "{start}: {found:?}");
        }
    }
}
