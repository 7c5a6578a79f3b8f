//! `--noise`: how far each feature of the training rows may be off.

use std::str::FromStr;

use svmcert_common::{Change, Dataset, Field, Invalid, Region, Vary};

/// A feature whose standard deviation is this many times the median one's is likely in other units.
const OTHER_UNITS: f64 = 10.0;

/// The most that a training row may be off.
#[derive(Debug, Clone, PartialEq)]
pub enum Noise {
    /// The same amount in every feature.
    Amount(f64),
    /// This share of each feature's standard deviation.
    Share(f64),
    /// An amount or such a share in the features that are named, and none in the others.
    Named(Vary),
}

/// The noise as a size, times a unit for each feature.
pub(super) struct Resolved {
    pub size: f64,
    pub units: Option<Vec<f64>>,
    /// What follows the size in a sentence, unless that is in the file's own units.
    pub words: Option<String>,
    /// Whether one amount is applied to features of very different sizes.
    pub mixes_units: bool,
}

impl FromStr for Noise {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let expected = "expected a share such as 1%, a finite number above 0, or age=1,income=2%";
        let is_size = |size: f64| size.is_finite() && size > 0.0;
        if text.contains('=') {
            let vary: Vary = text.parse().map_err(|_| expected)?;
            let moves =
                |(_, own): &(_, Change)| matches!(own, Change::Share(_) | Change::Amount(_));
            return if vary.0.iter().all(moves) { Ok(Self::Named(vary)) } else { Err(expected) };
        }
        match text.parse() {
            Ok(Change::Amount(size)) if is_size(size) => Ok(Self::Amount(size)),
            Ok(Change::Share(size)) if is_size(size) => Ok(Self::Share(size)),
            _ => Err(expected),
        }
    }
}

impl Noise {
    /// `radii` multiplies each feature's noise.
    pub(super) fn resolve(
        &self,
        rows: &Dataset,
        name_of: impl Fn(usize) -> String,
        radii: Option<Vec<f64>>,
    ) -> Result<Resolved, Invalid> {
        let deviations = deviations(rows);
        let (size, mut units, mut words) = match self {
            Self::Amount(size) => (*size, None, Vec::new()),
            Self::Share(size) => {
                (*size, Some(deviations.clone()), vec!["each feature's standard deviation".into()])
            }
            Self::Named(vary) => {
                let fields: Vec<_> = (0..rows.features()).map(name_of).map(Field::number).collect();
                let region = Region::default().for_fields(&fields, Some(vary), &[])?;
                let mut units = region.scale.unwrap_or_else(|| vec![1.0; fields.len()]);
                for &feature in region.fields.iter().flat_map(|rules| &rules.shares) {
                    units[feature as usize] *= deviations[feature as usize];
                }
                (1.0, Some(units), vec![format!("({vary})")])
            }
        };
        if let Some(radii) = radii {
            let units = units.get_or_insert_with(|| vec![1.0; radii.len()]);
            units.iter_mut().zip(radii).for_each(|(unit, radius)| *unit *= radius);
            words.push("each feature's radius".to_owned());
        }
        let mut spreads: Vec<_> = deviations.into_iter().filter(|&own| own > 0.0).collect();
        spreads.sort_by(f64::total_cmp);
        let differ = |largest: &f64| *largest > OTHER_UNITS * spreads[(spreads.len() - 1) / 2];
        let mixes_units = units.is_none() && spreads.last().is_some_and(differ);
        let words = (!words.is_empty()).then(|| format!("× {}", words.join(" × ")));
        Ok(Resolved { size, units, words, mixes_units })
    }
}

/// Each feature's standard deviation, from the values that are stored and the count of zeros.
fn deviations(rows: &Dataset) -> Vec<f64> {
    let (points, count) = (rows.points(), rows.points().len() as f64);
    let entries = || points.iter().flat_map(|row| row.iter());
    let (mut means, mut zeros) = (vec![0.0; rows.features()], vec![count; rows.features()]);
    for (feature, value) in entries() {
        means[feature] += value / count;
        zeros[feature] -= 1.0;
    }
    let mut squares: Vec<f64> = means.iter().zip(zeros).map(|(mean, n)| n * mean * mean).collect();
    entries().for_each(|(feature, value)| squares[feature] += (value - means[feature]).powi(2));
    squares.into_iter().map(|sum| (sum / count).sqrt()).collect()
}
