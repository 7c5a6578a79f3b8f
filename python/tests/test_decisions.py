"""Labels from probabilities and thresholds, against scikit-learn's own, up to the boundary."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, LinearSVC
from support import blobs, check_against_predict, frozen, is_before, needs

import svmcert

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

TRAINING, (X, Y) = blobs(200, 2), blobs(60, 2, seed=1)
LINE = np.linspace(-3, 3, 120)[:, None]
ON_LINE = LINE, LINE[:, 0] + np.random.default_rng(0).normal(size=len(LINE)) > 0.3


def calibrated(svm: Any, method: str = "sigmoid") -> Any:
    return CalibratedClassifierCV(svm, method=method, ensemble=False)


def fixed(inner: Any, threshold: float, **options: Any) -> Any:
    return FixedThresholdClassifier(inner, threshold=threshold, **options)


FITTED = SVC().fit(*blobs(80, 2, seed=2))
WRAPPERS = {
    "sigmoid": calibrated(SVC()),
    "isotonic": calibrated(make_pipeline(StandardScaler(), SVC(kernel="poly")), "isotonic"),
    "temperature": make_pipeline(StandardScaler(), calibrated(LinearSVC(), "temperature")),
    "frozen": CalibratedClassifierCV(FITTED, cv="prefit")
    if is_before(1, 6)
    else CalibratedClassifierCV(frozen(FITTED)),
    "mean": CalibratedClassifierCV(SVC()),
    "mean of pipelines": CalibratedClassifierCV(
        make_pipeline(StandardScaler(), PCA(4), SVC(kernel="poly", coef0=1)), method="isotonic"
    ),
    "mean of chosen columns": CalibratedClassifierCV(make_pipeline(SelectKBest(k=4), LinearSVC())),
    "mean at a threshold": make_pipeline(
        StandardScaler(), fixed(CalibratedClassifierCV(LinearSVC(), cv=3), 0.8, pos_label=0)
    ),
    "score": fixed(SVC(), 0.4),
    "score of the first": fixed(LinearSVC(), 0.4, pos_label=0),
    "coupled": fixed(SVC(probability=True, random_state=0), 0.2),
    "temperature of the first": fixed(calibrated(SVC(), "temperature"), 0.8, pos_label=0),
    "tuned": TunedThresholdClassifierCV(calibrated(LinearSVC()), scoring="f1"),
    "tuned score": TunedThresholdClassifierCV(OneVsRestClassifier(SVC())),
    "sampler": make_sampling_pipeline(SMOTE(random_state=0), StandardScaler(), SMOTE(), SVC()),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_wrapper_is_verified_as_it_predicts(name: str, cli: str, tmp_path: Path) -> None:
    if "temperature" in name:
        needs(1, 8)
    estimator = WRAPPERS[name].fit(*TRAINING)
    report = check_against_predict(estimator, X, 0.4)
    assert "unknown" not in report.verdicts

    svmcert.export(estimator, tmp_path / "model")
    np.save(tmp_path / "X.npy", X)
    command = [cli, "verify", "model", "--data", "X.npy", "--eps", "0.4", "--out", "run"]
    subprocess.run(command, cwd=tmp_path, check=True)
    results = pd.read_csv(tmp_path / "run/results.csv")
    np.testing.assert_array_equal(results.predicted, report.predicted)
    np.testing.assert_array_equal(results.verdict, report.verdicts[:, 0])


def test_a_fixed_threshold_needs_no_fit_of_its_own() -> None:
    needs(1, 6)
    check_against_predict(fixed(SVC().fit(*TRAINING), 0.4), X, 0.4)


def test_a_wrapper_takes_a_frames_columns_by_name() -> None:
    def frame(points: Any) -> Any:
        return pd.DataFrame(points, columns=list("abcdef"))

    inner = make_sampling_pipeline(SMOTE(random_state=0), StandardScaler(), SVC())
    estimator = fixed(calibrated(inner), 0.3).fit(frame(TRAINING[0]), TRAINING[1])
    report = check_against_predict(estimator, X, 0.4, frame)
    shuffled = svmcert.verify(estimator, frame(X)[list("fedcba")], eps=0.4)
    np.testing.assert_array_equal(shuffled.verdicts, report.verdicts)


def check_boundary(estimator: Any, label: Callable[[Any], Any], **options: Any) -> float:
    """Checks verdicts on a line, at every scale. Returns how far from the boundary one is unknown."""
    low, high = -30.0, 30.0
    ends = label(np.array([[low], [high]]))
    assert ends[0] != ends[1]
    for _ in range(70):
        middle = (low + high) / 2
        low, high = (middle, high) if label(np.array([[middle]]))[0] == ends[0] else (low, middle)
    gaps = np.concatenate([side * np.logspace(-16, -0.5, 60) for side in (1, -1)])
    # Each region reaches to that gap from the boundary, from one side or the other.
    samples = np.concatenate([low - gaps - 1, high + gaps + 1])[:, None]
    report = svmcert.verify(estimator, samples, eps=1.0, **options)
    verdicts, labels = report.verdicts[:, 0], label(samples)
    np.testing.assert_array_equal(report.predicted, labels)
    moves = 1 - np.concatenate([[1e-15], np.linspace(0, 0.1, 400)[1:]])
    for at, (sample, verdict) in enumerate(zip(samples, verdicts, strict=True)):
        if verdict == "robust":
            assert (label(sample + np.concatenate([moves, -moves])[:, None]) == labels[at]).all()
        elif verdict == "vulnerable":
            assert label(report.counterexample(at, 1.0)[None])[0] != labels[at]
    return float(np.abs(np.tile(gaps, 2))[verdicts == "unknown"].max(initial=0))


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
def test_only_rounding_is_left_at_a_calibrated_boundary(method: str) -> None:
    if method == "temperature":
        needs(1, 8)
    estimator = calibrated(LinearSVC(), method).fit(*ON_LINE)
    assert check_boundary(estimator, estimator.predict) < 1e-10
    # An isotonic calibration is flat at these values.
    levels = np.unique(estimator.predict_proba(LINE)[:, 1])[1:-1]
    for threshold in [0.01, 0.5, 0.97, *levels[:: 1 + len(levels) // 6]]:
        wrapper = fixed(estimator, threshold).fit(*ON_LINE)
        assert check_boundary(wrapper, wrapper.predict) < 1e-10


@pytest.mark.parametrize("threshold", [None, 2e-6, 0.001, 0.1, 0.3, 0.497, 0.5, 0.503, 0.9, 0.9999])
def test_the_coupling_of_two_classes_is_repeated(threshold: float | None) -> None:
    svc = SVC(kernel="linear", probability=True, random_state=0).fit(*ON_LINE)

    def label(points: Any) -> Any:
        first, second = svc.predict_proba(points).T
        return second > first if threshold is None else second >= threshold

    assert check_boundary(svc, label, decision="probability", threshold=threshold) < 1e-7


def test_a_mean_of_models_is_decided_up_to_its_boundary() -> None:
    estimator = CalibratedClassifierCV(make_pipeline(StandardScaler(), LinearSVC())).fit(*ON_LINE)
    assert check_boundary(estimator, estimator.predict) < 1e-10


def test_the_command_line_knows_a_label_where_the_coupling_turns_back(
    cli: str, tmp_path: Path
) -> None:
    svc = SVC(kernel="linear", probability=True, random_state=0).fit(*ON_LINE)
    line = np.linspace(-3, 3, 60_001)[:, None]
    probabilities = svc.predict_proba(line)[:, 1]
    fall = np.diff(probabilities).argmin()
    wrapper = fixed(svc, probabilities[fall : fall + 2].mean()).fit(*ON_LINE)
    near = line[fall - 2000 : fall + 2000]
    assert np.count_nonzero(np.diff(wrapper.predict(near).astype(int))) >= 3

    svmcert.export(wrapper, tmp_path / "model")
    np.save(tmp_path / "X.npy", near)
    command = [cli, "verify", "model", "--data", "X.npy", "--eps", "0", "--out", "run"]
    subprocess.run(command, cwd=tmp_path, check=True)
    results = pd.read_csv(tmp_path / "run/results.csv")
    np.testing.assert_array_equal(results.predicted, wrapper.predict(near))


def test_a_threshold_replaces_that_of_a_calibrated_model(tmp_path: Path) -> None:
    names = np.array(["no", "yes"])
    estimator = calibrated(SVC()).fit(TRAINING[0], names[TRAINING[1]])
    report = svmcert.verify(estimator, X, names[Y], eps=0.1, threshold=0.1, out=tmp_path)
    expected = np.where(estimator.predict_proba(X)[:, 1] >= 0.1, "yes", "no")
    assert (report.predicted == expected).all() and (expected != estimator.predict(X)).any()
    assert report.summary["decision"] == "class yes if its probability is at least 0.1"
    with pytest.raises(ValueError, match="model"):
        svmcert.verify(estimator, X, names[Y], eps=0.1, threshold=0.2, out=tmp_path)


@pytest.mark.parametrize(
    ("estimator", "classes", "options", "message"),
    [
        (CalibratedClassifierCV(SVC()), 3, {}, "two classes"),
        (CalibratedClassifierCV(SVC()), 2, {"method": "subgradient"}, "mean of models"),
        (calibrated(SVC()), 3, {}, "two classes"),
        (calibrated(calibrated(SVC())), 2, {}, "calibrate once"),
        (calibrated(SVC()), 2, {"decision": "vote"}, "leave out"),
        (calibrated(SVC()), 2, {"threshold": 1.5}, "between 0 and 1"),
        (calibrated(SVC()), 2, {"threshold": 1, "decision": "score"}, "no decision_function"),
        (fixed(OneVsOneClassifier(SVC()), 0.3), 2, {}, "OneVsOneClassifier"),
        (fixed(SGDClassifier(loss="log_loss"), 0.3), 2, {}, "these probabilities"),
        (fixed(OneVsRestClassifier(SVC(probability=True)), 0.3), 2, {}, "these probabilities"),
        (fixed(SVC(probability=True), 1.5), 2, {}, "every sample"),
        (OneVsRestClassifier(calibrated(SVC())), 3, {}, "binary SVMs"),
        (SVC(probability=True), 3, {"decision": "probability"}, "many classes"),
        (SVC(), 2, {"decision": "probability"}, "no probabilities"),
    ],
)
def test_what_cannot_be_proved_is_refused_by_name(
    estimator: Any, classes: int, options: dict[str, Any], message: str
) -> None:
    estimator.fit(*blobs(90, classes))
    with pytest.raises(ValueError, match=message):
        svmcert.verify(estimator, X, eps=0.1, **options)


def test_one_error_lists_every_unsupported_step() -> None:
    columns = make_column_transformer(
        (make_pipeline(KNNImputer(), StandardScaler(), FunctionTransformer(np.sin)), [0, 1]),
        (PolynomialFeatures(), [2, 3]),
    )
    last = CalibratedClassifierCV(LogisticRegression())
    estimator = make_pipeline(columns, StandardScaler(), last).fit(*TRAINING)
    with pytest.raises(svmcert.UnsupportedError) as raised:
        svmcert.verify(estimator, X, eps=0.1)
    problems = raised.value.problems
    assert [problem.split()[0] for problem in problems] == [
        "KNNImputer",
        "FunctionTransformer",
        "PolynomialFeatures",
        "LogisticRegression",
    ]
    assert all("; " in problem and problem in str(raised.value) for problem in problems)


def test_a_threshold_on_the_first_class_is_not_mirrored_silently() -> None:
    estimator = fixed(LinearSVC(), 1.4, pos_label=0).fit(*TRAINING)
    with pytest.raises(ValueError, match="minus its score"):
        svmcert.verify(estimator, X, eps=0.1, threshold=1.4)
