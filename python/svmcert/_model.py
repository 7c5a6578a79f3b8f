"""An estimator and its model, and the check that they agree."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from . import _core
from ._chain import Chain, Storage
from ._core import MISSING
from ._description import Description
from ._errors import MismatchError
from ._estimators import describe, first_part
from ._fields import Field, StoredField
from ._kinds import kind_of, quietly
from ._lookups import resolve_together
from ._matrices import canonical, dense
from ._precision import is_single
from ._types import Floats, Matrix

# scikit-learn's `predict` can be slower than a whole proof, so a check is limited to about this
# many multiplications, and to a number of samples in this range.
_CHECK_WORK = 30_000_000
_CHECK_SAMPLES = (16, 1000)
# Its samples may be dense, so they hold at most this many numbers.
_CHECK_VALUES = 4_000_000
_NUMBER = Field()


def _by_probability(estimator: Any, positive: int, threshold: float | None, X: Any) -> Any:
    probabilities = estimator.predict_proba(X)
    if threshold is None:
        return estimator.classes_[probabilities.argmax(axis=1)]
    is_positive = probabilities[:, positive] >= threshold
    return estimator.classes_[np.where(is_positive, positive, 1 - positive)]


def _chains(description: Description) -> list[Chain]:
    """The way from a sample to the kernel, or to each member's."""
    name = "CalibratedClassifierCV's pipeline"
    own = description.chain
    return [own.then(member.chain, name) for member in description.members] or [own]


