//! A model's scores at a point, and how far its runtime's can be from the exact ones.
//!
//! Let a vector s have k entries, and the kernel's input x a norm of at most X.
//!
//! - A dot-product kernel's argument is k + 3 roundings of terms that total Z = γ‖s‖X + |coef0|. The
//!   power d multiplies that share by d. tanh has a slope of at most 1.
//! - An RBF exponent t is n + 3 roundings of itself, and t·e⁻ᵗ < 0.37. A runtime that expands the square
//!   is off by n + 4 roundings of γ(‖s‖ + X)² instead. The kernel's slope in x is under 0.9√γ.
//! - `exp` and `tanh` cost 64 roundings, and the sum one for each term.
//! - An underflow costs one rounding of a floor, times whatever multiplies it later.

use svmcert_common::{End, Kernel, Parts, Pipeline, Rule, Runtime, SparseRow, Step};

use crate::pipeline::{Precision, Steps, apply, gain};
use crate::projection::Projection;
use crate::real::{Ends, FLOOR, Real, norm, real, rounded, toward};
use crate::region::Region;
use crate::slopes::sum_entries;
use crate::term::Curve;

/// What printing loses of a vector's eight digits and its scaling, and of a scale file's fifteen.
const PRINTING: [f64; 2] = [1e-7, 1e-14];

#[derive(Debug)]
pub struct Model {
    pub parts: Parts,
    pub steps: Steps,
    pub projection: Option<Projection>,
    /// The norm of each support vector, and at least the largest of those.
    pub lengths: Vec<Real>,
    longest: f64,
    /// The features before any projection.
    pub columns: Vec<u32>,
    /// The mean of each feature that more than two thirds of the vectors have, and zero for the rest.
    pub middle: Vec<f64>,
    /// How far the centres of the scaling move the kernel's input, and those of the targets the score.
    centres: [f64; 2],
}

/// The kernel's input, within `doubt` of `point`.
#[derive(Debug)]
pub struct Input {
    pub point: Vec<f64>,
    pub doubt: f64,
    pub length: Real,
}

/// γ and coef0.
pub fn parameters(kernel: Kernel) -> [f64; 2] {
    match kernel {
        Kernel::Linear => [1.0, 0.0],
        Kernel::Rbf { gamma } => [gamma, 0.0],
        Kernel::Polynomial { gamma, coef0, .. } | Kernel::Sigmoid { gamma, coef0 } => {
            [gamma, coef0]
        }
    }
}

/// ‖vector − point‖², with the differences taken first and summed in order.
pub fn square_distance(vector: SparseRow<'_>, point: &[f64]) -> f64 {
    vector.to_dense(point.len()).iter().zip(point).fold(0.0, |sum, (s, x)| sum + (x - s) * (x - s))
}

impl Model {
    /// None for a mean of models, if a sample has too few features, or if a projection overflows.
    pub fn new(model: &svmcert_common::Model, features: usize) -> Option<Self> {
        let parts = Some(model.parts().clone())
            .filter(|_| model.inputs() <= features && !model.is_ensemble())?;
        let plain = || Pipeline { columns: (0..features as u32).collect(), ..Pipeline::default() };
        let pipeline = parts.pipeline.clone().unwrap_or_else(plain);
        let (n, vectors) = (pipeline.columns.len(), &parts.vectors);
        let is_single = matches!(parts.runtime, Runtime::Single | Runtime::SingleWithDoubleSums);
        let project = |given| Projection::new(given, vectors, n, is_single).ok_or(());
        let projection = pipeline.projection.as_ref().map(project).transpose().ok()?;
        let lengths: Vec<Real> = vectors.iter().map(|s| norm(s.values.iter().copied())).collect();
        let mut sums = vec![(0, 0.0); n];
        for (j, value) in vectors.iter().filter(|_| projection.is_none()).flat_map(SparseRow::iter)
        {
            sums[j] = (sums[j].0 + 1, sums[j].1 + value);
        }
        let mean = |(uses, sum): (usize, f64)| {
            f64::from(3 * uses > 2 * lengths.len()) * sum / lengths.len().max(1) as f64
        };
        let through =
            |steps: &[Step], j: usize| steps.iter().fold(0.0, |x, step| apply(step, j, x));
        let slope = parts.output.iter().fold(1.0, |slope, step| gain(step, 0, slope));
        let centres = (0..n).map(|j| through(&pipeline.steps, j)).filter(|x| !x.is_nan());
        Some(Self {
            centres: [norm(centres).high(), (through(&parts.output, 0) / slope).abs()],
            middle: sums.into_iter().map(mean).collect(),
            longest: lengths.iter().fold(0.0, |most, length| length.high().max(most)),
            steps: Steps { pipeline, is_exact: parts.runtime == Runtime::Exact },
            columns: (0..n as u32).collect(),
            parts,
            projection,
            lengths,
        })
    }

