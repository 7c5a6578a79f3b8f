"""A made-up staff table in each format, scikit-learn pipelines for it, and their own answers.

expected.csv has each row's prediction, and its verdict when VARY is enumerated through `predict`.
"""

import datetime
import decimal
import itertools
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import svmcert
from openpyxl.worksheet.worksheet import Worksheet
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

JOBS = ["clerk", "sales, retail", "=manager", "Bäcker"]
# `NA` is North America.
REGIONS = ["EU", "NA", "APAC"]
FEATURES = ["age", "income", "sex", "job", "region", "remote", "note"]
VARY = "age=2,sex=any,remote=any"


def draw(seed: int, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "staff_no": [f"{number:05}" for number in rng.permutation(9000)[:rows]],
            "age": rng.integers(20, 60, rows),
            "income": rng.normal(50, 12, rows).round(2),
            "sex": rng.choice(["female", "male"], rows),
            "job": rng.choice(JOBS, rows),
            "region": rng.choice(REGIONS, rows),
            "remote": rng.random(rows) < 0.4,
            "note": rng.choice(['said "no",\nthen; left', "12", "#1 seller", "-"], rows),
        }
    )
    risk = (40 - frame.age) / 10 + (50 - frame.income) / 12 + (frame.sex == "male") / 2
    risk += (frame.job == "clerk") * 1.0 - (frame.region == "NA") * 1.0 - frame.remote / 3
    frame["left"] = np.where(risk + rng.normal(0, 0.4, rows) > 0, "yes", "no")
    frame.loc[3::7, "income"] = np.nan
    return frame


def train(frame: pd.DataFrame) -> Pipeline:
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["income"]),
        (StandardScaler(), ["age", "remote"]),
        (OneHotEncoder(sparse_output=False), ["sex", "region"]),
        (OneHotEncoder(sparse_output=False, handle_unknown="ignore"), ["job"]),
    )
    return make_pipeline(columns, SVC()).fit(frame[FEATURES], frame.left)


def verdicts(pipeline: Pipeline, frame: pd.DataFrame) -> np.ndarray:
    own, is_robust = pipeline.predict(frame[FEATURES]), np.ones(len(frame), bool)
    for step, sex, remote in itertools.product(range(-2, 3), ["female", "male"], [False, True]):
        changed = frame.assign(age=frame.age + step, sex=sex, remote=remote)
        is_robust &= pipeline.predict(changed[FEATURES]) == own
    return np.where(is_robust, "robust", "vulnerable")


def other_types(frame: pd.DataFrame) -> pa.Table:
    """The table as a warehouse might store it, with columns that no model can use."""
    rows = range(len(frame))
    income = [None if np.isnan(x) else decimal.Decimal(f"{x:.2f}") for x in frame.income]
    columns = {
        "age": pa.array(frame.age, pa.uint8()),
        "bonus": pa.array([decimal.Decimal(f"-{row}.25") for row in rows], pa.decimal128(20, 2)),
        "income": pa.array(income, pa.decimal256(76, 38)),
        "job": pa.array(frame.job).dictionary_encode(),
        "hired": pa.array([datetime.date(2020, 1, 1 + row % 2) for row in rows]),
        "seen": pa.array([datetime.datetime(2024, 5, 6, 7, 8, row) for row in rows]),
        "badge": pa.array([2**63 + row for row in rows], pa.uint64()),
        "key": pa.array([uuid.UUID(int=row).bytes for row in rows], pa.uuid()),
        "skills": pa.array([["a", "b"][: row % 3] for row in rows]),
        "home": pa.array([{"x": 1.0, "y": 2.0} for _ in rows]),
    }
    return pa.table(columns | {name: frame[name] for name in frame if name not in columns})


def keep_as_text(sheet: Worksheet) -> None:
    """openpyxl takes any text that starts with `=` for a formula."""
    for cell in itertools.chain.from_iterable(sheet.rows):
        if cell.value == "=manager":
            cell.data_type = "s"


def write(out: Path) -> None:
    training, frame = draw(1, 120), draw(2, 40)
    frame.loc[5, "job"] = "astronaut"
    pipeline = train(training)
    svmcert.export(pipeline, out / "staff.svmcert")
    # The new category comes first, so every other job gets another number.
    svmcert.export(
        train(pd.concat([training, training[:1].assign(job="Actor")])), out / "next.svmcert"
    )
    answers = {"predicted": pipeline.predict(frame[FEATURES]), "verdict": verdicts(pipeline, frame)}
    pd.DataFrame(answers).to_csv(out / "expected.csv", index=False)

    frame.to_csv(out / "staff.csv", index=False)
    frame.iloc[:, ::-1].to_csv(out / "european.csv", sep=";", decimal=",", na_rep="?")
    frame.set_axis(frame.index[::-1].tolist()).to_parquet(out / "staff.parquet")
    codecs = dict(zip(frame, itertools.cycle(["zstd", "gzip", "lz4", "brotli", "none"])))
    pq.write_table(other_types(frame), out / "types.parquet", 25, compression=codecs)
    with pd.ExcelWriter(out / "staff.xlsx") as book:
        frame.to_excel(book, sheet_name="Staff", index=False, startrow=2, startcol=1)
        book.sheets["Staff"]["B1"], book.sheets["Staff"]["C1"] = "Leavers in", 2024
        keep_as_text(book.sheets["Staff"])
        book.book.create_sheet("Read me", 0).append(["Made up in", 2024])
    with pd.ExcelWriter(out / "sheets.xlsx") as book:
        frame[:5].assign(age=[30, 31, None, 33, 34]).to_excel(book, sheet_name="Gaps", index=False)
        frame.to_excel(book, sheet_name="All staff", index=False)
        for sheet in book.sheets.values():
            keep_as_text(sheet)
    with pd.ExcelWriter(out / "merged.xlsx") as book:
        # pandas merges the cells of an index that repeat.
        frame.set_index(["sex", "job", "staff_no"]).to_excel(book, sheet_name="Staff")
        keep_as_text(book.sheets["Staff"])
        book.sheets["Staff"]["L9"] = "check this one"
    frame[:1].assign(income="=6*7").to_excel(out / "formula.xlsx", index=False)

    frame.set_index("staff_no")[["left"]].to_parquet(out / "labels.parquet")
    frame.left.to_excel(out / "labels.xlsx", index=False)
    radii = pd.DataFrame({"feature": ["income", "remote", "age"], "radius": [2.5, 0, 1]})
    radii.set_index("feature").to_parquet(out / "radii.parquet")
    radii.to_excel(out / "radii.xlsx")
    pd.Series([2, 0.5]).to_frame().to_parquet(out / "weights.parquet")
