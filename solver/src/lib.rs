//! Decides whether a model's prediction survives every perturbation in a region. Nothing here does I/O.
//!
//! Everything rests on one question: is this kernel expansion above this threshold on this domain?
//! A bound answers yes, with a witness, and an attack answers no, with a point.
//!
//! | Module | Owns |
//! |---|---|
//! | `objective` | The question's expansion and threshold |
//! | `domain` | The sets that it is asked on |
//! | `property` | Which questions make up a task, such as those that keep a vote's winner |
//! | `search` | Batches, radii, branching and attacks. None of it is trusted |
//! | `bound` | The rungs of the ladder, which make the proofs |
//! | `ridge` | The form of an objective on a domain that the rungs share |
//! | `kernel` | Each kernel's scalar function, common factor and rounding |
//! | `algebra` | Products and factorisations over shared support vectors |
//! | `workspace` | What a rung works with: the algebra, a budget and a deadline |
//!
//! A caller makes a [`Solver`] for each model, and gives [`Solver::solve`] a batch of samples. The
//! results go to its [`Supervisor`].

mod algebra;
mod bound;
mod domain;
mod kernel;
mod objective;
mod property;
mod ridge;
mod search;
#[cfg(test)]
mod tests;
mod workspace;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::prelude::*;
use svmcert_common::{Dataset, Evaluator, Model, Progress, Property, Radii, Region, Settings};
pub use svmcert_cuda::{Error as GpuError, Gpu};

use crate::algebra::Algebra;
use crate::bound::screen::{self, Screen};
use crate::objective::SharedModel;
use crate::property::{BandGoal, Goal, MeanGoal, RangeGoal};
use crate::search::predict::{self, Prediction};
use crate::search::{batch, sweep::Sweep};

/// What every sample of a batch is asked.
#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    /// The samples.
    pub data: &'a Dataset,
    /// What is asked about their regions.
    pub property: Property,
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
    model: SharedModel,
    screen: Option<Box<dyn Screen>>,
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
        let model = SharedModel::new(Evaluator::new(model, features)).on(gpu);
        Self { screen: screen::choose(&model.evaluator, gpu), model, gpu: gpu.cloned() }
    }

    /// Whether its GPU has failed.
    pub fn has_fault(&self) -> bool {
        self.gpu.as_ref().is_some_and(|gpu| gpu.fault().is_some())
    }

    /// The class of each given sample.
    pub fn predict(&self, data: &Dataset, samples: &[u32]) -> Vec<usize> {
        let found = predict::predict(self.screen.as_deref(), &self.model.evaluator, data, samples);
        found.into_iter().map(|prediction| prediction.class).collect()
    }

    /// A regressor's output for each given sample.
    pub fn outputs(&self, data: &Dataset, samples: &[u32]) -> Vec<f64> {
        predict::outputs(&self.model.evaluator, data, samples).map(|output| output.value).collect()
    }

    /// Continues each sample from its progress, on the current rayon pool, until it has an answer
    /// at every radius or the supervisor asks to stop. A sample's result does not depend on the
    /// others in the batch. If solving a sample panics, its open tasks end as errors.
    pub fn solve(
        &self,
        query: Query<'_>,
        samples: Vec<(u32, Progress)>,
        supervisor: &dyn Supervisor,
    ) {
        match query.property {
            Property::Label if self.model.evaluator.model().is_ensemble() => {
                self.pursue::<MeanGoal>(query, samples, supervisor)
            }
            Property::Label => self.pursue::<Prediction>(query, samples, supervisor),
            Property::Threshold(_) | Property::Within(_) => {
                self.pursue::<BandGoal>(query, samples, supervisor)
            }
            Property::Range(_) => self.pursue::<RangeGoal>(query, samples, supervisor),
        }
    }

    fn pursue<G: Goal>(
        &self,
        query: Query<'_>,
        samples: Vec<(u32, Progress)>,
        supervisor: &dyn Supervisor,
    ) {
        let (screen, evaluator) = (self.screen.as_deref(), &self.model.evaluator);
        let mut open = Vec::with_capacity(samples.len());
        for (item, on_target) in batch::screen::<G>(screen, evaluator, query, samples, supervisor) {
            if item.is_settled() && on_target.as_ref().is_none_or(|other| other.is_settled()) {
                let on_target = on_target.map(|other| other.progress);
                supervisor.finish(item.sample, item.progress.with_on_target(on_target));
            } else {
                open.push((item, on_target));
            }
        }
        let (algebra, parent) = (Algebra::new(self.gpu.clone()), tracing::Span::current());
        open.into_par_iter().with_max_len(1).for_each(|(item, on_target)| {
            let _span =
                tracing::debug_span!(parent: &parent, "sample", row = item.sample).entered();
            let sweep = |screened, complete: &dyn Fn(Progress) -> Progress| {
                Sweep::new(&self.model, &algebra, query, supervisor, screened, complete).run()
            };
            let with_screened = |own: Progress| {
                own.with_on_target(on_target.as_ref().map(|other| other.progress.clone()))
            };
            let sweep_both = || {
                let own = sweep(&item, &with_screened)?;
                let Some(other) = &on_target else { return Some(own) };
                let with_own = |other| own.clone().with_on_target(Some(other));
                sweep(other, &with_own).map(with_own)
            };
            let finished = catch_unwind(AssertUnwindSafe(sweep_both)).unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
                let mut findings = with_screened(item.progress.clone()).findings;
                findings.fail(query.radii, &format!("the solver failed: {cause}"));
                Some(Progress { findings, saved: Vec::new() })
            });
            if let Some(progress) = finished {
                supervisor.finish(item.sample, progress);
            }
        });
    }
}