    /// The kernel of one score.
    pub fn kernel(&self, score: usize) -> Kernel {
        let mut kernel = self.parts.kernel;
        if let Kernel::Polynomial { gamma, .. }
        | Kernel::Sigmoid { gamma, .. }
        | Kernel::Rbf { gamma } = &mut kernel
        {
            *gamma = self.parts.gammas.get(score).copied().unwrap_or(*gamma);
        }
        kernel
    }

    /// The kernel's input at a point that is within `doubt` of `x` before any projection.
    pub fn input(&self, x: &[f64], doubt: f64) -> Input {
        let (point, doubt) = self.projection.as_ref().map_or((x.to_vec(), doubt), |projection| {
            let (point, error) = projection.apply(x);
            (point, error + projection.gain() * doubt)
        });
        Input { length: norm(point.iter().copied()), point, doubt }
    }

    /// What h is applied to, for one vector.
    pub fn argument(
        &self,
        kernel: Kernel,
        row: usize,
        Input { point, doubt, length }: &Input,
    ) -> Real {
        let (vector, own, [gamma, coef0]) =
            (self.parts.vectors.row(row), self.lengths[row], parameters(kernel));
        let dot = sum_entries(vector, |j, value| value * point[j]);
        let dot = rounded(dot, vector.values.len() + 1, own.high() * length.high());
        let Kernel::Rbf { .. } = kernel else {
            return dot.widen(own.high() * doubt) * gamma + coef0;
        };
        let mut distance = own * own + *length * *length - dot * 2.0;
        // Far from the origin, the expanded square cancels.
        let size = gamma * (own.mid + length.mid).powi(2);
        if size.is_infinite() || size > 1024.0 * (1.0 + gamma * distance.mid) {
            let direct = square_distance(vector, point);
            distance = rounded(direct, point.len() + 3, direct);
        }
        distance.widen(1.001 * doubt * (2.0 * distance.high().abs().sqrt() + doubt)) * -gamma
    }

    /// For points with ‖x‖ ≤ `length` before any projection: how far the runtime's score can be from
    /// the exact one, and at least the sum of the sizes of the score's terms.
    pub fn margin(&self, score: usize, length: f64) -> [f64; 2] {
        let Self { parts: Parts { runtime, rule, vectors, undecided, .. }, centres, .. } = self;
        let (own, kernel) = (&self.parts.scores[score], self.kernel(score));
        let ([gamma, coef0], bias) = (parameters(kernel).map(f64::abs), own.bias.abs());
        let is_single = matches!(runtime, Runtime::Single | Runtime::SingleWithDoubleSums);
        let at = if self.steps.is_exact {
            Precision { unit: 0.0, ..Precision::of(false) }
        } else {
            Precision::of(is_single)
        };
        let [mut length, mut moved] =
            self.projection.as_ref().map_or([length, 0.0], |own| own.outputs(length));
        let n = self.projection.as_ref().map_or(self.columns.len(), |own| own.matrix.len());
        let mut error = *undecided;
        if *runtime == Runtime::DoubleWithLongerVectors {
            let own = if let Kernel::Rbf { .. } = kernel { self.longest } else { 0.0 };
            moved += PRINTING[0] * (length + own) + PRINTING[1] * centres[0];
            error += PRINTING[1] * (centres[1] + bias);
        }
        length += moved;
        let terms = own.rows.len();
        let summed = 8 + if *runtime == Runtime::SingleWithDoubleSums { 1 } else { terms };
        let expands = *runtime == Runtime::DoubleWithExpandedDistances;
        // A term's size, its error, and the largest number on the way to it.
        let bounds = |s: f64, entries: usize| {
            let argument = gamma * (s * length + at.floor) + coef0 + at.floor;
            let power = |degree: u32, entries: usize| {
                let (size, count) = (
                    real(argument).powi(degree).high() + at.floor,
                    degree as usize * (entries + 4),
                );
                let slope =
                    f64::from(degree) * real(argument).powi(degree.saturating_sub(1)).high();
                [
                    size,
                    at.error(count + summed) * size + slope * (gamma * (s * moved)),
                    size + s * length,
                ]
            };
            match kernel {
                // In f64 a runtime may add up the vectors first, which fills in their zeros.
                Kernel::Linear => power(1, if is_single { entries } else { n }),
                Kernel::Polynomial { degree, .. } => power(degree, entries),
                Kernel::Sigmoid { .. } => {
                    let own = at.error(entries + 3) * argument + gamma * (s * moved);
                    [1.0, own + at.error(summed + 64), argument + s * length]
                }
                Kernel::Rbf { .. } => {
                    let (square, share) = ((s + length).powi(2), at.error(n + 4));
                    let size = gamma * (at.floor + if expands { square } else { 0.0 });
                    let own = share * (size + 0.368 / (1.0 - share)) + 0.9 * gamma.sqrt() * moved;
                    [1.0, own + at.error(summed + 64), square]
                }
            }
        };
        let mut magnitude = bias;
        for (&row, a) in own.rows.iter().zip(&own.coefficients) {
            let [size, own, _] =
                bounds(self.lengths[row as usize].high(), vectors.row(row as usize).values.len());
            (magnitude, error) = (magnitude + (a.abs() + FLOOR) * size, error + a.abs() * own);
        }
        // A fused matrix product adds each feature's part to the bias in turn.
        let is_fused = kernel == Kernel::Linear && matches!(rule, Rule::Regression | Rule::Argmax);
        error +=
            at.error(summed + if is_fused { n } else { 0 }) * bias + at.error(terms + 1) * at.floor;
        error += if kernel == Kernel::Linear { at.error(terms) * FLOOR * length } else { 0.0 };
        // A runtime that overflows anywhere, even under a zero coefficient, obeys no bound.
        let largest = if *undecided > 0.0 { at.largest.min(1e280) } else { at.largest };
        let is_in_range =
            bounds(self.longest, 0)[2] < 0.75 * at.largest && magnitude < 0.75 * largest;
        [if is_in_range { 1.000_1 * error + f64::MIN_POSITIVE } else { f64::INFINITY }, magnitude]
    }

