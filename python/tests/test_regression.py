"""Regressors and scores, with scikit-learn's `predict` and `decision_function` as the oracle."""

import itertools
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline as pipe
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVR, OneClassSVM

import svmcert

EPS = [0.3, 0.02]
GRID = np.array(list(itertools.product(np.linspace(-1, 1, 9), repeat=3))) * (1 - 1e-12)


def draw(count: int, seed: int) -> tuple[Any, Any]:
    X = np.random.default_rng(seed).normal(size=(count, 3)) * [1, 3, 0.5] + [0, 1, -1]
    return X, 100 + 8 * np.sin(X[:, 0]) + X[:, 1] * X[:, 2]


TRAINING, (X, y) = draw(80, 0), draw(12, 1)


def behind(scaler: Any, regressor: Any = None) -> Any:
    return TransformedTargetRegressor(regressor or SVR(C=3), transformer=scaler)


REGRESSORS = {
    "svr": SVR(C=10),
    "nu-svr": NuSVR(kernel="poly", coef0=1),
    "sigmoid": SVR(kernel="sigmoid", gamma=0.05),
    "linear": pipe(pre.StandardScaler(), LinearSVR(C=10, random_state=0)),
    "no intercept": LinearSVR(fit_intercept=False, random_state=0, max_iter=100_000),
    "pca": pipe(pre.MinMaxScaler(), PCA(2), SVR(C=10)),
    "search": GridSearchCV(SVR(), {"C": [1, 10]}, cv=2),
    "ridge": KernelRidge(kernel="rbf", alpha=0.1),
    "ridge, linear": KernelRidge(),
    "ridge, polynomial": KernelRidge(kernel="polynomial", degree=2.0, gamma=0.5),
    "ridge, sigmoid": pipe(PCA(), KernelRidge(kernel="sigmoid", gamma=0.02, coef0=0)),
    "standard targets": behind(pre.StandardScaler(), pipe(pre.StandardScaler(), SVR(C=3))),
    "min-max targets": pipe(pre.RobustScaler(), behind(pre.MinMaxScaler((-1, 2)))),
    "nested targets": behind(pre.MaxAbsScaler(), behind(pre.RobustScaler())),
    "chained targets": behind(pipe(pre.StandardScaler(with_std=False), pre.MaxAbsScaler())),
    "plain targets": behind(None),
}


def check_ranges(estimator: Any, output: Any, points: Any) -> svmcert.BoundsReport:
    """No point of a grid is outside a range, and each end is attained at its stored point."""
    found = svmcert.bounds(estimator, points, eps=EPS)
    np.testing.assert_allclose(found.predicted, output(points), rtol=1e-9, atol=1e-9)
    assert (found.reason == "").all()
    slack = 0.01 * (found.greatest - found.least)
    assert (found.least - found.lower <= slack).all()
    assert (found.upper - found.greatest <= slack).all()
    for row, (column, eps) in itertools.product(range(len(points)), enumerate(EPS)):
        ends = np.array(found.extremes(row, eps))
        assert np.abs(ends - points[row]).max() <= eps + 4 * np.spacing(np.abs(points).max())
        outputs = output(np.vstack([ends, points[row] + eps * GRID]).astype(points.dtype))
        attained = [found.least[row, column], found.greatest[row, column]]
        np.testing.assert_allclose(outputs[:2], attained, rtol=1e-9, atol=1e-9)
        assert found.lower[row, column] <= outputs.min()
        assert outputs.max() <= found.upper[row, column]
    return found


@pytest.mark.parametrize("name", REGRESSORS)
def test_ranges_and_verdicts_hold(name: str, cli: str, tmp_path: Path) -> None:
    estimator = clone(REGRESSORS[name]).fit(*TRAINING)
    found = check_ranges(estimator, estimator.predict, X)
    predicted = found.predicted[:, None]

    within = 0.9 * np.median(found.greatest[:, 0] - found.predicted)
    targets = found.predicted + within * np.linspace(-1.2, 1.2, len(X))
    report = svmcert.verify(estimator, X, targets, eps=EPS, within=within)
    certified = (report.to_frame().certified == "yes").to_numpy().reshape(len(X), -1)
    for holds, centre in [(report.verdicts == "robust", predicted), (certified, targets[:, None])]:
        assert holds[np.maximum(found.upper - centre, centre - found.lower) < within].all()
        assert not holds[np.maximum(found.greatest - centre, centre - found.least) > within].any()
        assert holds.any() and not holds.all()
    for row in np.flatnonzero(report.verdicts[:, 0] == "vulnerable"):
        outputs = estimator.predict(np.array([X[row], report.counterexample(row)]))
        assert abs(outputs[1] - outputs[0]) > within

    svmcert.export(estimator, tmp_path / "model")
    np.save(tmp_path / "X.npy", X)
    command = [cli, "predict", tmp_path / "model", "--data", tmp_path / "X.npy"]
    printed = subprocess.check_output(command, text=True)
    np.testing.assert_array_equal(np.array(printed.split(), dtype=float), found.predicted)


