//! `svmcert._core`: carries arrays to the engine and back. `svmcert/_core.pyi` is its interface.

#![cfg(feature = "extension")]

mod arrays;
mod model;
mod outcome;
mod run;
mod sensitivity;
mod ties;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn bad_input(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::outcome::Outcome;
    #[pymodule_export]
    use crate::run::{frame_radii, parse_radii, run};
    #[pymodule_export]
    use crate::sensitivity::Solutions;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
