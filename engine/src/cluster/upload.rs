//! Sending a job, and whichever of its inputs the coordinator lacks.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use svmcert_coordinator::store::StoreError;
use svmcert_coordinator::{Book, Pages, Undecided};
use svmcert_proto::limits::CHUNK_BYTES;
use svmcert_proto::v1::inputs_client::InputsClient;
use svmcert_proto::v1::{self, Chunk, JobSpec};
use svmcert_proto::{Content, Digest, Digests, JobId, LinkError};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{Cluster, submit_request};
use crate::{Error, Run};

/// Writes an input's bytes, as often as its upload has to be tried.
type Source = Arc<dyn Fn(&mut dyn Write) -> io::Result<()> + Send + Sync>;

fn source(content: &Arc<impl Content + Send + Sync + 'static>) -> Source {
    let content = Arc::clone(content);
    Arc::new(move |out| content.write(out))
}

impl Cluster {
    /// Starts the job, or joins it if the cluster has it. A new job begins from what `earlier` holds.
    pub(crate) fn submit(
        &self,
        Run { job, metadata }: &Run,
        digests: &Digests,
        earlier: &Book,
        checkpoint_every: Duration,
    ) -> Result<JobId, Error> {
        let metadata =
            serde_json::to_string(metadata).expect("metadata has no map, so it serialises");
        let spec = Arc::new(JobSpec::new(job, digests, metadata));
        let (digest, models) = (spec.digest(), job.classifiers.iter().map(|c| source(&c.model)));
        let mut inputs: BTreeMap<Digest, Source> =
            digests.models.iter().copied().zip(models).collect();
        inputs.extend([
            (digests.data, source(&job.data)),
            (digests.region, source(&job.region)),
            (digest, source(&spec)),
        ]);
        let mut request = submit_request(digest.0.to_vec(), checkpoint_every.as_millis() as u64);
        let seed = match self.get(digest.into(), false) {
            Err(error) if error.is_not_found() => seed(earlier)?,
            known => known.map(|_| Vec::new())?,
        };
        if !seed.is_empty() {
            let digest = Digest::of(&seed);
            request.seed = digest.0.to_vec();
            inputs.insert(digest, Arc::new(move |out| out.write_all(&seed)));
        }
        // Each try may find another input damaged, or removed by a restart.
        let mut tries = 0..inputs.len();
        loop {
            self.upload_missing(&inputs)?;
            match self.call(async |mut jobs| jobs.submit(request.clone()).await) {
                Err(error) if error.is_not_found() && tries.next().is_some() => {}
                submitted => return Ok(submitted.map(|_| digest.into())?),
            }
        }
    }

    fn upload_missing(&self, inputs: &BTreeMap<Digest, Source>) -> Result<(), LinkError> {
        let hashes = v1::Hashes { hashes: inputs.keys().map(|digest| digest.0.to_vec()).collect() };
        self.link.call(&|| self.is_stopping(), async |connection| {
            let mut client = InputsClient::new(connection);
            let missing = client.missing(hashes.clone()).await?.into_inner().hashes;
            for (&digest, source) in
                inputs.iter().filter(|(d, _)| missing.iter().any(|m| *m == d.0))
            {
                tracing::debug!(%digest, "uploading an input");
                client.upload(chunks(digest, Arc::clone(source))).await?;
            }
            Ok(())
        })
    }
}

/// Past this many bytes of checkpoints, the cluster starts those tasks again.
const MAX_SEED_STATE: usize = 1 << 30;

/// The encoded `Seed` of a book, which is empty if the book is.
fn seed(book: &Book) -> Result<Vec<u8>, StoreError> {
    let (mut pages, mut results) = (Pages::default(), Vec::new());
    let mut room = MAX_SEED_STATE;
    book.export(Undecided::Retry, true, |unit, mut progress| {
        let bytes: usize = progress.saved.iter().map(|state| state.bytes.len()).sum();
        match room.checked_sub(bytes) {
            Some(left) => room = left,
            None => progress.saved.clear(),
        }
        results.extend(pages.add(unit, progress));
        Ok::<_, StoreError>(())
    })?;
    results.push(pages.finish());
    results.retain(|page| !page.samples.is_empty());
    Ok(v1::Seed { results }.encode_to_vec())
}

fn chunks(digest: Digest, source: Source) -> ReceiverStream<Chunk> {
    let (sender, receiver) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        // An empty input has only this chunk.
        sender.blocking_send(Chunk { hash: digest.0.to_vec(), data: Vec::new() }).ok()?;
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, Chunker(sender));
        // Writing fails only if the call has, and the call reports why.
        source(&mut out).and_then(|()| out.flush()).ok()
    });
    receiver.into()
}

struct Chunker(mpsc::Sender<Chunk>);

impl Write for Chunker {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let data = bytes[..bytes.len().min(CHUNK_BYTES)].to_vec();
        let length = data.len();
        self.0.blocking_send(Chunk { hash: Vec::new(), data }).map_err(io::Error::other)?;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
