"""Samples, labels and regions as users have them."""

import tracemalloc
from typing import Any

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from support import blobs

import svmcert

X, y = blobs(120, 3)
FRAME = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(120) * 10)
PLAIN = pipe(StandardScaler(), SVC()).fit(X, y)
NAMED = pipe(StandardScaler(), SVC()).fit(FRAME, y)
EXPECTED = svmcert.verify(PLAIN, X, y, eps=0.3)


def moves(report: svmcert.Report) -> Any:
    """How far each feature moves in any counterexample."""
    refuted = np.flatnonzero(report.verdicts[:, -1] == "vulnerable")
    points = np.array([report.counterexample(position=int(sample)) for sample in refuted])
    return np.abs(points - X[refuted]).max(axis=0)


@pytest.mark.parametrize(
    ("estimator", "samples"),
    [
        (PLAIN, X.tolist()),
        (PLAIN, np.asfortranarray(X)),
        (PLAIN, X.astype(">f8")),
        (PLAIN, X.astype(object)),
        (PLAIN, sparse.csr_matrix(X)),
        (PLAIN, sparse.coo_array(X)),
        (PLAIN, FRAME),
        (NAMED, X),
        (NAMED, pd.DataFrame(X)),
        (NAMED, FRAME),
        (NAMED, FRAME.convert_dtypes()),
        (NAMED, FRAME[list("fcabed")].assign(note="text", label=y)),
    ],
)
def test_every_container_gives_the_same_result(estimator: Any, samples: Any) -> None:
    assert svmcert.verify(estimator, samples, y, eps=0.3).summary == EXPECTED.summary


def test_counterexamples_of_a_frame_are_named() -> None:
    shuffled = FRAME[list("fcabed")]
    report = svmcert.verify(NAMED, shuffled, eps=0.3, feature_radii=[0, 1, 1, 1, 1, 1])
    sample = int(np.argmax(report.verdicts == "vulnerable"))
    point = report.counterexample(position=sample, eps=0.3)
    change = (point - shuffled.iloc[sample]).abs()
    assert change["f"] == 0 < change.max() <= 0.3 + 1e-12
    assert NAMED.predict(point.to_frame().T) != report.predicted[sample]
    assert report.to_frame().index.equals(FRAME.index)


def test_ignored_columns_may_hold_anything() -> None:
    table = FRAME.assign(who=[f"p{row}" for row in range(len(X))], b=np.nan)
    columns = ColumnTransformer([("s", StandardScaler(), ["f", "a", "c"])])
    fitted = pipe(columns, SVC()).fit(table, y)
    for given in [table, table[["c", "a", "f"]]]:
        report = svmcert.verify(fitted, given, y, eps=0.3, clip=(-100, 100))
        np.testing.assert_array_equal(report.predicted, fitted.predict(table))
        sample = int(np.argmax(report.verdicts == "vulnerable"))
        point = report.counterexample(position=sample).to_frame().T
        assert fitted.predict(point) != report.predicted[sample]


def test_wide_sparse_samples_stay_sparse() -> None:
    wide = sparse.random_array((400, 200_000), density=1e-4, format="csr", random_state=0)
    wide.indices, wide.indptr = wide.indices.astype(np.int32), wide.indptr.astype(np.int32)
    fitted = LinearSVC().fit(wide, np.arange(400) % 2)
    tracemalloc.start()
    report = svmcert.verify(fitted, wide, eps=1e-7)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (report.verdicts == "robust").all()
    assert peak < np.prod(wide.shape)  # An eighth of the dense size.


def test_unsorted_and_repeated_sparse_entries_are_left_as_they_were() -> None:
    fitted = LinearSVC().fit(X, y)
    messy = sparse.csr_array(([4.0, 1.0, 5.0], [5, 0, 5], [0, 3]), shape=(1, 6))
    tidy = svmcert.radius(fitted, [[1, 0, 0, 0, 0, 9]], max_eps=5)
    assert svmcert.radius(fitted, messy, max_eps=5).largest_proved == tidy.largest_proved
    assert messy.indices.tolist() == [5, 0, 5]


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "a", "A"])[y],
        np.array(["b", "a", "c"], dtype=object)[y],
        np.array([-1, 7, 3], dtype=np.int8)[y],
        np.array([1.0, 2.0, 3.0], dtype=np.float32)[y],
        y == 0,
        pd.Series(np.array(["x", "y", "z"])[y], dtype="category"),
    ],
)
def test_labels_are_the_users_own(labels: Any) -> None:
    fitted = SVC().fit(X, labels)
    report, own = svmcert.verify(fitted, X, labels, eps=0), fitted.predict(X)
    assert report.predicted.dtype == own.dtype
    np.testing.assert_array_equal(report.predicted, own)
    assert report.summary["classifiers"][0]["correct"] == (own == labels).sum()


def test_labels_of_another_type_or_unknown() -> None:
    for labels in [y.astype(float), y.astype(str), y[:, None]]:
        assert svmcert.verify(PLAIN, X, labels, eps=0.3).summary == EXPECTED.summary
    with pytest.warns(UserWarning, match=r"40 samples .*such as 3"):
        svmcert.verify(PLAIN, X, y + 1, eps=0)


