//! A NumPy matrix of float64, written a row at a time.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use npyz::{AutoSerialize, WriteOptions, WriterBuilder};
use svmcert_store::StoreError;
use svmcert_store::atomic::{Draft, Readers};

#[derive(Debug)]
pub(crate) struct NpyFile {
    draft: Draft,
    writer: BufWriter<File>,
    /// The rows so far, and the columns.
    shape: [u64; 2],
}

impl NpyFile {
    pub fn create(folder: &Path, name: &str, columns: usize) -> Result<Self, StoreError> {
        let (draft, file) = Draft::create(folder.join(name), Readers::Anyone)?;
        let writer = BufWriter::with_capacity(1 << 18, file);
        let mut matrix = Self { draft, writer, shape: [0, columns as u64] };
        matrix.write_header().map_err(StoreError::io(&matrix.draft.destination))?;
        Ok(matrix)
    }

    /// Appends a row in one write, and returns its number.
    pub fn push(&mut self, row: &[f64]) -> Result<u64, StoreError> {
        let bytes: Vec<[u8; 8]> = row.iter().map(|value| value.to_ne_bytes()).collect();
        self.writer
            .write_all(bytes.as_flattened())
            .map_err(StoreError::io(&self.draft.destination))?;
        self.shape[0] += 1;
        Ok(self.shape[0] - 1)
    }

    pub fn finish(mut self) -> Result<Draft, StoreError> {
        self.write_header().map_err(StoreError::io(&self.draft.destination))?;
        Ok(self.draft)
    }

    /// Every matrix's header is padded to 128 bytes, so the last can overwrite the first.
    fn write_header(&mut self) -> io::Result<()> {
        self.writer.rewind()?;
        let options = WriteOptions::new_header_only().dtype(f64::default_dtype());
        options.shape(&self.shape).writer(&mut self.writer).write_header_only()?.flush()
    }
}
