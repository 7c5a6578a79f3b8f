"""Certificates, and `svmcert.check`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from support import UNITS, blobs

import svmcert

X, Y = blobs(90, 3)
A, B = blobs(12, 3, seed=1)


def fitted(C=1.0):
    return make_pipeline(StandardScaler(), SVC(C=C)).fit(X, Y)


def test_each_question_is_confirmed(tmp_path):
    svr, kept = SVR().fit(X, X[:, 0]), {"certificates": True, "budget": 0.05}
    report = svmcert.verify(fitted(), A, B, eps=[0.1, "1/2"], out=tmp_path / "a", **kept)
    svmcert.radius(fitted(), A, max_eps=1, clip=(-np.inf, 99), norm=2, out=tmp_path / "b", **kept)
    svmcert.verify(svr, A, A[:, 0], eps=0.3, within="20%", out=tmp_path / "c", **kept)
    svmcert.bounds(svr, A, eps=0.2, out=tmp_path / "d", **kept)

    found = svmcert.check(tmp_path / "a", fitted(), A, B)
    assert found.confirmed, found
    assert found.proofs == (report.verdicts == "robust").any(axis=1).sum() > 0
    assert found.counterexamples == (report.verdicts == "vulnerable").any(axis=1).sum() > 0
    assert svmcert.check(tmp_path / "b", fitted(), A)
    assert svmcert.check(tmp_path / "c", svr, A, A[:, 0])
    assert (found := svmcert.check(tmp_path / "d", svr, A)), found
    assert found.ranges == len(A)


def test_another_estimator_other_arrays_and_forged_rows_fail(tmp_path):
    svmcert.verify(fitted(), A, B, eps=0.3, feature_radii=UNITS, out=tmp_path, certificates=True)
    with pytest.raises(TypeError, match="feature_radii"):
        svmcert.check(tmp_path, fitted(), A, B)
    with pytest.raises(TypeError, match="estimator"):
        svmcert.check(tmp_path)
    assert svmcert.check(tmp_path, fitted(), A, B, feature_radii=UNITS)
    for what, arguments, radii in [
        ("model", (fitted(C=1.01), A, B), UNITS),
        ("data", (fitted(), A, B[::-1]), UNITS),
        ("region", (fitted(), A, B), UNITS / 2),
    ]:
        found = svmcert.check(tmp_path, *arguments, feature_radii=radii)
        assert not found
        assert found.failures[0].startswith(f"the {what} is not the one")

    results = tmp_path / "results.csv"
    results.write_text(results.read_text().replace("vulnerable", "robust", 1))
    [failure] = svmcert.check(tmp_path, fitted(), A, B, feature_radii=UNITS).failures
    assert "verdict is robust" in failure


def test_a_table_is_confirmed(tmp_path):
    frame = pd.DataFrame({"z": X[:, 0], "age": X[:, 1].round().astype(int), "job": Y[::-1] % 2})
    frame["job"] = frame.job.map({0: "clerk", 1: "sales"})
    columns = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    model, vary = make_pipeline(columns, SVC()).fit(frame, Y), {"z": "20%", "job": "any", "age": 1}
    svmcert.verify(model, frame, Y, vary=vary, group_by="job", out=tmp_path, certificates=True)
    assert (found := svmcert.check(tmp_path, model, frame, Y)), found


def test_a_run_of_the_command_line_is_read_from_its_files(tmp_path):
    svmcert.export(fitted(), tmp_path / "m.svmcert")
    np.save(tmp_path / "x.npy", A)
    words = "verify m.svmcert --data x.npy --eps 0.2 --out run --certificates"
    subprocess.run([sys.executable, "-m", "svmcert", *words.split()], cwd=tmp_path, check=True)
    assert svmcert.check(tmp_path / "run", model=tmp_path / "m.svmcert", data=tmp_path / "x.npy")


def test_certificates_need_a_folder_and_a_check_needs_certificates(tmp_path):
    with pytest.raises(ValueError, match=r"^certificates needs out"):
        svmcert.verify(fitted(), A, eps=0.1, certificates=True)
    svmcert.verify(fitted(), A, eps=0.1, out=tmp_path)
    with pytest.raises(ValueError, match="without certificates"):
        svmcert.check(tmp_path, fitted(), A)
