"""Checks the CUDA back end on a real GPU, and times it against the CPU and PyTorch.

`build` needs cargo and no GPU. `run` needs the two programs that it leaves in target/release, a
GPU, NVRTC, compute-sanitizer and PyTorch, but no cargo. It fails if a check does.
"""

import argparse
import csv
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from cluster import start_cluster
from processes import BINARY, Word, plain, running, timed, wait_until
from tables import header, row

TESTS = BINARY.with_name("svmcert-solver-tests")
REFERENCE = {
    "mnist-rbf-16k": "0.01,0.03,0.05,0.08,0.1",
    "fmnist-rbf-4k": "0.01,0.03,0.05",
    "mnist-poly2-60k": "0.01,0.03,0.05",
    "mnist-poly3-60k": "0.01,0.03,0.05",
    "mnist-poly9-60k": "0.01,0.03,0.05",
    "fmnist-poly3-16k": "0.01,0.03",
    "mnist-linear-60k": "0.01,0.02",
}


@dataclass
class Inputs:
    data: Path
    scratch: Path
    limit: int

    def file(self, name: str) -> Path:
        return plain(self.data, name, self.scratch)

    def job(self, model: str, eps: Word, limit: int) -> list[Word]:
        samples = self.file("fmnist-toy.csv" if model.startswith("f") else "mnist-test.csv")
        files: list[Word] = ["verify", self.file(f"{model}.dat"), "--data", samples]
        return [*files, "--eps", eps, "--clip", "0,1", "--limit", min(limit, self.limit)]

    def verdicts(self, *words: Word) -> list[str]:
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        timed(*words, "--out", out)
        with (out / "results.csv").open() as results:
            return [task["verdict"] for task in csv.DictReader(results)]


def build() -> None:
    def executable(name: str, *words: str) -> str:
        command = ["cargo", *words, "--release", "--workspace", "--message-format", "json"]
        lines = subprocess.check_output(command, cwd=BINARY.parents[2]).splitlines()
        built = [message for message in map(json.loads, lines) if message.get("executable")]
        return str(next(m["executable"] for m in built if m["target"]["name"] == name))

    shutil.copy(executable("svmcert_solver", "test", "--no-run", "--lib"), TESTS)
    print(TESTS, executable("svmcert", "build", "--bins"), sep="\n")


def tests(_: Inputs) -> bool:
    return subprocess.call([TESTS, "--ignored", "gpu::on_device"]) == 0


def sanitizer(_: Inputs) -> bool:
    """These tests reach every kernel, with several tiles and ragged edges."""
    names = ["a_wide_panel", "steps_are_the_cpus", "across_tiles"]
    chosen = [str(TESTS), "--ignored", "--test-threads=1", *names]
    tools = ["memcheck", "initcheck", "racecheck", "synccheck"]
    commands = [["compute-sanitizer", "--error-exitcode=1", "--tool", t, *chosen] for t in tools]
    return not any([subprocess.call(command) for command in commands])


def compare(name: str, found: list[str], expected: list[str]) -> bool:
    pairs = zip(found, expected, strict=True)
    contradictions = sum({*pair} == {"robust", "vulnerable"} for pair in pairs)
    settled = [side.count("robust") + side.count("vulnerable") for side in (found, expected)]
    row(name, len(found), *settled, contradictions)
    return contradictions == 0 and settled[0] >= settled[1]


def agreement(inputs: Inputs) -> bool:
    header("Model", "Tasks", "GPU settles", "CPU settles", "Contradictions")
    agreed = True
    for model, eps in REFERENCE.items():
        job = inputs.job(model, eps, 100)
        gpu, cpu = (inputs.verdicts(*job, "--device", device) for device in ("cuda", "cpu"))
        agreed &= compare(model, gpu, cpu)
    return agreed


