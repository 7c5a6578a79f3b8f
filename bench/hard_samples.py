"""Sets svmcert beside another build of it, on samples near their true radius.

The dense models need what `fitted.py` does.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

import fitted
from processes import BINARY, Word, plain, radius_brackets, timed
from tables import header, row

TOLERANCE = 0.001
# The largest of each dense model's five radii, and whether its features are pixels.
DENSE = {
    "pullovers and coats": (0.05, True),
    "sandals and sneakers, sigmoid": (0.05, True),
    "three garments, PCA": (0.075, True),
    "embeddings": (0.0075, False),
}


def mnist(data: Path, model: str, scratch: Path, samples: int) -> list[Word]:
    files = plain(data, f"{model}.dat", scratch), plain(data, "mnist-test.csv", scratch)
    return [files[0], "--data", files[1], "--clip", "0,1", "--limit", samples, "--threads", 1]


def radii(data: Path, programs: dict[str, Path], scratch: Path) -> None:
    header("Model", "Build", "Mean gap", "The grid's part", "Worst", "CPU s")
    for model in ["mnist-rbf-16k", "mnist-poly3-60k", "mnist-poly9-60k"]:
        search: list[Word] = ["--max-eps", 0.4, "--tolerance", TOLERANCE]
        for build, program in programs.items():
            found, seconds = radius_brackets(
                *mnist(data, model, scratch, 30), *search, program=program
            )
            gaps = [1 - proved / refuted for proved, refuted in found]
            grid = mean(TOLERANCE / refuted for _, refuted in found)
            row(
                model,
                build,
                f"{mean(gaps):.2%}",
                f"{grid:.2%}",
                f"{max(gaps):.1%}",
                f"{seconds:.1f}",
            )


def fixed_radii(data: Path, programs: dict[str, Path], scratch: Path) -> None:
    header("ε", "Samples", "Build", "Unknown", "CPU s")
    for eps, samples in [(0.01, 10_000), (0.05, 5000), (0.1, 500)]:
        arguments = mnist(data, "mnist-rbf-16k", scratch, samples)
        for build, program in programs.items():
            cost = timed("verify", *arguments, "--eps", eps, "--json", program=program)
            row(
                eps,
                samples,
                build,
                cost.classifier["rows"][0]["unknown"],
                f"{cost.cpu_seconds:.2f}",
            )


def dense_models(programs: dict[str, Path]) -> None:
    header("Model", "Build", "% vulnerable", "Mean % unknown", "Worst %", "CPU s")
    for name, (largest, is_image) in DENSE.items():
        eps = ",".join(f"{largest * step / 5:.3g}" for step in range(1, 6))
        options: list[Word] = ["--eps", eps, "--limit", 100, "--threads", 1, "--json"]
        options += ["--clip", "0,1"] if is_image else []
        for build, program in programs.items():
            cost = timed("verify", *fitted.files(name), *options, program=program)
            rows = cost.classifier["rows"]
            span, unknown = (
                f"{rows[0]['vulnerable']} to {rows[-1]['vulnerable']}",
                [r["unknown"] for r in rows],
            )
            row(name, build, span, f"{mean(unknown):.1f}", max(unknown), f"{cost.cpu_seconds:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the models and mnist-test.csv")
    parser.add_argument("--baseline", type=Path, help="the other build")
    given = parser.parse_args()
    programs = {"this": BINARY} | ({"baseline": given.baseline} if given.baseline else {})
    with tempfile.TemporaryDirectory() as folder:
        radii(given.data, programs, Path(folder))
        fixed_radii(given.data, programs, Path(folder))
    dense_models(programs)


if __name__ == "__main__":
    main()
