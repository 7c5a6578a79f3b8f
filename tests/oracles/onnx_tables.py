"""Pipelines over a table of mixed columns, as skl2onnx writes them and onnxruntime runs them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC

JOBS = ["clerk", "sales, retail", "=cook", "nurse", "pilot"]
ELEMENTS = {"float": "f4", "double": "f8", "int64": "i8", "int32": "i4", "bool": "?", "string": "O"}


def draw(seed: int, count: int) -> pd.DataFrame:
    """A column named `x_gaps` or `x_new` is `x` with missing values, or with unseen categories."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "income": rng.lognormal(0, 0.6, count).round(3).astype("f4"),
            "change": rng.gamma(3, 1, count).round(1).astype("f4") - 2,
            "height": rng.normal(170, 9, count).round(2),
            "age": rng.integers(18, 66, count),
            "grade": rng.choice([-1, 0, 3, 20], count).astype("i4"),
            "code": rng.choice([0, 1, 7], count).astype("f4"),
            "member": rng.random(count) < 0.4,
            "job": pd.Series(rng.choice(JOBS, count, p=[0.4, 0.3, 0.2, 0.05, 0.05]), dtype=object),
            "sex": pd.Series(rng.choice(["f", "m"], count), dtype=object),
        }
    )
    rows["label"] = (
        np.log(rows.income)
        + (rows.change / 3 + (rows.height - 170) / 20 + (rows.age - 42) / 25)
        + (1.5 * rows.job.isin(["clerk", "pilot"]) + (rows.sex == "f") - rows.member)
        + (1.0 * (rows.grade == 3) - (rows.code == 7))
        > 1
    ).astype(int)
    for name in ["income", "code", "job"]:
        rows[f"{name}_gaps"] = rows[name].where(rng.random(count) > 0.15)
    rows["job_marked"] = rows.job_gaps.fillna("unsure").astype(object)
    for name, new in [("job", "Clerk"), ("grade", 4), ("code", 2)]:
        is_kept = (rng.random(count) > 0.15) | (seed == 0)
        rows[f"{name}_new"] = rows[name].where(is_kept, new)
    rows["code_nan"] = rows.code if seed else rows.code_gaps
    if seed:
        rows["job_new"] = rows.job_new.where(rng.random(count) > 0.1)
    return rows


def scaled(*columns: str) -> tuple[Any, list[str]]:
    return StandardScaler(), list(columns)


def then(*steps: Any) -> Any:
    return make_pipeline(*steps)


def hot(**options: Any) -> OneHotEncoder:
    return OneHotEncoder(sparse_output=False, **options)


def rename_operators(model: onnx.ModelProto) -> None:
    """skl2onnx writes no FunctionTransformer, so its users write Log and Sqrt themselves."""
    scalers = [node for node in model.graph.node if node.op_type == "Scaler"]
    for node, operator in zip(scalers, ["Log", "Sqrt"], strict=True):
        node.op_type, node.domain = operator, ""
        del node.attribute[:]


# Each has its ColumnTransformer's entries, and the steps after that.
PIPELINES: dict[str, Callable[[], tuple[list[Any], list[Any]]]] = {
    "one-hot": lambda: ([scaled("income", "age"), (hot(), ["job", "sex"])], [SVC(C=5)]),
    "dropped": lambda: (
        [(hot(drop="first", handle_unknown="ignore"), ["job_new", "sex"]), scaled("income")],
        [StandardScaler(), SVC(kernel="poly", coef0=1)],
    ),
    "infrequent": lambda: (
        [(hot(min_frequency=0.1), ["job", "sex"]), (MinMaxScaler(clip=True), ["income"])],
        [LogisticRegression()],
    ),
    "numbered": lambda: (
        [scaled("income"), (hot(handle_unknown="ignore", dtype=int), ["grade_new", "code_new"])],
        [SVC(C=5)],
    ),
    "only-categories": lambda: ([(hot(drop="if_binary"), ["job_gaps", "sex", "grade"])], [SVC()]),
    "ordinal": lambda: (
        [
            (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-2), ["job_new"]),
            (OrdinalEncoder(), ["code_new", "grade_new"]),
            (OrdinalEncoder(min_frequency=0.1, encoded_missing_value=9), ["job_gaps"]),
            ("passthrough", ["income"]),
        ],
        [SimpleImputer(), StandardScaler(), SVC(C=5)],
    ),
    "ordinal-of-nan": lambda: (
        [(OrdinalEncoder(), ["code_nan"]), scaled("income")],
        [SimpleImputer(), SVC()],
    ),
    "target": lambda: ([(TargetEncoder(), ["job_new"]), scaled("income")], [SVC(C=5)]),
    "imputed": lambda: (
        [
            (then(StandardScaler(), SimpleImputer(strategy="median")), ["income_gaps", "change"]),
            (then(SimpleImputer(strategy="most_frequent"), hot()), ["code_gaps"]),
            (
                then(SimpleImputer(missing_values="unsure", strategy="most_frequent"), hot()),
                ["job_marked"],
            ),
        ],
        [SVC(C=5)],
    ),
    "doubles": lambda: (
        [scaled("height"), ("passthrough", ["income", "member", "grade"])],
        [SVC(C=50)],
    ),
    "projected": lambda: (
        [(then(SimpleImputer(), StandardScaler()), ["income_gaps"]), (hot(), ["job", "sex"])],
        [PCA(5, whiten=True), SVC(C=5)],
    ),
    "partly-projected": lambda: (
        [(GaussianRandomProjection(2, random_state=0), ["income", "change"]), (hot(), ["job"])],
        [StandardScaler(), SelectKBest(k=5), SVC(C=5)],
    ),
    "powers": lambda: (
        [
            (PowerTransformer(), ["change", "age"]),
            (PowerTransformer("box-cox"), ["income"]),
            (hot(), ["job"]),
        ],
        [SVC(C=5)],
    ),
    "log-and-root": lambda: (
        [scaled("income"), scaled("code"), (hot(), ["job"])],
        [SVC(C=5)],
    ),
}


@dataclass
class Exported:
    path: Path
    columns: list[str]

    @cached_property
    def session(self) -> onnxruntime.InferenceSession:
        return onnxruntime.InferenceSession(self.path)

    def predict(self, rows: pd.DataFrame) -> list[str]:
        session = self.session
        feed = {
            own.name: rows[[own.name]].to_numpy(ELEMENTS[own.type[len("tensor(") : -1]])
            for own in session.get_inputs()
        }
        return [str(label) for label in session.run(None, feed)[0].ravel()]


def export(entries: list[Any], steps: list[Any], path: Path) -> Exported:
    columns = [column for _, own in entries for column in own]
    rows = draw(0, 120)
    pipeline = make_pipeline(by_column(*entries), *steps).fit(rows[columns], rows.label)
    # onnxruntime has no ZipMap for doubles.
    options = {"zipmap": False} if "height" in columns else None
    onnx.save(to_onnx(pipeline, rows[columns][:1], options=options), path)
    return Exported(path, columns)


def export_kind(name: str, path: Path) -> Exported:
    exported = export(*PIPELINES[name](), path)
    if name == "log-and-root":
        model = onnx.load(path)
        rename_operators(model)
        onnx.save(model, path)
    return exported
