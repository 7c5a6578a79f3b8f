//! Each rounding or underflow term, on inputs that make it the largest.
//!
//! In a whole bound one term's slack hides the lack of another. So these tests take one function
//! at a time, and hold it to what it promises.

mod balls;
mod intervals;
mod norms;
mod numbers;
mod outputs;
mod quadratics;
mod runtimes;
mod subgradient;
mod ties;

use std::sync::Arc;

use svmcert_common::{
    Bounds, Expansion, Kernel, Model, Parts, Pipeline, Projection, Runtime, SparseRows, Step,
};

use super::oracle::{Real, is_below, real};
use super::problems::{Random, build};

/// Whether `exact` is within `error` of `value`. An error that is not finite promises nothing.
fn is_within(value: f64, error: f64, exact: &Real) -> bool {
    !error.is_finite() || (value.is_finite() && is_below(-error, &-abs(real(value) - exact)))
}

/// Whether `low ≤ exact ≤ high`. NaN promises nothing.
fn is_between(low: f64, high: f64, exact: &Real) -> bool {
    low.is_nan() || high.is_nan() || (is_below(low, exact) && is_below(-high, &-exact.clone()))
}

fn abs(x: Real) -> Real {
    x.clone().max(-x)
}

fn sum(terms: impl IntoIterator<Item = Real>) -> Real {
    terms.into_iter().fold(real(0.0), |sum, term| sum + term)
}

fn dot(a: &[f64], b: &[f64]) -> Real {
    sum(a.iter().zip(b).map(|(&a, &b)| real(a) * real(b)))
}

/// A binary model with a term for each vector.
fn expansion(kernel: Kernel, vectors: &[Vec<f64>], weights: Vec<f64>, bias: f64) -> Arc<Model> {
    let rows = (0..vectors.len() as u32).collect();
    build(kernel, 2, vectors, vec![Expansion { rows, coefficients: weights, bias }])
}

/// The model under another runtime, behind a pipeline of `features` columns.
fn behind(
    model: &Model,
    runtime: Runtime,
    features: usize,
    (steps, projection): (Vec<Step>, Option<Projection>),
) -> Option<Arc<Model>> {
    let pipeline = Some(Pipeline {
        lookups: Vec::new(),
        columns: (0..features as u32).collect(),
        steps,
        projection,
    });
    Parts { pipeline, runtime, ..model.parts().clone() }.try_into().ok().map(Arc::new)
}

/// x times a matrix of one entry, then times a factor, and then plus each offset.
fn projection([entry, factor]: [f64; 2], offsets: &[f64], rounds: bool) -> Projection {
    let steps = offsets.iter().map(|&offset| Step::Add(vec![offset]));
    let steps = [Step::Multiply(vec![factor])].into_iter().chain(steps);
    let rounded = |step| rounds.then_some(Step::RoundToSingle).into_iter().chain([step]);
    let matrix = SparseRows::from_dense([[entry]]).unwrap();
    Projection { matrix, steps: steps.flat_map(rounded).collect() }
}

/// The steps in real arithmetic.
fn exact_steps(steps: &[Step], x: Real) -> Real {
    steps.iter().fold(x, |x, step| match step {
        Step::Add(a) => x + real(a[0]),
        Step::Multiply(a) => x * real(a[0]),
        Step::Divide(a) => x / real(a[0]),
        _ => x,
    })
}

/// Every corner of a box with few features.
fn corners(Bounds { low, high }: &Bounds) -> impl Iterator<Item = Vec<f64>> {
    (0..1 << low.len())
        .map(move |bits| (0..low.len()).map(|j| [low, high][bits >> j & 1][j]).collect())
}

impl Random {
    /// A size that is ordinary, that rounds away next to 1, or whose products leave a range.
    fn size(&mut self) -> f64 {
        let limit = self.pick(&[0.0, 0.0, 17.0, 50.0, 170.0, 325.0]);
        10_f64.powf(self.between(-limit, 0.9 * limit))
    }

    fn sized_vector(&mut self, length: usize, size: f64) -> Vec<f64> {
        self.vector(length).into_iter().map(|x| x * size).collect()
    }

    /// A tiny model and box, each of whose parts has a size of its own.
    fn uneven_problem(&mut self) -> (Arc<Model>, Bounds) {
        let (features, terms) = (self.pick(&[1, 1, 2]), self.pick(&[1, 1, 2]));
        let [unit, own, weight] = [(); 3].map(|()| self.size());
        let weight = self.pick(&[weight, weight, weight, weight, 1e-46, 1e308]);
        let length = self.pick(&[unit, own]);
        let vectors: Vec<_> = (0..terms).map(|_| self.sized_vector(features, length)).collect();
        let mut low = self.sized_vector(features, unit);
        if self.pick(&[true, false, false, false]) {
            low = self.pick(&[&vectors[0], &vec![0.0; features]]).clone();
        }
        let widths = [0.0, 1e-15 * unit, 1e-7 * unit, 0.1 * unit, unit, own];
        let width = self.pick(&widths);
        let high = low.iter().map(|x| x + width).collect();

        let gammas = [1.0, self.size(), 1.0 / (unit * length)];
        let gamma = self.pick(&gammas).min(f64::MAX);
        let cancelling = -gamma * (vectors[0][0] * low[0]);
        let cancelling = if cancelling.is_finite() { cancelling } else { 0.0 };
        let coef0 = self.pick(&[0.0, 0.0, 0.7, 0.7, cancelling]);
        let degree = self.pick(&[1, 2, 3, 5]);
        let kernel = self.pick(&[
            Kernel::Linear,
            Kernel::Polynomial { gamma, coef0, degree },
            Kernel::Polynomial { gamma, coef0, degree },
            Kernel::Sigmoid { gamma, coef0 },
            Kernel::Rbf { gamma },
            Kernel::Rbf { gamma },
        ]);
        let bias = self.pick(&[0.0, 0.0, 1.0, -1.0, weight, -weight]);
        (expansion(kernel, &vectors, self.sized_vector(terms, weight), bias), Bounds { low, high })
    }
}
