//! Small training sets, and a plain solver for them.

use std::sync::Arc;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use svmcert_common::{Dataset, Expansion, Kernel, Model, SparseRows, ZeroVote};
use svmcert_sensitivity::{Error, PairSolution, Problem, Training};

pub type Table = Vec<Vec<f64>>;

pub const RBF: Kernel = Kernel::Rbf { gamma: 0.4 };
pub const KERNELS: [Kernel; 4] = [
    Kernel::Linear,
    Kernel::Polynomial { gamma: 0.3, coef0: 0.8, degree: 3 },
    Kernel::Sigmoid { gamma: 0.15, coef0: -0.4 },
    RBF,
];

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn kernel(kernel: Kernel, a: &[f64], b: &[f64]) -> f64 {
    match kernel {
        Kernel::Linear => dot(a, b),
        Kernel::Polynomial { gamma, coef0, degree } => {
            (gamma * dot(a, b) + coef0).powi(degree as i32)
        }
        Kernel::Sigmoid { gamma, coef0 } => (gamma * dot(a, b) + coef0).tanh(),
        Kernel::Rbf { gamma } => {
            (-gamma * a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>()).exp()
        }
    }
}

pub fn noise(seed: u64, rows: usize, features: usize) -> Table {
    let mut random = SmallRng::seed_from_u64(seed);
    (0..rows).map(|_| (0..features).map(|_| random.random_range(-1.0..1.0)).collect()).collect()
}

pub fn sparse(rows: &[Vec<f64>]) -> SparseRows {
    SparseRows::from_dense(rows).unwrap()
}

#[derive(Debug, Clone)]
pub struct Case {
    pub kernel: Kernel,
    pub points: Table,
    pub labels: Vec<usize>,
    pub cost: f64,
    pub class_weights: Vec<f64>,
    pub weights: Vec<f64>,
}

/// One pair's solution, with a β for every row.
#[derive(Debug, Clone)]
pub struct Fit {
    pub beta: Vec<f64>,
    pub bias: f64,
}

impl Case {
    /// Overlapping classes in four features, with no weights.
    pub fn new(kernel: Kernel, classes: usize, rows: usize, seed: u64) -> Self {
        let (labels, mut points): (Vec<_>, _) =
            ((0..rows).map(|row| row % classes).collect(), noise(seed, rows, 4));
        points.iter_mut().zip(&labels).for_each(|(point, &label)| point[label % 4] += 0.9);
        let (class_weights, weights) = (vec![1.0; classes], vec![1.0; rows]);
        Self { kernel, points, labels, cost: 3.0, class_weights, weights }
    }

    pub fn weighted(mut self) -> Self {
        self.class_weights[1] = 2.5;
        self.weights = (0..self.labels.len()).map(|row| (row % 7) as f64 * 0.37).collect();
        self
    }

    /// Adds features that one or two rows have, and one that none has.
    pub fn with_rare_features(mut self) -> Self {
        let rows = self.points.len();
        for (row, point) in self.points.iter_mut().enumerate() {
            point.extend((0..=rows / 2).map(|at| if at == row / 2 { 0.5 } else { 0.0 }));
        }
        self
    }

    pub fn push(&mut self, point: Vec<f64>, label: usize) {
        self.points.push(point);
        self.labels.push(label);
        self.weights.push(1.0);
    }

    pub fn moved(&self, direction: &Table, step: f64) -> Self {
        let mut moved = self.clone();
        let values = moved.points.iter_mut().flatten();
        values.zip(direction.iter().flatten()).for_each(|(value, rate)| *value += step * rate);
        moved
    }

    pub fn bound(&self, row: usize) -> f64 {
        self.cost * self.class_weights[self.labels[row]] * self.weights[row]
    }

