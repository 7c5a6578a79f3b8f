"""ONNX's encoders, imputers and curves, against onnxruntime. SVMCERT is the binary's path."""

import itertools
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx_tables import PIPELINES, Exported, draw, export, export_kind, hot, scaled, then
from runtimes import run
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, KernelPCA
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.svm import SVC

SVMCERT = os.environ["SVMCERT"]
CATEGORIES = ("job", "sex", "member", "grade", "code")


@pytest.fixture(scope="module", params=PIPELINES)
def exported(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Exported:
    return export_kind(request.param, tmp_path_factory.mktemp("onnx") / f"{request.param}.onnx")


def svmcert(
    command: str, model: Exported, rows: pd.DataFrame, folder: Path, *options: object
) -> str:
    rows[model.columns].to_csv(folder / "rows.csv", index=False)
    return run(SVMCERT, command, model.path, "--data", folder / "rows.csv", *options)


def refusal(model: Exported, rows: pd.DataFrame, folder: Path) -> str:
    with pytest.raises(subprocess.CalledProcessError) as failure:
        svmcert("predict", model, rows, folder)
    assert failure.value.returncode == 2
    return str(failure.value.stderr)


def test_labels_match(exported: Exported, tmp_path: Path) -> None:
    rows = draw(1, 3000)
    expected = exported.predict(rows)
    assert 0.1 < expected.count("1") / len(rows) < 0.9
    assert svmcert("predict", exported, rows, tmp_path).split() == expected


def enumerate_verdicts(model: Exported, rows: pd.DataFrame, free: list[str]) -> list[str]:
    training, verdicts = draw(0, 120), []
    for _, row in rows[model.columns].iterrows():
        values = {name: [value] for name, value in row.items()}
        for name in free:
            if name == "age":
                values[name] = [row.age + step for step in range(-2, 3)]
            elif pd.notna(row[name]):
                values[name] += list(training[name].dropna().unique())
        region = pd.DataFrame(itertools.product(*values.values()), columns=list(values))
        verdicts.append("robust" if len(set(model.predict(region))) == 1 else "vulnerable")
    return verdicts


def test_verdicts_equal_enumeration(exported: Exported, tmp_path: Path) -> None:
    """One category is free, and then all are and the age moves by a year or two."""
    rows, seen = draw(2, 40), set()
    numbers = {"doubles": ["grade"], "log-and-root": ["code"]}.get(exported.path.stem, [])
    names = [own for own in exported.columns if own.startswith(CATEGORIES) and own not in numbers]
    for at, free in enumerate([names[-1:], names + ["age"] * ("age" in exported.columns)]):
        vary = ",".join("age=2" if name == "age" else f"{name}=any" for name in free)
        svmcert("verify", exported, rows, tmp_path, "--vary", vary, "--out", tmp_path / str(at))
        results = pd.read_csv(tmp_path / str(at) / "results.csv")
        decided = results.reason != "rounding"
        expected = np.array(enumerate_verdicts(exported, rows, free))[decided]
        assert decided.mean() > 0.8
        assert results.verdict[decided].tolist() == expected.tolist()
        seen.update(expected)
    assert seen == {"robust", "vulnerable"}


def test_nothing_on_the_boundary_is_robust(exported: Exported, tmp_path: Path) -> None:
    """Bisects one number to where the runtime's label changes, rounding included."""
    column = next((own for own in exported.columns if own.startswith(("income", "change"))), None)
    if column is None:
        pytest.skip("it has no number")
    rows = draw(3, 200)
    near, far = np.full(len(rows), 0.2, "f4"), np.full(len(rows), 4, "f4")
    labels = lambda values: np.array(exported.predict(rows.assign(**{column: values})))  # noqa: E731
    first = labels(near)
    flips = first != labels(far)
    assert flips.sum() > 5
    for _ in range(30):
        middle = (near + far) / 2
        is_same = labels(middle) == first
        near, far = np.where(is_same, middle, near), np.where(is_same, far, middle)
    edge = rows.assign(**{column: near.astype(float)})[flips]
    svmcert(
        "verify",
        exported,
        edge,
        tmp_path,
        "--vary",
        f"{column}=0.00002%",
        "--out",
        tmp_path / "run",
    )
    assert "robust" not in set(pd.read_csv(tmp_path / "run/results.csv").verdict)


def where_curves_have_values(model: Exported, folder: Path) -> list[object]:
    lows = [{"income": 0.01, "code": 0}.get(name, -np.inf) for name in model.columns]
    domain = pd.DataFrame({"feature": model.columns, "low": lows, "high": np.inf})
    domain.to_csv(folder / "domain.csv", index=False)
    return ["--domain", folder / "domain.csv"] * (model.path.stem in ("powers", "log-and-root"))


def test_counterexamples_replay(exported: Exported, tmp_path: Path) -> None:
    """Categories stay as they are, and an integer input stays whole."""
    if exported.path.stem == "only-categories":
        pytest.skip("it has no number")
    rows = draw(4, 100)[exported.columns]
    domain = where_curves_have_values(exported, tmp_path)
    svmcert("verify", exported, rows, tmp_path, "--eps", 1, *domain, "--out", tmp_path / "run")
    changes = pd.read_csv(tmp_path / "run/counterexamples.csv", float_precision="round_trip")
    changed = rows.astype({name: float for name in changes.field.unique()})
    for change in changes.itertuples():
        assert change.after == round(change.after) or rows[change.field].dtype.kind == "f"
        changed.loc[change.sample, change.field] = change.after
    flipped = np.array(exported.predict(changed)) != np.array(exported.predict(rows))
    assert flipped.sum() > 5
    assert np.flatnonzero(flipped).tolist() == sorted(set(changes["sample"]))


@pytest.mark.parametrize(
    ("kind", "column", "value"),
    [
        ("one-hot", "job", "judge"),
        ("one-hot", "job", None),
        ("one-hot", "income", None),
        ("infrequent", "job", "judge"),
        # The graph would take this for category 1.
        ("numbered", "code_new", 1.5),
        ("numbered", "code_new", None),
        ("imputed", "job_marked", None),
        # onnxruntime does not match this with the encoder's own NaN.
        ("ordinal-of-nan", "code_nan", None),
    ],
)
def test_a_value_that_the_graph_cannot_take_is_refused(
    kind: str, column: str, value: Any, tmp_path: Path
) -> None:
    rows = draw(0, 20).assign(code_nan=lambda own: own.code)
    rows.loc[7, column] = value
    assert column in refusal(export_kind(kind, tmp_path / "m.onnx"), rows, tmp_path)


@pytest.mark.parametrize(
    ("step", "later", "words"),
    [
        (SimpleImputer(add_indicator=True), [SVC()], "SimpleImputer's indicator"),
        (SimpleImputer(missing_values=1.0), [SVC()], "missing_values is a number"),
        (then(pre.PowerTransformer("box-cox"), SimpleImputer()), [SVC()], "after a logarithm"),
        (pre.Binarizer(), [pre.PolynomialFeatures(), SVC()], "Binarizer.*PolynomialFeatures"),
        (pre.KBinsDiscretizer(3, encode="onehot-dense"), [SVC()], "KBinsDiscretizer"),
        (pre.QuantileTransformer(n_quantiles=5), [SVC()], "QuantileTransformer"),
        (KernelPCA(2, kernel="rbf"), [SVC()], "KernelPCA"),
        (pre.Normalizer(), [SVC()], "Normalizer.*svmcert.export"),
        ("passthrough", [OneVsRestClassifier(SVC())], "OneVsRestClassifier.*svmcert.export"),
        ("passthrough", [OneVsOneClassifier(SVC())], "OneVsOneClassifier"),
        ("passthrough", [CalibratedClassifierCV(SVC())], "CalibratedClassifierCV"),
        ("passthrough", [SGDClassifier()], "SGDClassifier"),
        ("passthrough", [BaggingClassifier(SVC(), 2)], "BaggingClassifier"),
        ("passthrough", [RandomForestClassifier(2)], "forest"),
    ],
)
def test_a_refusal_names_the_estimator(
    step: Any, later: list[Any], words: str, tmp_path: Path
) -> None:
    column = "income_gaps" if "indicator" in words else "income"
    model = export([(step, [column]), scaled("change")], later, tmp_path / "m.onnx")
    assert pd.Series([refusal(model, draw(1, 20), tmp_path)]).str.contains(words).all()


@pytest.mark.parametrize("suffix", ["npy", "csv"])
def test_a_matrix_of_codes(suffix: str, tmp_path: Path) -> None:
    """One float input, whose categories are numbers that differ from their positions."""
    columns = ["income_gaps", "grade_new", "code_gaps"]
    encoded = then(SimpleImputer(strategy="most_frequent"), hot(handle_unknown="ignore"))
    pipeline = then(make_column_transformer((SimpleImputer(), [0]), (encoded, [1, 2])), SVC(C=5))
    training, points = draw(0, 120), draw(1, 2000)[columns].to_numpy("f4")
    pipeline.fit(training[columns].to_numpy("f4"), training.label)
    onnx.save(to_onnx(pipeline, points[:1]), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", points)
    pd.DataFrame(points, columns=columns).to_csv(tmp_path / "x.csv", index=False)
    expected = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": points})[0]
    found = run(SVMCERT, "predict", tmp_path / "m.onnx", "--data", tmp_path / f"x.{suffix}")
    assert found.split() == [str(label) for label in expected]


@pytest.mark.parametrize("steps", [[LogisticRegression()], [pre.MinMaxScaler(), PCA(2), SVC()]])
def test_a_width_that_is_not_stated(steps: list[Any], tmp_path: Path) -> None:
    rows = draw(0, 120)
    points = rows[["income", "change", "code"]].to_numpy()
    model = to_onnx(
        then(*steps).fit(points, rows.label), initial_types=[("X", FloatTensorType([None, 3]))]
    )
    model.graph.input[0].type.tensor_type.shape.dim[1].Clear()
    onnx.save(model, tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", points)
    expected = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": points})[0]
    found = run(SVMCERT, "predict", tmp_path / "m.onnx", "--data", tmp_path / "x.npy")
    assert found.split() == [str(label) for label in expected]


@pytest.mark.parametrize(("kind", "column"), [("powers", "income"), ("log-and-root", "code")])
def test_no_region_reaches_a_label_from_nan(kind: str, column: str, tmp_path: Path) -> None:
    model, rows = export_kind(kind, tmp_path / f"{kind}.onnx"), draw(2, 40)
    # The runtime labels these rows, and the curve's own value plays no part in that.
    assert len(set(model.predict(rows.assign(**{column: np.float32(-0.01)})))) == 1
    with pytest.raises(subprocess.CalledProcessError) as failure:
        svmcert("verify", model, rows, tmp_path, "--vary", f"{column}=0.5")
    assert failure.value.returncode == 2
    assert column in failure.value.stderr and "--domain" in failure.value.stderr
    domain = where_curves_have_values(model, tmp_path)
    svmcert("verify", model, rows, tmp_path, "--vary", f"{column}=0.5", *domain)
