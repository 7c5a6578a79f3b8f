"""Checks the CUDA back end on a real GPU, and times it, in under ten minutes.

It needs the two programs that `--build` leaves in target/release, the data, a driver and NVRTC,
which it also looks for among Python's packages. A part that needs PyTorch or compute-sanitizer is
skipped without it. It fails if a check does, or if a part runs out of time.
"""

import argparse
import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from cluster import start_cluster
from processes import BINARY, Word, plain, running, wait_until
from tables import header, row

TESTS = "svmcert-solver-tests"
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
    program: Path

    def file(self, name: str) -> Path:
        return plain(self.data, name, self.scratch)

    def job(self, model: str, eps: Word, limit: int) -> list[Word]:
        samples = self.file("fmnist-toy.csv" if model.startswith("f") else "mnist-test.csv")
        files: list[Word] = ["verify", self.file(f"{model}.dat"), "--data", samples]
        return [*files, "--eps", eps, "--clip", "0,1", "--limit", min(limit, self.limit)]

    def run(self, *words: Word) -> tuple[float, str]:
        """The whole command's seconds, and its log."""
        started, command = time.monotonic(), [str(word) for word in (self.program, *words)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{' '.join(command)}\n{done.stdout[-1000:]}{done.stderr[-1000:]}")
        return time.monotonic() - started, done.stderr

    def solve(self, *words: Word) -> tuple[Path, float]:
        out = Path(tempfile.mkdtemp(dir=self.scratch))
        return out, self.run(*words, "--out", out)[0]


def column(out: Path, name: str) -> list[str]:
    with (out / "results.csv").open() as results:
        return [task[name] for task in csv.DictReader(results)]


def build() -> None:
    def executable(name: str, *words: str) -> str:
        command = ["cargo", *words, "--release", "--workspace", "--message-format", "json"]
        lines = subprocess.check_output(command, cwd=BINARY.parents[2]).splitlines()
        built = [message for message in map(json.loads, lines) if message.get("executable")]
        return str(next(m["executable"] for m in built if m["target"]["name"] == name))

    shutil.copy(executable("svmcert_solver", "test", "--no-run", "--lib"), BINARY.with_name(TESTS))
    print(BINARY.with_name(TESTS), executable("svmcert", "build", "--bins"), sep="\n")


def start(inputs: Inputs) -> bool:
    header("Start", "Whole command s")
    job = inputs.job("fmnist-rbf-4k", 0.001, 1)
    for name, device in [("CPU", "cpu"), ("GPU, compiling", "cuda"), ("GPU, cached", "cuda")]:
        row(name, f"{inputs.run(*job, '--device', device)[0]:.2f}")
    return True


def tests(inputs: Inputs) -> bool:
    command = [str(inputs.program.with_name(TESTS)), "--ignored", "gpu::on_device"]
    return subprocess.call(command) == 0


def sanitizer(inputs: Inputs) -> bool | None:
    """These tests reach every kernel, with several tiles and ragged edges."""
    program = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if program is None:
        return None
    names = ["a_wide_panel", "steps_are_the_cpus", "across_tiles"]
    chosen = [str(inputs.program.with_name(TESTS)), "--ignored", "--test-threads=1", *names]
    tools = ["memcheck", "initcheck", "synccheck", "racecheck"]
    commands = [[program, "--error-exitcode=1", "--tool", tool, *chosen] for tool in tools]
    return not any([subprocess.call(command) for command in commands])


def compare(name: str, *runs: Path) -> bool:
    found, expected = (column(out, "verdict") for out in runs)
    pairs = zip(found, expected, strict=True)
    contradictions = sum({*pair} == {"robust", "vulnerable"} for pair in pairs)
    settled = [side.count("robust") + side.count("vulnerable") for side in (found, expected)]
    row(name, len(found), *settled, contradictions)
    return contradictions == 0 and settled[0] >= settled[1]


def agreement(inputs: Inputs) -> bool:
    """`svmcert check` must also confirm each of the GPU's runs."""
    header("Model", "Tasks", "GPU settles", "CPU settles", "Contradictions")
    agreed = True
    for model, eps in REFERENCE.items():
        job = inputs.job(model, eps, 100)
        job.append("--certificates")
        gpu, cpu = (inputs.solve(*job, "--device", device)[0] for device in ("cuda", "cpu"))
        agreed &= compare(model, gpu, cpu)
        inputs.run("check", gpu)
    return agreed


def split(inputs: Inputs) -> bool:
    header("Job", "Tasks", "Both settle", "CPU settles", "Contradictions")
    job = inputs.job("mnist-rbf-16k", 0.05, 2000)
    with start_cluster(program=inputs.program) as cluster:
        logs = [cluster.folder / device for device in ("cuda", "cpu")]
        for log in logs:
            worker: list[Word] = ["worker", "--cluster", cluster.folder / "state/worker.access"]
            options: list[Word] = ["--device", log.name, "--threads", 4, "-v"]
            process = running(*worker, *options, log=log, program=inputs.program)
            cluster.processes.enter_context(process)
        wait_until(lambda: all("started a worker" in log.read_text() for log in logs))
        found = inputs.solve(*job, *cluster.client)[0]
        is_shared = all("took a batch" in log.read_text() for log in logs)
    name = "split" if is_shared else "NOT split"
    return compare(name, found, inputs.solve(*job)[0]) and is_shared


def timings(inputs: Inputs, *words: Word) -> tuple[float, float]:
    """From the model being ready, on its device, to the last verdict, and the whole command."""
    whole, log = inputs.run(*words, "-v", "--log-format", "json")
    events = map(json.loads, log.splitlines())
    times = {event["message"]: datetime.fromisoformat(event["timestamp"]) for event in events}
    return (times["solved"] - times["prepared a model"]).total_seconds(), whole


def speed(inputs: Inputs) -> bool:
    header("Job", "GPU s", "Goal s", "CPU s", "Speed-up", "Whole GPU s", "Whole CPU s")
    garments = [*inputs.job("fmnist-rbf-4k", 0.05, 10_000), "--classes", "coat,shirt"]
    for name, job, goal in [
        ("MNIST at 0.01", inputs.job("mnist-rbf-16k", 0.01, 10_000), "0.1"),
        ("MNIST at 0.1", inputs.job("mnist-rbf-16k", 0.1, 10_000), "5, and 5×"),
        ("Shirts and coats at 0.05", garments, "5×"),
    ]:
        gpu, cpu = (timings(inputs, *job, "--device", device) for device in ("cuda", "cpu"))
        solving = f"{gpu[0]:.3f}", goal, f"{cpu[0]:.3f}", f"{cpu[0] / gpu[0]:.1f}×"
        row(name, *solving, f"{gpu[1]:.2f}", f"{cpu[1]:.2f}")
    return True


def step(inputs: Inputs) -> bool | None:
    if find_spec("torch") is None:
        return None
    import numpy as np
    import torch
    from against_pytorch import rbf_step, read_pair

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
    runs = [inputs.solve(*job, "--max-steps", steps) for steps in (30_000, 300_000)]
    short, long = (sum(map(int, column(out, "steps"))) for out, _ in runs)
    ours = (runs[1][1] - runs[0][1]) / (long - short)
    # Each unit reads an offset, and reads and writes two multipliers with their moments.
    share = vectors.numel() * 4 * 13 / ours / bandwidth
    header("svmcert µs", "PyTorch µs", "Speed-up (goal 5×)", "Copy GB/s", "Share (goal 50%)")
    micros = (f"{1e6 * value:.1f}" for value in (ours, theirs))
    row(*micros, f"{theirs / ours:.1f}×", f"{bandwidth / 1e9:.0f}", f"{share:.0%}")
    return True


Part = Callable[[Inputs], bool | None]
# Each part's seconds. It also gets those that earlier parts left.
PARTS: dict[Part, int] = {
    start: 30,
    tests: 60,
    agreement: 130,
    split: 30,
    speed: 150,
    step: 50,
    sanitizer: 120,
}


def outcome(part: Part, inputs: Inputs, deadline: float) -> str:
    def expire(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(max(1, int(deadline - time.monotonic())))
    try:
        return {True: "passed", False: "failed", None: "skipped"}[part(inputs)]
    except TimeoutError:
        return "out of time"
    except (Exception, SystemExit) as error:
        print(f"{type(error).__name__}: {error}", flush=True)
        return "failed"
    finally:
        signal.alarm(0)


def main() -> None:
    names = [part.__name__ for part in PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("data", type=Path, nargs="?", help="the folder of models and test sets")
    action.add_argument("--build", action="store_true", help="only build, which needs no GPU")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--limit", type=int, default=10_000, help="the most samples in a job")
    parser.add_argument("--program", type=Path, default=BINARY, help=f"with {TESTS} beside it")
    given = parser.parse_args()
    if given.build:
        return build()
    wheels = [str(lib) for folder in sys.path for lib in Path(folder).glob("nvidia/cu*/lib")]
    libraries = filter(None, [os.environ.get("LD_LIBRARY_PATH"), *wheels])
    deadline, outcomes = time.monotonic(), {}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(LD_LIBRARY_PATH=":".join(libraries), XDG_CACHE_HOME=scratch)
        inputs = Inputs(given.data, Path(scratch), given.limit, given.program.resolve())
        for part, seconds in PARTS.items():
            deadline += seconds
            if part.__name__ in given.only:
                outcomes[part.__name__] = outcome(part, inputs, deadline)
    header("Part", "Outcome")
    for name, result in outcomes.items():
        row(name, result)
    if not {*outcomes.values()} <= {"passed", "skipped"}:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
