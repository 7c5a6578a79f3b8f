"""The user's samples and labels, matched to the estimator's features and classes."""

import math
import operator
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._matrices import canonical, dense
from ._model import EstimatorModel
from ._types import Floats, Indices, Matrix


class Samples:
    """X as float64, with the estimator's features in the estimator's order."""

    def __init__(self, X: Any, model: EstimatorModel) -> None:
        self._model = model
        # X's own columns and row labels, if it is a data frame.
        self.columns: list[Hashable] | None = list(X.columns) if hasattr(X, "columns") else None
        self.index = getattr(X, "index", None) if self.columns is not None else None
        self.names: list[Hashable] | None = self.columns
        if model.names is not None and not _are_positions(self.columns):
            self.names = list(model.names)
        # `ignored` marks the features that the estimator ignores and X has no numbers for.
        self.matrix, self.ignored = self.read(X, "X")
        self.count = int(self.matrix.shape[0])
        if self.count == 0:
            raise ValueError("X has no samples")

    def read(self, X: Any, what: str) -> tuple[Matrix, NDArray[np.bool_]]:
        used = self._model.used
        if not sparse.issparse(X) and not hasattr(X, "columns"):
            X = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else np.asarray(X)
        if len(X.shape) != 2:
            raise ValueError(f"{what} must have a row for each sample, but its shape is {X.shape}")
        by_name = hasattr(X, "columns") and self.names is not None
        by_name = by_name and not _are_positions(list(X.columns))
        if what != "X" and not by_name and self.names is not None and self.columns != self.names:
            raise ValueError(
                f"{what} must be a data frame like X, whose columns are matched by name"
            )
        if (not by_name or self._model.names is None) and X.shape[1] != len(used):
            raise ValueError(f"{what} has {X.shape[1]} features, but the estimator has {len(used)}")
        if sparse.issparse(X):
            matrix = canonical(X)
            broken = ~np.isfinite(matrix.data)
            ignored = np.isin(np.arange(len(used)), matrix.indices[broken])
        else:
            matrix = self._numbers(self._by_name(X, what) if by_name else X, what)
            ignored = np.logical_not(np.isfinite(matrix).all(axis=0))
        for feature in np.flatnonzero(ignored & used)[:1]:
            values = canonical(sparse.coo_array(matrix[:, [feature]])).toarray()[:, 0]
            row = int(np.argmin(np.isfinite(values)))
            raise ValueError(f"{what} has {values[row]} in row {row}, {self.column(feature)}")
        if sparse.issparse(matrix):
            matrix.data[broken] = 0.0
        elif ignored.any():
            matrix = np.where(np.isfinite(matrix), matrix, 0.0)
        return matrix, ignored

    def _by_name(self, frame: Any, what: str) -> Any:
        names, uses = self.names or [], Counter(frame.columns)
        if list(frame.columns) == names:
            return frame
        for name, is_used in zip(names, self._model.used, strict=True):
            if uses[name] > 1 or (is_used and not uses[name]):
                raise ValueError(f"{what} must have one column {name!r}, but has {uses[name]}")
        absent = np.full(frame.shape[0], np.nan)
        columns = [np.asarray(frame[name]) if uses[name] else absent for name in names]
        is_numeric = all(column.dtype.kind in "biuf" for column in columns)
        return np.stack(columns, axis=1, dtype=np.float64 if is_numeric else object)

    def _numbers(self, table: Any, what: str) -> Floats:
        """The table as float64. A column that is ignored may hold anything, and becomes NaN."""
        cells = np.asarray(table)
        if cells.dtype.kind in "biuf":
            return np.ascontiguousarray(cells, dtype=np.float64)
        if cells.dtype.kind not in "OUS":
            raise ValueError(f"{what} must hold real numbers, but holds {cells.dtype}")
        numbers = np.full(cells.shape, np.nan)
        for feature, column in enumerate(cells.T):
            try:
                numbers[:, feature] = column
            except (TypeError, ValueError):
                if self._model.used[feature]:
                    row = next(row for row, cell in enumerate(column) if not _is_number(cell))
                    place = f"row {row}, {self.column(feature)}"
                    raise ValueError(f"{what} has {column[row]!r} in {place}") from None
                numbers[:, feature] = np.nan
        return numbers

    def column(self, feature: Any) -> str:
        return f"column {feature if self.names is None else repr(self.names[feature])}"

    def row(self, sample: int | None, label: Hashable, position: int | None) -> int:
        """The position in X of the row that one of the three arguments names."""
        if sum(given is not None for given in (sample, label, position)) != 1:
            raise TypeError("name one row: by a bare position, by label= or by position=")
        if label is not None:
            if len(rows := self._rows_labelled(label)) != 1:
                raise KeyError(f"X's index has the label {label!r} {len(rows)} times, and not once")
            return rows[0]
        given: Any = position if sample is None else sample
        row = operator.index(given) + (self.count if given < 0 else 0)
        if sample is not None and self._rows_labelled(sample) not in ([], [row]):
            raise ValueError(
                f"{sample} is a position, but X's index gives that label to another row; pass "
                f"label={sample} or position={sample}"
            )
        return row

    def _rows_labelled(self, label: Any) -> list[int]:
        if self.index is None:
            return [label] if label in range(self.count) else []
        if label not in self.index:
            return []
        found = self.index.get_loc(label)
        return [found] if isinstance(found, int) else list(np.arange(self.count)[found].ravel())

    def changes(self, point: Floats, row: int) -> dict[Hashable, tuple[float, float]]:
        """The features in which a point differs from a row, the farthest first."""
        sample = dense(self.matrix[[row]])[0]
        moved = np.flatnonzero(point != sample)
        order = moved[np.argsort(-np.abs(point - sample)[moved], kind="stable")].tolist()
        names = self.names or range(len(sample))
        return {names[j]: (float(sample[j]), float(point[j])) for j in order}

    def as_given(self, point: Floats, row: int) -> Any:
        """A row's counterexample in X's type: an array, or a Series if X is a data frame."""
        values = self._model.in_own_type(point, self.matrix[[row]])
        if self.columns is None:
            return values
        import pandas as pd

        return pd.Series(values, index=self.names)[~self.ignored]


