"""A team's file for a whole hub: which round it is for, and which rows are for which contest."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Mask
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.inputs.hub.long_answers import task_ids
from parimutuel.inputs.hub.submissions import encode
from parimutuel.inputs.hub.terms import HubTerms, Values
from parimutuel.inputs.questions import positions_in
from parimutuel.tables.table import Table
from parimutuel.targets.output_type import OUTPUT_TYPES

_PROBABILITIES = Values(0, 1)


class Asking(NamedTuple):
    """What one contest asks in a round."""

    terms: HubTerms
    questions: pa.Table


def require_format(file_name: str, formats: Collection[str]) -> None:
    """Any will do if the hub lists none."""
    if formats and PurePath(file_name).suffix.lower().removeprefix(".") not in formats:
        endings = " or ".join(f".{name}" for name in formats)
        raise InputError(f"this hub takes only {endings} files, and not {file_name!r}")


def usual_cell(table: Table, column: str) -> tuple[str, int]:
    """The commonest cell of a column, and its first row."""
    texts, codes = encode(table, column)
    code = np.bincount(codes).argmax()
    return texts[code], int(np.argmax(codes == code))


def rows_about(table: Table, terms: HubTerms) -> Mask:
    """Those with this contest's target and output type."""
    return _rows_with(table, terms.target_keys | {"output_type": terms.output_type})


def share_out(table: Table, asking: Sequence[Asking]) -> list[Mask]:
    """Each contest's rows. If two ask for one target in one way, their questions decide."""
    claims = [rows_about(table, terms) for terms, _ in asking]
    is_disputed = np.sum(claims, axis=0) > 1
    if not is_disputed.any():
        return claims
    shares = [
        claim & (~is_disputed | _rows_asked(table, own))
        for claim, own in zip(claims, asking, strict=True)
    ]
    is_stray = is_disputed & ~np.any(shares, axis=0)
    table.refuse(is_stray, "output_type", "is for a task that the round does not ask")
    return shares


def _rows_asked(table: Table, asking: Asking) -> Mask:
    terms, questions = asking
    ids = pa.table({name: task_ids(table, name) for name in questions.column_names})
    blanks = {name: "NA" for name in terms.blank_columns if table.match(name)}
    return (positions_in(questions, ids) >= 0) & _rows_with(table, blanks)


def _rows_with(table: Table, cells: dict[str, str]) -> Mask:
    has_all = np.ones(len(table), bool)
    for name, wanted in cells.items():
        texts, codes = encode(table, name, lambda cell: cell or "NA")
        has_all &= (texts == wanted)[codes]
    return has_all


def refuse_misdated(table: Table, asking: Asking) -> None:
    """A horizon means one date, which only the round can tell: hubs count from different days."""
    terms, questions = asking
    column = terms.date_column
    if column is None or not {column, "horizon"} <= set(questions.column_names):
        return
    pairs = questions.select(["horizon", column]).to_pandas().drop_duplicates()
    sole_dates = pairs.drop_duplicates("horizon", keep=False).set_index("horizon")[column]
    horizons = task_ids(table, "horizon").to_pandas()
    expected = horizons.map(sole_dates)
    is_misdated = expected.notna() & (expected != task_ids(table, column).to_pandas())

    def reason(row: int) -> str:
        return f"does not fit the horizon {horizons[row]}, whose date is {expected[row]}"

    table.refuse(is_misdated.to_numpy(), column, reason)


def check_by_terms(table: Table, all_terms: Sequence[HubTerms]) -> None:
    """Rows that no contest will read, in a hub whose `tasks.json` is not at hand.

    A target that no contest has is taken for a slip, unless no contest has its output type either.
    """
    kinds, kind_of_row = encode(table, "output_type")
    is_strange = ~np.isin(kinds, list(OUTPUT_TYPES))[kind_of_row]
    table.refuse(is_strange, "output_type", f"is not one of {listed(list(OUTPUT_TYPES))}")

    has_known_target = np.any([_rows_with(table, own.target_keys) for own in all_terms], axis=0)
    has_known_kind = np.isin(kinds, [own.output_type for own in all_terms])[kind_of_row]
    for column in _distinct(name for own in all_terms for name in own.target_keys):
        targets = _distinct(own.target for own in all_terms)
        reason = f"is not one of the hub's targets, {listed(targets)}"
        table.refuse(has_known_kind & ~has_known_target, column, reason)

    is_probability = ~np.array([OUTPUT_TYPES[kind].is_in_units for kind in kinds])[kind_of_row]
    _refuse_outside(table, is_probability, _PROBABILITIES)
    for terms in all_terms:
        if terms.rules.is_in_units:
            is_own = _rows_with(table, terms.target_keys)
            _refuse_outside(table, is_own & ~is_probability, terms.values)


def _refuse_outside(table: Table, rows: Mask, allowed: Values) -> None:
    values = table.numbers("value")
    table.refuse(rows & np.isnan(values), "value", "is not a number")
    for words, is_outside in allowed.find_outside(values).items():
        table.refuse(rows & is_outside, "value", f"is {words}")


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
