"""What `fit` takes from the training rows before it trains the SVM, and how that moves with them.

A StandardScaler's mean and deviation, and the variance behind gamma="scale", all shift or stretch
the features of every point alike. So each can be held fixed, if the training rows and the sample are
moved the opposite way instead, and the chain rule needs nothing more of the SVM than its gradients.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ._errors import HypothesisError, UnsupportedError
from ._estimators import SEARCHES
from ._kinds import is_skipped, kind_of, require_fitted
from ._matrices import dense
from ._types import Floats, Matrix


class Statistic(NamedTuple):
    """A shift, or a stretch about `origin`, by the sum over `axis` of `weights` times the noise."""

    weights: Floats | float
    origin: Floats | None
    axis: int | None

    def spans(self, points: Floats) -> Floats | float:
        return 1.0 if self.origin is None else points - self.origin


def split(estimator: Any) -> tuple[Any, Any]:
    """The estimator's StandardScaler, or None, and its SVC."""
    *transformers, svc = _parts(estimator)
    if kind_of(svc) != "SVC":
        raise UnsupportedError(f"sensitivity covers SVC, and not {kind_of(svc)}")
    if [kind_of(step) for step in transformers] not in ([], ["StandardScaler"]):
        names = ", ".join(map(kind_of, transformers))
        raise UnsupportedError(
            f"sensitivity can follow one StandardScaler as it is refitted, but not {names}; "
            "pass the SVC alone, with transformed rows"
        )
    return next(iter(transformers), None), svc


def _parts(estimator: Any) -> list[Any]:
    kind = kind_of(estimator)
    if kind == "Pipeline":
        steps = (step for _, step in estimator.steps if not is_skipped(step))
        return [part for step in steps for part in _parts(step)]
    if kind in SEARCHES:
        require_fitted(estimator)
        return _parts(getattr(estimator, "best_estimator_", estimator.estimator))
    return [estimator]


class Refitting:
    def __init__(self, scaler: Any, svc: Any, rows: Matrix) -> None:
        self._centres = scaler is not None and scaler.with_mean
        self._scales = scaler is not None and scaler.with_std
        self._has_gamma = svc.kernel != "linear" and svc.gamma == "scale"
        self.is_needed = bool(self._centres or self._scales or self._has_gamma)
        # The caller may go on to perturb its own rows in place.
        self._matrix = rows.copy() if self.is_needed else rows
        mean, variance = _moments(rows)
        self._mean, self.deviations = mean, np.sqrt(variance)
        self._origin = mean if self._centres else np.zeros_like(mean)
        self._scale = scaler.scale_ if self._scales else np.ones_like(mean)
        if self._centres or self._scales:
            self._check_scaler(scaler, variance)
        if self._has_gamma:
            means = (mean - self._origin) / self._scale
            overall = np.mean(variance / self._scale**2) + np.var(means)
            if not np.isclose(overall * len(mean) * svc._gamma, 1, rtol=1e-5):
                raise ValueError("gamma='scale' was computed from other rows than X_train")

    def _check_scaler(self, scaler: Any, variance: Floats) -> None:
        # Single precision is good to about this share of a feature's size.
        slack = 1e-6 * (np.abs(self._mean) + np.sqrt(variance))
        fits = np.abs(scaler.mean_ - self._mean) <= slack
        if self._scales:
            fits &= np.abs(np.sqrt(scaler.var_) - np.sqrt(variance)) <= slack
        if not fits.all():
            raise ValueError(
                "the StandardScaler was fitted on other rows than X_train, or with weights; to "
                "hold it fixed, pass the SVC alone, with transformed rows"
            )
        # The scaler leaves a constant column as it is.
        if self._scales and (constant := np.flatnonzero(self._scale**2 > 2 * scaler.var_)).size:
            raise HypothesisError(
                f"column {constant[0]} of X_train is constant, so the StandardScaler would blow "
                "up any noise in it; drop that column, or pass the SVC alone, with scaled rows"
            )

    @cached_property
    def _rows(self) -> Floats:
        return dense(self._matrix)

    @cached_property
    def _statistics(self) -> list[Statistic]:
        """In the order that `fit` takes them."""
        count, statistics = self._matrix.shape[0], []
        if self._centres:
            statistics.append(Statistic(1 / count, None, 0))
        if self._scales:
            weights = (self._rows - self._mean) / (count * self._scale**2)
            statistics.append(Statistic(weights, self._origin, 0))
        if self._has_gamma:
            scaled = (self._rows - self._origin) / self._scale
            scaled -= scaled.mean()
            scaled /= self._scale * np.vdot(scaled, scaled)
            statistics.append(Statistic(scaled, self._origin, None))
        return statistics

    def push_forward(self, direction: Matrix) -> Matrix:
        """The direction that does to the SVM, with all else fixed, what this one does in `fit`."""
        for statistic in self._statistics:
            direction = dense(direction)
            change = (statistic.weights * direction).sum(statistic.axis)
            direction = direction - statistic.spans(self._rows) * change
        return direction

    def pull_back(self, by_rows: Floats, by_sample: Floats, sample: Matrix) -> None:
        """Turns the gradient `by_rows`, with all else fixed, into the one through `fit`."""
        for statistic in reversed(self._statistics):
            effect = (by_rows * statistic.spans(self._rows)).sum(statistic.axis)
            effect += (by_sample[None] * statistic.spans(dense(sample))).sum(statistic.axis)
            by_rows -= statistic.weights * effect


def _moments(rows: Matrix) -> tuple[Floats, Floats]:
    if not sparse.issparse(rows):
        return rows.mean(axis=0), rows.var(axis=0)
    from sklearn.utils.sparsefuncs import mean_variance_axis

    mean, variance = mean_variance_axis(rows, axis=0)
    return mean, variance
