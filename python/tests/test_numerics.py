"""Verdicts do not depend on the data's units or origin."""

import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import svmcert

X, y = load_iris(return_X_y=True)


def verdicts(model, points, eps):
    return svmcert.verify(model.fit(points, y), points, eps=eps).verdicts.ravel().tolist()


@pytest.mark.parametrize("unit", [2.0**-60, 2.0**-17, 2.0**60])
def test_pca_gives_the_same_verdicts_in_every_unit(unit):
    expected = verdicts(make_pipeline(PCA(2), SVC()), X, 0.1)
    assert set(expected) == {"robust", "vulnerable"}
    assert verdicts(make_pipeline(PCA(2), SVC()), X * unit, 0.1 * unit) == expected


@pytest.mark.parametrize("model", [SVC(), make_pipeline(PCA(2, svd_solver="full"), SVC())])
@pytest.mark.parametrize("eps", [0.01, 0.2])
def test_rbf_gives_the_same_verdicts_far_from_the_origin(model, eps):
    expected = verdicts(model, X, eps)
    assert set(expected) == {"robust", "vulnerable"}
    assert verdicts(model, X + 1e6, eps) == expected


def test_rbf_settles_clusters_that_are_far_apart():
    apart = X + 1e7 * (y[:, None] == 0)
    assert set(verdicts(SVC(gamma=0.5), apart, 0.1)) == {"robust", "vulnerable"}
