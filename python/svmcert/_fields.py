"""The columns of the user's table as the engine holds them: as numbers, or as categories' codes."""

import math
import numbers
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ._core import MISSING
from ._encoders import blanks, category_name
from ._steps import as_key
from ._types import Floats


class StoredField(NamedTuple):
    name: str
    categories: list[str]
    known: int
    takes_unknown: bool
    takes_missing: bool
    is_numeric: bool


@dataclass
class Field:
    """What the estimator takes in one column. A category's code is its position."""

    takes_missing: bool = False
    categories: dict[Hashable, str] = field(default_factory=dict)
    """Each one's name. Those after the first `known` are not among the encoder's own."""
    known: int = 0
    takes_unknown: bool = False
    blanks: list[Hashable] = field(default_factory=list)
    """The empty cells that stand for a missing value."""
    refused: set[Hashable] = field(default_factory=set)
    """What the estimator fails on, even if it takes unknown categories."""
    _names: set[str] = field(default_factory=set)

    def add(self, value: Hashable, name: str) -> None:
        """Adds a category under a name of its own, since 1 and "1" differ."""
        while name in self._names:
            name += "'"
        self._names.add(name)
        self.categories[value] = name

    def stored(self, name: str) -> StoredField:
        names = list(self.categories.values())
        own = list(self.categories)[: self.known]
        is_numeric = bool(own) and all(isinstance(value, numbers.Number) for value in own)
        return StoredField(
            name, names, self.known, self.takes_unknown, self.takes_missing, is_numeric
        )

    def encode(self, cells: Any) -> Floats:
        """Each cell's code, or NaN for an empty one that the estimator cannot take.

        Unknown categories are added. One that the estimator cannot take gives infinity.
        """
        codes = _Codes(self)
        return np.fromiter(map(codes.__getitem__, cells.tolist()), np.float64, len(cells))

    def decode(self, codes: Floats) -> Any:
        values = np.full(len(self.categories) + 1, self.blanks[0] if self.blanks else math.nan, "O")
        values[:-1] = list(self.categories)
        return values[np.where(codes == MISSING, -1, codes).astype(np.intp)]


class _Codes(dict[Hashable, float]):
    def __init__(self, own: Field) -> None:
        super().__init__((value, code) for code, value in enumerate(own.categories))
        self.update(dict.fromkeys(own.blanks, MISSING))
        self._field = own

    def __missing__(self, cell: Hashable) -> float:
        own, key = self._field, as_key(cell)
        if key in self:
            return self[key]
        if own.takes_unknown and key not in own.refused:
            self[key] = len(own.categories)
            own.add(key, category_name(key))
        else:
            self[key] = math.nan if any(key is blank for blank in blanks()) else math.inf
        return self[key]
