//! Sizes past which a file is refused, beside those of `svmcert_common::limits`.

/// Bytes in one line.
pub const MAX_LINE_BYTES: usize = 256 << 20;
/// Bytes in a table's row that has line breaks within its cells.
pub const MAX_QUOTED_BYTES: usize = 4 << 20;
/// Lines in one file, blank ones included. A file that ends its lines twice has two for each sample.
pub const MAX_LINES: usize = 2 * svmcert_common::limits::MAX_SAMPLES + 1000;
/// Blank lines in a row. A spreadsheet can end with a million.
pub const MAX_BLANK_LINES: usize = 4_000_000;
/// Bytes in a file that has to be held whole: a zip archive, a Parquet file or an ONNX graph.
pub const MAX_HELD_BYTES: usize = 4 << 30;
/// Bytes that one compressed file may expand to.
pub const MAX_DECOMPRESSED_BYTES: u64 = 4 << 30;
/// Cells in one Parquet file, which takes a few bytes for a run of any length.
pub const MAX_PARQUET_CELLS: usize = 1 << 29;
/// Arrays in one `.npz`.
pub const MAX_ARRAYS: usize = 1_000;
/// ONNX nodes on one path from an input to the label.
pub const MAX_ONNX_DEPTH: usize = 128;
