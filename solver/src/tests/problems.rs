//! Random models and boxes, ordinary and hostile.

use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use svmcert_common::{
    Bounds, Expansion, Kernel, Model, Parts, Runtime, SparseRows, Step, ZeroVote,
};

/// Powers of two by which a problem is multiplied. γ and the coefficients make up the difference.
#[derive(Debug, Clone, Copy, Default)]
pub struct Exponents {
    pub vectors: i32,
    pub samples: i32,
    /// That of a polynomial's argument.
    pub argument: i32,
    pub scores: i32,
}

/// x·2^exponent, if the runtime holds that exactly.
pub fn power_of_two(x: f64, exponent: i32, runtime: Runtime) -> Option<f64> {
    let product = [exponent / 2, exponent - exponent / 2].iter().fold(x, |x, &e| x * 2_f64.powi(e));
    let is_normal =
        if runtime.is_single() { (product as f32).is_normal() } else { product.is_normal() };
    if x == 0.0 { Some(0.0) } else { is_normal.then_some(product) }
}

impl Exponents {
    /// RBF measures samples and vectors in one unit.
    pub fn of_samples(self, kernel: Kernel) -> i32 {
        if let Kernel::Rbf { .. } = kernel { self.vectors } else { self.samples }
    }

    /// The model whose scores at the multiplied samples are the multiplied scores.
    pub fn apply(self, parts: &Parts) -> Option<Model> {
        let Self { vectors, argument, scores, .. } = self;
        let (mut parts, runtime, samples) =
            (parts.clone(), parts.runtime, self.of_samples(parts.kernel));
        let scale =
            |x: &mut f64, exponent| power_of_two(*x, exponent, runtime).map(|found| *x = found);
        let scale_all =
            |list: &mut [f64], exponent| list.iter_mut().try_for_each(|x| scale(x, exponent));
        let values = match &mut parts.kernel {
            Kernel::Linear => vectors + samples,
            Kernel::Polynomial { gamma, coef0, degree } => {
                scale(gamma, argument - vectors - samples).and(scale(coef0, argument))?;
                argument * *degree as i32
            }
            Kernel::Sigmoid { gamma, .. } | Kernel::Rbf { gamma } => {
                scale(gamma, -vectors - samples).map(|()| 0)?
            }
        };
        let mut rows: Vec<_> =
            parts.vectors.iter().map(|row| row.to_dense(parts.vectors.width())).collect();
        rows.iter_mut().try_for_each(|row| scale_all(row, vectors))?;
        parts.vectors = Arc::new(SparseRows::from_dense(rows).unwrap());
        for score in &mut parts.scores {
            scale_all(&mut score.coefficients, scores - values)
                .and(scale(&mut score.bias, scores))?;
        }
        let projection = parts.pipeline.iter_mut().flat_map(|pipeline| &mut pipeline.projection);
        for step in projection.flat_map(|projection| &mut projection.steps) {
            let Step::Add(offsets) = step else { panic!("{step:?}") };
            scale_all(offsets, samples)?;
        }
        parts.try_into().ok()
    }
}

