//! Samples and labels in binary arrays: `.npy`, `.npz` and IDX.

mod element;
mod idx;
mod npy;
mod npz;
mod values;

use crate::samples::RawData;
use crate::text::Text;
use crate::{Error, ReadOptions};
use values::Array;

/// Reads the samples, if the file is in one of these formats.
pub(crate) fn read_data(
    text: &mut Text<'_>,
    options: &ReadOptions,
) -> Result<Option<RawData>, Error> {
    if text.head()?.starts_with(npz::MAGIC) {
        return Ok(Some(npz::read(&text.bytes()?, options)?));
    }
    read(text)?.map(|array| array.samples(options)).transpose()
}

/// Reads the header of the file's array, if it is `.npy` or IDX.
pub(crate) fn read<'t, 'a>(text: &'t mut Text<'a>) -> Result<Option<Array<'t, 'a>>, Error> {
    let parse = match text.head()? {
        head if head.starts_with(npy::MAGIC) => npy::header,
        head if head.starts_with(idx::MAGIC) => idx::header,
        _ => return Ok(None),
    };
    Array::new(text, parse).map(Some)
}
