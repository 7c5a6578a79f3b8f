//! What every HTML page shares: the base template, filters, charts and pictures.
//!
//! A page extends `base.html` and fills its `title`, `header` and `main` blocks. Text is escaped,
//! so only a chart's SVG or a picture's URL may go through `|safe`. The filters are:
//!
//! | Filter | Gives |
//! |---|---|
//! | `share`, `brief` | A percentage as in the terminal's table, and without its trailing zeros |
//! | `number`, `rounded` | A number exactly, and to five significant digits or as many as given |
//! | `rounded_up`, `rounded_down` | A proved bound to five digits, so that it still holds |
//! | `radius` | A radius as the page's `fractions` have it, or else shortened if it has many digits |
//! | `thousands` | A count with separators |

mod axis;
mod chart;
mod picture;
mod shape;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Serde, Value};
use minijinja::{Environment, State, UndefinedBehavior, escape_formatter};
use serde::Serialize;

pub(crate) use axis::Axis;
pub(crate) use chart::{Chart, Colour, Mark};
pub(crate) use shape::ImageShape;

use crate::table::{number, share};
use crate::{Error, printable};

/// A template's name, which ends in `.html`, and its source.
pub type Template = (&'static str, &'static str);

/// How every page starts.
const PAGE_START: &str =
    "<!doctype html>\n<html lang=\"en\">\n<meta name=\"generator\" content=\"svmcert\">\n";
/// Longer text loses its middle.
const MAX_CHARACTERS: usize = 300;

const SHARED: [Template; 3] = [
    ("parts.html", include_str!("../../templates/parts.html")),
    ("base.html", include_str!("../../templates/base.html")),
    ("style.css", include_str!("../../templates/style.css")),
];

/// Renders the first of `templates`, which may import the others.
pub fn render_page(templates: &[Template], context: impl Serialize) -> Result<String, Error> {
    let render = || {
        let mut environment = environment()?;
        for (name, source) in SHARED.iter().chain(templates) {
            environment.add_template(name, source)?;
        }
        environment.get_template(templates[0].0)?.render(Serde(context))
    };
    // A checkout may have given the templates CRLF line ends.
    let page = render().map_err(Error::page)?.replace('\r', "");
    Ok(format!("{PAGE_START}{page}\n"))
}

/// Whether the file starts as the pages that svmcert writes do.
pub fn is_page(path: &Path) -> bool {
    let mut start = [0; PAGE_START.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == PAGE_START.as_bytes()
}

fn environment() -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => {
            escape_formatter(out, state, &Value::from(printable(&shortened(text))))
        }
        _ => escape_formatter(out, state, value),
    });
    environment.add_filter("share", share);
    environment.add_filter("brief", |percent: f64| {
        share(percent).trim_end_matches(['%', '0']).trim_end_matches('.').to_owned() + "%"
    });
    environment.add_filter("number", number);
    environment
        .add_filter("rounded", |value, digits: Option<usize>| rounded(value, digits.unwrap_or(5)));
    environment.add_filter("rounded_up", |value| rounded_outward(value, 1.0));
    environment.add_filter("rounded_down", |value| rounded_outward(value, -1.0));
    environment.add_filter("radius", |state: &State<'_, '_>, value: f64| {
        let mut typed =
            state.lookup("fractions").and_then(|all| all.try_iter().ok()).into_iter().flatten();
        let found =
            typed.find(|own| own.get_item_by_index(0).is_ok_and(|eps| eps == Value::from(value)));
        found.and_then(|own| own.get_item_by_index(1).ok()).unwrap_or_else(|| radius(value).into())
    });
    environment.add_filter("thousands", thousands);
    Ok(environment)
}

fn shortened(text: &str) -> String {
    let head = text.char_indices().nth(MAX_CHARACTERS / 2);
    match (head, text.char_indices().nth_back(MAX_CHARACTERS / 2 - 1)) {
        (Some((head, _)), Some((tail, _))) if head < tail => {
            format!("{}…{}", &text[..head], &text[tail..])
        }
        _ => text.to_owned(),
    }
}

pub(crate) fn rounded(value: f64, digits: usize) -> String {
    number(format!("{value:.0$e}", digits.saturating_sub(1)).parse().unwrap_or(value))
}

/// Five digits, which are no less than `value` if `direction` is 1, and no more if it is −1.
pub(crate) fn rounded_outward(value: f64, direction: f64) -> String {
    let nearest = rounded(value, 5);
    let shown: f64 = nearest.parse().unwrap_or(value);
    if direction * (shown - value) < 0.0 {
        rounded(shown + direction * 10_f64.powf(shown.abs().log10().floor() - 4.0), 5)
    } else {
        nearest
    }
}

/// A long radius is cut and never rounded, since a proof says nothing about a larger one.
fn radius(value: f64) -> String {
    let (exact, levels) = (number(value), (value * 255.0).round());
    if exact == rounded(value, 6) {
        return exact;
    }
    // Images' radii are usually given in levels of a byte.
    if levels / 255.0 == value && levels < 255.0 {
        return format!("{levels}/255");
    }
    let (digits, exponent) = exact.split_at(exact.find('e').unwrap_or(exact.len()));
    let first = digits.find(|digit| ('1'..='9').contains(&digit)).unwrap_or(0);
    let end = (first + 4).max(digits.find('.').unwrap_or(digits.len()) + 3);
    if end >= digits.len() { exact } else { format!("{}…{exponent}", &digits[..end]) }
}

fn thousands(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        rest => format!("{},{:03}", thousands(rest), count % 1000),
    }
}

#[test]
fn a_long_radius_is_cut_and_never_rounded_up() {
    for (value, shown) in [
        (0.123456, "0.123456"),
        (8.0 / 255.0, "8/255"),
        (0.031372549, "0.03137…"),
        (2.0 / 3.0 + 1e-9, "0.6666…"),
        (12345.678901, "12345.67…"),
        (1234567.0, "1234567"),
        (2.9999999e-9, "2.99…e-9"),
    ] {
        assert_eq!(radius(value), shown);
    }
}

#[test]
fn a_bound_is_rounded_so_that_it_still_holds() {
    let both = |value| [-1.0, 1.0].map(|direction| rounded_outward(value, direction));
    assert_eq!(both(1.234_549), ["1.2345", "1.2346"]);
    assert_eq!(both(-99_999.2), ["-100000", "-99999"]);
    assert_eq!(both(0.25), ["0.25", "0.25"]);
    assert_eq!(both(f64::INFINITY), ["inf", "inf"]);
}
