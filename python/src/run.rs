//! One run of the engine, which Ctrl-C can stop.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use svmcert_common::{
    Amount, Arithmetic, Bounds, Dataset, Field, Job, Method, Property, Radii, Region, RowLabels,
    Settings, SparseRows, TextColumn,
};
use svmcert_engine::{
    CheckError, Deadline, Device, Engine, Error, Metadata, Question, Run, RunOptions, RunStatus,
    RuntimeLabels, Selection, TableOptions, classifiers_without, parse_duration, parse_fractions,
    search_grid,
};
use svmcert_formats::ImageFrame;

use crate::model::CompiledModel;
use crate::results::{FindingsRecorder, RunResults};
use crate::{arrays, bad_input, table};

/// How often signals are handled and progress is shown.
const POLL_EVERY: Duration = Duration::from_millis(100);

/// The radii to decide, or the end and the step of a search.
#[derive(FromPyObject)]
pub enum RadiiRequest {
    Radius { max_eps: f64, tolerance: Option<f64> },
    Verify { eps: Vec<f64> },
}

/// A property by its name, with its number as text.
pub fn property(asked: &Bound<'_, PyAny>) -> PyResult<Property> {
    let Some((name, text)) = asked.extract::<Option<(String, String)>>()? else {
        return Ok(Property::Label);
    };
    let amount =
        || text.parse::<Amount>().map_err(|expected| bad_input(format!("{name}: {expected}")));
    match name.as_str() {
        "within" => amount().map(Property::Within),
        "tolerance" => amount().map(Property::Range),
        _ => text
            .parse()
            .map(Property::Threshold)
            .map_err(|_| bad_input("threshold must be a number")),
    }
}

/// The items of `svmcert.Options` that the engine takes as they are. One left out is None.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Keywords {
    name: String,
    /// Not an option: the features' names, if they have any.
    feature_names: Vec<String>,
    /// Not an option: what the features are measured in, if that is not X's own units.
    units: Option<String>,
    /// Not an option: what gives the label, if the estimator has probabilities or a threshold.
    label_rule: Option<String>,
    /// Not an option: the values of `id_column` and `group_by`, and the incomplete rows.
    #[pyo3(from_py_with = table::row_labels)]
    row_labels: RowLabels,
    /// Not an option: the radii that were given as text or as fractions.
    typed_radii: String,
    /// Not an option: the keyword that states the property, and its value.
    #[pyo3(from_py_with = property)]
    property: Property,
    /// Not an option: the call as JSON, if it asks for certificates.
    recorded: Option<String>,
    skip_incomplete: Option<bool>,
    arithmetic: Option<String>,
    classes: Option<(String, String)>,
    method: Option<String>,
    budget: Option<f64>,
    theta: Option<f64>,
    max_steps: Option<u64>,
    rates: Option<[f64; 2]>,
    timeout: Option<f64>,
    deadline: Option<String>,
    threads: Option<i64>,
    device: Option<String>,
    out: Option<PathBuf>,
    cluster: Option<PathBuf>,
    checkpoint_every: Option<f64>,
}

impl Keywords {
    fn settings(&self) -> PyResult<Settings> {
        let default = Settings::default();
        Ok(Settings {
            method: match self.method.as_deref() {
                None | Some("auto") => Method::Auto,
                Some("first-order") => Method::FirstOrder,
                Some("subgradient") => Method::Subgradient,
                _ => return Err(bad_input("method must be auto, first-order or subgradient")),
            },
            theta: self.theta.unwrap_or(default.theta),
            max_steps: self.max_steps.unwrap_or(default.max_steps),
            budget: self.budget.unwrap_or(default.budget),
            timeout: self.timeout,
            rates: self.rates.unwrap_or(default.rates),
            certificates: self.recorded.is_some(),
        })
    }

    fn engine(&self) -> PyResult<Engine> {
        let device = self.device.as_deref().map_or(Ok(Device::Auto), str::parse);
        engine(self.threads, device.map_err(bad_input)?)
    }

    fn run_options(&self) -> PyResult<RunOptions> {
        let default = RunOptions::default();
        let checkpoint_every = (self.checkpoint_every)
            .map_or(Ok(default.checkpoint_every), Duration::try_from_secs_f64)
            .map_err(|_| bad_input("checkpoint_every must be a number of seconds"))?;
        let after = self.deadline.as_deref().map(parse_duration).transpose();
        let after = after.map_err(|expected| bad_input(format!("deadline: {expected}")))?;
        let deadline = after.map(|after| Deadline::start(after, &default.stop));
        Ok(RunOptions {
            out: self.out.clone(),
            cluster: self.cluster.clone(),
            checkpoint_every,
            deadline,
            ..default
        })
    }
}

