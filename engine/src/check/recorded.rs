//! How a run's job was made, as `summary.json` records it, and making it again.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::Deserialize;
use serde_json::Value;
use svmcert_common::Radii;
use svmcert_formats::Role;
use svmcert_proto::{Digest, Digests};
use svmcert_report::InputFile;
use svmcert_report::file_names::SUMMARY;

use super::{CheckError, CheckReport};
use crate::{Engine, Error, Question, Request, Run, Selection, search_grid};

/// Twice what the most rows take.
const MAX_SUMMARY_BYTES: u64 = 1 << 30;
/// The only key of the options of a job that was built in memory.
const PYTHON: &str = "python";

/// A run's folder and its summary, of which nothing is confirmed yet.
#[derive(Debug, Deserialize)]
pub struct RecordedRun {
    pub(super) version: String,
    #[serde(default)]
    pub(super) proof_version: u32,
    inputs: Vec<InputFile>,
    #[serde(default)]
    pub(super) options: Value,
    #[serde(skip)]
    pub(super) folder: PathBuf,
    #[serde(skip)]
    pub(super) json: Value,
}

/// What a summary records of a request, if that asks for certificates.
pub(crate) fn options_of(request: &Request) -> Result<Option<Value>, CheckError> {
    if !request.settings.certificates {
        return Ok(None);
    }
    let mut request = request.clone();
    if let Question::Radius { .. } = request.question {
        // A search's grid follows from its end and its step.
        let end = request.radii[request.radii.len() - 1];
        request.radii = Radii::new(vec![end]).expect("it was one of the radii");
    }
    let mut options = serde_json::to_value(request).map_err(CheckError::Options)?;
    for part in ["reading", "region"] {
        // Leaving out what was not given keeps a job's hash when options are added.
        let is_given = |value: &Value| !value.is_null() && *value != Value::Array(Vec::new());
        options[part].as_object_mut().into_iter().for_each(|all| all.retain(|_, v| is_given(v)));
    }
    Ok(Some(options))
}

impl Run {
    /// For a job with certificates that was built in memory: records the keywords that made it,
    /// which are JSON, and the hashes of its inputs.
    pub fn with_keywords(mut self, keywords: &str) -> Result<Self, Error> {
        let keywords: Value = serde_json::from_str(keywords).map_err(CheckError::Options)?;
        let Digests { models, data, region, .. } = Digests::of(&self.job);
        let input = |(role, path, digest): (&str, &str, Digest)| InputFile {
            role: role.to_owned(),
            path: path.to_owned(),
            blake3: digest.to_string(),
        };
        let inputs = [("model", "estimator", models[0]), ("data", "X, y", data)];
        let inputs = inputs.into_iter().chain([("region", "keywords", region)]);
        self.metadata.inputs = inputs.map(input).collect();
        self.metadata.options = Some(Value::from_iter([(PYTHON, keywords)]));
        Ok(self)
    }
}

impl RecordedRun {
    /// Reads the summary in a run's folder.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(SUMMARY);
        let read = || {
            let about = path.metadata()?;
            if !about.is_file() || about.len() > MAX_SUMMARY_BYTES {
                return Err(io::Error::other("it is not a file of at most 1 GiB"));
            }
            let json: Value = serde_json::from_reader(BufReader::new(File::open(&path)?))?;
            let head = Self::deserialize(&json)?;
            Ok(Self { folder: folder.to_owned(), json, ..head })
        };
        match read().map_err(|cause| CheckError::Summary { path: path.clone(), cause })? {
            Self { options: Value::Null, folder, .. } => {
                Err(CheckError::NoCertificates(folder).into())
            }
            recorded => Ok(recorded),
        }
    }

    /// What [`Run::with_keywords`] recorded, if the job was built in memory.
    pub fn keywords(&self) -> Option<&Value> {
        self.options.get(PYTHON)
    }

    /// Makes the job again from its files. Any `models` and `data` replace the recorded paths.
    pub fn load(
        &self,
        engine: &Engine,
        (models, data): (&[PathBuf], Option<&Path>),
        stop: &AtomicBool,
    ) -> Result<Run, Error> {
        if self.keywords().is_some() {
            return Err(CheckError::FromPython(self.folder.clone()).into());
        }
        let unreadable = |cause| CheckError::Summary { path: self.folder.join(SUMMARY), cause };
        let mut then = Request::deserialize(&self.options).map_err(|e| unreadable(e.into()))?;
        if let Question::Radius { tolerance } = then.question {
            then.radii = search_grid(then.radii[0], Some(tolerance))?.0;
        }
        let is_range = matches!(then.property, svmcert_common::Property::Range(_));
        if then.models.is_empty() || is_range != (then.question == Question::Bounds) {
            return Err(unreadable(io::Error::other("its options do not fit together")).into());
        }
        let (expected, found) = (then.models.len(), models.len());
        let present = |role, path: &PathBuf| {
            let moved = || CheckError::Moved { role, path: path.clone() };
            path.is_file().then(|| path.clone()).ok_or_else(moved)
        };
        let now = Request {
            models: match found {
                0 => then.models.iter().map(|path| present("model", path)).collect(),
                _ if found == expected => Ok(models.to_vec()),
                _ => Err(CheckError::ModelCount { expected, found }),
            }?,
            data: data.map_or_else(|| present("data", &then.data), |path| Ok(path.into()))?,
            ..then.clone()
        };
        let mut run = engine.load(now, stop)?;
        for (role, paths) in [(Role::Model, &then.models[..]), (Role::Data, &[then.data.clone()])] {
            let inputs = run.metadata.inputs.iter_mut().filter(|file| file.role == role.name());
            inputs.zip(paths).for_each(|(file, path)| file.path = path.display().to_string());
        }
        if !models.is_empty() {
            self.restore_names(&mut run, &then.selection);
        }
        Ok(run)
    }

    /// A model is named after its file, which may have been renamed since.
    fn restore_names(&self, run: &mut Run, selection: &Selection) {
        for (at, entry) in Arc::make_mut(&mut run.job).classifiers.iter_mut().enumerate() {
            let pair = match entry.model.classes() {
                [a, b] if *selection != Selection::Whole => format!(" {a} vs {b}"),
                _ => String::new(),
            };
            let name = self.json["classifiers"][at]["name"].as_str();
            if let Some(name) = name.filter(|name| name.ends_with(&pair)) {
                name.clone_into(&mut entry.name);
            }
        }
    }

    /// Fails each input that is not the one that the run read. Returns the inputs as the summary
    /// should list them if so.
    pub(super) fn compare_inputs(
        &self,
        inputs: &[InputFile],
        outcome: &mut CheckReport,
    ) -> Vec<InputFile> {
        let mut inputs = inputs.to_vec();
        for (now, then) in inputs.iter_mut().zip(&self.inputs) {
            if now.role == then.role && now.blake3 != then.blake3 {
                let InputFile { role, path, blake3 } = &*now;
                outcome.fail(&format!(
                    "the {role} is not the one that the run read ({path}): its hash is {blake3}"
                ));
                now.blake3.clone_from(&then.blake3);
            }
        }
        inputs
    }
}
