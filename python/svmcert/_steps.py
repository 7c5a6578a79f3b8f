"""One operation on every column of a matrix, and the orders in which those can be verified."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import UnsupportedError
from ._matrices import equal, floats
from ._types import Indices

Operation = Literal[
    "add",
    "multiply",
    "divide",
    "clip",
    "convert",
    "normalise",
    "curve",  # A `Curve` for each column.
    "fill",  # A `Fill`.
    "indicate",  # A `Fill`, whose value is not used: 1 where it would fill, and else 0.
    "encode",  # An `Encoding`.
    "inherit",  # Nothing, but what follows computes in the input's own type, however narrow.
]
RECODINGS = ("fill", "indicate", "encode")

# The operands that leave every value as it is. The others are None.
_NEUTRAL: dict[Operation, ArrayLike] = {
    "convert": 0.0,
    "inherit": 0.0,
    "add": 0.0,
    "multiply": 1.0,
    "divide": 1.0,
    "clip": [[-np.inf], [np.inf]],
}


def is_nan(value: Any) -> bool:
    return isinstance(value, (float, np.floating)) and math.isnan(value)


def as_key(value: Any) -> Hashable:
    """A cell as a dict's key. Every NaN becomes one object, which a dict finds by identity."""
    value = value.item() if isinstance(value, np.generic) else value
    key: Hashable = math.nan if is_nan(value) else value
    return key


@dataclass(frozen=True)
class Curve:
    """An increasing function. `compute` is the transformer's own."""

    name: Literal["log", "log1p", "sqrt", "box-cox", "yeo-johnson"]
    power: float
    compute: Callable[[Any], Any] = field(compare=False)


@dataclass(frozen=True)
class Fill:
    """An imputer replaces any of the `markers` by `value`."""

    markers: frozenset[Hashable]
    value: Hashable


@dataclass(frozen=True)
class Vocabulary:
    """The categories that an encoder knows for one input, each with its name."""

    names: dict[Hashable, str]
    takes_unknown: bool


@dataclass(frozen=True)
class Encoding:
    """One column of an encoder's output."""

    vocabulary: Vocabulary
    cases: dict[Hashable, float]
    otherwise: float


class Step(NamedTuple):
    operation: Operation
    operands: NDArray[Any]  # One for each column; a clip has two such rows.
    bits: NDArray[np.int8]  # The size of each column's result, or 0 if the step is not for it.

    @classmethod
    def of(cls, operation: Operation, operands: Any, width: int, bits: int) -> Step:
        if operation in _NEUTRAL or operation == "normalise":
            own = floats(operands) * np.ones(width)
        else:
            own = np.full(width, None)
            own[:] = operands
        return cls(operation, own, np.full(width, bits, dtype=np.int8))

    @property
    def is_single(self) -> bool:
        """Whether its result is rounded to float32."""
        return bool((self.bits == 32).any())

    def same_as(self, other: Step) -> bool:
        return self.operation == other.operation and equal(self.operands, other.operands)


Steps = tuple[Step, ...]


def select(steps: Steps, columns: Indices) -> Steps:
    return tuple(
        Step(operation, np.ascontiguousarray(operands[..., columns]), bits[columns])
        for operation, operands, bits in steps
    )


def align(branches: Sequence[tuple[Steps, int]]) -> Steps:
    """Steps for all columns at once. A branch waits, with neutral operands, for its turn."""
    queues = [(list(steps), width) for steps, width in branches]
    aligned = []
    while operation := next((queue[0].operation for queue, _ in queues if queue), None):
        parts = [
            queue.pop(0)
            if queue and queue[0].operation == operation
            else Step.of(operation, _NEUTRAL.get(operation), width, 0)
            for queue, width in queues
        ]
        operands = np.concatenate([part.operands for part in parts], axis=-1)
        aligned.append(Step(operation, operands, np.concatenate([part.bits for part in parts])))
    return tuple(aligned)


def check_order(steps: Steps, width: int, name: str) -> None:
    """Refuses steps, which end with those of `name`, that would make a number's image jump."""
    encoded, computed, may_be_nan = np.zeros((3, width), dtype=bool)
    for operation, operands, bits in steps:
        numbers = (bits > 0) & ~encoded
        if operation == "encode" and (numbers & computed).any():
            raise UnsupportedError(
                f"{name} encodes numbers that another step computed, which cannot be verified; "
                "refit with the encoder first"
            )
        if operation in RECODINGS and (numbers & may_be_nan).any():
            raise UnsupportedError(
                f"{name} would fill in for numbers outside the domain of a logarithm, a root or "
                "Box-Cox before it, which cannot be verified; refit with the imputer first"
            )
        if operation in ("encode", "indicate"):
            encoded |= numbers
        elif operation == "curve":
            may_be_nan |= [own is not None and own.name != "yeo-johnson" for own in operands]
        if operation not in (*RECODINGS, "convert", "inherit"):
            computed |= numbers
