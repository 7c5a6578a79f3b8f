//! Many steps of the subgradient method in one launch.

use cudarc::driver::DeviceRepr;

use crate::queue::{Address, Blocks, THREADS, plain_data};
use crate::{Curve, Gpu};

/// For a block of units: μ and its two moments, and then λ and its.
pub type Units = [[f32; LANES]; 6];

const LANES: usize = 8;
/// The features in one of the kernel's tiles.
const TILE_FEATURES: usize = 16;
/// With more, the count of arrivals at barriers could wrap.
const MAX_STEPS: usize = 1 << 16;

/// One step's size, with Adam's bias corrections folded in.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Adam {
    /// The step's length.
    pub rate: f32,
    /// What is added to the root of the second moment.
    pub epsilon: f32,
}

/// A unit of the last hidden layer, w·h(z).
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct OutputUnit {
    /// w
    pub w: f64,
    /// The ends of z's interval.
    pub interval: [f64; 2],
    /// z at the box's centre.
    pub origin: f64,
    /// The least and the most of h.
    pub range: [f64; 2],
    /// Half of the interval's width.
    pub reach: f64,
    /// The unit of its μ.
    pub scale: f64,
}

plain_data!(Adam, OutputUnit);

/// A score as a network. With [`Curve::EXP`] it has a first hidden layer of squares.
#[derive(Debug)]
pub struct Network<'a> {
    /// h
    pub curve: Curve,
    /// The last hidden layer, in whole blocks.
    pub outputs: &'a [OutputUnit],
    /// What each output's μ weighs in the choice of the input.
    pub influence: &'a [f32],
    /// For each feature, each square's offset or else each output's slope.
    pub entries: &'a [f32],
    /// Each feature's radius, if there are squares.
    pub radii: &'a [f32],
}

#[repr(C)]
struct AscentArguments {
    curve: Curve,
    terms: usize,
    features: usize,
    steps: usize,
    outputs: Address,
    influence: Address,
    entries: Address,
    radii: Address,
    schedule: Address,
    last: Address,
    first: Address,
    inputs: Address,
    move_parts: Address,
    pull_parts: Address,
    counters: Address,
}

// SAFETY: it is plain data, laid out as `AscentArguments` in ascent.cu.
unsafe impl DeviceRepr for AscentArguments {}

impl Gpu {
    /// Steps the multipliers of the last and the first hidden layer, and returns how many steps had
    /// a subgradient. If that is short of the schedule, one more step was taken, which had none.
    pub fn ascend(
        &self,
        network: &Network<'_>,
        [last, first]: [&mut [Units]; 2],
        schedule: &[Adam],
    ) -> Option<usize> {
        let &Network { curve, outputs, influence, entries, radii } = network;
        let terms = outputs.len();
        assert!(terms > 0 && terms.is_multiple_of(LANES) && influence.len() == terms);
        let features = entries.len() / terms;
        let squared = if curve.kind == Curve::EXP.kind { features } else { 0 };
        assert!(entries.len().max(terms) < 1 << 31 && schedule.len() <= MAX_STEPS);
        assert_eq!([last.len(), first.len()], [terms, squared * terms].map(|n| n / LANES));
        assert_eq!(radii.len(), squared);

        let (across, down) = (terms.div_ceil(THREADS as usize), features.div_ceil(TILE_FEATURES));
        let floats = entries.len() + (down + 1) * terms + (across + 2) * features + 2;
        let state = size_of_val(last) + size_of_val(first);
        self.call(4 * floats + state + size_of_val(outputs) + size_of_val(schedule), |queue| {
            let mut counters = [0_u32; 2];
            let ascent = AscentArguments {
                curve,
                terms,
                features,
                steps: schedule.len(),
                outputs: queue.upload(outputs)?,
                influence: queue.upload(influence)?,
                entries: queue.upload(entries)?,
                radii: queue.upload(radii)?,
                schedule: queue.upload(schedule)?,
                last: queue.upload(last)?,
                first: queue.upload(first)?,
                inputs: queue.allocate::<f32>(features)?,
                move_parts: queue.allocate::<f32>(down * terms)?,
                pull_parts: queue.allocate::<f32>(across * features)?,
                counters: queue.upload(&counters)?,
            };
            let blocks = Blocks::Cooperative((across * down).min(self.resident_blocks).max(1));
            // SAFETY: the buffers have the sizes asserted above, and the blocks loop over the tiles.
            unsafe { queue.launch(&self.kernels.ascend, blocks, &ascent)? };
            queue.download(ascent.counters, &mut counters)?;
            queue.download(ascent.last, last)?;
            queue.download(ascent.first, first)?;
            Ok((counters[1] as usize).min(schedule.len()))
        })
    }
}
