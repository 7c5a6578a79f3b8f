//! Files that are no model that svmcert reads, named with a way out.

use memchr::memmem;

use crate::text::{Text, words};
use crate::{Cause, Error};

/// The bytes in which a format must show itself. XML may open with a licence.
const SNIFFED_BYTES: usize = 4096;

const EXPORT: &str = "if you trust it, convert it with \
    `python -m svmcert export model.joblib model.svmcert`";
const SWAPPED: &str = "give the trained model first, and the samples after --data";

fn other(what: &'static str, remedy: &'static str) -> Cause {
    Cause::OtherFormat { what, remedy }
}

/// Refuses a file that starts as a well-known format does.
pub(super) fn check(text: &mut Text<'_>) -> Result<(), Error> {
    let head = text.peek_bytes(SNIFFED_BYTES)?;
    if head.starts_with(b"PK\x03\x04") {
        // skops writes its schema after the arrays.
        return Err(match memmem::rfind(&text.bytes()?, b"schema.json") {
            Some(_) => other("a skops archive", EXPORT).into(),
            None => other("a zip archive", "unzip it, and give the model's own file").into(),
        });
    }
    recognise(head).map_or(Ok(()), |cause| Err(cause.into()))
}

fn recognise(head: &[u8]) -> Option<Cause> {
    let starts = |starts: &[&[u8]]| starts.iter().any(|start| head.starts_with(start));
    let has = |text: &[u8]| memmem::find(head, text).is_some();
    let is_markup = starts(&[b"<", b"%YAML"]);
    let first_key = head.strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    Some(if is_pickle(head) {
        Cause::Pickle(EXPORT)
    } else if starts(&[b"MATLAB ", b"# Created by Octave"]) {
        other(
            "a MATLAB or Octave file",
            "write the support vectors, their coefficients and the bias as a LIBSVM text model, \
             or retrain with svm-train or scikit-learn",
        )
    } else if starts(&[b"\xac\xed\x00"]) {
        other(
            "a serialised Java object, such as a Weka model",
            "Weka's LibSVM classifier saves a file that svmcert reads with -model FILE. \
             Otherwise retrain with svm-train or scikit-learn",
        )
    } else if starts(&[b"RDX2\n", b"RDX3\n", b"X\n\0"]) {
        other("a saved R object", "write an e1071 model with write.svm(model, 'model', 'scale')")
    } else if starts(&[b"SVM-light", b"SVM-multiclass", b"SVM-perf"]) {
        other(
            "an SVM-light model",
            "retrain with LIBSVM's svm-train, which reads the same data files",
        )
    } else if (is_markup && (has(b"opencv_") || has(b"opencv-")))
        || first_key.starts_with(b"\"opencv_")
    {
        other(
            "an OpenCV model",
            "retrain with svm-train or scikit-learn's SVC, which take the same kernel, C and gamma",
        )
    } else if is_markup && (has(b"<PMML") || has(b":PMML")) {
        other(
            "a PMML document",
            "convert the model that it was written from: scikit-learn's with svmcert.export, \
             and e1071's with write.svm",
        )
    } else if starts(&[b"\x93NUMPY", b"PAR1"]) {
        other("an array or a table of data, not a model", SWAPPED)
    } else if starts(&[b"version https://git-lfs"]) {
        other("a Git LFS pointer", "fetch the model with `git lfs pull`")
    } else {
        return None;
    })
}

/// gzip, bzip2, xz and zstd are undone by now. Only joblib writes models in the other ways.
fn is_pickle(head: &[u8]) -> bool {
    let is_zlib = matches!(head, [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..]);
    let (lzma, lz4, old_joblib) = (b"\x5d\0\0", b"\x04\x22\x4d\x18", b"ZF0x");
    // Protocols 0 and 1 have no mark, so these are an object, a dictionary and a list.
    let starts: [&[u8]; 9] =
        [b"\x80", lzma, lz4, old_joblib, b"ccopy_reg\n", b"(dp0", b"}q\0", b"(lp0", b"]q\0"];
    is_zlib || starts.iter().any(|start| head.starts_with(start))
}

/// Why a file with this first line is refused.
pub(super) fn unknown(line: &[u8]) -> Cause {
    let is_entry = |word: &[u8]| word[0].is_ascii_digit() && word.contains(&b':');
    if line.contains(&0) || str::from_utf8(line).is_err() {
        other(
            "a binary file of an unknown kind",
            "give a LIBSVM, LIBLINEAR, ONNX, SAVer or svmcert model",
        )
    } else if words(line).skip(1).any(is_entry) {
        other("LIBSVM data, not a model", SWAPPED)
    } else if line.iter().any(|byte| b",;\t".contains(byte)) && !line.starts_with(b"<") {
        other("a table of data, not a model", SWAPPED)
    } else {
        let formats = "a LIBSVM, LIBLINEAR, ONNX, SAVer or svmcert model";
        Cause::expected(formats, words(line).next().unwrap_or_default())
    }
}
