"""`sensitivity`: derivatives of a fitted SVC with respect to its training rows."""

import numbers
import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from . import _core
from ._errors import HypothesisError
from ._labels import encode_labels, read_labels
from ._matrices import floats
from ._model import EstimatorModel
from ._refitting import Refitting, split
from ._region import per_feature
from ._samples import Samples, is_number
from ._types import Floats, Matrix

# The numbers in one dense result: 4 GiB.
_MAX_VALUES = 2**29
# Ctrl-C is handled between batches of this many samples.
_BATCH = 64


class TrainingOptions(NamedTuple):
    cost: float
    class_weights: list[float]
    weights: Floats | None
    tolerance: float
    pair: tuple[int, int] | None
    threads: int | None


class Dual(NamedTuple):
    """α, the intercept, and the multipliers of α ≥ 0 and α ≤ C; or else their derivatives."""

    alpha: Floats
    b: Floats
    g: Floats
    psi: Floats


class Estimates(NamedTuple):
    """First-order estimates, not proofs. Scores are each pair's, as under the shape "ovo"."""

    scores: Floats
    worst_change: Floats
    flip_noise: Floats


class ActiveSet(NamedTuple):
    """The noise at which `row` would change its category. No row's is below `at_least`."""

    noise: Floats
    at_least: Floats
    row: NDArray[np.int64]


class Failure(NamedTuple):
    message: str
    rows: list[int]


def sensitivity(
    estimator: Any,
    X_train: Any,
    y_train: Any,
    sample_weight: ArrayLike | None = None,
    *,
    classes: Sequence[Any] | None = None,
    threads: int | None = None,
) -> "Sensitivity":
    """Prepares the derivatives of an SVC with respect to the rows that it was fitted on.

    The first arguments are those of its `fit`. With `classes`, only that pair is taken.
    """
    scaler, svc = split(estimator)
    model = EstimatorModel(estimator, X_train, in_float64=True)
    rows = Samples(X_train, model)
    if rows.count != svc.shape_fit_[0]:
        raise ValueError(f"X_train has {rows.count} rows, but fit was given {svc.shape_fit_[0]}")
    if rows.columns is not None and rows.names != rows.columns:
        raise ValueError("X_train must have the columns that fit was given, in that order")
    labels = encode_labels(read_labels(y_train, rows.count, model).tolist(), model)
    pair = None
    if classes is not None:
        known = model.classes.tolist()
        if len(classes) != 2 or classes[0] == classes[1] or any(c not in known for c in classes):
            raise ValueError(f"classes must be two of the estimator's classes, {known}")
        pair = known.index(classes[0]), known.index(classes[1])
    if threads is not None and threads < 1:
        raise ValueError("threads must be at least 1, or None for every core")
    # scikit-learn leaves out a row with a negative weight.
    weights = None if sample_weight is None else np.maximum(floats(sample_weight).ravel(), 0)
    settings = TrainingOptions(svc.C, svc.class_weight_.tolist(), weights, svc.tol, pair, threads)
    refitting = Refitting(scaler, svc, rows.matrix)
    solutions = _core.Solutions(model.compiled, rows.matrix, labels, settings)
    result = Sensitivity(solutions, model, rows, refitting, svc.decision_function_shape)
    for (first, second), failure in result.failures.items():
        message = f"no derivatives for {first} vs {second}: {failure.message}"
        if len(result.failures) == len(result.pairs):
            raise HypothesisError(message, failure.rows)
        warnings.warn(message, stacklevel=2)
    if moved := solutions.large_refinement():
        message = f"the derivatives are the exact optimum's, whose scores are up to {moved:.3g}"
        warnings.warn(f"{message} from the estimator's", stacklevel=2)
    return result


