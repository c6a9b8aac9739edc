"""The frames of forecasting libraries, whose columns' names give their roles."""

from dataclasses import replace
from typing import NamedTuple

from parimutuel.core.errors import Note
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.sheet import Sheet, read_sheet
from parimutuel.inputs.forecast.timing import is_stated
from parimutuel.tables.table import Table

CUTOFF = "cutoff"  # The last date that the models were trained on.


class Names(NamedTuple):
    """A library's own."""

    key: str
    date: str
    truth: str


def free_columns(table: Table, request: Request) -> set[str]:
    """Those that the user has given no role."""
    taken = {table.match(name) for name in [*request.named, *request.ignored]}
    return {name for name in table.names if name not in taken}


def read_frame(table: Table, asked: Request, names: Names) -> Sheet:
    """Options that the user gives stand; the frame's own names supply the rest."""
    free = free_columns(table, asked)
    request = _with_usual_roles(table, asked, names, free)
    if request.time and table.match(request.time) == CUTOFF:
        return read_sheet(table, _by_cutoff(table, request, names.date, free))
    sheet = read_sheet(table, request)
    if asked.time or asked.in_order:
        return sheet
    text = f"With no {CUTOFF!r}, each row is taken to be forecast one step ahead."
    caveat = Note(text, advice="If it looks further, pass {delay}, or the scores are too good.")
    return replace(sheet, caveat=caveat)


def _with_usual_roles(table: Table, asked: Request, names: Names, free: set[str]) -> Request:
    request = asked
    if not asked.target and (names.truth in free or asked.may_lack_truth):
        request = replace(request, target=names.truth)
    if not asked.time and CUTOFF in free:
        request = replace(request, time=CUTOFF, in_order=False)
    elif not asked.time and names.date in free:
        request = replace(request, time=names.date, in_order=False)
    if names.key not in free:
        return request
    has_one_series = len(table.encoded(names.key).dictionary) == 1
    if asked.time and has_one_series and not (asked.has_other_tables or asked.truth_is_apart):
        return replace(request, ignored=[names.key, *asked.ignored])
    return replace(request, keys=[names.key, *asked.keys])


def _by_cutoff(table: Table, request: Request, date: str, free: set[str]) -> Request:
    waits_past_date = (
        table.match(request.known_at or "") == date and request.known_option == "known_at"
    )
    if date in free and not is_stated(request):
        request = replace(request, known_at=date, known_option="known_by")
    elif waits_past_date:
        table.note(
            "a model has seen the truth of its own cutoff.",
            advice=f"To learn as early, pass {{known_by:{date}}} in place of {{known_at}}.",
        )
    return replace(request, date=date)
