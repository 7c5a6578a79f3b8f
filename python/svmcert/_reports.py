"""What `verify`, `radius` and `bounds` return."""

from __future__ import annotations

import html
import json
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._core import RunResults
from ._model import EstimatorModel
from ._points import Points
from ._samples import Samples
from ._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


class _Findings:
    summary: dict[str, Any]
    """The contents of `summary.json`."""
    samples: NDArray[np.intp]
    """The rows of X that were verified, counted from 0. The other arrays follow this one."""
    predicted: NDArray[Any]
    """The estimator's label or output for each sample. A sample that got none is masked."""
    labels: NDArray[Any] | None
    """Each sample's entry in y, if that was given."""

    def __init__(
        self, results: RunResults, model: EstimatorModel, data: Samples, labels: NDArray[Any] | None
    ) -> None:
        self._data, self._table = data, results.table().rstrip()
        self.summary = json.loads(results.summary())
        range_radii = self.summary["radii"] if isinstance(self, BoundsReport) else []
        self._points = Points(results, data, range_radii)
        self.samples = np.array(results.samples, dtype=np.intp)
        self.labels = None if labels is None else labels[self.samples]
        if model.is_regressor:
            self.predicted = results.outputs()
            missing = np.isnan(self.predicted)
        else:
            classes = model.classes[np.isin(model.class_names, results.classes)]
            found = results.predicted()
            self.predicted, missing = classes[found], found < 0
        if missing.any():
            self.predicted = np.ma.masked_array(self.predicted, missing)

    def __repr__(self) -> str:
        return self._table

    def _repr_html_(self) -> str:
        # The classes keep a notebook from typesetting what lies between two dollar signs.
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(self._table)}</pre>'

    def _position(self, row: int) -> int:
        position = int(np.searchsorted(self.samples, row))
        if position == len(self.samples) or self.samples[position] != row:
            raise IndexError(f"row {row} of X was not verified")
        return position

    def _by_radius(
        self, columns: dict[str, NDArray[Any]], eps: list[float]
    ) -> dict[str, NDArray[Any]]:
        """The columns as matrices, with the radii in the order given."""
        order = np.searchsorted(self.summary["radii"], eps)
        return {name: own.reshape(len(self.samples), -1)[:, order] for name, own in columns.items()}

    def _frame(self, repeats: int, before: dict[str, Any], after: dict[str, Any]) -> DataFrame:
        import pandas as pd

        rows = np.repeat(np.arange(len(self.samples)), repeats)
        texts = self._data.text_columns.items()
        named = {key: np.array(own, dtype=object)[self.samples[rows]] for key, own in texts}
        columns = {"sample": self.samples[rows], **before}
        if self.labels is not None:
            columns["label"] = self.labels[rows]
        columns |= {"predicted": self.predicted[rows], **after, **named}
        index = self._data.index
        return pd.DataFrame(columns, index=None if index is None else index[self.samples[rows]])


class _Verdicts(_Findings):
    def _counterexample(self, row: int, eps: float) -> Any:
        point = self._points.counterexample(self._position(row), eps)
        return None if point is None else self._data.one_as_given(point, row)

    def counterexamples(self, eps: float = np.inf) -> Any:
        """Every known counterexample within eps, ready for `predict`, in the order of `samples`.

        It is an array or, if X was a data frame, one with the refuted rows' labels as its index.
        """
        positions = [at for at, radius in self._points.refuted.items() if radius <= eps]
        points = np.empty((len(positions), self._data.matrix.shape[1]))
        for point, position in zip(points, positions, strict=True):
            point[:] = self._points.counterexample(position)
        return self._data.as_given(points, self.samples[positions].tolist())

    def changes(
        self, sample: int | None = None, *, label: Hashable = None, position: int | None = None
    ) -> dict[Hashable, tuple[Any, Any]] | None:
        """Each feature or term that a row's counterexample moves, with its value before and after.

        Categories are first, and then the largest move. It is None if no counterexample is known.
        """
        row = self._data.row(sample, label, position)
        point = self._points.counterexample(self._position(row))
        return None if point is None else self._data.changes(point, row)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws the robust share against eps. The true one lies in the band above each line."""
        from matplotlib import pyplot

        ax = pyplot.gca() if ax is None else ax
        rows = self.summary["classifiers"][0]["rows"]
        eps = [row["eps"] for row in rows]
        curves = [("provably robust", "provable_robustness", "robustness_upper_bound")]
        if self.labels is not None:
            curves.append(("certified accuracy", "certified_accuracy", "accuracy_upper_bound"))
        for label, *keys in curves:
            proved, at_most = ([row[key] for row in rows] for key in keys)
            (line,) = ax.plot(eps, proved, label=label, marker="o" if len(eps) <= 20 else "")
            ax.fill_between(eps, proved, at_most, color=line.get_color(), alpha=0.2, linewidth=0)
        ax.set(xlabel="ε", ylabel="% of samples", ylim=(-2, 102))
        ax.legend()
        return ax


class Report(_Verdicts):
    """A verdict for each sample and radius. Printing it gives the command line's table."""

    eps: Floats
    """The radii, in the order given."""
    verdicts: NDArray[np.str_]
    """`robust`, `vulnerable`, `unknown`, `error` or `pending`, with a column for each radius."""
    lower: Floats
    """At most the smallest deciding score in each region."""
    upper: Floats
    """At least that score."""
    provable_robustness: Floats
    """For each radius, the percentage of the samples that are robust."""
    certified_accuracy: Floats | None
    """The percentage that are both robust and correct, if y was given."""

    def __init__(
        self,
        results: RunResults,
        model: EstimatorModel,
        data: Samples,
        labels: NDArray[Any] | None,
        eps: list[float],
    ) -> None:
        super().__init__(results, model, data, labels)
        self.eps = np.array(eps)
        self._tasks = self._by_radius(results.tasks(), eps)
        self.verdicts = self._tasks["verdict"]
        self.lower, self.upper = self._tasks["lower"], self._tasks["upper"]
        rows = {row["eps"]: row for row in self.summary["classifiers"][0]["rows"]}
        robust, certified = (
            np.array([rows[radius].get(key) for radius in eps], dtype=np.float64)
            for key in ("provable_robustness", "certified_accuracy")
        )
        self.provable_robustness = robust
        self.certified_accuracy = None if labels is None else certified

    def counterexample(
        self,
        sample: int | None = None,
        eps: float | None = None,
        *,
        label: Hashable = None,
        position: int | None = None,
    ) -> Any:
        """A point within eps of a row of X that breaks the property, or None if none is known.

        The row is given by its position or by its `label` in X's index. A bare position that is
        another row's label is refused, so pass that as `position`. The point has X's float type,
        and is a Series if X was a data frame. By default eps is the largest.
        """
        row = self._data.row(sample, label, position)
        return self._counterexample(row, np.inf if eps is None else eps)

    def to_frame(self) -> DataFrame:
        """A row for each sample and radius, as in `results.csv`."""
        tasks = {name: column.ravel() for name, column in self._tasks.items()}
        return self._frame(len(self.eps), {"eps": np.tile(self.eps, len(self.samples))}, tasks)


