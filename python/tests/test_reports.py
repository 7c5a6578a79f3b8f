"""Reports and calls as they are used in notebooks, searches and other processes."""

import pickle
import pydoc
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from support import blobs

import svmcert

X, y = blobs(60, 3)
MODEL = pipe(StandardScaler(), SVC()).fit(X, y)
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(kind=["u", "v", np.nan] * 20)
ENCODER = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
TABLE = pipe(ENCODER, SVC()).fit(FRAME, X[:, 0] > 1)


def test_percentages_follow_the_order_of_eps() -> None:
    report = svmcert.verify(MODEL, X, y, eps=[0.4, 0, 0.1])
    is_robust, is_correct = report.verdicts == "robust", (MODEL.predict(X) == y)[:, None]
    np.testing.assert_allclose(report.provable_robustness, 100 * is_robust.mean(axis=0))
    np.testing.assert_allclose(report.certified_accuracy, 100 * (is_robust & is_correct).mean(0))
    assert svmcert.verify(MODEL, X, eps=0.1).certified_accuracy is None


def test_a_scorer_in_a_search() -> None:
    scores = cross_val_score(MODEL, X, y, cv=2, scoring=svmcert.scorer(eps=0))
    np.testing.assert_allclose(scores, cross_val_score(MODEL, X, y, cv=2))
    search = GridSearchCV(MODEL, {"svc__gamma": [50, 0.1]}, cv=2, scoring=svmcert.scorer(eps=0.2))
    search = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert search.best_params_ == {"svc__gamma": 0.1}
    assert search.score(X, y) == svmcert.verify(search, X, y, eps=0.2).certified_accuracy[0] / 100
    with pytest.raises(ValueError, match="one eps"):
        svmcert.scorer(eps=[0.1, 0.2])
    with pytest.raises(TypeError, match="epsilon"):
        svmcert.scorer(eps=0.1, epsilon=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: svmcert.verify(MODEL, X, y, eps=[0.1, 0.4]),
        lambda: svmcert.verify(MODEL, X.astype(np.float32), y, eps=0.4),
        lambda: svmcert.verify(TABLE, FRAME, vary={"kind": "any", "a": 0.5}),
        lambda: svmcert.radius(MODEL, X, max_eps=0.5),
    ],
)
def test_a_pickled_report_keeps_everything(call: Any) -> None:
    report = call()
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(report))))
    assert repr(copy) == repr(report) and copy.summary == report.summary
    assert copy.to_frame().equals(report.to_frame())
    assert len(report.counterexamples()) > 0
    for eps in [0.1, np.inf]:
        assert pd.DataFrame(copy.counterexamples(eps)).equals(
            pd.DataFrame(report.counterexamples(eps))
        )
    assert [copy.changes(row) for row in range(60)] == [report.changes(row) for row in range(60)]


def test_pickled_bounds_keep_their_points() -> None:
    report = svmcert.bounds(SVR().fit(X, y), X[:5], eps=[0.2, 0.1])
    copy = pickle.loads(pickle.dumps(report))
    np.testing.assert_array_equal(copy.upper, report.upper)
    np.testing.assert_array_equal(copy.extremes(3, 0.1), report.extremes(3, 0.1))


def test_a_notebook_gets_text_as_text() -> None:
    page = svmcert.verify(MODEL, X, y, eps=0.1, name="<script>a & b")._repr_html_()
    assert "&lt;script&gt;a &amp; b" in page and page.count("<") == 2


@pytest.mark.parametrize("function", ["verify", "radius", "bounds", "scorer"])
def test_help_lists_every_option(function: str) -> None:
    lines = [line.strip() for line in pydoc.render_doc(getattr(svmcert, function)).splitlines()]
    assert svmcert.Options.__optional_keys__ <= {*lines}
    assert {*svmcert.__all__} <= {*dir(svmcert)}


def test_images_keep_their_shape() -> None:
    radii = np.array([[1, 0, 1], [2, 1, 0]])
    flat = svmcert.verify(MODEL, X, eps=0.4, feature_radii=radii.ravel())
    shaped = svmcert.verify(MODEL, X.reshape(-1, 2, 3), eps=0.4, feature_radii=radii)
    np.testing.assert_array_equal(shaped.verdicts, flat.verdicts)
    row = int(np.argmax(flat.verdicts == "vulnerable"))
    np.testing.assert_array_equal(
        shaped.counterexample(row), flat.counterexample(row).reshape(2, 3)
    )
    with pytest.raises(ValueError, match="of 6 features"):
        svmcert.verify(MODEL, X.reshape(-1, 2, 2), eps=0)


def test_one_hot_labels() -> None:
    names = np.array(["a", "b", "c"])
    model, one_hot = SVC().fit(X, names[y]), np.eye(3)[y]
    plain = svmcert.verify(model, X, names[y], eps=0.1)
    for labels in [one_hot, one_hot.astype(bool), pd.get_dummies(names[y])]:
        assert svmcert.verify(model, X, labels, eps=0.1).summary == plain.summary
    with pytest.raises(ValueError, match="row 0 is not one 1"):
        svmcert.verify(model, X, one_hot / 2, eps=0.1)


def test_fractions() -> None:
    for eps in ["8/255", ["8/255"], Fraction(8, 255)]:
        assert svmcert.verify(MODEL, X, eps=eps).eps.tolist() == [8 / 255]
    assert svmcert.verify(MODEL, X, eps=["8/255", 0.01]).eps.tolist() == [8 / 255, 0.01]
    assert "8/255" in repr(svmcert.verify(MODEL, X, eps="8/255"))
    report = svmcert.radius(MODEL, X, max_eps="1/4", tolerance="1/8")
    assert np.nanmax(report.largest_proved) == 0.25