pub struct Random(pub SmallRng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.0).unwrap()
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        (low + self.0.random::<f64>() * (high - low)).clamp(low, high)
    }

    pub fn signed(&mut self) -> f64 {
        self.between(-1.0, 1.0)
    }

    pub fn vector(&mut self, length: usize) -> Vec<f64> {
        (0..length).map(|_| self.signed()).collect()
    }

    pub fn kernel(&mut self) -> Kernel {
        let (gamma, coef0) = (self.pick(&[0.1, 0.5, 1.0, 3.0]), self.pick(&[0.0, -1.0, 1.0, 0.3]));
        match self.0.random_range(0..7) {
            0 => Kernel::Linear,
            1 | 2 => Kernel::Polynomial {
                gamma,
                coef0,
                degree: self.pick(&[0, 1, 2, 2, 3, 3, 4, 5, 6, 9]),
            },
            3 => Kernel::Sigmoid { gamma, coef0 },
            _ => Kernel::Rbf { gamma: gamma * self.pick(&[1.0, 1.0, 10.0]) },
        }
    }

    /// Exponents that reach underflow or overflow, in f32 or f64, by one factor or by several.
    pub fn exponents(&mut self) -> Exponents {
        let (limit, side) =
            (self.pick(&[60.0, 130.0, 400.0, 1000.0]), self.pick(&[1.0, -0.3, -0.3]));
        let [vectors, samples, weights] =
            [(); 3].map(|()| self.between(-limit, side * limit) as i32);
        let argument = self.pick(&[0, vectors + samples]);
        let scores = weights + self.pick(&[0, argument, 2 * argument, vectors + samples]);
        Exponents { vectors, samples, argument, scores }
    }

    /// A model whose pairs all use most of `terms` vectors, of which a share of entries is zero.
    pub fn model(
        &mut self,
        kernel: Kernel,
        classes: usize,
        terms: usize,
        features: usize,
    ) -> Arc<Model> {
        let zeros = self.pick(&[0.0, 0.0, 0.3, 0.75]);
        let mut entry = |_| if self.0.random_bool(zeros) { 0.0 } else { self.signed() };
        let vectors: Vec<Vec<f64>> =
            (0..terms).map(|_| (0..features).map(&mut entry).collect()).collect();
        let pair = |_| {
            let rows: Vec<u32> = (0..terms as u32).filter(|_| self.0.random_bool(0.8)).collect();
            Expansion { coefficients: self.vector(rows.len()), rows, bias: 0.5 * self.signed() }
        };
        let pairs = (0..classes * (classes - 1) / 2).map(pair).collect();
        build(kernel, classes, &vectors, pairs)
    }

    /// A binary model and a box, with one of several traps for rounding.
    pub fn problem(&mut self) -> (Arc<Model>, Bounds) {
        let (kernel, features, terms) =
            (self.kernel(), self.pick(&[1, 2, 3, 5, 20]), self.pick(&[1, 2, 4, 12]));
        let model = self.model(kernel, 2, terms, features);
        let mut vectors: Vec<_> =
            model.vectors().iter().map(|row| row.to_dense(features)).collect();
        let (mut pair, mut centre) = (model.scores()[0].clone(), self.vector(features));
        let mut radius = self.pick(&[0.0, 0.0, 1e-15, 1e-8, 1e-3, 0.05, 0.1, 0.3, 0.3, 1.0, 3.0]);
        match self.0.random_range(0..10) {
            // Each vector gets a near twin, and the two get huge opposite weights.
            0 | 1 => {
                let size = self.pick(&[1e4, 1e9, 1e15]);
                for index in 0..pair.rows.len() {
                    let twin =
                        vectors[pair.rows[index] as usize].iter().map(|s| s * (1.0 + 1.0 / size));
                    pair.coefficients[index] *= size;
                    pair.coefficients.push(-pair.coefficients[index]);
                    pair.rows.push(vectors.len() as u32);
                    vectors.push(twin.collect());
                }
            }
            // Everything is far from the origin.
            2 => {
                let shift = self.pick(&[1e2, 1e4, 1e7]);
                vectors.iter_mut().chain([&mut centre]).flatten().for_each(|x| *x += shift);
            }
            // Features overflow or underflow, in f32 or in f64.
            3 => {
                let scale = self.pick(&[1e-200, 1e-42, 1e-22, 1e19, 1e37, 1e100, 1e200]);
                vectors.iter_mut().chain([&mut centre]).flatten().for_each(|x| *x *= scale);
                radius *= scale;
                pair.bias *= self.pick(&[0.0, 1.0]);
            }
            // So do the weights.
            4 => {
                let scale = self.pick(&[1e-310, 1e-44, 1e38, 1e308]);
                pair.coefficients.iter_mut().chain([&mut pair.bias]).for_each(|a| *a *= scale);
            }
            // The centre is on the boundary.
            5 => pair.bias -= model.replay_score(0, &centre),
            _ => {}
        }
        let radii: Vec<f64> =
            (0..features).map(|_| radius * self.pick(&[0.0, 0.5, 1.0, 1.0, 1.0])).collect();
        let corner = |side: f64| centre.iter().zip(&radii).map(|(c, r)| c + side * r).collect();
        let (model, [low, high]) =
            (build(kernel, 2, &vectors, vec![pair]), [-1.0, 1.0].map(corner));
        let bounds = Bounds { low, high };
        let tries = if self.0.random_bool(0.25) { 20 } else { 0 };
        (0..tries).find_map(|_| self.rescaled(&model, &bounds)).unwrap_or((model, bounds))
    }

    /// A model whose many terms cancel, as trained ones do, and a box on which they bend a little.
    pub fn dense_problem(&mut self) -> (Arc<Model>, Bounds) {
        let (gamma, coef0, degree) = (0.1, 1.0, self.pick(&[3, 4, 5]));
        let kernel = self.pick(&[
            Kernel::Rbf { gamma },
            Kernel::Sigmoid { gamma, coef0: 0.1 },
            Kernel::Polynomial { gamma, coef0, degree },
        ]);
        let (model, centre) = (self.model(kernel, 2, 200, 14), self.vector(14));
        let radius = self.pick(&[0.2, 0.4]);
        let [low, high] = [-radius, radius].map(|step| centre.iter().map(|c| c + step).collect());
        (model, Bounds { low, high })
    }

    /// A model with too few terms for a matrix of its features, and a box.
    pub fn wide_problem(&mut self) -> (Arc<Model>, Bounds) {
        let (kernel, radius) = (self.kernel().with_gamma(0.05), self.pick(&[0.0, 1e-9, 0.1, 0.5]));
        let (model, centre) = (self.model(kernel, 2, 4, 70), self.vector(70));
        let [low, high] = [-radius, radius].map(|step| centre.iter().map(|c| c + step).collect());
        (model, Bounds { low, high })
    }

    fn rescaled(&mut self, model: &Model, bounds: &Bounds) -> Option<(Arc<Model>, Bounds)> {
        let by = self.exponents();
        let scale = |&x: &f64| power_of_two(x, by.of_samples(model.kernel()), Runtime::Double);
        let [low, high] =
            [&bounds.low, &bounds.high].map(|end| end.iter().map(scale).collect::<Option<_>>());
        Some((Arc::new(by.apply(model.parts())?), Bounds { low: low?, high: high? }))
    }

    /// Where `value` is least in the box: the best of many points, refined by a pattern search.
    pub fn minimiser(&mut self, bounds: &Bounds, value: impl Fn(&[f64]) -> f64) -> Vec<f64> {
        let mut draw = |_| {
            let coordinate = |(&low, &high)| {
                let inside = self.between(low, high);
                self.pick(&[low, high, inside])
            };
            let point: Vec<f64> = bounds.low.iter().zip(&bounds.high).map(coordinate).collect();
            (value(&point), point)
        };
        let (mut least, mut best) =
            (0..400).map(&mut draw).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        for halvings in 4..120 {
            for (j, side) in (0..best.len()).flat_map(|j| [(j, -1.0), (j, 1.0)]) {
                let mut trial = best.clone();
                trial[j] += side * (bounds.high[j] - bounds.low[j]) * 0.5_f64.powi(halvings / 4);
                bounds.clamp(&mut trial);
                if value(&trial) < least {
                    (least, best) = (value(&trial), trial);
                }
            }
        }
        best
    }
}

pub fn build(
    kernel: Kernel,
    classes: usize,
    vectors: &[Vec<f64>],
    pairs: Vec<Expansion>,
) -> Arc<Model> {
    let (names, vectors) =
        ((0..classes).map(|c| c.to_string()).collect(), SparseRows::from_dense(vectors));
    Arc::new(Model::new(kernel, names, vectors.unwrap(), pairs, ZeroVote::Second).unwrap())
}
