"""Runs and measures the processes that the benchmarks compare. Needs Linux and GNU time."""

import csv
import json
import lzma
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

BINARY = Path(__file__).resolve().parent.parent / "target/release/svmcert"
# The variable that names a log, to have every run's proofs checked too.
CHECK_LOG = "SVMCERT_CHECK_LOG"
Process = subprocess.Popen[bytes]
Word = str | Path | int | float


@dataclass
class Cost:
    """What a finished process took."""

    seconds: float
    cpu_seconds: float
    peak_mib: float
    output: str

    @property
    def classifier(self) -> dict[str, Any]:
        """The first classifier in the summary that `--json` printed."""
        first: dict[str, Any] = json.loads(self.output)["classifiers"][0]
        return first


def output(*words: Word, program: Path = BINARY) -> str:
    return timed(*words, program=program).output


def start(words: Sequence[Word], log: Path | None, out: IO[bytes] | None = None) -> Process:
    with open(log or os.devnull, "wb") as errors:
        arguments = [str(word) for word in words]
        return subprocess.Popen(arguments, stdout=out or subprocess.DEVNULL, stderr=errors)


def confirm(words: Sequence[Word]) -> None:
    """Repeats a command with certificates, and logs what `svmcert check` says of them."""
    with tempfile.TemporaryDirectory() as out:
        given = [str(word) for word in words]
        if "--out" in given:
            at = given.index("--out")
            del given[at : at + 2]
        given += ["--out", out, "--certificates"]
        subprocess.run([BINARY, *given], capture_output=True, check=True)
        found = subprocess.run([BINARY, "check", out], capture_output=True, text=True, check=False)
    said = [line for line in found.stdout.splitlines() if "blake3" not in line]
    with open(os.environ[CHECK_LOG], "a") as log:
        print(f"exit {found.returncode}:", *given[:-3], "\n".join(["", *said]), file=log)


def timed(*words: Word, log: Path | None = None, program: Path = BINARY) -> Cost:
    if CHECK_LOG in os.environ and program == BINARY and words[0] in ("verify", "radius", "bounds"):
        confirm(words)
    with tempfile.TemporaryFile() as out, tempfile.NamedTemporaryFile() as peak:
        started = time.monotonic()
        # A child of this process would inherit its peak memory, so GNU time is put between them.
        process = start(["time", "-f", "%M", "-o", peak.name, program, *words], log, out)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - started, status
        if status != 0:
            raise SystemExit(f"failed: {process.args!r}")
        out.seek(0)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Cost(seconds, cpu_seconds, int(peak.read()) / 1024, out.read().decode())


def radius_brackets(*words: Word, program: Path = BINARY) -> tuple[list[list[float]], float]:
    """Each refuted sample's proved and refuted radius, and the CPU seconds."""
    with tempfile.TemporaryDirectory() as out:
        cost = timed("radius", *words, "--out", out, program=program)
        with (Path(out) / "radii.csv").open() as file:
            rows = [line for line in csv.DictReader(file) if line["smallest_refuted"]]
    keys = "largest_proved", "smallest_refuted"
    return [[float(line[key] or 0) for key in keys] for line in rows], cost.cpu_seconds


@contextmanager
def running(*words: Word, log: Path | None = None, program: Path = BINARY) -> Iterator[Process]:
    """A process that is killed with SIGKILL at the end of the block."""
    process = start([program, *words], log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_until(check: Callable[[], object], every: float = 0.1) -> None:
    deadline = time.monotonic() + 900
    while not check():
        if time.monotonic() > deadline:
            raise SystemExit("timed out")
        time.sleep(every)


def peak_mib(process: Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def cpu_seconds(process: Process) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def disk_mib(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*")) / 2**20


def plain(folder: Path, name: str, scratch: Path) -> Path:
    """The uncompressed form of `name` or `name.xz` in `folder`."""
    if (folder / name).exists():
        return folder / name
    if not (scratch / name).exists():
        with lzma.open(folder / f"{name}.xz") as source, (scratch / name).open("wb") as target:
            shutil.copyfileobj(source, target)
    return scratch / name
