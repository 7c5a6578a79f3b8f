"""A table's own cells, from which rows are made that differ from it in only some of them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import MISSING
from ._fields import Field
from ._types import Floats

Cells = NDArray[Any]


def cells_of(X: Any, position: int) -> Cells:
    """A copy of a column, with the values that scikit-learn sees in it."""
    if not hasattr(X, "columns"):
        return np.array(X[:, position])
    if not hasattr(X, "iloc"):
        return np.array(X[list(X.columns)[position]])
    column = X.iloc[:, position]
    if hasattr(column.dtype, "numpy_dtype") and column.dtype.kind in "biuf":
        if column.hasnans:
            kind = column.dtype.numpy_dtype if column.dtype.kind == "f" else np.float64
            return np.array(column.to_numpy(kind, na_value=np.nan))
        return np.array(column.to_numpy(column.dtype.numpy_dtype))
    cells = np.array(column)
    return cells.astype(object) if cells.dtype == bool and column.dtype == "category" else cells


class Table:
    def __init__(
        self, X: Any, positions: Sequence[int | None], fields: Mapping[int, Field]
    ) -> None:
        """`positions` holds each feature's column in X, if it has one."""
        self.cells = [cells_of(X, position) for position in range(X.shape[1])]
        self.positions, self._fields = positions, fields

    def feature(self, feature: int) -> Cells:
        position = self.positions[feature]
        return np.empty(0) if position is None else self.cells[position]

    def rows(self, rows: Any, samples: Floats, points: Floats, wider: type) -> list[Cells]:
        """Each column at these rows, with a new cell wherever a point differs from its sample.

        A column of numbers keeps its type if that holds its new cells, and else gets the `wider` one.
        """
        columns, is_changed = [cells[rows] for cells in self.cells], points != samples
        for feature in np.flatnonzero(is_changed.any(axis=0)).tolist():
            if (position := self.positions[feature]) is not None:
                new, field = points[is_changed[:, feature], feature], self._fields.get(feature)
                values = field.decode(new) if field and field.categories else new
                columns[position] = _replaced(
                    columns[position], is_changed[:, feature], values, wider
                )
        return columns


def _replaced(cells: Cells, places: NDArray[np.bool_], values: Cells, wider: type) -> Cells:
    if cells.dtype.kind in "biuf" and (numbers := np.array(values.tolist())).dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            fits = (numbers.astype(cells.dtype) == numbers).all()
        cells = cells if fits else cells.astype(np.promote_types(cells.dtype, wider))
    else:
        cells = cells.astype(object)
    cells[places] = values
    return cells


def assemble(columns: list[Cells], names: Sequence[Hashable] | None) -> Any:
    """A data frame, or with no names an array."""
    if names is None:
        kinds = {cells.dtype.kind for cells in columns}
        is_uniform = kinds <= set("biuf") or len(kinds) == 1
        return np.stack(columns, axis=1, dtype=None if is_uniform else object)
    import pandas as pd

    # Left to itself, pandas turns None into NaN, which an encoder tells apart.
    series = (pd.Series(own, dtype=object) if own.dtype == object else own for own in columns)
    return pd.DataFrame(dict(enumerate(series))).set_axis(list(names), axis=1)


def made_up(points: Floats, fields: Mapping[int, Field], names: list[str] | None) -> Any:
    """A table for samples that came from none."""
    columns = [
        field.decode(values)
        if (field := fields.get(feature)) and field.categories
        else np.where(values == MISSING, np.nan, values)
        for feature, values in enumerate(points.T)
    ]
    return assemble(columns, names)
