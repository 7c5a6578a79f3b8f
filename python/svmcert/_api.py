"""`verify`, `radius` and `bounds`."""

import warnings
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import Unpack

from . import _core
from ._columns import text_column, with_columns, without_text_columns
from ._estimators import first_part
from ._labels import encode_labels, read_labels
from ._matrices import floats
from ._model import EstimatorModel
from ._options import Options, check_names, takes_options
from ._progress import progress_callback
from ._recorded import record
from ._region import read_region
from ._reports import BoundsReport, RadiusReport, Report
from ._samples import Samples
from ._text import starts_with_text, vectorise


class Sweep(NamedTuple):
    eps: list[float]


class Search(NamedTuple):
    max_eps: float
    tolerance: float | None


@takes_options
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
    radii, asked = listed_radii("verify", eps, options), _property(within, threshold)
    return Report(*_answer(estimator, X, y, Sweep(radii), asked, options, _typed(eps)), radii)


@takes_options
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
    radii, asked = listed_radii("bounds", eps, options), ("tolerance", _text(tolerance))
    return BoundsReport(
        *_answer(estimator, X, None, Sweep(radii), asked, options, _typed(eps)), radii
    )


@takes_options
def radius(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    max_eps: float | str | None = None,
    tolerance: float | str | None = None,
    within: float | str | None = None,
    threshold: float | None = None,
    **options: Unpack[Options],
) -> RadiusReport:
    """Brackets the radius at which each sample's label can change, up to max_eps.

    The tolerance is the search's resolution, by default a thousandth of max_eps. `within` and
    `threshold` are as for `verify`. With `vary`, max_eps is 1 by default.
    """
    step = None if tolerance is None else _one_number(tolerance, "tolerance")
    if max_eps is None and options.get("vary") is None:
        raise TypeError("radius needs max_eps, the largest radius to try")
    query = Search(_one_number(1 if max_eps is None else max_eps, "max_eps"), step)
    return RadiusReport(*_answer(estimator, X, y, query, _property(within, threshold), options))


def listed_radii(function: str, eps: ArrayLike | None, options: Options) -> list[float]:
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


def _typed(eps: Any) -> str:
    """The radii that may be fractions, which the results show as they were written."""
    listed = eps if isinstance(eps, (list, tuple)) else [eps]
    return ",".join(str(own) for own in listed if isinstance(own, (str, Fraction)))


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
    typed_radii: str = "",
) -> tuple[_core.RunResults, EstimatorModel, Samples, NDArray[Any] | None]:
    job, model, samples, labels = prepare(estimator, X, y, query, asked, options, typed_radii)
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
    typed_radii: str = "",
) -> tuple[_core.PreparedJob, EstimatorModel, Samples, NDArray[Any] | None]:
    """Reads the estimator, the samples and the options into a job."""
    check_names(options)
    recorded = record(query, asked, options, typed_radii) if options.get("certificates") else None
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
    samples.text_columns = {key: own[1] for key, own in [("id", ids), ("group", groups)] if own}
    labels = None if y is None else read_labels(y, samples.count, model)
    if labels is not None:
        # A row that is left out may well have no label either.
        labels[samples.skipped] = labels[samples.kept[0]]
    encoded = None if labels is None else encode_labels(labels.tolist(), model)
    region = read_region(
        samples, vary, *map(options.get, ["norm", "clip", "feature_radii", "frame", "boxes"])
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
    settings["recorded"], settings["typed_radii"] = recorded, typed_radii
    job = _core.prepare(model.compiled, samples.matrix, encoded, region, query, settings)
    return job, model, samples, labels


def _replay_counterexamples(
    results: _core.RunResults, model: EstimatorModel, samples: Samples
) -> None:
    """Checks them against `predict`. They lie near the boundary, where a wrong model would show."""
    refuted = results.refuted()
    if positions := [refuted[at][0] for at in model.spread(len(refuted))]:
        rows = results.samples
        points = np.array([results.counterexample(position) for position in positions])
        samples.check_points(points, [rows[at] for at in positions], "counterexamples")
