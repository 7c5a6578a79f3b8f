//! The screen on a GPU, for hundreds of samples at once.
//!
//! The kernels in `cuda/kernels/screen.cu` return sums in f64, from products in f32. With a line of
//! slope μᵢ below each term, as in [`super::bound`],
//!
//! ```text
//! g ≥ Σ lineᵢ(zᵢ) + bias − α r·|Σ μᵢsᵢ + μ₀c|
//! ```
//!
//! Rounding has three parts, which [`KernelScreen::conclude`] charges. The f32 error ηᵢ of each argument costs |μᵢ|ηᵢ, and at
//! a point it costs the term's steepest slope times ηᵢ. The f32 error of the last product is relative
//! to α‖r‖ Σ|μᵢ|‖sᵢ‖. The f64 work is relative to the terms' magnitudes. The GPU's vectors are dense,
//! but a product with zero adds no error, so the CPU's ηᵢ holds.

mod check;

use std::sync::Arc;

use rayon::prelude::*;
use svmcert_common::rounding::{ErrorBound, LowerBound};
use svmcert_common::{Dataset, Evaluator, Expansion, Prepared, Score};
use svmcert_cuda::{self as cuda, BoxFacts, Gpu, Resident};

use super::bound::{Panel, Sums};
use super::{FLOOR, KernelScreen, LANES, VectorFacts};
use crate::Query;
use crate::algebra::simd::dot;
use crate::bound::screen::{Boxes, Screen, outer_boxes};
use crate::kernel::Shape;

/// A large model stays on the CPU if this many of its entries are zero for each one that is not.
const SPARSE: usize = 64;
const LARGE: usize = 1 << 22;

#[derive(Debug)]
struct GpuScreen {
    screen: KernelScreen,
    resident: Resident,
}

impl KernelScreen {
    /// Moves the screen to the GPU, unless it is too sparse or too large.
    pub fn onto(self, gpu: &Arc<Gpu>, evaluator: &Evaluator) -> Box<dyn Screen> {
        let Some(resident) = self.upload(gpu, evaluator) else {
            if gpu.fault().is_none() {
                tracing::warn!("the model is too sparse or too large to screen on the GPU");
            }
            return Box::new(self);
        };
        let moved = GpuScreen { screen: self, resident };
        match moved.check(evaluator) {
            Ok(()) => Box::new(moved),
            Err(cause) => {
                gpu.fail(cause);
                Box::new(moved.screen)
            }
        }
    }

    fn upload(&self, gpu: &Arc<Gpu>, evaluator: &Evaluator) -> Option<Resident> {
        let (rows, features) = (evaluator.vectors(), self.origin.len());
        if rows.len() * features > LARGE.max(SPARSE * rows.entries()) {
            return None;
        }
        let facts = |&VectorFacts { offset, offset_size, norm, entries, .. }: &VectorFacts| {
            // The device sums a whole row in one run.
            let dot_error = ErrorBound::single(entries + 6, norm).get();
            cuda::VectorFacts { offset, offset_size, norm, dot_error }
        };
        let pairs = evaluator.pairs().iter().map(|Expansion { rows, coefficients, bias }| {
            cuda::PairExpansion { rows, coefficients, bias: *bias }
        });
        let model = cuda::ScreenModel {
            curve: self.curve.for_gpu(),
            factor: self.factor,
            argument_error: self.argument_error(),
            features,
            vectors: &self.vectors.iter().map(facts).collect::<Vec<_>>(),
            pairs: &pairs.collect::<Vec<_>>(),
            own_pairs: evaluator.model().classes().len() - 1,
        };
        let shifted =
            |row: Vec<f64>| row.into_iter().zip(&self.origin).map(|(s, o)| (s - o) as f32);
        let entries = || rows.iter().flat_map(|row| shifted(row.to_dense(features))).collect();
        Resident::load(gpu, &model, entries)
    }
}

