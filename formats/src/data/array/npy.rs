//! NumPy's format: a version, a header such as
//! `{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }`, then the values.

use super::element::Element;
use super::values::{Array, ArrayHeader};
use crate::Cause;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a header of more than 10,000 bytes.
pub const MAX_HEADER_BYTES: usize = 1 << 16;

pub fn read(bytes: Vec<u8>) -> Result<Array, Cause> {
    Array::new(header(&bytes)?, bytes)
}

/// Reads the header from the start of a file.
pub fn header(bytes: &[u8]) -> Result<ArrayHeader, Cause> {
    let wrong = || Cause::expected("a .npy header", bytes);
    let (offset, length) = match bytes.strip_prefix(MAGIC) {
        Some(&[1, 0, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, 0, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err(wrong()),
    };
    let start = Cause::limit("bytes of header", length.saturating_add(offset), MAX_HEADER_BYTES)?;
    let text =
        String::from_utf8_lossy(bytes.get(offset..start).ok_or_else(wrong)?).replace(' ', "");
    // What stands between a key with the opening of its value, and the closing.
    let between = |opening: &str, closing: &[char]| {
        text.split_once(opening).and_then(|(_, rest)| rest.split(closing).next()).ok_or_else(wrong)
    };
    if text.contains("'descr':[") {
        return Err(Cause::Unsupported("an array of records"));
    }
    let element = Element::parse(between("'descr':'", &['\''])?)?;
    let is_fortran =
        between("'fortran_order':", &[',', '}'])?.to_lowercase().parse().map_err(|_| wrong())?;
    let axes = between("'shape':(", &[')'])?.split_terminator(',');
    let shape = axes.map(|axis| axis.trim_end_matches('L').parse().map_err(|_| wrong()));
    Ok(ArrayHeader { element, shape: shape.collect::<Result<_, _>>()?, is_fortran, start })
}
