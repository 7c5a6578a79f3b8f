"""The options that name a table's columns: `vary`, `integers`, `id_column` and `group_by`."""

import math
import numbers
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from . import _core
from ._encoders import blanks, category_name
from ._fields import Field
from ._model import EstimatorModel
from ._region import Region
from ._samples import Samples, is_number
from ._steps import as_key
from ._table import cells_of

TextColumn = tuple[str, list[str]]


def with_columns(
    region: Region, X: Any, samples: Samples, model: EstimatorModel, vary: Any, integers: Any
) -> Region:
    """The region in the table's own terms, if X is a table or an option treats it as one."""
    if not model.fields and vary is None and integers is None:
        return region
    labels = samples.names or list(range(model.features))
    names = [str(label) for label in labels]
    features = {label: feature for feature, label in enumerate(labels)}
    if len({name.strip() for name in names}) == len(names):
        # As on the command line, a heading has no spaces around it.
        names = [name.strip() for name in names]
    folded: dict[str, int | None] = {}
    for position, name in enumerate(names):
        # A name that fits several columns only loosely names none.
        key = name.strip().casefold()
        folded[key] = None if key in folded else position

    def feature_of(column: Any, option: str) -> int:
        if column not in features and isinstance(column, numbers.Integral):
            columns = samples.columns or labels
            column = columns[int(column)] if int(column) in range(len(columns)) else column
        feature = features.get(column, folded.get(str(column).strip().casefold()))
        if feature is None:
            known = ", ".join(map(repr, labels[:12])) + (", …" if len(labels) > 12 else "")
            raise ValueError(f"{option} names {column!r}, which is not a feature. They are {known}")
        return feature

    integers = integers.split(",") if isinstance(integers, str) else integers
    whole = {feature_of(column, "integers") for column in ([] if integers is None else integers)}
    fields, changes, domain = model.stored_fields(names), None, region.domain
    unused = []
    if vary is not None:
        if not isinstance(vary, str) and not hasattr(vary, "items"):
            raise TypeError("vary must map columns to changes, such as {'age': 2, 'sex': 'any'}")
        changes = []
        types = {} if samples.columns is None else dict(zip(samples.columns, X.dtypes, strict=True))
        for column, given in _core.parse_vary(vary) if isinstance(vary, str) else vary.items():
            feature = feature_of(column, "vary")
            field, kind = model.fields.get(feature, Field()), _kind(types.get(labels[feature]))
            change = _change(column, given, field)
            is_choice = not isinstance(change, str) or change.strip().lower() == "any"
            if kind in ("b", "i") and not field.categories:
                whole.add(feature)
            if kind == "b" and not field.categories:
                change = ["0", "1"] if is_choice and isinstance(change, str) else change
                domain = domain or (np.full(len(names), -np.inf), np.full(len(names), np.inf))
                domain[0][feature] = max(domain[0][feature], 0)
                domain[1][feature] = min(domain[1][feature], 1)
            elif is_choice and not field.categories and not model.used[feature]:
                # Whatever is put in a column that the estimator drops, nothing changes.
                values = [change] if isinstance(change, str) else change
                # The samples hold its numbers, which must not be taken for the codes of categories.
                if not all(is_number(own) and math.isfinite(float(own)) for own in values):
                    fields[feature] = fields[feature]._replace(categories=values, known=len(values))
            changes.append((names[feature], change))
            if not model.used[feature]:
                unused.append(names[feature])
    integers = [names[at] for at in sorted(whole)]
    return region._replace(
        domain=domain, fields=fields, vary=changes, integers=integers, unused=unused
    )


def _kind(dtype: Any) -> str:
    """Whether a data frame's column holds booleans ("b"), integers ("i"), or something else."""
    name = str(dtype).lower().removeprefix("sparse[")
    if name.startswith("bool"):
        return "b"
    return "i" if name.startswith(("int", "uint")) and not name.startswith("interval") else ""


def _change(column: Hashable, given: Any, field: Field) -> str | list[str]:
    """A change as the command line's text, or a list of values by their names."""
    if isinstance(given, str):
        return given
    if isinstance(given, Iterable):
        keys = [as_key(value) for value in given]
        if any(key is blank for key in keys for blank in blanks()):
            raise ValueError(
                f"vary lists a missing value for {column!r}, but no value goes missing"
            )
        if field.categories:
            return [field.categories.get(key, str(key)) for key in keys]
        return [str(int(key) if isinstance(key, bool) else key) for key in keys]
    if isinstance(given, numbers.Real) and not isinstance(given, bool):
        return repr(float(given))
    raise TypeError(
        f"vary has {given!r} for {column!r}, but a change is a number, a share such as '5%', "
        "'any', or a list of values"
    )


def text_column(X: Any, name: Hashable, option: str) -> TextColumn | None:
    """The column of X with this name, or else that level of its index."""
    if name is None:
        return None
    if not isinstance(name, Hashable) or not hasattr(X, "columns"):
        raise TypeError(f"{option} is the name of a column, and needs X to be a data frame")
    if (count := list(X.columns).count(name)) == 1:
        cells = cells_of(X, list(X.columns).index(name))
    elif count == 0 and name in getattr(getattr(X, "index", None), "names", ()):
        cells = np.asarray(X.index.get_level_values(name))
    else:
        raise ValueError(f"{option} names {name!r}, but X has {count} such columns")
    empty = {id(blank) for blank in blanks()}
    values = cells.astype(str).tolist() if cells.dtype.kind in "mM" else cells.tolist()
    return str(name), ["" if id(as_key(cell)) in empty else category_name(cell) for cell in values]


def without_text_columns(X: Any, estimator_features: int, names: list[Hashable]) -> Any:
    """X without its ids and groups, if an estimator that was fitted on no names has no use for them."""
    extra = [name for name in dict.fromkeys(names) if name in list(getattr(X, "columns", ()))]
    surplus = X.shape[1] - estimator_features if extra else 0
    if not 0 < surplus <= len(extra):
        return X
    return X[[name for name in X.columns if name not in extra[:surplus]]]
