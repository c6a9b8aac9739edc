"""A hub's submission file as the answers to a contest's round. Nothing faulty is let through."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, raise_together
from parimutuel.inputs.forecast.levels import complete_levels
from parimutuel.inputs.hub.config import ISO_DATE, ORIGINS, as_text
from parimutuel.inputs.hub.submissions import LARGEST, encode, find_faults, find_id
from parimutuel.inputs.hub.terms import LONG_COLUMNS, HubTerms
from parimutuel.inputs.questions import find_questions
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table

_POINTS = {"mean": "median", "median": "mean"}


def is_long(table: Table, own_columns: list[str]) -> bool:
    """`own_columns` are those of the contest's template."""
    own = set(map(fold, own_columns))
    return all(table.match(name) and name not in own for name in LONG_COLUMNS)


def read_long(
    table: Table, questions: Any, round_name: str, terms: HubTerms, largest: float = LARGEST
) -> tuple[Integers, Floats]:
    """The positions of the questions answered, and a row of numbers for each."""
    _refuse_other_rounds(table, round_name, terms)
    for name, cell in terms.target_keys.items():
        _keep_only(table, name, cell)
    kind, given = terms.output_type, set(encode(table, "output_type")[0])
    if kind not in given and not terms.source and _POINTS.get(kind) in given:
        table.note(f"took its {_POINTS[kind]} as the prediction, though a {kind} scores best.")
        kind = _POINTS[kind]
    _keep_only(table, "output_type", kind)
    part = _find_parts(table, terms)
    ids = {name: _spelled_as(table, name, questions[name]) for name in questions.column_names}
    rows, place = np.unique(find_questions(table.with_columns(ids), questions), return_inverse=True)

    shape, slots = (len(rows), len(terms.ids)), place * len(terms.ids) + part
    grid, row_of = np.full(shape, np.nan), np.full(shape, -1)
    grid.flat[slots], row_of.flat[slots] = table.numbers("value"), np.arange(len(table))
    counts = np.bincount(slots, minlength=grid.size).reshape(shape)
    faults = find_faults(kind, terms.values, grid, counts, largest)
    if kind == "quantile":
        needed = ~np.isin(terms.ids, terms.optional_ids) | (counts.sum(axis=1, keepdims=True) < 2)
        faults["it lacks the level {}"] = (counts == 0) & needed
    raise_together(_errors(table, faults, row_of, terms.ids))
    return rows, tidied(grid, terms)


def tidied(values: Floats, terms: HubTerms) -> Floats:
    """Forecasts that a hub takes, with all their levels and without their errors of rounding."""
    if terms.output_type == "pmf":
        return np.nan_to_num(values) / np.nansum(values, axis=1, keepdims=True)
    if terms.output_type == "quantile":
        values = complete_levels(values[:, None], list(map(float, terms.ids)), 1)[:, 0]
    return np.sort(values, axis=1).clip(terms.values.low, terms.values.high)


def _refuse_other_rounds(table: Table, round_name: str, terms: HubTerms) -> None:
    """Last week's file would often fit this week's questions."""
    names = (
        [terms.round_column] if terms.round_column else [it for it in ORIGINS if table.match(it)]
    )
    if names and (terms.round_column or ISO_DATE.fullmatch(round_name)):
        texts, codes = encode(table, names[0])
        is_other = (texts != round_name)[codes]
        table.refuse(
            is_other & (is_other.cumsum() == 1), names[0], f"is not {round_name}, the round"
        )


def _keep_only(table: Table, name: str, wanted: str) -> None:
    texts, codes = encode(table, name)
    if others := [it for it in texts if it != wanted]:
        is_kept = (texts == wanted)[codes]
        if not is_kept.any():
            text = f"no row has the {name} {wanted!r}, only {listed(others)}"
            raise table.fault(text, column=table.find(name))
        table.note(f"passed over {plural((~is_kept).sum(), 'row')} for {listed(others)}.")
        table.keep(np.flatnonzero(is_kept))


def _find_parts(table: Table, terms: HubTerms) -> Integers:
    """Each row's level or category, once those that only the hub asks for are gone."""
    texts, codes = encode(table, "output_type_id")
    part = np.array([find_id(it, terms.ids + terms.spare_ids) for it in texts])[codes]
    table.refuse(
        part < 0, "output_type_id", f"is not one of {listed([it or 'NA' for it in terms.ids], 30)}"
    )
    if (is_spare := part >= len(terms.ids)).any():
        if is_spare.all():
            raise table.fault(f"no row is for {listed(terms.ids, 30)}", column="output_type_id")
        table.note(f"passed over {plural(is_spare.sum(), 'row')} for optional levels.")
        table.keep(np.flatnonzero(~is_spare))
    return part[~is_spare]


def _spelled_as(table: Table, name: str, asked: Any) -> Any:
    """A column with gaps is written with decimals, so `1.0` is horizon 1. But `6` is not `06`."""
    known = set(asked.unique().to_pylist())

    def spell(cell: str) -> str:
        with suppress(ValueError):
            if cell not in known and re.search(r"\.0+$", cell):
                return as_text(float(cell))
        return cell or "NA"

    texts, codes = encode(table, name, spell)
    return pa.chunked_array([pa.array(texts, pa.string()).take(codes)])


def _errors(
    table: Table, faults: dict[str, Any], row_of: Any, ids: list[str]
) -> Iterator[InputError]:
    """The first fault of each forecast, at its own line or else at the forecast's last."""
    is_told = np.zeros(len(row_of), bool)
    for reason, cells in faults.items():
        for t in np.flatnonzero(cells.any(axis=1) & ~is_told):
            d, is_told[t] = int(cells[t].argmax()), True
            row = row_of[t, d] if row_of[t, d] >= 0 else row_of[t].max()
            text = f"in this forecast {reason.format(ids[d])}"
            yield table.fault(text, row, column=table.find("value"))
