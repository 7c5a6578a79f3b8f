"""One-vs-one models as plain arrays, and SAVer's text format for them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Expansions:
    """LIBSVM's layout. The kernel is `linear`, `rbf GAMMA` or `polynomial DEGREE COEF0`."""

    kernel: list[str]
    classes: list[str]
    counts: list[int]
    coefficients: Any
    vectors: Any
    biases: Any

    @classmethod
    def of(cls, svc: Any) -> Self:
        """A fitted dense `SVC` with a numeric γ, which must be 1 for a polynomial."""
        kernel = {
            "linear": ["linear"],
            "rbf": ["rbf", str(svc.gamma)],
            "poly": ["polynomial", str(svc.degree), str(svc.coef0)],
        }[svc.kernel]
        # scikit-learn negates a binary model's score.
        sign = -1 if len(svc.classes_) == 2 else 1
        classes, counts = list(map(str, svc.classes_)), svc.n_support_.tolist()
        coefficients, biases = sign * svc.dual_coef_, sign * svc.intercept_
        return cls(kernel, classes, counts, coefficients, svc.support_vectors_, biases)

    @classmethod
    def read(cls, path: Path) -> Self:
        words = path.read_text().split()
        features, classes = int(words[1]), int(words[2])
        start = 4 + {"linear": 0, "rbf": 1, "polynomial": 2}[words[3]]
        end = start + 2 * classes
        counts = [int(count) for count in words[start + 1 : end : 2]]
        sizes = np.cumsum([classes - 1, features]) * sum(counts)
        coefficients, vectors, biases = np.split(np.array(words[end:], float), sizes)
        matrices = coefficients.reshape(classes - 1, -1), vectors.reshape(-1, features)
        return cls(words[3:start], words[start:end:2], counts, *matrices, biases)

    def write(self, path: Path) -> None:
        with path.open("w") as file:
            print("ovo", self.vectors.shape[1], len(self.classes), *self.kernel, file=file)
            for name, count in zip(self.classes, self.counts, strict=True):
                print(name, count, file=file)
            for numbers in (self.coefficients, self.vectors, self.biases):
                np.savetxt(file, numbers, "%.17g")

    def pair(self, first: int, second: int) -> Self:
        """The binary model of two classes, the smaller position first."""
        owners = np.repeat(range(len(self.classes)), self.counts)
        mine = self.coefficients[second - 1] * (owners == first)
        coefficients = mine + self.coefficients[first] * (owners == second)
        used = coefficients != 0
        index = first * (2 * len(self.classes) - first - 1) // 2 + second - first - 1
        return replace(
            self,
            classes=[self.classes[first], self.classes[second]],
            counts=[int((owners[used] == owner).sum()) for owner in (first, second)],
            coefficients=coefficients[None, used],
            vectors=self.vectors[used],
            biases=self.biases[[index]],
        )
