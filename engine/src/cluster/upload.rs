//! Sending a job, and whichever of its inputs the coordinator lacks.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use svmcert_proto::limits::CHUNK_BYTES;
use svmcert_proto::v1::inputs_client::InputsClient;
use svmcert_proto::v1::{self, Chunk, JobSpec};
use svmcert_proto::{Content, Digest, Digests, JobId, LinkError};
use svmcert_store::{JobResults, StoreError, Undecided};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{Cluster, submit_request};
use crate::{Error, Run};

/// Writes an input's bytes, as often as its upload has to be tried.
type InputWriter = Arc<dyn Fn(&mut dyn Write) -> io::Result<()> + Send + Sync>;

fn source(content: &Arc<impl Content + Send + Sync + 'static>) -> InputWriter {
    let content = Arc::clone(content);
    Arc::new(move |out| content.write(out))
}

impl Cluster {
    /// Starts the job, or joins it if the cluster has it. A new job begins from what `earlier` holds.
    pub(crate) fn submit(
        &self,
        Run { job, metadata }: &Run,
        digests: &Digests,
        earlier: &JobResults,
        checkpoint_every: Duration,
    ) -> Result<JobId, Error> {
        let metadata =
            serde_json::to_string(metadata).expect("metadata has no map, so it serialises");
        let spec = Arc::new(JobSpec::new(job, digests, metadata));
        let (digest, models) = (spec.digest(), job.classifiers.iter().map(|c| source(&c.model)));
        let mut inputs: BTreeMap<Digest, InputWriter> =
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

    fn upload_missing(&self, inputs: &BTreeMap<Digest, InputWriter>) -> Result<(), LinkError> {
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

/// The encoded `Seed` of a folder's results, which is empty if they are.
fn seed(earlier: &JobResults) -> Result<Vec<u8>, StoreError> {
    let mut seed = v1::Seed::default();
    earlier.export(Undecided::Retry, MAX_SEED_STATE, |page| {
        seed.results.push(page);
        Ok::<_, StoreError>(())
    })?;
    Ok(seed.encode_to_vec())
}

fn chunks(digest: Digest, source: InputWriter) -> ReceiverStream<Chunk> {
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
