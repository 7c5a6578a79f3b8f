//! Solving one leased batch.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use svmcert_common::{Job, Progress, Radii};
use svmcert_proto::{LeaseId, SampleSet, WorkerReport};
use svmcert_solver::{Query, Solver, Supervisor};

use crate::Outbox;

const NEVER: Duration = Duration::from_secs(u32::MAX as u64);

/// Leased samples of one classifier, and all that is needed to solve them.
#[derive(Debug)]
pub struct Batch {
    /// The lease.
    pub lease: LeaseId,
    /// The lease's span, in which the solver logs.
    pub span: tracing::Span,
    /// The job.
    pub job: Arc<Job>,
    /// The classifier's position in the job.
    pub classifier: usize,
    /// Each sample, and where to continue it.
    pub samples: Vec<(u32, Progress)>,
    /// How often to save the solver's state. With None, nobody keeps it.
    pub checkpoint_every: Option<Duration>,
    /// Set to make the solver checkpoint and return.
    pub stop: Arc<AtomicBool>,
}

impl Batch {
    /// Reports every sample, unless told to stop or the GPU fails, and then releases the lease. A
    /// solver that is missing, panics or skips a sample gives `error`.
    pub(crate) fn solve(
        self,
        solver: Option<&Solver>,
        outbox: &Outbox,
        finished: &(dyn Fn() + Sync),
    ) {
        let Self { lease, span, job, samples, checkpoint_every, stop, .. } = self;
        let _lease = span.enter();
        let Job { data, property, region, radii, settings, .. } = &*job;
        if samples.is_empty() {
            return outbox.push(WorkerReport::Release(lease));
        }
        let unfinished = Mutex::new(samples.iter().map(|(sample, _)| *sample).collect());
        let stop = &|| stop.load(Ordering::Relaxed) || solver.is_some_and(Solver::has_fault);
        let supervisor =
            BatchSupervisor { lease, radii, checkpoint_every, stop, outbox, unfinished, finished };
        if let Some(solver) = solver {
            let query = Query { data, property: *property, region, radii, settings };
            // The panic hook has printed the cause.
            let _ = catch_unwind(AssertUnwindSafe(|| solver.solve(query, samples, &supervisor)));
        }
        let left = supervisor.unfinished.lock().clone();
        for sample in left.iter() {
            if !supervisor.should_stop() {
                supervisor.send_final(sample, Progress::default());
            }
            supervisor.mark_done(sample);
        }
    }
}

struct BatchSupervisor<'a> {
    lease: LeaseId,
    radii: &'a Radii,
    checkpoint_every: Option<Duration>,
    stop: &'a (dyn Fn() -> bool + Sync),
    outbox: &'a Outbox,
    unfinished: Mutex<SampleSet>,
    finished: &'a (dyn Fn() + Sync),
}

impl BatchSupervisor<'_> {
    fn send(&self, sample: u32, mut progress: Progress) {
        if self.checkpoint_every.is_none() {
            progress.saved.clear();
        }
        self.outbox.push(WorkerReport::Sample(self.lease, sample, progress));
    }

    /// Releases the lease with its last sample. The solver may return much later, since a thread
    /// that waits for the batch takes up other batches meanwhile.
    fn mark_done(&self, sample: u32) {
        let mut left = self.unfinished.lock();
        let (was_left, is_last) = (left.remove(sample), left.is_empty());
        drop(left);
        if was_left {
            if is_last {
                self.outbox.push(WorkerReport::Release(self.lease));
            }
            (self.finished)();
        }
    }

    fn send_final(&self, sample: u32, mut progress: Progress) {
        progress.findings.fail(self.radii, "the solver failed before it had an answer");
        self.send(sample, progress);
    }
}

impl Supervisor for BatchSupervisor<'_> {
    fn should_stop(&self) -> bool {
        (self.stop)()
    }

    fn checkpoint_interval(&self) -> Duration {
        self.checkpoint_every.unwrap_or(NEVER)
    }

    fn checkpoint(&self, sample: u32, progress: Progress) {
        if !progress.saved.is_empty() {
            let bytes: usize = progress.saved.iter().map(|state| state.bytes.len()).sum();
            tracing::trace!(sample, bytes, "made a checkpoint");
        }
        self.send(sample, progress);
        if self.should_stop() {
            self.mark_done(sample);
        }
    }

    fn finish(&self, sample: u32, progress: Progress) {
        let is_left = self.unfinished.lock().contains(sample);
        if is_left {
            self.send_final(sample, progress);
            self.mark_done(sample);
        }
    }
}

#[test]
fn a_lease_is_released_with_its_last_sample_before_the_solver_returns() {
    let (lease, outbox) = (LeaseId(7), Outbox::default());
    let supervisor = BatchSupervisor {
        lease,
        radii: &Radii::new(vec![0.1]).unwrap(),
        checkpoint_every: None,
        stop: &|| false,
        outbox: &outbox,
        unfinished: Mutex::new(SampleSet::from_iter([3, 5])),
        finished: &|| (),
    };
    let finish = |sample| {
        supervisor.finish(sample, Progress::default());
        outbox.take(Duration::ZERO).unwrap()
    };
    assert!(matches!(finish(5)[..], [WorkerReport::Sample(_, 5, _)]));
    assert!(matches!(finish(3)[..], [WorkerReport::Sample(_, 3, _), WorkerReport::Release(_)]));
    assert_eq!(finish(3), []);
}
