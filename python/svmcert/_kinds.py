"""Telling scikit-learn's own classes from anything that only resembles them."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from ._errors import UnsupportedError

T = TypeVar("T")

_SAMPLING_PIPELINE = "imblearn.pipeline.Pipeline"


def is_builtin(kind: type) -> bool:
    return kind.__module__.startswith("sklearn.")


def kind_of(estimator: object) -> str:
    """The name of scikit-learn's class. Any other class, even a subclass, has its full path."""
    kind = type(estimator)
    return kind.__name__ if is_builtin(kind) or _path(kind) == _SAMPLING_PIPELINE else _path(kind)


def _path(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def steps_of(pipeline: Any) -> list[Any]:
    """The steps that a pipeline runs when it predicts. imbalanced-learn's skips its samplers."""
    skips = _path(type(pipeline)) == _SAMPLING_PIPELINE
    return [step for _, step in pipeline.steps if not (skips and hasattr(step, "fit_resample"))]


def reader_for(estimator: object, readers: Mapping[str, T], what: str) -> T:
    """The entry for exactly this class. A subclass may compute anything, so it has none."""
    kind = kind_of(estimator)
    if kind not in readers:
        note = f"Supported {what}: {', '.join(readers)}"
        raise UnsupportedError(f"{kind} cannot be verified", notes=[note])
    return readers[kind]


def require_fitted(estimator: Any) -> None:
    # Importing scikit-learn takes a second, and whoever has an estimator has already done it.
    from sklearn.utils.validation import check_is_fitted

    # A pipeline is as fitted as its last step, which older versions need to be an estimator.
    if kind_of(estimator) != "Pipeline" or not is_skipped(estimator.steps[-1][1]):
        check_is_fitted(estimator)


def is_skipped(step: object) -> bool:
    """Whether a pipeline's step is a placeholder."""
    return step is None or (isinstance(step, str) and step == "passthrough")


@contextmanager
def quietly() -> Iterator[None]:
    """Hides what scikit-learn says about the samples that svmcert gives it."""
    with warnings.catch_warnings():
        for start in ["X (does not have valid|has) feature names", "Found unknown", "Skipping"]:
            warnings.filterwarnings("ignore", start)
        yield


def is_before(major: int, minor: int) -> bool:
    """Whether the scikit-learn in use is older than this version."""
    import sklearn

    return tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2])) < (major, minor)
