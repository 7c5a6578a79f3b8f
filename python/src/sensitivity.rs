//! A model's solutions on its training set, and their derivatives.

use std::num::NonZeroUsize;
use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use svmcert_common::{Dataset, SparseRows};
use svmcert_engine::{Device, Engine};
use svmcert_sensitivity::{
    ActiveSetSearch, FAR_FROM_OPTIMAL, Jacobian, PairSolution, Problem, ScoreEstimate, Training,
    TrainingRow, kernel_inputs,
};

use crate::model::CompiledModel;
use crate::{arrays, bad_input};

type PyVector<'py> = Bound<'py, PyArray1<f64>>;

#[derive(FromPyObject)]
struct TrainingOptions<'py> {
    cost: f64,
    class_weights: Vec<f64>,
    weights: Bound<'py, PyAny>,
    tolerance: f64,
    pair: Option<(usize, usize)>,
    threads: Option<NonZeroUsize>,
}

/// Every pair's refined solution. A `pair` is a position among them.
#[pyclass(frozen, module = "svmcert._core")]
pub struct Solutions {
    model: CompiledModel,
    rows: usize,
    problem: Problem,
    solutions: Vec<PairSolution>,
    threads: Option<NonZeroUsize>,
}

/// Runs `work` without the GIL. The threads end with it, so the process stays safe to fork.
fn compute<T: Send>(
    py: Python<'_>,
    threads: Option<NonZeroUsize>,
    work: impl FnOnce() -> T + Send,
) -> PyResult<T> {
    py.check_signals()?;
    py.detach(|| Engine::new(threads, Device::Cpu).map(|engine| engine.compute(work)))
        .map_err(bad_input)
}

impl Solutions {
    fn inputs(&self, samples: &Bound<'_, PyAny>) -> PyResult<SparseRows> {
        kernel_inputs(&self.model.model, &arrays::rows(samples)?).map_err(bad_input)
    }

    fn jacobian(&self, pair: usize) -> PyResult<Jacobian<'_>> {
        self.solutions[pair].jacobian().map_err(bad_input)
    }

    /// α, g and ψ for every training row, or their rates. Rows outside the pair have zeros.
    fn table<'py>(
        &self,
        py: Python<'py>,
        (pair, bias): (usize, f64),
        alpha_and_margin: impl Fn(usize, &TrainingRow) -> (f64, f64),
    ) -> PyResult<Bound<'py, PyDict>> {
        let mut lists = [(); 3].map(|()| vec![0.0; self.rows]);
        for (at, row) in self.solutions[pair].rows().iter().enumerate() {
            let (alpha, margin) = alpha_and_margin(at, row);
            let [g, psi] = row.multipliers(margin);
            lists
                .iter_mut()
                .zip([alpha, g, psi])
                .for_each(|(list, value)| list[row.row as usize] = value);
        }
        let table = PyDict::new(py);
        for (name, list) in ["alpha", "g", "psi"].into_iter().zip(lists) {
            table.set_item(name, PyArray1::from_vec(py, list))?;
        }
        table.set_item("b", bias)?;
        Ok(table)
    }
}

#[pymethods]
impl Solutions {
    #[new]
    fn new(
        model: &CompiledModel,
        rows: &Bound<'_, PyAny>,
        labels: (Vec<String>, Bound<'_, PyAny>),
        settings: TrainingOptions<'_>,
    ) -> PyResult<Self> {
        let TrainingOptions { cost, class_weights, weights, tolerance, pair, threads } = settings;
        let (py, weights) = (rows.py(), arrays::optional(&weights, arrays::vector)?);
        let training = Training {
            cost: Some(cost),
            class_weights: Some(class_weights),
            weights,
            tolerance,
            noise_units: None,
        };
        let data =
            Dataset::new(model.features, arrays::rows(rows)?, labels.0, arrays::vector(&labels.1)?);
        let (data, shared) = (data.map_err(bad_input)?, Arc::clone(&model.model));
        let problem = compute(py, threads, || Problem::new(shared, &data, &training, pair))?;
        let problem = problem.map_err(bad_input)?;
        problem.check_memory(problem.pairs()).map_err(bad_input)?;
        let solve = |&pair| compute(py, threads, || problem.solve(pair))?.map_err(bad_input);
        let solutions = problem.pairs().iter().map(solve).collect::<PyResult<_>>()?;
        let model = model.clone();
        Ok(Self { model, rows: data.points().len(), problem, solutions, threads })
    }

    fn pairs(&self) -> Vec<(usize, usize)> {
        self.problem.pairs().to_vec()
    }

    /// Why a pair has no derivatives, and the rows at fault.
    fn failure(&self, pair: usize) -> Option<(String, Vec<u32>)> {
        let failure = self.solutions[pair].jacobian().err()?;
        Some((failure.to_string(), failure.rows.clone()))
    }

    /// The most that refinement moved a score, if the user needs to know.
    fn large_refinement(&self) -> Option<f64> {
        let moves =
            self.solutions.iter().filter(|it| it.jacobian().is_ok()).map(PairSolution::moved);
        moves.max_by(f64::total_cmp).filter(|&moved| moved > FAR_FROM_OPTIMAL)
    }

    fn categories(&self, pair: usize) -> Vec<&'static str> {
        let (mut names, rows) = (vec![""; self.rows], self.solutions[pair].rows());
        rows.iter().for_each(|row| names[row.row as usize] = row.category.name());
        names
    }

