"""What transformers do to a sample: choose columns, apply steps, and perhaps project.

Steps are never merged or reordered, so each rounds exactly as scikit-learn's does.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ._errors import UnsupportedError
from ._matrices import canonical, equal
from ._steps import RECODINGS, Operation, Step, Steps, Vocabulary, align, check_order, select
from ._types import Indices, Matrix

_NOT_AFTER_A_PROJECTION = {
    "normalise": "normalises",
    "clip": "clips",
    "curve": "applies a function",
    "fill": "imputes",
    "encode": "encodes",
}


class Storage(NamedTuple):
    """How a matrix is held, which decides how scikit-learn computes with it."""

    is_sparse: bool = False
    is_single: bool = False  # float32, and not float64
    is_irregular: bool = False  # Another narrow type, or a data frame of several types.


class Lookup(NamedTuple):
    """A column's final value for some values of its feature. Others get `otherwise`, or the steps."""

    column: int
    cases: list[tuple[float, float]]
    otherwise: float | None


@dataclass(frozen=True, eq=False)
class Chain:
    inputs: int
    columns: Indices
    output: Storage
    steps: Steps = ()
    matrix: Matrix | None = None
    after: Steps = ()
    # What the first encoder of each input knows, even if its columns are left out later.
    vocabularies: Mapping[int, Vocabulary] = field(default_factory=dict)
    # What `_lookups.resolve` leaves in place of imputers and encoders.
    lookups: Sequence[Lookup] = ()

    @classmethod
    def identity(cls, inputs: int, storage: Storage) -> Chain:
        return cls(inputs, np.arange(inputs, dtype=np.uint32), storage)

    def select(self, columns: ArrayLike) -> Chain:
        """Keeps these columns of a chain that does nothing yet."""
        return replace(self, columns=np.asarray(columns, dtype=np.uint32))

    @property
    def outputs(self) -> int:
        return len(self.columns) if self.matrix is None else int(self.matrix.shape[0])

    @property
    def is_identity(self) -> bool:
        return not self.lookups and self.same_as(Chain.identity(self.inputs, self.output))

    @property
    def normalises(self) -> bool:
        """Whether a step ties the columns together, so that none can be left out before it."""
        return any(step.operation == "normalise" for step in self.steps)

    def same_as(self, other: Chain) -> bool:
        ours, theirs = self.steps + self.after, other.steps + other.after
        if self.matrix is None or other.matrix is None:
            projects_alike = self.matrix is other.matrix
        else:
            projects_alike = equal(self.matrix, other.matrix)
        return (
            projects_alike
            and self.output == other.output
            and equal(self.columns, other.columns)
            and (len(self.steps), len(self.after)) == (len(other.steps), len(other.after))
            and all(map(Step.same_as, ours, theirs))
        )

    def apply(self, operation: Operation, operands: Any) -> Chain:
        self._require_regular()
        step = Step.of(operation, operands, self.outputs, 32 if self.output.is_single else 64)
        if self.matrix is None:
            return replace(self, steps=(*self.steps, step))
        return replace(self, after=(*self.after, step))

    def project(self, matrix: Matrix) -> Chain:
        """The product is dense, and is float32 only if both of its factors are."""
        self._require_regular()
        output = Storage(is_single=self.output.is_single and matrix.dtype == np.float32)
        projected = replace(self, matrix=canonical(matrix), output=output)
        return projected.apply("convert", 0) if output.is_single else projected

    def _require_regular(self) -> None:
        if self.output.is_irregular:
            raise UnsupportedError(
                "arithmetic on small integers, float16 or a mix of types from an earlier step "
                "cannot be verified; use float64 for X and for each encoder's dtype"
            )

    def then(self, other: Chain, name: str) -> Chain:
        """This chain followed by `other`, which an error calls `name`."""
        if other.inputs != self.outputs:
            raise ValueError(f"{name} takes {other.inputs} features, but gets {self.outputs}")
        kept = other.columns
        if self.normalises and not equal(kept, np.arange(self.outputs)):
            raise UnsupportedError(
                f"{name} chooses columns after a Normalizer, which cannot be verified"
            )
        if self.matrix is None:
            steps = select(self.steps, kept) + other.steps
            if any(step.operation in RECODINGS for step in other.steps):
                check_order(steps, len(kept), name)
            later = {int(self.columns[at]): own for at, own in other.vocabularies.items()}
            return replace(
                other,
                inputs=self.inputs,
                columns=self.columns[kept],
                steps=steps,
                vocabularies={**later, **self.vocabularies},
            )
        if other.matrix is not None:
            raise UnsupportedError(f"{name} is a second projection, which cannot be verified")
        for step in other.steps:
            if verb := _NOT_AFTER_A_PROJECTION.get(step.operation):
                raise UnsupportedError(
                    f"{name} {verb} after a projection, which cannot be verified"
                )
        after = select(self.after, kept) + other.steps
        return replace(self, matrix=canonical(self.matrix[kept]), after=after, output=other.output)


def side_by_side(branches: Sequence[Chain], is_sparse: bool, is_frame: bool) -> Chain:
    """The chain whose output is that of each branch in turn."""
    if len(branches) > 1 and any(branch.normalises for branch in branches):
        raise UnsupportedError("a Normalizer over only some of the columns cannot be verified")
    kinds = {branch.output._replace(is_sparse=False) for branch in branches}
    if len(kinds) > 1:
        # One matrix takes the widest type, but a data frame keeps each column's.
        kinds = {Storage(is_irregular=is_frame or Storage() not in kinds)}
    chain = Chain(
        branches[0].inputs,
        np.concatenate([branch.columns for branch in branches]),
        kinds.pop()._replace(is_sparse=is_sparse),
        align([(branch.steps, len(branch.columns)) for branch in branches]),
        vocabularies={at: own for branch in branches for at, own in branch.vocabularies.items()},
    )
    if all(branch.matrix is None for branch in branches):
        return chain
    blocks = [sparse.eye_array(b.outputs) if b.matrix is None else b.matrix for b in branches]
    # After a projection, a float32 step only widens the bound on the rounding error, so it may be
    # charged to every branch.
    after = align([(branch.after, branch.outputs) for branch in branches])
    return replace(chain, matrix=canonical(sparse.block_diag(blocks)), after=after)
