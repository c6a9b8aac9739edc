"""One wide or long table of forecasts, gathered into rounds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from parimutuel.combining.rounds import Rounds, changes
from parimutuel.core.arrays import Floats, Integers, Mask, Moments, as_numbers
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.core.memory import release_memory
from parimutuel.core.positions import narrowed
from parimutuel.inputs.forecast import long
from parimutuel.inputs.forecast.cells import read_cells
from parimutuel.inputs.forecast.citing import cite_cell
from parimutuel.inputs.forecast.experts import leave_out
from parimutuel.inputs.forecast.keys import key_column, ranks, read_series, time_column
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.row_order import with_row_numbers
from parimutuel.inputs.forecast.timing import just_before, read_known_at, refuse_dates
from parimutuel.tables.names import find_name, read_names
from parimutuel.tables.table import MOST_COLUMNS_LISTED, Table
from parimutuel.tables.write import Column
from parimutuel.targets.reading.experts import Cells

_MANY_LINES = 500_000

# From a round, and an expert or None for the truth, to a note that quotes it where it stands.
Cite = Callable[[int, str | None], Note]


@dataclass(frozen=True)
class Sheet:
    """Rounds as tables give them, before their experts and their timing are settled.

    The forecasts have an axis of parts even if there is only one. Future rounds have their date
    for their time, and may be anywhere among the others.
    """

    rounds: Rounds
    request: Request  # As the layout completed it.
    table: Table  # The first, if there are several. It holds the notes of all.
    first_lines: Integers  # Of each round. Those of other tables count on from this one's last.
    index: list[Column]  # The time and the keys.
    carried: list[Column]  # Other dates, which follow the forecasts in the output.
    has_points: bool  # Whether point forecasts were taken for medians.
    unnamed: frozenset[str]  # The experts that are so only for being columns with no other role.
    cite: Cite
    caveat: Note | None = None  # To be given if the timing is neither stated nor plain.
    timing: str = ""  # When a truth is used, if the layout has settled that.
    has_zone: bool = False  # Whether its times have one.
    model_numbers: dict[str, str] = field(default_factory=dict)  # Which outlast a change of name.
    future_has_times: bool = True  # Whether it says when it was forecast, as the backtest does.

    def first_place(self) -> str:
        """The time, keys and date of the first round, as the table has them."""
        columns = [*self.index, *self.carried]
        cells = {column.name: column.text[0].as_py() for column in columns}
        return ", ".join(f"{name} {cell!r}" for name, cell in cells.items() if cell)

    def take(self, rows: Integers) -> "Sheet":
        cite = self.cite
        return replace(
            self,
            rounds=self.rounds.take(rows),
            first_lines=self.first_lines[rows],
            index=[column.take(rows) for column in self.index],
            carried=[column.take(rows) for column in self.carried],
            cite=lambda row, expert: cite(rows[row], expert),
        )


class _Lines(NamedTuple):
    """What the table says on each line; or, once those are gathered, of each round."""

    cells: Cells
    time: Moments
    dates: Moments | None  # Those forecast, or else those on which their truths are known.
    known_at: Moments | None
    is_future: Mask
    series: Integers
    place: Integers  # Sorts by time and then series, and is equal where both are.


def read_sheet(table: Table, request: Request) -> Sheet:
    table, request = _with_roles(table, request)
    if len(table) > _MANY_LINES:
        release_memory()  # What reading the file has freed.
    forecast_columns, remarks = _choose_columns(table, request)
    try:
        cells, has_points = read_cells(table, forecast_columns, request)
    except InputError:
        refuse_dates(table, forecast_columns, request)
        raise
    keys, lines = _read_lines(table, request, cells)
    carried = [request.date] if request.date else []
    round_of = None
    if request.is_long:
        lines, first_lines, round_of = _gather_long(table, request, lines, len(keys))
    else:
        lines, first_lines = _gather_wide(lines)
        if _only_dates_tell_apart(lines):
            carried = [request.date or table.find(request.known_at or "")]
        else:
            _note_repeats(table, lines.place, first_lines, remarks)

    rounds = Rounds(
        target=lines.cells.target,
        forecasts=lines.cells.values,
        y=lines.cells.y,
        time=lines.time,
        series=lines.series,
        known_at=lines.known_at,
        experts=lines.cells.columns.experts,
        keys=keys,
        key_names=[table.find(name) for name in request.keys],
        delay=request.delay or 0,
        dates=lines.dates,
        is_future=lines.is_future if lines.is_future.any() else None,
    )
    index = [time_column(table, request.time, first_lines)]
    index += [key_column(table, name, first_lines) for name in dict.fromkeys(request.keys)]
    carried = [name for name in carried if name not in {column.name for column in index}]
    is_named = request.is_long or bool(request.only)
    return Sheet(
        rounds=rounds,
        request=request,
        table=table,
        first_lines=first_lines,
        index=index,
        carried=[time_column(table, name, first_lines) for name in carried],
        has_points=has_points,
        has_zone=table.has_zone(request.date or request.time),
        unnamed=frozenset(() if is_named else rounds.experts),
        cite=partial(cite_cell, table, request, cells.target, cells.columns, first_lines, round_of),
    )


def _with_roles(table: Table, request: Request) -> tuple[Table, Request]:
    """A table whose truth is in another gets an empty column for it."""
    if request.round is not None:
        raise table.fault("", advice="{round} is for a hub's folder")
    if request.in_order:
        table, time = with_row_numbers(table, request)
        request = replace(request, time=time)
    names = table.names
    if request.may_lack_truth:
        request = replace(request, target=request.target or "truth")
        if not table.match(request.target):
            table = table.with_column(request.target, pa.nulls(len(table), pa.float64()))
    wanted = []
    if not request.target:
        wanted.append("the truth's with {target}")
    if not request.time:
        wanted.append(
            "the one that says when each forecast is made with {time}; if there is none, and the "
            "rows are in time order, pass {in_order:True}"
        )
    if wanted:
        text = f"the table's columns are {listed(names, MOST_COLUMNS_LISTED)}"
        raise table.fault(text, advice=f"name {', and '.join(wanted)}")
    return table, request


def _choose_columns(table: Table, request: Request) -> tuple[list[str], list[str]]:
    """The columns of forecasts, and those of remarks. Unwanted lines are dropped on the way."""
    taken = {table.find(name, option) for name, option in request.roles}
    taken |= {request.date or ""}
    taken |= leave_out(table, request, taken)
    _drop_lone_benchmarks(table, request)
    free = [name for name in table.names if name not in taken]
    remarks = table.remarks(free)
    return [name for name in free if name not in remarks], remarks


def _drop_lone_benchmarks(table: Table, request: Request) -> None:
    """A line that only a benchmark gives must not make a round, which would shift the timing."""
    if request.expert is None or not request.benchmarks:
        return
    experts, expert_of = read_names(table, request.expert)
    benchmarks = np.array([find_name(name, experts) for name in request.benchmarks])
    is_used = ~np.isin(expert_of, benchmarks)
    time_rank = ranks(table.times(request.time).values)
    _, series = read_series(table, [*request.keys, *filter(None, [request.date])])
    place = series * (time_rank.max() + 1) + time_rank
    is_kept = np.isin(place, place[is_used])
    keeps_every_expert = set(expert_of[is_kept]) == set(expert_of)
    if keeps_every_expert and not is_kept.all():
        table.keep(np.flatnonzero(is_kept))


def _read_lines(
    table: Table, request: Request, cells: Cells
) -> tuple[list[tuple[str, ...]], _Lines]:
    """And the series' keys."""
    time = table.times(request.time).values
    is_future = np.isnan(time)
    dates = None
    if request.date:
        dates = table.known_times(request.date, time).values
        table.refuse(is_future & ~np.isnan(cells.y), request.time, "gives no time")
        if is_future.any():  # As where a backtest and the coming forecasts were stacked.
            time = dates.copy() if is_future.all() else np.where(is_future, dates, time)
    else:
        table.refuse(is_future, request.time, "gives no time")
    keys, series = read_series(table, request.keys)
    known_at = None
    if request.known_at is not None:
        stated = read_known_at(table, request, time, cells.y)
        known_at = just_before(stated) if request.known_option == "known_by" else stated.copy()
        dates = stated.copy() if dates is None else dates
    # A future round comes after the others of its time.
    place = (2 * ranks(time) + is_future) * len(keys) + series
    _check_short_lines(table, request.target, cells.y, place, series)
    return keys, _Lines(cells, time, dates, known_at, is_future, series, place)


