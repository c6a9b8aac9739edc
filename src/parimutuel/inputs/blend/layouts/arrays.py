"""An .npz whose arrays are named as files would be, and arrays of (rows, models, classes)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.checks import listed
from parimutuel.inputs.blend.layouts import Given
from parimutuel.tables.arrays import as_column
from parimutuel.tables.formats import load_arrays
from parimutuel.tables.header import fold
from parimutuel.tables.names import find_name
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.targets.reading.affixes import (
    is_bookkeeping,
    is_truth_name,
    pairing_key,
    suggested_role,
    without_affixes,
)

# What an archive may call the arrays that name its models, and its classes.
_MODELS = {"models", "names", "model_names"}
_CLASSES = {"classes", "class_names"}
_WORDS_FOR_PREDICTIONS = ("pred", "prob", "oof")

_Archive = dict[str, NDArray[Any]]


def split(given: Given) -> dict[str, Source] | None:
    source = given.source
    suffix = source.path.suffix.lower() if source.path else ""
    if suffix == ".npz":
        return _split_archive(given)
    array = source.content
    if suffix == ".npy" and given.is_alone:
        array = load_arrays(source, given.options)
    if isinstance(array, np.ndarray) and array.ndim == 3:
        return _split_array(given, given.name, source, array, {})
    return None


def _split_archive(given: Given) -> dict[str, Source]:
    source = given.source
    arrays = load_arrays(source, given.options)
    own = {key: array for key, array in arrays.items() if _is_for(given.role, key, list(arrays))}
    keys = [key for key, array in own.items() if array.ndim and _holds_predictions(given, key)]
    if not keys:
        raise source.fault(f"none of the arrays {listed(list(arrays), 12)} holds the predictions")

    found: dict[str, Source] = {}
    for key in keys:
        if len(keys) == 1:
            name = given.name
        elif given.is_alone:
            name = without_affixes(key) or key
        else:
            name = f"{given.name}_{without_affixes(key)}"
        part = Source(f"{source.name}[{key}]", own[key])
        found |= _split_array(given, name, part, own[key], own)
    return found


def _is_for(role: str, key: str, keys: list[str]) -> bool:
    """Beside an array called `oof`, one called `pred` is the test's."""
    own_role = suggested_role(key)
    if own_role:
        return own_role == role
    twins = [other for other in keys if other != key and pairing_key(other) == pairing_key(key)]
    return role not in map(suggested_role, twins)


def _holds_predictions(given: Given, key: str) -> bool:
    bare = pairing_key(key)
    says_so = any(word in key.lower() for word in _WORDS_FOR_PREDICTIONS)
    is_truth = is_truth_name(bare) and not says_so
    is_named_by_user = fold(key) in map(fold, [given.schema.truth, *given.schema.ignored])
    describes_others = bare in _MODELS | _CLASSES or is_bookkeeping(bare) or _is_id(given, key)
    return not (is_truth or is_named_by_user or describes_others)


def _is_id(given: Given, key: str) -> bool:
    singular = pairing_key(key).removesuffix("s")
    return singular in {"id", pairing_key(given.schema.id) or "id"}


def _split_array(
    given: Given, name: str, source: Source, array: NDArray[Any], archive: _Archive
) -> dict[str, Source]:
    """`archive` may give the models' names, the rows' ids, and the classes in their order."""
    n_outcomes = len(given.schema.target.outcomes) or 1
    models = _find_names(archive, _MODELS, array.shape[1]) if array.ndim > 1 else None
    has_axis_of_models = array.ndim == 3 or (models and array.shape[1] != n_outcomes)
    parts = {name: Source(source.name, array)}
    if has_axis_of_models:
        models = models or [str(i) for i in range(array.shape[1])]
        parts = {
            model: Source(f"{source.name}[:, {i}]", array[:, i]) for i, model in enumerate(models)
        }

    ids = [
        values
        for key, values in archive.items()
        if _is_id(given, key) and values.shape == (len(array),)
    ]
    found = {}
    for model, part in parts.items():
        table = _read_part(given, part, archive)
        if ids and given.schema.id:
            columns = {column: table.typed(column) for column in table.names}
            table = table.with_columns(columns | {given.schema.id: as_column(source, ids[0])})
        found[model] = Source(part.name, table)
    return found


def _read_part(given: Given, part: Source, archive: _Archive) -> Table:
    """One model's array, with its columns named after the classes if the archive lists those."""
    table = read_table(part, [], given.options)
    classes = _find_names(archive, _CLASSES, len(table.names))
    outcomes = given.schema.target.array_order
    if classes and all(find_name(label, outcomes) is not None for label in classes):
        table.is_numbered = False
        return table.select(dict(zip(classes, table.names, strict=True)))
    return table


def _find_names(archive: _Archive, keys: set[str], length: int) -> list[str] | None:
    """The first array of this length that has one of these keys."""
    for key, array in archive.items():
        if fold(key) in keys and array.shape == (length,):
            return array.astype(str).tolist()
    return None
