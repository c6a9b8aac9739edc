"""A table's columns as features for models: numbers, dates or text, and never ids."""

import re
from collections.abc import Collection
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import Note
from parimutuel.tables.date_spellings import MONTH
from parimutuel.tables.header import fold
from parimutuel.tables.names import Names, name_key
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

# A column is text if this share of its cells are words; or the lesser share, in many spellings.
_MOSTLY = 0.5
_OFTEN = 0.2
_MANY_SPELLINGS = 5
_SHARE_OF_DATES = 0.9  # Of the different words, for a column of dates.
_LEAST_ROWS_FOR_ID = 10
_MOST_STEP_OF_COUNTER = 2


def choose_features(
    table: Table, left_out: Collection[str], as_text: Collection[str] = ()
) -> dict[str, str]:
    """The kind of each column that can be a feature: "number", "date" or "text"."""
    skipped = {table.find(name, "ignore") for name in left_out}
    forced = {table.find(name, "text") for name in as_text}
    kinds = {}
    ids = []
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
    text_columns = [name for name, kind in kinds.items() if kind == "text"]
    if text_columns:
        table.notes.append(Note(f"Read as text: {listed(text_columns)}."))
    if not kinds:
        raise table.fault("the table has no column left to learn from")
    return kinds


def read_features(
    table: Table, kinds: dict[str, str], training: pd.DataFrame | None = None
) -> pd.DataFrame:
    """A frame of these columns, with dates as days, and categories spelled as in `training`."""
    columns: dict[str, NDArray[Any]] = {}
    for name, kind in kinds.items():
        in_training = None if training is None else training[name]
        if kind == "text":
            columns[name] = _read_categories(table, name, in_training)
        elif kind == "number":
            columns[name] = table.numbers(name)
        else:
            columns[name] = _read_days(table, name, in_training)
    return pd.DataFrame(columns)


def _read_days(table: Table, name: str, training: pd.Series | None) -> Floats:
    """Days since 1970. The dates in training settle what these cells leave open."""
    near = None if training is None else _EPOCH + training.dropna().to_numpy(int)
    values = table.times(name, near).values
    are_dates = values.dtype.kind == "M"
    return (values - _EPOCH) / np.timedelta64(1, "D") if are_dates else values


def _read_categories(table: Table, name: str, training: pd.Series | None) -> NDArray[np.object_]:
    found = Names(table, name)
    found.keep([category for category in found.names if fold(category) not in MISSING])
    found.note_slips()
    categories = [normalize("NFKC", category) for category in found.names]
    if training is not None:
        known = set(training.dropna())
        categories = _spelled_as(known, categories)
        unseen = [k for k, category in enumerate(categories) if category not in known]
        if unseen:
            table.note(
                f"{name!r} has values that training never saw, on "
                f"{plural(np.isin(found.positions, unseen).sum(), 'row')}: "
                f"{listed([categories[k] for k in unseen], 3)}."
            )
    return np.array([*categories, None], object)[found.positions]  # A gap's position is -1.


def _spelled_as(known: set[str], categories: list[str]) -> list[str]:
    spellings = {name_key(category): category for category in sorted(known)}
    return [
        category if category in known else spellings.get(name_key(category), category)
        for category in categories
    ]


def _kind(table: Table, name: str) -> str:
    cells = table.cells(name)
    is_present = ~is_missing(cells)
    is_word = is_present & ~looks_numeric(cells)
    if not is_word.any():
        return "number"

    spellings = set(table.text(name)[is_word])
    share_of_words = is_word.sum() / is_present.sum()
    if share_of_words > _MOSTLY:
        share_of_dates = np.mean([bool(_DATE.fullmatch(text)) for text in spellings])
        return "date" if share_of_dates > _SHARE_OF_DATES else "text"
    if share_of_words > _OFTEN and len(spellings) >= _MANY_SPELLINGS:
        return "text"
    advice = "correct it, or name the column with {text}"
    table.refuse(is_word, name, "is not a number, as most of the column is", advice)
    return "number"


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def _is_id(table: Table, name: str, kind: str) -> bool:
    if len(table) < _LEAST_ROWS_FOR_ID or kind == "date":
        return False
    has_repeats = len(table.cells(name).unique()) < len(table)
    if has_repeats:
        return False
    if kind == "text" or table.is_counter(name):
        return True
    return _is_counter_with_gaps(table.numbers(name)) or is_id_name(name)


def _is_counter_with_gaps(values: Floats) -> bool:
    """Whole numbers that rise in small steps are a counter from which rows were removed."""
    steps = np.diff(values)
    are_whole = (values == np.round(values)).all()
    return bool(are_whole and (steps > 0).all() and np.median(steps) <= _MOST_STEP_OF_COUNTER)
