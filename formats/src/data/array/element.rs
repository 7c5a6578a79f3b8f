//! The types of an array's elements.

use crate::Cause;
use crate::text::to_string;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Unsigned,
    Signed,
    Float,
    /// Padded with zero bytes.
    Bytes,
    /// UTF-32, padded likewise.
    Unicode,
}

#[derive(Debug, Clone, Copy)]
pub struct Element {
    kind: Kind,
    /// In bytes.
    pub size: usize,
    is_big_endian: bool,
}

impl Element {
    /// Parses NumPy's name for a type, such as `<f8`.
    pub fn parse(name: &str) -> Result<Self, Cause> {
        let wrong =
            || Cause::expected("an array of booleans, integers, floats or text", name.as_bytes());
        let (kind, size) = name
            .strip_prefix(['<', '>', '|'])
            .and_then(|rest| rest.split_at_checked(1))
            .ok_or_else(wrong)?;
        let (kind, size) = match (kind, size.parse::<u16>().map(usize::from)) {
            ("O", _) => {
                return Err(Cause::Pickle("convert the array with astype(float) or astype(str)"));
            }
            ("b", Ok(1)) => (Kind::Unsigned, 1),
            ("u", Ok(size @ (1 | 2 | 4 | 8))) => (Kind::Unsigned, size),
            ("i", Ok(size @ (1 | 2 | 4 | 8))) => (Kind::Signed, size),
            ("f", Ok(size @ (2 | 4 | 8))) => (Kind::Float, size),
            ("S", Ok(size)) => (Kind::Bytes, size),
            ("U", Ok(length)) => (Kind::Unicode, 4 * length),
            _ => return Err(wrong()),
        };
        Ok(Self { kind, size, is_big_endian: name.starts_with('>') })
    }

    pub fn is_text(self) -> bool {
        matches!(self.kind, Kind::Bytes | Kind::Unicode)
    }

    #[inline]
    fn bits(self, bytes: &[u8]) -> u64 {
        let little = match *bytes {
            [a] => a.into(),
            [a, b] => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes.first_chunk().copied().map_or(0, u64::from_le_bytes),
        };
        if self.is_big_endian { little.swap_bytes() >> (64 - 8 * bytes.len()) } else { little }
    }

    /// The value of an element that is not text.
    #[inline]
    pub fn number(self, bytes: &[u8]) -> f64 {
        let (bits, unused) = (self.bits(bytes), 64 - 8 * self.size);
        match (self.kind, self.size) {
            (Kind::Float, 8) => f64::from_bits(bits),
            (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
            (Kind::Float, _) => half_precision(bits),
            (Kind::Signed, _) => ((bits << unused).cast_signed() >> unused) as f64,
            _ => bits as f64,
        }
    }

    /// An element as a label, unless it is missing.
    pub fn label(self, bytes: &[u8]) -> Option<String> {
        let character =
            |bytes| char::from_u32(self.bits(bytes) as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
        let text = match self.kind {
            Kind::Bytes => to_string(bytes),
            Kind::Unicode => bytes.chunks(4).map(character).collect(),
            _ => Some(self.number(bytes)).filter(|value| value.is_finite())?.to_string(),
        };
        Some(text.trim_end_matches('\0').to_owned()).filter(|text| !text.is_empty())
    }
}

/// An IEEE 754 binary16 number: a sign, 5 bits of exponent and 10 of fraction.
fn half_precision(bits: u64) -> f64 {
    let (exponent, fraction) = (bits >> 10 & 0x1f, bits & 0x3ff);
    let magnitude = match exponent {
        0 => fraction as f64,
        31 => {
            if fraction == 0 {
                f64::INFINITY
            } else {
                f64::NAN
            }
        }
        _ => ((0x400 | fraction) << (exponent - 1)) as f64,
    } / f64::from(1 << 24);
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}
