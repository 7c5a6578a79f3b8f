"""Measures certificates on SAVer's published models, with the box clipped to [0, 1].

It checks every task of the reference table, and times writing, checking and a cluster's checks on
mnist-rbf-16k. Times are the CPU's, for whole processes. Needs LIBSVM's svm-predict.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from cluster import start_cluster
from processes import BINARY, Cost, Word, cpu_seconds, output, plain, timed
from tables import header, row

RBF = "mnist-rbf-16k"
REFERENCE = {
    RBF: [0.01, 0.03, 0.05, 0.08, 0.1],
    "fmnist-rbf-4k": [0.01, 0.03, 0.05],
    "mnist-poly2-60k": [0.01, 0.03, 0.05],
    "mnist-poly3-60k": [0.01, 0.03, 0.05],
    "mnist-poly9-60k": [0.01, 0.03, 0.05],
    "fmnist-poly3-16k": [0.01, 0.03],
    "mnist-linear-60k": [0.01, 0.02],
}


@dataclass(frozen=True)
class Bench:
    """Where the files are, and what share of the usual samples to take."""

    program: Path
    folder: Path
    scratch: Path
    share: float

    def file(self, name: str) -> Path:
        return plain(self.folder, name, self.scratch)

    def count(self, samples: int) -> int:
        return max(1, round(samples * self.share))

    def job(self, model: str, eps: float, samples: int) -> list[Word]:
        data = self.file("fmnist-toy.csv" if model.startswith("f") else "mnist-test.csv")
        region: list[Word] = ["--eps", eps, "--clip", "0,1", "--limit", self.count(samples)]
        return ["verify", self.file(f"{model}.dat"), "--data", data, *region, "--json"]

    @property
    def run(self) -> Path:
        return self.scratch / "run"

    def solve(self, *words: Word) -> Cost:
        shutil.rmtree(self.run, ignore_errors=True)
        return timed(*words, "--out", self.run, program=self.program)


def reference(bench: Bench) -> None:
    """Each radius is a run of its own, so that no proof is only implied by a larger one."""
    header("Model", "ε", "Robust / vulnerable / unknown", "Check")
    failures = 0
    for model, radii in REFERENCE.items():
        for eps in radii:
            cost = bench.solve(*bench.job(model, eps, 100), "--certificates")
            counts = cost.classifier["rows"][0]
            verdicts = " / ".join(str(counts[key]) for key in ("robust", "vulnerable", "unknown"))
            words: list[str | Path] = [bench.program, "check", bench.run]
            checked = subprocess.run(words, capture_output=True, text=True, check=False)
            failures += checked.returncode != 0
            said = checked.stdout[-600:] + checked.stderr
            row(model, eps, verdicts, said if checked.returncode else "confirmed")
    if failures:
        raise SystemExit(f"{failures} runs are not confirmed")


def sparse(values: list[str]) -> str:
    return " ".join(f"{at}:{value}" for at, value in enumerate(values, 1) if float(value))


def libsvm_predict(bench: Bench, samples: int) -> float:
    """svm-predict's seconds for that many samples, extrapolated from 1 and from up to 200."""
    words = iter(bench.file(f"{RBF}.dat").read_text().split())

    def take(count: int) -> list[str]:
        return list(islice(words, count))

    _, features, classes, _, gamma = take(5)
    width, count = int(features), int(classes)
    labels, sizes = zip(*(take(2) for _ in range(count)), strict=True)
    total = sum(map(int, sizes))
    weights = [take(total) for _ in range(count - 1)]
    vectors = [sparse(take(width)) for _ in range(total)]
    rho = " ".join(str(-float(bias)) for bias in words)
    model, data = bench.scratch / "libsvm.model", bench.scratch / "libsvm.data"
    model.write_text(
        f"svm_type c_svc\nkernel_type rbf\ngamma {gamma}\nnr_class {count}\ntotal_sv {total}\n"
        f"rho {rho}\nlabel {' '.join(labels)}\nnr_sv {' '.join(sizes)}\nSV\n"
        + "".join(" ".join(line) + "\n" for line in zip(*weights, vectors, strict=True))
    )

    def predict(rows: int) -> Cost:
        with bench.file("mnist-test.csv").open() as file:
            lines = [line.strip().split(",") for line in islice(file, 1, rows + 1)]
        data.write_text("".join(f"{line[0]} {sparse(line[1:])}\n" for line in lines))
        return timed(data, model, bench.scratch / "labels", program=Path("svm-predict"))

    measured = max(2, min(samples, 200))
    one, many = predict(1), predict(measured)
    if float(re.findall(r"= ([\d.]+)%", many.output)[0]) < 80:
        raise SystemExit("the model was not converted rightly")
    each = (many.cpu_seconds - one.cpu_seconds) / (measured - 1)
    return one.cpu_seconds + each * (samples - 1)


