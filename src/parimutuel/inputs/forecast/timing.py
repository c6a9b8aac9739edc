"""When a table's truths become known, and signs that it has been said wrongly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.cells import Request
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table

Moments = NDArray[np.float64 | np.datetime64]  # Times, as numbers or as dates.


def read_known_at(table: Table, request: Request, time: Any, y: Floats) -> Any:
    """For each line, the moment after which its truth may be used."""
    name = request.known_at or ""
    known_at = table.times(name, time).values
    undated = np.isnan(known_at) & ~np.isnan(y)
    table.refuse(undated, name, "does not say when the line's truth became known")
    if np.isnan(known_at).all():
        return time
    if known_at.dtype.kind != time.dtype.kind:
        text = f"{request.time!r} and {name!r} must both hold dates, or both numbers"
        raise table.fault(text, column=name, advice=f"see {{{request.known_option}}}")
    early, doubt = known_at < time, f"is before the line's {request.time!r}"
    if early[~np.isnan(known_at)].all():
        table.refuse(early, name, f"{doubt}, as on every line; is it the right column?")
    if early.any():
        row, use = (
            np.argmax(early),
            f"Such truths ({early.sum():,}) are used from the next time on.",
        )
        table.note(f"{table.quote(row, name)} {doubt}. {use}", row, column=name)
    return just_before(known_at) if request.known_option == "known_by" else known_at


def just_before(times: Any) -> Any:
    if times.dtype.kind == "M":
        return times - np.timedelta64(1, "us")
    return np.nextafter(times, -np.inf)


def refuse_dates(table: Table, names: list[str], request: Request) -> None:
    """A column of dates among the forecasts. Advice to leave it out could let the future in."""
    for name in names:
        if (dates := _as_dates(table, name)) is None:
            continue
        time, advice = _as_dates(table, request.time), "name it with {ignore}"
        if request.known_at is None and time is not None and (dates < time).mean() > 0.5:
            advice = (
                "if they say when each forecast was made, pass that column as {time}, and the "
                "dates forecast as {known_at}"
            )
        elif request.known_at is None and (time is None or (dates > time).any()):
            advice = (
                "if they are the dates forecast, pass that column as {known_at}, or as {known_by} "
                "if a forecast made on such a date has its truth"
            )
        raise table.fault(f"column {name!r} holds dates, not forecasts", column=name, advice=advice)


def note_look_ahead(table: Table, request: Request, time: Any) -> None:
    """With no word on timing, a truth is used from the next time on, whatever date it is for."""
    if request.known_at or request.delay is not None:
        return
    for key in request.keys:
        if any(word in fold(key) for word in ("horizon", "lead", "ahead")):
            table.note(
                f"{key!r} suggests forecasts that look several steps ahead. If so, these scores "
                "are too good",
                advice="say when each truth becomes known, with {known_at} or {delay}.",
            )
    moments = np.unique(time)
    following = np.searchsorted(moments, time, "right")
    rows = np.flatnonzero(following < len(moments))
    for name in filter(None, map(table.match, [*request.ignored, *request.keys])):
        dates = _as_dates(table, name)
        if dates is None or time.dtype.kind != "M":
            continue
        if (early := dates[rows] > moments[following[rows]]).any():
            text = (
                f"{early.sum():,} truths are used before their date in {name!r}. If those are "
                "the dates forecast, these scores are too good"
            )
            table.note(text, advice="pass that column as {known_at} or {known_by}.")


def _as_dates(table: Table, name: str) -> Any:
    if not table.is_mostly_words(name):
        return None
    n_notes = len(table.notes)
    try:
        return table.times(name).values
    except InputError:
        return None
    finally:
        del table.notes[n_notes:]
