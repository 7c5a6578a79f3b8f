//! Zip archives: of one file, of NumPy's arrays, or of a workbook's parts.

use std::io::{self, Read};

use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};

use crate::Cause;
use crate::limits::MAX_DECOMPRESSED_BYTES;
use crate::text::to_string;

pub(crate) const MAGIC: &[u8] = b"PK\x03\x04";

pub(crate) struct Archive<'a> {
    zip: ZipSliceArchive<&'a [u8]>,
    /// Without folders, and what macOS adds.
    pub members: Vec<Member>,
}

pub(crate) struct Member {
    pub name: String,
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    is_encrypted: bool,
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Cause> {
        let list = || {
            let (zip, mut members) = (ZipArchive::from_slice(bytes)?, Vec::new());
            let mut directory = zip.entries();
            while let Some(entry) = directory.next_entry()? {
                let name = to_string(entry.file_path().as_ref());
                if !(entry.is_dir() || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store"))
                {
                    let (place, method) = (entry.wayfinder(), entry.compression_method());
                    let is_encrypted = entry.flags().is_encrypted();
                    members.push(Member { name, place, method, is_encrypted });
                }
            }
            Ok(Self { zip, members })
        };
        list().map_err(|error: rawzip::Error| Cause::damaged("zip archive", &error))
    }

    /// Whether any member's name has this ending.
    pub fn has(&self, end: &str) -> bool {
        self.members.iter().any(|member| member.name.ends_with(end))
    }

    /// A member's contents, which are checked against their size and checksum as they are read.
    pub fn read(&self, member: &Member) -> Result<impl Read + Send + use<'_, 'a>, Cause> {
        if member.place.uncompressed_size_hint() >= MAX_DECOMPRESSED_BYTES {
            let (what, limit) = ("a file in the archive", MAX_DECOMPRESSED_BYTES);
            return Err(Cause::TooLong { what, limit });
        }
        let entry = self.zip.get_entry(member.place).map_err(io::Error::other)?;
        let contents: Box<dyn Read + Send> = match member.method {
            CompressionMethod::STORE if !member.is_encrypted => Box::new(entry.data()),
            CompressionMethod::DEFLATE if !member.is_encrypted => {
                Box::new(DeflateDecoder::new(entry.data()))
            }
            _ => {
                let what = "a zip archive with a password, or another compression than deflate";
                return Err(Cause::OtherFormat { what, remedy: "unzip it" });
            }
        };
        Ok(entry.verifying_reader(contents))
    }
}
