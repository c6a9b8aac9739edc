"""Numbers among a table's features that are wild, and so are read as empty cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import plural
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.screen.truths import find_wild_truths

_MOST_NAMED = 3  # columns


def without_wild_features(
    table: Table, rows: Integers, X: pd.DataFrame, training: pd.DataFrame | None = None
) -> pd.DataFrame:
    """`X` holds the table's `rows`. New rows are judged together with those of `training`."""
    wild = {}
    for name in X.select_dtypes("number"):
        earlier = np.empty(0) if training is None else training[name].to_numpy()
        is_wild = _find_wild(np.append(earlier, X[name]))[len(earlier) :]
        if is_wild.any():
            wild[name] = is_wild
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


def _find_wild(values: Floats) -> Mask:
    is_wild = np.zeros(len(values), bool)
    is_given = ~np.isnan(values)
    if is_given.any():
        is_wild[is_given] = find_wild_truths(Number(), values[is_given])
    return is_wild