    /// A sample before any projection, and how far the runtime's can be from that.
    pub fn prepare(&self, sample: &[f64]) -> (Vec<f64>, f64) {
        let ends = sample.iter().map(|&x| [x; 2]).collect();
        let ends = self.steps.image(Region { ends, ..Region::default() }).ends;
        let each =
            |&[low, high]: &Ends| if low == high { real(low) } else { Real::between(low, high) };
        let point: Vec<Real> = ends.iter().map(each).collect();
        let doubt = if point.iter().all(|x| x.rad == 0.0) {
            0.0
        } else {
            norm(point.iter().map(|x| x.rad)).high()
        };
        (point.iter().map(|x| x.mid).collect(), doubt)
    }

    /// Each score that the runtime can give a sample, and the sum of the sizes of its terms.
    pub fn scores(&self, sample: &[f64]) -> Vec<(Real, f64)> {
        let (x, doubt) = self.prepare(sample);
        let (input, length) = (self.input(&x, doubt), (norm(x.iter().copied()) + doubt).high());
        let (curve, mut values) = (Curve::of(self.parts.kernel), Vec::new());
        let score = |(index, own): (usize, &svmcert_common::Expansion)| {
            if index == 0 || !self.parts.gammas.is_empty() {
                values = vec![None; self.lengths.len()];
            }
            let (kernel, [error, magnitude]) = (self.kernel(index), self.margin(index, length));
            let term = |sum: Real, (&row, &a): (&u32, &f64)| {
                let value =
                    || curve.derivatives::<1>(self.argument(kernel, row as usize, &input))[0];
                sum + *values[row as usize].get_or_insert_with(value) * a
            };
            (
                own.rows.iter().zip(&own.coefficients).fold(real(own.bias), term).widen(error),
                magnitude,
            )
        };
        self.parts.scores.iter().enumerate().map(score).collect()
    }

    /// Each score at a sample with LIBSVM's order of operations, and so with its rounding.
    pub fn replay(&self, sample: &[f64]) -> Vec<f64> {
        let (x, _) = self.prepare(sample);
        let value = |kernel: Kernel, vector: SparseRow<'_>| {
            let ([gamma, coef0], dot) =
                (parameters(kernel), vector.iter().fold(0.0, |sum, (j, s)| sum + s * x[j]));
            let square = |(product, base): (f64, f64), is_set| {
                (if is_set { product * base } else { product }, base * base)
            };
            match kernel {
                Kernel::Linear => dot,
                Kernel::Sigmoid { .. } => (gamma * dot + coef0).tanh(),
                Kernel::Rbf { .. } => (-gamma * square_distance(vector, &x)).exp(),
                Kernel::Polynomial { degree, .. } => {
                    (0..u32::BITS)
                        .map(|bit| degree >> bit & 1 == 1)
                        .fold((1.0, gamma * dot + coef0), square)
                        .0
                }
            }
        };
        let score = |(index, own): (usize, &svmcert_common::Expansion)| {
            let term = |(&row, a): (&u32, &f64)| {
                a * value(self.kernel(index), self.parts.vectors.row(row as usize))
            };
            own.rows.iter().zip(&own.coefficients).map(term).fold(0.0, |sum, own| sum + own)
                + own.bias
        };
        self.parts.scores.iter().enumerate().map(score).collect()
    }

    /// That end of a regressor's outputs, if that end of its scores is `score`. No step decreases, and
    /// a step outward after each covers real arithmetic too.
    pub fn output(&self, end: End, score: f64) -> f64 {
        let side = if end == End::Lower { -1.0 } else { 1.0 };
        self.parts.output.iter().fold(score, |x, step| {
            if *step == Step::RoundToSingle {
                apply(step, 0, x)
            } else {
                toward(side, apply(step, 0, x))
            }
        })
    }
}
