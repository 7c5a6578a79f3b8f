"""Projections and curves, against `transform` and `predict`."""

import warnings
from typing import Any

import numpy as np
import pytest
from scipy import sparse
from sklearn import cross_decomposition, decomposition, random_projection
from sklearn.base import clone
from sklearn.cluster import FeatureAgglomeration
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, PowerTransformer
from sklearn.svm import SVC, SVR
from support import blobs, check_against_predict

import svmcert

TRAINING, LABELS = blobs(150, 3)
TRAINING, X = np.abs(TRAINING) + 1, np.abs(blobs(40, 3, seed=1)[0]) + 1
STEPS = [
    decomposition.IncrementalPCA(4, whiten=True),
    decomposition.FastICA(4, random_state=0),
    decomposition.FactorAnalysis(2),
    decomposition.FactorAnalysis(2, rotation="varimax"),
    random_projection.GaussianRandomProjection(4, random_state=0),
    random_projection.SparseRandomProjection(4, random_state=0),
    FeatureAgglomeration(3),
    LinearDiscriminantAnalysis(),
    LinearDiscriminantAnalysis(solver="eigen", n_components=1),
    NeighborhoodComponentsAnalysis(3, max_iter=3, random_state=0),
    cross_decomposition.PLSRegression(2),
    cross_decomposition.PLSCanonical(2),
    cross_decomposition.CCA(2),
    cross_decomposition.PLSSVD(2),
    FunctionTransformer(np.log),
    FunctionTransformer(np.log1p),
    FunctionTransformer(np.sqrt),
    PowerTransformer(),
    PowerTransformer("box-cox", standardize=False),
]


def behind(step: Any, svm: Any, rows: Any = TRAINING) -> Any:
    """The step is fitted apart, since PLS gives a pipeline its targets' scores too."""
    is_pls = type(step).__module__.startswith(cross_decomposition.__name__)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        step = clone(step).fit(rows, np.eye(3)[LABELS] if is_pls else LABELS)
    return pipe(step, svm.fit(step.transform(rows), LABELS))


@pytest.mark.parametrize("step", STEPS, ids=str)
def test_verdicts(step: Any, tmp_path: Any) -> None:
    estimator = behind(step, SVC())
    check_against_predict(estimator, X, 0.2)
    svmcert.export(estimator, tmp_path / "model")


@pytest.mark.parametrize("step", STEPS, ids=str)
@pytest.mark.parametrize("fitted", [np.float64, np.float32])
@pytest.mark.parametrize("given", [np.float64, np.float32])
def test_rounding_is_covered(step: Any, fitted: Any, given: Any) -> None:
    estimator, rows = behind(step, SVR(), TRAINING.astype(fitted)), X.astype(given)
    # A range gives up a small share of its tolerance, which must not hide a missing error term.
    report = svmcert.bounds(estimator, rows, eps=0, tolerance=1e-8 if given == np.float64 else 1e-2)
    outputs = estimator.predict(rows)
    assert ((report.lower[:, 0] <= outputs) & (outputs <= report.upper[:, 0])).all()
    assert (report.upper - report.lower).max() < (1e-6 if given == np.float64 else 0.5)


@pytest.mark.parametrize(
    "step",
    [random_projection.SparseRandomProjection(4, random_state=0), FunctionTransformer(np.log1p)],
    ids=str,
)
def test_sparse_input(step: Any) -> None:
    estimator = pipe(step, MaxAbsScaler(), SVC()).fit(sparse.csr_array(TRAINING), LABELS)
    check_against_predict(estimator, X, 0.2, sparse.csr_array)


def test_a_counterexample_stays_in_the_domain_of_a_root() -> None:
    estimator = behind(FunctionTransformer(np.sqrt), SVC())
    report = svmcert.verify(estimator, X, eps=3)
    refuted = report.verdicts[:, 0] == "vulnerable"
    assert refuted.any()
    assert (estimator.predict(report.counterexamples()) != report.predicted[refuted]).all()


def test_a_projection_that_solves_a_system_is_refused() -> None:
    with pytest.raises(svmcert.UnsupportedError, match="SparsePCA"):
        svmcert.verify(behind(decomposition.SparsePCA(2, max_iter=2), SVC()), X, eps=0)
