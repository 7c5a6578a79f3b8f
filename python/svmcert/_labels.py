"""The user's labels or targets, matched to the estimator's classes."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._model import EstimatorModel
from ._samples import is_number
from ._types import Indices


def read_labels(y: Any, count: int, model: EstimatorModel) -> NDArray[Any]:
    """A label for each sample. One-hot labels have a column for each of `classes_`, in order."""
    labels = np.array(y.toarray() if sparse.issparse(y) else y)
    if labels.shape == (count, len(model.classes)) and len(model.classes) > 1:
        is_one_hot = np.isin(labels, [0, 1]).all(axis=1) & ((labels == 1).sum(axis=1) == 1)
        if not is_one_hot.all():
            raise ValueError(
                f"y has a column for each class, but row {np.argmin(is_one_hot)} is not one 1 "
                "among zeros; pass one label for each sample"
            )
        return np.asarray(np.sort(model.classes)[(labels == 1).argmax(axis=1)])
    if labels.shape not in [(count,), (count, 1)]:
        raise ValueError(
            f"y must have a label for each of {count} samples, not shape {labels.shape}"
        )
    return labels.reshape(count)


def encode_labels(labels: list[Any], model: EstimatorModel) -> tuple[list[str], Indices]:
    """The distinct labels as text, and each one's position. A class has the estimator's spelling."""
    if len(model.classes) == 0:
        return _encode_targets(labels)
    spelling = dict(zip(model.classes.tolist(), model.class_names, strict=True))
    codes: dict[str, int] = {}

    def code(label: Any) -> int:
        return codes.setdefault(spelling[label] if label in spelling else str(label), len(codes))

    known = {label: code(label) for label in dict.fromkeys(labels)}
    return list(codes), np.fromiter(map(known.__getitem__, labels), np.uint32, len(labels))


def _encode_targets(labels: list[Any]) -> tuple[list[str], Indices]:
    for row, label in enumerate(labels):
        if not (is_number(label) and math.isfinite(float(label))):
            raise ValueError(f"y has {label!r} in row {row}, but a regressor's targets are numbers")
    targets, positions = np.unique(np.array(labels, dtype=np.float64), return_inverse=True)
    return [repr(target) for target in targets.tolist()], positions.astype(np.uint32)
