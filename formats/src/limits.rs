//! Sizes past which a file is refused, beside those of `svmcert_common::limits`.

/// Bytes in one line.
pub const MAX_LINE_BYTES: usize = 256 << 20;
/// Bytes that one compressed file may expand to.
pub const MAX_DECOMPRESSED_BYTES: u64 = 4 << 30;
/// Arrays in one `.npz`.
pub const MAX_ARRAYS: usize = 1_000;
/// ONNX nodes on one path from an input to the label.
pub const MAX_ONNX_DEPTH: usize = 128;
