//! A finished run's findings, as columns.

use std::mem::replace;

use numpy::PyArray1;
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use svmcert_common::{Findings, Job};
use svmcert_engine::{Answers, Reviewer, RuntimeLabels, Summary, Unit, printable};

/// Keeps each sample's findings as a run reports them, or the first error from Python.
#[derive(Debug)]
pub struct FindingsRecorder {
    /// With the function that gives the estimator's class for a row.
    labels: Option<(RuntimeLabels, Py<PyAny>)>,
    /// Ascending by sample.
    kept: Mutex<PyResult<Vec<(u32, Findings)>>>,
}

impl FindingsRecorder {
    pub fn new(labels: Option<(RuntimeLabels, Py<PyAny>)>) -> Self {
        Self { labels, kept: Mutex::new(Ok(Vec::new())) }
    }

    pub fn take(&self) -> PyResult<Vec<(u32, Findings)>> {
        replace(&mut self.kept.lock(), Ok(Vec::new()))
    }
}

impl Reviewer for FindingsRecorder {
    fn review(&self, Unit { sample, .. }: Unit, findings: &mut Findings) {
        let mut kept = self.kept.lock();
        let Ok(found) = &mut *kept else { return };
        if let Some((labels, predict)) = &self.labels
            && labels.is_in_doubt(sample, findings)
        {
            match Python::attach(|py| predict.call1(py, (sample,))?.extract(py)) {
                Ok(class) => labels.relabel(sample, findings, class),
                Err(error) => return *kept = Err(error),
            }
        }
        let mut findings = findings.clone();
        findings.drop_certificates();
        found.push((sample, findings));
    }
}

/// What a run found.
#[pyclass(frozen, module = "svmcert._core")]
pub struct RunResults {
    summary: Summary,
    job: Job,
    /// The rows of the data that were verified.
    #[pyo3(get)]
    samples: Vec<u32>,
    /// The classes that `predicted` counts in.
    #[pyo3(get)]
    classes: Vec<String>,
    findings: Vec<Findings>,
}

/// Past so many, a text is stored again and not searched for.
const SEARCHED_TEXTS: usize = 32;

/// A column of few distinct texts, as those texts and a code for each row.
#[derive(Default)]
struct CategoricalColumn<'a> {
    distinct: Vec<&'a str>,
    codes: Vec<u32>,
}

impl<'a> CategoricalColumn<'a> {
    fn push(&mut self, text: Option<&'a str>) {
        let text = text.unwrap_or_default();
        // Nearly every text is one of a few constants, and an empty one has no address to compare.
        let is_same = |own: &&str| {
            own.len() == text.len() && (text.is_empty() || std::ptr::eq(*own, text) || *own == text)
        };
        let code =
            self.distinct.iter().take(SEARCHED_TEXTS).position(is_same).unwrap_or_else(|| {
                self.distinct.push(text);
                self.distinct.len() - 1
            });
        self.codes.push(code as u32);
    }

    fn into_array(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let texts = py.import("numpy")?.call_method1("array", (self.distinct,))?;
        texts.get_item(PyArray1::from_vec(py, self.codes))
    }
}

impl RunResults {
    /// A sample with no findings is pending.
    pub fn new(job: Job, summary: Summary, found: Vec<(u32, Findings)>) -> Self {
        let (classifier, mut found) = (&job.classifiers[0], found.into_iter().peekable());
        let take = |sample: &u32| found.next_if(|own| own.0 == *sample).unwrap_or_default().1;
        Self {
            summary,
            samples: classifier.samples.clone(),
            classes: classifier.model.classes().to_vec(),
            findings: classifier.samples.iter().map(take).collect(),
            job,
        }
    }

    fn answers(&self) -> impl Iterator<Item = Answers<'_>> {
        self.findings.iter().map(|findings| Answers::new(findings, &self.job.radii))
    }
}

#[pymethods]
impl RunResults {
    fn summary(&self) -> String {
        self.summary.to_json()
    }

    fn table(&self) -> String {
        self.summary.table()
    }

    /// What a caller who reads only the verdicts would miss.
    fn warnings(&self) -> Vec<String> {
        let classifier = &self.summary.classifiers[0];
        let unknown = (classifier.unknown_labels > 0).then(|| {
            let (count, examples) = (classifier.unknown_labels, &classifier.unknown_label_examples);
            format!(
                "{count} samples count as misclassified, with a label that the estimator does not \
                 know (such as {})",
                printable(&examples.join(", "))
            )
        });
        let incomplete = "some tasks failed or did not finish; see the `reason` in to_frame()";
        unknown.into_iter().chain((!self.summary.complete).then(|| incomplete.into())).collect()
    }