def _check_short_lines(
    table: Table, target: str, y: Floats, place: Integers, series: Integers
) -> None:
    """Only a line that awaits its truth may stop short of it. Another may have lost any cell."""
    if not table.short_lines:
        return
    is_short = np.isin(table.lines, table.short_lines)
    if not is_short.any():
        return
    has_truth = ~np.isnan(y)
    last_truth = np.full(series.max() + 1, -1)
    np.maximum.at(last_truth, series[has_truth], place[has_truth])
    awaits_truth = place > last_truth[series]
    reason = "is absent, since the line is short; write a separator for each empty cell"
    table.refuse(is_short & ~awaits_truth, target, reason)
    text = f"took {target!r} to be empty on {plural(is_short.sum(), 'line')} too short to have it."
    table.note(text, np.argmax(is_short))


def _gather_wide(lines: _Lines) -> tuple[_Lines, Integers]:
    """Each line is a round. They are put in order where they are, to save room."""
    order = np.argsort(lines.place, kind="stable")
    if lines.dates is not None and not _rises_within(lines.place[order], lines.dates[order]):
        order = np.lexsort((lines.dates, lines.place))
    cells, *arrays = lines
    for own in (*cells.values.swapaxes(0, 1), *arrays):
        if own is not None:
            own[...] = own.take(order, axis=0)
    return lines._replace(cells=cells._replace(y=cells.y[order])), narrowed(order)


