//! Reads the matrices that `npy` and `npz` write, a row at a time. A file may be hostile, so only
//! their exact layouts are taken, and no more is read than the rows that are asked for.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, RECOMMENDED_BUFFER_SIZE, ZipArchive};
use svmcert_common::{Dataset, SparsePoint, StoredPoint};

use crate::certificates::open_plain;

const ARRAYS: [&str; 5] = ["format.npy", "shape.npy", "indptr.npy", "indices.npy", "data.npy"];

type Array = BufReader<Box<dyn Read + Send>>;

pub(crate) struct MatrixReader {
    rows_left: u64,
    columns: usize,
    values: Array,
    sparse: Option<SparseIndex>,
}

struct SparseIndex {
    /// Where each row ends among the entries, and where the last one read did.
    ends: Array,
    end: u64,
    indices: Array,
}

fn wrong() -> io::Error {
    io::Error::other("not the matrix that this run wrote")
}

fn bytes<const N: usize>(array: &mut Array) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    array.read_exact(&mut bytes).map(|()| bytes)
}

/// Reads the header of an array of `element`, and returns its shape.
fn header(array: &mut Array, element: &str) -> io::Result<Vec<u64>> {
    let [0x93, b'N', b'U', b'M', b'P', b'Y', 1, 0, low, high] = bytes(array)? else {
        return Err(wrong());
    };
    let mut text = String::new();
    array.take(u16::from_le_bytes([low, high]).into()).read_to_string(&mut text)?;
    text.retain(|character| !character.is_ascii_whitespace());
    let start = format!("{{'descr':'{element}','fortran_order':False,'shape':(");
    let (shape, rest) =
        text.strip_prefix(&start).and_then(|rest| rest.split_once(')')).ok_or_else(wrong)?;
    let axes: Result<_, _> = shape.split_terminator(',').map(str::parse).collect();
    axes.ok().filter(|_| matches!(rest, "}" | ",}")).ok_or_else(wrong)
}

/// The archive's [`ARRAYS`], each with a file handle of its own.
fn unzip(path: &Path) -> io::Result<[Array; 5]> {
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let zip = ZipArchive::from_file(open_plain(path)?, &mut buffer).map_err(io::Error::other)?;
    let (mut entries, mut arrays) = (zip.entries(&mut buffer), ARRAYS.map(|_| None));
    while let Some(entry) = entries.next_entry().map_err(io::Error::other)? {
        let at = ARRAYS.iter().position(|name| name.as_bytes() == entry.file_path().as_ref());
        let at = at.filter(|&at| arrays[at].is_none()).ok_or_else(wrong)?;
        let found = zip.get_entry(entry.wayfinder()).map_err(io::Error::other)?;
        let ((start, end), mut file) = (found.compressed_data_range(), open_plain(path)?);
        file.seek(SeekFrom::Start(start))?;
        let stored = file.take(end.saturating_sub(start));
        arrays[at] = Some(BufReader::new(match entry.compression_method() {
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)) as _,
            CompressionMethod::STORE => Box::new(stored) as Box<dyn Read + Send>,
            _ => return Err(wrong()),
        }));
    }
    Vec::from_iter(arrays.into_iter().flatten()).try_into().map_err(|_| wrong())
}

impl MatrixReader {
    /// Opens a matrix of points like those of `data`.
    pub fn open(path: &Path, data: &Dataset) -> io::Result<Self> {
        let (shape, values, sparse) = if data.is_sparse() {
            let [mut format, mut shape, mut ends, mut indices, mut values] = unzip(path)?;
            header(&mut format, "|S3")?;
            header(&mut shape, "<i8")?;
            header(&mut ends, "<i8")?;
            if header(&mut indices, "<i4")? != header(&mut values, "<f8")?
                || bytes(&mut format)? != *b"csr"
                || bytes(&mut ends)? != [0; 8]
            {
                return Err(wrong());
            }
            let shape = [bytes(&mut shape)?, bytes(&mut shape)?].map(u64::from_le_bytes);
            (shape.into(), values, Some(SparseIndex { ends, end: 0, indices }))
        } else {
            let mut values: Array = BufReader::new(Box::new(open_plain(path)?));
            (header(&mut values, "<f8")?, values, None)
        };
        match shape[..] {
            [rows_left, columns] if columns == data.features() as u64 => {
                Ok(Self { rows_left, columns: data.features(), values, sparse })
            }
            _ => Err(wrong()),
        }
    }

    pub fn rows_left(&self) -> u64 {
        self.rows_left
    }

    pub fn row(&mut self) -> io::Result<StoredPoint> {
        self.rows_left = self.rows_left.checked_sub(1).ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut values = |count| {
            let mut bytes = vec![[0; 8]; count];
            self.values.read_exact(bytes.as_flattened_mut())?;
            Ok::<_, io::Error>(bytes.into_iter().map(f64::from_le_bytes).collect())
        };
        let Some(SparseIndex { ends, end, indices }) = &mut self.sparse else {
            return values(self.columns).map(StoredPoint::Dense);
        };
        let start = std::mem::replace(end, u64::from_le_bytes(bytes(ends)?));
        let count = end.checked_sub(start).filter(|&count| count <= self.columns as u64);
        let (count, mut next) = (count.ok_or_else(wrong)? as u32, 0);
        let entry = |position| {
            let column = u32::from_le_bytes(bytes(indices)?);
            let zeros = column.checked_sub(next).ok_or_else(wrong)?;
            next = column.checked_add(1).ok_or_else(wrong)?;
            Ok([zeros, position])
        };
        let entries = (0..count).map(entry).collect::<io::Result<_>>()?;
        let point = SparsePoint::new(self.columns, values(count as usize)?, entries);
        Ok(StoredPoint::Sparse(point.map_err(|_| wrong())?.into()))
    }
}
