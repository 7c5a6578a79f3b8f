"""L2, L1 and cosine regions, and the estimators that go with them, against scikit-learn's own."""

import json
import subprocess
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction import text
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline as pipe
from sklearn.svm import SVC, SVR, LinearSVC

import svmcert

RANDOM = np.random.default_rng(0)
LABELS = np.arange(110) % 3
POINTS = RANDOM.normal(size=(110, 3)) * [1, 2, 0.5] + 1.5 * np.eye(3)[LABELS] + [1, 0, 0]
TRAINING, X = (POINTS[:90], LABELS[:90]), POINTS[90:]
DIRECTIONS = pre.normalize(RANDOM.normal(size=(3000, 3)))
RADII = {2: 0.5, 1: 0.6, "cosine": 0.03}

ESTIMATORS = {
    "rbf": SVC(C=10),
    "scaled cubic": pipe(pre.StandardScaler(), SVC(kernel="poly", coef0=1)),
    "pca": pipe(pre.MinMaxScaler(), PCA(2), SVC()),
    "sgd": SGDClassifier(random_state=0),
    "nystroem": pipe(pre.StandardScaler(), Nystroem(n_components=30, random_state=0), LinearSVC()),
    "nystroem, cubic": pipe(
        Nystroem("poly", n_components=25, random_state=0), SGDClassifier(random_state=0)
    ),
    "normalizer": pipe(pre.Normalizer(), SVC(C=10)),
    "normalizer, pca": pipe(pre.Normalizer(), pre.StandardScaler(), PCA(2), LinearSVC()),
}


def members(x: Any, norm: Any, eps: float) -> Any:
    """Points at and near the edge of the region, and some inside."""
    sizes = eps * (1 - 1e-6) * np.minimum(1, RANDOM.uniform(0, 4, (len(DIRECTIONS), 1)))
    if norm != "cosine":
        steps = DIRECTIONS ** (3 if norm == 1 else 1)
        return x + sizes * steps / np.linalg.norm(steps, norm, axis=1, keepdims=True)
    length = np.linalg.norm(x)
    across = pre.normalize(DIRECTIONS - np.outer(DIRECTIONS @ x, x) / length**2)
    return (1 - sizes) * x + np.sqrt(1 - (1 - sizes) ** 2) * length * across


def is_member(x: Any, point: Any, norm: Any, eps: float) -> bool:
    own, other = ([Fraction(float(value)) for value in row] for row in (x, point))
    if norm != "cosine":
        return bool(
            sum(abs(a - b) ** norm for a, b in zip(own, other, strict=True))
            <= Fraction(eps) ** norm
        )
    dot, first, second = (np.dot(a, b) for a, b in [(own, other), (own, own), (other, other)])
    return bool(
        abs(second / first - 1) < 2.1e-8 and dot**2 >= (1 - Fraction(eps)) ** 2 * first * second
    )


@pytest.mark.parametrize(
    ("name", "norm"),
    [
        (name, norm)
        for name in ESTIMATORS
        for norm in RADII
        if norm != 1 or "normalizer" not in name
    ],
)
def test_verdicts_match_the_estimators_predictions(name: str, norm: Any) -> None:
    estimator, eps = clone(ESTIMATORS[name]).fit(*TRAINING), RADII[norm]
    report = svmcert.verify(estimator, X, eps=eps, norm=norm, threads=1)
    assert set(report.verdicts[:, 0]) == {"robust", "vulnerable"}
    for row, (x, label) in enumerate(zip(X, estimator.predict(X), strict=True)):
        if report.verdicts[row, 0] == "robust":
            assert (estimator.predict(members(x, norm, eps)) == label).all()
        else:
            point = report.counterexample(row)
            assert is_member(x, point, norm, eps) and estimator.predict([point])[0] != label


@pytest.mark.parametrize("norm", RADII)
@pytest.mark.parametrize(
    "regressor",
    [SVR(C=10), pipe(Nystroem(n_components=20, random_state=0), SGDRegressor(random_state=0))],
)
def test_a_range_holds_every_prediction_in_the_ball(regressor: Any, norm: Any) -> None:
    estimator = clone(regressor).fit(POINTS[:90], np.sin(POINTS[:90]).sum(axis=1))
    found = svmcert.bounds(estimator, X[:6], eps=RADII[norm], norm=norm, threads=1)
    assert (found.reason == "").all()
    for row, x in enumerate(X[:6]):
        outputs = estimator.predict(members(x, norm, RADII[norm]))
        assert found.lower[row, 0] <= outputs.min() and outputs.max() <= found.upper[row, 0]
        assert found.upper[row, 0] - found.lower[row, 0] < 1.15 * np.ptp(outputs)
        assert all(is_member(x, end, norm, RADII[norm]) for end in found.extremes(row))


@pytest.mark.parametrize(("norm", "dual"), [(2, 2), (1, np.inf), (np.inf, 1)])
def test_a_linear_models_radius_is_its_closed_form(norm: Any, dual: Any) -> None:
    model, radii = LinearSVC().fit(POINTS, LABELS == 0), np.array([1.0, 0.0, 2.5])
    found = svmcert.radius(model, X, max_eps=20, tolerance=1e-4, norm=norm, feature_radii=radii)
    exact = np.abs(model.decision_function(X)) / np.linalg.norm(model.coef_[0] * radii, dual)
    assert ((found.largest_proved <= exact) & (exact <= found.smallest_refuted)).all()
    assert np.allclose(found.smallest_refuted - found.largest_proved, 1e-4)


