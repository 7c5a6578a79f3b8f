//! Arithmetic on one number for each of [`PADDING`] terms, in f32 or f64.
//!
//! Each operation is a plain loop over an array held by value, which the compiler turns into one or
//! two instructions. Unlike [`crate::algebra::simd::Pack`], the result is the same on every processor.

use std::ops::{Add, Div, Mul, Neg, Sub};

use num_traits::Float;
use serde::{Deserialize, Serialize};

use crate::algebra::simd::PADDING;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Block<T>(pub [T; PADDING]);

impl<T: Float> Block<T> {
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self([value; PADDING])
    }

    /// The blocks of a padded list.
    pub fn all(values: &[T]) -> impl Iterator<Item = Self> {
        values.as_chunks().0.iter().copied().map(Self)
    }

    #[inline(always)]
    fn each(mut self, compute: impl Fn(usize, T) -> T) -> Self {
        for lane in 0..PADDING {
            self.0[lane] = compute(lane, self.0[lane]);
        }
        self
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.each(|_, x| x.abs())
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.each(|_, x| x.sqrt())
    }

    /// `then` in the lanes where `self < other`, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_below(self, other: Self, then: Self, otherwise: Self) -> Self {
        self.each(|lane, x| {
            std::hint::select_unpredictable(x < other.0[lane], then.0[lane], otherwise.0[lane])
        })
    }

    #[inline(always)]
    pub fn sum(self) -> T {
        self.0.into_iter().fold(T::zero(), |sum, x| sum + x)
    }
}

impl Block<f32> {
    #[inline(always)]
    pub fn widen(self) -> Block<f64> {
        Block(std::array::from_fn(|lane| self.0[lane].into()))
    }
}

impl Block<f64> {
    #[inline(always)]
    pub fn narrow(self) -> Block<f32> {
        Block(std::array::from_fn(|lane| self.0[lane] as f32))
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident) => {
        impl<T: Float> $trait for Block<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.each(|lane, x| x.$method(other.0[lane]))
            }
        }

        impl<T: Float> $trait<T> for Block<T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                self.each(|_, x| x.$method(other))
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl<T: Float> Neg for Block<T> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.each(|_, x| -x)
    }
}
