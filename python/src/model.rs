//! A model, from the description that `svmcert._estimators` makes of an estimator.

use std::borrow::Cow;
use std::sync::Arc;

use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use svmcert_common::{
    self as common, Calibrated, Curve, Evaluator, Expansion, Kernel, Lookup, Parts, Pipeline,
    Projection, Rule, Runtime, SparseRows, Step, ZeroVote,
};
use svmcert_engine::{Candidate, Subject};
use svmcert_formats::{Calibration, LabelRule, Labelling, ModelInfo, Trained, write_model};

use crate::run::{failure, property};
use crate::{arrays, bad_input, table};

#[derive(FromPyObject)]
struct Description<'py> {
    #[pyo3(from_py_with = pipeline)]
    chain: Option<Pipeline>,
    #[pyo3(from_py_with = kernel)]
    kernel: Kernel,
    gammas: Vec<f64>,
    vectors: Bound<'py, PyAny>,
    scores: Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>, f64)>,
    rule: String,
    zero_votes_first: bool,
    #[pyo3(from_py_with = steps)]
    output: Vec<Step>,
    expands_distances: bool,
    #[pyo3(from_py_with = labelling)]
    labelling: Labelling,
    members: Vec<Description<'py>>,
}

fn labelling(labelling: &Bound<'_, PyAny>) -> PyResult<Labelling> {
    let (rule, class, threshold, calibration): (String, usize, f64, Option<_>) =
        labelling.extract()?;
    let rule = match rule.as_str() {
        "vote" => LabelRule::Vote,
        "most-probable" => LabelRule::MostProbable,
        "probability" => LabelRule::Probability { class, threshold },
        "score" => LabelRule::Score { class, threshold },
        _ => return Err(bad_input(format!("the decision {rule:?} cannot be verified"))),
    };
    let read =
        |(name, first, second): (String, Vec<f64>, Vec<f64>)| match (&*name, &*first, &*second) {
            ("coupled", &[a], &[b]) => Ok(Calibration::Coupled { a, b }),
            ("sigmoid", &[a], &[b]) => Ok(Calibration::Sigmoid { a, b }),
            ("isotonic", ..) => Ok(Calibration::Isotonic { scores: first, probabilities: second }),
            _ => Err(bad_input(format!("the calibration {name:?} cannot be verified"))),
        };
    Ok(Labelling { rule, calibration: calibration.map(read).transpose()?, positive: class })
}

fn kernel(kernel: &Bound<'_, PyAny>) -> PyResult<Kernel> {
    let (name, gamma, coef0, degree): (String, f64, f64, u32) = kernel.extract()?;
    match name.as_str() {
        "linear" => Ok(Kernel::Linear),
        "poly" => Ok(Kernel::Polynomial { gamma, coef0, degree }),
        "sigmoid" => Ok(Kernel::Sigmoid { gamma, coef0 }),
        "rbf" => Ok(Kernel::Rbf { gamma }),
        _ => Err(bad_input(format!("the kernel {name:?} cannot be verified"))),
    }
}

fn curve(curve: &Bound<'_, PyAny>) -> PyResult<Curve> {
    if curve.is_none() {
        return Ok(Curve::Identity);
    }
    let power = curve.getattr("power")?.extract()?;
    match curve.getattr("name")?.to_string().as_str() {
        "log" => Ok(Curve::Log),
        "log1p" => Ok(Curve::Log1p),
        "sqrt" => Ok(Curve::Sqrt),
        "box-cox" => Ok(Curve::BoxCox(power)),
        "yeo-johnson" => Ok(Curve::YeoJohnson(power)),
        name => Err(bad_input(format!("the function {name:?} cannot be verified"))),
    }
}

fn steps(steps: &Bound<'_, PyAny>) -> PyResult<Vec<Step>> {
    let mut read = Vec::new();
    for step in steps.try_iter()? {
        let step = step?;
        let (name, operands) = (step.getattr("operation")?.to_string(), step.getattr("operands")?);
        let is_single = step.getattr("is_single")?.is_truthy()?;
        match name.as_str() {
            "add" => read.push(Step::Add(arrays::vector(&operands)?)),
            "multiply" => read.push(Step::Multiply(arrays::vector(&operands)?)),
            "divide" => read.push(Step::Divide(arrays::vector(&operands)?)),
            "clip" => read.push(Step::Clip(arrays::bounds(&operands)?)),
            "normalise" => read.push(Step::Normalise { is_single }),
            "curve" => {
                let curves = operands.try_iter()?.map(|own| curve(&own?));
                read.push(Step::Curves(curves.collect::<PyResult<_>>()?));
            }
            "convert" => {}
            _ => return Err(bad_input(format!("the step {name:?} cannot be verified"))),
        }
        read.extend(is_single.then_some(Step::RoundToSingle));
    }
    Ok(read)
}

