"""A table's encoders, imputers and column types, against enumeration through `predict`."""

from typing import Any

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer as columns
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC, LinearSVC
from staff import (
    CATEGORIES,
    FREQUENT,
    LABELS,
    LOG,
    NUMBERS,
    TRAINING,
    X,
    check_against_enumeration,
    fit,
    table,
    with_gaps,
)

import svmcert


@pytest.mark.parametrize(
    "svm",
    [LinearSVC(), SVC(kernel="linear"), SVC(kernel="poly", coef0=1), SVC()],
    ids=["LinearSVC", "linear", "poly", "rbf"],
)
@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_one_hot(svm: Any, sparse_threshold: float) -> None:
    first = table(StandardScaler(), OneHotEncoder(), sparse_threshold=sparse_threshold)
    check_against_enumeration(fit(first, svm), X)


@pytest.mark.parametrize("svm", [LinearSVC(), SVC()], ids=["linear", "rbf"])
def test_a_mean_of_models_that_know_different_categories(svm: Any) -> None:
    first = table(StandardScaler(), OneHotEncoder(handle_unknown="ignore"))
    # Only some of the folds have a pilot.
    training = TRAINING.assign(job=TRAINING.job.replace("pilot", "clerk"))
    training.loc[training.index[0], "job"] = "pilot"
    estimator = CalibratedClassifierCV(pipe(first, svm), cv=3).fit(training, LABELS)
    check_against_enumeration(estimator, X)


DENSE = {"sparse_output": False}
STEPS = {
    "dropped": [table(StandardScaler(), OneHotEncoder(drop="first"))],
    "binary": [table(StandardScaler(), OneHotEncoder(drop="if_binary", dtype=np.int8))],
    "infrequent": [table(MinMaxScaler(), OneHotEncoder(min_frequency=0.15, drop="first"))],
    "ordinal": [table("passthrough", OrdinalEncoder()), StandardScaler()],
    "target": [table("passthrough", TargetEncoder()), StandardScaler()],
    "twice": [table(StandardScaler(), pipe(OrdinalEncoder(), OneHotEncoder()))],
    "sparse": [table(MinMaxScaler(), OneHotEncoder(), sparse_threshold=1), MaxAbsScaler()],
    "float32": [table(StandardScaler(), pipe(OneHotEncoder(dtype="f", **DENSE), StandardScaler()))],
    "projected": [table(StandardScaler(), OneHotEncoder(**DENSE)), PCA(6)],
    "selected": [table(StandardScaler(), OneHotEncoder()), SelectKBest(k=4)],
    "logarithm": [table(pipe(LOG, StandardScaler()), OneHotEncoder())],
    "power": [table(PowerTransformer(), OneHotEncoder())],
    "frames": [
        table(StandardScaler(), OneHotEncoder(**DENSE)).set_output(transform="pandas"),
        StandardScaler(),
    ],
    "also a number": [
        columns((OneHotEncoder(), CATEGORIES), (StandardScaler(), [*NUMBERS, "grade", "owner"]))
    ],
}


@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_steps(steps: list[Any]) -> None:
    check_against_enumeration(fit(*steps, SVC()), X)


@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(handle_unknown="ignore"),
        OneHotEncoder(handle_unknown="ignore", drop="first"),
        OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=0.15),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        pipe(
            OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan),
            SimpleImputer(add_indicator=True),
        ),
    ],
)
def test_unknown_categories(encoder: Any) -> None:
    rows = X.assign(job=X.job.mask(X.age % 3 == 0, "Clerk"), grade=X.grade.replace(3, 7))
    check_against_enumeration(fit(table(StandardScaler(), encoder), SVC()), rows)


@pytest.mark.parametrize("blank", [np.nan, None])
@pytest.mark.parametrize(
    "steps",
    [
        [table(pipe(SimpleImputer(), StandardScaler()), OneHotEncoder())],
        [table(pipe(StandardScaler(), SimpleImputer(add_indicator=True)), OneHotEncoder())],
        [table(pipe(SimpleImputer(), LOG, StandardScaler()), pipe(FREQUENT, OneHotEncoder()))],
        [
            table(PowerTransformer(), OrdinalEncoder()),
            SimpleImputer(strategy="median", add_indicator=True),
        ],
        [
            clone(FREQUENT).set_output(transform="pandas"),
            table(StandardScaler(), OneHotEncoder()),
        ],
    ],
)
def test_missing_values(steps: list[Any], blank: Any) -> None:
    if blank is None and isinstance(steps[0], SimpleImputer):
        pytest.skip("pandas turns None into NaN between the steps")
    estimator = fit(*steps, SVC(), on=with_gaps(TRAINING, blank))
    check_against_enumeration(estimator, with_gaps(X, blank))


