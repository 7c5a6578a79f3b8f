"""Measures what durability costs a run, and that SIGKILL costs it nothing but time.

Run `cargo build --release` first. `out` and `checkpoints` need a folder with mnist-rbf-16k.dat
and mnist-test.csv.
"""

import argparse
import filecmp
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from processes import Word, disk_mib, peak_mib, plain, running, timed, wait_until

DEFAULT_INTERVAL = 60
FIXTURES = Path(__file__).resolve().parent.parent / "tests/fixtures"
SUBGRADIENT = ("--method", "subgradient", "--theta", 0, "--limit", 1, "--threads", 1)


def mnist(data: Path, folder: Path) -> tuple[Word, ...]:
    model, samples = (plain(data, name, folder) for name in ("mnist-rbf-16k.dat", "mnist-test.csv"))
    return "verify", model, "--data", samples, "--clip", "0,1"


def out(data: Path, folder: Path) -> None:
    """All of MNIST at 0.01 on one thread, with and without --out, in turn."""
    job = (*mnist(data, folder), "--eps", 0.01, "--threads", 1)
    pairs = [(timed(*job), timed(*job, "--out", folder / str(n))) for n in range(5)]
    bare, stored = (statistics.median(p[side].seconds for p in pairs) for side in (0, 1))
    print(f"{bare:.3f} s without --out, {stored:.3f} s with it: {stored / bare - 1:+.1%}")


def checkpoints(data: Path, folder: Path) -> None:
    """The multipliers of one RBF pair, saved again and again."""
    job = (*mnist(data, folder), "--classes", "4,9", "--eps", 0.07, *SUBGRADIENT)
    log, run = folder / "log", folder / "run"

    def sizes() -> list[str]:
        return re.findall(r"made a checkpoint.*bytes=(\d+)", log.read_text())

    def wait_for(count: int) -> None:
        wait_until(lambda: len(sizes()) >= count)

    often = ("--checkpoint-every", 0.05, "-vv")
    with running(*job, *often, "--out", run, log=log) as process:
        for count in range(50, 251, 50):
            wait_for(count)
            one, store = int(sizes()[-1]) / 2**20, disk_mib(run / "svmcert-state/store")
            print(f"{count} checkpoints of {one:.1f} MiB: {store:.0f} MiB, {store / one:.1f}x")
        print(f"peak memory {peak_mib(process):.0f} MiB")

    # The same steps with many checkpoints and with none give the cost of one.
    job = (*job, "--max-steps", 600)
    rare = timed(*job, "--out", folder / "rare")
    frequent = timed(*job, *often, "--out", folder / "frequent", log=log)
    each = (frequent.cpu_seconds - rare.cpu_seconds) / len(sizes())
    print(
        f"{each * 1000:.0f} ms of CPU each: {each / DEFAULT_INTERVAL:.2%} at the default interval"
    )


def kills(folder: Path) -> None:
    """A task of 10^7 steps, whole and then killed every twentieth of its length."""
    inputs = (FIXTURES / "binary-rbf.model", "--data", FIXTURES / "binary.svm")
    job = ("verify", *inputs, "--eps", 0.2, "--max-steps", 10**7, *SUBGRADIENT)
    life = timed(*job, "--out", folder / "whole").seconds / 20
    again = (*job, "--checkpoint-every", life / 5, "--out", folder / "killed")
    killed = 0
    while killed < 200:
        with running(*again) as process:
            try:
                process.wait(life)
                break
            except subprocess.TimeoutExpired:
                killed += 1
    files = ["results.csv", "summary.json", "counterexamples.npy"]
    same, _, _ = filecmp.cmpfiles(folder / "whole", folder / "killed", files, shallow=False)
    print((folder / "killed/results.csv").read_text(), end="")
    print(f"killed {killed} times; identical: {same == files}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    for name in "out", "checkpoints":
        parts.add_parser(name).add_argument("data", type=Path)
    parts.add_parser("kills")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.part == "kills":
            kills(Path(folder))
        else:
            (out if args.part == "out" else checkpoints)(args.data, Path(folder))


if __name__ == "__main__":
    main()