fn pipeline(chain: &Bound<'_, PyAny>) -> PyResult<Option<Pipeline>> {
    if chain.getattr("is_identity")?.is_truthy()? {
        return Ok(None);
    }
    let after = steps(&chain.getattr("after")?)?;
    let matrix = arrays::optional(&chain.getattr("matrix")?, arrays::rows)?;
    let lookups: Vec<_> = chain.getattr("lookups")?.extract()?;
    let lookup = |(column, cases, otherwise)| Lookup { column, cases, otherwise };
    Ok(Some(Pipeline {
        lookups: lookups.into_iter().map(lookup).collect(),
        columns: arrays::vector(&chain.getattr("columns")?)?,
        steps: steps(&chain.getattr("steps")?)?,
        projection: matrix.map(|matrix| Projection { matrix, steps: after }),
    }))
}

/// A valid model.
#[pyclass(frozen, module = "svmcert._core")]
#[derive(Clone)]
pub struct CompiledModel {
    pub model: Arc<common::Model>,
    pub features: usize,
    /// How `model`'s scores can become labels. A subject has only its vote left.
    labelling: Labelling,
}

impl CompiledModel {
    fn evaluator(&self) -> Evaluator {
        Evaluator::new(Arc::clone(&self.model), self.features)
    }

    fn rows(&self, samples: &Bound<'_, PyAny>) -> PyResult<SparseRows> {
        let fits = Some(arrays::rows(samples)?).filter(|rows| rows.width() <= self.features);
        fits.ok_or_else(|| bad_input("the samples have more features than the model"))
    }
}

#[pymethods]
impl CompiledModel {
    #[new]
    fn new(description: Description<'_>, classes: Vec<String>, features: usize) -> PyResult<Self> {
        let Description {
            chain,
            kernel,
            gammas,
            vectors,
            scores,
            rule,
            zero_votes_first,
            output,
            expands_distances,
            labelling,
            members,
        } = description;
        labelling.validate(classes.len()).map_err(bad_input)?;
        if !members.is_empty() {
            let member = |description| {
                let Self { model, labelling, .. } =
                    Self::new(description, classes.clone(), features)?;
                let found = model.score_of(0).map(Arc::new).zip(labelling.calibration);
                let (model, calibration) =
                    found.ok_or_else(|| bad_input("a member has no calibrated score"))?;
                Ok(Calibrated { model, calibration })
            };
            let members = members.into_iter().map(member).collect::<PyResult<_>>()?;
            let model = common::Model::mean(members, classes, features).map_err(bad_input)?;
            return Ok(Self { model: Arc::new(model), features, labelling });
        }
        let zero = if zero_votes_first { ZeroVote::First } else { ZeroVote::Second };
        let score = |(rows, coefficients, bias)| {
            let (rows, coefficients) = (arrays::vector(&rows)?, arrays::vector(&coefficients)?);
            Ok(Expansion { rows, coefficients, bias })
        };
        let parts = Parts {
            pipeline: chain,
            kernel,
            gammas,
            classes,
            vectors: Arc::new(arrays::rows(&vectors)?),
            scores: scores.into_iter().map(score).collect::<PyResult<_>>()?,
            rule: match rule.as_str() {
                "vote" => Rule::Vote(zero),
                "vote-then-scores" => Rule::VoteThenScores(zero),
                "argmax" => Rule::Argmax,
                "regression" => Rule::Regression,
                _ => return Err(bad_input(format!("the rule {rule:?} cannot be verified"))),
            },
            runtime: if expands_distances {
                Runtime::DoubleWithExpandedDistances
            } else {
                Runtime::Double
            },
            output,
            undecided: 0.0,
            crossings: Vec::new(),
            ensemble: None,
        };
        let model = common::Model::try_from(parts).map_err(bad_input)?;
        if model.inputs() > features {
            return Err(bad_input("the model's steps disagree on the number of features"));
        }
        Ok(Self { model: Arc::new(model), features, labelling })
    }

