"""A table's columns as features for models: numbers, dates or text, and never ids."""

import re
from collections.abc import Collection
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import Note
from parimutuel.inputs.names import Names, name_key
from parimutuel.tables.date_spellings import MONTH
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import MISSING, is_missing, looks_numeric
from parimutuel.tables.table import Table

_ID_NAME = re.compile(r"(?i:(.*[_ .-])?(id|index|key|uuid|row|no|nr))|.*[a-z]I[dD]")
_EPOCH = np.datetime64(0, "D")
_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_DATE = re.compile(
    r"(?i)([a-z]{3,9},? )?"
    rf"(\d{{1,4}}[-/.]\d{{1,2}}[-/.]|{_DAY}[- /]{MONTH}[- /,]+|{MONTH} {_DAY},? )"
    r"\d{1,4}([ T].*)?"
)


def choose_features(
    table: Table, left_out: Collection[str], as_text: Collection[str] = ()
) -> dict[str, str]:
    """The kind of each column that can be a feature: "number", "date" or "text"."""
    skipped = {table.find(name, "ignore") for name in left_out}
    forced = {table.find(name, "text") for name in as_text}
    kinds, ids = {}, []
    for name in sorted(table.names, key=fold):  # So that the order of columns changes nothing.
        if name in skipped:
            continue
        kind = "text" if name in forced else _kind(table, name)
        if name not in forced and _is_id(table, name, kind):
            ids.append(name)
        else:
            kinds[name] = kind
    if ids:
        table.notes.append(Note(f"Left out as ids, since no value repeats: {listed(ids)}."))
    if text := [name for name, kind in kinds.items() if kind == "text"]:
        table.notes.append(Note(f"Read as text: {listed(text)}."))
    if not kinds:
        raise table.fault("the table has no column left to learn from")
    return kinds


def read_features(table: Table, kinds: dict[str, str], training: Any = None) -> Any:
    """A frame of these columns, with dates as days, and categories spelled as in `training`."""
    columns: dict[str, Any] = {}
    for name, kind in kinds.items():
        if kind == "text":
            columns[name] = _categories(table, name, None if training is None else training[name])
        elif kind == "number":
            columns[name] = table.numbers(name)
        else:
            near = None if training is None else _EPOCH + training[name].dropna().to_numpy(int)
            values = table.times(name, near).values
            is_dated = values.dtype.kind == "M"
            columns[name] = (values - _EPOCH) / np.timedelta64(1, "D") if is_dated else values
    return pd.DataFrame(columns)


def _categories(table: Table, name: str, training: Any) -> Any:
    found = Names(table, name)
    found.keep([it for it in found.names if fold(it) not in MISSING])
    found.note_slips()
    categories = [normalize("NFKC", it) for it in found.names]
    if training is not None:
        known = set(training.dropna())
        alike = {name_key(it): it for it in sorted(known)}
        categories = [it if it in known else alike.get(name_key(it), it) for it in categories]
        if new := [k for k, it in enumerate(categories) if it not in known]:
            table.note(
                f"{name!r} has values that training never saw, on "
                f"{plural(np.isin(found.positions, new).sum(), 'row')}: "
                f"{listed([categories[k] for k in new], 3)}."
            )
    return np.array([*categories, None], object)[found.positions]


def _kind(table: Table, name: str) -> str:
    cells = table.cells(name)
    present = ~is_missing(cells)
    words = present & ~looks_numeric(cells)
    if not words.any():
        return "number"
    spellings = set(table.text(name)[words])
    share = words.sum() / present.sum()
    if share > 0.5 and np.mean([bool(_DATE.fullmatch(text)) for text in spellings]) > 0.9:
        return "date"
    if share > 0.5 or (share > 0.2 and len(spellings) >= 5):
        return "text"
    advice = "correct it, or name the column with {text}"
    table.refuse(words, name, "is not a number, as most of the column is", advice)
    return "number"


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def _is_id(table: Table, name: str, kind: str) -> bool:
    if len(table) < 10 or kind == "date" or len(table.cells(name).unique()) < len(table):
        return False
    if kind == "text" or table.is_counter(name):
        return True
    values = table.numbers(name)
    # Whole numbers that rise in small steps are a counter from which rows were removed.
    steps = np.diff(values)
    counts_up = (values == np.round(values)).all() and (steps > 0).all() and np.median(steps) <= 2
    return bool(counts_up or is_id_name(name))