pub fn engine(threads: Option<i64>, device: Device) -> PyResult<Engine> {
    let count = |threads: i64| {
        (usize::try_from(threads).ok().and_then(NonZeroUsize::new))
            .ok_or_else(|| bad_input("threads must be at least 1, or None for every core"))
    };
    Engine::new(threads.map(count).transpose()?, device).map_err(failure)
}

pub fn failure(error: Error) -> PyErr {
    if let Error::NoProperty(_)
    | Error::NotRegressor(_)
    | Error::ScoreOrProbability(_)
    | Error::NoVote(_)
    | Error::MirroredThreshold(_)
    | Error::NotProbability
    | Error::Check(CheckError::NoFolder | CheckError::NoCertificates(_))
    | Error::ProbabilityRange = error
    {
        let keywords = [
            ("--decision score", "decision=\"score\""),
            ("--decision vote", "decision=\"vote\""),
            ("--decision probability", "decision=\"probability\""),
            ("--within D", "within=D"),
            ("--threshold T", "threshold=T"),
            ("--", ""),
        ];
        return bad_input(
            keywords.iter().fold(error.to_string(), |text, (a, b)| text.replace(a, b)),
        );
    }
    if error.is_bad_input() { bad_input(error) } else { PyRuntimeError::new_err(error.to_string()) }
}

fn region(region: &Bound<'_, PyAny>) -> PyResult<Region> {
    let corners = |boxes: &Bound<'_, PyAny>| -> PyResult<[SparseRows; 2]> {
        Ok([arrays::rows(&boxes.get_item(0)?)?, arrays::rows(&boxes.get_item(1)?)?])
    };
    let domain: Option<Bounds> = arrays::optional(&region.getattr("domain")?, arrays::bounds)?;
    Ok(Region {
        fields: None,
        norm: region.getattr("norm")?.extract::<String>()?.parse().map_err(bad_input)?,
        scale: arrays::optional(&region.getattr("scale")?, arrays::vector)?,
        domain,
        boxes: arrays::optional(&region.getattr("boxes")?, corners)?,
    })
}

/// A valid job, and the keywords that made it.
#[pyclass(frozen, module = "svmcert._core")]
pub struct PreparedJob {
    pub run: Run,
    options: Keywords,
    /// Whether the estimator's `predict` gives the labels that the job is about.
    has_own_labels: bool,
}

