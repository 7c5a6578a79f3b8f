//! MNIST's format: two zero bytes, a type, the number of axes, each axis's length, then the values.

use super::values::ArrayHeader;
use crate::Cause;

pub fn recognise(head: &[u8]) -> bool {
    matches!(head, [0, 0, 0x08..=0x0e, ..])
}

pub fn header(bytes: &[u8]) -> Result<ArrayHeader, Cause> {
    let wrong = || Cause::expected("an IDX header", bytes);
    let (&[_, _, code, axes], rest) = bytes.split_first_chunk().ok_or_else(wrong)?;
    let element = match code {
        0x08 => ">u1",
        0x09 => ">i1",
        0x0b => ">i2",
        0x0c => ">i4",
        0x0d => ">f4",
        0x0e => ">f8",
        _ => return Err(wrong()),
    };
    let element = element.parse().map_err(|_| wrong())?;
    let lengths = rest.as_chunks().0.get(..axes.into()).ok_or_else(wrong)?;
    let shape = lengths.iter().map(|&length| u32::from_be_bytes(length) as usize).collect();
    let start = 4 + 4 * lengths.len();
    Ok(ArrayHeader { element, shape, is_fortran: false, start })
}
