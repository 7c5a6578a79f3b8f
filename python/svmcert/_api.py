"""`verify`, `radius`, `bounds` and `export`."""

import os
import secrets
import warnings
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Unpack

from . import _core
from ._columns import text_column, with_columns, without_text_columns
from ._errors import UnsupportedError
from ._estimators import first_part
from ._labels import encode_labels, read_labels
from ._matrices import floats
from ._model import EstimatorModel
from ._progress import Progress, progress_callback
from ._recorded import record
from ._region import read_region
from ._reports import BoundsReport, RadiusReport, Report
from ._samples import Samples
from ._table import made_up
from ._text import starts_with_text, vectorise


class Options(TypedDict, total=False):
    """The keywords that `verify`, `radius` and `bounds` share. Most are the command line's options."""

    vary: Mapping[Any, Any] | str | None
    """The only columns that move: by a share ("5%"), an amount (2), "any" or among a list."""
    integers: Sequence[Hashable] | None
    """Columns that stay whole. Under `vary`, a data frame's integers and booleans do anyway."""
    id_column: Hashable
    """The column of X, or the level of its index, that names the samples in the results."""
    group_by: Hashable
    """The one by whose values the figures are broken down."""
    skip_incomplete: bool
    """Whether to leave out rows with a missing value that the estimator cannot take."""
    norm: Literal["inf", "2", "1", "cosine"] | float
    """How eps is measured. By default each feature may move by eps, which is "inf"."""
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
    decision: Literal["vote", "score", "probability"] | None
    """For an estimator that also has probabilities: whether labels and `threshold` go by those."""
    arithmetic: Literal["runtime", "exact"]
    """Whether to cover scikit-learn's rounding, or to use real arithmetic on the parameters."""
    method: Literal["auto", "first-order", "subgradient"]
    budget: float
    theta: float
    max_steps: int
    rates: tuple[float, float]
    timeout: float | None
    certificates: bool
    """Whether to keep each proof's certificate in `out`, for `svmcert.check`."""
    deadline: float | str | None
    """Seconds, or a time such as "6h", after which the tasks that are left stay `pending`."""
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
    within: float | str | None = None,
    threshold: float | None = None,
    **options: Unpack[Options],
) -> Report:
    """Decides whether each sample keeps its label when every feature moves by up to eps.

    X is an array, a data frame or a sparse matrix, and eps is in X's units. eps is a number, a
    list, or text such as "0.01:0.1:0.01". The labels y are needed only for accuracy. A pipeline
    that starts with a text vectoriser takes texts, and eps is in the units of its output.

    With vary={"income": "5%", "age": 2, "sex": "any"}, only those columns move. eps then
    multiplies the shares and amounts, and is 1 by default.

    A regressor's output must instead stay `within` a distance of its prediction, such as 10 or
    "5%", or on its side of a `threshold`. That can also be for a two-class `decision_function`
    or, with decision="probability", for the second column of `predict_proba`.
    """
    radii, asked = _radii("verify", eps, options), _property(within, threshold)
    return Report(*_answer(estimator, X, y, Sweep(radii), asked, options), radii)


def bounds(
    estimator: Any,
    X: Any,
    *,
    eps: ArrayLike | None = None,
    tolerance: float | str = "1%",
    **options: Unpack[Options],
) -> BoundsReport:
    """Proves how far each sample's output can move when every feature moves by up to eps.

    The output is a regressor's `predict`, or a two-class `decision_function`. Each end is proved
    to within the tolerance of an attained value: a distance, or a percentage of the range's width.
    """
    radii, asked = _radii("bounds", eps, options), ("tolerance", _text(tolerance))
    return BoundsReport(*_answer(estimator, X, None, Sweep(radii), asked, options), radii)


def radius(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    max_eps: float | str,
    tolerance: float | str | None = None,
    within: float | str | None = None,
    threshold: float | None = None,
    **options: Unpack[Options],
) -> RadiusReport:
    """Brackets the radius at which each sample's label can change, up to max_eps.

    The tolerance is the search's resolution, by default a thousandth of max_eps. `within` and
    `threshold` are as for `verify`.
    """
    step = None if tolerance is None else _one_number(tolerance, "tolerance")
    query = Search(_one_number(max_eps, "max_eps"), step)
    return RadiusReport(*_answer(estimator, X, y, query, _property(within, threshold), options))


def export(estimator: Any, path: str | os.PathLike[str], X: Any = None) -> None:
    """Writes the estimator as a model file for the command line.

    The model is first checked against the estimator's `predict`: on some of X if that is given,
    and else on points between its support vectors.
    """
    if starts_with_text(estimator):
        raise UnsupportedError(
            "a model file cannot hold a text vectoriser; export the steps after it, such as "
            "pipeline[1:], and verify those on its output"
        )
    model = EstimatorModel(estimator, X)
    whole = model.compiled
    if not model.is_regressor:
        model.ask(None, None)
    # Reading X adds its unknown categories, which are no part of the model.
    fields = model.stored_fields(model.names or [""] * model.features) if model.fields else []
    if X is not None:
        Samples(X, model, skip_incomplete=True).check()
    elif len(probes := model.probes()):
        table = made_up(probes, model.fields, model.names) if model.has_categories else None
        model.check(probes, "test points", table)
    target = Path(path)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            file.write(whole.export(model.names, fields, model.has_probabilities))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _radii(function: str, eps: ArrayLike | None, options: Options) -> list[float]:
    if eps is None and options.get("vary") is not None:
        return [1.0]
    if eps is None and options.get("boxes") is None:
        raise TypeError(
            f"{function} needs eps, the radius to check, or vary; eps=0 checks only the samples"
        )
    return _numbers(0.0 if eps is None else eps)


