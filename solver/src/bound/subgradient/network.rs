//! A score as a feed-forward network, and its Lagrangian dual.
//!
//! The last hidden layer has a unit for each term, x = h(z). With multipliers μ and λ,
//!
//! ```text
//! L = bias + Σ min (wᵢ + λᵢ)xᵢ + Σ min [μᵢtᵢ − λᵢh(originᵢ + tᵢ)] + min of −Σ μᵢtᵢ over the layers below
//! ```
//!
//! with x and t in their intervals. A subgradient is the violation of each layer's equation at
//! those minimisers. Multipliers are stored in units of their natural size, |w| for λ and max|w h′|
//! for μ, and violations in units of their range, so one step size suits every model.
//!
//! Rounding: steps are a search in f32. [`Network::bound`] evaluates L in f64 at whatever the
//! multipliers are, with the error of a ridge whose weights are |w| + 2|λ|, plus that of Σ|μᵢ|Zᵢ.

use pulp::Simd;
use serde::{Deserialize, Serialize};
use svmcert_common::rounding::{ErrorBound, LowerBound, TINY};
use svmcert_common::{Bounds, Form};

use super::adam::{Adam, Units};
use super::affine::Affine;
use super::block::Block;
use super::squares::Squares;
use crate::algebra::simd::{PADDING, Packs, dispatch, dot};
use crate::kernel::relax::Term;
use crate::kernel::{self, Shape};
use crate::objective::Objective;
use crate::ridge::Terms;
use crate::workspace::Workspace;

#[derive(Debug)]
pub enum Below {
    Affine(Affine),
    Squares(Squares),
}

#[derive(Debug)]
pub struct Network {
    pub below: Below,
    pub terms: Terms,
    pub origins: Vec<f64>,
    sizes: Vec<f64>,
    bias: f64,
    /// The least and the most of each h.
    pub outputs: [Vec<f64>; 2],
    /// Half of each interval's width.
    pub reaches: Vec<f64>,
    /// The unit of each μ.
    pub scales: Vec<f64>,
    /// What one unit of each μ weighs in the choice of the input, at most 1.
    pub influence: Vec<Block<f32>>,
    roundings: usize,
}

/// Every multiplier, with its Adam moments.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Multipliers {
    pub last: Vec<Units>,
    pub first: Vec<Units>,
}

impl Multipliers {
    pub fn bytes(&self) -> usize {
        size_of::<Units>() * (self.last.len() + self.first.len())
    }
}

/// Buffers for one step.
#[derive(Debug)]
pub struct Scratch {
    pulls: Vec<Block<f32>>,
    moves: Vec<Block<f32>>,
    inputs: Vec<f32>,
}

impl Network {
    pub fn new(objective: &Objective<'_>, bounds: &Bounds, work: &mut Workspace<'_>) -> Self {
        let reaches_of = |terms: &Terms| -> Vec<f64> {
            terms.high.iter().zip(&terms.low).map(|(high, low)| 0.5 * (high - low) + TINY).collect()
        };
        let (below, terms, [origins, sizes]) = match objective.kernel.form() {
            Form::Radial { .. } => {
                let (squares, terms, placement) = Squares::new(objective, bounds);
                (Below::Squares(squares), terms, placement)
            }
            Form::Dot { .. } => {
                let ridge = kernel::dot_product::ridge(objective, kernel::frame(objective, bounds));
                let affine = Affine::new(&ridge, &reaches_of(&ridge.terms), work.algebra);
                (Below::Affine(affine), ridge.terms, [ridge.origins, ridge.sizes])
            }
        };
        let (reaches, (middles, spreads)) = (reaches_of(&terms), terms.slope_ranges());
        let scales: Vec<f64> =
            middles.iter().zip(spreads).map(|(m, spread)| m.abs() + spread).collect();
        let weigh = |(scale, reach): (&f64, &f64)| match below {
            Below::Affine(_) => scale * reach,
            Below::Squares(_) => *scale,
        };
        let influence: Vec<f64> = scales.iter().zip(&reaches).map(weigh).collect();
        let most = influence.iter().copied().fold(TINY, f64::max);
        let influence = Block::all(&influence).map(|block| (block / most).narrow()).collect();
        let roundings = 4 * bounds.low.len() + 2 * terms.len() + terms.curve.roundings();
        let (outputs, bias) = (terms.output_ranges(), objective.bias());
        Self { below, terms, origins, sizes, bias, outputs, reaches, scales, influence, roundings }
    }

    /// The work of one step.
    pub fn step_work(&self) -> usize {
        self.terms.pass_work() * 2
            + match &self.below {
                Below::Affine(affine) => affine.blocks(),
                Below::Squares(squares) => 10 * squares.blocks(),
            }
    }

    /// Gives `multipliers` this network's shape, with zeros where it had none.
    pub fn prepare(&self, multipliers: &mut Multipliers) {
        let first = if let Below::Squares(squares) = &self.below { squares.blocks() } else { 0 };
        multipliers.first.resize(first, Units::default());
        multipliers.last.resize(self.influence.len(), Units::default());
    }

    /// The buffers for steps from these multipliers.
    pub fn scratch(&self, multipliers: &Multipliers) -> Scratch {
        let [pulls, moves] = [(); 2].map(|()| vec![Block::default(); self.influence.len()]);
        Scratch { pulls, moves, inputs: Squares::inputs(&multipliers.first, &self.influence) }
    }

