"""ONNX graphs whose categories are easy to misread, and onnxruntime's labels for some rows."""

from pathlib import Path
from typing import Any

import onnx
import pandas as pd
from onnx_tables import Exported
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

# For each column: the only category that gets the label 1, and the cells of the file.
COLUMNS: dict[str, tuple[Any, list[Any]]] = {
    "version": ("1.1", ["1.1", "1.10", "01.1", "b"]),
    "truth": ("true", ["true", "1", "TRUE", "b"]),
    "serial": ("12345678901234567", ["12345678901234567", "12345678901234568", "b", "c"]),
    "padded": ("a", ["a", "a ", " a", "b"]),
    "empty": ("", ["", None, "nan", "b"]),
    "word": ("nan", ["nan", "", "none", "b"]),
    "imputed": ("a", ["a", "", None, "b"]),
    "none": (None, ["None", "b", None, "c"]),
}


def write(out: Path) -> None:
    rows = pd.DataFrame({name: cells for name, (_, cells) in COLUMNS.items()}, dtype=object)
    rows.insert(0, "x", pd.Series([0.0, 1.0, 0.0, 1.0], dtype="f4"))
    rows.to_parquet(out / "rows.parquet", index=False)
    rows[["x", "padded"]].to_excel(out / "padded.xlsx", index=False)
    rows[["x", "word"]][:3].drop(1).reindex(range(3)).to_excel(out / "gap.xlsx", index=False)
    lines = []
    for name, (key, _) in COLUMNS.items():
        train = pd.DataFrame({"x": pd.Series([0.0, 1.0] * 10, dtype="f4")})
        train[name] = pd.Series([key, key, "b", "c", "d"] * 4, dtype=object)
        steps: list[Any] = [OneHotEncoder(sparse_output=False, handle_unknown="ignore")]
        if name == "imputed":
            steps.insert(0, SimpleImputer(missing_values="", strategy="most_frequent"))
        columns = make_column_transformer((SimpleImputer(), ["x"]), (make_pipeline(*steps), [name]))
        pipeline = make_pipeline(columns, SVC(C=10)).fit(train, [1, 1, 0, 0, 0] * 4)
        onnx.save(to_onnx(pipeline, train[:1]), out / f"{name}.onnx")
        labels = Exported(out / f"{name}.onnx", ["x", name]).predict(rows)
        lines.append(" ".join([name, *labels]) + "\n")
    (out / "expected.txt").write_text("".join(lines))

    # skl2onnx names the last input `rate__`.
    train = pd.DataFrame({"rate": [-1, 1], "z": [0, 0], "rate %": [-100, 100]}, dtype="f4")
    columns = make_column_transformer(("passthrough", ["rate", "z"]))
    pipeline = make_pipeline(columns, SVC()).fit(train, [0, 1])
    onnx.save(to_onnx(pipeline, train[:1]), out / "rate.onnx")
