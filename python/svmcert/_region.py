"""The shape of each sample's region, from the user's options."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._fields import StoredField
from ._matrices import floats
from ._samples import Samples
from ._types import Floats, Matrix


class Region(NamedTuple):
    norm: str
    scale: Floats | None
    domain: tuple[Floats, Floats] | None
    boxes: tuple[Matrix, Matrix] | None
    # For a table: its columns, and how they may change.
    fields: Sequence[StoredField] = ()
    vary: list[tuple[str, str | list[str]]] | None = None
    integers: Sequence[str] = ()
    # The columns in `vary` that the estimator drops.
    unused: Sequence[str] = ()


def read_region(
    samples: Samples, vary: Any, norm: Any, clip: Any, radii: Any, frame: Any, boxes: Any
) -> Region:
    scale, domain, corners = None, None, None
    if radii is not None:
        scale = per_feature(samples, radii, 1.0, "feature_radii")
    if frame is not None:
        scale = floats(_core.frame_radii(frame, len(samples.ignored))) * (
            1 if scale is None else scale
        )
    if clip is not None:
        low, high = _pair(clip, "clip")
        domain = (
            per_feature(samples, low, -np.inf, "clip"),
            per_feature(samples, high, np.inf, "clip"),
        )
    if boxes is not None:
        low, high = _pair(boxes, "boxes")
        corners = (samples.read(low, "boxes[0]"), samples.read(high, "boxes[1]"))
    if norm not in (None, "inf", np.inf) and vary is None and samples.ignored.any():
        # A column with no numbers takes no part in a distance or a length. `vary` freezes it.
        scale = np.where(samples.ignored, 0.0, 1.0 if scale is None else scale)
    return Region("inf" if norm is None else str(norm), scale, domain, corners)


def _pair(value: Any, what: str) -> tuple[Any, Any]:
    try:
        low, high = value
    except (TypeError, ValueError):
        raise ValueError(f"{what} must be a pair: (low, high)") from None
    return low, high


def per_feature(samples: Samples, given: Any, default: float, what: str) -> Floats:
    """One number for all, a number for each of X's columns, or numbers by name or position."""
    features = len(samples.ignored)
    names = samples.names or list(range(features))
    if hasattr(given, "items"):
        named = dict(given.items())
        if named.keys() <= set(range(features)) and named.keys().isdisjoint(names):
            columns = samples.columns or names
            named = {columns[position]: value for position, value in named.items()}
        for name in named.keys() - {*names, *(samples.columns or [])}:
            raise ValueError(f"{what} names {name!r}, which is not a feature")
    elif len(samples.shape) > 1 and np.shape(given) == samples.shape:
        return np.where(samples.ignored, default, floats(given).ravel())
    elif np.ndim(given) == 0:
        return np.where(samples.ignored | (given is None), default, floats(given))
    else:
        columns = samples.columns or names
        if np.shape(given) != (len(columns),):
            raise ValueError(f"{what} must have a number for each of {len(columns)} columns")
        if columns == names:
            return np.where(samples.ignored, default, floats(given))
        named = dict(zip(columns, given, strict=True))
    values = np.array([named.get(name, default) for name in names], dtype=object)
    # `X.min()` has text for these.
    values[samples.ignored] = values[samples.categorical] = default
    return floats(values)