    /// One step of every multiplier. Returns whether any subgradient was not zero.
    #[inline(always)]
    pub fn step<S: Simd>(
        &self,
        simd: S,
        Multipliers { last, first }: &mut Multipliers,
        Scratch { pulls, moves, inputs }: &mut Scratch,
        adam: Adam,
    ) -> bool {
        moves.fill(Block::default());
        pulls.iter_mut().zip(last.iter()).for_each(|(pull, units)| *pull = units.mu.value);
        let mut is_active = match &self.below {
            Below::Squares(squares) => {
                squares.step((first, inputs), [pulls, &self.influence], adam, moves)
            }
            Below::Affine(affine) => {
                pulls.iter_mut().zip(&self.influence).for_each(|(pull, &w)| *pull = *pull * w);
                affine.step(pulls, moves);
                false
            }
        };
        for (block, (units, moves)) in last.iter_mut().zip(moves.iter()).enumerate() {
            let [mu_gaps, lambda_gaps] = self.violations(simd, block, units, moves);
            is_active = is_active
                || (self.influence[block] * (mu_gaps.abs() + lambda_gaps.abs())).sum() != 0.0;
            units.mu = adam.ascend(units.mu, mu_gaps, Block::splat(1.0));
            units.lambda = adam.ascend(units.lambda, lambda_gaps, Block::splat(1.0));
        }
        is_active
    }

    /// The subgradients of one block of the last hidden layer.
    #[inline(always)]
    fn violations<S: Simd>(
        &self,
        simd: S,
        block: usize,
        units: &Units,
        moves: &Block<f32>,
    ) -> [Block<f32>; 2] {
        let (mu, lambda, moves) =
            (units.mu.value.widen().0, units.lambda.value.widen().0, moves.widen().0);
        let [mut mu_gaps, mut lambda_gaps] = [[0.0; PADDING]; 2];
        for lanes in simd.packs(&mu) {
            let index = block * PADDING / S::F64_LANES + lanes;
            let (term, origin) = (self.terms.term(simd, index), simd.load(&self.origins, index));
            let (mu, lambda) = (
                simd.load(&mu, lanes) * simd.load(&self.scales, index),
                simd.load(&lambda, lanes) * term.w.abs(),
            );
            let least = Term { w: -lambda, ..term }.tilted_minimum(origin, mu);
            let (reach, moved) = (simd.load(&self.reaches, index), simd.load(&moves, lanes));
            let moved = if let Below::Affine(_) = self.below { moved } else { moved / reach };
            // A padding term has no reach, and must not overflow.
            let moved = moved.clamp(simd.splat(-2.0), simd.splat(2.0));
            ((least.at - origin) / reach - moved).store(&mut mu_gaps, lanes);
            let (lowest, highest) =
                (simd.load(&self.outputs[0], index), simd.load(&self.outputs[1], index));
            let output = (term.w + lambda).if_positive(lowest, highest);
            let range = highest - lowest + (highest.abs() + lowest.abs()) * 1e-12 + TINY;
            ((output - least.output) / range).store(&mut lambda_gaps, lanes);
        }
        [Block(mu_gaps).narrow(), Block(lambda_gaps).narrow()]
    }

    /// L at these multipliers.
    pub fn bound(&self, Multipliers { last, first }: &Multipliers) -> LowerBound {
        let mu = last.iter().flat_map(|units| units.mu.value.0).zip(&self.scales);
        let mu: Vec<f64> = mu.map(|(mu, scale)| f64::from(mu) * scale).collect();
        let lambda = last.iter().flat_map(|units| units.lambda.value.0).zip(&self.terms.w);
        let lambda: Vec<f64> = lambda.map(|(lambda, w)| f64::from(lambda) * w.abs()).collect();
        let (below, below_magnitude) = match &self.below {
            Below::Affine(affine) => (affine.minimum(&mu), 0.0),
            Below::Squares(squares) => squares.minimum(first, &mu, &self.scales),
        };
        let (value, magnitude) = dispatch!(|simd| {
            let (mut value, mut magnitude) = (simd.splat(0.0), simd.splat(0.0));
            for index in simd.packs(&mu) {
                let (term, lambda) = (self.terms.term(simd, index), simd.load(&lambda, index));
                let (weight, origin) = (term.w + lambda, simd.load(&self.origins, index));
                let ends = (simd.load(&self.outputs[0], index), simd.load(&self.outputs[1], index));
                let least =
                    Term { w: -lambda, ..term }.tilted_minimum(origin, simd.load(&mu, index));
                value = value + weight * weight.if_positive(ends.0, ends.1) + least.value;
                let heavy = Term { w: term.w.abs() + lambda.abs() * 2.0, ..term };
                magnitude = magnitude + heavy.magnitude(simd.load(&self.sizes, index)).0;
            }
            (value.sum(), magnitude.sum())
        });
        let pulls: Vec<f64> = mu.iter().map(|mu| mu.abs()).collect();
        let magnitude = magnitude + below_magnitude + dot(&pulls, &self.sizes) + self.bias.abs();
        LowerBound::new(self.bias + value + below, ErrorBound::double(self.roundings, magnitude))
    }
}
