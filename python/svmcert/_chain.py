"""What transformers do to a sample: choose columns, apply steps, and perhaps project.

Steps are never merged or reordered, so each rounds exactly as scikit-learn's does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ._errors import UnsupportedError
from ._matrices import canonical, equal, floats
from ._types import Floats, Indices, Matrix

Operation = Literal["add", "multiply", "divide", "clip", "convert", "normalise"]

# The operands that leave every value as it is.
_NEUTRAL: dict[Operation, ArrayLike] = {
    "convert": 0.0,
    "add": 0.0,
    "multiply": 1.0,
    "divide": 1.0,
    "clip": [[-np.inf], [np.inf]],
}


class Storage(NamedTuple):
    """How a matrix is held, which decides how scikit-learn computes with it."""

    is_sparse: bool = False
    is_single: bool = False  # float32, and not float64


class Step(NamedTuple):
    operation: Operation
    operands: Floats  # One for each column; a clip has two such rows.
    is_single: bool = False  # Whether its result is rounded to float32.

    @classmethod
    def of(cls, operation: Operation, operands: ArrayLike, width: int, is_single: bool) -> Step:
        return cls(operation, floats(operands) * np.ones(width), is_single)


Steps = tuple[Step, ...]


@dataclass(frozen=True, eq=False)
class Chain:
    inputs: int
    columns: Indices
    output: Storage
    steps: Steps = ()
    matrix: Matrix | None = None
    after: Steps = ()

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
        return self.same_as(Chain.identity(self.inputs, self.output))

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
            and all(a[0] == b[0] and equal(a[1], b[1]) for a, b in zip(ours, theirs, strict=True))
        )

    def apply(self, operation: Operation, operands: ArrayLike) -> Chain:
        step = Step.of(operation, operands, self.outputs, self.output.is_single)
        if self.matrix is None:
            return replace(self, steps=(*self.steps, step))
        return replace(self, after=(*self.after, step))

    def project(self, matrix: Matrix) -> Chain:
        """The product is dense, and is float32 only if both of its factors are."""
        output = Storage(is_single=self.output.is_single and matrix.dtype == np.float32)
        projected = replace(self, matrix=canonical(matrix), output=output)
        return projected.apply("convert", 0) if output.is_single else projected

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
            steps = _select(self.steps, kept) + other.steps
            return replace(other, inputs=self.inputs, columns=self.columns[kept], steps=steps)
        if other.matrix is not None:
            raise UnsupportedError(f"{name} is a second projection, which cannot be verified")
        if other.normalises:
            raise UnsupportedError(
                f"{name} normalises after a projection, which cannot be verified"
            )
        if any(step.operation == "clip" for step in other.steps):
            raise UnsupportedError(f"{name} clips after a projection, which cannot be verified")
        after = _select(self.after, kept) + other.steps
        return replace(self, matrix=canonical(self.matrix[kept]), after=after, output=other.output)


def side_by_side(branches: Sequence[Chain], is_sparse: bool) -> Chain:
    """The chain whose output is that of each branch in turn."""
    if len(branches) > 1 and any(branch.normalises for branch in branches):
        raise UnsupportedError("a Normalizer over only some of the columns cannot be verified")
    chain = Chain(
        branches[0].inputs,
        np.concatenate([branch.columns for branch in branches]),
        Storage(is_sparse, all(branch.output.is_single for branch in branches)),
        _align([(branch.steps, len(branch.columns)) for branch in branches]),
    )
    if all(branch.matrix is None for branch in branches):
        return chain
    blocks = [sparse.eye_array(b.outputs) if b.matrix is None else b.matrix for b in branches]
    after = _align([(branch.after, branch.outputs) for branch in branches])
    return replace(chain, matrix=canonical(sparse.block_diag(blocks)), after=after)


def _select(steps: Steps, columns: Indices) -> Steps:
    return tuple(step._replace(operands=floats(step.operands[..., columns])) for step in steps)


def _align(branches: Sequence[tuple[Steps, int]]) -> Steps:
    """Steps for all columns at once. A branch waits, with neutral operands, for its turn.

    Before a projection, all branches have the same precision. After one, a float32 step only
    widens the bound on the rounding error, so it may be charged to every branch.
    """
    queues = [(list(steps), width) for steps, width in branches]
    aligned = []
    while operation := next((queue[0].operation for queue, _ in queues if queue), None):
        parts = [
            queue.pop(0)
            if queue and queue[0].operation == operation
            else Step.of(operation, _NEUTRAL[operation], width, False)
            for queue, width in queues
        ]
        operands = np.concatenate([part.operands for part in parts], axis=-1)
        aligned.append(Step(operation, operands, any(part.is_single for part in parts)))
    return tuple(aligned)
