"""float32 samples, on which scikit-learn's transformers compute in float32."""

from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC
from support import blobs

import svmcert

X, y = blobs(200, 2)
# Neighbouring float32 numbers are 6e-5 apart here, so scaling loses most digits.
SHIFTED = (X / 1000 + 1000).astype(np.float32)


def by_column() -> Any:
    parts = [("a", StandardScaler(), [0, 1]), ("b", MinMaxScaler((0.1, 0.7), clip=True), [2, 3, 4])]
    return ColumnTransformer(parts, transformer_weights={"a": 0.3})


@pytest.mark.parametrize("fitted_on", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("steps", "wrap"),
    [
        ([], np.asarray),
        ([StandardScaler()], np.asarray),
        ([MinMaxScaler()], pd.DataFrame),
        ([MaxAbsScaler(), RobustScaler()], np.asarray),
        ([StandardScaler(with_mean=False)], sparse.csr_array),
        ([by_column()], np.asarray),
        ([MinMaxScaler(), PCA(4, whiten=True)], np.asarray),
        ([StandardScaler(), TruncatedSVD(3, random_state=0), StandardScaler()], np.asarray),
    ],
    ids=str,
)
def test_verdicts_are_about_predict_on_float32(steps: list[Any], wrap: Any, fitted_on: Any) -> None:
    fitted = clone(pipe(*steps, SVC())).fit(wrap(SHIFTED.astype(fitted_on)), y)

    def predict(points: Any) -> Any:
        return fitted.predict(wrap(points.astype(np.float32)))

    eps = 3.4e-4
    report = svmcert.verify(fitted, wrap(SHIFTED), eps=[0, eps], budget=0.05)
    np.testing.assert_array_equal(report.predicted, predict(SHIFTED))
    assert (report.verdicts[:, 0] == "robust").mean() > 0.95

    refuted = np.flatnonzero(report.verdicts[:, 1] == "vulnerable")
    points = np.array([report.counterexample(int(sample)) for sample in refuted])
    assert len(refuted) > 5 and points.dtype == np.float32
    assert (predict(points) != report.predicted[refuted]).all()
    distances = np.abs(points - SHIFTED[refuted].astype(float)).max(axis=1)
    assert distances.max() <= eps + 2**-15 and (distances <= eps).any()

    robust = report.verdicts[:, 1] == "robust"
    corners = np.array(np.meshgrid(*[[-eps, eps]] * 6)).reshape(6, -1).T
    attacks = predict((SHIFTED[robust][:, None] + corners).reshape(-1, 6))
    assert robust.any() and (attacks == np.repeat(report.predicted[robust], 64)).all()


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), MaxAbsScaler()], ids=str)
def test_a_boundary_between_the_float32_and_the_float64_result(scaler: Any) -> None:
    fitted = pipe(scaler, LinearSVC()).fit(X[:, :1] + 1000, y)
    for sample in (X[:20, None, :1] + 1000).astype(np.float32):
        results = [float(scaler.transform(sample.astype(kind))[0, 0]) for kind in "fd"]
        fitted[-1].coef_, fitted[-1].intercept_ = np.ones((1, 1)), -np.mean(results, keepdims=True)
        for given in [sample, sample.astype(float)]:
            report = svmcert.verify(fitted, given, eps=0)
            assert (report.predicted, report.verdicts) == (fitted.predict(given), "robust")
        assert fitted.predict(sample) != fitted.predict(sample.astype(float))


def test_precisions_that_cannot_be_described_are_refused() -> None:
    mixed = pd.DataFrame(X, columns=list("abcdef")).astype({"a": "float32", "b": "float32"})
    by_parts, at_once = (pipe(step, SVC()).fit(mixed, y) for step in [by_column(), MinMaxScaler()])
    with pytest.raises(svmcert.UnsupportedError, match="only some columns"):
        svmcert.verify(by_parts, mixed, eps=0.1)
    # A lone scaler widens the whole frame.
    assert svmcert.verify(at_once, mixed, eps=50).counterexample(0).dtype == np.float64
    with pytest.raises(svmcert.UnsupportedError, match="float16"):
        svmcert.verify(at_once, mixed.astype("float16"), eps=0.1)
    unused = mixed.astype("float32").assign(f=np.arange(len(X)), note="text")
    assert svmcert.verify(by_parts, unused, eps=50).counterexample(0).dtype == np.float32


def test_exact_arithmetic_leaves_out_the_rounding() -> None:
    fitted = pipe(MinMaxScaler(), SVC()).fit(SHIFTED, y)
    exact = svmcert.verify(fitted, SHIFTED, eps=0, arithmetic="exact")
    np.testing.assert_array_equal(exact.predicted, fitted.predict(SHIFTED.astype(float)))
    assert exact.summary["arithmetic"] == "exact" and "Arithmetic: exact" in str(exact)
    with pytest.raises(ValueError, match="runtime or exact"):
        svmcert.verify(fitted, SHIFTED, eps=0, arithmetic="fast")  # type: ignore[arg-type]
