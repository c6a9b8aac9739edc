"""A hub's submission file as the answers to a contest's round. Nothing faulty is let through."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, raise_together
from parimutuel.inputs.ceilings import refuse_above
from parimutuel.inputs.hub.config import ISO_DATE, ORIGINS
from parimutuel.inputs.hub.grids import LARGEST, Grid, padded, sample_grid
from parimutuel.inputs.hub.submissions import encode, find_parts
from parimutuel.inputs.hub.terms import LONG_COLUMNS, HubTerms
from parimutuel.inputs.questions import best_matches, find_questions
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table

_MOST_LISTED = 30


def is_long(table: Table, own_columns: list[str]) -> bool:
    """`own_columns` are those of the contest's template."""
    own = set(map(fold, own_columns))
    return all(table.match(name) and name not in own for name in LONG_COLUMNS)


def read_long(
    table: Table,
    questions: pa.Table,
    round_name: str,
    terms: HubTerms,
    largest: float = LARGEST,
    ceilings: Floats | None = None,
) -> tuple[Integers, Floats]:
    """The positions of the questions answered, and a row of numbers for each."""
    refuse_other_rounds(table, round_name, terms)
    for name, cell in terms.target_keys.items():
        _keep_only(table, name, cell)
    output_type = _choose_output_type(table, terms)
    _keep_only(table, "output_type", output_type)
    sampling = terms.samples
    part_of_row = None if sampling else _find_parts(table, terms)
    ids = {name: task_ids(table, name) for name in questions.column_names}
    question_of_row = find_questions(table.with_columns(ids), questions)
    answered, forecast_of_row = np.unique(question_of_row, return_inverse=True)

    values = table.numbers("value")
    if ceilings is not None:
        refuse_above(table, "value", values, ceilings[question_of_row])
    if sampling:
        grid = sample_grid(sampling, forecast_of_row, *encode(table, "output_type_id"), values)
    else:
        assert part_of_row is not None
        grid = Grid.of((len(answered), len(terms.ids)), forecast_of_row, part_of_row, values)
    faults = grid.find_faults(terms.rules, terms.values, largest)
    if terms.rules.has_optional_ids:
        # An optional level can be filled in, but only from two others.
        has_too_few = grid.counts.sum(axis=1, keepdims=True) < 2
        is_needed = ~np.isin(terms.ids, terms.optional_ids) | has_too_few
        faults["it lacks the level {}"] = (grid.counts == 0) & is_needed
    raise_together(_errors(table, faults, grid.last_rows, terms.ids))
    return answered, tidied(grid.values, terms)


def tidied(values: Floats, terms: HubTerms) -> Floats:
    """Forecasts that a hub takes, with all their levels and without their errors of rounding."""
    values = terms.rules.tidied(padded(values, len(terms.ids)), terms.ids).copy()
    amounts = terms.rules.target(terms.ids).amounts(values)
    amounts.clip(terms.values.low, terms.values.high, out=amounts)
    return values


def refuse_other_rounds(table: Table, round_name: str, terms: HubTerms) -> None:
    """Last week's file would often fit this week's questions."""
    column = terms.round_column
    if not column:
        origins = [name for name in ORIGINS if table.match(name)]
        if not origins or not ISO_DATE.fullmatch(round_name):
            return
        column = origins[0]
    texts, codes = encode(table, column)
    given = pa.table({column: pa.array(texts, pa.string())})
    match, *_ = best_matches(given, pa.table({column: [round_name]}))
    is_other = (match.positions < 0)[codes]
    is_first_other = is_other & (is_other.cumsum() == 1)
    table.refuse(is_first_other, column, f"is not {round_name}, the round")


def _choose_output_type(table: Table, terms: HubTerms) -> str:
    """A contest that came from no hub takes a mean for a median, and the reverse."""
    wanted = terms.output_type
    given, _ = encode(table, "output_type")
    stand_in = terms.rules.stand_in
    if wanted in given or terms.source or stand_in is None or stand_in not in given:
        return wanted
    table.note(f"took its {stand_in} as the prediction, though a {wanted} scores best.")
    return stand_in


def _keep_only(table: Table, name: str, wanted: str) -> None:
    texts, codes = encode(table, name)
    others = [text for text in texts if text != wanted]
    if not others:
        return
    is_kept = (texts == wanted)[codes]
    if not is_kept.any():
        text = f"no row has the {name} {wanted!r}, only {listed(others)}"
        raise table.fault(text, column=table.find(name))
    table.note(f"passed over {plural((~is_kept).sum(), 'row')} for {listed(others)}.")
    table.keep(np.flatnonzero(is_kept))


def _find_parts(table: Table, terms: HubTerms) -> Integers:
    """Each row's level or category, once those that only the hub asks for are gone."""
    texts, codes = encode(table, "output_type_id")
    parts = find_parts(texts, codes, terms.ids + terms.spare_ids)
    expected = listed([text or "NA" for text in terms.ids], _MOST_LISTED)
    table.refuse(parts < 0, "output_type_id", f"is not one of {expected}")

    is_spare = parts >= len(terms.ids)
    if is_spare.any():
        if is_spare.all():
            text = f"no row is for {listed(terms.ids, _MOST_LISTED)}"
            raise table.fault(text, column="output_type_id")
        table.note(f"passed over {plural(is_spare.sum(), 'row')} for optional levels.")
        table.keep(np.flatnonzero(~is_spare))
    return parts[~is_spare]


def task_ids(table: Table, name: str) -> pa.ChunkedArray:
    """A hub writes NA, or nothing, where a task has no such id."""
    texts, codes = encode(table, name, lambda cell: cell or "NA")
    return pa.chunked_array([pa.array(texts, pa.string()).take(codes)])


def _errors(
    table: Table, faults: dict[str, Mask], row_of_slot: Integers, ids: list[str]
) -> Iterator[InputError]:
    """The first fault of each forecast, at its own line or else at the forecast's last."""
    is_reported = np.zeros(len(row_of_slot), bool)
    for reason, is_faulty in faults.items():
        for forecast in np.flatnonzero(is_faulty.any(axis=1) & ~is_reported):
            is_reported[forecast] = True
            part = int(is_faulty[forecast].argmax())
            rows = row_of_slot[forecast]
            row = rows[part] if rows[part] >= 0 else rows.max()
            text = f"in this forecast {reason.format(ids[part])}"
            yield table.fault(text, row, column=table.find("value"))
