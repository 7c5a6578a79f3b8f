"""Draws the picture in docs/method.md: two lower bounds on the score of a model with one feature.

The bounds are fitted on a grid, which is enough for a picture. Needs scikit-learn and matplotlib.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC

Array = NDArray[np.float64]

GAMMA, SAMPLE, EPS = 0.25, 0.8, 0.5
PICTURE = Path(__file__).parents[1] / "docs/images/one-bound.png"
LINE, PARABOLA = "#d55e00", "#0072b2"


def lines_below(terms: Array, x: Array) -> Array:
    """Each term's convex envelope's tangent, at the point where the envelopes' sum is least."""
    steepest = abs(np.gradient(terms, x, axis=1)).max()
    sloped = np.linspace(-steepest, steepest, 2001)[:, None] * x
    lines = sloped + (terms[:, None] - sloped).min(axis=2, keepdims=True)
    lowest = lines.max(axis=1).sum(axis=0).argmin()
    return np.array([each[each[:, lowest].argmax()] for each in lines])


def parabolas_below(terms: Array, x: Array) -> Array:
    """Each term's highest parabola that touches it where the score is least."""
    touch = terms.sum(axis=0).argmin()
    step = x - x[touch]
    slopes = np.gradient(terms, x, axis=1, edge_order=2)
    tangents = terms[:, [touch]] + slopes[:, [touch]] * step
    away = step != 0
    curvatures = ((terms - tangents)[:, away] / step[away] ** 2).min(axis=1, keepdims=True)
    return np.asarray(tangents + curvatures * step**2)


def main() -> None:
    random = np.random.RandomState(0)
    feature = random.uniform(-3, 3, 80)
    labels = abs(feature + random.normal(0, 0.5, 80)) < 1.4
    model = SVC(C=3, gamma=GAMMA).fit(feature[:, None], labels)

    x = np.linspace(SAMPLE - EPS, SAMPLE + EPS, 201)
    terms = model.dual_coef_.T * np.exp(-GAMMA * (x - model.support_vectors_) ** 2)
    curves = {
        "Exact": (terms, "black"),
        "Line (first-order)": (lines_below(terms, x), LINE),
        "Parabola (second-order)": (parabolas_below(terms, x), PARABOLA),
    }
    shown = (terms - curves["Line (first-order)"][0]).max(axis=1).argmax()

    figure, (one, whole) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for name, (curve, colour) in curves.items():
        one.plot(x, curve[shown], color=colour, label=name)
        total = curve.sum(axis=0) + model.intercept_
        whole.plot(x, total, color=colour)
        whole.plot(x[total.argmin()], total.min(), "o", color=colour)
        print(f"{name}: at least {total.min():.2f}")
    one.set_title(f"One of the {len(terms)} terms")
    one.legend(frameon=False)
    whole.set_title("Their sum, the score")
    whole.axhline(0, color="0.5", linewidth=1, linestyle=":")
    whole.text(SAMPLE, 0.02, "The label changes below 0", ha="center", va="bottom", color="0.35")
    for axes in (one, whole):
        axes.set_xticks([x[0], SAMPLE, x[-1]], ["x − ε", "x", "x + ε"])
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PICTURE, dpi=100)


if __name__ == "__main__":
    main()
