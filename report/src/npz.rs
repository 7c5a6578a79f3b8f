//! A sparse matrix of float64 as `scipy.sparse.save_npz` lays it out, written a row at a time.
//!
//! An array's header holds its length, which is known only at the end. So each array is compressed
//! into a temporary file, and later copied behind its header: deflate's blocks can be joined.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use flate2::write::DeflateEncoder;
use flate2::{Compression, CrcWriter};
use npyz::{DType, WriteOptions, WriterBuilder};
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchiveWriter};
use svmcert_common::StoredPoint;
use svmcert_store::StoreError;
use svmcert_store::atomic::{Draft, Readers};

#[derive(Debug)]
pub(crate) struct NpzFile {
    draft: Draft,
    file: File,
    columns: u64,
    /// Where each row starts among the entries, and where the last one ends.
    starts: Vec<u64>,
    indices: CompressedArray,
    values: CompressedArray,
}

/// The elements of one array.
#[derive(Debug)]
struct CompressedArray(CrcWriter<DeflateEncoder<File>>);

impl CompressedArray {
    fn with(folder: &Path, bytes: &[u8]) -> io::Result<Self> {
        let encoder = DeflateEncoder::new(tempfile::tempfile_in(folder)?, Compression::new(2));
        let mut array = Self(CrcWriter::new(encoder));
        array.0.write_all(bytes).map(|()| array)
    }

    fn add_to(
        self,
        archive: &mut ZipArchiveWriter<impl Write>,
        (name, element, shape): (&str, &str, &[u64]),
    ) -> io::Result<()> {
        let element = DType::new_scalar(element.parse().map_err(io::Error::other)?);
        let mut header = Vec::new();
        let options = WriteOptions::new_header_only().dtype(element);
        options.shape(shape).writer(&mut header).write_header_only()?;
        let mut start = DeflateEncoder::new(Vec::new(), Compression::none());
        start.write_all(&header)?;

        let mut crc = flate2::Crc::new();
        crc.update(&header);
        crc.combine(self.0.crc());
        let mut encoder = self.0.into_inner();
        encoder.try_finish()?;
        let length = header.len() as u64 + encoder.total_in();
        let mut rest = encoder.finish()?;
        rest.rewind()?;

        let entry = archive.new_file(name).compression_method(CompressionMethod::DEFLATE);
        let (mut entry, _) = entry.start().map_err(io::Error::other)?;
        entry.write_all(&start.flush_finish()?)?;
        io::copy(&mut rest, &mut entry)?;
        entry.finish(DataDescriptorOutput::new(crc.sum(), length)).map_err(io::Error::other)?;
        Ok(())
    }
}

impl NpzFile {
    pub fn create(folder: &Path, name: &str, columns: usize) -> Result<Self, StoreError> {
        let (draft, file) = Draft::create(folder.join(name), Readers::Anyone)?;
        let array = || CompressedArray::with(folder, &[]).map_err(StoreError::io(folder));
        let (indices, values) = (array()?, array()?);
        Ok(Self { draft, file, columns: columns as u64, starts: vec![0], indices, values })
    }

    /// Appends a row, and returns its number.
    pub fn push(&mut self, row: &StoredPoint) -> Result<u64, StoreError> {
        let (mut indices, mut values) = (Vec::new(), Vec::new());
        row.for_each_entry(|column, value| {
            indices.push((column as i32).to_le_bytes());
            values.push(value.to_le_bytes());
        });
        (self.indices.0.write_all(indices.as_flattened()))
            .and_then(|()| self.values.0.write_all(values.as_flattened()))
            .map_err(StoreError::io(&self.draft.destination))?;
        let number = self.starts.len() - 1;
        self.starts.push(self.starts[number] + values.len() as u64);
        Ok(number as u64)
    }

    pub fn finish(self) -> Result<Draft, StoreError> {
        let Self { draft, file, columns, starts, indices, values } = self;
        let (rows, folder) = (starts.len() - 1, draft.destination.with_file_name("."));
        let integers = |values: &[u64]| {
            let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
            CompressedArray::with(&folder, &bytes)
        };
        let write = || {
            let mut zip = ZipArchiveWriter::new(BufWriter::new(file));
            CompressedArray::with(&folder, b"csr")?.add_to(&mut zip, ("format.npy", "|S3", &[]))?;
            integers(&[rows as u64, columns])?.add_to(&mut zip, ("shape.npy", "<i8", &[2]))?;
            integers(&starts)?.add_to(&mut zip, ("indptr.npy", "<i8", &[rows as u64 + 1]))?;
            indices.add_to(&mut zip, ("indices.npy", "<i4", &[starts[rows]]))?;
            values.add_to(&mut zip, ("data.npy", "<f8", &[starts[rows]]))?;
            zip.finish().map_err(io::Error::other)?.flush()
        };
        write().map_err(StoreError::io(&draft.destination))?;
        Ok(draft)
    }
}
