"""The memory and disk that wide sparse data and a large dense array take.

Needs NumPy, SciPy and scikit-learn. Every counterexample is checked with scikit-learn.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Literal

import numpy as np
import scipy.sparse
from processes import BINARY, disk_mib, timed
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.svm import LinearSVC

VALUES_PER_SAMPLE = 60


def write_model(path: Path, weights: np.ndarray) -> None:
    header = "solver_type L2R_L2LOSS_SVC\nnr_class 2\nlabel 1 0\n"
    header += f"nr_feature {len(weights)}\nbias -1\nw"
    np.savetxt(path, weights, fmt="%.17g", header=header, comments="")


def sparse(program: Path, folder: Path, samples: int, features: int, eps: float) -> None:
    """A model trained on 20 times as many samples, so that it uses most of the features."""
    rng, rows = np.random.default_rng(0), 20 * samples
    columns = rng.integers(features, size=rows * VALUES_PER_SAMPLE)
    starts = np.arange(rows + 1) * VALUES_PER_SAMPLE
    x = scipy.sparse.csr_matrix((rng.random(len(columns)), columns, starts), (rows, features))
    x.sum_duplicates()
    y = (x @ rng.normal(size=features) > 0).astype(int)
    model = LinearSVC(fit_intercept=False).fit(x, y)
    write_model(folder / "model", model.coef_[0])
    dump_svmlight_file(x[:samples], y[:samples], str(folder / "data"), zero_based=False)
    out = folder / f"run-{features}-{eps}"
    job = ("verify", folder / "model", "--data", folder / "data", "--index-base", 1)
    cost = timed(*job, "--eps", eps, "--out", out, "--json", program=program)
    vulnerable = cost.classifier["rows"][0]["vulnerable"]
    print(
        f"{samples} x {features} at {eps}: {vulnerable} vulnerable, {disk_mib(out):.0f} MiB "
        f"written, peak {cost.peak_mib:.0f} MiB, {cost.cpu_seconds:.1f} s of CPU"
    )
    if (out / "counterexamples.npz").exists():
        verdicts = np.loadtxt(out / "results.csv", str, delimiter=",", skiprows=1, usecols=5)
        saved, _ = load_svmlight_file(folder / "data", n_features=features, zero_based=False)
        before = saved[verdicts == "vulnerable"]
        after = scipy.sparse.load_npz(out / "counterexamples.npz")
        if abs(after - before).max() > eps or any(model.predict(after) == model.predict(before)):
            raise SystemExit("a counterexample is wrong")


def dense(program: Path, folder: Path, kind: str, order: Literal["C", "F"]) -> None:
    rng, path = np.random.default_rng(0), folder / "dense.npy"
    rows = 400_000 // np.dtype(kind).itemsize
    np.save(path, np.asarray(rng.random((rows, 784)), dtype=kind, order=order))
    write_model(folder / "model", rng.normal(size=784))
    cost = timed("verify", folder / "model", "--data", path, "--eps", 1e-4, program=program)
    size = path.stat().st_size
    print(
        f"{size / 1e6:.0f} MB of {kind} in {order} order: peak {cost.peak_mib:.0f} MiB, "
        f"{cost.peak_mib * 2**20 / size:.2f} times its size"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=BINARY)
    program = parser.parse_args().program
    with tempfile.TemporaryDirectory() as name:
        for samples, features in [(1000, 100_000), (800, 1_000_000)]:
            for eps in [0.01, 0.001]:
                sparse(program, Path(name), samples, features, eps)
        dense(program, Path(name), "float32", "C")
        dense(program, Path(name), "float64", "C")
        dense(program, Path(name), "float32", "F")


if __name__ == "__main__":
    main()
