"""`check`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from typing_extensions import Unpack

from . import _core
from ._api import Search, Sweep, prepare
from ._options import Options
from ._progress import progress_callback
from ._recorded import COMPUTING, recall

File = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class CheckReport:
    """What `check` found. It is true only if everything is confirmed."""

    confirmed: bool
    failures: list[str]
    """A line for each row, total or file that is not confirmed."""
    notes: list[str]
    """What was not looked at."""
    predictions: int
    proofs: int
    counterexamples: int
    ranges: int
    _text: str

    def __bool__(self) -> bool:
        return self.confirmed

    def __repr__(self) -> str:
        return self._text.rstrip()


def check(
    run: File,
    estimator: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    model: File | Sequence[File] | None = None,
    data: File | None = None,
    **options: Unpack[Options],
) -> CheckReport:
    """Confirms the results in the `out` folder of a run with certificates, without the solver.

    For a run from Python, pass its estimator, X and y again, and any keyword that held an array,
    such as `feature_radii`. The rest of the call is recorded. For a run of the command line, the
    files are read from their recorded paths, or from `model` and `data`.
    """
    recorded = _core.RecordedRun(run)
    if (call := recorded.keywords()) is None:
        if estimator is not None or options.keys() - COMPUTING:
            raise TypeError("this run is the command line's, so pass its files as model= and data=")
        models = [model] if isinstance(model, (str, os.PathLike)) else list(model or [])
        with progress_callback(options.get("progress")) as progress:
            found = recorded.check_files(models, data, options.get("threads"), progress)
        return CheckReport(*found)
    radii, asked, keywords, typed, arrays = recall(call)
    if estimator is None or X is None or model is not None or data is not None:
        raise TypeError("this run is from Python, so pass its estimator and X, and any y, again")
    if missing := [key for key in arrays if key not in options]:
        raise TypeError(f"the run had arrays for {', '.join(missing)}, so pass those again")
    query = Sweep(*radii) if len(radii) == 1 else Search(*radii)
    every = cast("Options", keywords | dict(options))
    job = prepare(estimator, X, y, query, asked, every, typed)[0]
    with progress_callback(options.get("progress")) as progress:
        return CheckReport(*recorded.check_job(job, options.get("threads"), progress))
