"""Measures how many tasks stay unknown on models that svm-train fits to a range of data sets.

Each model gets a sweep, and the radii at which 10% to 70% of its test samples are vulnerable count.
It needs scikit-learn, rdata, and Debian's libsvm-tools, dataset-fashion-mnist, r-cran-mlbench,
r-cran-kernlab and fortunes.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import fashion
import numpy as np
import rdata
from processes import Word, plain, timed
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import scale
from tables import header, row

TEST_SAMPLES = 200
TOPICS = (
    ["computers", "linux", "perl", "science", "debian", "knghtbrd"],
    ["people", "politics", "men-women", "literature", "work", "love"],
)
RBF, CUBIC = "-t 2 -c 10", "-t 1 -r 1 -c 10"


@dataclass(frozen=True)
class Problem:
    """A data set, the largest radius to try, and svm-train's options for each model."""

    name: str
    data: tuple[Any, Any]
    training_samples: int
    largest_eps: float
    options: list[str]


def from_r(root: Path, package: str, name: str, label: str) -> tuple[Any, Any]:
    table = rdata.read_rda(root / f"usr/lib/R/site-library/{package}/data/{name}.rda")[name]
    labels = table.pop(label).astype("category").cat.codes.to_numpy()
    return scale(table.astype(float).to_numpy()), labels


def fortunes(root: Path) -> tuple[list[str], Any]:
    texts, labels = [], []
    for label, topics in enumerate(TOPICS):
        for topic in topics:
            found = (root / "usr/share/games/fortunes" / topic).read_text("latin-1").split("\n%\n")
            texts += found
            labels += [label] * len(found)
    return texts, np.array(labels)


def fortunes_tfidf(root: Path) -> tuple[Any, Any]:
    texts, labels = fortunes(root)
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), max_features=50_000)
    return vectoriser.fit_transform(texts).sorted_indices(), labels


def problems(cod_rna: Path, root: Path) -> Iterator[Problem]:
    table = np.loadtxt(cod_rna, delimiter=",")
    yield Problem("cod-rna", (table[:, 1:], table[:, 0]), 6000, 0.04, ["-t 2 -g 8 -c 32"])
    moons = datasets.make_moons(500, noise=0.25, random_state=0)
    yield Problem("moons", moons, 300, 0.5, ["-t 2 -g 10 -c 100", "-t 1 -d 5 -r 1 -g 1"])
    x, y = datasets.load_breast_cancer(return_X_y=True)
    options = [RBF, "-t 1 -d 4 -r 1", "-t 3 -g 0.01 -r -0.5 -c 5"]
    yield Problem("breast cancer", (scale(x), y), 369, 0.6, options)
    x, y = datasets.load_digits(return_X_y=True)
    options = ["-t 0", "-t 1 -g 0.1 -c 10", "-t 2 -g 0.25 -c 10", "-t 3 -g 0.02 -r -1 -c 30"]
    yield Problem("digits", (x / 16, y), 1200, 0.16, options)
    clothes = fashion.images("t10k", [fashion.COAT, fashion.SHIRT])
    yield Problem("shirts and coats", clothes, 1800, 0.06, ["-t 2 -g 0.05 -c 5"])
    yield Problem("vehicle", from_r(root, "mlbench", "Vehicle", "Class"), 600, 0.16, [RBF, CUBIC])
    yield Problem("sonar", from_r(root, "mlbench", "Sonar", "Class"), 120, 0.3, [RBF, "-t 1 -c 10"])
    satellite = from_r(root, "mlbench", "Satellite", "classes")
    yield Problem("satellite", satellite, 3000, 0.24, ["-t 2 -g 0.1 -c 10"])
    letters = from_r(root, "mlbench", "LetterRecognition", "lettr")
    yield Problem("letters", letters, 5000, 0.3, ["-t 2 -g 0.1 -c 10"])
    yield Problem("spam", from_r(root, "kernlab", "spam", "type"), 3000, 0.24, [RBF, "-t 3"])
    options = ["-t 2 -g 1 -c 10", "-t 1 -d 2 -g 1 -r 1", "-t 3 -g 1"]
    yield Problem("fortunes, TF-IDF", fortunes_tfidf(root), 4000, 0.0002, options)
    x, y = datasets.make_classification(
        350, 5000, n_informative=40, n_redundant=1500, class_sep=2, random_state=0
    )
    yield Problem("synthetic, wide", (scale(x), y), 150, 0.26, [RBF])


def measure(problem: Problem, scratch: Path) -> Iterator[float]:
    """Prints a row for each of the problem's models, and yields its mean percentage unknown."""
    (x, y), train, test, model = (
        problem.data,
        scratch / "train",
        scratch / "test",
        scratch / "model",
    )
    order = np.random.default_rng(0).permutation(len(y))
    split = problem.training_samples
    for path, rows in [(train, order[:split]), (test, order[split : split + TEST_SAMPLES])]:
        datasets.dump_svmlight_file(x[rows], y[rows], str(path), zero_based=False)
    radii = ",".join(f"{problem.largest_eps * step / 10:.3g}" for step in range(1, 11))
    for options in problem.options:
        subprocess.run(["svm-train", "-q", *options.split(), train, model], check=True)
        inputs: list[Word] = [model, "--data", test, "--features", x.shape[1], "--eps", radii]
        timing = timed("verify", *inputs, "--threads", 1, "--json")
        samples, rows = timing.classifier["samples"], timing.classifier["rows"]
        shares = [
            100 * r["unknown"] / samples for r in rows if 0.1 <= r["vulnerable"] / samples <= 0.7
        ]
        cost = f"{1000 * timing.cpu_seconds / samples:.1f}"
        unknown = f"{mean(shares):.2f}", f"{max(shares):.1f}"
        row(problem.name, x.shape[1], f"`{options}`", len(shares), *unknown, cost)
        yield mean(shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with cod-rna.csv")
    parser.add_argument(
        "--root", type=Path, default=Path("/"), help="where the R data and fortunes are"
    )
    given = parser.parse_args()
    header("Data", "Features", "svm-train", "Radii", "Mean % unknown", "Worst %", "CPU ms a sample")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        chosen = problems(plain(given.data, "cod-rna.csv", scratch), given.root)
        shares = [share for problem in chosen for share in measure(problem, scratch)]
    print(f"\nMean over {len(shares)} models: {mean(shares):.3f}% unknown")


if __name__ == "__main__":
    main()
