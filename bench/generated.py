"""Seeded problems of many shapes, with features in [0, 1] and models fitted by scikit-learn."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import joblib
import numpy as np
import pandas as pd
import svmcert
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC

HIDDEN_FACTORS = 16
WORDS_IN_A_TEXT = 60


@dataclass(frozen=True)
class Shape:
    """A problem's sizes, `SVC`'s settings (none for `LinearSVC`), and the radius to verify."""

    name: str
    features: int
    classes: int
    training_rows: int
    samples: int
    eps: float
    settings: dict[str, Any] = field(default_factory=dict)
    is_text: bool = False
    # The spread of a class, relative to the distance between the classes.
    overlap: float = 1.0
    seed: int = 0

    def draw(self, part: Literal["training", "test"]) -> tuple[Any, Any]:
        count, stream = (self.training_rows, 1) if part == "training" else (self.samples, 2)
        population, noise = (np.random.default_rng(3 * self.seed + k) for k in (0, stream))
        labels = np.arange(count) % self.classes
        draw = self.texts if self.is_text else self.measurements
        return draw(labels, population, noise), labels

    def measurements(self, labels: Any, population: Any, noise: Any) -> Any:
        """Two clusters for each class among a few hidden factors, which the features mix."""
        factors = min(self.features, HIDDEN_FACTORS)
        centres = population.normal(size=(self.classes, 2, factors))
        mixing = np.linalg.qr(population.normal(size=(self.features, factors)))[0].T
        hidden = centres[labels, noise.integers(2, size=len(labels))]
        hidden += self.overlap * noise.normal(size=hidden.shape)
        points = hidden @ mixing * np.sqrt(self.features / factors / (1 + self.overlap**2))
        points += 0.1 * noise.normal(size=points.shape)
        return (0.5 + 0.15 * points).clip(0, 1).round(4)

    def texts(self, labels: Any, population: Any, noise: Any) -> Any:
        """Words by Zipf's law, a share of them from the class's own ranking."""
        rankings = np.array([population.permutation(self.features) for _ in range(self.classes)])
        size = (len(labels), WORDS_IN_A_TEXT)
        ranks = (self.features ** noise.random(size)).astype(int) - 1
        words = np.where(noise.random(size) < 0.15, rankings[labels[:, None], ranks], ranks)
        rows = np.repeat(np.arange(len(labels), dtype=np.int32), WORDS_IN_A_TEXT)
        entries = np.ones(words.size), (rows, words.ravel().astype(np.int32))
        counts = sparse.csr_matrix(entries, shape=(len(labels), self.features))
        texts = normalize(counts.log1p())
        texts.data = texts.data.round(4)
        return texts


@dataclass(frozen=True)
class Problem:
    """A fitted model and test samples, in memory and in files."""

    shape: Shape
    estimator: Any
    points: Any
    labels: Any
    model: Path
    data: Path

    @property
    def vectors(self) -> Any:
        """The rows that a sample is multiplied with."""
        estimator = self.estimator
        return estimator.coef_ if hasattr(estimator, "coef_") else estimator.support_vectors_


def write_samples(path: Path, points: Any, labels: Any) -> Path:
    """svmlight for sparse points, and else CSV with the label first."""
    if sparse.issparse(points):
        dump_svmlight_file(points, labels, str(path), zero_based=False)
    else:
        pd.DataFrame(points, index=labels).to_csv(path, header=False)
    return path


def build(shape: Shape, work: Path) -> Problem:
    """The problem. Its files are kept in `work`, since fitting takes longer than the benchmark."""
    folder = work / joblib.hash(shape)
    fitted, model, data = folder / "estimator", folder / "model", folder / "data"
    points, labels = shape.draw("test")
    if not fitted.exists():
        folder.mkdir(parents=True, exist_ok=True)
        estimator = SVC(**shape.settings) if shape.settings else LinearSVC()
        estimator.fit(*shape.draw("training"))
        svmcert.export(estimator, model)
        write_samples(data, points, labels)
        joblib.dump(estimator, fitted)
    return Problem(shape, joblib.load(fitted), points, labels, model, data)
