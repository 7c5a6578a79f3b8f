//! Multipliers and their Adam moments, in blocks that vectorise.

use serde::{Deserialize, Serialize};

use super::block::Block;

const FIRST_DECAY: f32 = 0.9;
const SECOND_DECAY: f32 = 0.999;
const EPSILON: f64 = 1e-8;
/// Keeps the moments of a resting multiplier out of the slow subnormal range.
const TRICKLE: f32 = 1e-17;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Multiplier {
    pub value: Block<f32>,
    first: Block<f32>,
    second: Block<f32>,
}

/// The multipliers of a block of units: μ of z = Wx + b, and λ of x = h(z).
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Units {
    pub mu: Multiplier,
    pub lambda: Multiplier,
}

impl Units {
    /// Its blocks, in the order of a checkpoint.
    pub fn blocks(&mut self) -> [&mut Block<f32>; 6] {
        let Self { mu, lambda } = self;
        [
            &mut mu.value,
            &mut mu.first,
            &mut mu.second,
            &mut lambda.value,
            &mut lambda.first,
            &mut lambda.second,
        ]
    }
}

/// One step's size, with Adam's bias corrections folded in.
#[derive(Debug, Clone, Copy)]
pub struct Adam {
    pub rate: f32,
    pub epsilon: f32,
    step: u64,
}

impl Adam {
    /// `decayed` holds the two decay rates to the power of the step number, and is advanced.
    #[inline(always)]
    pub fn next(step: u64, rate: f64, decayed: &mut [f64; 2]) -> Self {
        for (decayed, decay) in decayed.iter_mut().zip([FIRST_DECAY, SECOND_DECAY]) {
            *decayed = (*decayed * f64::from(decay)).max(1e-30);
        }
        let root = (1.0 - decayed[1]).sqrt();
        Self {
            rate: (rate * root / (1.0 - decayed[0])) as f32,
            epsilon: (EPSILON * root) as f32,
            step,
        }
    }

    pub fn is_odd(self) -> bool {
        self.step % 2 == 1
    }

    /// A block moved up its subgradient, by about the rate times `scale`.
    #[inline(always)]
    pub fn ascend(
        self,
        from: Multiplier,
        subgradient: Block<f32>,
        scale: Block<f32>,
    ) -> Multiplier {
        let g = subgradient + TRICKLE;
        let first = from.first * FIRST_DECAY + g * (1.0 - FIRST_DECAY);
        let second = from.second * SECOND_DECAY + g * (1.0 - SECOND_DECAY) * g;
        let value = from.value + scale * self.rate * first / (second.sqrt() + self.epsilon);
        Multiplier { value, first, second }
    }
}
