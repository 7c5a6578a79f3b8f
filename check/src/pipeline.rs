//! The image of a region under the steps and lookups that come before the kernel.
//!
//! A step is monotone in each column, rounding included, so running it on an interval's ends encloses
//! the runtime's results. For real arithmetic each end then moves out by one unit in the last place.
//! Normalising and curves differ between runtimes, and are enclosed with their errors.

use std::rc::Rc;

use svmcert_common::{Curve, Lookup, Pipeline, Step};

use crate::domain::{Domain, Group};
use crate::real::{Ends, FLOOR, UNIT, bisect, norm, real, rounding};
use crate::region::Region;

/// What is known of a number after an overflow.
const UNKNOWN: Ends = [f64::NAN; 2];

fn finite(ends: Ends) -> Ends {
    if ends.iter().all(|end| end.is_finite()) { ends } else { [f64::MIN, f64::MAX] }
}

/// An IEEE format.
#[derive(Debug, Clone, Copy)]
pub struct Precision {
    pub unit: f64,
    /// One rounding of this covers an underflow.
    pub floor: f64,
    pub largest: f64,
}

impl Precision {
    pub fn of(is_single: bool) -> Self {
        let [epsilon, floor, largest] = [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from);
        let single = Self { unit: 0.5 * epsilon, floor, largest };
        if is_single { single } else { Self { unit: UNIT, floor: FLOOR, largest: f64::MAX } }
    }

    /// The relative error of so many roundings in a row.
    pub fn error(self, count: usize) -> f64 {
        let sum = count as f64 * self.unit;
        if sum < 0.3 { sum / (1.0 - sum) } else { f64::INFINITY }
    }

    /// The relative error of x / ‖x‖ with so many features. The root halves that of the sum.
    pub fn normalising(self, features: usize) -> f64 {
        (0.5 * features as f64 + 4.0) * self.unit * (1.0 + 4.0 * self.error(features + 7))
    }

    /// Whether every point with a length between these is divided by it, with no overflow.
    pub fn normalises(self, [least, most]: Ends) -> bool {
        least > 30.0 * self.unit && most < 0.75 * self.largest.sqrt()
    }
}

/// What a step does to one column's value, unless it has to be enclosed.
pub fn apply(step: &Step, column: usize, x: f64) -> f64 {
    match step {
        Step::Add(by) => x + by[column],
        Step::Multiply(_) | Step::Divide(_) => gain(step, column, x),
        Step::Clip(to) => x.clamp(to.low[column], to.high[column]),
        Step::RoundToSingle => f64::from(x as f32),
        Step::RoundToDigits(digits) => {
            format!("{x:.*e}", usize::from(*digits) - 1).parse().unwrap_or(f64::NAN)
        }
        Step::Normalise { .. } | Step::Curves(_) => f64::NAN,
    }
}

/// What an affine step does to a change in one column.
pub fn gain(step: &Step, column: usize, change: f64) -> f64 {
    match step {
        Step::Multiply(by) => change * by[column],
        Step::Divide(by) => change / by[column],
        _ => change,
    }
}

/// A curve's value, and how far a runtime's can be from that. A logarithm L is within 16 units in the
/// last place of 1 + |L|, and a power P = exp(λL) within as many of P(1 + |λ| + λL).
fn curve_at(curve: Curve, x: f64, precision: Precision) -> [f64; 2] {
    let unit = 32.0 * precision.unit;
    let (sign, log, lambda) = match curve {
        Curve::Identity => return [x, 0.0],
        Curve::Sqrt => return [x.sqrt(), unit * x.sqrt() + precision.floor.sqrt()],
        Curve::Log => (1.0, x.ln(), 0.0),
        Curve::Log1p => (1.0, x.ln_1p(), 0.0),
        Curve::BoxCox(lambda) => (1.0, x.ln(), lambda),
        Curve::YeoJohnson(lambda) if x >= 0.0 => (1.0, x.ln_1p(), lambda),
        Curve::YeoJohnson(lambda) => (-1.0, (-x).ln_1p(), 2.0 - lambda),
    };
    if lambda == 0.0 {
        // Libraries also take the logarithm for a λ within one rounding of zero.
        return [sign * log, unit * (1.0 + log.abs()) + 2.0 * UNIT * log * log];
    }
    let (power, share) =
        ((lambda * log).exp(), unit * (1.0 + lambda.abs() + (lambda * log).max(0.0)));
    let is_in_range = share < 0.25 && power < 0.25 * precision.largest;
    let error =
        if is_in_range { (share * power + 2.0 * unit) / lambda.abs() } else { f64::INFINITY };
    [sign * (lambda * log).exp_m1() / lambda, error]
}

/// A model's steps and lookups, in its runtime's arithmetic.
#[derive(Debug)]
pub struct Steps {
    pub pipeline: Pipeline,
    pub is_exact: bool,
}

