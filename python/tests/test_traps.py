"""Places where scikit-learn does something other than its attributes suggest."""

import subprocess
import warnings
from typing import Any

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC, OneClassSVM
from support import blobs, check_against_predict

import svmcert

X, y = blobs(160, 4)
POINTS = blobs(3000, 4, seed=1)[0]
LINEAR = SVC(kernel="linear")


def predicted(estimator: Any, points: Any) -> Any:
    labels = svmcert.verify(estimator, points, eps=0).predicted
    np.testing.assert_array_equal(labels, estimator.predict(points))
    return labels


def with_small_integers(estimator: Any, classes: int) -> Any:
    """A fitted linear estimator whose scores on a grid are exact, and often zero or equal."""
    random = np.random.default_rng(classes)
    fitted = clone(estimator).fit(random.integers(-2, 3, (40, 3)), np.arange(40) % classes)
    for svm in getattr(fitted, "estimators_", [fitted]):
        if isinstance(svm, LinearSVC):
            svm.coef_ = random.integers(-1, 2, svm.coef_.shape).astype(float)
            svm.intercept_ = np.zeros_like(svm.intercept_)
        else:
            svm._dual_coef_ = random.integers(-1, 2, svm._dual_coef_.shape) * (
                random.random(svm._dual_coef_.shape) < 0.2
            ).astype(float)
            svm._intercept_ = np.zeros_like(svm._intercept_)
    return fitted


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize(
    "estimator",
    [
        LINEAR,
        SVC(kernel="linear", break_ties=True),
        LinearSVC(),
        OneClassSVM(kernel="linear"),
        OneVsRestClassifier(LINEAR),
        OneVsRestClassifier(LinearSVC()),
        OneVsOneClassifier(LINEAR),
        OneVsOneClassifier(LinearSVC()),
    ],
    ids=str,
)
def test_zero_scores_and_exact_ties(estimator: Any, classes: int) -> None:
    fitted = with_small_integers(estimator, classes)
    grid = np.mgrid[-5:6, -5:6, -5:6].reshape(3, -1).T.astype(float)
    assert len(set(predicted(fitted, grid))) > 1
    # Every score is zero at the origin, so no region around it is robust.
    assert svmcert.verify(fitted, [[0, 0, 0]], eps=1e-9).verdicts[0, 0] != "robust"


@pytest.mark.parametrize(
    "estimator", [SVC(), LinearSVC(), pipe(PCA(), SVC()), OneVsRestClassifier(SVC())], ids=str
)
def test_ties_that_only_rounding_decides(estimator: Any) -> None:
    fitted = clone(estimator).fit(0.7 * np.eye(3), [0, 1, 2])
    grid = np.mgrid[-5:6, -5:6, -5:6].reshape(3, -1).T / 10
    labels = fitted.predict(grid)
    report = svmcert.verify(fitted, grid, labels, eps=[0.01, 0.02])
    np.testing.assert_array_equal(report.predicted, labels)
    assert report.summary["classifiers"][0]["correct"] == len(grid)
    # The classes are symmetric, so a sample whose two largest features are equal is tied.
    ordered, tasks = np.sort(grid), report.to_frame().query("eps == 0.01")
    is_tied = ordered[:, 1] == ordered[:, 2]
    assert "robust" not in set(tasks.verdict[is_tied]) and "robust" in set(tasks.verdict)
    assert set(tasks.reason[is_tied & (tasks.verdict == "unknown")]) == {"rounding"}
    for sample in np.flatnonzero(tasks.verdict == "vulnerable"):
        assert fitted.predict([report.counterexample(int(sample), 0.01)]) != labels[sample]


def test_break_ties_changes_labels() -> None:
    plain, breaking = (SVC(gamma=0.01, C=1000, break_ties=on).fit(X, y) for on in [False, True])
    tied = predicted(plain, POINTS) != predicted(breaking, POINTS)
    assert tied.sum() > 5
    for estimator in [plain, breaking]:
        check_against_predict(estimator, np.vstack([POINTS[tied], POINTS[:20]]), 0.02)


def test_gamma_is_the_fitted_one() -> None:
    predicted(SVC(gamma="scale").fit(X, y).set_params(gamma=100.0), POINTS)


def test_probability_leaves_predict_alone() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        svc = SVC(probability=True, random_state=0).fit(X, y)
        assert (predicted(svc, POINTS) != svc.predict_proba(POINTS).argmax(axis=1)).any()
        report = svmcert.verify(GridSearchCV(pipe(svc), {}, cv=2).fit(X, y), X, eps=0)
    assert report.summary["decision"] == "predict" and "Decision: predict." in str(report)
    assert "Decision" not in str(svmcert.verify(SVC().fit(X, y), X, eps=0))


def test_sparsified_coefficients() -> None:
    predicted(LinearSVC().fit(X, y).sparsify(), POINTS)


def test_robust_scaler_does_not_centre_sparse_input() -> None:
    fitted = pipe(RobustScaler(), LinearSVC()).fit(X, y)
    assert (predicted(fitted, POINTS) != predicted(fitted, sparse.csr_array(POINTS))).any()


