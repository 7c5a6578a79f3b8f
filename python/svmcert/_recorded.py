"""What `summary.json` records of a call with certificates, so that `check` can repeat it."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

# These change no result.
COMPUTING = {"threads", "device", "out", "cluster", "deadline", "checkpoint_every", "progress"}
LONGEST_LIST = 1000


class _IsArrayError(Exception):
    """The value is data, which a summary does not hold."""


def _encode(value: Any) -> Any:
    """JSON that keeps what plain JSON loses: infinities, tuples, and a mapping's keys and order."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if not isinstance(value, (list, tuple, Mapping)) or len(value) > LONGEST_LIST:
        raise _IsArrayError
    if isinstance(value, Mapping):
        return {"dict": [[_encode(key), _encode(own)] for key, own in value.items()]}
    items = [_encode(own) for own in value]
    return {"tuple": items} if isinstance(value, tuple) else items


def _decode(tagged: dict[str, Any]) -> Any:
    for tag, kind in [("float", float), ("dict", dict), ("tuple", tuple)]:
        if tag in tagged:
            return kind(tagged[tag])
    return tagged


def record(query: tuple[Any, ...], asked: Any, options: Mapping[str, Any], typed: str) -> str:
    """The call as JSON. Options that hold arrays are only named."""
    keywords, arrays = {}, []
    for key in sorted(options.keys() - COMPUTING):
        try:
            keywords[key] = _encode(options[key])
        except _IsArrayError:
            arrays.append(key)
    # A list of boxes is a copy of the samples.
    arrays += ["boxes"] if keywords.pop("boxes", None) else []
    call = {"radii": query, "typed": typed, "property": asked}
    return json.dumps(call | {"keywords": keywords, "arrays": arrays})


def recall(text: str) -> tuple[list[Any], Any, dict[str, Any], str, list[str]]:
    """What `record` took, and the names of the arrays."""
    try:
        call = json.loads(text, object_hook=_decode)
        keywords = {key: own for key, own in call["keywords"].items() if key not in COMPUTING}
        asked = call["property"] and tuple(call["property"])
        return list(call["radii"]), asked, keywords, str(call["typed"]), list(call["arrays"])
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("the options in summary.json are damaged") from error
