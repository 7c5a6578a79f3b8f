"""`verify`, `radius` and `export`."""

import os
import secrets
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._matrices import floats
from ._model import EstimatorModel
from ._progress import Progress, progress_callback
from ._region import read_region
from ._reports import RadiusReport, Report
from ._samples import Samples, encode_labels, read_labels


class Options(TypedDict, total=False):
    """The keywords that `verify` and `radius` share. Most are the command line's options."""

    clip: tuple[Any, Any] | None
    """The input domain. Each end is a number, one for each column, or a mapping by column."""
    feature_radii: Any
    """Each feature's radius as a multiple of eps, in the same forms. Zero freezes a feature."""
    frame: tuple[int, int, int, int] | None
    """An image's width and height, and the columns and rows at its edges that may change."""
    boxes: tuple[Any, Any] | None
    """The lower and upper corners, shaped like X, of a box to use in place of each sample."""
    classes: Sequence[Any] | None
    """Two labels: verify their binary classifier, on the samples that have them."""
    arithmetic: Literal["runtime", "exact"]
    """Whether to cover scikit-learn's rounding, or to use real arithmetic on the parameters."""
    method: Literal["auto", "first-order", "subgradient"]
    budget: float
    theta: float
    max_steps: int
    rates: tuple[float, float]
    timeout: float | None
    threads: int | None
    device: str
    out: str | os.PathLike[str] | None
    """A folder for the results and the run's state. The same call again resumes it."""
    checkpoint_every: float
    cluster: str | os.PathLike[str] | None
    """A `client.access` file, to run on that cluster."""
    name: str
    """The classifier's name in the results. By default it is the estimator's class."""
    progress: bool | Progress | None
    """Whether to show a bar, or a function to call with the finished and the total samples."""


class Sweep(NamedTuple):
    eps: list[float]


class Search(NamedTuple):
    max_eps: float
    tolerance: float | None


def verify(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    eps: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Report:
    """Decides whether each sample keeps its label when every feature moves by up to eps.

    X is an array, a data frame or a sparse matrix, and eps is in X's units. eps is a number, a
    list, or text such as "0.01:0.1:0.01". The labels y are needed only for accuracy.
    """
    if eps is None and options.get("boxes") is None:
        raise TypeError("verify needs eps, the radius to check; eps=0 checks only the samples")
    eps = 0.0 if eps is None else eps
    radii = _core.parse_radii(eps) if isinstance(eps, str) else floats(eps).ravel().tolist()
    return Report(*_answer(estimator, X, y, Sweep(radii), options), radii)


def radius(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    max_eps: float,
    tolerance: float | None = None,
    **options: Unpack[Options],
) -> RadiusReport:
    """Brackets the radius at which each sample's label can change, up to max_eps.

    The tolerance is the search's resolution, by default a thousandth of max_eps.
    """
    query = Search(float(max_eps), None if tolerance is None else float(tolerance))
    return RadiusReport(*_answer(estimator, X, y, query, options))


def export(estimator: Any, path: str | os.PathLike[str], X: Any = None) -> None:
    """Writes the estimator as a model file for the command line.

    The model is first checked against the estimator's `predict`: on some of X if that is given,
    and else on points between its support vectors.
    """
    model = EstimatorModel(estimator, X)
    if X is None:
        model.check(model.probes(), "test points")
    else:
        _read_and_check(X, model)
    target = Path(path)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            file.write(model.compiled.export(model.names))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _read_and_check(X: Any, model: EstimatorModel) -> Samples:
    samples = Samples(X, model)
    model.check(samples.matrix[model.spread(samples.count)], "samples")
    return samples


def _answer(
    estimator: Any, X: Any, y: Any, query: Sweep | Search, options: Options
) -> tuple[_core.RunResults, EstimatorModel, Samples, NDArray[Any] | None]:
    for unknown in options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {unknown!r}")
    is_exact = options.get("arithmetic") == "exact"
    model = EstimatorModel(estimator, X, in_float64=is_exact)
    samples = _read_and_check(X, model)
    labels = None if y is None else read_labels(y, samples.count)
    encoded = None if labels is None else encode_labels(labels.tolist(), model)
    region = read_region(samples, *map(options.get, ["clip", "feature_radii", "frame", "boxes"]))
    settings: dict[str, Any] = dict.fromkeys(Options.__optional_keys__)
    settings |= {"name": type(estimator).__name__, **options}
    settings["feature_names"] = [str(name) for name in samples.names or []]
    settings["decision"] = "predict" if hasattr(estimator, "predict_proba") else None
    if (pair := options.get("classes")) is not None:
        if len(pair) != 2 or labels is None:
            raise ValueError("classes must be two labels, and needs y")
        names, codes = encode_labels(list(pair), model)
        settings["classes"] = tuple(names[code] for code in codes)
    with progress_callback(options.get("progress")) as progress:
        callbacks = (lambda row: model.class_of(samples.matrix, row), progress)
        results = _core.run(
            model.compiled, samples.matrix, encoded, region, query, settings, callbacks
        )
    _replay_counterexamples(results, model)
    for warning in results.warnings():
        warnings.warn(warning, stacklevel=3)
    return results, model, samples, labels


def _replay_counterexamples(results: _core.RunResults, model: EstimatorModel) -> None:
    """Checks them against `predict`. They lie near the boundary, where a wrong model would show."""
    refuted = results.refuted()
    positions = model.spread(len(refuted))
    if points := [results.counterexample(refuted[position], np.inf) for position in positions]:
        model.check(np.array(points), "counterexamples")