impl Steps {
    /// The image of one column's interval. None if a curve refuses all of it.
    fn step(&self, step: &Step, column: usize, [low, high]: Ends) -> Option<Ends> {
        let Step::Curves(curves) = step else {
            let [a, b] = [low, high].map(|end| apply(step, column, end));
            let [a, b] = if a > b { [b, a] } else { [a, b] };
            return Some(if self.is_exact { [a.next_down(), b.next_up()] } else { [a, b] });
        };
        let precision = Precision::of(self.pipeline.steps.contains(&Step::RoundToSingle));
        let (start, high) = match curves[column] {
            Curve::Identity => return Some([low, high]),
            _ if !(low.is_finite() && high.is_finite()) => return Some(UNKNOWN),
            // Some logarithms take a subnormal number for the least normal one.
            Curve::Log | Curve::BoxCox(_) if high > 0.0 => (5e-324, high.max(precision.floor)),
            Curve::Log1p if high > -1.0 => ((-1.0_f64).next_up(), high),
            Curve::Sqrt if high >= 0.0 => (0.0, high),
            Curve::YeoJohnson(_) => (low, high),
            Curve::Log | Curve::BoxCox(_) | Curve::Log1p | Curve::Sqrt => return None,
        };
        // Real numbers come nearer to a pole than any float does.
        if self.is_exact && low < start && curves[column] != Curve::Sqrt {
            return Some(UNKNOWN);
        }
        // The error is largest at an end, or on one side of zero.
        let at = [low, high, 0.0, -f64::MIN_POSITIVE].map(|x| x.max(low).max(start).min(high));
        let found = at.map(|x| curve_at(curves[column], x, precision));
        let error = found.iter().fold(0.0, |most, own| own[1].max(most));
        Some([(real(found[0][0]) - error).low(), (real(found[1][0]) + error).high()])
    }

    fn lookup(&self, column: usize) -> Option<&Lookup> {
        let lookups = &self.pipeline.lookups;
        lookups.binary_search_by_key(&column, |own| own.column as usize).ok().map(|at| &lookups[at])
    }

    /// A column where its feature is between the ends, if the steps give it `stepped` there.
    fn look_up(&self, column: usize, [low, high]: Ends, stepped: Option<Ends>) -> Option<Ends> {
        let Some(Lookup { cases, otherwise, .. }) = self.lookup(column) else {
            return stepped.map(finite);
        };
        let cases = cases[cases.partition_point(|case| case.0 < low)..].iter();
        let mut cases = cases
            .take_while(|case| case.0 <= high)
            .map(|case| self.around(column, case.1))
            .peekable();
        let others = otherwise.map(|value| self.around(column, value)).or(stepped.map(finite));
        let others = others.filter(|_| low < high || cases.peek().is_none());
        cases.chain(others).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
    }

    fn is_curved(&self, column: usize) -> bool {
        let bends =
            |step: &Step| matches!(step, Step::Curves(own) if own[column] != Curve::Identity);
        self.pipeline.steps.iter().any(bends)
    }

    /// Holds the runtime's value where a lookup has this one. The steps made it from some number, so
    /// after a curve it is as uncertain as any value near it.
    fn around(&self, column: usize, value: f64) -> Ends {
        if !self.is_curved(column) {
            return [value; 2];
        }
        let undo = |y: f64, step: &Step| match step {
            Step::Add(by) => y - by[column],
            Step::Curves(own) => bisect([f64::MIN, f64::MAX], |x| {
                curve_at(own[column], x, Precision::of(false))[0] >= y
            })[1],
            _ => y / gain(step, column, 1.0),
        };
        let source = self.pipeline.steps.iter().rev().fold(value, undo);
        let width = self.stepped(column, source).map_or(f64::NAN, |[low, high]| high - low);
        finite([value - 2.0 * width, value + 2.0 * width])
    }

    /// What the steps make of one value. None if a curve refuses it.
    fn stepped(&self, column: usize, x: f64) -> Option<Ends> {
        self.pipeline.steps.iter().try_fold([x; 2], |x, step| self.step(step, column, x))
    }

    /// The same after any lookup.
    fn value(&self, column: usize, x: f64) -> Option<Ends> {
        self.look_up(column, [x; 2], self.stepped(column, x))
    }

