"""One model's table as competitors leave it: with spare columns, and as logits or labels.

It is turned into what `read_predictions` takes. That too depends on the table and the schema alone.
"""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from parimutuel.core.arrays import Floats, Integers, softmax
from parimutuel.core.checks import listed, plural
from parimutuel.inputs.blend.affixes import is_bookkeeping, is_truth_name, pairing_key
from parimutuel.inputs.blend.predictions import (
    Predictions,
    Schema,
    array_order,
    choose_columns,
    is_old_index,
    read_predictions,
)
from parimutuel.inputs.labels import without_prefix
from parimutuel.inputs.names import Names, find_name, name_key
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table

# A predicted grade is spread over its neighbours by this many steps; the market then rescales it.
_GRADE_SPREAD = 0.8
_WILD = 1e6
_INFINITIES = [
    sign + word for sign in ("", "+", "-") for word in ("inf", "Inf", "INF", "Infinity", "∞")
]


class Reading(NamedTuple):
    """How a model's table was read, and so how its next one will be."""

    column: str | None = None  # If it had only one.
    form: str | None = None  # numbers, probabilities, logits, scores, labels or grades


def read_model(table: Table, schema: Schema, usual: Reading) -> tuple[Predictions, Reading]:
    table, kept = _named(table, schema)
    if schema.variables:
        return _read_label_sets(table, schema, kept), Reading(None, "probabilities")
    if schema.targets:
        return _read_targets(table, schema, kept), Reading(None, "numbers")
    spare = [
        name for name in table.names if name not in kept and name != table.match(schema.target)
    ]
    schema = replace(schema, ignored=[*schema.ignored, *spare])
    if schema.classes is None:
        (column,) = choose_columns(table, schema, usual.column)
        return Predictions(_tame(table, column), None, [column]), Reading(column, "numbers")

    labels = [name for name in kept if holds_labels(table, name, schema)]
    remarks = table.remarks(
        [it for it in kept if it not in labels and it != table.match(schema.target)]
    )
    kept, schema = (
        [it for it in kept if it not in remarks],
        replace(schema, ignored=[*schema.ignored, *remarks]),
    )
    lone, is_event = (
        _lone(table, schema, kept, labels),
        len((schema.classes or [])[: schema.n_known]) == 2,
    )
    if lone and schema.grades is not None and not is_event:
        return _read_grades(table, schema, lone, lone in labels), Reading(lone, "grades")
    if lone in labels and not (is_event and _are_zero_and_one(table, lone)):
        return _read_labels(table, schema, lone), Reading(lone, "labels")
    beside = [it for it in labels if not _is_class(it, kept, schema)]
    if set(kept) - set(beside):  # The likeliest label, beside the probabilities.
        schema = replace(schema, ignored=[*schema.ignored, *beside])
    return _read_chances(table, schema, usual)


def _lone(table: Table, schema: Schema, kept: list[str], labels: list[str]) -> str | None:
    """The only candidate, if any other is the target's: the truth, or left empty for it."""
    namesake = table.match(schema.target)
    has_namesake = len(kept) == 2 and namesake in kept
    if (
        namesake
        and has_namesake
        and (namesake in labels or is_missing(table.cells(namesake)).all())
    ):
        kept = [it for it in kept if it != namesake]
    return kept[0] if len(kept) == 1 else None


def _read_chances(table: Table, schema: Schema, usual: Reading) -> tuple[Predictions, Reading]:
    columns = choose_columns(table, schema, usual.column)
    values = np.array([table.numbers(name) for name in columns]).T
    lone = columns[0] if len(columns) == 1 else None
    form = usual.form if usual.form in {"probabilities", "logits", "scores"} else _form(values)
    if form == "logits":
        values = expit(values) if lone else softmax(values)
    elif form == "scores" and lone:
        values = np.clip(values, 0, 1)
    numbers = {name: pa.chunked_array([it]) for name, it in zip(columns, values.T, strict=True)}
    return read_predictions(table.with_columns(numbers), schema, lone), Reading(lone, form)


def candidates(table: Table, schema: Schema) -> list[str]:
    """The columns that may be predictions. Folds and truths are, only if nothing else is."""
    taken = set(map(fold, [schema.id, *schema.ignored]))
    names = [it for it in table.names if fold(it) not in taken and not is_old_index(table, it)]
    outcomes = [*(schema.classes or []), *schema.targets]
    for is_spare in (
        is_bookkeeping,
        lambda it: is_truth_name(it) and fold(it) != fold(schema.target),
    ):
        rest = [it for it in names if not is_spare(it) or find_name(it, outcomes) is not None]
        names = rest or names
    return names


