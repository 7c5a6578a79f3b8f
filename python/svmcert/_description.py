"""Everything that decides an estimator's prediction, in the form that `_core.CompiledModel` reads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._chain import Chain
from ._matrices import canonical
from ._steps import Steps
from ._types import Floats, Indices, Matrix

Rule = Literal["vote", "vote-then-scores", "argmax", "regression"]


class Kernel(NamedTuple):
    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1


class Score(NamedTuple):
    """A weighted sum of kernels, plus a bias. In a vote, a positive one favours the first class."""

    rows: Indices
    coefficients: Floats
    bias: float

    def negated(self) -> "Score":
        return Score(self.rows, -self.coefficients, -self.bias)


class Calibration(NamedTuple):
    """How a two-class score becomes a probability: a slope and an offset, or scores and values."""

    name: Literal["coupled", "sigmoid", "isotonic"]
    first: list[float]
    second: list[float]


class Labelling(NamedTuple):
    """What `predict` does with the scores. A threshold is for the class `positive`."""

    rule: Literal["vote", "most-probable", "probability", "score"] = "vote"
    positive: int = 1
    threshold: float = 0.0
    calibration: Calibration | None = None


class Trained(NamedTuple):
    """How an SVC was fitted. A NuSVC has no cost."""

    cost: float | None
    class_weights: list[float]
    tolerance: float


@dataclass(frozen=True, eq=False)
class Description:
    chain: Chain
    kernel: Kernel
    classes: NDArray[Any]
    vectors: Matrix
    # One for each class under "argmax", one under "regression", and else one for each pair.
    scores: list[Score]
    rule: Rule
    zero_votes_first: bool
    # Each pair's own gamma, if they differ.
    gammas: list[float] = field(default_factory=list)
    # What is done to a regressor's score last.
    output: Steps = ()
    # Whether an RBF distance is computed from a dot product, which rounds more.
    expands_distances: bool = False
    labelling: Labelling = field(default_factory=Labelling)
    # Whether a two-class `decision_function` is the negated score itself.
    has_plain_score: bool = True
    # Calibrated models behind `chain`, whose mean probability takes the place of `scores`.
    members: Sequence["Description"] = ()
    trained: Trained | None = None


def pool_vectors(members: Sequence[Description]) -> tuple[Matrix, list[Score]]:
    """The binary members' vectors, each once, and their scores on those.

    Members are trained on the same samples, so most of their vectors are shared.
    """
    is_sparse = any(sparse.issparse(member.vectors) for member in members)
    numbers: dict[tuple[bytes, int], int] = {}
    fresh, scores = [], []
    for member in members:
        (score,) = member.scores
        vectors = member.vectors[score.rows]
        vectors, known = (
            canonical(sparse.csr_array(vectors) if is_sparse else vectors),
            len(numbers),
        )
        # A vector that one member has twice stays two terms, since adding weights would round.
        repeats: Counter[bytes] = Counter()
        rows = np.empty(len(score.rows), dtype=np.uint32)
        for row, key in enumerate(_keys(vectors)):
            repeats[key] += 1
            rows[row] = numbers.setdefault((key, repeats[key]), len(numbers))
        fresh.append(vectors[rows >= known])
        order = np.argsort(rows)
        scores.append(Score(rows[order], score.coefficients[order], score.bias))
    return canonical(sparse.vstack(fresh) if is_sparse else np.vstack(fresh)), scores


def _keys(vectors: Matrix) -> list[bytes]:
    if not sparse.issparse(vectors):
        return [row.tobytes() for row in vectors]
    spans = map(slice, vectors.indptr[:-1], vectors.indptr[1:])
    return [vectors.indices[span].tobytes() + vectors.data[span].tobytes() for span in spans]