def costs(bench: Bench) -> None:
    """Writing and checking, against solving and against predicting."""
    times = ["Solving s", "With certificates", "Checking s", "Against solving"]
    header("ε", "Samples", *times, "Against svm-predict", "kB a sample")
    for eps, samples in [(0.01, 2000), (0.1, 300)]:
        job, count = bench.job(RBF, eps, samples), bench.count(samples)
        # Taking turns shares out any change in the machine's speed.
        turns = [bench.solve(*job, *more).cpu_seconds for more in [[], ["--certificates"]] * 2]
        solving, writing = min(turns[::2]), min(turns[1::2])
        checking = timed("check", bench.run, program=bench.program).cpu_seconds
        size = (bench.run / "certificates.bin").stat().st_size / 1000 / count
        ratios = [checking / solving, checking / libsvm_predict(bench, count)]
        cells = [f"{solving:.2f}", f"{writing / solving - 1:+.1%}", f"{checking:.2f}"]
        row(eps, count, *cells, *(f"{ratio:.2f}×" for ratio in ratios), f"{size:.2f}")


def cluster_cost(bench: Bench, job: list[Word], *options: Word) -> tuple[float, float, str]:
    """The seconds of all processes and of the coordinator, and how many results it checked."""
    with start_cluster(bench.program, *options) as cluster:
        workers = cluster.add_workers(2)
        client = timed(*job, *cluster.client, program=bench.program)
        serving = cpu_seconds(cluster.coordinator)
        total = client.cpu_seconds + serving + sum(map(cpu_seconds, workers))
        name = output("jobs", "list", *cluster.client, program=bench.program).split("\n")[1][:16]
        status = output("jobs", "show", name, *cluster.client, program=bench.program)
    if "failed a check" in status:
        raise SystemExit(status)
    return total, serving, re.findall(r"confirmed: (\d+)", status)[0]


def cluster(bench: Bench) -> None:
    """Two honest workers, with the default checks and with none."""
    header("ε", "Samples", "Checked", "Unchecked s", "Checked s", "Cost", "In the coordinator")
    for eps, samples in [(0.01, 10_000), (0.1, 1500)]:
        job = bench.job(RBF, eps, samples)
        without, idle, _ = cluster_cost(bench, job, "--check-share", 0)
        total, serving, checked = cluster_cost(bench, job)
        shares = [f"{total / without - 1:+.1%}", f"{(serving - idle) / without:+.1%}"]
        row(eps, bench.count(samples), checked, f"{without:.2f}", f"{total:.2f}", *shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the models and their test sets")
    parser.add_argument("--share", type=float, default=1, help="of the samples, such as 0.1")
    parser.add_argument("--only", choices=["costs", "cluster", "reference"])
    parser.add_argument("--program", type=Path, default=BINARY)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.program.resolve(), given.data, Path(scratch), given.share)
        for part in (costs, cluster, reference):
            if given.only in (None, part.__name__):
                part(bench)


if __name__ == "__main__":
    main()
