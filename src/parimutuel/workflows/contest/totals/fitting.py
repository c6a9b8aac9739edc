"""Whether a table of totals suits a contest, judged by its terms and its rounds so far."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parimutuel.combining.totals.checks import check_names, check_truths
from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.combining.totals.summing import Summing
from parimutuel.core.arrays import answered
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.questions import respelled
from parimutuel.workflows.contest.closed_rounds import Terms
from parimutuel.workflows.contest.history import ROUNDS_BACK, find_keys
from parimutuel.workflows.contest.totals.series import (
    Questions,
    as_series,
    check_terms,
    naming_column,
)

Pairs = list[tuple[str, str]]  # Each is a total and one of its parts.


class Fitted(NamedTuple):
    pairs: Pairs  # Spelt as the questions are.
    notes: list[str]


def fit_totals(pairs: Pairs, asked: Sequence[Questions], terms: Terms) -> Fitted:
    """The rounds come oldest first. An `InputError` says why the table does not suit them."""
    check_terms(terms)
    if not asked:
        raise InputError("it has no round yet, whose questions the totals could be matched to")
    recurring = _recurring(asked, terms)
    ids = pa.concat_tables([own.ids for own in asked])
    pairs = _as_spelt(pairs, ids)
    hierarchy = Hierarchy.of(pairs)
    rounds = as_series(asked, recurring, terms.target, hierarchy)

    keys = rounds.keys
    if column := naming_column(ids, hierarchy.names):  # So that a refusal lists no horizons.
        keys = [(cell,) for cell in ids[column].unique().to_pylist()]
    absent = check_names(hierarchy, keys)
    if not answered(Summing(rounds, hierarchy).of_parts(np.zeros(len(ids)))).any():
        raise InputError("no round asks for a total and all its parts, with their other ids alike")
    check_truths(rounds, hierarchy)
    text = f"No question asks for {listed(absent, 4)}, so such a total only groups its parts."
    return Fitted(pairs, [text] if absent else [])


def _recurring(asked: Sequence[Questions], terms: Terms) -> list[str]:
    *earlier, last = asked
    if not earlier:
        return []
    keys = find_keys(last.ids, earlier[-ROUNDS_BACK:][0].ids, terms)
    if not keys:
        raise InputError("the questions are no series, since no id recurs from round to round")
    return keys


def _as_spelt(pairs: Pairs, ids: pa.Table) -> Pairs:
    """A spreadsheet may have made `6` of `06`."""
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    meant = names
    most_found = 0
    for column in ids.column_names:
        cells = ids[column].unique()
        reading = respelled(pa.table({column: names}), pa.table({column: cells}))[column]
        n_found = len(set(reading.to_pylist()) & set(cells.to_pylist()))
        if n_found > most_found:
            meant = reading.to_pylist()
            most_found = n_found
    spelling = dict(zip(names, meant, strict=True))
    return [(spelling[total], spelling[part]) for total, part in pairs]
