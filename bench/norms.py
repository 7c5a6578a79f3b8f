"""Measures L2, L1 and cosine regions: unknowns, the radius's gap, and the time beside a box's.

Each model is swept, and the radii at which 10% to 70% of its samples are vulnerable count. It needs
what `fitted.py` does.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

import fitted
from processes import Word, plain, radius_brackets, timed
from tables import header, row

SAMPLES = 50
NORMS = ["inf", "2", "cosine", "1"]
# For each norm, about where half of the samples are vulnerable.
MIDDLE_RADII = {
    "mnist-rbf-16k": [0.13, 1.7, 0.018, 10],
    "fmnist-rbf-4k": [0.055, 1.0, 0.004, 8],
    "embeddings": [0.006, 0.1, 0.005, 0.6],
    "TF-IDF": [0.0002, 0.022, 0.00025, 0.12],
    "breast cancer": [0.45, 2.0, 0.1, 5],
    "vehicle": [0.07, 0.22, 0.002, 0.45],
    "satellite": [0.13, 0.6, 0.007, 2],
    "spam": [0.14, 0.8, 0.015, 2],
}
TEST_SETS = {"mnist-rbf-16k": "mnist-test.csv", "fmnist-rbf-4k": "fmnist-toy.csv"}


def arguments(name: str, data: Path, scratch: Path) -> list[Word]:
    if name not in TEST_SETS:
        return [*fitted.files(name), "--threads", 1]
    model, samples = (plain(data, file, scratch) for file in (f"{name}.dat", TEST_SETS[name]))
    return [model, "--data", samples, "--clip", "0,1", "--threads", 1]


def sweep(inputs: list[Word], norm: str, middle: float) -> tuple[float, int, float]:
    """The mean % unknown, the % vulnerable at the middle radius, and the ms a sample."""
    power = 2 if norm == "cosine" else 1
    radii = ",".join(f"{middle * share**power:.3g}" for share in (0.4, 0.6, 0.8, 1, 1.2))
    cost = timed("verify", *inputs, "--norm", norm, "--eps", radii, "--limit", SAMPLES, "--json")
    rows = cost.classifier["rows"]
    counted = [own["unknown"] for own in rows if 0.1 <= own["vulnerable"] / SAMPLES <= 0.7]
    return (
        100 * mean(counted) / SAMPLES,
        100 * rows[3]["vulnerable"] // SAMPLES,
        1000 * cost.cpu_seconds / SAMPLES,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with SAVer's models and test sets")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        header("Model", *NORMS)
        shares = []
        for name, middles in MIDDLE_RADII.items():
            inputs = arguments(name, data, Path(folder))
            found = [sweep(inputs, *own) for own in zip(NORMS, middles, strict=True)]
            row(
                name,
                *(
                    f"{unknown:.1f} / {vulnerable} / {time:.1f}"
                    for unknown, vulnerable, time in found
                ),
            )
            shares.append([own[0] for own in found])
        row("Mean % unknown", *(f"{mean(column):.2f}" for column in zip(*shares, strict=True)))
        header("Model", "Mean L2 gap", "Worst", "CPU s")
        for name in TEST_SETS:
            search: list[Word] = ["--norm", 2, "--limit", 30, "--max-eps", 4, "--tolerance", 0.004]
            brackets, seconds = radius_brackets(*arguments(name, data, Path(folder)), *search)
            gaps = [1 - proved / refuted for proved, refuted in brackets]
            row(name, f"{mean(gaps):.2%}", f"{max(gaps):.1%}", f"{seconds:.1f}")


if __name__ == "__main__":
    main()
