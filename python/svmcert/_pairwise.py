"""Estimators that get their kernel from `pairwise_kernels`, and not from LIBSVM."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ._chain import Chain, Storage
from ._description import Description, Kernel, Score
from ._errors import UnsupportedError
from ._kinds import kind_of, require_fitted
from ._matrices import canonical, dense, floats
from ._types import Matrix


def pairwise_kernel(owner: Any, vectors: Matrix, given: dict[str, Any], storage: Storage) -> Kernel:
    """The kernel that `owner` names, with the defaults for the parameters that are not `given`."""
    kind, name = kind_of(owner), "poly" if owner.kernel == "polynomial" else owner.kernel
    if name not in ("linear", "poly", "rbf", "sigmoid"):
        what = name if isinstance(name, str) else "custom"
        raise UnsupportedError(f"{kind} with a {what} kernel cannot be verified")
    values = {"gamma": 1.0 / vectors.shape[1], "coef0": 1.0, "degree": 3}
    values |= {key: value for key, value in given.items() if value is not None}
    if name == "poly" and values["degree"] != int(values["degree"]):
        raise UnsupportedError(f"{kind} with a degree that is not whole cannot be verified")
    if storage.is_single and vectors.dtype != np.float64:
        raise UnsupportedError(
            f"a {kind} that was not fitted on float64 needs float64 X; pass X.astype(float), "
            "both here and to predict"
        )
    return Kernel(name, float(values["gamma"]), float(values["coef0"]), int(values["degree"]))


def behind_nystroem(nystroem: Any, linear: Description, storage: Storage) -> Description:
    """A linear model on Nystroem's features, as an expansion over its components.

    The runtime multiplies the kernels by a matrix with large entries that cancel, and then by the
    weights. So each component gets its positive and its negative products as two terms, whose
    sizes then bound that rounding.
    """
    require_fitted(nystroem)
    has_weights = not linear.members and all(
        np.abs(score.coefficients).tolist() == [1.0] for score in linear.scores
    )
    if linear.kernel.name != "linear" or not linear.chain.is_identity or not has_weights:
        raise UnsupportedError(
            "Nystroem can be verified only right before LinearSVC, LinearSVR, SGDClassifier or "
            "SGDRegressor"
        )
    vectors, matrix = nystroem.components_, floats(nystroem.normalization_)
    kernel = pairwise_kernel(nystroem, vectors, nystroem._get_kernel_params(), storage)
    rows = np.repeat(np.arange(vectors.shape[0], dtype=np.uint32), 2)

    def expand(score: Score) -> Score:
        products = matrix.T * (score.coefficients[0] * dense(linear.vectors[score.rows])[0])
        if not np.isfinite(products).all():
            raise UnsupportedError(
                "a Nystroem model whose weights are not finite cannot be verified"
            )
        sums = [math.fsum(own[side * own > 0]) for own in products for side in (1, -1)]
        return Score(rows, np.array(sums), score.bias)

    return replace(
        linear,
        chain=Chain.identity(vectors.shape[1], Storage()),
        kernel=kernel,
        vectors=canonical(vectors),
        scores=[expand(score) for score in linear.scores],
        expands_distances=kernel.name == "rbf",
    )
