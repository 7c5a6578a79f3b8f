//! Uploaded inputs, as files named by their hash.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use svmcert_proto::{Digest, Malformed, v1};
use svmcert_store::StoreError;
use svmcert_store::atomic::{self, Draft, Readers};
use tokio::io::AsyncWriteExt;
use tonic::{Status, Streaming};

use super::secrets::create_private_folder;

const SUFFIX: &str = ".input";

#[derive(Debug)]
pub(super) struct InputFiles {
    folder: PathBuf,
    max_bytes: u64,
}

pub(super) fn failed(error: io::Error) -> Status {
    match error.kind() {
        ErrorKind::NotFound => Status::not_found("an input is missing; submit the job again"),
        _ => Status::data_loss(format!("cannot read or write an input: {error}")),
    }
}

impl InputFiles {
    pub fn open(folder: &Path, max_bytes: u64) -> Result<Self, StoreError> {
        create_private_folder(folder)?;
        Ok(Self { folder: folder.to_owned(), max_bytes })
    }

    pub fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(format!("{digest}{SUFFIX}"))
    }

    /// An input's bytes. A damaged file is removed, so that the client sends it again.
    pub fn read(&self, digest: Digest) -> Result<Vec<u8>, Status> {
        let bytes = fs::read(self.path(digest)).map_err(failed)?;
        if Digest::of(&bytes) != digest {
            tracing::warn!(%digest, "removing a damaged input");
            self.remove(digest);
            return Err(failed(ErrorKind::NotFound.into()));
        }
        Ok(bytes)
    }

    pub fn remove(&self, digest: Digest) {
        // Whatever is left goes at the next start.
        let _ = fs::remove_file(self.path(digest));
    }

    /// Removes all other inputs, and unfinished uploads.
    pub fn keep_only(&self, used: impl Iterator<Item = Digest>) -> Result<(), StoreError> {
        let used: HashSet<_> = used.map(|digest| self.path(digest)).collect();
        let sweep = || {
            for entry in fs::read_dir(&self.folder)? {
                let path = entry?.path();
                if path.to_string_lossy().ends_with(SUFFIX) && !used.contains(&path) {
                    fs::remove_file(path)?;
                }
            }
            io::Result::Ok(())
        };
        sweep().map_err(StoreError::io(&self.folder))
    }

    pub async fn receive(&self, mut chunks: Streaming<v1::Chunk>) -> Result<(), Status> {
        let mut chunk = chunks.message().await?;
        let digest = Digest::try_from(chunk.as_ref().map_or(&[][..], |first| &first.hash))?;
        let (draft, file) = Draft::create(self.path(digest), Readers::Owner)?;
        let (mut file, mut hasher) = (tokio::fs::File::from_std(file), blake3::Hasher::new());
        while let Some(v1::Chunk { data, .. }) = chunk {
            if hasher.update(&data).count() > self.max_bytes {
                let limit = self.max_bytes >> 20;
                let message = format!("an input is over the limit of {limit} MiB (--max-upload)");
                return Err(Status::resource_exhausted(message));
            }
            file.write_all(&data).await.map_err(failed)?;
            chunk = chunks.message().await?;
        }
        if hasher.finalize() != digest.0 {
            return Err(Malformed::Hash(digest).into());
        }
        file.flush().await.map_err(failed)?;
        Ok(tokio::task::block_in_place(|| atomic::publish(vec![draft], &[]))?)
    }
}
