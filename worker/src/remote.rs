//! The worker's loop against a coordinator on the network.
//!
//! Leasing, reporting and heartbeats each have a thread outside the solver's pool, so neither a
//! busy solver nor a large checkpoint can hold up a heartbeat.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::ThreadPool;
use svmcert_common::{Job, Progress};
use svmcert_proto::limits::{MAX_CHECKPOINT_BYTES, version};
use svmcert_proto::v1::work_client::WorkClient;
use svmcert_proto::v1::{self, JobSpec, lease_reply};
use svmcert_proto::{
    Capacity, Content, Digest, InputCache, LeaseId, Link, LinkError, Malformed, WorkerId,
    WorkerReport, unique_number,
};
use svmcert_solver::Gpu;

use crate::{Batch, Outbox, work};

/// Jobs take turns, so a few are kept downloaded, and fewer models prepared.
const CACHED_JOBS: usize = 8;
const PREPARED_MODELS: usize = 4;
const REPORT_EVERY: Duration = Duration::from_millis(500);
/// How long a stopping worker tries to hand over its checkpoints.
const DRAIN_TIME: Duration = Duration::from_secs(20);
/// A signal handler can only set a flag, so the flag is polled.
const SIGNAL_POLL: Duration = Duration::from_millis(100);

/// Works for the coordinator of an access file until `stop` is set or the GPU fails, and then hands
/// back its work. `device` names what it computes on, for the list of workers.
pub fn serve(
    access: &Path,
    pool: &ThreadPool,
    gpu: Option<&Arc<Gpu>>,
    device: String,
    stop: &AtomicBool,
) -> Result<(), LinkError> {
    let link = Link::open(access, Duration::MAX)?;
    let (id, (held, outbox, stopped_at, done)) = (WorkerId(unique_number()), Default::default());
    let worker = RemoteWorker { link, id, held, outbox, stop, gpu, stopped_at, done };
    tracing::info!(worker = %id, threads = pool.current_num_threads(), "started a worker");
    let introduction = v1::HeartbeatRequest {
        worker: id.0,
        leases: Vec::new(),
        host: gethostname::gethostname().display().to_string(),
        device,
        threads: pool.current_num_threads() as u32,
    };
    let mut failure = Ok(());
    std::thread::scope(|scope| {
        let pollers = [
            scope.spawn(|| worker.pass_on_stop()),
            scope.spawn(|| worker.send_heartbeats(&introduction)),
        ];
        let reporter = scope.spawn(|| worker.send_reports());
        let mut cache = JobCache::default();
        work(pool, gpu, &worker.outbox, PREPARED_MODELS, |capacity| {
            let next = worker.next_batch(capacity, &mut cache);
            next.map_err(|error| {
                if !worker.is_stopping() {
                    failure = Err(error);
                    stop.store(true, Relaxed);
                }
            })
            .ok()
        });
        worker.outbox.close();
        let reported = reporter.join();
        worker.done.store(true, Relaxed);
        pollers.iter().for_each(|poller| poller.thread().unpark());
        reported.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
    if failure.is_ok() {
        worker.leave();
    }
    failure
}

#[derive(Default)]
struct JobCache {
    input_cache: InputCache,
    /// Newest first, by their hash and whether the coordinator wants certificates.
    jobs: VecDeque<((Digest, bool), Arc<Job>)>,
}

struct RemoteWorker<'a> {
    link: Link,
    id: WorkerId,
    /// The stop flag of each lease whose release the coordinator has not yet heard.
    held: Mutex<BTreeMap<LeaseId, Arc<AtomicBool>>>,
    outbox: Outbox,
    stop: &'a AtomicBool,
    gpu: Option<&'a Arc<Gpu>>,
    stopped_at: OnceLock<Instant>,
    /// The last report has been sent or given up.
    done: AtomicBool,
}

impl RemoteWorker<'_> {
    fn is_stopping(&self) -> bool {
        self.stop.load(Relaxed) || self.gpu.is_some_and(|gpu| gpu.fault().is_some())
    }

    fn next_batch(&self, capacity: Capacity, cache: &mut JobCache) -> Result<Batch, LinkError> {
        let (threads, free) = (capacity.threads as u32, capacity.free as u32);
        let request = v1::LeaseRequest { version: version(), worker: self.id.0, threads, free };
        while !self.is_stopping() {
            let reply = self.link.call(&|| self.is_stopping(), async |connection| {
                let mut client = WorkClient::new(connection).max_decoding_message_size(usize::MAX);
                client.lease(request.clone()).await
            })?;
            let Some(batch) = reply.into_inner().batch else { continue };
            let (lease, stop) = (LeaseId(batch.lease), Arc::<AtomicBool>::default());
            self.held.lock().insert(lease, Arc::clone(&stop));
            match self.unpack(batch, stop, cache) {
                // The job was cancelled or deleted meanwhile.
                Err(LinkError::Stopped) => self.outbox.push(WorkerReport::Release(lease)),
                Err(error) => {
                    // Letting the lease run out counts against its tasks, so they are not retried for ever.
                    tracing::warn!(%error, "cannot start a batch");
                    self.held.lock().remove(&lease);
                    std::thread::sleep(REPORT_EVERY);
                }
                batch => return batch,
            }
        }
        Err(LinkError::Stopped)
    }

    fn unpack(
        &self,
        batch: lease_reply::Batch,
        stop: Arc<AtomicBool>,
        cache: &mut JobCache,
    ) -> Result<Batch, LinkError> {
        let (spec, lease) = (Digest::try_from(&batch.spec[..])?, LeaseId(batch.lease));
        let span = lease.span(spec.into()).entered();
        let job = self.job((spec, batch.certificates), cache)?;
        let classifier = batch.classifier as usize;
        let entry = job.classifiers.get(classifier).ok_or(Malformed::Field("the classifier"))?;
        let is_known = |&sample: &u32| svmcert_proto::position(&entry.samples, sample).is_some();
        if !batch.samples.is_sorted_by(|a, b| a < b) || !batch.samples.iter().all(is_known) {
            return Err(Malformed::Field("a sample").into());
        }
        let mut samples: Vec<_> =
            batch.samples.iter().map(|&at| (at, Progress::default())).collect();
        for message in batch.started {
            let at = batch.samples.binary_search(&message.sample);
            samples[at.map_err(|_| Malformed::Field("a sample"))?].1 = message.try_into()?;
        }
        let resumed = samples.iter().any(|(_, progress)| !progress.saved.is_empty());
        tracing::debug!(samples = samples.len(), resumed, "took a batch");
        let checkpoint_every = Some(Duration::from_millis(batch.checkpoint_millis));
        let span = span.exit();
        Ok(Batch { lease, span, job, classifier, samples, checkpoint_every, stop })
    }

    fn job(&self, key: (Digest, bool), cache: &mut JobCache) -> Result<Arc<Job>, LinkError> {
        let (spec, certificates) = key;
        let position = cache.jobs.iter().position(|cached| cached.0 == key);
        let job = match position.and_then(|position| cache.jobs.remove(position)) {
            Some((_, job)) => job,
            None => {
                let mut download = |digest| {
                    tracing::debug!(%digest, "downloading an input");
                    // A recall does not end it, or two large jobs could recall each other for ever.
                    self.link.download(&|| self.is_stopping(), digest)
                };
                let spec = JobSpec::read(&download(spec)?)?;
                let mut job = cache.input_cache.job(spec, &mut download)?;
                job.settings.certificates |= certificates;
                Arc::new(job)
            }
        };
        cache.jobs.push_front((key, Arc::clone(&job)));
        cache.jobs.truncate(CACHED_JOBS);
        Ok(job)
    }

    fn pass_on_stop(&self) {
        while !self.done.load(Relaxed) {
            if self.is_stopping() {
                self.stopped_at.get_or_init(Instant::now);
                self.held.lock().values().for_each(|stop| stop.store(true, Relaxed));
            }
            std::thread::park_timeout(SIGNAL_POLL);
        }
    }

    fn send_heartbeats(&self, introduction: &v1::HeartbeatRequest) {
        let (is_done, mut was_distrusted) = (|| self.done.load(Relaxed), false);
        while !is_done() {
            let reply = self.link.call(&is_done, async |connection| {
                let leases = self.held.lock().keys().map(|lease| lease.0).collect();
                let request = v1::HeartbeatRequest { leases, ..introduction.clone() };
                Ok(WorkClient::new(connection).heartbeat(request).await?.into_inner())
            });
            // A refusal is the leasing thread's to report.
            let reply =
                reply.unwrap_or(v1::HeartbeatReply { next_millis: 1000, ..Default::default() });
            if !std::mem::replace(&mut was_distrusted, reply.is_distrusted) && reply.is_distrusted {
                tracing::error!(
                    "a result failed the coordinator's check, so this worker is distrusted"
                );
            }
            for lease in reply.revoked.into_iter().chain(reply.recalled) {
                self.held.lock().get(&LeaseId(lease)).inspect(|stop| stop.store(true, Relaxed));
            }
            std::thread::park_timeout(Duration::from_millis(reply.next_millis));
        }
    }

    fn send_reports(&self) {
        let out_of_time = || self.stopped_at.get().is_some_and(|at| at.elapsed() > DRAIN_TIME);
        while let Some(mut reports) = self.outbox.take(REPORT_EVERY) {
            if reports.is_empty() {
                continue;
            }
            reports.iter_mut().for_each(drop_oversized_state);
            let sent = self.link.call(&out_of_time, async |connection| {
                let entries = reports.iter().map(Into::into).collect();
                WorkClient::new(connection).report(v1::ReportRequest { entries }).await
            });
            if let Err(error) = &sent {
                tracing::warn!(%error, "a report was lost; its tasks will run again");
            }
            // After a failure the leases must run out, or the lost samples would stay with them.
            let ends = |report: &&_| matches!(report, WorkerReport::Release(_)) || sent.is_err();
            for report in reports.iter().filter(ends) {
                self.held.lock().remove(&report.lease()).inspect(|s| s.store(true, Relaxed));
            }
        }
    }

    /// Frees a lease that was granted as the worker stopped. Failing that, it runs out.
    fn leave(&self) {
        let (started, request) = (Instant::now(), v1::LeaveRequest { worker: self.id.0 });
        let left =
            self.link.call(&|| started.elapsed() > Duration::from_secs(1), async |connection| {
                WorkClient::new(connection).leave(request).await
            });
        tracing::info!(handed_over = left.is_ok(), "stopped");
    }
}

fn drop_oversized_state(report: &mut WorkerReport) {
    if let (bytes @ MAX_CHECKPOINT_BYTES.., WorkerReport::Sample(_, sample, progress)) =
        (report.size(), report)
    {
        tracing::warn!(sample, bytes, "a checkpoint is too large to send");
        progress.saved.clear();
    }
}
