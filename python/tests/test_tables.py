"""The options that name a table's columns, and what its reports and exports hold."""

import json
import subprocess
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer as columns
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import (
    OneHotEncoder,
    PowerTransformer,
    StandardScaler,
)
from sklearn.svm import SVC, SVR
from staff import (
    CATEGORIES,
    FREQUENT,
    LABELS,
    LOG,
    NUMBERS,
    TRAINING,
    VARY,
    X,
    check_against_enumeration,
    enumerate_regions,
    fit,
    table,
    with_gaps,
    y,
)

import svmcert

MODEL = fit(table(StandardScaler(), OneHotEncoder()), SVC())


def test_the_call_in_the_manual() -> None:
    vary = {"income": "5%", "age": 2, "sex": "any", "job": ["clerk", "sales"]}
    report = svmcert.verify(MODEL, X, y, vary=vary)
    assert report.verdicts.shape == (len(X), 1)
    assert set(report.verdicts[:, 0]) == {"robust", "vulnerable"}
    for position in np.flatnonzero(report.verdicts == "vulnerable"):
        row, point = X.iloc[position], report.counterexample(position)
        assert point.equals(report.counterexample(label=row.name))
        for frame in [pd.DataFrame([point]), point.to_frame().T]:
            assert MODEL.predict(frame) != report.predicted[position]
        assert isinstance(point.age, (int, np.integer)) and abs(point.age - row.age) <= 2
        assert abs(point.income - row.income) <= 0.05 * row.income * (1 + 1e-12)
        assert point.job in (row.job, "clerk", "sales")
        changes = {name: (row[name], point[name]) for name in X if row[name] != point[name]}
        assert report.changes(position) == changes and changes.keys() <= vary.keys()
    text = svmcert.verify(MODEL, X, y, vary="income=5%,age=2,sex=any,job=clerk|sales")
    assert text.summary == report.summary


def test_whole_columns_stay_whole_by_themselves() -> None:
    numbers = X[["age", "grade", "owner"]]
    estimator = fit(StandardScaler(), SVC(), on=TRAINING[numbers.columns])
    report = svmcert.verify(estimator, numbers, vary={"age": 2.9, "owner": 3})
    labels = estimator.predict(numbers)
    flips = [
        estimator.predict(numbers.assign(age=numbers.age + step, owner=owner)) != labels
        for step in range(-2, 3)
        for owner in [False, True]
    ]
    np.testing.assert_array_equal(report.verdicts[:, 0] == "robust", ~np.any(flips, axis=0))
    assert report.counterexamples().dtypes.equals(numbers.dtypes)


def test_categories_are_frozen_under_a_plain_radius() -> None:
    report = svmcert.verify(MODEL, X, eps=3, clip=(X.min(), None))
    points = report.counterexamples()
    assert len(points) and points[CATEGORIES].eq(X.loc[points.index, CATEGORIES]).all(axis=None)
    assert (MODEL.predict(points) != MODEL.predict(X.loc[points.index])).all()


def test_a_column_that_the_estimator_drops_changes_nothing() -> None:
    estimator = fit(columns((StandardScaler(), NUMBERS)), SVC())
    report = svmcert.verify(estimator, X, vary={"sex": "any", "job": ["clerk"]})
    assert (report.verdicts == "robust").all()
    assert "the model does not use sex or job" in str(report)


def test_a_dropped_column_keeps_its_numbers_in_the_matrix_of_points(tmp_path: Any) -> None:
    estimator = fit(columns((StandardScaler(), NUMBERS)), SVC())
    vary = {"age": 10, "grade": [3, 7]}
    report = svmcert.verify(estimator, X, vary=vary, out=tmp_path, certificates=True)
    refuted = X[report.verdicts[:, 0] == "vulnerable"]
    points = np.load(tmp_path / "counterexamples.npy")
    assert set(refuted.grade) == {1, 2, 3}
    np.testing.assert_array_equal(points[:, X.columns.get_loc("grade")], refuted.grade)
    assert svmcert.check(tmp_path, estimator, X).confirmed


@pytest.mark.parametrize("norm", [1, 2])
def test_a_ball_in_a_table_with_dropped_text(norm: int) -> None:
    estimator = fit(columns((StandardScaler(), NUMBERS)), SVC())
    rows, radii = X.astype({"age": float}), {"income": 3000, "age": 4}
    report = svmcert.verify(estimator, rows, vary=radii, norm=norm)
    frozen = {"grade": 0, "owner": 0}
    expected = svmcert.verify(estimator, rows, eps=1, feature_radii=radii | frozen, norm=norm)
    assert set(report.verdicts[:, 0]) == {"robust", "vulnerable"}
    np.testing.assert_array_equal(report.verdicts, expected.verdicts)


