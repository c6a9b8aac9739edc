"""One model's table with a column for each seed or fold, or its array with an axis for them."""

import re

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.averages import mean_of_given
from parimutuel.tables.formats import load_arrays
from parimutuel.tables.labels import UNNAMED_COLUMN
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.reading.affixes import without_affixes
from parimutuel.targets.reading.columns import candidates, finite_numbers
from parimutuel.targets.reading.schema import Schema

_NUMBERED = re.compile(r"(.*?)\d+")
_SAYS_REPEAT = re.compile(r"(?i)seed|fold|rep|run|split")
_LEAST_CORRELATION = 0.3  # Of each seed with the others. Features or classes seldom reach it.
_ROUNDING = 0.01  # Of a sum of probabilities.
_MOST_REPEATS = 50  # An array with more columns than this, and fewer rows, lies on its side.


def merged(values: Floats) -> Floats:
    """Along the second axis: each row's own fold, or else the mean."""
    if not _are_folds(values):
        return mean_of_given(values)
    return np.where(np.isnan(values).all(axis=1), np.nan, np.nansum(values, axis=1))


def with_rows_first(source: Source, schema: Schema, options: ReadOptions) -> Source:
    """An array as rows and columns, whichever way it lies, and whatever axis its seeds have."""
    array = source.content
    if source.path and source.path.suffix.lower() == ".npy":
        array = load_arrays(source, options)
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "fiu":
        return source
    n_outcomes = len(schema.target.outcomes) or 1
    if array.ndim == 2:
        n_rows, n_columns = array.shape
        is_on_its_side = n_rows <= _MOST_REPEATS < n_columns != n_outcomes
        return Source(source.name, array.T) if is_on_its_side else source
    if array.ndim != 3 or n_outcomes not in array.shape:
        return source
    axes = [axis for axis in (2, 1, 0) if array.shape[axis] == n_outcomes]
    readings = [_as_rows_seeds_outcomes(array, axis) for axis in axes]
    if len(readings) > 1 and isinstance(schema.target, Classes):
        readings.sort(key=_likeness_to_classes, reverse=True)
    return Source(source.name, merged(readings[0]))


def _as_rows_seeds_outcomes(array: Floats, of_outcomes: int) -> Floats:
    """The longer of the other two axes is that of the rows."""
    array = np.moveaxis(array.astype(float), of_outcomes, 2)
    return array if len(array) >= array.shape[1] else array.swapaxes(0, 1)


def _likeness_to_classes(array: Floats) -> tuple[bool, float]:
    """For as many seeds as classes. Classes sum to 1, and differ more than seeds do."""
    values = merged(array)
    whole = values[np.isfinite(values).all(axis=1)]
    if not len(whole):
        return False, 0.0
    return _are_folds(array) or _sum_to_one(whole), float(np.median(np.ptp(whole, axis=1)))


def _sum_to_one(values: Floats) -> bool:
    return bool(np.median(np.abs(values.sum(axis=1) - 1)) < _ROUNDING)


def merge_repeated_columns(table: Table, schema: Schema) -> Table:
    """The table with one column in place of those; or as it is, if it has none."""
    columns, values = _repeats(table, schema)
    if not columns:
        return table
    taken = f"took its {len(columns)} columns for"
    if _are_folds(values):
        table.note(f"{taken} folds, each of which predicts its own rows.")
    elif _agree(values):
        table.note(f"{taken} seeds or folds, and averaged them.")
    else:
        text = f"its {len(columns)} columns disagree too much to be one model's seeds or folds"
        raise table.fault(text, advice="leave the file or a column out with {ignore}")
    others = table.select({name: name for name in table.names if name not in columns})
    name = UNNAMED_COLUMN if table.is_numbered else "prediction"
    return others.with_column(name, pa.array(merged(values)))


def has_column_for_each_fold(table: Table, schema: Schema) -> bool:
    columns, values = _repeats(table, schema)
    return bool(columns) and _are_folds(values)


def _repeats(table: Table, schema: Schema) -> tuple[list[str], Floats]:
    """The columns that may each be a whole prediction by the same model, and their values."""
    target = schema.target
    is_binary = isinstance(target, Classes) and target.is_binary
    columns = _numbered_alike(table, schema) if is_binary or not target.shape else []
    if not columns or any(map(table.is_mostly_words, columns)):
        return [], np.empty((0, 0))
    values = np.column_stack([finite_numbers(table, name) for name in columns])
    if is_binary and not _SAYS_REPEAT.search(columns[0]) and _may_be_classes(values):
        return [], values
    return columns, values


def _numbered_alike(table: Table, schema: Schema) -> list[str]:
    """The candidates, if they are such as `seed1` and `seed42`. `model1` and `model2` are not."""
    columns = [name for name in candidates(table, schema) if name != table.match(schema.truth)]
    stems = {found[1] if (found := _NUMBERED.fullmatch(name)) else None for name in columns}
    stem = stems.pop() if len(stems) == 1 else None
    if len(columns) < 2 or stem is None:
        return []
    return columns if _SAYS_REPEAT.search(stem) or not without_affixes(stem) else []


def _are_folds(values: Floats) -> bool:
    """Whether each row is predicted by one, and left empty or at zero by the others."""
    is_given = np.nan_to_num(values) != 0
    are_labels = values.ndim == 2 and (values[is_given] == 1).all()
    is_own: Mask = is_given.reshape(*values.shape[:2], -1).any(axis=2)
    return bool((is_own.sum(axis=1) <= 1).all() and is_own.any(axis=0).all() and not are_labels)


def _may_be_classes(values: Floats) -> bool:
    """Probabilities that sum to 1, two logits, or two columns that do not rise together."""
    whole = values[~np.isnan(values).any(axis=1)]
    if not len(whole) or _are_folds(values):
        return False
    are_two = values.shape[1] == 2
    if are_two and (((whole < 0) | (whole > 1)).any() or not _agree(whole)):
        return True
    return _sum_to_one(whole)


def _agree(values: Floats) -> bool:
    """By ranks, so that a wild cell does not hide it. A constant agrees only with constants."""
    whole = values[~np.isnan(values).any(axis=1)]
    if len(whole) < 3:
        return True
    is_constant = np.ptp(whole, axis=0) == 0
    if is_constant.any():
        return bool(is_constant.all())
    ranks = whole.argsort(axis=0).argsort(axis=0) - (len(whole) - 1) / 2
    others = ranks.sum(axis=1, keepdims=True) - ranks
    sizes = np.linalg.norm(ranks, axis=0) * np.linalg.norm(others, axis=0)
    return bool(((ranks * others).sum(axis=0) > _LEAST_CORRELATION * sizes).all())
