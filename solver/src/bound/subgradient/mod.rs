//! SDVer: subgradient ascent with Adam on the layer-by-layer Lagrangian dual.
//!
//! This is Algorithm 1 of *Evaluating robustness of support vector machines with the Lagrangian
//! dual approach*, with its slips corrected: the dual is maximised, each
//! coefficient takes the end of its interval that minimises, and the best bound is kept.
//!
//! It is valid only on a box. Its witness is the multipliers, which [`Sdver`] holds.
//!
//! The rigorous bound costs several steps, so it is evaluated on a schedule that depends only on
//! the step number and the device. The result therefore does not depend on where the ascent is
//! interrupted.

mod adam;
mod affine;
mod block;
mod gpu;
pub mod network;
mod squares;

use std::sync::Arc;

use adam::Adam;
use block::Block;
use network::{Multipliers, Network, Scratch};
use serde::{Deserialize, Serialize};
use svmcert_common::rounding::LowerBound;
use svmcert_common::{Bounds, Evaluator, Method, Rung, Settings};

use crate::Gpu;
use crate::algebra::simd::dispatch;
use crate::objective::Objective;
use crate::workspace::Workspace;

/// The most support vectors times features in one pair. RBF needs 36 bytes for each.
const MAX_UNITS: usize = 1 << 25;
/// The most steps between two evaluations of the bound.
const CHECK_EVERY: u64 = 256;
/// The fewest and the most on a GPU, where an evaluation costs hundreds of steps.
const GPU_CHECKS: [u64; 2] = [16, 8192];
/// A step of less work is quicker on the CPU than the barriers in one on a GPU.
const GPU_STEP_WORK: usize = 10_000;
/// The most work in one launch, which nothing can interrupt and a display's watchdog could end.
const GPU_LAUNCH_WORK: u64 = 100 * TURN_WORK;
/// The work after which a turn ends.
const TURN_WORK: u64 = 20_000_000;
/// A turn takes at least this many steps, since starting one costs about a step.
const TURN_STEPS: u64 = 64;
/// Finished multipliers are kept, for a larger step limit to continue, if they are this small or
/// took this many steps. The rest are cheaper to recompute than to store.
const KEEP_BYTES: usize = 1 << 20;
const KEEP_STEPS: u64 = 100_000;

/// The ascent for one pair.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sdver {
    multipliers: Multipliers,
    decayed: [f64; 2],
    steps: u64,
    /// The step limit that ended it, if one has.
    exhausted: Option<u64>,
    /// The best bound so far, net of the runtime's rounding.
    pub best: LowerBound,
    #[serde(skip)]
    network: Option<Arc<Network>>,
}

impl Sdver {
    pub fn new() -> Self {
        let (multipliers, best) = (Multipliers::default(), LowerBound::NONE);
        Self { multipliers, decayed: [1.0; 2], steps: 0, exhausted: None, best, network: None }
    }

    pub fn has_steps_left(&self, settings: &Settings) -> bool {
        self.exhausted.is_none_or(|limit| limit < settings.max_steps)
    }

