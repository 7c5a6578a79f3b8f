//! NumPy's zip archives, which hold the samples and perhaps their labels.

use std::io::{self, Read};

use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};

use super::element::Decoder;
use super::npy;
use super::values::{Array, ArrayHeader, MAX_HEADER_BYTES};
use crate::error::quote;
use crate::limits::{MAX_ARRAYS, MAX_DECOMPRESSED_BYTES};
use crate::requirements::is_label_heading;
use crate::samples::RawData;
use crate::text::{Text, to_string};
use crate::{Cause, Error, ReadOptions};

pub const MAGIC: &[u8] = b"PK\x03\x04";

struct NpzFile<'a> {
    zip: ZipSliceArchive<&'a [u8]>,
    /// Without `.npy`.
    names: Vec<String>,
    /// One for each name.
    entries: Vec<(ZipArchiveEntryWayfinder, CompressionMethod)>,
}

pub fn read(bytes: &[u8], options: &ReadOptions) -> Result<RawData, Error> {
    let archive = NpzFile::open(bytes).map_err(io::Error::other)?;
    Cause::limit("arrays", archive.names.len(), MAX_ARRAYS)?;
    let has = |wanted: &str| archive.names.iter().any(|name| name == wanted);
    if archive.names.is_empty() {
        return Err(
            Cause::SaveAs("a zip archive with no .npy file, such as an Excel workbook,").into()
        );
    }
    if has("format") && has("shape") && has("data") {
        return Err(Cause::Unsupported(
            "a SciPy sparse matrix, unless dump_svmlight_file saves it,",
        )
        .into());
    }
    let names =
        if options.arrays.is_empty() { archive.choose(options)? } else { options.arrays.clone() };
    if names.len() > 2 {
        return Err(archive.ambiguity().into());
    }
    let mut data = Array::new(&mut archive.file(&names[0])?, npy::header)?.samples(options)?;
    if let Some(name) = names.get(1) {
        Array::new(&mut archive.file(name)?, npy::header)?.label(&mut data.samples)?;
    }
    Ok(data)
}

impl<'a> NpzFile<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self, rawzip::Error> {
        let (zip, mut names, mut entries) =
            (ZipArchive::from_slice(bytes)?, Vec::new(), Vec::new());
        let mut directory = zip.entries();
        while let Some(entry) = directory.next_entry()? {
            if let Some(name) = entry.file_path().as_ref().strip_suffix(b".npy") {
                names.push(to_string(name));
                entries.push((entry.wayfinder(), entry.compression_method()));
            }
        }
        Ok(Self { zip, names, entries })
    }

    /// An array's file.
    fn file(&self, name: &str) -> Result<Text<'_>, Cause> {
        let position = self.names.iter().position(|known| known == name);
        let (place, method) = self.entries[position.ok_or_else(|| self.ambiguity())?];
        if place.uncompressed_size_hint() >= MAX_DECOMPRESSED_BYTES {
            return Err(Cause::TooLong { what: "an array", limit: MAX_DECOMPRESSED_BYTES });
        }
        let entry = self.zip.get_entry(place).map_err(io::Error::other)?;
        let contents: Box<dyn Read + Send> = match method {
            CompressionMethod::STORE => Box::new(entry.data()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            _ => return Err(Cause::Unsupported("a zip compression other than deflate")),
        };
        Ok(Text::new(entry.verifying_reader(contents), MAX_DECOMPRESSED_BYTES))
    }

    /// The only matrix, and the only list that is as long and is named like labels.
    fn choose(&self, options: &ReadOptions) -> Result<Vec<String>, Error> {
        let (mut matrices, mut lists) = (Vec::<(String, ArrayHeader)>::new(), Vec::new());
        let is_labels = |name: &str| {
            name == "arr_1"
                || name
                    .split('_')
                    .any(|word| word.eq_ignore_ascii_case("y") || is_label_heading(word))
        };
        for name in self.names.clone() {
            let header = npy::header(self.file(&name)?.peek_bytes(MAX_HEADER_BYTES)?);
            match header.and_then(|header| Decoder::new(&header.element).and(Ok(header))) {
                Ok(header)
                    if header.shape.len() > 1 && (header.width() > 1 || !is_labels(&name)) =>
                {
                    matrices.push((name, header));
                }
                Ok(header) => lists.push((name, header.rows())),
                Err(cause) if is_labels(&name) || self.names.len() <= 2 => return Err(cause.into()),
                Err(_) => {}
            }
        }
        let [(samples, header)] = &matrices[..] else { return Err(self.ambiguity().into()) };
        let has_other_labels = options.labels.is_some() || options.label_column.is_some();
        lists.retain(|(name, rows)| !has_other_labels && (*rows == header.rows() || name == "y"));
        let labels: Vec<_> =
            lists.iter().map(|list| &list.0).filter(|name| is_labels(name)).collect();
        match labels[..] {
            [] if lists.is_empty() => Ok(vec![samples.clone()]),
            [labels] => Ok(vec![samples.clone(), labels.clone()]),
            _ => Err(self.ambiguity().into()),
        }
    }

    fn ambiguity(&self) -> Cause {
        let names: Vec<_> = self.names.iter().take(12).map(|name| quote(name.as_bytes())).collect();
        Cause::Arrays(names.join(", "))
    }
}