class Sensitivity:
    """Derivatives of refitting the estimator, with the signs and the order of scikit-learn.

    Where there are several pairs of classes, each result has an axis for them. What depends on a
    pair in `failures` is NaN.
    """

    def __init__(
        self,
        solutions: _core.Solutions,
        model: EstimatorModel,
        rows: Samples,
        refitting: Refitting,
        shape: str,
    ) -> None:
        self._core, self._rows, self._refitting = solutions, rows, refitting
        positions, labels = solutions.pairs(), model.classes.tolist()
        self.pairs: list[tuple[Any, Any]] = [(labels[a], labels[b]) for a, b in positions]
        found = ((pair, solutions.failure(at)) for at, pair in enumerate(self.pairs))
        self.failures = {pair: Failure(*failure) for pair, failure in found if failure}
        self._all = range(len(self.pairs))
        self._regular = [at for at in self._all if self.pairs[at] not in self.failures]
        # With two classes, scikit-learn's score is positive for the second.
        self._sign = -1.0 if len(self.pairs) == 1 else 1.0
        self._is_ovr, self._classes = shape == "ovr" and len(self.pairs) > 1, len(labels)

    @property
    def categories(self) -> NDArray[np.str_]:
        """Each row's: "A" on the margin, "B" beyond it, "C" inside it, or "" outside the pair."""
        return self._by_pair([self._core.categories(pair) for pair in self._all])

    @property
    def solution(self) -> Dual:
        """The fitted solution, refined until it is optimal in float64."""
        return self._dual([self._core.values(pair) for pair in self._all])

    def gradient(self, x: Any) -> Floats:
        """d decision_function(x) / d X_train.

        Its shape is that of `decision_function` and then that of X_train. If x is one sample with
        one axis, there is no axis for the samples.
        """
        is_one = np.ndim(x) == 1
        if is_one:
            x = x.to_frame().T if hasattr(x, "to_frame") else _as_row(x)
        samples = self._rows.read(x, "x")
        outputs = self._classes if self._is_ovr else len(self.pairs)
        self._check_size(samples.shape[0] * outputs)
        result = np.zeros((samples.shape[0], outputs, *self._rows.matrix.shape))
        for at, gradients in enumerate(result):
            if self._is_ovr:
                self._fill_classes(samples[[at]], gradients)
            else:
                for pair in self._all:
                    self._fill(pair, samples[[at]], gradients[pair])
        result = result[:, 0] if outputs == 1 else result
        return result[0] if is_one else result

    def derivatives(self, direction: Any) -> tuple[Dual, Floats]:
        """The derivatives of `solution` along a direction shaped like X_train, and the multiple of
        that direction at which a row would first change its category."""
        moves = self._rows.read(direction, "direction")
        if moves.shape[0] != self._rows.count:
            raise ValueError(f"direction must have a row for each of {self._rows.count} rows")
        if self._refitting.is_needed:
            self._check_size(1)
        moves, blank = self._refitting.push_forward(moves), np.full(self._rows.count, np.nan)
        unknown = {"alpha": blank, "b": np.nan, "g": blank, "psi": blank}, np.nan
        found = [
            self._core.directional(at, moves) if at in self._regular else unknown
            for at in self._all
        ]
        return self._dual([rates for rates, _ in found]), self._by_pair([end for _, end in found])

    def estimate(self, X: Any, noise: Any = "1%") -> Estimates:
        """What moving every feature of every training row by up to `noise` can do to X.

        The noise is a share of each feature's standard deviation, such as "1%", or one amount for
        all, and `flip_noise` is then in the same terms: 0.01 is 1%. Or it is an amount for each
        feature, as a list or by name, and `flip_noise` is a multiple of those.
        """
        size, units = self._noise(noise)
        samples = self._rows.read(X, "the matrix of samples")
        scores = np.stack([self._core.scores(pair, samples) for pair in self._all], axis=1)
        slopes = self._slopes(samples, units)[0]
        flips = np.array(list(map(self._core.flip_noise, scores.tolist(), slopes.tolist())))
        signed, changes = self._by_pair(self._sign * scores.T), self._by_pair(size * slopes.T)
        return Estimates(signed.T, changes.T, flips)

    def influence(self, X: Any, noise: Any = "1%") -> Floats:
        """Each feature's part of `estimate`'s worst change, averaged over X's scores."""
        size, units = self._noise(noise)
        samples = self._rows.read(X, "the matrix of samples")
        count = max(int(samples.shape[0]) * len(self._regular), 1)
        return size * self._slopes(samples, units)[1] / count

    def active_set(self, exact: bool = False) -> ActiveSet:
        """Where noise would first change a row's category, with gamma and any scaler held fixed."""
        found = [
            self._core.active_set(pair, exact) if pair in self._regular else (np.nan, np.nan, -1)
            for pair in self._all
        ]
        return ActiveSet(*map(self._by_pair, zip(*found, strict=True)))

    def _fill(self, pair: int, sample: Matrix, zeros: Floats) -> Floats:
        """Writes the gradient of one pair's score in place."""
        if self.pairs[pair] in self.failures:
            zeros.fill(np.nan)
        else:
            by_sample = self._core.gradient(pair, sample, self._sign, zeros)
            self._refitting.pull_back(zeros, by_sample, sample)
        return zeros

    def _fill_classes(self, sample: Matrix, zeros: Floats) -> None:
        """A class's score is its votes, plus s / (3(|s| + 1)) for the sum s of its pairs' scores."""
        sums = np.zeros(self._classes)
        for pair, (first, second) in enumerate(self._core.pairs()):
            gradient = self._fill(pair, sample, np.zeros(zeros.shape[1:]))
            zeros[first] += gradient
            zeros[second] -= gradient
            sums[[first, second]] += self._core.scores(pair, sample) * [1, -1]
        zeros /= 3 * (np.abs(sums[:, None, None]) + 1) ** 2

    def _noise(self, noise: Any) -> tuple[float, Floats]:
        """The noise as a size, times a unit for each feature."""
        deviations = self._refitting.deviations
        if isinstance(noise, str):
            if not (noise.endswith("%") and is_number(noise[:-1])):
                raise ValueError(f'noise is {noise!r}, but as text it is a share, such as "1%"')
            size, units = float(noise[:-1]) / 100, floats(deviations)
        elif isinstance(noise, numbers.Real):
            size, units = float(noise), np.ones(len(deviations))
        else:
            size, units = 1.0, per_feature(self._rows, noise, 0.0, "noise")
        if not (0 <= size < np.inf and np.all((units >= 0) & (units < np.inf))):
            raise ValueError("noise must be finite, and at least 0")
        return size, units

    def _slopes(self, samples: Matrix, units: Floats) -> tuple[Floats, Floats]:
        """How fast each score moves with the noise, and each feature's part of all of that."""
        slopes = np.full((samples.shape[0], len(self.pairs)), np.nan)
        by_feature, step = np.zeros(len(units)), 1 if self._refitting.is_needed else _BATCH
        for pair, start in product(self._regular, range(0, len(slopes), step)):
            batch = slice(start, start + step)
            if self._refitting.is_needed:
                self._check_size(1)
                gradient = self._fill(pair, samples[batch], np.zeros(self._rows.matrix.shape))
                parts = np.abs(gradient).sum(axis=0) * units
                slopes[batch, pair] = parts.sum()
            else:
                slopes[batch, pair], parts = self._core.slopes(pair, samples[batch], units)
            by_feature += parts
        return slopes, by_feature

    def _check_size(self, gradients: int) -> None:
        rows, features = self._rows.matrix.shape
        if gradients * rows * features > _MAX_VALUES:
            raise ValueError(
                f"{gradients} × {rows} × {features} derivatives exceed the limit of {_MAX_VALUES}; "
                "estimate needs none at once if gamma is a number and there is no scaler"
            )

    def _by_pair(self, values: Any) -> NDArray[Any]:
        stacked = np.asarray(values)
        result: NDArray[Any] = stacked[0] if len(self.pairs) == 1 else stacked
        return result

    def _dual(self, tables: Sequence[dict[str, Any]]) -> Dual:
        dual = Dual(*(self._by_pair([table[name] for table in tables]) for name in Dual._fields))
        return dual._replace(b=self._sign * dual.b)


def _as_row(x: Any) -> Matrix:
    return x.reshape(1, -1) if sparse.issparse(x) else np.asanyarray(x)[np.newaxis]