    fn values<'py>(&self, py: Python<'py>, pair: usize) -> PyResult<Bound<'py, PyDict>> {
        self.table(py, (pair, self.solutions[pair].bias()), |_, row| (row.alpha, row.margin))
    }

    /// The rates along a direction, and how far along it the active set holds.
    fn directional<'py>(
        &self,
        pair: usize,
        direction: &Bound<'py, PyAny>,
    ) -> PyResult<(Bound<'py, PyDict>, f64)> {
        let (py, jacobian, direction) =
            (direction.py(), self.jacobian(pair)?, arrays::rows(direction)?);
        let rates =
            compute(py, self.threads, || jacobian.directional(&direction))?.map_err(bad_input)?;
        let table =
            self.table(py, (pair, rates.bias), |at, _| (rates.alpha[at], rates.margins[at]));
        Ok((table?, rates.holds_until))
    }

    fn scores<'py>(&self, pair: usize, samples: &Bound<'py, PyAny>) -> PyResult<PyVector<'py>> {
        let (py, samples) = (samples.py(), self.inputs(samples)?);
        let scores = compute(py, self.threads, || self.solutions[pair].scores(&samples))?;
        Ok(PyArray1::from_vec(py, scores))
    }

    /// Writes `factor` times one sample's gradient over the zeros of `out`, which is shaped like
    /// the training rows. Gives the same multiple of its gradient by the sample itself.
    fn gradient<'py>(
        &self,
        pair: usize,
        sample: &Bound<'py, PyAny>,
        factor: f64,
        mut out: PyReadwriteArray2<'py, f64>,
    ) -> PyResult<PyVector<'py>> {
        let (py, jacobian, sample) = (sample.py(), self.jacobian(pair)?, self.inputs(sample)?);
        let (features, rows) = (self.model.features, self.solutions[pair].rows());
        let starts: Vec<_> =
            jacobian.support().iter().map(|&at| rows[at].row as usize * features).collect();
        let (out, mut by_sample) = (out.as_slice_mut()?, vec![0.0; features]);
        compute(py, self.threads, || {
            let gradient = jacobian.gradient(sample.row(0));
            let features = gradient.by_sample();
            features.iter().for_each(|&(feature, own)| by_sample[feature] = factor * own);
            gradient.for_each_chunk(|slot, first, values| {
                for (start, value) in starts[first..].iter().zip(values) {
                    out[start + features[slot].0] = factor * value;
                }
            });
        })?;
        Ok(PyArray1::from_vec(py, by_sample))
    }

    /// The sum of the sizes of each sample's gradient, which is never held whole, with each feature
    /// in its own unit of noise. Also each feature's part of those sums, over all the samples.
    fn slopes<'py>(
        &self,
        pair: usize,
        samples: &Bound<'py, PyAny>,
        units: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<[PyVector<'py>; 2]> {
        let (py, jacobian, samples) = (samples.py(), self.jacobian(pair)?, self.inputs(samples)?);
        let (units, mut by_feature) = (units.as_slice()?, vec![0.0; self.model.features]);
        let slope = |parts: Vec<(usize, f64)>| {
            parts.iter().for_each(|&(at, size)| by_feature[at] += units[at] * size);
            parts.iter().map(|&(at, size)| units[at] * size).sum()
        };
        let slopes = compute(py, self.threads, || {
            jacobian
                .map_gradients(&samples, |it| it.size_by_feature())
                .flatten()
                .map(slope)
                .collect()
        })?;
        Ok([slopes, by_feature].map(|values| PyArray1::from_vec(py, values)))
    }

    /// From one sample's score and slope for each pair. NaN stands for unknown.
    fn flip_noise(&self, scores: Vec<f64>, slopes: Vec<f64>) -> f64 {
        let estimate = |(score, slope): (f64, f64)| {
            let slope = Some(slope).filter(|slope| !slope.is_nan());
            ScoreEstimate { score, slope, ..ScoreEstimate::default() }
        };
        let estimates: Vec<_> = scores.into_iter().zip(slopes).map(estimate).collect();
        self.problem.flip_noise(&estimates).1.unwrap_or(f64::NAN)
    }

    /// The noise, the least that it can be, and the row or −1.
    fn active_set(&self, py: Python<'_>, pair: usize, exact: bool) -> PyResult<(f64, f64, i64)> {
        let (jacobian, search) = (
            self.jacobian(pair)?,
            if exact { ActiveSetSearch::Exact } else { ActiveSetSearch::Quick },
        );
        let found = compute(py, self.threads, || jacobian.active_set(search))?;
        Ok((
            found.noise,
            found.at_least,
            if found.noise.is_finite() { found.row.into() } else { -1 },
        ))
    }
}
