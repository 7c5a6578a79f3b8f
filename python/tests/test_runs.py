"""Reports, folders, interruption, clusters and exported files."""

import json
import signal
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.svm import SVC
from support import blobs
from test_estimators import DENSE

import svmcert

X, y = blobs(120, 3)
MODEL = clone(DENSE["standard"]).fit(X, y)
# With no gap small enough to stop at, this method keeps one undecided sample busy for good.
ENDLESS: Any = {"eps": 0.6, "method": "subgradient", "theta": 0, "max_steps": 10**15}


def test_columns_follow_the_order_of_eps() -> None:
    ascending = svmcert.verify(MODEL, X, eps="0.1:0.3:0.1")
    assert ascending.eps.tolist() == [0.1, 0.2, 0.3]
    shuffled = svmcert.verify(MODEL, X, eps=[0.3, 0.1, 0.2, 0.3])
    np.testing.assert_array_equal(shuffled.verdicts, ascending.verdicts[:, [2, 0, 1, 2]])
    for (sample, column), verdict in np.ndenumerate(shuffled.verdicts):
        point = shuffled.counterexample(sample, shuffled.eps.item(column))
        assert (point is not None) == (verdict == "vulnerable")


def test_a_report_is_what_its_folder_holds(tmp_path: Path) -> None:
    report = svmcert.verify(MODEL, X, y, eps=[0.1, 0.4], out=tmp_path)
    assert report.summary == json.loads((tmp_path / "summary.json").read_text())
    stored = pd.read_csv(tmp_path / "results.csv", keep_default_na=False)
    frame = report.to_frame()
    pd.testing.assert_frame_equal(frame, stored[frame.columns], check_dtype=False)
    assert "provably robust" in repr(report)


def test_the_page_names_a_data_frames_columns(tmp_path: Path) -> None:
    frame = pd.DataFrame(X).add_prefix("<size> ")
    svmcert.verify(MODEL, frame, y, eps=1.0, out=tmp_path / "frame")
    assert "&lt;size&gt; 0" in (tmp_path / "frame/report.html").read_text(encoding="utf-8")
    svmcert.verify(MODEL, X, y, eps=1.0, out=tmp_path / "array")
    assert "feature 0" in (tmp_path / "array/report.html").read_text(encoding="utf-8")


def test_radius_brackets_each_sample(tmp_path: Path) -> None:
    report = svmcert.radius(MODEL, X[:20], y[:20], max_eps=4, tolerance=0.01, out=tmp_path)
    frame, stored = report.to_frame(), pd.read_csv(tmp_path / "radii.csv")
    pd.testing.assert_frame_equal(frame.drop(columns="reason"), stored[frame.columns[:-1]])
    for sample, eps in enumerate(report.smallest_refuted):
        point = report.counterexample(sample)
        assert report.largest_proved[sample] < np.abs(point - X[sample]).max() <= eps + 1e-12
        assert MODEL.predict([point]) != report.predicted[sample]


def test_plot() -> None:
    report = svmcert.verify(MODEL, X, y, eps=[0.1, 0.4])
    robust, certified = report.plot(Figure().subplots()).get_lines()
    is_robust, is_correct = report.verdicts == "robust", (report.predicted == y)[:, None]
    np.testing.assert_allclose(np.array(robust.get_ydata()), 100 * is_robust.mean(axis=0))
    shares = 100 * (is_robust & is_correct).mean(axis=0)
    np.testing.assert_allclose(np.array(certified.get_ydata()), shares)


def test_a_pair_of_classes() -> None:
    svc = SVC(decision_function_shape="ovo").fit(X, y)
    report = svmcert.verify(svc, X, y, eps=0, classes=(2, 1))
    np.testing.assert_array_equal(report.samples, np.flatnonzero(y > 0))
    scores = svc.decision_function(X[y > 0])[:, 2]
    np.testing.assert_array_equal(report.predicted, np.where(scores > 0, 1, 2))
    with pytest.raises(IndexError):
        report.counterexample(0)


def test_a_folder_resumes_only_its_own_run(tmp_path: Path) -> None:
    first = svmcert.verify(MODEL, X, y, eps=0.3, out=tmp_path)
    # With no budget, these verdicts can only come from the folder.
    again = svmcert.verify(MODEL, X, y, eps=0.3, out=tmp_path, budget=0)
    np.testing.assert_array_equal(again.verdicts, first.verdicts)
    assert (svmcert.verify(MODEL, X, y, eps=0.3, budget=0).verdicts != first.verdicts).any()
    with pytest.raises(ValueError, match="other data"):
        svmcert.verify(MODEL, X + 1, y, eps=0.3, out=tmp_path)