def split(inputs: Inputs) -> bool:
    header("Job", "Tasks", "Both settle", "CPU settles", "Contradictions")
    job = inputs.job("mnist-rbf-16k", 0.05, 2000)
    with start_cluster() as cluster:
        logs = [cluster.folder / device for device in ("cuda", "cpu")]
        for log in logs:
            worker: list[Word] = ["worker", "--cluster", cluster.folder / "state/worker.access"]
            options: list[Word] = ["--device", log.name, "--threads", 4, "-v"]
            cluster.processes.enter_context(running(*worker, *options, log=log))
        wait_until(lambda: all("started a worker" in log.read_text() for log in logs))
        found = inputs.verdicts(*job, *cluster.client)
        is_shared = all("took a batch" in log.read_text() for log in logs)
    return (
        compare("split" if is_shared else "NOT split", found, inputs.verdicts(*job)) and is_shared
    )


def solving_seconds(job: list[Word], log: Path) -> float:
    """From the model being ready, on its device, to the last verdict."""
    timed(*job, "-v", "--log-format", "json", log=log)
    events = map(json.loads, log.read_text().splitlines())
    times = {event["message"]: datetime.fromisoformat(event["timestamp"]) for event in events}
    return (times["solved"] - times["prepared a model"]).total_seconds()


def speed(inputs: Inputs) -> bool:
    header("ε", "GPU s", "Goal s", "CPU s, every core", "Speed-up (goal 5×)")
    for eps, goal in [(0.01, 0.25), (0.1, 10)]:
        job, log = inputs.job("mnist-rbf-16k", eps, 10_000), inputs.scratch / "log"
        gpu, cpu = (solving_seconds([*job, "--device", name], log) for name in ("cuda", "cpu"))
        row(eps, f"{gpu:.3f}", goal, f"{cpu:.3f}", f"{cpu / gpu:.1f}×")
    return True


def step(inputs: Inputs) -> bool:
    import numpy as np
    import torch
    from against_pytorch import our_seconds, rbf_step, read_pair

    def seconds(work: Callable[[], object], repeats: int) -> float:
        # The first round warms up.
        for _ in range(2):
            start = time.perf_counter()
            for _ in range(repeats):
                work()
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / repeats

    torch.set_default_device("cuda")
    source, target = torch.zeros(2, 1 << 28)
    bandwidth = 2 * source.nbytes / seconds(lambda: target.copy_(source), 20)
    vectors, weights, gamma = read_pair(inputs.file("mnist-rbf-16k.dat"))
    rows = np.loadtxt(inputs.file("mnist-test.csv"), delimiter=",", max_rows=5, dtype=np.float32)
    sample, eps = torch.tensor(rows[4, 1:]), 0.08
    box = [(sample - eps).clamp(min=0), (sample + eps).clamp(max=1)]
    theirs = seconds(rbf_step(vectors, weights, gamma, box), 500)
    job = [*inputs.job("mnist-rbf-16k", eps, 3), "--classes", "4,9", "--method", "subgradient"]
    job += ["--theta", 0, "--threads", 1, "--device", "cuda"]
    ours = our_seconds(job, 300_000, inputs.scratch)
    # Each unit reads an offset, and reads and writes two multipliers with their moments.
    share = vectors.numel() * 4 * 13 / ours / bandwidth
    header("svmcert µs", "PyTorch µs", "Speed-up (goal 5×)", "Copy GB/s", "Share (goal 50%)")
    micros = (f"{1e6 * value:.1f}" for value in (ours, theirs))
    row(*micros, f"{theirs / ours:.1f}×", f"{bandwidth / 1e9:.0f}", f"{share:.0%}")
    return True


def main() -> None:
    parts = {part.__name__: part for part in (tests, agreement, split, speed, step, sanitizer)}
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("build")
    run = commands.add_parser("run")
    run.add_argument("data", type=Path, help="a folder with the models and their test sets")
    run.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    run.add_argument("--limit", type=int, default=10_000, help="the most samples in a job")
    given = parser.parse_args()
    if given.command == "build":
        return build()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Inputs(given.data, Path(scratch), given.limit)
        if failed := [name for name in given.only if not parts[name](inputs)]:
            raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