@pytest.mark.parametrize("convert", [np.float32, sparse.csr_array])
def test_a_normalizer_takes_other_storage(convert: Any) -> None:
    estimator = clone(ESTIMATORS["normalizer"]).fit(convert(TRAINING[0]), TRAINING[1])
    plain = clone(ESTIMATORS["normalizer"]).fit(*TRAINING)
    found, expected = (
        svmcert.verify(*own, eps=0.4, norm=2) for own in [(estimator, convert(X)), (plain, X)]
    )
    assert found.verdicts.tolist() == expected.verdicts.tolist()


def test_a_ball_that_holds_the_origin_is_not_robust_behind_a_normalizer() -> None:
    estimator = clone(ESTIMATORS["normalizer"]).fit(*TRAINING)
    report = svmcert.verify(estimator, [[0.0, 0, 0], [1e-20, 0, 0], [0.05, 0, 0]], eps=0.1, norm=2)
    assert "robust" not in report.verdicts


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (pipe(pre.Normalizer(), SVC()), {}, "norm 2 or cosine"),
        (pipe(pre.Normalizer(), SelectKBest(k=2), SVC()), {"norm": 2}, "after a Normalizer"),
        (pipe(PCA(), pre.Normalizer(), SVC()), {"norm": 2}, "after a projection"),
        (
            pipe(
                make_column_transformer((pre.Normalizer(), [0, 1]), remainder="passthrough"), SVC()
            ),
            {"norm": 2},
            "only some",
        ),
        (pipe(Nystroem(n_components=5), SVC()), {}, "right before LinearSVC"),
        (SVC(), {"norm": 3}, "inf, 2, 1 or cosine"),
        (SVC(), {"norm": 2, "method": "subgradient"}, "subgradient"),
        (SVC(), {"norm": 2, "boxes": (X, X)}, "a box for each sample"),
    ],
)
def test_refusals_name_their_cause(estimator: Any, options: Any, message: str) -> None:
    with pytest.raises((ValueError, svmcert.UnsupportedError), match=message):
        svmcert.verify(estimator.fit(*TRAINING), X, eps=0.1, **options)


@pytest.mark.parametrize("name", ["normalizer", "nystroem"])
def test_an_export_gets_the_same_verdicts(name: str, cli: str, tmp_path: Path) -> None:
    estimator = clone(ESTIMATORS[name]).fit(*TRAINING)
    svmcert.export(estimator, tmp_path / "m.svmcert", X)
    np.savetxt(tmp_path / "x.csv", np.column_stack([LABELS[90:], X]), "%.17g", delimiter=",")
    command = [
        cli,
        *["verify", "m.svmcert", "--data", "x.csv", "--eps", "0.4", "--norm", "2", "--out", "run"],
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    expected = svmcert.verify(estimator, X, eps=0.4, norm=2).verdicts[:, 0]
    assert pd.read_csv(tmp_path / "run/results.csv")["verdict"].tolist() == expected.tolist()
    assert json.loads((tmp_path / "run/summary.json").read_text())["region"]["norm"] == "2"


def texts() -> tuple[Any, Any]:
    """Each has a few common words of its class, and rare ones from a large vocabulary."""
    random, labels = np.random.default_rng(1), np.arange(700) % 2
    words = [
        [
            *(f"{'ab'[label]}{k}" for k in random.integers(8, size=3)),
            *(f"w{k}" for k in random.integers(10**6, size=8)),
        ]
        for label in labels
    ]
    return pd.Series([" ".join(own) for own in words], index=np.arange(700) + 1000), labels


@pytest.mark.parametrize(
    ("estimator", "units", "eps"),
    [
        (pipe(text.TfidfVectorizer(), LinearSVC()), "tf-idf", 0.12),
        (pipe(text.CountVectorizer(), text.TfidfTransformer(), SVC(gamma=1)), "tf-idf", 0.12),
        (pipe(text.CountVectorizer(), SGDClassifier(random_state=0)), "count", 1.0),
    ],
)
def test_a_text_pipeline_takes_texts_and_shows_the_terms_that_move(
    estimator: Any, units: str, eps: float
) -> None:
    documents, labels = texts()
    search = GridSearchCV(estimator, {}, cv=2).fit(documents, labels)
    front, last, own = search.best_estimator_[:-1], search.best_estimator_[-1], documents[:10]
    report = svmcert.verify(search, own, labels[:10], eps=[eps / 20, 3 * eps], norm=2, threads=1)
    assert f"eps in {units} units" in repr(report)
    assert report.predicted.tolist() == search.predict(own).tolist()
    assert report.verdicts.tolist() == [["robust", "vulnerable"]] * 10
    changes, sample = report.changes(label=1003), front.transform(own).toarray()[3].astype(float)
    terms = front[0].vocabulary_
    assert 0 < len(changes) < 40 and next(iter(changes))[0] in "ab"
    for term, (before, after) in changes.items():
        assert sample[terms[term]] == before
        sample[terms[term]] = after
    assert last.predict(sparse.csr_array([sample]))[0] != report.predicted[3]


def test_a_text_pipeline_refuses_a_table_and_an_export(tmp_path: Path) -> None:
    documents, labels = texts()
    estimator = pipe(text.HashingVectorizer(n_features=64), LinearSVC()).fit(documents, labels)
    assert (
        svmcert.verify(estimator, list(documents[:3]), eps=0).verdicts.tolist() == [["robust"]] * 3
    )
    for wrong in [documents.to_frame(), "one text"]:
        with pytest.raises(ValueError, match="a column of texts"):
            svmcert.verify(estimator, wrong, eps=0.1)
    with pytest.raises(svmcert.UnsupportedError, match=r"pipeline\[1:\]"):
        svmcert.export(estimator, tmp_path / "m.svmcert")
