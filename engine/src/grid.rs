//! Evenly spaced radii, counted in decimal so that 0.01:0.1:0.01 holds 0.03 and 0.1 exactly.

use svmcert_common::Radii;
use svmcert_common::limits::{MAX_LISTED_RADII, MAX_RADII};

/// Why some radii could not be listed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum GridError {
    #[error("{0:?} is not a number, a fraction or START:STOP:STEP")]
    Syntax(String),
    #[error("a radius must be finite and cannot be negative, but one is {0}")]
    Negative(f64),
    #[error("the step is {0}, but must be above 0")]
    Step(f64),
    #[error("the range stops at {stop}, before its start at {start}")]
    Reversed { start: f64, stop: f64 },
    #[error("that makes more than {0} radii; use a larger step")]
    TooMany(usize),
    #[error("the range's numbers differ too much in size to count from one by the other")]
    Precision,
    #[error("a range of fractions needs one denominator, as in 0:8/255:2/255")]
    Denominators,
}

/// The shortest decimal that reads back as `value`, as its digits and their power of ten.
fn decimal(value: f64) -> (u128, i32) {
    let text = format!("{:e}", value.abs());
    let (mantissa, exponent) = text.split_once('e').expect("a finite number has an exponent");
    let digits = mantissa.replace('.', "");
    let exponent: i32 = exponent.parse().expect("an exponent is an integer");
    (digits.parse().expect("a mantissa has 17 digits at most"), exponent + 1 - digits.len() as i32)
}

fn nearest(digits: u128, exponent: i32) -> f64 {
    format!("{digits}e{exponent}").parse().expect("digits and an exponent make a number")
}

fn radius(eps: f64) -> Result<f64, GridError> {
    if eps.is_finite() && eps >= 0.0 { Ok(eps) } else { Err(GridError::Negative(eps)) }
}

/// `start`, `start + step`, and so on while they are at most `stop`.
fn range(start: f64, stop: f64, step: f64, limit: usize) -> Result<Vec<f64>, GridError> {
    if radius(start)? > radius(stop)? {
        return Err(GridError::Reversed { start, stop });
    }
    if !(step.is_finite() && step > 0.0) {
        return Err(GridError::Step(step));
    }
    if (stop - start) / step > 2.0 * limit as f64 {
        return Err(GridError::TooMany(limit));
    }
    let parts = [start, stop, step].map(decimal);
    let unit = parts.iter().filter(|part| part.0 != 0).map(|part| part.1).min().unwrap_or(0);
    let in_units = |(digits, exponent): (u128, i32)| match digits {
        0 => Some(0),
        _ => digits.checked_mul(10_u128.checked_pow(exponent.abs_diff(unit))?),
    };
    let [Some(start), Some(stop), Some(step)] = parts.map(in_units) else {
        return Err(GridError::Precision);
    };
    Ok((0..=(stop - start) / step).map(|index| nearest(start + index * step, unit)).collect())
}

fn radii(values: Vec<f64>) -> Result<Radii, GridError> {
    // Each value was checked, so only their number can be wrong.
    Radii::new(values).map_err(|_| GridError::TooMany(MAX_RADII))
}

/// Reads numbers, fractions and `START:STOP:STEP` ranges of either, separated by commas.
pub fn parse_radii(text: &str) -> Result<Radii, GridError> {
    radii(listed(text)?.into_iter().map(|(above, below)| above / below.unwrap_or(1.0)).collect())
}

/// The radii of such a list that are fractions, ascending, with their text.
pub fn parse_fractions(text: &str) -> Vec<(f64, String)> {
    let typed = |(above, below): Fraction| Some((above / below?, format!("{above}/{}", below?)));
    let mut fractions: Vec<_> = listed(text).into_iter().flatten().filter_map(typed).collect();
    fractions.sort_by(|a, b| a.0.total_cmp(&b.0));
    fractions.dedup_by_key(|fraction| fraction.0);
    fractions
}

/// A number, and what it is divided by.
type Fraction = (f64, Option<f64>);

fn fraction(text: &str) -> Option<Fraction> {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    match text.split_once('/') {
        Some((above, below)) => {
            Some((number(above)?, Some(number(below).filter(|x| x.is_finite() && *x > 0.0)?)))
        }
        None => Some((number(text)?, None)),
    }
}

fn listed(text: &str) -> Result<Vec<Fraction>, GridError> {
    let mut values = Vec::new();
    for item in text.split(',') {
        let numbers: Option<Vec<Fraction>> = item.split(':').map(fraction).collect();
        match numbers.as_deref() {
            Some(&[eps]) => values.push(eps),
            Some(&[start, stop, (step, below)]) => {
                if [start, stop].iter().any(|end| end.1 != below && end.0 != 0.0) {
                    return Err(GridError::Denominators);
                }
                let steps = range(start.0, stop.0, step, MAX_LISTED_RADII)?;
                values.extend(steps.into_iter().map(|above| (above, below)));
            }
            _ => return Err(GridError::Syntax(item.to_owned())),
        }
        if values.len() > MAX_LISTED_RADII {
            return Err(GridError::TooMany(MAX_LISTED_RADII));
        }
    }
    values.iter().try_for_each(|(above, below)| radius(above / below.unwrap_or(1.0)).map(drop))?;
    Ok(values)
}

/// The grid of a radius search from 0 to `max_eps`, and its step. By default it has 1,000 steps.
pub fn search_grid(max_eps: f64, tolerance: Option<f64>) -> Result<(Radii, f64), GridError> {
    let (digits, exponent) = decimal(radius(max_eps)?);
    let tolerance = tolerance.unwrap_or_else(|| nearest(digits, exponent - 3));
    let mut values =
        if max_eps > 0.0 { range(0.0, max_eps, tolerance, MAX_RADII)? } else { Vec::new() };
    values.push(max_eps);
    Ok((radii(values)?, tolerance))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_the_numbers_that_a_user_would_type() {
        let typed = [0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.09, 0.1];
        assert_eq!(*parse_radii("0.01:0.1:0.01").unwrap(), typed);
        assert_eq!(*parse_radii("5, 0:0.35:1e-1,0.2").unwrap(), [0.0, 0.1, 0.2, 0.3, 5.0]);
        assert_eq!(*parse_radii("0:2e-300:1e-300").unwrap(), [0.0, 1e-300, 2e-300]);
    }

    #[test]
    fn a_search_grid_ends_at_its_maximum() {
        let (grid, tolerance) = search_grid(0.3, None).unwrap();
        assert_eq!((grid.len(), grid[7], grid[1000], tolerance), (1001, 0.0021, 0.3, 0.0003));
        assert_eq!(*search_grid(1.0, Some(0.4)).unwrap().0, [0.0, 0.4, 0.8, 1.0]);
    }

    #[test]
    fn bad_lists_name_their_cause() {
        assert_eq!(parse_radii("0.1,-0.1"), Err(GridError::Negative(-0.1)));
        assert_eq!(parse_radii("0:1:0"), Err(GridError::Step(0.0)));
        assert_eq!(parse_radii("0:1:1e-300"), Err(GridError::TooMany(10_001)));
        assert_eq!(parse_radii("0:1"), Err(GridError::Syntax("0:1".into())));
        assert_eq!(parse_radii("2:1:1"), Err(GridError::Reversed { start: 2.0, stop: 1.0 }));
    }
}