def test_a_name_that_fits_two_columns_only_loosely_is_refused() -> None:
    training, rows = (own[NUMBERS].assign(AGE=0.0) for own in (TRAINING, X))
    estimator = fit(columns((StandardScaler(), NUMBERS)), SVC(), on=training)
    assert "vulnerable" in svmcert.verify(estimator, rows, vary={"age": 30}).verdicts
    with pytest.raises(ValueError, match="'Age'"):
        svmcert.verify(estimator, rows, vary={"Age": 30})


def test_an_export_says_which_categories_are_numbers(tmp_path: Any) -> None:
    estimator = fit(columns((OneHotEncoder(), ["job", "grade", "owner"])), SVC())
    svmcert.export(estimator, tmp_path / "model")
    header = json.loads((tmp_path / "model").read_text().splitlines()[0])
    fields = zip(header["feature_names"], header["fields"], strict=True)
    assert {name for name, field in fields if field.get("is_numeric")} == {"grade", "owner"}


def test_headings_with_spaces_around_them() -> None:
    training, rows = (own[NUMBERS].add_prefix(" ") for own in (TRAINING, X))
    report = svmcert.verify(fit(StandardScaler(), SVC(), on=training), rows, vary={" age": 9})
    assert [*report.changes(label=report.counterexamples().index[0])] == [" age"]


def test_arrays_are_varied_by_position() -> None:
    first = columns((StandardScaler(), [1, 2]), (OneHotEncoder(), [3, 4]))
    estimator = fit(first, SVC(), on=TRAINING.to_numpy())
    cells = X.to_numpy()
    labels, swapped = estimator.predict(cells), X.replace({"sex": {"f": "m", "m": "f"}}).to_numpy()
    flips = estimator.predict(swapped) != labels
    for rows in [cells, cells.tolist()]:
        report = svmcert.verify(estimator, rows, vary={3: "any"})
        np.testing.assert_array_equal(report.counterexamples(), swapped[flips])


def test_a_row_outside_the_domain_of_a_logarithm_is_named() -> None:
    rows = X.assign(income=X.income.mask(np.arange(len(X)) == 7, -5))
    with pytest.raises(ValueError, match="sample 7"):
        svmcert.verify(fit(table(LOG, OneHotEncoder()), SVC()), rows, vary=VARY)


def test_a_skipped_row_needs_no_target() -> None:
    estimator = pipe(table(StandardScaler(), OneHotEncoder()), SVR()).fit(TRAINING, TRAINING.age)
    rows = with_gaps(X)
    targets = rows.age.mask(rows.income.isna())
    report = svmcert.verify(estimator, rows, targets, eps=0, within=9, skip_incomplete=True)
    np.testing.assert_array_equal(report.labels, rows.dropna().age)


def test_radius_counts_whole_steps() -> None:
    report = svmcert.radius(MODEL, X, vary={"age": 1}, max_eps=10, tolerance=1)
    labels = MODEL.predict(X)
    flips = [
        np.any([MODEL.predict(X.assign(age=X.age + own)) != labels for own in (step, -step)], 0)
        for step in range(11)
    ]
    first = np.where(np.any(flips, axis=0), np.argmax(flips, axis=0), np.nan)
    np.testing.assert_array_equal(report.smallest_refuted, first)


def test_bounds_hold_the_enumerated_outputs() -> None:
    first = table(StandardScaler(), OneHotEncoder())
    estimator = pipe(first, SVR()).fit(TRAINING, LABELS == "yes")
    report = svmcert.bounds(estimator, X, vary=VARY, tolerance=1e-6)
    others, origins = enumerate_regions(X)
    outputs = pd.Series(estimator.predict(others)).groupby(origins)
    assert (report.lower[:, 0] <= outputs.min()).all()
    assert (report.upper[:, 0] >= outputs.max()).all()
    assert (report.reason == "").all()
    np.testing.assert_allclose(report.least[:, 0], outputs.min(), atol=2e-6)
    np.testing.assert_allclose(report.greatest[:, 0], outputs.max(), atol=2e-6)
    least, _ = report.extremes(position=3)
    assert estimator.predict(pd.DataFrame([least])) == pytest.approx(report.least[3])