def test_ctrl_c_stops_a_run_that_then_resumes(tmp_path: Path, request: Any) -> None:
    # A shell's background jobs start with the signal ignored, and this run would never end.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    started, seen = threading.Event(), []

    def progress(done: int, total: int) -> None:
        seen.append(total)
        started.set()

    def interrupt() -> None:
        started.wait()
        signal.raise_signal(signal.SIGINT)

    # The thread can run only if the call releases the GIL.
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        svmcert.verify(MODEL, X, y, out=tmp_path, progress=progress, **ENDLESS)
    assert set(seen) == {len(X)}
    assert not json.loads((tmp_path / "summary.json").read_text())["complete"]
    resumed = svmcert.verify(MODEL, X, y, eps=0.6, out=tmp_path)
    np.testing.assert_array_equal(resumed.verdicts, svmcert.verify(MODEL, X, eps=0.6).verdicts)


def test_the_progress_bar(capsys: pytest.CaptureFixture[str]) -> None:
    for progress, is_shown in [(True, True), (None, False)]:
        svmcert.verify(MODEL, X, progress=progress, timeout=0.02, threads=1, **ENDLESS)
        assert ("/120" in capsys.readouterr().err) == is_shown


def test_a_cluster_gives_the_local_result(cli: str, tmp_path: Path) -> None:
    client, worker = tmp_path / "client.access", tmp_path / "worker.access"
    with ExitStack() as processes:

        def start(*arguments: Any) -> subprocess.Popen[bytes]:
            process = processes.enter_context(subprocess.Popen([cli, *arguments]))
            processes.callback(process.kill)
            return process

        coordinator = start("coordinator", "--state", tmp_path, "--listen", "127.0.0.1:0")
        while not (client.exists() and worker.exists()):
            assert coordinator.poll() is None
            time.sleep(0.02)
        start("worker", "--cluster", worker, "--threads", "1")
        fitted = clone(DENSE["columns-pca"]).fit(X, y)
        remote = svmcert.verify(fitted, X, y, eps=[0.1, 0.3], cluster=client)
    local = svmcert.verify(fitted, X, y, eps=[0.1, 0.3])
    assert remote.summary == local.summary
    np.testing.assert_array_equal(remote.verdicts, local.verdicts)


@pytest.mark.parametrize("name", DENSE)
def test_the_command_line_reads_an_export(cli: str, tmp_path: Path, name: str) -> None:
    fitted = clone(DENSE[name]).fit(X.copy(), y)
    labels = fitted.predict(X.copy())
    svmcert.export(fitted, tmp_path / "exported.model")
    table = pd.DataFrame(X, columns=list("abcdef"))
    table.assign(label=labels).to_csv(tmp_path / "data.csv", index=False)
    arguments = ["exported.model", "--data", "data.csv", "--eps", "0.1", "--budget", "0.02"]
    subprocess.run([cli, "verify", *arguments, "--out", "cli"], cwd=tmp_path, check=True)
    svmcert.verify(
        fitted, X, labels, eps=0.1, budget=0.02, name="exported", out=tmp_path / "python"
    )
    ours, theirs = (
        json.loads((tmp_path / folder / "svmcert-state/run.json").read_text())["classifiers"]
        for folder in ["python", "cli"]
    )
    assert ours == theirs, "the hash of the model changed in the file"
    ours, theirs = (pd.read_csv(tmp_path / folder / "results.csv") for folder in ["python", "cli"])
    pd.testing.assert_frame_equal(ours, theirs)


def test_an_export_matches_columns_by_name(cli: str, tmp_path: Path) -> None:
    table, labels = pd.DataFrame(X, columns=list("abcdef")), np.array(["x", "é y", "z"])[y]
    fitted = clone(DENSE["standard"]).fit(table, labels)
    svmcert.export(fitted, tmp_path / "named.model", table)
    table[list("fcabed")].assign(label=labels).to_csv(tmp_path / "data.csv", index=False)
    command = [cli, "predict", "named.model", "--data", "data.csv"]
    printed = subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")
    assert printed.splitlines() == fitted.predict(table).tolist()


def test_a_deadline_leaves_tasks_pending_and_the_run_resumes(tmp_path: Path) -> None:
    with pytest.warns(UserWarning, match="did not finish"):
        stopped = svmcert.verify(MODEL, X, y, out=tmp_path, deadline=0.3, **ENDLESS)
    assert "pending" in stopped.verdicts and not stopped.summary["complete"]
    assert svmcert.verify(MODEL, X, y, eps=0.6, out=tmp_path, deadline="1h").summary["complete"]
    with pytest.raises(ValueError, match="deadline: expected a time"):
        svmcert.verify(MODEL, X, eps=0.1, deadline="soon")