    /// The positions in `samples` that have a counterexample, each with its radius.
    fn refuted(&self) -> Vec<(usize, f64)> {
        let radius = |(position, all): (_, Answers<'_>)| Some((position, all.counterexample()?.0));
        self.answers().enumerate().filter_map(radius).collect()
    }

    /// Each sample's class, or −1 if it has none yet.
    fn predicted<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let classes = self.findings.iter().map(|found| found.predicted.map_or(-1, i64::from));
        PyArray1::from_iter(py, classes)
    }

    /// Each sample's output, or NaN if it has none yet.
    fn outputs<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_iter(py, self.findings.iter().map(|found| found.output.unwrap_or(f64::NAN)))
    }

    /// The columns of `bounds.csv`, by sample and then by ascending radius.
    fn ranges<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (mut values, mut reason) = (<[Vec<f64>; 4]>::default(), CategoricalColumn::default());
        for answers in self.answers() {
            for answer in answers.ranges() {
                values
                    .iter_mut()
                    .zip(answer.values())
                    .for_each(|(all, own)| all.push(own.unwrap_or(f64::NAN)));
                reason.push(answer.reason);
            }
        }
        let columns = PyDict::new(py);
        for (name, values) in ["lower", "least", "greatest", "upper"].into_iter().zip(values) {
            columns.set_item(name, PyArray1::from_vec(py, values))?;
        }
        columns.set_item("reason", reason.into_array(py)?)?;
        Ok(columns)
    }

    /// The points with the least and the greatest output, for a position in `samples` and a radius.
    fn extremes<'py>(
        &self,
        py: Python<'py>,
        position: usize,
        eps: f64,
    ) -> Option<[Bound<'py, PyArray1<f64>>; 2]> {
        let answers = Answers::new(self.findings.get(position)?, &self.job.radii);
        let range = answers.ranges().find(|answer| answer.eps == eps)?.range?;
        let [least, greatest] = range.attained.each_ref().map(Option::as_ref);
        Some([least?, greatest?].map(|own| PyArray1::from_slice(py, &own.point.to_dense())))
    }

    /// The columns of `results.csv`, by sample and then by ascending radius.
    fn tasks<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let [mut verdict, mut reason, mut method]: [CategoricalColumn<'_>; 3] = Default::default();
        let (mut lower, mut upper, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for answers in self.answers() {
            for task in answers.tasks() {
                verdict.push(Some(task.verdict));
                reason.push(task.reason);
                method.push(task.method);
                lower.push(task.lower);
                upper.push(task.upper);
                steps.push(task.steps);
            }
        }
        let columns = PyDict::new(py);
        for (name, texts) in [("verdict", verdict), ("reason", reason), ("method", method)] {
            columns.set_item(name, texts.into_array(py)?)?;
        }
        columns.set_item("lower", PyArray1::from_vec(py, lower))?;
        columns.set_item("upper", PyArray1::from_vec(py, upper))?;
        columns.set_item("steps", PyArray1::from_vec(py, steps))?;
        let Job { classifiers, data, property, .. } = &self.job;
        if !property.is_label() && data.has_labels() {
            let mut certified = CategoricalColumn::default();
            for ((answers, found), &row) in self.answers().zip(&self.findings).zip(&self.samples) {
                let (model, label) = (&classifiers[0].model, &data.label_names()[data.label(row)]);
                let correct =
                    found.output.map(|own| property.is_correct(model, label, own) == Some(true));
                answers.certified(correct).for_each(|word| certified.push(Some(word)));
            }
            columns.set_item("certified", certified.into_array(py)?)?;
        }
        Ok(columns)
    }

    /// The columns of `radii.csv`, with NaN for no radius.
    fn radii<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (mut proved, mut refuted, mut reason) =
            (Vec::new(), Vec::new(), CategoricalColumn::default());
        for answers in self.answers() {
            proved.push(answers.largest_proved().unwrap_or(f64::NAN));
            refuted.push(answers.counterexample().map_or(f64::NAN, |(eps, _)| eps));
            reason.push(answers.gap_reason());
        }
        let columns = PyDict::new(py);
        columns.set_item("largest_proved", PyArray1::from_vec(py, proved))?;
        columns.set_item("smallest_refuted", PyArray1::from_vec(py, refuted))?;
        columns.set_item("reason", reason.into_array(py)?)?;
        Ok(columns)
    }

    /// The counterexample of the sample at a position in `samples`, which must have one.
    fn counterexample<'py>(
        &self,
        py: Python<'py>,
        position: usize,
    ) -> Option<Bound<'py, PyArray1<f64>>> {
        let answers = Answers::new(self.findings.get(position)?, &self.job.radii);
        let (_, point) = answers.counterexample()?;
        Some(PyArray1::from_slice(py, &point.to_dense()))
    }
}
