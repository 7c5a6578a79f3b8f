//! Uploaded inputs, as files named by their hash.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use svmcert_proto::{Digest, Malformed, v1};
use svmcert_store::{StoreError, atomic};
use tokio::task::block_in_place;
use tonic::{Status, Streaming};

use super::secrets::create_private_folder;

const WHOLE: &str = "input";
const PARTIAL: &str = "partial";
/// How long an upload that no job uses is kept, for a client that comes back to finish submitting.
const KEEP_UNUSED: Duration = Duration::from_secs(24 * 3600);
pub(super) const LACKING: &str = "an input is missing or damaged; submit the job again";

#[derive(Debug)]
pub(super) struct InputFiles {
    folder: PathBuf,
    max_bytes: u64,
}

pub(super) fn failed(error: io::Error) -> Status {
    match error.kind() {
        ErrorKind::NotFound => Status::not_found(LACKING),
        _ => Status::data_loss(format!("cannot read or write an input: {error}")),
    }
}

fn has_hash(path: &Path, digest: Digest) -> io::Result<bool> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize() == digest.0)
}

impl InputFiles {
    pub fn open(folder: &Path, max_bytes: u64) -> Result<Self, StoreError> {
        create_private_folder(folder)?;
        Ok(Self { folder: folder.to_owned(), max_bytes })
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(format!("{digest}.{WHOLE}"))
    }

    /// An input's bytes.
    pub fn read(&self, digest: Digest) -> Result<Vec<u8>, Status> {
        let bytes = fs::read(self.path(digest)).map_err(failed)?;
        if Digest::of(&bytes) == digest { Ok(bytes) } else { Err(Status::not_found(LACKING)) }
    }

    /// Whether the input is there, and has its hash.
    pub fn is_intact(&self, digest: Digest) -> bool {
        let matches = has_hash(&self.path(digest), digest);
        if let Ok(false) = matches {
            tracing::warn!(%digest, "an input is damaged");
        }
        matches.unwrap_or(false)
    }

    /// The bytes that unfinished uploads of the input have left.
    pub fn received(&self, digest: Digest) -> u64 {
        self.path(digest).with_extension(PARTIAL).metadata().map_or(0, |file| file.len())
    }

    pub fn remove(&self, digest: Digest) {
        // Whatever is left goes in a later sweep.
        let _ = fs::remove_file(self.path(digest));
    }

    /// Removes the inputs that are not `used`, and unfinished uploads, once they are old.
    pub fn sweep(&self, used: &HashSet<Digest>) -> Result<(), StoreError> {
        let used: HashSet<_> = used.iter().map(|&digest| self.path(digest)).collect();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_ours = path.extension().is_some_and(|kind| kind == WHOLE || kind == PARTIAL);
            let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
            if is_ours && !used.contains(&path) && age().is_some_and(|age| age > KEEP_UNUSED) {
                atomic::remove(&path, fs::remove_file)?;
            }
        }
        Ok(())
    }

    /// Takes an upload, or the rest of one. Two at once write the same bytes to the same places.
    pub async fn receive(&self, mut chunks: Streaming<v1::Chunk>) -> Result<(), Status> {
        let v1::Chunk { hash, data, length, offset } = chunks.message().await?.unwrap_or_default();
        let digest = Digest::try_from(&hash[..])?;
        if length > self.max_bytes {
            let limit = self.max_bytes >> 20;
            let message = format!("an input is over the limit of {limit} MiB (--max-upload)");
            return Err(Status::resource_exhausted(message));
        }
        // A client that is told this asks again what is missing.
        let again = || Status::unavailable("the upload must start again");
        if offset > self.received(digest) {
            return Err(again());
        }
        create_private_folder(&self.folder)?;
        let (path, mut options) = (self.path(digest).with_extension(PARTIAL), File::options());
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.write(true).create(true).open(&path).map_err(failed)?;
        let (mut end, mut next) = (file.seek(SeekFrom::Start(offset)).map_err(failed)?, Some(data));
        while let Some(data) = next {
            end += data.len() as u64;
            if end > length {
                return Err(Malformed::Field("an upload's length").into());
            }
            block_in_place(|| file.write_all(&data)).map_err(failed)?;
            next = chunks.message().await?.map(|chunk| chunk.data);
        }
        if end < length {
            return Err(again());
        }
        block_in_place(|| {
            file.set_len(length).and_then(|()| file.sync_all()).map_err(failed)?;
            if let Ok(false) = has_hash(&path, digest) {
                atomic::remove(&path, fs::remove_file)?;
                return Err(if offset > 0 { again() } else { Malformed::Hash(digest).into() });
            }
            match atomic::rename(&path, &self.path(digest)) {
                // Another upload finished first.
                Err(_) if !path.exists() => Err(again()),
                renamed => Ok(renamed?),
            }
        })
    }
}