    /// Takes one turn's steps, given a value that the objective reaches. Returns whether the ascent
    /// is over for good: the bound is positive, the gap is closed, or the subgradient is zero.
    pub fn advance(
        &mut self,
        objective: &Objective<'_>,
        bounds: &Bounds,
        upper: f64,
        settings: &Settings,
        work: &mut Workspace<'_>,
    ) -> bool {
        let build = || Arc::new(Network::new(objective, bounds, &mut Workspace::new(work.algebra)));
        let network = Arc::clone(self.network.get_or_insert_with(build));
        network.prepare(&mut self.multipliers);
        let (first_step, start, mut scratch) = (self.steps, work.spent.work, None);
        let mut gpu = work.algebra.gpu_for(network.step_work(), GPU_STEP_WORK);
        let steps_per_look = |work: u64| (work / network.step_work() as u64).max(1);
        while self.steps < settings.max_steps {
            if (work.spent.work - start > TURN_WORK && self.steps - first_step >= TURN_STEPS)
                || work.timed_out()
            {
                return false;
            }
            let (from, interval) = match gpu {
                Some(_) => (self.steps, (self.steps / 2).clamp(GPU_CHECKS[0], GPU_CHECKS[1])),
                None => (self.steps, (self.steps / 16).clamp(1, CHECK_EVERY)),
            };
            let check = (from + 1).next_multiple_of(1 << interval.ilog2()).min(settings.max_steps);
            let is_active = if let Some(device) = gpu {
                let to = check.min(from + steps_per_look(GPU_LAUNCH_WORK));
                let Some(is_active) = self.launch(&network, device, to, settings) else {
                    gpu = None;
                    continue;
                };
                is_active
            } else {
                let scratch = scratch.get_or_insert_with(|| network.scratch(&self.multipliers));
                self.step(&network, scratch, check.min(from + steps_per_look(TURN_WORK)), settings)
            };
            work.count(Rung::Subgradient, self.steps - from);
            work.charge(network.step_work() * (self.steps - from) as usize);
            if self.steps == check || !is_active {
                self.best = self.best.max(objective.net(network.bound(&self.multipliers)));
                if self.best.is_positive() || upper - self.best.get() < settings.theta || !is_active
                {
                    return true;
                }
            }
        }
        if self.multipliers.bytes() > KEEP_BYTES && self.steps < KEEP_STEPS {
            *self = Self { best: self.best, ..Self::new() };
        }
        (self.exhausted, self.network) = (Some(settings.max_steps), None);
        false
    }

    /// Steps up to step `to`, or until a subgradient is zero. Returns whether none was.
    fn step(
        &mut self,
        network: &Network,
        scratch: &mut Scratch,
        to: u64,
        settings: &Settings,
    ) -> bool {
        let (rate, mut is_active) = (rates(settings), true);
        dispatch!(|simd| while is_active && self.steps < to {
            let adam = Adam::next(self.steps, rate(self.steps), &mut self.decayed);
            is_active = network.step(simd, &mut self.multipliers, scratch, adam);
            self.steps += 1;
        });
        is_active
    }

    /// The same in one launch. None if the GPU cannot.
    fn launch(
        &mut self,
        network: &Network,
        gpu: &Gpu,
        to: u64,
        settings: &Settings,
    ) -> Option<bool> {
        let (rate, mut decayed) = (rates(settings), self.decayed);
        let schedule = (self.steps..to).map(|step| Adam::next(step, rate(step), &mut decayed));
        let reached = self.steps + network.steps_on(gpu, &mut self.multipliers, schedule)?;
        (self.steps, self.decayed) = (to.min(reached + 1), decayed);
        Some(reached == to)
    }
}

/// Why the method cannot take on this model, if it is asked to and cannot.
pub fn refusal(evaluator: &Evaluator, settings: &Settings) -> Option<String> {
    let pairs = (settings.method == Method::Subgradient).then(|| evaluator.pairs())?;
    if evaluator.metric().is_some() {
        return Some(
            "the subgradient method has no network form for RBF behind a projection".into(),
        );
    }
    let units = pairs.iter().map(|pair| pair.rows.len()).max()? * evaluator.features();
    (units > MAX_UNITS).then(|| {
        format!("a pair has {units} support vectors times features, over the subgradient method's limit of {MAX_UNITS}")
    })
}

/// Each step's size, which falls linearly.
fn rates(settings: &Settings) -> impl Fn(u64) -> f64 {
    let [first, last] = settings.rates;
    let slope = (last - first) / settings.max_steps.max(2).saturating_sub(1) as f64;
    move |step| first + slope * step as f64
}

/// The end of [−1, 1] that a pull leads to, or the middle if there is none.
#[inline(always)]
fn sign(pull: f32) -> f32 {
    f32::from(pull > 0.0) - f32::from(pull < 0.0)
}

#[inline(always)]
fn dot(a: &[Block<f32>], b: &[Block<f32>]) -> f32 {
    // Four blocks of sums hide the latency of addition.
    let mut sums = [Block::default(); 4];
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    for (a, b) in a.iter().zip(b) {
        for k in 0..4 {
            sums[k] = sums[k] + a[k] * b[k];
        }
    }
    let mut total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        total = total + a * b;
    }
    total.sum()
}
