//! Samples and labels in binary arrays: `.npy`, `.npz` and IDX.

mod element;
mod idx;
mod npy;
pub(super) mod npz;
mod values;

use crate::Error;
use crate::text::Text;
use values::Array;

/// Reads the header of the file's array, if it is `.npy` or IDX.
pub(crate) fn read<'t, 'a>(text: &'t mut Text<'a>) -> Result<Option<Array<'t, 'a>>, Error> {
    let parse = match text.head()? {
        head if head.starts_with(npy::MAGIC) => npy::header,
        head if idx::recognise(head) => idx::header,
        _ => return Ok(None),
    };
    Array::new(text, parse).map(Some)
}