/// Builds the job that answers a question about each sample.
#[pyfunction]
pub fn prepare(
    model: &CompiledModel,
    samples: &Bound<'_, PyAny>,
    labels: Option<(Vec<String>, Bound<'_, PyAny>)>,
    shape: &Bound<'_, PyAny>,
    query: RadiiRequest,
    options: Keywords,
) -> PyResult<PreparedJob> {
    let property = options.property;
    let (question, radii) = match query {
        RadiiRequest::Verify { eps } => {
            let is_range = matches!(property, Property::Range(_));
            (
                if is_range { Question::Bounds } else { Question::Verify },
                Radii::new(eps).map_err(bad_input)?,
            )
        }
        RadiiRequest::Radius { max_eps, tolerance } => {
            let (radii, tolerance) = search_grid(max_eps, tolerance).map_err(bad_input)?;
            (Question::Radius { tolerance }, radii)
        }
    };
    let (features, points) = (model.features, arrays::rows(samples)?);
    let data = match labels {
        Some((names, codes)) => Dataset::new(features, points, names, arrays::vector(&codes)?),
        None => Dataset::unlabelled(features, points),
    };
    let data = Arc::new(data.map_err(bad_input)?);
    let selection =
        options.classes.clone().map_or(Selection::Whole, |(a, b)| Selection::Classes(a, b));
    let arithmetic = options.arithmetic.as_deref().map_or(Ok(Arithmetic::Runtime), str::parse);
    let arithmetic = arithmetic.map_err(|expected| bad_input(format!("arithmetic: {expected}")))?;
    let model = arithmetic.apply(Arc::clone(&model.model));
    let skipped = &options.row_labels.skipped;
    let classifiers = classifiers_without(&options.name, model, &data, &selection, None, skipped)
        .map_err(failure)?;
    let mut fields = table::fields(&shape.getattr("fields")?)?;
    let vary = arrays::optional(&shape.getattr("vary")?, table::vary)?;
    let mut region = region(shape)?;
    let integers: Vec<String> = shape.getattr("integers")?.extract()?;
    if fields.is_empty() {
        fields = options.feature_names.iter().map(Field::number).collect();
    } else {
        region = region.for_fields(&fields, vary.as_ref(), &integers).map_err(bad_input)?;
    }
    let (region, settings) = (Arc::new(region), options.settings()?);
    let version = env!("CARGO_PKG_VERSION").to_owned();
    let row_labels = options.row_labels.clone();
    let name_of = |column: &Option<TextColumn>| column.as_ref().map(|own| own.name.clone());
    let table = TableOptions {
        vary: vary.map(|vary| vary.to_string()),
        unused: shape.getattr("unused")?.extract()?,
        integers,
        id_column: name_of(&row_labels.ids),
        group_by: name_of(&row_labels.groups),
        skip_incomplete: options.skip_incomplete.unwrap_or_default(),
        sheet: None,
    };
    let metadata = Metadata {
        version,
        question,
        fields,
        row_labels,
        table,
        fractions: parse_fractions(&options.typed_radii),
        decision: options.label_rule.clone(),
        units: options.units.clone(),
        ..Metadata::default()
    };
    let run = Run::new(Job { classifiers, data, property, region, radii, settings }, metadata);
    let run = match &options.recorded {
        Some(call) => run.and_then(|run| run.with_keywords(call)),
        None => run,
    };
    let has_own_labels =
        property.is_label() && selection == Selection::Whole && arithmetic == Arithmetic::Runtime;
    Ok(PreparedJob { run: run.map_err(failure)?, options, has_own_labels })
}

/// Runs a job. One callback gives the estimator's class for a row, and the other gets the finished
/// and the total samples.
#[pyfunction]
pub fn run(
    job: &PreparedJob,
    predict: Py<PyAny>,
    progress: Bound<'_, PyAny>,
) -> PyResult<RunResults> {
    let (PreparedJob { run, options, has_own_labels }, engine) = (job, job.options.engine()?);
    let labels = has_own_labels.then(|| (RuntimeLabels::new(run.job()), predict));
    let recorder = Arc::new(FindingsRecorder::new(labels));
    let options = RunOptions { reviewer: Some(recorder.clone()), ..options.run_options()? };
    let callback = progress.as_unbound();
    let summary = progress.py().detach(|| {
        supervise(run, &options.stop, callback, |watch| engine.run(run, &options, watch))
    })?;
    Ok(RunResults::new(run.job().clone(), summary, recorder.take()?))
}

/// Runs the engine on another thread, since Python handles signals only on the calling one.
pub fn supervise<T: Send>(
    run: &Run,
    stop: &AtomicBool,
    progress: &Py<PyAny>,
    work: impl FnOnce(&mut dyn FnMut(&RunStatus)) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let job = run.job();
    let total: usize = job.classifiers.iter().map(|entry| entry.samples.len()).sum();
    let each = job.radii.len() as u64;
    let (updates, inbox) = mpsc::channel();
    std::thread::scope(|scope| {
        let runner = scope.spawn(move || {
            work(&mut |status| {
                // The inbox outlives this thread.
                let _ = updates.send(status.done);
            })
        });
        let (mut done, mut raised) = (0, Ok(()));
        let mut polled = Instant::now();
        loop {
            match inbox.recv_timeout(POLL_EVERY) {
                Ok(tasks) => done = tasks / each,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            }
            if polled.elapsed() >= POLL_EVERY {
                polled = Instant::now();
                raised = Python::attach(|py| {
                    py.check_signals()?;
                    progress.call1(py, (done, total)).map(drop)
                });
            }
            if raised.is_err() {
                stop.store(true, Ordering::Relaxed);
                break;
            }
        }
        let summary = runner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        raised.and(summary.map_err(failure))
    })
}

/// Reads numbers and `START:STOP:STEP` ranges, separated by commas.
#[pyfunction]
pub fn parse_radii(text: &str) -> PyResult<Vec<f64>> {
    Ok(svmcert_engine::parse_radii(text).map_err(bad_input)?.to_vec())
}

/// Each pixel's radius: 1 on an image's frame and 0 inside it.
#[pyfunction]
pub fn frame_radii(frame: [usize; 4], features: usize) -> PyResult<Vec<f64>> {
    let [width, height, frame_width, frame_height] = frame;
    ImageFrame { width, height, frame_width, frame_height }.scale(features).map_err(bad_input)
}
