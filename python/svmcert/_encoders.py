"""Encoders and imputers, which replace a cell by a constant that depends only on that cell."""

import math
import sys
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ._chain import Chain, Storage, side_by_side
from ._errors import UnsupportedError
from ._kinds import is_before, kind_of, quietly
from ._steps import Encoding, Fill, Step, Vocabulary, as_key, is_nan

ENCODERS = ["OneHotEncoder", "OrdinalEncoder", "TargetEncoder"]


def blanks() -> list[Hashable]:
    """What people put in an empty cell. scikit-learn tells them apart."""
    return [math.nan, None, *([sys.modules["pandas"].NA] if "pandas" in sys.modules else [])]


def category_name(value: Any) -> str:
    # A column of integers becomes one of floats as soon as it has a gap.
    is_whole = isinstance(value, (float, np.floating)) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def describe_encoder(encoder: Any, chain: Chain) -> Chain:
    """Asks `transform` itself, which knows what is dropped, infrequent or unknown."""
    kind, categories = kind_of(encoder), encoder.categories_
    if any(own.dtype.kind in "mM" for own in categories):
        raise UnsupportedError(f"{kind} of dates or times cannot be verified; refit it on text")
    takes_unknown = getattr(encoder, "handle_unknown", None) != "error"
    # Each category in a row of its own, and one that no encoder knows in the last.
    cells = np.empty((max(map(len, categories)) + 1, len(categories)), dtype=object)
    for probes, own in zip(cells.T, categories, strict=True):
        probes[:] = own[0]
        probes[: len(own)] = own
        probes[-1] = object() if takes_unknown else own[0]
    with quietly():
        output = encoder.transform(cells)
    is_sparse = sparse.issparse(output)
    output = output if is_sparse else np.asarray(output)
    is_single = output.dtype == np.float32
    is_wide = output.dtype.kind in "iuf" and output.dtype.itemsize >= 4
    table = sparse.csc_array(output.astype(np.float64))

    is_one_hot = kind == "OneHotEncoder"
    widths = encoder._n_features_outs if is_one_hot else table.shape[1] // len(categories)
    inputs = np.repeat(np.arange(len(categories)), widths)
    vocabularies = [
        Vocabulary({as_key(value): category_name(value) for value in own}, takes_unknown)
        for own in categories
    ]
    keys = [list(vocabulary.names) for vocabulary in vocabularies]
    encodings = []
    for column, at in enumerate(inputs):
        span = slice(*table.indptr[column : column + 2])
        values = dict(zip(table.indices[span].tolist(), table.data[span].tolist(), strict=True))
        usual = 0.0 if is_one_hot else math.nan
        otherwise = values.get(len(cells) - 1, 0.0) if takes_unknown else usual
        rows = values if otherwise == 0 else range(len(cells))
        cases = {keys[at][row]: values.get(row, 0.0) for row in rows if row < len(keys[at])}
        encodings.append(Encoding(vocabularies[at], cases, otherwise))
    return replace(
        chain.select(inputs),
        output=Storage(is_sparse, is_single, is_irregular=not is_wide),
        steps=(Step.of("encode", encodings, len(inputs), 64),),
        vocabularies=dict(enumerate(vocabularies)),
    )


def describe_imputer(imputer: Any, chain: Chain) -> Chain:
    marker, values = as_key(imputer.missing_values), imputer.statistics_
    is_any_blank = any(marker is blank for blank in blanks()[2:])
    markers = frozenset(blanks() if is_any_blank else [marker])
    if imputer._fit_dtype.kind == "O":
        chain = replace(chain, output=Storage())
    elif imputer.strategy not in ("most_frequent", "constant"):
        chain = chain.apply("convert", 0)
    # It leaves out a column that had no values when it was fitted.
    keeps_all = imputer.keep_empty_features or (imputer.strategy == "constant" and is_before(1, 8))
    kept = np.flatnonzero([keeps_all or not is_nan(value) for value in values])
    values = values[kept].astype(getattr(imputer, "_fill_dtype", values.dtype))

    def branch(columns: Any) -> Chain:
        return chain.then(Chain.identity(chain.inputs, chain.output).select(columns), "")

    fills = [Fill(markers, as_key(value)) for value in values]
    branches = [branch(kept).apply("fill", fills)]
    if imputer.add_indicator:
        branches.append(branch(imputer.indicator_.features_).apply("indicate", Fill(markers, 1.0)))
    return side_by_side(branches, chain.output.is_sparse, is_frame=False)
