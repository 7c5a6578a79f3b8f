//! `svmcert._core`: carries arrays to the engine and back. `svmcert/_core.pyi` is its interface.
//!
//! The Python package reads scikit-learn's estimators and the user's arrays. This crate only
//! converts them, and decides nothing.
//!
//! | Module | Job |
//! |---|---|
//! | `run` | `verify`, `radius` and `bounds`: builds the job, and runs it so that Ctrl-C can stop it |
//! | `check` | Confirms a run's folder from its certificates |
//! | `results` | A finished run's findings, as NumPy columns |
//! | `sensitivity` | A fitted SVC's solutions and their derivatives |
//! | `model` | The model, from the package's description of an estimator |
//! | `table` | A table's fields, `vary`, and its ids and groups |
//! | `arrays` | NumPy and SciPy arrays as Rust vectors and sparse rows |

#![cfg(feature = "extension")]

mod arrays;
mod check;
mod model;
mod results;
mod run;
mod sensitivity;
mod table;

use std::ffi::OsString;
use std::panic::catch_unwind;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn bad_input(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Runs the command line, and gives its exit code.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    // Python would end a panic with 1, which means a failed gate. The binary ends it with 101.
    py.detach(|| catch_unwind(|| svmcert_cli::run(arguments)).unwrap_or(101))
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::check::RecordedRun;
    #[pymodule_export]
    use crate::command;
    #[pymodule_export]
    use crate::model::CompiledModel;
    #[pymodule_export]
    use crate::results::RunResults;
    #[pymodule_export]
    use crate::run::{PreparedJob, frame_radii, parse_radii, prepare, run};
    #[pymodule_export]
    use crate::sensitivity::Solutions;
    #[pymodule_export]
    use crate::table::parse_vary;

    #[pymodule_export]
    const MISSING: f64 = svmcert_common::MISSING;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
