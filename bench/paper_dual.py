"""The optimum of the paper's Lagrangian dual, which its Algorithm 1 approaches from below.

By strong duality that is the least value, over the box, of the network with each unit replaced by
its convex hull. Frank-Wolfe steps enclose it until its sign is known. Rounding is ignored, and a
polynomial's argument must not be negative, as is so for pixels with coef0 = 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from expansions import Expansions

STEPS = 200
# A convex function's value and gradient at a point.
Convex = Callable[[Any], tuple[float, Any]]


def power(model: Expansions, weights: Any, low: Any, high: Any) -> Convex:
    """A term with a positive weight is convex already, and the others become chords."""
    degree, coef0 = map(float, model.kernel[1:] or (1, 0))
    start, end = (model.vectors @ corner + coef0 for corner in (low, high))
    assert start.min() >= 0
    chord = (end**degree - start**degree) / (end - start)

    def relaxed(x: Any) -> tuple[float, Any]:
        z = model.vectors @ x + coef0
        values = np.where(weights > 0, z**degree, start**degree + chord * (z - start))
        slopes = np.where(weights > 0, degree * z ** (degree - 1), chord)
        return weights @ values, (weights * slopes) @ model.vectors

    return relaxed


def radial(model: Expansions, weights: Any, low: Any, high: Any) -> Convex:
    """A positive weight takes each square's chord, and a negative one the chord of exp."""
    gamma, vectors, is_positive = float(model.kernel[1]), model.vectors, weights > 0
    norms = np.einsum("ij,ij->i", vectors, vectors)
    radius = (high - low) / 2
    gaps = np.abs(vectors - (low + radius))
    start, end = (-gamma * (np.maximum(gaps + r, 0) ** 2).sum(1) for r in (radius, -radius))
    chord = (np.exp(end) - np.exp(start)) / (end - start)

    def relaxed(x: Any) -> tuple[float, Any]:
        square = np.where(is_positive, (low + high) @ x - low @ high, x @ x)
        z = -gamma * (square - 2 * vectors @ x + norms)
        values = np.where(is_positive, np.exp(z), np.exp(start) + chord * (z - start))
        slopes = gamma * weights * np.where(is_positive, np.exp(z), chord)
        pull = slopes[is_positive].sum() * (low + high) + slopes[~is_positive].sum() * 2 * x
        return weights @ values, 2 * slopes @ vectors - pull

    return relaxed


def proves(model: Expansions, sample: Any, sign: float, eps: float) -> bool:
    """Whether the optimum for `sign` times a binary model's score is positive, within [0, 1]."""
    low, high = np.maximum(sample - eps, 0), np.minimum(sample + eps, 1)
    relax = radial if model.kernel[0] == "rbf" else power
    relaxed, x = relax(model, sign * model.coefficients[0], low, high), (low + high) / 2
    for step in range(STEPS):
        value, gradient = relaxed(x)
        value += sign * model.biases[0]
        move = np.where(gradient > 0, low, high) - x
        if value <= 0 or value + gradient @ move > 0:
            break
        x = x + 2 / (step + 2) * move
    # A case that is still open counts for the paper.
    return bool(value > 0)
