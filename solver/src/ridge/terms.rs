//! The relaxations of [`crate::kernel::relax`], applied to all the terms of a ridge.

use pulp::Simd;

use crate::algebra::simd::{Packs, dispatch};
use crate::kernel::relax::{CubicPart, Term};
use crate::kernel::{Curve, Shape};

/// Terms wᵢ h(zᵢ) with zᵢ in `[lowᵢ, highᵢ]`, padded with zeros.
#[derive(Debug, Clone)]
pub struct Terms {
    pub curve: Curve,
    pub w: Vec<f64>,
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

/// For each term, valueᵢ + slopeᵢ (z − atᵢ) + curvatureᵢ (z − atᵢ)².
#[derive(Debug)]
pub struct Parabolas {
    pub at: Vec<f64>,
    pub value: Vec<f64>,
    pub slope: Vec<f64>,
    pub curvature: Vec<f64>,
}

impl Terms {
    pub fn len(&self) -> usize {
        self.w.len()
    }

    /// The work of one of the passes below.
    pub fn pass_work(&self) -> usize {
        8 * self.len() + 200
    }

    #[inline(always)]
    pub fn term<S: Simd>(&self, simd: S, index: usize) -> Term<S> {
        let (low, high) = (simd.load(&self.low, index), simd.load(&self.high, index));
        Term { curve: self.curve, w: simd.load(&self.w, index), low, high }
    }

    /// The sum of [`Term::magnitude`].
    pub fn magnitude(&self, size: &[f64]) -> f64 {
        dispatch!(|simd| {
            let mut sum = simd.splat(0.0);
            for index in simd.packs(size) {
                sum = sum + self.term(simd, index).magnitude(simd.load(size, index)).0;
            }
            sum.sum()
        })
    }

    /// The sum of the terms at `at`, and the slope of each.
    pub fn evaluate(&self, at: &[f64]) -> (f64, Vec<f64>) {
        let mut slopes = vec![0.0; self.len()];
        let value = dispatch!(|simd| {
            let mut sum = simd.splat(0.0);
            for index in simd.packs(at) {
                let (w, jet) = (simd.load(&self.w, index), self.curve.jet(simd.load(at, index)));
                sum = w.mul_add(jet.value, sum);
                (w * jet.slope).store(&mut slopes, index);
            }
            sum.sum()
        });
        (value, slopes)
    }

    /// A line below each term: the sum of their values at `origin`, and the slope of each.
    pub fn lines(&self, origin: &[f64], at: &[f64]) -> (f64, Vec<f64>) {
        let mut slopes = vec![0.0; self.len()];
        let value = dispatch!(|simd| {
            let mut sum = simd.splat(0.0);
            for index in simd.packs(at) {
                let line =
                    self.term(simd, index).line(simd.load(origin, index), simd.load(at, index));
                sum = sum + line.value;
                line.slope.store(&mut slopes, index);
            }
            sum.sum()
        });
        (value, slopes)
    }

    /// A parabola below each term that touches it at the point of its interval nearest `at`.
    pub fn parabolas(&self, mut at: Vec<f64>) -> Parabolas {
        let [mut value, mut slope, mut curvature] = [(); 3].map(|()| vec![0.0; self.len()]);
        dispatch!(|simd| for index in simd.packs(&self.w) {
            let term = self.term(simd, index);
            let touch = simd.load(&at, index).clamp(term.low, term.high);
            let (tangent, bend) = term.parabola(touch);
            touch.store(&mut at, index);
            tangent.value.store(&mut value, index);
            tangent.slope.store(&mut slope, index);
            bend.store(&mut curvature, index);
        });
        Parabolas { at, value, slope, curvature }
    }

    /// These intervals, widened within those of `outer` to hold the given arguments.
    pub fn including(&self, arguments: &[f64], outer: &Self) -> Self {
        let mut wider = self.clone();
        for (i, at) in arguments.iter().enumerate() {
            let at = at.max(outer.low[i]).min(outer.high[i]);
            (wider.low[i], wider.high[i]) = (wider.low[i].min(at), wider.high[i].max(at));
        }
        wider
    }

    /// [`Term::cubic`] of one term.
    pub fn cubic(&self, index: usize, at: f64) -> CubicPart {
        self.term(pulp::Scalar, index).cubic(at)
    }

    /// The least and the most of each h, which has no turning point but at zero.
    pub fn output_ranges(&self) -> [Vec<f64>; 2] {
        let [mut least, mut most] = [(); 2].map(|()| vec![0.0; self.len()]);
        dispatch!(|simd| for index in simd.packs(&self.w) {
            let Term { curve, low, high, .. } = self.term(simd, index);
            let turn = curve.jet(simd.splat(0.0).clamp(low, high)).value;
            let (start, end) = (curve.jet(low).value, curve.jet(high).value);
            start.min(end).min(turn).store(&mut least, index);
            start.max(end).max(turn).store(&mut most, index);
        });
        [least, most]
    }

    /// The middle and the half-width of each term's range of slopes.
    pub fn slope_ranges(&self) -> (Vec<f64>, Vec<f64>) {
        let [mut middles, mut spreads] = [(); 2].map(|()| vec![0.0; self.len()]);
        dispatch!(|simd| for index in simd.packs(&self.w) {
            let (middle, spread) = self.term(simd, index).slope_range();
            middle.store(&mut middles, index);
            spread.store(&mut spreads, index);
        });
        (middles, spreads)
    }
}
