//! Converts NumPy and SciPy arrays to the types of `svmcert_common`.

use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use svmcert_common::{Bounds, Invalid, SparseRows};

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
        from_matrix(values, dense.shape()[1].max(1))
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

/// The rows of a dense matrix, in lists that never grow. Those with no zero share their columns.
fn from_matrix(matrix: &[f64], width: usize) -> Result<SparseRows, Invalid> {
    let count = |row: &[f64]| row.iter().filter(|&&value| value != 0.0).count();
    let counts: Vec<usize> = matrix.chunks(width).map(count).collect();
    let partial: usize = counts.iter().filter(|&&count| count < width).sum();
    let (mut columns, mut values) =
        (Vec::with_capacity(width + partial), Vec::with_capacity(counts.iter().sum()));
    columns.extend(0..width as u32);
    let (mut starts, mut ends) =
        (Vec::with_capacity(counts.len()), Vec::with_capacity(counts.len()));
    for (row, count) in matrix.chunks(width).zip(counts) {
        starts.push(if count < width { columns.len() } else { 0 });
        if count < width {
            columns.extend((0..).zip(row).filter(|entry| *entry.1 != 0.0).map(|entry| entry.0));
            values.extend(row.iter().filter(|&&value| value != 0.0));
        } else {
            values.extend_from_slice(row);
        }
        ends.push(values.len());
    }
    SparseRows::with_shared_columns(ends, starts, columns, values)
}