impl GpuScreen {
    /// The scores at prepared points, or none after a fault.
    fn scores_at(&self, evaluator: &Evaluator, samples: &[Prepared<'_>]) -> Vec<Vec<Score>> {
        let (mut coordinates, mut facts) = (Vec::new(), Vec::new());
        for mut point in samples.iter().map(|sample| sample.point.to_vec()) {
            point.iter_mut().zip(&self.screen.origin).for_each(|(x, origin)| *x -= origin);
            coordinates.extend(point.iter().map(|&x| x as f32));
            let square_norm = dot(&point, &point);
            let (decayed, span) = (self.screen.decay * square_norm, square_norm.sqrt() + FLOOR);
            facts.push(BoxFacts { decayed, span, ..BoxFacts::default() });
        }
        let Some(sums) = self.resident.values(&coordinates, &facts) else { return Vec::new() };
        let scores = |(sample, prepared): (usize, &Prepared<'_>)| {
            let enclose = |(index, pair): (usize, &Expansion)| {
                let sums = sums[index * facts.len() + sample];
                let roundings = pair.rows.len() + 2 + self.screen.curve.roundings();
                let error = ErrorBound::double(roundings, sums.magnitude + pair.bias.abs())
                    + evaluator.tolerance_at(index, prepared);
                Score { value: sums.value + pair.bias, error: sums.argument_error + error.get() }
            };
            evaluator.pairs().iter().enumerate().map(enclose).collect()
        };
        samples.iter().enumerate().map(scores).collect()
    }
}

impl Screen for GpuScreen {
    fn width(&self) -> usize {
        self.resident.width()
    }

    fn scores(&self, evaluator: &Evaluator, data: &Dataset, samples: &[u32]) -> Vec<Vec<Score>> {
        let points: Vec<_> = samples.iter().map(|&sample| data.point(sample)).collect();
        self.scores_at(evaluator, &points.iter().map(|x| evaluator.prepare(x)).collect::<Vec<_>>())
    }

    /// The kernels know only boxes.
    fn bound_regions(
        &self,
        evaluator: &Evaluator,
        scores: &[(usize, f64)],
        query: Query<'_>,
        tasks: &[(u32, f64)],
    ) -> Vec<Vec<LowerBound>> {
        if query.region.order().is_none() {
            return self.bound(evaluator, scores, &mut outer_boxes(evaluator, query, tasks));
        }
        let on_cpu = |tasks| self.screen.bound_regions(evaluator, scores, query, tasks);
        tasks.par_chunks(LANES).flat_map_iter(on_cpu).collect()
    }

    fn bound(
        &self,
        evaluator: &Evaluator,
        pairs: &[(usize, f64)],
        boxes: Boxes<'_>,
    ) -> Vec<Vec<LowerBound>> {
        let count = boxes.len();
        let panels: Vec<Panel> =
            (0..count.div_ceil(LANES)).map(|_| self.screen.panel(boxes.take(LANES))).collect();
        let place = |sample: usize| (&panels[sample / LANES], sample % LANES);
        let mut coordinates = Vec::with_capacity(2 * count * evaluator.features());
        let mut facts = Vec::with_capacity(count);
        for (panel, lane) in (0..count).map(place) {
            for plane in 0..2 {
                coordinates.extend(panel.boxes.iter().map(|feature| feature[plane].0[lane]));
            }
            facts.push(BoxFacts {
                decayed: panel.decayed[lane],
                span: panel.span[lane],
                depth: panel.depth[lane],
                bias_reach: panel.bias_reach[lane],
            });
        }
        let Some(sums) = self.resident.lines(pairs, &coordinates, &facts) else {
            return vec![vec![LowerBound::NONE; pairs.len()]; count];
        };
        let bounds = |sample: usize| {
            let conclude = |(&pair, sums): (_, &[cuda::Sums])| {
                let cuda::Sums { value, magnitude, argument_error, slope_norm, fall, .. } =
                    sums[sample];
                let sums = Sums { value, magnitude, argument_error, slope_norm, fall };
                self.screen.conclude(evaluator, pair, sums, place(sample))
            };
            pairs.iter().zip(sums.chunks(count)).map(conclude).collect()
        };
        (0..count).map(bounds).collect()
    }
}
