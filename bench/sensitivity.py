"""Compares the cost of gradients by the training data with that of one retraining.

The model tells Fashion-MNIST's shirts from its coats. This needs the Python package and the command
line in release builds, and Debian's dataset-fashion-mnist. Everything runs on one thread, and every
time is CPU time.
"""

import argparse
import json
import resource
import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import fashion
import numpy as np
import processes
import svmcert
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from python import timed

CLASSES = [fashion.COAT, fashion.SHIRT]


def command_line(cli: Path, model: SVC, arrays: dict[str, Any]) -> processes.Cost:
    with tempfile.TemporaryDirectory() as scratch:
        svmcert.export(model, Path(scratch, "shirts.model"))
        words: list[processes.Word] = ["sensitivity", Path(scratch, "shirts.model"), "-c", model.C]
        for option, array in arrays.items():
            np.save(Path(scratch, f"{option}.npy"), array)
            words += [f"--{option}", Path(scratch, f"{option}.npy")]
        return processes.timed(*words, "--noise", 1e-4, "--threads", 1, "--json", program=cli)


def measure(cli: Path, samples: int) -> None:
    X, y = fashion.images("train", CLASSES)
    tests = fashion.images("t10k", CLASSES)[0][: samples + 1]
    _, retraining, model = timed(lambda: SVC(gamma=0.05, C=5).fit(X, y))
    print(f"{len(X)} rows, {len(model.support_)} support vectors")
    whole = command_line(cli, model, {"train": X, "train-labels": y, "data": tests[:1]})

    _, setup, study = timed(lambda: svmcert.sensitivity(model, X, y, threads=1))
    first, *further = (timed(partial(study.gradient, x))[1] for x in tests)
    for name, seconds in [
        ("retraining with scikit-learn", retraining),
        ("the first gradient, with the set-up", setup + first),
        (f"each further gradient, mean of {samples}", statistics.mean(further)),
        ("the command, for one sample", whole.cpu_seconds),
    ]:
        print(f"  {name:40} {seconds:7.2f} s, 1/{retraining / seconds:.1f} of a retraining")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Peak memory: {peak:.0f} MiB in Python, {whole.peak_mib:.0f} MiB in the command")
    print(json.dumps(json.loads(whole.output)["pairs"][0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cli", type=Path, default=processes.BINARY)
    parser.add_argument("--samples", type=int, default=10)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        measure(arguments.cli, arguments.samples)


if __name__ == "__main__":
    main()
