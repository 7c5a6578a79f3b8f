"""Each supported transformer as a chain, operation for operation as its `transform` computes.

Several scalers divide dense input but multiply sparse input by a reciprocal, which rounds
differently, and all keep float32 input in float32. Each reader gets a chain that does nothing
yet, whose `output` says how the input is stored.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ._chain import Chain, Storage, side_by_side
from ._encoders import ENCODERS, describe_encoder, describe_imputer
from ._errors import Refusals, UnsupportedError
from ._kinds import is_before, is_builtin, is_skipped, kind_of, reader_for, require_fitted, steps_of
from ._projections import PROJECTIONS
from ._steps import Curve, Steps

_APPLY_FIRST = (
    "apply it to X first and verify the steps after it, with eps in the units of its output"
)
_WAYS_OUT = {
    **dict.fromkeys(
        ["KNNImputer", "IterativeImputer"],
        "refit with SimpleImputer in its place, or fill in X with it first and verify the steps "
        "after it",
    ),
    "QuantileTransformer": f"refit with PowerTransformer in its place, or {_APPLY_FIRST}",
    "PolynomialFeatures": f'refit with SVC(kernel="poly") in its place, or {_APPLY_FIRST}',
    "RBFSampler": f"refit with Nystroem in its place, or {_APPLY_FIRST}",
}
_CURVES = [Curve("log", 0.0, np.log), Curve("log1p", 0.0, np.log1p), Curve("sqrt", 0.0, np.sqrt)]


def describe_steps(steps: Iterable[Any], inputs: int, storage: Storage) -> Chain:
    """Describes transformers that are applied in turn."""
    chain = Chain.identity(inputs, storage)
    with Refusals() as refusals:
        for step in steps:
            if is_skipped(step):
                continue
            with refusals.noting(way_out(step)):
                is_selector = _is_plain_selector(step)
                reader = _selector if is_selector else reader_for(step, _READERS, "steps")
                require_fitted(step)
                start = Chain.identity(getattr(step, "n_features_in_", chain.outputs), chain.output)
                link = reader(step, start)
                chain = link if refusals.problems else chain.then(link, kind_of(step))
    return chain


def way_out(step: Any) -> str:
    """What a user can do about a step that is refused."""
    return _WAYS_OUT.get(kind_of(step), _APPLY_FIRST)


def describe_inverse(scaler: Any) -> Steps:
    """What a scaler of targets does to a float64 prediction, in its `inverse_transform`."""
    chain, kind = Chain.identity(1, Storage()), kind_of(scaler)
    if kind == "Pipeline":
        parts = [step for _, step in reversed(scaler.steps) if not is_skipped(step)]
        return tuple(step for part in parts for step in describe_inverse(part))
    if kind == "FunctionTransformer" and scaler.inverse_func is None:
        return ()
    if kind == "MinMaxScaler":
        return chain.apply("add", -scaler.min_).apply("divide", scaler.scale_).steps
    if kind == "StandardScaler":
        scales, centre = scaler.with_std, scaler.mean_ if scaler.with_mean else None
    elif kind == "RobustScaler":
        scales, centre = scaler.with_scaling, scaler.center_ if scaler.with_centering else None
    elif kind == "MaxAbsScaler":
        scales, centre = True, None
    else:
        raise UnsupportedError(
            f"targets behind {kind} cannot be verified; supported here: StandardScaler, "
            "MinMaxScaler, MaxAbsScaler, RobustScaler"
        )
    chain = chain.apply("multiply", scaler.scale_) if scales else chain
    return (chain if centre is None else chain.apply("add", centre)).steps


def _cast(operands: Any, chain: Chain) -> Any:
    """Operands that are converted to the input's type before use. Most are used as they are."""
    return np.asarray(operands, dtype=np.float32 if chain.output.is_single else np.float64)


def _scale_down(chain: Chain, scale: Any) -> Chain:
    # The reciprocal is taken in the scale's own precision, which may be float32.
    is_sparse = chain.output.is_sparse
    return chain.apply("multiply", 1.0 / scale) if is_sparse else chain.apply("divide", scale)


def _standard(scaler: Any, chain: Chain) -> Chain:
    def operands(values: Any) -> Any:
        return values if is_before(1, 8) else _cast(values, chain)

    # `mean_` is filled in even when it is not used.
    if scaler.with_mean:
        chain = chain.apply("add", -operands(scaler.mean_))
    if chain.output.is_sparse:
        return chain if scaler.scale_ is None else _scale_down(chain, scaler.scale_)
    return chain.apply("divide", operands(scaler.scale_)) if scaler.with_std else chain


