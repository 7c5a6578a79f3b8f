//! The exponential function, in SIMD lanes and with a stated error.
//!
//! eᶻ = 2ᵏ eʳ with |r| ≤ ln 2 / 2. The first product of the two-part reduction is exact, so r is
//! within 2 roundings. The degree-13 Taylor polynomial is within 6·10⁻¹⁸ of eʳ, relatively, and
//! Horner's rule adds at most 26 roundings of e^|r| ≤ 2eʳ. So the relative error is under 64
//! roundings. Below −708 the result is e⁻⁷⁰⁸, an absolute error that `TINY` covers. Above 709 it is
//! finite and right, or +∞.

use pulp::Simd;

use crate::algebra::simd::Pack;

/// ln 2 in two parts. The first has 21 trailing zero bits.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// Adding this rounds to an integer, and leaves that plus the exponent's bias in the low bits.
const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64 + 1023.0;
/// 1/k!
const TAYLOR: [f64; 14] = {
    let (mut terms, mut factorial, mut k) = ([1.0; 14], 1.0, 1);
    while k < terms.len() {
        factorial *= k as f64;
        terms[k] = 1.0 / factorial;
        k += 1;
    }
    terms
};

/// eᶻ.
#[inline(always)]
pub fn exp<S: Simd>(z: Pack<S>) -> Pack<S> {
    let z = z.clamp(z.constant(-708.0), z.constant(710.0));
    let rounded = z * std::f64::consts::LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = k.mul_add(z.constant(-LN_2[1]), k.mul_add(z.constant(-LN_2[0]), z));
    // The even and the odd powers are summed apart, which halves the chain of dependent operations.
    let (square, mut even, mut odd) = (r * r, z.constant(TAYLOR[12]), z.constant(TAYLOR[13]));
    for index in (0..6).rev() {
        even = even.mul_add(square, z.constant(TAYLOR[2 * index]));
        odd = odd.mul_add(square, z.constant(TAYLOR[2 * index + 1]));
    }
    let sum = odd.mul_add(r, even);
    sum * rounded.bits_to_exponent()
}

/// ln x to about six places, for searches. It is about −690 for any x under 10⁻³⁰⁰.
#[inline(always)]
pub fn rough_ln<S: Simd>(x: Pack<S>) -> Pack<S> {
    let x = x.clamp(x.constant(1e-300), x.constant(1e300));
    let guess = (x.exponent_from_bits() - 1022.957) * std::f64::consts::LN_2;
    // One step of Halley's method.
    let back = exp(guess);
    guess + (x - back) / (x + back) * 2.0
}

/// A power of two that is at least eᶻ, or +∞.
#[inline(always)]
pub fn exp_above<S: Simd>(z: Pack<S>) -> Pack<S> {
    let z = z.clamp(z.constant(-708.0), z.constant(709.0));
    (z * std::f64::consts::LOG2_E + (ROUNDER + 1.0)).bits_to_exponent()
}
