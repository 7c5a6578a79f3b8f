//! NumPy's format: a version, a header such as
//! `{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }`, then the values.

use npyz::{DType, NpyHeader, Order};

use super::values::{ArrayHeader, MAX_HEADER_BYTES};
use crate::Cause;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// With this many digits in all, the product of the axes cannot overflow.
const MAX_SHAPE_DIGITS: usize = 18;

/// Reads the header from the start of a file. npyz trusts its length and its axes, and takes
/// exponential time on nested brackets, so those are checked first.
pub fn header(bytes: &[u8]) -> Result<ArrayHeader, Cause> {
    let wrong = || Cause::expected("a .npy header", bytes);
    let (offset, length) = match bytes.strip_prefix(MAGIC) {
        Some(&[1, 0, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, 0, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err(wrong()),
    };
    let start = Cause::limit("bytes of header", length.saturating_add(offset), MAX_HEADER_BYTES)?;
    let text = str::from_utf8(bytes.get(offset..start).ok_or_else(wrong)?).map_err(|_| wrong())?;
    let [_, _, shape, _, _] = text.split(['{', '}', '(', ')', '[']).collect::<Vec<_>>()[..] else {
        return Err(if text.contains("[(") {
            Cause::Unsupported("an array of records")
        } else {
            wrong()
        });
    };
    Cause::limit(
        "digits in the shape",
        shape.matches(char::is_alphanumeric).count(),
        MAX_SHAPE_DIGITS,
    )?;
    // Python 2 wrote an axis as `3L`.
    let header = [&bytes[..offset], text.replace('L', " ").as_bytes()].concat();
    let header = NpyHeader::from_reader(&header[..]).map_err(|_| wrong())?;
    let DType::Plain(element) = header.dtype() else { return Err(wrong()) };
    let shape = header.shape().iter().map(|&axis| axis as usize).collect();
    Ok(ArrayHeader { element, shape, is_fortran: header.order() == Order::Fortran, start })
}
