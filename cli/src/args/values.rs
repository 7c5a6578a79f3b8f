//! Parsers for options' values. clap prints their errors after the option's name.

use std::time::Duration;

use svmcert_engine::{GridError, parse_radii};

type Parsed<T> = Result<T, &'static str>;

fn number(text: &str) -> Parsed<f64> {
    text.trim().parse().ok().filter(|value: &f64| !value.is_nan()).ok_or("expected a number")
}

pub fn finite(text: &str) -> Parsed<f64> {
    number(text).ok().filter(|value| value.is_finite()).ok_or("expected a finite number")
}

pub fn not_negative(text: &str) -> Parsed<f64> {
    let value = number(text)?;
    if value.is_finite() && value >= 0.0 {
        Ok(value)
    } else {
        Err("must be finite, and at least 0")
    }
}

/// A number or a fraction.
pub fn positive(text: &str) -> Parsed<f64> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    let value = not_negative(above).and_then(|above| Ok(above / number(below)?));
    value.ok().filter(|&x| x > 0.0 && x.is_finite()).ok_or("expected a finite number above 0")
}

/// A valid list of radii, as it was typed.
pub fn radii(text: &str) -> Result<String, GridError> {
    parse_radii(text).map(|_| text.to_owned())
}

pub fn seconds(text: &str) -> Parsed<Duration> {
    const YEAR: f64 = 365.0 * 24.0 * 3600.0;
    Ok(Duration::from_secs_f64(positive(text)?.min(YEAR)))
}

/// A whole number, which may be written as `1e7` or `10_000_000`.
pub fn count(text: &str) -> Parsed<u64> {
    let value = not_negative(&text.replace('_', ""))?;
    if value.fract() == 0.0 { Ok(value as u64) } else { Err("expected a whole number") }
}

fn two<T>(text: &str, parse: fn(&str) -> Parsed<T>) -> Parsed<[T; 2]> {
    match text.split(',').collect::<Vec<_>>()[..] {
        [first, second] => Ok([parse(first)?, parse(second)?]),
        _ => Err("expected two values, separated by a comma"),
    }
}

pub fn interval(text: &str) -> Parsed<[f64; 2]> {
    let [low, high] = two(text, number)?;
    if low <= high { Ok([low, high]) } else { Err("the lower end is above the upper end") }
}

pub fn rates(text: &str) -> Parsed<[f64; 2]> {
    two(text, not_negative)
}

pub fn labels(text: &str) -> Parsed<[String; 2]> {
    two(text, |label| Ok(label.trim().to_owned()))
}

pub fn lease(text: &str) -> Parsed<Duration> {
    seconds(text).ok().filter(|time| time.as_secs() >= 1).ok_or("expected at least 1 second")
}