def test_regions() -> None:
    def verify(**options: Any) -> svmcert.Report:
        return svmcert.verify(NAMED, FRAME, eps=0.5, **options)

    named = moves(verify(feature_radii={"a": 0, "f": 4}))
    np.testing.assert_allclose(named, [0, 0.5, 0.5, 0.5, 0.5, 2])
    np.testing.assert_allclose(moves(verify(frame=(3, 2, 1, 0))), [0.5, 0, 0.5, 0.5, 0, 0.5])
    boxed = verify(boxes=(FRAME - 0.25, (FRAME + 0.25)[list("fedcba")]))
    np.testing.assert_allclose(moves(boxed), 0.75)
    reordered = FRAME[list("fedcba")]
    with pytest.raises(ValueError, match="must be a data frame like X"):
        svmcert.verify(NAMED, reordered, boxes=(reordered.to_numpy(), reordered.to_numpy()))
    clipped = svmcert.verify(NAMED, FRAME, eps=50, clip=(FRAME.min(), FRAME.max().to_numpy()))
    points = np.array([clipped.counterexample(position=sample) for sample in range(len(X))])
    assert (X.min(axis=0) <= points).all() and (points <= X.max(axis=0)).all()


def with_cell(value: Any) -> Any:
    table = FRAME.astype(object)
    table.iloc[7, 2] = value
    return table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": with_cell(np.nan)}, "nan in row 7, column 'c'"),
        ({"X": with_cell(pd.NA)}, "<NA> in row 7, column 'c'"),
        ({"X": with_cell("n/a")}, "'n/a' in row 7, column 'c'"),
        ({"X": sparse.csr_array(with_cell(np.inf).astype(float))}, "inf in row 7, column 'c'"),
        ({"X": np.ma.masked_equal(X, X[7, 2])}, "nan in row 7"),
        ({"X": FRAME.drop(columns="d")}, "one column 'd', but has 0"),
        ({"X": FRAME[list("abcdefa")]}, "one column 'a', but has 2"),
        ({"X": X[:, :5]}, "5 features, but the estimator has 6"),
        ({"X": X[0]}, "a row for each sample"),
        ({"X": X[:0]}, "no samples"),
        ({"X": X * 1j}, "real numbers"),
        ({"y": y[1:]}, "a label for each"),
        ({"eps": -1}, "at least 0"),
        ({"eps": [np.nan]}, "not a finite"),
        ({"eps": []}, "no radii"),
        ({"clip": (0, 1)}, "outside its domain"),
        ({"clip": 1}, "a pair"),
        ({"clip": (np.nan, 1e3)}, "lower end"),
        ({"feature_radii": {"z": 1}}, "names 'z'"),
        ({"feature_radii": [1, 2]}, "each of 6 columns"),
        ({"boxes": (X + 1, X)}, "above its upper end"),
        ({"classes": (0, 9), "y": y}, "no class"),
        ({"method": "fast"}, "method must be"),
        ({"threads": 0}, "at least 1"),
    ],
)
def test_bad_input_names_its_cause(arguments: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        svmcert.verify(NAMED, **{"X": FRAME, "eps": 0, **arguments})


def test_a_misspelt_or_mistyped_option_is_an_error() -> None:
    with pytest.raises(TypeError, match="epsilon"):
        svmcert.verify(PLAIN, X, eps=0, epsilon=0.1)  # type: ignore[call-arg]
    with pytest.raises(TypeError, match="budget"):
        svmcert.verify(PLAIN, X, eps=0, budget="lots")  # type: ignore[arg-type]


def test_verify_needs_a_radius_unless_it_has_boxes() -> None:
    with pytest.raises(TypeError, match="needs eps"):
        svmcert.verify(PLAIN, X)
    assert svmcert.verify(PLAIN, X, boxes=(X - 0.1, X + 0.1)).eps.tolist() == [0]


def test_a_bare_integer_never_picks_another_row_than_the_index_shows() -> None:
    shuffled = FRAME.set_axis(np.roll(np.arange(len(X)), 1))
    for report in [
        svmcert.verify(NAMED, shuffled, eps=9),
        svmcert.radius(NAMED, shuffled, max_eps=9),
    ]:
        with pytest.raises(ValueError, match="label=99 or position=99"):
            report.counterexample(99)
        assert report.counterexample(label=99).equals(report.counterexample(position=100))
        assert not report.counterexample(label=99).equals(report.counterexample(position=99))
        with pytest.raises(KeyError, match="0 times"):
            report.counterexample(label=500)
        with pytest.raises(TypeError, match="one row"):
            report.counterexample(1, label=1)

    named = svmcert.verify(NAMED, FRAME.set_axis(["twice", *map(str, range(118)), "twice"]), eps=9)
    assert named.counterexample(5).equals(named.counterexample(label="4"))
    with pytest.raises(KeyError, match="2 times"):
        named.counterexample(label="twice")