def _min_max(scaler: Any, chain: Chain) -> Chain:
    chain = chain.apply("multiply", scaler.scale_).apply("add", scaler.min_)
    ends = _cast(scaler.feature_range, chain).reshape(2, 1)
    return chain.apply("clip", ends) if scaler.clip else chain


def _max_abs(scaler: Any, chain: Chain) -> Chain:
    chain = _scale_down(chain, scaler.scale_)
    return chain.apply("clip", [[-1.0], [1.0]]) if getattr(scaler, "clip", False) else chain


def _robust(scaler: Any, chain: Chain) -> Chain:
    # It silently leaves sparse input uncentred.
    if scaler.with_centering and not chain.output.is_sparse:
        chain = chain.apply("add", -scaler.center_)
    return _scale_down(chain, scaler.scale_) if scaler.with_scaling else chain


def _normalizer(normalizer: Any, chain: Chain) -> Chain:
    if normalizer.norm != "l2":
        raise UnsupportedError(f"Normalizer with the norm {normalizer.norm!r} cannot be verified")
    return chain.apply("normalise", 0)


def _power(transformer: Any, chain: Chain) -> Chain:
    from scipy import special, stats

    def compute(power: Any, values: Any) -> Any:
        if transformer.method == "box-cox":
            return special.boxcox(values, power)
        return getattr(transformer, "_yeo_johnson_transform", stats.yeojohnson)(values, power)

    curves = [
        Curve(transformer.method, float(power), partial(compute, power))
        for power in transformer.lambdas_
    ]
    chain = chain.apply("curve", curves)
    return _standard(transformer._scaler, chain) if transformer.standardize else chain


def _is_plain_selector(step: object) -> bool:
    """Whether it is a feature selector with scikit-learn's own `transform`."""
    kinds = type(step).__mro__
    methods = {"transform", "_transform"}
    return any(is_builtin(kind) and kind.__name__ == "SelectorMixin" for kind in kinds) and all(
        is_builtin(kind) or methods.isdisjoint(vars(kind)) for kind in kinds
    )


def _selector(selector: Any, chain: Chain) -> Chain:
    mask = selector.get_support()
    return Chain.identity(len(mask), chain.output).select(np.flatnonzero(mask))


def _function(transformer: Any, chain: Chain) -> Chain:
    # A fitted ColumnTransformer holds "passthrough" as one of these with no function.
    if transformer.func is None:
        return chain
    for curve in _CURVES:
        if transformer.func is curve.compute and not transformer.kw_args:
            return chain.apply("inherit", 0).apply("curve", curve)
    name = getattr(transformer.func, "__name__", "this function")
    raise UnsupportedError(
        f"FunctionTransformer of {name} cannot be verified, as those of np.log, np.log1p and "
        "np.sqrt can"
    )


def _weighted(link: Chain, weight: Any) -> Chain:
    if weight is None:
        return link
    # Whether a NumPy number widens float32 depends on the container.
    if link.output.is_single and type(weight) not in (int, float):
        raise UnsupportedError(
            "transformer_weights must be Python numbers for float32 X; use float()"
        )
    return link.apply("multiply", _cast(weight, link))


def _columns(transformer: Any, chain: Chain) -> Chain:
    branches = []
    with Refusals() as refusals:
        for name, inner, _ in transformer.transformers_:
            columns = transformer._transformer_to_input_indices[name]
            if (isinstance(inner, str) and inner == "drop") or len(columns) == 0:
                continue
            with refusals.noting():
                link = describe_steps([inner], len(columns), chain.output)
                link = _weighted(link, (transformer.transformer_weights or {}).get(name))
                branches.append(chain.select(columns).then(link, name))
    from sklearn import get_config

    own = getattr(transformer, "_sklearn_output_config", {})
    is_frame = own.get("transform", get_config()["transform_output"]) != "default"
    return side_by_side(branches, transformer.sparse_output_, is_frame)


def _pipeline(pipeline: Any, chain: Chain) -> Chain:
    return describe_steps(steps_of(pipeline), chain.inputs, chain.output)


def _frozen(frozen: Any, chain: Chain) -> Chain:
    return describe_steps([frozen.estimator], chain.inputs, chain.output)


_READERS: dict[str, Callable[[Any, Chain], Chain]] = {
    "StandardScaler": _standard,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "RobustScaler": _robust,
    "Normalizer": _normalizer,
    "PowerTransformer": _power,
    "SimpleImputer": describe_imputer,
    **dict.fromkeys(ENCODERS, describe_encoder),
    **PROJECTIONS,
    "ColumnTransformer": _columns,
    "FunctionTransformer": _function,
    "Pipeline": _pipeline,
    "FrozenEstimator": _frozen,
}
