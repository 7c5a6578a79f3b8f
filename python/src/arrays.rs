//! Converts NumPy and SciPy arrays to the types of `svmcert_common`.

use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use svmcert_common::{Bounds, SparseRows};

use crate::bad_input;

/// Reads a 1-D array.
pub fn vector<T: Element + Copy>(array: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    Ok(array.extract::<PyReadonlyArray1<'_, T>>()?.as_array().to_vec())
}

/// Reads a pair of 1-D arrays.
pub fn bounds(ends: &Bound<'_, PyAny>) -> PyResult<Bounds> {
    Ok(Bounds { low: vector(&ends.get_item(0)?)?, high: vector(&ends.get_item(1)?)? })
}

/// Reads a C-ordered float64 matrix, or a float64 CSR matrix in canonical form.
pub fn rows(matrix: &Bound<'_, PyAny>) -> PyResult<SparseRows> {
    let rows = if matrix.hasattr("indptr")? {
        let cast = |name, dtype| matrix.getattr(name)?.call_method1("astype", (dtype,));
        let ends = vector::<usize>(&cast("indptr", "uintp")?)?.split_off(1);
        let columns = vector(&cast("indices", "uint32")?)?;
        SparseRows::new(ends, columns, vector(&matrix.getattr("data")?)?)
    } else {
        let dense: PyReadonlyArray2<'_, f64> = matrix.extract()?;
        let view = dense.as_array();
        let values = view.as_slice().ok_or_else(|| bad_input("expected C order"))?;
        SparseRows::from_dense(values.chunks(dense.shape()[1].max(1)))
    };
    rows.map_err(bad_input)
}

/// Applies one of the readers above, unless the value is None.
pub fn optional<'py, T>(
    value: &Bound<'py, PyAny>,
    read: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<T>,
) -> PyResult<Option<T>> {
    (!value.is_none()).then(|| read(value)).transpose()
}
