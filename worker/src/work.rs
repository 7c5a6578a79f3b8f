//! The worker's loop, the same in a local run and on a cluster.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use rayon::ThreadPool;
use svmcert_common::Model;
use svmcert_proto::Capacity;
use svmcert_solver::{Gpu, Solver};

use crate::{Batch, Outbox};

/// A thread that waits within one batch starts the next on top of it. Without a limit, a long run of
/// quick batches can overflow its stack.
const SPARE_BATCHES: usize = 8;

#[derive(Default)]
struct InHand {
    /// Those that are not finished.
    samples: usize,
    /// Those that are still on a thread's stack, even if their samples are finished.
    batches: usize,
}

/// Solves the batches that `next` gives, on `pool` and any `gpu`, until it gives None or the GPU
/// fails. The last `prepared` models are kept ready. Call this from outside the pool.
///
/// `next` is called as soon as there are fewer samples in hand than threads, and no sooner. So the
/// end of one batch overlaps the next, and a worker does not hold work that another could start.
pub fn work(
    pool: &ThreadPool,
    gpu: Option<&Arc<Gpu>>,
    outbox: &Outbox,
    prepared: usize,
    mut next: impl FnMut(Capacity) -> Option<Batch>,
) {
    let (threads, held, room) =
        (pool.current_num_threads(), Mutex::<InHand>::default(), Condvar::new());
    let has_room =
        |held: &InHand| held.samples < threads && held.batches < 2 * threads + SPARE_BATCHES;
    let finished = |samples, batches| {
        let mut held = held.lock();
        *held = InHand { samples: held.samples - samples, batches: held.batches - batches };
        if has_room(&held) {
            room.notify_one();
        }
    };
    let mut solvers = Solvers { capacity: prepared, recent: VecDeque::new() };
    pool.in_place_scope(|scope| {
        loop {
            room.wait_while(&mut held.lock(), |held| !has_room(held));
            if gpu.is_some_and(|gpu| gpu.fault().is_some()) {
                break;
            }
            let free = threads - held.lock().samples;
            let Some(batch) = next(Capacity { threads, free }) else { break };
            let solver = solvers.get(pool, gpu, &batch);
            let mut held = held.lock();
            *held =
                InHand { samples: held.samples + batch.samples.len(), batches: held.batches + 1 };
            scope.spawn(move |_| {
                batch.solve(solver.as_deref(), outbox, &|| finished(1, 0));
                finished(0, 1);
            });
        }
    });
}

/// The models prepared most recently, newest first.
struct Solvers {
    capacity: usize,
    recent: VecDeque<(Arc<Model>, usize, Arc<Solver>)>,
}

impl Solvers {
    /// None if preparing the model panicked.
    fn get(
        &mut self,
        pool: &ThreadPool,
        gpu: Option<&Arc<Gpu>>,
        batch: &Batch,
    ) -> Option<Arc<Solver>> {
        let model = &batch.job.classifiers[batch.classifier].model;
        let features = batch.job.data.features();
        let position = self.recent.iter().position(|e| Arc::ptr_eq(&e.0, model) && e.1 == features);
        let solver = match position.and_then(|position| self.recent.remove(position)) {
            Some((_, _, solver)) => solver,
            None => {
                self.recent.truncate(self.capacity.saturating_sub(1));
                let prepare = || pool.install(|| Solver::on(gpu, Arc::clone(model), features));
                let solver = catch_unwind(AssertUnwindSafe(prepare)).ok()?;
                tracing::debug!(parent: &batch.span, "prepared a model");
                Arc::new(solver)
            }
        };
        self.recent.push_front((Arc::clone(model), features, Arc::clone(&solver)));
        Some(solver)
    }
}