def holds_labels(table: Table, name: str, schema: Schema) -> bool:
    if not schema.classes:
        return False
    keys = set(map(name_key, schema.classes))
    for most in (100, None):  # The first cells usually settle it.
        cells = table.cells(name, most).unique()
        spellings = cells.to_pylist() if len(cells) <= 2 * len(keys) + 20 else None
        if spellings is None:
            return False
        is_label = np.array([name_key(it) in keys for it in spellings])
        if not (is_label | is_missing(cells)).all():
            return False
    return bool(is_label.any())


def _named(table: Table, schema: Schema) -> tuple[Table, list[str]]:
    """With numbered columns named after the classes or targets; and the candidates."""
    kept, order = candidates(table, schema), array_order(schema)
    numbered = _numbered(kept)
    numbers = [str(k) for k in range(len(numbered))]
    if len(numbered) < 2 or all(find_name(it, numbers) is not None for it in order):
        return table, kept
    if len(numbered) != len(order):
        if table.is_numbered:
            text = f"the array has {len(kept)} columns, but should have one for each of"
            raise table.fault(f"{text} {listed(order)}")
        return table, kept
    if all(find_name(it, kept) is not None for it in order):  # They are called so.
        return table, kept
    table.note(f"took the numbered columns for {listed(order)}, in that order.")
    others = {name: name for name in table.names if name not in numbered}
    renamed = table.select(others | dict(zip(order, numbered, strict=True)))
    return renamed, [*(it for it in kept if it not in numbered), *order]


def _numbered(columns: list[str]) -> list[str]:
    """The likes of `pred_0`, `pred_1`, ..., in order, if there is one such run."""
    prefixes = [it[:-1] for it in columns if re.fullmatch(r"(.*\D)?0", it)]
    if len(prefixes) != 1:
        return []
    return list(takewhile(columns.__contains__, (f"{prefixes[0]}{k}" for k in count())))


def _is_class(name: str, columns: list[str], schema: Schema) -> bool:
    """A class's column may hold nothing but 0 and 1."""
    ending = name.replace(".", "_").rpartition("_")[2]
    bare = without_prefix(columns, schema.classes or [])[columns.index(name)]
    return any(find_name(it, schema.classes or []) is not None for it in (name, bare, ending))


def _are_zero_and_one(table: Table, name: str) -> bool:
    """If so they are probabilities, of whichever class the column is for."""
    cells = table.cells(name).unique()
    return all(
        it.strip("0.") in {"", "1"} and it != "-1"
        for it in cells.filter(~is_missing(cells)).to_pylist()
    )


def _form(values: Floats) -> str:
    """A few wild cells, or one wild column, are a fault in probabilities, and not another form."""
    if (is_partial := np.isnan(values).any(axis=1)).any():
        values = values[~is_partial]
    outside = (values < 0) | (values > 1)
    if not outside.any():
        return "probabilities"
    if values.shape[1] > 1:
        is_logits = outside.any(axis=0).all() and outside.any(axis=1).mean() > 0.5
        return "logits" if is_logits and values.min() < 0 else "probabilities"
    if values.min() >= -0.75 and values.max() <= 1.75:
        return "scores" if len(np.unique(values[outside])) > 2 else "probabilities"
    is_spread = len(np.unique(values[values < 0])) > 2 and outside.mean() > 0.25
    return "logits" if is_spread else "probabilities"


def _positions(table: Table, column: str, classes: list[str]) -> Integers:
    found = Names(table, column)
    places = [find_name(name, classes) for name in found.names]
    return np.array([-1 if k is None else k for k in places])[found.positions]


def _read_labels(table: Table, schema: Schema, column: str) -> Predictions:
    classes = schema.classes or []
    chosen = _positions(table, column, classes)[:, None]
    return Predictions(
        np.where(chosen < 0, np.nan, chosen == np.arange(len(classes))), classes, [column]
    )