def test_incomplete_rows() -> None:
    rows = with_gaps(X)
    with pytest.raises(ValueError, match=r"nan in row 1, column 'job'.*skip_incomplete"):
        svmcert.verify(MODEL, rows, vary=VARY)
    report = svmcert.verify(MODEL, rows, y, vary={"sex": "any"}, skip_incomplete=True)
    is_complete = rows.notna().all(axis=1).to_numpy()
    np.testing.assert_array_equal(report.samples, np.flatnonzero(is_complete))
    whole = svmcert.verify(MODEL, X, y, vary={"sex": "any"})
    np.testing.assert_array_equal(report.verdicts, whole.verdicts[is_complete])
    with pytest.raises(IndexError, match="not verified"):
        report.counterexample(position=1)


def test_ids_and_groups(tmp_path: Any) -> None:
    rows = X.assign(team=np.where(X.age > 40, "007", "b")).set_index("team", append=True)
    report = svmcert.verify(
        MODEL, rows, y, vary=VARY, id_column="id", group_by="team", out=tmp_path
    )
    frame, saved = report.to_frame(), pd.read_csv(tmp_path / "results.csv", dtype=str)
    assert frame.id.tolist() == saved.id.tolist() == X.id.tolist()
    assert frame.group.tolist() == saved.group.tolist()
    assert {*saved.group} == {"007", "b"} and "007" in repr(report)
    changed = pd.read_csv(tmp_path / "counterexamples.csv")
    assert {*changed.id} == {*report.counterexamples().id}


def test_an_id_column_is_no_feature_of_an_estimator_without_names() -> None:
    estimator = fit(StandardScaler(), SVC(), on=TRAINING[NUMBERS].to_numpy())
    report = svmcert.verify(estimator, X[["id", *NUMBERS]], vary={"age": 2}, id_column="id")
    np.testing.assert_array_equal(report.predicted, estimator.predict(X[NUMBERS].to_numpy()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"salary": 1}}, "'salary', which is not a feature"),
        ({"vary": {"sex": 1}}, "holds categories"),
        ({"vary": {"income": "any"}}, "holds numbers"),
        ({"vary": {"job": ["baker"]}}, "no category .baker"),
        ({"vary": {"job": [None]}}, "missing value"),
        ({"vary": {"age": -1}}, "at least 0"),
        ({"vary": {}}, "columns that vary"),
        ({"integers": ["years"]}, "'years', which is not a feature"),
        ({"group_by": "team"}, "'team', but X has 0"),
        ({"feature_radii": {"age": 2}}, "together with"),
        ({"X": X.assign(job="baker")}, "'baker' in row 0, column 'job', a category"),
    ],
)
def test_bad_input_names_its_cause(arguments: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        svmcert.verify(MODEL, **{"X": X, "vary": VARY, **arguments})


def test_the_command_line_verifies_an_exported_table(cli: str, tmp_path: Any) -> None:
    numbers = pipe(SimpleImputer(add_indicator=True), PowerTransformer())
    first = table(numbers, pipe(FREQUENT, OneHotEncoder(handle_unknown="ignore")))
    estimator = fit(first, SVC(), on=with_gaps(TRAINING))
    rows = with_gaps(X.assign(job=X.job.mask(X.age % 4 == 0, "baker")))
    svmcert.export(estimator, tmp_path / "model")
    svmcert.export(estimator, tmp_path / "checked", rows)
    assert (tmp_path / "model").read_bytes() == (tmp_path / "checked").read_bytes()
    rows.assign(label=y).to_csv(tmp_path / "rows.csv", index=False)
    vary = "age=2,sex=any,job=any,grade=1|2,owner=0|1"
    command = f"verify model --data rows.csv --vary {vary} --integers age --out run".split()
    subprocess.run([cli, *command], cwd=tmp_path, check=True, capture_output=True)
    report = check_against_enumeration(estimator, rows)
    assert pd.read_csv(tmp_path / "run/results.csv").verdict.tolist() == [*report.verdicts[:, 0]]


def test_a_model_with_no_new_step_has_no_new_keys(tmp_path: Any) -> None:
    svmcert.export(fit(columns((StandardScaler(), NUMBERS)), SVC()), tmp_path / "model", X)
    header = json.loads((tmp_path / "model").read_text().splitlines()[0])
    assert "fields" not in header and [*header["pipeline"]] == ["columns", "steps", "projection"]
