"""The package's commands, as processes."""

import bz2
import gzip
import io
import os
import pickle
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import pyarrow
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline as pipe
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from support import blobs

import svmcert

COMMAND = [sys.executable, "-m", "svmcert"]
X, y = blobs(60, 2)
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(kind=["u", "v", "w"] * 20)
ENCODER = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
MODEL = pipe(ENCODER, SVC()).fit(FRAME, y)


def run(folder: Path, line: str) -> subprocess.CompletedProcess[str]:
    command = [*COMMAND, *line.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def export(folder: Path, line: str, monkeypatch: pytest.MonkeyPatch) -> int:
    """The same in this process, which spares importing scikit-learn again."""
    from svmcert._saved import main

    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["svmcert", "export", *line.split()])
    return main()


def test_from_a_saved_pipeline_and_parquet_to_an_audit(tmp_path: Path) -> None:
    joblib.dump(MODEL, tmp_path / "model.joblib")
    FRAME.assign(label=y).to_parquet(tmp_path / "test.parquet")
    check = '[[check]]\nmodel = "model.svmcert"\ndata = "test.parquet"\nvary = "kind=any,a=5%"\n'
    refused = run(tmp_path, "verify model.joblib --data test.parquet --eps 0")
    assert refused.returncode == 2 and "python -m svmcert export" in refused.stderr
    exported = run(tmp_path, "export model.joblib model.svmcert")
    assert exported.returncode == 0 and "runs any code" in exported.stderr
    for minimum, code in [(50, 0), (100, 1)]:
        (tmp_path / "audit.toml").write_text(f"{check}min_certified_accuracy = {minimum}\n")
        assert run(tmp_path, "audit audit.toml").returncode == code


def dumped(compress: Any) -> bytes:
    joblib.dump(MODEL, file := io.BytesIO(), compress=compress)
    return file.getvalue()


def zipped() -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("model.pkl", pickle.dumps(MODEL))
    return file.getvalue()


SAVERS = {
    "protocol 0": lambda: pickle.dumps(MODEL, 0),
    "gzip": lambda: gzip.compress(pickle.dumps(MODEL)),
    "bzip2": lambda: bz2.compress(pickle.dumps(MODEL)),
    "zlib": lambda: dumped(3),
    "xz": lambda: dumped("xz"),
    "lzma": lambda: dumped("lzma"),
    "zstd": lambda: pyarrow.compress(dumped(0), "zstd", asbytes=True),
    "lz4": lambda: pyarrow.compress(dumped(0), "lz4", asbytes=True),
    "zip": zipped,
    "skops": lambda: pytest.importorskip("skops.io").dumps(MODEL),
}


@pytest.mark.parametrize("kind", SAVERS)
def test_every_way_of_saving(kind: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "saved").write_bytes(SAVERS[kind]())
    assert export(tmp_path, "saved model", monkeypatch) == 0
    svmcert.export(MODEL, tmp_path / "direct")
    assert (tmp_path / "model").read_bytes() == (tmp_path / "direct").read_bytes()


def test_an_export_for_float32(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    joblib.dump(model := pipe(StandardScaler(), SVC()).fit(X, y), tmp_path / "saved")
    assert export(tmp_path, "saved model --float32", monkeypatch) == 0
    svmcert.export(model, tmp_path / "direct", X.astype(np.float32))
    assert (tmp_path / "model").read_bytes() == (tmp_path / "direct").read_bytes()


@pytest.mark.parametrize(
    ("contents", "line", "message"),
    [
        (pickle.dumps(MODEL), "saved ./saved", "would replace"),
        (pickle.dumps(MODEL), "absent model", "No such file"),
        (pickle.dumps(MODEL), "saved absent/model", "absent/model"),
        (pickle.dumps(MODEL)[:200], "saved model", "cannot load"),
        (b"a,b\n\x1b[2J", "saved model", "cannot load"),
        (pickle.dumps({"model": MODEL}), "saved model", "holds a dict"),
        (pickle.dumps(SVC()), "saved model", "not fitted"),
        (pickle.dumps(LogisticRegression().fit(X, y)), "saved model", "LogisticRegression cannot"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failed_export_names_its_cause_and_changes_nothing(
    contents: bytes, line: str, message: str, tmp_path: Path, monkeypatch: Any, capsys: Any
) -> None:
    (tmp_path / "saved").write_bytes(contents)
    assert export(tmp_path, line, monkeypatch) == 2
    assert message in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [contents]


def test_the_command_is_the_binary(cli: str, tmp_path: Path) -> None:
    for line in ["--help", "--version", "verify", "verify absent --data absent --eps 1"]:
        ours = run(tmp_path, line)
        theirs = subprocess.run([cli, *line.split()], capture_output=True, text=True, check=False)
        assert vars(ours) | {"args": None} == vars(theirs) | {"args": None}


def test_the_command_does_not_wait_for_numpy() -> None:
    code = "import sys, svmcert._command; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_cluster_cleanly(number: int, tmp_path: Path) -> None:
    svmcert.export(SVC().fit(X, y), tmp_path / "model")
    np.save(tmp_path / "data.npy", X)

    def start(line: str) -> subprocess.Popen[str]:
        command = [*COMMAND, *line.split()]
        return subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)

    processes = [start("coordinator --state . --listen 127.0.0.1:0")]
    try:
        while not all((tmp_path / f"{role}.access").exists() for role in ["client", "worker"]):
            assert processes[0].poll() is None
            time.sleep(0.02)
        processes.insert(0, start("worker --cluster worker.access --threads 1"))
        line = "verify model --data data.npy --eps 0.1"
        assert run(tmp_path, f"{line} --cluster client.access").stdout == run(tmp_path, line).stdout
        for process in processes:
            os.kill(process.pid, number)
            assert "Traceback" not in process.communicate(timeout=60)[1]
            assert process.returncode == 0
    finally:
        for process in processes:
            process.kill()
            process.communicate()
