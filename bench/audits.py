"""Measures an audit of a million tasks against `verify --out` on the same job.

Run `cargo build --release` first. The model is trivial, so the times are all bookkeeping.
"""

import argparse
import tempfile
from pathlib import Path

from processes import BINARY, Word, disk_mib, timed
from tables import header, row

EPS = "0.01:0.1:0.01"
MODEL = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 2
rho {shift}
label 1 2
nr_sv 1 1
SV
1 1:1
-2 2:1
"""
CHECK = f"[[check]]\nmodel = 'model'\ndata = 'data.csv'\neps = '{EPS}'\nmax_drop = 100\n"


def measure(folder: Path, samples: int, program: Path) -> None:
    model, data, checks = folder / "model", folder / "data.csv", folder / "audit.toml"
    data.write_text("".join(f"1,{index / samples},0\n" for index in range(samples)))
    checks.write_text(CHECK)
    verify: tuple[Word, ...] = ("verify", model, "--data", data, "--eps", EPS)
    nights = [
        ("verify", 0.0, verify, folder / "run"),
        ("first audit", 0.0, ("audit", checks, "--accept"), folder / "history"),
        ("retrained", 0.1, ("audit", checks), folder / "history"),
        ("restored", 0.0, ("audit", checks), folder / "history"),
    ]
    header("Run", "CPU seconds", "Against verify", "Peak MiB", "MiB in --out")
    seconds = []
    for name, shift, command, out in nights:
        model.write_text(MODEL.format(shift=shift))
        cost = timed(*command, "--out", out, "--threads", 1, program=program)
        seconds.append(cost.cpu_seconds)
        figures = cost.cpu_seconds, cost.cpu_seconds / seconds[0], cost.peak_mib, disk_mib(out)
        row(name, *(f"{figure:.2f}" for figure in figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100_000, help="each has ten radii")
    parser.add_argument("--program", type=Path, default=BINARY)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), arguments.samples, arguments.program)
