"""Numbers among a table's features that are wild, and so are read as empty cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import plural
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.screen.truths import find_far_values

_MOST_NAMED = 3  # columns


def without_wild_features(
    table: Table, rows: Integers, X: pd.DataFrame, has_far_truth: Mask
) -> pd.DataFrame:
    """`X` holds the table's `rows`. A far feature beside a far truth shows that such are real."""
    far = {name: _find_far(X[name].to_numpy()) for name in X.select_dtypes("number")}
    wild = {name: is_far for name, is_far in far.items() if not (is_far & has_far_truth).any()}
    return _emptied(table, rows, X, wild)


def without_wild_new_features(
    table: Table, X: pd.DataFrame, training: pd.DataFrame
) -> pd.DataFrame:
    """They are judged together with `training`, in which whatever is far has proved real."""
    wild = {}
    for name in X.select_dtypes("number"):
        is_far = _find_far(np.append(training[name], X[name]))
        if not is_far[: len(training)].any():
            wild[name] = is_far[len(training) :]
    return _emptied(table, np.arange(len(table)), X, wild)


def _emptied(table: Table, rows: Integers, X: pd.DataFrame, cells: dict[str, Mask]) -> pd.DataFrame:
    wild = {name: is_wild for name, is_wild in cells.items() if is_wild.any()}
    for name, is_wild in list(wild.items())[:_MOST_NAMED]:
        cell = table.cite(rows[is_wild.argmax()], name)
        text = f"{cell.text} is far from the rest of its column, so it was set aside as empty"
        if n_later := is_wild.sum() - 1:
            text += f", with {plural(n_later, 'later cell')}"
        table.notes.append(
            replace(cell, text=f"{text}.", advice="If it is real, pass {keep_wild}.")
        )
    if len(wild) > _MOST_NAMED:
        table.note(f"in all, {plural(len(wild), 'column')} had cells that were set aside as wild.")
    sound = X.copy() if wild else X
    for name, is_wild in wild.items():
        sound[name] = X[name].mask(is_wild)
    return sound


def _find_far(values: Floats) -> Mask:
    is_far = np.zeros(len(values), bool)
    is_given = ~np.isnan(values)
    if is_given.any():
        is_far[is_given] = find_far_values(Number(), values[is_given])
    return is_far