def test_float32_and_sparse_samples() -> None:
    estimator = clone(REGRESSORS["standard targets"]).fit(*TRAINING)
    check_ranges(estimator, estimator.predict, X.astype(np.float32))
    for kind in ["svr", "ridge"]:
        estimator = clone(REGRESSORS[kind]).fit(sparse.csr_array(TRAINING[0]), TRAINING[1])
        found = svmcert.bounds(estimator, sparse.csr_array(X), eps=0.1)
        np.testing.assert_allclose(found.predicted, estimator.predict(X))


def test_kernel_ridge_far_from_the_origin_rounds_more_and_stays_in_range() -> None:
    estimator = KernelRidge(kernel="rbf", alpha=0.1).fit(TRAINING[0] + 1e5, TRAINING[1])
    found, outputs = svmcert.bounds(estimator, X + 1e5, eps=0), estimator.predict(X + 1e5)
    assert np.abs(outputs - found.predicted).max() > 1e-7
    assert (found.lower[:, 0] <= outputs).all() and (outputs <= found.upper[:, 0]).all()


@pytest.mark.parametrize(
    "estimator", [SVC(), LinearSVC(), pipe(pre.StandardScaler(), OneClassSVM())]
)
def test_a_two_class_score_is_decision_function(estimator: Any, cli: str, tmp_path: Path) -> None:
    estimator.fit(TRAINING[0], np.where(TRAINING[1] > 100, "high", "low"))
    found = check_ranges(estimator, estimator.decision_function, X)
    report = svmcert.radius(estimator, X, max_eps=EPS[0], threshold=0.5)
    crosses = (found.least[:, 0] < 0.5) & (found.greatest[:, 0] > 0.5)
    assert crosses.any() and (report.smallest_refuted[crosses] <= EPS[0]).all()
    assert (
        report.largest_proved[(found.lower > 0.5)[:, 0] | (found.upper < 0.5)[:, 0]] == EPS[0]
    ).all()

    svmcert.export(estimator, tmp_path / "model")
    np.save(tmp_path / "X.npy", X)
    options = ["--data", "X.npy", "--eps", "0.1", "--threshold", "0.5", "--out", "run"]
    subprocess.run([cli, "verify", "model", *options], cwd=tmp_path, check=True)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "run/results.csv").predicted, found.predicted)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_threshold_is_never_taken_for_a_probability(cli: str, tmp_path: Path) -> None:
    estimator = SVC(probability=True).fit(TRAINING[0], TRAINING[1] > 100)
    with pytest.raises(ValueError, match='decision="score"'):
        svmcert.verify(estimator, X, eps=0.1, threshold=0.8)
    report = svmcert.verify(estimator, X, y > 100, eps=0, threshold=0.8, decision="score")
    is_right = (estimator.decision_function(X) > 0.8) == (y > 100)
    assert report.summary["classifiers"][0]["rows"][0]["certified"] == is_right.sum()

    svmcert.export(estimator, tmp_path / "model")
    np.save(tmp_path / "X.npy", X)
    command = [cli, "verify", "model", "--data", "X.npy", "--eps", "0.1", "--threshold", "0.8"]
    assert (
        "--decision score"
        in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
    )


def test_a_frame_has_the_columns_of_the_file(tmp_path: Path) -> None:
    frame = pd.DataFrame(X, columns=list("abc"), index=range(100, 112))
    found = svmcert.bounds(SVR().fit(frame, y), frame, eps=EPS[::-1], tolerance=0.05, out=tmp_path)
    written = pd.read_csv(tmp_path / "bounds.csv").drop(columns="model")
    table = found.to_frame()
    assert list(table.columns) == list(written.columns)
    np.testing.assert_allclose(table.drop(columns="reason"), written.drop(columns="reason"))
    assert all(list(point.index) == list("abc") for point in found.extremes(label=101) or [None])
    assert len(found.plot().collections) == 2


def test_mistakes_are_named() -> None:
    svr = SVR().fit(X, y)
    with pytest.raises(ValueError, match=r"within=D.*threshold=T"):
        svmcert.verify(svr, X, eps=0.1)
    with pytest.raises(TypeError, match="not both"):
        svmcert.verify(svr, X, eps=0.1, within=1, threshold=1)
    with pytest.raises(ValueError, match="above 0"):
        svmcert.radius(svr, X, max_eps=0.1, within="-5%")
    with pytest.raises(ValueError, match="nan in row 0"):
        svmcert.verify(svr, X, y * np.nan, eps=0.1, within=1)
    with pytest.raises(ValueError, match="no single score"):
        svmcert.bounds(SVC().fit(X, np.arange(len(X)) % 3), X, eps=0.1)
    for estimator, targets, cause in [
        (
            TransformedTargetRegressor(SVR(), func=np.log, inverse_func=np.exp),
            y,
            "FunctionTransformer",
        ),
        (behind(pre.PowerTransformer()), y, "PowerTransformer"),
        (KernelRidge(), np.c_[y, y], "several targets"),
    ]:
        with pytest.raises(svmcert.UnsupportedError, match=cause):
            svmcert.bounds(estimator.fit(X, targets), X, eps=0.1)
    original = svr.predict
    svr.predict = lambda points: original(points) + 1e-6
    with pytest.raises(svmcert.MismatchError):
        svmcert.bounds(svr, X, eps=0.1)
