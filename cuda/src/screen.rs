//! A model that stays on the GPU, and the screen's sums for panels of samples.

use std::sync::Arc;

use bytemuck::Zeroable;
use cudarc::driver::DeviceRepr;

use crate::product::TILE;
use crate::queue::{Address, Blocks, Queue, plain_data};
use crate::{Curve, Gpu};

/// The most samples in a panel. Each of the solver's threads has its own, which fills the GPU.
const MAX_WIDTH: usize = 2 * TILE;
/// Panels are made narrower to stay under this, which also bounds their memory on the host.
const PANEL_BYTES: usize = 256 << 20;
/// The samples in one block of the kernels that sum.
const GROUP: usize = 8;

/// A support vector s, for a kernel written h(α s·x + β(s) + β(x)).
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct VectorFacts {
    /// β(s)
    pub offset: f64,
    /// About the absolute sum that makes β(s).
    pub offset_size: f64,
    /// At least α‖s‖.
    pub norm: f64,
    /// The f32 error of α s·x, divided by ‖x‖.
    pub dot_error: f64,
}

/// A box with centre c and radius r. A point has no radius.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C)]
pub struct BoxFacts {
    /// −β(c)
    pub decayed: f64,
    /// At least ‖c‖ + ‖r‖.
    pub span: f64,
    /// At least γ‖r‖², for RBF.
    pub depth: f64,
    /// At least 2γ|c|·r, for RBF.
    pub bias_reach: f64,
}

/// The sums over one score's terms for one sample. Only the first three apply at a point.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Sums {
    /// The terms, or the lines below them, at the centre. Only RBF's lines include the bias.
    pub value: f64,
    /// What the f64 rounding is relative to.
    pub magnitude: f64,
    /// What the error of the terms' arguments can cost.
    pub argument_error: f64,
    /// α Σ|μᵢ|‖sᵢ‖
    pub slope_norm: f64,
    bias_slope: f64,
    /// r·|Σ μᵢsᵢ + μ₀c|
    pub fall: f64,
}

/// The score of a pair of classes.
#[derive(Debug, Clone, Copy)]
pub struct PairExpansion<'a> {
    /// Each term's vector.
    pub rows: &'a [u32],
    /// Each term's weight.
    pub coefficients: &'a [f64],
    /// The constant.
    pub bias: f64,
}

/// What the screen needs of a model, but for the vectors' entries.
#[derive(Debug)]
pub struct ScreenModel<'a> {
    /// h
    pub curve: Curve,
    /// α
    pub factor: f64,
    /// The f64 error of h's argument, relative to the absolute sum of its terms.
    pub argument_error: f64,
    /// The length of a vector.
    pub features: usize,
    /// The support vectors.
    pub vectors: &'a [VectorFacts],
    /// The scores.
    pub pairs: &'a [PairExpansion<'a>],
    /// The most scores that are bounded at once.
    pub own_pairs: usize,
}

#[derive(Debug, Clone, Copy)]
#[repr(C)]
struct ScoreTerms {
    first_term: usize,
    terms: usize,
    first_slope: usize,
    sign: f64,
    bias: f64,
}

plain_data!(VectorFacts, BoxFacts, Sums, ScoreTerms);

#[derive(Debug, Clone, Copy)]
#[repr(C)]
struct ModelBuffers {
    curve: Curve,
    factor: f64,
    argument_error: f64,
    vector_count: usize,
    features: usize,
    entries: Address,
    vectors: Address,
    rows: Address,
    coefficients: Address,
}

#[repr(C)]
struct ScreenArguments {
    model: ModelBuffers,
    samples: usize,
    planes: usize,
    coordinates: Address,
    boxes: Address,
    scores: Address,
    products: Address,
    slopes: Address,
    gradients: Address,
    sums: Address,
}

// SAFETY: it is plain data, laid out as in screen.cu.
unsafe impl DeviceRepr for ScreenArguments {}

/// A model in the GPU's memory.
#[derive(Debug)]
pub struct Resident {
    model: ModelBuffers,
    scores: Vec<ScoreTerms>,
    width: usize,
    _buffers: Queue,
    gpu: Arc<Gpu>,
}

