//! What a job asks about each region.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{End, Invalid, Model, Output};

/// What must stay the same in a region, or what is measured there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Property {
    /// A classifier's label.
    #[default]
    Label,
    /// The side of this number that the output is on.
    Threshold(f64),
    /// The output, to within this of the sample's own.
    Within(Amount),
    /// The range of the output, to this tolerance at each end. A percentage is of the attained width.
    Range(Amount),
}

/// A distance between outputs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Amount {
    /// In the output's units.
    Absolute(f64),
    /// In percent of something else.
    Percent(f64),
}

/// The outputs that keep a property. Its limits follow from a prediction that is only known to the
/// runtime's rounding, so each is an interval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Band {
    /// Any output strictly between these keeps it. An open end is infinite.
    pub inner: [f64; 2],
    /// No output beyond these does.
    pub outer: [f64; 2],
}

impl Amount {
    /// The default tolerance of a range.
    pub const TOLERANCE: Self = Self::Percent(1.0);

    /// The distance, where a percentage is of `whole`.
    pub fn of(self, whole: f64) -> f64 {
        match self {
            Self::Absolute(distance) => distance,
            Self::Percent(percent) => percent / 100.0 * whole.abs(),
        }
    }

    fn validate(self) -> Result<(), Invalid> {
        let (Self::Absolute(value) | Self::Percent(value)) = self;
        let (what, rule) = ("a distance between outputs", "finite and above 0");
        let is_valid = value.is_finite() && value > 0.0;
        if is_valid { Ok(()) } else { Err(Invalid::OutOfRange { what, value, rule }) }
    }

    /// The outputs that lie this near to a number between `low` and `high`.
    fn around(self, low: f64, high: f64) -> Band {
        let (smallest, largest) = (low.max(-high).max(0.0), high.max(-low));
        let least = (self.of(smallest) * (1.0 - 4.0 * f64::EPSILON)).next_down();
        let most = (self.of(largest) * (1.0 + 4.0 * f64::EPSILON)).next_up();
        if !(least.is_finite() && most.is_finite() && (high - low).is_finite()) {
            return Band::UNKNOWN;
        }
        Band {
            inner: [(high - least).next_up(), (low + least).next_down()],
            outer: [(low - most).next_down(), (high + most).next_up()],
        }
    }
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let amount = match text.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse().map(Self::Percent),
            None => text.trim().parse().map(Self::Absolute),
        };
        let valid = amount.ok().filter(|amount| amount.validate().is_ok());
        valid.ok_or("expected a number above 0, or a percentage such as 5%")
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absolute(distance) => write!(f, "{distance}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// The option that asks for it.
impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label => write!(f, "the label"),
            Self::Threshold(threshold) => write!(f, "--threshold {}", threshold + 0.0),
            Self::Within(amount) => write!(f, "--within {amount}"),
            Self::Range(tolerance) => write!(f, "bounds --tolerance {tolerance}"),
        }
    }
}

impl Property {
    /// Whether it is the default, which stored records leave out.
    pub fn is_label(&self) -> bool {
        *self == Self::Label
    }

    /// Checks that it is about what the model predicts.
    pub fn validate(self, model: &Model) -> Result<(), Invalid> {
        match (self, model.is_regressor()) {
            (Self::Label, false) => Ok(()),
            (Self::Label, true) => Err(Invalid::Unsupported("the label of a regressor")),
            (_, false) => Err(Invalid::Unsupported("the output of a classifier")),
            (Self::Threshold(value), true) => Invalid::check_finite("the threshold", &[value]),
            (Self::Within(amount) | Self::Range(amount), true) => amount.validate(),
        }
    }

    /// The outputs that keep it, for a sample with this prediction. None if it is about no band.
    pub fn band(self, Output { low, high, .. }: Output) -> Option<Band> {
        let exactly = |limits| Band { inner: limits, outer: limits };
        match self {
            Self::Label | Self::Range(_) => None,
            Self::Threshold(limit) if low > limit => Some(exactly([limit, f64::INFINITY])),
            Self::Threshold(limit) if high < limit => Some(exactly([f64::NEG_INFINITY, limit])),
            Self::Threshold(_) => Some(Band::UNKNOWN),
            Self::Within(amount) => Some(amount.around(low, high)),
        }
    }

    /// Whether a regressor's prediction agrees with a label. None if the label is no target.
    pub fn is_correct(self, model: &Model, label: &str, prediction: f64) -> Option<bool> {
        match self {
            Self::Label | Self::Range(_) => None,
            Self::Threshold(limit) if model.classes().is_empty() => {
                Some((target(label)? > limit) == (prediction > limit))
            }
            Self::Threshold(limit) => Some((model.class_of(label)? == 0) == (prediction > limit)),
            Self::Within(amount) => target(label).map(|y| (prediction - y).abs() <= amount.of(y)),
        }
    }

    /// The outputs that agree with a label, where keeping the property does not show that all do.
    pub fn target_band(self, label: &str) -> Option<Band> {
        let Self::Within(amount) = self else { return None };
        target(label).map(|target| amount.around(target, target))
    }
}

fn target(label: &str) -> Option<f64> {
    label.parse().ok().filter(|target: &f64| target.is_finite())
}

impl Band {
    /// No output is certain to keep the property, or to break it.
    pub const UNKNOWN: Self = Self { inner: [0.0; 2], outer: [f64::NEG_INFINITY, f64::INFINITY] };

    /// At least how far inside the nearer limit the runtime's output is. It is negative only if the
    /// output is certain to break the property.
    pub fn margin_ceiling(&self, Output { low, high, .. }: Output) -> f64 {
        let margins =
            [high - self.outer[End::Lower as usize], self.outer[End::Upper as usize] - low];
        margins.into_iter().fold(f64::INFINITY, f64::min).next_up()
    }
}

#[test]
fn a_band_allows_for_the_rounding_of_its_prediction() {
    let output = |low: f64, high| Output { score: 0.0, value: low.midpoint(high), low, high };
    let band = |property: Property| property.band(output(-21.0, -19.0)).unwrap();
    let near = |found: [f64; 2], expected: [f64; 2]| {
        assert!((0..2).all(|end| (found[end] - expected[end]).abs() < 1e-12), "{found:?}");
    };
    let within = band(Property::Within("50 %".parse().unwrap()));
    near(within.inner, [-28.5, -11.5]);
    near(within.outer, [-31.5, -8.5]);
    assert!(within.margin_ceiling(output(-8.4, -8.0)) < 0.0);
    assert!(within.margin_ceiling(output(-8.6, -8.0)) > 0.0);
    assert_eq!(band(Property::Threshold(-20.0)), Band::UNKNOWN);
    assert_eq!(band(Property::Threshold(0.0)).inner, [f64::NEG_INFINITY, 0.0]);
    assert!(["0", "-1", "inf", "nan%", "%", "5%%"].iter().all(|t| t.parse::<Amount>().is_err()));
}
