"""Times every feature through every interface, on generated problems of many shapes.

Needs the command line and the Python package in release builds, and pandas.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import interfaces
import svmcert
from generated import Problem, Shape, build, write_samples
from interfaces import REPEATS, command, in_process, least, on_cluster, plainly, verify, with_folder
from processes import Word
from tables import header, row
from threadpoolctl import threadpool_limits

CUBIC = {"kernel": "poly", "degree": 3, "gamma": 1, "coef0": 0}
SIGMOID = {"kernel": "sigmoid", "gamma": 0.02, "coef0": -1, "C": 10}
TABLE = Shape("table", 30, 5, 3000, 20_000, 0.005, {"gamma": 1, "C": 10})
TINY = Shape("one sample", 2, 2, 40, 1, 0.01, {"gamma": 20, "C": 100}, overlap=0.3)
EMBEDDINGS = Shape("embeddings", 768, 10, 4000, 3000, 0.002, {"gamma": 0.03, "C": 10})
TEXT = Shape("text", 50_000, 2, 4000, 1000, 1e-5, {"gamma": 1, "C": 10}, is_text=True)
SHAPES = [
    TINY,
    replace(TINY, name="a million samples", samples=1_000_000),
    Shape("linear table", 20, 3, 3000, 200_000, 0.005, {"kernel": "linear"}),
    TABLE,
    Shape("sigmoid", 100, 4, 3000, 20_000, 0.005, SIGMOID),
    Shape("many classes", 64, 100, 5000, 1000, 0.002, {"gamma": 0.5, "C": 10}, overlap=0.6),
    Shape("many vectors", 8, 2, 52_000, 2000, 0.002, {"gamma": 5, "C": 0.002}, overlap=3),
    EMBEDDINGS,
    Shape("wide, cubic", 20_000, 2, 400, 300, 0.002, CUBIC),
    TEXT,
    Shape("linear text", 50_000, 20, 6000, 5000, 1e-4, is_text=True),
]


def seconds(*times: float) -> list[str]:
    return [f"{time:.3f}" if time < 0.1 else f"{time:.2f}" for time in times]


def shapes(problems: list[Problem], program: Path) -> None:
    """`verify` on every shape."""
    sizes = ["Features", "Classes", "Vectors", "Samples", "Vulnerable / unknown"]
    ours = [
        "CLI",
        "`--out`",
        "Cluster",
        "Python",
        "MiB",
        "÷ floor",
        "Python ÷ `predict`",
        "SAVer ÷",
    ]
    header("Problem", *sizes, *ours)
    for problem in problems:
        shape, cost = problem.shape, least(plainly, verify(problem, "--json"))
        python = partial(svmcert.verify, eps=shape.eps, clip=(0, 1), threads=1)
        in_python = in_process(partial(python, problem.estimator, problem.points, problem.labels))
        times = seconds(
            cost.cpu_seconds,
            least(with_folder, verify(problem)).cpu_seconds,
            min(on_cluster(verify(problem)) for _ in range(REPEATS)),
            in_python,
        )
        floor, predict = interfaces.floor(problem), interfaces.by_scikit_learn(problem)
        theirs, counts = interfaces.by_saver(problem, program), cost.classifier["rows"][0]
        vectors = len(problem.estimator.support_) if shape.settings else shape.classes
        row(
            shape.name,
            *(f"{size:,}" for size in (shape.features, shape.classes, vectors, shape.samples)),
            f"{counts['vulnerable']:,} / {counts['unknown']}",
            *times,
            f"{cost.peak_mib:.0f}",
            f"{cost.cpu_seconds / floor:.2f}",
            f"{in_python / predict:.2f}",
            "" if theirs is None else f"{theirs / cost.cpu_seconds:.3g}",
        )


def features(problems: list[Problem], _: Path) -> None:
    """The other commands, on a tenth of the samples where they search."""
    header("Problem", "Command", "CLI", "Cluster", "Python")
    for problem in problems:
        if problem.shape.name in (TINY.name, TABLE.name, EMBEDDINGS.name, TEXT.name):
            for name, words, call in commands(problem):
                # An audit needs a new folder each time, or it would reuse its results.
                run = with_folder if words[0] == "audit" else plainly
                is_local = words[0] in ("predict", "sensitivity")
                local, cluster = (
                    least(run, words),
                    [""] if is_local else seconds(on_cluster(words, run)),
                )
                python = seconds(in_process(call)) if call else [""]
                row(problem.shape.name, name, *seconds(local.cpu_seconds), *cluster, *python)


def commands(problem: Problem) -> list[tuple[str, list[Word], Callable[[], object] | None]]:
    shape, folder, estimator = problem.shape, problem.data.parent, problem.estimator
    count, largest = max(shape.samples // 10, 1), 4 * shape.eps
    few, limit = problem.points[:count], ("--limit", count, "--clip", "0,1")
    sweep = f"{largest / 10:g}:{largest:g}:{largest / 10:g}"
    training = shape.draw("training")
    train = ("--train", write_samples(folder / "train", *training), "--cost", estimator.C)
    check: dict[str, object] = {
        "model": "model",
        "data": "data",
        "eps": [shape.eps],
        "clip": [0, 1],
    }
    check |= {"index_base": 1} if shape.is_text else {}
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in check.items())
    (folder / "audit.toml").write_text("[[check]]\n" + "".join(lines))
    return [
        ("`predict`", command("predict", problem), None),
        (
            "Ten radii",
            command("verify", problem, "--eps", sweep, *limit),
            lambda: svmcert.verify(estimator, few, eps=sweep, clip=(0, 1), threads=1),
        ),
        (
            "`radius`",
            command("radius", problem, "--max-eps", largest, *limit),
            lambda: svmcert.radius(estimator, few, max_eps=largest, clip=(0, 1), threads=1),
        ),
        ("`--pairs`", verify(problem, "--pairs"), None),
        ("`audit`", ["audit", folder / "audit.toml", "--threads", 1], None),
        (
            "`sensitivity`",
            command("sensitivity", problem, *train, "--noise", 1e-4, "--limit", count),
            lambda: svmcert.sensitivity(estimator, *training, threads=1).estimate(few, 1e-4),
        ),
    ]


def growth(work: Path, seed: int) -> None:
    """Ten times each size of the table problem in turn."""
    header("Ten times the", "Vectors", "CPU s", "Time ratio", "MiB", "Memory ratio")
    usual = replace(TABLE, training_rows=1500, samples=10_000, overlap=0.7, seed=seed)
    larger = {
        "(none)": usual,
        "samples": replace(usual, samples=100_000),
        "training rows": replace(usual, training_rows=15_000),
        "features": replace(usual, features=300, settings={"gamma": 0.1, "C": 10}, eps=0.0016),
        "classes": replace(usual, classes=50),
    }
    base = None
    for name, shape in larger.items():
        problem = build(shape, work)
        cost = least(with_folder, verify(problem))
        base = base or cost
        time = *seconds(cost.cpu_seconds), f"{cost.cpu_seconds / base.cpu_seconds:.1f}"
        memory = f"{cost.peak_mib:.0f}", f"{cost.peak_mib / base.peak_mib:.1f}"
        row(name, f"{len(problem.vectors):,}", *time, *memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("saver", type=Path, help="the SAVer binary")
    parser.add_argument("--work", type=Path, default="target/wide", help="keeps the problems")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["shapes", "features", "growth"])
    given = parser.parse_args()
    with threadpool_limits(1):
        problems = [build(replace(shape, seed=given.seed), given.work) for shape in SHAPES]
        for part in (shapes, features):
            if given.only in (None, part.__name__):
                part(problems, given.saver)
        if given.only in (None, "growth"):
            growth(given.work, given.seed)


if __name__ == "__main__":
    main()
