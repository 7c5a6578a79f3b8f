//! Random jobs of every kind, and how to solve and check one.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::Rng;
use svmcert_certificate::Step as ProofStep;
use svmcert_check::{Checker, Failure, Prediction, Task};
use svmcert_common::{
    Amount, Attempt, Bounds, Choice, Curve, Dataset, FieldRules, Findings, Kernel, Lookup, MISSING,
    Model, Norm, Parts, Pipeline, Progress, Projection, Property, Radii, Region, Rule, Runtime,
    Settings, SparseRows, Step, Verdict, ZeroVote,
};
use svmcert_solver::{Query, Solver, Supervisor};

use crate::problems::Random;

#[derive(Clone)]
pub struct Job {
    pub parts: Parts,
    pub data: Dataset,
    pub property: Property,
    pub region: Region,
    pub radii: Vec<f64>,
    pub settings: Settings,
}

/// Keeps each sample's latest progress, and asks to stop once its patience is spent.
struct Recorder(Mutex<BTreeMap<u32, Progress>>, AtomicUsize);

impl Supervisor for Recorder {
    fn should_stop(&self) -> bool {
        self.1
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
            .is_err()
    }

    fn checkpoint_interval(&self) -> Duration {
        Duration::MAX
    }

    fn checkpoint(&self, sample: u32, progress: Progress) {
        self.0.lock().unwrap().insert(sample, progress);
    }

    fn finish(&self, sample: u32, progress: Progress) {
        self.checkpoint(sample, progress);
    }
}

pub fn rows<R: AsRef<[f64]>>(rows: impl IntoIterator<Item = R>) -> SparseRows {
    SparseRows::from_dense(rows).unwrap()
}

pub fn steps(certificate: &[u8]) -> Vec<ProofStep> {
    svmcert_certificate::read(certificate).into_iter().flatten().map(Option::unwrap).collect()
}

pub fn bytes(steps: &[ProofStep]) -> Vec<u8> {
    let mut bytes = vec![svmcert_certificate::VERSION];
    steps.iter().for_each(|step| step.write(&mut bytes));
    bytes
}

pub fn prediction(findings: &Findings) -> Prediction {
    let class = findings.predicted.map(|class| Prediction::Class(class as usize));
    class.or(findings.output.map(Prediction::Output)).unwrap()
}

impl Job {
    pub fn new(model: &Model, points: &[Vec<f64>], radii: &[f64]) -> Self {
        Self {
            parts: model.parts().clone(),
            data: Dataset::unlabelled(points[0].len(), rows(points)).unwrap(),
            property: Property::Label,
            region: Region::default(),
            radii: radii.to_vec(),
            settings: Settings { certificates: true, budget: 0.01, ..Settings::default() },
        }
    }

    pub fn model(&self) -> Model {
        self.parts.clone().try_into().unwrap()
    }

    pub fn checker(&self) -> Checker {
        Checker::new(&self.model(), self.data.features())
    }

