//! A local run: the coordinator's dispatcher and the worker's loop, joined in one process.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use svmcert_common::Job;
use svmcert_coordinator::Dispatcher;
use svmcert_coordinator::scheduler::{Backlog, Policy, Time};
use svmcert_proto::{Capacity, JobId, WorkerId};
use svmcert_store::{Store, StoreError};
use svmcert_worker::{Batch, Outbox, work};

use crate::collect::Collector;
use crate::session::Session;
use crate::{Engine, Error, RunOptions, RunStatus};

const JOB: JobId = JobId(0);
/// Local leases neither expire nor vary in size, so no clock is needed.
const NOW: Time = Time::ZERO;
/// The longest that a finished sample waits to be recorded.
const COMMIT_EVERY: Duration = Duration::from_millis(200);

/// Solves the backlog until it is done or the run is stopped.
pub(crate) fn solve<'a>(
    engine: &Engine,
    job: &Arc<Job>,
    (Session { store, results, mut collector }, backlog): (Session<'a>, Backlog),
    options: &RunOptions,
    watch: &mut dyn FnMut(&RunStatus),
) -> Result<Session<'a>, Error> {
    let span = tracing::debug_span!("job", name = ?job.classifiers[0].name);
    let threads = engine.pool.current_num_threads();
    tracing::debug!(parent: &span, samples = backlog.queued(), threads, "solving");
    let mut dispatcher = Dispatcher::new(Policy::LOCAL, 0);
    dispatcher.add_job(JOB, results, backlog);
    let (dispatcher, outbox) = (Mutex::new(dispatcher), Outbox::default());
    let run = LocalRun { job, dispatcher, store: store.as_ref(), options, outbox, span };
    run.solve(engine, &mut collector, watch)?;
    tracing::debug!(parent: &run.span, "solved");
    let results = run.dispatcher.into_inner().remove_job(JOB).expect("the job was added above");
    Ok(Session { store, results, collector })
}

struct LocalRun<'a> {
    job: &'a Arc<Job>,
    dispatcher: Mutex<Dispatcher>,
    store: Option<&'a Store>,
    options: &'a RunOptions,
    outbox: Outbox,
    /// The job's span. With only one job, it is shown only in verbose logs.
    span: tracing::Span,
}

impl LocalRun<'_> {
    fn solve(
        &self,
        Engine { pool, gpu, .. }: &Engine,
        collector: &mut Collector<'_>,
        watch: &mut dyn FnMut(&RunStatus),
    ) -> Result<(), Error> {
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| {
                let mut failure = Ok(());
                work(pool, gpu.as_ref(), &self.outbox, 1, |capacity| {
                    self.next_batch(capacity).map_err(|error| failure = Err(error)).ok()?
                });
                self.outbox.close();
                failure
            });
            let recorded = self.record(collector, watch);
            if recorded.is_err() {
                self.options.stop.store(true, Ordering::Relaxed);
                self.outbox.close();
            }
            let leased = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            recorded.and(leased.map_err(Error::from))
        })
    }

    fn next_batch(&self, capacity: Capacity) -> Result<Option<Batch>, StoreError> {
        if self.options.stop.load(Ordering::Relaxed) {
            return Ok(None);
        }
        Ok(self.dispatcher.lock().lease(WorkerId(0), capacity, NOW)?.map(|(grant, samples)| {
            Batch {
                lease: grant.lease,
                span: tracing::debug_span!(parent: &self.span, "lease", id = grant.lease.0),
                job: Arc::clone(self.job),
                classifier: grant.classifier as usize,
                samples,
                checkpoint_every: self.store.map(|_| self.options.checkpoint_every),
                stop: Arc::clone(&self.options.stop),
            }
        }))
    }

    fn record(
        &self,
        collector: &mut Collector<'_>,
        watch: &mut dyn FnMut(&RunStatus),
    ) -> Result<(), Error> {
        while let Some(reports) = self.outbox.take(COMMIT_EVERY) {
            // The lock is taken for each report, so that a free thread never waits long for work.
            for report in reports {
                self.dispatcher.lock().report(report, NOW)?;
            }
            let flushed = self.dispatcher.lock().flush()?;
            if let Some(mut finished) = flushed {
                self.store.map_or(Ok(()), Store::sync)?;
                // Findings are too large to sort quickly in place.
                let mut order = Vec::from_iter(&mut finished);
                order.sort_by_key(|done| done.unit);
                for done in order {
                    collector.add(done.unit, std::mem::take(&mut done.findings));
                }
                collector.advance()?;
            }
            watch(&collector.status);
        }
        Ok(())
    }
}
