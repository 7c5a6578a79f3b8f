"""Times svmcert beside SAVer on SAVer's published MNIST models, with the box clipped to [0, 1].

svmcert's times are whole processes, loading included. SAVer's per-sample times are its own
figure for `raf` mode on the first few samples, loading excluded.
"""

import argparse
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import saver
from processes import Cost, Word, plain, timed
from tables import header, row

RBF = "mnist-rbf-16k"
NONLINEAR = [RBF, "mnist-poly2-60k", "mnist-poly3-60k", "mnist-poly9-60k"]
LINEAR = "mnist-linear-60k"
SAVER_SAMPLES = 20


@dataclass(frozen=True)
class Bench:
    """Where the programs and the files are."""

    program: Path
    folder: Path
    scratch: Path
    repeats: int

    def file(self, name: str) -> Path:
        return plain(self.folder, name, self.scratch)

    def ours(self, model: str, eps: Word, *options: Word, threads: int = 1) -> Cost:
        inputs: list[Word] = [
            self.file(f"{model}.dat"),
            "--data",
            self.file("mnist-test.csv"),
            "--eps",
            eps,
        ]
        settings: list[Word] = ["--clip", "0,1", "--threads", threads, "--json", *options]
        return timed("verify", *inputs, *settings)

    def best(self, model: str, threads: int = 1) -> Cost:
        """The quickest run on every sample at 0.01."""
        costs = (self.ours(model, 0.01, threads=threads) for _ in range(self.repeats))
        return min(costs, key=lambda cost: cost.seconds)

    def theirs(self, model: str, data: Path, eps: float) -> saver.Answer:
        return saver.run(self.program, self.file(f"{model}.dat"), data, eps)

    def saver_milliseconds(self, model: str, eps: float) -> float:
        subset = self.scratch / "subset.csv"
        with self.file("mnist-test.csv").open() as samples:
            features = samples.readline().split()[-1]
            rows = "".join(islice(samples, SAVER_SAMPLES))
        subset.write_text(f"# {SAVER_SAMPLES} {features}\n{rows}")
        return self.theirs(model, subset, eps).milliseconds


def per_sample(bench: Bench, model: str, eps: float, timing: Cost) -> list[object]:
    """The cells that compare one run with SAVer."""
    samples, counts = timing.classifier["samples"], timing.classifier["rows"][0]
    ours, theirs = 1000 * timing.seconds / samples, bench.saver_milliseconds(model, eps)
    verdicts = " / ".join(str(counts[name]) for name in ("robust", "vulnerable", "unknown"))
    return [verdicts, f"{theirs:.0f}", f"{ours:.2f}", f"{theirs / ours:.1f}×"]


def easy(bench: Bench) -> None:
    """Every sample at 0.01."""
    compared = ["Robust / vulnerable / unknown", "SAVer ms", "svmcert ms", "Speed-up"]
    header("Model", *compared, "Two threads", "Peak MiB")
    for model in NONLINEAR:
        one, two = bench.best(model), bench.best(model, threads=2)
        scaling, peak = one.seconds / two.seconds, max(one.peak_mib, two.peak_mib)
        row(model, *per_sample(bench, model, 0.01, one), f"{scaling:.2f}×", f"{peak:.0f}")

    data = bench.file("mnist-test.csv")
    theirs = min(bench.theirs(LINEAR, data, 0.01).seconds for _ in range(bench.repeats))
    ours = bench.best(LINEAR).seconds
    print(f"\n{LINEAR}, whole process: {theirs:.2f} s against {ours:.2f} s, {theirs / ours:.1f}×")


def hard(bench: Bench) -> None:
    """The radii that SAVer mostly leaves open, and a sweep."""
    compared = ["Robust / vulnerable / unknown", "SAVer ms", "svmcert ms", "Speed-up"]
    header("ε", *compared, "Peak MiB, two threads")
    for eps, limit in [(0.05, 1000), (0.1, 300)]:
        one, two = (bench.ours(RBF, eps, "--limit", limit, threads=threads) for threads in (1, 2))
        row(eps, *per_sample(bench, RBF, eps, one), f"{two.peak_mib:.0f}")
    sweep, last = (bench.ours(RBF, eps, "--limit", 200).seconds for eps in ("0.005:0.1:0.005", 0.1))
    print(f"\n20 radii up to 0.1: {sweep:.1f} s, {sweep / last:.2f}× the time of 0.1 alone")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the models and mnist-test.csv")
    parser.add_argument("saver", type=Path, help="the SAVer binary")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", choices=["easy", "hard"])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.saver, given.data, Path(scratch), given.repeats)
        for part in (easy, hard):
            if given.only in (None, part.__name__):
                part(bench)


if __name__ == "__main__":
    main()
