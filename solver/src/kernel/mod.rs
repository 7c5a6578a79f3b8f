//! Each kernel's scalar function h, its ridge and its rounding, one file for each kernel.
//!
//! Every score is Σ wᵢ h(zᵢ) + b with each zᵢ affine in the input. A [`Shape`] states the few facts
//! about h from which [`relax`] derives lines and parabolas below w·h.
//!
//! Rounding: on an interval, let H and H′ be [`Shape::magnitude`] and Z the largest |z|. Everything
//! derived from a shape is within [`Shape::roundings`] roundings of |w|(H + H′Z).

pub mod dot_product;
mod exp;
mod polynomial;
mod projective;
pub mod rbf;
pub mod relax;
mod sigmoid;

pub use exp::{exp, rough_ln};
pub use polynomial::Power;
use pulp::Simd;
pub use rbf::Exp;
pub use sigmoid::Tanh;
use svmcert_common::{Form, Kernel};

use crate::algebra::simd::Pack;
use crate::domain::{Domain, Frame, Unused};
use crate::objective::Objective;
use crate::ridge::Ridge;
use crate::workspace::Workspace;

/// What a ridge is for, which decides whether a common factor pays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Minorants {
    Lines,
    Parabolas,
}

/// The ridge of an objective on a domain.
pub fn ridge<'a>(
    objective: &'a Objective<'_>,
    domain: &impl Domain,
    minorants: Minorants,
    work: &mut Workspace<'_>,
) -> Ridge<'a> {
    work.charge(4 * objective.pass_work() + 8 * objective.evaluator().features() + 1000);
    let frame = frame(objective, domain);
    match objective.kernel {
        Kernel::Linear => dot_product::ridge(objective, frame),
        Kernel::Polynomial { degree, .. } => {
            polynomial::ridge(objective, degree, (frame, minorants), work)
        }
        Kernel::Sigmoid { .. } => sigmoid::ridge(objective, frame),
        Kernel::Rbf { gamma } => rbf::ridge(objective, gamma, frame),
    }
}

/// The domain's frame in the features that move the objective's terms apart.
pub fn frame(objective: &Objective<'_>, domain: &impl Domain) -> Frame {
    // Through a metric, every feature moves every distance.
    let (has_metric, columns) = (objective.evaluator().metric().is_some(), objective.columns());
    let unused = match objective.kernel.form() {
        Form::Dot { .. } => Unused::Ignored,
        Form::Radial { .. } if objective.bias() <= 0.0 => Unused::WorstFarFromZero,
        Form::Radial { .. } => Unused::WorstNearZero,
    };
    domain.frame(|feature| has_metric || columns.work(feature) > 0, unused)
}

/// Whether a kernel's expansions are linear in the point.
pub fn is_linear(kernel: Kernel) -> bool {
    match kernel {
        Kernel::Linear => true,
        Kernel::Polynomial { degree, .. } => degree <= 1,
        Kernel::Sigmoid { .. } | Kernel::Rbf { .. } => false,
    }
}

/// h and its first two derivatives at a point.
#[derive(Debug, Clone, Copy)]
pub struct Jet<S: Simd> {
    pub value: Pack<S>,
    pub slope: Pack<S>,
    pub second: Pack<S>,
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

/// What is known of h's fourth derivative on an interval.
#[derive(Debug, Clone, Copy)]
pub enum Fourth {
    KeepsItsSign,
    /// A bound on its size.
    AtMost(f64),
}

/// A smooth function whose slope has no turning point but at zero.
pub trait Shape: Copy {
    /// h, h′ and h″ at `z`.
    fn jet<S: Simd>(self, z: Pack<S>) -> Jet<S>;

    /// Upper bounds on |h| and |h′| over `[low, high]`.
    fn magnitude<S: Simd>(self, low: Pack<S>, high: Pack<S>) -> (Pack<S>, Pack<S>);

    /// h at `z`, and [`Self::magnitude`] within `error` of it.
    #[inline(always)]
    fn near<S: Simd>(self, z: Pack<S>, error: Pack<S>) -> (Pack<S>, (Pack<S>, Pack<S>)) {
        (self.jet(z).value, self.magnitude(z - error, z + error))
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
    fn second_minimum<S: Simd>(self, w: Pack<S>) -> (Pack<S>, Pack<S>) {
        (w.constant(f64::INFINITY), w)
    }

    /// The absolute error of h″, for a shape whose h″ is not accurate relative to itself.
    fn second_error(self) -> f64 {
        0.0
    }

    /// A number with the sign of h‴ at `z`. Only tightness depends on it.
    fn third_sign(self, z: f64) -> f64;

    /// h‴ at `z`, what the rounding of that is relative to, and the fourth derivative on `[low, high]`.
    fn higher(self, z: f64, low: f64, high: f64) -> (f64, f64, Fourth);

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
        fn near<S>(z: Pack<S>, error: Pack<S>) -> (Pack<S>, (Pack<S>, Pack<S>));
        fn where_slope_is<S>(slope: Pack<S>) -> Pack<S>;
        fn convexity() -> Convexity;
        fn touch<S>(depth: Pack<S>) -> Pack<S>;
        fn second_minimum<S>(w: Pack<S>) -> (Pack<S>, Pack<S>);
        fn second_error() -> f64;
        fn third_sign(z: f64) -> f64;
        fn higher(z: f64, low: f64, high: f64) -> (f64, f64, Fourth);
        fn roundings() -> usize;
    }
}
