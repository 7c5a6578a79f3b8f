//! A reader for each model format, and the choice among them.

mod header;
mod liblinear;
mod libsvm;
pub(crate) mod native;
mod onnx;
mod saver;
pub(crate) mod scale;
mod scores;

use crate::raw_model::RawModel;
use crate::text::{Text, split_word};
use crate::{Cause, Error};

/// Reads a model in any format, which its first bytes identify.
pub(crate) fn read(text: &mut Text<'_>) -> Result<RawModel, Error> {
    match text.head()? {
        head if head.starts_with(onnx::MAGIC) => return onnx::read(&text.bytes()?),
        [0x80, ..] => {
            return Err(Cause::Pickle("export the model with svmcert.export or skl2onnx").into());
        }
        _ => {}
    }
    let (number, line) = *text.peek(1)?.first().ok_or(Cause::expected("a model", b""))?;
    let formats = "a LIBSVM, LIBLINEAR, ONNX, SAVer or svmcert model";
    match split_word(line).0 {
        [b'{', ..] => native::read::read(text),
        b"ovo" => saver::read(text),
        b"ovr" | b"binary" => Err(Cause::Unsupported("a SAVer model that is not `ovo`").at(number)),
        b"solver_type" => liblinear::read(text),
        word if libsvm::FIELDS.iter().any(|field| field.as_bytes() == word) => libsvm::read(text),
        word => Err(Cause::expected(formats, word).at(number)),
    }
}