    /// The listed values of one feature, in the columns that come from it.
    fn group(&self, columns: &[usize], values: &[f64]) -> Option<Group> {
        let (mut members, mut bases) = (vec![Some(Vec::new()); values.len()], Vec::new());
        for &column in columns {
            let lookup = self
                .lookup(column)
                .filter(|_| !self.is_curved(column))
                .and_then(|own| Some((&own.cases, own.otherwise?)));
            // Only the values that such a lookup names differ from its base.
            let named = |&(key, _): &(f64, f64)| {
                Some(values.partition_point(|&value| value < key))
                    .filter(|&at| values.get(at) == Some(&key))
            };
            let differing: Vec<usize> = match lookup {
                Some((cases, _)) => cases.iter().filter_map(named).collect(),
                None => (0..values.len()).collect(),
            };
            for at in differing {
                let entries = members[at].take().zip(self.value(column, values[at]));
                members[at] = entries.map(|(mut entries, ends)| {
                    entries.push((column, ends));
                    entries
                });
            }
            bases.push((column, lookup.map_or(0.0, |lookup| lookup.1)));
        }
        let members: Vec<_> = members.into_iter().flatten().map(Rc::from).collect();
        (!members.is_empty() && !bases.is_empty()).then(|| Group { bases: bases.into(), members })
    }

    /// A domain that holds the kernel's input, before any projection, at every point of a region.
    pub fn image(&self, Region { ends: mut raw, ball, mut listed, whole }: Region) -> Domain {
        let Pipeline { columns, steps, .. } = &self.pipeline;
        let of =
            |feature: usize| (0..columns.len()).filter(move |&at| columns[at] as usize == feature);
        // Next to a logarithm's pole, an interval reaches much further than its whole numbers do.
        for j in
            whole.into_iter().filter(|_| steps.iter().any(|own| matches!(own, Step::Curves(_))))
        {
            let is_taken = |x: f64| of(j).all(|column| self.value(column, x.floor()).is_some());
            if !is_taken(raw[j][0]) && is_taken(raw[j][1]) {
                raw[j][0] = bisect(raw[j], is_taken)[1];
            }
        }
        if ball.is_some() {
            listed.clear();
        }
        let selected: Vec<Ends> = columns.iter().map(|&j| raw[j as usize]).collect();
        let (mut ends, mut ball) = (selected.clone(), ball.map(|own| own.select(columns, &raw)));
        // A column that a lookup holds still leaves the ball, and one that it moves breaks the ball.
        let mut encoded = Vec::new();
        for at in self.pipeline.lookups.iter().map(|own| own.column as usize) {
            if let Some(own) = &mut ball
                && self.look_up(at, selected[at], None).is_some()
                && let Some([low, high]) = self.look_up(at, selected[at], Some(UNKNOWN))
            {
                if low == high {
                    (ends[at], own.centre[at], own.radii[at], own.sphere) =
                        ([0.0; 2], 0.0, 0.0, None);
                    encoded.push((at, low));
                } else {
                    ball = None;
                }
            }
        }
        for step in steps {
            let each = |(at, &own): (usize, &Ends)| self.step(step, at, own).unwrap_or(UNKNOWN);
            let mut after = match step {
                Step::Normalise { is_single } => normalise(&ends, Precision::of(*is_single)),
                _ => ends.iter().enumerate().map(each).collect(),
            };
            (ball, ends) = (ball.and_then(|own| own.follow(step, &ends, &mut after)), after);
        }
        for (at, ends) in ends.iter_mut().enumerate() {
            *ends = self.look_up(at, selected[at], Some(*ends)).unwrap_or([f64::MIN, f64::MAX]);
        }
        ball.iter_mut().for_each(|own| encoded.iter().for_each(|&(at, x)| own.centre[at] = x));
        let moves = ends.iter().any(|[low, high]| low < high);
        ball.take_if(|own| !(moves && own.centre.iter().chain(&own.radii).all(|x| x.is_finite())));
        let group =
            |(j, values): &(usize, Vec<f64>)| self.group(&of(*j).collect::<Vec<_>>(), values);
        let groups: Vec<Group> = listed.iter().filter_map(group).collect();
        groups.iter().for_each(|group| group.fit(&mut ends));
        Domain { ends, ball: ball.map(Rc::new), groups }
    }
}

/// A box that holds x / ‖x‖ for each point of another. A point near zero may stay as it is, or be
/// divided by a length that underflow has cut by a third.
fn normalise(ends: &[Ends], precision: Precision) -> Vec<Ends> {
    let least = norm(ends.iter().map(|[low, high]| low.max(-high).max(0.0))).low();
    let most = norm(ends.iter().map(|[low, high]| high.max(-low))).high();
    let used = ends.iter().filter(|&&own| own != [0.0; 2]).count();
    let error = precision.normalising(used) + rounding(4, 1.0);
    let is_finite = ends.iter().flatten().all(|end| end.is_finite());
    let ceiling = |end: f64| match end {
        _ if !is_finite => f64::NAN,
        0.0 => 0.0,
        _ if !precision.normalises([least, most]) => f64::from(end > 0.0) * (1.5 + error),
        _ if end > 0.0 => (end / least).min(1.0) * (1.0 + error) + precision.floor,
        _ => (end / most * (1.0 - error) + precision.floor).min(0.0),
    };
    ends.iter().map(|&[low, high]| [-ceiling(-low), ceiling(high)]).collect()
}
