"""Replaces a chain's imputers and encoders by what each column ends up holding.

A category, or a missing value, is a constant. So it is taken through all of the steps here, in the
estimator's own arithmetic, and the engine gets only the result.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._chain import Chain, Lookup, side_by_side
from ._core import MISSING
from ._encoders import blanks, category_name
from ._errors import UnsupportedError
from ._fields import Field
from ._steps import RECODINGS, Step, Vocabulary, as_key, select

# Any number, or any category that a column has no case for.
_OTHER = object()
# One column's steps: each operation, operand and size of the result.
_Recipe = list[tuple[str, Any, int]]


class Resolved(NamedTuple):
    chain: Chain
    """With `lookups`, and only the steps that the engine has."""
    fields: dict[int, Field]
    """The features that are categories, or may be missing."""


def resolve(chain: Chain) -> Resolved:
    is_recoded = np.zeros(chain.inputs, dtype=bool)
    for step in chain.steps:
        if step.operation in RECODINGS:
            is_recoded[chain.columns[step.bits > 0]] = True
    columns = np.flatnonzero(is_recoded[chain.columns])
    by_feature: dict[int, dict[int, _Recipe]] = defaultdict(dict)
    for column, recipe in zip(columns.tolist(), _recipes(chain, columns), strict=True):
        by_feature[int(chain.columns[column])][column] = recipe
    if chain.normalises:
        if any(own[0] != "fill" for own in chain.steps if own.operation in RECODINGS):
            raise UnsupportedError(
                "a Normalizer after an encoder or a missing indicator cannot be verified; refit "
                "without the Normalizer"
            )
        # What is filled in would depend on the other columns, so rows must be complete.
        for recipes in by_feature.values():
            _check_markers(recipes)
        by_feature.clear()

    fields, lookups = {}, []
    with np.errstate(all="ignore"):
        for feature, recipes in by_feature.items():
            is_category = any(_vocabulary(recipe) for recipe in recipes.values())
            fields[feature], own = (_category if is_category else _number)(recipes)
            lookups += own
    for feature in chain.vocabularies.keys() - set(chain.columns.tolist()):
        fields[feature] = _unused(chain.vocabularies[feature])
    is_computed = np.ones(len(chain.columns), dtype=bool)
    is_computed[[own.column for own in lookups if own.otherwise is not None]] = False
    steps = _arithmetic(chain.steps, is_computed)
    after = _computed(chain.after)
    return Resolved(replace(chain, steps=steps, after=after, lookups=sorted(lookups)), fields)


def resolve_together(chains: list[Chain]) -> tuple[list[Chain], dict[int, Field]]:
    """Resolves chains that take the same samples, so that a category has one code in all of them."""
    recodes = any(step.operation in RECODINGS for own in chains for step in own.steps)
    if len(chains) == 1 or not recodes or chains[0].normalises:
        found = [resolve(chain) for chain in chains]
        return [own.chain for own in found], found[0].fields
    unprojected = [replace(own, matrix=None, after=()) for own in chains]
    whole, fields = resolve(side_by_side(unprojected, is_sparse=False, is_frame=False))
    parts, start = [], 0
    for own in chains:
        end = start + len(own.columns)
        lookups = [at._replace(column=at.column - start) for at in whole.lookups]
        parts.append(
            replace(
                own,
                steps=select(whole.steps, np.arange(start, end, dtype=np.uint32)),
                after=_computed(own.after),
                lookups=[at for at in lookups if 0 <= at.column < end - start],
            )
        )
        start = end
    return parts, fields


def _computed(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    return tuple(step for step in steps if step.operation != "inherit")


def _recipes(chain: Chain, columns: NDArray[np.intp]) -> list[_Recipe]:
    recipes: list[_Recipe] = [[] for _ in columns]
    for operation, operands, bits in chain.steps:
        parts = zip(recipes, operands[..., columns].T.tolist(), bits[columns].tolist(), strict=True)
        for recipe, operand, size in parts:
            if size and operation != "inherit":
                recipe.append((operation, operand, size))
    return recipes


def _vocabulary(recipe: _Recipe) -> Vocabulary | None:
    """That of the encoder which sees the feature itself, if one does."""
    first = next((own for own in recipe if own[0] not in ("fill", "convert")), None)
    return first[1].vocabulary if first and first[0] == "encode" else None


def _evaluate(recipe: _Recipe, value: Any) -> Any:
    """What a column holds for a cell: NaN if the estimator fails, or `_OTHER` if that depends."""
    is_raw = _vocabulary(recipe) is not None
    for operation, operand, bits in recipe:
        if operation == "fill":
            value = operand.value if value in operand.markers else value
        elif operation == "indicate":
            value = float(value in operand.markers)
        elif operation == "encode":
            known = operand.vocabulary
            if value is not _OTHER and value not in known.names and not known.takes_unknown:
                return math.nan
            value, is_raw = operand.cases.get(value, operand.otherwise), False
        elif value is not _OTHER and not is_raw:
            value = _compute(operation, operand, _number_in(value), bits)
        if bits == 32 and not is_raw and isinstance(value, float):
            value = np.float32(value)
        value = as_key(value)
    return value if value is _OTHER else _number_in(value)


def _number_in(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan


def _compute(operation: str, operand: Any, value: float, bits: int) -> float:
    if operation == "add":
        value += operand
    elif operation == "multiply":
        value *= operand
    elif operation == "divide":
        value /= operand
    elif operation == "clip" and math.isfinite(value):
        value = min(max(value, operand[0]), operand[1])
    elif operation == "curve":
        value = float(operand.compute(np.array([value], dtype=f"float{bits}"))[0])
    return value


def _markers(recipes: dict[int, _Recipe]) -> list[Hashable]:
    """What the imputers that see the feature itself take for a missing value."""
    found: dict[Hashable, None] = {}
    for recipe in recipes.values():
        for operation, operand, _ in recipe:
            if operation in ("fill", "indicate"):
                found |= dict.fromkeys(operand.markers)
            if operation in ("encode", "indicate"):
                break
    return list(found)


def _check_markers(recipes: dict[int, _Recipe]) -> None:
    for marker in set(_markers(recipes)) - set(blanks()):
        raise UnsupportedError(
            f"SimpleImputer with missing_values={marker!r} on numbers cannot be verified, since a "
            "region may hold that number; put NaN in its place in X, and refit with the default"
        )


def _number(recipes: dict[int, _Recipe]) -> tuple[Field, list[Lookup]]:
    _check_markers(recipes)
    filled = {column: _evaluate(recipe, math.nan) for column, recipe in recipes.items()}
    takes_missing, lookups = all(map(math.isfinite, filled.values())), []
    for column, recipe in recipes.items():
        other = _evaluate(recipe, _OTHER)
        if takes_missing or other is not _OTHER:
            cases = [(MISSING, filled[column] if takes_missing else other)]
            lookups.append(Lookup(column, cases, None if other is _OTHER else other))
    return Field(takes_missing), lookups


def _category(recipes: dict[int, _Recipe]) -> tuple[Field, list[Lookup]]:
    found = (_vocabulary(recipe) for recipe in recipes.values())
    vocabularies = {id(own): own for own in found if own}.values()
    names = {value: name for own in vocabularies for value, name in own.names.items()}
    specials = list(dict.fromkeys([*blanks(), *_markers(recipes)]))
    refused = {
        value
        for own in vocabularies
        if not own.takes_unknown
        for value in names.keys() - own.names.keys() - {*specials}
    }
    takes_unknown = all(own.takes_unknown for own in vocabularies)

    # A one-hot column needs only its own category evaluated, so this is linear in their number.
    tables: dict[int, tuple[dict[Hashable, float], float]] = {}
    for column, recipe in recipes.items():
        other = _evaluate(recipe, _OTHER)
        if other is _OTHER or not math.isfinite(other):
            listed, other, takes_unknown = list(names), 0.0, False
        elif _vocabulary(recipe):
            listed = list(next(own[1] for own in recipe if own[0] == "encode").cases)
        else:
            listed = []
        cases = {value: _evaluate(recipe, value) for value in [*listed, *specials]}
        refused |= {value for value, result in cases.items() if not math.isfinite(result)}
        tables[column] = cases, other

    def results(value: Hashable) -> list[float]:
        return [cases.get(value, other) for cases, other in tables.values()]

    # The kind of empty cell that it was fitted on is the missing value.
    accepted = [blank for blank in blanks() if blank not in refused]
    first = next((blank for blank in accepted if blank in names), next(iter(accepted), _OTHER))
    alike = [own for own in accepted if own is not first and results(own) == results(first)]
    own = Field(bool(accepted), takes_unknown=takes_unknown, refused=refused)
    own.blanks = [first, *alike] if accepted else []
    skipped = refused | {*specials}
    for value, name in names.items():
        if value not in skipped:
            own.add(value, name)
    own.known, skipped = len(own.categories), refused | {*own.blanks}
    for value in specials:
        if value not in skipped and not (takes_unknown and results(value) == results(_OTHER)):
            own.add(value, category_name(value))
    if not own.categories:
        # The engine tells a category from a number by this.
        own.add(_OTHER, "other")

    codes = {value: float(code) for code, value in enumerate(own.categories)}
    codes |= dict.fromkeys(own.blanks[:1], MISSING)
    lookups = []
    for column, (cases, other) in tables.items():
        pairs = [(codes[value], result) for value, result in cases.items() if value in codes]
        lookups.append(Lookup(column, sorted(pair for pair in pairs if pair[1] != other), other))
    return own, lookups


def _unused(vocabulary: Vocabulary) -> Field:
    own = Field(takes_missing=True, takes_unknown=True, blanks=blanks())
    for value, name in vocabulary.names.items():
        if value not in {*own.blanks}:
            own.add(value, name)
    own.known = len(own.categories)
    return own


def _arithmetic(steps: tuple[Step, ...], is_computed: NDArray[np.bool_]) -> tuple[Step, ...]:
    """The steps that act on the columns which are not constants.

    The engine rounds every column to float32 or none, which leaves alone one that is float32 already.
    """
    kept, holds_singles = [], np.zeros(len(is_computed), dtype=bool)
    for step in steps:
        bits = np.where(is_computed, step.bits, 0).astype(np.int8)
        step = step._replace(bits=bits)
        if step.operation in (*RECODINGS, "inherit") or not bits.any():
            continue
        if step.operation == "convert" and not step.is_single:
            continue
        holds_singles = np.where(bits > 0, bits == 32, holds_singles)
        if step.is_single and not holds_singles[is_computed].all():
            raise UnsupportedError(
                "predict(X) computes in float32 for only some columns, which cannot be verified; "
                "use float64 for X's numbers and for each encoder's dtype"
            )
        if step.operation == "curve":
            step = step._replace(operands=np.where(bits > 0, step.operands, None))  # type: ignore[call-overload]
        kept.append(step)
    return tuple(kept)