impl Resident {
    /// Uploads a model. If it fits, `entries` is called for its vectors, dense and one after another.
    pub fn load(
        gpu: &Arc<Gpu>,
        model: &ScreenModel<'_>,
        entries: impl FnOnce() -> Vec<f32>,
    ) -> Option<Self> {
        let &ScreenModel { curve, factor, argument_error, features, vectors, pairs, own_pairs } =
            model;
        let (mut rows, mut coefficients, mut scores) = (Vec::new(), Vec::new(), Vec::new());
        for pair in pairs {
            let (first_term, terms, bias) = (rows.len(), pair.rows.len(), pair.bias);
            scores.push(ScoreTerms { first_term, terms, first_slope: 0, sign: 1.0, bias });
            rows.extend_from_slice(pair.rows);
            coefficients.extend_from_slice(pair.coefficients);
            assert!(rows.len() == coefficients.len() && terms < 1 << 31);
        }
        assert!(rows.iter().all(|&row: &u32| (row as usize) < vectors.len()));
        assert!(features.max(vectors.len()) < 1 << 31);

        let longest = scores.iter().map(|score| score.terms).max().unwrap_or(0);
        let floats = 2 * (features + vectors.len()) + own_pairs * (longest + features);
        let sample_bytes = panel_bytes(floats, scores.len(), 1);
        let width = (gpu.for_calls.total.min(PANEL_BYTES) / sample_bytes).min(MAX_WIDTH);
        let bytes = 4 * vectors.len() * features + size_of_val(vectors) + 12 * rows.len();
        let reservation = gpu.for_models.take(bytes).filter(|_| width > 0)?;
        let entries = entries();
        assert_eq!(entries.len(), vectors.len() * features);
        gpu.attempt(|context| {
            let mut queue = Queue::new(context, reservation)?;
            let model = ModelBuffers {
                curve,
                factor,
                argument_error,
                vector_count: vectors.len(),
                features,
                entries: queue.upload(&entries)?,
                vectors: queue.upload(vectors)?,
                rows: queue.upload(&rows)?,
                coefficients: queue.upload(&coefficients)?,
            };
            queue.wait()?;
            Ok(Self { model, scores, width, _buffers: queue, gpu: Arc::clone(gpu) })
        })
    }

    /// The most samples that fit in one call.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The sums for each pair in turn, at each point.
    pub fn values(&self, points: &[f32], facts: &[BoxFacts]) -> Option<Vec<Sums>> {
        self.sums(&self.scores, 1, points, facts)
    }

    /// The sums for each given pair and sign in turn, in each box. A box is c and then r.
    pub fn lines(
        &self,
        pairs: &[(usize, f64)],
        boxes: &[f32],
        facts: &[BoxFacts],
    ) -> Option<Vec<Sums>> {
        let mut next_slope = 0;
        let signed = |&(pair, sign): &(usize, f64)| {
            let score = ScoreTerms { first_slope: next_slope, sign, ..self.scores[pair] };
            next_slope += score.terms;
            score
        };
        self.sums(&pairs.iter().map(signed).collect::<Vec<_>>(), 2, boxes, facts)
    }

    fn sums(
        &self,
        scores: &[ScoreTerms],
        planes: usize,
        coordinates: &[f32],
        facts: &[BoxFacts],
    ) -> Option<Vec<Sums>> {
        let (ModelBuffers { vector_count, features, .. }, samples) = (self.model, facts.len());
        assert!(samples <= self.width && coordinates.len() == samples * planes * features);
        let bounded = if planes == 2 { scores } else { &[] };
        let slopes: usize = bounded.iter().map(|score| score.terms).sum();
        let floats = planes * (features + vector_count) + slopes + bounded.len() * features;
        self.gpu.call(panel_bytes(floats, scores.len(), samples), |queue| {
            let panel = ScreenArguments {
                model: self.model,
                samples,
                planes,
                coordinates: queue.upload(coordinates)?,
                boxes: queue.upload(facts)?,
                scores: queue.upload(scores)?,
                products: queue.allocate::<f32>(planes * vector_count * samples)?,
                slopes: queue.allocate::<f32>(slopes * samples)?,
                gradients: queue.allocate::<f32>(bounded.len() * features * samples)?,
                sums: queue.allocate::<Sums>(scores.len() * samples)?,
            };
            let tiles = |rows: usize| rows.div_ceil(TILE) * samples.div_ceil(TILE);
            let (groups, kernels) = (samples.div_ceil(GROUP), &self.gpu.kernels);
            let sum = if planes == 2 { &kernels.sum_lines } else { &kernels.sum_values };
            for (kernel, blocks) in [
                (&kernels.project, planes * tiles(vector_count)),
                (sum, scores.len() * groups),
                (&kernels.gradients, bounded.len() * tiles(features)),
                (&kernels.falls, bounded.len() * groups),
            ] {
                // SAFETY: the buffers are sized for these blocks, and `load` checked the rows.
                unsafe { queue.launch(kernel, Blocks::Independent(blocks), &panel)? };
            }
            let mut sums = vec![Sums::zeroed(); scores.len() * samples];
            queue.download(panel.sums, &mut sums)?;
            Ok(sums)
        })
    }
}

/// The memory of a call in which each sample has this many f32 values and scores.
fn panel_bytes(floats: usize, scores: usize, samples: usize) -> usize {
    samples * (4 * floats + size_of::<BoxFacts>() + scores * size_of::<Sums>())
        + scores * size_of::<ScoreTerms>()
}