def test_sparse_input_is_multiplied_by_a_reciprocal() -> None:
    fitted = pipe(MaxAbsScaler(), LinearSVC()).fit([[49.0], [-49.0]], [1, 0])
    fitted[-1].coef_, fitted[-1].intercept_ = np.array([[-1.0]]), np.array([1.0])
    assert predicted(fitted, np.array([[49.0]])) != predicted(fitted, sparse.csr_array([[49.0]]))


def test_whitening_a_component_with_no_variance() -> None:
    flat = np.c_[X[:, :2], np.zeros(len(X))]
    predicted(pipe(PCA(whiten=True), SVC()).fit(flat, y), flat)


def test_eps_is_in_the_units_before_the_pipeline() -> None:
    fitted = pipe(StandardScaler(), LINEAR).fit([[1000.0], [3000.0]], ["low", "high"])
    report = svmcert.verify(fitted, [[1500.0]], eps=[499, 501])
    assert report.verdicts.tolist() == [["robust", "vulnerable"]]
    assert 2000 < report.counterexample(0, 501)[0] <= 2001


def test_a_box_behind_pca_is_not_widened_to_a_box() -> None:
    fitted = pipe(PCA(4, whiten=True), LinearSVC()).fit(X, y == 0)
    pca, svc = fitted
    weights = svc.coef_[0] @ (pca.components_ / np.sqrt(pca.explained_variance_)[:, None])
    exact = np.abs(fitted.decision_function(X)) / np.abs(weights).sum()
    report = svmcert.radius(fitted, X, max_eps=20, tolerance=0.001)
    assert (report.largest_proved <= exact).all() and (exact <= report.smallest_refuted).all()
    np.testing.assert_allclose(report.smallest_refuted - report.largest_proved, 0.001, rtol=1e-6)


class Flipped(SVC):  # type: ignore[misc]
    def predict(self, X: Any) -> Any:
        return 3 - super().predict(X)


class Doubled(SelectKBest):  # type: ignore[misc]
    def transform(self, X: Any) -> Any:
        return 2 * super().transform(X)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (CalibratedClassifierCV(SVC(), cv=2), "CalibratedClassifierCV"),
        (GridSearchCV(SVC(), {"C": [1]}, cv=2, refit=False), "refit=False"),
        (SVC(kernel=lambda a, b: a @ b.T), "custom"),
        (SVC(break_ties=True, decision_function_shape="ovo"), "break_ties"),
        (KernelRidge(kernel="laplacian"), "laplacian"),
        (Flipped(), "Flipped"),
        (pipe(Doubled(k=2), SVC()), "Doubled"),
        (pipe(Normalizer("l1"), SVC()), "Normalizer"),
        (pipe(FunctionTransformer(np.abs), SVC()), "FunctionTransformer"),
        (pipe(PCA(), PCA(), SVC()), "second projection"),
        (pipe(PCA(), MinMaxScaler(clip=True), SVC()), "clips after"),
        (pipe(StandardScaler(), "passthrough"), "does not end in an SVM"),
        (OneVsOneClassifier(pipe(StandardScaler(), SVC())), "transform samples differently"),
        (OneVsRestClassifier(OneClassSVM()), "binary SVMs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused_by_name(estimator: Any, message: str) -> None:
    with pytest.raises(svmcert.UnsupportedError, match=message):
        svmcert.verify(clone(estimator).fit(X, y), X, eps=0)


def test_refused_for_how_it_was_fitted() -> None:
    for fitted, message in [
        (SVC().fit(X, y, sample_weight=y != 1), "zero weight"),
        (SVC(kernel="precomputed").fit(X @ X.T, y), "precomputed"),
        (OneVsRestClassifier(SVC()).fit(X, np.c_[y == 0, y < 2]), "multilabel"),
    ]:
        with pytest.raises(svmcert.UnsupportedError, match=message):
            svmcert.verify(fitted, X, eps=0)
    with pytest.raises(NotFittedError):
        svmcert.verify(pipe(StandardScaler(), SVC()), X, eps=0)


def test_an_import_that_disagrees_with_predict_is_an_error(tmp_path: Any) -> None:
    svc = SVC().fit(X, y)
    svc.predict = lambda points: np.zeros(len(points), dtype=int)
    with pytest.raises(svmcert.MismatchError, match="disagrees"):
        svmcert.verify(svc, X, eps=0)
    with pytest.raises(svmcert.MismatchError, match="disagrees"):
        svmcert.export(svc, tmp_path / "svc.model")
    assert not list(tmp_path.iterdir())


def test_an_export_breaks_an_exact_tie_as_this_scikit_learn_does(cli: str, tmp_path: Any) -> None:
    estimator = OneVsRestClassifier(LinearSVC(fit_intercept=False)).fit(X, y)
    origin = np.zeros((1, X.shape[1]))
    svmcert.export(estimator, tmp_path / "model")
    np.save(tmp_path / "X.npy", origin)
    printed = subprocess.check_output([cli, "predict", "model", "--data", "X.npy"], cwd=tmp_path)
    assert int(printed) == estimator.predict(origin)[0]