    /// Sequential minimal optimisation on the most violating pair. An indefinite kernel can have
    /// several minima, so it may be given one to start from.
    pub fn fit(&self, (first, second): (usize, usize), tolerance: f64, start: Option<&Fit>) -> Fit {
        let is_in = |&row: &usize| [first, second].contains(&self.labels[row]);
        let rows: Vec<usize> = (0..self.labels.len()).filter(is_in).collect();
        let against =
            |a: &Vec<f64>| self.points.iter().map(|b| kernel(self.kernel, a, b)).collect();
        let gram: Table = self.points.iter().map(against).collect();
        let sign = |row: usize| if self.labels[row] == first { 1.0 } else { -1.0 };
        let high = |row: usize| (sign(row) * self.bound(row)).max(0.0);
        let low = |row: usize| (sign(row) * self.bound(row)).min(0.0);
        let mut beta = start.map_or(vec![0.0; gram.len()], |fit| fit.beta.clone());
        let mut gaps: Vec<f64> = (0..gram.len()).map(|i| sign(i) - dot(&gram[i], &beta)).collect();
        loop {
            let order = |a: &&usize, b: &&usize| gaps[**a].total_cmp(&gaps[**b]);
            let &up = rows.iter().filter(|&&i| beta[i] < high(i) - 1e-14).max_by(order).unwrap();
            let &down = rows.iter().filter(|&&i| beta[i] > low(i) + 1e-14).min_by(order).unwrap();
            if gaps[up] - gaps[down] < tolerance {
                return Fit { beta, bias: gaps[up].midpoint(gaps[down]) };
            }
            let curvature = (gram[up][up] + gram[down][down] - 2.0 * gram[up][down]).max(1e-12);
            let room = (high(up) - beta[up]).min(beta[down] - low(down));
            let step = ((gaps[up] - gaps[down]) / curvature).min(room);
            (beta[up], beta[down]) = (beta[up] + step, beta[down] - step);
            (0..gram.len()).for_each(|i| gaps[i] -= step * (gram[up][i] - gram[down][i]));
        }
    }

    pub fn exact(&self, pair: (usize, usize), start: Option<&Fit>) -> Fit {
        self.fit(pair, 1e-14, start)
    }

    pub fn score(&self, fit: &Fit, x: &[f64]) -> f64 {
        let values: Vec<f64> = self.points.iter().map(|s| kernel(self.kernel, s, x)).collect();
        dot(&values, &fit.beta) + fit.bias
    }

    fn names(&self) -> Vec<String> {
        (0..self.class_weights.len()).map(|class| class.to_string()).collect()
    }

    /// The model as an old LIBSVM saves it: trained to `tolerance`, with six digits to a feature.
    pub fn model(&self, tolerance: f64) -> Arc<Model> {
        let classes = self.class_weights.len();
        let pairs = (0..classes).flat_map(|a| (a + 1..classes).map(move |b| (a, b)));
        let fits: Vec<Fit> = pairs.map(|pair| self.fit(pair, tolerance, None)).collect();
        let is_used = |&row: &usize| fits.iter().any(|fit| fit.beta[row].abs() > 1e-13);
        let used: Vec<usize> = (0..self.labels.len()).rev().filter(is_used).collect();
        let round = |value: &f64| format!("{value:.5e}").parse().unwrap();
        let vectors: Table =
            used.iter().map(|&row| self.points[row].iter().map(round).collect()).collect();
        let score = |fit: &Fit| {
            let terms = (0..).zip(used.iter().map(|&row| fit.beta[row]));
            let (rows, coefficients) = terms.filter(|term| term.1.abs() > 1e-13).unzip();
            Expansion { rows, coefficients, bias: round(&fit.bias) }
        };
        let scores = fits.iter().map(score).collect();
        let model =
            Model::new(self.kernel, self.names(), sparse(&vectors), scores, ZeroVote::Second);
        Arc::new(model.unwrap())
    }

    pub fn data(&self) -> Dataset {
        let labels = self.labels.iter().map(|&label| label as u32).collect();
        Dataset::new(self.points[0].len(), sparse(&self.points), self.names(), labels).unwrap()
    }

    pub fn training(&self) -> Training {
        Training {
            cost: Some(self.cost),
            class_weights: Some(self.class_weights.clone()),
            weights: Some(self.weights.clone()),
            ..Training::default()
        }
    }

    pub fn problem(&self) -> Problem {
        Problem::new(self.model(1e-3), &self.data(), &self.training(), None).unwrap()
    }

    /// The first pair's solution, if these are the rows of `model`.
    pub fn solve(&self, model: &Arc<Model>, training: &Training) -> Result<PairSolution, Error> {
        Problem::new(Arc::clone(model), &self.data(), training, None)?.solve((0, 1))
    }

    /// The gradient of a score under test, as a table like the points.
    pub fn gradient(&self, solution: &PairSolution, x: &[f64]) -> Table {
        let (jacobian, samples) = (solution.jacobian().unwrap(), sparse(&[x.to_vec()]));
        let mut table = vec![vec![0.0; x.len()]; self.points.len()];
        let gradient = jacobian.gradient(samples.row(0));
        let features = gradient.by_sample();
        gradient.for_each_chunk(|slot, first, values| {
            for (&at, &value) in jacobian.support()[first..].iter().zip(values) {
                table[solution.rows()[at].row as usize][features[slot].0] = value;
            }
        });
        table
    }
}

/// Fails unless the two agree to `share` of the largest expected value.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], share: f64) {
    assert_eq!(found.len(), expected.len());
    let size = expected.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= share * size, "{found} is not {expected}, of {size}");
    }
}
