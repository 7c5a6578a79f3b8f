//! Numbers as model and sparse files write them.

use crate::Cause;

/// A correctly rounded number, which may be infinite or NaN.
pub(crate) fn any(word: &[u8]) -> Option<f64> {
    fast_float2::parse(word).ok()
}

pub(crate) fn finite(word: &[u8]) -> Result<f64, Cause> {
    any(word)
        .filter(|value| value.is_finite())
        .ok_or_else(|| Cause::expected("a finite number", word))
}

/// A whole number that is not negative, however it is spelled: SAVer writes a degree as `3.0`.
pub(crate) fn whole(word: &[u8], expected: &'static str) -> Result<usize, Cause> {
    let value = any(word).filter(|value| *value >= 0.0 && value.fract() == 0.0);
    value.map(|value| value as usize).ok_or_else(|| Cause::expected(expected, word))
}

/// A polynomial's degree. The kernel checks its limit.
pub(crate) fn degree(word: &[u8]) -> Result<u32, Cause> {
    Ok(whole(word, "a whole number as the degree")?.try_into().unwrap_or(u32::MAX))
}

/// Whether a cell is a number under either mark, finite or not.
pub(crate) fn is_number(cell: &[u8]) -> bool {
    with_either_mark(cell).is_some()
}

/// A cell's number, with a decimal point or a decimal comma.
pub(crate) fn with_either_mark(cell: &[u8]) -> Option<f64> {
    let Some(comma) = cell.iter().position(|&byte| byte == b',') else { return any(cell) };
    let mut with_point = cell.to_vec();
    with_point[comma] = b'.';
    any(&with_point).filter(|_| cell.get(comma + 1).is_some_and(u8::is_ascii_digit))
}

/// For serde, since JSON has no infinite numbers.
pub(crate) mod interval_as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    type Interval = Option<[f64; 2]>;

    pub fn serialize<S: Serializer>(interval: &Interval, to: S) -> Result<S::Ok, S::Error> {
        interval.map(|ends| ends.map(|end| format!("{end:?}"))).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Interval, D::Error> {
        let Some(ends) = Option::<[String; 2]>::deserialize(from)? else { return Ok(None) };
        let [low, high] = ends.map(|end| end.parse().map_err(D::Error::custom));
        Ok(Some([low?, high?]))
    }
}
