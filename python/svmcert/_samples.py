"""The user's samples, matched to the estimator's features."""

import math
import operator
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._core import MISSING
from ._encoders import blanks
from ._matrices import canonical, dense
from ._model import EstimatorModel
from ._table import Cells, Table, assemble
from ._types import Floats, Matrix


class Samples:
    """X as float64, with the estimator's features in the estimator's order."""

    def __init__(
        self, X: Any, model: EstimatorModel, is_table: bool = False, skip_incomplete: bool = False
    ) -> None:
        """A table's counterexamples keep each column's type. X is one if it has categories."""
        self._model = model
        # X's own columns and row labels, if it is a data frame.
        self.columns: list[Hashable] | None = list(X.columns) if hasattr(X, "columns") else None
        self.index = getattr(X, "index", None) if self.columns is not None else None
        self.names: list[Hashable] | None = self.columns
        if model.names is not None and not _are_positions(self.columns):
            self.names = list(model.names)
        # Each row's "id" and "group", if those were asked for.
        self.text_columns: dict[str, list[str]] = {}
        X = self._as_matrix(X)
        # That of one sample, which has several axes if it is an image.
        self.shape: tuple[int, ...] = X.shape[1:] if self.columns is None else (model.features,)
        X = self._flattened(X, "X")
        is_table = (is_table or bool(model.fields)) and self.columns is not None
        self._table = self._tabulate(X, "X") if is_table or model.has_categories else None
        # `ignored` marks the features that the estimator ignores and X has no numbers for.
        self.matrix, self.ignored, is_skipped = self._read(X, self._table, "X", skip_incomplete)
        self.categorical = [feature for feature, own in model.fields.items() if own.categories]
        self.count = int(self.matrix.shape[0])
        self.kept, self.skipped = np.flatnonzero(~is_skipped), np.flatnonzero(is_skipped)
        if len(self.kept) == 0:
            raise ValueError("X has no complete samples" if self.count else "X has no samples")

    def read(self, X: Any, what: str) -> Matrix:
        """Another matrix like X."""
        X = self._flattened(self._as_matrix(X), what)
        table = self._tabulate(X, what) if self._model.has_categories else None
        return self._read(X, table, what, skips=len(self.skipped) > 0)[0]

    def _as_matrix(self, X: Any) -> Any:
        if sparse.issparse(X):
            return X.toarray() if self._model.has_categories else X
        if hasattr(X, "columns"):
            return X
        if np.ma.isMaskedArray(X):
            return np.ma.filled(X.astype(float), np.nan)
        # NumPy would make text of the numbers in a list that also has text.
        is_mixed = self._model.has_categories and not hasattr(X, "dtype")
        return np.asarray(X, dtype=object if is_mixed else None)

    def _flattened(self, X: Any, what: str) -> Any:
        features = self._model.features
        if len(X.shape) > 2 and math.prod(X.shape[1:]) == features:
            X = X.reshape(X.shape[0], features)
        if len(X.shape) != 2:
            raise ValueError(
                f"{what} must have a row for each sample, of {features} features, but its shape "
                f"is {X.shape}"
            )
        by_name = self._is_by_name(X)
        if what != "X" and not by_name and self.names is not None and self.columns != self.names:
            raise ValueError(
                f"{what} must be a data frame like X, whose columns are matched by name"
            )
        if (not by_name or self._model.names is None) and X.shape[1] != features:
            raise ValueError(f"{what} has {X.shape[1]} features, but the estimator has {features}")
        return X

    def _is_by_name(self, X: Any) -> bool:
        has_names = hasattr(X, "columns") and not _are_positions(list(X.columns))
        return has_names and self.names is not None

    def _tabulate(self, X: Any, what: str) -> Table:
        positions: Sequence[int | None] = range(X.shape[1])
        if self._is_by_name(X) and list(X.columns) != (names := self.names or []):
            uses, places = Counter(X.columns), {name: at for at, name in enumerate(X.columns)}
            for name, is_used in zip(names, self._model.used, strict=True):
                if uses[name] > 1 or (is_used and not uses[name]):
                    raise ValueError(f"{what} must have one column {name!r}, but has {uses[name]}")
            positions = [places.get(name) for name in names]
        return Table(X, positions, self._model.fields)

    def _read(
        self, X: Any, table: Table | None, what: str, skips: bool
    ) -> tuple[Matrix, NDArray[np.bool_], NDArray[np.bool_]]:
        """The numbers, the features that are ignored, and the rows that are skipped."""
        model = self._model
        if sparse.issparse(X):
            matrix = canonical(X)
            places = np.flatnonzero(~np.isfinite(matrix.data))
            rows = np.searchsorted(matrix.indptr, places, side="right") - 1
            features = matrix.indices[places]
        else:
            is_in_order = not self._is_by_name(X) or list(X.columns) == self.names
            if table is None and is_in_order and (cells := np.asarray(X)).dtype.kind in "biuf":
                matrix = np.ascontiguousarray(cells, dtype=np.float64)
            else:
                table = table or self._tabulate(X, what)
                matrix = self._numbers(table, X.shape[0], what)
            places = np.flatnonzero(~np.isfinite(matrix))
            rows, features = np.divmod(places, model.features)
            matrix = matrix.copy() if len(places) else matrix
        values = matrix.data if sparse.issparse(matrix) else matrix.reshape(-1)
        is_used, is_blank = model.used[features], np.isnan(values[places])
        fields = model.fields.items()
        # A category's own field has already said which empty cells it takes.
        imputed = [feature for feature, own in fields if own.takes_missing and not own.categories]
        is_refused = is_used & ~(is_blank & np.isin(features, imputed))
        for at in np.flatnonzero(is_refused & ~(is_blank & skips))[:1]:
            row, feature, cell = int(rows[at]), int(features[at]), values[places[at]]
            cell = cell if table is None else table.feature(feature)[row]
            raise ValueError(self._bad_cell(what, cell, row, feature, bool(is_blank[at])))
        if len(places):
            values[places] = np.where(is_used, MISSING, 0.0)
        ignored = np.isin(np.arange(model.features), features[~is_used])
        return matrix, ignored, np.isin(np.arange(X.shape[0]), rows[is_refused])

    def _bad_cell(self, what: str, cell: Any, row: int, feature: int, is_blank: bool) -> str:
        shown = repr(cell.item() if isinstance(cell, np.generic) else cell)
        place = f"{what} has {shown} in row {row}, {self.column(feature)}"
        if is_blank:
            way_out = "; skip_incomplete=True leaves out such rows" if what == "X" else ""
            return f"{place}, where the estimator cannot take a missing value{way_out}"
        is_category = feature in self._model.fields and self._model.fields[feature].categories
        return f"{place}, a category that the estimator does not take" if is_category else place

    def _numbers(self, table: Table, count: int, what: str) -> Floats:
        """The table as float64. An empty cell is NaN, and one that is no number is infinite."""
        numbers = np.full((self._model.features, count), np.nan)
        for feature, position in enumerate(table.positions):
            if position is None:
                continue
            cells, field = table.cells[position], self._model.fields.get(feature)
            if field and field.categories:
                numbers[feature] = field.encode(cells)
            elif cells.dtype.kind in "biufOUS":
                try:
                    numbers[feature] = cells
                except (TypeError, ValueError):
                    is_used = self._model.used[feature]
                    numbers[feature] = list(map(_as_number, cells)) if is_used else np.nan
            elif self._model.used[feature]:
                raise ValueError(f"{what} must hold real numbers, but holds {cells.dtype}")
        return np.ascontiguousarray(numbers.T)

    def check(self) -> None:
        """Compares predictions with the estimator's, on some rows and on each kind of odd cell."""
        rows = self.kept[self._model.spread(len(self.kept))].tolist()
        if self._model.fields and not sparse.issparse(self.matrix):
            odd = set()
            for feature, field in self._model.fields.items():
                values = self.matrix[self.kept, feature]
                is_unknown = values >= (field.known if field.categories else np.inf)
                odd |= {self.kept[np.argmax(values == MISSING)], self.kept[np.argmax(is_unknown)]}
            rows += sorted(odd - {*rows})[: self._model.check_size]
        if self._model.has_curves:
            # The engine names the row and the column that a curve refuses, which `predict` does not.
            rows = list(compress(rows, self._model.compiled.accepts(self.matrix[rows])))
        if rows:
            self.check_points(self.matrix[rows], rows, "samples")

    def check_points(self, points: Matrix, rows: list[int], what: str) -> None:
        """The same for a point in the region of each row."""
        self._model.check(points, what, self._inputs(points, rows))

    def class_of(self, row: int) -> int:
        """The position of the estimator's own label for a row."""
        # BLAS rounds a lone row differently from a row in a batch.
        rows = [row] * min(self.count, 4)
        return self._model.class_of(self.matrix[rows], self._inputs(self.matrix[rows], rows))

    def _cells(self, table: Table, points: Floats, rows: list[int]) -> list[Cells]:
        samples = self.matrix[rows]
        moves = self._model.used & (points != samples)
        points = np.where(moves, self._model.rounded(points), samples)
        return table.rows(
            rows, samples, points, np.float32 if self._model.is_single else np.float64
        )

    def _inputs(self, points: Matrix, rows: list[int]) -> Any:
        if self._table is None or not self._model.has_categories:
            return None
        cells, absent = self._cells(self._table, points, rows), np.zeros(len(rows))
        columns = [absent if at is None else cells[at] for at in self._table.positions]
        return assemble(columns, self._model.names or self.columns)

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

    def changes(self, point: Floats, row: int) -> dict[Hashable, tuple[Any, Any]]:
        """The features in which a point differs from a row: categories, then the farthest first."""
        sample = dense(self.matrix[[row]])[0]
        moved = np.flatnonzero(point != sample)
        order = moved[np.argsort(-np.abs(point - sample)[moved], kind="stable")].tolist()
        names, fields = self.names or range(len(sample)), self._model.fields
        categories = {
            names[j]: tuple(fields[j].decode(np.array([sample[j], point[j]])))
            for j in order
            if j in fields and fields[j].categories
        }
        return categories | {
            names[j]: (float(sample[j]), float(point[j]))
            for j in order
            if names[j] not in categories
        }

    def in_own_type(self, point: Floats, row: int) -> Floats:
        model = self._model
        return model.in_own_type(point, self.matrix[[row]]) if model.is_single else point

    def as_given(self, points: Floats, rows: list[int]) -> Any:
        """Points in the regions of these rows, as an array or a data frame like X."""
        if self._table is None:
            points = np.where(points == MISSING, np.nan, points)
            values = points.astype(np.float32 if self._model.is_single else np.float64)
            if self.columns is None:
                return values.reshape(len(rows), *self.shape)
            import pandas as pd

            frame = pd.DataFrame(values, columns=self.names).loc[:, ~self.ignored]
        else:
            cells = self._cells(self._table, points, rows)
            if self.columns is None:
                return assemble(cells, None)
            shown: Sequence[int] = range(len(cells))
            if not self._model.takes_other_columns:
                shown = [at for at in self._table.positions if at is not None]
            frame = assemble([cells[at] for at in shown], [self.columns[at] for at in shown])
        return frame if self.index is None else frame.set_axis(self.index[rows])

    def one_as_given(self, point: Floats, row: int) -> Any:
        """One of them as an array, or a Series if X is a data frame."""
        given = self.as_given(point[np.newaxis], [row])
        return given[0] if self.columns is None else given.iloc[0]


def _are_positions(columns: list[Hashable] | None) -> bool:
    """Whether a data frame's columns are only numbered, as `DataFrame(array)` leaves them."""
    return columns is not None and columns == list(range(len(columns)))


def is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def _as_number(cell: Any) -> float:
    if is_number(cell):
        return float(cell)
    return math.nan if any(cell is blank for blank in blanks()) else math.inf
