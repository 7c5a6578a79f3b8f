//! `svmcert.v1.Inputs`.

use std::path::Path;

use svmcert_proto::Digest;
use svmcert_proto::limits::CHUNK_BYTES;
use svmcert_proto::v1::inputs_server::Inputs;
use svmcert_proto::v1::{Chunk, Empty, Hash, Hashes};
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc::Sender;
use tonic::{Code, Request, Response, Status, Streaming};

use super::{Handler, Reply, Stream, hung_up, stream};
use crate::service::input_files::{LACKING, failed};

#[tonic::async_trait]
impl Inputs for Handler {
    type DownloadStream = Stream<Chunk>;

    async fn missing(&self, request: Request<Hashes>) -> Reply<Hashes> {
        let missing = self.blocking(|catalog| {
            let mut missing = Hashes::default();
            for hash in request.into_inner().hashes {
                let digest = Digest::try_from(&hash[..])?;
                if !catalog.inputs.is_intact(digest) {
                    missing.hashes.push(hash);
                    missing.received.push(catalog.inputs.received(digest));
                }
            }
            Ok(missing)
        });
        missing.await.map(Response::new)
    }

    async fn upload(&self, request: Request<Streaming<Chunk>>) -> Reply<Empty> {
        self.0.inputs.receive(request.into_inner()).await.map(|()| Response::new(Empty {}))
    }

    async fn download(&self, request: Request<Hash>) -> Reply<Stream<Chunk>> {
        let Hash { hash, offset } = request.into_inner();
        let (digest, handler) = (Digest::try_from(&hash[..])?, self.clone());
        stream(|sender| async move {
            let sent = send(&handler.0.inputs.path(digest), digest, offset, &sender).await;
            if sent.as_ref().is_err_and(|error| error.code() != Code::Cancelled) {
                handler.blocking(move |catalog| catalog.note_bad_input(digest)).await?;
            }
            sent
        })
    }
}

/// Sends a file from `offset` on, and fails if the whole of it does not have its hash.
async fn send(
    path: &Path,
    digest: Digest,
    offset: u64,
    sender: &Sender<Result<Chunk, Status>>,
) -> Result<(), Status> {
    let mut file = tokio::fs::File::open(path).await.map_err(failed)?;
    let mut hasher = blake3::Hasher::new();
    loop {
        // Small chunks, since a thousand workers may download at once.
        let mut data = Vec::with_capacity(CHUNK_BYTES / 8);
        let length = file.read_buf(&mut data).await.map_err(failed)? as u64;
        if length == 0 {
            let is_intact = hasher.finalize() == digest.0;
            return if is_intact { Ok(()) } else { Err(Status::not_found(LACKING)) };
        }
        let skipped = offset.saturating_sub(hasher.count()).min(length);
        hasher.update(&data);
        data.drain(..skipped as usize);
        if !data.is_empty() {
            sender.send(Ok(Chunk { data, ..Chunk::default() })).await.map_err(hung_up)?;
        }
    }
}
