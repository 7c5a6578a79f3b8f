"""Every kind of estimator against its own `predict`."""

from typing import Any

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, VarianceThreshold
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC, OneClassSVM
from support import blobs, check_against_predict, frozen, is_before

import svmcert


def mixed_columns(last: Any) -> ColumnTransformer:
    parts = [
        ("standard", StandardScaler(), [5, 0]),
        ("clipped", MinMaxScaler(clip=True), slice(1, 2)),
        ("dropped", "drop", [2]),
        ("none", RobustScaler(), []),
        ("last", last, [-3, 0]),
    ]
    return ColumnTransformer(parts, remainder="passthrough", transformer_weights={"clipped": 3})


DENSE = {
    "rbf": SVC(),
    "linear": SVC(kernel="linear", C=0.1),
    "poly": SVC(kernel="poly", degree=3, coef0=1, gamma="scale"),
    "sigmoid": SVC(kernel="sigmoid", gamma=0.002, coef0=-0.3, C=20),
    "nu": NuSVC(gamma="auto"),
    "break-ties": SVC(gamma=0.01, C=1000, break_ties=True),
    "linear-svc": LinearSVC(),
    "no-intercept": LinearSVC(fit_intercept=False),
    "crammer-singer": pipe(StandardScaler(), LinearSVC(multi_class="crammer_singer", C=0.05)),
    "one-class": pipe(StandardScaler(), OneClassSVM(nu=0.3)),
    "ovr": OneVsRestClassifier(SVC(C=10)),
    "ovr-linear": OneVsRestClassifier(LinearSVC()),
    "ovr-pipeline": OneVsRestClassifier(pipe(StandardScaler(), SVC())),
    "ovo": OneVsOneClassifier(SVC(C=10)),
    "ovo-linear": OneVsOneClassifier(LinearSVC()),
    "grid": GridSearchCV(pipe(StandardScaler(), SVC()), {"svc__C": [0.5, 2]}, cv=2),
    "standard": pipe(StandardScaler(), SVC()),
    "uncentred": pipe(StandardScaler(with_mean=False), SVC()),
    "unscaled": pipe(StandardScaler(with_std=False), SVC()),
    "in-place": pipe(StandardScaler(copy=False), SVC()),
    "min-max": pipe(MinMaxScaler((-1, 2)), SVC(kernel="poly", degree=2)),
    "min-max-clip": pipe(MinMaxScaler(clip=True), SVC()),
    "max-abs": pipe(MaxAbsScaler(**({} if is_before(1, 8) else {"clip": True})), LinearSVC()),
    "robust": pipe(RobustScaler(), NuSVC()),
    "pca": pipe(StandardScaler(), PCA(4), SVC()),
    "whitened": pipe(PCA(4, whiten=True), SVC(kernel="poly", degree=2, coef0=1)),
    "pca-linear": pipe(PCA(5), StandardScaler(), SelectKBest(k=3), LinearSVC()),
    "svd": pipe(TruncatedSVD(4, random_state=0), MinMaxScaler(), SVC()),
    "k-best": pipe(StandardScaler(), SelectKBest(k=3), SVC()),
    "selectors": pipe(VarianceThreshold(1), SelectFromModel(LinearSVC()), SVC()),
    "rfe": RFE(LinearSVC(), n_features_to_select=3),
    "nested": pipe("passthrough", pipe(None, RobustScaler()), pipe(MinMaxScaler(), SVC())),
    "columns": pipe(mixed_columns(pipe(MaxAbsScaler(), StandardScaler())), SVC()),
    "columns-pca": pipe(mixed_columns(PCA(1)), StandardScaler(), SVC()),
    "pca-columns": pipe(PCA(), ColumnTransformer([("s", RobustScaler(), [3, 1, 0])]), SVC()),
    "pandas-output": pipe(StandardScaler(), SelectKBest(k=4), SVC()).set_output(transform="pandas"),
}

SPARSE = {
    "rbf": SVC(),
    "linear-svc": pipe(MaxAbsScaler(), LinearSVC()),
    "one-class": pipe(StandardScaler(with_mean=False), OneClassSVM(nu=0.3)),
    "ovo": OneVsOneClassifier(SVC(kernel="poly", degree=2, coef0=1)),
    "svd": pipe(RobustScaler(with_centering=False), TruncatedSVD(4), StandardScaler(), SVC()),
    "columns": pipe(
        ColumnTransformer(
            [("s", MaxAbsScaler(), [1, 5])], remainder="passthrough", sparse_threshold=1
        ),
        SVC(),
    ),
}


def check(estimator: Any, classes: int, wrap: Any = np.array) -> None:
    X, y = blobs(160, classes)
    fitted = clone(estimator).fit(wrap(X), y)
    points = blobs(2000, classes, seed=1)[0]
    predicted = svmcert.verify(fitted, wrap(points), eps=0).predicted
    np.testing.assert_array_equal(predicted, fitted.predict(wrap(points)))
    check_against_predict(fitted, points[:100], 0.25, wrap)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", DENSE)
def test_dense(name: str, classes: int) -> None:
    check(DENSE[name], classes)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", SPARSE)
def test_sparse(name: str, classes: int) -> None:
    check(SPARSE[name], classes, sparse.csr_array)


@pytest.mark.parametrize("name", ["standard", "min-max-clip", "whitened", "linear-svc", "svd"])
def test_fitted_on_float32(name: str) -> None:
    X, y = blobs(160, 3)
    fitted = clone(DENSE[name]).fit(X.astype(np.float32), y)
    check_against_predict(fitted, blobs(200, 3, seed=1)[0], 0.25)


def test_frozen_parts() -> None:
    X, y = blobs(160, 3)
    fitted = pipe(frozen(StandardScaler().fit(X)), SVC()).fit(X, y)
    check_against_predict(frozen(fitted), X, 0.25)
