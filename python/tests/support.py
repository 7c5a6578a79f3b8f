"""Data sets, and the checks that use scikit-learn as the oracle."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import svmcert
from svmcert._kinds import is_before

FEATURES = 6
# Features of very different sizes, so that a radius in the wrong units would show.
UNITS = np.array([1.0, 3.0, 0.5, 2.0, 1.0, 8.0])


def needs(major: int, minor: int) -> None:
    if is_before(major, minor):
        pytest.skip(f"needs scikit-learn {major}.{minor}")


def frozen(estimator: Any) -> Any:
    needs(1, 6)
    from sklearn.frozen import FrozenEstimator

    return FrozenEstimator(estimator)


def blobs(count: int, classes: int, seed: int = 0) -> tuple[Any, Any]:
    """Classes that overlap enough for votes to tie."""
    centres = np.random.default_rng(classes).normal(size=(classes, FEATURES))
    random = np.random.default_rng(seed)
    y = np.arange(count) % classes
    return (centres[y] + 1.2 * random.normal(size=(count, FEATURES)) + 1) * UNITS, y


def check_against_predict(
    estimator: Any, X: Any, eps: float, wrap: Callable[[Any], Any] = np.asarray
) -> svmcert.Report:
    """Replays every counterexample, and attacks every robust sample, through `predict`."""

    def predict(points: Any) -> Any:
        return estimator.predict(wrap(points))

    report = svmcert.verify(estimator, wrap(X), eps=eps, budget=0.02)
    labels, verdicts = predict(X), report.verdicts[:, 0]
    np.testing.assert_array_equal(report.predicted, labels)

    refuted = np.flatnonzero(verdicts == "vulnerable")
    points = np.array([report.counterexample(int(sample), eps) for sample in refuted])
    assert len(refuted) > 0
    assert np.abs(points - X[refuted]).max() <= eps * (1 + 1e-12)
    assert (predict(points) != labels[refuted]).all()

    robust = verdicts == "robust"
    assert robust.any()
    random = np.random.default_rng(1)
    corners = np.array(np.meshgrid(*[[-1.0, 1.0]] * X.shape[1])).reshape(X.shape[1], -1).T
    moves = np.vstack([corners, random.uniform(-1, 1, (16, X.shape[1]))]) * eps * (1 - 1e-12)
    attacks = (X[robust][:, None] + moves).reshape(-1, X.shape[1])
    np.testing.assert_array_equal(predict(attacks), np.repeat(labels[robust], len(moves)))
    return report