    /// Each sample's class, or −1 where rounding could decide it.
    fn certain_classes<'py>(
        &self,
        samples: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let (py, samples) = (samples.py(), self.rows(samples)?);
        let classes = py.detach(|| {
            let evaluator = self.evaluator();
            let scores = samples.iter().map(|row| evaluator.scores(&row.to_dense(self.features)));
            let winners = scores.map(|scores| self.model.standings(&scores).certain_winner());
            winners.map(|class| class.map_or(-1, |class| class as i64)).collect()
        });
        Ok(PyArray1::from_vec(py, classes))
    }

    /// A regressor's output at each sample, between the ends that its runtime's lies in.
    fn outputs<'py>(&self, samples: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (py, samples) = (samples.py(), self.rows(samples)?);
        let rows: Vec<_> = py.detach(|| {
            let evaluator = self.evaluator();
            let outputs = samples.iter().map(|row| evaluator.output(&row.to_dense(self.features)));
            outputs.map(|output| vec![output.low, output.value, output.high]).collect()
        });
        Ok(PyArray2::from_vec2(py, &rows)?)
    }

    /// The model that a property is about, and whether that is a regressor. If its labels are not
    /// those of `predict`, also the class that a threshold is for. Last, its decision in words.
    fn subject(
        &self,
        name: &str,
        asked: &Bound<'_, PyAny>,
        decision: Option<&str>,
        may_have_probabilities: bool,
    ) -> PyResult<(Self, bool, Option<usize>, Option<String>)> {
        let decision = decision.map(str::parse).transpose();
        let decision = decision.map_err(|expected| bad_input(format!("decision: {expected}")))?;
        let candidate = Candidate {
            name,
            model: Arc::clone(&self.model),
            file: None,
            labelling: &self.labelling,
            positive_score: self.model.parts().positive_in_scikit_learn(),
            may_have_probabilities,
        };
        let Subject { model, rule, .. } =
            candidate.subject(property(asked)?, decision).map_err(failure)?;
        let is_label = !model.is_regressor();
        let class = (is_label && rule != self.labelling.rule).then_some(self.labelling.positive);
        let words = (rule != LabelRule::Vote).then(|| rule.describe(model.classes()));
        let subject = Self { model, features: self.features, labelling: Labelling::default() };
        Ok((subject, !is_label, class, words))
    }

    /// Samples on the model's own scale: for each, the given mixture of two of its vectors.
    fn probes<'py>(
        &self,
        py: Python<'py>,
        mixtures: Vec<(usize, usize, f64)>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        // A mean has no vectors of its own.
        let mut parts = self.model.members().next().unwrap_or(&self.model).parts().clone();
        parts.pipeline = self.model.pipelines().remove(0).map(Cow::into_owned);
        let model = Arc::new(parts.try_into().map_err(bad_input)?);
        let (evaluator, origin) = (Evaluator::new(model, self.features), vec![0.0; self.features]);
        let vectors = evaluator.vectors();
        let probe = |(first, second, share): (usize, usize, f64)| {
            let mut point = vec![0.0; evaluator.features()];
            for (row, share) in [(first, share), (second, 1.0 - share)] {
                if let Some(row) = row.checked_rem(vectors.len()) {
                    vectors.row(row).add_to(share, &mut point);
                }
            }
            evaluator.restore(point, &origin)
        };
        Ok(PyArray2::from_vec2(py, &mixtures.into_iter().map(probe).collect::<Vec<_>>())?)
    }

    /// Whether each sample is in the domain of every step.
    fn accepts(&self, samples: &Bound<'_, PyAny>) -> PyResult<Vec<bool>> {
        let pipelines = self.model.pipelines();
        let accepts = |sample: Vec<f64>| {
            pipelines.iter().flatten().all(|own| own.apply(&sample).iter().all(|x| x.is_finite()))
        };
        Ok(self.rows(samples)?.iter().map(|row| accepts(row.to_dense(self.features))).collect())
    }

    /// The contents of a model file. `trained` is a `svmcert._description.Trained`, or None.
    fn export(
        &self,
        feature_names: Option<Vec<String>>,
        fields: &Bound<'_, PyAny>,
        probabilities: bool,
        trained: Option<(Option<f64>, Vec<f64>, f64)>,
    ) -> PyResult<Vec<u8>> {
        let trained = trained.map(|(cost, class_weights, tolerance)| match cost {
            None => Trained::NuSvc,
            _ => Trained::CSvc { cost: cost.filter(|c| c.is_finite()), class_weights, tolerance },
        });
        let info = ModelInfo {
            features: self.features,
            feature_names,
            fields: table::fields(fields)?,
            probabilities: Some(probabilities),
            labelling: self.labelling.clone(),
            trained,
        };
        let mut bytes = Vec::new();
        fields.py().detach(|| write_model(&mut bytes, &self.model, info))?;
        Ok(bytes)
    }
}