def _read_grades(table: Table, schema: Schema, column: str, has_labels: bool) -> Predictions:
    """A number on the scale of the classes, or of their ranks if they are words."""
    classes, ranks = schema.classes or [], np.array(schema.grades, float)
    keys = [name_key(it) for it in classes]
    scale = ranks if any(isinstance(it, str) for it in keys) else np.array(keys, float)
    if has_labels:
        values = np.append(scale, np.nan)[_positions(table, column, classes)]
    else:
        values = _tame(table, column)
    steps = (values[:, None] - scale) / np.median(np.diff(np.sort(scale))) / _GRADE_SPREAD
    return Predictions(softmax(-(np.clip(steps, -1e6, 1e6) ** 2) / 2), classes, [column])


def _columns_for(target: str, kept: list[str]) -> list[str]:
    """Beside `height_pred`, `height` is the truth."""
    alike = [it for it in kept if pairing_key(it) == pairing_key(target)]
    return [it for it in alike if fold(it) != fold(target)] or alike


def _read_label_sets(table: Table, schema: Schema, kept: list[str]) -> Predictions:
    """A model abstains on a label that it has no column for."""
    values, columns = np.full((len(table), len(schema.targets)), np.nan), []
    bare = dict(zip(without_prefix(kept, schema.targets), kept, strict=True))
    by_key = defaultdict(list)
    for name in kept:
        by_key[pairing_key(name)].append(name)
    for j, label in enumerate(schema.targets):
        alike = _columns_for(label, by_key[pairing_key(label)])
        if len(alike) > 1:
            raise table.fault(f"the columns {listed(alike)} are all for {label!r}", column=alike[1])
        if name := next(iter(alike), bare.get(label, "")):
            values[:, j] = table.numbers(name)
            table.refuse((values[:, j] < 0) | (values[:, j] > 1), name, "is not a probability")
            columns.append(name)
    if not columns:
        raise table.fault(f"the table has no column for any of {listed(schema.targets)}")
    if absent := [
        it for it, own in zip(schema.targets, values.T, strict=True) if np.isnan(own).all()
    ]:
        table.note(f"no prediction for {listed(absent)}, on which that model abstains.")
    if spare := [it for it in kept if it not in columns and it not in schema.targets]:
        table.note(f"left out {listed(spare)}, which the truth has no label for.")
    return Predictions(values, None, columns)


def _read_targets(table: Table, schema: Schema, kept: list[str]) -> Predictions:
    columns = []
    for target in schema.targets:
        alike = _columns_for(target, kept)
        if len(alike) != 1:
            text = f"there must be one column for the target {target!r}, among {listed(kept)}"
            raise table.fault(text, column=target)
        columns += alike
    values = np.column_stack([_tame(table, name) for name in columns])
    gaps = np.isnan(values)
    if (partly := gaps.any(axis=1) & ~gaps.all(axis=1)).any():
        text = f"left out {plural(partly.sum(), 'row')} with only some of the targets."
        table.note(text, partly.argmax())
    values[partly] = np.nan
    return Predictions(values, None, columns)


def _tame(table: Table, column: str) -> Floats:
    """An infinite or absurd prediction costs its own row: the model abstains there."""
    values = _finite(table, column)
    known = values[~np.isnan(values)]
    if len(known) < 10:
        return values
    low, high = np.quantile(known, 0.02, method="higher"), np.quantile(known, 0.98, method="lower")
    # Rare events may have predictions near 0 on most rows, so a wild one must also be huge.
    margin = _WILD * max(abs(low), abs(high), 1000)
    if (is_wild := (values < low - margin) | (values > high + margin)).any():
        text = f"left out {plural(is_wild.sum(), 'value')} a million times the size of the rest."
        table.note(text, is_wild.argmax(), column=column)
    return np.where(is_wild, np.nan, values)


def _finite(table: Table, column: str) -> Floats:
    cells: Any = table.typed(column)
    if pa.types.is_floating(cells.type):
        is_infinite = pc.is_inf(pc.cast(cells, pa.float64()))
    elif pa.types.is_string(cells.type):
        is_infinite = pc.is_in(cells, pa.array(_INFINITIES))
    else:
        return table.numbers(column)
    if n_infinite := pc.sum(is_infinite).as_py():
        first = pc.index(is_infinite, True).as_py()
        table.note(f"left out {plural(n_infinite, 'infinite value')}.", first, column=column)
        table = table.with_columns({column: pc.if_else(is_infinite, None, cells)})
    return table.numbers(column)
