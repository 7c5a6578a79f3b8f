//! The factored system and the kernel slopes that all of a solution's derivatives come from.

use crate::kernel_slopes::KernelSlopes;
use crate::kkt::KktSystem;
use crate::refine::{Dual, Support};

/// The derivatives of a [`crate::PairSolution`], as products: no full matrix is ever formed.
#[derive(Debug, Clone, Copy)]
pub struct Jacobian<'a> {
    pub(crate) dual: &'a Dual,
    pub(crate) support: &'a Support,
    pub(crate) system: &'a KktSystem,
    pub(crate) kernel_slopes: &'a KernelSlopes,
}

impl<'a> Jacobian<'a> {
    /// The position in the solution's rows of each support vector. No other row has a derivative.
    pub fn support(self) -> &'a [usize] {
        &self.support.positions
    }
}
