"""An .npz whose arrays are named as files would be, and arrays of (rows, models, classes)."""

from typing import Any

import numpy as np

from parimutuel.core.checks import listed
from parimutuel.inputs.blend.affixes import (
    is_bookkeeping,
    is_truth_name,
    pairing_key,
    suggested_role,
    without_affixes,
)
from parimutuel.inputs.blend.layouts import Given
from parimutuel.inputs.blend.predictions import array_order
from parimutuel.inputs.names import find_name
from parimutuel.tables.arrays import as_column
from parimutuel.tables.formats import load_arrays
from parimutuel.tables.header import fold
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source

_MODELS, _CLASSES = {"models", "names", "model_names"}, {"classes", "class_names"}


def split(given: Given) -> dict[str, Source] | None:
    source = given.source
    suffix = source.path.suffix.lower() if source.path else ""
    if isinstance(source.content, np.ndarray) and source.content.ndim == 3:
        return _models(given, given.name, source, source.content, {})
    if suffix == ".npy" and given.is_alone:
        array = load_arrays(source, given.options)
        return _models(given, given.name, source, array, {}) if array.ndim == 3 else None
    if suffix != ".npz":
        return None
    arrays = load_arrays(source, given.options)
    own = {key: it for key, it in arrays.items() if _is_for(given.role, key, list(arrays))}
    keys = [key for key, it in own.items() if it.ndim and _holds_predictions(given, key)]
    if not keys:
        raise source.fault(f"none of the arrays {listed(list(arrays), 12)} holds the predictions")
    found: dict[str, Source] = {}
    for key in keys:
        name = without_affixes(key) if given.is_alone else f"{given.name}_{without_affixes(key)}"
        part = Source(f"{source.name}[{key}]", own[key])
        found |= _models(given, given.name if len(keys) == 1 else name or key, part, own[key], own)
    return found


def _is_for(role: str, key: str, keys: list[str]) -> bool:
    """Beside an array called `oof`, one called `pred` is the test's."""
    twins = [it for it in keys if it != key and pairing_key(it) == pairing_key(key)]
    own = suggested_role(key)
    return own == role if own else role not in map(suggested_role, twins)


def _holds_predictions(given: Given, key: str) -> bool:
    bare, schema = pairing_key(key), given.schema
    is_truth = is_truth_name(bare) and not any(
        word in key.lower() for word in ("pred", "prob", "oof")
    )
    is_named = fold(key) in map(fold, [schema.target, *schema.ignored])
    is_other = bare in {*_MODELS, *_CLASSES} or is_bookkeeping(bare) or _is_id(given, key)
    return not (is_truth or is_named or is_other)


def _is_id(given: Given, key: str) -> bool:
    return pairing_key(key).removesuffix("s") in {"id", pairing_key(given.schema.id) or "id"}


def _models(
    given: Given, name: str, source: Source, array: Any, others: dict[str, Any]
) -> dict[str, Source]:
    """`others` may give the models' names, the rows' ids, and the classes in their order."""

    def listing(keys: set[str], length: int) -> list[str] | None:
        found = [it for key, it in others.items() if fold(key) in keys and it.shape == (length,)]
        return found[0].astype(str).tolist() if found else None

    width = len(given.schema.classes or given.schema.targets) or 1
    names = listing(_MODELS, array.shape[1]) if array.ndim > 1 else None
    parts = {name: (source.name, array)}
    if array.ndim == 3 or (names and array.shape[1] != width):
        names = names or [str(i) for i in range(array.shape[1])]
        parts = {it: (f"{source.name}[:, {i}]", array[:, i]) for i, it in enumerate(names)}
    ids = [it for key, it in others.items() if _is_id(given, key) and it.shape == (len(array),)]
    found = {}
    for model, (title, values) in parts.items():
        table = read_table(Source(title, values), [], given.options)
        columns = {it: table.as_given(it) for it in table.names}
        classes = listing(_CLASSES, len(columns))
        if classes and all(find_name(it, array_order(given.schema)) is not None for it in classes):
            columns = dict(zip(classes, columns.values(), strict=True))
            table.is_numbered = False
        if ids and given.schema.id:
            columns[given.schema.id] = as_column(source, ids[0])
        found[model] = Source(title, table.with_columns(columns))
    return found
