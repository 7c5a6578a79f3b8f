//! Sending a job, and whichever of its inputs the coordinator lacks.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use svmcert_proto::v1::inputs_client::InputsClient;
use svmcert_proto::v1::job_status::State;
use svmcert_proto::v1::{self, Chunk, JobSpec, JobStatus};
use svmcert_proto::{Content, Digest, Digests, JobId, LinkError};
use svmcert_store::{JobResults, StoreError, Undecided};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::{Cluster, RESUBMISSIONS, submit_request};
use crate::{Error, Run};

/// Small, since an upload continues from its last whole chunk.
const UPLOAD_CHUNK_BYTES: usize = 64 << 10;

/// Writes an input's bytes, as often as its upload has to be tried.
type InputWriter = Arc<dyn Fn(&mut dyn Write) -> io::Result<()> + Send + Sync>;

fn source(content: &Arc<impl Content + Send + Sync + 'static>) -> InputWriter {
    let content = Arc::clone(content);
    Arc::new(move |out| content.write(out))
}

impl Cluster {
    /// Starts the job, or joins it if the cluster has it. It takes what `earlier` holds too.
    pub(crate) fn submit(
        &self,
        Run { job, metadata }: &Run,
        digests: &Digests,
        earlier: &JobResults,
        checkpoint_every: Duration,
    ) -> Result<(JobId, JobStatus), Error> {
        let metadata =
            serde_json::to_string(metadata).expect("metadata has no map, so it serialises");
        let spec = Arc::new(JobSpec::new(job, digests, metadata));
        let (digest, models) = (spec.digest(), job.classifiers.iter().map(|c| source(&c.model)));
        self.call(async |mut jobs| jobs.admit(spec.size(digest)).await)?;
        let mut inputs: BTreeMap<Digest, InputWriter> =
            digests.models.iter().copied().zip(models).collect();
        inputs.extend([
            (digests.data, source(&job.data)),
            (digests.region, source(&job.region)),
            (digest, source(&spec)),
        ]);
        let mut request = submit_request(digest.0.to_vec(), checkpoint_every.as_millis() as u64);
        let seed = match self.get(digest.into(), false) {
            Ok(known) if known.state() == State::Finished => Vec::new(),
            Err(error) if !error.is_not_found() => return Err(error.into()),
            _ => seed(earlier)?,
        };
        if !seed.is_empty() {
            let digest = Digest::of(&seed);
            request.seed = digest.0.to_vec();
            inputs.insert(digest, Arc::new(move |out| out.write_all(&seed)));
        }
        // An input can be damaged meanwhile, or removed with another job.
        let mut tries = 0..RESUBMISSIONS;
        loop {
            self.upload_missing(&inputs)?;
            match self.call(async |mut jobs| jobs.submit(request.clone()).await) {
                Err(error) if error.is_not_found() && tries.next().is_some() => {}
                submitted => return Ok((digest.into(), submitted?)),
            }
        }
    }

    fn upload_missing(&self, inputs: &BTreeMap<Digest, InputWriter>) -> Result<(), LinkError> {
        let hashes = inputs.keys().map(|digest| digest.0.to_vec()).collect();
        let hashes = v1::Hashes { hashes, received: Vec::new() };
        self.link.call(&|| self.is_stopping(), async |connection| {
            let mut client = InputsClient::new(connection);
            let v1::Hashes { hashes, received } = client.missing(hashes.clone()).await?.into_inner();
            let upload = |(hash, received): (Vec<u8>, u64)| {
                let (digest, source) = inputs.get_key_value(&Digest::try_from(&hash[..]).ok()?)?;
                let length = length(source);
                let first = Chunk { hash, data: Vec::new(), length, offset: received.min(length) };
                Some((digest, first, Arc::clone(source)))
            };
            let mut uploads: Vec<_> = hashes.into_iter().zip(received).filter_map(upload).collect();
            // If any is over the coordinator's limit, the first is, and nothing is left behind.
            uploads.sort_by_key(|upload| Reverse(upload.1.length));
            for (digest, first, source) in uploads {
                tracing::debug!(%digest, bytes = first.length, from = first.offset, "uploading an input");
                client.upload(chunks(first, source)).await?;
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

fn length(source: &InputWriter) -> u64 {
    let mut length = 0;
    let count = |bytes: &[u8]| {
        length += bytes.len() as u64;
        Ok(())
    };
    source(&mut Pieces(count)).expect("counting accepts every write");
    length
}

/// The `first` chunk, which has no data, and then the input from that chunk's offset on.
fn chunks(first: Chunk, source: InputWriter) -> ReceiverStream<Chunk> {
    let (sender, receiver) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut skip = first.offset;
        sender.blocking_send(first).ok()?;
        let send = |bytes: &[u8]| {
            let skipped = skip.min(bytes.len() as u64);
            skip -= skipped;
            bytes[skipped as usize..].chunks(UPLOAD_CHUNK_BYTES).try_for_each(|data| {
                let chunk = Chunk { data: data.to_vec(), ..Chunk::default() };
                sender.blocking_send(chunk).map_err(io::Error::other)
            })
        };
        let mut out = BufWriter::with_capacity(UPLOAD_CHUNK_BYTES, Pieces(send));
        // Writing fails only if the call has, and the call reports why.
        source(&mut out).and_then(|()| out.flush()).ok()
    });
    receiver.into()
}

/// Hands whatever is written to a function.
struct Pieces<F>(F);

impl<F: FnMut(&[u8]) -> io::Result<()>> Write for Pieces<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.0)(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
