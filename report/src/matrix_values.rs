//! A table's values as a run's matrix of points holds them.
//!
//! A missing value is NaN. A category is its own number if all of its field's are numbers, so that a
//! model on a matrix can be given the row. Otherwise it stays its position.

use std::borrow::Cow;

use svmcert_common::{Field, MISSING, StoredPoint};

/// Each feature whose categories are different numbers, and those numbers.
#[derive(Debug)]
pub(crate) struct MatrixValues(Vec<(usize, Vec<f64>)>);

impl MatrixValues {
    pub fn new(fields: &[Field]) -> Self {
        let numbers = |(feature, field): (usize, &Field)| {
            let number = |name: &String| name.parse().ok().filter(|own: &f64| own.is_finite());
            let numbers: Vec<f64> = field.categories.iter().map(number).collect::<Option<_>>()?;
            let mut sorted = numbers.clone();
            sorted.sort_by(f64::total_cmp);
            (field.is_categorical() && sorted.is_sorted_by(|a, b| a < b))
                .then_some((feature, numbers))
        };
        Self(fields.iter().enumerate().filter_map(numbers).collect())
    }

    /// The row for a point.
    pub fn row<'a>(&self, point: &'a StoredPoint) -> Cow<'a, StoredPoint> {
        let gap = |value| (value == MISSING).then_some(f64::NAN);
        let number = |numbers: &[f64], code| numbers.get(code as usize).copied();
        self.convert(point, gap, number).map_or(Cow::Borrowed(point), Cow::Owned)
    }

    /// The point that a row stands for. A number that is no category becomes a code that none has.
    pub fn point(&self, row: StoredPoint) -> StoredPoint {
        let gap = |value: f64| value.is_nan().then_some(MISSING);
        let code =
            |numbers: &[f64], value| Some(numbers.iter().position(|&own| own == value)? as f64);
        self.convert(&row, gap, code).unwrap_or(row)
    }

    /// None if nothing would change.
    fn convert(
        &self,
        point: &StoredPoint,
        gap: impl Fn(f64) -> Option<f64>,
        category: impl Fn(&[f64], f64) -> Option<f64>,
    ) -> Option<StoredPoint> {
        let mut has_gaps = false;
        point.for_each_entry(|_, value| has_gaps |= gap(value).is_some());
        if !has_gaps && self.0.is_empty() {
            return None;
        }
        let mut values = point.to_dense().into_owned();
        for (feature, numbers) in &self.0 {
            if let Some(value) = values.get_mut(*feature).filter(|value| gap(**value).is_none()) {
                *value = category(numbers, *value).unwrap_or(-1.0);
            }
        }
        values.iter_mut().for_each(|value| *value = gap(*value).unwrap_or(*value));
        Some(StoredPoint::Dense(values))
    }
}