def _numbers(given: Any) -> list[float]:
    """A number, a list, or the command line's text, whose numbers may be fractions."""
    if isinstance(given, str):
        return _core.parse_radii(given)
    if isinstance(given, (list, tuple)) and any(isinstance(own, str) for own in given):
        return [number for own in given for number in _numbers(own)]
    numbers: list[float] = floats(given).ravel().tolist()
    return numbers


def _one_number(given: Any, what: str) -> float:
    if len(numbers := _numbers(given)) != 1:
        raise ValueError(f"{what} must be one number")
    return numbers[0]


def _text(number: float | str) -> str:
    return number if isinstance(number, str) else repr(float(number))


def _property(within: float | str | None, threshold: float | None) -> tuple[str, str] | None:
    """The keyword that says what must hold, and its value. None is the label."""
    if within is not None and threshold is not None:
        raise TypeError("pass within or threshold, and not both")
    if within is not None:
        return "within", _text(within)
    return None if threshold is None else ("threshold", _text(threshold))


def _answer(
    estimator: Any,
    X: Any,
    y: Any,
    query: Sweep | Search,
    asked: tuple[str, str] | None,
    options: Options,
) -> tuple[_core.RunResults, EstimatorModel, Samples, NDArray[Any] | None]:
    job, model, samples, labels = prepare(estimator, X, y, query, asked, options)
    with progress_callback(options.get("progress")) as progress:
        results = _core.run(job, samples.class_of, progress)
    _replay_counterexamples(results, model, samples)
    for warning in results.warnings():
        warnings.warn(warning, stacklevel=3)
    return results, model, samples, labels


def prepare(
    estimator: Any,
    X: Any,
    y: Any,
    query: Sweep | Search,
    asked: tuple[str, str] | None,
    options: Options,
) -> tuple[_core.PreparedJob, EstimatorModel, Samples, NDArray[Any] | None]:
    """Reads the estimator, the samples and the options into a job."""
    for unknown in options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {unknown!r}")
    recorded = record(query, asked, options) if options.get("certificates") else None
    name, text = type(estimator).__name__, None
    vary, integers = options.get("vary"), options.get("integers")
    id_column, group_by = options.get("id_column"), options.get("group_by")
    ids, groups = text_column(X, id_column, "id_column"), text_column(X, group_by, "group_by")
    if (ids or groups) and not hasattr(first := first_part(estimator), "feature_names_in_"):
        X = without_text_columns(X, getattr(first, "n_features_in_", 0), [id_column, group_by])
    if starts_with_text(estimator):
        text = vectorise(estimator, X)
        estimator, X = text.estimator, text.matrix
    is_exact = options.get("arithmetic") == "exact"
    model = EstimatorModel(estimator, X, in_float64=is_exact)
    model.ask(asked, options.get("decision"))
    # A threshold on a probability gives labels.
    asked = asked if model.is_regressor else None
    is_table = vary is not None or integers is not None
    samples = Samples(X, model, is_table, bool(options.get("skip_incomplete")))
    samples.check()
    if text is not None:
        samples.names, samples.index = text.terms, text.row_labels
    labels = None if y is None else read_labels(y, samples.count, model)
    encoded = None if labels is None else encode_labels(labels.tolist(), model)
    region = read_region(
        samples, *map(options.get, ["norm", "clip", "feature_radii", "frame", "boxes"])
    )
    region = with_columns(region, X, samples, model, vary, integers)
    settings: dict[str, Any] = dict.fromkeys(Options.__optional_keys__)
    settings |= {"name": name, **options, "units": text and text.units}
    settings["feature_names"] = [str(name) for name in samples.names or []]
    if (deadline := options.get("deadline")) is not None:
        settings["deadline"] = _text(deadline)
    settings["row_labels"] = ids, groups, samples.skipped.tolist()
    settings["property"] = asked
    settings["label_rule"] = model.decision
    if (pair := options.get("classes")) is not None:
        if asked is not None:
            raise ValueError("classes chooses labels to verify, and cannot be used for an output")
        if len(pair) != 2 or labels is None:
            raise ValueError("classes must be two labels, and needs y")
        names, codes = encode_labels(list(pair), model)
        settings["classes"] = tuple(names[code] for code in codes)
    settings["recorded"] = recorded
    job = _core.prepare(model.compiled, samples.matrix, encoded, region, query, settings)
    return job, model, samples, labels


def _replay_counterexamples(
    results: _core.RunResults, model: EstimatorModel, samples: Samples
) -> None:
    """Checks them against `predict`. They lie near the boundary, where a wrong model would show."""
    refuted, rows = np.array(results.refuted(), dtype=np.intp), np.array(results.samples)
    if positions := refuted[model.spread(len(refuted))].tolist():
        points = np.array([results.counterexample(position, np.inf) for position in positions])
        samples.check_points(points, rows[positions].tolist(), "counterexamples")