def _only_dates_tell_apart(rounds: _Lines) -> bool:
    """Whether some rounds share a time and series, and each of those is for a different date."""
    if rounds.dates is None:
        return False
    return not changes(rounds.place).all() and _rises_within(rounds.place, rounds.dates)


def _rises_within(place: Integers, dates: Moments) -> bool:
    """Whether each date is after the one before it, wherever their place is the same."""
    dates = as_numbers(dates)
    return bool((changes(place)[1:] | (dates[1:] > dates[:-1])).all())


def _note_repeats(table: Table, place: Integers, order: Integers, remarks: list[str]) -> None:
    repeats = np.flatnonzero(np.diff(place) == 0)
    if not repeats.size:
        return
    if remarks:
        raise table.fault(
            f"times repeat, and {listed(remarks)} may tell the rows apart",
            advice="name each with {key}, {expert} or {ignore}",
        )
    first, second = table.lines[order[repeats[0] : repeats[0] + 2]]
    table.note(
        f"times repeat within a series on {plural(repeats.size, 'row')}, as in lines {first} "
        f"and {second}. Each is a round, and none sees the other's truth.",
        advice="If they belong to different series, pass {key}.",
    )


def _gather_long(
    table: Table, request: Request, lines: _Lines, n_series: int
) -> tuple[_Lines, Integers, Integers]:
    """The rounds, the first line of each, and the round of each line.

    The lines of one time and series are a round; or, if the layout has dates, those of one date.
    """
    place = lines.place
    if request.date and lines.dates is not None:
        date_rank = ranks(lines.dates)
        place = place * (date_rank.max() + 1) + date_rank
    _, first, round_of = np.unique(place, return_index=True, return_inverse=True)
    cells = long.spread(table, lines.cells, round_of, n_series, request)

    def agreed(name: str | None, values: Moments | None) -> Moments | None:
        return None if values is None else long.agreed(table, name or "", values, round_of)

    rounds = _Lines(
        cells=cells._replace(y=long.agreed(table, request.target, lines.cells.y, round_of)),
        time=lines.time[first],
        known_at=agreed(request.known_at, lines.known_at),
        dates=agreed(request.date or request.known_at, lines.dates),
        is_future=lines.is_future[first],
        series=lines.series[first],
        place=lines.place[first],
    )
    return rounds, first, round_of
