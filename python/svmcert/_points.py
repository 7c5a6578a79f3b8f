"""A report's counterexamples and extreme points, in the type that `predict` was verified for."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ._core import RunResults
from ._samples import Samples
from ._types import Floats

# A point's positions that are not zero, and its values there.
_Sparse = tuple[NDArray[np.intp], Floats]


class Points:
    """They stay in the extension until they are asked for, or pickled."""

    def __init__(self, results: RunResults, data: Samples, range_radii: Sequence[float]) -> None:
        self._results: RunResults | None = results
        self._data, self._rows, self._range_radii = data, results.samples, range_radii
        # The smallest radius with a counterexample, by the sample's position in the report.
        self.refuted: dict[int, float] = dict(results.refuted())
        self._saved: dict[tuple[int, float | None], list[_Sparse]] = {}

    def counterexample(self, position: int, eps: float = np.inf) -> Floats | None:
        is_known = position in self.refuted and self.refuted[position] <= eps
        return self._get(position, None)[0] if is_known else None

    def extremes(self, position: int, eps: float) -> list[Floats]:
        return self._get(position, float(eps))

    def _get(self, position: int, eps: float | None) -> list[Floats]:
        """The extremes at a radius, or with none the counterexample."""
        if self._results is None:
            features, saved = self._data.matrix.shape[1], self._saved[position, eps]
            return [np.asarray(np.bincount(*point, minlength=features), float) for point in saved]
        if eps is None:
            found = [self._results.counterexample(position)]
        else:
            found = self._results.extremes(position, eps) or []
        return [self._data.in_own_type(point, self._rows[position]) for point in found]

    def __getstate__(self) -> dict[str, object]:
        keys: list[tuple[int, float | None]] = [(position, None) for position in self.refuted]
        keys += [(at, eps) for at in range(len(self._rows)) for eps in self._range_radii]
        saved = {key: [(np.flatnonzero(x), x[x != 0]) for x in self._get(*key)] for key in keys}
        return {**vars(self), "_results": None, "_saved": saved}
