"""Certified accuracy as a score for scikit-learn's searches and cross-validation."""

from dataclasses import dataclass
from typing import Any

from typing_extensions import Unpack

from ._api import listed_radii, verify
from ._options import Options, check_names, takes_options


@dataclass(frozen=True)
class _Scorer:
    """A class and not a closure, so that a search which holds it can be pickled."""

    keywords: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        accuracy = verify(estimator, X, y, **self.keywords).certified_accuracy
        if accuracy is None:
            raise ValueError("certified accuracy needs the labels y")
        return float(accuracy[0]) / 100


@takes_options
def scorer(
    eps: float | str | None = None,
    *,
    within: float | str | None = None,
    threshold: float | None = None,
    **options: Unpack[Options],
) -> _Scorer:
    """Certified accuracy from 0 to 1 at one radius, for `GridSearchCV(scoring=...)` and its like.

    The keywords are those of `verify`. A sample that is left unknown counts as not certified.
    """
    check_names(options)
    if len(listed_radii("scorer", eps, options)) != 1:
        raise ValueError("a scorer takes one eps; give a search a dict of scorers for several")
    asked = {"eps": eps, "within": within, "threshold": threshold}
    return _Scorer({"progress": False, **asked, **options})
