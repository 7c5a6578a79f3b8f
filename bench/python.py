"""Times the Python package against the command line and against scikit-learn's `predict`.

Needs the package and the command line in release builds, and Fashion-MNIST's IDX files (Debian's
dataset-fashion-mnist). Everything runs on one thread.
"""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fashion
import numpy as np
import svmcert
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

TRAINING_IMAGES = 4000
PREDICTED_IMAGES = 500


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(call: Callable[[], Any]) -> tuple[float, float, Any]:
    """The wall-clock seconds, the CPU seconds and the result."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    result = call()
    return time.perf_counter() - wall, cpu_seconds() - cpu, result


def iris() -> None:
    X, y = load_iris(return_X_y=True)
    model = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    runs = [timed(lambda: svmcert.verify(model, X, y, eps=0.1, threads=1)) for _ in range(31)]
    wall, cpu = (1000 * statistics.median(run[kind] for run in runs) for kind in (0, 1))
    print(f"iris, 150 samples at eps 0.1: {wall:.1f} ms ({cpu:.1f} ms of CPU), median of 31")


def clothes(cli: str, samples: int) -> None:
    train, labels = fashion.images("train")
    model = SVC(gamma=0.05, C=5).fit(train[:TRAINING_IMAGES], labels[:TRAINING_IMAGES])
    X, y = (array[:samples] for array in fashion.images("t10k"))
    print(f"Fashion-MNIST, {len(model.support_)} support vectors, {len(X)} samples at eps 0.01:")

    subset = X[:PREDICTED_IMAGES]
    *predict, predicted = timed(lambda: model.predict(subset))
    *python, report = timed(lambda: svmcert.verify(model, X, y, eps=0.01, clip=(0, 1), threads=1))
    with tempfile.TemporaryDirectory() as scratch:
        svmcert.export(model, Path(scratch, "SVC.model"))
        np.save(Path(scratch, "X.npy"), X)
        np.save(Path(scratch, "y.npy"), y)
        options = "SVC.model --data X.npy --labels y.npy --eps 0.01 --clip 0,1 --threads 1 --json"
        command = [cli, "verify", *options.split()]
        *command_line, printed = timed(lambda: subprocess.check_output(command, cwd=scratch))
    assert (report.predicted[: len(subset)] == predicted).all()
    assert json.loads(printed)["classifiers"] == report.summary["classifiers"]

    for name, (wall, cpu) in [
        (f"predict, scaled up from {len(subset)}", [s * len(X) / len(subset) for s in predict]),
        ("svmcert.verify", python),
        ("svmcert verify", command_line),
    ]:
        print(f"  {name:28} {wall:7.2f} s ({cpu:.2f} s of CPU, {cpu / python[1]:.2f} of Python's)")
    print(report)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", type=Path, default="target/release/svmcert")
    parser.add_argument("--samples", type=int, default=10_000)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        iris()
        clothes(str(arguments.cli.resolve()), arguments.samples)


if __name__ == "__main__":
    main()
