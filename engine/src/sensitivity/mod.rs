//! From the files of a model, its training set and some samples, to first-order estimates.

mod folder;
mod inputs;
mod noise;

use std::path::PathBuf;

use svmcert_common::Invalid;
use svmcert_formats::ReadOptions;
use svmcert_report::sensitivity::Study;
pub use svmcert_report::sensitivity::Summary;
pub use svmcert_sensitivity::ActiveSetSearch;
use svmcert_sensitivity::{Problem, kernel_inputs};

use crate::{Engine, RunStatus, Selection, classifiers};
use inputs::{Loaded, feature_name};
pub use noise::Noise;

/// What to estimate, in terms of files.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    /// The model.
    pub model: PathBuf,
    /// Its training rows, and how to read them.
    pub training: (PathBuf, ReadOptions),
    /// The samples, and how to read them.
    pub data: (PathBuf, ReadOptions),
    /// C, unless the model file has it or it is to be inferred.
    pub cost: Option<f64>,
    /// The classes whose weight is not 1.
    pub class_weights: Vec<(String, f64)>,
    /// A file with each training row's weight.
    pub weights: Option<PathBuf>,
    /// The tolerance at which training stopped, unless it is the model file's or the usual one.
    pub tolerance: Option<f64>,
    /// The only pair of classes to take.
    pub classes: Option<[String; 2]>,
    /// How many samples to take.
    pub limit: Option<usize>,
    /// The most that any feature of any training row moves.
    pub noise: Noise,
    /// A file with each feature's multiple of that.
    pub feature_radii: Option<PathBuf>,
    /// How to search for the first change of the active set, if at all.
    pub search: Option<ActiveSetSearch>,
    /// The folder for the files.
    pub out: Option<PathBuf>,
}

/// Why the files cannot be studied together.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: svmcert_sensitivity::Error },
    #[error("{} does not fit {}: {cause} (rows count from 0){advice}", training.display(), model.display())]
    Mismatch {
        model: PathBuf,
        training: PathBuf,
        cause: Box<svmcert_sensitivity::Error>,
        advice: &'static str,
    },
    #[error(
        "{} does not say whether it is a C-SVC or a nu-SVC, whose derivatives differ, so C cannot \
         be inferred. If it is a C-SVC, state --cost, and any --class-weights, or export it again",
        .0.display()
    )]
    NoCost(PathBuf),
    #[error(
        "the training rows and the samples {0}; save both in one format, with the same columns"
    )]
    Features(&'static str),
    #[error("--noise: {0}")]
    Noise(Invalid),
}

impl Engine {
    /// Runs some work, such as that of `svmcert_sensitivity`, on the engine's threads.
    pub fn compute<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool.install(work)
    }

    /// Estimates what noise in the training rows can do, and writes the files. `watch` is told how
    /// many scores are finished.
    pub fn sensitivity(
        &self,
        request: &Request,
        watch: &mut (dyn FnMut(&RunStatus) + Send),
    ) -> Result<Summary, crate::Error> {
        request.out.iter().try_for_each(|out| folder::check(out))?;
        self.compute(|| request.answer(watch))
    }
}

impl Request {
    fn answer(&self, watch: &mut dyn FnMut(&RunStatus)) -> Result<Summary, crate::Error> {
        let Loaded { training, test, settings, noise, files } = Loaded::read(self)?;
        let (name, model) = (&test.models[0].name, &test.models[0].model);
        let selection =
            self.classes.clone().map_or(Selection::Whole, |[a, b]| Selection::Classes(a, b));
        let chosen =
            classifiers(name, model.clone(), &test.data, &selection, self.limit)?.remove(0);
        let class = |own: usize| {
            model.class_of(&chosen.model.classes()[own]).expect("a class is found by its own name")
        };
        let only = self.classes.as_ref().map(|_| (class(0), class(1)));

        let explain = |cause| self.explain(cause);
        let problem =
            Problem::new(training.models[0].model.clone(), &training.data, &settings, only);
        let problem = problem.map_err(explain)?;
        let samples = kernel_inputs(model, &test.data.points().select(&chosen.samples));
        let solver = svmcert_solver::Solver::new(chosen.model.clone(), test.data.features());
        let predicted: Vec<_> =
            solver.predict(&test.data, &chosen.samples).into_iter().map(class).collect();
        drop(solver);
        let total = (predicted.len() * problem.pairs().len()) as u64;
        let mut progress =
            |done| watch(&RunStatus { done: done as u64, total, ..RunStatus::default() });
        let estimates = samples
            .and_then(|samples| problem.estimate(&samples, &predicted, self.search, &mut progress));

        let study = Study {
            name: &chosen.name,
            classes: model.classes(),
            costs: problem.costs(),
            is_scaled: model.parts().pipeline.as_ref().is_some_and(|it| !it.steps.is_empty()),
            training: &training.data,
            feature_name: &|feature| feature_name(&training, feature),
            data: &test.data,
            samples: &chosen.samples,
            noise: noise.size,
            noise_unit: noise.words,
            mixes_units: noise.mixes_units,
            estimates: &estimates.map_err(explain)?,
            inputs: files,
        };
        let summary = study.summary();
        if let Some(out) = &self.out {
            let _lock = folder::claim(out)?;
            study.write(&summary, out)?;
        }
        Ok(summary)
    }

    /// Names the files in a refusal, and the options that may answer it.
    fn explain(&self, cause: svmcert_sensitivity::Error) -> Error {
        use svmcert_sensitivity::Error as Cause;
        let model = self.model.clone();
        let advice = match cause {
            Cause::Invalid(Invalid::Count { .. } | Invalid::OutOfRange { .. }) => {
                return Error::File { path: self.weights.clone().unwrap_or(model), cause };
            }
            Cause::Unsupported(_)
            | Cause::TooLarge { .. }
            | Cause::Overflow
            | Cause::Invalid(_) => {
                return Error::File { path: model, cause };
            }
            Cause::NoLabels => ". See --train-labels and --train-label-column",
            Cause::MissingVector { .. } => ". For unscaled rows, see --scale",
            Cause::AboveBound { .. } | Cause::BelowBound { .. } => {
                ". See --cost, --class-weights, --weights and --train-tolerance. A nu-SVC has no C"
            }
            Cause::ExtraRow { .. } | Cause::OutsideMargin { .. } => {
                ". See --weights and --train-tolerance"
            }
            Cause::UnknownLabel { .. } | Cause::OtherLabel { .. } | Cause::MissingCopy { .. } => "",
        };
        Error::Mismatch { model, training: self.training.0.clone(), cause: Box::new(cause), advice }
    }
}
