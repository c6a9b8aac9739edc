"""When a table's truths become known: as the user says, or else as the forecasts show."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parimutuel.combining.rounds import Rounds, delayed
from parimutuel.core.arrays import Floats, Integers, Moments
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.experts import central_forecasts
from parimutuel.inputs.forecast.lateness import find_lateness
from parimutuel.inputs.forecast.request import Request
from parimutuel.tables.header import is_horizon_name
from parimutuel.tables.table import Table

_MOST_DELAYS_NAMED = 4
_MOST_SERIES_NAMED = 2
_HOW_TO_STATE = (
    "If each truth was known by the next time, pass {delay:0}; for any other timing, {delay}, "
    "{known_at} or {known_by}."
)


def read_known_at(table: Table, request: Request, time: Moments, y: Floats) -> Moments:
    """For each line, the moment that it gives for its truth's being known."""
    name = request.known_at or ""
    known_at: Moments = table.times(name, time).values
    is_undated = np.isnan(known_at)
    table.refuse(is_undated & ~np.isnan(y), name, "does not say when the line's truth became known")
    if is_undated.all():
        return time
    if known_at.dtype.kind != time.dtype.kind:
        text = f"{request.time!r} and {name!r} must both hold dates, or both numbers"
        raise table.fault(text, column=name, advice=f"see {{{request.known_option}}}")

    is_early = np.less(known_at, time)
    doubt = f"is before the line's {request.time!r}"
    if is_early[~is_undated].all():
        table.refuse(is_early, name, f"{doubt}, as on every line; is it the right column?")
    if is_early.any():
        row = np.argmax(is_early)
        use = f"Such truths ({is_early.sum():,}) are used from the next time on."
        table.note(f"{table.quote(row, name)} {doubt}. {use}", row, column=name)
    return known_at


def just_before(times: Moments) -> Moments:
    if times.dtype.kind == "M":
        return np.asarray(np.subtract(times, np.timedelta64(1, "us")))
    return np.asarray(np.nextafter(times, -np.inf))


def just_after(times: Moments) -> Moments:
    if times.dtype.kind == "M":
        return np.asarray(np.add(times, np.timedelta64(1, "us")))
    return np.asarray(np.nextafter(times, np.inf))


def is_stated(request: Request) -> bool:
    """Whether the request says when truths become known."""
    return request.known_at is not None or request.delay is not None


def settle_timing(
    table: Table, request: Request, rounds: Rounds, first_lines: Integers
) -> tuple[Rounds, str]:
    """Hold back the truths that the experts had plainly not seen, unless the timing is stated.

    The text completes "Each truth is used ...", and is empty if nothing was held back.
    """
    if is_stated(request):
        return rounds, ""
    past = rounds
    if rounds.is_future is not None:
        rows = np.flatnonzero(~rounds.is_future)
        past = rounds.of_series(np.unique(rounds.series[rows]), rows)
    past, timing = _follow_the_experts(table, past)
    _note_later_dates(table, request, past, first_lines[: len(past.y)])
    if past.known_at is None:
        _refuse_far_horizons(table, past)
        _note_horizon_keys(table, request)
        return rounds, ""
    return replace(rounds, known_at=np.append(past.known_at, rounds.time[len(past.y) :])), timing


def _follow_the_experts(table: Table, rounds: Rounds) -> tuple[Rounds, str]:
    forecasts = central_forecasts(rounds)
    if forecasts is None:
        return rounds, ""
    groupings = [np.unique(key, return_inverse=True)[1] for key in zip(*rounds.keys, strict=True)]
    lateness = find_lateness(forecasts, rounds.y, rounds.series, rounds.time, groupings)

    if lateness.is_holdout:
        text = (
            "the forecasts look like a hold-out, all made at one time: their errors last, and no "
            "expert responds to the truths. So the combination does not use those truths either, "
            "until after the last of them."
        )
        table.note(text, advice=_HOW_TO_STATE)
        return as_holdout(rounds)
    if lateness.delays.any():
        table.note(_explain_delays(lateness.delays, rounds.keys), advice=_HOW_TO_STATE)
        known_at = delayed(rounds.time, rounds.series, lateness.delays, rounds.time.max())
        return replace(rounds, known_at=known_at), _describe_delays(lateness.delays)
    return rounds, ""


def as_holdout(rounds: Rounds) -> tuple[Rounds, str]:
    """With no truth known until the last is; and that in words."""
    known_at = np.maximum(rounds.time, rounds.time[~np.isnan(rounds.y)].max())
    return replace(rounds, known_at=known_at), "only after the whole hold-out"


def _span(numbers: Integers) -> str:
    if numbers.min() == numbers.max():
        return f"{numbers.max():,}"
    return f"{numbers.min():,} to {numbers.max():,}"


