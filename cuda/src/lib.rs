//! The CUDA kernels, and safe calls to them.
//!
//! The driver and NVRTC are loaded when a [`Gpu`] is opened, so nothing here needs CUDA to build.
//! Each call has its own stream, so any number of threads can share one GPU. A call returns None if
//! it does not fit in the GPU's memory, or once the GPU has had a [fault](Gpu::fault). Its caller
//! then does without, so a fault never reaches a verdict.
//!
//! - `screen`, `ascent`, `slopes`, `product` and `factor`: each launches its namesake in `kernels/`.
//! - `view`, `batch` and `check`: a matrix there, many threads' requests in one launch, and a self-test.
//! - `nvrtc`, `compile` and `cache`: the kernels' machine code.
//! - `module` and `device`: what a process keeps open, and one run's share of it with its first fault.
//! - `queue`: a stream and its buffers, within a reserved share of the GPU's memory.

mod ascent;
mod batch;
#[cfg(unix)]
mod cache;
mod check;
mod compile;
mod device;
mod error;
mod factor;
mod module;
mod nvrtc;
mod product;
mod queue;
mod screen;
mod slopes;
mod view;

pub use ascent::{Adam, Network, OutputUnit, Units};
pub use compile::{Compiled, compile};
pub use device::Gpu;
pub use error::Error;
pub use factor::PANEL;
pub use nvrtc::Nvrtc;
pub use screen::{BoxFacts, PairExpansion, Resident, ScreenModel, Sums, VectorFacts};
pub use slopes::{Map, Slopes, Vectors};

/// The function h that a kernel applies to its argument.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Curve {
    kind: u32,
    degree: u32,
    touch_ratio: f64,
}

impl Curve {
    /// eᶻ, which stands for the RBF kernel.
    pub const EXP: Self = Self { kind: 0, degree: 0, touch_ratio: 0.0 };
    /// tanh z
    pub const TANH: Self = Self { kind: 2, degree: 0, touch_ratio: 0.0 };

    /// zᵈ. For an odd degree, a line through its value at −1 touches it at `touch_ratio`.
    pub fn power(degree: u32, touch_ratio: f64) -> Self {
        Self { kind: 1, degree, touch_ratio }
    }
}
