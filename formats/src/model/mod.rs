//! A reader for each model format, and the choice among them.

mod foreign;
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
    if text.head()?.starts_with(onnx::MAGIC) {
        return onnx::read(&text.bytes()?);
    }
    foreign::check(text)?;
    // PLSSVM opens a model with a comment.
    while text.peek(1)?.first().is_some_and(|(_, line)| line.starts_with(b"#")) {
        text.next_line()?;
    }
    let (number, line) = *text.peek(1)?.first().ok_or(Cause::expected("a model", b""))?;
    match split_word(line).0 {
        [b'{', ..] => native::read::read(text),
        b"ovo" => saver::read(text),
        b"ovr" | b"binary" => Err(Cause::Unsupported("a SAVer model that is not `ovo`").at(number)),
        b"solver_type" => liblinear::read(text),
        word if libsvm::FIELDS.iter().any(|field| field.as_bytes() == word) => libsvm::read(text),
        _ => Err(foreign::unknown(line).at(number)),
    }
}
