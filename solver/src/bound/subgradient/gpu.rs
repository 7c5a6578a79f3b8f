//! The network's steps on a GPU. The multipliers come back after each launch that succeeds,
//! so a checkpoint is the same whichever device made it.

use svmcert_cuda::{self as cuda, Gpu, OutputUnit};

use super::adam::{Adam, Units};
use super::block::Block;
use super::network::{Below, Multipliers, Network};
use crate::algebra::simd::PADDING;

impl Network {
    /// Takes the scheduled steps, up to and including the first whose subgradient is zero. Returns
    /// how many had a subgradient, or None if the GPU cannot take them.
    pub fn steps_on(
        &self,
        gpu: &Gpu,
        Multipliers { last, first }: &mut Multipliers,
        schedule: impl Iterator<Item = Adam>,
    ) -> Option<u64> {
        let output = |i: usize| OutputUnit {
            w: self.terms.w[i],
            interval: [self.terms.low[i], self.terms.high[i]],
            origin: self.origins[i],
            range: [self.outputs[0][i], self.outputs[1][i]],
            reach: self.reaches[i],
            scale: self.scales[i],
        };
        let (entries, radii) = match &self.below {
            Below::Affine(affine) => (&affine.unit_slopes, &[][..]),
            Below::Squares(squares) => (&squares.rounded_offsets, &squares.radii[..]),
        };
        let network = cuda::Network {
            curve: self.terms.curve.for_gpu(),
            outputs: &(0..self.terms.len()).map(output).collect::<Vec<_>>(),
            influence: &flatten(&self.influence),
            entries: &flatten(entries),
            radii: &radii.iter().map(|&radius| radius as f32).collect::<Vec<_>>(),
        };
        let schedule: Vec<_> =
            schedule.map(|Adam { rate, epsilon, .. }| cuda::Adam { rate, epsilon }).collect();
        let mut layers = [last, first];
        let mut state = layers.each_mut().map(|layer| {
            layer.iter_mut().map(|units| units.blocks().map(|block| block.0)).collect::<Vec<_>>()
        });
        let active =
            gpu.ascend(&network, state.each_mut().map(|layer| &mut layer[..]), &schedule)?;
        for (layer, state) in layers.into_iter().zip(state) {
            let blocks = layer.iter_mut().flat_map(Units::blocks);
            blocks.zip(state.as_flattened()).for_each(|(block, &values)| *block = Block(values));
        }
        Some(active as u64)
    }
}

fn flatten(blocks: &[Block<f32>]) -> Vec<f32> {
    blocks.iter().map(|block| block.0).collect::<Vec<[f32; PADDING]>>().into_flattened()
}
