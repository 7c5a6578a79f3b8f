"""A table with categories, whole numbers and gaps, and its regions listed row by row."""

import itertools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer as columns
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import (
    FunctionTransformer,
)

import svmcert

JOBS = ["clerk", "sales", "=cook, chef", "pilot"]
NUMBERS, CATEGORIES = ["income", "age"], ["sex", "job", "grade"]
VARY = {"age": 2, "sex": "any", "job": "any", "grade": [1, 2], "owner": "any"}
LOG = FunctionTransformer(np.log1p)
FREQUENT = SimpleImputer(strategy="most_frequent")


def people(count: int, seed: int) -> tuple[Any, Any]:
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "id": [f"p{row:03}" for row in range(count)],
            "income": random.lognormal(10, 0.5, count),
            "age": random.integers(20, 65, count),
            "sex": random.choice(["f", "m"], count),
            "job": random.choice(JOBS, count, p=[0.45, 0.4, 0.1, 0.05]),
            "grade": random.integers(1, 4, count),
            "owner": random.random(count) < 0.5,
        },
        index=random.permutation(count) + 1000,
    )
    score = 4 * np.log(X.income / 22000) + (X.age - 42) / 8 + 0.7 * (X.sex == "m") - 0.5 * X.owner
    score += (X.job == "sales") - 0.3 * X.grade + 0.5 * random.normal(size=count)
    return X, np.where(score > 0, "yes", "no")


def with_gaps(X: Any, blank: Any = np.nan) -> Any:
    row = np.arange(len(X))
    job = pd.Series(np.where(row % 6 == 1, blank, X.job), X.index, dtype=object)
    return X.assign(income=X.income.mask(row % 5 == 2), age=X.age.astype(float), job=job)


TRAINING, LABELS = people(200, 0)
X, y = people(40, 1)


def table(numbers: Any, categories: Any, **options: Any) -> Any:
    parts = (numbers, NUMBERS), (categories, CATEGORIES), ("passthrough", ["owner"])
    return columns(*parts, **options)


def fit(*steps: Any, on: Any = TRAINING) -> Any:
    return clone(pipe(*steps)).fit(on, LABELS)


def predict(estimator: Any, rows: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Found unknown")
        return estimator.predict(rows)


def enumerate_regions(rows: Any) -> tuple[Any, Any]:
    """Every row in the regions of VARY, and the position of the row that each came from."""
    found, origins = [], []
    for origin, row in enumerate(rows.astype(object).to_dict("records")):
        options = {
            "age": [row["age"] + step for step in range(-2, 3)],
            "sex": {"f", "m"},
            "job": [row["job"]] if pd.isna(row["job"]) else {row["job"], *JOBS},
            "grade": {1, 2, row["grade"]},
            "owner": [False, True],
        }
        for values in itertools.product(*options.values()):
            found.append(row | dict(zip(options, values, strict=True)))
            origins.append(origin)
    frame = pd.DataFrame(found, dtype=object)
    return frame.astype(rows.dtypes.drop("job")), np.array(origins)


def check_against_enumeration(estimator: Any, rows: Any) -> svmcert.Report:
    report = svmcert.verify(estimator, rows, y, vary=VARY, integers=["age"])
    labels, (others, origins) = predict(estimator, rows), enumerate_regions(rows)
    flips = np.bincount(origins, predict(estimator, others) != labels[origins]) > 0
    assert flips.any() and not flips.all()
    np.testing.assert_array_equal(report.predicted, labels)
    np.testing.assert_array_equal(report.verdicts[:, 0], np.where(flips, "vulnerable", "robust"))

    points, refuted = report.counterexamples(), rows[flips]
    assert (predict(estimator, points) != labels[flips]).all()
    assert points[["id", "income"]].astype(object).equals(refuted[["id", "income"]].astype(object))
    assert (points.age - refuted.age).isin(range(-2, 3)).all()
    assert points.job.isna().equals(refuted.job.isna())
    return report