class EstimatorModel:
    def __init__(self, estimator: Any, X: object = None, in_float64: bool = False) -> None:
        """Describes what the estimator does with input like X: sparse or dense, and of X's type."""
        description = describe(estimator, Storage())
        chains = _chains(description)
        self.estimator = estimator
        # What the verdicts are about, and its name if a reader could assume something else.
        self._method: Callable[[Any], Any] = estimator.predict
        self.decision: str | None = None
        self.is_regressor = description.rule == "regression"
        self.trained = description.trained if description.labelling.rule == "vote" else None
        self.has_probabilities = hasattr(estimator, "predict_proba")
        self.classes: NDArray[Any] = description.classes
        self.features = description.chain.inputs
        names = getattr(first_part(estimator), "feature_names_in_", None)
        self.names: list[str] | None = None if names is None else list(names)
        self.takes_other_columns = kind_of(first_part(estimator)) == "ColumnTransformer"
        self.is_single = not in_float64 and is_single(X, estimator, chains[0], self.names)
        # scikit-learn treats a data frame whose columns are all sparse as a sparse matrix.
        is_sparse_frame = hasattr(X, "columns") and hasattr(getattr(X, "sparse", None), "to_coo")
        self.is_sparse = (sparse.issparse(X) or is_sparse_frame) and self._takes_sparse_input()
        self.is_sparse &= not chains[0].vocabularies
        if self.is_sparse or self.is_single:
            storage = Storage(self.is_sparse, self.is_single)
            description, start = (
                describe(estimator, storage),
                Chain.identity(self.features, storage),
            )
            if self.is_single:
                # A point of the region is stored as float32 before `predict` sees it.
                chain = start.apply("convert", 0).then(description.chain, "the estimator")
                description = replace(description, chain=chain)
            chains = _chains(description)
        self.has_curves = any(step.operation == "curve" for step in chains[0].steps)
        chains, self.fields = resolve_together(chains)
        if description.members:
            pairs = zip(description.members, chains, strict=True)
            members = [replace(member, chain=chain) for member, chain in pairs]
            unchanged = Chain.identity(self.features, Storage())
            description = replace(description, chain=unchanged, members=members)
        else:
            description = replace(description, chain=chains[0])
        self.has_categories = any(field.categories for field in self.fields.values())
        self.class_names = [str(label) for label in self.classes]
        self.used = np.isin(np.arange(self.features), np.hstack([own.columns for own in chains]))
        self.compiled = _core.CompiledModel(description, self.class_names, self.features)
        work = len(chains) * description.vectors.size + self.features
        size = np.clip(_CHECK_WORK // work, *_CHECK_SAMPLES)
        self.check_size = int(np.clip(_CHECK_VALUES // self.features, 1, size))

    def __getstate__(self) -> dict[str, Any]:
        """A pickled report needs only what describes the features."""
        return {**vars(self), "estimator": None, "_method": None, "compiled": None}

    def _takes_sparse_input(self) -> bool:
        try:
            self._predict(self._inputs(canonical(sparse.csr_array((1, self.features)))))
        except (TypeError, ValueError):
            return False
        return True

    def ask(self, asked: tuple[str, str] | None, decision: str | None) -> None:
        """Takes a property's keyword and value. A classifier's output is `decision_function`."""
        name = type(self.estimator).__name__
        subject = self.compiled.subject(name, asked, decision, self.has_probabilities)
        self.compiled, self.is_regressor, positive, words = subject
        if not self.is_regressor:
            self.decision = words or ("predict" if self.has_probabilities else None)
        if positive is not None:
            threshold = None if asked is None else float(asked[1])
            self._method = partial(_by_probability, self.estimator, positive, threshold)
        elif self.is_regressor and len(self.classes) > 0:
            if not hasattr(self.estimator, "decision_function"):
                raise ValueError(
                    f"{name} has no decision_function; pass the SVM that it calibrates"
                )
            self._method = self.estimator.decision_function

    def _inputs(self, samples: Matrix) -> Any:
        """Samples with no categories, as `predict` takes them."""
        # This copies, since a scaler with `copy=False` overwrites its input.
        samples = samples.copy()
        values = samples.data if sparse.issparse(samples) else samples
        values[values == MISSING] = np.nan
        samples = samples.astype(np.float32 if self.is_single else np.float64, copy=False)
        if self.names is not None and not sparse.issparse(samples):
            # A ColumnTransformer that was given names cannot do without them.
            import pandas as pd

            samples = pd.DataFrame(samples, columns=self.names)
        return samples

    def _predict(self, inputs: Any) -> NDArray[Any]:
        with quietly():
            return np.asarray(self._method(inputs))

    def _as_verified(self, samples: Matrix) -> Matrix:
        return canonical(sparse.csr_array(samples)) if self.is_sparse else dense(samples)

    def class_of(self, samples: Matrix, inputs: Any) -> int:
        """The position of the estimator's own label for the first sample. See `check`."""
        inputs = self._inputs(self._as_verified(samples)) if inputs is None else inputs
        return int(np.argmax(self.classes == self._predict(inputs)[0]))

    def rounded(self, points: Floats) -> Floats:
        """The nearest points that X's type holds."""
        if not self.is_single:
            return points
        return np.where(
            points == MISSING, points, np.where(points == MISSING, 0, points).astype("f")
        )

    def in_own_type(self, point: Floats, sample: Matrix) -> Floats:
        """A sample's counterexample, rounded to the type that `predict` was verified for."""
        nearest = self.rounded(point)
        # A regressor's output at a point is that at the nearest float32.
        if not self.is_single or self.is_regressor:
            return nearest
        # Rounding can leave the region, so round towards the sample if that keeps the label.
        centre, inward = dense(sample)[0], nearest.copy()
        over = np.abs(nearest - centre) > np.abs(point - centre)
        if not over.any():
            return nearest
        inward[over] = np.nextafter(nearest[over].astype("f"), centre[over].astype("f"))
        rounded, original = self.compiled.certain_classes(dense([inward, nearest]))
        return inward if rounded == original >= 0 else nearest

    def spread(self, count: int) -> NDArray[np.intp]:
        """As many of `count` positions as one check may take, evenly spread."""
        return np.linspace(0, count - 1, min(count, self.check_size)).astype(np.intp)

    def probes(self) -> Floats:
        """Samples between the model's own vectors, for when the user gives none."""
        random, count = np.random.default_rng(0), self.check_size
        first, second = random.integers(2**31, size=(2, count)).tolist()
        shares = random.uniform(-0.5, 1.5, count).tolist()
        points = self.compiled.probes(list(zip(first, second, shares, strict=True)))
        for feature, field in self.fields.items():
            if field.categories:
                points[:, feature] = random.integers(max(field.known, 1), size=count)
            if field.takes_missing and self.used[feature]:
                points[random.random(count) < 0.1, feature] = MISSING
        if self.has_curves:
            # A logarithm, for one, takes only some numbers.
            points = points[np.array(self.compiled.accepts(self.rounded(points)), dtype=bool)]
        return points

    def stored_fields(self, names: list[str]) -> list[StoredField]:
        """Every feature, as the extension reads it."""
        fields = (self.fields.get(feature, _NUMBER) for feature in range(self.features))
        return [field.stored(name) for field, name in zip(fields, names, strict=True)]

    def check(self, samples: Matrix, what: str, inputs: Any = None) -> None:
        """Compares predictions with the estimator's, to within its rounding.

        Samples that have categories need `inputs`, which is the same as a table of the user's kind.
        """
        samples = self._as_verified(samples)
        theirs = self._predict(self._inputs(samples) if inputs is None else inputs).ravel()
        if self.is_regressor:
            low, ours, high = self.compiled.outputs(samples).T
            wrong = np.flatnonzero((theirs < low) | (theirs > high))
        else:
            found = self.compiled.certain_classes(samples)
            ours = self.classes[found]
            wrong = np.flatnonzero((found >= 0) & (ours != theirs))
        if len(wrong):
            raise MismatchError(
                f"the estimator's predict disagrees with svmcert on {len(wrong)} of {len(ours)} "
                f"{what} (it gives {theirs[wrong[0]]} for {ours[wrong[0]]}), so no "
                "proof would be about it. Was it altered, or fitted by another scikit-learn?"
            )
