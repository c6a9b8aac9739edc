"""A contest's questions as the series that a table of totals names."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.combining.rounds import Rounds
from parimutuel.combining.totals import check_adds_up
from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.config import ISO_DATE
from parimutuel.inputs.questions import joined
from parimutuel.inputs.rewritten_ids import are_dates
from parimutuel.targets.target import Target
from parimutuel.workflows.contest.closed_rounds import Terms


class Questions(NamedTuple):
    """Some of one round's."""

    ids: pa.Table
    y: Floats  # NaN where it is not known.
    delay: Integers | int = 0  # As in `Past`.


def check_terms(terms: Terms) -> None:
    check_adds_up(terms.target, terms.metric)
    if terms.is_fixed:
        raise InputError("the questions of a fixed test set are no series, so they have no totals")


def naming_column(ids: pa.Table, names: Collection[str]) -> str | None:
    """The id column that holds the most of these names, if any holds one."""
    counts = {
        column: len(set(ids[column].unique().to_pylist()).intersection(names))
        for column in ids.column_names
    }
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else None


def as_series(
    asked: Sequence[Questions], recurring: list[str], target: Target, hierarchy: Hierarchy
) -> Rounds:
    """With no experts. The rounds come oldest first, and `recurring` are their key columns."""
    ids = pa.concat_tables([own.ids for own in asked])
    time = np.repeat(np.arange(len(asked)), [len(own.y) for own in asked])
    delays = np.concatenate([np.broadcast_to(own.delay, len(own.y)) for own in asked])
    keys = ids.select(_key_columns(ids, recurring, hierarchy))
    series = _numbered(keys)
    first_rows = np.unique(series, return_index=True)[1]
    has_several_dates = pd.MultiIndex.from_arrays([time, series]).has_duplicates
    return Rounds(
        target=target,
        forecasts=np.empty((len(ids), 0, *target.shape)),
        y=np.concatenate([own.y for own in asked]),
        time=time,
        series=series,
        known_at=(time + delays).astype(float),
        experts=[],
        keys=[tuple(cells.values()) for cells in keys.take(first_rows).to_pylist()],
        dates=_numbered(ids.drop_columns(keys.column_names)) if has_several_dates else None,
    )


def _key_columns(ids: pa.Table, recurring: list[str], hierarchy: Hierarchy) -> list[str]:
    """Until some ids have recurred, all but the dates are taken to name series."""
    columns = ids.column_names
    undated = [column for column in columns if not are_dates(ids[column][:1].to_pylist())]
    keys = {*(recurring or undated), naming_column(ids, hierarchy.names)}
    return [column for column in columns if column in keys] or columns


def _numbered(ids: pa.Table) -> Integers:
    """A number for each different row: dates in their own order, and others as they come."""
    cells = joined(ids)
    is_dated = bool(ISO_DATE.match(cells[0].as_py()))
    return np.asarray(pd.factorize(cells.to_pandas(), sort=is_dated)[0], np.intp)
