"""Reproduces the experiments of "Evaluating robustness of support vector machines with the
Lagrangian dual approach": four binary tasks, four kernels, 100 test images and a sweep of ε.

Needs scikit-learn, matplotlib and Debian's dataset-fashion-mnist.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import fashion
import matplotlib.pyplot as plt
import numpy as np
import paper_dual
import saver
from expansions import Expansions
from processes import Word, output, plain, timed
from sklearn.svm import SVC
from tables import header, row

SAMPLES = 100
# Each kernel's published MNIST model, and its settings for Fashion-MNIST.
KERNELS: dict[str, tuple[str, dict[str, Any]]] = {
    "linear": ("mnist-linear-60k", {"kernel": "linear"}),
    "degree 2": ("mnist-poly2-60k", {"kernel": "poly", "degree": 2, "gamma": 1}),
    "degree 3": ("mnist-poly3-60k", {"kernel": "poly", "degree": 3, "gamma": 1}),
    "RBF": ("mnist-rbf-16k", {"gamma": 0.05, "C": 5}),
}
# Whether the task is MNIST's, its classes, and the first of its ten evenly spaced radii.
TASKS = {
    "0 and 1": (True, (0, 1), 0.025),
    "4 and 9": (True, (4, 9), 0.01),
    "ankle boot and bag": (False, (fashion.BAG, fashion.ANKLE_BOOT), 0.015),
    "shirt and coat": (False, (fashion.COAT, fashion.SHIRT), 0.005),
}
STYLES: dict[str, dict[str, Any]] = {
    "ceiling": {"label": "Not refuted (the ceiling)", "color": "0.82", "linewidth": 6},
    "ours": {"label": "svmcert", "color": "#0072b2"},
    "dual": {"label": "The paper's dual", "color": "#d55e00"},
    "saver": {"label": "SAVer", "color": "black", "linestyle": ":"},
}


@dataclass(frozen=True)
class Experiment:
    """One binary model, its test images and its radii."""

    task: str
    kernel: str
    model: Path
    points: Any
    labels: Any
    radii: list[float]

    def samples(self, rows: Any = slice(None)) -> Path:
        path = self.model.with_name("samples.csv")
        return saver.write_samples(path, self.points[rows], self.labels[rows])

    def sweep(self, proves: Callable[[Any, float], list[bool]]) -> list[int]:
        """The count proved at each radius. Only what one radius proved is tried at the next."""
        rows, counts = np.arange(SAMPLES), []
        for eps in self.radii:
            rows = rows[proves(rows, eps)] if len(rows) else rows
            counts.append(len(rows))
        return counts

    def baselines(self, program: Path) -> dict[str, list[int]]:
        model = Expansions.read(self.model)
        predicted = output("predict", self.model, "--data", self.samples()).split()
        signs = np.where(np.array(predicted) == model.classes[0], 1, -1)

        def by_dual(rows: Any, eps: float) -> list[bool]:
            return [paper_dual.proves(model, self.points[i], signs[i], eps) for i in rows]

        def by_saver(rows: Any, eps: float) -> list[bool]:
            return saver.run(program, self.model, self.samples(rows), eps).robust

        return {"saver": self.sweep(by_saver), "dual": self.sweep(by_dual)}


def kept(path: Path, write: Callable[[Path], object]) -> Path:
    """`path`, written only if an earlier run has not done so."""
    if not path.exists():
        write(path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def write_model(task: str, kernel: str, data: Path, path: Path) -> None:
    (is_mnist, classes, _), (published, settings) = TASKS[task], KERNELS[kernel]
    if is_mnist:
        model = Expansions.read(plain(data, f"{published}.dat", path.parent)).pair(*classes)
    else:
        model = Expansions.of(
            SVC(**settings, cache_size=1000).fit(*fashion.images("train", classes))
        )
    model.write(path)


def experiments(data: Path, work: Path) -> Iterator[Experiment]:
    mnist = np.loadtxt(plain(data, "mnist-test.csv", work), delimiter=",")
    for task, (is_mnist, classes, step) in TASKS.items():
        table = mnist[np.isin(mnist[:, 0], classes)]
        tests = (table[:, 1:], table[:, 0]) if is_mnist else fashion.images("t10k", classes)
        radii = [round(step * count, 6) for count in range(1, 11)]
        for kernel in KERNELS:
            model = kept(work / f"{task}, {kernel}.dat", partial(write_model, task, kernel, data))
            yield Experiment(task, kernel, model, tests[0][:SAMPLES], tests[1][:SAMPLES], radii)


def measure(experiment: Experiment, program: Path) -> dict[str, Any]:
    """Prints the experiment's row, and returns each method's count at each radius."""
    baselines = kept(
        experiment.model.with_suffix(".json"),
        lambda path: path.write_text(json.dumps(experiment.baselines(program))),
    )
    inputs: list[Word] = [experiment.model, "--data", experiment.samples(), "--clip", "0,1"]
    radii = ",".join(map(str, experiment.radii))
    cost = timed("verify", *inputs, "--eps", radii, "--threads", 1, "--json")
    curves = json.loads(baselines.read_text()) | {
        "ours": [counts["robust"] for counts in cost.classifier["rows"]],
        "ceiling": [SAMPLES - counts["vulnerable"] for counts in cost.classifier["rows"]],
    }
    means = (f"{np.mean(counts):.1f}" for counts in curves.values())
    accuracy, seconds = cost.classifier["correct"], f"{cost.cpu_seconds:.2f}"
    row(experiment.task, experiment.kernel, accuracy, *means, seconds)
    return {name: np.array(counts) for name, counts in curves.items()}


def plot(results: list[tuple[Experiment, dict[str, Any]]], path: Path) -> None:
    figure = plt.figure(figsize=(11, 9.5), layout="constrained")
    rows = figure.subplots(len(TASKS), len(KERNELS), sharey=True)
    for panels, (task, group) in zip(rows, groupby(results, lambda r: r[0].task), strict=True):
        panels[0].set_ylabel(f"{task}\n% provably robust")
        for panel, (experiment, curves) in zip(panels, group, strict=True):
            for name, style in STYLES.items():
                panel.plot(experiment.radii, curves[name], **style)
            panel.set(title=experiment.kernel, xlabel="ε")
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the models and mnist-test.csv")
    parser.add_argument("saver", type=Path, help="the SAVer binary")
    parser.add_argument(
        "--work",
        type=Path,
        default="target/paper",
        help="where the figure goes, and where the models and baselines are kept between runs",
    )
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    header("Task", "Kernel", "Accuracy", "SAVer", "Paper's dual", "svmcert", "Ceiling", "CPU s")
    results = [(each, measure(each, given.saver)) for each in experiments(given.data, given.work)]
    plot(results, given.work / "paper.png")
    lead, gap = (
        np.concatenate([curves[upper] - curves[lower] for _, curves in results])
        for upper, lower in [("ours", "dual"), ("ceiling", "ours")]
    )
    print(f"\nAbove the paper's dual: by {lead.min()} to {lead.max()}, mean {lead.mean():.2f}")
    print(f"Under the ceiling: by {gap.min()} to {gap.max()}, mean {gap.mean():.2f}")


if __name__ == "__main__":
    main()
