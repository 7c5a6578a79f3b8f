//! `svmcert.check`.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use pyo3::prelude::*;
use svmcert_engine::{CheckReport, Device, Engine, Run};

use crate::run::{PreparedJob, engine, failure, supervise};

/// The fields of `svmcert.CheckReport`.
type Fields = (bool, Vec<String>, Vec<String>, u64, u64, u64, u64, String);

/// A run's folder and its summary.
#[pyclass(frozen, module = "svmcert._core")]
pub struct RecordedRun(svmcert_engine::RecordedRun);

#[pymethods]
impl RecordedRun {
    #[new]
    fn new(folder: PathBuf) -> PyResult<Self> {
        svmcert_engine::RecordedRun::read(&folder).map(Self).map_err(failure)
    }

    /// The call as JSON, if the run is from Python.
    fn keywords(&self) -> Option<String> {
        self.0.keywords().map(ToString::to_string)
    }

    fn check_files(
        &self,
        models: Vec<PathBuf>,
        data: Option<PathBuf>,
        threads: Option<i64>,
        progress: Bound<'_, PyAny>,
    ) -> PyResult<Fields> {
        let (engine, stop) = (engine(threads, Device::Cpu)?, AtomicBool::new(false));
        let run = progress.py().detach(|| self.0.load(&engine, (&models, data.as_deref()), &stop));
        self.check(&engine, &run.map_err(failure)?, &progress)
    }

    fn check_job(
        &self,
        job: &PreparedJob,
        threads: Option<i64>,
        progress: Bound<'_, PyAny>,
    ) -> PyResult<Fields> {
        self.check(&engine(threads, Device::Cpu)?, &job.run, &progress)
    }
}

impl RecordedRun {
    fn check(&self, engine: &Engine, run: &Run, progress: &Bound<'_, PyAny>) -> PyResult<Fields> {
        let (stop, callback) = (&AtomicBool::new(false), progress.as_unbound());
        let report = progress.py().detach(|| {
            supervise(run, stop, callback, |watch| engine.check(&self.0, run, stop, watch))
        })?;
        let (is_confirmed, text) = (report.is_confirmed(), report.text());
        let CheckReport { failures, notes, predictions, proofs, counterexamples, ranges, .. } =
            report;
        Ok((is_confirmed, failures, notes, predictions, proofs, counterexamples, ranges, text))
    }
}
