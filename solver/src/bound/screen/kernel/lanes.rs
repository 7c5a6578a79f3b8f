//! The samples that the screen takes at once, one in each SIMD lane.

/// The samples in a panel.
pub const LANES: usize = 16;

/// One number for each sample of a panel.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    #[inline(always)]
    pub fn widen(&self) -> [f64; LANES] {
        std::array::from_fn(|lane| self.0[lane].into())
    }

    #[inline(always)]
    pub fn narrow(values: &[f64; LANES]) -> Self {
        Self(std::array::from_fn(|lane| values[lane] as f32))
    }
}