def _describe_delays(delays: Integers) -> str:
    return f"only after {_span(delays)} more of its series' rounds"


def _explain_delays(delays: Integers, keys: list[tuple[str, ...]]) -> str:
    steps = _span(delays[delays > 0] + 1)
    finding = (
        f"look {steps} steps ahead: their errors last, and they respond to each truth only that "
        "many rounds later. So the combination waits as long"
    )
    different, counts = np.unique(delays, return_counts=True)
    if len(different) == 1:
        return f"the forecasts {finding}, which is a delay of {different[0]:,}."

    parts = []
    for delay, count in zip(different[:_MOST_DELAYS_NAMED], counts, strict=False):
        names = [" ".join(keys[series]) for series in np.flatnonzero(delays == delay)]
        parts.append(f"{delay:,} for {count:,} series ({listed(names, _MOST_SERIES_NAMED)})")
    if len(different) > _MOST_DELAYS_NAMED:
        parts.append(plural(len(different) - _MOST_DELAYS_NAMED, "longer one"))
    late_series = f"{np.count_nonzero(delays):,} series"
    return f"the forecasts of {late_series} {finding}. The delays are {'; '.join(parts)}."


def _note_later_dates(table: Table, request: Request, rounds: Rounds, lines: Integers) -> None:
    """Dates in a key or an ignored column may show a horizon that the forecasts do not."""
    if rounds.time.dtype.kind != "M":
        return
    moments = np.unique(rounds.time)
    known_at = rounds.time if rounds.known_at is None else rounds.known_at
    first_use = np.searchsorted(moments, known_at, "right")
    used = np.flatnonzero((first_use < len(moments)) & (lines < len(table)))
    for name in filter(None, map(table.match, [*request.ignored, *request.keys])):
        dates = _as_dates(table, name)
        if dates is None:
            continue
        is_used_early = dates[lines[used]] > moments[first_use[used]]
        if is_used_early.any():
            text = (
                f"{is_used_early.sum():,} truths are used before their date in {name!r}. If those "
                "are the dates forecast, these scores are too good"
            )
            table.note(text, advice="pass that column as {known_at} or {known_by}.")


def _refuse_far_horizons(table: Table, rounds: Rounds) -> None:
    """A horizon gives no delay, since it may count hours where the times are days. So ask."""
    is_used = ~np.isnan(rounds.y) & np.less(rounds.time, rounds.time.max())
    used_series = np.unique(rounds.series[is_used])
    for k, name in enumerate(rounds.key_names):
        if not is_horizon_name(name):
            continue
        cells = pd.Series([rounds.keys[series][k] for series in used_series], dtype=object)
        furthest = pd.to_numeric(cells, errors="coerce").max()
        if furthest > 1:
            text = (
                f"{name!r} holds horizons of up to {furthest:g}, and the forecasts do not show "
                "when each truth became known"
            )
            advice = (
                "pass the column of the dates forecast as {known_at} or {known_by}, or else "
                "{delay}; if each truth was known by the next time, that is {delay:0}"
            )
            raise table.fault(text, column=name, advice=advice)


def _note_horizon_keys(table: Table, request: Request) -> None:
    """For horizons that are not plainly above 1, such as words."""
    for key in request.keys:
        if is_horizon_name(key):
            table.note(
                f"{key!r} suggests forecasts that look several steps ahead. If so, these scores "
                "are too good",
                advice="say when each truth becomes known, with {known_at} or {delay}.",
            )


def refuse_dates(table: Table, names: list[str], request: Request) -> None:
    """A column of dates among the forecasts. Advice to leave it out could let the future in."""
    for name in names:
        dates = _as_dates(table, name)
        if dates is not None:
            text = f"column {name!r} holds dates, not forecasts"
            raise table.fault(text, column=name, advice=_advise_on_dates(table, dates, request))


def _advise_on_dates(table: Table, dates: Moments, request: Request) -> str:
    to_ignore = "name it with {ignore}"
    if request.known_at is not None:
        return to_ignore
    time = _as_dates(table, request.time)
    are_mostly_earlier = time is not None and np.less(dates, time).mean() > 0.5
    if are_mostly_earlier:
        return (
            "if they say when each forecast was made, pass that column as {time}, and the "
            "dates forecast as {known_at}"
        )
    may_be_later = time is None or np.greater(dates, time).any()
    if may_be_later:
        return (
            "if they are the dates forecast, pass that column as {known_at}, or as {known_by} "
            "if a forecast made on such a date has its truth"
        )
    return to_ignore


def _as_dates(table: Table, name: str) -> Moments | None:
    """The column's dates, if it holds dates. Trying it leaves no note."""
    if not table.is_mostly_words(name):
        return None
    n_notes = len(table.notes)
    try:
        return np.asarray(table.times(name).values)
    except InputError:
        return None
    finally:
        del table.notes[n_notes:]
