"""`--decision probability` against `svm-predict -b 1` and R. SVMCERT is the path of the binary."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runtimes import Points, draw, run, write_sparse

# The options that name the model, and for some points whether each gets the larger label.
Runtime = tuple[list[object], Callable[[Points], Points]]


def libsvm(kernel: int, folder: Path, threshold: float | None) -> Runtime:
    points, labels = draw(0, 80)
    data, model = write_sparse(folder / "data", points, (labels + kernel) % 2), folder / "model"
    run("svm-train", "-b", 1, "-t", kernel, "-g", 0.1, "-r", 1, data, model)

    def is_positive(points: Points) -> Points:
        write_sparse(data, points, np.zeros(len(points)))
        run("svm-predict", "-b", 1, data, model, folder / "out")
        table = pd.read_csv(folder / "out", sep=" ")
        return np.array(table["labels"] == 1 if threshold is None else table["1"] >= threshold)

    return [model], is_positive


def e1071(folder: Path, threshold: float | None) -> Runtime:
    def in_r(points: Points, code: str) -> str:
        np.savetxt(folder / "x", points, fmt="%.17g")
        start = f"library(e1071); setwd('{folder}'); x <- as.matrix(read.table('x'));"
        return run("Rscript", "-e", start + code)

    def is_positive(points: Points) -> Points:
        test = "p == 1" if threshold is None else f"attr(p, 'probabilities')[, '1'] >= {threshold}"
        ask = f"p <- predict(readRDS('object'), x, probability = TRUE); cat(as.integer({test}))"
        return np.array(in_r(points, ask).split()) == "1"

    points, labels = draw(0, 80)
    np.savetxt(folder / "y", labels % 2)
    in_r(
        points,
        "set.seed(0); m <- svm(x, factor(scan('y')), probability = TRUE); saveRDS(m, 'object');"
        "write.svm(m, 'model', 'scale')",
    )
    return [folder / "model", "--scale", folder / "scale", "--class-names", "0,1"], is_positive


@pytest.mark.parametrize("threshold", [None, 0.35])
@pytest.mark.parametrize("kind", [0, 1, 2, "e1071"])
def test_verdicts_hold_up_to_the_boundary(
    kind: int | str, threshold: float | None, tmp_path: Path
) -> None:
    model, is_positive = (
        libsvm(kind, tmp_path, threshold) if isinstance(kind, int) else e1071(tmp_path, threshold)
    )
    points = draw(1, 100)[0]
    sides = is_positive(points)
    ends = np.array([points[sides][0], points[~sides][0]])
    for _ in range(5):
        line = np.linspace(*ends, 1001)
        last = np.argmin(is_positive(line)) - 1
        ends = line[last : last + 2]
    # svm-predict prints six digits of a probability, but decides its label on all of them.
    nearest = -15 if threshold is None or kind == "e1071" else -4
    gaps = np.concatenate([side * np.logspace(nearest, -1, 30) for side in (1, -1)])
    samples = np.vstack([points, ends[0] + gaps[:, None] * [1, -2, 0.5, 1]])
    np.save(tmp_path / "samples.npy", samples)
    options = ["--decision", "probability", *(["--threshold", threshold] if threshold else [])]
    options += ["--data", tmp_path / "samples.npy", "--eps", "0,0.1", "--out", tmp_path / "run"]
    run(os.environ["SVMCERT"], "verify", *model, *options)

    rows = pd.read_csv(tmp_path / "run/results.csv")
    robust, refuted = (rows[rows.verdict == verdict] for verdict in ("robust", "vulnerable"))
    corners = np.array(np.meshgrid(*[[-1.0, 1.0]] * 4)).reshape(4, -1).T * (1 - 1e-12)
    attacks = samples[robust["sample"]][:, None] + robust.eps.to_numpy()[:, None, None] * corners
    expected = np.repeat(robust.predicted == 1, len(corners))
    np.testing.assert_array_equal(is_positive(attacks.reshape(-1, 4)), expected)

    assert len(refuted) > 10 and len(robust) > 100
    found = np.load(tmp_path / "run/counterexamples.npy")[refuted.counterexample.astype(int)]
    assert (is_positive(found) != is_positive(samples[refuted["sample"]])).all()
    unknown = rows[rows.verdict == "unknown"]
    assert (unknown["sample"] >= len(points)).all()
    assert (
        np.abs(gaps[unknown["sample"] - len(points)]) < (1e-4 if kind == "e1071" else 1e-9)
    ).all()
