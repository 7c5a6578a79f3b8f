//! Files that are no data that svmcert reads, named with a way out.

use crate::text::Text;
use crate::zip::Archive;
use crate::{Cause, Error};

/// The bytes in which a format must show itself.
const SNIFFED_BYTES: usize = 1024;
const AS_CSV: &str = "save the table as CSV or Parquet";
const SWAPPED: &str = "give the model first, and the samples after --data";

/// What files start with, what they are, and the way out.
const FORMATS: [(&[&[u8]], &str, &str); 17] = [
    (
        &[b"MATLAB 5", b"MATLAB 7", b"# Created by Octave", b"Octave-1-"],
        "a MATLAB or Octave file",
        "write the samples with writematrix(X, 'data.csv'), or csvwrite in Octave",
    ),
    (&[b"\x89HDF"], "an HDF5 file", "save the samples with numpy.save, or as CSV or Parquet"),
    (&[b"CDF\x01", b"CDF\x02"], "a NetCDF file", "save the samples with numpy.save, or as CSV"),
    (&[b"ARROW1", b"FEA1", b"\xff\xff\xff\xff"], "a Feather or Arrow file", AS_CSV),
    (&[b"Obj\x01", b"ORC\n", b"ORC\0"], "an Avro or ORC file", AS_CSV),
    (&[b"PARE\x15", b"PARE\0"], "an encrypted Parquet file", "save it without encryption"),
    (&[b"RDX2\n", b"RDX3\n", b"X\n\0"], "a saved R object", "write the table with write.csv"),
    (&[b"$FL2@", b"$FL3@"], "an SPSS file", AS_CSV),
    (&[b"<stata_dta>", b"\x72\x02\x01\0", b"\x73\x02\x01\0"], "a Stata file", AS_CSV),
    (&[b"\0\0\0\0\0\0\0\0\0\0\0\0\xc2\xea\x81\x60", b"HEADER RECORD*"], "a SAS file", AS_CSV),
    (&[b"SQLite format 3\0"], "an SQLite database", "export the table as CSV"),
    (
        &[b"\xd0\xcf\x11\xe0"],
        "an Excel workbook that is .xls or has a password",
        "save it as .xlsx with no password, or as CSV",
    ),
    (&[b"7z\xbc\xaf", b"Rar!\x1a", b"\x04\x22\x4d\x18"], "a 7z, RAR or LZ4 archive", "unpack it"),
    (
        &[b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"],
        "an image",
        "stack the images in one array, and save that with numpy.save",
    ),
    (&[b"%PDF-"], "a PDF document", AS_CSV),
    (&[b"version https://git-lfs"], "a Git LFS pointer", "fetch the data with `git lfs pull`"),
    (&[b"svm_type ", b"solver_type ", b"ovo ", b"{\"format\":\"svmcert"], "a model", SWAPPED),
];

fn other(what: &'static str, remedy: &'static str) -> Cause {
    Cause::OtherFormat { what, remedy }
}

/// Refuses a file that starts as a well-known format does.
pub(super) fn check(text: &mut Text<'_>) -> Result<(), Error> {
    let head = text.peek_bytes(SNIFFED_BYTES)?;
    let known = FORMATS.iter().find(|format| format.0.iter().any(|start| head.starts_with(start)));
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace()).copied();
    let cause = match (known, [marks.next(), marks.next()].map(Option::unwrap_or_default)) {
        (Some(&(_, what, remedy)), _) => other(what, remedy),
        (_, [0x80, _]) => Cause::Pickle("save the samples as CSV, Parquet or .npy"),
        (_, [b'{', b'"'] | [b'[', b'{' | b'[']) => {
            other("JSON", "convert it with pandas.read_json(...).to_csv(...)")
        }
        (_, [b'<', b'?' | b'!']) => other("XML or a web page", AS_CSV),
        _ if head.starts_with(b"<html") => other("a web page", AS_CSV),
        _ if head.get(257..262) == Some(b"ustar") => other("a tar archive", "unpack it"),
        _ => return Ok(()),
    };
    Err(cause.into())
}

/// Refuses a file that is not text, once no binary format is left that it could have.
pub(super) fn check_text(text: &mut Text<'_>) -> Result<(), Error> {
    let head = text.peek_bytes(SNIFFED_BYTES)?;
    let head = &head[..head.len().min(SNIFFED_BYTES)];
    let controls = head.iter().filter(|&&byte| byte < b'\t' || (0x0e..0x1a).contains(&byte));
    let is_wide = |pair: &[u8]| (pair[0] == 0) != (pair[1] == 0);
    let cause = if 50 * controls.count() <= head.len() {
        return Ok(());
    } else if head.chunks_exact(2).all(is_wide) {
        other("UTF-16 with no byte-order mark", "save it as UTF-8")
    } else if head.starts_with(b"\x08") {
        other("a binary file, perhaps an ONNX model", SWAPPED)
    } else {
        other("a binary file of an unknown kind", "save the samples as CSV, Parquet or .npy")
    };
    Err(cause.into())
}

/// Why a zip archive is refused that is no workbook, and has no arrays.
pub(super) fn archive(archive: &Archive<'_>) -> Cause {
    let has = |end| archive.has(end);
    if has("workbook.bin") || has("content.xml") || has(".iwa") {
        other("an .xlsb, OpenDocument or Numbers spreadsheet", "save it as .xlsx or CSV")
    } else if has("data.pkl") {
        Cause::Pickle("save PyTorch's tensor with numpy.save(path, tensor.numpy())")
    } else {
        other("a zip archive of several files", "unzip it, and give the samples' own file")
    }
}
