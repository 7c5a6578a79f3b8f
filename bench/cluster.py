"""Measures a cluster on loopback: its overhead, its throughput, and how many workers it serves.

Run `cargo build --release --bins --examples` first. `scaling` needs a folder with
mnist-rbf-16k.dat and mnist-test.csv.
"""

import argparse
import random
import resource
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from processes import (
    BINARY,
    Word,
    cpu_seconds,
    disk_mib,
    output,
    peak_mib,
    plain,
    running,
    timed,
    wait_until,
)

TRIVIAL_MODEL = (
    "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\n"
    "label 1 2\nnr_sv 1 1\nSV\n1 1:1\n-1 2:1\n"
)


def trivial_job(folder: Path, samples: int, eps: str) -> tuple[Word, ...]:
    model, data = folder / "trivial.model", folder / "trivial.csv"
    model.write_text(TRIVIAL_MODEL)
    rng = random.Random(0)
    points = [(rng.random(), rng.random()) for _ in range(10_000)]
    rows = "".join(f"{1 if x > y else 2},{x:.5f},{y:.5f}\n" for x, y in points)
    data.write_text(rows * (samples // len(points)))
    return "verify", model, "--data", data, "--eps", eps


@dataclass
class Cluster:
    program: Path
    folder: Path
    coordinator: subprocess.Popen[bytes]
    processes: ExitStack

    @property
    def client(self) -> tuple[Word, ...]:
        return "--cluster", self.folder / "state/client.access"

    def add_workers(self, count: int) -> list[subprocess.Popen[bytes]]:
        access = self.folder / "state/worker.access"
        words = ("worker", "--cluster", access, "--threads", 1)
        return [
            self.processes.enter_context(running(*words, program=self.program))
            for _ in range(count)
        ]

    def submit_trivial(self, samples: int, eps: str) -> str:
        return output(*trivial_job(self.folder, samples, eps), "--detach", *self.client).strip()

    def wait_for(self, job: str, text: str) -> None:
        wait_until(lambda: text in output("jobs", "show", job, *self.client), every=0.25)

    def lost_leases(self) -> int:
        return (self.folder / "log").read_text().count("a lease ran out")


@contextmanager
def start_cluster(program: Path = BINARY, *options: Word) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory() as name, ExitStack() as processes:
        folder = Path(name)
        words = ("coordinator", "--state", folder / "state", "--listen", "127.0.0.1:0", *options)
        coordinator = processes.enter_context(running(*words, log=folder / "log", program=program))
        wait_until((folder / "state/client.access").exists)
        yield Cluster(program, folder, coordinator, processes)


def scaling(data: Path, eps: str, limit: int) -> None:
    """Two one-thread workers against one two-thread run, from the command to its table."""
    with start_cluster() as cluster:
        model = plain(data, "mnist-rbf-16k.dat", cluster.folder)
        samples = plain(data, "mnist-test.csv", cluster.folder)
        job = ("verify", model, "--data", samples, "--eps", eps, "--clip", "0,1", "--limit", limit)
        local = timed(*job, "--threads", 2)
        workers = cluster.add_workers(2)
        client = timed(*job, *cluster.client)
        solving = sum(map(cpu_seconds, workers))
        serving = cpu_seconds(cluster.coordinator)
    total = solving + serving + client.cpu_seconds
    print(
        f"wall: local {local.seconds:.2f} s, cluster {client.seconds:.2f} s, "
        f"{local.seconds / client.seconds:.1%} of the local speed\n"
        f"CPU: local {local.cpu_seconds:.2f} s, workers {solving:.2f} s + coordinator "
        f"{serving:.2f} s + client {client.cpu_seconds:.2f} s, {local.cpu_seconds / total:.1%}"
    )


def throughput(samples: int, eps: str, radii: int) -> None:
    """Ten million trivial tasks, from the workers' start to the last durable result."""
    with start_cluster() as cluster:
        job = cluster.submit_trivial(samples, eps)
        started = time.monotonic()
        cluster.add_workers(2)
        cluster.wait_for(job, f"{job}  finished")
        seconds = time.monotonic() - started
        fetch = timed("jobs", "fetch", job, *cluster.client)
        print(
            f"{samples} samples x {radii} radii: {samples * radii / seconds:,.0f} tasks/s, "
            f"coordinator peak {peak_mib(cluster.coordinator):.0f} MiB, "
            f"store {disk_mib(cluster.folder / 'state/store'):.0f} MiB, "
            f"fetch {fetch.seconds:.1f} s in {fetch.peak_mib:.0f} MiB"
        )


def overhead(programs: list[Path], samples: int = 4_000_000) -> None:
    """The CPU time of all processes for each trivial sample: the least of three tries."""
    costs: dict[tuple[Path, str], list[float]] = defaultdict(list)
    for _, program in product(range(3), programs):
        with start_cluster(program) as cluster:
            job = trivial_job(cluster.folder, samples, "0.01")
            costs[program, "plain"].append(timed(*job, program=program).cpu_seconds)
            stored = timed(*job, "--out", cluster.folder / "run", program=program)
            costs[program, "--out"].append(stored.cpu_seconds)
            servers = [cluster.coordinator, *cluster.add_workers(2)]
            client = timed(*job, *cluster.client, program=program)
            costs[program, "cluster"].append(client.cpu_seconds + sum(map(cpu_seconds, servers)))
    for (program, way), seconds in costs.items():
        print(f"{program}, {way}: {1e6 * min(seconds) / samples:.2f} µs a sample")


def crowd(workers: int, program: Path) -> None:
    """The stand-in workers of crowd.rs, which together can take 50 tasks a second each."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (workers + 100, workers + 100))
    # They make their predictions up.
    with start_cluster(BINARY, "--check-share", 0) as cluster:
        job = cluster.submit_trivial(1_000_000, "0.01")
        started = time.monotonic()
        access = cluster.folder / "state/worker.access"
        stand_ins = subprocess.Popen([str(program), str(access), str(workers)])
        cluster.processes.callback(stand_ins.kill)
        cluster.wait_for(job, f"Workers: {workers}\n")
        connected = time.monotonic() - started
        cluster.wait_for(job, f"{job}  finished")
        if stand_ins.poll() is not None:
            raise SystemExit("a worker's call failed")
        print(
            f"{workers} workers connected in {connected:.1f} s, and finished 1,000,000 "
            f"tasks in {time.monotonic() - started:.1f} s with {cluster.lost_leases()} "
            f"leases lost; coordinator {cpu_seconds(cluster.coordinator):.1f} s of CPU, "
            f"peak {peak_mib(cluster.coordinator):.0f} MiB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    against_local = parts.add_parser("scaling")
    against_local.add_argument("data", type=Path)
    against_local.add_argument("--eps", default="0.05")
    against_local.add_argument("--limit", type=int, default=10_000)
    parts.add_parser("throughput")
    costs = parts.add_parser("overhead")
    costs.add_argument("others", type=Path, nargs="*", help="other builds to compare with")
    many = parts.add_parser("crowd")
    many.add_argument("--workers", type=int, default=1000)
    many.add_argument("--program", type=Path, default=BINARY.parent / "examples/crowd")
    args = parser.parse_args()
    if args.part == "scaling":
        scaling(args.data, args.eps, args.limit)
    elif args.part == "throughput":
        throughput(1_000_000, "0.002:0.02:0.002", 10)
        throughput(10_000_000, "0.01", 1)
    elif args.part == "overhead":
        overhead([BINARY, *args.others])
    else:
        crowd(args.workers, args.program)


if __name__ == "__main__":
    main()
