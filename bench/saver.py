"""Runs SAVer in `raf` mode, its strongest sound one. It clips every box to [0, 1]."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from processes import timed


@dataclass(frozen=True)
class Answer:
    """Whether each sample was proved, and SAVer's own time for one, without loading."""

    robust: list[bool]
    milliseconds: float
    seconds: float
    cpu_seconds: float


def run(program: Path, model: Path, data: Path, eps: float) -> Answer:
    cost = timed(model, data, "raf", "l_inf", eps, program=program)
    _, *samples, _, summary = (line.split() for line in cost.output.splitlines())
    robust = [concrete == abstract for *_, concrete, abstract in samples]
    return Answer(robust, float(summary[3]), cost.seconds, cost.cpu_seconds)


def write_samples(path: Path, points: Any, labels: Any) -> Path:
    table, header = np.column_stack([labels, points]), "{} {}".format(*points.shape)
    np.savetxt(path, table, "%.17g", delimiter=",", header=header)
    return path
