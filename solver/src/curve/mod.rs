//! The scalar function h that a kernel applies to its argument, one file for each.
//!
//! Every score is Σ wᵢ h(zᵢ) + b with each zᵢ affine in the input. A [`Shape`] states the few facts
//! about h from which [`relax`] derives lines and parabolas below w·h.
//!
//! Rounding: on an interval, let H and H′ be [`Shape::magnitude`] and Z the largest |z|. Everything
//! derived from a shape is within [`Shape::roundings`] roundings of |w|(H + H′Z).

mod exp;
mod power;
pub mod relax;
mod tanh;

pub use exp::{Exp, exp, rough_ln};
pub use power::Power;
use pulp::Simd;
use svmcert_common::Kernel;
pub use tanh::Tanh;

use crate::simd::Pack;

/// h and its first two derivatives at a point.
#[derive(Debug, Clone, Copy)]
pub struct Jet<S: Simd> {
    pub value: Pack<S>,
    pub slope: Pack<S>,
    pub bend: Pack<S>,
}

/// Where h is convex. It is concave everywhere else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Convexity {
    Everywhere,
    /// h is odd, and convex for z ≥ 0.
    Right,
    /// h is odd, and convex for z ≤ 0.
    Left,
}

/// A smooth function whose slope has no turning point but at zero.
pub trait Shape: Copy {
    /// h, h′ and h″ at `z`.
    fn jet<S: Simd>(self, z: Pack<S>) -> Jet<S>;

    /// Upper bounds on |h| and |h′| over `[low, high]`.
    fn magnitude<S: Simd>(self, low: Pack<S>, high: Pack<S>) -> (Pack<S>, Pack<S>);

    /// h at `z`, and [`Self::magnitude`] within `doubt` of it.
    #[inline(always)]
    fn near<S: Simd>(self, z: Pack<S>, doubt: Pack<S>) -> (Pack<S>, (Pack<S>, Pack<S>)) {
        (self.jet(z).value, self.magnitude(z - doubt, z + doubt))
    }

    /// About where h′ equals `slope`, or comes nearest to it. For an odd h, the place at or above
    /// zero. Only tightness depends on it.
    fn where_slope_is<S: Simd>(self, slope: Pack<S>) -> Pack<S>;

    /// Where h is convex.
    fn convexity(self) -> Convexity;

    /// For an odd h: about where a line through (−depth, h(−depth)) touches h at a positive z. Only
    /// tightness depends on it.
    #[inline(always)]
    fn touch<S: Simd>(self, depth: Pack<S>) -> Pack<S> {
        depth
    }

    /// The one local minimum of w·h″, as its place and a lower bound on its value. The place is
    /// infinite where there is none.
    #[inline(always)]
    fn dip<S: Simd>(self, w: Pack<S>) -> (Pack<S>, Pack<S>) {
        (w.constant(f64::INFINITY), w)
    }

    /// The absolute error of h″, for a shape whose h″ is not accurate relative to itself.
    fn bend_error(self) -> f64 {
        0.0
    }

    /// How many roundings to charge for one term's relaxation.
    fn roundings(self) -> usize;
}

/// The shape of one of the kernels.
#[derive(Debug, Clone, Copy)]
pub enum Curve {
    Exp(Exp),
    Power(Power),
    Tanh(Tanh),
}

impl Curve {
    pub fn of(kernel: Kernel) -> Self {
        match kernel {
            Kernel::Linear => Self::Power(Power::new(1)),
            Kernel::Polynomial { degree, .. } => Self::Power(Power::new(degree)),
            Kernel::Sigmoid { .. } => Self::Tanh(Tanh),
            Kernel::Rbf { .. } => Self::Exp(Exp),
        }
    }

    /// The same curve in `cuda/kernels/curve.cu`.
    pub fn for_gpu(self) -> svmcert_cuda::Curve {
        match self {
            Self::Exp(_) => svmcert_cuda::Curve::EXP,
            Self::Power(power) => svmcert_cuda::Curve::power(power.degree, power.touch_ratio),
            Self::Tanh(_) => svmcert_cuda::Curve::TANH,
        }
    }

    /// Runs a copy of `body` that is compiled for this shape alone, so that its loops do not branch
    /// on the shape, and evaluations of h at one point are shared.
    #[inline(always)]
    pub fn specialise<T>(self, body: impl FnOnce(Self) -> T) -> T {
        match self {
            Self::Exp(shape) => body(Self::Exp(shape)),
            Self::Power(shape) => body(Self::Power(shape)),
            Self::Tanh(shape) => body(Self::Tanh(shape)),
        }
    }
}

macro_rules! delegate {
    ($(fn $name:ident$(<$s:ident>)?($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        #[inline(always)]
        fn $name$(<$s: Simd>)?(self, $($argument: $type),*) -> $output {
            match self {
                Self::Exp(shape) => shape.$name($($argument),*),
                Self::Power(shape) => shape.$name($($argument),*),
                Self::Tanh(shape) => shape.$name($($argument),*),
            }
        }
    )*};
}

impl Shape for Curve {
    delegate! {
        fn jet<S>(z: Pack<S>) -> Jet<S>;
        fn magnitude<S>(low: Pack<S>, high: Pack<S>) -> (Pack<S>, Pack<S>);
        fn near<S>(z: Pack<S>, doubt: Pack<S>) -> (Pack<S>, (Pack<S>, Pack<S>));
        fn where_slope_is<S>(slope: Pack<S>) -> Pack<S>;
        fn convexity() -> Convexity;
        fn touch<S>(depth: Pack<S>) -> Pack<S>;
        fn dip<S>(w: Pack<S>) -> (Pack<S>, Pack<S>);
        fn bend_error() -> f64;
        fn roundings() -> usize;
    }
}
