"""Whether `predict(X)` starts from float32 or from float64, which X's types decide."""

from typing import Any

import numpy as np
from scipy import sparse

from ._chain import Chain
from ._errors import UnsupportedError
from ._estimators import first_part
from ._kinds import kind_of

# These convert all of their input to one type. Others may pass each column on in its own.
_CONVERTERS = {
    "StandardScaler",
    "MinMaxScaler",
    "MaxAbsScaler",
    "RobustScaler",
    "Normalizer",
    "PCA",
}


def is_single(X: Any, estimator: Any, chain: Chain, names: list[str] | None) -> bool:
    """Whether the estimator, which applies `chain`, takes X as float32."""
    if not hasattr(X, "columns"):
        first_row = X if sparse.issparse(X) else np.asarray(X[:1] if isinstance(X, list) else X)
        types = {np.dtype(first_row.dtype.type)}
    elif any("32" in str(kind) or "16" in str(kind) for kind in X.dtypes):
        types = _frame_types(X, first_part(estimator), chain, names)
    else:
        return False
    narrow = types & {np.dtype(np.float16), np.dtype(np.float32)}
    if types == {np.dtype(np.float32)}:
        return True
    if narrow and (chain.steps or chain.matrix is not None):
        what = "float16" if np.dtype(np.float16) in narrow else "float32 for only some columns"
        raise UnsupportedError(
            f"predict(X) computes in {what}, which cannot be verified; pass X.astype(float), both "
            "here and to predict"
        )
    return False


def _frame_types(X: Any, first: Any, chain: Chain, names: list[str] | None) -> set[np.dtype[Any]]:
    """The types that the first arithmetic on a data frame's columns may have."""
    from sklearn.utils import _safe_indexing, check_array

    def converted(columns: list[int]) -> Any:
        row, kept = _safe_indexing(X[:1], columns, axis=1), [np.float64, np.float32, np.float16]
        try:
            return check_array(row, accept_sparse=True, dtype=kept, ensure_all_finite=False).dtype
        except (TypeError, ValueError):
            return np.dtype(np.float64)

    # Each column's feature in the estimator. Missing and repeated columns are refused later.
    features = {name: feature for feature, name in enumerate(names or [])}
    by_name = any(name in features for name in X.columns)
    known = [features.get(name) for name in X.columns] if by_name else range(X.shape[1])
    whole = converted([column for column, feature in enumerate(known) if feature is not None])
    if kind_of(first) in _CONVERTERS:
        return {whole}
    used, kinds = set(chain.columns.tolist()), list(X.dtypes)
    examples = {kinds[column]: column for column, feature in enumerate(known) if feature in used}
    types = {converted([column]) for column in examples.values()}
    return types if kind_of(first) == "ColumnTransformer" else types | {whole}
