"""Whether `predict(X)` starts from float32 or from float64, which X's types decide."""

import re
from collections.abc import Callable, Iterable
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._chain import Chain
from ._encoders import ENCODERS
from ._errors import UnsupportedError
from ._estimators import first_part
from ._kinds import kind_of, steps_of

# These convert all of their input to one type. Others may pass each column on in its own.
_CONVERTERS = {
    "StandardScaler",
    "MinMaxScaler",
    "MaxAbsScaler",
    "RobustScaler",
    "Normalizer",
    "PowerTransformer",
    "SimpleImputer",
    "PCA",
}
_WAY_OUT = "pass X.astype(float), or a table with its numbers as float64, here and to predict"


def is_single(X: Any, estimator: Any, chain: Chain, names: list[str] | None) -> bool:
    """Whether the estimator, which applies `chain`, takes X as float32."""
    if not hasattr(X, "columns"):
        first_row = X if sparse.issparse(X) else np.asarray(X[:1] if isinstance(X, list) else X)
        types = {np.dtype(first_row.dtype.type)}
        _check_inherited(lambda _: first_row.dtype, chain, names)
    elif any(re.search("8|16|32|(?i:bool)", str(kind)) for kind in X.dtypes):
        types = _frame_types(X, first_part(estimator), chain, names)
    else:
        return False
    narrow = types & {np.dtype(np.float16), np.dtype(np.float32)}
    if types == {np.dtype(np.float32)}:
        return True
    if narrow and (chain.steps or chain.matrix is not None):
        what = "float16" if np.dtype(np.float16) in narrow else "float32 for only some columns"
        raise UnsupportedError(
            f"predict(X) computes in {what}, which cannot be verified; {_WAY_OUT}"
        )
    return False


def _frame_types(X: Any, first: Any, chain: Chain, names: list[str] | None) -> set[np.dtype[Any]]:
    """The types that the first arithmetic on a data frame's columns may have."""
    from sklearn.utils import _safe_indexing, check_array

    # It was renamed in scikit-learn 1.6.
    finite = next(name for name in signature(check_array).parameters if "all_finite" in name)

    def converted(columns: list[int]) -> Any:
        row, kept = _safe_indexing(X[:1], columns, axis=1), [np.float64, np.float32, np.float16]
        try:
            return check_array(row, accept_sparse=True, dtype=kept, **{finite: False}).dtype
        except (TypeError, ValueError):
            return np.dtype(np.float64)

    # Each column's feature in the estimator. Missing and repeated columns are refused later.
    features = {name: feature for feature, name in enumerate(names or [])}
    by_name = any(name in features for name in X.columns)
    known = [features.get(name) for name in X.columns] if by_name else range(X.shape[1])
    kinds = list(X.dtypes)
    by_feature = dict(zip(known, kinds, strict=True))
    _check_inherited(by_feature.get, chain, names)
    if not any("32" in str(kind) or "16" in str(kind) for kind in kinds):
        return set()
    whole = converted([column for column, feature in enumerate(known) if feature is not None])
    if kind_of(first) in _CONVERTERS:
        return {whole}
    used = set(chain.columns.tolist())
    columns = {feature: column for column, feature in enumerate(known)}

    def each(features: Iterable[int]) -> set[np.dtype[Any]]:
        taken = (columns[at] for at in features if at in used and at in columns)
        examples = {kinds[column]: column for column in taken}
        return {converted([column]) for column in examples.values()}

    if kind_of(first) != "ColumnTransformer":
        return each(used) | {whole}
    types = set()
    for name, inner, _ in first.transformers_:
        features = first._transformer_to_input_indices[name]
        steps = [*map(kind_of, steps_of(inner) if kind_of(inner) == "Pipeline" else [inner])]
        is_encoded = next((kind for kind in steps if kind != "SimpleImputer"), None) in ENCODERS
        if inner == "drop" or is_encoded or used.isdisjoint(features):
            continue
        if steps[0] in _CONVERTERS:
            types.add(converted([columns[at] for at in features if at in columns]))
        else:
            types |= each(features)
    return types


def _check_inherited(type_of: Callable[[int], Any], chain: Chain, names: list[str] | None) -> None:
    """Refuses small integers where NumPy would make float16 or float32 of them, as in `np.log1p`."""
    is_raw: NDArray[np.bool_] = np.ones(len(chain.columns), dtype=bool)
    for operation, _, bits in chain.steps:
        if operation == "inherit":
            for feature in chain.columns[is_raw & (bits > 0)].tolist():
                if re.fullmatch("u?int(8|16)|bool.*", kind := str(type_of(feature)).lower()):
                    column = feature if names is None else repr(names[feature])
                    raise UnsupportedError(
                        f"predict(X) computes in less than float64 on the {kind} column {column}, "
                        f"which cannot be verified; {_WAY_OUT}"
                    )
        elif operation != "fill":
            is_raw &= bits == 0