def test_a_marker_for_missing_categories() -> None:
    imputer = SimpleImputer(missing_values="?", strategy="most_frequent", add_indicator=True)
    first = table(StandardScaler(), pipe(imputer, OneHotEncoder(handle_unknown="ignore")))
    marked, rows = (own.assign(job=with_gaps(own, "?").job) for own in (TRAINING, X))
    check_against_enumeration(fit(first, SVC(), on=marked), rows)


@pytest.mark.parametrize(
    "types",
    [
        {"sex": "category", "job": "category", "grade": "category"},
        {"sex": "string", "job": object, "age": "Int64", "owner": "boolean", "grade": "Int8"},
        {"age": np.int8, "grade": np.float64},
    ],
)
def test_types_of_columns(types: dict[str, Any]) -> None:
    first = table(StandardScaler(), OneHotEncoder())
    check_against_enumeration(fit(first, SVC(), on=TRAINING.astype(types)), X.astype(types))


def test_float32_numbers_beside_categories() -> None:
    narrow = {"income": np.float32, "age": np.float32}
    first = columns((StandardScaler(), NUMBERS), (OneHotEncoder(), CATEGORIES))
    estimator = fit(first, StandardScaler(), SVC(), on=TRAINING.astype(narrow))
    report = check_against_enumeration(estimator, X.astype(narrow))
    assert report.counterexamples().age.dtype == np.float32


@pytest.mark.parametrize("whole", [np.int8, np.int64])
def test_a_scaler_gives_its_columns_one_type(whole: Any) -> None:
    types = {"income": np.float32, "age": whole}
    first = columns((StandardScaler(), NUMBERS), (OneHotEncoder(), CATEGORIES))
    estimator, rows = fit(first, SVC(), on=TRAINING.astype(types)), X.astype(types)
    check_against_enumeration(estimator, rows)
    points = svmcert.verify(estimator, rows, eps=2.5).counterexamples()
    assert points.age.dtype == np.result_type(whole, np.float32)
    assert (estimator.predict(points) != estimator.predict(rows.loc[points.index])).all()


def test_members_of_an_ensemble_may_each_encode() -> None:
    members = OneVsRestClassifier(pipe(table(StandardScaler(), OneHotEncoder()), SVC()))
    check_against_enumeration(members.fit(TRAINING, LABELS), X)


def test_an_imputer_in_front_of_a_normalizer_takes_complete_rows() -> None:
    estimator = fit(SimpleImputer(), Normalizer(), SVC(), on=with_gaps(TRAINING)[NUMBERS])
    report = svmcert.verify(estimator, X[NUMBERS], eps=0.1, norm=2)
    np.testing.assert_array_equal(report.predicted, estimator.predict(X[NUMBERS]))
    with pytest.raises(ValueError, match="missing value"):
        svmcert.verify(estimator, with_gaps(X)[NUMBERS], eps=0.1, norm=2)


@pytest.mark.parametrize(
    ("steps", "types", "message"),
    [
        ([LOG, SimpleImputer()], float, "outside the domain"),
        ([MinMaxScaler(), OneHotEncoder()], float, "another step computed"),
        ([SimpleImputer(missing_values=0)], float, "missing_values=0"),
        ([PCA(), PowerTransformer()], float, "after a projection"),
        ([OneHotEncoder(), Normalizer()], float, "Normalizer after an encoder"),
        ([OrdinalEncoder(dtype=np.int8), LOG], int, "small integers"),
        ([LOG], np.int16, "int16 column 'age'"),
    ],
)
def test_refused_with_a_way_out(steps: list[Any], types: Any, message: str) -> None:
    rows = TRAINING[["age", "grade"]].astype(types)
    with pytest.raises(svmcert.UnsupportedError, match=f"{message}.*; "):
        svmcert.verify(fit(*steps, SVC(), on=rows), rows, eps=1)
