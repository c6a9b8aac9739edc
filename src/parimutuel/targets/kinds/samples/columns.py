"""A prediction of samples: a number for its group, and then the samples.

One model's rows that have the same group are joined: each column of theirs is one trajectory. A
model that has fewer samples than there are columns leaves the last ones empty.
"""

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed
from parimutuel.tables.table import Table

GROUP = "sample_group"
_LARGEST_GROUP = 10**9


def column_names(n_samples: int) -> list[str]:
    return [GROUP, *(f"sample_{number}" for number in range(1, n_samples + 1))]


def groups_of(predictions: Floats) -> Floats:
    return predictions[..., 0]


def samples_of(predictions: Floats) -> Floats:
    return predictions[..., 1:]


def count_samples(predictions: Floats) -> Integers:
    return (~np.isnan(samples_of(predictions))).sum(axis=-1)


def read_columns(table: Table, offered: list[str], names: list[str]) -> tuple[Floats, list[str]]:
    """An entrant's predictions, and the column that each number is from. No group means 1."""
    columns = [table.match(name) or name for name in names]
    others = [name for name in offered if name not in columns]
    for name in others:
        if name not in table.remarks(others):
            text = f"the column {name!r} is none of {GROUP} and {names[1]} to {names[-1]}"
            raise table.fault(text, column=name, advice="leave it out with {ignore}")
    if columns[1] not in offered:
        raise table.fault(f"there is no column {listed([names[1]])}", column=names[1])
    values = np.full((len(table), len(names)), np.nan)
    for place, name in enumerate(columns):
        if name in offered:
            values[:, place] = table.numbers(name)

    is_given = ~np.isnan(samples_of(values))
    for place in np.flatnonzero((is_given[:, 1:] & ~is_given[:, :-1]).any(axis=0)).tolist():
        follows_gap = is_given[:, place + 1] & ~is_given[:, place]
        reason = f"follows a gap in {names[place + 1]!r}; leave only the last samples empty"
        table.refuse(follows_gap, columns[place + 2], reason)

    groups = np.nan_to_num(groups_of(values), nan=1)
    if columns[0] in offered:
        is_unfit = (groups % 1 != 0) | (np.abs(groups) > _LARGEST_GROUP)
        table.refuse(is_unfit, columns[0], "is not a whole number of at most nine digits")
    counts = count_samples(values)
    groups_of(values)[:] = np.where(counts > 0, groups, np.nan)
    _refuse_broken_trajectories(table, values, columns[1])
    used = [name if name in offered else columns[1] for name in columns]
    return values, used


def _refuse_broken_trajectories(table: Table, values: Floats, column: str) -> None:
    counts = count_samples(values)
    _, first_rows, group_of_row = np.unique(
        groups_of(values), return_index=True, return_inverse=True
    )
    reason = (
        "starts a row that has more or fewer samples than the first of its group; each column is "
        f"one trajectory over the rows that have the same {GROUP}"
    )
    table.refuse(counts != counts[first_rows][group_of_row], column, reason)