class RadiusReport(_Verdicts):
    """Bounds on the radius at which each sample's label can change."""

    largest_proved: Floats
    """The largest radius with a proof, or NaN."""
    smallest_refuted: Floats
    """The smallest radius with a counterexample, or NaN."""

    def __init__(
        self, results: RunResults, model: EstimatorModel, data: Samples, labels: NDArray[Any] | None
    ) -> None:
        super().__init__(results, model, data, labels)
        self._radii = results.radii()
        self.largest_proved = self._radii["largest_proved"]
        self.smallest_refuted = self._radii["smallest_refuted"]

    def counterexample(
        self, sample: int | None = None, *, label: Hashable = None, position: int | None = None
    ) -> Any:
        """The point that refutes a row of X at `smallest_refuted`, or None."""
        return self._counterexample(self._data.row(sample, label, position), np.inf)

    def to_frame(self) -> DataFrame:
        """A row for each sample, as in `radii.csv`."""
        return self._frame(1, {}, self._radii)


class BoundsReport(_Findings):
    """The range of the output for each sample and radius. Each array has a column for each radius."""

    eps: Floats
    """The radii, in the order given."""
    lower: Floats
    """Proved: no output in the region is lower."""
    least: Floats
    """The least output that was attained."""
    greatest: Floats
    """The greatest output that was attained."""
    upper: Floats
    """Proved: no output in the region is higher."""
    reason: NDArray[np.str_]
    """Why a range misses the tolerance, or "" if it does not."""

    def __init__(
        self,
        results: RunResults,
        model: EstimatorModel,
        data: Samples,
        labels: NDArray[Any] | None,
        eps: list[float],
    ) -> None:
        super().__init__(results, model, data, labels)
        self.eps = np.array(eps)
        self._ranges = self._by_radius(results.ranges(), eps)
        self.lower, self.least, self.greatest, self.upper, self.reason = self._ranges.values()

    def extremes(
        self,
        sample: int | None = None,
        eps: float | None = None,
        *,
        label: Hashable = None,
        position: int | None = None,
    ) -> tuple[Any, ...] | None:
        """The points that attain `least` and `greatest` for a row of X, or None if it has no range.

        The row and the points are as for `Report.counterexample`. By default eps is the largest.
        """
        row = self._data.row(sample, label, position)
        if eps is not None and eps not in self.eps:
            raise ValueError(f"eps {eps} is not one of the radii")
        points = self._points.extremes(self._position(row), self.eps.max() if eps is None else eps)
        return tuple(self._data.one_as_given(own, row) for own in points) or None

    def to_frame(self) -> DataFrame:
        """A row for each sample and radius, as in `bounds.csv`."""
        ranges = {name: column.ravel() for name, column in self._ranges.items()}
        frame = self._frame(len(self.eps), {"eps": np.tile(self.eps, len(self.samples))}, ranges)
        return frame.rename(columns={"predicted": "prediction"})

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws how far each output can move against the prediction, the largest radius behind."""
        from matplotlib import pyplot

        ax = pyplot.gca() if ax is None else ax
        for colour, column in enumerate(np.argsort(-self.eps)):
            ends = (own[:, column] - self.predicted for own in (self.lower, self.upper))
            ax.vlines(self.predicted, *ends, color=f"C{colour}", label=f"ε = {self.eps[column]:g}")
        ax.set(xlabel="prediction", ylabel="proved change")
        ax.legend()
        return ax