    pub fn task(&self, sample: u32, eps: f64) -> Task<'_> {
        Task { data: &self.data, region: &self.region, property: self.property, sample, eps }
    }

    pub fn resume(&self, batch: Vec<(u32, Progress)>, patience: usize) -> Vec<Progress> {
        let (radii, Self { data, region, settings, .. }) =
            (&Radii::new(self.radii.clone()).unwrap(), self);
        let query = Query { data, property: self.property, region, radii, settings };
        let recorder = Recorder(Mutex::default(), patience.into());
        Solver::new(Arc::new(self.model()), data.features()).solve(query, batch, &recorder);
        recorder.0.into_inner().unwrap().into_values().collect()
    }

    pub fn solve(&self) -> Vec<Findings> {
        let fresh = (0..self.data.points().len() as u32).map(|at| (at, Progress::default()));
        self.resume(fresh.collect(), usize::MAX).into_iter().map(|own| own.findings).collect()
    }

    /// Checks one attempt of a sample's findings, or of those about its target.
    pub fn check(
        &self,
        checker: &Checker,
        sample: u32,
        predicted: Option<Prediction>,
        attempt: &Attempt,
    ) -> Result<(), Failure> {
        let (task, certificate) =
            (self.task(sample, attempt.eps), || attempt.certificate().unwrap());
        match (&attempt.verdict, predicted) {
            (Verdict::Robust(_), Some(own)) => checker.proof(task, own, certificate()),
            (Verdict::Robust(_), None) => checker.proof_on_target(task, certificate()),
            (Verdict::Vulnerable(found), Some(own)) => {
                checker.counterexample(task, own, &found.point())
            }
            (Verdict::Vulnerable(found), None) => {
                checker.counterexample_on_target(task, &found.point())
            }
            (Verdict::Bounded(range), _) => checker.range(task, range, certificate()),
            (Verdict::Unknown(..), _) => Ok(()),
            (Verdict::Error(cause), _) => panic!("{cause}"),
        }
    }

    /// A few samples of a model that is small enough for exhaustive search.
    pub fn small(random: &mut Random) -> Self {
        let (kernel, classes) = (random.kernel(), random.pick(&[2, 2, 3, 4, 5]));
        let features = random.pick(&[1, 2, 3, 3]);
        let model = random.model(kernel, classes, 10, features);
        let points: Vec<_> = (0..4).map(|_| random.vector(features)).collect();
        Self::new(&model, &points, &[0.0, 0.05, 0.2, 0.5, 1.0])
    }

    /// The job about a problem's box.
    pub fn of_box((model, Bounds { low, high }): (Arc<Model>, Bounds)) -> Self {
        let mut job = Self::new(&model, std::slice::from_ref(&low), &[0.0]);
        job.region.boxes = Some([rows([low]), rows([high])]);
        job
    }

    /// A fine sweep around the middle of a problem's box, which ends in proofs that barely hold.
    pub fn sweep((model, Bounds { low, high }): (Arc<Model>, Bounds), largest: f64) -> Self {
        let middle = low.iter().zip(&high).map(|(low, high)| low.midpoint(*high)).collect();
        let radii: Vec<f64> = (1..=200).map(|step| largest * f64::from(step) / 200.0).collect();
        Self::new(&model, &[middle], &radii)
    }

    /// Takes this norm, and perhaps radii and a domain.
    pub fn with_region(mut self, random: &mut Random, norm: Norm) -> Self {
        let features = self.data.features();
        if norm != Norm::Cosine && random.0.random_bool(0.3) {
            self.region.scale =
                Some((0..features).map(|_| random.pick(&[0.0, 0.5, 2.0])).collect());
        }
        if random.0.random_bool(0.4) {
            let first = self.data.point(0);
            let is_alone = self.data.points().len() == 1;
            let low = first.iter().map(|&x| if is_alone && x < 0.0 { x } else { -1.0 }).collect();
            self.region.domain = Some(Bounds { low, high: vec![1.0; features] });
        }
        if norm == Norm::Cosine {
            self.radii.iter_mut().for_each(|eps| *eps = 0.2 * eps.powi(2));
        }
        self.region.norm = norm;
        self
    }

    /// Takes a pipeline, a runtime and a rule.
    pub fn with_model(mut self, random: &mut Random) -> Self {
        let (n, parts) = (self.data.features(), &mut self.parts);
        let scaler = |random: &mut Random| {
            let mut factors = || (0..n).map(|_| random.pick(&[-2.0, 0.6, 1.0, 1.7])).collect();
            vec![Step::Divide(factors()), Step::Multiply(factors()), Step::Add(random.vector(n))]
        };
        let mut pipeline =
            Pipeline { columns: (0..n as u32).rev().collect(), ..Pipeline::default() };
        parts.runtime = random.pick(&[
            Runtime::Double,
            Runtime::Exact,
            Runtime::Single,
            Runtime::SingleWithDoubleSums,
            Runtime::DoubleWithExpandedDistances,
            Runtime::DoubleWithLongerVectors,
        ]);
        let (is_single, has_angles) =
            (parts.runtime.is_single(), matches!(self.region.norm, Norm::Two | Norm::Cosine));
        match random.0.random_range(0..7) {
            0 => pipeline.steps = scaler(random),
            1 => {
                pipeline.steps = scaler(random);
                pipeline.steps.push(Step::Clip(Bounds { low: vec![-1.0; n], high: vec![1.5; n] }));
            }
            2 | 3 if parts.runtime != Runtime::DoubleWithLongerVectors => {
                let row =
                    |_| random.vector(n).iter().map(|a| a / (n as f64).sqrt()).collect::<Vec<_>>();
                pipeline.projection =
                    Some(Projection { matrix: rows((0..n).map(row)), steps: scaler(random) });
            }
            4 if has_angles => pipeline.steps = vec![Step::Normalise { is_single }],
            4 if parts.runtime != Runtime::Exact => pipeline.steps = vec![Step::RoundToDigits(6)],
            5 => pipeline.columns[0] = 0,
            _ => {}
        }
        if is_single {
            let rounded = |row: svmcert_common::SparseRow<'_>| {
                row.to_dense(n).iter().map(|&x| f64::from(x as f32)).collect::<Vec<_>>()
            };
            parts.vectors = Arc::new(rows(parts.vectors.iter().map(rounded)));
            pipeline.steps.push(Step::RoundToSingle);
        }
        parts.pipeline = Some(pipeline);
        match random.0.random_range(0..5) {
            0 if parts.classes.len() > 2 => {
                parts.scores.truncate(parts.classes.len());
                parts.rule = Rule::Argmax;
            }
            1 if !is_single => parts.rule = Rule::VoteThenScores(ZeroVote::First),
            2 => {
                parts.gammas = parts
                    .scores
                    .iter()
                    .map(|_| parts.kernel.gamma() * random.between(0.5, 2.0))
                    .collect()
            }
            3 if !is_single => parts.undecided = 1e-3,
            _ => {}
        }
        self
    }

    /// Makes the first score a regressor's, with the outputs at the samples as their targets.
    pub fn with_output(mut self, random: &mut Random, is_range: bool) -> Self {
        let unscale = [Step::Multiply(vec![37.5]), Step::Divide(vec![30.0]), Step::Add(vec![-3.0])];
        let parts = &mut self.parts;
        parts.scores.truncate(1);
        (parts.classes, parts.gammas, parts.undecided) = (Vec::new(), Vec::new(), 0.0);
        (parts.rule, parts.output) =
            (Rule::Regression, unscale[..random.pick(&[0, 1, 3])].to_vec());
        parts.output.extend(parts.runtime.is_single().then_some(Step::RoundToSingle));
        let (solver, samples) = (
            Solver::new(Arc::new(self.model()), self.data.features()),
            0..self.data.points().len() as u32,
        );
        let outputs = solver.outputs(&self.data, &Vec::from_iter(samples.clone()));
        let targets =
            outputs.iter().enumerate().map(|(at, y)| (y + 0.01 * (at + 1) as f64).to_string());
        self.data = Dataset::new(
            self.data.features(),
            self.data.points().clone(),
            targets.collect(),
            samples.collect(),
        )
        .unwrap();
        let threshold = Property::Threshold((outputs[0] + 0.3).clamp(-1e300, 1e300));
        let bands = [
            threshold,
            Property::Within(Amount::Absolute(0.4)),
            Property::Within(Amount::Percent(30.0)),
        ];
        let ranges =
            [Amount::TOLERANCE, Amount::Percent(0.01), Amount::Absolute(0.05)].map(Property::Range);
        self.property = random.pick(if is_range { &ranges } else { &bands });
        if is_range {
            self.radii = self.radii.iter().copied().step_by(3.max(self.radii.len() / 2)).collect();
        }
        self
    }

    /// Three categories, an age and an income with gaps, behind encoders, curves and a scaler.
    pub fn table(random: &mut Random) -> Self {
        let (mut columns, mut lookups, counts) = (Vec::new(), Vec::new(), [2, 5, 4]);
        let mut push = |feature: u32, cases, otherwise| {
            lookups.push(Lookup { column: columns.len() as u32, cases, otherwise });
            columns.push(feature);
        };
        for (feature, count) in (0..).zip(counts) {
            let codes = (0..count).map(f64::from);
            if random.0.random_bool(0.2) {
                push(feature, codes.map(|code| (code, 0.4 * code - 0.5)).collect(), Some(-1.0));
                continue;
            }
            for code in codes.skip(random.pick(&[0, 0, 1])) {
                let (off, on) = random.pick(&[(0.0, 1.0), (0.0, 1.0), (-0.3, 1.7), (0.5, -0.5)]);
                push(feature, vec![(code, on)], Some(off));
            }
        }
        push(4, vec![(MISSING, 1.0)], Some(0.0));
        push(4, vec![(MISSING, 0.2)], None);
        columns.push(3);
        let (n, mut curves) = (columns.len(), vec![Curve::Identity; columns.len()]);
        curves[n - 2] =
            random.pick(&[Curve::Identity, Curve::Log, Curve::Sqrt, Curve::BoxCox(-0.4)]);
        curves[n - 1] = random.pick(&[Curve::Identity, Curve::Log1p, Curve::YeoJohnson(0.3)]);
        let steps = vec![Step::Curves(curves), Step::Multiply(vec![0.3; n])];
        let (gamma, classes) = (random.pick(&[0.03, 0.1, 0.3]), random.pick(&[2, 2, 3]));
        let kernel = random.pick(&[
            Kernel::Linear,
            Kernel::Rbf { gamma },
            Kernel::Rbf { gamma },
            Kernel::Sigmoid { gamma, coef0: 0.1 },
            Kernel::Polynomial { gamma, coef0: 1.0, degree: 3 },
        ]);
        let model = random.model(kernel, classes, 40, n);
        let row = |_| {
            let mut row = Vec::from(counts.map(|count| f64::from(random.0.random_range(0..count))));
            let income = random.between(1.0, 4.0);
            row.extend([
                f64::from(random.0.random_range(0..6)),
                random.pick(&[income, income, MISSING]),
            ]);
            row
        };
        let mut job = Self::new(&model, &(0..6).map(row).collect::<Vec<_>>(), &[0.5, 1.0]);
        job.parts.pipeline = Some(Pipeline { columns, steps, lookups, projection: None });
        job.parts.runtime = random.pick(&[Runtime::Double, Runtime::Double, Runtime::Exact]);
        let choice =
            |(feature, count)| Choice { feature, values: (0..count).map(f64::from).collect() };
        let choices = (0..).zip(counts).filter(|_| random.0.random_bool(0.7)).map(choice).collect();
        job.region.fields = Some(FieldRules { shares: vec![4], integers: vec![3], choices });
        job.region.scale = Some(vec![
            0.0,
            0.0,
            0.0,
            random.pick(&[0.0, 1.0, 2.5, 2.5, 300.0]),
            random.pick(&[0.0, 0.3]),
        ]);
        job
    }
}

pub const NORMS: [Norm; 4] = [Norm::Infinity, Norm::Two, Norm::One, Norm::Cosine];

/// A small job with any region, model and property.
pub fn mixed(seed: u64) -> Job {
    let random = &mut Random::new(seed);
    let mut job = Job::small(random).with_region(random, NORMS[seed as usize % 4]);
    if !seed.is_multiple_of(3) {
        job = job.with_model(random);
    }
    if seed % 5 < 2 { job.with_output(random, seed % 5 == 1) } else { job }
}