def _are_positions(columns: list[Hashable] | None) -> bool:
    """Whether a data frame's columns are only numbered, as `DataFrame(array)` leaves them."""
    return columns is not None and columns == list(range(len(columns)))


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def read_labels(y: Any, count: int) -> NDArray[Any]:
    labels = np.array(y)
    if labels.shape not in [(count,), (count, 1)]:
        raise ValueError(
            f"y must have a label for each of {count} samples, not shape {labels.shape}"
        )
    return labels.reshape(count)


def encode_labels(labels: list[Any], model: EstimatorModel) -> tuple[list[str], Indices]:
    """The distinct labels as text, and each one's position. A class has the estimator's spelling."""
    if len(model.classes) == 0:
        return _encode_targets(labels)
    spelling = dict(zip(model.classes.tolist(), model.class_names, strict=True))
    codes: dict[str, int] = {}
    texts = (spelling[label] if label in spelling else str(label) for label in labels)
    positions = [codes.setdefault(text, len(codes)) for text in texts]
    return list(codes), np.array(positions, dtype=np.uint32)


def _encode_targets(labels: list[Any]) -> tuple[list[str], Indices]:
    for row, label in enumerate(labels):
        if not (_is_number(label) and math.isfinite(float(label))):
            raise ValueError(f"y has {label!r} in row {row}, but a regressor's targets are numbers")
    targets, positions = np.unique(np.array(labels, dtype=np.float64), return_inverse=True)
    return [repr(target) for target in targets.tolist()], positions.astype(np.uint32)
