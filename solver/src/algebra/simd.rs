//! Arithmetic on as many f64 lanes as the processor has, chosen at run time.
//!
//! Code that uses [`Pack`] must be `#[inline(always)]` all the way up to a [`dispatch!`], which is
//! where the processor's instructions are enabled.

use std::ops::{Add, Div, Mul, Neg, Sub};

use pulp::Simd;

/// Slices of packs have a multiple of this length, the widest that any processor needs.
pub const PADDING: usize = 8;

/// Evaluates the body with `$simd` bound to the best instruction set of this processor.
macro_rules! dispatch {
    (|$simd:ident| $body:expr) => {
        match pulp::Arch::new() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4($simd) => $crate::algebra::simd::dispatch!($simd, $body),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($simd) => $crate::algebra::simd::dispatch!($simd, $body),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => $crate::algebra::simd::dispatch!($simd, $body),
            _ => {
                let $simd = pulp::Scalar;
                $body
            }
        }
    };
    ($simd:ident, $body:expr) => {
        $crate::algebra::simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use dispatch;

/// The `FnOnce` bound matters: any other closure is called through a shim that is not inlined, and
/// so runs without the processor's instructions.
#[inline(always)]
pub fn vectorize<S: Simd, T>(simd: S, body: impl FnOnce() -> T) -> T {
    simd.vectorize(body)
}

/// One register of f64 lanes. `min` and `max` may drop a NaN, so error terms never use them.
#[derive(Debug, Clone, Copy)]
pub struct Pack<S: Simd> {
    simd: S,
    lanes: S::f64s,
}

/// Finds the packs in slices whose length is a multiple of [`PADDING`].
pub trait Packs: Simd {
    /// The indices of the packs in `slice`.
    #[inline(always)]
    fn packs(self, slice: &[f64]) -> std::ops::Range<usize> {
        assert!(slice.len().is_multiple_of(PADDING));
        0..slice.len() / Self::F64_LANES
    }

    /// Pack `index` of `slice`.
    #[inline(always)]
    fn load(self, slice: &[f64], index: usize) -> Pack<Self> {
        Pack { simd: self, lanes: Self::as_simd_f64s(slice).0[index] }
    }

    /// The same value in every lane.
    #[inline(always)]
    fn splat(self, value: f64) -> Pack<Self> {
        Pack { simd: self, lanes: self.splat_f64s(value) }
    }
}

impl<S: Simd> Packs for S {}

impl<S: Simd> Pack<S> {
    #[inline(always)]
    fn with(self, lanes: S::f64s) -> Self {
        Self { simd: self.simd, lanes }
    }

    /// A constant of the same width.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        self.simd.splat(value)
    }

    #[inline(always)]
    pub fn store(self, slice: &mut [f64], index: usize) {
        S::as_mut_simd_f64s(slice).0[index] = self.lanes;
    }

    /// Adds the lanes to pack `index` of `slice`.
    #[inline(always)]
    pub fn add_to(self, slice: &mut [f64], index: usize) {
        (self.simd.load(slice, index) + self).store(slice, index);
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.simd.reduce_sum_f64s(self.lanes)
    }

    /// `self × factor + addend`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.with(self.simd.mul_add_e_f64s(self.lanes, factor.lanes, addend.lanes))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.with(self.simd.abs_f64s(self.lanes))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f64s(self.lanes))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.with(self.simd.min_f64s(self.lanes, other.lanes))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with(self.simd.max_f64s(self.lanes, other.lanes))
    }

    #[inline(always)]
    pub fn clamp(self, low: Self, high: Self) -> Self {
        self.max(low).min(high)
    }

    /// `then` in the lanes where `self < other`, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_below(self, other: Self, then: Self, otherwise: Self) -> Self {
        let mask = self.simd.less_than_f64s(self.lanes, other.lanes);
        self.with(self.simd.select_f64s(mask, then.lanes, otherwise.lanes))
    }

    /// `then` in the positive lanes, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_positive(self, then: Self, otherwise: Self) -> Self {
        self.constant(0.0).if_below(self, then, otherwise)
    }

    /// The bit pattern of each positive lane, read as a fixed-point number: log₂ plus about 1023.
    #[inline(always)]
    pub fn exponent_from_bits(self) -> Self {
        const SHIFTER: f64 = (1_u64 << 12) as f64;
        let mut lanes = [self.lanes];
        for bits in bytemuck::cast_slice_mut::<S::f64s, u64>(&mut lanes) {
            *bits = *bits >> 12 | SHIFTER.to_bits();
        }
        self.with(lanes[0]) - SHIFTER
    }

    /// Moves the low bits of each lane into its exponent.
    #[inline(always)]
    pub fn bits_to_exponent(self) -> Self {
        let mut lanes = [self.lanes];
        for bits in bytemuck::cast_slice_mut::<S::f64s, u64>(&mut lanes) {
            *bits <<= 52;
        }
        self.with(lanes[0])
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $trait for Pack<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(self.simd.$instruction(self.lanes, other.lanes))
            }
        }

        impl<S: Simd> $trait<f64> for Pack<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.constant(other))
            }
        }
    };
}
operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);

impl<S: Simd> Neg for Pack<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.with(self.simd.neg_f64s(self.lanes))
    }
}

/// The dot product of two slices of any one length, summed in no particular order.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(|simd| dot_with(simd, a, b))
}

/// The sum of the absolute values, in no particular order.
pub fn absolute_sum(values: &[f64]) -> f64 {
    let (packed, rest) = values.split_at(values.len() - values.len() % PADDING);
    let sum = dispatch!(|simd| {
        let mut sum = simd.splat(0.0);
        for index in simd.packs(packed) {
            sum = sum + simd.load(packed, index).abs();
        }
        sum.sum()
    });
    rest.iter().fold(sum, |sum, value| sum + value.abs())
}

#[inline(always)]
fn dot_with<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (S::as_simd_f64s(a), S::as_simd_f64s(b));
    let ((a_fours, a), (b_fours, b)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [simd.splat_f64s(0.0); 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        for k in 0..4 {
            sums[k] = simd.mul_add_e_f64s(a[k], b[k], sums[k]);
        }
    }
    for (a, b) in a.iter().zip(b) {
        sums[0] = simd.mul_add_e_f64s(*a, *b, sums[0]);
    }
    let total = simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
    a_rest.iter().zip(b_rest).fold(simd.reduce_sum_f64s(total), |sum, (a, b)| sum + a * b)
}

/// The dot products of one slice with several others, which share its loads.
#[inline(always)]
pub fn dots_with<S: Simd, const N: usize>(simd: S, a: &[f64], others: &[Vec<f64>; N]) -> [f64; N] {
    let (packed, rest) = S::as_simd_f64s(a);
    let mut parts = [(packed, rest); N];
    for k in 0..N {
        let (other, other_rest) = S::as_simd_f64s(&others[k][..a.len()]);
        parts[k] = (&other[..packed.len()], other_rest);
    }
    let (mut sums, mut totals) = ([simd.splat_f64s(0.0); N], [0.0; N]);
    for (index, &a) in packed.iter().enumerate() {
        for k in 0..N {
            sums[k] = simd.mul_add_e_f64s(a, parts[k].0[index], sums[k]);
        }
    }
    for k in 0..N {
        totals[k] = simd.reduce_sum_f64s(sums[k]);
        rest.iter().zip(parts[k].1).for_each(|(a, b)| totals[k] += a * b);
    }
    totals
}
