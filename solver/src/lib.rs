//! Decides whether a model's label survives every perturbation in a region.
//!
//! From the top down: `triage` screens a batch, `sweep` searches one sample's radii, `task` reasons
//! about votes at one radius, `claim` branches, and `ladder` bounds one box. The bounds work on a
//! `ridge`, and know the kernels only through `curve`. Nothing here does I/O.

mod attack;
mod claim;
mod curve;
mod first_order;
mod frontier;
mod game;
mod intervals;
mod joint;
mod ladder;
mod linear;
mod matrix_game;
mod meter;
mod monotone;
mod objective;
mod planes;
mod predict;
mod ridge;
mod saved;
mod screen;
mod search;
mod second_order;
mod simd;
mod split;
mod stage;
mod subgradient;
mod sweep;
mod task;
#[cfg(test)]
mod tests;
mod triage;
mod votes;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::prelude::*;
use svmcert_common::{Dataset, Evaluator, Model, Progress, Radii, Region, Settings};
pub use svmcert_cuda::{Error as GpuError, Gpu};

use crate::planes::Planes;
use crate::screen::Screen;
use crate::stage::Stage;
use crate::sweep::Sweep;

/// What every sample of a batch is asked.
#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    /// The samples.
    pub data: &'a Dataset,
    /// The shape of their regions.
    pub region: &'a Region,
    /// The sizes of their regions.
    pub radii: &'a Radii,
    /// How hard to try.
    pub settings: &'a Settings,
}

/// The caller's side of a running batch. Its methods are called from the solver's threads.
pub trait Supervisor: Sync {
    /// Whether to checkpoint the samples under way and return.
    fn should_stop(&self) -> bool;
    /// How long a sample may run between checkpoints.
    fn checkpoint_interval(&self) -> std::time::Duration;
    /// Takes the state of an unfinished sample.
    fn checkpoint(&self, sample: u32, progress: Progress);
    /// Takes a sample that has an answer at every radius.
    fn finish(&self, sample: u32, progress: Progress);
}

/// A model prepared for verification.
#[derive(Debug)]
pub struct Solver {
    evaluator: Evaluator,
    screen: Option<Box<dyn Stage>>,
    gpu: Option<Arc<Gpu>>,
}

impl Solver {
    /// Prepares `model` for samples with `features` features.
    pub fn new(model: Arc<Model>, features: usize) -> Self {
        Self::on(None, model, features)
    }

    /// The same, with the heavy work on `gpu`. If that has a fault, the CPU takes over, so the
    /// results still hold. A caller that would rather stop asks [`Self::has_fault`].
    pub fn on(gpu: Option<&Arc<Gpu>>, model: Arc<Model>, features: usize) -> Self {
        let evaluator = Evaluator::new(model, features);
        let screen: Option<Box<dyn Stage>> = match (Planes::new(&evaluator), gpu) {
            (Some(planes), _) => Some(Box::new(planes)),
            (None, Some(gpu)) => Screen::new(&evaluator).map(|screen| screen.onto(gpu, &evaluator)),
            (None, None) => Screen::new(&evaluator).map(|screen| Box::new(screen) as _),
        };
        Self { screen, evaluator, gpu: gpu.cloned() }
    }

    /// Whether its GPU has failed.
    pub fn has_fault(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| gpu.fault().is_some())
    }

    /// The class of each given sample.
    pub fn predict(&self, data: &Dataset, samples: &[u32]) -> Vec<usize> {
        let predictions = predict::predict(self.screen.as_deref(), &self.evaluator, data, samples);
        predictions.into_iter().map(|prediction| prediction.class).collect()
    }

    /// Continues each sample from its progress, on the current rayon pool, until it has an answer
    /// at every radius or the supervisor asks to stop. A sample's result does not depend on the
    /// others in the batch. If solving a sample panics, its open tasks end as errors.
    pub fn solve(
        &self,
        query: Query<'_>,
        batch: Vec<(u32, Progress)>,
        supervisor: &dyn Supervisor,
    ) {
        let screened =
            triage::run(self.screen.as_deref(), &self.evaluator, query, batch, supervisor);
        let mut open = Vec::new();
        for item in screened {
            if item.is_settled() {
                supervisor.finish(item.sample, item.progress);
            } else {
                open.push(item);
            }
        }
        open.into_par_iter().with_max_len(1).for_each(|item| {
            let sweep =
                || Sweep::new(&self.evaluator, self.gpu.as_ref(), query, supervisor, &item).run();
            if let Err(panic) = catch_unwind(AssertUnwindSafe(sweep)) {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
                let mut progress = Progress { saved: Vec::new(), ..item.progress };
                progress.findings.fail(query.radii, &format!("the solver failed: {cause}"));
                supervisor.finish(item.sample, progress);
            }
        });
    }
}
