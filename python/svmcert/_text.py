"""Pipelines that start with a text vectoriser. Its output is what is perturbed, and not the words."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ._errors import UnsupportedError
from ._estimators import SEARCHES
from ._kinds import is_skipped, kind_of, require_fitted, steps_of
from ._types import Matrix

_UNITS = {
    "TfidfVectorizer": "tf-idf",
    "CountVectorizer": "count",
    "HashingVectorizer": "hashed count",
}


class Vectorised(NamedTuple):
    estimator: Any
    """The rest of the pipeline."""
    matrix: Matrix
    terms: list[Hashable] | None
    units: str
    row_labels: Any
    """The texts' row labels, if they were a Series."""


def starts_with_text(estimator: Any) -> bool:
    return bool(steps := _steps(estimator)) and kind_of(steps[0]) in _UNITS


def refuse_text(estimator: Any) -> None:
    if starts_with_text(estimator):
        raise UnsupportedError(
            "a model file cannot hold a text vectoriser; export the steps after it, such as "
            "pipeline[1:], and verify those on its output"
        )


def vectorise(estimator: Any, texts: Any) -> Vectorised:
    """Applies a pipeline's vectoriser, and any `TfidfTransformer` after it."""
    from sklearn.pipeline import make_pipeline

    vectoriser, *rest = _steps(estimator)
    kind, units = kind_of(vectoriser), _UNITS[kind_of(vectoriser)]
    # Iterating over a table would give its headings.
    if isinstance(texts, (str, bytes)) or len(getattr(texts, "shape", [0])) != 1:
        raise ValueError(
            f"X must be a list or a column of texts, since the pipeline starts with {kind}"
        )
    if kind != "HashingVectorizer":
        require_fitted(vectoriser)
    matrix = vectoriser.transform(texts)
    if rest and kind_of(rest[0]) == "TfidfTransformer":
        matrix, units = rest.pop(0).transform(matrix), "tf-idf"
    terms = (
        None
        if kind == "HashingVectorizer"
        else np.asarray(vectoriser.get_feature_names_out()).tolist()
    )
    index = texts.index if hasattr(texts, "iloc") else None
    return Vectorised(make_pipeline(*rest or ["passthrough"]), matrix, terms, units, index)


def _steps(estimator: Any) -> list[Any]:
    """The parts that act in turn, from inside any searches and pipelines."""
    kind = kind_of(estimator)
    if kind in SEARCHES and hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if kind == "Pipeline":
        return [
            part for step in steps_of(estimator) if not is_skipped(step) for part in _steps(step)
        ]
    return [estimator]
