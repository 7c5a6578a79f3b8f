//! Opens a file, and hashes, decompresses and decodes it in one pass.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use liblzma::read::XzDecoder;
use niffler::send::compression::Format;

use crate::limits::MAX_DECOMPRESSED_BYTES;
use crate::text::Text;
use crate::zip::{self, Archive};
use crate::{Cause, Error};

/// How many bytes niffler needs to tell a format.
const MAGIC_BYTES: usize = 5;

type Bytes<'a> = Box<dyn Read + Send + 'a>;

/// What a file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A model.
    Model,
    /// The samples.
    Data,
    /// The samples' labels.
    Labels,
    /// The scaling in front of the models.
    Scale,
    /// The scaling of a regressor's targets.
    TargetScale,
    /// A radius for each feature.
    FeatureRadii,
    /// A domain for each feature.
    Domain,
    /// A box for each sample.
    Boxes,
    /// A weight for each training row.
    Weights,
}

impl Role {
    /// The name in output files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Data => "data",
            Self::Labels => "labels",
            Self::Scale => "scale",
            Self::TargetScale => "target-scale",
            Self::FeatureRadii => "feature-radii",
            Self::Domain => "domain",
            Self::Boxes => "boxes",
            Self::Weights => "weights",
        }
    }
}

/// A file that was read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// What it holds.
    pub role: Role,
    /// Its path, as given.
    pub path: PathBuf,
    /// The hash of its bytes as stored, in hexadecimal, as `b3sum` prints it.
    pub blake3: String,
}

struct Hashing {
    file: File,
    hasher: blake3::Hasher,
}

impl Read for Hashing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        self.hasher.update(&buffer[..length]);
        Ok(length)
    }
}

/// Hands a file's text to `parse`, which must read all of it. Any error gets the file's name.
pub(crate) fn read<T>(
    role: Role,
    path: &Path,
    parse: impl FnOnce(&mut Text<'_>) -> Result<T, Error>,
) -> Result<(T, Source), Error> {
    let read = || {
        if role == Role::Data && path.is_dir() {
            let remedy = "give one file. For a Parquet data set, make it with \
                pandas.read_parquet(FOLDER).to_parquet(FILE)";
            return Err(Cause::OtherFormat { what: "a folder", remedy }.into());
        }
        let mut raw = Hashing { file: File::open(path)?, hasher: blake3::Hasher::new() };
        let parsed = unzip(decode(Box::new(&mut raw), u64::MAX)?, parse)?;
        let blake3 = raw.hasher.finalize().to_string();
        Ok((parsed, Source { role, path: path.to_owned(), blake3 }))
    };
    read().map_err(|error: Error| error.in_file(path))
}

/// Parses the only file in a zip archive, or else the text itself.
fn unzip<T>(
    mut text: Text<'_>,
    parse: impl FnOnce(&mut Text<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    if text.head()?.starts_with(zip::MAGIC) {
        let archive = Archive::open(text.peek_all()?)?;
        if let [only] = &archive.members[..] {
            return parse(&mut decode(Box::new(archive.read(only)?), MAX_DECOMPRESSED_BYTES)?);
        }
    }
    parse(&mut text)
}

/// `limit` is the most bytes that it may have, if it is not compressed.
fn decode(mut raw: Bytes<'_>, limit: u64) -> io::Result<Text<'_>> {
    let mut magic = Vec::new();
    let is_short = raw.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut magic)? < MAGIC_BYTES;
    let whole: Bytes<'_> = Box::new(io::Cursor::new(magic).chain(raw));
    let (bytes, format) =
        if is_short { (whole, Format::No) } else { decompress(whole).map_err(io::Error::other)? };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(Text::new(text, if format == Format::No { limit } else { MAX_DECOMPRESSED_BYTES }))
}

fn decompress(bytes: Bytes<'_>) -> Result<(Bytes<'_>, Format), niffler::Error> {
    match niffler::send::sniff(bytes)? {
        // niffler's own decoder silently stops after the first of several xz streams.
        (bytes, Format::Lzma) => Ok((Box::new(XzDecoder::new_multi_decoder(bytes)), Format::Lzma)),
        (bytes, _) => niffler::send::get_reader(bytes),
    }
}
