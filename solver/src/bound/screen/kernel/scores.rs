//! Every pair's score for a panel of samples, with its error.

use pulp::Simd;

use svmcert_common::rounding::ErrorBound;
use svmcert_common::{Dataset, Evaluator, Expansion, Score};

use super::lanes::{LANES, Lanes};
use super::{FLOOR, KernelScreen};
use crate::algebra::simd::{Packs, dispatch, dot};
use crate::kernel::{Curve, Shape, relax};

/// A value for each lane, and how far each may be off.
type Enclosed = [[f64; LANES]; 2];

impl KernelScreen {
    /// The scores of at most [`LANES`] samples.
    pub(super) fn panel_scores(
        &self,
        evaluator: &Evaluator,
        data: &Dataset,
        samples: &[u32],
    ) -> Vec<Vec<Score>> {
        let mut panel = vec![[Lanes::default()]; self.origin.len()];
        let points: Vec<_> = samples.iter().map(|&sample| data.point(sample)).collect();
        let prepared: Vec<_> = points.iter().map(|point| evaluator.prepare(point)).collect();
        let mut square_norms = [0.0; LANES];
        let mut point = vec![0.0; self.origin.len()];
        for (lane, sample) in prepared.iter().enumerate() {
            sample.point[..].clone_into(&mut point);
            for ((x, origin), [feature]) in point.iter_mut().zip(&self.origin).zip(&mut panel) {
                *x -= origin;
                feature.0[lane] = *x as f32;
            }
            square_norms[lane] = dot(&point, &point);
        }
        let rows: Vec<u32> = (0..self.vectors.len() as u32).collect();
        let dots = self.matrix.dots(&rows, &panel);
        let enclosures = dispatch!(|simd| {
            let kernels = self.curve.specialise(
                #[inline(always)]
                |curve| self.kernels(simd, curve, &dots, &square_norms),
            );
            let mut enclosures = vec![Enclosed::default(); evaluator.pairs().len()];
            for (pair, enclosure) in evaluator.pairs().iter().zip(&mut enclosures) {
                *enclosure = score(simd, pair, &kernels);
            }
            enclosures
        });

        let scores = |lane: usize| {
            let enclose = |(index, [values, errors]): (usize, &Enclosed)| Score {
                value: values[lane],
                error: errors[lane] + evaluator.tolerance_at(index, &prepared[lane]).get(),
            };
            enclosures.iter().enumerate().map(enclose).collect()
        };
        (0..samples.len()).map(scores).collect()
    }

    /// Each kernel value. Its error includes its share of the rounding of any sum of them.
    #[inline(always)]
    fn kernels<S: Simd>(
        &self,
        simd: S,
        curve: Curve,
        dots: &[[Lanes; 1]],
        square_norms: &[f64; LANES],
    ) -> Vec<Enclosed> {
        let argument_error = self.argument_error();
        let relative = ErrorBound::double(dots.len() + self.curve.roundings(), 1.0).get();
        let norms = square_norms.map(|square_norm| square_norm.sqrt() + FLOOR);
        let mut kernels = vec![[[0.0; LANES]; 2]; dots.len()];
        for (([dots], vector), [values, errors]) in dots.iter().zip(&self.vectors).zip(&mut kernels)
        {
            let dots = dots.widen();
            for index in simd.packs(&dots) {
                let norm = simd.load(&norms, index);
                let decayed = simd.load(square_norms, index) * self.decay;
                let z = simd.load(&dots, index) * self.factor + vector.offset - decayed;
                let size = norm * vector.norm + decayed + z.abs() + vector.offset_size;
                let error = norm * vector.dot_error + size * argument_error;
                let (value, largest) = curve.near(z, error);
                let (magnitude, steepest) = relax::magnitude(simd.splat(1.0), largest, size);
                value.store(values, index);
                (steepest * error + magnitude * relative).store(errors, index);
            }
        }
        kernels
    }
}

#[inline(always)]
fn score<S: Simd>(simd: S, pair: &Expansion, kernels: &[Enclosed]) -> Enclosed {
    let floor = ErrorBound::double(pair.rows.len() + 2, pair.bias.abs()).get();
    let [mut values, mut errors] = [[pair.bias; LANES], [floor; LANES]];
    for (&row, &a) in pair.rows.iter().zip(&pair.coefficients) {
        let [value, error] = &kernels[row as usize];
        for index in simd.packs(value) {
            (simd.load(value, index) * a).add_to(&mut values, index);
            (simd.load(error, index) * a.abs()).add_to(&mut errors, index);
        }
    }
    [values, errors]
}
