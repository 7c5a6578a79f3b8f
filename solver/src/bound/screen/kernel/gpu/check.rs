//! Tries a newly loaded model on the GPU and on the CPU, to catch a bad device, driver or compiler.

use svmcert_common::{Bounds, Evaluator, Prepared, Score};
use svmcert_cuda::Error;

use super::GpuScreen;
use crate::algebra::simd::dot;
use crate::bound::screen::Screen;
use crate::property::PairFlip;

/// How many boxes are compared with the CPU's, and how many copies of them go to the GPU. The copies
/// reach into a second tile.
const PROBES: usize = 4;
const COPIES: usize = 136;
/// The share of its fall from the centre's score by which a bound may exceed the CPU's.
const LEEWAY: f64 = 0.05;

impl GpuScreen {
    /// Overflow proves nothing on either side, so NaN passes each comparison.
    pub(super) fn check(&self, evaluator: &Evaluator) -> Result<(), Error> {
        let (model, probes) = (evaluator.model(), probes(evaluator));
        let own = PairFlip::signed_scores(model, model.classes().len() / 2);
        let copies = || (0..COPIES.min(self.width())).map(|copy| &probes[copy % PROBES]);
        let scores = self.scores_at(
            evaluator,
            &copies().map(|probe| Prepared::new(&probe.0[..])).collect::<Vec<_>>(),
        );
        let bounds = self.bound(evaluator, &own, &mut copies().map(|probe| probe.1.clone()));
        if bounds.iter().enumerate().any(|(copy, found)| *found != bounds[copy % PROBES]) {
            return Err(Error::Disagreement("bounds"));
        }
        let expected = self.screen.bound(evaluator, &own, &mut probes.iter().map(|p| p.1.clone()));
        let exact: Vec<_> = probes.iter().map(|probe| plain_scores(evaluator, &probe.0)).collect();

        for (copy, (scores, bounds)) in scores.iter().zip(&bounds).enumerate() {
            let (exact, expected) = (&exact[copy % PROBES], &expected[copy % PROBES]);
            let differ = |(a, b): (&Score, &Score)| (a.value - b.value).abs() > a.error + b.error;
            if scores.iter().zip(exact).any(differ) {
                return Err(Error::Disagreement("scores"));
            }
            for ((&(index, sign), found), expected) in own.iter().zip(bounds).zip(expected) {
                let fall = (sign * exact[index].value - expected.get()).abs();
                if found.get() > expected.get() + LEEWAY * fall + 8.0 * scores[index].error {
                    return Err(Error::Disagreement("bounds"));
                }
            }
        }
        Ok(())
    }
}

/// Points between support vectors, with boxes of several sizes around them.
fn probes(evaluator: &Evaluator) -> [(Vec<f64>, Bounds); PROBES] {
    let (vectors, features) = (evaluator.vectors(), evaluator.features());
    std::array::from_fn(|probe| {
        let mut centre = vec![0.0; features];
        for (offset, weight) in [(0, 0.75), (1, 0.25)] {
            let row = vectors.iter().nth((2 * probe + offset) * vectors.len() / (2 * PROBES));
            row.inspect(|row| row.add_to(weight, &mut centre));
        }
        let radius = 0.01 * (probe + 1) as f64 * (dot(&centre, &centre) / features as f64).sqrt();
        let corner = |side: f64| centre.iter().map(|c| c + side * radius).collect();
        let bounds = Bounds { low: corner(-1.0), high: corner(1.0) };
        (centre, bounds)
    })
}

/// Each pair's score at a prepared point, in f64 throughout.
fn plain_scores(evaluator: &Evaluator, point: &[f64]) -> Vec<Score> {
    let (kernel, square_norm) = (evaluator.model().kernel(), dot(point, point));
    let at = evaluator.kernel_point(point);
    let value = |row| {
        kernel.value(evaluator.input(kernel, row, evaluator.vector(row).row.dot(point), &at).0)
    };
    let values: Vec<f64> = (0..evaluator.vectors().len()).map(value).collect();
    let scores = evaluator.pairs().iter().enumerate().map(|(index, pair)| Score {
        value: pair.terms().fold(pair.bias, |sum, (row, a)| sum + a * values[row]),
        error: evaluator.tolerance(index, square_norm).get(),
    });
    scores.collect()
}
